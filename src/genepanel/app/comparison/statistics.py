"""Non-parametric rank tests of repeated runs on several datasets.

Runs share their samples, so these describe a search's variance, not new patients.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import stats

from genepanel._utils.arrays import Floats, Ints

SIGNIFICANCE_LEVEL = 0.05
TIE_DECIMALS = 10  # values that agree to so many differ only by rounding


class Ranking(NamedTuple):
    """Mean method ranks (1 is best), with the Friedman and Nemenyi statistics."""

    ranks: pd.Series  # the mean over datasets, lowest first
    p_value: float  # Friedman's; NaN with one dataset, or fewer than three methods
    critical_difference: float  # Nemenyi's, at 5%


def adjust_p_values(p_values: ArrayLike) -> Floats:
    """Return `p_values` adjusted by Holm's step-down method.

    >>> adjust_p_values([0.01, 0.04, 0.03])
    array([0.03, 0.06, 0.06])
    """
    p = np.asarray(p_values, float)
    sort_indices = np.argsort(p, kind="stable")
    adjusted_p_values = np.maximum.accumulate(
        p[sort_indices] * np.arange(len(p), 0, -1)
    )
    return np.minimum(adjusted_p_values, 1)[np.argsort(sort_indices)]


def run_paired_tests(
    runs: pd.DataFrame, pairs: dict[str, str], by: str = "method"
) -> pd.DataFrame:
    """Test the fitness of `runs` per (method, baseline) in `pairs`, by dataset.

    This is Wilcoxon's signed-rank test on runs paired by their folds, two-sided, with
    Holm's correction over the whole table. The column `by` names the methods.
    """
    fitness = runs.pivot(index=["dataset", "run"], columns=by, values="fitness")
    differences = {
        (dataset, method): fitness.loc[dataset, method] - fitness.loc[dataset, baseline]
        for dataset in runs.dataset.unique()
        for method, baseline in pairs.items()
    }
    table = pd.DataFrame(list(differences), columns=["dataset", by])
    return table.join(run_signed_rank_tests(list(differences.values())))


def run_signed_rank_tests(difference_sets: list[pd.Series]) -> pd.DataFrame:
    """Return a Holm-adjusted p-value and verdict for each of `difference_sets`.

    The verdict is "better" if the differences in loss are below zero, "worse" if
    above, or "unclear".
    """
    rows = []
    for differences in difference_sets:
        nonzero_values = differences.round(TIE_DECIMALS)
        nonzero_values = nonzero_values[nonzero_values != 0]
        p = stats.wilcoxon(nonzero_values).pvalue if len(nonzero_values) else 1.0
        is_lower = (np.sign(nonzero_values) * nonzero_values.abs().rank()).sum() < 0
        rows.append((p, is_lower))
    table = pd.DataFrame(rows, columns=["p", "is_lower"])
    return add_verdicts(table[["p"]], table.is_lower)


def add_verdicts(tests: pd.DataFrame, is_better: pd.Series) -> pd.DataFrame:
    """Return `tests` with Holm's correction of the column p, and a column verdict."""
    p = adjust_p_values(tests.p)
    direction_labels = np.where(is_better, "better", "worse")
    return tests.assign(
        p=p, verdict=np.where(p < SIGNIFICANCE_LEVEL, direction_labels, "unclear")
    )


def run_mcnemar_test(labels: Ints, y_pred: Any, y_other: Any) -> float:
    """Return McNemar's exact two-sided p-value for `y_pred` against `y_other`.

    >>> run_mcnemar_test(np.array([0, 0, 1, 1, 1]), [0, 0, 1, 1, 1], [0, 0, 0, 0, 0])
    0.25
    """
    is_correct, is_other_correct = labels == y_pred, labels == y_other
    is_discordant = is_correct != is_other_correct
    if not is_discordant.any():
        return 1.0
    win_count, trial_count = is_correct[is_discordant].sum(), is_discordant.sum()
    return float(stats.binomtest(win_count, trial_count).pvalue)


def find_pareto_front(points: pd.DataFrame) -> pd.DataFrame:
    """Return the Pareto-optimal rows of `points`: high accuracy, low n_genes.

    Of identical rows, the first is kept.

    >>> points = pd.DataFrame({"n_genes": [2, 2, 3, 5], "accuracy": [0.8, 0.9, 0.9, 1]})
    >>> find_pareto_front(points).index.tolist()
    [1, 3]
    """
    points = points.dropna().sort_values(
        ["n_genes", "accuracy"], ascending=[True, False]
    )
    return points[points.accuracy > points.accuracy.cummax().shift(fill_value=-1)]


def compute_min_run_count(n_tests: int) -> int:
    """Return the minimum run count at which one of `n_tests` can be significant.

    If one method wins all n runs, the two-sided p-value is 2 / 2**n.

    >>> compute_min_run_count(1), compute_min_run_count(80)
    (6, 12)
    """
    return int(np.log2(2 * n_tests / SIGNIFICANCE_LEVEL)) + 1


def tabulate_means(runs: pd.DataFrame, value: str, by: str) -> pd.DataFrame:
    """Return the mean of `runs[value]`, by dataset (rows) and `by` (columns)."""
    table = runs.pivot_table(value, index="dataset", columns=by, sort=False)
    return table.round(TIE_DECIMALS)


def compute_convergence_curves(
    runs: pd.DataFrame, unit: str, steps: Ints, by: str = "method"
) -> pd.DataFrame:
    """Return the mean best fitness of `runs` at `steps`, measured in `unit`.

    `unit` is "iteration" or "evaluations".
    A run's history lists the iteration, evaluations and fitness of each improvement.
    """
    column_index = ["iteration", "evaluations"].index(unit)
    curves = []
    for history in map(np.array, runs.history):
        n_improvements = np.searchsorted(history[:, column_index], steps, side="right")
        curves.append(np.append(np.nan, history[:, 2])[n_improvements])
    table = pd.DataFrame(curves, runs.index, pd.Index(steps, name=unit))
    means = table.groupby([runs.dataset, runs[by]], sort=False).mean()
    return means.stack().rename("fitness").reset_index()


def rank_methods(losses: pd.DataFrame) -> Ranking:
    """Rank the methods (columns) of `losses` per dataset (row), in ascending order."""
    n_datasets, n_methods = losses.shape
    mean_ranks = losses.rank(axis=1).mean().sort_values(kind="stable")
    if n_datasets < 2 or n_methods < 3:
        p_value = np.nan
    elif (losses.nunique(axis=1) > 1).any():
        p_value = stats.friedmanchisquare(*losses.to_numpy().T).pvalue
    else:
        p_value = 1.0
    critical_range = (
        stats.studentized_range.ppf(1 - SIGNIFICANCE_LEVEL, n_methods, np.inf)
        if n_methods > 1
        else np.nan
    )
    return Ranking(
        mean_ranks,
        float(p_value),
        float(
            critical_range * np.sqrt(n_methods * (n_methods + 1) / (12 * n_datasets))
        ),
    )
