"""Answers to lesson 9: RNA-seq counts."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from genepanel.selectors import RankedPanel

from ..exercises import FRACTION, FUNCTION, NUMBER, Answer, Answers, expect


def _to_cpm(table: DataFrame) -> DataFrame:
    return 1e6 * (table.T / table.T.sum()).T


@expect(
    "Divide each row by its sum, with `table.div(totals, axis=0)`.", log_cpm=FUNCTION
)
def solve_exercise_1(counts: DataFrame) -> Answers:
    table = counts.iloc[:10] + 1  # avoids zeros in the mistaken formulas
    cpm = _to_cpm(table)
    mistakes = {
        "A depth is a row's total, not a column's.": np.log2(_to_cpm(table.T).T + 1),
        "Use the logarithm to base 2.": np.log(cpm + 1),
        "Add 1 before the logarithm.": np.log2(cpm),
    }
    return [Answer(np.log2(cpm + 1), mistakes, lambda log_cpm: log_cpm(table.copy()))]


@expect(
    "Find where `(again + 1) / (counts + 1)` is 2 or more, or 0.5 or less.",
    faint_share=FRACTION,
    bright_share=FRACTION,
)
def solve_exercise_2(counts: DataFrame, again: DataFrame) -> Answers:
    answers = []
    for genes in counts.mean() < 5, counts.mean() > 100:
        first, second = (
            table.loc[:, genes].to_numpy() + 1 for table in (counts, again)
        )
        doubled, halved = np.mean(second >= 2 * first), np.mean(first >= 2 * second)
        answers.append(Answer(doubled + halved, {"Count the halvings too.": doubled}))
    return answers


@expect(
    "Use the `bright` genes only. A size factor is a median along a row.",
    by_depth=NUMBER,
    by_size_factor=NUMBER,
)
def solve_exercise_3(bloody: DataFrame, bright: Any, y: Series) -> Answers:
    values, answers = bloody[bright].to_numpy(), []
    size_factors = np.median(values / values.mean(axis=0), axis=1)
    for divisors in bloody.sum(axis=1).to_numpy(), size_factors:
        a, b = DataFrame(values / divisors[:, None]).groupby(y).mean().to_numpy()
        answers.append(Answer(np.median(b / a), {"B goes on top.": np.median(a / b)}))
    return answers


@expect(
    "Call `held_out(gp.RankedPanel(n_genes), table)`, and do not use `gp.LogCPM`.",
    on_counts=FRACTION,
    on_log_cpm=FRACTION,
    on_thinned=FRACTION,
)
def solve_exercise_4(
    held_out: Callable[..., float], uneven: DataFrame, thinned: DataFrame, n_genes: int
) -> Answers:
    tables = uneven, np.log2(_to_cpm(uneven) + 1), np.log2(_to_cpm(thinned) + 1)
    return [Answer(held_out(RankedPanel(n_genes), table)) for table in tables]
