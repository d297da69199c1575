"""Answers to lesson 6: selection bias on pure noise."""

from typing import Any

import numpy as np
from pandas import DataFrame, Series
from sklearn.model_selection import cross_val_score

import genepanel as gp

from ..exercises import FRACTION, THREE_FRACTIONS, Answer, Answers, expect


@expect("Do not fit again: use `model.score(new.X, new.y)`.", on_new_patients=FRACTION)
def solve_exercise_1(model: Any, seed: int) -> Answers:
    new_cohort = gp.simulate([500, 500], n_genes=5000, random_state=seed + 1)
    mistakes = {
        "That is on the patients who chose the genes.": model.apparent_accuracy_
    }
    return [Answer(np.mean(model.predict(new_cohort.X) == new_cohort.y), mistakes)]


@expect(
    "Average the five folds' scores for each table, and then the ten tables.",
    chosen_inside=FRACTION,
    chosen_first=FRACTION,
)
def solve_exercise_2(
    tables: list[DataFrame], y: Series, n_genes: int, seed: int
) -> Answers:
    method, folds = gp.RankedPanel(n_genes), gp.DealtFolds(5, seed)
    subsets = [X.loc[:, method.fit(X, y).get_support()] for X in tables]
    nested, leaked = (
        np.mean([cross_val_score(method, X, y, cv=folds) for X in inputs])
        for inputs in (tables, subsets)
    )
    return [
        Answer(nested, {"Choose the genes from the training rows alone.": leaked}),
        Answer(leaked, {"Here the genes come from all the samples, once.": nested}),
    ]


@expect(
    'Keep the columns `gp.filters.top_genes("f_score", X, y, 20)`, with `X.iloc`.',
    reported=FRACTION,
)
def solve_exercise_3(
    X: DataFrame, y: Series, found: dict[str, Any], n_genes: int, seed: int
) -> Answers:
    X_filtered = X.iloc[:, gp.filters.top_genes("f_score", X, y, 20)]
    method = gp.PanelSelector(n_genes)
    result = gp.assess(method, X_filtered, y, random_state=seed, n_permutations=0)
    mistakes = {"That is for the whole table.": found["Noise"].balanced_accuracy}
    return [Answer(result.balanced_accuracy, mistakes)]


@expect(
    "Fit a new selector to each cohort, from the smallest.", apparent=THREE_FRACTIONS
)
def solve_exercise_4(n_genes: int, seed: int) -> Answers:
    cohorts = (gp.simulate([n, n], 0, 5000, random_state=seed) for n in (10, 40, 160))
    method = gp.PanelSelector(n_genes)
    return [Answer([method.fit(c.X, c.y).apparent_accuracy_ for c in cohorts])]
