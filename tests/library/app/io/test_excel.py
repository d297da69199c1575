"""Date formats and formulas in workbooks. workbooks/make.py writes the stored files."""

from datetime import date, datetime
from pathlib import Path

import openpyxl
import pytest

import genepanel as gp

WORKBOOKS = Path(__file__).parent / "workbooks"
VALUES = [-2.5, 0.25, 60.5, 400]


def create_workbook(first_gene_values):
    workbook = openpyxl.Workbook()
    workbook.active.append(["gene", "s1", "s2", "s3", "s4"])
    workbook.active.append(["TP53", *first_gene_values])
    workbook.active.append(["MYC", *VALUES])
    workbook.active.append(["EGFR", *VALUES])
    return workbook


@pytest.mark.parametrize("number_format", ["d-mmm", "h:mm", "[h]:mm:ss"])
@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_read_xlsx_date_format_returns_stored_number(tmp_path, epoch, number_format):
    workbook = create_workbook(VALUES)
    workbook.epoch = epoch
    workbook.active.move_range("A1:E4", rows=2, cols=1)
    for cell in workbook.active[4]:
        cell.number_format = number_format
    workbook.save(tmp_path / "a.xlsx")
    assert list(gp.read(tmp_path / "a.xlsx").X.TP53) == VALUES


@pytest.mark.parametrize("epoch", [1900, 1904])
def test_read_xls_date_format_returns_stored_number(epoch):
    assert list(gp.read(WORKBOOKS / f"dated_{epoch}.xls").X.TP53) == VALUES


def test_read_ods_with_date_in_numeric_column_raises():
    with pytest.raises(ValueError, match="date or time format"):
        gp.read(WORKBOOKS / "dated.ods")


def test_read_value_converted_to_date_raises(tmp_path):
    create_workbook([date(2024, 5, 1), 1, 2, 3]).save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="'2024-05-01', for gene 'TP53'"):
        gp.read(tmp_path / "a.xlsx")


def test_read_formula_without_cached_value_raises_with_cell_address(tmp_path):
    create_workbook([1, "=B2*2", 2, 3]).save(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="no stored value, in 'C2'"):
        gp.read(tmp_path / "a.xlsx")
    with pytest.raises(ValueError, match="no stored value, in 'B3'"):
        gp.read(WORKBOOKS / "placeholder_formula.xlsx")


def test_read_formula_in_other_sheet_returns_values(tmp_path):
    workbook = create_workbook(VALUES)
    workbook.create_sheet("summary").append(["=SUM(Sheet!B2:B4)"])
    workbook.save(tmp_path / "a.xlsx")
    assert list(gp.read(tmp_path / "a.xlsx").X.TP53) == VALUES
