"""Results of `PanelSelector` and its peers on real cohorts (``benchmarks.panel``)."""

import numpy as np
import pandas as pd

from genepanel.selectors import PanelSelector
from genepanel_book import paths
from genepanel_book.studies.statistics import (
    PairedDifference,
    compute_paired_difference,
)

DIRECTORY = paths.DATA / "panel"
AUTO, ALL_GENES = ("panel", "auto"), ("all_genes", "all")

# Thresholds that define a difficult cohort.
MIN_MULTICLASS_COUNT = 4  # inclusive
RARE_CLASS_THRESHOLD = 15  # samples, exclusive
WEAK_SIGNAL_THRESHOLD = 0.8  # accuracy with all genes, exclusive


def load_cohorts() -> pd.DataFrame:
    """Return each cohort's metadata and source."""
    return pd.read_csv(DIRECTORY / "cohorts.csv", index_col="cohort")


def load_results(column: str = "held_out") -> pd.DataFrame:
    """Return a `column` ("held_out" or "n_genes") per cohort, by method and size.

    Each peer is paired with the classifier of highest mean accuracy over the cohorts.
    """
    runs = pd.read_csv(DIRECTORY / "accuracy.csv", dtype={"size": str})
    table = runs.pivot(index="cohort", columns=["method", "size", "classifier"])
    best_columns = (
        table["held_out"].mean().groupby(["method", "size"], sort=False).idxmax()
    )
    return table[column][list(best_columns)].droplevel("classifier", axis=1)


def find_best_peer(accuracy: pd.DataFrame, size: int) -> tuple[str, str]:
    """Return the column of the peer of highest mean accuracy with `size` genes."""
    peers = accuracy.xs(str(size), axis=1, level="size").drop(columns="panel")
    return str(peers.mean().idxmax()), str(size)


def compute_difference_by_study(
    first: pd.Series, second: pd.Series, studies: pd.Series
) -> PairedDifference:
    """Return the paired difference after averaging the cohorts of each study."""
    return compute_paired_difference(
        first.groupby(studies).mean(), second.groupby(studies).mean()
    )


def classify_cohorts(
    accuracy: pd.DataFrame, metadata: pd.DataFrame
) -> dict[str, pd.Series]:
    """Return a mask of the cohorts for each type of difficulty, and one for none."""
    masks = {
        "Many classes": metadata.n_classes >= MIN_MULTICLASS_COUNT,
        "A rare class": metadata.smallest_class < RARE_CLASS_THRESHOLD,
        "A weak signal": accuracy[ALL_GENES][metadata.index] < WEAK_SIGNAL_THRESHOLD,
    }
    return masks | {"None of these": ~pd.DataFrame(masks).any(axis=1)}


def simulate_single_marker_panels(
    n_samples: int, effect: float, n_cohorts: int, seed: int
) -> list[list[int]]:
    """Return the panels of "auto" where gene 0, of 2,000, holds all the signal."""
    rng, y = np.random.default_rng(seed), np.arange(n_samples) % 2
    panels = []
    for _ in range(n_cohorts):
        X = rng.normal(size=(n_samples, 2000))
        X[:, 0] += effect * y
        panels.append(PanelSelector().fit(X, y).panel_.tolist())
    return panels
