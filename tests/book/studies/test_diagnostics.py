import sys

import pytest

from genepanel._utils.store import to_canonical_json
from genepanel.app.selection.threshold import CONFIDENCE
from genepanel_book.runs import Store, load_results
from genepanel_book.studies import diagnostics


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="replay is exact on Linux")
def test_diagnostics_jobs_when_rerun_match_stored_results():
    store = Store()
    for job in (diagnostics.list_interval_jobs(1) + diagnostics.list_cut_off_jobs(1))[
        1::6
    ]:
        assert to_canonical_json(job.task(**job.settings)) == to_canonical_json(
            store[job]
        )


def test_diagnostics_stored_runs_meet_nominal_coverage():
    cohorts = load_results(diagnostics.list_interval_jobs(diagnostics.N_COHORTS))
    intervals = diagnostics.compute_coverage(
        cohorts, ["auc", "sensitivity", "specificity"]
    )
    assert intervals.groupby(["metric", "design"]).covered.mean().min() >= 0.9
    cut_offs = diagnostics.summarise_cut_offs(diagnostics.N_COHORTS)
    assert (
        cut_offs[cut_offs.promised].groupby("design").is_met.mean().min() >= CONFIDENCE
    )
