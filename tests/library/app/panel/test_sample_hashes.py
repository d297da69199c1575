"""Tests of false negatives and false positives in training duplicate detection."""

import numpy as np
import pandas as pd
import pytest

from genepanel.app.panel.sample_hashes import hash_samples, match_samples

SAMPLES = [f"S{number}" for number in range(60)]  # as in many cohorts


def simulate_logs(seed, n_genes):
    values = np.random.default_rng(seed).normal(8, 1, (60, n_genes))
    return pd.DataFrame(values, SAMPLES).add_prefix("G")


def simulate_markers(seed):
    """Return sparse counts of 3 genes, all zero in the first 30 samples."""
    rng = np.random.default_rng(seed)
    is_expressed = (rng.random((60, 3)) < 0.6) & (np.arange(60) >= 30)[:, None]
    return pd.DataFrame(
        is_expressed * rng.poisson(2000, (60, 3)), SAMPLES, dtype=float
    ).add_prefix("G")


def find_duplicates(X_train, X):
    return match_samples(hash_samples(X_train, list(X_train)), X)


@pytest.mark.parametrize("n_genes", [1, 3, 8, 200])
@pytest.mark.parametrize("decimals", [3, 7, 15])
def test_match_samples_with_rounded_values_finds_duplicates(n_genes, decimals):
    X_train = simulate_logs(0, n_genes)
    X_mixed = pd.concat(
        [X_train[:10], simulate_logs(1, n_genes).rename("new {}".format)]
    )
    assert (
        find_duplicates(X_train, X_mixed.round(decimals)).tolist()
        == [True] * 10 + [False] * 60
    )


def test_match_samples_with_renamed_samples_finds_duplicates():
    X_train = simulate_logs(0, 8)
    assert find_duplicates(X_train, X_train[:1].rename(str.lower)).all()


@pytest.mark.parametrize("n_genes", [1, 3, 8])
def test_match_samples_with_same_names_and_unrelated_values_finds_no_duplicates(
    n_genes,
):
    X_train = simulate_logs(0, n_genes)
    assert not any(
        find_duplicates(X_train, simulate_logs(s, n_genes)).any() for s in range(1, 30)
    )


def test_match_samples_with_all_zero_rows_finds_no_duplicates():
    X_train = simulate_markers(0)
    assert find_duplicates(X_train, X_train).all()
    assert not find_duplicates(X_train, simulate_markers(1)).any()


@pytest.mark.parametrize("low_level", [0.001, 4])
def test_match_samples_with_same_names_and_low_values_finds_no_duplicates(low_level):
    expression_levels = np.repeat([low_level, 2000], 30)[:, None]
    X_train, *test_tables = (
        expression_levels * 2 ** (simulate_logs(s, 3) - 8) for s in range(10)
    )
    assert not any(find_duplicates(X_train, X).any() for X in test_tables)
