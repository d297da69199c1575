"""Answers to lesson 4: searching for a panel."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from pandas import DataFrame

from genepanel._utils.arrays import Floats, Ints
from genepanel.datasets import Dataset
from genepanel.evaluate import SVMEvaluator

from ..exercises import COUNT, NUMBER, Answer, Answers, expect

SECONDS_PER_DAY = 24 * 60 * 60


@expect(
    "Use `math.comb(2000, 5)`, and go from seconds to years.",
    n_panels=COUNT,
    years=NUMBER,
)
def solve_exercise_1() -> Answers:
    n_ordered = math.perm(2000, 5)
    n_panels = n_ordered // math.factorial(5)
    days = n_panels / 20_000 / SECONDS_PER_DAY
    return [
        Answer(n_panels, {"The order of a panel's genes does not matter.": n_ordered}),
        Answer(days / 365.25, {"That is in days.": days}),
    ]


@expect(
    "Take the median of each agent's distance, from `frames[12] - bottom`.",
    nro_at_12=NUMBER,
    mpa_at_12=NUMBER,
)
def solve_exercise_2(film: Callable[[str], Any], bottom: Floats) -> Answers:
    answers = []
    for name in "nro", "mpa":
        frames, _ = film(name)
        distances = np.hypot(*(frames[12] - bottom).T)
        mistakes = {"That is the mean, which a few strays pull up.": distances.mean()}
        answers.append(Answer(np.median(distances), mistakes))
    return answers


@expect("Score `[*pool[:4], gene]` for each gene of `pool[5:]`.", n_different=COUNT)
def solve_exercise_3(Z: DataFrame, colon: Dataset, pool: Ints) -> Answers:
    panels = [[*pool[:4], gene] for gene in pool[5:]]
    scores = SVMEvaluator(Z, colon.y).accuracy(panels)
    mistakes = {"Count each value once: make a `set` of them.": len(scores)}
    return [Answer(len(np.unique(scores)), mistakes)]


@expect("Subtract one from the other.", nro_repeats=COUNT, mpa_repeats=COUNT)
def solve_exercise_4(models: dict[str, Any]) -> Answers:
    return [
        Answer(
            model.n_evaluations_ - model.n_distinct_,
            {"Those are the panels that were new.": model.n_distinct_},
        )
        for model in models.values()
    ]
