"""Render figures and templates, and write a report directory."""

import io
import math
import warnings
from base64 import b64encode
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jinja2
import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from genepanel._utils import paths
from genepanel._utils.messages import InputError, format_option
from genepanel.report import formatting
from genepanel.report.formatting import escape_control_characters

# Figures are created on demand, since Matplotlib reads RC_PARAMS at creation.
type FigureFactory = Callable[[], Figure]

FIGURE_WIDTH = 3.6  # inches: one journal column, which a phone shows unscaled
RC_PARAMS: Any = {
    "svg.fonttype": "none",  # the browser renders the text, so any script works
    "svg.hashsalt": "",
    "font.size": 9,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "axes.spines.top": False,
    "axes.spines.right": False,
}


def create_finalizer(escape: Callable[[Any], str]) -> Callable[[Any], Any]:
    """Return a Jinja finalizer that applies `escape` to every value except markup."""
    return lambda value: value if hasattr(value, "__html__") else escape(value)


def render_paragraph(template: str, **context: Any) -> str:
    """Render the text `template` with `context`, joining its lines with spaces."""
    lines = TEMPLATES.get_template(template).render(context).splitlines()
    return " ".join(filter(None, map(str.strip, lines)))


TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("genepanel.report"),
    autoescape=jinja2.select_autoescape(["html"]),
    undefined=jinja2.StrictUndefined,
    extensions=["jinja2.ext.do"],
    keep_trailing_newline=True,
    finalize=create_finalizer(escape_control_characters),
)
TEMPLATES.tests.update(instance=isinstance, nan=math.isnan)
TEMPLATES.globals.update(
    str=str,
    render_paragraph=render_paragraph,
    get_version=version,
    format_confusion=formatting.format_confusion,
    format_count=formatting.format_count,
    format_decimal=formatting.format_decimal,
    format_estimate=formatting.format_estimate,
    format_list=formatting.listed,
    format_p_value=formatting.format_p_value,
    format_percent=formatting.format_percent,
    format_points=formatting.format_points,
    format_table=formatting.format_table,
)


@dataclass(frozen=True)
class OutputDirectory:
    """An output directory `path`, with the `file_names` that a report may write."""

    path: Path
    file_names: Collection[str]
    overwrite: bool

    def check_writable(self, input_hashes: Collection[str] = ()) -> None:
        """Raise if `path` is unwritable, or if `file_names` conflict with its files."""
        for file in (self.path / name for name in self.file_names):
            if file.parent != self.path and file.parent.is_file():
                conflict_reason = f"{file.parent} is a file; expected a directory"
            elif file.is_dir():
                conflict_reason = f"{file} is a directory; expected a file"
            elif file.exists() and paths.hash_file(file) in input_hashes:
                conflict_reason = f"{file} is an input file, and would be overwritten"
            elif file.exists() and not self.overwrite:
                option = format_option("overwrite", True)
                conflict_reason = f"{file} exists, and {option} was not given"
            else:
                continue
            raise InputError(f"{conflict_reason}. Choose another output directory.")
        ancestor_paths = self.path.absolute(), *self.path.absolute().parents
        existing_parent = next(
            path for path in ancestor_paths if path.exists() or path.is_symlink()
        )
        try:
            TemporaryDirectory(dir=existing_parent).cleanup()
        except OSError as error:
            raise OSError(
                "The output directory must be writable; cannot write to "
                f"{existing_parent}: {error.strerror}."
            ) from None

    def write_files(
        self, files: Mapping[str, str], input_hashes: Collection[str]
    ) -> None:
        """Write each of `files` atomically, and delete stale `file_names`."""
        self.check_writable(input_hashes)
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=self.path, prefix=".") as staging_path:
            for name, text in files.items():
                Path(staging_path, name).parent.mkdir(exist_ok=True)
                Path(staging_path, name).write_text(text, encoding="utf-8")
            for name in files:
                (self.path / name).parent.mkdir(exist_ok=True)
                Path(staging_path, name).replace(self.path / name)
        # Delete last, so that an interruption leaves each file in some version.
        for name in set(self.file_names).difference(files):
            (self.path / name).unlink(missing_ok=True)


def write_report(
    directory: OutputDirectory,
    template: str,
    tables: Mapping[str, pd.DataFrame],
    figures: Mapping[str, FigureFactory],
    context: Mapping[str, Any],
    *,
    input_hashes: Collection[str],
    extra_files: Mapping[str, str] | None = None,
    csv_digits: int = 6,
) -> Path:
    """Write `tables`, `figures` and report.html to `directory`; return the HTML path.

    `template` receives `context`, `tables`, the other `files`, and the figures as data
    URLs in `images`, so that the page is self-contained.
    """
    files, images = dict(extra_files or {}), {}
    for name, table in tables.items():
        files[f"{name}.csv"] = formatting.to_csv(table, csv_digits)
    for name, create_figure in figures.items():
        files[f"figures/{name}.svg"] = svg = _render_svg(create_figure)
        images[name] = "data:image/svg+xml;base64," + b64encode(svg.encode()).decode()
    files["report.html"] = TEMPLATES.get_template(template).render(
        context, tables=tables, images=images, files=sorted(files)
    )
    directory.write_files(files, input_hashes)
    return directory.path / "report.html"


def list_report_files(tables: list[str], figures: list[str]) -> list[str]:
    """Return the file names that `write_report` uses for `tables` and `figures`."""
    csv_files = [f"{name}.csv" for name in tables]
    return ["report.html", *csv_files, *(f"figures/{name}.svg" for name in figures)]


def create_axes(height: float) -> tuple[Figure, Axes]:
    """Return a figure of `FIGURE_WIDTH` by `height` inches, and its axes."""
    figure = Figure((FIGURE_WIDTH, height), layout="constrained")
    return figure, figure.subplots()


def format_label(name: Any, max_length: int = 26) -> str:
    """Return `name` truncated, and escaped so that Matplotlib parses no mathtext."""
    text = escape_control_characters(name)
    text = text if len(text) <= max_length else text[: max_length - 1] + "…"
    return text.replace("$", r"\$")


def _render_svg(create_figure: FigureFactory) -> str:
    buffer = io.StringIO()
    with matplotlib.rc_context(RC_PARAMS), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph|Matplotlib currently does not support")
        create_figure().savefig(buffer, format="svg", dpi=300, metadata={"Date": None})
    return buffer.getvalue()
