"""Test the book's studies with a user-supplied optimiser and data file."""

from dataclasses import replace

import pytest

import genepanel as gp
from genepanel_book.pages import parameters, rerun
from genepanel_book.pages.sources import read_source_defaults
from genepanel_book.runs import Store, load_results, run_jobs
from genepanel_book.studies import mpac

OPTIMISER_TEMPLATE = """
from genepanel.search import Optimiser

class Custom(Optimiser):
    def step(self, t):
        for _ in range({rounds}):
            self.move_to(self.start())
"""


def write_data(path, seed):
    data = gp.simulate([12, 12], 1.5, 50, random_state=seed)
    data.X.round(3).assign(state=data.y).to_csv(path, index=False)


@pytest.fixture(autouse=True)
def user_files(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GENEPANEL_JOBS", "1")
    (tmp_path / "custom.py").write_text(OPTIMISER_TEMPLATE.format(rounds=1))
    write_data("my.csv", 0)


def make_jobs():
    settings = {"population": 5, "n_iterations": 2}
    return mpac.list_search_jobs(
        ["my.csv"], ["custom.py:Custom"], 1, 0, [False], **settings
    )


def test_run_jobs_edited_optimiser_or_data_recomputes(tmp_path):
    assert load_results(make_jobs()).n_evaluations.item() == 15
    assert run_jobs(make_jobs(), Store()) == 1  # a finished study's runs are not reused
    (tmp_path / "custom.py").write_text(OPTIMISER_TEMPLATE.format(rounds=3))
    assert load_results(make_jobs()).n_evaluations.item() == 35
    write_data("my.csv", 1)
    assert run_jobs(make_jobs(), Store()) == 1


@pytest.mark.parametrize(("round_count", "expected_count"), [(1, 1), (3, 2)])
def test_run_jobs_unfinished_study_resumes_unless_settings_file_changed(
    round_count, expected_count, tmp_path
):
    source = OPTIMISER_TEMPLATE.format(rounds="int(pathlib.Path('n.txt').read_text())")
    (tmp_path / "custom.py").write_text(f"import pathlib{source}")
    (tmp_path / "n.txt").write_text("1")
    [job] = make_jobs()
    invalid_job, valid_job = (
        replace(job, settings=job.settings | {"population": size}) for size in (0, 6)
    )
    with pytest.raises(ValueError, match="population"):
        run_jobs([job, invalid_job], Store())
    (tmp_path / "n.txt").write_text(str(round_count))
    store = Store()
    assert run_jobs([job, valid_job], store) == expected_count
    assert store[job]["n_evaluations"] == 5 + 10 * round_count


def test_equal_budget_jobs_custom_optimiser_uses_full_budget(tmp_path):
    (tmp_path / "custom.py").write_text(OPTIMISER_TEMPLATE.format(rounds=3))
    jobs = mpac.list_equal_budget_jobs(
        ["my.csv"], ["custom.py:Custom", "mpa"], 1, budget=1050
    )
    assert load_results(jobs).n_evaluations.tolist() == [1050] * 5


def test_validate_values_data_file_is_accepted_only_where_supported():
    def validate(source, **values):
        return parameters.validate_values(source, read_source_defaults(source), values)

    values = validate("mpac/pairs", datasets="my.csv,colon")
    assert values == {"datasets": ["my.csv", "colon"]}
    with pytest.raises(ValueError, match="must be one of colon"):
        validate("mpac/claims", datasets="my.csv,colon")
    with pytest.raises(ValueError, match="has no class Missing"):
        validate("mpac/pairs", optimisers="pso,custom.py:Missing")


@pytest.mark.slow
def test_run_page_with_custom_optimiser_and_data_file_succeeds(tmp_path):
    raw_values = {
        "dataset": "my.csv",
        "optimiser": "custom.py:Custom",
        "sizes": "2",
        "n_runs": "2",
    }
    _, page = rerun.run_page(
        "fnro/accuracy", raw_values | {"population": "10"}, tmp_path
    )
    assert "On my.csv, the best of 2 runs" in page.read_text(encoding="utf-8")
