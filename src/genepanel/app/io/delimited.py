"""Parse delimited text: detect its delimiter and header, then read its cells.

The csv module splits rows of any width, which a preamble and a sample sheet need.
pyarrow reads the values, many times faster.
"""

import csv
import io
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice, pairwise

import numpy as np
import pyarrow as pa
import pyarrow.csv

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io import numerals, source, stacked
from genepanel.app.io.numerals import Strings, is_number
from genepanel.app.io.table import (
    RawTable,
    check_string_count,
    make_string_table,
    make_table,
)

HEADER_COMMENT_PREFIXES = "#", "!", "^", "`"
BODY_COMMENT_PREFIXES = "#", "!", "%", "`"
MAX_PREVIEW_ROWS, MAX_PREVIEW_BYTES = 200, 200_000
MAX_SNIFF_LINES, MAX_SNIFF_CHARACTERS = 30, 20_000  # The sniffer is slow.
BLOCK_BYTES = 2**23  # bytes parsed at a time, or more if the rows are long
DECIMAL_SAMPLE_SIZE = 5000  # cells from which the decimal mark is detected
MAX_RAGGED_ROWS = 1000
MAX_VERBATIM_COLUMNS = 25  # at each end of the table
MAX_FOOTER_BYTES = 2000
ORANGE_TYPES = {"c", "continuous", "d", "discrete", "s", "string", "t", "time"}
ORANGE_FLAGS = {"", "c", "class", "m", "meta", "i", "ignore", "w", "weight"}

type Record = tuple[int, list[str]]  # the number of a row's last line, and its cells


@dataclass
class TablePreview:
    """The delimiter, header and first rows of a delimited text table."""

    text: bytes
    delimiter: str
    header: list[str]  # as wide as the rows
    header_line: int  # counted from 1
    rows: list[list[str]]
    preamble: list[list[str]]  # the rows above the header, without comments

    def check_quotes(self, row_name: str, cell: str) -> None:
        """Raise InputError if an unclosed quote has merged later rows into `cell`.

        Prose can span lines too, but its commas are followed by spaces.
        """
        n_delimiters = cell.count(self.delimiter) - cell.count(f"{self.delimiter} ")
        if "\n" in cell and n_delimiters >= len(self.header) - 1:
            name = row_name.partition("\n")[0][:60]
            raise InputError(
                f"expected paired quotes; got an unclosed quote in row {name!r}. "
                "Remove or close it."
            )

    def make_width_error(self, line_number: int, n_cells: int) -> InputError:
        return InputError(
            f"line {line_number} has {n_cells} cells; expected {len(self.header)}. "
            "Check for a truncated file, or a stray delimiter, quote or section title."
        )


def read_values(text: bytes, decimal: str | None) -> RawTable:
    """Return the table of expression values in `text`."""
    preview = _read_preview(text)
    stacked.check_preamble(preview.preamble, preview.header)
    return _drop_non_data(read_body(preview, decimal, may_be_stacked=True))


def read_section(text: bytes, start: int, end: int, decimal: str | None) -> RawTable:
    """Return the tab-separated table in ``text[start:end]``, with named rows."""
    padding = b"\n" * text.count(b"\n", 0, start)  # for the line numbers in errors
    preview = _read_preview(padding + text[start:end], "\t")
    table = _drop_non_data(read_body(preview, decimal, default_decimal="."))
    if not table.header:
        raise InputError("expected at least 1 sample column; got no expression values.")
    return replace(table.set_index_column(0), genes_in="rows")


def read_strings(text: bytes) -> RawTable:
    """Parse `text` as a table of strings, padding short rows with empty cells."""
    preview = _read_preview(text)
    unique_counts = (len(set(cells)) for cells in zip(*preview.rows, strict=False))
    if (
        preview.delimiter == " "
        and max(unique_counts, default=0) <= len(preview.rows) / 2
    ):
        # No column has sample names, so it is one of labels such as "Liver Tumor".
        preview = _read_preview(text, "\t")
    width, rows = len(preview.header), []
    for line_number, row in _iterate_records(preview.text, preview.delimiter):
        is_header = line_number <= preview.header_line or (
            width > 1 and row == preview.header
        )
        if is_header or (_is_comment(row) and not any(row[1:width])):
            continue
        for cell in row:
            preview.check_quotes(row[0], cell)
        if any(row[width:]):
            raise preview.make_width_error(line_number, len(row))
        rows.append(row + [""] * (width - len(row)))
    return make_string_table(preview.header, rows)


def _iterate_records(text: bytes, delimiter: str) -> Iterator[Record]:
    """Yield (line number, cells) for each non-blank row of `text`."""
    lines = (line.decode() for line in io.BytesIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if any(cells := [cell.strip() for cell in row]):
                yield reader.line_num, cells
    except csv.Error:
        raise InputError(
            f"a cell in line {reader.line_num} exceeds the limit of "
            f"{csv.field_size_limit():,} characters. Check for an unclosed quote."
        ) from None


def detect_delimiter(text: bytes) -> str:
    """Return the delimiter of `text`; a tab if it has only one column."""
    all_lines = (
        line.decode().strip(" \n")[:MAX_PREVIEW_BYTES] for line in io.BytesIO(text)
    )
    data_lines = (
        s for s in all_lines if s and not s.startswith(HEADER_COMMENT_PREFIXES)
    )
    lines = list(islice(data_lines, MAX_SNIFF_LINES))
    # The sniffer would split a list of names at a character that only one of them has.
    unquoted_lines = [re.sub(r'"[^"]*"', "", line) for line in lines]
    delimiters = [
        delimiter
        for delimiter in "\t;,| "
        if sum(delimiter in line for line in unquoted_lines) >= max(len(lines) / 2, 1)
    ]
    # Names and titles contain spaces too.
    delimiters = [c for c in delimiters if c != " "] or delimiters or ["\t"]
    if len(delimiters) == 1:
        return delimiters[0]
    import clevercsv  # slow to import

    text_sample = "\n".join(lines)[:MAX_SNIFF_CHARACTERS]
    dialect = clevercsv.Sniffer().sniff(text_sample, delimiters=delimiters)
    return (dialect and dialect.delimiter) or delimiters[0]


def _read_preview(text: bytes, delimiter: str | None = None) -> TablePreview:
    """Return a preview of `text`, with the first row of near-modal width as header."""
    delimiter = delimiter or detect_delimiter(text)
    if delimiter == " ":
        text = re.sub(rb"(?m)^ +| +$| +(?= )", b"", text)
    records, row_sizes = [], []
    for line_number, row in _iterate_records(text, delimiter):
        records.append((line_number, row))
        if not _is_comment(row):
            row_sizes.append(sum(map(len, row)) + len(row))
        is_large = len(row_sizes) > 7 and sum(row_sizes) > MAX_PREVIEW_BYTES
        if len(row_sizes) == MAX_PREVIEW_ROWS or is_large:
            break
    data_records = [
        (line_number, row) for line_number, row in records if not _is_comment(row)
    ]
    if not data_records:
        raise InputError("expected a table; got only blank lines or comments.")
    preamble_end = _find_preamble_end(data_records)
    body_rows = [row for line_number, row in data_records if line_number > preamble_end]
    width = Counter(map(len, reversed(body_rows))).most_common(1)[0][0]
    max_cells = max(
        _count_nonempty_cells(row) for row in body_rows if len(row) == width
    )
    header_records = [
        (line_number, row)
        for line_number, row in records
        if line_number > preamble_end and _is_header_candidate(row, width, max_cells)
    ]
    header_line, header = next(c for c in header_records if not _is_comment(c[1]))
    # One comment such as "#sample,state" can be the header. cBioPortal's four are not.
    comment_records = [
        (n, r) for n, r in header_records if n < header_line and len(r) == width
    ]
    if len(comment_records) == 1 and begins_with_data(body_rows):
        header_line, header = comment_records[0]
    rows = [row for line_number, row in records if line_number > header_line]
    preamble = [row for line_number, row in data_records if line_number < header_line]
    header = _pad_header(header, rows, width)
    return TablePreview(text, delimiter, header, header_line, rows, preamble)


def _find_preamble_end(records: list[Record]) -> int:
    """Return the last line number of the preamble sections in `records`, or 0.

    A section ends at a title or a blank line. The table is the longest section that
    begins with a header, and is wider than those above it, or as wide and longer.
    """
    line_numbers, rows = [line for line, _ in records], [row for _, row in records]
    widths = list(map(_count_nonempty_cells, rows))
    section_starts = [
        i
        for i in range(1, len(rows))
        if widths[i] > 1
        and (widths[i - 1] == 1 or line_numbers[i] > line_numbers[i - 1] + 1)
    ]
    length_by_line = {}
    for start, end in pairwise([*section_starts, len(rows)]):
        if sum(count > 2 for count in widths[:start]) >= stacked.MIN_TABLE_ROWS:
            break  # The table has begun.
        n_rows = sum(count > 1 for count in widths[start:end])
        is_longer = n_rows > sum(count > 1 for count in widths[:start])
        is_wider = widths[start] > max(widths[:start])
        is_table = is_wider or (is_longer and widths[start] == max(widths) == 2)
        is_header = widths[start] >= max(widths) - 1 and n_rows > 2
        if is_table and is_header and not begins_with_data(rows[start:end]):
            length_by_line[line_numbers[start - 1]] = n_rows
    return max(length_by_line, key=length_by_line.__getitem__, default=0)


def _is_comment(row: list[str]) -> bool:
    return row[0].startswith(HEADER_COMMENT_PREFIXES)


def _count_nonempty_cells(row: list[str]) -> int:
    return len(row) - row.count("")


def _is_header_candidate(row: list[str], width: int, max_cells: int) -> bool:
    # R omits the cell above the row names, and pandas leaves it blank.
    n_cells = _count_nonempty_cells(row)
    is_wide = n_cells >= max(2, max_cells / 2) and len(row) >= min(width, max_cells) - 1
    is_series = max_cells == 2 and row[-1] != "" and row[0] == ""
    return is_wide or n_cells == max_cells or is_series


def _pad_header(header: list[str], rows: list[list[str]], width: int) -> list[str]:
    if len(header) == width - 1:
        # Either R omitted the first column's name, or each row ends with a delimiter.
        has_last_column = any(row[-1] for row in rows if len(row) == width)
        has_row_names = not any(is_number(row[0]) for row in rows)
        starts_series = is_in_numbered_series(header[0], header[1:])
        if has_last_column or (has_row_names and starts_series):
            return ["", *header]
    while len(header) > width and not header[-1]:
        header = header[:-1]
    return header + [""] * (width - len(header))


def begins_with_data(rows: list[list[str]]) -> bool:
    """Return whether `rows[0]` has a number, or a string that recurs in its column."""
    return any(
        is_number(cell) or any(row[j : j + 1] == [cell] for row in rows[1:])
        for j, cell in enumerate(rows[0])
        if cell
    )


def get_name_pattern(name: str) -> str:
    """Return `name` with each run of letters as ``a`` and each run of digits as ``0``.

    >>> get_name_pattern("liv07"), get_name_pattern("1007_s_at")
    ('a0', '0_a_a')
    """
    return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", name))


def is_in_numbered_series(name: str, other_names: list[str]) -> bool:
    """Return whether `name` has digits and the pattern of any of `other_names`."""
    pattern = get_name_pattern(name)
    return "0" in pattern and pattern in map(get_name_pattern, other_names[:20])


def read_body(
    preview: TablePreview,
    decimal: str | None,
    default_decimal: str | None = None,
    may_be_stacked: bool = False,
) -> RawTable:
    """Parse the data rows of `preview`; `default_decimal` is the fallback mark.

    With `may_be_stacked`, a second table of the same width is detected too.
    """
    width = len(preview.header)
    full_rows = [row for row in preview.rows if len(row) == width]
    if not full_rows:
        for row in preview.rows[:1]:
            preview.check_quotes(row[0], row[-1])
        raise InputError(
            f"expected {width} cells per row, as in the header (line "
            f"{preview.header_line}); got no rows of that width."
        )
    if decimal is None:
        column_step = len(full_rows) * width // DECIMAL_SAMPLE_SIZE + 1
        decimal = numerals.detect_decimal_mark(
            [cell for row in full_rows for cell in row[1::column_step]],
            "." if preview.delimiter == "," else default_decimal,
        )
    text_columns = [
        j
        for j, cell in enumerate(full_rows[-1])
        if j < 2
        or not is_number(cell, decimal)
        or (cell.isdecimal() and len(cell) > 15)  # an ID that a float would round
    ]
    del text_columns[MAX_VERBATIM_COLUMNS:-MAX_VERBATIM_COLUMNS]
    ragged_rows: list[pyarrow.csv.InvalidRow] = []
    batches = _iterate_batches(preview, ragged_rows)
    table = _parse_batches(preview, batches, text_columns, decimal)
    if second_header := _find_second_header(preview, ragged_rows):
        return replace(table, second_header=second_header)
    if may_be_stacked:
        table = stacked.drop_second_table(table)
    if table.second_header:
        return table
    return _add_footer_note(table, _find_footers(preview, ragged_rows))


def _parse_batches(
    preview: TablePreview,
    batches: Iterator[pa.RecordBatch],
    text_columns: list[int],
    decimal: str,
) -> RawTable:
    # With a spare row, the values would not be contiguous, and be copied later.
    n_lines = preview.text.count(b"\n") + (not preview.text.endswith(b"\n"))
    max_rows, width = n_lines - preview.header_line, len(preview.header)
    source.check_shape(max_rows, width - 1)
    values = np.empty((max_rows, width), order="F")
    strings: Strings = defaultdict(dict)
    id_columns: dict[int, list[str]] = {j: [] for j in text_columns}
    # Parsed apart from the text columns, the others need only a cast.
    numeric_columns = [j for j in range(width) if j not in id_columns]
    n_rows = 0
    for batch in filter(len, batches):
        columns = batch.columns
        for j in text_columns:
            id_columns[j] += [cell.strip() for cell in columns[j].to_pylist()]
        for column_indices in filter(None, [text_columns, numeric_columns]):
            batch_values, batch_strings = numerals.parse_columns(
                [columns[j] for j in column_indices], decimal
            )
            values[n_rows : n_rows + len(batch), column_indices] = batch_values
            for index, string_by_row in batch_strings.items():
                for row, string in string_by_row.items():
                    if "\n" in string:
                        preview.check_quotes(columns[0][row].as_py(), string)
                    strings[column_indices[index]][n_rows + row] = string
        check_string_count(sum(map(len, strings.values())))
        n_rows += len(batch)
    return make_table(preview.header, values[:n_rows], strings, id_columns)


def _iterate_batches(
    preview: TablePreview, ragged_rows: list[pyarrow.csv.InvalidRow]
) -> Iterator[pa.RecordBatch]:
    """Yield record batches of strings; append wrong-width rows to `ragged_rows`."""
    column_names = [str(j) for j in range(len(preview.header))]
    block_size = min(max(BLOCK_BYTES, 4000 * len(column_names)), 2**28)

    def skip_row(row: pyarrow.csv.InvalidRow) -> str:
        ragged_rows.append(row)
        return "skip" if len(ragged_rows) < MAX_RAGGED_ROWS else "error"

    try:
        yield from pyarrow.csv.open_csv(
            pa.BufferReader(preview.text),
            pyarrow.csv.ReadOptions(
                use_threads=False,
                block_size=block_size,
                skip_rows=preview.header_line,
                column_names=column_names,
            ),
            pyarrow.csv.ParseOptions(
                delimiter=preview.delimiter,
                newlines_in_values=b'"' in preview.text,  # costs a second pass
                invalid_row_handler=skip_row,
            ),
            pyarrow.csv.ConvertOptions(
                check_utf8=False, column_types=dict.fromkeys(column_names, pa.string())
            ),
        )
    except pa.ArrowInvalid:
        if _find_second_header(preview, ragged_rows):
            return
        _find_footers(preview, ragged_rows)  # Its error gives the line number.
        raise InputError(
            f"a row exceeds the limit of {block_size >> 20} MB for "
            f"{len(column_names):,} columns. Check for an unclosed quote."
        ) from None


def _find_second_header(
    preview: TablePreview, ragged_rows: list[pyarrow.csv.InvalidRow]
) -> list[str] | None:
    return stacked.find_second_header(
        row.text.split(preview.delimiter)
        for row in ragged_rows
        if not row.text.startswith(BODY_COMMENT_PREFIXES)
    )


def _find_footers(
    preview: TablePreview, ragged_rows: list[pyarrow.csv.InvalidRow]
) -> list[str]:
    """Return the footers in `ragged_rows`; raise InputError for a ragged data row."""
    text, footers = preview.text, []
    for row in ragged_rows:
        line = row.text.strip(f"{preview.delimiter} \t")
        if not line or line.startswith(BODY_COMMENT_PREFIXES):
            continue
        offset = text.find(f"\n{row.text}\n".encode())
        if offset < 0:  # the last line, with no line ending
            offset = len(text.rstrip()) - len(row.text.encode()) - 1
        first_cell, *other_cells = line.split(preview.delimiter)
        is_prose = " " in first_cell and not any(map(is_number, other_cells))
        if not is_prose or len(text) - offset >= MAX_FOOTER_BYTES:
            line_number = text.count(b"\n", 0, offset) + 2
            raise preview.make_width_error(line_number, row.actual_columns)
        footers.append(line)
    return footers


def _add_footer_note(table: RawTable, footers: list[str]) -> RawTable:
    note = f"Skipped the footer {format_names(footers)}."
    return table.with_notes(note) if footers else table


def _drop_non_data(table: RawTable) -> RawTable:
    """Drop blank rows and columns, comments, footers and extra headers of `table`."""
    is_finite = np.isfinite(table.values)
    blank_columns = [
        j
        for j, row_name in enumerate(table.header)
        if not row_name and j not in table.strings and not is_finite[:, j].any()
    ]
    has_number = is_finite.any(axis=1)
    last_numeric_row = np.flatnonzero(has_number).max(initial=-1)
    dropped_rows = stacked.find_repeated_headers(table) + _find_orange_header(table)
    footers = []
    for row in np.flatnonzero(~has_number).tolist():
        if any(row in cells for j, cells in table.strings.items() if j > 0):
            continue
        row_name = table.get_cell(row, 0)  # A named row of missing values stays.
        if row_name == "" or row_name.startswith(("#", "!")):
            dropped_rows.append(row)
        elif " " in row_name and row > last_numeric_row:
            dropped_rows.append(row)
            footers.append(row_name)
    table = table.drop_rows(dropped_rows).drop_columns(blank_columns)
    return _add_footer_note(table, footers)


def _find_orange_header(table: RawTable) -> list[int]:
    """Return the indices of Orange's type and flag rows in `table`, if present."""
    if table.n_rows < 3 or np.isfinite(table.values[:2]).any():
        return []
    type_row, flag_row = table.get_row(0), table.get_row(1)
    has_types = sum(cell in ORANGE_TYPES for cell in type_row) > len(type_row) / 2
    has_flags = all(cell in ORANGE_FLAGS or "=" in cell for cell in flag_row)
    return [0, 1] if has_types and has_flags else []
