"""Read a notebook's parameters, and convert and validate their values.

An override must have the type of its default, so a new parameter needs no rule here.
Parameters with one meaning throughout the book are validated by `RULES` instead.
"""

import ast
import math
import os
import sys
from collections.abc import Collection
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from genepanel import InputError
from genepanel._utils import validation
from genepanel.app.reading.gene_index import is_file
from genepanel.app.selection.methods import METHODS
from genepanel.datasets import BENCHMARKS
from genepanel.search import OPTIMISERS
from genepanel.search.loading import load_optimiser
from genepanel.selectors import hybrid
from genepanel.selectors.hybrid import Validator, accept_none, require_min
from genepanel_book import paths
from genepanel_book.pages.sources import has_tag, parse_literals
from genepanel_book.studies import fnro
from genepanel_book.studies.descriptions import (
    filter_available_datasets,
    get_descriptions,
)
from genepanel_book.studies.hybrids import FILTERS

if TYPE_CHECKING:
    from nbformat import NotebookNode

# The book's other pages depend on published or exhaustive results for the benchmarks.
CUSTOM_DATA_SOURCES = [
    "fnro/accuracy", "fnro/filters", "fnro/optimisers", "fnro/workflow",
    "mpac/crossover", "mpac/hybrids", "mpac/method", "mpac/pairs",
]  # fmt: skip
# Overriding one of these can exceed a dataset's number of samples or genes.
DATA_DEPENDENT_NAMES = {
    "dataset", "datasets", "cv", "folds", "n_neighbors", "pool_size", "pool_sizes",
}  # fmt: skip


def _make_choice_rule(choices: Collection[str]) -> Validator:
    return partial(validation.check_choice, choices=choices)


def _make_list_rule(rule: Validator) -> Validator:
    def check_list(name: str, values: Any) -> None:
        if not isinstance(values, list):
            raise InputError(f"{name} must be a list; got {values!r}.")
        for value in values:
            rule(f"Each of {name}", value)
        if not values or len(set(map(repr, values))) < len(values):
            raise InputError(f"{name} must be non-empty and unique; got {values!r}.")

    return check_list


def _check_effect(name: str, value: Any) -> None:
    if value != 0:
        validation.check_positive(name, value, high=100)


def _accept_any(name: str, value: Any) -> None:
    """Accept any value: a default of None does not determine a type."""


def _check_string(name: str, value: Any) -> None:
    if not isinstance(value, str):
        raise InputError(f"{name} must be a string; got {value!r}. Quote it.")


def _check_number(name: str, value: Any) -> None:
    if type(value) not in (int, float) or not math.isfinite(value):
        raise InputError(f"{name} must be a finite number; got {value!r}.")


def _check_panel_size(name: str, value: Any) -> None:
    if isinstance(value, str) and "-" in value:
        validation.parse_size_range(value, sys.maxsize)
    elif value != "auto":
        validation.check_integer(name, value, 1)


def _check_loadable_optimiser(name: str, value: Any) -> None:
    _check_string(name, value)
    try:
        if value:
            load_optimiser(value)
    except (InputError, OSError, ImportError) as error:
        raise InputError(f"{name}: {error}") from None


def _check_input_file(name: str, value: Any) -> None:
    """Accept what `read` does: a path, optionally with #PART. An empty one is unset."""
    _check_string(name, value)
    if value and not is_file(value):
        raise InputError(f"{name} must be an existing file; got {value!r}.")


def _check_input_data(name: str, value: Any) -> None:
    if not (isinstance(value, str) and is_file(value)):
        _check_benchmark_or_file(name, value)


def _check_optimiser(name: str, value: Any) -> None:
    """Accept a built-in name, FILE.py:Class or module:Class."""
    if isinstance(value, str) and ":" in value:
        _check_loadable_optimiser(name, value)
    else:
        validation.check_choice(name, value, [*OPTIMISERS, "FILE.py:Class"])


def _check_non_baseline(name: str, value: Any) -> None:
    if value in ("random", "random_sizes"):
        raise InputError(f"{name} must not be the random baseline; got {value!r}.")
    _check_optimiser(name, value)


def _check_benchmark_or_file(name: str, value: Any) -> None:
    if not (isinstance(value, str) and Path(value).is_file()):
        validation.check_choice(f"{name}, if not a file,", value, BENCHMARKS)


def _infer_rule(default: Any) -> Validator:
    """Return a rule that requires a value of the same type as `default`."""
    if isinstance(default, list):
        return _make_list_rule(_infer_rule(default[0]) if default else _check_string)
    if isinstance(default, bool):
        return validation.check_boolean
    if isinstance(default, int) and default >= 0:
        return require_min(0)  # a count or a seed
    if isinstance(default, int | float):
        return _check_number
    if isinstance(default, str):
        return _check_string
    return _accept_any


RULES: dict[str, Validator] = hybrid.VALIDATORS | {
    "counts": accept_none(validation.check_boolean),
    "method": _make_choice_rule(METHODS),
    "genes": _check_panel_size,
    "dataset": _make_choice_rule(BENCHMARKS),
    "datasets": _make_list_rule(_make_choice_rule(BENCHMARKS)),
    "sizes": _make_list_rule(require_min(1)),
    "pool_sizes": _make_list_rule(require_min(1)),
    "n_genes": require_min(1),
    "n_repeats": require_min(1),
    "long_budget": require_min(1),
    "n_runs": require_min(2),  # for a standard deviation
    "budget": require_min(1000),
    "filter": _make_choice_rule(FILTERS),
    "filters": _make_list_rule(_make_choice_rule(FILTERS)),
    "optimiser": _check_optimiser,
    "optimisers": _make_list_rule(_check_non_baseline),
    "weights": _make_list_rule(hybrid.VALIDATORS["accuracy_weight"]),
    "n_dims": require_min(2),
    "n_bits": require_min(3),
    "cv": accept_none(require_min(2)),
    "methods": _make_list_rule(_make_choice_rule(METHODS)),
    "n_cohorts": require_min(2),
    "effects": _make_list_rule(_check_effect),
    "folds": _make_list_rule(require_min(2)),
}
FILE_RULES: dict[str, Validator] = {
    "dataset": _check_benchmark_or_file,
    "datasets": _make_list_rule(_check_benchmark_or_file),
}
RULES_BY_SOURCE: dict[str, dict[str, Validator]] = {
    "beyond/league": {"entrant": _check_loadable_optimiser},
    "own_data": {
        "data": _check_input_data,
        "labels": _check_input_file,
        "annotation": _check_input_file,
    },
}


def read_defaults(notebook: NotebookNode) -> dict[str, Any]:
    """Return the literals of the cell tagged ``parameters``."""
    cells = [cell for cell in notebook.cells if has_tag(cell, "parameters")]
    return parse_literals("\n".join(cell.source for cell in cells))


def validate_values(
    source_name: str, defaults: dict[str, Any], values: dict[str, Any]
) -> dict[str, Any]:
    """Return `values` converted to the types of `defaults`, or raise InputError.

    A value may be command-line text, what papermill made of such text, or an object.
    """
    rules = RULES | FILE_RULES if _accepts_files(source_name) else RULES
    rules = rules | RULES_BY_SOURCE.get(source_name, {})
    converted, overrides = {}, {}
    try:
        for name, raw_value in values.items():
            if name not in defaults:
                raise InputError(f"Unknown parameter {name!r}.")
            default = defaults[name]
            value = converted[name] = _convert_value(name, raw_value, default)
            if repr(value) != repr(default):  # == would equate 1, 1.0 and True
                _choose_rule(rules, name, default)(name, value)
                overrides[name] = value
        if overrides:
            _check_joint_limits(defaults, overrides)
    except ValueError as error:
        valid_names = ", ".join(defaults) or "none"
        raise InputError(f"{error}\nValid parameters: {valid_names}.") from None
    return converted


def _accepts_files(source_name: str) -> bool:
    protocol_file = Path(source_name).with_name(paths.PROTOCOL_FILE)
    is_study = (paths.find_root(source_name) / protocol_file).is_file()
    return is_study or source_name in CUSTOM_DATA_SOURCES


def _choose_rule(rules: dict[str, Validator], name: str, default: Any) -> Validator:
    """Return the rule for `name`, unless the page uses that name for something else."""
    with suppress(KeyError, ValueError):
        rules[name](name, default)
        return rules[name]
    return _infer_rule(default)


def _convert_value(name: str, value: Any, default: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, os.PathLike):
        value = os.fspath(value)
    if type(value) is type(default) and value == default:
        return value
    if isinstance(default, str) and name not in RULES:
        # A column may be named 1 or "no", and papermill's -p converts digits.
        return str(value) if isinstance(value, int | float) else value
    if isinstance(value, str):
        return _parse_literal(value, isinstance(default, list))
    if isinstance(default, list):
        return list(value) if isinstance(value, list | tuple | range) else [value]
    return value


def _parse_literal(text: str, as_list: bool) -> Any:
    """Parse a Python or YAML literal; a list's quotes and brackets are optional."""
    if as_list:
        text = f"[{text.strip().strip('[]()')}]"
    with suppress(ValueError, SyntaxError, TypeError):
        return ast.literal_eval(text)
    with suppress(yaml.YAMLError):
        return yaml.safe_load(text)
    return [text] if as_list else text


def _check_joint_limits(defaults: dict[str, Any], overrides: dict[str, Any]) -> None:
    """Check budget, panel sizes, folds and n_neighbors against their joint limits."""
    values = defaults | overrides

    def get_values(*names: str) -> list[Any]:
        """Return the scalar or list values of parameters `names` as one flat list."""
        flat_values = []
        for value in map(values.get, names):
            if value is not None:
                flat_values += value if isinstance(value, list) else [value]
        return flat_values

    if "budget" in values and "population" in values:  # initialisation + 1 iteration
        validation.check_integer("budget", values["budget"], 3 * values["population"])
    pools = get_values("pool_size", "pool_sizes") or [fnro.SETTINGS["pool_size"]]

    def check_sizes(max_size: int) -> None:
        for size in get_values("sizes", "n_genes"):
            if size != "auto":
                validation.check_integer(
                    "Panel size (sizes, n_genes)", size, 1, max_size
                )

    check_sizes(min(pools))
    if DATA_DEPENDENT_NAMES.isdisjoint(overrides):  # reading descriptions takes seconds
        return
    # Skip unavailable default datasets ("not run"), unless no other is requested.
    requested = [
        name
        for name in map(str, get_values("dataset", "datasets"))
        if name in BENCHMARKS or Path(name).is_file()
    ]
    default_keys = [key for key in defaults.get("datasets", []) if key in BENCHMARKS]
    unavailable = set(default_keys) - set(filter_available_datasets(default_keys))
    datasets = [key for key in requested if key not in unavailable] or requested
    if not datasets:
        return
    for dataset in get_descriptions(datasets).itertuples():
        n_samples = dataset.n_samples
        check_sizes(dataset.n_genes_total)
        for n_folds in get_values("cv", "folds"):
            validation.check_integer("Fold count (cv, folds)", n_folds, 2, n_samples)
        for k in get_values("n_neighbors"):
            test_size = math.ceil(n_samples / (values.get("cv") or n_samples))
            validation.check_integer("n_neighbors", k, 1, n_samples - test_size)
