"""Joining a sheet assigns each label to its sample, or raises."""

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort, transpose_cohort, write_anndata, write_series_matrix

X, Y = make_cohort()
PERMUTATION = np.random.default_rng(0).permutation(12)


@pytest.mark.parametrize("id_column", ["Tube", "tube_no"])
@pytest.mark.parametrize("index", [0, 30])
@pytest.mark.parametrize("corner", [None, "No"])
def test_join_sheet_with_shared_ids_and_row_numbers_joins_on_ids(
    read, id_column, index, corner
):
    tube_ids, numbers = np.arange(12) * 7 + 101, pd.RangeIndex(1, 13, name=corner)
    table = X.set_axis(numbers)
    table.insert(index, "Tube", tube_ids)
    sheet = pd.DataFrame({id_column: tube_ids, "state": list(Y)}).iloc[PERMUTATION]
    data = read(table, sheet.set_axis(numbers))
    assert list(data.y) == list(Y) and list(data.X) == list(X)


def test_join_sheet_with_integer_anndata_index_joins_on_obs_column(read, tmp_path):
    X_numbered = X.set_axis(list(map(str, range(12))))
    write_anndata(X_numbered, path := tmp_path / "a.h5ad", library=X.index)
    assert list(read(path, Y[::-1].reset_index()).y) == list(Y)
    assert list(read(path, Y.reset_index(drop=True)).y) == list(Y)


def test_join_sheet_with_several_keys_selects_key_by_column_agreement(read):
    age = np.arange(12) // 2 + 50
    sheet = pd.DataFrame(
        {"old": X.index[::-1], "new": X.index, "age": age, "state": list(Y)}
    )
    assert list(read(X.assign(age=age), sheet, "state").y) == list(Y)
    with pytest.raises(ValueError, match="ambiguous sample ID columns: 'old', 'new'"):
        read(X, sheet, "state")


def test_join_sheet_by_position_with_conflicting_column_raises(read):
    table = X.assign(sex=list("FFFFFFMMMMMM")).to_csv(index=False)
    sheet = pd.DataFrame({"sex": list("MMMMMMFFFFFF"), "state": list(Y)})
    with pytest.raises(ValueError, match="'sex' differs"):
        read(table, sheet.to_csv(index=False), "state")


@pytest.mark.parametrize(
    "template",
    ["star/{}/Aligned.sortedByCoord.out.bam", "{}_S1_L001", "LFQ intensity {}"],
)
def test_join_sheet_id_within_longer_name_returns_labels(read, template):
    assert list(
        read(transpose_cohort(X.rename(template.format)), Y.iloc[PERMUTATION]).y
    ) == list(Y)


def test_join_sheet_barcode_prefix_returns_labels(read):
    short_barcodes = [
        f"TCGA-ZZ-000{i // 2}-{'11' if i % 2 else '01'}" for i in range(12)
    ]
    table = transpose_cohort(
        X.set_axis([f"{name}A-11R".replace("-", ".") for name in short_barcodes])
    )
    assert list(read(table, Y.set_axis(short_barcodes)[::-1]).y) == list(Y)
    patient_sheet = pd.Series(
        list("AAABBB"), [name[:12] for name in short_barcodes[::2]], name="y"
    )
    assert list(read(table, patient_sheet).y) == list("AAAAAABBBBBB")


def test_join_sheet_with_unlisted_annotation_column_drops_column(read):
    table = transpose_cohort(X).assign(meanNormal=1.5, rank=range(30), liv00_flag=0)
    data = read(table, Y)
    assert list(data.X.index) == list(X.index) and "'meanNormal'" in str(data.notes)


@pytest.mark.parametrize("name", ["liv12", "liv12b", "kid01"])
def test_join_sheet_unlisted_sample_without_classes_raises(read, name):
    table = transpose_cohort(X).assign(**{name: 1.5})
    with pytest.raises(ValueError, match=f"no row for '{name}'"):
        read(table, Y)
    assert len(read(table, Y, classes=["tumour", "normal"]).X) == 12


def test_join_sheet_misspelt_id_raises_with_close_match(read):
    with pytest.raises(
        ValueError, match=r"no row for 'liv03'\. Only the sheet has 'lvi03'"
    ):
        read(X, Y.rename({"liv03": "lvi03"}))


@pytest.mark.parametrize("header", ["tissue\n", "tissue type\n", ""])
def test_read_single_column_sheet_preserves_spaces_in_labels(read, header):
    labels = ["Liver Tumor", "Lung Tumor", "Liver Normal", "Lung Normal"] * 3
    assert list(read(X, header + "\n".join(labels)).y) == labels


def test_read_cbioportal_sheet_skips_comment_rows(read):
    comments = "#Other\tType\tId\n#Other\tType\tId\n#STRING\tSTRING\tSTRING\n#1\t1\t1\n"
    rows = [f"u{i}\t{label}\t{name}" for i, (name, label) in enumerate(Y.items())]
    table = transpose_cohort(X).rename({"GN0A": ""}).rename_axis("Hugo_Symbol")
    table.insert(0, "Entrez_Gene_Id", range(1000, 1030))
    data = read(table, comments + "\n".join(["OTHER\tSAMPLE_TYPE\tSAMPLE_ID", *rows]))
    assert data.y.name == "SAMPLE_TYPE" and list(data.X)[:2] == ["1000", "GN1A"]
    assert read(X, "#" + Y.to_csv()).y.name == "state"


def test_join_sheet_with_series_matrix_joins_on_description(read, tmp_path):
    accessions = X.set_axis([f"GSM{i}" for i in range(12)])
    fields = {"description": X.index, "characteristics_ch1": "tissue: " + Y}
    write_series_matrix(accessions, tmp_path / "geo", **fields)
    assert list(read(transpose_cohort(X[::-1]), tmp_path / "geo").y) == list(Y[::-1])


def test_join_sheet_with_many_to_one_key_labels_all_samples(read, tmp_path):
    write_anndata(
        X, path := tmp_path / "a.h5ad", origin=[f"o{i // 3}" for i in range(12)]
    )
    data = read(path, "origin,state\no3,B\no2,B\no1,A\no0,A\n", "state")
    assert list(data.y) == list("AAAAAABBBBBB")


def test_join_sheet_overlapping_numeric_columns_joins_by_position(read):
    table = X.assign(age=np.arange(12) * 2 + 40).to_csv(index=False)
    sheet = pd.DataFrame({"weight": np.arange(12) * 3 + 50, "state": list(Y)})
    assert list(read(table, sheet.to_csv(index=False)).y) == list(Y)


@pytest.mark.parametrize("table", [X, transpose_cohort(X)])
@pytest.mark.parametrize("column_count", [1, 2])
def test_read_transposed_sheet_raises_with_cause(read, table, column_count):
    sheet = Y.to_frame().assign(age=range(40, 52)).iloc[:, :column_count]
    with pytest.raises(ValueError, match=r"a column for each sample.*Transpose"):
        read(table, sheet.T.rename_axis("sample"))
