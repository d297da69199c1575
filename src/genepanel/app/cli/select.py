"""The ``inspect`` and ``select`` commands."""

import json
from itertools import chain
from pathlib import Path
from typing import Any

import click

from genepanel.app.cli import options
from genepanel.app.selection.methods import DEFAULT_METHOD, METHODS


def _print_progress(text: str) -> None:
    from genepanel.report.formatting import escape_control_characters

    click.echo(escape_control_characters(text), err=True)


@click.command()
@click.argument("data")
@options.read_options
@options.metadata_options
@options.JSON_OPTION
def inspect(data: str, as_json: bool, **arguments: Any) -> None:
    """Show how DATA, a file or a benchmark's key, is read."""
    from genepanel.app.reading.read import read
    from genepanel.report.inspection import format_summary, summarise_dataset

    dataset = read(data, **options.pop_read_options(arguments))
    click.echo(
        json.dumps(summarise_dataset(dataset)) if as_json else format_summary(dataset)
    )


@click.command()
@click.argument("data")
@options.read_options
@options.metadata_options
@click.option(
    "--genes",
    "n_genes",
    metavar="K|LOW-HIGH|auto",
    default="auto",
    show_default=True,
    help="The panel's size, or a range to choose it from, such as 5-10.",
)
@click.option(
    "--method",
    "methods",
    metavar="NAME",
    multiple=True,
    default=[DEFAULT_METHOD],
    show_default=True,
    help=(
        f"One of {', '.join(METHODS)}. Repeat it to compare methods on the same folds."
    ),
)
@click.option(
    "--exclude",
    metavar="GENES",
    multiple=True,
    help="Keep these out of the panel, though they count in normalising. "
    "Given as for --keep-gene.",
)
@click.option(
    "--candidates",
    metavar="GENES",
    multiple=True,
    help="Choose only among these: as for --keep-gene, or another platform's table.",
)
@options.VALUES_OPTION
@options.REFERENCE_OPTION
@click.option(
    "--positive", metavar="CLASS", help="Of two classes, the one to be detected."
)
@click.option(
    "--sensitivity",
    type=float,
    metavar="0.95",
    help="Give the panel a cut-off that detects this fraction of the positive class.",
)
@click.option(
    "--covariates",
    metavar="A,B",
    multiple=True,
    help="Clinical columns: measure what the genes add to them.",
)
@options.COUNTS_OPTION
@click.option(
    "--repeats",
    "n_repeats",
    type=click.IntRange(min=1),
    help="Of the cross-validation.  [default: 5; 2 if slow]",
)
@click.option(
    "--permutations",
    "n_permutations",
    type=click.IntRange(min=0),
    help="Of the labels.  [default: 99; fewer if slow]",
)
@options.SEED_OPTION
@options.JOBS
@options.SCHEDULER
@options.output_options
@options.JSON_OPTION
def select(
    data: str,
    n_genes: str,
    methods: tuple[str, ...],
    out: Path | None,
    overwrite: bool,
    as_json: bool,
    **arguments: Any,
) -> None:
    """Choose a panel from DATA, measure it on held-out samples, and write a report."""
    from genepanel._utils.parallel import get_worker_count
    from genepanel.app.reading.gene_index import is_file
    from genepanel.app.reading.read import hash_files, read
    from genepanel.app.selection.select import select
    from genepanel.report.output import OutputDirectory
    from genepanel.report.selection import writer

    output_path = out or options.choose_output_directory()
    output_directory = OutputDirectory(output_path, writer.FILES, overwrite)
    output_directory.check_writable()
    read_options = options.pop_read_options(arguments)
    dataset = read(data, **read_options)
    gene_lists = read_options["include"], arguments["exclude"], arguments["candidates"]
    gene_list_paths = list(filter(is_file, chain(*gene_lists)))
    output_directory.check_writable(
        [*dataset.sources.values(), *hash_files(gene_list_paths).values()]
    )
    arguments["candidates"] = arguments["candidates"] or None
    selection = select(
        dataset,
        [name.strip().lower() for names in methods for name in names.split(",")],
        int(n_genes) if n_genes.isdecimal() else n_genes.lower(),
        n_jobs=get_worker_count(),
        tell=_print_progress,
        **arguments,
    )
    out = out or options.choose_output_directory()  # the first may be taken now
    report_path = writer.write_results(selection, out, overwrite)
    if as_json:
        click.echo(json.dumps(writer.to_record(selection) | {"out": str(out)}))
    else:
        click.echo(f"\n{writer.format_summary(selection)}\nThe report is {report_path}")
