"""An R class is read correctly or rejected by name. r_files/make.R writes the files."""

import gzip
from pathlib import Path

import numpy as np
import pytest

import genepanel as gp

R_FILES = Path(__file__).parent / "r_files"
COUNTS = np.arange(10, 250, 10).reshape(6, 4)
STATES = ["tumour", "normal"] * 3


@pytest.mark.parametrize(
    "name",
    [
        *("integer64_matrix", "contingency_table", "zstd", "null_dimnames"),
        *("matrix_column", "data_table", "s4_frame", "odd_columns"),
    ],
)
def test_read_supported_r_class_returns_values(name):
    data = gp.read(R_FILES / f"{name}.rds")
    np.testing.assert_array_equal(data.X, COUNTS)
    assert (data.X.index[-1], data.X.columns[-1]) == ("s6", "gene4")


@pytest.mark.parametrize("name", ["dge_list_genes", "e_list", "deseq"])
def test_read_bioconductor_container_returns_symbols_and_labels(name):
    data = gp.read(R_FILES / f"{name}.rds")
    np.testing.assert_array_equal(data.X, COUNTS)
    assert list(data.symbols) == ["A1", "B1", "C1", "D1"] and list(data.y) == STATES


def test_read_integer64_columns_returns_exact_values():
    data = gp.read(R_FILES / "integer64_columns.rds", ignore="chip")
    np.testing.assert_array_equal(data.X.gene1, [2105000000, 2**40, -3, np.nan, 0, 7])
    assert list(data.about.chip) == [str(2**53 + 1 + i) for i in range(6)]


@pytest.mark.parametrize("name", ["odd_columns", "odd_sample_columns"])
def test_read_frame_with_unsupported_columns_returns_supported_columns(name):
    data = gp.read(R_FILES / f"{name}.rds", target="state")
    np.testing.assert_array_equal(data.X, COUNTS)
    assert list(data.about.smoker) == ["yes", "", "no", "no", "", "yes"]
    assert set(data.about.follow_up) == {"<Surv>"} and list(data.y) == STATES


@pytest.mark.parametrize("name", ["cp1252", "cp1252_version_2"])
def test_read_r_file_with_native_encoding_decodes_strings(name):
    assert set(gp.read(R_FILES / f"{name}.rds").about.site) == {"Zürich"}


@pytest.mark.parametrize(
    ("name", "class_name"),
    [
        *(
            (name, name)
            for name in ["dsCMatrix", "dsyMatrix", "dtCMatrix", "lgCMatrix"]
        ),
        *((name, name) for name in ["prcomp", "packed", "DelayedMatrix", "Study"]),
        ("array", "numeric array"),
        ("character_matrix", "character matrix"),
        ("two_matrix_columns", "'Z <numeric matrix>"),
    ],
)
def test_read_unsupported_class_raises_with_class_name(name, class_name):
    with pytest.raises(ValueError, match=f"R class.*{class_name}'"):
        gp.read(R_FILES / f"{name}.rds")


def test_read_part_with_unsupported_sibling_returns_values():
    data = gp.read(f"{R_FILES}/DelayedMatrix.rds#scaled")
    np.testing.assert_array_equal(data.X, COUNTS / 7)


def test_read_corrupt_file_returns_dataset_or_raises_value_error(tmp_path):
    content = gzip.decompress((R_FILES / "odd_sample_columns.rds").read_bytes())
    rng = np.random.default_rng(0)
    for index in rng.integers(len(content), size=100):
        corrupt_content = content[:index] + rng.bytes(1) + content[index + 1 :]
        (tmp_path / "file").write_bytes(corrupt_content)
        try:
            assert gp.read(tmp_path / "file").X.size
        except ValueError as error:
            assert str(error).startswith("Cannot use")
