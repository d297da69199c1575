from functools import partial

import numpy as np
import pytest

from genepanel.search import NRO, Optimiser, PrintedNRO, RandomSearch, Search
from genepanel.search.loop import decode_threshold, decode_top_k


def score_zero(solutions):
    return np.zeros(len(solutions))


@pytest.mark.parametrize(("optimiser", "n_rounds"), [(NRO, 30), (PrintedNRO, 31)])
def test_search_with_nro_variant_evaluates_expected_round_count(optimiser, n_rounds):
    assert (
        Search(score_zero, (5, 9), n_iterations=30).run(optimiser).n_evaluations
        == 5 * n_rounds
    )


def test_search_with_patience_stops_after_non_improving_iterations():
    scores = iter([5, 5, 4, 4, 6, 4, 0])
    search = Search(
        lambda x: score_zero(x) + next(scores), (2, 3), n_iterations=30, patience=3
    )
    assert search.run(RandomSearch).history == [
        (0, 2, 5), (1, 4, 5), (2, 6, 4), (3, 8, 4), (4, 10, 6), (5, 12, 4),
    ]  # fmt: skip


@pytest.mark.parametrize("budget", [3, 10, 27])
def test_search_with_max_evaluations_stops_at_exact_count(budget):
    scored_solutions = []
    score = lambda x: scored_solutions.extend(x) or score_zero(x)  # noqa: E731
    search = Search(score, (10, 3), n_iterations=9, max_evaluations=budget, seed=0)
    assert search.run(RandomSearch).n_evaluations == len(scored_solutions) == budget
    np.testing.assert_array_equal(
        search.best, scored_solutions[0]
    )  # the first wins a tie


def test_search_with_duplicate_subsets_scores_each_once_and_stores_best():
    scored_solutions = []

    def score(masks):
        scored_solutions.extend(map(tuple, masks))
        return masks @ [4.0, 1, 8, 2]

    search = Search(
        score, (20, 4), n_iterations=9, decode=partial(decode_top_k, k=2), seed=0
    )
    search.run(NRO)
    assert len(scored_solutions) == len(set(scored_solutions)) == search.n_distinct == 6
    assert search.best_solution.tolist() == [False, True, False, True]
    assert search.best_fitness == 3


def test_search_with_custom_optimiser_outperforms_random_search():
    class GaussianSearch(Optimiser):
        def step(self, t):
            self.move_to(self.problem.best + self.rng.normal(0, 0.5 / t, self.shape))

    sphere = lambda x: ((x - 0.3) ** 2).sum(axis=1)  # noqa: E731
    custom_fitness, random_fitness = (
        Search(sphere, (20, 10), n_iterations=50, seed=0).run(optimiser).best_fitness
        for optimiser in (GaussianSearch, RandomSearch)
    )
    assert custom_fitness < random_fitness / 10


@pytest.mark.parametrize("dtype", [int, float])
def test_evaluate_with_numeric_solutions_does_not_cache_them_as_masks(dtype):
    def decode(positions, rng):
        return (1 + 3 * positions).astype(int).astype(dtype)  # never zero

    search = Search(lambda x: x @ [1.0, 10], (9, 2), n_iterations=1, decode=decode)
    positions = np.array([[0, 0], [0.5, 0], [0, 0.9], [0.1, 0.1]])
    assert search.evaluate(positions).tolist() == [11, 12, 31, 11]
    assert search.n_distinct == 3


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("decode", [None, partial(decode_top_k, k=2), decode_threshold])
def test_evaluate_with_non_finite_position_raises(value, decode):
    search = Search(score_zero, (2, 3), n_iterations=1, decode=decode)
    with pytest.raises(ValueError, match="NaN or infinity"):
        search.evaluate(np.array([[0.1, 0.2, 0.3], [0.4, value, 0.6]]))
    assert search.n_evaluations == 0


@pytest.mark.parametrize("shape", [(3,), (2, 4), (0, 3), (2, 3, 1)])
def test_evaluate_with_wrong_shape_raises(shape):
    with pytest.raises(ValueError, match=r"must have shape \(n_agents, 3\)"):
        Search(score_zero, (2, 3), n_iterations=1).evaluate(np.zeros(shape))
