from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st

from genepanel.selectors._forward import AsinhZScores
from genepanel.selectors._forward_kernels import screen_genes, sum_by_fold


@given(st.integers(0, 10**6), st.integers(2, 4))
def test_class_sums_after_subtracting_fold_match_training_moments(seed, n_classes):
    rng = np.random.default_rng(seed)
    Z, rows = rng.standard_normal((90, 7), np.float32), rng.permutation(90)[:70]
    labels, folds = np.arange(70) % n_classes, rng.integers(3, size=70)
    total, fold_sums = sum_by_fold(Z, rows, labels, folds)
    for fold, test_sums in enumerate(fold_sums):
        Z_train = pd.DataFrame(Z[rows[folds != fold]], dtype=float)
        by_class = Z_train.groupby(labels[folds != fold])
        squares = np.square(Z_train - by_class.transform("mean")).sum()
        means, variance = (total - test_sums).compute_moments()
        assert means == pytest.approx(by_class.mean().to_numpy())
        assert variance == pytest.approx(
            squares.to_numpy() / (len(Z_train) - n_classes)
        )


@pytest.mark.parametrize("decimals", [0, 9], ids=["ties", "no ties"])
@pytest.mark.parametrize("n_genes", [15, 700, 6000])
@pytest.mark.parametrize("n_classes", [2, 4, 5, 12])
def test_screen_genes_with_tied_scores_returns_top_genes_and_ties_per_pair(
    n_classes, n_genes, decimals
):
    rng = np.random.default_rng(0)
    stds = np.geomspace(0.1, 5, n_classes)[:, None]  # some pairs are far closer
    means = (stds * rng.normal(size=(n_classes, n_genes))).round(decimals)
    variance = rng.uniform(1, 3, n_genes).round(decimals)
    pairs, expected = list(combinations(means, 2)), set()
    for means_a, means_b in pairs:
        ranks = pd.Series(-((means_a - means_b) ** 2) / variance).rank(method="min")
        expected |= set(ranks.index[ranks <= max(500 // len(pairs), 20)])
    assert screen_genes(means, variance, 20).tolist() == sorted(expected)


def test_score_fold_with_column_major_copy_returns_same_scores():
    rng = np.random.default_rng(0)
    z_scores, labels = AsinhZScores(rng.normal(size=(40, 900))), np.arange(40) % 3
    train, test = np.split(rng.permutation(40), [30])
    expected = z_scores.score_fold(labels, train, test, 5, swap=True)
    z_scores.copy_by_gene()
    assert np.array_equal(
        z_scores.score_fold(labels, train, test, 5, swap=True), expected
    )


@pytest.mark.parametrize("n_classes", [2, 3, 6])
def test_build_pool_with_sparse_genes_is_independent_of_folds(n_classes):
    rng = np.random.default_rng(0)
    z_scores = AsinhZScores(rng.poisson(0.05, (40, 3000)).astype(float))
    rows, labels = np.arange(40), np.arange(40) % n_classes
    pools = set()
    for _ in range(10):
        sums, _ = sum_by_fold(z_scores.Z, rows, labels, rng.integers(5, size=40))
        pools.add(tuple(z_scores._build_pool(rows, labels, sums, 0.7, 20)[0]))
    assert len(pools) == 1
