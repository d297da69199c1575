"""Detect a second table or header in a text file, from the structure of its rows."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io.numerals import is_number
from genepanel.app.io.table import RawTable

MAX_CANDIDATES = 20  # rows that are tested as a second header
MIN_ROWS = 5  # on each side of a row of names; fewer can be metadata
MIN_TABLE_ROWS = 4  # of numbers, for a block above the header to be a table


def describe_tables(*headers: list[str]) -> str:
    """Return the error message for a file with two tables, given their `headers`."""
    first_names, second_names = (format_names(filter(None, h), 4) for h in headers)
    return (
        f"expected one table; got two tables, with headers {first_names or 'none'}; "
        f"and {second_names or 'none'}. Save each in a separate file or sheet."
    )


def check_preamble(rows: list[list[str]], header: list[str]) -> None:
    """Raise InputError if the `rows` above `header` contain a numeric table."""
    is_numeric = [sum(map(is_number, row)) >= 2 for row in rows]
    for i in range(len(rows) - MIN_TABLE_ROWS):
        if all(is_numeric[i + 1 : i + 1 + MIN_TABLE_ROWS]):
            raise InputError(describe_tables(rows[i], header))


def find_repeated_headers(table: RawTable) -> list[int]:
    """Return the indices of duplicate header rows in `table`; raise if reordered."""
    header, header_names = table.header, set(table.header)
    string_by_row = table.strings.get(len(header[:9]) - 1, table.strings.get(0, {}))
    header_rows = []
    for row, string in string_by_row.items():
        if string not in header_names or table.get_cell(row, 0) != header[0]:
            continue
        moved_columns = [
            j for j, c in table.strings.items() if c.get(row) not in (None, header[j])
        ]
        if not moved_columns:
            header_rows.append(row)
        elif np.isfinite(table.values[:row]).any():
            j = min(moved_columns)
            raise InputError(
                f"a second header has {table.get_cell(row, j)!r} where the first has "
                f"{header[j]!r}. Both must have the same columns, in the same order."
            )
    return header_rows


def find_second_header(rows: Iterable[list[str]]) -> list[str] | None:
    """Return the first non-numeric row of `rows` above data rows of equal width."""
    for _, same_width_rows in groupby(rows, len):
        header, *body_rows = same_width_rows
        if len(header) > 1 and not any(map(is_number, header)):
            # Without numbers, a few lines of prose are a footer.
            is_list = sum(" " not in row[0] for row in body_rows) >= MIN_ROWS
            if is_list or any(is_number(cell) for row in body_rows for cell in row):
                return header
    return None


def drop_second_table(table: RawTable) -> RawTable:
    """Truncate `table` at the start of a second table, if any, and set `second_header`.

    A repeated header above further genes or samples starts no second table.
    """
    has_number = np.isfinite(table.values).any(axis=1)
    numeric_rows = np.flatnonzero(has_number)
    if len(numeric_rows) < 2:
        return table
    inner_rows = range(numeric_rows[0] + 1, numeric_rows[-1])
    index_name = table.header[0]
    has_numeric_header = is_number(table.header[-1]) and not is_number(index_name)
    if len(inner_rows) + 2 == len(numeric_rows) and not has_numeric_header:
        return table
    is_numeric = np.isfinite(table.values[numeric_rows[:MIN_ROWS]]).any(axis=0)
    string_counts = Counter(
        row for j, cells in table.strings.items() if is_numeric[j] for row in cells
    )
    row_names = table.get_column(0)
    candidate_rows = [
        row
        for row, name in enumerate(row_names)
        if (row in string_counts and not has_number[row])
        or (has_numeric_header and name == index_name)
        if row in inner_rows
    ]
    start_rows = [
        row
        for row in candidate_rows[:MAX_CANDIDATES]
        if _is_table_start(table, row, has_number, string_counts[row])
    ]
    # With no header, the same names in the same order follow a blank row or a title.
    for n_rows in (np.flatnonzero(np.diff(numeric_rows) > 1) + 1)[:MAX_CANDIDATES]:
        top_rows, next_rows = numeric_rows[:n_rows], numeric_rows[n_rows : 2 * n_rows]
        is_same_length = n_rows == len(next_rows) >= MIN_ROWS
        if is_same_length and row_names[top_rows[0]] == row_names[next_rows[0]]:
            row_keys = _get_row_keys(table)
            if len({row_keys[i] for i in top_rows}) > 0.9 * n_rows and all(
                row_keys[i] == row_keys[j]
                for i, j in zip(top_rows, next_rows, strict=True)
            ):
                start_rows.append(next_rows[0] - 1)
    if not start_rows:
        return table
    first_table = table.drop_rows(range(start_rows[0], table.n_rows))
    return replace(first_table, second_header=table.get_row(start_rows[0]))


def _get_row_keys(table: RawTable) -> list[tuple[str, ...]]:
    """Return the text cells of each row of `table`, as a composite key."""
    columns = [j for j in table.verbatim_columns if table.is_text(j)] or [0]
    return list(zip(*map(table.get_column, columns), strict=True))


def _is_table_start(
    table: RawTable, row: int, has_number: np.ndarray, n_strings: int
) -> bool:
    """Return whether `row`, with `n_strings` non-numeric cells, is a second header."""
    cells = table.get_row(row)
    is_duplicate = cells == table.header
    if not is_duplicate and not has_number[row] and set(cells) == set(table.header):
        return False  # `find_repeated_headers` names the column that has moved.
    header_names = list(filter(None, cells))
    if not is_duplicate and len(set(header_names)) <= max(len(header_names) / 2, 1):
        return False
    row_keys: list[Any] = _get_row_keys(table) if is_duplicate else table.get_column(0)
    numeric_rows = np.flatnonzero(has_number)
    top_keys = [row_keys[i] for i in numeric_rows[numeric_rows < row]]
    next_keys = [row_keys[i] for i in numeric_rows[numeric_rows > row]]
    min_count = min(len(top_keys), len(next_keys))
    if len(set(top_keys) & set(next_keys)) > max(min_count / 2, 1):
        return not is_duplicate or len(set(top_keys)) > 0.9 * len(top_keys)
    if is_duplicate or cells[0] == table.header[0] != "":
        return not is_duplicate
    if has_number[row] or len(set(header_names)) < len(header_names):
        return False
    if not any(table.get_row(row - 1)[1:]):  # a blank row or a title
        shared_count = len(set(header_names) & set(table.header))
        return min_count >= MIN_ROWS or shared_count > len(header_names) / 2
    is_in_middle = min_count >= max(MIN_ROWS, table.n_rows / 10)
    return is_in_middle and n_strings > len(cells) / 2
