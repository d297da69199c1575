"""Find and read the notebooks' py:percent sources.

A page imports this module in its kernel, where jupytext and papermill may be absent.
"""

import ast
import re
from pathlib import Path
from typing import TYPE_CHECKING, Any

from genepanel import InputError
from genepanel_book import paths

if TYPE_CHECKING:
    from nbformat import NotebookNode

SOLUTION_PROMPTS = {
    "code_prompt_show": "Show solution",
    "code_prompt_hide": "Hide solution",
}
DEFAULT_KERNEL = {"display_name": "Python 3", "language": "python", "name": "python3"}
_PARAMETERS_CELL = re.compile(
    r'^# %%[^\n]*tags=\[[^\]\n]*"parameters"[^\n]*\n(.*?)(?=^# %%|\Z)', re.M | re.S
)
_TITLE = re.compile(r"^# %% \[markdown\].*\n# # (.*)", re.M)


def list_sources(study_name: str | None = None) -> list[str]:
    """Return the names, such as "fnro/accuracy", of the book's or a study's sources."""
    root = paths.find_root(study_name) if study_name else paths.NOTEBOOKS
    files = (root / (study_name or "")).rglob("*.py")
    names = (file.relative_to(root).with_suffix("") for file in files)
    return sorted(
        name.as_posix()
        for name in names
        if not any(part.startswith((".", "genepanel_book")) for part in name.parts)
        and paths.is_notebook_source(root / f"{name}.py")
    )


def find_source_file(name: str) -> Path:
    file = paths.find_root(name) / f"{name}.py"
    if not file.is_file():
        raise InputError(
            f"No notebook source {name}.py in the book, or under {Path.cwd()} or its "
            "parent. Check the name, and the working directory (papermill's --cwd)."
        )
    return file


def has_tag(cell: NotebookNode, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])


def read_source(name: str) -> NotebookNode:
    """Read source `name` as an unexecuted notebook with collapsed solution cells."""
    import jupytext

    notebook = jupytext.read(find_source_file(name), fmt="py:percent")
    notebook.metadata.setdefault("kernelspec", DEFAULT_KERNEL)
    for cell in notebook.cells:
        if has_tag(cell, "solution"):
            cell.metadata.tags.append("hide-cell")
            cell.metadata["mystnb"] = cell.metadata.get("mystnb", {}) | SOLUTION_PROMPTS
    return notebook


def read_source_title(name: str) -> str:
    match = _TITLE.search(find_source_file(name).read_text(encoding="utf-8"))
    return match[1] if match else name


def read_source_defaults(name: str) -> dict[str, Any]:
    """Return the literals of the parameters cell of source `name`."""
    match = _PARAMETERS_CELL.search(find_source_file(name).read_text(encoding="utf-8"))
    return parse_literals(match[1]) if match else {}


def read_study_defaults(study_name: str) -> dict[str, Any]:
    """Return the defaults of all of a study's pages; a later page takes precedence."""
    return {
        name: value
        for source in list_sources(study_name)
        for name, value in read_source_defaults(source).items()
    }


def set_parameters(
    notebook: NotebookNode, values: dict[str, Any], comment: str
) -> NotebookNode:
    """Assign `values` in the parameters cell, each followed by `comment`.

    papermill would inject a second cell, leaving two assignments per parameter.
    """
    from papermill.translators import PythonTranslator

    for cell in notebook.cells:
        if not has_tag(cell, "parameters"):
            continue
        lines = cell.source.split("\n")
        for name, statement in reversed(parse_assignments(cell.source).items()):
            if name in values:
                literal = PythonTranslator.translate(values[name])
                line_range = slice(statement.lineno - 1, statement.end_lineno)
                lines[line_range] = [f"{name} = {literal}  # {comment}"]
        cell.source = "\n".join(lines)
    return notebook


def parse_assignments(code: str) -> dict[str, ast.Assign]:
    """Return the statements of the form ``name = value`` in `code`, by name."""
    try:
        statements = ast.parse(code).body
    except SyntaxError as error:
        raise InputError(f"Syntax error in the parameters cell: {error}") from None
    return {
        statement.targets[0].id: statement
        for statement in statements
        if isinstance(statement, ast.Assign)
        and isinstance(statement.targets[0], ast.Name)
    }


def parse_literals(code: str) -> dict[str, Any]:
    """Return the values that the `code` of a parameters cell assigns, by name."""
    values = {}
    for name, statement in parse_assignments(code).items():
        try:
            values[name] = ast.literal_eval(statement.value)
        except ValueError:
            raise InputError(
                f"The default of {name} must be a literal; got "
                f"{ast.unparse(statement.value)}."
            ) from None
    return values
