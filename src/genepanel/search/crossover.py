"""The MPAC paper's crossover (its Eq. 13), which wraps any optimiser.

An operator returns a mask of the coordinates that a child inherits from the mate.
"""

import numpy as np

from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError
from genepanel.search.adapters import ExternalOptimiser
from genepanel.search.base import Optimiser

EPSILON = 1e-12  # keeps the weight of a fitness of zero finite


def draw_one_point_mask(rng: np.random.Generator, n_agents: int, n_genes: int) -> Bools:
    """Return an (`n_agents`, `n_genes`) one-point crossover mask."""
    return np.arange(n_genes) >= rng.integers(1, n_genes, (n_agents, 1))


def draw_two_point_mask(rng: np.random.Generator, n_agents: int, n_genes: int) -> Bools:
    """Return an (`n_agents`, `n_genes`) two-point crossover mask."""
    first_cut = rng.integers(1, n_genes, (n_agents, 1))
    second_cut = rng.integers(1, n_genes - 1, (n_agents, 1))
    second_cut += second_cut >= first_cut  # two different cuts
    return (np.arange(n_genes) >= first_cut) ^ (np.arange(n_genes) >= second_cut)


def draw_uniform_mask(rng: np.random.Generator, n_agents: int, n_genes: int) -> Bools:
    """Return an (`n_agents`, `n_genes`) uniform crossover mask, with p = 0.5."""
    return rng.random((n_agents, n_genes)) < 0.5


def draw_mates(rng: np.random.Generator, fitness: Floats) -> Ints:
    """Draw a mate index per agent, with probability proportional to 1 / `fitness`."""
    if fitness.min() < 0:
        raise InputError(f"fitness must be >= 0 for crossover; got {fitness.min()}.")
    cdf = np.cumsum(1 / (fitness + EPSILON))  # not normalised
    return np.searchsorted(cdf, rng.random(len(cdf)) * cdf[-1])


def make_children(rng: np.random.Generator, parents: Floats, fitness: Floats) -> Floats:
    """Return one child per row of `parents`, each by a random crossover operator."""
    n_agents, n_genes = parents.shape
    operators = [draw_uniform_mask]
    if n_genes >= 3:
        operators = [draw_one_point_mask, draw_two_point_mask, draw_uniform_mask]
    all_masks = np.array([operator(rng, n_agents, n_genes) for operator in operators])
    operator_indices = rng.integers(len(operators), size=n_agents)
    mate_mask = all_masks[operator_indices, np.arange(n_agents)]
    return np.where(mate_mask, parents[draw_mates(rng, fitness)], parents)


def with_crossover(optimiser: type[Optimiser]) -> type[Optimiser]:
    """Return a subclass of `optimiser` that applies crossover after each step.

    Each agent draws a mate by roulette-wheel selection. Their child is produced by
    one-point, two-point or uniform crossover, and replaces the agent if its fitness is
    lower. A round costs one more evaluation per agent.

    Parameters
    ----------
    optimiser : subclass of Optimiser
        Its fitness must never be negative.

    Returns
    -------
    subclass of Optimiser

    References
    ----------
    :cite:t:`makhadmeh2025`, Eq. 13.
    """
    if issubclass(optimiser, ExternalOptimiser):
        raise InputError(
            "Crossover cannot be added to a mealpy or niapy optimiser, whose "
            f"population is not accessible; got {optimiser.__name__}."
        )

    class CrossoverOptimiser(optimiser):  # type: ignore[valid-type, misc]
        def step(self, t: int) -> None:
            super().step(t)
            self.accept_offspring(make_children(self.rng, self.positions, self.fitness))

    CrossoverOptimiser.__name__ = f"{optimiser.__name__}+crossover"
    return CrossoverOptimiser
