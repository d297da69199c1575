"""Association tests of the metadata with the classes, and batch detection."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.sparse import csr_array
from sklearn.model_selection import LeaveOneGroupOut

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import format_names, format_option
from genepanel.app.confounders.association import (
    AssociationTest,
    compare_with_null,
    cross_tabulate,
    draw_permutations,
    run_column_test,
)
from genepanel.app.confounders.depth import has_depth_effect, run_depth_tests
from genepanel.app.confounders.groups import (
    MIN_PERMUTABLE_LEVELS,
    is_nested,
    subtract_class_means,
)
from genepanel.app.confounders.metadata import (
    Column,
    describes_classes,
    encode_values,
    split_sample_names,
)
from genepanel.assessment.cohort import Cohort
from genepanel.datasets import Dataset
from genepanel.filters import top_genes
from genepanel.selectors._forward import AsinhZScores

MAX_ASSOCIATION_P_VALUE = 0.1  # lenient, since a needless batch costs little
MAX_EFFECT_P_VALUE = 0.05
MAX_BINNED_EFFECT_P_VALUE = 0.005  # strict, since bins reduce the final test's power
MIN_CERTAIN_Z_SCORE = 3.0  # of a column's effect on the top genes
N_PERMUTATIONS, N_TOP_GENES = 399, 20
MIN_HELD_OUT_ACCURACY = 0.7  # on each held-out level
MIN_TESTED_SAMPLES = 3  # one error in fewer is uninformative
MAX_MISMATCHES = 1  # one sample cannot show whether a level affects the genes
MIN_RETAINED_OVERLAP = 0.5  # of combined batches, relative to the smallest single one
NA_CODES = {"0", "-", "none"}


@dataclass(frozen=True)
class Confounders:
    """The association tests of a cohort, and the batches and depth effect detected."""

    tests: list[AssociationTest]
    batch_names: list[str]  # of the columns within which the labels are permuted
    batches: Ints | None  # the combinations of their levels
    depth_differs: bool  # if so, a signal must survive `equalise_depth`
    class_aliases: list[str]  # batches that could be other names for the classes

    @property
    def unexplained_columns(self) -> list[str]:
        """The class-associated columns that are neither batches nor biological."""
        return [
            test.name
            for test in self.tests
            if self._get_handling(test) == "not allowed for"
            and test.category != "depth"
        ]

    def get_notes(self) -> list[str]:
        if not self.batch_names:
            return []
        return [
            f"Treated as batches, within which the labels are permuted: "
            f"{format_names(self.batch_names, 6)}. To ignore them, give "
            f"{format_option('batch', 'none')}."
        ]

    def to_frame(self) -> pd.DataFrame:
        """Return `tests` as a data frame, sorted by p-value."""
        table = pd.DataFrame(self.tests).drop(columns="category")
        table["handling"] = [self._get_handling(test) for test in self.tests]
        table = table.set_index("name").rename_axis("property")
        return table.sort_values("p_value", kind="stable")

    def _get_handling(self, test: AssociationTest) -> str:
        if test.name in self.batch_names:
            return "a batch"
        if not test.is_significant:
            return ""
        if test.category == "biology":
            return "part of the disease"
        is_controlled = test.category == "depth" and self.depth_differs
        return "a difference in depth" if is_controlled else "not allowed for"


def find_confounders(
    data: Dataset,
    cohort: Cohort,
    scaled_values: AsinhZScores,
    columns: list[Column],
    f_scores: pd.Series,
    is_normalised: bool,
) -> Confounders:
    """Test `columns`, sample-name tokens and depth for association with the labels.

    `is_normalised` is true if the user has declared the values independent of depth.
    """
    detector, target = (
        BatchDetector(cohort.labels, scaled_values),
        str(data.y.name or ""),
    )
    tests, class_aliases = [], []
    batch_columns: list[Column] = []
    if data.find_batches:
        columns = columns + split_sample_names(cohort.samples, cohort.labels)
    for column in columns:
        if column.name in data.ignored or _is_grouping(column, data, cohort):
            continue
        if (test := run_column_test(column, cohort)) is None:
            continue
        is_batch = data.find_batches and test.p_value <= MAX_ASSOCIATION_P_VALUE
        if is_batch and column.is_name_part:
            is_batch = _is_candidate_name_part(column, cohort.labels, batch_columns)
            is_batch = is_batch and detector.is_batch(column)
        elif is_batch:
            classes_by_value = _find_whole_class_levels(column, cohort)
            is_batch = _is_unexplained_alias(column, classes_by_value, cohort, target)
            is_batch = is_batch or detector.is_batch(column)
            if is_batch and classes_by_value:
                class_aliases.append(column.name)
        if is_batch:
            batch_columns.append(column)
        if is_batch or not column.is_name_part:
            tests.append(test)
    levels_by_batch = _choose_batches(data, batch_columns, detector)

    depth_tests = run_depth_tests(cohort)
    depth_differs = (
        data.find_batches
        and any(test.is_significant for test in depth_tests)
        and has_depth_effect(cohort, f_scores, is_normalised)
    )
    batch_codes = (
        _combine_levels(list(levels_by_batch.values())) if levels_by_batch else None
    )
    return Confounders(
        tests + depth_tests,
        list(levels_by_batch),
        batch_codes,
        depth_differs,
        class_aliases,
    )


class BatchDetector:
    """Association tests of a column with the top differentially expressed genes.

    The genes are chosen by their class means and tested on their residuals, so the
    choice does not bias the tests.
    """

    def __init__(self, labels: Ints, scaled_values: AsinhZScores) -> None:
        self.labels, self.scaled_values = labels, scaled_values

    def is_batch(self, column: Column) -> bool:
        """Return whether the class-associated `column` is a batch variable.

        A laboratory column always could. One of unknown category could if it affects
        the top genes within classes. If it is also nested in the classes, its levels
        may be subtypes, so it is no batch if each is predicted well from the others.
        """
        labels, levels = self.labels, column.levels
        if column.category == "biology" or len(set(labels[column.text.index])) == 1:
            return False  # in one class only, as only patients have a date of surgery
        if column.category == "laboratory":
            return True
        if is_nested(labels, levels):
            return False  # constant within each class, so there is nothing to test
        codes = encode_values(column.text, column.n_samples)
        has_many_levels = (
            column.is_low_cardinality and codes.max() + 1 >= MIN_PERMUTABLE_LEVELS
        )
        if has_many_levels and is_nested(codes, labels):
            return False  # already tested as groups of related samples
        p_value, _ = self.measure_effect(levels)
        if column.numbers is not None:
            return p_value <= MAX_BINNED_EFFECT_P_VALUE
        return p_value <= MAX_EFFECT_P_VALUE and not (
            is_nested(levels, labels) and self._predicts_held_out_levels(levels)
        )

    def measure_effect(self, levels: Ints) -> tuple[float, float]:
        """Return the p-value and z-score of the effect of `levels` on the top genes.

        The p-value is the smaller of those for the genes and for their projections.
        """
        (p_value, z_score), (projected_p_value, _) = (
            compare_with_null(_compute_between_ss(values, levels, self._permutations))
            for values in self._residuals
        )
        return min(p_value, projected_p_value), z_score

    @cached_property
    def _residuals(self) -> list[NDArray[np.float32]]:
        """The top genes' within-class residuals, raw and projected on class means."""
        Z, labels = self.scaled_values.Z, self.labels
        Z_top = Z[:, top_genes("f_score", Z, labels, N_TOP_GENES)]
        class_means = np.array(
            [Z_top[labels == c].mean(axis=0) for c in np.unique(labels)]
        )
        residuals = subtract_class_means(Z_top, labels)
        return [residuals, residuals @ class_means.T]

    @cached_property
    def _permutations(self) -> Ints:
        return draw_permutations(self.labels, N_PERMUTATIONS)

    def _predicts_held_out_levels(self, levels: Ints) -> bool:
        """Return whether leave-one-group-out accuracy is high on all `levels`."""
        labels, n_genes = (
            self.labels,
            min(N_TOP_GENES // 2, self.scaled_values.Z.shape[1]),
        )
        for train, test in LeaveOneGroupOut().split(labels, groups=levels):
            if len(test) >= MIN_TESTED_SAMPLES and set(labels[train]) == set(labels):
                scores = self.scaled_values.score_fold(labels, train, test, n_genes)[-1]
                accuracy = np.mean(scores.argmax(axis=1) == labels[test])
                if accuracy < MIN_HELD_OUT_ACCURACY:
                    return False
        return True


def _is_grouping(column: Column, data: Dataset, cohort: Cohort) -> bool:
    """Return whether each level of `column` already lies within one group."""
    if data.groups is not None and data.groups.name == column.name:
        return True
    if column.category == "laboratory" or not column.is_low_cardinality:
        return False
    return is_nested(encode_values(column.text, column.n_samples), cohort.groups)


def _is_candidate_name_part(
    column: Column, labels: Ints, batches: list[Column]
) -> bool:
    """Return whether the name part `column` is a batch candidate not in `batches`.

    Names often encode the class, a subtype or a hospital, so the part must either be
    worded as a batch, or have a few levels that overlap the classes.
    """
    if any(np.array_equal(column.levels, batch.levels) for batch in batches):
        return False
    return column.category == "laboratory" or (
        len(set(column.levels)) < MIN_PERMUTABLE_LEVELS
        and count_overlap(column.levels, labels) >= MIN_TESTED_SAMPLES
    )


def _find_whole_class_levels(column: Column, cohort: Cohort) -> dict[str, list[str]]:
    """Map each value of `column` to the classes fully confounded with it, if any."""
    if column.numbers is not None:
        return {}
    contingency_table = cross_tabulate(column.levels, cohort.labels)
    n_per_class = np.bincount(cohort.labels)
    is_marked = contingency_table > n_per_class / 2
    is_whole = (
        np.abs(contingency_table - n_per_class * is_marked).sum(axis=1)
        <= MAX_MISMATCHES
    )
    is_whole &= is_marked.any(axis=1) & ~is_marked.all(axis=1)
    return {
        value: cohort.classes[is_marked[column.levels[row]]].astype(str).tolist()
        for row, value in column.text.drop_duplicates().items()
        if is_whole[column.levels[row]]
    }


def _is_unexplained_alias(
    column: Column, classes_by_value: dict[str, list[str]], cohort: Cohort, target: str
) -> bool:
    """Return whether `column` is a non-biological alias of the classes.

    A level in `classes_by_value` cannot be tested, so by default it is a batch.
    """
    values = set(column.text)
    if len(values) > len(cohort.classes) and "1" not in values:
        # A Gleason score is 0 where it does not apply, but batches count 0, 1, 2.
        classes_by_value = {
            v: c for v, c in classes_by_value.items() if v.lower() not in NA_CODES
        }
    is_laboratory = column.category == "laboratory"
    return bool(classes_by_value) and (
        is_laboratory or not describes_classes(column.name, classes_by_value, target)
    )


def _choose_batches(
    data: Dataset, batch_columns: list[Column], detector: BatchDetector
) -> dict[str, Ints]:
    """Return the levels of `data.batches`, and of the compatible `batch_columns`.

    Combining many columns would leave each sample in a batch of its own, and any signal
    "confounded". So they are added by decreasing effect, and one that costs too much
    overlap is omitted, unless it is a laboratory column with a certain effect.
    """
    levels_by_batch, labels = {}, detector.labels
    if data.batches is not None:
        levels, _ = data.batches.reindex(data.X.index).factorize(use_na_sentinel=False)
        levels_by_batch[str(data.batches.name or "batch")] = levels
    z_scores = {c.name: detector.measure_effect(c.levels)[1] for c in batch_columns}
    for column in sorted(batch_columns, key=lambda column: -z_scores[column.name]):
        factors = [*levels_by_batch.values(), column.levels]
        min_overlap = min(count_overlap(levels, labels) for levels in factors)
        overlap_count = count_overlap(_combine_levels(factors), labels)
        if overlap_count >= MIN_RETAINED_OVERLAP * min_overlap or (
            column.category == "laboratory"
            and z_scores[column.name] > MIN_CERTAIN_Z_SCORE
        ):
            levels_by_batch.setdefault(column.name, column.levels)
    return levels_by_batch


def count_overlap(batches: Ints, labels: Ints) -> int:
    """Return the number of `labels` outside the majority class of their batch.

    A permutation test within batches gets all its power from those samples.

    >>> count_overlap(np.array([0, 0, 0, 1, 1]), np.array([0, 0, 1, 1, 1]))
    1
    """
    return int(len(labels) - cross_tabulate(batches, labels).max(axis=1).sum())


def _combine_levels(factors: list[Ints]) -> Ints:
    return np.unique(factors, axis=1, return_inverse=True)[1].ravel()


def _compute_between_ss(
    features: NDArray[np.float32], levels: Ints, permutations: Ints
) -> Floats:
    """Return the between-`levels` sum of squares for each of `permutations`."""
    level_sizes = np.bincount(levels)
    rows = permutations[:, np.argsort(levels, kind="stable")].ravel()
    # The sparse matrix has a row for each order and level, which sums its samples.
    row_offsets = np.append(0, np.cumsum(np.tile(level_sizes, len(permutations))))
    level_sums = csr_array((np.ones(len(rows)), rows, row_offsets)) @ features
    squared_sums = (
        np.square(level_sums).sum(axis=1).reshape(len(permutations), len(level_sizes))
    )
    return (squared_sums / level_sizes).sum(axis=1)
