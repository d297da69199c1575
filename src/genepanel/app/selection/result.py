"""The result classes of `select`, and sorting of their samples.

Folds and permutations are drawn by index, so the samples are analysed in order of name,
and the results are returned in the caller's order.
"""

import re
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from genepanel._utils import validation
from genepanel._utils.arrays import Ints
from genepanel.app.panel.panel import Panel
from genepanel.app.selection.constraints import GeneConstraints
from genepanel.app.selection.covariates import AddedValue
from genepanel.app.selection.diagnostics import Curves
from genepanel.app.selection.threshold import ChosenCutOff, get_default_positive_index
from genepanel.app.selection.verdict import Evidence, Verdict
from genepanel.assessment import Assessment
from genepanel.datasets import Dataset


@dataclass(frozen=True)
class Outcome:
    """One method's final panel, cross-validated assessment and verdict."""

    method: str  # its key
    title: str
    panel: Panel
    apparent_accuracy: float
    assessment: Assessment
    verdict: Verdict
    n_permutations: int  # planned; the test can stop early
    has_probabilities: bool  # calibrated ones; otherwise its scores only rank
    at_equal_depth: Assessment | None  # if the verdict needed that control
    cut_off: ChosenCutOff | None = None
    added_value: AddedValue | None = None


@dataclass(frozen=True, repr=False)
class Selection:
    """The result of `select`.

    Attributes
    ----------
    outcomes : list
        For each method, its `panel`, `assessment`, `apparent_accuracy` and `verdict`,
        and if asked for, its `cut_off` and its `added_value` over the covariates.
    evidence : str
        The first method's verdict: "clear", "weak", "none", "confounded" or
        "untested".
    verdict : str
        The same in words, with all that qualifies it.
    differences : DataFrame
        All else that is known about the samples, tested against the classes.
    data : Dataset
        Its `notes` now say all that was done to it.
    values : DataFrame
        The expression as the methods saw it.
    accuracy_by_size : Series
        The cross-validated balanced accuracy of `PanelSelector` before its swaps, by
        number of genes.
    reference_genes : DataFrame
        Stable genes to which an assay could be normalised; none for a small table.
    correlations : DataFrame
        Of every gene with each of the first panel's.
    constraints
        The genes that were `forced`, and those `allowed` (None for all).
    positive : int or None
        Of two classes, the index of the one that sensitivity is about.
    known_positive : int or None
        The same, but None unless `positive` was given or the class names settle it.
    """

    outcomes: list[Outcome]
    data: Dataset
    values: pd.DataFrame
    curves: Curves
    seed: int
    differences: pd.DataFrame
    reference_genes: pd.DataFrame
    correlations: pd.DataFrame
    constraints: GeneConstraints
    known_positive: int | None
    n_genes: int | str  # as requested
    batch_names: list[str]  # of the columns within which the labels were permuted

    @property
    def positive(self) -> int | None:
        classes = self.outcomes[0].panel.classes
        if self.known_positive is None and len(classes) == 2:
            return get_default_positive_index(classes)
        return self.known_positive

    @property
    def accuracy_by_size(self) -> pd.Series:
        return self.curves.by_genes

    @property
    def evidence(self) -> Evidence:
        return self.outcomes[0].verdict.evidence

    @property
    def verdict(self) -> str:
        return self.outcomes[0].verdict.text


def sort_samples(data: Dataset) -> Dataset:
    """Return `data` with its samples in natural sort order: S2 before S10."""
    if not data.X.index.is_unique:
        return data
    sort_keys = [_make_sort_key(str(name)) for name in data.X.index]
    return _take_samples(
        data, np.array(sorted(range(len(sort_keys)), key=sort_keys.__getitem__))
    )


def restore_order(selection: Selection, samples: pd.Index) -> Selection:
    """Return `selection` with its samples in the order of `samples`."""
    if not samples.is_unique:
        return selection
    sort_indices = np.argsort(samples.get_indexer(selection.data.X.index))
    outcomes = [
        replace(
            outcome,
            assessment=_take_predictions(outcome.assessment, sort_indices),
            at_equal_depth=outcome.at_equal_depth
            and _take_predictions(outcome.at_equal_depth, sort_indices),
        )
        for outcome in selection.outcomes
    ]
    data, values = _take_samples(selection.data, sort_indices), selection.values
    if data is not selection.data:
        values = values.iloc[sort_indices]
    return replace(selection, outcomes=outcomes, data=data, values=values)


def _make_sort_key(name: str) -> tuple[list[str | int], str]:
    name_tokens = re.split(r"([0-9]{1,18})", name)  # text and digits alternate
    return [int(part) if i % 2 else part for i, part in enumerate(name_tokens)], name


def _take_samples(data: Dataset, rows: Ints) -> Dataset:
    if (np.diff(rows) == 1).all():
        return data  # without a copy of X
    X = data.X.iloc[rows]
    # Aligned to the unsorted X, which rejects a Series that names other samples.
    y, groups = (
        None
        if series is None
        else validation.check_labels(data.X, series, name).iloc[rows]
        for name, series in (("y", data.y), ("groups", data.groups))
    )
    batches = None if data.batches is None else data.batches.reindex(X.index)
    metadata = data.about.reindex(X.index)
    return replace(data, X=X, y=y, groups=groups, batches=batches, about=metadata)


def _take_predictions(assessment: Assessment, rows: Ints) -> Assessment:
    original_predictions = assessment.predictions
    predictions = replace(
        original_predictions,
        labels=original_predictions.labels[rows],
        groups=original_predictions.groups[rows],
        folds=original_predictions.folds[:, rows],
        y_pred=original_predictions.y_pred[:, rows],
        scores=original_predictions.scores[:, rows],
    )
    calls, folds = assessment.calls.iloc[rows], assessment.folds.iloc[rows]
    return replace(assessment, predictions=predictions, calls=calls, folds=folds)
