"""Check the benchmarks' imports without running them or importing their peers."""

import ast
from pathlib import Path

import pytest

PACKAGES = {"genepanel", "genepanel_book"}
BENCHMARK_FILES = sorted((Path(__file__).parents[2] / "benchmarks").glob("*.py"))


def iter_project_imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            module = getattr(node, "module", node.names[0].name)
            if module.partition(".")[0] in PACKAGES:
                yield node


@pytest.mark.parametrize("path", BENCHMARK_FILES, ids=lambda path: path.stem)
def test_benchmark_module_importing_project_names_resolves_them(path):
    tree, namespace = ast.parse(path.read_bytes()), {}
    for node in iter_project_imports(tree):
        exec(ast.unparse(node), namespace)
    missing_attributes = [
        ast.unparse(node)
        for node in ast.walk(tree)
        if isinstance(node, ast.Attribute)
        and isinstance(node.value, ast.Name)
        and node.value.id in namespace
        and not hasattr(namespace[node.value.id], node.attr)
    ]
    assert missing_attributes == []
