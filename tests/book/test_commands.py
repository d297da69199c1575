import json
import re
import shlex

import nbformat
import pytest
from click.testing import CliRunner
from jupyter_client.kernelspec import get_kernel_spec

from genepanel.app.cli import main
from genepanel_book import paths
from genepanel_book.pages import notebooks, rerun
from genepanel_book.runs import load_results
from genepanel_book.studies import fnro


def run_cli(*arguments):
    return CliRunner().invoke(main, [str(a) for a in arguments], catch_exceptions=False)


def get_shipped_mtimes():
    files = [*paths.NOTEBOOKS.rglob("*.ipynb"), *paths.DATA.rglob("*.gz")]
    return {file: file.stat().st_mtime_ns for file in files}


@pytest.mark.slow
def test_demo_without_arguments_prints_apparent_and_held_out_accuracy():
    output = run_cli("demo").stdout
    pairs = re.findall(r"Hsa.*\n.* ([\d.]+)% apparent, ([\d.]+)% held out", output)
    assert len(pairs) == 3
    assert all(float(apparent) > float(held_out) > 65 for apparent, held_out in pairs)


@pytest.mark.slow
def test_run_new_seed_computes_results_without_overwriting(cache, tmp_path):
    original_mtimes = get_shipped_mtimes()
    (tmp_path / "fnro-accuracy.html").write_text("existing")
    overrides = ["-p", "dataset", "srbct", "-p", "sizes", "[3, 5]", "-p", "n_runs", 2]
    result = run_cli(
        "run", "fnro/accuracy", *overrides, "-p", "seed", 7, "--out", tmp_path
    )
    assert result.exit_code == 0
    assert sum(len(f.read_bytes().splitlines()) for f in cache.rglob("*.jsonl")) == 4
    max_accuracy = load_results(
        fnro.list_search_jobs(["srbct"], [3, 5], 2, 7)
    ).apparent_accuracy.max()
    html = (tmp_path / "fnro-accuracy-2.html").read_text(encoding="utf-8")
    assert (
        f"SRBCT, the best of 4 runs has an apparent accuracy of {max_accuracy:.2%}"
        in html
    )
    assert "depart from the paper's protocol in <code>n_runs</code>" in html
    assert re.findall("<h1>(.*)</h1>", html) == [
        "Table 7: F-NRO on SRBCT (rerun with sizes = [3, 5], n_runs = 2 and seed = 7)"
    ]
    assert html.count("\nn_runs = ") == 1 and "\nn_runs = 2  # changed" in html
    nbformat.validate(nbformat.read(tmp_path / "fnro-accuracy-2.ipynb", 4))
    assert (tmp_path / "fnro-accuracy.html").read_text() == "existing"
    assert get_shipped_mtimes() == original_mtimes


@pytest.mark.parametrize(
    ("name", "value", "expected_message"),
    [
        ("n_run", "5", "Unknown parameter 'n_run'"),
        ("n_runs", "1", "at least 2"),
        ("n_runs", "many", "'many'"),
        ("dataset", "SRBCT", "colon, leukemia"),
        ("dataset", "{", "colon, leukemia"),
        ("sizes", "[3, 2.5]", "2.5"),
        ("sizes", "[]", "non-empty"),
        ("sizes", "[3, 3]", "unique"),
        ("sizes", "501", "from 1 to 500"),
        ("pool_size", "10", "from 1 to 10"),
        ("optimiser", "ga", "nro_printed"),
        ("cv", "63", "from 2 to 62"),
        ("C", "-1", "positive"),
    ],
)
def test_run_invalid_parameter_fails_before_execution(
    tmp_path, name, value, expected_message
):
    result = run_cli(
        "run", "fnro/accuracy", "-p", name, value, "--out", tmp_path / "out"
    )
    assert result.exit_code == 1
    error_line, parameters_line = result.stderr.splitlines()
    assert expected_message in error_line
    assert "dataset, sizes, n_runs, seed" in parameters_line
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("arguments", "choice"),
    [(["run", "fnro/acuracy"], "fnro/accuracy"), (["reproduce", "nro"], "fnro")],
)
def test_command_unknown_name_lists_choices(arguments, choice):
    result = run_cli(*arguments)
    assert result.exit_code == 1
    assert choice in result.stderr


@pytest.mark.slow
def test_run_with_other_registered_kernel_uses_own_interpreter(
    cache, tmp_path, monkeypatch
):
    spec_path = tmp_path / "kernels" / "python3" / "kernel.json"
    spec_path.parent.mkdir(parents=True)
    spec = {"argv": [str(tmp_path / "removed" / "python")], "language": "python"}
    spec_path.write_text(json.dumps(spec), encoding="utf-8")
    monkeypatch.setenv("JUPYTER_PATH", str(tmp_path))
    assert get_kernel_spec("python3").argv == spec["argv"]

    page = notebooks.find_page("fnro/datasets")
    result = run_cli(*shlex.split(rerun.format_command(page))[1:], "--out", tmp_path)
    assert result.exit_code == 0, result.output
    notebook = nbformat.read(tmp_path / "fnro-datasets.ipynb", 4)
    assert notebook == nbformat.read(page.path, 4)


@pytest.mark.slow
def test_run_missing_dataset_fails_without_traceback(cache, tmp_path, monkeypatch):
    monkeypatch.delenv("GENEPANEL_DATA", raising=False)
    result = run_cli(
        "run", "fnro/workflow", "-p", "dataset", "leukemia", "--out", tmp_path
    )
    assert result.exit_code == 1
    assert "Lek1.arff" in result.stderr
    assert "Traceback" not in result.stderr


@pytest.mark.slow
def test_reproduce_without_clone_writes_to_output_directory(
    cache, tmp_path, monkeypatch
):
    page = notebooks.Page("fnro/datasets", "fnro/datasets")
    monkeypatch.setattr(paths, "CLONE", None)
    monkeypatch.setattr(notebooks, "list_pages", lambda: [page])
    original_mtimes = get_shipped_mtimes()
    assert "computed 0 of" in run_cli("reproduce", "fnro", "--out", tmp_path).stdout
    notebook = nbformat.read(tmp_path / "fnro-datasets.ipynb", 4)
    assert notebook == nbformat.read(page.path, 4)
    assert get_shipped_mtimes() == original_mtimes
