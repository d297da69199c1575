"""Generate, release, collect and grade an assignment with nbgrader."""

import os
import shlex
import subprocess
import sys
import sysconfig

import nbformat
import pandas as pd
import pytest
from click.testing import CliRunner

from genepanel.app.cli import main
from genepanel_book.pages.course import checks
from genepanel_book.pages.course.lessons import get_file_stem, list_lessons
from genepanel_book.pages.sources import has_tag, read_source

LESSON = "11_diagnosis"
# The command line, but in one process: nbgrader takes seconds to import.
NBGRADER_SCRIPT = """
import shlex, sys
from nbgrader.apps import NbGraderApp

for command in sys.argv[1:]:
    NbGraderApp.launch_instance(shlex.split(command))
    NbGraderApp.instance().reset()
"""


def run_nbgrader(directory, *commands):
    # It runs alembic by name, so the environment must be on the path, as if activated.
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    process = subprocess.run(
        [sys.executable, "-c", NBGRADER_SCRIPT, *commands],
        cwd=directory,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0 and "ERROR" not in process.stderr, process.stderr


def read_solutions(lesson):
    return [c.source for c in read_source(lesson).cells if has_tag(c, "solution")]


@pytest.fixture(scope="module")
def course_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("course")
    command = ["course", str(directory), "--nbgrader", "--seed", "2027"]
    assert CliRunner().invoke(main, command).exit_code == 0
    run_nbgrader(directory, 'generate_assignment "*"')
    return directory


@pytest.mark.slow
@pytest.mark.parametrize("lesson", list_lessons())
def test_nbgrader_release_default_course_omits_solutions_and_hidden_tests(
    lesson, course_directory
):
    name = get_file_stem(lesson)
    cells = nbformat.read(course_directory / f"release/{name}/{name}.ipynb", 4).cells
    text = "\n".join(cell.source for cell in cells)
    assert text.count("check.form(") == text.count("# YOUR CODE HERE") >= 4
    assert "check.mark" not in text and "check(" not in text
    assert not any(cell.get("outputs") for cell in cells)
    for solution in read_solutions(lesson):
        assert max(solution.splitlines(), key=len) not in text


def fill_answers(file, student, answers):
    notebook = nbformat.read(file, 4)
    answer_cells = [
        cell for cell in notebook.cells if "# YOUR CODE HERE" in cell.source
    ]
    for cell, answer in zip(answer_cells, answers, strict=True):
        cell.source = answer or cell.source
    (id_cell,) = [cell for cell in notebook.cells if cell.source == 'student = ""']
    id_cell.source = f"student = {student!r}"
    nbformat.write(notebook, file)
    return notebook


def execute_cells(notebook):
    """Execute the code cells of `notebook`, and return the resulting variables."""
    variables = {}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            exec(cell.source, variables)
    return variables


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="nbgrader has no exchange there")
@pytest.mark.usefixtures("no_kernel")
def test_autograde_seeded_submissions_receive_expected_marks(
    course_directory, tmp_path
):
    (tmp_path / "exchange").mkdir()
    (tmp_path / "home").mkdir()
    exchange_options = "--course genepanel " + shlex.join(
        f"--Exchange.{name}={tmp_path / directory}"
        for name, directory in [("root", "exchange"), ("cache", "cache")]
    )
    run_nbgrader(course_directory, f"release_assignment {LESSON} {exchange_options}")
    run_nbgrader(tmp_path / "home", f"fetch_assignment {LESSON} {exchange_options}")
    file = tmp_path / f"home/{LESSON}/{LESSON}.ipynb"
    blank_notebook = file.read_bytes()

    # Student "good" hard-codes one answer, valid only if grading uses the same seed.
    first, second, third, fourth = read_solutions(f"course/{LESSON}")
    variables = execute_cells(
        fill_answers(file, " Good", [first, second, third, fourth])
    )
    literal_answer = f"cut_off = {variables['cut_off']}"
    file.write_bytes(blank_notebook)
    fill_answers(file, "Good", [first, second, f"{third}\n{literal_answer}", fourth])
    run_nbgrader(
        tmp_path / "home", f"submit {LESSON} --student good {exchange_options}"
    )

    # Student "bad" submits one correct, one blank, one copied and one wrong answer.
    file.write_bytes(blank_notebook)
    wrong_answer = f"{fourth}\nppv_screening = ppv_trial"
    fill_answers(
        file, "Good", [first, None, f"{third}\n{literal_answer}", wrong_answer]
    )
    run_nbgrader(tmp_path / "home", f"submit {LESSON} --student bad {exchange_options}")

    run_nbgrader(
        course_directory,
        f"collect {LESSON} {exchange_options}",
        f"autograde {LESSON}",
        "export --to marks.csv",
    )
    marks = pd.read_csv(course_directory / "marks.csv").set_index(
        ["assignment", "student_id"]
    )
    assert marks.score[LESSON].to_dict() == {"good": 4, "bad": 1}
    assert marks.max_score.xs("good", level=1).sum() == 11 * 4 + 9
    graded_path = course_directory / f"autograded/bad/{LESSON}/{LESSON}.ipynb"
    assert "Put `prevalence` in place of p." in graded_path.read_text(encoding="utf-8")


def test_assignment_variant_different_student_or_seed_differs(monkeypatch):
    seeds = {checks.variant(f"s{n}", year) for n in range(60) for year in (0, 1)}
    assert len(seeds) == 120
    monkeypatch.setenv("JUPYTERHUB_USER", "s1")
    assert [checks.student_id(entered_id) for entered_id in ("", " s2 ", 3)] == [
        "s1",
        "s2",
        "3",
    ]
