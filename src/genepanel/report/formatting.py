"""Format numbers and names, and escape users' text for terminals and spreadsheets."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import pandas as pd

from genepanel.datasets import BENCHMARKS, Dataset

type Formatter = Callable[[Any], str]

_CONTROL_CHARACTER = re.compile(
    "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
_FORMULA_PREFIX = re.compile(r"\s*[=@]|\s*[-+](?![\d.]*$)|[\t\r]")


def escape_control_characters(value: Any) -> str:
    r"""Return `value` as a string, with its control characters escaped.

    >>> print(escape_control_characters("a\x1b[2J"))
    a\x1b[2J
    """
    return _CONTROL_CHARACTER.sub(lambda match: ascii(match[0])[1:-1], str(value))


def to_csv(table: pd.DataFrame, digits: int = 6) -> str:
    """Return `table` as CSV, escaping strings that a spreadsheet would evaluate.

    >>> to_csv(pd.DataFrame({"call": ["=1+1", "-1"]}, pd.Index(["a", "b"], name="id")))
    "id,call\\na,'=1+1\\nb,-1\\n"
    """

    def escape_cell(value: Any) -> Any:
        if not isinstance(value, str):
            return value
        return escape_control_characters(
            f"'{value}" if _FORMULA_PREFIX.match(value) else value
        )

    escaped_table = table.map(escape_cell).rename(
        index=escape_cell, columns=escape_cell
    )
    return escaped_table.to_csv(lineterminator="\n", float_format=f"%.{digits}g")


def format_percent(fraction: float) -> str:
    """Format `fraction` as an integer percentage, never rounded to 0% or 100%.

    >>> [format_percent(fraction) for fraction in (0.954, 0.998, 1.0, 0.001)]
    ['95%', '>99%', '100%', '<1%']
    """
    if 0.995 <= fraction < 1 - 1e-9:
        return ">99%"
    return "<1%" if 1e-9 < fraction <= 0.005 else f"{fraction:.0%}"


def format_points(difference: float) -> str:
    """Format `difference`, a difference of fractions, in percentage points."""
    return f"{100 * difference:z.1f}".replace("-", "−")


def format_decimal(value: float) -> str:
    """Return `value` to two decimal places, never rounded up to 1.00."""
    if 0.995 <= value < 1 - 1e-9:
        return ">0.99"
    return f"{value:z.2f}".replace("-", "−")


def format_p_value(p_value: float, format_spec: str = ".2g") -> str:
    """Format `p_value` with `format_spec`, or as "<0.001"."""
    return "<0.001" if p_value < 0.001 else format(p_value, format_spec)


def format_estimate(
    estimate: tuple[float, float, float], formatter: Formatter = format_percent
) -> str:
    """Format `estimate` with `formatter`, with its confidence limits in parentheses.

    >>> format_estimate((0.9, 0.8, 0.95))
    '90% (80% to 95%)'
    """
    if pd.isna(estimate[0]):
        return "unknown"
    return "{} ({} to {})".format(*map(formatter, estimate))


def format_count(count: float, noun: str = "") -> str:
    """Format `count` with a pluralised `noun`: "1 gene" or "2,000 genes"."""
    text = f"{round(count, 1):,.10g}"
    return f"{text} {noun}{'' if count == 1 else 's'}" if noun else text


def listed(items: Iterable[Any], max_count: int | None = None) -> str:
    """Join `items` with commas and "and", truncating after `max_count`.

    >>> listed([2, 5, 10]), listed([2, 5, 10], max_count=1), listed([])
    ('2, 5 and 10', '2 and 2 more', 'none')
    """
    names = [str(item) for item in items] or ["none"]
    if max_count and len(names) > max_count:
        names[max_count:] = [f"{len(names) - max_count} more"]
    *first_names, last_name = names
    return f"{', '.join(first_names)} and {last_name}" if first_names else last_name


def format_table(
    table: pd.DataFrame, columns: Mapping[str, tuple[str, Formatter]]
) -> pd.DataFrame:
    """Format `table` as strings. `columns` maps each title to (key, formatter).

    A value is shown with its interval if the row has KEY_low and KEY_high.
    """

    def format_cell(row: dict[Any, Any], key: str, formatter: Formatter) -> str:
        if pd.isna(row.get(f"{key}_low")):
            return "" if pd.isna(row[key]) else formatter(row[key])
        estimate = row[key], row[f"{key}_low"], row[f"{key}_high"]
        return format_estimate(estimate, formatter)

    rows = [
        [format_cell(row, *column) for column in columns.values()]
        for row in table.to_dict("records")
    ]
    return pd.DataFrame(rows, table.index, list(columns))


def format_confusion(matrix: pd.DataFrame, names: dict[Any, str]) -> pd.DataFrame:
    """Format the confusion `matrix`; above 4 classes, list each class's errors."""
    if len(names) <= 4:
        return matrix.map(format_count).rename(columns=lambda c: f"Called {names[c]}")
    rows = []
    for label, row_counts in matrix.iterrows():
        error_counts = row_counts.drop(label).sort_values(
            ascending=False, kind="stable"
        )
        error_texts = [
            f"{names[c]} ({format_count(n)})" for c, n in error_counts.items() if n
        ]
        n_correct, n_total = (
            format_count(row_counts[label]),
            format_count(row_counts.sum()),
        )
        rows.append([f"{n_correct}\xa0of\xa0{n_total}", ", ".join(error_texts)])
    return pd.DataFrame(rows, matrix.index, ["Called rightly", "Mistaken for"])


def get_dataset_name(data: Dataset) -> str | None:
    """Return the benchmark title or source file name of `data`, or None."""
    if data.benchmark:
        return BENCHMARKS[data.benchmark].title
    return next(iter(data.sources), None)


def get_class_names(data: Dataset, labels: Iterable[Any]) -> dict[Any, str]:
    """Map `labels` to display names, decoding a benchmark's numeric class codes."""
    name_by_label = (data.benchmark and BENCHMARKS[data.benchmark].class_names) or {}
    return {label: name_by_label.get(label, str(label)) for label in labels}
