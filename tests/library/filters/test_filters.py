from functools import partial
from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from scipy.stats import chi2_contingency, entropy
from sklearn.feature_selection import SelectKBest, f_classif
from sklearn.metrics import mutual_info_score
from sklearn.metrics.cluster import contingency_matrix

import genepanel as gp
from genepanel import filters
from genepanel.filters.ranking import compute_mean_rank

X_EXAMPLE = np.transpose(
    [
        [1, 2, 3, 4, 8, 9, 10, 14],
        [2, 1, 4, 3, 9, 8, 13, 10],
        [5, 1, 9, 2, 6, 3, 8, 7],
        [4, 4, 4, 4, 4, 4, 4, 4],
        [1, 6, 2, 9, 7, 12, 3, 11],
    ]
)
Y_BINARY, Y_3_CLASS = [0, 0, 0, 0, 1, 1, 1, 1], [0, 0, 0, 1, 1, 1, 2, 2]
RELIEF_2 = partial(filters.relieff, n_neighbors=2)
RANK_2 = partial(compute_mean_rank, n_neighbors=2)
X_SMALL = pd.DataFrame(
    {
        "constant": [0.1] * 6,
        "up": [1, 2, 3, 4, 5, 6],
        "weak": [1, 2, 3, 2, 3, 4],
        "sep": [0.1, 0.1, 0.1, 0.7, 0.7, 0.7],
    }
)
Y_SMALL = list("AAABBB")


@pytest.mark.parametrize(
    ("score", "y", "expected"),
    [
        (filters.f_score, Y_BINARY, [27.990291, 35.526316, 0.696682, 0, 1.839237]),
        (filters.f_score, Y_3_CLASS, [12.695312, 8.519553, 1.075405, 0, 2.608310]),
        (
            filters.f_score_printed,
            Y_BINARY,
            [3.498786, 4.440789, 0.087085, 0, 0.229905],
        ),
        (
            filters.f_score_printed,
            Y_3_CLASS,
            [3.198242, 2.509304, 0.373583, 0, 0.452934],
        ),
        (filters.information_gain, Y_BINARY, [1, 1, 0.061278, 0, 0.061278]),
        (
            filters.information_gain,
            Y_3_CLASS,
            [0.811278, 0.811278, 0.622556, 0, 0.622556],
        ),
        (filters.chi_square, Y_BINARY, [8, 8, 0.666667, 0, 0.666667]),
        (filters.chi_square, Y_3_CLASS, [7.555556, 7.555556, 5.333333, 0, 4.444444]),
        (
            filters.kullback_leibler,
            Y_BINARY,
            [2.326816, 2.326816, 0.167132, 0, 0.167132],
        ),
        (
            filters.kullback_leibler,
            Y_3_CLASS,
            [0.903158, 0.903158, 0.660819, 0, 0.635656],
        ),
        (RANK_2, Y_BINARY, [0.866667, 0.933333, 0.466667, 0.333333, 0.4]),
        (RANK_2, Y_3_CLASS, [0.933333, 0.866667, 0.466667, 0.266667, 0.466667]),
        (RELIEF_2, Y_BINARY, [0.307692, 0.453125, -0.046875, 0, -0.051136]),
        (RELIEF_2, Y_3_CLASS, [0.252885, 0.207292, -0.040625, 0, 0.067045]),
    ],
)
def test_filters_on_worked_example_return_expected_scores(score, y, expected):
    np.testing.assert_allclose(score(X_EXAMPLE, y), expected, atol=1e-6)


def test_mrmr_with_worked_example_returns_expected_ranking():
    assert filters.mrmr(X_EXAMPLE, Y_BINARY, 50).tolist() == [0, 1, 4, 2, 3]
    assert filters.mrmr(X_EXAMPLE, Y_3_CLASS, 5).tolist() == [0, 2, 4, 1, 3]


def test_rmrmr_with_worked_example_returns_expected_ranking():
    assert filters.rmrmr(X_EXAMPLE, Y_BINARY, 5, n_neighbors=2).tolist() == [
        1,
        4,
        0,
        2,
        3,
    ]
    assert filters.rmrmr(X_EXAMPLE, Y_3_CLASS, 5, n_neighbors=2).tolist() == [
        0,
        2,
        1,
        4,
        3,
    ]


@st.composite
def draw_cohort(draw):
    rng = np.random.default_rng(draw(st.integers(0, 9999)))
    n_samples, n_classes = (
        draw(st.sampled_from([9, 40, 64, 65, 140])),
        draw(st.integers(2, 4)),
    )
    y = np.r_[np.arange(n_classes), rng.integers(n_classes, size=n_samples - n_classes)]
    return rng.normal(size=(n_samples, 7)) + rng.normal(size=(n_classes, 7))[y], y


def discretise_genes(X):
    z = (X - X.mean(axis=0)) / X.std(axis=0)
    return (z >= -0.5).astype(int) + (z > 0.5)


def compute_mutual_info(a, b):
    return mutual_info_score(a, b) / np.log(2)


@given(draw_cohort())
def test_f_score_with_random_cohort_equals_scikit_learn(cohort):
    np.testing.assert_allclose(filters.f_score(*cohort), f_classif(*cohort)[0], 1e-7)


@given(draw_cohort())
def test_information_gain_with_random_cohort_equals_scikit_learn(cohort):
    X, y = cohort
    expected = [compute_mutual_info(gene, y) for gene in discretise_genes(X).T]
    np.testing.assert_allclose(filters.information_gain(X, y), expected, atol=1e-12)


@given(draw_cohort())
def test_chi_square_with_random_cohort_equals_scipy(cohort):
    X, y = cohort
    tables = [contingency_matrix(gene, y) for gene in discretise_genes(X).T]
    expected = [chi2_contingency(table, correction=False)[0] for table in tables]
    np.testing.assert_allclose(filters.chi_square(X, y), expected, atol=1e-9)


@given(draw_cohort())
def test_kullback_leibler_with_random_cohort_equals_scipy(cohort):
    X, y = cohort
    gene = discretise_genes(X)[:, 0]
    counts = [np.bincount(gene[y == label], minlength=3) + 1 for label in set(y)]
    mean_divergence = np.mean(
        [entropy(p, q, base=2) for p, q in permutations(counts, 2)]
    )
    assert filters.kullback_leibler(X, y)[0] == pytest.approx(2 * mean_divergence)


@given(draw_cohort())
def test_mrmr_at_each_step_maximises_relevance_minus_redundancy(cohort):
    X, y = cohort
    genes, ranking = discretise_genes(X).T, filters.mrmr(X, y, 3).tolist()
    for step, selected_gene in enumerate(ranking):
        scores = {
            g: compute_mutual_info(genes[g], y)
            - sum(
                compute_mutual_info(genes[g], genes[s]) / step for s in ranking[:step]
            )
            for g in set(range(7)) - set(ranking[:step])
        }
        assert scores[selected_gene] == pytest.approx(max(scores.values()), abs=1e-10)


@given(draw_cohort(), st.sampled_from([1, 5, 10]))
def test_relieff_on_random_cohort_matches_reference_implementation(cohort, k):
    X, y = cohort
    delta = abs(X[:, None] - X[None]) / np.ptp(X, axis=0)
    distance, total = delta.sum(axis=2), np.zeros(7)
    for i in range(len(y)):
        for label in set(y):
            candidates = [j for j in range(len(y)) if y[j] == label and j != i]
            neighbours = sorted(candidates, key=distance[i].__getitem__)[:k]
            weight = -1 if label == y[i] else sum(y == label) / sum(y != y[i])
            total += sum(weight * delta[i, j] / len(neighbours) for j in neighbours)
    np.testing.assert_allclose(filters.relieff(X, y, k), total / len(y), atol=1e-12)


def test_f_score_with_zero_within_class_variance_returns_infinity():
    np.testing.assert_allclose(
        filters.f_score(X_SMALL, Y_SMALL), [0, 13.5, 1.5, np.inf]
    )


@pytest.mark.parametrize("name", filters.FILTERS)
def test_top_genes_with_constant_gene_ranks_last(name):
    ranking = filters.top_genes(name, X_SMALL, Y_SMALL, 500)
    assert sorted(ranking) == [0, 1, 2, 3]
    assert ranking[-1] == 0


@pytest.mark.parametrize("name", filters.FILTERS)
def test_top_genes_with_tied_scores_prefers_lower_index(name):
    X = np.column_stack([X_SMALL.weak, X_SMALL.up / 7, X_SMALL.up])
    assert filters.top_genes(name, X, Y_SMALL, 1) == [1]


def test_top_genes_with_f_classif_matches_select_k_best():
    colon = gp.load("colon")
    selector = SelectKBest(filters.f_score, k=20).fit(colon.X, colon.y)
    ranking = filters.top_genes(f_classif, colon.X, colon.y, 20)
    assert sorted(ranking) == selector.get_support(indices=True).tolist()


def test_top_genes_with_custom_callable_returns_ranking_or_raises_on_wrong_shape():
    ranker = partial(filters.rmrmr, n_neighbors=2)
    assert filters.top_genes(ranker, X_EXAMPLE, Y_BINARY, 3).tolist() == [1, 4, 0]
    with pytest.raises(
        ValueError, match=r"filter must return shape \(5,\); got \(2,\)"
    ):
        filters.top_genes(lambda X, y: [1, 4], X_EXAMPLE, Y_BINARY, 3)
