"""The mirrored encoding: a gene is selected below one half."""

import numpy as np
import pytest
from scipy import stats
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import genepanel as gp
from genepanel.search import OPTIMISERS, Search
from genepanel.search.loop import decode_mirrored, decode_threshold

RNG = np.random.default_rng(0)
Y = np.arange(40) % 2
X = RNG.normal(size=(40, 30)) + 0.8 * np.outer(Y, np.arange(30) < 6)
SETTINGS = {"filter": "f_score", "pool_size": 30, "population": 10, "n_iterations": 15}


def fit_model(transfer, **settings):
    return gp.MPAC(transfer=transfer, random_state=0, **SETTINGS | settings).fit(X, Y)


def sample_best_fitness(name, decode, seeds):
    """Minimise the Hamming distance to a panel of 3 of 40 genes, once per seed."""
    target = np.arange(40) < 3
    return [
        Search(
            lambda masks: (masks != target).sum(axis=1).astype(float),
            (10, 40),
            n_iterations=10,
            decode=decode,
            seed=seed,
        )
        .run(OPTIMISERS[name])
        .best_fitness
        for seed in seeds
    ]


def compare_encodings(name):
    """Return Welch's test of mirrored against threshold fitness, on disjoint seeds."""
    return stats.ttest_ind(
        sample_best_fitness(name, decode_mirrored, range(150)),
        sample_best_fitness(name, decode_threshold, range(150, 300)),
        equal_var=False,
    )


def test_decode_mirrored_selects_coordinates_strictly_below_half():
    masks = decode_mirrored(np.array([[0, 0.49, 0.5, 0.51, 1]]), RNG)
    assert masks.tolist() == [[True, True, False, False, False]]


@pytest.mark.parametrize("name", ["pso", "bat", "random"])
def test_mirrored_symmetric_optimiser_keeps_mean_fitness(name):
    low, high = compare_encodings(name).confidence_interval(0.999)
    assert -1.5 < low < 0 < high < 1.5


@pytest.mark.parametrize("name", ["aoa", "eo", "gwo"])
def test_mirrored_origin_biased_optimiser_worsens_mean_fitness(name):
    assert compare_encodings(name).confidence_interval(0.999).low > 1.5


@pytest.mark.parametrize("crossover", [False, True])
def test_mirrored_pso_from_reflected_start_repeats_threshold_run(crossover):
    """x -> 1 - x preserves the uniform start, so the distributions are identical."""

    class ReflectedPSO(OPTIMISERS["pso"]):
        def start(self):
            return 1 - super().start()

    expected = fit_model("threshold", optimiser="pso", crossover=crossover)
    model = fit_model("mirrored", optimiser=ReflectedPSO, crossover=crossover)
    assert model.history_ == expected.history_
    assert (model.get_support() == expected.get_support()).all()


@pytest.mark.parametrize("name", ["random_sizes", "local"])
def test_mirrored_optimiser_proposing_panels_repeats_threshold_run(name):
    expected, model = (
        fit_model(transfer, optimiser=name, crossover=False)
        for transfer in ("threshold", "mirrored")
    )
    assert model.history_ == expected.history_
    assert (model.get_support() == expected.get_support()).all()


def test_mirrored_fitness_matches_scikit_learn_on_returned_panel():
    model = fit_model("mirrored")
    panel = X[:, model.get_support()]
    y_pred = cross_val_predict(
        KNeighborsClassifier(), panel, Y, cv=gp.DealtFolds(10, 0)
    )
    expected = 0.99 * np.mean(y_pred != Y) + 0.01 * panel.shape[1] / 30
    assert model.fitness_ == pytest.approx(expected)
    assert min(fitness for *_, fitness in model.history_) == pytest.approx(expected)


def test_mirrored_with_fixed_n_genes_raises_input_error():
    with pytest.raises(gp.InputError, match="n_genes cannot be fixed with transfer"):
        fit_model("mirrored", n_genes=3)
