"""Convert a sheet of an Excel or OpenDocument workbook to tab-separated text.

A sheet can hold whatever a text file can: a preamble, a second table, or a GCT or GEO
file that was opened in a spreadsheet. So the text readers parse it.
"""

import csv
import io
import re
import zipfile
from collections.abc import Collection, Sequence
from datetime import date, datetime, time, timedelta
from typing import IO, Any
from xml.etree import ElementTree

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io import numerals, source
from genepanel.app.io.source import Address, report_decoding_errors

SIGNATURES = source.ZIP_MAGIC, b"\xd0\xcf\x11\xe0"  # The second is that of .xls.
MAX_BYTES = 2 * 2**30  # after decompression
MAX_CELLS = MAX_BYTES // 32  # A sheet is loaded as a dense range.
DIMENSION_PATTERN = re.compile(rb'dimension ref="\w+:([A-Z]+)(\d+)"')
NONEMPTY_CELL_PATTERN = re.compile(rb'c r="([A-Z]+)(\d+)"[^>/]*><[^/]')
FORMULA_CELL_PATTERN = re.compile(
    rb"<(?:\w+:)?c\b(?P<attributes>[^>]*)>\s*<(?:\w+:)?f\b(?:[^>]*/>|[^<]*</[^>]*>)"
    rb"\s*(?:<(?:\w+:)?v>(?P<value>[^<]*))?"
)
WORKBOOK_XML_PATH = "xl/workbook.xml"
DATE_TYPES = {date, datetime, time, timedelta}
MIN_YEAR = 1908  # An earlier date is a small number with a date format.
MAX_DATE_RATIO = 10  # A later date is a number only within this factor of the others.


def convert_sheet(
    stream: IO[bytes], address: Address, decimal: str | None
) -> tuple[bytes, str]:
    """Return the sheet at `address` as tab-separated text, and its decimal mark."""
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    archive = source.open_zip(stream)
    with report_decoding_errors():
        if archive:
            _check_workbook_size(archive)
        stream.seek(0)
        workbook = CalamineWorkbook.from_filelike(stream)
        sheets = {
            sheet.name: workbook.get_sheet_by_name(sheet.name, load_merged_cells=False)
            for sheet in workbook.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible or sheet.name == address.part
        }
        formula_cells = _find_uncalculated_formulas(archive, sheets) if archive else {}
    # A sheet's dimensions omit the formulas that have no value.
    sheet_name = address.choose_part(
        {
            k: s.height * s.width + len(formula_cells.get(k, ()))
            for k, s in sheets.items()
        }
    )
    if cells := formula_cells.get(sheet_name):
        raise InputError(
            f"sheet {sheet_name!r} has formulas with no stored value, in "
            f"{format_names(cells)}. Recalculate and save it in a spreadsheet program."
        )
    with report_decoding_errors():
        rows = sheets[sheet_name].to_python(skip_empty_area=True)
    if date_cells := _find_date_formatted_numbers(rows):
        first_row, first_column = sheets[sheet_name].start or (0, 0)
        with report_decoding_errors("Give those cells a number format."):
            raw_rows = _read_raw_values(stream, archive, sheet_name)
            for i, j in date_cells:
                rows[i][j] = raw_rows[first_row + i][first_column + j]
    # Only a number that is stored as a string has a decimal mark.
    string_cells = [
        cell for row in rows[1:200] for cell in row[1:50] if type(cell) is str
    ]
    decimal = decimal or numerals.detect_decimal_mark(string_cells)
    writer = csv.writer(buffer := io.StringIO(), delimiter="\t", lineterminator="\n")
    writer.writerows([_convert_cell(cell, decimal) for cell in row] for row in rows)
    return buffer.getvalue().replace("\r", "").encode(), decimal


def _convert_cell(cell: Any, decimal: str) -> Any:
    if isinstance(cell, float):
        return int(cell) if cell.is_integer() else repr(cell).replace(".", decimal)
    return cell.isoformat() if isinstance(cell, date) else cell


def _find_date_formatted_numbers(rows: list[list[Any]]) -> list[tuple[int, int]]:
    """Return the (row, column) indices of the date-formatted numbers in `rows`.

    Such a cell has numbers along both its row and its column. A true date does not, or,
    if a spreadsheet has converted a value such as 1.5, is far larger than they are.
    """
    date_rows = [i for i, row in enumerate(rows) if DATE_TYPES & {*map(type, row)}]
    if not date_rows:
        return []
    is_numeric = [_is_mostly_numeric(column) for column in zip(*rows, strict=True)]
    numbers = (c for row in rows for c in row if type(c) in (int, float))
    max_days = MAX_DATE_RATIO * max(numbers, default=float("inf"))
    max_year = max(MIN_YEAR, 1900 + max_days / 365)
    return [
        (i, j)
        for i in date_rows
        if _is_mostly_numeric(rows[i])
        for j, cell in enumerate(rows[i])
        if is_numeric[j] and type(cell) in DATE_TYPES
        if getattr(cell, "year", 0) < max_year
    ]


def _is_mostly_numeric(cells: Sequence[Any]) -> bool:
    if any(isinstance(cell, date) and cell.year < MIN_YEAR for cell in cells):
        return True
    n_numbers = sum(isinstance(cell, int | float | time | timedelta) for cell in cells)
    return n_numbers > sum(isinstance(cell, str) and cell != "" for cell in cells)


def _read_raw_values(
    stream: IO[bytes], archive: zipfile.ZipFile | None, sheet_name: str
) -> list[list[Any]]:
    """Return the stored values of sheet `sheet_name`, from cell A1.

    calamine's dates cannot be converted back: they lose the sign and the epoch.
    """
    import xlrd
    from python_calamine import CalamineWorkbook

    if archive is None:
        stream.seek(0)
        workbook = xlrd.open_workbook(
            file_contents=stream.read(), logfile=io.StringIO()
        )
        sheet = workbook.sheet_by_name(sheet_name)
        return [sheet.row_values(i) for i in range(sheet.nrows)]
    if "content.xml" in archive.namelist():  # OpenDocument stores no number for a date.
        raise NotImplementedError("date or time format in numeric ODS cells")
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as unstyled_zip:
        for member in archive.namelist():
            if not member.startswith("xl/styles."):
                unstyled_zip.writestr(member, archive.read(member))
    buffer.seek(0)
    workbook = CalamineWorkbook.from_filelike(buffer)
    sheet = workbook.get_sheet_by_name(sheet_name, load_merged_cells=False)
    return sheet.to_python(skip_empty_area=False)


def _find_uncalculated_formulas(
    archive: zipfile.ZipFile, sheet_names: Collection[str]
) -> dict[str, list[str]]:
    """Return the formula cells with no cached value, for each sheet in `sheet_names`.

    Libraries that write .xlsx files store nothing, or 0 and a request to recalculate.
    """
    if WORKBOOK_XML_PATH not in archive.namelist():
        return {}
    workbook_xml = archive.read(WORKBOOK_XML_PATH)
    is_stale = re.search(rb'fullCalcOnLoad="(1|true)"', workbook_xml)
    relationships = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
    path_by_id = {link.get("Id"): link.get("Target", "") for link in relationships}
    member_by_path = {member.lower(): member for member in archive.namelist()}
    formula_cells = {}
    for sheet in ElementTree.fromstring(workbook_xml).iterfind(".//{*}sheet"):
        if (name := sheet.attrib["name"]) not in sheet_names:
            continue
        link_id = next(v for key, v in sheet.items() if key.endswith("}id"))
        path = "xl/" + path_by_id[link_id].lstrip("/").removeprefix("xl/")
        sheet_xml = archive.read(member_by_path[path.lower()])
        cells = FORMULA_CELL_PATTERN.findall(sheet_xml) if b"f>" in sheet_xml else []
        are_placeholders = is_stale and all(value in b"0" for _, value in cells)
        formula_cells[name] = [
            b"".join(re.findall(rb'\br="(\w+)"', attributes)).decode()
            for attributes, value in cells
            if are_placeholders or not (value or b't="str"' in attributes)
        ]
    return formula_cells


def _check_workbook_size(archive: zipfile.ZipFile) -> None:
    n_bytes = sum(member.file_size for member in archive.infolist())
    sheets = (archive.open(n) for n in archive.namelist() if "worksheets/" in n)
    if n_bytes > MAX_BYTES or any(map(_has_too_many_cells, sheets)):
        raise InputError(
            f"the workbook exceeds the limit of {MAX_BYTES >> 30} GB uncompressed, or "
            f"{MAX_CELLS:,} cells per sheet; got {n_bytes:,} bytes. Save it as CSV."
        )


def _has_too_many_cells(sheet: IO[bytes]) -> bool:
    chunk = sheet.read(source.CHUNK_BYTES)
    range_match = DIMENSION_PATTERN.search(chunk[:4096])
    if range_match and _parse_column(range_match[1]) * int(range_match[2]) <= MAX_CELLS:
        return False
    # The declared range includes cells that only have a format, so find the values.
    width = height = 0
    while chunk and width * height <= MAX_CELLS:
        if cells := NONEMPTY_CELL_PATTERN.findall(chunk):
            width = max(width, *map(_parse_column, {letters for letters, _ in cells}))
            height = max(height, int(cells[-1][1]))
        chunk = sheet.read(source.CHUNK_BYTES)
    return width * height > MAX_CELLS


def _parse_column(letters: bytes) -> int:
    """Convert column `letters` such as AB to a 1-based column number."""
    return sum((c - ord("A") + 1) * 26**i for i, c in enumerate(reversed(letters)))
