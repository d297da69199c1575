import numpy as np
import pytest
from hypothesis import given, strategies as st
from scipy import stats

from genepanel.search.base import draw_levy_steps, draw_masks, draw_partners
from genepanel.search.loop import decode_top_k


@pytest.mark.parametrize(("beta", "scale"), [(1.5, 0.696575), (1.8, 0.458638)])
def test_draw_levy_steps_with_same_seed_matches_mantegna_formula(beta, scale):
    u, v = np.random.default_rng(0).standard_normal((2, 50))
    actual = draw_levy_steps(np.random.default_rng(0), beta, (50,))
    np.testing.assert_allclose(actual, scale * u / abs(v) ** (1 / beta), rtol=2e-6)


def assert_uniform(rows, n_distinct):
    _, counts = np.unique(rows, axis=0, return_counts=True)
    assert len(counts) == n_distinct
    assert stats.chisquare(counts).pvalue > 0.001


def test_draw_partners_with_many_draws_returns_distinct_uniform_indices():
    rng = np.random.default_rng(0)
    indices = np.hstack(
        [np.vstack([range(5), draw_partners(rng, 5, 3)]) for _ in range(2000)]
    )
    assert all(len(set(column)) == 4 for column in indices.T)
    assert_uniform(indices.T, 5 * 4 * 3 * 2)


def test_draw_masks_with_many_draws_returns_uniform_subsets():
    masks = draw_masks(np.random.default_rng(0), (6000, 6), 3)
    assert (masks.sum(axis=1) == 3).all()
    assert_uniform(masks, 20)


def test_decode_top_k_with_tied_coordinates_breaks_ties_uniformly():
    positions = np.tile([0.5, 0.9, 0.5, 0.1, 0.5, 0.5], (6000, 1))
    masks = decode_top_k(positions, np.random.default_rng(0), 3)
    assert masks[:, 1].all() and not masks[:, 3].any()
    assert_uniform(masks, 6)


@given(st.integers(0, 999), st.integers(1, 12))
def test_decode_top_k_with_random_positions_selects_k_largest(seed, k):
    rng = np.random.default_rng(seed)
    positions = rng.normal(0.5, 1, (8, 12)).clip(0, 1)
    for row, mask in zip(positions, decode_top_k(positions, rng, k), strict=True):
        assert sorted(row[mask]) == sorted(row)[-k:]
