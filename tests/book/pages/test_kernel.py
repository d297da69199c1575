"""Test the parameter check that each page makes in its own kernel."""

import json
import os
import subprocess
import sys

import nbformat
import pytest

from genepanel_book import check_parameters, paths
from genepanel_book.pages import kernel
from genepanel_book.pages.sources import read_source_defaults
from genepanel_book.pages.standalone import render_markdown
from genepanel_book.studies import fnro


@pytest.fixture
def displayed_texts(monkeypatch):
    texts = []
    monkeypatch.setattr(kernel, "display", lambda item, **_: texts.append(item.data))
    return texts


def check_comparison_page(**values):
    namespace = read_source_defaults("fnro/comparison") | values
    return check_parameters("fnro/comparison", namespace, protocol=fnro.PROTOCOL)


def test_check_parameters_defaults_displays_nothing(displayed_texts):
    assert check_comparison_page() == displayed_texts == []


@pytest.mark.parametrize(
    ("values", "expected_departures"),
    [
        ({"seed": 1}, []),
        ({"datasets": fnro.DATASETS[::-1]}, []),
        ({"n_runs": 2, "sizes": "2,3"}, ["sizes", "n_runs"]),
    ],
)
def test_check_parameters_with_changed_values_returns_overrides(
    values, expected_departures, displayed_texts
):
    assert check_comparison_page(**values) == expected_departures
    title, note = displayed_texts
    assert title.startswith("# Table 8: does F-NRO reproduce? (rerun with ")
    assert ("depart from the paper" in note) == bool(expected_departures)


@pytest.mark.parametrize(
    ("values", "expected_message"),
    [
        ({"sizes": "3;5"}, "Each of sizes"),
        ({"sizes": "None"}, "Each of sizes"),
        ({"n_runs": 2.5}, "n_runs must be"),
        ({"seed": False}, "seed must be"),
        ({"In": ["# Parameters\nn_run = 5", ""], "n_run": 5}, "parameter 'n_run'"),
    ],
)
def test_check_parameters_invalid_value_names_parameter(values, expected_message):
    with pytest.raises(ValueError, match=expected_message) as error:
        check_comparison_page(**values)
    assert len(error.value._render_traceback_()) == 1


@pytest.mark.parametrize(
    ("page_name", "name"),
    [("own_data", "data"), ("own_data", "labels"), ("beyond/league", "entrant")],
)
def test_check_parameters_missing_file_names_parameter(page_name, name):
    namespace = read_source_defaults(page_name) | {name: "missing.py:Missing"}
    with pytest.raises(ValueError, match=f"^{name}"):
        check_parameters(page_name, namespace)


def test_check_parameters_undefined_parameter_names_it():
    with pytest.raises(ValueError, match="Undefined parameters: datasets"):
        check_parameters("fnro/datasets", {})


def test_check_parameters_markdown_in_value_stays_text(displayed_texts):
    check_parameters(
        "own_data", read_source_defaults("own_data") | {"target": "*a* $b$"}
    )
    assert all("'*a* $b$'" in render_markdown(text) for text in displayed_texts)


def run_papermill(page_name, directory, *arguments):
    """Execute a page with papermill's own command; return the resulting notebook."""
    spec_path = directory / "kernels" / "python3" / "kernel.json"
    spec_path.parent.mkdir(parents=True)
    argv = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    spec_path.write_text(json.dumps({"argv": argv, "language": "python"}))
    files = [paths.NOTEBOOKS / f"{page_name}.ipynb", directory / "out.ipynb"]
    subprocess.run(
        [sys.executable, "-m", "papermill", *files, *arguments],
        env=os.environ | {"JUPYTER_PATH": str(directory), "GENEPANEL_JOBS": "1"},
        check=True,
    )
    return nbformat.read(files[1], 4)


def get_markdown_outputs(notebook):
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert "stream" not in {output.output_type for output in outputs}
    return "\n".join(output.data.get("text/markdown", "") for output in outputs)


@pytest.mark.slow
def test_papermill_with_other_dataset_updates_title_without_stream_output(
    cache, tmp_path
):
    values = {"dataset": "srbct", "sizes": "[3, 5]", "n_runs": "2", "seed": "1"}
    arguments = [text for pair in values.items() for text in ("-p", *pair)]
    notebook = run_papermill("fnro/accuracy", tmp_path, *arguments)
    text = get_markdown_outputs(notebook)
    assert "Colon" not in notebook.cells[0].source
    assert text.startswith("# Table 7: F-NRO on SRBCT")
    assert "the best of 4 runs" in text and "protocol in `n_runs`" in text


@pytest.mark.slow
def test_papermill_with_nonstandard_protocol_omits_headline(cache, tmp_path):
    arguments = ["-p", "n_runs", "2", "-p", "sizes", "2,3"]
    text = get_markdown_outputs(run_papermill("fnro/comparison", tmp_path, *arguments))
    assert "protocol in `sizes` and `n_runs`" in text
    assert "reproduce to within" not in text
