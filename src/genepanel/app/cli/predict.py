"""The ``predict``, ``adapt`` and ``rule`` commands, which load a saved panel."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from genepanel._utils.messages import InputError
from genepanel.app.cli import options

if TYPE_CHECKING:
    from genepanel.app.panel.panel import Panel
    from genepanel.datasets import Dataset


def _parse_assignments(texts: Sequence[str], value_pattern: str) -> dict[str, str]:
    """Parse `texts` such as ``A=1,B=2`` to a dict. A name may contain a comma."""
    text = ",".join(texts)
    matches = list(re.finditer(rf"\s*(.+?)\s*=\s*({value_pattern})\s*(?:,|$)", text))
    value_by_name = {match[1]: match[2] for match in matches}
    if "".join(match[0] for match in matches) != text or len(value_by_name) < len(
        matches
    ):
        raise click.BadParameter(
            f"expected NAME=VALUE pairs with unique names; got {text!r}."
        )
    return value_by_name


def _parse_class_proportions(text: str | None) -> str | dict[str, float] | None:
    if text in (None, "equal"):
        return text
    value_by_name = _parse_assignments(
        [text], r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
    )
    return {name: float(fraction) for name, fraction in value_by_name.items()}


GENE_COLUMNS_OPTION = click.option(
    "--gene-columns",
    metavar="GENE=NAME",
    multiple=True,
    callback=lambda _, __, texts: _parse_assignments(texts, ".+?"),
    help="The entry of DATA for a gene whose name repeats: TP53=TP53 for the first, "
    "or 'TP53=TP53#2' for the second; may be repeated.",
)


@click.command()
@click.argument("panel")
@click.argument("data")
@options.read_options
@options.ANNOTATION_OPTION
@GENE_COLUMNS_OPTION
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="A directory for a validation report. It needs the samples' labels.",
)
@click.option("--overwrite", is_flag=True, help="Replace an earlier report there.")
def predict(
    panel: str,
    data: str,
    gene_columns: dict[str, str],
    out: Path | None,
    overwrite: bool,
    **read_args: Any,
) -> None:
    """Predict each sample of DATA with a saved PANEL, as CSV on standard output.

    PANEL is a panel.json, or its directory. Given labels, it also scores the cohort. An
    outlier gets no prediction, and a cohort from another platform needs adapt first.
    With an annotation, a symbol is matched to its most expressed probe.
    """
    from genepanel.app.normalisation.normalisers import DistributionShiftError
    from genepanel.app.panel.drift import MIN_COHORT_SIZE
    from genepanel.app.panel.panel import get_panel_file
    from genepanel.app.panel.predict import CT_ERROR, MatchedSamples, predict_samples
    from genepanel.app.panel.version_1 import ADAPT_ERROR
    from genepanel.app.reading.read import hash_files
    from genepanel.report import validation
    from genepanel.report.formatting import to_csv

    saved_panel, dataset = _read_inputs(panel, data, **read_args)
    X, y = dataset.X, dataset.y
    advice_lines = _format_adapt_advice(
        panel, data, read_args, gene_columns, y is not None
    )
    if saved_panel.moments is None:
        advice_lines.append(ADAPT_ERROR)
    samples = MatchedSamples(saved_panel, X, dataset.symbols, gene_columns)
    try:
        if dataset.undetermined_word and not saved_panel.takes_ct:
            raise DistributionShiftError(CT_ERROR)
        result = predict_samples(samples)
    except DistributionShiftError as error:
        message_lines = [error.cause, *saved_panel.warnings]
        if y is not None:
            message_lines.append(validation.describe_auc(samples, y))
        raise click.ClickException(_join_lines(message_lines + advice_lines)) from None
    table = result.table.rename_axis("sample")

    message_lines = saved_panel.warnings + dataset.notes
    message_lines += validation.describe_table(saved_panel, result, y)
    message_lines += validation.describe_predictions(saved_panel, result)
    if y is not None:
        groups = validation.find_sample_groups(dataset)
        message_lines += validation.describe_accuracy(saved_panel, result, y, groups)
        table.insert(len(table.columns) - 1, "label", y)
    if len(X) >= MIN_COHORT_SIZE and table.prediction.isna().mean() > 1 / 2:
        message_lines += advice_lines
    if out is not None:
        input_paths = [get_panel_file(panel), read_args["annotation"]]
        dataset = replace(dataset, sources=hash_files(input_paths, dataset.sources))
        report_path = validation.write_validation(
            saved_panel, dataset, result, message_lines, out, overwrite
        )
        message_lines.append(f"The report is {report_path}")
    click.echo(to_csv(table).encode(), nl=False)
    if message_lines:
        click.echo(_join_lines(message_lines), err=True)


@click.command()
@click.argument("panel")
@click.argument("data")
@options.read_options
@options.VALUES_OPTION
@click.option(
    "--class-proportions",
    metavar="equal|A=0.3,B=0.7",
    callback=lambda _, __, text: _parse_class_proportions(text),
    help="The approximate fraction of each class among the unlabelled samples. "
    "Required, with --values, unless every class has a labelled sample.",
)
@options.REFERENCE_OPTION
@options.ANNOTATION_OPTION
@GENE_COLUMNS_OPTION
@click.option(
    "--out",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="A new file for the adapted panel.",
)
def adapt(
    panel: str,
    data: str,
    values: str | None,
    class_proportions: str | dict[str, float] | None,
    reference: tuple[str, ...],
    gene_columns: dict[str, str],
    out: Path,
    **read_args: Any,
) -> None:
    """Make a new panel from PANEL, for the platform or laboratory that measured DATA.

    Label about three samples of each class; the others may go without. With no labels,
    give --values and --class-proportions, and DATA must hold every class. None of its
    samples can then validate the new panel, which predicts later samples one by one.
    With an annotation, a symbol is permanently matched to its most expressed probe.
    """
    if out.exists():
        raise InputError(f"--out must be a new file; got {out}, which exists.")
    saved_panel, dataset = _read_inputs(
        panel, data, some_labels=True, include=reference, **read_args
    )
    dataset.check_undetermined(are_ct=values == "ct")
    new_panel = saved_panel.adapt(
        dataset.X,
        dataset.y,
        values,
        reference or None,
        class_proportions=class_proportions,
        annotation=dataset.symbols,
        gene_columns=gene_columns,
    )
    out.parent.mkdir(parents=True, exist_ok=True)
    new_panel.save(out)
    if notes := dataset.notes:
        click.echo(_join_lines(notes), err=True)
    rule_hint = f"For spreadsheet formulas: genepanel rule {shlex.quote(str(out))}"
    click.echo(
        _join_lines([*new_panel.notes, rule_hint, f"The adapted panel is {out}"])
    )


@click.command()
@click.argument("panel")
def rule(panel: str) -> None:
    """Print a saved or adapted PANEL as spreadsheet formulas, with its cut-off."""
    from genepanel.app.panel.panel import Panel

    click.echo(_join_lines(str(Panel.load(panel).rule()).split("\n")))


def _read_inputs(
    panel: str, data: str, annotation: str | None, **read_args: Any
) -> tuple[Panel, Dataset]:
    """Load the files `panel` and `data`, adding gene symbols from `annotation`."""
    from genepanel.app.panel.panel import Panel
    from genepanel.app.reading.read import add_symbols, read

    saved_panel = Panel.load(panel)
    gene_aliases = [*saved_panel.renamed_genes.values(), *saved_panel.symbols.values()]
    dataset = read(
        data, expected_genes=saved_panel.recorded_genes + gene_aliases, **read_args
    )
    if annotation is None:
        return saved_panel, dataset
    dataset, symbols = add_symbols(dataset, annotation, saved_panel.genes)
    return saved_panel.with_symbols(symbols), dataset


def _format_adapt_advice(
    panel: str,
    data: str,
    read_args: dict[str, Any],
    gene_columns: dict[str, str],
    has_labels: bool,
) -> list[str]:
    """Return lines that suggest the ``adapt`` command for `panel` and `data`."""
    # A name that starts with a dash would be taken for an option.
    input_paths = [
        f"./{name}" if name.startswith("-") else name for name in (panel, data)
    ]
    arguments = ["genepanel adapt", shlex.join(input_paths)]
    for name, values in read_args.items():
        option_values = values if isinstance(values, tuple) else [values]
        arguments += [
            options.as_flag(name, value) for value in option_values if value is not None
        ]
    arguments += [
        options.as_flag("gene_columns", "=".join(p)) for p in gene_columns.items()
    ]
    file_names = (f"adapted{f'-{n}' if n > 1 else ''}.json" for n in count(1))
    arguments.append(
        options.as_flag("out", next(n for n in file_names if not Path(n).exists()))
    )
    label_hint = (
        "No sample of that table can then be scored. To validate the panel, adapt it "
        "on a table of only about three samples of each class."
        if has_labels
        else "Add --labels for three samples of each class or, less safely, --values "
        "and --class-proportions."
    )
    return [
        "If these are the same kind of samples, measured elsewhere, adapt the panel:",
        f"  {' '.join(arguments)}",
        f"{label_hint} For a PCR or an assay of a few genes, add --values and "
        "--reference.",
    ]


def _join_lines(message_lines: list[str]) -> str:
    from genepanel.report.formatting import escape_control_characters

    return "\n".join(map(escape_control_characters, message_lines))
