"""Continuous test functions, to check that each optimiser converges.

Each has its minimum, 0, at a random point, because many optimisers are biased towards
the centre or a corner of the search space.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import cosdg  # NumPy's cosine rounds differently on each processor

from genepanel._utils.arrays import Floats
from genepanel.search import Search
from genepanel.search.budget import run_with_budget
from genepanel.search.loading import load_optimiser
from genepanel_book.runs import derive_seed


def evaluate_sphere(z: Floats) -> Floats:
    return (z * z).sum(axis=1)


def evaluate_rastrigin(z: Floats) -> Floats:
    return (z * z + 10 - 10 * cosdg(360 * z)).sum(axis=1)


def evaluate_rosenbrock(z: Floats) -> Floats:
    a, b = z[:, :-1] + 1, z[:, 1:] + 1
    return (100 * (b - a * a) ** 2 + (a - 1) ** 2).sum(axis=1)


FUNCTIONS = {
    "Sphere": evaluate_sphere,
    "Rastrigin": evaluate_rastrigin,
    "Rosenbrock": evaluate_rosenbrock,
}


def benchmark_optimisers(
    optimisers: list[str],
    n_dims: int,
    population: int,
    budget: int,
    n_runs: int,
    seed: int,
) -> pd.DataFrame:
    """Return the best fitness of each optimiser and random search, per problem."""
    rows = []
    for run in range(n_runs):
        centre = np.random.default_rng(derive_seed(seed, run)).uniform(0.1, 0.9, n_dims)
        for title, function in FUNCTIONS.items():
            for name in dict.fromkeys([*optimisers, "random"]):
                create_search = partial(
                    Search,
                    partial(_evaluate_shifted, function, centre),
                    (population, n_dims),
                    max_evaluations=budget,
                    seed=derive_seed(seed, title, name, run),
                )
                search = run_with_budget(load_optimiser(name), create_search)
                rows.append((title, name, run, search.best_fitness))
    return pd.DataFrame(rows, columns=["function", "optimiser", "run", "fitness"])


def _evaluate_shifted(
    function: Callable[[Floats], Floats], centre: Floats, x: Floats
) -> Floats:
    return function(10 * (x - centre))
