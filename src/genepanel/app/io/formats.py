"""Detect a file's format from its signature, and dispatch to its reader."""

import re
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from genepanel._utils.messages import InputError, format_option
from genepanel.app.io import arff, delimited, excel, gct, geo, h5ad, matlab, r, source
from genepanel.app.io.parquet import read_parquet
from genepanel.app.io.table import RawTable

# Each signature is a regular expression for the start of the content.
BINARY_READERS = (
    (rb"\x89HDF", h5ad.read_h5ad),
    (matlab.SIGNATURE, matlab.read_mat),
    (rb"PAR1", read_parquet),
    (rb"RDX[23]\n|RDA[23]\nA|X\n\0\0|A\n[23]\n", r.read_r),
)
VALUE_READERS = (
    (geo.SERIES_SIGNATURE, geo.read_series),
    (geo.SOFT_SIGNATURE, geo.read_dataset),
    (gct.GCT_SIGNATURE, gct.read_gct),
    (arff.SIGNATURE, arff.read_arff),
)
STRING_READERS = (
    (gct.CLS_SIGNATURE, gct.read_cls),
    (geo.SERIES_SIGNATURE, geo.read_series_samples),
    (geo.DATASET_SIGNATURE, geo.read_dataset_samples),
)


def read_table(
    address: str | Path, decimal: str | None = None, dtype: type = float
) -> RawTable:
    """Return the table at `address`, which is ``FILE`` or ``FILE#PART``.

    With ``dtype=str``, text is read as a sample sheet or annotation: its cells stay
    strings, and a GEO file gives its samples' metadata.
    """
    file_address = source.parse_address(address)
    with source.open_content(file_address) as stream:
        prefix = source.read_prefix(stream)
        if not prefix:
            raise InputError("expected a table; got an empty file.")
        if read_binary := _find_reader(BINARY_READERS, prefix):
            if decimal == ",":
                option = format_option("decimal", decimal)
                raise InputError(
                    f"{option} cannot apply to a binary file. Omit the option."
                )
            table = read_binary(stream, file_address)
        elif prefix.startswith(excel.SIGNATURES):
            table = _parse_text(
                *excel.convert_sheet(stream, file_address, decimal), dtype
            )
        else:
            file_address.check_part()
            table = _parse_text(source.read_text(stream), decimal, dtype)
    return replace(table, notes=(*file_address.notes, *table.notes))


def read_string_rows(address: str | Path) -> tuple[list[list[str]], tuple[str, ...]]:
    """Return the rows of strings at `address`, header first, and the parser's notes."""
    table = read_table(address, ".", str)
    if table.genes_in or table.row_names or not any(table.header):
        raise InputError(
            "expected a table with a header and string columns; got an expression "
            f"matrix of shape {table.values.shape}."
        )
    rows = zip(*map(table.get_column, range(len(table.header))), strict=True)
    return [table.header, *map(list, rows)], table.notes


def _parse_text(text: bytes, decimal: str | None, dtype: type) -> RawTable:
    if dtype is str:
        return (_find_reader(STRING_READERS, text) or delimited.read_strings)(text)
    return (_find_reader(VALUE_READERS, text) or delimited.read_values)(text, decimal)


def _find_reader[T](readers: Iterable[tuple[bytes, T]], content: bytes) -> T | None:
    matching_readers = (
        reader for signature, reader in readers if re.match(signature, content)
    )
    return next(matching_readers, None)
