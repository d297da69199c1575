import importlib

import pandas as pd
import pytest
from reference import get_cohorts_directory

import genepanel as gp
from genepanel_book import paths
from genepanel_book.studies import panel


def test_load_cohorts_stored_table_has_sources_and_holdout_split():
    cohorts = panel.load_cohorts()
    assert set(panel.load_results().index) == set(cohorts.index)
    assert cohorts[["study", "repository", "commit", "licence"]].notna().all(axis=None)
    by_study = cohorts.groupby("related").set_aside
    assert (by_study.nunique() == 1).all()
    assert by_study.first().sum() == by_study.ngroups // 3


def test_load_results_with_several_classifiers_selects_highest_mean(
    tmp_path, monkeypatch
):
    (tmp_path / "accuracy.csv").write_text(
        "cohort,method,size,classifier,n_genes,held_out\n"
        "a,panel,5,own,5,0.99\nb,panel,5,own,5,0.99\n"
        "a,lasso,5,own,5,0.9\nb,lasso,5,own,5,0.5\n"
        "a,lasso,5,svm,5,0.8\nb,lasso,5,svm,5,0.7\n"
        "a,abess,5,svm,5,0.7\nb,abess,5,svm,5,0.7\n"
    )
    monkeypatch.setattr(panel, "DIRECTORY", tmp_path)
    accuracy = panel.load_results()
    assert accuracy["lasso", "5"].tolist() == [0.8, 0.7]
    assert panel.find_best_peer(accuracy, 5) == ("lasso", "5")


def test_compute_difference_by_study_with_shared_study_counts_it_once():
    first, second = pd.Series([1, 1, 1, 0.0]), pd.Series([0.5] * 4)
    difference = panel.compute_difference_by_study(first, second, pd.Series([*"aaab"]))
    assert (difference.mean, difference.win_count, difference.loss_count) == (0, 1, 1)


@pytest.mark.parametrize("key", ["aml_karyotype_1", "prostate_lapointe"])
def test_load_results_for_one_cohort_matches_recomputed_accuracy(key, monkeypatch):
    get_cohorts_directory()  # or skip
    monkeypatch.syspath_prepend(paths.CLONE)
    cohorts = importlib.import_module("benchmarks.panel_cohorts")

    def predict_held_out(X, labels, groups, X_new):
        model = gp.PanelSelector().fit(X, labels, groups)
        yield (*panel.AUTO, "own"), len(model.panel_), model.predict(X_new)

    recomputed = pd.DataFrame(cohorts.score_held_out(key, predict_held_out))
    for column in "held_out", "n_genes":
        stored = panel.load_results(column).at[key, panel.AUTO]
        assert recomputed[column].mean() == pytest.approx(stored, abs=1e-4)
