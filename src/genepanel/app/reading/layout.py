"""Split a table into expression values, sample metadata and gene annotation.

After `orient_table`, a row is a sample and a column a gene, in every file format. Each
step returns a new table, with a note of what it decided.
"""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace
from itertools import chain

import numpy as np

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names, numerals
from genepanel.app.io.table import RawTable, make_names_unique
from genepanel.app.reading import (
    header_patterns as patterns,
    non_gene_columns,
    table_checks,
)
from genepanel.app.reading.orientation import ReadOptions, orient_table
from genepanel.datasets.dataset import Dataset, make_dataset

MAX_SAMPLE_STRINGS = 3  # distinct strings, such as "<LOD", among one sample's values


def extract_expression_table(
    table: RawTable, options: ReadOptions
) -> tuple[RawTable, list[str]]:
    """Return `table` with samples in rows, and its metadata separated from the values.

    Also return the remaining columns that lie among the metadata, apart from the genes.
    """
    table_checks.check_layout(table)
    table = orient_table(table, options)
    ignored_names: set[str] = set()
    if options.ignore:
        axis_names = make_names_unique(table.header), table.row_names or []
        metadata_tables = table.row_metadata, table.column_metadata, options.sheet.rows
        valid_names = dict.fromkeys(chain(*axis_names, *metadata_tables))
        item_type = "column or row to ignore named"
        ignored_names = set(
            names.expand_patterns(options.ignore, valid_names, item_type)
        )
    table = _separate_gene_annotation(table, options, ignored_names)
    return _separate_sample_metadata(table, options, ignored_names)


def build_dataset(table: RawTable, options: ReadOptions) -> Dataset:
    """Build a `Dataset` from the oriented `table`, after any sample sheet is joined."""
    table_checks.check_single_measure(table)
    _check_numeric(table)
    header, gene_names = table.header, _find_declared_genes(table, options)
    reason_by_column = non_gene_columns.find_annotated_controls(table.column_metadata)
    reason_by_column = {
        j: text for j, text in reason_by_column.items() if header[j] not in gene_names
    }
    reason_by_column |= non_gene_columns.find_non_genes_by_value(
        header, table.values, gene_names
    )
    table = table.move_columns_to_metadata(sorted(reason_by_column))
    if reason_texts := [
        f"{header[j]!r} ({reason})" for j, reason in reason_by_column.items()
    ]:
        note = f"Set aside as no gene: {'; '.join(reason_texts[:12])}."
        if not options.expected_genes:  # The genes of a saved panel are fixed.
            note += f" To keep one, name it with {format_option('keep_gene')}."
        table = table.with_notes(note)
    for code in numerals.find_missing_codes(table.values):
        values = np.where(table.values == code, np.nan, table.values)
        note = f"{code:g} is read as a missing value."
        table = replace(table, values=values).with_notes(note)
    data, annotation = make_dataset(table), table.column_metadata
    symbol_columns = [name for name in annotation if patterns.is_symbol_header(name)]
    symbol_columns += [n for n in annotation if n.casefold() in ("gene", "description")]
    symbols = list(annotation[symbol_columns[0]]) if symbol_columns else None
    included_genes = names.expand_patterns(options.include, data.X.columns)
    return replace(data, symbols=symbols, included=tuple(included_genes))


def _find_declared_genes(table: RawTable, options: ReadOptions) -> set[str]:
    """Return the gene names in `options.include` or `options.expected_genes`."""
    name_variants = names.match_names(options.expected_genes, table.header).values()
    included_genes = names.expand_patterns(options.include, table.header)
    return {*included_genes, *options.expected_genes, *name_variants}


def _separate_gene_annotation(
    table: RawTable, options: ReadOptions, ignored_names: Collection[str]
) -> RawTable:
    """Move the annotation rows of `table`, such as lengths, to `column_metadata`."""
    if table.row_names is None:
        return table
    row_names, text_rows = table.row_names, _find_text_rows(table)
    has_statistics = any(map(patterns.is_statistic, row_names))
    are_initials = sum(len(name) <= 2 for name in row_names) > 0.9 * len(row_names)

    def is_annotation(row: int, name: str) -> bool:
        if are_initials and len(name) in (1, 2):  # A sample can be named X or GC.
            return row in text_rows
        if not name:  # R and pandas write row numbers first, with no name.
            is_index = row == 0 and patterns.are_row_numbers("", table.get_row(row))
            return is_index or row in text_rows
        return not options.sheet.has_sample(name) and (
            row in text_rows
            or patterns.is_gene_annotation(name)
            or patterns.is_statistic(name)
            or patterns.is_gene_summary(name)
            or name.startswith("%")
            or (has_statistics and name in patterns.SHORT_STATISTICS)
            or bool(patterns.QUALITY_PATTERN.search(name))
        )

    annotation_rows = [
        row for row, name in enumerate(row_names) if is_annotation(row, name)
    ]
    if len(annotation_rows) == table.n_rows and not table.column_metadata.empty:
        annotation_rows = []  # The file format already separates the annotation.
    annotation_rows += [i for i, name in enumerate(row_names) if name in ignored_names]
    annotation_rows = sorted(set(annotation_rows))
    table = _add_note(
        table, "gene annotation", [row_names[row] for row in annotation_rows]
    )
    table = table.move_rows_to_metadata(annotation_rows)
    # In cBioPortal's files, some genes have an Entrez ID and no symbol.
    id_column = next(filter(patterns.is_gene_header, table.column_metadata), None)
    if id_column is None or all(table.header):
        return table
    name_id_pairs = zip(table.header, table.column_metadata[id_column], strict=True)
    table = replace(table, header=[name or gene_id for name, gene_id in name_id_pairs])
    return table.with_notes(f"Genes with no name are named by their {id_column!r}.")


def _find_text_rows(table: RawTable) -> set[int]:
    """Return the indices of the rows of `table` with strings in numeric columns."""
    if not table.strings:
        return set()
    is_number = np.isfinite(table.values)
    is_numeric_column = np.asarray(is_number.any(axis=0))
    strings_by_row = defaultdict(list)
    for j, strings in table.strings.items():
        if is_numeric_column[j]:
            for row, string in strings.items():
                strings_by_row[row].append(string)
    return {
        row
        for row, strings in strings_by_row.items()
        if (number_count := is_number[row].sum()) == 0
        or (len(strings) > number_count and len(set(strings)) > MAX_SAMPLE_STRINGS)
    }


def _separate_sample_metadata(
    table: RawTable, options: ReadOptions, ignored_names: Collection[str]
) -> tuple[RawTable, list[str]]:
    """Move the text and known metadata columns of `table` to `row_metadata`."""
    header, gene_names = table.header, _find_declared_genes(table, options)
    metadata_columns = non_gene_columns.find_non_genes_by_name(header)
    if len(metadata_columns) == len(header) and not table.column_metadata.empty:
        metadata_columns = (
            set()
        )  # The file format declares that these columns are genes.
    metadata_columns.update(options.sheet.find_shared_columns(table))
    metadata_columns = {j for j in metadata_columns if header[j] not in gene_names}
    metadata_columns |= {j for j in table.strings if np.isnan(table.values[:, j]).all()}
    metadata_columns |= {
        j for j, name in enumerate(header) if options.is_requested(name)
    }
    # An ignored column may be a gene, so it does not isolate its neighbours.
    isolated_columns = non_gene_columns.find_isolated_columns(
        metadata_columns, len(header)
    )
    if ignored_names:
        name_pairs = enumerate(zip(make_names_unique(header), header, strict=True))
        metadata_columns |= {
            j for j, pair in name_pairs if any(n in ignored_names for n in pair)
        }
    if len(metadata_columns) == len(header):
        for strings in table.strings.values():
            if (string := next(iter(strings.values()))).endswith("%"):
                raise InputError(
                    f"values must be numeric; got {string!r}. Remove the % signs."
                )
    table = _add_note(
        table, "sample metadata", [header[j] for j in sorted(metadata_columns)]
    )
    isolated_names = [header[j] for j in isolated_columns]
    return table.move_columns_to_metadata(sorted(metadata_columns)), isolated_names


def _add_note(table: RawTable, category: str, moved_names: list[str]) -> RawTable:
    names_text = format_names(filter(None, moved_names), 12)
    return (
        table.with_notes(f"Set aside as {category}: {names_text}.")
        if names_text
        else table
    )


def _check_numeric(table: RawTable) -> None:
    if not table.strings:
        return
    column = min(table.strings)
    row, string = min(table.strings[column].items())
    sample_name = repr(table.row_names[row]) if table.row_names else row + 1
    raise InputError(
        f"values must be numeric; got {string!r}, for gene {table.header[column]!r} in "
        f"sample {sample_name}. Use NA for a missing value or the detection limit for "
        "a censored one, or exclude the gene or sample with "
        f"{format_option('ignore')}."
    )
