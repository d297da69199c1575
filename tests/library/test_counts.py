import numpy as np
import pytest
from sklearn.utils.estimator_checks import parametrize_with_checks

import genepanel as gp
from genepanel.preprocess import is_count_matrix

COUNTS = np.random.default_rng(0).poisson(np.geomspace(0.01, 50_000, 400), (12, 400))
Y = [0] * 8 + [1] * 4


def test_is_count_matrix_for_each_value_type_returns_true_only_for_counts():
    assert is_count_matrix(COUNTS + 0.0)
    assert is_count_matrix(np.where(COUNTS == 3, np.nan, COUNTS))
    assert is_count_matrix(COUNTS + 0.337 * (np.arange(400) % 2))
    scaled_counts = COUNTS * np.random.default_rng(0).uniform(0.9, 1.1, COUNTS.shape)
    assert is_count_matrix(scaled_counts * np.linspace(1, 2, 12)[:, None])
    microarray = (scaled_counts + 0.5) * np.linspace(1, 2, 12)[:, None]
    assert not is_count_matrix(microarray)
    for non_counts in np.log2(COUNTS + 4).round(), COUNTS - 1.0, COUNTS / 7.3:
        assert not is_count_matrix(non_counts)


def test_log_cpm_transform_with_any_depth_equals_formula():
    model = gp.LogCPM().fit(COUNTS, Y)
    cpm = 1e6 * COUNTS / COUNTS.sum(axis=1, keepdims=True)
    is_retained = (cpm >= 5e6 / np.median(COUNTS.sum(axis=1))).sum(axis=0) >= 1
    assert 100 < is_retained.sum() < 300
    assert model.transform(COUNTS) == pytest.approx(np.log2(cpm + 1)[:, is_retained])
    assert (model.transform(2 * COUNTS[:1]) == model.transform(COUNTS)[:1]).all()


@pytest.mark.parametrize(("value", "cause"), [(-1, "non-negative"), (0, "positive")])
def test_log_cpm_fit_with_invalid_counts_raises(value, cause):
    with pytest.raises(ValueError, match=f"{cause}; got {value} in sample 12"):
        gp.LogCPM().fit(np.vstack([COUNTS, np.full(400, value)]), [*Y, 1])


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float32])
def test_log_cpm_transform_with_any_dtype_matches_float64_result(dtype):
    expected = gp.LogCPM().fit_transform(COUNTS + 0.0, Y)
    assert (gp.LogCPM().fit_transform(COUNTS.astype(dtype), Y) == expected).all()


@parametrize_with_checks(
    [gp.LogCPM()],
    expected_failed_checks=lambda _: {
        "check_estimators_dtypes": "The check has a sample with library size 0."
    },
    xfail_strict=True,
)
def test_log_cpm_under_estimator_checks_passes(estimator, check):
    check(estimator)
