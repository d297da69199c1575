import numpy as np
import pandas as pd
import pytest
from reference import get_cohorts_directory

from genepanel.datasets import BENCHMARKS, DatasetUnavailableError
from genepanel_book.studies import transfer


def test_aml_sources_as_declared_are_pinned_and_distinct_from_benchmarks(
    cache, monkeypatch
):
    assert len(transfer.AML_SOURCES) == 6
    assert not set(transfer.AML_SOURCES) & {b.file for b in BENCHMARKS.values()}
    monkeypatch.delenv("GENEPANEL_DATA", raising=False)
    with pytest.raises(DatasetUnavailableError, match=r"metaOmics/[0-9a-f]{40}/"):
        transfer.aml_study(1)


def test_run_aml_example_when_rerun_matches_stored_table():
    recomputed = transfer.run_aml_example(get_cohorts_directory())
    pd.testing.assert_frame_equal(
        recomputed, transfer.load("aml"), check_dtype=False, atol=1e-4
    )


def test_cohorts_table_for_each_paired_cohort_has_source():
    pairs, cohorts = transfer.load("pairs"), transfer.load("cohorts")
    assert {*pairs.old, *pairs.new} == set(cohorts.cohort)
    assert cohorts[["study", "repository", "commit", "licence"]].notna().all(axis=None)


def test_by_task_with_unequal_pair_counts_weights_tasks_equally():
    pairs = pd.DataFrame({"method": "m", "task": [*"aaab"], "known": [1, 1, 1, 0]})
    assert transfer.by_task(pairs).known.mean() == 0.5


def test_draw_labelled_samples_by_default_returns_three_per_class():
    y = np.repeat([*"abc"], [4, 30, 9])
    is_labelled = transfer.draw_labelled_samples(y, np.random.default_rng(0))
    assert y[is_labelled].tolist() == [*"aaabbbccc"]
