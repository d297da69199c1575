"""The ``compare`` command."""

import ast
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from genepanel._utils.messages import InputError
from genepanel.app.cli import options

VALUE_OPTION_NAMES = "values", "reference", "as_counts"
GRID_ALIASES = {"genes": "n_genes", "classifier": "evaluator"}
CONSTANT_BY_NAME = {"none": None, "true": True, "false": False}


@click.command()
@click.option(
    "--optimiser",
    "optimisers",
    metavar="NAME|FILE.py:Class|module:Class",
    multiple=True,
    help="Repeat it for each optimiser; the tests are against the first. Parameters "
    "and crossover follow the name, as in 'pso(MAX_SPEED=0.2)+crossover'.",
)
@click.option(
    "--estimator",
    "estimators",
    metavar="FILE.py:NAME|module:Class",
    multiple=True,
    help="A whole method, such as 'genepanel:FNRO(n_genes=3)' or a pipeline in a file; "
    "may be repeated. The ranking is then by held-out accuracy.",
)
@click.option(
    "--grid",
    metavar="KEY=A,B",
    multiple=True,
    help="Run every combination of these values; may be repeated. KEY is a setting as "
    "in Python (filter, evaluator, n_genes, pool_size, population, transfer...), an "
    "optimiser's constant or an estimator's parameter.",
)
@click.option(
    "--data",
    metavar="DATA",
    multiple=True,
    required=True,
    help="A benchmark's key or a file; may be repeated.",
)
@click.option(
    "--runs",
    "n_runs",
    type=int,
    help="On each dataset.  [default: 30; 1 for estimators]",
)
@click.option(
    "--budget", type=int, default=3000, show_default=True, help="Evaluations in a run."
)
@click.option("--population", type=int, default=30, show_default=True, help="Agents.")
@click.option(
    "--protocol",
    type=click.Choice(["mpac", "fnro"]),
    default="mpac",
    show_default=True,
    help="Whose filter, pool, classifier and folds to use.",
)
@click.option(
    "--genes",
    "n_genes",
    metavar="K|auto",
    help="The panel's size.  [default: auto for mpac, 5 for fnro]",
)
@click.option("--filter", metavar="NAME", help="In place of the protocol's.")
@click.option("--pool-size", type=int, help="Likewise.")
@click.option(
    "--evaluator",
    metavar="svm|knn|module:Class",
    help="Likewise. Any scikit-learn classifier will do, but is far slower.",
)
@click.option(
    "--transfer",
    metavar="NAME",
    help="How a position becomes a panel of free size: threshold, mirrored, "
    "s1 to s4, or v1 to v4.  [default: threshold]",
)
@click.option(
    "--held-out-repeats",
    type=int,
    help="Of five-fold cross-validation around the whole method; may be 0.  "
    "[default: 1; 5 for estimators]",
)
@options.SEED_OPTION
@click.option(
    "--stall-seconds",
    type=float,
    help="Withdraw an optimiser that requests no fitness for so long.  [default: 20]",
)
@options.read_options
@options.metadata_options
@options.VALUES_OPTION
@options.REFERENCE_OPTION
@options.COUNTS_OPTION
@options.JOBS
@options.SCHEDULER
@options.output_options
def compare(
    optimisers: tuple[str, ...],
    estimators: tuple[str, ...],
    grid: tuple[str, ...],
    data: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    **arguments: Any,
) -> None:
    """Compare optimisers, settings or estimators; write a paper's tables and figures.

    Optimisers get an equal budget, and random search takes part. After an
    interruption, the same command resumes.
    The options for reading apply to every file.
    """
    from genepanel.app.comparison.compare import compare
    from genepanel.app.reading.read import read
    from genepanel.datasets import BENCHMARKS
    from genepanel.report.comparison import writer
    from genepanel.report.output import OutputDirectory

    if not (optimisers or estimators):
        raise click.UsageError(
            "compare requires at least one --optimiser or --estimator; got none."
        )
    output_path = out or options.choose_output_directory()
    output_directory = OutputDirectory(output_path, writer.FILES, overwrite)
    output_directory.check_writable()
    read_options = options.pop_read_options(arguments)
    del arguments["include"]  # only `read` takes it
    file_options = read_options | {k: arguments[k] for k in VALUE_OPTION_NAMES}
    unused_flags = [
        options.as_flag(name, False if value is False else None)
        for name, value in file_options.items()
        if value or value is False
    ]
    if unused_flags and all(source in BENCHMARKS for source in data):
        raise InputError(
            f"{', '.join(unused_flags)} can apply to a file only; got only benchmarks "
            f"for --data: {', '.join(data)}."
        )

    arguments = {name: value for name, value in arguments.items() if value is not None}
    for name in arguments.keys() & {"n_genes", "evaluator"}:
        arguments[name] = _parse_value(name, arguments[name])
    methods = _load_methods(estimators, optimisers) if estimators else list(optimisers)
    param_grid = _parse_grid(grid, bool(estimators))
    dataset_by_path = {
        path: read(path, **read_options) for path in data if path not in BENCHMARKS
    }
    output_directory.check_writable(
        [h for file in dataset_by_path.values() for h in file.sources.values()]
    )
    datasets = {
        _get_dataset_name(name, data): dataset_by_path.get(name, name) for name in data
    }
    result = compare(methods, datasets, param_grid=param_grid, **arguments)
    report_path = result.write(out or options.choose_output_directory(), overwrite)
    click.echo(f"{writer.format_summary(result)}\n\nThe report is {report_path}")


def _get_dataset_name(source: str, sources: tuple[str, ...]) -> str:
    """Return the base name of `source`, or its path if not unique in `sources`."""
    base_names = [Path(other_source).name for other_source in sources]
    return source if base_names.count(Path(source).name) > 1 else Path(source).name


def _load_methods(
    estimators: Sequence[str], optimisers: Sequence[str]
) -> dict[str, Any]:
    """Return the loaded `estimators` and the `optimisers`, keyed by display name."""
    from genepanel.search.loading import get_display_name

    methods = {method_spec: _load_estimator(method_spec) for method_spec in estimators}
    for method_spec, estimator in methods.items():
        if not hasattr(estimator, "get_params"):
            raise InputError(
                "--estimator must name an estimator, with a get_params method; "
                f"got {method_spec}, which is {estimator!r}."
            )
    methods |= {method_spec: method_spec for method_spec in optimisers}
    display_names = [get_display_name(method_spec) for method_spec in methods]
    is_unique = len(set(display_names)) == len(display_names)
    return (
        dict(zip(display_names, methods.values(), strict=True))
        if is_unique
        else methods
    )


def _parse_grid(options: tuple[str, ...], has_estimators: bool) -> dict[str, list[Any]]:
    """Parse the ``--grid`` strings in `options` into a `param_grid` dict.

    >>> _parse_grid(("pool-size=50, 100", "genes=2,auto", "genes=3"), False)
    {'pool_size': [50, 100], 'n_genes': [2, None, 3]}
    """
    grid: dict[str, list[Any]] = {}
    for option in options:
        key, _, text = option.partition("=")
        value_strings = [
            value_string.strip() for value_string in re.split(r",(?![^()]*\))", text)
        ]
        is_range = any(
            re.fullmatch(r"[\d.]+(:[\d.]+)+", value_string)
            for value_string in value_strings
        )
        if is_range or not (key.strip() and all(value_strings)):
            raise InputError(f"--grid must be KEY=VALUE,VALUE; got {option!r}.")
        key = key.strip().replace("-", "_")
        key = GRID_ALIASES.get(key, key)
        # An estimator validates its parameters itself, and may take "auto" or a range.
        values = [
            _parse_value("" if has_estimators else key, value_string)
            for value_string in value_strings
        ]
        grid.setdefault(key, []).extend(values)
    return grid


def _parse_value(name: str, text: str) -> Any:
    """Parse `text`, the value of setting `name`, to a literal or a loaded object."""
    if name == "n_genes" and not text.isdecimal():
        if text.lower() not in ("auto", "none"):
            raise InputError(f"n_genes must be an integer or 'auto'; got {text!r}.")
        return None
    if ":" in text:
        return _load_estimator(text)
    with suppress(SyntaxError, ValueError):
        return ast.literal_eval(text)
    return CONSTANT_BY_NAME.get(text.lower(), text)


def _load_estimator(description: str) -> Any:
    """Load the object named by `description`, instantiating it if it is a class."""
    from genepanel.search.loading import load_object

    if ":" not in description:
        raise InputError(
            "--estimator must be FILE.py:NAME or module:Class, such as "
            f"genepanel:FNRO; got {description!r}."
        )
    loaded_object, arguments = load_object(description)
    if not (isinstance(loaded_object, type) or description.endswith(")")):
        return loaded_object
    try:
        return loaded_object(**arguments)
    except TypeError as error:
        raise InputError(
            f"Invalid constructor arguments in {description!r}: {error}"
        ) from None
