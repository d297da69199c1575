"""Answers to lesson 7: stability of gene selection."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from pandas import DataFrame, Series

import genepanel as gp
from genepanel.assessment.predictions import compute_stability

from ..exercises import (
    COUNT,
    FRACTION,
    FUNCTION,
    THREE_FRACTIONS,
    Answer,
    Answers,
    expect,
)

_run_assess = partial(gp.assess, n_permutations=0, baselines=False)


@expect("f is each column's mean, M the rows, and k a row's sum.", stability=FUNCTION)
def solve_exercise_1(
    chosen: Callable[..., DataFrame], searched: list[Any], resampled: list[Any]
) -> Answers:
    cases, n_runs, p = (searched, resampled), len(searched), 100
    phi = np.array([compute_stability(panels, p) for panels in cases])
    mistakes = {
        "The factor M / (M − 1) is missing.": 1 - (1 - phi) * (n_runs - 1) / n_runs,
        "Take that from 1.": 1 - phi,
    }
    return [Answer(phi, mistakes, lambda func: [func(chosen(c), p) for c in cases])]


@expect(
    "Each time, fit to what remains, drop those genes, and only then assess.",
    without_them=THREE_FRACTIONS,
)
def solve_exercise_2(X: DataFrame, y: Series, n_genes: int, seed: int) -> Answers:
    method, results = gp.PanelSelector(n_genes), []
    for _ in range(3):
        X = X.loc[:, ~method.fit(X, y).get_support()]
        results.append(_run_assess(method, X, y, random_state=seed))
    mistakes = {"Those are not balanced.": [result.accuracy for result in results]}
    return [Answer([result.balanced_accuracy for result in results], mistakes)]


@expect(
    "Within each repeat, group `found.calls[repeat] == y` by `found.folds[repeat]`.",
    worst_fold=FRACTION,
    best_fold=FRACTION,
)
def solve_exercise_3(found: Any, y: Series) -> Answers:
    is_correct = found.calls.eq(y, axis=0)
    fold_scores = [
        is_correct[repeat][folds == fold].mean()
        for repeat, folds in found.folds.items()
        for fold in folds.unique()
    ]
    hint = "That is a whole repeat. Split each into its folds."
    return [Answer(f(fold_scores), {hint: f(is_correct.mean())}) for f in (min, max)]


@expect(
    "Count the five most frequent genes whose names begin with B.",
    true_in_small=COUNT,
    true_in_large=COUNT,
)
def solve_exercise_4(seed: int) -> Answers:
    answers, markers = [], {"B1", "B2", "B3", "B4", "B5"}
    for n in 15, 100:
        cohort = gp.simulate([n, n], effect=1, random_state=seed)
        result = _run_assess(gp.PanelSelector(5), cohort.X, cohort.y, random_state=seed)
        answers.append(Answer(len(markers & set(result.gene_frequency.index[:5]))))
    return answers
