"""Detect a table's gene and sample axes, and orient it with samples in rows."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names
from genepanel.app.io.delimited import is_in_numbered_series
from genepanel.app.io.numerals import is_number
from genepanel.app.io.table import RawTable
from genepanel.app.reading import header_patterns as patterns, table_checks
from genepanel.app.reading.header_patterns import DESCRIPTION_PATTERN, matches_majority
from genepanel.app.reading.sample_sheet import SampleSheet

MAX_HEADER_ROWS = 50
MIN_GENES_FOR_SHAPE = 2000  # and five times the samples, to infer the axis from shape
EDGE_WIDTH = 5  # columns at each end, where users put the labels


@dataclass(frozen=True)
class ReadOptions:
    """The arguments of `read` that determine how a table is interpreted."""

    genes_in: str | None = None
    columns: Collection[str] = ()  # requested and not in the sheet; case-folded
    ignore: Sequence[str] = ()  # names or shell patterns
    include: Sequence[str] = ()  # likewise
    expected_genes: Collection[str] = ()
    sheet: SampleSheet = field(default_factory=SampleSheet)

    def is_requested(self, name: str) -> bool:
        """Return whether `name` is given as `target`, `groups` or `batch`."""
        return name.casefold() in self.columns


def orient_table(table: RawTable, options: ReadOptions) -> RawTable:
    """Return `table` oriented as samples by genes, with `row_names` set if present."""
    genes_in = table.genes_in
    if genes_in and options.genes_in not in (None, genes_in):
        raise InputError(
            f"{format_option('genes_in', options.genes_in)} cannot apply: the file "
            f"format has genes in {genes_in}. Omit the option."
        )
    needs_row_names = table.row_names is None and any(table.header)
    if needs_row_names and not genes_in:
        table = _choose_header(table, options)
        _check_numeric_header(table.header, options)
        table_checks.check_adjacent_sheet(table)
        table_checks.check_header_alignment(table.header, table.get_column)
        if not (options.genes_in or options.expected_genes):
            table_checks.check_possible_long_format(table, options.is_requested)
    if needs_row_names and (column := _find_name_column(table, options)) is not None:
        table = table.set_index_column(column)
        table_checks.check_adjacent_tables(table)
    if not genes_in:
        genes_in = options.genes_in or _infer_gene_axis(table, options)
        table = table.with_notes(f"Genes are in {genes_in}.")
        if genes_in == "rows" and needs_row_names and table.row_names is None:
            table = _use_integer_gene_ids(table, options.sheet)
    if genes_in == "rows":
        table = table.transpose()
    if any(table.header):
        return table
    header = [f"gene{j + 1}" for j in range(len(table.header))]
    return replace(table, header=header).with_notes("Genes are numbered from 1.")


def _choose_header(table: RawTable, options: ReadOptions) -> RawTable:
    """Return `table` with a unique header; other header rows become text rows."""
    is_finite = np.isfinite(table.values[:MAX_HEADER_ROWS])
    is_data = is_finite.any(axis=1)
    for row in np.flatnonzero(is_data).tolist():  # IDs can be numbers, as Entrez's are.
        is_id_row = patterns.is_gene_or_sample_header(table.get_cell(row, 0))
        if not (is_id_row and (table.values[row, 1:] % 1 == 0).all()):
            break
        is_data[row] = False
    row_count = int(is_data.argmax()) if is_data.size else 0
    if row_count == 0:
        _check_label_header(table)
        return table
    numeric_columns = np.flatnonzero(is_finite.any(axis=0)).tolist()
    header_rows = [
        [row[j] for j in numeric_columns]
        for row in map(table.get_row, range(row_count))
    ]
    header = [table.header[j] for j in numeric_columns]
    last_title = table.get_cell(row_count - 1, 0)
    is_valid = (
        (
            _are_unique_names(header)
            and not matches_majority(DESCRIPTION_PATTERN, header)
        )
        or any(name in options.expected_genes for name in header)
        or options.sheet.matches_samples(header)
    )
    sort_keys = [
        (
            not options.sheet.matches_samples(row),
            matches_majority(DESCRIPTION_PATTERN, row),
            i,
        )
        for i, row in enumerate(header_rows)
        if not is_valid and _are_unique_names(row)
    ]
    if sort_keys:
        best_row = min(sort_keys)[-1]
        note = f"The column names are from header row {best_row + 2}"
        table = _swap_header(table, best_row)
        table = table.with_notes(f"{note}: {format_names(header_rows[best_row])}.")
    elif (
        not is_valid
        and any(map(any, header_rows))
        and len(set(header)) <= len(header) / 2
    ):
        raise InputError(
            f"expected a header row of unique column names; got {row_count + 1} header "
            "rows, all with duplicates or blanks. Combine them into one row."
        )
    # pandas writes the name of the index in a separate row.
    if not any(header_rows[-1]) and patterns.is_gene_or_sample_header(last_title):
        table = _swap_header(table, row_count - 1).drop_rows([row_count - 1])
    return table


def _are_unique_names(names: list[str]) -> bool:
    return all(names) and len(set(names)) == len(names)


def _swap_header(table: RawTable, row: int) -> RawTable:
    """Swap the header of `table` with `row`, except where `row` is blank."""
    header = list(table.header)
    text_cells = {j: dict(strings) for j, strings in table.strings.items()}
    id_columns = {j: list(strings) for j, strings in table.verbatim_columns.items()}
    for j, cell in enumerate(table.get_row(row)):
        old_name = header[j] if cell else ""
        if j == 0:
            old_name = old_name or "header"  # The row needs a name.
        header[j] = cell or header[j]
        text_cells.setdefault(j, {}).pop(row, None)
        if old_name:
            text_cells[j][row] = old_name
        if j in id_columns:
            id_columns[j][row] = old_name
    text_cells = {j: strings for j, strings in text_cells.items() if strings}
    values = table.values.copy(order="K")
    values[row] = np.nan
    return replace(
        table,
        header=header,
        values=values,
        strings=text_cells,
        verbatim_columns=id_columns,
    )


def _check_label_header(table: RawTable) -> None:
    """Raise InputError if the header of `table` has class labels, not sample names."""
    title, *labels = table.header
    classes = dict.fromkeys(labels)
    if (
        patterns.is_label_header(title)
        and len(classes) <= min(len(labels) / 2, table.n_rows - 1)
        and len(set(table.get_column(0))) > 0.9 * table.n_rows
    ):
        raise InputError(
            "expected sample names in the header; got class labels "
            f"{format_names(classes)}. Add a first row of unique sample names."
        )


def _check_numeric_header(header: list[str], options: ReadOptions) -> None:
    """Raise InputError if `header` is mostly numeric and not recognisable as IDs."""
    if sum(map(is_number, header[1:50])) <= len(header[1:50]) / 2:
        return
    first_name, last_name = header[0], header[-1]
    has_known_name = patterns.is_gene_header(first_name) or any(
        patterns.is_id_or_label_header(name) or patterns.is_sample_metadata(name)
        for name in (first_name, last_name)
    )
    is_expected = options.is_requested(last_name) or last_name in options.expected_genes
    is_entrez = first_name.isdecimal() and len(set(header)) == len(header) > 1000
    is_named = has_known_name or is_expected or is_entrez
    if is_named or options.sheet.matches_samples(header[1:]):
        return
    hint = " If this is one sample's counts, join all the samples' files."
    raise InputError(
        "expected column names in the first line, beginning with 'gene' or 'sample'; "
        f"got values {format_names(header)}.{hint if len(header) == 2 else ''}"
    )


def _find_name_column(table: RawTable, options: ReadOptions) -> int | None:
    """Return the index of the best row-name column of `table`, or None."""
    ignored_names = names.expand_patterns(options.ignore, table.header)
    sheet, sort_keys = options.sheet, []
    for j in sorted({0, 1, *table.verbatim_columns} & set(range(len(table.header)))):
        title, ids = table.header[j], list(filter(None, table.get_column(j)))
        has_duplicates = len(set(ids)) < len(ids)
        is_grouping = options.is_requested(title) or patterns.is_patient_header(title)
        if len(set(ids)) <= len(ids) / 2 or len(ids) < table.n_rows / 2:
            continue
        if title in ignored_names or patterns.is_label_header(title):
            continue
        if is_grouping and has_duplicates:
            continue
        is_text = len(table.strings.get(j, ())) > len(ids) / 2
        is_id = is_text or patterns.is_id_header(title)
        is_candidate = is_id or j == 0 or title in sheet.rows
        is_listed = is_candidate and sheet.matches_samples(ids)
        if not (is_id or is_listed):
            continue
        is_numbering = patterns.are_row_numbers(title, ids)
        is_sparse = j == 0 and table.values[:, 0].max() > 2 * table.n_rows
        if is_numbering and is_sparse and sheet.rows.empty:
            return 0  # too sparse for row numbers: Entrez IDs with no column name
        # A duplicate sample name is an error, even if another column is unique.
        are_samples = patterns.is_sample_header(title)
        are_samples |= matches_majority(patterns.SAMPLE_ID, ids)
        penalties = (
            is_numbering,
            not is_listed,
            set(options.expected_genes).isdisjoint(ids),
            patterns.is_gene_metadata(title),
            not are_samples and matches_majority(DESCRIPTION_PATTERN, ids),
            not are_samples and (has_duplicates or patterns.is_sequential(ids[:200])),
        )
        sort_keys.append((penalties, j))
    return min(sort_keys)[1] if sort_keys else None


def _use_integer_gene_ids(table: RawTable, sheet: SampleSheet) -> RawTable:
    """Use the first column of `table` as row names if it has integer (Entrez) IDs."""
    title, *other_titles = table.header
    is_sample = sheet.has_sample(title) or is_in_numbered_series(title, other_titles)
    if not is_sample and (table.values[:, 0] % 1 == 0).all():
        return table.set_index_column(0)
    if table.verbatim_columns:  # A binary matrix can have names on one axis only.
        raise InputError(
            f"expected a column of gene names; got {title!r} as the first column."
        )
    return table


def _infer_gene_axis(table: RawTable, options: ReadOptions) -> str:
    """Return the gene axis of `table`, "rows" or "columns", by the ranked criteria."""
    numeric_names = [
        name for j, name in enumerate(table.header) if not table.is_text(j)
    ]
    row_score, column_score = (
        _score_gene_axis(table, numeric_names, options, x) for x in (True, False)
    )
    if row_score != column_score:
        return "rows" if row_score > column_score else "columns"
    options_text = ", or ".join(
        format_option("genes_in", x) for x in ("rows", "columns")
    )
    if not any(table.header):
        raise InputError(
            "ambiguous gene axis: the file has vectors for both axes of the matrix. "
            f"Set {format_option('target')} to the label vector, or pass "
            f"{options_text}."
        )
    raise InputError(
        f"ambiguous gene axis: rows are {format_names(table.row_names or [])}; columns "
        f"are {format_names(table.header)}. Pass {options_text}."
    )


def _score_gene_axis(
    table: RawTable, value_columns: list[str], options: ReadOptions, genes_in_rows: bool
) -> tuple[bool, ...]:
    """Return the criteria that support `genes_in_rows` for `table`, by priority.

    `value_columns` has the names of the numeric columns.
    """
    if genes_in_rows:
        genes, samples = table.row_names or [], value_columns
        if len(samples) < MIN_GENES_FOR_SHAPE:  # Among more, annotation is negligible.
            samples = [name for name in samples if not patterns.is_gene_metadata(name)]
        gene_count, sample_count = table.n_rows, len(samples)
    else:
        genes, samples = table.header, table.row_names or []
        gene_count, sample_count = len(value_columns), table.n_rows
    metadata_names = list(
        table.column_metadata if genes_in_rows else table.row_metadata
    )
    edge_names = genes[:EDGE_WIDTH] + genes[-EDGE_WIDTH:]
    has_sample_rows = patterns.is_sample_header(table.index_name)
    has_sample_rows |= table.row_names is None
    is_unnamed = not any(table.header) and table.row_names is None
    return (
        options.sheet.matches_samples(samples),
        any(gene in options.expected_genes for gene in genes),
        any(map(options.is_requested, genes + metadata_names)),
        options.sheet.n_samples == sample_count,
        any(map(patterns.is_label_header, metadata_names)),
        matches_majority(patterns.GENE_ID, genes)
        or matches_majority(patterns.SAMPLE_ID, samples),
        genes_in_rows and patterns.is_gene_header(table.index_name),
        any(map(patterns.is_label_header, edge_names)),
        bool(metadata_names),
        any(map(patterns.is_unassigned_count, edge_names)),
        gene_count >= max(MIN_GENES_FOR_SHAPE, 5 * sample_count),
        not genes_in_rows and has_sample_rows and not (is_unnamed and metadata_names),
        any(
            patterns.is_sample_metadata(n) and not patterns.is_summary(n)
            for n in edge_names
        ),
    )
