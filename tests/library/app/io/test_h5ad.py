"""AnnData files, written by anndata."""

import anndata
import h5py
import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from writers import make_cohort

import genepanel as gp

X, Y = make_cohort()


@pytest.fixture
def path(tmp_path):
    return tmp_path / "a.h5ad"


@pytest.fixture
def adata():
    return anndata.AnnData(X, Y.to_frame())


@pytest.mark.parametrize("convert", [np.array, sparse.csr_matrix, sparse.csc_array])
def test_read_dense_or_sparse_matrix_returns_values(path, adata, convert):
    adata.X = convert(adata.X)
    adata.write_h5ad(path, compression="gzip")
    data = gp.read(path)
    np.testing.assert_array_equal(data.X, X)
    assert list(data.X) == list(X) and data.y.to_dict() == Y.to_dict()


@pytest.mark.parametrize(
    ("part", "factor"),
    [("", 1), ("#X", 1), ("#layers/X", 2), ("#layers/raw", 3), ("#raw", 4)],
)
def test_read_layer_with_reserved_name_returns_requested_matrix(
    path, adata, part, factor
):
    adata.layers["X"], adata.layers["raw"] = 2 * adata.X, 3 * adata.X
    adata.raw = anndata.AnnData(4 * X)
    adata.write_h5ad(path)
    np.testing.assert_array_equal(gp.read(f"{path}{part}").X, factor * X)


@pytest.mark.parametrize("part", ["raw", "layers/raw"])
def test_read_layer_named_raw_when_adata_raw_is_none_returns_layer(path, adata, part):
    adata.layers["raw"] = 3 * adata.X
    adata.write_h5ad(path)
    np.testing.assert_array_equal(gp.read(f"{path}#{part}").X, 3 * X)


def test_read_nullable_and_padded_columns_returns_text(path, adata):
    adata.obs["age "] = pd.array([None, *range(50, 61)], "Int64")
    adata.obs["chip"] = 2**53 + np.arange(12)
    adata.write_h5ad(path)
    metadata = gp.read(path).about
    assert list(metadata.age[:2]) == ["", "50"] and metadata.chip.is_unique


def test_read_column_names_in_attribute_returns_labels(path, adata):
    adata.write_h5ad(path)
    with h5py.File(path, "a") as file:  # anndata uses this layout only in Zarr.
        del file["obs"]
        obs = file.create_group("obs")
        anndata.io.write_elem(obs, "column_0", Y.index.to_numpy(object))
        anndata.io.write_elem(obs, "column_1", Y.to_numpy(object))
        obs.attrs.update({"encoding-type": "dataframe", "encoding-version": "0.3.0"})
        obs.attrs.update({"df:columns": ["", "state"], "df:index": 0})
    assert gp.read(path).y.to_dict() == Y.to_dict()


def test_read_layout_before_anndata_0_7_decodes_categories(path):
    codes, categories = pd.factorize(Y)
    with h5py.File(path, "w") as file:
        file["X"], file["uns/state_categories"] = X, np.array(categories, "S")
        file["obs"] = np.rec.fromarrays(
            [np.array(X.index, "S"), codes], names="i,state"
        )
        file["var"] = np.rec.fromarrays([np.array(X.columns, "S")], names="index")
    data = gp.read(path)
    assert list(data.X) == list(X) and data.y.to_dict() == Y.to_dict()


def test_read_oversized_column_raises_before_loading(path, adata):
    adata.write_h5ad(path)
    with h5py.File(path, "a") as file:
        file.create_dataset("obs/huge", (300_000_000,), "i1", chunks=True)
    with pytest.raises(ValueError, match="300,000,000 entries"):
        gp.read(path)


def test_read_unknown_encoding_in_unused_element_returns_values(path, adata):
    adata.uns["model"] = np.zeros(3)
    adata.write_h5ad(path)
    with h5py.File(path, "a") as file:
        file["uns/model"].attrs["encoding-type"] = "tiled"
    np.testing.assert_array_equal(gp.read(path).X, X)


def test_read_unknown_encoding_raises_with_encoding_name(path, adata):
    adata.write_h5ad(path)
    with h5py.File(path, "a") as file:
        file["X"].attrs["encoding-type"] = "tiled"
    with pytest.raises(ValueError, match=r"unsupported feature.*tiled"):
        gp.read(path)
