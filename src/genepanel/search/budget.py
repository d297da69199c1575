"""Scale an optimiser's iteration count to a budget of fitness evaluations.

Most optimisers shift from exploration to exploitation over their planned iterations, so
a truncated schedule biases a comparison as much as an unused budget does. The number of
evaluations per iteration depends on the optimiser, so it is measured.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from genepanel.search.base import Optimiser
from genepanel.search.loop import Decoder, Search, StopSearch

DRY_RUN_FRACTION = 0.05  # of the schedule
MIN_PROGRESS = 0.9  # fraction of the schedule to start within the budget
SLACK_FACTOR = 1.03  # lengthens a schedule that left budget unused
MAX_ATTEMPTS = 4
MAX_ITERATIONS = 100_000  # mealpy's limit


def estimate_iterations(
    budget: int,
    optimiser: type[Optimiser],
    shape: tuple[int, int],
    decode: Decoder | None = None,
) -> int:
    """Return the `n_iterations` whose last iteration exhausts `budget`.

    The evaluations per iteration are measured in a dry run on random fitness values.

    >>> from genepanel.search import MPA, PSO
    >>> [estimate_iterations(3030, optimiser, (30, 5)) for optimiser in (PSO, MPA)]
    [100, 50]
    """
    n_iterations = _clip_iterations(budget / shape[0])
    search_limits = {"n_iterations": n_iterations, "max_evaluations": budget}
    dry_run = _DryRun(shape, decode=decode, **search_limits).run(optimiser)
    step_cost = (dry_run.n_evaluations - dry_run.initial_cost) / max(dry_run.n_steps, 1)
    if not (step_cost and dry_run.n_steps):
        return n_iterations
    n_skipped = n_iterations - dry_run.n_steps_planned  # NRO has one step fewer
    return _clip_iterations((budget - dry_run.initial_cost) / step_cost + n_skipped)


def run_with_budget(
    optimiser: type[Optimiser], create_search: Callable[..., Search]
) -> Search:
    """Run `optimiser` with a schedule that ends as close to the budget as possible.

    If the cost per iteration varies, the dry run's estimate can be wrong. The run is
    then discarded, regardless of its fitness, and repeated with a corrected schedule.

    Parameters
    ----------
    optimiser : subclass of Optimiser
    create_search : callable
        Takes `n_iterations`, and returns a `Search` that has `max_evaluations`.
    """
    problem = create_search(n_iterations=1)
    budget = problem.max_evaluations
    assert budget is not None
    n_iterations = estimate_iterations(budget, optimiser, problem.shape, problem.decode)
    attempts: list[Search] = []
    while len(attempts) < MAX_ATTEMPTS:
        attempts.append(create_search(n_iterations=n_iterations).run(optimiser))
        n_iterations = _correct_iterations(attempts[-1], budget)
        if n_iterations in [attempt.n_iterations for attempt in attempts]:
            break
    return max(attempts, key=lambda run: (run.n_evaluations, _get_progress(run)))


def _correct_iterations(search: Search, budget: int) -> int:
    """Return the `n_iterations` for the next attempt; unchanged if none is needed."""
    n_iterations, step_fraction = search.n_iterations, _get_progress(search)
    if search.n_evaluations == budget:
        if step_fraction >= MIN_PROGRESS:
            return n_iterations
        return _clip_iterations(n_iterations * step_fraction)
    has_step_evaluations = any(iteration for iteration, _, _ in search.history)
    if step_fraction < 1 or not has_step_evaluations:  # more iterations would not help
        return n_iterations
    return _clip_iterations(n_iterations * SLACK_FACTOR * budget / search.n_evaluations)


def _get_progress(search: Search) -> float:
    """Return the fraction of the planned steps that `search` started."""
    return search.n_steps / search.n_steps_planned if search.n_steps_planned else 1.0


def _clip_iterations(n_iterations: float) -> int:
    # Round first, so that 50.000000001 gives 50.
    return min(max(math.ceil(round(n_iterations, 6)), 1), MAX_ITERATIONS)


class _DryRun(Search):
    """A truncated search on random fitness values, to measure the cost per step."""

    def __init__(self, shape: tuple[int, int], **options: Any) -> None:
        super().__init__(self._draw_fitness, shape, seed=0, **options)
        self.initial_cost = 0

    def _draw_fitness(self, solutions: Any) -> np.ndarray:
        return self.rng.random(len(solutions))

    def begin_iteration(self, t: int) -> None:
        if not self.n_steps:
            self.initial_cost = self.n_evaluations
        elif self.n_steps >= DRY_RUN_FRACTION * self.n_iterations:
            raise StopSearch
        super().begin_iteration(t)
