"""Load a study from a directory with the layout that ``genepanel new`` writes."""

import ast
import hashlib
import inspect
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import pandas as pd

from genepanel import InputError
from genepanel.search.loading import execute_file
from genepanel_book import paths, runs
from genepanel_book.studies.mpac_claims import NOT_RUN
from genepanel_book.studies.published import judge_value

PUBLISHED_FILE = "published.csv"


@dataclass(frozen=True)
class Study:
    """A study's protocol, stored runs and published numbers; see `load_study`.

    Attributes
    ----------
    directory : Path
        Contains ``protocol.py``, ``published.csv``, the pages and ``runs/``.
    protocol : module
        The executed ``protocol.py``.
    """

    directory: Path
    protocol: ModuleType

    def load_results(self, jobs: list[runs.Job]) -> pd.DataFrame:
        """Return one row per job, with its dataset, its settings and its result.

        Jobs that are not stored run in parallel, and each is cached as it ends.
        """
        return runs.load_results(jobs, self.directory)

    def compare(self, results: pd.DataFrame, decimals: int = 4) -> pd.DataFrame:
        """Return the rows of ``published.csv``, each compared with `results`.

        Parameters
        ----------
        results : DataFrame
            Has the columns ``reproduced`` and ``tolerance``, and the columns that
            identify a number, such as ``dataset``, named as in the file.
        decimals : int
            The paper's precision; 4 for percentages with two decimals.

        Returns
        -------
        DataFrame
            Adds ``reproduced``, ``difference`` and ``verdict``: "same" if equal to
            `decimals`, "close" within the tolerance, and else "higher" or "lower".
            A row that matches none of `results` is "not run".
        """
        file = self.directory / PUBLISHED_FILE
        try:
            published_values = pd.read_csv(file, skipinitialspace=True)
            if "published" not in published_values:
                raise ValueError("it has no column 'published'")
            published_values["published"] = pd.to_numeric(published_values.published)
            table = published_values.merge(results, "left", validate="many_to_one")
        except ValueError as error:
            raise InputError(f"Cannot compare results with {file}: {error}") from None
        verdicts = [
            judge_value(row.published, row.reproduced, row.tolerance, decimals)
            if pd.notna(row.reproduced)
            else NOT_RUN
            for row in table.itertuples()
        ]
        return table.drop(columns="tolerance").assign(
            difference=table.reproduced - table.published, verdict=verdicts
        )


def load_study(name: str) -> Study:
    """Return the study `name`, from the book, the working directory or its parent.

    The stored runs of a function in its ``protocol.py`` are keyed by that function's
    code, the definitions that it uses and the study's other modules, so an edit to
    any of them recomputes those runs.
    """
    directory = paths.find_root(name) / name
    if not (file := directory / paths.PROTOCOL_FILE).is_file():
        raise InputError(
            f"No {name}/{paths.PROTOCOL_FILE} in the book, or under {Path.cwd()} or "
            "its parent. Check the name, and the working directory."
        )
    protocol = execute_file(file)
    statements = ast.parse(file.read_bytes()).body
    helper_modules = [
        _parse_module(path)
        for path in sorted(directory.glob("*.py"))
        if path != file and not paths.is_notebook_source(path)
    ]
    for statement in statements:
        if isinstance(statement, ast.FunctionDef):
            function = getattr(protocol, statement.name)
            nodes = [*_find_dependencies(statement, statements), *helper_modules]
            code = "\n".join(map(ast.unparse, nodes))  # omits comments and formatting
            digest = hashlib.sha256(code.encode()).hexdigest()[:16]
            vars(function).setdefault("stored_name", f"{statement.name}-{digest}")
    return Study(directory, protocol)


def list_book_studies() -> list[str]:
    """Return the names of the studies that have been moved into the book."""
    files = paths.NOTEBOOKS.glob(f"*/{paths.PROTOCOL_FILE}")
    return sorted(file.parent.name for file in files)


def list_study_jobs(study: Study, defaults: dict[str, Any]) -> list[runs.Job]:
    """Call the protocol's ``list_jobs`` with those of the `defaults` that it names."""
    file = study.directory / paths.PROTOCOL_FILE
    if not hasattr(study.protocol, "list_jobs"):
        raise InputError(f"{file} must define the function list_jobs.")
    signature = inspect.signature(study.protocol.list_jobs)
    arguments = {key: defaults[key] for key in signature.parameters if key in defaults}
    try:
        signature.bind(**arguments)
    except TypeError as error:
        raise InputError(
            f"Cannot call list_jobs in {file} with the pages' parameters: {error}."
        ) from None
    return list(study.protocol.list_jobs(**arguments))


def _parse_module(file: Path) -> ast.Module:
    try:
        return ast.parse(file.read_bytes())
    except SyntaxError as error:
        raise InputError(f"Syntax error in {file}: {error}") from None


def _find_dependencies(function: ast.stmt, module: list[ast.stmt]) -> list[ast.stmt]:
    """Return `function` and the statements of `module` that it uses, transitively."""
    dependencies = [function]
    for dependency in dependencies:  # grows during the loop
        used_names = _collect_names(dependency)
        dependencies += [
            statement
            for statement in module
            if statement not in dependencies
            and used_names & _collect_bound_names(statement)
        ]
    return [statement for statement in module if statement in dependencies]


def _collect_names(node: ast.AST) -> set[str]:
    return {child.id for child in ast.walk(node) if isinstance(child, ast.Name)}


def _collect_bound_names(statement: ast.stmt) -> set[str]:
    """Return the names that a top-level `statement` may bind or mutate."""
    match statement:
        case ast.FunctionDef(name=name) | ast.ClassDef(name=name):
            return {name}
        case ast.Import(names=aliases) | ast.ImportFrom(names=aliases):
            return {alias.asname or alias.name.partition(".")[0] for alias in aliases}
        case ast.Assign(targets=targets):
            return set().union(*map(_collect_names, targets))
        case _:
            return _collect_names(statement)
