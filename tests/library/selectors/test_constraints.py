"""Test `include` and `candidates` for every selector."""

import numpy as np
import pytest
from sklearn.base import clone

import genepanel as gp
from genepanel.assessment.cohort import make_cohort
from genepanel.assessment.fitting import Trainer
from genepanel.assessment.permutation import _precompute_scaling


@pytest.fixture(scope="module")
def dataset():
    """Return X and y, with the markers A and B among 700 noise genes."""
    data = gp.simulate([30, 30], n_genes=700, effect=0, random_state=0)
    rng, is_second = np.random.default_rng(0), data.y == data.y.max()
    marker = 3 * is_second + rng.normal(size=60)
    X = data.X.assign(
        A=marker,
        B=2.5 * is_second + rng.normal(size=60),
    )
    return X, data.y


def get_panel_genes(model):
    return list(model.feature_names_in_[model.panel_])


@pytest.mark.parametrize(
    "method",
    [
        gp.PanelSelector(3),
        gp.RankedPanel(3),
        gp.FNRO(3, population=10, max_evaluations=30),
        gp.MPAC(population=10, max_evaluations=30),
        gp.SmallestPanel(3, max_evaluations=50),
    ],
)
def test_fit_on_cloned_selector_satisfies_constraints(dataset, method):
    X, y = dataset
    noise_gene = X.columns[5]
    candidates = (*X.columns[:20], "B")
    model = clone(
        clone(method).set_params(include=[noise_gene], candidates=candidates)
    ).fit(X, y)
    genes = get_panel_genes(model)
    assert genes[0] == noise_gene and set(genes) <= set(candidates)
    assert len(set(genes)) == len(genes) > 1
    assert len(genes) == (getattr(method, "n_genes", None) or len(genes))
    assert model.apparent_accuracy_ == model.score(X, y)


def test_panel_selector_with_forced_gene_selects_complementary_gene(dataset):
    """A's residual is uninformative alone, but cancels the noise of A."""
    X, y = dataset
    X = X.iloc[:, :5].assign(A=X.A, noise_of_A=X.A - X.A.groupby(y).transform("mean"))
    model = gp.PanelSelector(2, include=["A"]).fit(X, y)
    assert get_panel_genes(model) == ["A", "noise_of_A"]


def test_panel_selector_with_auto_size_counts_forced_genes(dataset):
    X, y = dataset
    forced_genes = ("A", "B", *X.columns[:3])
    model = gp.PanelSelector(max_genes=3, include=forced_genes).fit(X, y)
    assert get_panel_genes(model) == list(forced_genes)
    assert list(model.accuracy_by_size_.index) == [5]


def test_panel_selector_with_first_gene_forced_leaves_panel_unchanged(dataset):
    expected = get_panel_genes(gp.PanelSelector(4).fit(*dataset))
    model = gp.PanelSelector(4, include=expected[:1]).fit(*dataset)
    assert get_panel_genes(model) == expected


def test_precompute_scaling_with_constraints_uses_only_allowed_genes(dataset):
    X, y = dataset
    candidates = [*X.columns[:20], "B"]
    cohort = make_cohort(X, y, None)
    trainer = Trainer(
        gp.PanelSelector(2, include=[X.columns[5]], candidates=candidates), cohort
    )
    path = _precompute_scaling(trainer).select_path(np.arange(60), cohort.labels, 2)
    assert [sorted(candidates)[j] for j in path.genes] == [X.columns[5], "B"]


def test_fit_with_included_gene_outside_candidates_selects_gene(dataset):
    model = gp.RankedPanel(2, include=["A"], candidates=["B"]).fit(*dataset)
    assert get_panel_genes(model) == ["A", "B"]


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"include": "AB"}, "must be lists"),
        ({"include": ["A", "absent"]}, "X lacks: 'absent'"),
        ({"candidates": ["absent"]}, "candidates must name"),
    ],
)
def test_fit_and_assess_with_invalid_constraints_raise(dataset, parameters, message):
    with pytest.raises(gp.InputError, match=message):
        gp.PanelSelector(2, **parameters).fit(*dataset)
    with pytest.raises(gp.InputError, match=message):
        gp.assess(gp.PanelSelector(2, **parameters), *dataset)
