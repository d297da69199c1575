"""`RawTable`, the parsed form of every format: floats and non-numeric cells."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
import pyarrow as pa

from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError
from genepanel.app.io import numerals
from genepanel.app.io.numerals import NA_TOKENS, NO_CT_TOKENS, Strings

NAN_STRINGS = NA_TOKENS | NO_CT_TOKENS
MAX_STRINGS = 20_000_000


@dataclass(frozen=True, eq=False)
class RawTable:
    """A file's cells, before its orientation and metadata are inferred."""

    header: list[str]  # "" for a column with no name
    values: Floats  # of shape (n_rows, n_columns); NaN if missing or non-numeric
    strings: Strings = field(default_factory=dict)  # the non-numeric cells
    # Verbatim copies of the columns that could hold identifiers, such as 007.
    verbatim_columns: dict[int, list[str]] = field(default_factory=dict)
    row_names: list[str] | None = None  # None until a column is chosen for them
    index_name: str = ""  # the name of that column
    genes_in: str | None = None  # "rows" or "columns", if the format defines it
    # Strings, with one row for each row, or for each column, of `values`.
    row_metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    column_metadata: pd.DataFrame = field(default_factory=pd.DataFrame)
    notes: tuple[str, ...] = ()  # on what was skipped or chosen
    # Cells such as "Undetermined" or "null": NaN among values, but text in metadata.
    nan_strings: Strings = field(default_factory=dict)
    second_header: list[str] | None = None  # of a second table, which is not read

    @property
    def n_rows(self) -> int:
        return len(self.values)

    @property
    def undetermined_word(self) -> str | None:
        """The first of `NO_CT_TOKENS` in the cells; valid only for Ct values."""
        strings = (s for cells in self.nan_strings.values() for s in cells.values())
        return next((s for s in strings if s.lower() in NO_CT_TOKENS), None)

    def get_cell(self, row: int, column: int) -> str:
        """Return the cell at (`row`, `column`) as a string."""
        if column in self.verbatim_columns:
            return self.verbatim_columns[column][row]
        value = self.values[row, column]
        if not np.isnan(value):
            return numerals.format_cell(value)
        string = self.strings.get(column, {}).get(row)
        return string or self.nan_strings.get(column, {}).get(row, "")

    def get_column(self, column: int) -> list[str]:
        if column in self.verbatim_columns:
            return list(self.verbatim_columns[column])
        return [self.get_cell(row, column) for row in range(self.n_rows)]

    def get_row(self, row: int) -> list[str]:
        return [self.get_cell(row, column) for column in range(len(self.header))]

    def is_text(self, column: int) -> bool:
        """Return whether `column` has more non-numeric cells than numeric ones."""
        cells = self.strings.get(column)
        return bool(cells and len(cells) > np.isfinite(self.values[:, column]).sum())

    def with_notes(self, *notes: str) -> RawTable:
        return replace(self, notes=(*self.notes, *notes))

    def set_index_column(self, column: int) -> RawTable:
        """Return the table with `column` moved to `row_names`."""
        table, names = self.drop_columns([column]), self.get_column(column)
        return replace(table, row_names=names, index_name=self.header[column])

    def transpose(self) -> RawTable:
        return RawTable(
            self.row_names or [""] * self.n_rows,
            self.values.T,
            _transpose_strings(self.strings),
            row_names=self.header if any(self.header) else None,
            index_name=self.index_name,
            row_metadata=self.column_metadata,
            column_metadata=self.row_metadata,
            notes=self.notes,
            nan_strings=_transpose_strings(self.nan_strings),
        )

    def drop_columns(self, columns: Iterable[int]) -> RawTable:
        index_map = _make_index_map(len(self.header), columns)
        if len(index_map) == len(self.header):
            return self
        return replace(
            self,
            header=[self.header[j] for j in index_map],
            values=self.values[:, _make_indexer(index_map)],
            strings=_reindex_keys(self.strings, index_map),
            nan_strings=_reindex_keys(self.nan_strings, index_map),
            verbatim_columns=_reindex_keys(self.verbatim_columns, index_map),
            column_metadata=_select_rows(self.column_metadata, index_map),
        )

    def drop_rows(self, rows: Iterable[int]) -> RawTable:
        index_map = _make_index_map(self.n_rows, rows)
        if len(index_map) == self.n_rows:
            return self
        return replace(
            self,
            values=self.values[_make_indexer(index_map)],
            strings=_reindex_rows(self.strings, index_map),
            nan_strings=_reindex_rows(self.nan_strings, index_map),
            verbatim_columns={
                j: [cells[i] for i in index_map]
                for j, cells in self.verbatim_columns.items()
            },
            row_names=self.row_names and [self.row_names[i] for i in index_map],
            row_metadata=_select_rows(self.row_metadata, index_map),
        )

    def move_columns_to_metadata(self, columns: Sequence[int]) -> RawTable:
        """Return the table with `columns` moved to `row_metadata`."""
        new_fields = [(self.header[j], self.get_column(j)) for j in columns]
        metadata = make_metadata([*self.row_metadata.items(), *new_fields])
        return replace(self.drop_columns(columns), row_metadata=metadata)

    def move_rows_to_metadata(self, rows: Sequence[int]) -> RawTable:
        """Return the table with `rows` moved to `column_metadata`."""
        names = self.row_names or [""] * self.n_rows
        new_fields = [(names[i], self.get_row(i)) for i in rows]
        metadata = make_metadata([*self.column_metadata.items(), *new_fields])
        return replace(self.drop_rows(rows), column_metadata=metadata)


def make_table(
    header: list[str],
    values: Floats,
    strings: Strings,
    id_columns: dict[int, list[str]],
) -> RawTable:
    """Return a table with the `NAN_STRINGS` separated from the other `strings`."""
    other_strings: Strings = defaultdict(dict)
    nan_strings: Strings = defaultdict(dict)
    for column, cells in strings.items():
        if cells and NAN_STRINGS.isdisjoint(map(str.lower, cells.values())):
            other_strings[column] = cells  # much faster, for annotation columns
            continue
        for row, string in cells.items():
            target_strings = (
                nan_strings if string.lower() in NAN_STRINGS else other_strings
            )
            target_strings[column][row] = string
    table = RawTable(header, values, dict(other_strings), id_columns)
    return replace(table, nan_strings=dict(nan_strings))


def make_string_table(header: list[str], rows: list[list[str]]) -> RawTable:
    """Return a table with `header` and the unparsed string cells in `rows`."""
    columns = {j: [row[j] for row in rows] for j in range(len(header))}
    return make_table(header, np.full((len(rows), len(header)), np.nan), {}, columns)


def convert_columns(header: list[str], columns: Sequence[np.ndarray]) -> RawTable:
    """Convert the arrays `columns` to a table, parsing non-numeric dtypes as text."""
    if not columns or not len(columns[0]):
        raise InputError("expected at least 1 row and 1 column; got an empty table.")
    is_text = [column.dtype.kind not in "iuf" for column in columns]
    check_string_count(len(columns[0]) * sum(is_text))
    values = np.empty((len(columns[0]), len(columns)), order="F")
    strings, id_columns = {}, {}
    for j, column in enumerate(columns):
        if is_text[j]:
            id_columns[j] = numerals.format_column(column)
            cells = pa.array(id_columns[j], pa.string())
            values[:, [j]], column_strings = numerals.parse_columns([cells], ".")
            strings[j] = column_strings[0]
        else:
            values[:, j] = column
    return make_table(header, values, strings, id_columns)


def check_string_count(n_strings: int) -> None:
    if n_strings > MAX_STRINGS:
        raise InputError(
            f"expected expression values, with at most {MAX_STRINGS:,} non-numeric "
            f"cells; got {n_strings:,} non-numeric cells."
        )


def make_metadata(columns: Iterable[tuple[str, Iterable[str]]]) -> pd.DataFrame:
    """Return a frame of the (name, strings) `columns`, numbering duplicate names."""
    columns = list(columns)
    names = make_names_unique(name for name, _ in columns)
    cells = [list(column) for _, column in columns]
    return pd.DataFrame(dict(zip(names, cells, strict=True)), dtype=object)


def find_duplicates(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def make_names_unique(names: Iterable[str]) -> list[str]:
    """Return `names` with each duplicate numbered by its occurrence.

    >>> make_names_unique(["TP53", "MYC", "TP53", "TP53#2"])
    ['TP53', 'MYC', 'TP53#3', 'TP53#2']
    """
    unique_names = list(names)
    used_names, name_counts = set(unique_names), Counter[str]()
    if len(used_names) == len(unique_names):
        return unique_names
    for index, name in enumerate(unique_names):
        name_counts[name] += 1
        while name_counts[name] > 1 and f"{name}#{name_counts[name]}" in used_names:
            name_counts[name] += 1
        unique_names[index] = (
            name if name_counts[name] == 1 else f"{name}#{name_counts[name]}"
        )
    return unique_names


def _transpose_strings(strings: Strings) -> Strings:
    strings_by_row: Strings = defaultdict(dict)
    for column, cells in strings.items():
        for row, string in cells.items():
            strings_by_row[row][column] = string
    return dict(strings_by_row)


def _make_index_map(length: int, dropped_indices: Iterable[int]) -> dict[int, int]:
    """Map old to new indices, removing `dropped_indices` from `range(length)`."""
    kept_indices = np.delete(np.arange(length), list(dropped_indices)).tolist()
    return dict(zip(kept_indices, range(len(kept_indices)), strict=True))


def _reindex_keys[T](
    item_by_index: dict[int, T], index_map: dict[int, int]
) -> dict[int, T]:
    return {index_map[i]: item for i, item in item_by_index.items() if i in index_map}


def _reindex_rows(strings: Strings, index_map: dict[int, int]) -> Strings:
    columns = ((j, _reindex_keys(cells, index_map)) for j, cells in strings.items())
    return {j: cells for j, cells in columns if cells}


def _make_indexer(index_map: Iterable[int]) -> slice | list[int]:
    """Return `index_map` as a slice if consecutive, to avoid a copy; else as a list."""
    indices = list(index_map)
    if indices and indices[-1] - indices[0] < len(indices):
        return slice(indices[0], indices[-1] + 1)
    return indices


def _select_rows(frame: pd.DataFrame, rows: Iterable[int]) -> pd.DataFrame:
    return frame if frame.empty else frame.iloc[list(rows)].reset_index(drop=True)
