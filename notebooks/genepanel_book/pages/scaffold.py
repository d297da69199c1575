"""Write a new study from the files in ``template/``."""

import re
from pathlib import Path
from string import Template

from genepanel import InputError
from genepanel_book import paths, studies
from genepanel_book.pages import notebooks

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
MAX_NAME_LENGTH = 50


def create_study(name: str) -> list[Path]:
    """Write the directory `name` in the working directory, and return its files."""
    _check_name(name)
    directory = Path(name)
    directory.mkdir()
    for template in TEMPLATE_DIRECTORY.glob("*.in"):
        text = Template(template.read_text(encoding="utf-8")).substitute(name=name)
        (directory / template.stem).write_text(text, encoding="utf-8")
    for page in notebooks.list_study_pages(name):
        notebooks.write_page(page, page.build_notebook())
    return sorted(directory.iterdir())


def _check_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z][\w-]*", name, re.A) or len(name) > MAX_NAME_LENGTH:
        raise InputError(
            "STUDY must start with a letter and have only letters, digits, _ and -, "
            f"up to {MAX_NAME_LENGTH} characters, as in mrmr_abc; got {name!r}."
        )
    if Path(name).exists(follow_symlinks=False):
        raise InputError(f"{name} already exists; use another STUDY.")
    # `run` and `reproduce` accept a directory's or a page's name alone.
    reserved_names = {*studies.PROTOCOLS, "notebooks"}
    reserved_names.update(path.stem for path in paths.NOTEBOOKS.iterdir())
    reserved_names.update(page.path.stem for page in notebooks.list_pages())
    if name.lower() in map(str.lower, reserved_names) or name.startswith("genepanel"):
        raise InputError(f"The name {name!r} is used by the book; use another STUDY.")
