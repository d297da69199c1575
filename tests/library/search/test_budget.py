from functools import partial

import numpy as np
import pytest

import genepanel as gp
from genepanel.search import OPTIMISERS, Optimiser, Search, with_crossover
from genepanel.search.budget import run_with_budget


def compute_sphere(x):
    return ((x - 0.3) ** 2).sum(axis=1)


def run_search(optimiser, budget, score=compute_sphere):
    return run_with_budget(
        optimiser, partial(Search, score, (10, 4), max_evaluations=budget, seed=0)
    )


@pytest.mark.parametrize("name", OPTIMISERS)
@pytest.mark.parametrize("has_crossover", [False, True])
@pytest.mark.parametrize("budget", [11, 310, 333])
def test_run_with_budget_for_builtin_optimiser_ends_in_last_iteration(
    name, has_crossover, budget
):
    optimiser = with_crossover(OPTIMISERS[name]) if has_crossover else OPTIMISERS[name]
    batch_sizes = []
    search = run_search(
        optimiser, budget, lambda x: batch_sizes.append(len(x)) or compute_sphere(x)
    )
    assert search.n_evaluations == budget
    assert search.n_steps == search.n_steps_planned
    assert sum(batch_sizes) <= budget  # the dry run never calls `score`


@pytest.mark.parametrize(("early_cost", "late_cost"), [(1, 4), (4, 1)])
def test_run_with_budget_for_variable_step_cost_exhausts_budget(early_cost, late_cost):
    class VariableCost(Optimiser):
        def step(self, t):
            for _ in range(
                early_cost if t < self.problem.n_iterations / 2 else late_cost
            ):
                self.move_to(self.start())

    search = run_search(VariableCost, 3000)
    assert search.n_evaluations == 3000
    assert search.n_steps >= 0.9 * search.n_steps_planned


def test_run_with_budget_when_optimiser_stops_evaluating_terminates():
    class ThreeSteps(Optimiser):
        def step(self, t):
            if t <= 3:
                self.move_to(self.start())

    assert run_search(ThreeSteps, 500).n_evaluations == 40


@pytest.mark.parametrize("optimiser", ["nro", "mpa", "random"])
def test_fnro_with_budget_as_only_limit_exhausts_budget(optimiser):
    data = gp.simulate(
        [10, 10], 5, 50, random_state=0
    )  # separable in the first iteration

    def count_evaluations(**limits):
        model = gp.FNRO(2, optimiser=optimiser, population=10, random_state=0, **limits)
        return model.fit(data.X, data.y).n_evaluations_

    assert count_evaluations(max_evaluations=1234) == 1234
    assert (
        count_evaluations(max_evaluations=1234, patience=5) == count_evaluations() < 300
    )
    assert count_evaluations(max_evaluations=1234, n_iterations=3) <= 70


def test_local_search_with_hamming_fitness_finds_target_by_single_moves():
    target, change_counts = np.arange(40) % 7 == 0, []

    def compute_distance(panels):
        return (panels != target).sum(axis=1).astype(float)

    class Recorder(OPTIMISERS["local"]):
        def step(self, t):
            previous_panel = self.panel
            super().step(t)
            change_counts.extend((self.positions != previous_panel).sum(axis=1))

    search = Search(
        compute_distance, (20, 40), n_iterations=80, decode=lambda x, _: x > 0.5, seed=0
    )
    assert search.run(Recorder).best_fitness == 0
    assert set(change_counts) == {1, 2}
