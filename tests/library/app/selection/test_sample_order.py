"""Tests that `select` is invariant to sample order and skips duplicate genes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genepanel as gp

OPTIONS = {"n_repeats": 2, "n_permutations": 19}


@pytest.fixture(scope="module")
def data():
    dataset = gp.simulate([20, 20], 1.2, 200)
    names = pd.Index([f"S{number}" for number in range(40)])
    return gp.Dataset(
        dataset.X.set_axis(names),
        dataset.y.set_axis(names),
        groups=pd.Series(np.arange(40) % 20, names),
        about=pd.DataFrame({"plate": np.arange(40) % 3}, names),
    )


@pytest.mark.parametrize("seed", range(3))
def test_select_with_permuted_samples_returns_same_result_in_input_order(data, seed):
    expected = gp.select(data, **OPTIONS).outcomes[0]
    rows = np.random.default_rng(seed).permutation(40)
    permuted_data = replace(data, X=data.X.iloc[rows], y=data.y.iloc[rows])
    selection = gp.select(permuted_data, **OPTIONS)
    outcome = selection.outcomes[0]
    assert outcome.panel.genes == expected.panel.genes
    assert outcome.verdict == expected.verdict
    assert outcome.assessment.calls.equals(expected.assessment.calls.iloc[rows])
    predictions = outcome.assessment.predictions
    assert np.array_equal(
        predictions.scores, expected.assessment.predictions.scores[:, rows]
    )
    assert np.array_equal(
        predictions.labels, pd.factorize(permuted_data.y, sort=True)[0]
    )
    assert selection.data.y.equals(permuted_data.y) and selection.values.equals(
        permuted_data.X
    )
    assert selection.data.groups.index.equals(permuted_data.X.index)


@pytest.mark.parametrize("has_names", [True, False])
@pytest.mark.parametrize("method", ["top_f", "l1_logistic"])
def test_select_with_duplicate_genes_selects_only_one(method, has_names):
    data = gp.simulate([20, 20], 2, 50)
    top_gene = data.X.groupby(data.y).mean().diff().iloc[1].abs().idxmax()
    X = data.X.assign(g999=data.X[top_gene])
    duplicate_genes = (
        {top_gene, "g999"} if has_names else {str(X.columns.get_loc(top_gene)), "50"}
    )
    data = gp.Dataset(X if has_names else X.to_numpy(), data.y)
    outcome = gp.select(data, [method], 3, n_repeats=1, n_permutations=0).outcomes[0]
    assert len(duplicate_genes & {*outcome.panel.genes}) == 1
