import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.app.normalisation.normalisers import DistributionShiftError

MARKERS = ["G0", "G1", "G2"]
EXPRESSION_LEVELS = np.r_[8, 8.5, 8, np.random.default_rng(9).uniform(4, 12, 597)]


def simulate_cohort(seed, n_samples=40):
    """Return log expression, with 3 genes upregulated in the first `n_samples` / 2."""
    log_values = EXPRESSION_LEVELS + np.random.default_rng(seed).normal(
        0, 0.5, (n_samples, 600)
    )
    log_values[: n_samples // 2, :3] += 1.1
    return pd.DataFrame(log_values).add_prefix("G")


def fit_panel(model, X):
    y = np.repeat(["case", "control"], len(X) // 2)
    return gp.Panel.of(model.fit(X, y), X, y)


@pytest.fixture(scope="module")
def panel():
    panel = fit_panel(gp.PanelSelector(3), simulate_cohort(0, 60))
    assert sorted(panel.genes) == MARKERS
    return panel


def find_rejected_rows(panel, X):
    return np.flatnonzero(panel.predict(X).prediction.isna()).tolist()


def test_predict_on_any_subset_of_valid_samples_returns_predictions(panel):
    is_unpredicted = []
    for seed in range(1, 6):
        X = simulate_cohort(seed)
        for rows in slice(40), slice(20), slice(20, 40), slice(18, 22), slice(1):
            for table in X[rows], X[MARKERS][rows]:
                is_unpredicted += panel.predict(table).prediction.isna().tolist()
    assert np.mean(is_unpredicted) < 0.01


@pytest.mark.parametrize(
    "columns", [slice(None), MARKERS], ids=["all genes", "panel genes"]
)
@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X.assign(G0=0.0),
        lambda X: X + 1.5,
        lambda X: X - 1.5,
        lambda X: X.assign(G0=X.G0 + 1, G1=X.G1 - 1),
        lambda X: X * np.log(2),
        lambda X: 2**X,
        lambda X: 12 - X,
        lambda X: X.mean() + (X - X.mean()) / 10,
    ],
)
def test_predict_with_shifted_cohort_raises(panel, transform, columns):
    with pytest.raises(DistributionShiftError, match=r"panel\.adapt\("):
        panel.predict(transform(simulate_cohort(1)).loc[:, columns])


def test_predict_with_constant_gene_between_classes_raises(panel):
    with pytest.raises(DistributionShiftError, match="same value of 'G0'"):
        panel.predict(simulate_cohort(1).assign(G0=8.55))


def test_predict_with_narrower_range_in_other_genes_raises(panel):
    with pytest.raises(DistributionShiftError, match="another scale"):
        panel.predict((simulate_cohort(1) - 11.2) * 0.7 + 11.2)


def test_predict_on_shifted_or_other_tissue_samples_rejects_samples(panel):
    X = simulate_cohort(1)
    X_shifted = X.add(np.repeat([0, 0.8], [24, 16]), axis=0)
    assert find_rejected_rows(panel, X_shifted) == list(range(24, 40))
    X.iloc[:, 3::2] += np.random.default_rng(0).normal(0, 2, 299)
    assert panel.predict(X).note.str.contains("no call: unlike").all()


@pytest.mark.parametrize("n_samples", [1, 4, 40])
@pytest.mark.parametrize(
    "transform", [lambda x: x * np.log(2), lambda x: x * [0, 1, 1]]
)
def test_predict_with_outlier_preserves_other_predictions(panel, transform, n_samples):
    X = simulate_cohort(1)[MARKERS][:n_samples]
    X_outlier = pd.concat([transform(X[:1]), X[1:]])
    assert find_rejected_rows(panel, X_outlier) == [0]
    assert panel.predict(X_outlier)[1:].equals(panel.predict(X)[1:])


@pytest.mark.parametrize("depth_factor", [0, 1 / 5000, -1, 0.77])
def test_predict_on_failed_library_returns_no_prediction(depth_factor):
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(3))
    panel = fit_panel(model, (2 ** simulate_cohort(0, 60)).round())
    counts = (2 ** simulate_cohort(1)).round()
    counts.iloc[0] *= depth_factor
    assert find_rejected_rows(
        panel, counts.round() if depth_factor < 0.5 else counts
    ) == [0]


def simulate_correlated_cohort(seed, n_samples):
    """Return `n_samples` rows whose variance comes mostly from 5 latent factors."""
    loadings = np.random.default_rng(7).normal(0, 0.45, (5, 600))
    loadings[:, :3] = 0
    factors = np.random.default_rng([seed, 1]).normal(size=(n_samples, 5))
    return simulate_cohort(seed, n_samples) + factors @ loadings


def count_single_predictions(panel, X):
    return sum(not find_rejected_rows(panel, X[row : row + 1]) for row in range(len(X)))


@pytest.mark.parametrize("is_adapted", [False, True])
@pytest.mark.parametrize("gene_fraction", [1, 0.7])
def test_predict_on_single_row_with_gene_offsets_returns_no_prediction(
    is_adapted, gene_fraction
):
    panel = fit_panel(gp.PanelSelector(3), simulate_correlated_cohort(0, 60))
    X = simulate_correlated_cohort(1, 10)
    if is_adapted:
        labels = np.repeat(["case", "control"], 30)
        panel, X = panel.adapt(simulate_correlated_cohort(2, 60) + 3, labels), X + 3
    # The offsets have no common direction, and stay within each gene's range.
    offsets = np.random.default_rng(0).normal(0, 0.9, 600) * ~X.columns.isin(MARKERS)
    genes = X.columns[: int(600 * gene_fraction)].union(panel.genes)
    assert count_single_predictions(panel, X[genes]) == 10
    assert count_single_predictions(panel, (X + offsets)[genes]) == 0


def test_predict_after_training_on_replicates_accepts_new_patients():
    X = simulate_cohort(0, 20).loc[np.repeat(range(20), 3)]
    X += np.random.default_rng(0).normal(0, 0.05, X.shape)
    X.index = [f"patient{row // 3}_{row % 3}" for row in range(60)]
    panel = fit_panel(gp.PanelSelector(3), X)
    assert not panel.predict(simulate_cohort(1)).note.str.contains("unlike").any()


@pytest.mark.parametrize("convert", [np.positive, np.exp2], ids=["log", "linear"])
@pytest.mark.parametrize("shift", [0.42, 0.8])
def test_predict_with_global_shift_succeeds_only_if_predictions_match(convert, shift):
    X_train, X_new = simulate_cohort(0, 60), simulate_cohort(1)
    X_train.iloc[:30, :3] += 3
    X_new.iloc[:20, :3] += 3
    panel = fit_panel(gp.PanelSelector(3), convert(X_train))
    result = panel.predict(convert(X_new + shift))
    assert result.prediction.tolist() == ["case"] * 20 + ["control"] * 20
    assert result.note.str.contains("shifted in all genes").all()
    # Shifted by the class difference, the controls look exactly like cases.
    for X_shifted in X_new + 2.5, X_new[20:] + 4.1:
        with pytest.raises(DistributionShiftError):
            panel.predict(convert(X_shifted))


def test_predict_with_duplicate_rows_excludes_duplicates_from_cohort_check(panel):
    X = simulate_cohort(1)[:1]
    result = panel.predict(pd.concat([X] * 12))
    assert result.prediction.tolist() == panel.predict(X).prediction.tolist() * 12
    assert result.note.str.contains("repeats").tolist() == [False] + [True] * 11


def test_predict_with_inexact_gene_names_ignores_case_or_suggests_nearest(panel):
    X = simulate_cohort(1)
    assert panel.predict(X.rename(columns=str.lower)).equals(panel.predict(X))
    with pytest.raises(ValueError, match=r"table lacks: 'G0'.*nearest: 'G0a'"):
        panel.predict(X[MARKERS].rename(columns={"G0": "G0a"}))
