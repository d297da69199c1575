from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.feature_selection import RFE, SelectKBest
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

import genepanel as gp
from genepanel.preprocess import Standardiser
from genepanel.selectors._forward import AsinhZScores
from genepanel.selectors.ranked import RANKINGS

X_SMALL = pd.DataFrame(
    {
        "up": [1, 2, 3, 4, 5, 6],
        "weak": [1, 2, 3, 2, 3, 4],
        "flat": [0.1] * 6,
        "sep": [0, 0, 0, 1, 1, 1],
    }
)
Y_SMALL = list("AAABBB")


@pytest.mark.slow
@parametrize_with_checks(
    [gp.PanelSelector(2), gp.PanelSelector(), gp.RankedPanel(2, random_state=0)]
)
def test_selector_under_estimator_checks_passes(estimator, check):
    check(estimator)


def select_by_brute_force(X, y, k):
    """Return the panel and predictions, inverting the covariance for each candidate."""
    V = np.arcsinh(X / (2 * np.median(X.std(axis=0))))
    if np.log(V.std(axis=0)).std() > np.log(X.std(axis=0)).std():
        V = X
    Z, std = StandardScaler().fit_transform(V), V.std(axis=0)
    means = np.array([Z[y == c].mean(axis=0) for c in np.unique(y)])
    S = np.cov((Z - means[y]).T, ddof=len(means))
    w, noise_prior = 100 / (100 + len(y)), 1 / (1 + (std / np.median(std)) ** 4)
    S = (1 - w) * S + w * np.diag(np.diag(S) + noise_prior)

    def compute_error(genes):
        inverse = np.linalg.inv(S[np.ix_(genes, genes)])
        differences = [a - b for a, b in combinations(means[:, genes], 2)]
        return sum(
            (1 + difference @ inverse @ difference / 16) ** -4
            for difference in differences
        )

    def add_best_gene(genes):
        candidates = [g for g in range(X.shape[1]) if g not in genes]
        return [*genes, min(candidates, key=lambda g: compute_error([*genes, g]))]

    panel = []
    for _ in range(k):
        panel = add_best_gene(panel)
    for _ in range(k):
        panel = add_best_gene(panel[1:])
    inverse = np.linalg.inv(S[np.ix_(panel, panel)])
    sizes = np.bincount(y)[:, None]
    differences = Z[:, None, panel] - means[:, panel] * sizes / (sizes + 2)
    return panel, np.einsum("scg,gh,sch->sc", differences, inverse, differences).argmin(
        axis=1
    )


@given(st.integers(0, 10**6), st.integers(2, 4), st.integers(1, 6))
def test_panel_selector_with_random_data_matches_brute_force(seed, n_classes, k):
    rng = np.random.default_rng(seed)
    y = np.arange(25) % n_classes
    X = np.exp(rng.normal(size=(25, 12)) + rng.normal(size=(25, 1)) + y[:, None] / 2)
    panel, y_pred = select_by_brute_force(X, y, k)
    model = gp.PanelSelector(k).fit(X, y)
    assert model.panel_.tolist() == panel
    assert model.predict(X).tolist() == y_pred.tolist()
    rows = np.arange(25)
    fold_predictions = model.predict_fold(AsinhZScores(X), None, y, rows, rows, 0)
    assert fold_predictions.tolist() == y_pred.tolist()


def test_panel_selector_with_imbalanced_classes_selects_markers_of_each_class():
    data = gp.simulate([30, 30, 6], effect=2.5, n_genes=3000)
    genes = gp.PanelSelector(6).fit(data.X, data.y).get_feature_names_out()
    assert {gene[0] for gene in genes} == {"B", "C"}


def test_panel_selector_with_low_variance_marker_selects_marker():
    data = gp.simulate([20, 20], effect=4)
    data.X[["B1", "B2", "B3", "B4", "B5"]] *= 1e-4
    assert gp.PanelSelector(1).fit(data.X, data.y).get_feature_names_out()[0][0] == "B"


@pytest.mark.parametrize("n_genes", [1, 7, "auto"])
def test_panel_selector_with_reordered_or_rescaled_columns_returns_same_panel(n_genes):
    data = gp.load("srbct")
    panels = [
        set(gp.PanelSelector(n_genes).fit(X, data.y).get_feature_names_out())
        for X in (data.X, data.X.sample(frac=1, axis=1, random_state=0), data.X * 1024)
    ]
    assert panels[0] == panels[1] == panels[2]


def test_panel_selector_with_shifted_log_data_returns_same_panel():
    data = gp.simulate(effect=1)
    panels = [
        gp.PanelSelector(5).fit(data.X + gene_means, data.y).panel_.tolist()
        for gene_means in np.random.default_rng(0).uniform(6, 28, (3, 500))
    ]
    assert panels[0] == panels[1] == panels[2]


def test_panel_selector_with_label_column_in_x_excludes_column():
    data = gp.simulate(n_genes=50)
    y = (data.y == "B").astype(int)
    X = data.X.assign(**{y.name: y})
    assert y.name not in gp.PanelSelector(3).fit(X, y).get_feature_names_out()
    assessment = gp.assess(gp.PanelSelector(3), X, y, n_permutations=0)
    assert (
        y.name not in assessment.gene_frequency and assessment.balanced_accuracy < 0.8
    )


def test_panel_selector_with_tied_genes_selects_first_name():
    X = X_SMALL[["up", "weak"]].assign(up2=X_SMALL.up)
    for columns in (X.columns, X.columns[::-1]):
        assert gp.PanelSelector(1).fit(X[columns], Y_SMALL).get_feature_names_out() == [
            "up"
        ]


@pytest.mark.parametrize("k", [1, 5, 50])
@pytest.mark.parametrize("ranking", [None, *RANKINGS])
def test_selector_with_fixed_size_selects_exactly_k_genes(k, ranking):
    data = gp.simulate(n_genes=50)
    model = gp.RankedPanel(k, ranking) if ranking else gp.PanelSelector(k)
    assert len(set(model.fit(data.X, data.y).get_feature_names_out())) == k


@pytest.mark.parametrize("k", [5, 0, 2.5, None])
def test_panel_selector_with_invalid_size_raises(k):
    with pytest.raises(ValueError, match=f"n_features = 4.* got {k!r}"):
        gp.PanelSelector(k).fit(X_SMALL, Y_SMALL)


def test_panel_selector_with_constant_genes_nan_and_singleton_class_does_not_raise():
    X = X_SMALL.assign(never=np.nan, up=X_SMALL.up.mask(X_SMALL.up == 2))
    model = gp.PanelSelector(5).fit(X, list("AAABBC"))
    assert np.isfinite(model.predict_proba(X)).all()
    assert set(model.panel_[-2:]) == {2, 4}


@pytest.mark.parametrize("name", ["srbct", "colon"])
def test_panel_selector_with_auto_size_matches_penalised_fitted_curve(name):
    data = gp.load(name)
    model = gp.PanelSelector().fit(data.X, data.y)
    curve = model.accuracy_by_size_
    assert curve.index.tolist() == list(range(1, 21))
    fitted_curve = np.polynomial.Polynomial.fit(1 / curve.index, curve, 1)
    gains = np.diff(fitted_curve(1 / curve.index.to_numpy()))
    assert len(model.panel_) == 1 + np.sum(gains > 0.003)


def test_panel_selector_auto_size_with_many_weak_genes_selects_maximum_size():
    data = gp.simulate([60] * 10, effect=1.5, n_genes=1000)
    assert len(gp.PanelSelector().fit(data.X, data.y).panel_) == 20


def test_panel_selector_auto_size_with_single_marker_selects_one_gene_in_most_runs():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    cohorts = rng.normal(size=(30, 60, 1000))
    cohorts[:, :, 7] += 3 * y
    panels = [gp.PanelSelector().fit(X, y).panel_.tolist() for X in cohorts]
    assert panels.count([7]) >= 27


def test_panel_selector_with_redundant_gene_removes_it_by_swap():
    # Gene 0 is the best single gene: it weakly separates all classes. Genes 1 and 2
    # each separate two pairs of classes, and together all four.
    rng, y = np.random.default_rng(0), np.arange(400) % 4
    X = rng.normal(size=(400, 3)) + np.c_[4 * y, 9 * (y % 2), 9 * (y // 2)]
    assert 0 in AsinhZScores(X).select_path(np.arange(400), y, 2).genes
    assert set(gp.PanelSelector(2).fit(X, y).panel_) == {1, 2}


@pytest.mark.parametrize(
    ("n_genes", "n_markers", "size"),
    [("3-6", 1, 3), ("2 – 3", 30, 3), ("4-4", 30, 4), ("25-900", 1, 25)],
)
def test_panel_selector_with_size_range_bounds_panel_size(n_genes, n_markers, size):
    X, y = np.random.default_rng(0).normal(size=(400, 30)), np.arange(400) % 2
    X[:, :n_markers] += y[:, None] * (9 if n_markers == 1 else 1)
    assert len(gp.PanelSelector(n_genes).fit(X, y).panel_) == size


@pytest.mark.parametrize(
    ("n_genes", "message"),
    [("3-2", "ascending"), ("0-2", "got 0"), ("5-9", "got 5"), ("2-", "as 5-10")],
)
def test_panel_selector_with_invalid_size_range_raises(n_genes, message):
    with pytest.raises(ValueError, match=message):
        gp.PanelSelector(n_genes).fit(X_SMALL, Y_SMALL)


def predict_held_out(sizes, effect):
    test_data = gp.simulate([10 * size for size in sizes], effect, random_state=99)
    cohorts = [gp.simulate(sizes, effect, random_state=seed) for seed in range(30)]
    models = [gp.PanelSelector(5).fit(d.X.to_numpy(), d.y) for d in cohorts]
    probabilities = [
        model.predict_proba(test_data.X.to_numpy())[:, 1] for model in models
    ]
    return np.concatenate(probabilities), np.tile(test_data.y == "B", 30)


@pytest.mark.parametrize("sizes", [(20, 20), (32, 8)])
def test_predict_proba_on_noise_is_near_prior(sizes):
    probabilities, _ = predict_held_out(sizes, 0)
    assert np.abs(probabilities - sizes[1] / sum(sizes)).mean() < 0.07
    assert np.mean(probabilities > 0.9) < 0.01


@pytest.mark.slow
@pytest.mark.parametrize("sizes", [(40, 40), (64, 16)])
def test_predict_proba_on_signal_is_calibrated(sizes):
    probabilities, y_true = predict_held_out(sizes, 1.25)
    bins = pd.DataFrame({"predicted": probabilities, "actual": y_true}).groupby(
        (probabilities * 4) // 1
    )
    assert len(bins) == 4
    assert (bins.predicted.mean() - bins.actual.mean()).abs().max() < 0.1


def test_ranked_panel_with_top_f_or_svm_rfe_ranking_matches_scikit_learn():
    data = gp.simulate([25, 10], effect=1, n_genes=50)
    svm = SVC(kernel="linear", class_weight="balanced")
    reference = make_pipeline(StandardScaler(), SelectKBest(k=4), svm).fit(
        data.X, data.y
    )
    model = gp.RankedPanel(4, "top_f").fit(data.X, data.y)
    assert (model.get_support() == reference[1].get_support()).all()
    assert (model.predict(data.X) == reference.predict(data.X)).all()

    X_subset = data.X.iloc[:, :5]  # a fifth of five or fewer genes is one gene
    rfe = RFE(svm, n_features_to_select=2).fit(
        reference[0].fit_transform(X_subset), data.y
    )
    model = gp.RankedPanel(2, "svm_rfe").fit(X_subset, data.y)
    assert (model.get_support() == rfe.support_).all()


def test_ranked_panel_with_duplicate_marker_returns_expected_mrmr_and_l1_panels():
    data = gp.simulate([100, 100], effect=2)
    top_gene = gp.RankedPanel(1).fit(data.X, data.y).get_feature_names_out()[0]
    X = data.X.assign(copy=data.X[top_gene])
    assert "copy" in gp.RankedPanel(2).fit(X, data.y).get_feature_names_out()
    assert (
        "copy" not in gp.RankedPanel(2, "mrmr_f").fit(X, data.y).get_feature_names_out()
    )
    l1 = gp.RankedPanel(5, "l1_logistic", 0).fit(data.X, data.y)
    assert set(l1.get_feature_names_out()) == {"B1", "B2", "B3", "B4", "B5"}


@pytest.mark.parametrize(("n_classes", "n_genes"), [(15, "5-40"), (33, "auto")])
def test_panel_selector_with_many_classes_selects_about_one_gene_per_class(
    n_classes, n_genes
):
    y = np.arange(n_classes).repeat(12)
    X, X_new = np.random.default_rng(0).normal(size=(2, len(y), 100))
    X[np.arange(len(y)), y] += 6
    X_new[np.arange(len(y)), y] += 6
    model = gp.PanelSelector(n_genes).fit(X, y)
    assert abs(len(model.panel_) - n_classes) <= 2 and model.score(X_new, y) > 0.95


def test_panel_selector_with_integer_column_names_preserves_names():
    data = gp.simulate([10, 10], 3, 50)
    X = data.X.set_axis(range(7000, 7050), axis=1)
    model = gp.PanelSelector(2).fit(X, (data.y == "A").astype(int).astype(object))
    assert list(model.get_feature_names_out()) == [
        str(7000 + j) for j in sorted(model.panel_)
    ]
    assert model.transform(X).shape == (20, 2)
    count_model = make_pipeline(gp.LogCPM(), gp.PanelSelector(2)).fit(2**X, data.y)
    for names in None, X.columns:
        assert set(count_model.get_feature_names_out(names)) < set(
            X.columns.astype(str)
        )
    with pytest.raises(ValueError, match="same order"):
        model.predict(X.iloc[:, ::-1])


def test_pipeline_fit_with_reordered_labels_raises():
    data = gp.simulate([10, 10], 3, 50)
    X, y = data.X.rename("s{}".format), data.y.rename("s{}".format)
    with pytest.raises(ValueError, match="different orders"):
        make_pipeline(Standardiser(), gp.PanelSelector(2)).fit(X, y[::-1])
