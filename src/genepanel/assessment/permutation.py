"""The permutation test, and the label permutations that the study design allows."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import batched

import numpy as np
import pandas as pd
from scipy.special import gammaln

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.metrics import compute_balanced_accuracy
from genepanel._utils.parallel import create_progress_bar
from genepanel._utils.store import Result
from genepanel.assessment.cohort import Cohort, count_classes_per_level
from genepanel.assessment.fitting import FoldRunner, Trainer
from genepanel.assessment.predictions import iter_splits
from genepanel.selectors._forward import AsinhZScores

MIN_GROUP_COUNT = 6  # with fewer, swapping whole classes could never reach p = 0.05
MIN_LABELLING_COUNT = 40  # for p = 0.05, since swapping two classes changes nothing
MAX_REPLICATE_COUNT = 5  # samples of one class in a group
MAX_REPLICATE_VARIANCE_RATIO = 1 / 4  # of the variance between all of a group's samples

MAX_EXCEEDANCES = 10  # Stop once this many permuted scores are >= the observed score.
MIN_BATCH_SIZE = 20  # permutations between two checks of that count
PERMUTATION_STREAM = 1  # keeps this random stream independent of the folds'


@dataclass(frozen=True)
class Block:
    """An exchangeability block: samples whose labels are permuted by unit."""

    rows: Ints
    units: Ints  # for each member, numbered from 0
    labels: Ints  # of each unit


def find_exchangeable_blocks(cohort: Cohort) -> list[Block]:
    """Return the blocks of `cohort` whose labels are exchangeable under the null.

    Single-class groups, including singletons, are the units of one block. Each group
    with several classes, such as a patient's tumour and normal tissue, is a separate
    block. Batches divide the blocks further.
    """
    labels, groups = cohort.labels, cohort.groups
    classes_per_group = count_classes_per_level(groups, labels)
    mixed_groups = np.flatnonzero(classes_per_group > 1)
    single_class_samples = np.flatnonzero(classes_per_group[groups] == 1)
    blocks = [_create_block(single_class_samples, groups[single_class_samples], labels)]
    for group in mixed_groups:
        rows = np.flatnonzero(groups == group)
        units = _find_independent_units(cohort, rows, len(mixed_groups))
        blocks.append(_create_block(rows, units, labels))
    if cohort.batches is None:
        return blocks
    return [
        sub_block for block in blocks for sub_block in _split_by_batch(block, cohort)
    ]


def has_sufficient_permutations(cohort: Cohort) -> bool:
    """Return whether `cohort` allows `MIN_LABELLING_COUNT` label permutations."""
    log_count = 0.0
    for block in find_exchangeable_blocks(cohort):  # multinomial coefficients
        log_count += gammaln(len(block.labels) + 1)
        log_count -= gammaln(np.bincount(block.labels) + 1).sum()
    return bool(log_count > np.log(MIN_LABELLING_COUNT - 0.5))


def permute_labels(blocks: list[Block], rng: np.random.Generator) -> Ints:
    """Return all samples' labels, with the units permuted within each of `blocks`."""
    permuted_labels = np.empty(sum(len(block.rows) for block in blocks), np.int64)
    for block in blocks:
        permuted_labels[block.rows] = rng.permutation(block.labels)[block.units]
    return permuted_labels


def _create_block(rows: Ints, units: Ints, labels: Ints) -> Block:
    _, first_rows, units = np.unique(units, return_index=True, return_inverse=True)
    return Block(rows, units, labels[rows][first_rows])


def _split_by_batch(block: Block, cohort: Cohort) -> list[Block]:
    """Split `block` into sub-blocks whose units span the same set of batches."""
    assert cohort.batches is not None
    batches_by_unit = pd.Series(cohort.batches[block.rows]).groupby(block.units)
    batch_sets = pd.factorize(batches_by_unit.agg(frozenset))[0][block.units]
    return [
        _create_block(
            block.rows[batch_sets == index],
            block.units[batch_sets == index],
            cohort.labels,
        )
        for index in np.unique(batch_sets)
    ]


def _find_independent_units(cohort: Cohort, rows: Ints, n_mixed_groups: int) -> Ints:
    """Return a unit ID for each of a mixed group's `rows`, equal for replicates.

    A batch's samples are independent. A patient's samples of one class are not: they
    form one unit if their variance is low, or if the groups are small and numerous.
    """
    labels = cohort.labels[rows]
    is_small_group = np.bincount(labels).max() <= MAX_REPLICATE_COUNT
    if is_small_group and n_mixed_groups >= MIN_GROUP_COUNT:
        return labels
    if _has_replicates(np.nan_to_num(cohort.values[rows]), labels):
        return labels
    return cohort.duplicate_ids[rows] * len(cohort.classes) + labels


def _has_replicates(X: Floats, labels: Ints) -> bool:
    """Return whether most genes of `X` have a low within-class variance ratio."""
    class_matrices = [X[labels == label] for label in np.unique(labels)]
    within_ss = sum(len(rows) * rows.var(axis=0) for rows in class_matrices)
    expected_ss = X.var(axis=0, ddof=1) * (len(X) - len(class_matrices))
    # Both are sums of squares, with the within-class degrees of freedom.
    low_variance_count = np.sum(within_ss < MAX_REPLICATE_VARIANCE_RATIO * expected_ss)
    return bool(low_variance_count > np.count_nonzero(expected_ss) / 2)


def run_permutation_test(
    runner: FoldRunner, n_folds: int, n_permutations: int, seed: int
) -> tuple[float, list[float], float]:
    """Return the observed score, up to `n_permutations` null scores, and p-value.

    Each score is one cross-validation, by exactly the same procedure.
    """
    if not n_permutations:
        return math.nan, [], math.nan
    shared_args = (
        runner.workers.broadcast(_precompute_scaling(runner.trainer)),
        find_exchangeable_blocks(runner.trainer.cohort),
    )
    task_args = [(n_folds, seed, index) for index in range(n_permutations + 1)]
    batch_size = max(MIN_BATCH_SIZE, 2 * runner.workers.count)
    scores: list[float] = []  # the first is that of the true labels
    progress_bar = create_progress_bar("Permutations", len(task_args), runner.progress)
    with progress_bar:
        for batch in batched(task_args, batch_size, strict=False):
            results = runner.run_batch(
                _score_permutation, batch, progress_bar, shared_args
            )
            scores += [result["score"] for result in results]
            true_score, *null_scores = scores
            exceedance_indices = np.flatnonzero(np.array(null_scores) >= true_score)
            if (
                len(exceedance_indices) >= MAX_EXCEEDANCES
            ):  # the p-value of a sequential test
                permutation_count = int(exceedance_indices[MAX_EXCEEDANCES - 1]) + 1
                p_value = MAX_EXCEEDANCES / permutation_count
                return true_score, null_scores[:permutation_count], p_value
    return true_score, null_scores, (len(exceedance_indices) + 1) / (n_permutations + 1)


def _precompute_scaling(trainer: Trainer) -> AsinhZScores | None:
    """Return the z-scores shared by all permutations of `trainer`, or None.

    `PanelSelector`'s scaling is unsupervised, so sharing it leaves the test exact.
    """
    if not trainer.is_panel_selector:
        return None
    [X] = trainer.normalise_samples(np.arange(len(trainer.cohort.labels)))
    z_scores = trainer.method.compute_z_scores(X)
    del X  # before another copy is made
    z_scores.copy_by_gene()
    return z_scores


def _score_permutation(
    trainer: Trainer,
    z_scores: AsinhZScores | None,
    blocks: list[Block],
    n_folds: int,
    seed: int,
    index: int,
) -> Result:
    """Return the balanced accuracy on permutation `index`; 0 is the identity."""
    cohort = trainer.cohort
    rng = np.random.default_rng([seed, PERMUTATION_STREAM, index])
    predict_fold: Callable[..., Ints] = trainer.predict_fold
    if z_scores is not None:
        predict_fold = partial(
            trainer.method.predict_fold, z_scores, cohort.fold_groups
        )
    labels = permute_labels(blocks, rng) if index else cohort.labels
    y_pred = np.empty_like(labels)
    for _, train, test in iter_splits(cohort.split(labels, n_folds, rng)):
        y_pred[test] = predict_fold(labels, train, test, int(rng.integers(2**31)))
    # Rounding makes equal scores compare equal.
    return {"score": round(float(compute_balanced_accuracy(labels, y_pred)), 12)}
