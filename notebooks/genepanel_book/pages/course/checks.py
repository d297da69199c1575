"""Answer checks and per-student seeds. Distributed notebooks call these by name."""

import getpass
import io
import os
import zlib
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from genepanel import InputError
from genepanel.report.style import say
from genepanel_book.pages.course.exercises import Exercise, get_exercise

N_VARIANTS = 1_000_000


class Checker:
    """Check the answers among a notebook's `variables`: ``check(2)`` for exercise 2."""

    def __init__(self, lesson: int, variables: dict[str, Any]) -> None:
        self.lesson, self.variables = lesson, variables

    def __call__(self, number: int) -> None:
        """Display whether exercise `number` is correct, with a hint for each error."""
        errors = self.find_errors(number)
        say("\n\n".join(f"✗ {error}" for error in errors) or "✓ **Right.**")

    def form(self, number: int) -> None:
        """Raise AssertionError if an answer is missing or has the wrong type."""
        _assert_no_errors(self._find_type_errors(number))
        say("There is an answer, in the right form. It is marked after you hand it in.")

    def mark(self, number: int) -> None:
        """Raise AssertionError unless exercise `number` is correct."""
        _assert_no_errors(self.find_errors(number))

    def find_errors(self, number: int) -> list[str]:
        """Return a message for each missing or wrong answer of exercise `number`."""
        if errors := self._find_type_errors(number):
            return errors
        exercise = self._get_exercise(number)
        for name in exercise.required_variables:
            if name not in self.variables:
                return [f"Run the cells above first: `{name}` is not defined."]
        # nbgrader gives no marks to a cell that writes to stderr.
        with redirect_stderr(io.StringIO()):
            hints = {
                name: exercise.find_hint(name, self.variables[name], answer)
                for name, answer in exercise.compute_answers(self.variables).items()
            }
        return [
            f"`{name}` is not right. {hint}" for name, hint in hints.items() if hint
        ]

    def _find_type_errors(self, number: int) -> list[str]:
        errors = []
        for name, answer_type in self._get_exercise(number).answer_types.items():
            value = self.variables.get(name, ...)
            if value is ...:
                errors.append(f"`{name}` has no answer yet.")
            elif not answer_type.accepts(value):
                errors.append(f"`{name}` should be {answer_type.description}.")
        return errors

    def _get_exercise(self, number: int) -> Exercise:
        exercise = get_exercise(self.lesson, number)
        if not isinstance(exercise, Exercise):
            raise InputError(f"Exercise {number} is an essay and has no check.")
        return exercise


def _assert_no_errors(errors: list[str]) -> None:
    if errors:
        raise AssertionError(" ".join(errors))


def student_id(user_id: str) -> str:
    """Return `user_id`, or the login name if it is empty.

    During nbgrader's autograding, return the ID of the submission directory instead.
    """
    if os.environ.get("NBGRADER_EXECUTION") == "autograde":
        return Path.cwd().parent.name  # it runs in autograded/STUDENT/ASSIGNMENT
    return (
        str(user_id).strip() or os.environ.get("JUPYTERHUB_USER") or getpass.getuser()
    )


def variant(student: str, course_seed: int) -> int:
    """Return a platform-independent seed derived from `student` and `course_seed`."""
    return zlib.crc32(f"{course_seed} {student.lower()}".encode()) % N_VARIANTS
