import numpy as np
import pytest
from scipy import stats

from genepanel_book.studies import mpac, mpac_claims


def test_judge_claims_with_minimised_metric_reverses_comparison():
    """Here crossover raises every number, which is bad for a fitness or a size."""
    runs = mpac.get_scored_runs(mpac.list_search_jobs(["cns"], mpac.OPTIMISERS, 2))
    for metric in mpac.METRICS:
        runs[metric] = 0.5 + 0.1 * runs.crossover
    claims = mpac_claims.judge_crossover_claims(runs)
    is_tested = claims.datasets.str.contains(r"\bcns\b|\ball\b")
    is_higher_better = (claims.statistic == "mean") & ~claims.metric.isin(
        ["fitness", "n_selected"]
    )
    expected = np.select(
        [~is_tested, is_higher_better], ["not run", "holds"], "does not hold"
    )
    assert claims.verdict.tolist() == expected.tolist()

    counts = mpac_claims.judge_dataset_counts(runs).query("table == '8'")
    counts = counts.set_index(["statistic", "method"])
    assert counts.loc[("n_datasets_better", "BATC")].verdict == "consistent"
    assert counts.loc[("n_datasets_equal", "AOAC")].reproduced == 0
    quoted_values = mpac_claims.compare_quoted_values(runs).query("statistic == 'mean'")
    assert set(
        quoted_values.query("dataset == 'cns' and metric == 'fitness'").verdict
    ) == {"higher"}
    assert set(quoted_values.query("dataset != 'cns'").verdict) == {"not run"}


@pytest.fixture(scope="module")
def stored_runs():
    return mpac.get_scored_runs(
        mpac.list_search_jobs(mpac.DATASETS, mpac.OPTIMISERS, 30)
    )


@pytest.mark.slow
def test_compare_accuracy_stored_runs_do_not_separate_mpac_and_wsoc(stored_runs):
    table = mpac_claims.compare_accuracy(stored_runs, "MPAC", "WSOC")
    assert table.verdict.value_counts().to_dict() == {"tied": 5, "unclear": 3}
    for dataset, runs in stored_runs.groupby("dataset"):
        mpac_correct, wsoc_correct = (
            runs[runs.method == method].confusion.map(np.trace).to_numpy()
            for method in ("MPAC", "WSOC")
        )
        is_tied = mpac_correct.sum() == wsoc_correct.sum()
        assert is_tied == (table.verdict[dataset] == "tied")
        assert is_tied or stats.ttest_rel(mpac_correct, wsoc_correct).pvalue > 0.05
    assert (
        mpac_claims.compare_accuracy(stored_runs, "MPAC", "PSOC").verdict.cns
        == "better"
    )


@pytest.mark.slow
def test_judge_crossover_claims_stored_runs_fail_mostly_through_ties(stored_runs):
    failing = mpac_claims.judge_crossover_claims(stored_runs).query(
        "verdict == 'does not hold'"
    )
    assert (failing.holds_without_ties.sum(), len(failing)) == (13, 16)
    # With each tied cell counted as a gain, exactly those claims would hold.
    gain_count = failing.met_count + failing.tied_count.where(
        failing.claim != "no worse", 0
    )
    quota = failing.needs.map({"most": 0.5, "75%": 0.75, "90%": 0.9, "all": 0.999})
    assert list(gain_count > quota * failing.cell_count) == list(
        failing.holds_without_ties
    )


def test_find_consistent_weights_on_published_means_returns_unique_solution():
    errors = mpac_claims.compute_implied_errors(0.99, 50).iloc[0].round(1)
    assert errors.to_dict() == {"AOA": 110, "AOAC": 100, "BAT": 119, "BATC": 86}
    assert mpac_claims.find_consistent_weights() == [(0.99, 50)]
