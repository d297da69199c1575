"""Answers to lesson 10: batches and related samples."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy.spatial.distance import pdist
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from ..exercises import COUNT, FRACTION, NUMBER, Answer, Answers, expect


@expect(
    "Use the lesson's own `assess`, and its result's `balanced_accuracy`.",
    by_sample=FRACTION,
    by_patient=FRACTION,
)
def solve_exercise_1(
    assess: Callable[..., Any], biopsies: DataFrame, diagnosis: Series, patients: Series
) -> Answers:
    by_sample = assess(biopsies, diagnosis).balanced_accuracy
    by_patient = assess(biopsies, diagnosis, patients).balanced_accuracy
    return [
        Answer(by_sample, {"Pass no groups for this one.": by_patient}),
        Answer(by_patient, {"Pass `groups=patients`.": by_sample}),
    ]


@expect("`np.corrcoef` correlates the rows, and `.corr()` the columns.", n_pairs=COUNT)
def solve_exercise_2(biopsies: DataFrame) -> Answers:
    n_pairs = np.sum(1 - pdist(biopsies, "correlation") > 0.9)
    mistakes = {
        "Each pair is in the matrix twice.": 2 * n_pairs,
        "Leave out the diagonal, and one half.": 2 * n_pairs + len(biopsies),
        "A biopsy does not pair with itself.": n_pairs + len(biopsies),
    }
    return [Answer(n_pairs, mistakes)]


@expect(
    "In that batch, average the share of A and the share of B that are called rightly.",
    within_march=FRACTION,
    within_june=FRACTION,
)
def solve_exercise_3(found: Any, y: Series, batch: Series) -> Answers:
    answers = []
    for month in "March", "June":
        y_true, y_pred = y[batch == month], found.calls[0][batch == month]
        accuracy = accuracy_score(y_true, y_pred)
        mistakes = {"That is not balanced, and a batch is mostly one class.": accuracy}
        answers.append(Answer(balanced_accuracy_score(y_true, y_pred), mistakes))
    return answers


@expect(
    'Subtract `table.groupby(plans[name]).transform("mean")`, and take B less A.',
    gap_mixed=NUMBER,
    gap_apart=NUMBER,
)
def solve_exercise_4(
    measured: dict[str, DataFrame], plans: dict[str, Any], markers: list[str], y: Series
) -> Answers:
    answers = []
    for name, in_june in plans.items():
        raw = measured[name][markers].mean(axis=1)
        centred = raw - raw.groupby(in_june).transform("mean")
        before, after = (x.groupby(y).mean().diff()["B"] for x in (raw, centred))
        mistakes = {"Subtract each batch's own mean, not that of all.": before}
        answers.append(Answer(after, mistakes))
    return answers
