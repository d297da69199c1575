"""The plot theme, display names and text helpers that the notebooks share."""

from typing import Any

import pandas as pd
import seaborn as sns
from IPython.display import Markdown, display

from genepanel.app.selection.methods import METHODS
from genepanel.datasets import BENCHMARKS
from genepanel.report import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from genepanel.report.formatting import listed

__all__ = [
    "BLUE",
    "COLOURS",
    "GREEN",
    "GREY",
    "MARKERS",
    "NAMES",
    "ORANGE",
    "PINK",
    "RED",
    "SKY",
    "apply_display_names",
    "format_percent_value",
    "listed",
    "say",
    "use_style",
]  # fmt: skip

# key: (name, colour, marker)
_STYLES = {
    "f_score": ("F-score", BLUE, "o"),
    "f_score_printed": ("F-score (Eq. 4)", SKY, "v"),
    "mutual_info_classif": ("Information gain", ORANGE, "s"),
    "information_gain": ("Information gain (3 states)", RED, "X"),
    "relieff_5": ("ReliefF", GREEN, "^"),
    "relieff": ("ReliefF (10 neighbours)", GREY, "P"),
    "mrmr": ("mRMR", PINK, "D"),
    "rmrmr": ("rMRMR", "black", "*"),
    "chi_square": ("Chi-square", "#8C564B", "<"),
    "kullback_leibler": ("Kullback-Leibler", "#6A3D9A", ">"),
    "nro": ("NRO as coded", BLUE, "o"),
    "nro_printed": ("NRO as printed", ORANGE, "s"),
    "gnr": ("GNR", GREEN, "^"),
    "random": ("Random search", GREY, "X"),
    "random_sizes": ("Random", GREY, "X"),
    "local": ("Local search", "#6A3D9A", ">"),
    "mpa": ("MPA", "black", "o"),
    "aoa": ("AOA", ORANGE, "s"),
    "bat": ("BAT", GREEN, "^"),
    "eo": ("EO", RED, "D"),
    "gwo": ("GWO", PINK, "v"),
    "pso": ("PSO", SKY, "P"),
    "wso": ("WSO", BLUE, "*"),
    "fnro": (METHODS["fnro"].title, BLUE, "o"),
    "mpac": (METHODS["mpac"].title, "black", "o"),
    "smallest": (METHODS["smallest"].title, SKY, "v"),
    "random_search": (METHODS["random_search"].title, GREY, "X"),
    "top_f": (METHODS["top_f"].title, BLUE, "o"),
    "mrmr_f": (METHODS["mrmr_f"].title, PINK, "D"),
    "svm_rfe": (METHODS["svm_rfe"].title, GREEN, "^"),
    "l1_logistic": (METHODS["l1_logistic"].title, ORANGE, "s"),
    "panel": (METHODS["panel"].title, RED, "*"),
}
COLOURS = {name: colour for name, colour, _ in _STYLES.values()}
MARKERS = {name: marker for name, _, marker in _STYLES.values()}


class _DisplayNames(dict[str, str]):
    def __missing__(self, key: str) -> str:
        return key  # a user's file or optimiser


NAMES = _DisplayNames({key: name for key, (name, _, _) in _STYLES.items()})
NAMES |= {key: benchmark.title for key, benchmark in BENCHMARKS.items()}


def use_style() -> None:
    """Set the plot theme, and disable table truncation, so nbval checks every cell."""
    sns.set_theme(context="notebook", style="ticks", palette="colorblind")
    sns.set_style("ticks", {"axes.spines.top": False, "axes.spines.right": False})
    for option_name in ("max_rows", "max_columns", "max_colwidth"):
        pd.set_option(f"display.{option_name}", None)
    pd.set_option("display.width", 200)


def apply_display_names(table: pd.DataFrame) -> pd.DataFrame:
    """Return `table` with display names for dataset, filter and optimiser keys."""
    columns = table.columns.intersection(["dataset", "filter", "optimiser"])
    return table.assign(**{column: table[column].map(NAMES) for column in columns})


def say(text: str) -> None:
    """Display `text` as Markdown, for prose that depends on computed values."""
    display(Markdown(text))


def format_percent_value(fraction: Any, sign: str = "") -> str:
    """Format `fraction` as a percentage with two decimals, as in the papers."""
    return "–" if pd.isna(fraction) else f"{round(100 * fraction, 2) + 0.0:{sign}.2f}"
