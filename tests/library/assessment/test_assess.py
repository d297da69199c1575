import os
import threading

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given, strategies as st
from scipy.stats import binomtest
from sklearn import config_context, metrics
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest, VarianceThreshold
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import (
    GridSearchCV,
    PredefinedSplit,
    StratifiedKFold,
    cross_val_predict,
)
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler
from sklearn.svm import SVC

import genepanel as gp
from genepanel.assessment import fitting, nested, predictions
from genepanel.assessment.cohort import make_cohort
from genepanel.assessment.permutation import find_exchangeable_blocks, permute_labels
from genepanel.evaluate.folds import assign_folds
from genepanel.selectors import hybrid, panel, smallest

QUICK_OPTIONS = {"n_repeats": 1, "n_permutations": 0, "baselines": False}
SEARCH_OPTIONS = {"population": 10, "n_iterations": 2, "pool_size": 20}
METHODS = [
    gp.PanelSelector(),
    gp.FNRO(2, **SEARCH_OPTIONS),
    gp.MPAC(**SEARCH_OPTIONS),
    gp.SmallestPanel(2, pool_size=10),
]


def draw_permutation(cohort, rng):
    return permute_labels(find_exchangeable_blocks(cohort), rng)


def make_classifier():
    return make_pipeline(StandardScaler(), SelectKBest(k=3), LogisticRegression())


def add_sample_names(data):
    return data.X.rename(index="s{}".format), data.y.rename(index="s{}".format)


class LeakageSpy(ClassifierMixin, BaseEstimator):
    """A classifier that asserts that no test patient ID (column 0) was in training."""

    fit_count = 0

    def fit(self, X, y):
        LeakageSpy.fit_count += 1
        self.train_patients_, self.classes_ = set(np.asarray(X)[:, 0]), np.unique(y)
        return self

    def predict(self, X):
        assert not self.train_patients_ & set(np.asarray(X)[:, 0])
        return self.classes_[(np.asarray(X)[:, 1] > 0).astype(int)]


@pytest.mark.parametrize("sizes", [(22, 9), (10, 12, 8)])
def test_assess_on_same_folds_matches_sklearn_metrics(sizes):
    X, y = add_sample_names(gp.simulate(sizes, effect=1, n_genes=100))
    assessment = gp.assess(make_classifier(), X, y, n_repeats=2, n_permutations=0)
    splits = [PredefinedSplit(assessment.folds[repeat]) for repeat in (0, 1)]

    def predict_held_out(model):
        return np.concatenate([cross_val_predict(model, X, y, cv=cv) for cv in splits])

    y_pred, y_true = predict_held_out(make_classifier()), [*y, *y]
    assert assessment.calls.T.to_numpy().ravel().tolist() == y_pred.tolist()
    assert assessment.calls.index.equals(X.index)
    assert assessment.accuracy == metrics.accuracy_score(y_true, y_pred)
    score_balanced = metrics.balanced_accuracy_score
    assert assessment.balanced_accuracy == pytest.approx(score_balanced(y_true, y_pred))
    assert np.allclose(
        assessment.recall, metrics.recall_score(y_true, y_pred, average=None)
    )
    assert np.allclose(
        2 * assessment.confusion, metrics.confusion_matrix(y_true, y_pred)
    )
    svm = SVC(kernel="linear", class_weight="balanced")
    top_f_predictions = predict_held_out(
        make_pipeline(StandardScaler(), SelectKBest(k=3), svm)
    )
    baseline = assessment.baselines.balanced_accuracy["top F-score"]
    assert baseline == pytest.approx(score_balanced(y_true, top_f_predictions))
    train, _ = next(splits[0].split())
    first_model = make_classifier().fit(X.iloc[train], y.iloc[train])
    assert assessment.panels[0] == list(first_model[:-1].get_feature_names_out())
    assert assessment.gene_frequency.sum() == pytest.approx(3)


def test_compute_mean_auc_with_fold_offsets_compares_within_folds():
    rng = np.random.default_rng(0)
    labels, folds = np.arange(60) % 3, np.arange(60) // 30
    scores = rng.random((60, 3)).round(1) + np.eye(3)[labels] / 2 + 9 * folds[:, None]
    expected = [
        metrics.roc_auc_score(labels[folds == f] == c, scores[folds == f, c])
        for f in (0, 1)
        for c in range(3)
    ]
    auc = predictions.compute_mean_auc(labels, folds[None], scores[None])
    assert auc == pytest.approx(np.mean(expected))


@pytest.mark.parametrize("method", METHODS)
def test_assess_with_modified_test_sample_selects_same_fold_panel(method):
    data = gp.simulate([12, 12], effect=0.5, n_genes=60)
    X = data.X.mask(np.random.default_rng(0).random(data.X.shape) < 0.05)
    original = gp.assess(method, X, data.y, **QUICK_OPTIONS)
    X.iloc[0] = np.linspace(-50, 50, 60)
    new_result = gp.assess(method, X, data.y, **QUICK_OPTIONS)
    fold = original.folds[0][0]
    assert new_result.panels[fold] == original.panels[fold]
    same_fold_mask = (original.folds[0] == fold) & (X.index != 0)
    assert new_result.calls[same_fold_mask].equals(original.calls[same_fold_mask])
    assert new_result.panels != original.panels  # the other folds train on that sample


def test_assess_on_noise_returns_chance_accuracy():
    cohorts = [gp.simulate(n_genes=2000, random_state=seed) for seed in range(20)]
    model = gp.PanelSelector(5)
    held_out_scores = [
        gp.assess(model, d.X, d.y, **QUICK_OPTIONS).balanced_accuracy for d in cohorts
    ]
    assert 0.42 < np.mean(held_out_scores) < 0.58
    assert np.mean([model.fit(d.X, d.y).apparent_accuracy_ for d in cohorts]) > 0.9


def simulate_patients():
    data = gp.simulate([10, 10], replicates=3, n_genes=60)
    return data.X.assign(g0=data.groups + 0.0), data.y, data.groups


@pytest.mark.parametrize(
    "model",
    [
        LeakageSpy(),
        GridSearchCV(LeakageSpy(), {}, cv=3, error_score="raise"),
        make_pipeline(
            "passthrough", GridSearchCV(LeakageSpy(), {}, error_score="raise")
        ),
    ],
)
def test_assess_with_groups_keeps_train_and_test_groups_disjoint(model):
    X, y, groups = simulate_patients()
    X = X[["g0", "g1"]]
    gp.assess(model, X, y, groups, n_repeats=2, n_permutations=3)
    with pytest.raises(AssertionError):
        gp.assess(model, X, y, **QUICK_OPTIONS)


@pytest.mark.parametrize(
    "method", [*METHODS, make_pipeline(StandardScaler(), METHODS[1])]
)
def test_assess_with_groups_does_not_split_groups_in_inner_folds(method, monkeypatch):
    inner_folds = []

    def record_folds(module, name, get_folds):
        original_function = getattr(module, name)

        def call_and_record(*arguments):
            inner_folds.append(get_folds(result := original_function(*arguments)))
            return result

        monkeypatch.setattr(module, name, call_and_record)

    record_folds(panel, "assign_folds", lambda folds: folds)
    record_folds(hybrid, "KNNEvaluator", lambda evaluator: evaluator.folds)
    for module in hybrid, smallest:
        record_folds(module, "SVMEvaluator", lambda evaluator: evaluator.folds)
    gp.assess(method, *simulate_patients(), **QUICK_OPTIONS)
    assert len(inner_folds) == 5
    assert all(np.ptp(folds.reshape(-1, 3), axis=1).max() == 0 for folds in inner_folds)


@pytest.mark.slow
def test_assess_with_replicates_is_unbiased_only_if_grouped_or_identical():
    model, scores = gp.PanelSelector(10), []
    for seed in range(15):
        data = gp.simulate([10, 10], replicates=3, random_state=seed)
        X_duplicated = data.X.groupby(data.groups).transform("first")
        inputs = (data.X, None), (data.X, data.groups), (X_duplicated, None)
        assessments = [
            gp.assess(model, X, data.y, groups, **QUICK_OPTIONS) for X, groups in inputs
        ]
        scores.append([assessment.balanced_accuracy for assessment in assessments])
    assert np.mean(scores, axis=0) == pytest.approx([1, 0.5, 0.5], abs=0.1)
    assert "kept in one fold: 40" in str(assessments[2])


def test_make_cohort_with_duplicate_sample_merges_groups():
    X = np.arange(16.0).reshape(8, 2)
    X[2] = X[1]
    assert make_cohort(X, list("AAAAABBB"), list("ppqqrstu")).groups.tolist() == [
        0, 0, 0, 0, 1, 2, 3, 4,
    ]  # fmt: skip


@pytest.mark.parametrize("paired", [False, True])
def test_permute_labels_with_patient_groups_preserves_design(paired):
    data = gp.simulate([10, 10], n_genes=50, replicates=2, paired=paired)
    cohort = make_cohort(data.X, data.y, data.groups)
    draws = np.array(
        [draw_permutation(cohort, np.random.default_rng(s)) for s in range(200)]
    )
    assert (draws[:, ::2] == draws[:, 1::2]).all()  # replicates keep equal labels
    assert (draws.sum(axis=1) == 20).all()
    assert (draws[:, :20] != draws[:, 20:]).all() == paired
    assert np.abs(draws.mean(axis=0) - 0.5).max() < 0.15


def test_permute_labels_with_few_mixed_groups_permutes_within_groups():
    y, batch = np.array(list("AAAAABAABBBB")), np.arange(12) // 6
    cohort = make_cohort(np.eye(12), y, batch)
    draws = np.array(
        [draw_permutation(cohort, np.random.default_rng(s)) for s in range(50)]
    )
    assert (draws.reshape(50, 2, 6).sum(axis=2) == [1, 4]).all()
    assert len(np.unique(draws, axis=0)) > 25


@given(st.integers(0, 10**6), st.integers(2, 5))
def test_assign_folds_with_groups_returns_stratified_group_disjoint_folds(
    seed, n_folds
):
    rng = np.random.default_rng(seed)
    group_labels = np.repeat([0, 1, 2], rng.integers(n_folds, 9, 3))
    groups = np.repeat(
        np.arange(len(group_labels)), rng.integers(1, 6, len(group_labels))
    )
    folds = assign_folds(group_labels[groups], groups, n_folds, rng)
    assert (pd.Series(folds).groupby(groups).nunique() == 1).all()
    assert (
        pd.crosstab(folds, group_labels[groups]).gt(0).sum().tolist() == [n_folds] * 3
    )


def test_assess_with_perfect_signal_refits_and_returns_minimum_p_value():
    X = np.column_stack([np.arange(40), np.repeat([-1, 1], 20)])
    LeakageSpy.fit_count = 0
    assessment = gp.assess(LeakageSpy(), X, np.repeat(["a", "b"], 20), baselines=False)
    assert (assessment.p_value, len(assessment.shuffled_scores)) == (0.01, 99)
    assert "from 99 permutations" in repr(assessment)
    assert LeakageSpy.fit_count == 5 * (5 + 1 + 99)
    assert assessment.panels == [] and np.isnan(assessment.stability)


def test_permutation_test_on_noise_stops_after_ten_exceedances():
    data = gp.simulate()
    assessment = gp.assess(gp.PanelSelector(2), data.X, data.y, n_repeats=1)
    is_exceedance = np.array(assessment.shuffled_scores) >= assessment.observed_score
    assert is_exceedance.sum() == 10 and is_exceedance[-1]
    assert assessment.p_value == 10 / len(is_exceedance)


@pytest.mark.parametrize("replicates", [1, 3])
def test_assess_with_repeats_and_replicates_keeps_interval_width(replicates):
    data = gp.simulate([10, 10], effect=20, n_genes=50, replicates=replicates)
    assessment = gp.assess(
        gp.PanelSelector(1), data.X, data.y, data.groups, n_permutations=0
    )
    assert assessment.interval == pytest.approx(binomtest(20, 20).proportion_ci())


def test_compute_accuracy_interval_with_disagreeing_repeats_returns_wider_interval():
    samples = np.arange(100)
    labels = samples % 2
    first_repeat, second_repeat = (
        np.where(samples // 20 == i, 1 - labels, labels) for i in (0, 1)
    )
    binomial_interval = binomtest(80, 100).proportion_ci()
    interval = predictions.compute_accuracy_interval(
        labels, samples, np.array([first_repeat, first_repeat])
    )
    assert interval == pytest.approx(binomial_interval)
    # Forty samples have one correct and one wrong prediction: a variance of 0.5.
    lower_limit, _ = predictions.compute_accuracy_interval(
        labels, samples, np.array([first_repeat, second_repeat])
    )
    assert (0.8 - lower_limit) ** 2 == pytest.approx(
        (0.8 - binomial_interval.low) ** 2 + 1.96**2 * 0.002
    )


def test_assess_with_majority_classifier_returns_chance_metrics():
    data = gp.simulate([54, 6], n_genes=50)
    assessment = gp.assess(DummyClassifier(), data.X, data.y, **QUICK_OPTIONS)
    assert (assessment.accuracy, assessment.balanced_accuracy, assessment.auc) == (
        0.9,
        0.5,
        0.5,
    )
    assert assessment.recall.to_dict() == {"A": 1, "B": 0}
    assert "majority class: 50.0% balanced, 90.0% plain" in str(assessment)


def test_assess_with_small_class_reduces_fold_count():
    data = gp.simulate([20, 20, 4], n_genes=100)
    assessment = gp.assess(
        gp.PanelSelector(2), data.X, data.y, n_folds=10, **QUICK_OPTIONS
    )
    assert "4 folds, not 10" in assessment.notes[0]
    assert sorted(assessment.folds[0][data.y == "C"]) == [0, 1, 2, 3]


@pytest.mark.slow
def test_assess_with_reported_seed_is_invariant_to_n_jobs_and_column_order():
    data = gp.simulate(effect=1, n_genes=60)
    settings = {"n_repeats": 2, "n_permutations": 5}
    expected = gp.assess(
        gp.PanelSelector(), data.X, data.y, random_state=None, **settings
    )
    seed = int(expected.notes[0].split("=")[1].rstrip("."))
    actual = gp.assess(
        gp.PanelSelector(),
        data.X.iloc[:, ::-1],
        data.y,
        None,
        seed,
        n_jobs=2,
        **settings,
    )
    assert actual.panels == expected.panels and actual.calls.equals(expected.calls)
    assert actual.shuffled_scores == expected.shuffled_scores
    assert actual.baselines.equals(expected.baselines)


def test_run_folds_with_memory_limit_caps_concurrent_folds(monkeypatch):
    data, run_fold = gp.simulate(), nested._run_fold
    expected = gp.assess(
        gp.PanelSelector(3), data.X, data.y, n_folds=6, **QUICK_OPTIONS
    )
    barrier, active_threads, thread_counts = threading.Barrier(2, timeout=60), set(), []

    def call_and_record(*arguments):
        active_threads.add(threading.get_ident())
        barrier.wait()
        result = run_fold(*arguments)
        thread_counts.append(len(active_threads))
        active_threads.remove(threading.get_ident())
        return result

    monkeypatch.setattr(nested, "_run_fold", call_and_record)
    monkeypatch.setattr(fitting, "MAX_FOLD_MEMORY_BYTES", 2 * data.X.to_numpy().nbytes)
    assessment = gp.assess(
        gp.PanelSelector(3), data.X, data.y, n_folds=6, n_jobs=6, **QUICK_OPTIONS
    )
    assert max(thread_counts) == 2 and assessment.calls.equals(expected.calls)


@pytest.mark.parametrize(
    ("n_groups", "sizes"), [(12, (3, 2)), (4, (3, 3)), (3, (8, 8))]
)
def test_permute_labels_in_mixed_groups_keeps_replicates_together(n_groups, sizes):
    rng = np.random.default_rng(0)
    groups = np.repeat(np.arange(n_groups), sum(sizes))
    y = np.tile(np.repeat([0, 1], sizes), n_groups)
    X = rng.normal(size=(2 * n_groups, 60))[2 * groups + y]
    cohort = make_cohort(X + 0.1 * rng.normal(size=X.shape), y, groups)
    for _ in range(20):
        assert (
            pd.Series(draw_permutation(cohort, rng))
            .groupby([groups, y])
            .nunique()
            .max()
            == 1
        )


def test_assess_with_nested_estimators_returns_same_panels():
    data, classifier = gp.simulate(effect=1, n_genes=50), make_classifier()
    scaling = make_column_transformer((StandardScaler(), list(data.X.columns[::-1])))
    expected_panels = gp.assess(classifier, data.X, data.y, **QUICK_OPTIONS).panels
    for model in (
        make_pipeline(VarianceThreshold(), classifier),
        make_pipeline(VarianceThreshold(), GridSearchCV(classifier, {})),
        make_pipeline(scaling, classifier),
    ):
        panels = gp.assess(model, data.X, data.y, **QUICK_OPTIONS).panels
        assert list(map(set, panels)) == list(map(set, expected_panels))


def test_assess_with_unseeded_splitter_is_reproducible():
    data, grid = gp.simulate(n_genes=50), {"selectkbest__k": [1, 2, 4, 8]}
    model = GridSearchCV(make_classifier(), grid, cv=StratifiedKFold(2, shuffle=True))
    expected, actual = (
        gp.assess(model, data.X, data.y, **QUICK_OPTIONS) for _ in range(2)
    )
    assert expected.panels == actual.panels and model.cv.random_state is None


def test_assess_with_pca_before_selector_returns_no_panels():
    data = gp.simulate(n_genes=50)
    for n_components in (8, 30):
        model = make_pipeline(PCA(n_components), SelectKBest(k=2), SVC())
        assert (
            gp.assess(model, data.X.iloc[:, :30], data.y, **QUICK_OPTIONS).panels == []
        )


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"y": list("AAAAABBBBC")}, "'C' has only one sample.*merge"),
        ({"y": list("AAAAAAAAAA")}, "two classes"),
        ({"y": np.linspace(0, 1, 10)}, "continuous"),
        ({"groups": list("ppppqrstuu"), "y": list("AAAABBBBBB")}, "'A'.*one group"),
        ({"groups": list("abcdefghij")}, "pattern"),
        ({"groups": list("aabb")}, r"groups must have shape \(10,\)"),
        ({"groups": [None, *"aabbccddd"]}, "blank or NaN for sample 0"),
        ({"n_folds": 1}, "n_folds"),
        ({"estimator": SelectKBest()}, "must be a classifier"),
        ({"X": np.ones((10, 4))}, "identical"),
        (
            {"X": pd.DataFrame(np.eye(10), columns=list("abcdefghia"))},
            "got duplicate 'a'",
        ),
        ({"estimator": LinearRegression(), "y": [0, 1] * 5}, "must be a classifier"),
    ],
)
def test_assess_with_invalid_argument_raises_with_cause(overrides, message):
    X = np.random.default_rng(0).normal(size=(10, 4))
    arguments = {"estimator": gp.PanelSelector(2), "X": X, "y": list("AAAAABBBBB")}
    with pytest.raises(ValueError, match=message):
        gp.assess(**arguments | overrides)


def test_assess_with_checkpoint_reuses_only_same_estimator_and_data():
    X = np.column_stack([np.arange(20), np.repeat([-1, 1], 10)])
    y, checkpoint = np.repeat(["a", "b"], 10), {}
    settings = {"n_repeats": 1, "n_permutations": 3, "baselines": False}

    def compute_accuracy(model, X):
        return gp.assess(model, X, y, checkpoint=checkpoint, **settings).accuracy

    assert compute_accuracy(LeakageSpy(), X) == 1
    LeakageSpy.fit_count = 0
    assert compute_accuracy(LeakageSpy(), X) == 1 and LeakageSpy.fit_count == 0
    assert compute_accuracy(DummyClassifier(), X) == 0.5
    assert compute_accuracy(LeakageSpy(), X * [1, -1]) == 0
    assert (
        compute_accuracy(
            make_pipeline(FunctionTransformer(lambda X: -X), LeakageSpy()), X
        )
        == 0
    )


@pytest.mark.parametrize("n_classes", [3, 4])
def test_assess_with_one_versus_one_svm_uses_per_class_scores(n_classes):
    data = gp.simulate([10] * n_classes, effect=9, n_genes=150)
    svm = SVC(kernel="linear", decision_function_shape="ovo")
    assessment = gp.assess(svm, data.X.filter(regex="^[A-Z]"), data.y, **QUICK_OPTIONS)
    assert (assessment.accuracy, assessment.auc) == (1, 1)


def test_assess_with_dummy_classifier_leaves_environment_unchanged():
    data, original = gp.simulate(n_genes=50), dict(os.environ)
    gp.assess(DummyClassifier(), data.X, data.y, **QUICK_OPTIONS)
    assert dict(os.environ) == original


def test_assess_with_polars_frame_keeps_gene_names_and_drops_label():
    data = gp.simulate(effect=2, n_genes=50)
    table = pl.from_pandas(data.X.assign(state=(data.y == "B").astype(float)))
    assessment = gp.assess(gp.PanelSelector(2), table, table["state"], **QUICK_OPTIONS)
    assert (
        assessment.panels
        == gp.assess(gp.PanelSelector(2), data.X, data.y, **QUICK_OPTIONS).panels
    )


@pytest.mark.parametrize(
    "setting", [{"transform_output": "pandas"}, {"enable_metadata_routing": True}]
)
def test_assess_with_global_sklearn_config_returns_same_result(setting):
    data = gp.simulate([6, 6], effect=1, n_genes=120, replicates=2)
    counts = gp.Dataset(np.exp(5 + data.X).round(), data.y, data.groups)
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(2))

    def compute_results():
        settings = {"n_repeats": 1, "n_permutations": 2}
        assessment = gp.assess(model, counts.X, counts.y, counts.groups, **settings)
        outcome = gp.select(counts, n_genes=2, **settings).outcomes[0]
        return assessment.panels, assessment.shuffled_scores, outcome.panel.genes

    expected = compute_results()
    with config_context(**setting):
        assert compute_results() == expected


def test_assess_with_log_cpm_subclass_calls_its_transform_in_permutations():
    class WithoutMarker(gp.LogCPM):
        def transform(self, X):
            return super().transform(X).iloc[:, 1:]

    rng, y = np.random.default_rng(0), np.arange(30) % 2
    X = pd.DataFrame(rng.poisson(1000, (30, 120))).add_prefix("g")
    X["g0"] += 300 * y
    model = make_pipeline(WithoutMarker(), gp.PanelSelector(1))
    assessment = gp.assess(model, X, y, n_repeats=1, n_permutations=1, baselines=False)
    assert assessment.observed_score < 0.8
