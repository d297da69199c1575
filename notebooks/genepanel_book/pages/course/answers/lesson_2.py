"""Answers to lesson 2: filters and redundancy."""

from typing import Any

import numpy as np
from pandas import DataFrame, Series
from scipy.stats import f_oneway

from genepanel import filters

from ..exercises import COUNT, FRACTION, FUNCTION, NAME, Answer, Answers, expect


@expect(
    "Each class's squared distance counts once for each sample.", f_by_hand=FUNCTION
)
def solve_exercise_1(X: DataFrame, y: Series) -> Answers:
    genes = [X[gene] for gene in X.columns[:3]]
    f = np.array([f_oneway(*(x[y == c] for c in y.unique())).statistic for x in genes])
    sum_ratio = f * (y.nunique() - 1) / (len(y) - y.nunique())
    mistakes = {
        "Divide the two sums by C − 1 and by n − C.": sum_ratio,
        "The spread between the classes goes on top.": 1 / f,
    }
    return [Answer(f, mistakes, lambda function: [function(x, y) for x in genes])]


@expect("Give the function's name, as it follows `gp.filters.`", best_filter=NAME)
def solve_exercise_2(toy: DataFrame, toy_y: Series) -> Answers:
    def compute_margin(name: str) -> float:
        scores = getattr(filters, name)(toy, toy_y)
        return (scores[:2].min() - scores[2:].max()) / scores.std()

    mistakes = {
        "F compares the class means, which are equal here.": "f_score",
        "Information gain looks at one gene at a time.": "information_gain",
    }
    names = "f_score", "information_gain", "relieff"
    return [Answer(max(names, key=compute_margin), mistakes)]


@expect(
    "Average the absolute values above the diagonal of `X[genes].corr()`.",
    top_correlation=FRACTION,
    mrmr_correlation=FRACTION,
)
def solve_exercise_3(X: DataFrame, panels: dict[str, Any]) -> Answers:
    answers = []
    for genes in panels.values():
        matrix = np.corrcoef(X[genes].T)
        pairs = matrix[~np.eye(len(genes), dtype=bool)]
        mistakes = {
            "Leave out each gene's correlation with itself.": np.abs(matrix).mean(),
            "Take absolute values: opposite genes are redundant too.": pairs.mean(),
        }
        answers.append(Answer(np.abs(pairs).mean(), mistakes))
    return answers


@expect(
    "Count the chosen names that are in `twins`, the first gene included.",
    twins_by_gain=COUNT,
    twins_by_mrmr=COUNT,
)
def solve_exercise_4(padded: DataFrame, y: Series, twins: set[str]) -> Answers:
    mistakes = {"`top_genes` gives numbers. Look them up in `padded.columns`.": 0}
    names = "information_gain", "mrmr"
    panels = (padded.columns[filters.top_genes(name, padded, y, 6)] for name in names)
    return [Answer(len(twins & set(panel)), mistakes) for panel in panels]
