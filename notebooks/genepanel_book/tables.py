"""Formatting of the tables that several pages show."""

from pathlib import Path
from string import Template

import pandas as pd
from IPython.display import HTML

from genepanel.report.style import NAMES, format_percent_value
from genepanel_book.studies.mpac import DECIMALS, summarise_metric
from genepanel_book.studies.mpac_claims import NOT_RUN

METRIC_NAMES = {
    "accuracy": "apparent accuracy",
    "f1": "F1",
    "fitness": "fitness",
    "mcc": "MCC",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "specificity": "specificity",
    "n_selected": "genes selected",
}
STATISTIC_NAMES = {"mean": "AVG", "std": "STD"}


def format_contrasts(contrast: pd.DataFrame) -> pd.DataFrame:
    """Format the result of `statistics.compare_levels`."""
    others = contrast[contrast.verdict != "baseline"]
    table = pd.DataFrame(
        {
            "Mean apparent accuracy (%)": contrast["mean"].map(format_percent_value),
            "Difference": others.difference.map(
                lambda difference: format_percent_value(difference, "+")
            ),
            "95% margin": "±" + others.margin.map(format_percent_value).astype(str),
            "Verdict": contrast.verdict,
        },
        index=contrast.index,
    )
    return table.fillna("").rename(index=NAMES).rename_axis(None)


def tabulate_mean_accuracy(
    runs: pd.DataFrame, rows: str | list[str], columns: str
) -> pd.DataFrame:
    """Tabulate the mean apparent accuracy in percent, in the order of the runs."""
    means = runs.pivot_table("apparent_accuracy", rows, columns, sort=False)
    table = means.map(format_percent_value).rename(index=NAMES, columns=NAMES)
    return table.rename_axis(columns=None)


def format_accuracy_and_size(accuracy: pd.Series, n_genes: pd.Series) -> pd.Series:
    """Format accuracy and panel size like the F-NRO paper's Table 8: "98.39 (22)"."""
    return (accuracy.map(format_percent_value) + " (" + n_genes.astype(str) + ")")[
        accuracy.notna()
    ]


def tabulate_mean_and_std(
    runs: pd.DataFrame, metric: str, datasets: list[str]
) -> pd.DataFrame:
    """Return each dataset's mean and standard deviation, in the MPAC paper's layout."""
    decimals = 2 if metric == "n_selected" else DECIMALS
    parts = {
        label: summarise_metric(runs, metric, statistic).map(
            lambda value: format_decimals(value, decimals)
        )
        for statistic, label in STATISTIC_NAMES.items()
    }
    table = pd.concat(parts).swaplevel()
    run_datasets, rows = set(runs.dataset), []
    for key in datasets:
        labels = list(parts) if key in run_datasets else [""]
        rows += [(key, label) for label in labels]
    table = table.reindex(rows).fillna(NOT_RUN).rename(index=NAMES)
    return table.rename_axis(index=[None, None], columns=None)


def format_decimals(value: float, decimals: int = DECIMALS) -> str:
    """Return a number as the MPAC paper prints it, or a dash if it is missing."""
    return "–" if pd.isna(value) else f"{value:.{decimals}f}"


def render_sortable_table(table: pd.DataFrame) -> HTML:
    """Return `table` as scrollable HTML that sorts on a click on a column header."""
    template = Path(__file__).with_name("sortable.html").read_text(encoding="utf-8")
    return HTML(
        Template(template).substitute(table=table.to_html(index=False, border=0))
    )
