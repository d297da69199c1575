"""Searches with a user's optimiser, forced genes, or too many samples."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import genepanel as gp
from genepanel.app.comparison import trials
from genepanel.app.selection.methods import METHODS
from genepanel.search import NRO, OPTIMISERS, LocalSearch, Optimiser
from genepanel.search.loading import to_optimiser
from genepanel.selectors import hybrid, smallest

DATA = gp.simulate([15, 15], 1.0, 50, random_state=0)
SETTINGS = {"population": 10, "max_evaluations": 60, "pool_size": 20, "random_state": 0}


@pytest.mark.parametrize("crossover", [False, True])
@pytest.mark.parametrize("name", OPTIMISERS)
def test_hybrid_with_optimiser_subclass_receives_unpruned_fitness(name, crossover):
    records = []

    class Recorder(OPTIMISERS[name]):
        def evaluate(self, positions):
            fitness = super().evaluate(positions)
            records.append((self.problem.solutions, fitness.copy()))
            return fitness

    model = gp.Hybrid(3, optimiser=Recorder, crossover=crossover, **SETTINGS)
    model.set_params(n_iterations=3).fit(DATA.X, DATA.y)
    _, pool = model.build_pool(DATA.X.sort_index(axis=1).to_numpy(), DATA.y.to_numpy())
    masks, fitness = map(np.concatenate, zip(*records, strict=True))
    expected = 1 - gp.SVMEvaluator(pool, DATA.y).accuracy(masks)
    np.testing.assert_array_equal(fitness, expected)


def test_reads_fitness_in_subclass_resets_to_true():
    class FitnessFreeNRO(NRO):
        reads_fitness = False
        GREEDY = False

    class Child(FitnessFreeNRO):
        pass

    assert not to_optimiser(FitnessFreeNRO).reads_fitness
    assert Child.reads_fitness
    assert to_optimiser(partial(FitnessFreeNRO, GREEDY=True)).reads_fitness


def test_proposes_panels_inherited_with_continuous_positions_raises():
    class Continuous(LocalSearch):
        def step(self, t):
            self.move_to(self.rng.random(self.shape))

    model = gp.Hybrid(None, optimiser=Continuous, transfer="s2", **SETTINGS)
    with pytest.raises(ValueError, match="Set proposes_panels = False"):
        model.fit(DATA.X, DATA.y)


@pytest.mark.parametrize("settings", [{}, {"n_genes": None, "transfer": "v1"}])
def test_hybrid_with_nan_positions_raises(settings):
    class NaNOptimiser(Optimiser):
        def step(self, t):
            self.move_to(np.where(np.arange(20) < 2, np.nan, self.positions))

    with pytest.raises(ValueError, match="NaN"):
        gp.Hybrid(optimiser=NaNOptimiser, **SETTINGS, **settings).fit(DATA.X, DATA.y)


def test_hybrid_with_forced_gene_exposes_search_attributes_of_unforced_genes():
    forced_gene = DATA.X.columns[0]
    model = gp.Hybrid(3, **SETTINGS, include=[forced_gene])
    model.fit(DATA.X, DATA.y)
    expected = gp.Hybrid(2, **SETTINGS).fit(DATA.X.drop(columns=forced_gene), DATA.y)
    assert (model.n_evaluations_, model.n_features_in_) == (60, 50)
    assert (model.fitness_, model.history_) == (expected.fitness_, expected.history_)
    assert set(model.get_feature_names_out()) == {
        forced_gene,
        *expected.get_feature_names_out(),
    }


@pytest.mark.parametrize("model", [gp.Hybrid(2, **SETTINGS), gp.SmallestPanel(2)])
def test_search_selector_with_all_genes_forced_reports_zero_evaluations(model):
    model.set_params(include=DATA.X.columns[:2]).fit(DATA.X, DATA.y)
    assert model.n_evaluations_ == 0


def make_large_dataset():
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(10_001, 6))).add_prefix("g")
    return gp.Dataset(X, pd.Series(np.arange(len(X)) % 2))


@pytest.mark.parametrize("key", [k for k, m in METHODS.items() if m.is_search])
def test_fit_above_max_samples_raises_before_filter(key, monkeypatch):
    monkeypatch.delattr(hybrid, "top_genes")
    monkeypatch.delattr(smallest, "top_genes")
    data = make_large_dataset()
    assert METHODS[key].max_samples == len(data.X) - 1
    with pytest.raises(ValueError, match="at most 10,000 samples; got 10,001"):
        METHODS[key].build(2).fit(data.X, data.y)


def test_compare_above_max_samples_raises_before_preparation(monkeypatch):
    monkeypatch.delattr(trials, "prepare")
    with pytest.raises(ValueError, match="large: compare supports at most 10,000"):
        gp.compare("pso", {"small": DATA, "large": make_large_dataset()})
