"""`select` with a configured selector in place of a method's name."""

import json
import logging
from functools import partial

import pytest
from sklearn.naive_bayes import GaussianNB

import genepanel as gp

DATA = gp.simulate([20, 20], 1.5, 120, random_state=0)
select = partial(gp.select, DATA, n_repeats=1, n_permutations=0)


def test_select_with_configured_selector_preserves_parameters(tmp_path):
    fnro = gp.FNRO(3, filter="mrmr", pool_size=20, population=8, random_state=7)
    selection = select([fnro, gp.RankedPanel(2, "mrmr_f"), "top_f"])
    assert not hasattr(fnro, "panel_")  # the caller's object is not changed
    X = selection.data.X
    expected = fnro.fit(X, DATA.y).get_feature_names_out()
    assert set(selection.outcomes[0].panel.genes) == set(expected)
    assert [len(outcome.panel.genes) for outcome in selection.outcomes] == [3, 2, 5]

    page = gp.write_results(selection, tmp_path).read_text()
    assert "population=8" in page and "nuclear reaction" not in page
    assert json.loads((tmp_path / "panel-custom_2.json").read_text())["genes"]


def test_select_with_default_selector_matches_named_method():
    options = {"n_genes": 4, "random_state": 3, "exclude": DATA.X.columns[0]}
    expected, actual = select(["panel", gp.PanelSelector()], **options).outcomes
    assert actual.panel.to_json() == expected.panel.to_json()
    assert actual.assessment.calls.equals(expected.assessment.calls)


@pytest.mark.parametrize(
    ("selector", "options", "message"),
    [
        (GaussianNB(), {}, "or a selector such as"),
        (gp.FNRO, {}, "or a selector such as"),
        (gp.PanelSelector(3), {"n_genes": 4}, "must match the selector's n_genes"),
        (gp.PanelSelector(include=["G1"]), {}, "must be passed to select"),
        (gp.FNRO(5), {"n_genes": 3}, "must match"),
        (gp.FNRO(1), {"include": list(DATA.X.columns[:2])}, "2 genes"),
        ([gp.FNRO(), gp.FNRO()], {}, "must be distinct"),
        (gp.RankedPanel(3, "typo"), {}, "ranking must be"),
    ],
)
def test_select_with_invalid_selector_raises(selector, options, message):
    with pytest.raises(gp.InputError, match=message):
        select(selector, **options)


@pytest.mark.parametrize("level", [logging.WARNING, logging.INFO])
def test_select_with_tell_logs_only_at_enabled_level(level, caplog):
    messages = []
    with caplog.at_level(level, "genepanel"):
        caplog.handler.setLevel(logging.NOTSET)  # as after `logging.basicConfig`
        select("top_f", tell=messages.append)
    logged = [r.message for r in caplog.records if r.name.startswith("genepanel.app")]
    assert messages and logged == (messages if level == logging.INFO else [])
