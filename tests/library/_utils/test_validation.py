import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel._utils import validation


@pytest.fixture
def data():
    return gp.simulate([15, 15], n_genes=60, random_state=0)


@pytest.mark.parametrize("make_frame", [pl.DataFrame, pa.table])
def test_to_pandas_with_non_pandas_frame_returns_pandas_frame(make_frame):
    table = validation.to_pandas(make_frame({"TP53": [1.5, None], "MYC": [3, 4]}))
    assert table.equals(pd.DataFrame({"TP53": [1.5, np.nan], "MYC": [3, 4]}))


@pytest.mark.parametrize("value", [None, [1], np.ones((2, 2)), pd.Series([1], ["a"])])
def test_to_pandas_with_non_frame_input_returns_input_unchanged(value):
    assert validation.to_pandas(value) is value


def test_panel_selector_with_mixed_polars_and_pandas_aligns_by_position(data):
    expected = gp.PanelSelector(3).fit(data.X, data.y).get_feature_names_out()
    for X, y in (pl.from_pandas(data.X), data.y), (data.X, pl.from_pandas(data.y)):
        selected_genes = gp.PanelSelector(3).fit(X, y).get_feature_names_out()
        assert selected_genes.tolist() == expected.tolist()


@pytest.mark.parametrize("make_frame", [pd.DataFrame, pl.from_pandas])
@pytest.mark.parametrize("column", ["status", ["status"]])
def test_panel_selector_with_label_column_in_x_excludes_column(
    data, make_frame, column
):
    table = make_frame(data.X.assign(status=(data.y == "B").astype(int)))
    model = gp.PanelSelector(3).fit(table, table[column])
    assert "status" not in model.get_feature_names_out()


def test_log_cpm_with_polars_input_preserves_gene_names(data):
    counts = pl.from_pandas((2 ** (data.X + 8)).round())
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(3)).fit(counts, data.y)
    assert set(model[-1].get_feature_names_out()) <= set(data.X.columns)
