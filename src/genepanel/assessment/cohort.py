"""Validated samples and their groups, with group-aware fold assignment."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError
from genepanel.evaluate.folds import assign_folds

MAX_SPLIT_ATTEMPTS = 100  # only groups that span classes can need a retry
MIN_BATCHES_PER_CLASS = 5  # to hold out a whole batch of each class in every fold


@dataclass(frozen=True)
class Cohort:
    """Validated expression values and labels, with each sample's group and batch."""

    values: Floats
    samples: pd.Index
    genes: pd.Index
    classes: NDArray[Any]
    labels: Ints  # indices into `classes`
    duplicate_ids: Ints  # identical samples have the same ID
    groups: Ints  # an independent sample is a singleton group
    batches: Ints | None = None  # labels are permuted only within a batch

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def is_grouped(self) -> bool:
        return self.n_groups < len(self.groups)

    @property
    def degrees_of_freedom(self) -> tuple[int, int]:
        """The between-class and within-class degrees of freedom of an F-score."""
        return len(self.classes) - 1, max(len(self.labels) - len(self.classes), 1)

    @cached_property
    def fold_groups(self) -> Ints | None:
        """The group IDs for fold assignment, merged with `batches` if those suffice."""
        if self.batches is not None:
            cohort = self.with_groups(self.batches)
            if cohort.count_groups_per_class().min() >= MIN_BATCHES_PER_CLASS:
                return cohort.groups
        return self.groups if self.is_grouped else None

    @cached_property
    def columns_by_name(self) -> Ints:
        """The column indices sorted by gene name, as a `PanelEstimator` sorts them."""
        if self.genes.inferred_type == "string":
            return validation.sort_name_indices(self.genes)
        return np.arange(len(self.genes))

    @cached_property
    def fingerprint(self) -> str:
        """A hash of the data that determine an assessment's results."""
        gene_and_class_names = list(self.genes), list(self.classes)
        hash_inputs = [
            gene_and_class_names,
            self.values,
            self.labels,
            self.groups,
            self.batches,
        ]
        return joblib.hash(hash_inputs, "sha1")  # faster than the default, MD5

    def count_groups_per_class(self) -> Ints:
        """Return the number of groups that contain each class."""
        labels, _ = np.unique([self.labels, self.groups], axis=1)
        return np.bincount(labels)

    def with_groups(self, groups: Ints) -> Self:
        """Return a copy whose groups are merged with `groups`."""
        return replace(self, groups=merge_groupings(self.groups, groups))

    def split(self, labels: Ints, n_folds: int, rng: np.random.Generator) -> Ints:
        """Return fold indices stratified by `labels`; every class spans 2+ folds."""
        for _ in range(MAX_SPLIT_ATTEMPTS):
            folds = assign_folds(labels, self.fold_groups, n_folds, rng)
            # With the arguments swapped, this counts the folds of each class.
            if count_classes_per_level(labels, folds).min() > 1:
                return folds
        raise InputError(
            f"groups must allow a {n_folds}-fold split with every class in each "
            f"training set; got none in {MAX_SPLIT_ATTEMPTS} attempts."
        )

    def check_testable(self) -> None:
        """Raise `InputError` if a class has fewer than 2 groups."""
        group_counts = self.count_groups_per_class()
        if group_counts.min() > 1:
            return
        label = group_counts.argmin()
        has_one_sample = np.sum(self.labels == label) == 1
        unit_name = (
            "sample" if has_one_sample else "group of related or identical samples"
        )
        raise InputError(
            f"In y, class {self.classes.tolist()[label]!r} has only one {unit_name}; "
            "cross-validation requires at least 2. Drop the class, or merge it with "
            "another. If the labels are counts or measurements, bin them into classes."
        )


def make_cohort(X: Any, y: Any, groups: Any) -> Cohort:
    """Validate `X`, `y` and `groups`; return a cohort with duplicates grouped."""
    if y is None:
        raise InputError("y must give the class label of each sample of X; got None.")
    X = validation.to_pandas(X)
    y = validation.to_pandas(y, samples_of=X)
    if (label_column := validation.find_label_column(X, y)) is not None:
        X = X.drop(columns=X.columns[label_column])
    values, y = validation.check_labelled_data(X, y)
    values = np.ascontiguousarray(values)
    table = X if isinstance(X, pd.DataFrame) else pd.DataFrame(values, copy=False)
    validation.check_unique_genes(table.columns)
    classes, labels = np.unique(y, return_inverse=True)
    duplicate_ids, _ = pd.factorize(
        np.array([validation.hash_values(row) for row in values])
    )
    cohort = Cohort(
        values,
        table.index,
        table.columns,
        classes,
        labels,
        duplicate_ids,
        duplicate_ids,
    )

    group_ids = validation.encode_groups(X, groups)
    if group_ids is None:
        return cohort
    if group_ids.max() + 1 == len(y):
        raise InputError(
            f"groups must have repeated values; got {len(y)} distinct values for "
            f"{len(y)} samples. Extract the patient ID with a pattern: "
            "groups.str.extract('(.*)[AB]$')[0] for p1A, p1B."
        )
    return cohort.with_groups(group_ids)


def count_classes_per_level(levels: Ints, labels: Ints) -> Ints:
    """Return the number of distinct `labels` in each of `levels`, such as batches.

    >>> count_classes_per_level(np.array([0, 0, 1, 1]), np.array([0, 1, 1, 1]))
    array([2, 1])
    """
    n_classes = labels.max() + 1
    return np.bincount(np.unique(levels * n_classes + labels) // n_classes)


def merge_groupings(left: Ints, right: Ints) -> Ints:
    """Return group IDs that join the samples grouped by either `left` or `right`.

    >>> merge_groupings(np.array([0, 0, 1, 2]), np.array([0, 1, 1, 2]))
    array([0, 0, 0, 1])
    """
    n_samples = len(left)
    # A bipartite graph with a node for each group, and an edge for each sample.
    adjacency_matrix = coo_array(
        (np.ones(n_samples), (left, n_samples + right)),
        shape=(2 * n_samples, 2 * n_samples),
    )
    _, component_ids = connected_components(adjacency_matrix, directed=False)
    return pd.factorize(component_ids[left])[0]
