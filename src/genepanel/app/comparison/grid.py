"""Expand a parameter grid, and configure each optimiser at each of its points."""

import difflib
import itertools
import math
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from inspect import getattr_static
from numbers import Real
from typing import Any, cast

import numpy as np
from sklearn.base import clone

from genepanel._utils import validation
from genepanel._utils.arrays import Floats
from genepanel._utils.messages import (
    InputError,
    format_names,
    format_option,
    format_repr,
)
from genepanel.app.comparison.code_hash import PickledObject
from genepanel.search import Optimiser, RandomSearch, RandomSizes, crossover, loading
from genepanel.search.adapters import ExternalOptimiser
from genepanel.selectors import FNRO, MPAC, Hybrid
from genepanel.selectors.hybrid import check_parameters

type Grid = dict[str, list[Any]]

PROTOCOLS = {"mpac": MPAC, "fnro": FNRO}
BASELINE = "Random search"
LIBRARIES = "genepanel", "mealpy", "niapy"
MAX_GRID_POINTS, MAX_BUDGET = 1_000, 10_000_000
# The other parameters of `Hybrid` would give the optimisers different budgets or seeds.
SETTINGS = set(Hybrid().get_params()) - {
    "optimiser", "crossover", "n_iterations", "patience", "max_evaluations",
    "population", "random_state", "include", "candidates",
}  # fmt: skip
GRID_SETTINGS = SETTINGS | {"population", "budget", "max_evaluations", "crossover"}
# Fitnesses are comparable only between points that agree in these. With a free size,
# `pool_size` is one too (the MPAC paper's Eq. 15).
OBJECTIVE_SETTINGS = {
    "n_genes", "evaluator", "C", "n_neighbors", "scale", "cv", "accuracy_weight",
}  # fmt: skip


@dataclass(frozen=True, eq=False)
class GridPoint:
    """One combination of parameter values; `values` is empty if there is no grid."""

    values: dict[str, Any]
    protocol: Hybrid
    models: dict[str, PickledObject]  # the `Hybrid` that runs each optimiser, by name
    method_values: dict[str, dict[str, Any]]  # the `values` that affect each one


def parse_grid(param_grid: Any) -> Grid:
    """Return `param_grid` as lists of distinct values."""
    if not isinstance(param_grid, Mapping):
        raise InputError(
            "param_grid must map each setting's name to a list of values; got "
            f"{type(param_grid).__name__}."
        )
    grid = {}
    for key, values in param_grid.items():
        is_list = isinstance(values, Iterable) and not isinstance(values, str)
        values = values if is_list else ()
        grid[key] = [v.item() if isinstance(v, np.generic) else v for v in values]
        value_names = [str(format_value(value)) for value in grid[key]]
        if not value_names or len(set(value_names)) < len(value_names):
            raise InputError(
                f"param_grid[{key!r}] must be a non-empty list of values with distinct "
                f"names; got {param_grid[key]!r}."
            )
    point_count = math.prod(map(len, grid.values()))
    validation.check_integer(
        "The number of grid points in param_grid", point_count, 1, MAX_GRID_POINTS
    )
    return grid


def expand_grid(grid: Grid) -> list[dict[str, Any]]:
    """Return the Cartesian product of `grid`; the last key varies fastest.

    >>> expand_grid({"a": [1, 2], "b": ["x"]})
    [{'a': 1, 'b': 'x'}, {'a': 2, 'b': 'x'}]
    """
    combinations = itertools.product(*grid.values())
    return [dict(zip(grid, values, strict=True)) for values in combinations]


def format_value(value: Any) -> Any:
    """Return `value` if it is a scalar, and else its `__name__` or one-line repr."""
    if isinstance(value, str | Real):
        return value
    return getattr(value, "__name__", None) or format_repr(value)


def format_method(name: str, values: dict[str, Any]) -> str:
    """Return `name` with its `values` of the grid: "NRO (filter=mrmr, n_genes=2)"."""
    assignments = [f"{key}={format_value(value)}" for key, value in values.items()]
    return f"{name} ({', '.join(assignments)})" if assignments else name


def check_keys(keys: Iterable[Any], valid_keys: Collection[str]) -> None:
    """Raise InputError for the first of `keys` that is not in `valid_keys`."""
    for key in keys:
        if key not in valid_keys:
            key_by_lower_case = {name.lower(): name for name in valid_keys}
            closest_keys = difflib.get_close_matches(
                str(key).lower(), key_by_lower_case, 1
            )
            suggested_keys = [key_by_lower_case[name] for name in closest_keys]
            raise InputError(
                f"compare and param_grid have no setting {key!r}. "
                + (f"Did you mean {suggested_keys[0]!r}? " if suggested_keys else "")
                + f"Expected one of {', '.join(sorted(valid_keys))}."
            )


def create_protocol(name: str, settings: dict[str, Any]) -> Hybrid:
    """Return the preset `name` with `settings`, which has population and budget."""
    validation.check_choice("protocol", name, PROTOCOLS)
    settings = {"crossover": False} | settings
    budget, population = settings.pop("budget"), settings["population"]
    budget = settings.setdefault("max_evaluations", budget)
    validation.check_integer("population", population, 4, MAX_BUDGET)
    validation.check_integer("budget", budget, 1, MAX_BUDGET)
    if budget <= population:
        raise InputError(
            "budget must be greater than population; got "
            f"{format_option('budget', budget)} and "
            f"{format_option('population', population)}."
        )
    if settings.get("transfer", "threshold") != "threshold":
        settings.setdefault("n_genes", None)  # a transfer function chooses the size
    if settings.get("n_genes") == "auto":
        settings["n_genes"] = None
    if isinstance(settings.get("evaluator"), type):
        class_name = settings["evaluator"].__name__
        raise InputError(f"evaluator must be an instance; got the class {class_name}.")
    check_parameters(settings)
    return PROTOCOLS[name]().set_params(**settings)


def create_points(
    optimisers: dict[str, type[Optimiser]],
    grid: Grid,
    protocol_name: str,
    settings: dict[str, Any],
) -> tuple[list[GridPoint], str]:
    """Return the points of `grid`, and the name of the random-search baseline."""
    parameters_by_optimiser = {
        name: _list_parameters(optimiser_class)
        for name, optimiser_class in optimisers.items()
    }
    check_keys(grid, GRID_SETTINGS.union(*parameters_by_optimiser.values()))
    if {"budget", "max_evaluations"} <= grid.keys():
        raise InputError("param_grid may have budget or max_evaluations; got both.")
    if any(name != "threshold" for name in grid.get("transfer", ())):
        settings = {"n_genes": None} | settings  # at the point "threshold" too
    points, baseline_name, method_names = [], None, set()
    for values in expand_grid(grid):
        overrides = {key: values[key] for key in values if key in GRID_SETTINGS}
        protocol = create_protocol(protocol_name, settings | overrides)
        random_search = RandomSearch if protocol.n_genes else RandomSizes
        baseline_name = baseline_name or _find_baseline(optimisers, random_search)
        point = GridPoint(values, protocol, {}, {})
        for name, optimiser in (optimisers | {baseline_name: random_search}).items():
            constant_names = parameters_by_optimiser.get(name, set()) - GRID_SETTINGS
            effective_keys = constant_names | _list_effective_settings(
                protocol, name == baseline_name
            )
            method_values = {
                key: values[key] for key in values if key in effective_keys
            }
            if (method := format_method(name, method_values)) in method_names:
                continue  # it differs from an earlier point only in ineffective keys
            method_names.add(method)
            _check_conflicts(name, optimiser, method_values)
            optimiser = _set_parameters(
                optimiser, {key: values[key] for key in values if key in constant_names}
            )
            # The pool is computed once for all, so this filter only keeps its order.
            model = clone(protocol).set_params(
                optimiser=_bind_attributes(optimiser),
                filter=score_columns_by_index,
                crossover=protocol.crossover and name != baseline_name,
            )
            point.models[name] = PickledObject(model, method)
            point.method_values[name] = method_values
        points.append(point)
    used_keys = {k for p in points for v in p.method_values.values() for k in v}
    if unused_keys := grid.keys() - used_keys:
        raise InputError(
            f"param_grid key {format_names(sorted(unused_keys))} has no effect with "
            f"evaluator={protocol.evaluator!r} and n_genes={protocol.n_genes}."
        )
    assert baseline_name is not None
    return [point for point in points if point.models], baseline_name


def _list_effective_settings(protocol: Hybrid, is_baseline: bool) -> set[str]:
    """Return the `GRID_SETTINGS` that can change a run of `protocol`."""
    is_ignored = {
        "C": protocol.evaluator != "svm",
        "n_neighbors": protocol.evaluator != "knn",
        "accuracy_weight": bool(protocol.n_genes),
        "crossover": is_baseline,
        "transfer": is_baseline,
    }
    return {key for key in GRID_SETTINGS if not is_ignored.get(key)}


def _check_conflicts(
    name: str, optimiser: type[Optimiser], keys: Iterable[str]
) -> None:
    """Raise InputError if one of the grid's `keys` is already set in `optimiser`."""
    # Only the name shows them: an instance of mealpy or niapy has every parameter.
    fixed_keys = {key for key in _unwrap_optimiser(optimiser)[1] if f"{key}=" in name}
    if any(base.__module__ == crossover.__name__ for base in optimiser.__mro__):
        fixed_keys.add("crossover")
    if duplicate_keys := fixed_keys.intersection(keys):
        raise InputError(
            f"param_grid must omit the parameters set in {name}; "
            f"got {format_names(duplicate_keys)}."
        )


def has_one_objective(points: list[GridPoint]) -> bool:
    """Return whether all `points` have the same fitness function."""
    objective_keys = OBJECTIVE_SETTINGS | (
        set() if points[0].protocol.n_genes else {"pool_size"}
    )
    first_values = points[0].values
    return all(
        p.values[k] is first_values[k]
        for p in points
        for k in objective_keys.intersection(first_values)
    )


def score_columns_by_index(X: Floats, y: Any) -> Floats:
    """Return filter scores that rank the columns of `X` in their existing order."""
    return -np.arange(X.shape[1], dtype=float)


def _find_baseline(
    optimisers: dict[str, type[Optimiser]], random_search: type[Optimiser]
) -> str:
    """Return the name of `random_search` in `optimisers`, or else `BASELINE`."""
    name = next(
        (
            n
            for n, optimiser_class in optimisers.items()
            if optimiser_class is random_search
        ),
        BASELINE,
    )
    if optimisers.get(name, random_search) is not random_search:
        raise InputError(
            f"The name {BASELINE!r} in optimisers is reserved for the baseline; "
            f"got {optimisers[name].__name__} under it."
        )
    if not optimisers.keys() - {name}:
        raise InputError(
            "optimisers must have at least one optimiser other than random search; "
            f"got {list(optimisers)}."
        )
    return name


def _list_parameters(optimiser: type[Optimiser]) -> set[str]:
    """Return the constant names, or library constructor arguments, of `optimiser`."""
    if issubclass(optimiser, ExternalOptimiser):
        return loading.list_arguments(optimiser.algorithm) - {
            *optimiser.RESERVED_PARAMETERS
        }
    return {
        name
        for name in set(dir(optimiser)) - set(dir(Optimiser))
        if not name.startswith("_") and not hasattr(getattr(optimiser, name), "__get__")
    }


def _set_parameters(
    optimiser: type[Optimiser], values: dict[str, Any]
) -> type[Optimiser]:
    if not values:
        return optimiser
    if issubclass(optimiser, ExternalOptimiser):
        arguments = optimiser.parameters | values
        return loading.to_optimiser(partial(optimiser.algorithm, **arguments))
    for name, value in values.items():
        is_number = isinstance(value, Real) and math.isfinite(value)
        if isinstance(getattr(optimiser, name), Real) and not is_number:
            raise InputError(f"{name} must be a finite number; got {value!r}.")
    attributes: dict[str, Any] = values | {
        "reads_fitness": optimiser.reads_fitness
    }  # not inherited
    return loading.to_optimiser(partial(cast(Any, optimiser), **attributes))


def _bind_attributes(optimiser: type[Optimiser]) -> partial[Optimiser]:
    """Return `optimiser` with all its public attributes as explicit parameters.

    A worker imports a built-in class afresh, and would miss ``PSO.MAX_SPEED = 1``.
    """
    attribute_names = (name for name in dir(optimiser) if not name.startswith("_"))
    return partial(
        optimiser, **{n: getattr_static(optimiser, n) for n in attribute_names}
    )


def _unwrap_optimiser(optimiser: type[Optimiser]) -> tuple[type, dict[str, Any]]:
    """Return the original class of `optimiser`, and the parameters set on it."""
    if issubclass(optimiser, ExternalOptimiser):
        return optimiser.algorithm, optimiser.parameters
    base_classes, parameters = optimiser.__mro__, {}
    # Skip the generated subclasses, which only add parameters or crossover.
    while base_classes[0].__module__ in (loading.__name__, crossover.__name__):
        if base_classes[0].__module__ == loading.__name__:
            parameters = {n: v for n, v in vars(base_classes[0]).items() if n[0] != "_"}
        base_classes = base_classes[1:]
    return base_classes[0], parameters


def describe_optimiser(optimiser: type[Optimiser]) -> str:
    """Return the class, the library and any set parameters of `optimiser`."""
    original_class, parameters = _unwrap_optimiser(optimiser)
    package = original_class.__module__.partition(".")[0]
    library_text = (
        f"{package} {version(package)}" if package in LIBRARIES else "own code"
    )
    settings = [f"{name}={format_value(value)}" for name, value in parameters.items()]
    return f"{optimiser.__name__} ({', '.join([library_text, *settings])})"
