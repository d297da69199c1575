"""Shared command-line options, and their formatting in error messages."""

import os
import shlex
from collections.abc import Callable
from itertools import count
from pathlib import Path
from typing import Any

import click

from genepanel._utils.messages import InputError

# Arguments that messages name, and that the running command may not declare so.
FLAG_ALIASES = {"folder": "--out", "ignore_column": "--ignore"}


def as_flag(name: str, value: Any) -> str:
    """Format the Python argument `name` and its `value` as a command-line option.

    >>> as_flag("genes_in", "rows"), as_flag("folder", None)
    ('--genes-in rows', '--out')
    """
    context = click.get_current_context(silent=True)
    parameters = context.command.params if context else []
    flag_by_name = {parameter.name: parameter.opts[0] for parameter in parameters}
    flag = (
        FLAG_ALIASES.get(name)
        or flag_by_name.get(name)
        or f"--{name.replace('_', '-')}"
    )
    if value is False:
        return flag.replace("--", "--no-")
    if value is None or value is True:
        return flag
    return f"{flag} {shlex.quote(str(value))}"


def pop_read_options(arguments: dict[str, Any]) -> dict[str, Any]:
    """Pop the keyword arguments of `read` from `arguments`, and return them."""
    parameter_names = ["labels", "target", "classes", "ignore", "genes_in", "decimal"]
    parameter_names += ["groups", "batch", "group_pattern", "annotation"]
    # Among probes or numbered genes, a reference such as ACTB looks like metadata.
    genes = arguments["include"] + arguments.pop("keep_gene")
    included_genes = [*genes, *arguments.get("reference", ())]
    return {name: arguments.pop(name) for name in parameter_names} | {
        "include": included_genes
    }


JOBS = click.option(
    "--jobs",
    type=click.IntRange(min=1),
    expose_value=False,
    # The environment carries the limit into the notebooks' kernels too.
    callback=lambda _, __, n: n and os.environ.update(GENEPANEL_JOBS=str(n)),
    help="The maximum number of cores.  [default: all]",
)


def _connect_scheduler(context: click.Context, _: Any, address: str | None) -> None:
    if address:
        try:
            from genepanel._utils.cluster import connect_cluster
        except ModuleNotFoundError:
            raise InputError(
                f"--scheduler {address} requires Dask, which is not installed. "
                'Run: pip install ".[cluster]"'
            ) from None
        context.with_resource(connect_cluster(address))


SCHEDULER = click.option(
    "--scheduler",
    metavar="ADDRESS",
    expose_value=False,
    callback=_connect_scheduler,
    help="Spread the work over this Dask cluster.",
)
COUNTS_OPTION = click.option(
    "--counts/--no-counts",
    "as_counts",
    default=None,
    help="Normalise as raw counts, or not.  [default: if they look so]",
)
SEED_OPTION = click.option(
    "--seed",
    "random_state",
    type=int,
    default=0,
    show_default=True,
    help="Fixes the folds, permutations and searches.",
)
JSON_OPTION = click.option(
    "--json", "as_json", is_flag=True, help="Print one JSON object, and nothing else."
)
ANNOTATION_OPTION = click.option(
    "--annotation", metavar="FILE", help="A table or .chip file of gene symbols."
)
VALUES_OPTION = click.option(
    "--values",
    type=click.Choice(["log", "linear", "counts", "ct"], case_sensitive=False),
    help="What the numbers are. Required for Ct and ΔCt, and to adapt without labels.",
)
REFERENCE_OPTION = click.option(
    "--reference",
    metavar="A,B",
    multiple=True,
    help="Normalise each sample to these stable genes; may be repeated.",
)

_READ_OPTIONS = [
    click.option(
        "--labels", metavar="FILE", help="A sample sheet, CLS file or series matrix."
    ),
    click.option(
        "--target", metavar="COLUMN", help="The column of classes, in either file."
    ),
    click.option(
        "--classes",
        metavar="A,B",
        multiple=True,
        help="Keep only these classes; may be repeated.",
    ),
    click.option(
        "--ignore",
        metavar="NAME",
        multiple=True,
        help="Leave out a column or row of DATA or a column of the sample sheet, or "
        "those that match a pattern such as 'HB*'; may be repeated.",
    ),
    click.option(
        "--genes-in",
        type=click.Choice(["rows", "columns"]),
        help="Needed only if the files do not show it.",
    ),
    click.option(
        "--decimal", type=click.Choice([".", ","]), help="The decimal mark; likewise."
    ),
]
_METADATA_OPTIONS = [
    click.option(
        "--include",
        metavar="GENES",
        multiple=True,
        help="As --keep-gene, and select also forces them into the panel.",
    ),
    click.option(
        "--keep-gene",
        metavar="GENES",
        multiple=True,
        help="Take these columns as genes, whatever their names and values suggest. "
        "Names, patterns or a file; may be repeated.",
    ),
    click.option(
        "--groups",
        metavar="COLUMN",
        help="Keep each patient of this column on one side of every split. Others are "
        "found from the data, unless this is 'none'.",
    ),
    click.option(
        "--batch",
        metavar="COLUMN",
        help="Show the signal within each batch of this column. Other batches, and "
        "differences in depth, are found from the data, unless this is 'none'.",
    ),
    click.option(
        "--group-pattern",
        metavar="REGEX",
        help="Take the group from the first parentheses, as in '(.*)[AB]$'.",
    ),
    ANNOTATION_OPTION,
]

_OUTPUT_OPTIONS = [
    click.option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="The output directory.  [default: a new one]",
    ),
    click.option(
        "--overwrite", is_flag=True, help="Replace earlier results in that directory."
    ),
]


def choose_output_directory() -> Path:
    """Return the first path ``genepanel-results-N`` that does not exist."""
    candidate_paths = (Path(f"genepanel-results-{number}") for number in count(1))
    return next(path for path in candidate_paths if not path.exists())


def _combine_options(options: list[Any]) -> Callable[[Any], Any]:
    def apply_options(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return apply_options


read_options, metadata_options = (
    _combine_options(_READ_OPTIONS),
    _combine_options(_METADATA_OPTIONS),
)
output_options = _combine_options(_OUTPUT_OPTIONS)
