"""Validate the arguments of `compare`, and dispatch to optimisers or estimators."""

import sys
from collections.abc import Mapping, Sequence
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from sklearn.base import clone
from sklearn.pipeline import Pipeline

from genepanel._utils import paths, validation
from genepanel._utils.messages import (
    InputError,
    format_names,
    format_option,
    forward_progress,
)
from genepanel.app.comparison import grid
from genepanel.app.comparison.estimators import run_estimators
from genepanel.app.comparison.optimisers import run_optimisers
from genepanel.app.comparison.result import ComparisonResult
from genepanel.app.comparison.runner import RunStore, StudyOptions
from genepanel.app.comparison.trials import load_problems
from genepanel.app.normalisation.training import ValueOptions
from genepanel.search import RandomSearch, RandomSizes
from genepanel.search.loading import get_display_name, load_optimiser, to_optimiser
from genepanel.selectors.base import to_seed

MAX_RUNS = 10_000
DEFAULT_SETTINGS = {"protocol": "mpac", "budget": 3000, "population": 30}


class Comparison(ComparisonResult):
    """The result of `compare`.

    Attributes
    ----------
    runs : DataFrame
        A row for each dataset, method and run: its fitness, apparent_accuracy,
        n_genes, n_evaluations, processor seconds, seed and genes. Its history lists
        the iteration, evaluations and fitness of each improvement. Its status is
        "finished", "stopped early", "failed" or "stalled"; the last two have a message
        in place of a result. With a grid or estimators, the column `method` names
        each combination. Each key of the grid has a column; if `n_genes` is one, the
        number of genes selected is in `panel_size`.
    held_out : DataFrame
        A row for each repeat of the outer cross-validation: the accuracy and
        balanced_accuracy on held-out samples, and the folds' mean apparent_accuracy.
    """

    def write(self, folder: str | PathLike[str], overwrite: bool = False) -> Path:
        """Write report.html, runs.csv, tables/*.tex and figures/*.svg.

        Returns the path of the report.
        """
        # Matplotlib is slow to import.
        from genepanel.report.comparison.writer import write_comparison

        return write_comparison(self, Path(folder), overwrite)


def compare(
    optimisers: Any,
    data: Any,
    *,
    param_grid: Mapping[str, Sequence[Any]] | None = None,
    n_runs: int | None = None,
    budget: int = 3000,
    population: int = 30,
    protocol: str = "mpac",
    held_out_repeats: int | None = None,
    as_counts: bool | None = None,
    values: str | None = None,
    reference: str | Sequence[str] | None = None,
    random_state: int | None = 0,
    n_jobs: int | None = None,
    store: bool | str | PathLike[str] = True,
    stall_seconds: float = 20,
    progress: bool = True,
    **settings: Any,
) -> Comparison:
    """Benchmark `optimisers`, or estimators, on the datasets in `data`.

    In each run, all optimisers get the same pool of genes, folds, seed and budget, and
    random search takes part. Where fitness is not comparable, as between estimators,
    classifiers or panel sizes, the ranking is by held-out accuracy on the same folds.
    The tests are against the first method.

    Parameters
    ----------
    optimisers : list, or dict by name
        Each is a name in ``search.OPTIMISERS``, perhaps with "+crossover"; a subclass
        of `Optimiser`; a class of mealpy or niapy; or "FILE.py:Class" or
        "module:Class". Give parameters as ``functools.partial(Class, name=value)``, or
        as "pso(MAX_SPEED=0.2)". Or each is a whole estimator, such as `FNRO` or a
        scikit-learn pipeline; beside one, an optimiser becomes a `Hybrid` too.
    data : list, or dict by name
        Each is a benchmark's key, a file or a `Dataset`.
    param_grid : dict of lists, optional
        Every combination is run. A key is one of the `settings`, "budget",
        "population", "crossover", an optimiser's constant, or an estimator's parameter
        as in ``set_params``.
    n_runs : int, optional
        Of each method on all of a dataset's samples: 30, or 1 for estimators.
    budget : int
        Requests for a fitness in each run. Every schedule is fitted to it.
    population : int
        The number of agents.
    protocol : "mpac" or "fnro"
        Whose filter, pool, classifier, folds and panel size to use: those of `MPAC`
        or of `FNRO`.
    held_out_repeats : int, optional
        Of five-fold cross-validation around the whole method: 1, or 5 for estimators.
        With 0, there are only apparent accuracies.
    as_counts, values, reference : optional
        What the numbers in your own data are, as in `select`.
    random_state : int or None
        Fixes all folds and searches.
    n_jobs : int or None
        Processes, as in joblib. None uses every core for a large study. Under
        ``joblib.parallel_config("dask")``, the cluster does the work.
    store : bool or directory
        Where to store runs; True is the cache. Those of genepanel, scikit-learn, mealpy
        and niapy are reused by later calls. Those that involve your own code are kept
        only to resume an interrupted call.
    stall_seconds : float
        An optimiser that requests no fitness for so long is withdrawn.
    progress : bool
        Whether to show a bar; and for a grid, estimators or a scikit-learn classifier,
        the number of runs and the expected time.
    **settings
        Changes to the protocol, as in `Hybrid`: `n_genes`, `filter`, `pool_size`,
        `evaluator`, `cv`, `transfer` and so on.

    Examples
    --------
    >>> import genepanel as gp
    >>> result = gp.compare(["pso", "gwo"], "colon", n_runs=2, budget=300, store=False)
    >>> result.runs.groupby("optimiser", sort=False).n_evaluations.sum().to_dict()
    {'PSO': 600, 'GWO': 600, 'Random search': 600}
    """
    methods = _resolve_methods(optimisers)
    has_estimators = any(map(_is_estimator, methods.values()))
    if n_runs is None:
        n_runs = 1 if has_estimators else 30
    if held_out_repeats is None:
        held_out_repeats = 5 if has_estimators else 1
    validation.check_integer("n_runs", n_runs, 1, MAX_RUNS)
    min_repeats = int(has_estimators)  # they have no other ranking
    validation.check_integer(
        "held_out_repeats", held_out_repeats, min_repeats, MAX_RUNS
    )
    validation.check_positive("stall_seconds", stall_seconds)
    parameter_grid = grid.parse_grid({} if param_grid is None else param_grid)
    grid.check_keys(settings, grid.SETTINGS)
    if duplicate_keys := settings.keys() & parameter_grid.keys():
        raise InputError(
            "param_grid and the keyword settings must have disjoint keys; "
            f"got {format_names(duplicate_keys)} in both."
        )
    settings |= {"budget": budget, "population": population}
    seed, baseline_name, first_protocol = to_seed(random_state), None, None
    if has_estimators:
        methods = _convert_to_estimators(methods, protocol, settings)
        method_descriptions = {
            name: grid.format_value(model) for name, model in methods.items()
        }
    else:
        grid_points, baseline_name = grid.create_points(
            methods, parameter_grid, protocol, settings
        )
        first_protocol = grid_points[0].protocol
        methods.setdefault(
            baseline_name, RandomSearch if first_protocol.n_genes else RandomSizes
        )
        method_descriptions = {
            name: grid.describe_optimiser(optimiser)
            for name, optimiser in methods.items()
        }

    problems = load_problems(data, ValueOptions(as_counts, values, reference))
    run_store = RunStore(_get_store_directory(store))
    options = StudyOptions(
        n_runs, held_out_repeats, seed, n_jobs, run_store, stall_seconds, progress
    )
    with forward_progress(partial(print, file=sys.stderr) if progress else None):
        if baseline_name is None:
            results = run_estimators(methods, parameter_grid, problems, options)
        else:
            results = run_optimisers(grid_points, baseline_name, problems, options)
    for user_store in run_store.list_temporary_stores():
        user_store.delete_directory()
    comparison = Comparison(
        results,
        method_descriptions,
        baseline_name,
        problems,
        first_protocol,
        seed,
        parameter_grid,
        has_one_objective=not has_estimators and grid.has_one_objective(grid_points),
    )
    if not comparison.ranked:
        failures = comparison.troubles().message.droplevel("status").items()
        failures_text = " ".join(f"{name}: {message}" for name, message in failures)
        raise InputError(f"Every method failed. {failures_text}")
    return comparison


def _is_estimator(value: Any) -> bool:
    return not isinstance(value, type) and hasattr(value, "get_params")


def _resolve_methods(methods: Any) -> dict[str, Any]:
    """Return a dict of `methods` by name: estimators and `Optimiser` subclasses."""
    if isinstance(methods, Mapping):
        named_methods = [(str(name), value) for name, value in methods.items()]
    else:
        method_list = methods if isinstance(methods, list | tuple) else [methods]
        named_methods = [
            (get_display_name(v) if isinstance(v, str) else "", v) for v in method_list
        ]
    methods_by_name = {}
    for name, value in named_methods:
        if isinstance(value, type) and hasattr(value, "get_params"):
            raise InputError(
                "Each estimator in optimisers must be an instance; "
                f"got the class {value.__name__}."
            )
        if not _is_estimator(value):
            value = (
                load_optimiser(value) if isinstance(value, str) else to_optimiser(value)
            )
        if not name and isinstance(value, Pipeline):
            name = " + ".join(
                type(step).__name__ for step in value if hasattr(step, "fit")
            )
        name = name or grid.format_value(value)
        if name in methods_by_name:
            raise InputError(
                f"optimisers must have unique names; got {name!r} more than once. "
                "Pass a dict with unique keys."
            )
        methods_by_name[name] = value
    return methods_by_name


def _convert_to_estimators(
    methods: dict[str, Any], protocol: str, settings: dict[str, Any]
) -> dict[str, Any]:
    """Return `methods`, with each optimiser wrapped in the `Hybrid` of `protocol`."""
    hybrid = grid.create_protocol(protocol, settings)
    changed_options = [
        format_option(name, value)
        for name, value in ({"protocol": protocol} | settings).items()
        if name not in DEFAULT_SETTINGS or value != DEFAULT_SETTINGS[name]
    ]
    if changed_options and all(map(_is_estimator, methods.values())):
        raise InputError(
            "protocol and its settings apply to optimisers only; got "
            f"{', '.join(changed_options)} with only estimators. Set them in each "
            "estimator or in param_grid."
        )
    return {
        name: value
        if _is_estimator(value)
        else clone(hybrid).set_params(optimiser=value)
        for name, value in methods.items()
    }


def _get_store_directory(store: bool | str | PathLike[str]) -> Path | None:
    if isinstance(store, bool):
        return paths.get_cache_directory() / "comparisons" if store else None
    return Path(store)
