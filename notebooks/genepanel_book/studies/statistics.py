"""Statistics over repeated runs.

Runs share their samples, so these measure the variance of the search, not the sampling
error on new patients.
"""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats


def compute_margin(values: pd.Series) -> float:
    """Return half the width of the 95% t interval of a mean; NaN for one value."""
    return float(stats.t.ppf(0.975, len(values) - 1) * values.sem())


def compare_levels(
    runs: pd.DataFrame, by: str, baseline: Any, column: str = "apparent_accuracy"
) -> pd.DataFrame:
    """Compare each level of `by` with a baseline, averaged over the rest of the grid.

    Each run number is one independent repeat of the whole grid. A level is "higher" or
    "lower" if the 95% interval of its difference excludes zero.
    """
    repeats = runs.pivot_table(column, index="run", columns=by, sort=False)
    differences = repeats.sub(repeats[baseline], axis=0)
    mean_difference, margin = differences.mean(), differences.apply(compute_margin)
    verdict = np.select(
        [
            repeats.columns == baseline,
            mean_difference > margin,
            mean_difference < -margin,
        ],
        ["baseline", "higher", "lower"],
        "no clear difference",
    )
    return pd.DataFrame(
        {
            "mean": repeats.mean(),
            "difference": mean_difference,
            "margin": margin,
            "verdict": verdict,
        }
    )


def select_best_runs(runs: pd.DataFrame, by: str | list[str]) -> pd.DataFrame:
    """Return each group's most accurate run. Ties go to fewest genes, then order."""
    ranked = runs.assign(n_genes=runs.genes.map(len)).sort_values(
        ["apparent_accuracy", "n_genes"], ascending=[False, True]
    )
    best = ranked.drop_duplicates(by).set_index(by, drop=False)
    return best.loc[runs.set_index(by).index.unique()]


class PairedDifference(NamedTuple):
    """The difference between two methods' accuracies over several datasets."""

    mean: float
    margin: float  # half the width of the mean's 95% interval
    win_count: int
    loss_count: int


def compute_paired_difference(first: pd.Series, second: pd.Series) -> PairedDifference:
    """Summarise `first` - `second`, two accuracies indexed by dataset."""
    differences = (first - second).round(6)  # as stored, so that equal accuracies tie
    return PairedDifference(
        differences.mean(),
        compute_margin(differences),
        (differences > 0).sum(),
        (differences < 0).sum(),
    )
