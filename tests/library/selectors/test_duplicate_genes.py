"""Tests of `PanelSelector` on data with duplicate genes."""

import numpy as np
import pandas as pd
import pytest

import genepanel as gp
from genepanel.report.selection import tables

DUPLICATE_TRANSFORMS = {
    "identical": lambda x: x,
    "rescaled": lambda x: 1000 * x,
    "shifted": lambda x: x + 50,
    "negated": lambda x: -x,
    "rounded": lambda x: x.round(1),
    "rounded_to_integer": lambda x: x.round(),
    "rescaled_and_rounded": lambda x: (7 - 3 * x).round(1),
    "with_missing_values": lambda x: x.mask(np.arange(len(x)) % 20 == 0),
}


def make_data(sample_count=60, seed=0):
    """Return 40 genes, of which g0 is a strong marker and g1 to g3 are weaker."""
    y = pd.Series(np.arange(sample_count) % 2)
    values = np.random.default_rng(seed).normal(size=(sample_count, 40))
    values[:, :4] += np.outer(y, [2.5, 1, 1, 1])
    return pd.DataFrame(values).add_prefix("g"), y


def fit_panel(model, X, y):
    return set(model.fit(X, y).get_feature_names_out())


@pytest.mark.parametrize("n_genes", [2, 5, "auto"])
@pytest.mark.parametrize("is_linear_scale", [False, True])
@pytest.mark.parametrize("transform", DUPLICATE_TRANSFORMS)
def test_panel_selector_with_duplicate_gene_selects_it_once(
    transform, is_linear_scale, n_genes
):
    for seed, sample_count in enumerate([24, 60, 200]):
        X, y = make_data(sample_count, seed)
        X = 10 * 2**X if is_linear_scale else X
        panel = fit_panel(
            gp.PanelSelector(n_genes),
            X.assign(c=DUPLICATE_TRANSFORMS[transform](X.g0)),
            y,
        )
        assert len(panel & {"g0", "c"}) == 1


@pytest.mark.parametrize("transform", DUPLICATE_TRANSFORMS)
def test_panel_selector_with_duplicate_of_forced_gene_skips_duplicate(transform):
    X, y = make_data()
    model = gp.PanelSelector(3, include=["c"])
    assert "g0" not in fit_panel(
        model, X.assign(c=DUPLICATE_TRANSFORMS[transform](X.g0)), y
    )


def test_panel_selector_with_duplicates_exceeding_pool_size_returns_same_panel():
    X, y = make_data()
    duplicates = pd.concat({f"z{index}": X.g0 for index in range(600)}, axis=1)
    panel = fit_panel(gp.PanelSelector(3), X.join(duplicates), y)
    assert panel == fit_panel(gp.PanelSelector(3), X, y)


def test_panel_selector_with_too_few_unique_genes_returns_requested_size():
    X, y = make_data()
    X = X[["g0", "g1"]].assign(c=X.g0, d=-X.g0)
    panel = fit_panel(gp.PanelSelector(3), X, y)
    assert len(panel) == 3 and "g1" in panel


@pytest.mark.parametrize("marker_type", ["correlated", "on_off"])
def test_panel_selector_with_similar_but_distinct_markers_selects_both(marker_type):
    X, y = make_data()
    rng = np.random.default_rng(1)
    X = X.drop(columns=["g0", "g1", "g2", "g3"])
    for name in "a", "b":
        noise = rng.normal(size=len(y))
        X[name] = 8 * y + noise if marker_type == "correlated" else y * (8 + noise)
    assert fit_panel(gp.PanelSelector(2), X, y) == {"a", "b"}


def test_select_with_duplicate_gene_lists_it_as_substitute():
    X, y = make_data()
    data = gp.Dataset(X.assign(g40=X.g0) + 8, y)
    genes = tables.build_gene_table(
        gp.select(data, n_genes=2, n_repeats=1, n_permutations=0)
    )
    assert "g40" not in genes.index
    assert genes.substitutes["g0"].startswith("g40 (1.00)")
