"""Test the dependency constraints and the contents of the installation extras."""

import ast
import subprocess
import sys
import tomllib

import pytest
from packaging.requirements import Requirement

from genepanel_book import paths
from genepanel_book.pages.sources import list_sources

PROJECT = tomllib.loads((paths.CLONE / "pyproject.toml").read_text("utf-8"))["project"]
PAGES_REQUIREMENTS = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["pages"]
SYSTEMS = ["linux x86_64", "win32 AMD64", "darwin arm64"]


def filter_requirements(lines, system):
    markers = dict(
        zip(["sys_platform", "platform_machine"], system.split(), strict=True)
    )
    requirements = map(Requirement, lines)
    return [
        item
        for item in requirements
        if not item.marker or item.marker.evaluate(markers)
    ]


@pytest.mark.parametrize("system", SYSTEMS)
def test_constraints_for_each_requirement_pin_one_version_in_range(system):
    lines = (paths.CLONE / "constraints.txt").read_text("utf-8").splitlines()
    pins = filter_requirements(lines, system)
    for requirement in filter_requirements(PAGES_REQUIREMENTS, system):
        (pin,) = [pin for pin in pins if pin.name == requirement.name]
        (specifier,) = pin.specifier
        assert specifier.version in requirement.specifier


def test_pages_extra_as_declared_excludes_kernel_packages():
    names = {Requirement(line).name for line in PAGES_REQUIREMENTS}
    assert not names & {"ipykernel", "ipython", "jupyter-client", "traitlets"}


@pytest.mark.slow
def test_page_imports_succeed_without_book_extra():
    imports = {
        ast.unparse(statement)
        for name in list_sources()
        for statement in ast.parse((paths.NOTEBOOKS / f"{name}.py").read_bytes()).body
        if isinstance(statement, ast.Import | ast.ImportFrom)
    }
    assert "import genepanel as gp" in imports
    blocked_modules = [
        "jupyter_book",
        "jupytext",
        "latex2mathml",
        "nbgrader",
        "papermill",
    ]
    block_imports = f"import sys; sys.modules.update(dict.fromkeys({blocked_modules}))"
    subprocess.run(
        [sys.executable, "-c", "\n".join([block_imports, *imports])], check=True
    )
