"""Test that scikit-learn's `transform_output` setting changes no result."""

import numpy as np
import pandas as pd
import pytest
from sklearn import clone, config_context
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.selectors.ranked import RANKINGS

Y = np.arange(24) % 2
COUNTS = np.random.default_rng(0).poisson(50 + 40 * np.outer(Y, np.arange(8) < 2))
FAST_PARAMETERS = {"population": 6, "n_iterations": 2, "random_state": 0}
MODELS = [
    *(gp.RankedPanel(2, ranking, random_state=0) for ranking in RANKINGS),
    gp.PanelSelector(2),
    gp.FNRO(2, **FAST_PARAMETERS),
    gp.MPAC(**FAST_PARAMETERS),
    gp.SmallestPanel(2, budget=50, random_state=0),
]


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("X", [COUNTS, pd.DataFrame(COUNTS, columns=list("abcdefgh"))])
@pytest.mark.parametrize("model", MODELS, ids=str)
def test_selector_with_pandas_output_returns_same_panel_and_predictions(model, X):
    default_model = clone(model).fit(X, Y)
    with config_context(transform_output="pandas"):
        pandas_model = clone(model).fit(X, Y)
        assert list(pandas_model.transform(X)) == list(
            default_model.get_feature_names_out()
        )
        assert (pandas_model.predict(X) == default_model.predict(X)).all()
    assert (pandas_model.predict(X) == default_model.predict(X)).all()


def test_log_cpm_pipeline_with_unnamed_genes_and_pandas_output_returns_same_values():
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(2))
    expected = clone(model).fit_transform(COUNTS, Y)
    with config_context(transform_output="pandas"):
        np.testing.assert_array_equal(model.fit_transform(COUNTS, Y), expected)
