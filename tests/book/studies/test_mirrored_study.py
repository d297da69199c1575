import sys

import pandas as pd
import pytest
from scipy import stats

from genepanel._utils.store import to_canonical_json
from genepanel_book.runs import Store, load_dataset
from genepanel_book.studies import mirrored, mpac


def test_list_mirrored_jobs_differ_from_published_only_in_transfer():
    published_jobs = mpac.list_search_jobs(["colon"], mpac.OPTIMISERS, 3, 0, [True])
    jobs = mpac.list_mirrored_jobs(["colon"], mpac.OPTIMISERS, 3)
    assert [job.settings for job in jobs] == [
        job.settings | {"transfer": "mirrored"} for job in published_jobs
    ]


@pytest.mark.skipif(sys.platform != "linux", reason="replay is exact on Linux")
def test_mirrored_jobs_when_rerun_match_stored_results():
    store = Store()
    for job in mpac.list_mirrored_jobs(["colon"], ["mpa", "gwo", "pso"], 1):
        result = job.run((load_dataset("colon"),))
        assert to_canonical_json(result) == to_canonical_json(store[job])


def test_compare_transfers_stored_runs_matches_scipy():
    runs = mirrored.get_paired_runs(["srbct"], ["gwo"], 30)
    fitness = runs[runs.method == "GWOC"].set_index("transfer").fitness
    published, reflected = fitness["threshold"].values, fitness["mirrored"].values
    (row,) = mirrored.compare_transfers(runs).itertuples()
    assert (row.dataset, row.method, row.verdict) == ("srbct", "GWOC", "worse")
    assert row.ratio == pytest.approx(reflected.mean() / published.mean())
    differences = (reflected - published).round(10)
    assert row.p == pytest.approx(stats.wilcoxon(differences[differences != 0]).pvalue)


def test_summarise_methods_matches_hand_calculation():
    runs = pd.DataFrame(
        [
            ("a", "X", "threshold", 0.2), ("a", "Y", "threshold", 0.1),
            ("b", "X", "threshold", 0.4), ("b", "Y", "threshold", 0.3),
            ("a", "X", "mirrored", 0.2), ("a", "Y", "mirrored", 0.5),
            ("b", "X", "mirrored", 0.4), ("b", "Y", "mirrored", 0.4),
        ],
        columns=["dataset", "method", "transfer", "fitness"],
    ).assign(n_selected=3, accuracy=1)  # fmt: skip
    table = mirrored.summarise_methods(runs)
    assert table.index.tolist() == ["Y", "X"]
    assert table["rank"].to_dict("list") == {
        "threshold": [1, 2],
        "mirrored": [1.75, 1.25],
    }
    assert table["fitness", "mirrored"].tolist() == pytest.approx([0.45, 0.3])
