from itertools import combinations

import numpy as np
import pandas as pd
import pytest
import sklearn
from reference import predict_svm, standardise_genes
from sklearn.impute import SimpleImputer
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import genepanel as gp
from genepanel.search import MPA, NRO, OPTIMISERS

FAST_PARAMETERS = {"population": 10, "n_iterations": 3, "random_state": 0}
X_SMALL = pd.DataFrame(
    {"up": [1, 2, 3, 4, 5, 6], "weak": [1, 2, 3, 2, 3, 4], "flat": [0.1] * 6},
    index=[f"s{i}" for i in range(1, 7)],
)
Y_SMALL = pd.Series(list("AAABBB"), X_SMALL.index)


@pytest.fixture(scope="module")
def colon():
    data = gp.load("colon")
    return data.X.iloc[:, :50].rename(index="s{}".format), data.y.rename(
        index="s{}".format
    )


@pytest.mark.slow
@parametrize_with_checks(
    [
        gp.FNRO(n_genes=2, **FAST_PARAMETERS),
        gp.MPAC(**FAST_PARAMETERS),
        gp.SmallestPanel(2, budget=50, random_state=0),
    ]
)
def test_search_selector_under_sklearn_estimator_checks_passes(estimator, check):
    check(estimator)


def test_fnro_apparent_accuracy_after_fit_matches_sklearn_leave_one_out(colon):
    X, y = colon
    model = gp.FNRO(**FAST_PARAMETERS).fit(X, y)
    y_pred, _ = predict_svm(standardise_genes(X)[model.get_feature_names_out()], y)
    assert model.apparent_accuracy_ == np.mean(y_pred == y)


def test_fnro_with_small_pool_finds_optimum(colon):
    X, y = colon[0].iloc[:, :12], colon[1]
    all_pairs = list(combinations(range(12), 2))
    optimum = gp.SVMEvaluator(standardise_genes(X), y).accuracy(all_pairs).max()
    assert gp.FNRO(n_genes=2, random_state=0).fit(X, y).apparent_accuracy_ == optimum


def test_fnro_with_pruned_evaluation_matches_full_evaluation(colon):
    class UnprunedNRO(NRO):
        reads_fitness = True

    pruned_model, full_model = (
        gp.FNRO(optimiser=optimiser, population=50, random_state=0).fit(*colon)
        for optimiser in (NRO, UnprunedNRO)
    )
    assert pruned_model.history_ == full_model.history_
    assert pruned_model.panel_.tolist() == full_model.panel_.tolist()


def test_fnro_predict_on_new_samples_matches_scikit_learn_pipeline(colon):
    X, y = colon[0].mask(np.random.default_rng(0).random((62, 50)) < 0.1), colon[1]
    model = gp.FNRO(**FAST_PARAMETERS).fit(X[:40], y[:40])
    panel = X[model.get_feature_names_out()]
    reference = make_pipeline(SimpleImputer(), StandardScaler(), SVC(kernel="linear"))
    expected = reference.fit(panel[:40], y[:40]).predict(panel[40:])
    assert model.predict(X[40:]).tolist() == expected.tolist()
    assert model.predict(X[45:46]) == expected[5]


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("k", [1, 5, 50])
def test_fnro_with_any_optimiser_selects_exactly_k_genes(colon, optimiser, k):
    model = gp.FNRO(n_genes=k, optimiser=optimiser, **FAST_PARAMETERS).fit(*colon)
    assert len(set(model.get_feature_names_out())) == k


@pytest.mark.parametrize("optimiser", OPTIMISERS)
@pytest.mark.parametrize("evaluator", ["svm", "knn"])
@pytest.mark.parametrize("n_genes", [None, 3])
def test_mpac_with_any_filter_optimiser_and_evaluator_returns_valid_panel(
    colon, optimiser, evaluator, n_genes
):
    for name in gp.filters.FILTERS:
        parameters = {"filter": name, "optimiser": optimiser, "evaluator": evaluator}
        model = gp.MPAC(
            n_genes=n_genes, pool_size=8, **parameters, **FAST_PARAMETERS
        ).fit(*colon)
        assert 1 <= len(model.panel_) <= (n_genes or 8)
        assert model.fitness_ == min(fitness for _, _, fitness in model.history_)


@pytest.mark.parametrize("weight", [0.99, 0.8])
def test_mpac_fitness_after_fit_matches_scikit_learn(colon, weight):
    X, y = colon
    folds = gp.DealtFolds(10, 3)
    model = gp.MPAC(
        cv=folds, accuracy_weight=weight, pool_size=20, **FAST_PARAMETERS
    ).fit(X, y)
    panel = model.transform(X)
    y_pred = cross_val_predict(KNeighborsClassifier(), panel, y, cv=folds)
    expected = weight * np.mean(y_pred != y) + (1 - weight) * panel.shape[1] / 20
    assert model.fitness_ == pytest.approx(expected)
    assert (
        model.predict(X) == KNeighborsClassifier().fit(panel, y).predict(panel)
    ).all()


@pytest.mark.parametrize("optimiser", OPTIMISERS)
def test_mpac_with_empty_initial_population_returns_non_empty_panel(colon, optimiser):
    class EmptyStart(OPTIMISERS[optimiser]):
        def start(self):
            return np.zeros(self.shape)

    model = gp.MPAC(optimiser=EmptyStart, population=4, n_iterations=1, random_state=0)
    assert model.fit(*colon).get_support().any()
    assert model.history_[0][2] == 1 > model.fitness_


def test_mpac_with_high_size_penalty_never_selects_empty_subset(colon):
    model = gp.MPAC(optimiser=MPA, accuracy_weight=0.01, pool_size=4, **FAST_PARAMETERS)
    assert model.fit(*colon).get_support().sum() == 1
    assert model.fitness_ == min(fitness for _, _, fitness in model.history_)


def test_fnro_with_reordered_columns_and_labels_returns_same_panel(colon):
    X, y = colon
    first_model = gp.FNRO(**FAST_PARAMETERS).fit(X, y)
    second_model = gp.FNRO(**FAST_PARAMETERS).fit(X.iloc[:, ::-1], y[::-1])
    assert set(first_model.get_feature_names_out()) == set(
        second_model.get_feature_names_out()
    )
    assert first_model.score(X, y[::-1].to_frame()) == np.mean(
        first_model.predict(X) == y
    )


def test_mpac_transform_with_pandas_output_has_panel_columns(colon):
    with sklearn.config_context(transform_output="pandas"):
        model = gp.MPAC(**FAST_PARAMETERS).fit(*colon)
        assert list(model.transform(colon[0])) == list(model.get_feature_names_out())


def test_fnro_with_recorded_seed_reproduces_unseeded_fit(colon):
    first_model = gp.FNRO(population=10, cv=5).fit(*colon)
    second_model = gp.FNRO(population=10, cv=5, random_state=first_model.seed_).fit(
        *colon
    )
    assert first_model.history_ == second_model.history_
    assert first_model.panel_.tolist() == second_model.panel_.tolist()


@pytest.mark.parametrize("labels", [["tumour", "normal"], [1, 2], [True, False]])
def test_fnro_predict_with_any_label_type_returns_same_labels(labels):
    y = np.repeat(labels, 3)
    assert (
        gp.FNRO(n_genes=1, **FAST_PARAMETERS).fit(X_SMALL, y).predict(X_SMALL).tolist()
        == y.tolist()
    )


@pytest.mark.parametrize(
    ("parameters", "X", "y", "message"),
    [
        ({"n_genes": 5}, X_SMALL, Y_SMALL, "n_genes = 5.*n_features = 3"),
        ({"n_genes": 0}, X_SMALL, Y_SMALL, "n_genes must"),
        ({"n_genes": 2.5}, X_SMALL, Y_SMALL, "got 2.5"),
        ({"optimiser": "nor"}, X_SMALL, Y_SMALL, "nro, nro_printed"),
        ({"filter": "anova"}, X_SMALL, Y_SMALL, "f_score"),
        ({"cv": 7}, X_SMALL, Y_SMALL, "folds"),
        ({}, X_SMALL.assign(sex="f"), Y_SMALL, "'sex'"),
        ({}, X_SMALL.replace(6, np.inf), Y_SMALL, "inf for gene 'up' in sample s6"),
        ({}, X_SMALL, Y_SMALL.rename({"s1": "s7"}), "'s1', 's7'"),
        ({}, X_SMALL, Y_SMALL.rename({"s2": "s1"}), "'s1'"),
        ({}, X_SMALL, Y_SMALL.reset_index(drop=True), "by position"),
        (
            {},
            X_SMALL.reset_index(drop=True),
            Y_SMALL.reset_index(drop=True)[::-1],
            "default index",
        ),
        ({}, X_SMALL, Y_SMALL.mask(Y_SMALL.index == "s2"), "sample s2"),
        ({}, X_SMALL, ["A", "A", np.nan, "B", "B", "B"], "sample 2"),
        ({}, X_SMALL, ["A"] * 6, "two classes"),
        ({}, X_SMALL, [0.13, 2.7, 1.9, 3.3, 0.8, 5.1], "continuous"),
    ],
)
def test_fnro_fit_with_invalid_input_raises_with_cause(parameters, X, y, message):
    with pytest.raises(ValueError, match=message):
        gp.FNRO(**{"n_genes": 1, **FAST_PARAMETERS, **parameters}).fit(X, y)


@pytest.mark.parametrize("method", [gp.Hybrid, gp.FNRO, gp.MPAC])
def test_hybrid_with_second_positional_argument_raises(method):
    assert method(3).get_params() == method(n_genes=3).get_params()
    with pytest.raises(TypeError):
        method(3, "f_score")
