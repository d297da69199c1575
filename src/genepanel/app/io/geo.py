"""Read GEO's series matrix and DataSet: sample metadata, followed by a table."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import replace

from genepanel._utils.messages import InputError, format_option
from genepanel.app.io.delimited import read_section
from genepanel.app.io.table import (
    RawTable,
    make_metadata,
    make_names_unique,
    make_string_table,
)

SERIES_SIGNATURE = rb'\s*"?!(Series|Sample)_'
SOFT_SIGNATURE = rb"\s*\^(DATABASE|DATASET|SERIES|SAMPLE|PLATFORM) = "
DATASET_SIGNATURE = SOFT_SIGNATURE + rb"(?s:.*?)!dataset_table_begin"
# GEO does not double a quote within a cell, so only one before a tab closes the cell.
CELL_PATTERN = re.compile(r'(?:^|\t)(?:"(.*?)" *(?=\t|$)|([^\t]*))')
# Free text, which gives the labels only if no other field could.
FREE_TEXT_FIELDS = "source_name_ch2", "description"
SAMPLE_FIELDS = "geo_accession", "title", "source_name", *FREE_TEXT_FIELDS


def read_series(text: bytes, decimal: str | None) -> RawTable:
    start, end = _find_table(text, b"series_matrix")
    if b"\n" not in text[start:end].strip():
        raise InputError(
            "expected data rows in the series matrix; got no expression values. For "
            "RNA-seq, read the series' supplementary file, and pass this file as "
            f"{format_option('labels')}."
        )
    table = read_section(text, start, end, decimal)
    return _add_sample_metadata(table, read_series_samples(text))


def read_series_samples(text: bytes) -> RawTable:
    """Return the sample metadata in `text`, with one column per characteristic key."""
    preamble = text.partition(b"!series_matrix_table_begin")[0]
    preamble = re.sub(rb'\n(?!"?!)', b" ", preamble)  # A cell can have a line break.
    lines = re.findall(r'(?m)^ *("?!Sample_.*)', preamble.decode())
    rows = list(map(_split_line, lines))
    field_names = [row[0].removeprefix("!Sample_").removesuffix("_ch1") for row in rows]
    if "geo_accession" not in field_names:
        raise InputError("expected a !Sample_geo_accession line; got none.")
    accessions = filter(None, rows[field_names.index("geo_accession")][1:])
    samples: list[dict[str, list[str]]] = [defaultdict(list) for _ in accessions]
    for field, name, row in zip(
        field_names, make_names_unique(field_names), rows, strict=True
    ):
        for sample, cell in zip(samples, row[1:], strict=False):
            if field in SAMPLE_FIELDS:
                sample[name].append(cell)
            elif field.startswith("characteristics") and cell:
                channel = field.removeprefix("characteristics")
                for key, value in _parse_characteristics(cell):
                    sample[key + channel].append(value)
    return _tabulate_samples(samples)


def read_dataset(text: bytes, decimal: str | None) -> RawTable:
    if b"!dataset_table_begin" not in text:
        raise InputError(
            "expected a !dataset_table_begin line in the SOFT file; got none. Download "
            "the series matrix (GSE..._series_matrix.txt.gz) instead."
        )
    # The cells are never quoted, and some gene titles have an unpaired quote.
    unquoted_text = text.replace(b'"', b"")
    table = read_section(
        unquoted_text, *_find_table(unquoted_text, b"dataset"), decimal
    )
    annotation_columns = [j for j, name in enumerate(table.header) if name[:3] != "GSM"]
    table = table.move_columns_to_metadata(annotation_columns)
    gene_metadata = table.row_metadata.rename(columns={"IDENTIFIER": "symbol"})
    table = replace(
        table, row_metadata=gene_metadata.loc[:, ~gene_metadata.columns.duplicated()]
    )
    return _add_sample_metadata(table, read_dataset_samples(text))


def read_dataset_samples(text: bytes) -> RawTable:
    """Return the DataSet subsets in `text`, with one column per subset type."""
    samples: dict[str, dict[str, list[str]]] = {}
    preamble = text.partition(b"!dataset_table_begin")[0].decode()
    for subset in preamble.split("^SUBSET")[1:]:
        subset_fields = dict(re.findall(r"(?m)^!subset_(\w+) = (.*?)\s*$", subset))
        key, value = (
            subset_fields.get("type", "subset"),
            subset_fields.get("description", ""),
        )
        for name in re.findall(r"\w+", subset_fields.get("sample_id", "")):
            sample = samples.setdefault(name, {"geo_accession": [name]})
            if value not in sample.setdefault(key, []):  # Subsets can overlap.
                sample[key].append(value)
    return _tabulate_samples(samples.values())


def _tabulate_samples(samples: Collection[dict[str, list[str]]]) -> RawTable:
    field_names = [*dict.fromkeys(key for s in samples for key in s)] or [
        "geo_accession"
    ]
    rows = [
        ["; ".join(sample.get(key, ())) for key in field_names] for sample in samples
    ]
    return make_string_table(field_names, rows)


def _split_line(line: str) -> list[str]:
    """Split the tab-separated metadata `line` into unquoted cells."""
    cells = CELL_PATTERN.findall(line)
    return [
        (quoted_cell.replace('""', '"') + plain_cell).strip()
        for quoted_cell, plain_cell in cells
    ]


def _parse_characteristics(cell: str) -> list[tuple[str, str]]:
    """Return the (key, value) pairs in `cell`.

    >>> _parse_characteristics("tissue: liver; left lobe; age: 40")
    [('tissue', 'liver; left lobe'), ('age', '40')]
    >>> _parse_characteristics("treatment: serum, diluted 1:20")
    [('treatment', 'serum, diluted 1:20')]
    >>> _parse_characteristics("er:1; her2:0")
    [('er', '1'), ('her2', '0')]
    """
    if ":" not in cell:
        return [("characteristics", cell)]
    # A colon between two numbers belongs to a ratio or a time, and ends no key.
    pair_strings = re.split(r"[;,]\s*(?=[^\W\d][^:;,()]*:)(?![^:]*\s\d+:\d)", cell)
    if ":" not in pair_strings[0]:  # The key itself has a comma.
        pair_strings = [cell]
    pairs = (item.partition(":") for item in pair_strings)
    return [(key.strip(), value.strip()) for key, _, value in pairs]


def _find_table(text: bytes, table_name: bytes) -> tuple[int, int]:
    """Return the start and end offsets in `text` of the GEO table `table_name`."""
    start = text.find(b"!%s_table_begin" % table_name)
    end = text.rfind(b"!%s_table_end" % table_name)
    if not 0 <= start < end:
        marker = f"!{table_name.decode()}_table_begin/end"
        raise InputError(
            f"expected the lines {marker}; got a truncated GEO file. Download it again."
        )
    is_quoted = text.endswith(b'"', 0, end)  # by a spreadsheet
    return text.find(b"\n", start) + 1, end - is_quoted


def _add_sample_metadata(table: RawTable, samples: RawTable) -> RawTable:
    columns = map(samples.get_column, range(len(samples.header)))
    frame = make_metadata(zip(samples.header, columns, strict=True))
    frame = frame.drop_duplicates("geo_accession")
    frame = frame.set_index("geo_accession", drop=False).reindex(table.header)
    return replace(table, column_metadata=frame.fillna("").reset_index(drop=True))
