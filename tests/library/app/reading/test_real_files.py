import json

import pytest
from reference import get_samples_directory, require_benchmark

import genepanel as gp

TABLES = [
    ("GSE14520-GPL571_series_matrix.txt.gz", None),
    ("all_aml_train.gct", "all_aml_train.cls"),
    ("all_aml_test.gct", "all_aml_test.cls"),
    ("ALL-AML_train.arff", None),
    ("ALL-AML_test.arff", None),
    ("GSE96870_counts_cerebellum.csv", "GSE96870_coldata_cerebellum.csv"),
    ("GSE96870_counts_cerebellum.csv", "GSE96870_coldata_all.csv"),
    ("gse201926_raw_counts.tsv.gz", "gse201926_series_matrix.txt.gz"),
    ("exprsData.txt", "pData.txt"),
    ("10x_pbmc68k_reduced.h5ad", None),
]


@pytest.mark.slow
@pytest.mark.parametrize(("table", "labels"), TABLES)
def test_read_real_file_matches_manifest(table, labels):
    directory = get_samples_directory()
    entries = json.loads((directory / "manifest.json").read_bytes())["files"]
    (entry,) = [entry for entry in entries if entry["file"] == table]
    expected, cell = entry["reading"], entry["reading"]["spot"]
    data = gp.read(
        directory / table, labels and directory / labels, expected["label_column"]
    )
    assert data.X.shape == (expected["samples"], expected["genes"])
    assert data.classes == expected["class_counts"]
    assert data.X.iloc[cell["sample_index"], cell["gene_index"]] == cell["value"]
    assert data.X.columns[cell["gene_index"]] == cell["gene_id"]
    assert (data.X.index[0] if data.has_names else None) == expected["first_sample_id"]
    assert data.X.isna().to_numpy().sum() == expected["missing_cells"]
    assert data.sources[table] == entry["sha256"]


def test_read_chip_annotation_sets_symbols():
    require_benchmark("mll")
    chip = get_samples_directory() / "Human_AFFY_HG_U95_MSigDB_7_0_final.chip"
    symbols = gp.read("mll", annotation=chip).symbols
    assert (symbols != "").sum() == 11566 and symbols["1000_at"] == "MAPK3"
    assert set(symbols["1002_f_at"].split(" / ")) == {"AL583836.1", "CYP2C19"}
