import hashlib

import numpy as np
import pytest
from reference import get_benchmark_path, require_benchmark

import genepanel as gp
from genepanel._utils import paths
from genepanel.datasets import BENCHMARKS
from genepanel.datasets.benchmarks import read_benchmark

# genes, class sizes, first value, missing cells
EXPECTED = {
    "colon": (2000, {"Tumor": 40, "Normal": 22}, 8589.4163, 0),
    "leukemia": (7129, {"ALL": 47, "AML": 25}, -342, 0),
    "leukemia_3c": (7129, {"B-cell": 38, "AML": 25, "T-cell": 9}, -342, 0),
    "leukemia_4c": (7129, {"B-cell": 38, "BM": 21, "PB": 4, "T-cell": 9}, -342, 0),
    "lymphoma": (4026, {"DLBCL": 46, "FL": 9, "CLL": 11}, 0.46, 12269),
    "srbct": (2308, {"1": 29, "2": 11, "3": 18, "4": 25}, 3.2025, 0),
    "lung_michigan": (7129, {"Tumor": 86, "Normal": 10}, 170, 0),
    "cns": (7129, {"1": 21, "0": 39}, -60, 0),
    "mll": (12582, {"ALL": 24, "MLL": 20, "AML": 28}, -163, 0),
}


def test_benchmark_registry_when_loaded_has_eleven_keys():
    assert set(BENCHMARKS) == {*EXPECTED, "ovarian", "lung_harvard"}


@pytest.mark.slow
@pytest.mark.parametrize("key", EXPECTED)
def test_load_benchmark_key_returns_expected_shape_classes_and_values(key):
    require_benchmark(key)
    n_genes, classes, first_value, missing_count = EXPECTED[key]
    data = gp.load(key)
    assert data.X.shape == (sum(classes.values()), n_genes)
    assert data.y.value_counts().to_dict() == classes
    assert data.X.iloc[0, 0] == first_value
    assert data.X.isna().to_numpy().sum() == missing_count
    assert data.X.columns.is_unique
    assert data.groups is None


@pytest.mark.parametrize("key", ["colon", "srbct"])
def test_fingerprint_embedded_benchmark_matches_file_hash(key):
    content = (
        paths.DATA_DIRECTORY / "embedded" / BENCHMARKS[key].embedded
    ).read_bytes()
    assert hashlib.sha256(content).hexdigest() == BENCHMARKS[key].fingerprint


@pytest.mark.slow
@pytest.mark.parametrize(("key", "dtype"), [("colon", "float32"), ("srbct", "float64")])
def test_load_embedded_data_equals_published_file(key, dtype):
    actual, expected = gp.load(key), read_benchmark(get_benchmark_path(key))
    np.testing.assert_array_equal(actual.X.to_numpy(dtype), expected.X.to_numpy(dtype))
    assert actual.y.tolist() == expected.y.tolist()


def test_load_unknown_key_raises_with_choices():
    with pytest.raises(ValueError, match=r"colon, leukemia.*'Colon '"):
        gp.load("Colon ")


def test_read_benchmark_with_duplicates_padding_and_nan_returns_dataset(tmp_path):
    file = tmp_path / "small.arff"
    file.write_bytes(
        b"@relation r\r\n@attribute g1 numeric\r\n@ATTRIBUTE\tg1\tREAL\r\n"
        b"@attribute class { A , B }\r\n@data\r\n\r\n1.0, 2.0, A\r\n?,4e+000,B\r\n%\r\n"
    )
    data = read_benchmark(file)
    assert list(data.X) == ["g1", "g1#2"]
    np.testing.assert_array_equal(data.X, [[1, 2], [np.nan, 4]])
    assert data.y.tolist() == ["A", "B"]
