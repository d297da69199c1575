import numpy as np
import pytest
from hypothesis import given, strategies as st
from reference import predict_knn
from sklearn.model_selection import (
    GroupKFold,
    KFold,
    LeaveOneOut,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.neighbors import KNeighborsClassifier

import genepanel as gp


@given(st.integers(0, 9999), st.integers(1, 8), st.integers(0, 4))
def test_knn_predict_with_any_splitter_equals_scikit_learn(
    seed, n_neighbors, splitter_index
):
    rng = np.random.default_rng(seed)
    n_samples = rng.integers(20, 40)
    X = rng.normal(size=(n_samples, 11)) * 10.0 ** rng.uniform(-2, 4, 11)
    y = rng.permutation(
        np.array(list("abcd"))[np.arange(n_samples) % rng.integers(2, 5)]
    )
    cv = [
        LeaveOneOut(),
        KFold(3),
        StratifiedKFold(4, shuffle=True, random_state=0),
        gp.DealtFolds(10, seed),
        list(GroupKFold(3).split(X, y, np.arange(n_samples) // 4)),
    ][splitter_index]
    masks = np.array([rng.permutation(11) <= rng.integers(11) for _ in range(3)])
    model = KNeighborsClassifier(n_neighbors, algorithm="kd_tree")
    expected = [cross_val_predict(model, X[:, mask], y, cv=cv) for mask in masks]
    actual = gp.KNNEvaluator(X, y, n_neighbors, cv).predict(masks)
    np.testing.assert_array_equal(actual, expected)


@given(st.integers(0, 9999), st.integers(1, 6))
def test_knn_predict_with_tied_distances_prefers_lower_index(seed, n_neighbors):
    rng = np.random.default_rng(seed)
    X, y = rng.integers(3, size=(25, 6)), rng.permutation(np.arange(25) % 3)
    # In decimals, equal distances differ by rounding; they must still tie.
    knn = gp.KNNEvaluator(
        X + rng.random(6).round(1), y, n_neighbors, gp.DealtFolds(5, seed)
    )
    for k in range(1, 7):
        expected = predict_knn(X[:, :k], y, knn.folds, n_neighbors)
        assert knn.predict([range(k)])[0].tolist() == expected.tolist()


FLOAT32_EDGE_CASES = {
    "near ties": lambda X, rng: X.round() + 1e-8 * rng.normal(size=X.shape),
    "far clusters": lambda X, rng: X + 1e6 * rng.integers(2, size=(len(X), 1)),
    "one outlier": lambda X, rng: np.where(X.max() == X, 1e60, X),
    "huge": lambda X, rng: X * 1e100,
    "tiny": lambda X, rng: X * 1e-100,
    "one huge gene": lambda X, rng: X * [1, 1, 1, 1e50],
}


@pytest.mark.parametrize("case", FLOAT32_EDGE_CASES)
@pytest.mark.parametrize("n_classes", [2, 3, 40])
def test_knn_predict_beyond_float32_precision_equals_reference(case, n_classes):
    rng = np.random.default_rng(0)
    X = FLOAT32_EDGE_CASES[case](rng.normal(size=(150, 4)), rng)
    y = rng.permutation(np.arange(150) % n_classes)
    knn = gp.KNNEvaluator(X, y, 3, KFold(5))
    for k in range(1, 4):
        expected = predict_knn(X[:, :k], y, knn.folds, 3)
        assert knn.predict([range(k)])[0].tolist() == expected.tolist()


def test_knn_predict_with_max_n_neighbors_uses_all_training_samples():
    X, y = np.arange(6.0)[:, None], list("aabbba")
    assert "".join(gp.KNNEvaluator(X, y, 3, KFold(2)).predict([[0]])[0]) == "bbbaaa"


def test_knn_init_with_n_neighbors_above_training_size_raises():
    with pytest.raises(ValueError, match=r"n_neighbors .* from 1 to 3; got 5"):
        gp.KNNEvaluator(np.eye(6), [0, 1] * 3, cv=2)
