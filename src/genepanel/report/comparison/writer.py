"""Write a comparison's report directory and terminal summary."""

from pathlib import Path

from genepanel._utils.messages import format_option
from genepanel.app.comparison.grid import format_value
from genepanel.app.comparison.result import ComparisonResult
from genepanel.app.comparison.runner import STALLED
from genepanel.app.comparison.statistics import (
    SIGNIFICANCE_LEVEL,
    Ranking,
    compute_min_run_count,
)
from genepanel.app.comparison.trials import N_HELD_OUT_FOLDS
from genepanel.report import output
from genepanel.report.comparison import figures, tables
from genepanel.report.comparison.grid_figures import get_grid_figure_factories
from genepanel.report.formatting import escape_control_characters, format_count, listed
from genepanel.search.loop import TRANSFER_RANGE

MAX_ROWS = 12  # of a table of methods; the others are folded
FILES = [
    *output.list_report_files(["runs", "held_out"], figures.FIGURE_NAMES),
    *(f"tables/{name}.tex" for name in [*tables.TABLE_NAMES, "all"]),
]


def write_comparison(
    result: ComparisonResult, directory: Path, overwrite: bool = False
) -> Path:
    """Write the report of `result` to `directory`; return the HTML path."""
    gene_lists = result.runs.genes.map("; ".join, na_action="ignore")
    runs = result.runs.drop(columns="history", errors="ignore").assign(genes=gene_lists)
    csv_tables = {"runs": runs.set_index("dataset")}
    if len(result.held_out):
        csv_tables["held_out"] = result.held_out.set_index("dataset")
    summary_tables, methods_paragraph = (
        tables.build_tables(result),
        render_methods(result),
    )
    context = {
        "result": result,
        "summaries": summary_tables,
        "findings": describe_findings(result),
        "failures": describe_failures(result),
        "methods": methods_paragraph,
        "significance_level": SIGNIFICANCE_LEVEL,
        "max_curves": figures.MAX_CURVES,
        "max_rows": MAX_ROWS,
    }
    template, figure_factories = (
        "comparison/report.html",
        figures.get_figure_factories(result),
    )
    if result.method_column == "method":
        template = "comparison/study.html"
        figure_factories |= get_grid_figure_factories(result)
    return output.write_report(
        output.OutputDirectory(directory, FILES, overwrite),
        template,
        csv_tables,
        figure_factories,
        context,
        input_hashes=[h for p in result.problems for h in p.sources.values()],
        extra_files=tables.render_latex_files(summary_tables, methods_paragraph),
        csv_digits=12,  # enough to reproduce the rank tests, ties included
    )


def render_methods(result: ComparisonResult) -> str:
    """Render the Methods paragraph that describes `result`, for a paper."""
    return output.render_paragraph(
        "comparison/methods.txt",
        result=result,
        titles=tables.BENCHMARK_TITLES,
        format_value=format_value,
        fold_count=N_HELD_OUT_FOLDS,
        transfer_range=TRANSFER_RANGE,
        significance_level=SIGNIFICANCE_LEVEL,
    )


def format_summary(result: ComparisonResult) -> str:
    """Format the findings, rank table and failures of `result` for the terminal."""
    cells = tables.build_rank_table(result).cells.rename(
        index=escape_control_characters
    )
    rank_lines = cells.rename_axis(None).to_string().splitlines()
    if result.grid and len(cells) > MAX_ROWS:
        rank_lines[MAX_ROWS + 1 :] = [f"The report has {len(cells) - MAX_ROWS} more."]
    lines = [
        *describe_findings(result),
        "",
        *rank_lines,
        "",
        *describe_failures(result),
    ]
    return "\n".join(map(escape_control_characters, lines)).strip()


def describe_findings(result: ComparisonResult) -> list[str]:
    """Describe the first method's rank in `result`, and its significance tests."""
    first_method, ranked_count = result.ranked[0], len(result.ranked)
    if len(result.methods) == 1:
        return [f"{first_method} is the only method, so there is nothing to compare."]
    if ranked_count == 1:
        return [
            f"Only {first_method} finished its runs, so there is nothing to compare."
        ]
    if result.method_column == "method":
        return _describe_study(result)
    rank_text = (
        f"{_format_rank(result.friedman(), first_method)} of {ranked_count} by fitness"
    )
    rank_text += ", which rests on apparent accuracy"
    if len(result.held_out):
        held_out_rank = _format_rank(result.friedman(held_out=True), first_method)
        rank_text += f", and {held_out_rank} by held-out accuracy"
    sentences, test_results = [f"{first_method} ranks {rank_text}."], result.tests()

    if result.runs.run.nunique() < (
        min_runs := compute_min_run_count(len(test_results))
    ):
        sentences.append(_describe_too_few_runs(min_runs))
    elif first_method != result.baseline:
        verdicts = test_results.verdict[test_results.optimiser == result.baseline]
        sentences.append(
            f"Its fitness is significantly better than random search's on "
            f"{sum(verdicts == 'worse')} of {format_count(len(verdicts), 'dataset')}, "
            f"and worse on {sum(verdicts == 'better')}."
        )
    return sentences


def _describe_study(result: ComparisonResult) -> list[str]:
    """Describe the top-ranked method of `result`, and the significance tests."""
    ranking = result.ranking()
    metric_name = "fitness" if result.has_one_objective else "held-out accuracy"
    sentences = []
    if result.has_one_objective or len(result.held_out):
        ranks = ranking.filter(like="_rank").iloc[:, 0]
        best_methods = ranking.index[ranks == ranks.iloc[0]]
        verb_phrase = "ranks first" if len(best_methods) == 1 else "rank joint first"
        sentences.append(
            f"{listed(best_methods, 3)} {verb_phrase} of {len(ranking)} methods by "
            f"{metric_name}."
        )
        sentences.append(_describe_tests(result))
    else:
        sentences.append(
            "The grid changes the objective, so only held-out accuracy can rank these "
            f"methods: give {format_option('held_out_repeats', 1)} or more."
        )
    if len(result.held_out) and len(ranking) > 2:
        sentences.append("The best of many held-out accuracies is itself optimistic.")
    return sentences


def _describe_tests(result: ComparisonResult) -> str:
    """Return a sentence that counts the significant tests of `result`."""
    test_results, test_description = result.tests(), f"against {result.ranked[0]}"
    if result.has_one_objective:
        test_description = "of fitness"
        if result.runs.run.nunique() < (
            min_runs := compute_min_run_count(len(test_results))
        ):
            return _describe_too_few_runs(min_runs)
    significant_count = sum(test_results.verdict != "unclear")
    n_tests = len(test_results)
    return f"Significant tests {test_description}: {significant_count} of {n_tests}."


def _describe_too_few_runs(min_run_count: int) -> str:
    option = format_option("n_runs", min_run_count)
    return f"With so few runs, no test can be significant: give at least {option}."


def describe_failures(result: ComparisonResult) -> list[str]:
    """Return a message per method and failure status in `result`."""
    timeout_hint = f" If it is only slow, raise {format_option('stall_seconds')}."
    return [
        f"{name} {status} in {format_count(row.runs, 'run')}"
        f"{'' if name in result.ranked else ', and is not ranked'}. {row.message}"
        f"{timeout_hint if status == STALLED else ''}"
        for (name, status), row in result.troubles().iterrows()
    ]


def _format_rank(ranking: Ranking, name: str) -> str:
    """Format the rank of `name` in `ranking` as an ordinal: "2nd" or "joint 1st"."""
    ranks = ranking.ranks
    prefix = "joint " if (ranks == ranks[name]).sum() > 1 else ""
    rank = (ranks < ranks[name]).sum() + 1
    suffix = {1: "st", 2: "nd", 3: "rd"}.get(rank % 10, "th")
    return f"{prefix}{rank}{'th' if 10 < rank % 100 < 14 else suffix}"
