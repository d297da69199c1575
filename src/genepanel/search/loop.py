"""The optimisation loop, and the decoders from positions to gene subsets."""

import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import erf, expit

from genepanel._utils.arrays import Bools, Floats
from genepanel._utils.messages import InputError
from genepanel.search.base import Optimiser

N_TIE_KEYS = 2**20  # range of the random key that breaks ties

# The eight standard transfer functions, from x to a gene's selection probability.
TRANSFERS: dict[str, Callable[[Floats], Floats]] = {
    "s1": lambda x: expit(2 * x),
    "s2": lambda x: expit(x),
    "s3": lambda x: expit(x / 2),
    "s4": lambda x: expit(x / 3),
    "v1": lambda x: np.abs(erf(np.sqrt(np.pi) / 2 * x)),
    "v2": lambda x: np.abs(np.tanh(x)),
    "v3": lambda x: np.abs(x / np.sqrt(1 + x * x)),
    "v4": lambda x: np.abs(2 / np.pi * np.arctan(np.pi / 2 * x)),
}
TRANSFER_RANGE = 8  # coordinates in [0, 1] map to x in [-8, 8]


def decode_top_k(positions: Floats, rng: np.random.Generator, k: int) -> Bools:
    """Return a mask of the `k` largest values per row of `positions`; random ties.

    Clipping leaves dozens of coordinates at exactly 1, so ties decide most genes. A
    sort would break them by rank in the pool, or differently on each CPU.
    """
    n_agents, n_genes = positions.shape
    kth_largest = np.partition(positions, -k, axis=1)[:, [-k]]
    gene_masks = positions > kth_largest
    n_unfilled = k - np.count_nonzero(gene_masks, axis=1)

    # Permute each row's tied coordinates, by sorting on (row, random key, column). One
    # combined integer key sorts much faster than `np.lexsort`.
    rows, columns = np.divmod(np.flatnonzero(positions == kth_largest), n_genes)
    tie_keys = rng.integers(N_TIE_KEYS, size=len(rows))
    sort_keys = (rows * N_TIE_KEYS + tie_keys) * n_genes + columns
    shuffled_columns = np.sort(sort_keys) % n_genes

    # Fill each row up to k genes from its tied coordinates.
    row_starts = np.searchsorted(rows, np.arange(n_agents))
    rank_in_row = np.arange(len(rows)) - row_starts[rows]
    is_selected = rank_in_row < n_unfilled[rows]
    gene_masks[rows[is_selected], shuffled_columns[is_selected]] = True
    return gene_masks


def decode_threshold(positions: Floats, rng: np.random.Generator) -> Bools:
    """Return a mask of the `positions` above 0.5, with no constraint on its size."""
    return positions > 0.5


def decode_mirrored(positions: Floats, rng: np.random.Generator) -> Bools:
    """Return a mask of the `positions` below 0.5; the origin selects every gene."""
    return positions < 0.5


def decode_binary(positions: Floats, rng: np.random.Generator) -> Bools:
    """Return `positions` as a mask; raise InputError unless all are 0 or 1."""
    masks = positions == 1
    if np.count_nonzero(positions) != np.count_nonzero(masks):
        raise InputError(
            "positions must be 0 or 1 with proposes_panels=True, which skips the "
            f"transfer function; got {positions[~masks & (positions != 0)][0]:g}. Set "
            "proposes_panels = False in the optimiser's class."
        )
    return masks


def decode_stochastic(
    positions: Floats, rng: np.random.Generator, transfer: str
) -> Bools:
    """Return a mask that includes each gene with the probability from `transfer`.

    A V-shaped function also gives the probability of selection, not of a bit flip:
    decoding must depend on the position alone, not on the agent's previous panel.
    """
    probability = TRANSFERS[transfer](TRANSFER_RANGE * (2 * positions - 1))
    return rng.random(positions.shape) < probability


Decoder = Callable[[Floats, np.random.Generator], NDArray[Any]]


class StopSearch(BaseException):
    """Stops an optimiser mid-step. ``except Exception`` does not catch it."""


class Search:
    """Minimise the objective `score` with a population-based optimiser.

    Parameters
    ----------
    score : callable
        Takes one solution per row, and returns their fitness. It may give NaN for a
        row that is no better than an earlier one, if the optimiser reads no fitness.
    shape : tuple of int
        The number of agents, and of coordinates.
    decode : callable, optional
        Takes the positions and a random generator, and returns an array with one
        solution per row. Without it the positions are the solutions.
    n_iterations, patience, max_evaluations : int
        Limits on the iterations, the iterations without improvement, and the fitness
        evaluations. The search stops at the first that is reached.

    Attributes
    ----------
    best, best_solution, best_fitness : ndarray, ndarray, float
        The first position that reached the lowest fitness, as it was decoded then.
    n_evaluations, n_distinct : int
        The number of fitness evaluations, and of distinct solutions among them.
    n_steps_planned, n_steps : int
        The length of the optimiser's schedule, and how many of its steps were begun.
    history : list of (iteration, evaluations so far, best fitness of the round)
        One entry for each round, that is, each call of `evaluate`.

    Examples
    --------
    >>> from genepanel.search import RandomSearch
    >>> sphere = lambda x: ((x - 0.3) ** 2).sum(axis=1)
    >>> search = Search(sphere, (100, 2), n_iterations=50, seed=0).run(RandomSearch)
    >>> search.best.round(1), search.n_evaluations
    (array([0.3, 0.3]), 5100)
    """

    best: Floats
    best_solution: NDArray[Any]
    solutions: NDArray[Any]

    def __init__(
        self,
        score: Callable[[NDArray[Any]], Floats],
        shape: tuple[int, int],
        *,
        n_iterations: int,
        decode: Decoder | None = None,
        patience: int | None = None,
        max_evaluations: int | None = None,
        seed: int | None = None,
    ) -> None:
        self.score, self.decode, self.shape = score, decode, shape
        self.n_iterations, self.patience = n_iterations, patience
        self.max_evaluations = max_evaluations
        self.rng = np.random.default_rng(seed)
        self.best_fitness = math.inf
        self.n_evaluations = self._iteration = self._last_improvement = 0
        self.n_steps_planned = self.n_steps = 0
        self.history: list[tuple[int, int, float]] = []
        self._cache: dict[bytes, float] = {}

    def run(self, optimiser: Callable[[Self], Optimiser]) -> Self:
        """Run `optimiser` until a stopping criterion is met, and return `self`."""
        # Once it has freed a block this large, glibc reuses the memory of a step's
        # temporary arrays, which saves a third of F-NRO's time.
        np.empty(2**24, np.uint8)
        with suppress(StopSearch):
            population = optimiser(self)
            self.n_steps_planned = len(population.get_iterations())
            population.run_iterations()
        return self

    def begin_iteration(self, t: int) -> None:
        """Record the start of iteration `t`, or stop early according to `patience`."""
        if self._iteration - self._last_improvement == self.patience:
            raise StopSearch
        self._iteration = t
        self.n_steps += 1

    def evaluate(self, positions: Floats) -> Floats:
        """Return the fitness of each row of `positions`, and count the evaluations."""
        if self.n_evaluations == self.max_evaluations:  # StopSearch was caught
            raise StopSearch
        _check_positions(positions, self.shape[1])
        if self.max_evaluations is not None:
            positions = positions[: self.max_evaluations - self.n_evaluations]
        solutions = self.decode(positions, self.rng) if self.decode else positions
        self.solutions, fitness = solutions, self._score_with_cache(solutions)
        best_row = fitness.argmin()  # or the first NaN; `nanargmin` is far slower
        if math.isnan(fitness[best_row]) and len(fitness) > 1:
            best_row = np.nanargmin(fitness)
        if fitness[best_row] < self.best_fitness:
            self.best = positions[best_row].copy()
            self.best_solution = solutions[best_row].copy()
            self.best_fitness = float(fitness[best_row])
            self._last_improvement = self._iteration
        self.n_evaluations += len(positions)
        round_fitness = fitness[best_row].item()
        self.history.append((self._iteration, self.n_evaluations, round_fitness))
        if self.n_evaluations == self.max_evaluations:
            raise StopSearch
        return fitness

    @property
    def n_distinct(self) -> int:
        return len(self._cache)

    def _score_with_cache(self, solutions: NDArray[Any]) -> Floats:
        """Return the fitness of `solutions`, calling `score` only for cache misses."""
        cache_keys, cache = _make_cache_keys(solutions), self._cache
        # NaN marks a solution that is new, or whose evaluation was pruned.
        uncached_rows = {
            key: row
            for row, key in enumerate(cache_keys)
            if math.isnan(cache.get(key, math.nan))
        }
        if uncached_rows:
            scores = self.score(solutions[list(uncached_rows.values())])
            cache.update(zip(uncached_rows, scores.tolist(), strict=True))
        return np.array([cache[key] for key in cache_keys])


def filter_improvements(history: list[tuple[int, int, float]]) -> list[list[Any]]:
    """Return the entries of `history` that lowered the best fitness so far."""
    improvements, best_fitness = [], math.inf
    for iteration, n_evaluations, fitness in history:
        if fitness < best_fitness:
            best_fitness = fitness
            improvements.append([iteration, n_evaluations, round(fitness, 8)])
    return improvements


def _check_positions(positions: Floats, coordinate_count: int) -> None:
    """Raise InputError unless `positions` is finite, of width `coordinate_count`."""
    if positions.shape[1:] != (coordinate_count,) or not len(positions):
        raise InputError(
            f"positions must have shape (n_agents, {coordinate_count}); got shape "
            f"{positions.shape}."
        )
    if not np.isfinite(positions).all():
        raise InputError(
            "positions must be finite; got NaN or infinity. Check the optimiser's "
            "step for a division by zero or an overflow."
        )


def _make_cache_keys(solutions: NDArray[Any]) -> list[bytes]:
    """Return the bytes of each row of `solutions`, as its cache key."""
    rows = solutions.reshape(len(solutions), -1)
    if rows.dtype == bool:
        rows = np.packbits(rows, axis=1)  # an eighth of the memory
    row_bytes = np.ascontiguousarray(rows).view(f"V{rows[0].nbytes}")
    return row_bytes.ravel().tolist()
