"""Answers to lesson 8: auditing a published claim."""

from functools import partial
from typing import Any

import numpy as np

import genepanel as gp
from genepanel.datasets import Dataset

from ..exercises import FRACTION, POINTS, Answer, Answers, Essay, expect

ESSAY_1, ESSAY_6 = Essay(points=1), Essay(points=4)


def _score_runs(X: Any, y: Any, k: int, seeds: range, **params: Any) -> list[float]:
    models = (gp.FNRO(k, random_state=seed, **params) for seed in seeds)
    return [model.fit(X, y).apparent_accuracy_ for model in models]


@expect(
    "Fit `gp.FNRO(k, random_state=run)` for each of `run_seeds`.", reproduced=FRACTION
)
def solve_exercise_2(data: Dataset, k: int, run_seeds: range) -> Answers:
    runs = _score_runs(data.X, data.y, k, run_seeds)
    return [Answer(np.mean(runs), {"That is the best run, not the mean.": max(runs)})]


@expect("Give both `max_evaluations=5000`, and each of `run_seeds`.", nro_lead=POINTS)
def solve_exercise_3(data: Dataset, k: int, run_seeds: range) -> Answers:
    get_runs = partial(_score_runs, data.X, data.y, k, run_seeds, max_evaluations=5000)
    nro, baseline = (np.mean(get_runs(optimiser=name)) for name in ("nro", "random"))
    mistakes = {
        "Subtract random search's mean from NRO's.": 100 * (baseline - nro),
        "Points are hundredths: multiply by 100.": nro - baseline,
    }
    return [Answer(100 * (nro - baseline), mistakes)]


@expect("Fit to `shuffled`, and average over `run_seeds`.", on_shuffled=FRACTION)
def solve_exercise_4(data: Dataset, k: int, run_seeds: range, shuffled: Any) -> Answers:
    majority_fraction = data.y.value_counts(normalize=True).max()
    mistakes = {"That is the baseline, not what the method reports.": majority_fraction}
    return [Answer(np.mean(_score_runs(data.X, shuffled, k, run_seeds)), mistakes)]


@expect(
    "Give `assess` the three settings above, and no others.", held_out_balanced=FRACTION
)
def solve_exercise_5(data: Dataset, k: int, seed: int) -> Answers:
    result = gp.assess(
        gp.FNRO(k), data.X, data.y, random_state=seed, n_repeats=3, n_permutations=0
    )
    return [
        Answer(result.balanced_accuracy, {"That is not balanced.": result.accuracy})
    ]
