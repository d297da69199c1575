import pytest

from genepanel._utils.store import to_canonical_json
from genepanel_book.runs import Store
from genepanel_book.studies import guards, scenarios


@pytest.mark.slow
@pytest.mark.parametrize("scenario", scenarios.SCENARIOS)
def test_run_scenario_when_rerun_matches_stored_verdicts(scenario):
    first_jobs = guards.list_jobs(0, 1) + guards.list_jobs(guards.EFFECT, 1)
    for job in (job for job in first_jobs if job.settings["trap"] == scenario):
        assert to_canonical_json(job.run(())) == to_canonical_json(Store()[job])
