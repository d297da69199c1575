import re
import subprocess
import sys

import nbformat
import pytest
from click.testing import CliRunner

from genepanel.app.cli import main
from genepanel_book.pages import notebooks, parameters
from genepanel_book.pages.course.handouts import make_handout
from genepanel_book.pages.course.lessons import enumerate_solutions, list_lessons
from genepanel_book.pages.sources import has_tag, read_source

parametrize_lessons = pytest.mark.parametrize("lesson", list_lessons())


def test_course_command_rerun_keeps_existing_lesson_files(tmp_path):
    command = ["course", str(tmp_path / "class"), "--seed", "7"]
    assert "1_expression" in CliRunner().invoke(main, command).stdout
    files = sorted((tmp_path / "class").iterdir())
    assert len(files) == 12
    for file in files:
        notebook = nbformat.read(file, 4)
        nbformat.validate(notebook)
        assert parameters.read_defaults(notebook)["seed"] == 7
    files[0].unlink()
    files[3].write_text("my work")
    second_result = CliRunner().invoke(main, command)
    assert second_result.exit_code == 1 and "already exists" in second_result.stderr
    assert files[3].read_text() == "my work" and not files[0].exists()


@pytest.mark.parametrize(
    "options", ["--nbgrader --slides", "--nbgrader --solutions", "--slides --seed 3"]
)
def test_course_command_conflicting_options_are_rejected(options, tmp_path):
    result = CliRunner().invoke(main, ["course", str(tmp_path), *options.split()])
    assert result.exit_code == 2 and not list(tmp_path.iterdir())


@parametrize_lessons
def test_handout_without_solutions_is_self_contained(lesson, tmp_path):
    blank_cells, solved_cells = (
        make_handout(lesson, include, 0).cells for include in (False, True)
    )
    solutions = [cell for cell in solved_cells if has_tag(cell, "solution")]
    assert (
        len(solutions)
        == sum("your answer" in c.source.lower() for c in blank_cells)
        >= 4
    )
    assert all(cell.metadata.jupyter["source_hidden"] for cell in solutions)
    prose = "".join(cell.source for cell in blank_cells if cell.cell_type == "markdown")
    assert "](" not in prose and "you can:" in prose
    code = "\n".join(cell.source for cell in blank_cells if cell.cell_type == "code")
    (tmp_path / "lesson.py").write_text(code, encoding="utf-8")
    ruff_command = ["ruff", "check", "--isolated", "--select", "F821", str(tmp_path)]
    assert subprocess.run([sys.executable, "-m", *ruff_command]).returncode == 0


@parametrize_lessons
def test_lesson_solution_cells_each_exercise_follow_matching_heading(lesson):
    headings = []
    for cell, number in enumerate_solutions(read_source(lesson)):
        headings += re.findall(r"(?m)^#+ (?:Exercise|Step) (\d+)", cell.source)
        assert number is None or headings == [str(n + 1) for n in range(number)]


@parametrize_lessons
def test_lesson_cell_with_caption_has_one_output(lesson):
    """The book repeats a caption under each output of its cell."""
    cells = nbformat.read(notebooks.Page(lesson, lesson).path, 4).cells
    figures = [cell for cell in cells if "figure" in cell.metadata.get("mystnb", {})]
    assert figures and all(len(cell.outputs) == 1 for cell in figures)
