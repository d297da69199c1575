"""Panels applied to other cohorts: the AML example, and results over all pairs."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genepanel import Panel, read
from genepanel._utils.arrays import Bools
from genepanel.app.normalisation.normalisers import DistributionShiftError
from genepanel.datasets import Dataset
from genepanel.datasets.benchmarks import Source, fetch_file
from genepanel.selectors import PanelSelector
from genepanel_book import paths

DIRECTORY = paths.DATA / "transfer"
N_GENES = 6
LABELLED_PER_CLASS = 3
MAX_ACCURACY_LOSS = 0.1  # without adaptation; a pair that loses more counts as harmed

AML_SOURCES = {
    file: Source(key=file, file=file, **entry)
    for file, entry in json.loads((DIRECTORY / "aml_sources.json").read_bytes()).items()
}


def load(name: str) -> pd.DataFrame:
    """Return one table, as ``python -m benchmarks.transfer`` wrote it."""
    return pd.read_csv(DIRECTORY / f"{name}.csv")


def predict_or_reject(panel: Panel | None, X: pd.DataFrame) -> Any:
    """Return the predictions; all None if `panel` is None or rejects the cohort."""
    try:
        return (
            panel.predict(X).prediction.to_numpy() if panel else np.full(len(X), None)
        )
    except DistributionShiftError:
        return np.full(len(X), None)


def compute_balanced_accuracy(y: Any, y_pred: Any) -> float:
    """Return the balanced accuracy, counting a missing prediction as wrong.

    >>> compute_balanced_accuracy(["a", "a", "b"], ["a", None, "b"])
    0.75
    """
    y = np.asarray(y, object)
    return float(pd.Series(y == np.asarray(y_pred, object)).groupby(y).mean().mean())


def draw_labelled_samples(y: Any, rng: np.random.Generator) -> Bools:
    """Return a mask of `LABELLED_PER_CLASS` random samples of each class."""
    is_labelled = np.zeros(len(y), bool)
    for label in np.unique(y):
        rows = np.flatnonzero(y == label)
        is_labelled[rng.choice(rows, LABELLED_PER_CLASS, replace=False)] = True
    return is_labelled


def aml_study(number: int, directory: Path | None = None) -> Dataset:
    """Return study `number` (1 to 3), from `directory`, the cache or its URL."""
    files = []
    for name in f"aml_study{number}.csv", f"aml_study{number}.label.csv":
        source = AML_SOURCES[name]
        is_local = (
            directory
            and (directory / name).is_file()
            and source.verify_checksum(directory / name)
        )
        files.append(directory / name if directory and is_local else fetch_file(source))
    return read(files[0], labels=files[1], groups="none")


def run_aml_example(directory: Path | None = None) -> pd.DataFrame:
    """Return the accuracies of a panel from the first study on the other two."""
    first, *others = (aml_study(number, directory) for number in (1, 2, 3))
    model = PanelSelector(N_GENES).fit(first.X, first.y)
    panel, rows = Panel.of(model, first.X, first.y), []
    for number, study in enumerate(others, start=2):
        X, y = study.X[panel.genes], study.y.to_numpy()
        is_labelled = draw_labelled_samples(y, np.random.default_rng(0))
        adapted = panel.adapt(X[is_labelled], y[is_labelled], values="log")
        adapted_without_labels = panel.adapt(X, values="log", class_proportions="equal")
        rows.append(
            {
                "study": number,
                "genes": " ".join(panel.genes),
                "n_samples": len(X),
                "median": float(np.median(X)),
                "training_median": float(np.median(first.X[panel.genes])),
                "as_it_is": compute_balanced_accuracy(
                    y, model.predict(study.X[first.X.columns])
                ),
                "called": pd.notna(predict_or_reject(panel, X)).mean(),
                "known": compute_balanced_accuracy(
                    y[~is_labelled], predict_or_reject(adapted, X[~is_labelled])
                ),
                "no_labels": compute_balanced_accuracy(
                    y, predict_or_reject(adapted_without_labels, X)
                ),
            }
        )
    return pd.DataFrame(rows)


def by_task(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return each metric's mean over a task's pairs, by method and task."""
    return pairs.groupby(["method", "task"]).mean(numeric_only=True)


def filter_harmed_pairs(pairs: pd.DataFrame, method: str = "panel") -> pd.DataFrame:
    """Return the pairs that lose over `MAX_ACCURACY_LOSS` without adaptation."""
    rows = pairs[pairs.method == method]
    adapted_accuracy = rows[["known", "no_labels"]].max(axis=1)
    return rows[rows.as_it_is < adapted_accuracy - MAX_ACCURACY_LOSS]


def has_predictions(pairs: pd.DataFrame) -> pd.Series:
    """Return whether the unadapted panel makes any prediction, for each pair."""
    return pairs[["called_whole", "called_columns"]].max(axis=1) > 0


def compute_rejection_rates(cohorts: pd.DataFrame) -> pd.DataFrame:
    """Return the fraction of valid samples rejected, by grouping and gene set."""
    rate_columns = cohorts.filter(regex="_(whole|columns)$")
    rates = rate_columns.groupby(cohorts.task).mean().mean()
    rates.index = rates.index.str.rsplit("_", n=1, expand=True)
    return rates.unstack()


def evaluate_targets() -> pd.DataFrame:
    """Return each target, the measured value, and whether the target is met."""
    pairs = load("pairs")
    means = by_task(pairs).groupby("method").mean()
    panel_means, ktsp = means.loc["panel"], means.loc["ktsp"]
    is_predicted = has_predictions(filter_harmed_pairs(pairs))
    lower_bounds = {
        "Three labels a class": (panel_means.known, 0.90),
        "No labels, declared equal": (panel_means.no_labels, 0.88),
        "No labels, 85% one class, declared equal": (panel_means.uneven, 0.85),
    }
    upper_bounds = {
        "Errors with three labels, as a fraction of k-TSP's": (
            (1 - panel_means.known) / (1 - ktsp.as_it_is),
            0.5,
        ),
        "Harmed pairs that are predicted without adapting": (is_predicted.mean(), 0),
        "Harmed pairs' whole rows that are predicted one at a time": (
            filter_harmed_pairs(pairs).called_singly_whole.mean(),
            0.05,
        ),
        "One-class cohorts adapted with nothing declared": (
            panel_means.one_class_accepted,
            0,
        ),
        "Same-platform samples with no prediction": (
            compute_rejection_rates(load("cohorts")).max(axis=None),
            0.02,
        ),
    }
    table = pd.DataFrame(lower_bounds | upper_bounds, ["measured", "target"]).T
    table["is_minimum"] = table.index.isin(lower_bounds)
    margin = (table.measured - table.target).where(
        table.is_minimum, table.target - table.measured
    )
    return table.assign(met=margin >= 0)
