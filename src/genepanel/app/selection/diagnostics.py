"""Learning curves by panel and sample size, and candidate reference genes."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.utils import gen_batches

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils.arrays import Ints
from genepanel._utils.metrics import compute_balanced_accuracy
from genepanel.app.normalisation.normalisers import IDENTITY
from genepanel.app.normalisation.value_types import infer_floor, to_logs
from genepanel.app.selection.prepare import Prepared
from genepanel.assessment.predictions import (
    Estimate,
    compute_accuracy_gain,
    iter_splits,
)
from genepanel.evaluate.folds import assign_folds
from genepanel.selectors.panel import DEFAULT_MAX_GENES, PanelSelector

N_QUARTERS = 4
CURVE_STREAM = 4  # keeps these random numbers apart from the assessment's


@dataclass(frozen=True)
class Curves:
    """Learning curves of held-out balanced accuracy, by panel and training size."""

    by_genes: pd.Series
    by_samples: pd.Series  # by their mean number, at the panel's size
    doubling: Estimate | None  # the gain from half to all; None if half is too few


def trace_curves(prepared: Prepared, folds: Ints, panel_size: int, seed: int) -> Curves:
    """Return the learning curves on `folds`, reselecting genes at every point.

    This uses the forward selection of `PanelSelector`, without its swaps, which gives
    every size in one pass.
    """
    cohort, labels = prepared.cohort, prepared.cohort.labels
    selector = PanelSelector(**prepared.constraints.to_params())
    z_scores = prepared.scaled
    if selector.is_constrained:
        z_scores = selector.compute_z_scores(prepared.values)
    max_size = min(max(DEFAULT_MAX_GENES, panel_size), z_scores.Z.shape[1])
    rng = np.random.default_rng([seed, CURVE_STREAM])
    # By quarters of the training samples less one, size less one, repeat and sample.
    y_pred = np.zeros((N_QUARTERS, max_size, *folds.shape), np.int64)
    splits = list(iter_splits(folds))
    train_sizes = np.full((N_QUARTERS, len(splits)), np.nan)
    for split_index, (repeat, train, test) in enumerate(splits):
        groups = cohort.groups[train] if cohort.is_grouped else None
        quarter_indices = assign_folds(labels[train], groups, N_QUARTERS, rng)
        for quarter in range(N_QUARTERS):
            rows = train[quarter_indices <= quarter]
            if len(np.unique(labels[rows])) == len(cohort.classes):
                scores = z_scores.score_fold(labels, rows, test, max_size)
                y_pred[quarter, :, repeat][:, test] = scores.argmax(axis=2)
                train_sizes[quarter, split_index] = len(rows)

    accuracy = compute_balanced_accuracy(labels, y_pred).mean(axis=-1)
    n_samples = train_sizes.mean(axis=1).round()
    is_complete = ~np.isnan(n_samples)  # every fold had every class to learn from
    _, y_half, _, y_full = y_pred[:, panel_size - 1]
    doubling_gain = compute_accuracy_gain(labels, folds, y_full, y_half).estimate
    return Curves(
        pd.Series(accuracy[-1], range(1, max_size + 1)).loc[len(z_scores.forced) :],
        pd.Series(
            accuracy[is_complete, panel_size - 1], n_samples[is_complete].astype(int)
        ),
        doubling_gain if is_complete[1] and n_samples[1] < n_samples[-1] else None,
    )


REFERENCE_COLUMNS = ["mean", "spread", "class_difference"]
MAX_REFERENCE_GENES = 10
BLOCK_SIZE = 512  # genes
EXPRESSION_QUANTILES = 0.75, 0.99  # the most intense probes may be saturated
MAX_CLASS_DIFFERENCE = 0.5  # of the gene's own standard deviation
# Absolute limits, in log2 units. A rank alone fails if no gene is stable, as in a table
# that was filtered to its most variable genes.
MAX_STD, MAX_RANGE = 0.5, 2
MIN_LOG2_LEVEL = 5  # of the top genes; lower values are ratios, log10 or rescaled


def propose_reference_genes(prepared: Prepared, panel: Collection[str]) -> pd.DataFrame:
    """Return highly expressed, low-variance reference genes that are not in `panel`.

    The columns are on the log scale: the mean, the standard deviation, and the largest
    difference between two classes' means. There are no rows if the table is small, or
    if centring or an unknown scale hides the genes' levels and fold changes.
    """
    data, values = prepared.data, prepared.values
    table = pd.DataFrame(columns=REFERENCE_COLUMNS, dtype=float).rename_axis("gene")
    if values.shape[1] < MIN_GENES_FOR_FULL_MATRIX:
        return table
    log_values = values.to_numpy()
    log_values = to_logs(log_values, infer_floor(log_values, log_values))
    mean = log_values.mean(axis=0)  # NaN if it has a missing value
    gene_blocks = gen_batches(len(mean), BLOCK_SIZE)  # since `std` copies its input
    std = np.concatenate(
        [log_values[:, block].std(axis=0, ddof=1) for block in gene_blocks]
    )
    is_complete = ~np.isnan(mean)
    finite_means = mean[is_complete]
    if not len(finite_means) or finite_means.std() < np.median(std[is_complete]) / 2:
        return table
    min_level, max_level = np.quantile(finite_means, EXPRESSION_QUANTILES)
    # A conversion can itself produce low or negative log2 values.
    if max_level < MIN_LOG2_LEVEL and (prepared.measurement or IDENTITY) == IDENTITY:
        return table
    columns = np.flatnonzero((mean >= min_level) & (mean <= max_level) & (std > 0))
    genes = values.columns[columns]
    class_means = (
        pd.DataFrame(log_values[:, columns]).groupby(prepared.cohort.labels).mean()
    )
    gene_statistics = (
        mean[columns],
        std[columns],
        np.ptp(class_means.to_numpy(), axis=0),
    )
    table = pd.DataFrame(
        np.transpose(gene_statistics), genes.map(str), REFERENCE_COLUMNS
    )
    table = table[
        _mask_detected_genes(prepared, genes)
        & (table.spread <= MAX_STD)
        & (np.ptp(log_values[:, columns], axis=0) <= MAX_RANGE)
        & (table.class_difference <= MAX_CLASS_DIFFERENCE * table.spread)
        & ~table.index.isin([*panel, *prepared.constraints.excluded])  # spike-ins too
    ]
    candidates = prepared.constraints.candidates
    if candidates and len(candidates) >= MIN_GENES_FOR_FULL_MATRIX:  # another platform
        table = table[table.index.isin(candidates)]
    table = (
        table.sort_index()
        .sort_values("spread", kind="stable")
        .head(MAX_REFERENCE_GENES)
    )
    if data.symbols is not None:
        table.insert(0, "symbol", data.symbols.rename(str).reindex(table.index))
    return table.rename_axis("gene")


def _mask_detected_genes(prepared: Prepared, genes: pd.Index) -> np.ndarray:
    X, measurement = prepared.data.X, prepared.measurement or IDENTITY
    values = X[genes].to_numpy()
    if measurement.values == "ct":
        return ~measurement.is_undetected(values).any(axis=0)
    # A table's minimum, such as zero, stands for all values below the detection limit.
    return values.min(axis=0) > np.nanmin(X.to_numpy())


def count_separating_genes(values: pd.DataFrame, labels: pd.Series) -> int:
    """Count the columns of `values` that perfectly separate one class in `labels`."""
    X, y = values.to_numpy(), labels.to_numpy()
    class_masks = [y == label for label in np.unique(y)]
    class_minima = np.array([np.fmin.reduce(X[mask], axis=0) for mask in class_masks])
    class_maxima = np.array([np.fmax.reduce(X[mask], axis=0) for mask in class_masks])
    is_above = class_minima.max(axis=0) > np.sort(class_maxima, axis=0)[-2]
    is_below = class_maxima.min(axis=0) < np.sort(class_minima, axis=0)[1]
    return int(np.sum(is_above | is_below))
