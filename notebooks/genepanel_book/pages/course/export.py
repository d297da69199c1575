"""Write the course to a directory as handouts, nbgrader assignments or slides."""

from pathlib import Path

import nbformat

from genepanel import InputError
from genepanel_book.pages.course import handouts
from genepanel_book.pages.course.lessons import get_file_stem, list_lessons
from genepanel_book.pages.course.slides import render_slides
from genepanel_book.pages.notebooks import Page


def write_handouts(directory: Path, solutions: bool, seed: int) -> list[Path]:
    """Write a handout for each lesson to `directory`; return the file paths."""
    contents = {}
    for lesson in list_lessons():
        notebook = handouts.make_handout(lesson, solutions, seed)
        contents[f"{get_file_stem(lesson)}.ipynb"] = nbformat.writes(notebook)
    return _write_new_files(directory, contents)


def write_assignments(directory: Path, course_seed: int) -> list[Path]:
    """Write an nbgrader course to `directory`; return the file paths."""
    contents = {"nbgrader_config.py": handouts.NBGRADER_CONFIG}
    for lesson in list_lessons():
        name = get_file_stem(lesson)
        notebook = handouts.make_assignment(lesson, course_seed)
        contents[f"source/{name}/{name}.ipynb"] = nbformat.writes(notebook)
    return _write_new_files(directory, contents)


def write_slides(directory: Path, solutions: bool) -> list[Path]:
    """Write each executed lesson's slides to `directory`; return the file paths."""
    contents = {}
    for lesson in list_lessons():
        notebook = nbformat.read(Page(lesson, lesson).path, 4)
        contents[f"{get_file_stem(lesson)}.html"] = render_slides(notebook, solutions)
    return _write_new_files(directory, contents)


def _write_new_files(directory: Path, contents: dict[str, str]) -> list[Path]:
    """Write `contents`, keyed by relative path, unless any of the files exists."""
    files = {directory / name: text for name, text in contents.items()}
    for file in files:
        if file.exists():
            raise InputError(f"{file} already exists; use another DIRECTORY.")
    for file, text in files.items():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text, encoding="utf-8")
    return list(files)
