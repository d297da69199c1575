"""Paths of the notebooks, and of the stored results that only they read."""

from pathlib import Path

from genepanel import InputError

_PACKAGE = Path(__file__).parent

# In a wheel both directories are inside this package; in a clone, at its root.
CLONE = None if (_PACKAGE / "_data").is_dir() else _PACKAGE.parents[1]
DATA = CLONE / "data" if CLONE else _PACKAGE / "_data"
NOTEBOOKS = CLONE / "notebooks" if CLONE else _PACKAGE / "_notebooks"

PROTOCOL_FILE = "protocol.py"  # marks a directory as a study from `genepanel new`


def find_root(name: str) -> Path:
    """Return the directory that contains the study or page `name`.

    A study outside the book is found from the directory that contains it, or from any
    child of that directory, since JupyterLab starts a kernel beside its notebook.
    """
    study_name = name.partition("/")[0]
    roots = [
        root
        for root in dict.fromkeys([Path.cwd(), Path.cwd().parent])
        if (root / study_name / PROTOCOL_FILE).is_file()
        and root.resolve() != NOTEBOOKS.resolve()
    ]
    if not study_name.strip(".") or not roots:
        return NOTEBOOKS
    if (NOTEBOOKS / study_name).is_dir():
        raise InputError(
            f"The study name {study_name!r} is ambiguous: it matches both "
            f"{roots[0] / study_name} and {NOTEBOOKS / study_name}. Move or rename one."
        )
    return roots[0]


def is_notebook_source(file: Path) -> bool:
    """Return whether a Python `file` has py:percent cells, unlike a plain module."""
    return b"\n# %%" in b"\n" + file.read_bytes()
