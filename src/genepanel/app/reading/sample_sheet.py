"""Read a sample sheet, and join it to the expression table."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names
from genepanel.app.io.delimited import begins_with_data, get_name_pattern
from genepanel.app.io.formats import read_string_rows
from genepanel.app.io.names import normalise_identifier
from genepanel.app.io.stacked import describe_tables
from genepanel.app.io.table import RawTable, find_duplicates, make_names_unique
from genepanel.app.reading.header_patterns import (
    MEASURE_PATTERN,
    are_row_numbers,
    is_sample_header,
    is_sample_id_header,
    is_sequential,
)
from genepanel.app.reading.table_checks import check_header_alignment

MAX_TESTED_NAMES = 500  # of a table, to decide whether the sheet lists them
EDGE_WIDTH = 3  # columns at each end of a table that may hold an identifier
MIN_SAMPLES = 8  # for no gene's counts to equal the sheet's identifiers by chance


class SampleSheet:
    """A sample sheet as a table of strings; empty if no sheet is given.

    `rows` includes the header, which in a sheet without one is the first sample.
    `id_columns` has the columns that could name the samples, except row numbers.
    """

    def __init__(self, rows: Sequence[list[str]] = (), notes: Sequence[str] = ()):
        columns = make_names_unique(rows[0] if rows else ())
        self.rows = pd.DataFrame(rows, columns=columns, dtype=object)
        self.notes, self.n_samples = notes, len(rows) - 1
        self.id_columns = {
            name: list(values)
            for name, values in self.rows.items()
            if len(columns) > 1 and values.nunique() > len(values) / 2
            if not are_row_numbers(name, list(values[1:]))
        }

    def matches_samples(self, samples: Sequence[str]) -> bool:
        """Return whether `samples` and one of `id_columns` mostly overlap."""
        query_names = set(samples[:: len(samples) // MAX_TESTED_NAMES + 1]) - {""}
        for ids in self.id_columns.values():
            matches = names.match_names(query_names, ids, allow_partial=True)
            n_matched = len(set(matches.values()))
            is_majority = (
                len(matches) >= len(query_names) / 2 or n_matched > self.n_samples / 2
            )
            if is_majority and n_matched >= min(2, max(len(query_names), 1)):
                return True
        return False

    def has_sample(self, name: str) -> bool:
        """Return whether `name` is an exact sample ID in the sheet."""
        return any(name in ids[1:] for ids in self.id_columns.values() if name)

    def find_shared_columns(self, table: RawTable) -> Iterator[int]:
        """Yield the indices of the integer columns of `table` shared with the sheet."""
        column_by_name = {name.casefold(): values for name, values in self.rows.items()}
        for j, name in enumerate(table.header):
            columns = (
                [column_by_name[name.casefold()]]
                if name.casefold() in column_by_name
                else []
            )
            if not columns and min(j, len(table.header) - 1 - j) >= EDGE_WIDTH:
                continue
            column_values = table.values[:, j]
            if not (
                np.isfinite(column_values) & (column_values == np.round(column_values))
            ).all():
                continue
            ids = set(table.get_column(j))
            if len(ids) == table.n_rows >= MIN_SAMPLES:
                columns += self.id_columns.values()
            if any(len(ids & set(column)) > 0.9 * len(ids) for column in columns):
                yield j


def read_sheet(address: str | Path) -> SampleSheet:
    rows, notes = read_string_rows(address)
    # A first row with blank or repeated cells may only group the column names.
    if len(rows) >= 4 and (find_duplicates(rows[0]) or not all(rows[0][1:])):
        is_header = all(rows[1]) and not find_duplicates(rows[1])
        if is_header and not begins_with_data(rows[1:]):
            rows = rows[1:]
    header, *sample_rows = rows
    if not sample_rows:
        raise InputError("expected sample rows in the sheet; got only a header.")
    check_header_alignment(header, lambda j: [row[j] for row in sample_rows])
    has_id_title = is_sample_header(header[0]) and len(header) > 1
    has_id_title &= len({row[0] for row in rows}) > len(rows) / 3  # not a class name
    for (
        row
    ) in sample_rows:  # The rows below a second header would be read in wrong columns.
        is_reordered = row != header and sorted(row) == sorted(header)
        if is_reordered or (has_id_title and row[0] == header[0]):
            raise InputError(describe_tables(header, row))
    return SampleSheet(rows, notes)


class JoinCandidate(NamedTuple):
    """A pair of join keys (table column, sheet column), with the joined rows."""

    table_column: str | None  # None for the row names
    table_ids: list[str]
    sheet_column: str
    sheet_ids: list[str]
    matches: dict[str, str]  # from table ID to sheet ID
    rows: pd.DataFrame  # of the sheet, one for each table ID; blank if unmatched
    is_numbering: bool  # whether either key only numbers the rows

    @property
    def duplicates(self) -> list[str]:
        return sorted(set(find_duplicates(self.sheet_ids)) & set(self.matches.values()))


def join_sheet(
    table: RawTable, sheet: SampleSheet, keep_unlisted: bool
) -> tuple[RawTable, list[str]]:
    """Return `table` with the columns of `sheet` in `row_metadata`, and their names.

    A row that the sheet does not list is dropped as annotation, unless it is named like
    a sample. Such an unlabelled sample raises `InputError`, unless `keep_unlisted`.
    """
    table = table.with_notes(*sheet.notes)
    matches = names.match_names(table.row_names or [], sheet.rows.columns)
    if len(matches) > max(2, min(table.n_rows, sheet.rows.shape[1]) / 2):
        raise InputError(
            "expected a row for each sample in the sheet; got a column for each sample "
            f"({format_names(matches)}). Transpose the sheet."
        )
    if candidate := _choose_join(table, sheet):
        _check_join(table, candidate)
        table, rows = _join_by_name(table, candidate, keep_unlisted)
    else:
        table, rows = _join_by_position(table, sheet)
    other_metadata = table.row_metadata.drop(columns=rows.columns, errors="ignore")
    metadata = pd.concat([rows.reset_index(drop=True), other_metadata], axis=1)
    return replace(table, row_metadata=metadata), list(rows)


def _choose_join(table: RawTable, sheet: SampleSheet) -> JoinCandidate | None:
    """Return the best join of `table` and `sheet`; None for a positional join."""
    if sheet.rows.shape[1] == 1:
        return None
    candidates = list(_iter_joins(table, sheet))
    if sheet.id_columns and not _is_numbering(table.index_name, table.row_names):
        # If both files have sample names, these must match.
        candidates = [
            j for j in candidates if j.table_column is None or not j.is_numbering
        ]
    if not candidates and table.row_names is None:
        return None
    if not candidates:
        ids = [name for ids in sheet.id_columns.values() for name in ids[1:]]
        suggestions = names.find_close_matches(table.row_names or [], ids) or ids[:3]
        hint = f" The sheet has {format_names(suggestions)}." if suggestions else ""
        raise InputError(
            "expected a sample ID column; no column of the sample sheet matches the "
            "table's sample names, such as "
            f"{format_names(table.row_names or [])}.{hint}"
        )
    sort_keys = [_rank_join(table, candidate) for candidate in candidates]
    top_join, *tied_joins = (
        j for j, r in zip(candidates, sort_keys, strict=True) if r == max(sort_keys)
    )
    if any(not candidate.rows.equals(top_join.rows) for candidate in tied_joins):
        names_text = format_names(
            candidate.sheet_column for candidate in (top_join, *tied_joins)
        )
        raise InputError(f"ambiguous sample ID columns: {names_text}. Keep only one.")
    # A patient's ID may repeat, if both files have the IDs in the same order.
    has_same_ids = top_join.table_ids == top_join.sheet_ids
    is_aligned = top_join.table_column is not None and has_same_ids
    return None if top_join.duplicates and is_aligned else top_join


def _iter_joins(table: RawTable, sheet: SampleSheet) -> Iterator[JoinCandidate]:
    """Yield a candidate for each key pair of `table` and `sheet` with a common ID."""
    ids_by_column: dict[str | None, list[str]] = {None: table.row_names or []}
    for name, values in table.row_metadata.items():
        is_sheet_key = name in sheet.rows and sheet.rows[name].is_unique
        if is_sample_id_header(name) or is_sheet_key or values.is_unique:
            ids_by_column[name] = list(values)
    for key, ids in ids_by_column.items():
        title = table.index_name if key is None else key
        are_numbers = all(map(str.isdecimal, ids))
        for j, (column, values) in enumerate(sheet.rows.items()):
            header, *sheet_cells = values
            is_shared = normalise_identifier(column) == normalise_identifier(title)
            is_id_column = is_sample_header(column)
            if not (is_shared or is_id_column or values.nunique() > len(values) / 2):
                continue
            allow_partial = not (
                are_numbers or all(map(str.isdecimal, sheet_cells[:9]))
            )
            matches = names.match_names(ids, values, allow_partial=allow_partial)
            is_key = key is None or is_shared or is_sample_id_header(title)
            if not is_key and len(matches) < len(ids):
                continue  # Columns such as age and weight overlap by chance.
            if column in matches.values() and not is_id_column:
                rows = _set_default_header(sheet.rows)
            else:
                rows = sheet.rows[1:]
                matches = {a: b for a, b in matches.items() if b != header}
            if not matches:
                continue
            if key is not None and ids != list(rows.iloc[:, j]):
                rows = rows.drop_duplicates()  # A patient's row may repeat.
            sheet_ids = list(rows.iloc[:, j])
            row_by_id = {name: index for index, name in enumerate(sheet_ids)}
            row_order = [row_by_id.get(matches.get(name), -1) for name in ids]
            rows = rows.reset_index(drop=True).reindex(row_order).fillna("")
            is_numbering = (
                are_row_numbers(column, sheet_cells)
                or are_row_numbers(title, ids)
                or (
                    is_sequential(ids) and (is_sequential(sheet_cells) or not is_shared)
                )
            )
            rows = rows.reset_index(drop=True)
            yield JoinCandidate(
                key, ids, rows.columns[j], sheet_ids, matches, rows, is_numbering
            )


def _rank_join(table: RawTable, candidate: JoinCandidate) -> tuple[float, ...]:
    """Return the sort key of `candidate`: criteria by priority; higher is better."""
    match_count = sum(name in candidate.matches for name in candidate.table_ids)
    return (
        match_count > min(len(candidate.table_ids), len(candidate.sheet_ids)) / 2,
        not candidate.is_numbering,
        not candidate.duplicates,
        min(_compute_agreement(table, candidate.rows).values(), default=1),
        candidate.is_numbering and is_sample_header(candidate.sheet_column),
        len(set(candidate.matches.values())),
        candidate.table_column is None,
        sum(a == b for a, b in candidate.matches.items()),
        is_sample_header(candidate.sheet_column),
    )


def _is_numbering(column: str, values: list[str] | None) -> bool:
    """Return whether `values` are absent or are row numbers."""
    return not values or are_row_numbers(column, values) or is_sequential(values)


def _compute_agreement(table: RawTable, rows: pd.DataFrame) -> dict[str, float]:
    """Return the fraction of equal values per column shared by `table` and `rows`."""
    columns = table.row_metadata.to_dict("list")
    if table.row_names is not None:
        columns[table.index_name] = table.row_names
    match_fractions = {}
    for name, sheet_column in names.match_names(columns, rows.columns).items():
        value_pairs = [
            (normalise_identifier(a), normalise_identifier(b))
            for a, b in zip(columns[name], rows[sheet_column], strict=True)
            if a and b
        ]
        # Columns in different encodings, such as F and female, have no common value.
        is_comparable = {a for a, _ in value_pairs} & {b for _, b in value_pairs}
        if is_comparable and not _is_numbering(name, columns[name]):
            match_fractions[name] = sum(a == b for a, b in value_pairs) / len(
                value_pairs
            )
    return match_fractions


def _check_agreement(table: RawTable, rows: pd.DataFrame) -> None:
    """Raise InputError if a column shared by `table` and `rows` has unequal values."""
    match_fractions = _compute_agreement(table, rows)
    if columns := [name for name, fraction in match_fractions.items() if fraction < 1]:
        raise InputError(
            f"cannot join by row order: column {format_names(columns)} differs between "
            "the sheet and the table. Add a column of sample names to both files."
        )


def _check_join(table: RawTable, candidate: JoinCandidate) -> None:
    """Raise InputError if `candidate` has duplicate IDs or inconsistent row numbers."""
    if candidate.duplicates:
        raise InputError(
            "sample IDs in the sheet must be unique; got duplicates "
            f"{format_names(candidate.duplicates)}. Keep one row per sample."
        )
    if not candidate.is_numbering:
        return
    ids = candidate.table_ids
    if set(ids) ^ set(candidate.sheet_ids) == {"0", str(len(ids))}:
        raise InputError(
            "sample numbers must have the same base; one file starts from 0, and the "
            "other from 1. Add a column of sample names to both files."
        )
    _check_agreement(table, candidate.rows)
    for column in filter(
        is_sample_header, candidate.rows.columns.drop(candidate.sheet_column)
    ):
        sample_numbers = list(
            candidate.rows[column].str.extract(r"([1-9]\d*)\D*$")[0].fillna("")
        )
        if sample_numbers != ids and set(sample_numbers) == set(ids):
            raise InputError(
                "ambiguous join: the table's sample numbers match both the sheet's row "
                f"numbers and column {column!r}, in another order. Use the same sample "
                "names in both files."
            )


def _join_by_position(
    table: RawTable, sheet: SampleSheet
) -> tuple[RawTable, pd.DataFrame]:
    first_label, *labels = sheet.rows.iloc[:, -1]
    is_headerless = len(sheet.rows) == table.n_rows and first_label in labels
    rows = _set_default_header(sheet.rows) if is_headerless else sheet.rows[1:]
    if len(rows) != table.n_rows:
        raise InputError(
            "a join by position (one file has no sample names) requires one label per "
            f"sample; got {len(rows)} labels for {table.n_rows} samples."
        )
    if rows.shape[1] > 1:
        _check_agreement(table, rows)
    note = "Labels are matched by position, as one file has no sample names."
    return table.with_notes(note), rows


def _join_by_name(
    table: RawTable, candidate: JoinCandidate, keep_unlisted: bool
) -> tuple[RawTable, pd.DataFrame]:
    ids, matches = candidate.table_ids, candidate.matches
    extra_ids = sorted(set(candidate.sheet_ids) - set(matches.values()) - {""})
    unlabelled_ids = unlisted_ids = [name for name in ids if name not in matches]
    if not candidate.table_column:
        unlabelled_ids = _find_sample_names(unlisted_ids, list(matches), extra_ids)
    if unlabelled_ids and not keep_unlisted:
        close_ids = names.find_close_matches(unlabelled_ids, extra_ids) or extra_ids
        hint = f" Only the sheet has {format_names(close_ids)}." if close_ids else ""
        raise InputError(
            "expected a row for each sample in the sheet; got no row for "
            f"{format_names(unlabelled_ids, 5)}.{hint} "
            f"Correct the names, exclude a column with {format_option('ignore')}, or "
            f"keep only the listed samples with {format_option('classes')}."
        )
    column_text = (
        f"column {candidate.sheet_column!r}"
        if candidate.sheet_column
        else "unnamed column"
    )
    variant_notes = (f", as {a!r} is to {b!r}" for a, b in matches.items() if a != b)
    notes = [
        f"Samples are matched to the sheet's {column_text}{next(variant_notes, '')}."
    ]
    if extra_ids:
        notes.append(f"In the sheet but not in the table: {format_names(extra_ids)}.")
    annotation_ids = set(unlisted_ids) - set(unlabelled_ids)
    if dropped_rows := [row for row, name in enumerate(ids) if name in annotation_ids]:
        dropped_names = format_names((ids[row] for row in dropped_rows), 12)
        notes.append(f"Dropped, as the sheet does not list them: {dropped_names}.")
    table = table.drop_rows(dropped_rows).with_notes(*notes)
    is_unnamed = _is_numbering(table.index_name, table.row_names)
    if is_unnamed and candidate.table_column and not find_duplicates(ids):
        table = replace(table, row_names=ids, index_name=candidate.table_column)
    return table, candidate.rows.drop(index=dropped_rows)


def _find_sample_names(
    unlisted_ids: list[str], samples: list[str], extra_ids: list[str]
) -> list[str]:
    """Return the `unlisted_ids` that resemble `samples` or misspell `extra_ids`."""
    common_characters = takewhile(
        lambda c: len(set(c)) == 1, zip(*samples, strict=False)
    )
    prefix = "".join(column[0] for column in common_characters)
    stem = prefix.rstrip("0123456789")
    name_patterns = set(map(get_name_pattern, samples))
    measure_words = {tuple(MEASURE_PATTERN.findall(name)) for name in samples}

    def is_sample_name(name: str) -> bool:
        # All samples have the same measure, as in "Intensity A1".
        has_same_measure = tuple(MEASURE_PATTERN.findall(name)) in measure_words
        if not (has_same_measure and name.startswith(prefix.rpartition(" ")[0])):
            return False
        if (
            len(name_patterns) > len(samples) / 2
            or get_name_pattern(name) in name_patterns
        ):
            return True
        has_stem = len(stem) >= 2 and name.startswith(stem)
        if has_stem and not names.match_names([name], samples, allow_partial=True):
            return True  # liv07b is a sample, but liv07_flag annotates one.
        is_few = len(unlisted_ids) < 100  # Fuzzy matching is slow.
        return is_few and bool(names.find_close_matches([name], extra_ids))

    return list(filter(is_sample_name, unlisted_ids))


def _set_default_header(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the headerless sheet `rows` with default column names."""
    default_names = {1: ["class"], 2: ["sample", "class"]}
    numbered_names = [f"column {j + 1}" for j in range(rows.shape[1])]
    return rows.set_axis(default_names.get(rows.shape[1], numbered_names), axis=1)
