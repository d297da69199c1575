import numpy as np
import pytest
from scipy import stats

from genepanel.search import GWO, OPTIMISERS, PSO, Search, with_crossover
from genepanel.search.crossover import (
    draw_mates,
    draw_one_point_mask,
    draw_two_point_mask,
    draw_uniform_mask,
    make_children,
)


def to_bit_strings(masks):
    return {"".join(map(str, row)) for row in masks.astype(int)}


def compute_sphere(x):
    return ((x - 0.3) ** 2).sum(axis=1)


def test_crossover_operators_with_four_genes_yield_all_valid_masks():
    rng = np.random.default_rng(0)
    assert to_bit_strings(draw_one_point_mask(rng, 500, 4)) == {"0111", "0011", "0001"}
    assert to_bit_strings(draw_two_point_mask(rng, 500, 4)) == {"0100", "0110", "0010"}
    assert len(to_bit_strings(draw_uniform_mask(rng, 500, 4))) == 16


def test_draw_mates_with_unequal_fitness_returns_inverse_frequencies():
    mates = draw_mates(np.random.default_rng(0), np.tile([0.1, 0.2, 0.4], 7000))
    assert stats.chisquare(np.bincount(mates % 3), [12000, 6000, 3000]).pvalue > 0.001


def test_make_children_with_many_draws_uses_operators_equally():
    parents, fitness = np.zeros((6001, 3)), np.ones(6001)
    parents[0], fitness[0] = 1, 0  # the mate of every agent
    children = make_children(np.random.default_rng(0), parents, fitness)[1:]
    probabilities = np.full(8, 1 / 24)
    probabilities[[0b011, 0b001, 0b010]] += [1 / 6, 1 / 6, 1 / 3]
    counts = np.bincount((children @ [4, 2, 1]).astype(int))
    assert stats.chisquare(counts, 6000 * probabilities).pvalue > 0.001


@pytest.mark.parametrize("name", OPTIMISERS)
@pytest.mark.parametrize("n_genes", [1, 2, 6])
def test_with_crossover_on_any_optimiser_adds_one_evaluation_round_per_step(
    name, n_genes
):
    base_count, crossover_count = (
        Search(compute_sphere, (10, n_genes), n_iterations=5, seed=0)
        .run(optimiser)
        .n_evaluations
        for optimiser in (OPTIMISERS[name], with_crossover(OPTIMISERS[name]))
    )
    n_steps = 4 if name in ("nro", "gnr") else 5
    assert base_count == 10 * (1 + n_steps * (2 if name == "mpa" else 1))
    assert crossover_count == base_count + 10 * n_steps


@pytest.mark.parametrize("optimiser", [PSO, GWO])
def test_accept_offspring_with_fitter_child_replaces_parent_and_updates_state(
    optimiser,
):
    population = optimiser(Search(compute_sphere, (3, 2), n_iterations=5, seed=0))
    parents = population.positions.copy()
    children = np.array([[0.3, 0.3], [1, 1], parents[2]])
    assert population.accept_offspring(children).tolist() == [True, False, False]
    np.testing.assert_array_equal(population.positions, [children[0], *parents[1:]])
    state = population.current if optimiser is PSO else population.leaders
    assert state[0].tolist() == [0.3, 0.3]
