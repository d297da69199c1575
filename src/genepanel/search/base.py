"""Base classes of the optimisers, and their CPU-independent random draws."""

import math
from abc import ABC, abstractmethod
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError


def draw_levy_steps(
    rng: np.random.Generator, beta: float, shape: tuple[int, ...]
) -> Floats:
    """Draw Levy steps of exponent `beta`, by Mantegna's method."""
    if not 0 < beta < 2:
        raise InputError(f"The Levy exponent must be above 0 and below 2; got {beta}.")
    numerator = math.gamma(1 + beta) * math.sin(math.pi * beta / 2)
    denominator = math.gamma((1 + beta) / 2) * beta * 2 ** ((beta - 1) / 2)
    u, v = rng.standard_normal((2, *shape))
    # Unlike **, float_power has no SIMD path whose rounding depends on the CPU.
    scale = (numerator / denominator) ** (1 / beta)
    return scale * u / np.float_power(np.abs(v), 1 / beta)


def draw_partners(rng: np.random.Generator, n_agents: int, count: int) -> Ints:
    """Draw `count` distinct other agents per agent; return shape (count, n_agents)."""
    offsets = np.empty((0, n_agents), np.int64)
    for n_drawn in range(count):
        offset = rng.integers(1, n_agents - n_drawn, size=n_agents)
        for drawn_offset in np.sort(offsets, axis=0):
            offset += offset >= drawn_offset  # skip the offsets already drawn
        offsets = np.vstack([offsets, offset])
    return (np.arange(n_agents) + offsets) % n_agents


def draw_masks(rng: np.random.Generator, shape: tuple[int, int], size: int) -> Bools:
    """Return masks with `size` random True entries per row, by Floyd's method."""
    masks, rows = np.zeros(shape, bool), np.arange(shape[0])
    for max_column in range(shape[1] - size, shape[1]):
        columns = (rng.random(len(rows)) * (max_column + 1)).astype(np.int64)
        masks[rows, np.where(masks[rows, columns], max_column, columns)] = True
    return masks


class Problem(Protocol):
    """The interface of `Search` that an optimiser uses."""

    rng: np.random.Generator
    shape: tuple[int, int]  # (n_agents, n_coordinates)
    n_iterations: int
    max_evaluations: int | None
    best: Floats  # the best position so far
    solutions: NDArray[Any]  # the decoded positions of the latest `evaluate` call

    def begin_iteration(self, t: int) -> None:
        """Record the start of iteration `t`, or stop the search."""

    def evaluate(self, positions: Floats) -> Floats:
        """Return the fitness of each row; lower is better."""


class Optimiser(ABC):
    """Base class of optimisers: a population in the unit cube, and its update rule.

    Subclass it and write `step`. Draw all random numbers from ``self.rng``.

    Parameters
    ----------
    problem : Search
        The running search, which creates the optimiser. ``problem.best`` is the best
        position so far, and ``problem.n_iterations`` the number of steps planned.

    Attributes
    ----------
    positions : ndarray of shape (n_agents, n_coordinates)
        The agents' coordinates. In gene selection, there is one coordinate per gene.
    fitness : ndarray of shape (n_agents,)
        The fitness of each position; lower is better.
    """

    # Set to False if `step` reads only ``problem.best``. The evaluator may then prune a
    # candidate that cannot be the best of its batch, and return NaN as its fitness. Not
    # inherited: each subclass must opt out itself.
    reads_fitness = True
    # Set to True if the positions are binary gene masks. They then bypass the transfer
    # function, which would randomise them.
    proposes_panels = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "reads_fitness" not in vars(cls):
            cls.reads_fitness = True

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng, self.shape = problem, problem.rng, problem.shape
        self.move_to(self.start())

    def start(self) -> Floats:
        """Return the initial positions, of shape (n_agents, n_coordinates)."""
        return self.rng.random(self.shape)

    def get_iterations(self) -> range:
        """Return the values of t with which `step` is called."""
        return range(1, self.problem.n_iterations + 1)

    def run_iterations(self) -> None:
        """Call `step` for each iteration of the schedule."""
        for t in self.get_iterations():
            self.problem.begin_iteration(t)
            self.step(t)

    @abstractmethod
    def step(self, t: int) -> None:
        """Update the population in iteration `t`, which counts from 1."""

    def move_to(self, positions: Floats) -> None:
        """Replace the population with `positions`, clipped, regardless of fitness."""
        self.positions = positions.clip(0, 1)
        self.fitness = self.evaluate(self.positions)

    def keep_better(
        self, candidates: Floats, or_equal: bool = False, only: ArrayLike = True
    ) -> Bools:
        """Greedily accept the fitter `candidates`, and return the acceptance mask.

        Parameters
        ----------
        candidates : ndarray of shape (n_agents, n_coordinates)
            A new position for each agent. It is clipped to the unit cube.
        or_equal : bool
            Whether a candidate of equal fitness is accepted too.
        only : array-like of bool
            The agents that may move. All candidates are evaluated regardless.

        Returns
        -------
        ndarray of bool, of shape (n_agents,)
        """
        candidates = candidates.clip(0, 1)
        fitness = self.evaluate(candidates)
        is_accepted = fitness <= self.fitness if or_equal else fitness < self.fitness
        is_accepted &= np.asarray(only)
        self.positions[is_accepted] = candidates[is_accepted]
        self.fitness[is_accepted] = fitness[is_accepted]
        return is_accepted

    def accept_offspring(self, children: Floats) -> Bools:
        """Replace parents by their fitter `children`; return the acceptance mask."""
        return self.keep_better(children)

    def evaluate(self, positions: Floats) -> Floats:
        """Return the fitness of each row, at the cost of one evaluation each."""
        return self.problem.evaluate(positions)

    def draw_uniform(self) -> Floats:
        """Draw one U(0, 1) value per agent, with shape (n_agents, 1)."""
        return self.rng.random((self.shape[0], 1))

    def draw_bernoulli(self, probability: float = 0.5) -> Bools:
        """Draw one Bernoulli(`probability`) value per agent, as a column."""
        return self.draw_uniform() < probability

    def anyone(self) -> Ints:
        """Draw one agent index per agent, uniformly and with replacement."""
        return self.rng.integers(self.shape[0], size=self.shape[0])


class Swarm(Optimiser):
    """An optimiser with `current` positions, and personal bests in `positions`."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.current = self.positions.copy()
        self.velocity = np.zeros(self.shape)

    def accept_offspring(self, children: Floats) -> Bools:
        is_accepted = super().accept_offspring(children)
        self.current[is_accepted] = children[is_accepted]
        return is_accepted


class LeaderOptimiser(Optimiser):
    """An optimiser that stores `leaders`: the best positions of distinct fitness."""

    N_LEADERS: int

    def __init__(self, problem: Problem) -> None:
        self.leaders = np.empty((0, problem.shape[1]))
        self.leaders_fitness = np.empty(0)
        super().__init__(problem)

    def evaluate(self, positions: Floats) -> Floats:
        fitness = super().evaluate(positions)
        all_fitness = np.concatenate([self.leaders_fitness, fitness])
        _, first_indices = np.unique(all_fitness, return_index=True)  # by fitness
        leader_indices = first_indices[: self.N_LEADERS]
        self.leaders = np.vstack([self.leaders, positions])[leader_indices]
        self.leaders_fitness = all_fitness[leader_indices]
        return fitness
