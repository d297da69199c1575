"""List the lessons and number their solution cells."""

from collections.abc import Iterator
from itertools import count

from nbformat import NotebookNode

from genepanel_book.pages.sources import has_tag, list_sources


def list_lessons() -> list[str]:
    """Return the lessons' source names in order, such as "course/1_expression"."""
    names = [name for name in list_sources() if name.startswith("course/")]
    return sorted(names, key=get_lesson_number)


def get_file_stem(lesson: str) -> str:
    """Return `lesson` without its "course/" prefix."""
    return lesson.removeprefix("course/")


def get_lesson_number(lesson: str) -> int:
    """Return the integer prefix of the lesson's file name."""
    return int(get_file_stem(lesson).split("_")[0])


def enumerate_solutions(
    notebook: NotebookNode,
) -> Iterator[tuple[NotebookNode, int | None]]:
    """Yield (cell, exercise number), with None for cells that are not solutions."""
    counter = count(1)
    for cell in notebook.cells:
        yield cell, next(counter) if has_tag(cell, "solution") else None
