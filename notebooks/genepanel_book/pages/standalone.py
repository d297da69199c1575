"""Render an executed notebook as a self-contained HTML file.

nbconvert would load MathJax from a CDN and drop the figure captions.
"""

import re
from pathlib import Path

import jinja2
import latex2mathml.converter
from markdown_it import MarkdownIt
from mdit_py_plugins.dollarmath import dollarmath_plugin
from nbformat import NotebookNode

from genepanel import report
from genepanel_book.pages.kernel import TITLE_METADATA_KEY
from genepanel_book.pages.notebooks import apply_computed_title

_RELATIVE_LINK = re.compile(r"\[([^\]]+)\]\((?!https?:)[^)]+\)")


def _render_math(latex: str, options: dict[str, bool]) -> str:
    display = "block" if options["display_mode"] else "inline"
    return latex2mathml.converter.convert(latex, display=display)


def render_markdown(text: str) -> str:
    """Render Markdown as HTML, replacing relative links with their text."""
    markdown = MarkdownIt("commonmark", {"html": False}).enable("table")
    markdown.use(dollarmath_plugin, renderer=_render_math)
    return markdown.render(_RELATIVE_LINK.sub(r"\1", text))


def render_notebook(notebook: NotebookNode) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(
            [Path(__file__).parent, Path(report.__file__).parent / "templates"]
        ),
        autoescape=True,
    )
    environment.filters["markdown"] = render_markdown
    notebook = apply_computed_title(notebook)
    heading = notebook.cells[0].source.partition("\n")[0].lstrip("# ")
    title = notebook.metadata.get(TITLE_METADATA_KEY, heading)
    return environment.get_template("standalone.html").render(
        title=title, cells=notebook.cells
    )
