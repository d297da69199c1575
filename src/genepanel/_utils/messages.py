"""Format error and progress messages for the Python API and the command line."""

import logging
import re
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

# Answers that Python takes as an argument of `read`, or as a field of `Dataset`.
_READ_OPTIONS = {
    "keep_gene": ("include", "included"),
    "ignore_column": ("ignore", "ignored"),
}


class InputError(ValueError):
    """An invalid or ambiguous argument or input file.

    The command line prints only the message. Any other exception is a bug, and keeps
    its traceback.
    """


def _format_keyword(name: str, value: Any) -> str:
    if name in _READ_OPTIONS:
        argument_name, field_name = _READ_OPTIONS[name]
        names_text = "[...]" if value is None else [value]
        return (
            f"read({argument_name}={names_text}) or Dataset({field_name}={names_text})"
        )
    return f"{name}=" if value is None else f"{name}={value!r}"


# The command line replaces this, so that the same message names its flags.
option_formatter = ContextVar[Callable[[str, Any], str]](
    "spelling", default=_format_keyword
)


def format_option(name: str, value: Any = None) -> str:
    """Format option `name` and `value` as a Python keyword or a command-line flag.

    >>> print(format_option("genes_in", "rows"))
    genes_in='rows'
    """
    return option_formatter.get()(name, value)


def format_names(names: Iterable[Any], max_count: int = 3) -> str:
    """Return the first `max_count` of `names`, quoted, and a count of the rest."""
    names = list(names)
    suffix = f" and {len(names) - max_count:,} more" if len(names) > max_count else ""
    return ", ".join(repr(str(name)[:60]) for name in names[:max_count]) + suffix


def format_repr(value: Any) -> str:
    """Return the repr of `value` on one line, with each function as its bare name."""
    text = " ".join(repr(value).split())
    return re.sub(r"<function (\S+) at 0x\w+>", r"\1", text)


class _CallbackHandler(logging.Handler):
    """Logging handler that forwards its creating thread's records to `callback`."""

    def __init__(self, callback: Callable[[str], object]) -> None:
        super().__init__()
        self.callback, self.thread = callback, threading.get_ident()

    def emit(self, record: logging.LogRecord) -> None:
        if record.thread == self.thread:
            self.callback(record.getMessage())


@contextmanager
def forward_progress(callback: Callable[[str], object] | None) -> Iterator[None]:
    """Forward the application's log messages to `callback`, unless it is None."""
    if callback is None:
        yield
        return
    logger, handler = logging.getLogger("genepanel.app"), _CallbackHandler(callback)
    logger.addHandler(handler)
    if not logger.isEnabledFor(logging.INFO):
        logger.setLevel(logging.INFO)
        logger.propagate = False  # or a root handler, such as mealpy's, repeats them
    try:
        yield
    finally:
        logger.removeHandler(handler)
        if not (logger.handlers or logger.propagate):  # no other thread is listening
            logger.setLevel(logging.NOTSET)
            logger.propagate = True
