from itertools import combinations

import numpy as np
import pytest
from hypothesis import given, settings, strategies as st

import genepanel as gp
from genepanel.search.subsets import search_by_swaps, search_exhaustively


def make_noise(seed, n_genes):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(24, n_genes))
    return (X - X.mean(axis=0)) / X.std(axis=0), np.arange(24) % rng.integers(2, 4)


@given(st.integers(0, 999), st.integers(1, 3), st.integers(1, 3))
def test_search_exhaustively_with_partitions_finds_optimum(seed, k, n_parts):
    svm = gp.SVMEvaluator(*make_noise(seed, 8))
    accuracies = svm.accuracy(list(combinations(range(8), k)))
    parts = [search_exhaustively(svm, k, part, n_parts) for part in range(n_parts)]
    best_subset = max(parts, key=lambda result: result.accuracy)
    assert (
        best_subset.accuracy == accuracies.max() == svm.accuracy([best_subset.genes])[0]
    )
    assert sum(result.n_evaluations for result in parts) == len(accuracies)


@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(1, 5), st.integers(1, 200))
def test_search_by_swaps_with_budget_keeps_size_and_exhausts_budget(seed, k, budget):
    svm, rng = gp.SVMEvaluator(*make_noise(seed, 5)), np.random.default_rng(seed)
    result = search_by_swaps(svm, list(range(k)), rng, target=2, budget=budget)
    assert result.n_evaluations == budget
    assert len(set(result.genes)) == k
    assert svm.accuracy([result.genes])[0] == result.accuracy


@pytest.mark.slow
def test_smallest_panel_with_three_interacting_genes_selects_all_three():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(400, 150))
    total = X[:, [3, 77, 140]].sum(axis=1)
    rows = np.flatnonzero(abs(total) > 0.6)[:120]
    model = gp.SmallestPanel(budget=20_000, random_state=0).fit(
        X[rows], total[rows] > 0
    )
    assert model.get_support(indices=True).tolist() == [3, 77, 140]
    assert model.apparent_accuracy_ == 1


@pytest.mark.parametrize("seed", range(5))
def test_smallest_panel_on_noise_has_no_equally_accurate_smaller_panel(seed):
    X, y = make_noise(seed, 7)
    model, svm = gp.SmallestPanel(4, random_state=0).fit(X, y), gp.SVMEvaluator(X, y)
    assert model.apparent_accuracy_ == np.mean(model.apparent_predictions_ == y)
    for k in range(1, len(model.panel_)):
        accuracies = svm.accuracy(list(combinations(range(7), k)))
        assert accuracies.max() < model.apparent_accuracy_


@pytest.mark.parametrize("name", ["max_genes", "pool_size", "budget", "C"])
def test_smallest_panel_with_zero_valued_parameter_raises(name):
    with pytest.raises(ValueError, match=name):
        gp.SmallestPanel(**{name: 0}).fit(*make_noise(0, 3))


@pytest.mark.parametrize("max_evaluations", [1, 30, 100, 777])
def test_smallest_panel_with_max_evaluations_stops_at_exact_count(max_evaluations):
    data = gp.simulate(n_genes=60)
    model = gp.SmallestPanel(max_evaluations=max_evaluations, random_state=0).fit(
        data.X, data.y
    )
    assert model.n_evaluations_ == max_evaluations and len(model.panel_)
