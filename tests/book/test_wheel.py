"""Build the wheel and test it in a virtual environment without the clone."""

import hashlib
import json
import os
import subprocess
import sys
import sysconfig
import venv
import zipfile
from pathlib import Path

import pytest

from genepanel_book import paths
from genepanel_book.pages.sources import list_sources

pytestmark = pytest.mark.slow

PRINT_IMPORT_PATHS = """
import json, sys, genepanel, genepanel_book
from jupyter_client.kernelspec import get_kernel_spec
kernel = get_kernel_spec("python3").argv[0]
print(json.dumps([[genepanel.__file__, genepanel_book.__file__, kernel], sys.path]))
"""


def run_process(*command, **options):
    process = subprocess.run(command, capture_output=True, encoding="utf-8", **options)
    assert process.returncode == 0, process.stderr
    return process.stdout


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    directory = tmp_path_factory.mktemp("dist")
    build_arguments = [
        "-m",
        "hatchling",
        "build",
        "--target",
        "wheel",
        "--directory",
        directory,
    ]
    run_process(sys.executable, *build_arguments, cwd=paths.CLONE)
    (file,) = directory.iterdir()
    return file


def install_wheel(wheel, venv_directory):
    """Install `wheel` into a new virtual environment; return its scripts directory.

    A .pth file exposes the current site-packages. Python does not process .pth files
    recursively, so the editable install of the clone is excluded.
    """
    venv.create(venv_directory, symlinks=os.name != "nt")
    venv_paths = sysconfig.get_paths(
        "venv", vars={"base": venv_directory, "platbase": venv_directory}
    )
    scripts = Path(venv_paths["scripts"])
    pip = [
        sys.executable,
        "-m",
        "pip",
        "--isolated",
        "--python",
        venv_directory,
        "install",
    ]
    offline_flags = ["--no-index", "--no-deps", "--disable-pip-version-check"]
    run_process(*pip, *offline_flags, "--no-compile", wheel)
    site_packages = {sysconfig.get_path("purelib"), sysconfig.get_path("platlib")}
    Path(venv_paths["purelib"], "parent.pth").write_text("\n".join(site_packages))
    return scripts


def test_wheel_when_built_contains_each_package_file_once(wheel):
    with zipfile.ZipFile(wheel) as archive:
        contents = {name: archive.read(name) for name in archive.namelist()}
    # A chapter may still have a file of the template that it started from.
    hashes = [
        hashlib.sha256(data).digest()
        for name, data in contents.items()
        if data and "/template/" not in name
    ]
    assert len(set(hashes)) == len(hashes)

    def list_members(prefix):
        return {n.removeprefix(prefix) for n in contents if n.startswith(prefix)}

    pages = {
        name
        for name in list_members("genepanel_book/_notebooks/")
        if name[-3:] == ".py" and paths.is_notebook_source(paths.NOTEBOOKS / name)
    }
    assert pages == {f"{source}.py" for source in list_sources()}
    assert not list_members("genepanel/_notebooks/")
    library_files, book_files = (
        list_members("genepanel/_data/"),
        list_members("genepanel_book/_data/"),
    )
    assert {name.split("/")[0] for name in library_files} == {
        "registry.json",
        "embedded",
    }
    clone_files = {
        file.relative_to(paths.DATA).as_posix()
        for file in paths.DATA.rglob("*")
        if file.is_file() and file.suffix != ".pyc"
    }
    assert clone_files - library_files - book_files == {
        "embedded/COPYING"
    }  # it is with the licences
    assert any(name.endswith("licenses/data/embedded/COPYING") for name in contents)


def test_wheel_commands_in_empty_directory_succeed(wheel, tmp_path, monkeypatch, cache):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.delenv("GENEPANEL_DATA", raising=False)
    monkeypatch.setenv("JUPYTER_DATA_DIR", str(tmp_path / "jupyter"))  # no other kernel
    monkeypatch.setenv("GENEPANEL_JOBS", "1")
    venv_directory, working_directory = tmp_path / "environment", tmp_path / "empty"
    scripts = install_wheel(wheel, venv_directory)
    working_directory.mkdir()
    monkeypatch.chdir(working_directory)

    imported_paths, search_path = json.loads(
        run_process(scripts / "python", "-c", PRINT_IMPORT_PATHS)
    )
    assert all(Path(file).is_relative_to(venv_directory) for file in imported_paths), (
        imported_paths
    )
    assert not {str(paths.CLONE / "src"), str(paths.NOTEBOOKS)} & set(search_path)

    def run_cli(command):
        return run_process(scripts / "genepanel", *command.split())

    fast_options = "--genes 3 --repeats 1 --permutations 0"
    result = json.loads(run_cli(f"select colon {fast_options} --out results --json"))
    assert len(result["genes"]) == 3 and Path("results/report.html").is_file()
    assert len(run_cli("predict results colon").splitlines()) == 1 + 62

    run_cli("new wheel_study")
    run_cli("run wheel_study -p sizes 2 -p n_runs 2 --out pages")
    assert "91.94%" in Path("pages/wheel_study-results.html").read_text(
        encoding="utf-8"
    )

    run_cli("run fnro/datasets -p datasets colon,leukemia --out pages")
    page = Path("pages/fnro-datasets.html").read_text(encoding="utf-8")
    assert "6 of the 6 published counts match" in page

    run_cli("course lessons --seed 7")
    assert len(list(Path("lessons").glob("*.ipynb"))) == 12
    run_cli("course slides --slides")
    assert len(list(Path("slides").glob("*.html"))) == 12
