"""Execute a notebook with overridden parameters and save the result."""

from itertools import count
from pathlib import Path

import nbformat
from nbformat import NotebookNode
from nbformat.v4 import new_code_cell

from genepanel_book.pages import parameters
from genepanel_book.pages.notebooks import (
    Page,
    check_notebook_unedited,
    execute_notebook,
    find_page,
)
from genepanel_book.pages.sources import has_tag, set_parameters
from genepanel_book.pages.standalone import render_notebook

CHECK_CELL_TEMPLATE = """\
from genepanel_book import check_parameters

check_parameters({source!r}, globals());"""


def format_command(page: Page) -> str:
    """Return the shell command that reproduces `page`, with one example parameter.

    >>> format_command(find_page("fnro/accuracy_srbct"))
    'genepanel run fnro/accuracy_srbct -p seed 0'
    """
    values = parameters.read_defaults(page.build_notebook())
    # Windows PowerShell drops an empty argument.
    options = {key: _format_value(val) for key, val in values.items() if val != ""}
    if not options:
        return f"genepanel run {page.name}"
    shortest_name = min(options, key=lambda key: len(options[key]))
    name = "seed" if "seed" in options else shortest_name
    return f"genepanel run {page.name} -p {name} {options[name]}"


def _format_value(value: object) -> str:
    if isinstance(value, list):
        return f'"{",".join(map(str, value))}"'  # every shell takes double quotes
    return str(value)


def run_page(
    name: str, raw_values: dict[str, str], output_directory: Path
) -> list[Path]:
    """Execute a page with `raw_values` as parameters; write it as .ipynb and .html."""
    page = find_page(name)
    check_notebook_unedited(page)
    notebook = prepare_notebook(page, raw_values)
    output_directory.mkdir(parents=True, exist_ok=True)  # fail before executing
    return save_notebook(execute_notebook(notebook), page, output_directory)


def prepare_notebook(page: Page, raw_values: dict[str, str]) -> NotebookNode:
    """Return the unexecuted notebook with `raw_values` in its parameters cell.

    The page repeats this validation, but an error here needs no kernel.
    """
    notebook = page.build_notebook()
    defaults = parameters.read_defaults(notebook)
    values = parameters.validate_values(page.source, defaults, raw_values)
    overrides = {key: value for key, value in values.items() if value != defaults[key]}
    cells = notebook.cells
    if overrides and not any("check_parameters(" in cell.source for cell in cells):
        # A lesson has no such cell, since its seed is each student's own.
        code = CHECK_CELL_TEMPLATE.format(source=page.source)
        index = [has_tag(cell, "parameters") for cell in cells].index(True)
        cells.insert(
            index + 1, new_code_cell(code, metadata={"tags": ["remove-input"]})
        )
    return set_parameters(notebook, overrides, "changed for this rerun")


def save_notebook(notebook: NotebookNode, page: Page, directory: Path) -> list[Path]:
    """Write `notebook` as .ipynb and .html, with a numeric suffix if either exists."""
    contents = {".ipynb": nbformat.writes(notebook), ".html": render_notebook(notebook)}
    directory.mkdir(parents=True, exist_ok=True)
    stem = page.name.replace("/", "-")
    for copy_number in count(1):
        name = stem if copy_number == 1 else f"{stem}-{copy_number}"
        files = [directory / f"{name}{suffix}" for suffix in contents]
        if not any(file.exists() for file in files):
            break
    for file in files:
        file.write_text(contents[file.suffix], encoding="utf-8")
    return files
