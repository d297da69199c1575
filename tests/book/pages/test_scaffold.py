"""Test `genepanel new`, and the commands and helpers that use its study."""

import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner

from genepanel._utils.store import to_canonical_json
from genepanel.app.cli import main
from genepanel_book import load_study, paths
from genepanel_book.pages import notebooks
from genepanel_book.pages.sources import read_study_defaults
from genepanel_book.runs import Store, load_dataset
from genepanel_book.studies.published import load_published_values
from genepanel_book.studies.study import list_book_studies, list_study_jobs


def run_cli(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False)


def replace_text(file, old, new):
    text = Path(file).read_text(encoding="utf-8")
    assert old in text
    Path(file).write_text(text.replace(old, new), encoding="utf-8")


def list_default_jobs(name):
    return list_study_jobs(load_study(name), read_study_defaults(name))


@pytest.fixture(autouse=True)
def study_directory(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GENEPANEL_JOBS", "1")
    assert run_cli("new", "abc").exit_code == 0
    return tmp_path / "abc"


@pytest.mark.parametrize(
    ("name", "expected_message"),
    [
        ("abc", "already exists"),
        ("", "must start with a letter"),
        ("../up", "must start with a letter"),
        ('a"b', "must start with a letter"),
        ("a" * 300, "up to 50"),
        ("FNRO", "used by the book"),
        ("league", "used by the book"),
    ],
)
def test_new_invalid_name_writes_nothing(name, expected_message, tmp_path):
    replace_text("abc/published.csv", "colon", "srbct")
    files = {file: file.read_bytes() for file in tmp_path.rglob("*.*")}
    result = run_cli("new", name)
    assert result.exit_code == 1 and expected_message in result.stderr
    assert {file: file.read_bytes() for file in tmp_path.rglob("*.*")} == files


def test_new_with_template_csv_matches_cited_table():
    table = load_published_values("fnro").query("table == '2' and metric == 'accuracy'")
    rows = pd.read_csv("abc/published.csv").merge(table)
    assert len(rows) == 4 and (rows.published == rows.value).all()


@pytest.mark.parametrize("directory", [".", "abc"])
@pytest.mark.parametrize("name", ["abc", "abc/", "./abc/results.ipynb"])
def test_find_page_external_study_returns_its_page(
    name, directory, study_directory, monkeypatch
):
    monkeypatch.chdir(directory)
    assert notebooks.find_page(name).path == study_directory / "results.ipynb"


@pytest.mark.parametrize(
    ("old", "new", "is_reused"),
    [
        ("VERSION = 1", "VERSION = 1  # a comment\nUNUSED = 2", True),
        ("List the runs.", "List them.", True),
        ("VERSION = 1", "VERSION = 2", False),
        ("patience=5", "patience=6", False),
        ("SIZE = 500", "SIZE = 50", False),
    ],
)
def test_load_study_edited_protocol_changes_keys_of_affected_runs(old, new, is_reused):
    replace_text("abc/protocol.py", "population=500", "population=SIZE")
    replace_text("abc/protocol.py", "def run_search", "SIZE = 500\ndef run_search")
    original_key = list_default_jobs("abc")[0].key
    replace_text("abc/protocol.py", old, new)
    assert (list_default_jobs("abc")[0].key == original_key) == is_reused


RESULTS = pd.DataFrame({"n_genes": [2, 3], "reproduced": 0.9, "tolerance": 0.02})


@pytest.mark.parametrize(
    ("rows", "expected_verdicts"),
    [
        (
            "2,0.9\n2,0.91\n3,0.8\n3,1\n4,1",
            ["same", "close", "higher", "lower", "not run"],
        ),
        ("", []),
    ],
)
def test_compare_valid_file_returns_verdicts(rows, expected_verdicts):
    Path("abc/published.csv").write_text(f"n_genes,published\n{rows}")
    assert load_study("abc").compare(RESULTS).verdict.tolist() == expected_verdicts


@pytest.mark.parametrize("text", ["", "n_genes,value\n2,1", "n_genes,published\n2,9%"])
def test_compare_invalid_file_names_it(text):
    Path("abc/published.csv").write_text(text)
    with pytest.raises(ValueError, match=r"published\.csv"):
        load_study("abc").compare(RESULTS)


@pytest.mark.parametrize("command", ["run", "reproduce"])
def test_command_edited_notebook_keeps_edits(command):
    replace_text("abc/results.ipynb", "The best panels", "My panels")
    result = run_cli(command, "abc")
    assert result.exit_code == 1 and "jupytext --to py:percent" in result.stderr
    assert "My panels" in Path("abc/results.ipynb").read_text(encoding="utf-8")


@pytest.mark.slow
def test_reproduce_new_study_stores_runs_and_executes_page(cache):
    replace_text("abc/results.py", "n_runs = 30", "n_runs = 2")
    assert "computed 4 of 4" in run_cli("reproduce", "abc").stdout
    text = nbformat.writes(nbformat.read("abc/results.ipynb", 4))
    assert "of 4 published numbers" in text and "91.94%" in text
    shutil.rmtree(cache)
    assert len(load_study("abc").load_results(list_default_jobs("abc"))) == 4
    assert not cache.exists()


@pytest.mark.slow
def test_reproduce_book_directory_without_protocol_executes_page(tmp_path, monkeypatch):
    source = tmp_path / "notebooks" / "mrmr_abc" / "table.py"
    source.parent.mkdir(parents=True)
    source.write_text("# %% [markdown]\n# # Table\n\n# %%\n6 * 7\n")
    monkeypatch.setattr(paths, "NOTEBOOKS", source.parents[1])
    assert run_cli("reproduce", "mrmr_abc").stdout == "Executed mrmr_abc/table\n"
    notebook = nbformat.read(source.with_suffix(".ipynb"), 4)
    assert notebook.cells[1].outputs[0].data["text/plain"] == "42"


@pytest.mark.slow
def test_book_study_on_embedded_data_matches_stored_runs():
    for name in list_book_studies():
        store = Store(study_directory=load_study(name).directory)
        jobs = [j for j in list_default_jobs(name) if j.dataset in ("colon", "srbct")]
        assert all(job in store for job in jobs)
        for job in {job.task: job for job in jobs}.values():
            result = job.run((load_dataset(job.dataset),))
            assert to_canonical_json(result) == to_canonical_json(store[job])
