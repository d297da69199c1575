"""The papers' published values, uncorrected, and the rule for comparing with them."""

import pandas as pd

from genepanel_book import paths


def load_published_values(paper: str) -> pd.DataFrame:
    """Return one row per printed number; ``data/README.md`` describes the columns."""
    table = pd.read_csv(
        paths.DATA / "published.csv", dtype={"table": str, "n_genes": "Int64"}
    )
    return table[table.paper == paper]


def fnro_averages(datasets: list[str]) -> pd.DataFrame:
    """Return the mean accuracies of the F-NRO paper's Tables 2 to 7."""
    table = load_published_values("fnro")
    is_mean_accuracy = (table.metric == "accuracy") & (table.statistic == "mean")
    return table[is_mean_accuracy & table.dataset.isin(datasets)]


def judge_value(
    expected: float, reproduced: float, tolerance: float, decimals: int = 4
) -> str:
    """Compare `reproduced` with `expected`, by the rule used throughout the book.

    Return "same" if they are equal to `decimals`, "close" if they differ by at most
    `tolerance` (one sample, or one gene), and otherwise "higher" or "lower".

    >>> [judge_value(0.9194, n / 62, 1 / 62) for n in (55, 56, 57, 58, 59)]
    ['lower', 'close', 'same', 'close', 'higher']
    """
    difference, rounding = reproduced - expected, 0.5 / 10**decimals
    if pd.isna(difference):
        return "–"
    if abs(difference) <= rounding:
        return "same"
    if abs(difference) <= tolerance + rounding:
        return "close"
    return "higher" if difference > 0 else "lower"
