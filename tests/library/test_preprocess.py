import numpy as np
from hypothesis import given, strategies as st
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

from genepanel.preprocess import Standardiser


@given(st.integers(0, 999))
def test_standardiser_with_new_samples_equals_imputer_and_scaler(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(50, 20, (30, 6))
    X[rng.random(X.shape) < 0.2] = np.nan
    X[:20, 0], X[:20, 1] = 0.1, np.nan
    reference = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    np.testing.assert_allclose(
        Standardiser().fit(X[:20]).transform(X),
        reference.fit(X[:20]).transform(X),
        atol=1e-9,
    )


def test_standardiser_with_scale_false_only_imputes():
    X_imputed = Standardiser(scale=False).fit_transform([[1, 0.1], [np.nan, 7], [3, 9]])
    assert X_imputed.tolist() == [[1, 0.1], [2, 7], [3, 9]]


def test_standardiser_under_estimator_checks_passes():
    check_estimator(Standardiser(), on_skip=None)
