"""Validate a page's parameters in its kernel, whichever program executes it."""

import logging
import re
import reprlib
from collections.abc import Callable, Collection, Mapping
from typing import Any

from IPython.display import Markdown, display

from genepanel import InputError
from genepanel._utils import jit
from genepanel.report.formatting import listed
from genepanel_book.pages import parameters, sources
from genepanel_book.runs import is_stderr_in_notebook

TITLE_METADATA_KEY = "page_title"  # of the output that holds the computed title
MAX_TITLE_PARAMETERS = 3
_PAPERMILL_CELL_HEADER = "# Parameters\n"
_MARKDOWN_SYNTAX = re.compile(r"[\\`*_\[\]<>$&~]")


class ParameterError(InputError):
    """An invalid parameter, which IPython shows without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [f"{type(self).__name__}: {self}"]


def check_parameters(
    page_name: str,
    namespace: dict[str, Any],
    *,
    protocol: Collection[str] | Mapping[str, Any] = (),
    title: Callable[[], str] | None = None,
    exclude: Collection[str] = (),
) -> list[str]:
    """Validate a page's parameters, and display a title and a note if any has changed.

    Call it in the cell after the parameters, tagged ``remove-input``. The defaults are
    those of the page's ``.py`` source. Text such as ``"3,5"`` becomes a list.

    Parameters
    ----------
    page_name : str
        The source's name without ``.py``, such as ``"my_paper/results"``.
    namespace : dict
        The page's ``globals()``. The converted values are assigned in it.
    protocol : list of str, or dict
        The parameters whose defaults are the paper's, or the paper's values by name.
    title : callable, optional
        Returns the title, as plain text, if that depends on the parameters.
    exclude : list of str
        Parameters whose change needs no note, because `title` states it.

    Returns
    -------
    list of str
        The parameters that depart from `protocol`. Unless it is empty, the page must
        not report that the paper does or does not reproduce.
    """
    if is_stderr_in_notebook():  # the notice of compilation would stay in the page
        jit.logger.setLevel(logging.ERROR)
    try:
        defaults = sources.read_source_defaults(page_name)
        values = _get_values(namespace, defaults)
        values = parameters.validate_values(page_name, defaults, values)
    except InputError as error:
        raise ParameterError(str(error)) from None
    namespace.update(values)

    if not isinstance(protocol, Mapping):
        protocol = {name: defaults[name] for name in protocol}
    departures = [
        name
        for name, value in values.items()
        if name in protocol and not _is_same_setting(value, protocol[name])
    ]
    changes = [
        f"{name} = {reprlib.repr(value)}"
        for name, value in values.items()
        if value != defaults[name] and name not in exclude
    ]
    if title or changes:
        text = title() if title else sources.read_source_title(page_name)
        if changes:
            text += f" (rerun with {listed(changes, MAX_TITLE_PARAMETERS)})"
        heading = Markdown(f"# {_escape_markdown(text)}")
        display(heading, metadata={TITLE_METADATA_KEY: text})
    if changes:
        display(Markdown(_format_note(changes, departures)))
    return departures


def _get_values(namespace: dict[str, Any], defaults: dict[str, Any]) -> dict[str, Any]:
    """Return the parameters' values, with any unknown name that papermill injected."""
    names = dict.fromkeys(defaults)
    # IPython's input history ends with the current cell.
    for previous_cell in namespace.get("In", [])[-2:-1]:
        if previous_cell.startswith(_PAPERMILL_CELL_HEADER):
            names |= dict.fromkeys(sources.parse_assignments(previous_cell))
    if missing_names := [name for name in names if name not in namespace]:
        raise InputError(
            f"Undefined parameters: {listed(missing_names)}. Run the parameters cell."
        )
    return {name: namespace[name] for name in names}


def _is_same_setting(value: Any, expected: Any) -> bool:
    """Compare two values; the order of a list does not affect any run."""
    if isinstance(value, list) and isinstance(expected, list):
        return sorted(map(repr, value)) == sorted(map(repr, expected))
    return bool(value == expected)


def _format_note(changes: list[str], departures: list[str]) -> str:
    note = (
        f"> This is a rerun with {_escape_markdown(listed(changes))}. The tables, "
        "figures and summaries are for these parameters. The other text describes "
        "the defaults."
    )
    if departures:
        names = listed(f"`{name}`" for name in departures)
        note += (
            f" **These runs depart from the paper's protocol in {names}**, so a "
            "difference from a published number is not a failure to reproduce."
        )
    return note


def _escape_markdown(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(text.split()))
