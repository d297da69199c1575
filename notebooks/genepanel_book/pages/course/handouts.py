"""Convert a lesson to a self-checking JupyterLab handout or an nbgrader assignment."""

import re
from typing import Any

from nbformat import NotebookNode
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from genepanel_book.pages import parameters
from genepanel_book.pages.course.exercises import Essay, Exercise, get_exercise
from genepanel_book.pages.course.lessons import enumerate_solutions, get_lesson_number
from genepanel_book.pages.sources import has_tag, read_source, set_parameters

INSTRUCTIONS = (
    "Run each cell in turn (Shift and Enter). In an exercise, write code that sets "
    "the variables that its cell names."
)
CHECK_INSTRUCTIONS = "The cell below it, such as `check(1)`, says if you are right."
IMPORT_CHECKS = "from genepanel_book.pages.course import checks"
NBGRADER_CONFIG = """\
c = get_config()
c.CourseDirectory.course_id = "genepanel"
c.Execute.timeout = 300  # seconds for a cell; the first notebook has to compile
"""
SUBMIT_INSTRUCTIONS = (
    "The cell below it checks only their form. Your notebook is run again from the "
    "top to be marked, so compute your answers, and do not type them in.\n\n"
    "Your student ID sets your own variant. Type it here, unless it is your login name."
)
SEED_TEMPLATE = "checks.variant(checks.student_id(student), {course_seed})"
SETUP_TEMPLATE = """\
{import_checks}

seed = {seed_code}
{other_parameters}{checker_code}
print(f"This is the variant of {{checks.student_id(student)}}: seed {{seed}}.")"""
SOLUTION_TEMPLATE = """\
{blanks}
### BEGIN SOLUTION
{solution}
### END SOLUTION"""
TESTS_TEMPLATE = """\
assert seed == {seed_code}, "Leave the seed as it was."
check.form({number})
### BEGIN HIDDEN TESTS
check.mark({number})
### END HIDDEN TESTS"""
POINTS = 1  # per autograded exercise


def make_handout(lesson: str, solutions: bool, seed: int) -> NotebookNode:
    """Return `lesson` as an unexecuted notebook, with solutions collapsed or blank."""
    source, cells = read_source(lesson), []
    if seed != parameters.read_defaults(source)["seed"]:
        source = set_parameters(source, {"seed": seed}, "your own seed")
    for cell, number in enumerate_solutions(source):
        if has_tag(cell, "parameters"):
            cells.append(new_markdown_cell(f"{INSTRUCTIONS} {CHECK_INSTRUCTIONS}"))
            cells.append(new_code_cell(f"{IMPORT_CHECKS}\n\n{_format_checker(lesson)}"))
        if number is None:
            cells += _convert_cell(cell)
            continue
        exercise = get_exercise(get_lesson_number(lesson), number)
        if solutions:  # a collapsed cell still shows its first line
            cell.source = f"# Solution: click to unfold\n{cell.source}"
            cells += _convert_cell(cell)
        elif isinstance(exercise, Essay):
            cells.append(new_markdown_cell("*Double-click, and write your answer.*"))
        else:
            cells.append(new_code_cell(f"# Your answer\n{format_blanks(exercise)}"))
        if isinstance(exercise, Exercise):
            cells.append(new_code_cell(f"check({number})"))
    return _make_notebook(source, cells)


def _format_checker(lesson: str) -> str:
    """Return the line of code that defines ``check``."""
    return f"check = checks.Checker({get_lesson_number(lesson)}, globals())"


def format_blanks(exercise: Exercise) -> str:
    """Return a placeholder assignment for each variable that a student must set."""
    return "\n".join(
        f"{name} = ...  # {answer_type.description}"
        for name, answer_type in exercise.answer_types.items()
    )


def _convert_cell(cell: NotebookNode) -> list[NotebookNode]:
    """Convert the MyST metadata of `cell` to Jupyter's, and its caption to a cell."""
    if has_tag(cell, "solution") or has_tag(cell, "hide-input"):
        cell.metadata["jupyter"] = {"source_hidden": True}
    if figure := cell.metadata.pop("mystnb", {}).get("figure"):
        return [cell, new_markdown_cell(f"*{figure['caption']}*")]
    return [cell]


def _make_notebook(source: NotebookNode, cells: list[NotebookNode]) -> NotebookNode:
    """Return a notebook of `cells` with the kernel spec of `source`."""
    for index, cell in enumerate(cells):
        cell.id = f"cell-{index}"  # the default ID is random
    return new_notebook(
        cells=cells, metadata={"kernelspec": source.metadata.kernelspec}
    )


def make_assignment(lesson: str, course_seed: int) -> NotebookNode:
    """Return `lesson` as an nbgrader source, with solutions and hidden tests.

    nbgrader restores every locked cell before grading, so a student's seed cannot be
    stored in the notebook; a locked cell derives it from the student ID.
    """
    source, cells = read_source(lesson), []
    seed_code = SEED_TEMPLATE.format(course_seed=course_seed)
    for index, (cell, number) in enumerate(enumerate_solutions(source)):
        if has_tag(cell, "parameters"):
            cells += _make_setup_cells(lesson, cell.source, seed_code)
        elif number is not None:
            exercise = get_exercise(get_lesson_number(lesson), number)
            cells += _make_exercise_cells(number, exercise, cell.source, seed_code)
        elif cell.cell_type == "code":
            cells += _convert_cell(_set_grading(cell, f"given-{index}", locked=True))
        else:
            cells.append(cell)
    return _make_notebook(source, cells)


def _make_setup_cells(
    lesson: str, cell_source: str, seed_code: str
) -> list[NotebookNode]:
    """Return the cells that replace the lesson's parameters cell."""
    setup_code = SETUP_TEMPLATE.format(
        import_checks=IMPORT_CHECKS,
        seed_code=seed_code,
        other_parameters=re.sub(r"(?m)^seed =.*\n", "", f"{cell_source}\n"),
        checker_code=_format_checker(lesson),
    )
    return [
        new_markdown_cell(f"{INSTRUCTIONS} {SUBMIT_INSTRUCTIONS}"),
        new_code_cell('student = ""'),
        _set_grading(new_code_cell(setup_code), "set-up", locked=True),
    ]


def _make_exercise_cells(
    number: int, exercise: Exercise | Essay, solution: str, seed_code: str
) -> list[NotebookNode]:
    """Return the answer cell and, unless it is an essay, the test cell."""
    grade_id = f"answer-{number}"
    if isinstance(exercise, Essay):
        essay = new_markdown_cell("See *Marking the project*, in *For instructors*.")
        points = exercise.points
        return [_set_grading(essay, grade_id, solution=True, grade=True, points=points)]
    code = SOLUTION_TEMPLATE.format(blanks=format_blanks(exercise), solution=solution)
    tests = new_code_cell(TESTS_TEMPLATE.format(number=number, seed_code=seed_code))
    return [
        _set_grading(new_code_cell(code), grade_id, solution=True),
        _set_grading(tests, f"test-{number}", locked=True, grade=True, points=POINTS),
    ]


def _set_grading(cell: NotebookNode, grade_id: str, **metadata: Any) -> NotebookNode:
    """Set the nbgrader metadata of `cell`, and return the cell."""
    defaults = {"grade": False, "solution": False, "locked": False, "task": False}
    cell.metadata["nbgrader"] = {"schema_version": 3, "grade_id": grade_id}
    cell.metadata["nbgrader"].update(defaults | metadata)
    return cell
