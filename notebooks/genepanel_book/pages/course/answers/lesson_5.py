"""Answers to lesson 5: writing and benchmarking an optimiser."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pandas import DataFrame, Series

from genepanel._utils.arrays import Floats
from genepanel.search import Search

from ..exercises import OPTIMISER, POINTS, Answer, Answers, expect

PANEL_SIZE = 5


def _classify_first_step(optimiser: Any) -> str:
    """Run one step of `optimiser` on random fitness, and classify its behaviour."""
    evaluations, rng = [], np.random.default_rng(0)

    def draw_fitness(positions: Floats) -> Floats:
        return rng.random(len(positions))

    class SpyOptimiser(optimiser):
        def evaluate(self, positions: Floats) -> Floats:
            evaluations.append(positions.copy())
            return super().evaluate(positions)

    instance = SpyOptimiser(Search(draw_fitness, (50, 100), n_iterations=1, seed=0))
    instance.step(1)
    if len(evaluations) != 2:  # initialisation and one step
        return "wrong evaluation count"
    initial, candidates = evaluations
    if np.array_equal(instance.positions, candidates):
        return "always accepts"

    def decode_panels(positions: Floats) -> list[set[int]]:
        return [set(np.argsort(position)[-PANEL_SIZE:]) for position in positions]

    pairs = zip(decode_panels(initial), decode_panels(candidates), strict=True)
    n_swapped = np.array([len(new - old) for old, new in pairs])
    if n_swapped.max() > 1:
        return "swaps several genes"
    return "swaps one gene" if n_swapped.mean() > 0.5 else "swaps no gene"


@expect("In `step`, call `self.keep_better(candidates)` once.", Loners=OPTIMISER)
def solve_exercise_1() -> Answers:
    mistakes = {
        "Change a copy of `self.positions`, and use `keep_better`.": "always accepts",
        "Start from each agent's own row, and swap one gene.": "swaps several genes",
        "The gene that leaves must be in the agent's own panel.": "swaps no gene",
    }
    return [Answer("swaps one gene", mistakes, _classify_first_step)]


@expect('Use the mean of `race("random", 5 * budget)`.', unfair_lead=POINTS)
def solve_exercise_2(
    race: Callable[..., Series], runs: DataFrame, budget: int
) -> Answers:
    difference = race("random", 5 * budget).mean() - runs.NRO.mean()
    mistakes = {
        "Subtract NRO's mean from random search's.": -difference,
        "That is at the same budget.": runs.Random.mean() - runs.NRO.mean(),
    }
    return [Answer(difference, mistakes)]


@expect("Take a maximum and a mean from the columns of `runs`.", claimed_lead=POINTS)
def solve_exercise_3(runs: DataFrame) -> Answers:
    mistakes = {"That is best against best.": runs.Random.max() - runs.NRO.max()}
    return [Answer(runs.Random.max() - runs.NRO.mean(), mistakes)]


@expect(
    "Its lead over random search is not above the margin. "
    "Does it build on the fitter agents, and keep what it gains?",
    Mine=OPTIMISER,
)
def solve_exercise_4(
    race: Callable[..., Series], runs: DataFrame, Swapper: type
) -> Answers:
    def classify_run(optimiser: Any) -> str:
        if optimiser.step is Swapper.step:  # type: ignore[attr-defined]
            return "inherited"
        scores = race(optimiser)
        margin = 2 * np.hypot(scores.sem(), runs.Random.sem())
        return "wins" if scores.mean() - runs.Random.mean() > margin else "loses"

    return [Answer("wins", {"Write a `step` of your own.": "inherited"}, classify_run)]
