"""Stratified, group-aware assignment of samples to cross-validation folds."""

from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import BaseCrossValidator, check_cv

from genepanel._utils import validation
from genepanel._utils.arrays import Ints
from genepanel._utils.messages import InputError

TIE_BREAK_WEIGHT = 1e-9  # of a fold's other classes in a group's assignment cost


class DealtFolds(BaseCrossValidator):
    """Stratified k-fold splitter that allows classes smaller than `n_splits`.

    Each class is shuffled, and its samples are assigned to the folds round-robin.
    With `groups`, all samples of a group are assigned to the same fold.

    Parameters
    ----------
    n_splits : int
        The number of folds.
    random_state : int or None
        The seed of the shuffle.

    Examples
    --------
    >>> y = ["a", "a", "a", "a", "b", "b"]
    >>> [[y[i] for i in test] for _, test in DealtFolds(2, 0).split(y, y)]
    [['a', 'a', 'b'], ['a', 'a', 'b']]
    """

    __metadata_request__split: ClassVar = {"groups": True}  # as in GroupKFold

    def __init__(self, n_splits: int = 10, random_state: int | None = None) -> None:
        validation.check_integer("n_splits", n_splits, 2)
        self.n_splits = n_splits
        self.random_state = random_state

    def get_n_splits(self, X: Any = None, y: Any = None, groups: Any = None) -> int:
        return self.n_splits

    def split(
        self, X: Any, y: Any = None, groups: Any = None
    ) -> Iterator[tuple[Ints, Ints]]:
        y = np.asarray(y)
        max_splits = len(y) if groups is None else len(np.unique(groups))
        validation.check_integer("n_splits (folds)", self.n_splits, 2, max_splits)
        rng = np.random.default_rng(self.random_state)
        folds = assign_folds(y, groups, self.n_splits, rng)
        for fold in range(self.n_splits):
            yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def assign_folds(
    y: NDArray[Any], groups: Any, n_folds: int, rng: np.random.Generator
) -> Ints:
    """Return each sample's fold index, stratified by `y`, with no group divided."""
    if groups is not None:
        return _assign_groups(y, groups, n_folds, rng)
    strata = [rng.permutation(np.flatnonzero(y == label)) for label in np.unique(y)]
    folds = np.empty(len(y), np.int64)
    folds[np.concatenate(strata)] = np.arange(len(y)) % n_folds
    return folds


def _assign_groups(
    y: NDArray[Any], groups: Any, n_folds: int, rng: np.random.Generator
) -> Ints:
    """Return each sample's fold index, by greedy assignment of whole `groups`."""
    _, group_indices = np.unique(groups, return_inverse=True)
    _, labels = np.unique(y, return_inverse=True)
    n_groups, n_classes = group_indices.max() + 1, labels.max() + 1
    group_fractions = np.zeros((n_groups, n_classes))  # of each class's samples
    np.add.at(group_fractions, (group_indices, labels), 1 / np.bincount(labels)[labels])

    # Sort groups by descending maximum class fraction, with ties in random order.
    permutation = rng.permutation(n_groups)
    max_fraction = group_fractions.max(axis=1)[permutation]
    group_order = permutation[np.argsort(-max_fraction, kind="stable")]

    # Choose the fold with the least of the group's classes; break ties by fold size.
    fold_fractions = np.zeros((n_folds, n_classes))
    group_folds = np.empty(n_groups, np.int64)
    for group in group_order:
        class_weights = group_fractions[group] + TIE_BREAK_WEIGHT
        fold_costs = (fold_fractions * class_weights).sum(axis=1)
        group_folds[group] = fold_costs.argmin()
        fold_fractions[group_folds[group]] += group_fractions[group]
    return group_folds[group_indices]


def make_group_splits(cv: Any, y: NDArray[Any], groups: Any, seed: int) -> Any:
    """Return the splits of `cv`, regenerated to keep each of `groups` in one fold.

    None stands for leave-one-out. Without groups, `cv` is returned unchanged.
    """
    if groups is None:
        return cv
    max_splits = len(y) if cv is None else check_cv(cv).get_n_splits(y, y, groups)
    n_splits = min(max_splits, len(np.unique(groups)))
    return list(DealtFolds(n_splits, seed).split(y, y, groups))


def get_fold_indices(cv: Any, X: ArrayLike, y: NDArray[Any]) -> Ints:
    """Return each sample's test fold index under `cv`; None is leave-one-out."""
    if cv is None:
        return np.arange(len(y))
    folds, test_counts = np.zeros((2, len(y)), np.int64)
    splits = check_cv(cv, y, classifier=True).split(X, y)
    for fold, (train, test) in enumerate(splits):
        if not len(train) or sorted([*train, *test]) != list(range(len(y))):
            raise InputError(
                f"cv must train on all non-test samples; got {len(train)} training "
                f"and {len(test)} test samples of {len(y)} in split {fold}."
            )
        folds[test] = fold
        test_counts[test] += 1
    if (test_counts != 1).any():
        raise InputError(
            f"cv must test each sample exactly once; got up to {test_counts.max()} "
            f"tests of a sample, and {(test_counts == 0).sum()} untested samples."
        )
    return np.unique(folds, return_inverse=True)[1]
