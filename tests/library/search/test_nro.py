"""Compare each vectorised NRO stage with a per-agent reference implementation.

The order of their random draws differs, so the tests compare distributions.
"""

import math
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import binomtest, ks_2samp

from genepanel.search import GNR, NRO, PrintedNRO, Search

N_AGENTS, N_GENES, GENERATION, N_REPEATS = 4, 5, 3, 2500
SIGMA_FACTOR = math.log(GENERATION) / GENERATION
DISTINCT_POSITIONS = np.random.default_rng(0).uniform(0.2, 0.8, (N_AGENTS, N_GENES))
EQUAL_POSITIONS = np.tile(DISTINCT_POSITIONS[0], (N_AGENTS, 1))
BEST = np.linspace(0.9, 0.4, N_GENES)
rng = None


def draw_u():
    return rng.random()


def draw_levy(scale, beta, size=None):
    s = {1.5: 0.696575, 1.8: 0.458638}[beta]
    return scale * s * rng.normal(size=size) / abs(rng.normal(size=size)) ** (1 / beta)


def draw_partners(x, i, count):
    return rng.permutation(np.delete(x, i, axis=0))[:count]


def apply_coded_fission(x, i):
    noise = SIGMA_FACTOR * abs(x[i] - x.mean(axis=0)) * rng.normal(size=N_GENES)
    neutron = x[i] / (x[rng.integers(N_AGENTS)] + 1e-8)
    if draw_u() < 0.5:
        f = BEST + noise + draw_u() * (BEST - round(draw_u() + 1) * neutron)
    else:
        f = x[i] + noise + draw_u() * (BEST - round(draw_u() + 2) * neutron)
    flip_index = rng.integers(N_GENES)
    f[flip_index] = 1 - f[flip_index]
    return np.clip(f + draw_levy(0.05, 1.8), 0, 1)


def apply_coded_fusion(f, i):
    a, b = rng.permutation(f)[:2]
    h = a + rng.choice([-1, 1]) * draw_u() * (b - f[i])
    if np.allclose(a, b):
        h += draw_levy(0.05, 1.8) * (f[i] - a)
    if draw_u() < 0.5:
        x = h + draw_u() * (a - BEST) + draw_u() * (b - BEST)
    else:
        x = h + draw_levy(0.05, 1.8) * (h - BEST)
    return rng.random(N_GENES) if draw_u() < 0.1 else x


def apply_gnr_fusion(f, i):
    if draw_u() >= 0.3:
        return apply_coded_fusion(f, i)
    partner = f[rng.integers(N_AGENTS)]
    child = [BEST[d] if draw_u() < 0.8 else partner[d] for d in range(N_GENES)]
    return rng.random(N_GENES) if draw_u() < 0.1 else np.array(child)


def apply_printed_fission(x, i):
    numerator, denominator, r = draw_partners(x, i, 3)
    neutron, z = numerator / (denominator + 1e-8), rng.normal(size=N_GENES)
    if draw_u() < 0.5:
        f = BEST + SIGMA_FACTOR * abs(x[i] - BEST) * z - round(draw_u() + 1) * neutron
    else:
        f = x[i] + SIGMA_FACTOR * abs(r - BEST) * z - round(draw_u() + 2) * neutron
    return np.clip(f + rng.normal() * BEST, 0, 1)


def apply_printed_ionisation(f, i):
    r1, r2 = draw_partners(f, i, 2)
    h = [
        f[i, d] + draw_levy(0.01, 1.5) * (f[i, d] - BEST[d])
        if abs(r2[d] - f[i, d]) <= 1e-9
        else r1[d] + rng.choice([-1, 1]) * draw_u() * (r2[d] - f[i, d])
        for d in range(N_GENES)
    ]
    return np.clip(h, 0, 1)


def apply_printed_fusion(h, i):
    r1, r2 = draw_partners(h, i, 2)
    if max(abs(r1 - r2)) <= 1e-9:
        return h[i] + draw_levy(0.01, 1.5, N_GENES) * (h[i] - BEST)
    return h[i] + draw_u() * (r1 - BEST) + draw_u() * (r2 - BEST)


@pytest.mark.parametrize(
    "positions", [DISTINCT_POSITIONS, EQUAL_POSITIONS], ids=["distinct", "equal"]
)
@pytest.mark.parametrize(
    ("variant", "stage", "reference"),
    [
        (NRO, "apply_fission", apply_coded_fission),
        (NRO, "apply_fusion", apply_coded_fusion),
        (GNR, "apply_fission", apply_coded_fission),
        (GNR, "apply_fusion", apply_gnr_fusion),
        (PrintedNRO, "apply_fission", apply_printed_fission),
        (PrintedNRO, "apply_ionisation", apply_printed_ionisation),
        (PrintedNRO, "apply_fusion", apply_printed_fusion),
    ],
)
def test_nro_stage_many_draws_matches_reference_distribution(
    variant, stage, reference, positions
):
    global rng
    rng = np.random.default_rng(1)
    problem = SimpleNamespace(
        rng=rng, shape=(N_AGENTS, N_GENES), best=BEST, evaluate=lambda x: None
    )
    apply_stage, arguments = (
        getattr(variant(problem), stage),
        [GENERATION] * (stage == "apply_fission"),
    )
    actual = np.array([apply_stage(positions, *arguments)[1] for _ in range(N_REPEATS)])
    expected = np.array([reference(positions, 1) for _ in range(N_REPEATS)])
    # The sum and a difference distinguish per-agent from per-coordinate draws.
    for direction in [*np.eye(N_GENES), np.ones(N_GENES), [1, -1, 0, 0, 0]]:
        assert (
            ks_2samp(actual @ direction, expected @ direction, method="asymp").pvalue
            > 1e-4
        )


def test_gnr_fusion_children_mix_best_and_one_product_at_published_rates():
    generator, shape = np.random.default_rng(2), (20_000, 50)
    products, best = generator.random(shape), generator.random(shape[1])
    problem = SimpleNamespace(
        rng=generator, shape=shape, best=best, evaluate=lambda x: None
    )
    candidates = GNR(problem).apply_fusion(products)
    child_indices = np.flatnonzero((candidates == best).any(axis=1))
    children = candidates[child_indices]
    # A restart discards a tenth of the children.
    assert binomtest(len(children), shape[0], 0.3 * 0.9).pvalue > 1e-4
    assert binomtest((children == best).sum(), children.size, 0.8).pvalue > 1e-4
    for index in child_indices[:20]:
        is_parent_value = (candidates[index] == best) | (candidates[index] == products)
        (partner_index,) = np.flatnonzero(is_parent_value.all(axis=1))
        assert partner_index != index


class FissionOnly(NRO):
    def apply_fusion(self, products):
        return products


class FusionOnly(NRO):
    def apply_fission(self, x, t):
        return x


class NoLevyFlight(NRO):
    def draw_levy_flight(self):
        return np.zeros((self.shape[0], 1))


class GreedySelection(NRO):
    def select_survivors(self, candidates):
        self.keep_better(candidates)


def create_search():
    return Search(lambda x: ((x - 0.3) ** 2).sum(1), (20, 10), n_iterations=9, seed=0)


@pytest.mark.parametrize(
    "ablation", [FissionOnly, FusionOnly, NoLevyFlight, GreedySelection]
)
def test_nro_stage_override_changes_history_at_equal_cost(ablation):
    baseline, search = create_search().run(NRO), create_search().run(ablation)
    assert search.n_evaluations == baseline.n_evaluations
    assert search.history != baseline.history


def test_nro_levy_flight_override_removes_all_levy_draws(monkeypatch):
    monkeypatch.delattr("genepanel.search.nro.draw_levy_steps")
    assert create_search().run(NoLevyFlight).n_evaluations == 180


def test_nro_greedy_selection_never_increases_agent_fitness():
    optimiser = GreedySelection(create_search())
    assert optimiser.reads_fitness
    for t in optimiser.get_iterations():
        previous_fitness = optimiser.fitness.copy()
        optimiser.step(t)
        assert (optimiser.fitness <= previous_fitness).all()


def test_gnr_search_changes_history_at_equal_cost():
    baseline, search = create_search().run(NRO), create_search().run(GNR)
    assert search.n_evaluations == baseline.n_evaluations
    assert search.history[0] == baseline.history[0]  # the same initial population
    assert search.history != baseline.history
