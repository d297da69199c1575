"""Exercise definitions, and comparison of answers with their expected values."""

from collections.abc import Callable
from dataclasses import dataclass, field
from importlib import import_module
from inspect import signature
from typing import Any

import numpy as np

from genepanel.search import Optimiser


@dataclass(frozen=True)
class AnswerType:
    """An answer's type: its description, validator and comparison tolerances."""

    description: str
    accepts: Callable[[Any], bool]
    atol: float = 0
    rtol: float = 0


def _is_numeric(value: Any, size: int = 1) -> bool:
    try:
        array = np.asarray(value)
    except ValueError:  # ragged nested lists
        return False
    is_numeric = array.dtype.kind in "iuf"
    return is_numeric and array.size == size and bool(np.isfinite(array).all())


def _is_fraction(value: Any, size: int = 1) -> bool:
    return _is_numeric(value, size) and 0 <= np.min(value) <= np.max(value) <= 1


ROUNDING_ATOL = 0.0051  # accepts answers rounded to two decimals

NUMBER = AnswerType("a number", _is_numeric, atol=ROUNDING_ATOL, rtol=0.01)
POINTS = AnswerType("a number of percentage points", _is_numeric, atol=0.051)
COUNT = AnswerType(
    "a whole number", lambda n: _is_numeric(n) and not np.any(np.mod(n, 1))
)
FRACTION = AnswerType("a fraction from 0 to 1", _is_fraction, ROUNDING_ATOL)
THREE_FRACTIONS = AnswerType(
    "a list of three fractions from 0 to 1",
    lambda values: _is_fraction(values, 3),
    ROUNDING_ATOL,
)
NAME = AnswerType("a name, in quotes", lambda value: isinstance(value, str))
FUNCTION = AnswerType("a function", callable, atol=ROUNDING_ATOL, rtol=0.01)
OPTIMISER = AnswerType(
    "a subclass of Optimiser",
    lambda value: isinstance(value, type) and issubclass(value, Optimiser),
)


@dataclass(frozen=True)
class Answer:
    """The expected value, and the value of each common mistake, keyed by its hint.

    A function or class is passed to `probe`, whose return value is compared instead.
    """

    expected: Any
    mistakes: dict[str, Any] = field(default_factory=dict)
    probe: Callable[[Any], Any] | None = None


type Answers = list[Answer]


@dataclass(frozen=True)
class Exercise:
    """The variables that a student must set, and the function that computes them."""

    answer_types: dict[str, AnswerType]
    hint: str  # for a wrong answer that matches no common mistake
    solve: Callable[..., Answers]

    @property
    def required_variables(self) -> list[str]:
        """Names of the lesson variables that `solve` takes as arguments."""
        return list(signature(self.solve).parameters)

    def compute_answers(self, variables: dict[str, Any]) -> dict[str, Answer]:
        """Return the `Answer` for each name in `answer_types`."""
        answers = self.solve(*(variables[name] for name in self.required_variables))
        return dict(zip(self.answer_types, answers, strict=True))

    def find_hint(self, name: str, value: Any, answer: Answer) -> str | None:
        """Return a hint if `value` is wrong. Hints never reveal the expected value."""
        if answer.probe:
            try:
                value = answer.probe(value)
            except Exception as error:  # the student's code may raise anything
                return f"It stopped with `{type(error).__name__}: {error}`."
        if _is_close(value, answer.expected, self.answer_types[name]):
            return None
        for hint, mistaken_value in answer.mistakes.items():
            if _is_close(value, mistaken_value, self.answer_types[name]):
                return hint
        return self.hint


@dataclass(frozen=True)
class Essay:
    """A free-text exercise, graded manually."""

    points: int


def _is_close(value: Any, expected: Any, answer_type: AnswerType) -> bool:
    if isinstance(expected, str):
        return value.strip().lower() == expected
    if not _is_numeric(value, np.size(expected)):
        return False
    rtol, atol = answer_type.rtol, answer_type.atol
    return np.allclose(np.ravel(value), np.ravel(expected), rtol, atol)


def expect(hint: str, **answer_types: AnswerType) -> Callable[[Any], Exercise]:
    """Return a decorator that wraps a solver function in an `Exercise`."""
    return lambda solve: Exercise(answer_types, hint, solve)


def get_exercise(lesson: int, number: int) -> Exercise | Essay:
    """Return exercise `number` of `lesson`; both are 1-based."""
    module = import_module(f"genepanel_book.pages.course.answers.lesson_{lesson}")
    essay = getattr(module, f"ESSAY_{number}", None)
    return essay or getattr(module, f"solve_exercise_{number}")
