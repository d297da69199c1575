import numpy as np
import pandas as pd
import pytest

import genepanel as gp
from genepanel.app.io.numerals import mask_undetermined
from genepanel.app.normalisation.normalisers import Measurement
from genepanel.app.panel.extraction import extract_fields


def normalise_columns(values, reference=(), **columns):
    X = pd.DataFrame(columns, dtype=float)
    return Measurement.fit(X, values, reference).transform(X)[0]


def test_transform_with_two_reference_genes_subtracts_mean_logarithm():
    log_values = normalise_columns(
        "counts", ["r", "s"], a=[63, 0], r=[3, 7], s=[15, 31]
    )
    assert log_values.to_dict("list") == {"a": [3, -4]}


@pytest.mark.parametrize("undetermined", [np.nan, 0, -1, 40, 45, 999])
def test_transform_with_undetermined_well_imputes_last_cycle(undetermined):
    log_values = normalise_columns(
        "ct", a=[22.5, 36.2, undetermined], b=[25.1, 24.3, 26.0]
    )
    assert log_values.a.tolist() == [-22.5, -36.2, -37]


def test_transform_with_delta_ct_returns_negated_values():
    np.testing.assert_equal(
        normalise_columns("ct", a=[-2, 1, np.nan]).a.tolist(), [2, -1, np.nan]
    )


@pytest.mark.parametrize(
    ("values", "valid", "failed"),
    [("ct", 20, np.nan), ("ct", 20, 30.5), ("counts", 5000, 0), ("counts", 5000, 9)],
)
def test_transform_with_failed_reference_returns_nan(values, valid, failed):
    log_values = normalise_columns(values, ["r"], a=[25] * 3, r=[valid, valid, failed])
    assert log_values.a.isna().tolist() == [False, False, True]


def test_mask_undetermined_with_other_text_preserves_text():
    X = pd.DataFrame({"a": ["21.5", " Undetermined"], "site": ["x", "y"]})
    X_masked = mask_undetermined(X)
    np.testing.assert_equal(X_masked.a.tolist(), [21.5, np.nan])
    assert X_masked.site.tolist() == ["x", "y"] and X.a[0] == "21.5"


def test_predict_with_saved_measurement_applies_training_normalisation(tmp_path):
    train_data, test_data = (
        gp.simulate([20, 20], 2, 60, random_state=seed) for seed in (0, 1)
    )
    measurement = Measurement.fit(25 - train_data.X, "ct", ["g21", "g59"])
    model = gp.PanelSelector(3).fit(
        measurement.transform(25 - train_data.X)[0], train_data.y
    )
    fitted_panel = gp.Panel(
        **extract_fields(model, 25 - train_data.X, train_data.y, measurement)
    )
    fitted_panel.save(tmp_path / "panel.json")
    panel = gp.Panel.load(tmp_path)
    result = panel.predict(25 - test_data.X[panel.genes + panel.reference])
    expected = model.predict(measurement.transform(25 - test_data.X)[0])
    assert result.prediction.tolist() == list(expected)
