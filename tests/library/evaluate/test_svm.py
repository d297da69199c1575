from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, strategies as st
from reference import predict_svm, require_benchmark, standardise_genes
from sklearn.model_selection import (
    KFold,
    PredefinedSplit,
    ShuffleSplit,
    StratifiedKFold,
)
from sklearn.svm import SVC

import genepanel as gp
from genepanel_book.studies import fnro

DATA_TRANSFORMS = {
    "unchanged": lambda X, rng: X,
    "duplicated and constant genes": lambda X, rng: np.where(
        np.arange(12) % 3, X[:, rng.integers(4, size=12)], 0.1
    ),
    "tied samples": lambda X, rng: X[rng.integers(len(X) * 2 // 3, size=len(X))],
    "integers": lambda X, rng: (2 * X).round(),
    "unscaled": lambda X, rng: X * rng.uniform(0.1, 10, 12) + rng.uniform(0, 20, 12),
}


def make_cohort(rng, n_samples=16):
    """Draw two to four classes, the last of which has two samples."""
    n_classes = rng.integers(2, 5)
    y = rng.permutation(
        np.r_[np.arange(n_samples - 2) % (n_classes - 1), [n_classes - 1] * 2]
    )
    signal = rng.choice([0, 1, 2]) * rng.normal(size=(n_classes, 12))
    return rng.normal(size=(n_samples, 12)) + signal[y], y


def assert_matches_svc(svm, X, y, subsets):
    """Assert agreement with scikit-learn, and count the untied predictions."""
    n_untied = 0
    for subset, actual in zip(subsets, svm.predict(subsets), strict=True):
        expected, is_tie = predict_svm(X[:, subset], y, svm.folds, svm.C)
        np.testing.assert_array_equal(actual[~is_tie], expected[~is_tie])
        n_untied += (~is_tie).sum()
    return n_untied


@pytest.mark.slow
@pytest.mark.parametrize("case", DATA_TRANSFORMS)
def test_svm_predict_with_degenerate_data_equals_scikit_learn(case):
    rng, n_untied = np.random.default_rng(0), 0
    for trial in range(100):
        X, y = make_cohort(rng)
        X = DATA_TRANSFORMS[case](X, rng)
        cv = gp.DealtFolds(4, trial) if trial % 2 else None
        svm = gp.SVMEvaluator(X, y, C=rng.choice([0.3, 1, 1, 3]), cv=cv)
        masks = np.array([rng.permutation(12) < k for k in (1, 2, 3, 5, 12)])
        n_untied += assert_matches_svc(svm, X, y, masks)
    assert n_untied > 500 * 16 / 2  # most predictions are not ties


@pytest.mark.slow
@pytest.mark.parametrize("dataset", fnro.DATASETS)
@pytest.mark.parametrize("cv", [None, StratifiedKFold(5, shuffle=True, random_state=0)])
def test_svm_predict_with_benchmark_datasets_equals_scikit_learn(dataset, cv):
    require_benchmark(dataset)
    data, rng = gp.load(dataset), np.random.default_rng(0)
    X, y = standardise_genes(data.X).to_numpy(), data.y.to_numpy(str)
    X = X[:, gp.filters.top_genes("f_score", X, y, 500)]
    sizes = [1, 1, 2, 2, 3, 5, 10, 25, 70, 200, 500]
    masks = np.array([rng.permutation(500) < k for k in sizes])
    assert assert_matches_svc(gp.SVMEvaluator(X, y, cv=cv), X, y, masks) > 6 * len(y)


@pytest.mark.parametrize("C", [0.01, 1, 100])
@pytest.mark.parametrize("case", DATA_TRANSFORMS)
def test_svm_predict_with_screened_folds_matches_full_refits(case, C):
    """Only leave-one-out is screened, so one fold of two samples disables screening."""
    rng, n_samples = np.random.default_rng(0), 120
    X, y = make_cohort(rng, n_samples)
    X = DATA_TRANSFORMS[case](X + y[:, None] / 2, rng)
    folds = np.maximum(np.arange(n_samples) - 1, 0)
    masks = np.array([rng.permutation(12) <= k % 12 for k in range(48)])
    screened_pred = gp.SVMEvaluator(X, y, C).predict(masks)
    refit_pred = gp.SVMEvaluator(X, y, C, PredefinedSplit(folds)).predict(masks)
    np.testing.assert_array_equal(screened_pred[:, 2:], refit_pred[:, 2:])


@pytest.mark.slow
def test_svm_predict_with_large_overlapping_cohort_equals_scikit_learn():
    rng = np.random.default_rng(0)
    y = np.arange(200) % 2
    X = rng.normal(size=(200, 25)) + rng.normal(size=(200, 1)) + y[:, None]
    masks = np.array([np.arange(25) < k for k in (2, 10, 25)])
    assert assert_matches_svc(gp.SVMEvaluator(X, y), X, y, masks) > 500


@given(st.integers(0, 9999))
def test_svm_objective_with_random_cohort_equals_scikit_learn_primal(seed):
    X, y = make_cohort(np.random.default_rng(seed))
    expected = 0
    for pair in combinations(set(y), 2):
        X_pair, signs = (
            X[np.isin(y, pair), :3],
            np.where(y[np.isin(y, pair)] == pair[0], 1, -1),
        )
        svc = SVC(kernel="linear", C=2, tol=1e-6, max_iter=10**6).fit(X_pair, signs)
        hinge = np.maximum(1 - signs * svc.decision_function(X_pair), 0)
        expected += (svc.coef_**2).sum() / 2 + 2 * hinge.sum()
    svm = gp.SVMEvaluator(X, y, C=2)
    assert svm.objective([range(3)], 1.01 * expected) == pytest.approx([expected], 1e-3)
    assert svm.objective([range(3)], 0.99 * expected) == [np.inf]


def test_svm_predict_with_non_unique_intercept_equals_libsvm():
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(21, 1)), np.arange(21) % 2
    expected, is_tie = predict_svm(X, y, C=0.01)
    assert is_tie.sum() >= 11  # a balanced training set has every multiplier at C
    assert gp.SVMEvaluator(X, y, C=0.01).predict([[0]])[0].tolist() == expected.tolist()


def test_svm_predict_with_singleton_class_predicts_another_class():
    X, y = [[0], [0.5], [5], [5.5], [6], [20]], list("aabbbc")
    assert "".join(gp.SVMEvaluator(X, y).predict([[0]])[0]) == "aabbbb"
    assert "".join(gp.SVMEvaluator(X[2:], y[2:]).predict([[0]])[0]) == "bbbb"


@pytest.mark.slow
@pytest.mark.parametrize("case", ["near copies", "raw intensities"])
def test_svm_predict_on_ill_conditioned_data_is_invariant_to_sample_order(case):
    """libsvm takes minutes on these. Each sample order gives another solver path."""
    for seed in range(200):
        rng = np.random.default_rng(seed)
        X, y = make_cohort(rng, n_samples=40)
        if case == "near copies":
            X = np.tile(X[:, :3], 4) + rng.normal(size=X.shape) * 10.0 ** -(seed % 9)
        else:
            X = X * rng.uniform(10, 500, 12)
        masks, permutation = rng.random((20, 12)) < 0.7, rng.permutation(40)
        np.testing.assert_array_equal(
            gp.SVMEvaluator(X, y, C=10).predict(masks)[:, permutation],
            gp.SVMEvaluator(X[permutation], y[permutation], C=10).predict(masks),
        )


@given(st.integers(0, 9999), st.sampled_from([None, KFold(4)]))
def test_svm_accuracy_with_only_records_returns_running_maxima(seed, cv):
    rng = np.random.default_rng(seed)
    svm = gp.SVMEvaluator(*make_cohort(rng, n_samples=30), cv=cv)
    subsets = rng.integers(12, size=(40, 2))
    accuracy = svm.accuracy(subsets)
    is_record = np.r_[True, accuracy[1:] > np.maximum.accumulate(accuracy)[:-1]]
    np.testing.assert_array_equal(
        svm.accuracy(subsets, only_records=True), np.where(is_record, accuracy, np.nan)
    )


@pytest.mark.parametrize(
    ("subsets", "message"),
    [
        ([0, 1], "must be 2-D"),
        ([[12]], "from 0 to 11"),
        ([[-1]], "from 0 to 11"),
        ([[0.5]], "column indices"),
        ([[]], "at least one gene"),
        ([[False] * 12], "at least one gene"),
        ([[0, 1] * 6], "dtype bool"),
        ([[0], [1, 2]], "different sizes"),
        ([[True]], "12 mask columns"),
    ],
)
def test_svm_accuracy_with_invalid_subsets_raises(subsets, message):
    with pytest.raises(ValueError, match=message):
        gp.SVMEvaluator(*make_cohort(np.random.default_rng(0))).accuracy(subsets)


def test_svm_evaluator_with_invalid_arguments_raises():
    X, y = make_cohort(np.random.default_rng(0))
    with pytest.raises(ValueError, match="Standardise X"):
        gp.SVMEvaluator(X * 1e6, y).accuracy([[0]])
    with pytest.raises(ValueError, match="exactly once"):
        gp.SVMEvaluator(X, y, cv=ShuffleSplit(3, random_state=0))
    with pytest.raises(ValueError, match="train on all"):
        gp.SVMEvaluator(X, y, cv=[([0, 1], [2])])
    with pytest.raises(ValueError, match="positive"):
        gp.SVMEvaluator(X, y, C=0)
    with pytest.raises(ValueError, match="at most 10,000"):
        gp.SVMEvaluator(np.zeros((10_002, 1)), [0, 1] * 5001)
