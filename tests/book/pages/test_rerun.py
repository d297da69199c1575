import shlex

import pytest
from nbformat.v4 import new_code_cell, new_notebook

from genepanel.app.cli import main
from genepanel_book.pages import notebooks, parameters, rerun
from genepanel_book.pages.sources import set_parameters


def get_cell_sources(notebook):
    return [cell.source for cell in notebook.cells]


@pytest.mark.parametrize("page", notebooks.list_pages(), ids=lambda page: page.name)
def test_format_command_when_parsed_yields_same_notebook(page):
    """nbval separately checks that this notebook reproduces the stored outputs."""
    program, name, *arguments = shlex.split(rerun.format_command(page))
    assert (program, name) == ("genepanel", "run")
    options = main.commands[name].make_context(name, arguments).params
    assert notebooks.find_page(options["notebook"]) == page
    assert get_cell_sources(
        rerun.prepare_notebook(page, dict(options["raw_values"]))
    ) == get_cell_sources(page.build_notebook())
    assert notebooks.find_page(f"notebooks/{page.name}.html") == page


@pytest.mark.parametrize(
    "name_or_url",
    [
        "accuracy_srbct",
        "accuracy_srbct.html",
        r"notebooks\fnro\accuracy_srbct.ipynb",
        "file:///notebooks/genepanel/_build/html/notebooks/fnro/accuracy_srbct.html#a",
    ],
)
def test_find_page_with_name_path_or_url_returns_page(name_or_url):
    assert notebooks.find_page(name_or_url).name == "fnro/accuracy_srbct"


def test_find_page_ambiguous_name_lists_only_matches():
    with pytest.raises(ValueError, match=r"fnro/claims.{1,6}mpac/claims") as error:
        notebooks.find_page("claims")
    assert "accuracy" not in str(error.value)


@pytest.mark.parametrize(
    ("raw_values", "dataset"),
    [({"seed": "1"}, "srbct"), ({"dataset": "colon"}, "colon")],
)
def test_prepare_notebook_variant_assigns_dataset_once(raw_values, dataset):
    notebook = rerun.prepare_notebook(notebooks.find_page("accuracy_srbct"), raw_values)
    assert parameters.read_defaults(notebook)["dataset"] == dataset
    assert notebook.cells[0].source.startswith("# Tables 2 to 7")
    assert sum("dataset = " in source for source in get_cell_sources(notebook)) == 1


@pytest.mark.parametrize("name", ["course/6_noise", "fnro/workflow"])
def test_prepare_notebook_with_override_checks_parameters_once(name):
    notebook = rerun.prepare_notebook(notebooks.find_page(name), {"seed": "7"})
    assert "".join(get_cell_sources(notebook)).count("check_parameters(") == 1


@pytest.mark.parametrize(
    "value", [r"C:\new\ERα.csv", 'it\'s "so"\nb = 9', None, [1, 2], 1e-9, False]
)
def test_set_parameters_with_any_value_writes_literal(value):
    source = "a = [\n    0,\n]  # long\nb = 2  # kept\nc = 3"
    cell = new_code_cell(source, metadata={"tags": ["parameters"]})
    notebook = set_parameters(new_notebook(cells=[cell]), {"a": value, "c": 4}, "new")
    assert parameters.read_defaults(notebook) == {"a": value, "b": 2, "c": 4}
    assert notebook.cells[0].source.endswith("# new\nb = 2  # kept\nc = 4  # new")
