"""The tables of a comparison, as formatted data frames and as LaTeX."""

import re
import unicodedata
from collections.abc import Collection
from typing import Any, NamedTuple

import pandas as pd
from pylatexenc.latexencode import unicode_to_latex

from genepanel.app.comparison.result import ComparisonResult
from genepanel.app.comparison.statistics import compute_min_run_count
from genepanel.datasets import BENCHMARKS
from genepanel.report.formatting import (
    escape_control_characters,
    format_p_value,
    format_points,
)
from genepanel.report.output import TEMPLATES, create_finalizer

TABLE_NAMES = [
    "ranks",
    "fitness",
    "accuracy",
    "size",
    "wilcoxon",
    "held_out",
    "time",
    "held_out_tests",
    "pareto",
]
BENCHMARK_TITLES = {key: benchmark.title for key, benchmark in BENCHMARKS.items()}
VERDICTS = ["better", "unclear", "worse"]
# column: (title, scale factor, decimal places)
COLUMN_FORMATS = {
    "apparent_rank": ("Apparent rank", 1, 2),
    "held_out_rank": ("Held-out rank", 1, 2),
    "fitness": ("Fitness", 1, 5),
    "apparent_accuracy": ("Apparent accuracy (%)", 100, 2),
    "held_out_accuracy": ("Held-out accuracy (%)", 100, 2),
    "n_genes": ("Genes", 1, 1),
    "panel_size": ("Genes", 1, 1),
}
# Outside these Latin and Greek ranges, pylatexenc emits macros that need more packages.
_NOT_IN_BASE_LATEX = re.compile("[^ -~À-žΑ-ΡΣ-Ωα-ω–]|[ÐÞðþĄąĐđĘęĮįŉŊŋŲų]")


class Table(NamedTuple):
    """A captioned table of strings, whose index has one or two levels."""

    caption: str
    cells: pd.DataFrame
    bold: Collection[tuple[Any, str]] = ()  # the (row, column) keys of bold cells


def build_tables(result: ComparisonResult) -> dict[str, Table]:
    """Return the tables that apply to `result`, by name."""
    if result.method_column == "method":
        return _build_study_tables(result)
    tables = {
        "ranks": build_rank_table(result),
        "fitness": _summarise_runs(result, "fitness", "Fitness; lower is better"),
        "accuracy": _summarise_runs(
            result, "apparent_accuracy", "Apparent accuracy (%)"
        ),
        "size": _summarise_runs(result, "n_genes", "Genes selected"),
    }
    if len(result.ranked) > 1:
        tables["wilcoxon"] = _build_wilcoxon_table(result)
    if len(result.held_out):
        mean_values = _rename_datasets(
            100 * result.means("accuracy", held_out=True)
        ).round(2)
        tables["held_out"] = Table(
            "Held-out accuracy (%), with the filter and the search inside each fold.",
            _format_values(mean_values, 2),
            _find_row_maxima(mean_values),
        )
    median_seconds = result.runs.pivot_table(
        "seconds", "dataset", "optimiser", "median", sort=False
    )
    tables["time"] = Table(
        "Median processor seconds for one run, with the fitting of its schedule.",
        _format_values(_rename_datasets(median_seconds[result.ranked]), 3),
    )
    return tables


def _build_study_tables(result: ComparisonResult) -> dict[str, Table]:
    """Return the tables of a grid or estimator `result`, with a row per method."""
    tables = {"ranks": build_rank_table(result)}
    pareto_fronts = {"Apparent": result.pareto_front()}
    if len(result.held_out):
        pareto_fronts = {"Held-out": result.pareto_front(held_out=True)} | pareto_fronts
        mean_values = _rename_datasets(100 * result.means("accuracy", held_out=True))
        cells = _format_values(mean_values.T.loc[result.ranking().index], 2)
        tables["held_out"] = Table("Held-out accuracy (%) on each dataset.", cells)
    if len(result.held_out) and len(result.ranked) > 1:
        test_results = result.tests(held_out=True)
        gain_texts = test_results.gain.map(format_points)
        tables["held_out_tests"] = Table(
            f"Points of held-out accuracy above {result.ranked[0]}. Nadeau and "
            "Bengio's paired t-test over the folds, with Holm's p-value in brackets.",
            format_verdicts(
                test_results.assign(verdict=gain_texts + ", " + test_results.verdict)
            ).T,
        )
    if result.protocol is not None and len(
        test_results := result.tests(held_out=False)
    ):
        test_results["method"] += " against " + test_results.reference
        min_run_count = compute_min_run_count(len(test_results))
        warning = f" Significance needs {min_run_count} runs or more."
        tables["wilcoxon"] = Table(
            "Is each method's fitness better or worse than that of its reference? "
            "Wilcoxon's signed-rank test, with Holm's p-value in brackets."
            + (warning if result.runs.run.nunique() < min_run_count else ""),
            format_verdicts(test_results).T,
        )
    front_table = pd.concat(pareto_fronts, names=["front"]).reset_index()
    datasets = front_table.dataset.replace(get_titles(front_table.dataset))
    front_table = front_table.set_index([front_table.front + ", " + datasets, "method"])
    cells = pd.DataFrame(
        {
            "Genes": _format_values(front_table.n_genes, 1),
            "Accuracy (%)": _format_values(100 * front_table.accuracy, 2),
        }
    )
    return tables | {"pareto": Table("The methods on each Pareto front.", cells)}


def build_rank_table(result: ComparisonResult) -> Table:
    """Tabulate the apparent and held-out ranks and mean metrics in `result`."""
    ranking = result.ranking()
    cells = {
        title: _format_values(scale_factor * ranking[column], decimals)
        for column, (title, scale_factor, decimals) in COLUMN_FORMATS.items()
        if column in ranking
    }
    caption = (
        f"Means over the datasets. The {result.method_column}s are ranked on each, 1 "
        "being best, so a mean rank need not follow the mean fitness or accuracy. The "
        "apparent rank is by fitness, where lower is better."
    )
    if not result.has_one_objective:
        sort_key_label = "rank by held-out" if len(result.held_out) else "apparent"
        caption = f"Means over the datasets, in order of {sort_key_label} accuracy."
    return Table(caption, pd.DataFrame(cells))


def _summarise_runs(result: ComparisonResult, column: str, title: str) -> Table:
    _, scale_factor, decimals = COLUMN_FORMATS[column]
    summary = scale_factor * result.summary(column).set_axis(
        ["Mean", "SD", "Best"], axis=1
    )
    values = pd.concat(
        {key: summary.loc[key].T for key in result.runs.dataset.unique()}
    )
    values = _rename_datasets(values.round(decimals))
    mean_values = values.xs("Mean", level=1, drop_level=False)
    bold_cells = _find_row_maxima(
        mean_values if column == "apparent_accuracy" else -mean_values
    )
    caption = (
        f"{title}: the mean, standard deviation and best of "
        f"{result.runs.run.nunique()} runs. The best mean is in bold."
    )
    return Table(caption, _format_values(values, decimals), bold_cells)


def _build_wilcoxon_table(result: ComparisonResult) -> Table:
    test_results = result.tests()
    cells = format_verdicts(test_results)
    verdict_counts = pd.crosstab(test_results.optimiser, test_results.verdict)
    verdict_counts = verdict_counts.reindex(columns=VERDICTS, fill_value=0).astype(str)
    cells.loc[" / ".join(VERDICTS).capitalize()] = verdict_counts.agg(
        " / ".join, axis=1
    )
    caption = (
        f"Is each optimiser's fitness better or worse than that of {result.ranked[0]}? "
        "Wilcoxon's signed-rank test, with Holm's p-value in brackets."
    )
    return Table(caption, cells)


def format_verdicts(test_results: pd.DataFrame) -> pd.DataFrame:
    """Pivot `test_results` to dataset-by-method cells such as "worse (0.012)"."""
    method_column = test_results.columns[1]
    p_values = test_results.p.apply(format_p_value, format_spec=".3f")
    cells = test_results.assign(text=test_results.verdict + " (" + p_values + ")")
    table = cells.pivot(index="dataset", columns=method_column, values="text")
    table = table.loc[
        test_results.dataset.unique(), test_results[method_column].unique()
    ]
    return _rename_datasets(table).rename_axis(index=None, columns=None)


def get_titles(datasets: pd.Series | pd.Index) -> dict[str, str]:
    """Map benchmark keys to titles, omitting titles that occur in `datasets`."""
    return {
        key: title
        for key, title in BENCHMARK_TITLES.items()
        if title not in set(datasets)
    }


def _rename_datasets(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(index=get_titles(table.index.get_level_values(0)), level=0)


def _format_values(values: pd.DataFrame | pd.Series, decimals: int) -> pd.DataFrame:
    return values.map(lambda x: "–" if pd.isna(x) else f"{x:.{decimals}f}")


def _find_row_maxima(values: pd.DataFrame) -> set[tuple[Any, str]]:
    return {
        (key, c) for key, row in values.iterrows() for c in row.index[row == row.max()]
    }


def escape_latex(value: Any) -> str:
    r"""Return `value` as ASCII text, with LaTeX special characters escaped.

    >>> print(escape_latex("ERα_50% é 中"))
    ER\ensuremath{\alpha}\_50\% \'e {[}U+4E2D{]}
    """
    text = unicodedata.normalize("NFC", escape_control_characters(value))
    text = _NOT_IN_BASE_LATEX.sub(lambda match: f"[U+{ord(match[0]):04X}]", text)
    text = unicode_to_latex(text).replace("|", r"\textbar{}")
    # After \\, "[" and "*" would be its arguments. "`" would form ligatures.
    return re.sub(r"(?<!\\)[][*`]", r"{\g<0>}", text)


def render_latex_files(tables: dict[str, Table], methods: str) -> dict[str, str]:
    """Render each of `tables`, and a combined document, as LaTeX by file name."""
    delimiters = "<%", "%>", "<<", ">>", "<#", "#>"  # Jinja's defaults occur in LaTeX
    finalize = create_finalizer(escape_latex)
    latex_environment = TEMPLATES.overlay(
        *delimiters, trim_blocks=True, finalize=finalize
    )
    template = latex_environment.get_template("comparison/table.tex")
    files = {
        f"tables/{name}.tex": template.render(name=name, **table._asdict())
        for name, table in tables.items()
    }
    document_template = latex_environment.get_template("comparison/all.tex")
    return files | {
        "tables/all.tex": document_template.render(names=tables, methods=methods)
    }
