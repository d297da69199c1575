import re
from itertools import pairwise

import nbformat
import numpy as np
import pytest
import yaml

from genepanel_book import paths
from genepanel_book.pages import notebooks, parameters
from genepanel_book.pages.sources import (
    has_tag,
    list_sources,
    read_source,
    read_source_defaults,
)
from genepanel_book.pages.standalone import render_notebook
from genepanel_book.studies import fnro

PAGES = notebooks.list_pages()
parametrize_pages = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def test_list_pages_in_clone_matches_toc_and_notebook_files():
    toc = yaml.safe_load((paths.CLONE / "_toc.yml").read_text())
    files = [entry["file"] for part in toc["parts"] for entry in part["chapters"]]
    toc_paths = {
        paths.CLONE / f"{f}.ipynb" for f in files if f.startswith("notebooks/")
    }
    assert toc_paths
    assert {page.path for page in PAGES} == toc_paths
    assert set(paths.NOTEBOOKS.glob("*/*.ipynb")) <= toc_paths


@parametrize_pages
def test_page_as_committed_is_executed_and_matches_source(page):
    def get_contents(cells):
        return [
            (
                c.cell_type,
                c.source,
                c.metadata.get("tags", []),
                c.metadata.get("mystnb"),
            )
            for c in cells
        ]

    cells = nbformat.read(page.path, 4).cells
    assert get_contents(cells) == get_contents(page.build_notebook().cells)
    code_cells = [cell for cell in cells if cell.cell_type == "code"]
    assert all(cell.execution_count for cell in code_cells) and any(
        c.outputs for c in code_cells
    )


@parametrize_pages
def test_result_page_with_tagged_cells_checks_parameters_and_hides_source(page):
    if page.name.startswith("course/"):  # a lesson's handout is folded instead
        return
    cells = nbformat.read(page.path, 4).cells
    for cell, next_cell in pairwise(cells):
        if has_tag(cell, "parameters"):
            assert re.search(rf'check_parameters\(\s*"{page.source}"', next_cell.source)
        is_hidden = any(has_tag(next_cell, tag) for tag in notebooks.FOLDED_TAGS)
        assert is_hidden == ("jupyter" in next_cell.metadata)


@parametrize_pages
def test_render_notebook_with_outputs_returns_self_contained_html(page):
    html = render_notebook(nbformat.read(page.path, 4))
    prose = re.sub(r"(?s)<(pre|style|script)\b.*?</\1>", "", html)
    assert not re.search(r"\$|\*\*|\]\(|\{\w+[:\w]*\}`", prose)
    assert not re.search(r'src="(?!data:)', html)
    assert 'alt=""' not in html
    assert "<h1>" in html


@pytest.mark.slow
@pytest.mark.parametrize("source", list_sources())
def test_validate_values_defaults_as_text_returns_defaults(source):
    defaults = parameters.read_defaults(read_source(source))
    assert read_source_defaults(source) == defaults
    raw_values = {name: str(value) for name, value in defaults.items()}
    assert parameters.validate_values(source, defaults, raw_values) == defaults


def test_accuracy_page_with_defaults_matches_full_protocol():
    defaults = parameters.read_defaults(read_source("fnro/accuracy"))
    assert (defaults["sizes"], defaults["n_runs"]) == (fnro.SIZES, 30)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("sizes", "[3, 5]", [3, 5]),
        ("sizes", "3,5", [3, 5]),
        ("sizes", "3", [3]),
        ("sizes", 3, [3]),
        ("sizes", (3, 5), [3, 5]),
        ("sizes", range(3, 5), [3, 4]),
        ("sizes", np.arange(3, 5), [3, 4]),
        ("datasets", "[colon, srbct]", ["colon", "srbct"]),
        ("datasets", "['colon']", ["colon"]),
        ("datasets", "colon", ["colon"]),
    ],
)
def test_validate_values_list_syntaxes_returns_list(name, text, value):
    defaults = read_source_defaults("fnro/claims")
    values = parameters.validate_values("fnro/claims", defaults, {name: text})
    assert values == {name: value}


def test_page_with_variant_overrides_only_dataset():
    defaults = parameters.read_defaults(read_source("fnro/accuracy"))
    variant = notebooks.find_page("fnro/accuracy_srbct").build_notebook()
    assert parameters.read_defaults(variant) == defaults | {"dataset": "srbct"}


def validate_value(name, default, value):
    return parameters.validate_values("page", {name: default}, {name: value})[name]


@pytest.mark.parametrize(
    ("default", "text", "value"),
    [
        (3, "0", 0),
        (0.5, "-2", -2),
        (True, "false", False),
        ("", "007", "007"),
        ("", 1, "1"),
        ([1, 2], "4,5", [4, 5]),
        (["a"], "b, c", ["b", "c"]),
        (None, "5", 5),
    ],
)
def test_validate_values_without_rule_accepts_type_of_default(default, text, value):
    assert validate_value("extra", default, text) == value


def test_validate_values_default_outside_rule_uses_type_of_default():
    assert validate_value("method", "abc", "co_abc") == "co_abc"


@pytest.mark.parametrize(
    ("default", "text", "expected_message"),
    [
        (3, "2.5", "must be an integer"),
        (3, "-1", "at least 0"),
        (0.5, "half", "must be a finite number"),
        (0.5, ".nan", "must be a finite number"),
        (True, "2", "True or False"),
        ([1, 2], "4,x", "must be an integer"),
        (["a"], "b, {c: 1}", "must be a string"),
    ],
)
def test_validate_values_without_rule_rejects_other_types(
    default, text, expected_message
):
    with pytest.raises(
        ValueError, match=f"extra .*{expected_message}|extra {expected_message}"
    ):
        validate_value("extra", default, text)
