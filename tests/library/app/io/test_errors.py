"""Error messages distinguish corrupt files from valid or oversized ones."""

import gzip
from compression import zstd

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort

import genepanel as gp
from genepanel.app.io import source

X, Y = make_cohort()
CONTENT = X.join(Y).to_csv().encode()
GZIPPED = gzip.compress(CONTENT, mtime=0)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize(
    "content",
    [GZIPPED + b"\n", GZIPPED + b"\r\n\r\n", zstd.compress(CONTENT)],
    ids=["gzip and LF", "gzip and CRLF", "zstd"],
)
def test_read_compressed_file_returns_values(path, content):
    path.write_bytes(content)
    np.testing.assert_array_equal(gp.read(path).X, X)


def test_read_corrupt_second_gzip_member_raises(path):
    path.write_bytes(GZIPPED + b"\n" + GZIPPED[1:])
    with pytest.raises(ValueError, match="corrupt"):
        gp.read(path)


def test_read_truncated_utf16_raises(path):
    path.write_bytes(CONTENT.decode().encode("utf-16")[:-3])
    with pytest.raises(ValueError, match="corrupt"):
        gp.read(path)


def test_read_oversized_line_raises_with_limit(path, monkeypatch):
    monkeypatch.setattr(source, "MAX_LINE_BYTES", 2**20)
    monkeypatch.setattr(source, "CHUNK_BYTES", 2**16)
    path.write_bytes(CONTENT + b"x" * (2**20 + 1) + b"\n" + CONTENT)
    with pytest.raises(ValueError, match="line exceeds the limit of 1 MB"):
        gp.read(path)


def test_read_oversized_cell_raises_with_limit(path):
    path.write_bytes(CONTENT + b"x" * 200_000)
    with pytest.raises(ValueError, match="line 14 exceeds the limit of 131,072"):
        gp.read(path)


def test_read_parquet_unused_nested_and_binary_columns_returns_values(path):
    X.join(Y).assign(visits=[[1, 2]] * 12, digest=b"\xff").to_parquet(path)
    np.testing.assert_array_equal(gp.read(path).X, X)


@pytest.mark.parametrize("first_id", [2 * 10**15, 2**60])
@pytest.mark.parametrize("write", [pd.DataFrame.to_csv, pd.DataFrame.to_parquet])
def test_read_long_integer_ids_keeps_all_digits(path, write, first_id):
    ids = first_id + np.arange(12)
    table = X.join(Y).assign(patient=ids // 2 + first_id)
    write(table.set_axis(pd.Index(ids, name="sample")), path)
    data = gp.read(path)
    assert list(data.X.index) == list(map(str, ids))
    assert list(data.groups) == list(map(str, table.patient))
