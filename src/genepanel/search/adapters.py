"""Adapters that run the optimisers of mealpy and niapy inside a `Search`.

Each library runs its own loop and evaluates one position at a time. `Search.evaluate`
counts these calls and stops the run at the budget. Both libraries are imported lazily.
"""

import inspect
import logging
import random
import warnings
from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, ClassVar

import numpy as np

from genepanel._utils.arrays import Floats
from genepanel.search.base import Optimiser, Problem

N_SEEDS = 2**31
# The constructors in niapy that reject `population_size`.
FIXED_POPULATION_CONSTRUCTORS = {"ParameterFreeBatAlgorithm.__init__"}


class ExternalOptimiser(Optimiser):
    """Base adapter of an external `algorithm` and its constructor `parameters`."""

    BASE_CLASS: ClassVar[str]  # qualified name of the library's optimiser base class
    RESERVED_PARAMETERS: ClassVar[tuple[str, ...]]  # arguments that the search sets
    algorithm: ClassVar[type]
    parameters: ClassVar[dict[str, Any]]

    def __init__(self, problem: Problem) -> None:
        self.problem, self.rng, self.shape = problem, problem.rng, problem.shape
        self._n_steps = 0

    @classmethod
    def extract_parameters(cls, model: Any) -> dict[str, Any]:
        """Return the constructor arguments that recreate the library's `model`."""
        # Some classes omit constructor arguments from `get_parameters`.
        names = inspect.signature(type(model)).parameters
        values = {name: value for name, value in vars(model).items() if name in names}
        return {
            name: value
            for name, value in (values | model.get_parameters()).items()
            if name not in cls.RESERVED_PARAMETERS
        }

    def run_iterations(self) -> None:
        seed = int(self.rng.integers(N_SEEDS))
        # Overflow and division by zero are routine in these libraries.
        with _seed_global_generators(seed), warnings.catch_warnings(action="ignore"):
            self.run_algorithm(seed)

    def step(self, t: int) -> None:
        raise NotImplementedError("step is unsupported; call run_iterations instead.")

    @abstractmethod
    def run_algorithm(self, seed: int) -> None:
        """Minimise `evaluate_position` over the unit cube with the library's loop."""

    def evaluate_position(self, position: Floats) -> float:
        """Return the fitness of `position`, clipped to [0, 1]; NaN counts as 0."""
        x = np.fmin(np.fmax(position, 0.0), 1.0)
        return float(self.problem.evaluate(x.reshape(1, self.shape[1]))[0])

    def wrap_step(self, step: Callable[..., Any]) -> Callable[..., Any]:
        """Wrap the library's `step` so that it calls `begin_iteration` first."""

        def run_step(*arguments: Any, **keywords: Any) -> Any:
            self._n_steps += 1
            self.problem.begin_iteration(self._n_steps)
            return step(*arguments, **keywords)

        return run_step


class MealpyAdapter(ExternalOptimiser):
    BASE_CLASS = "mealpy.optimizer.Optimizer"
    RESERVED_PARAMETERS = ("epoch",)

    def run_algorithm(self, seed: int) -> None:
        from mealpy import FloatVar

        n_agents, n_genes = self.shape
        arguments = {"pop_size": n_agents, **self.parameters}
        model = self.algorithm(epoch=self.problem.n_iterations, **arguments)
        model.evolve = self.wrap_step(model.evolve)
        task = {
            "obj_func": self.evaluate_position,
            "bounds": FloatVar(lb=[0.0] * n_genes, ub=[1.0] * n_genes),
            "minmax": "min",
            "log_to": "console",  # any other value enables mealpy's progress bar
        }
        with _disable_logging():
            model.solve(task, seed=seed)


class NiapyAdapter(ExternalOptimiser):
    BASE_CLASS = "niapy.algorithms.algorithm.Algorithm"
    RESERVED_PARAMETERS = ("seed",)

    @classmethod
    def extract_parameters(cls, model: Any) -> dict[str, Any]:
        """Return the constructor arguments of `model`, except callables it sets.

        It rejects them as arguments, and a method bound to `model` would draw from
        that instance's unseeded generator.
        """
        default_arguments = {}
        with suppress(TypeError):  # a subclass with required arguments
            default_arguments = super().extract_parameters(type(model)())
        return {
            name: value
            for name, value in super().extract_parameters(model).items()
            if getattr(value, "__self__", None) is not model
            and not (_is_code(value) and value == default_arguments.get(name))
        }

    def run_algorithm(self, seed: int) -> None:
        from niapy.problems import Problem as NiapyProblem
        from niapy.task import Task

        class UnitCube(NiapyProblem):
            _evaluate = staticmethod(self.evaluate_position)

        n_agents, n_genes = self.shape
        arguments = {"population_size": n_agents, **self.parameters}
        if self.algorithm.__init__.__qualname__ in FIXED_POPULATION_CONSTRUCTORS:  # type: ignore[misc]
            del arguments["population_size"]
        model = self.algorithm(seed=seed, **arguments)
        model.run_iteration = self.wrap_step(model.run_iteration)
        # niapy's schedules depend on either max_iters or max_evals.
        task = Task(
            UnitCube(n_genes, 0.0, 1.0),
            max_iters=self.problem.n_iterations,
            max_evals=self.problem.max_evaluations or np.inf,
        )
        model.run(task)
        if model.exception is not None:  # in a worker, niapy stores it without raising
            raise model.exception


def _is_code(value: Any) -> bool:
    """Return whether `value` is a function or class, or a tuple of them."""
    return all(map(callable, value if isinstance(value, tuple) else [value]))


def find_adapter(algorithm: type) -> type[ExternalOptimiser] | None:
    """Return the adapter for the library of `algorithm`, or None."""
    base_names = {f"{base.__module__}.{base.__name__}" for base in algorithm.__mro__}
    adapters: list[type[ExternalOptimiser]] = [MealpyAdapter, NiapyAdapter]
    return next((cls for cls in adapters if cls.BASE_CLASS in base_names), None)


@contextmanager
def _disable_logging() -> Iterator[None]:
    previous_level = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(previous_level)


@contextmanager
def _seed_global_generators(seed: int) -> Iterator[None]:
    """Temporarily set the global NumPy and Python random generators to `seed`."""
    numpy_state, python_state = np.random.get_state(), random.getstate()  # noqa: NPY002
    np.random.seed(seed)  # noqa: NPY002
    random.seed(seed)
    try:
        yield
    finally:
        np.random.set_state(numpy_state)  # noqa: NPY002
        random.setstate(python_state)
