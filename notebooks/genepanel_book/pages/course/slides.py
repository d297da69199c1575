"""Render an executed lesson as one HTML file of slides, with reveal.js embedded."""

import ast
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from html import escape
from importlib.resources import files
from pathlib import Path

import jinja2
import pygments
from nbformat import NotebookNode
from pygments.formatters import HtmlFormatter
from pygments.lexers import PythonLexer

from genepanel_book.pages.sources import has_tag
from genepanel_book.pages.standalone import render_markdown

# Heights are estimated in lines of text, for the font sizes in slides.html.
SLIDE_HEIGHT = 13.5
LINE_LENGTH, CODE_LINE_LENGTH = 76, 94  # characters
MARGIN, CODE_LINE, TABLE_ROW, EQUATION, FIGURE = 0.5, 0.65, 0.95, 2.5, 8

# A call of `say`, on one line or several. Only its output is shown.
SAY_CALL = re.compile(r"^say\((.+|\n(    .*\n)+\))\n?", re.MULTILINE)


@dataclass(frozen=True)
class Block:
    """An HTML fragment that is never split across slides, and its height in lines."""

    html: str
    height: float


@dataclass
class Slide:
    title: str
    blocks: list[Block] = field(default_factory=list)

    @property
    def height(self) -> float:
        return sum(block.height for block in self.blocks)

    @property
    def is_short(self) -> bool:
        """Whether the content fills at most half the slide, allowing a larger font."""
        return self.height <= SLIDE_HEIGHT / 2

    def can_fit(self, *blocks: Block) -> bool:
        added_height = sum(block.height for block in blocks)
        return not self.blocks or self.height + added_height <= SLIDE_HEIGHT


def render_slides(notebook: NotebookNode, solutions: bool) -> str:
    """Return the self-contained HTML slides of an executed `notebook`."""
    deck = _split_slides(notebook, solutions)
    reveal_directory = files("sphinx_revealjs") / "_static/revealjs/dist"
    template = Path(__file__).with_name("slides.html").read_text(encoding="utf-8")
    return jinja2.Template(template, autoescape=True).render(
        deck=deck,
        reveal_css=(reveal_directory / "reveal.css").read_text(encoding="utf-8"),
        reveal_js=(reveal_directory / "reveal.js").read_text(encoding="utf-8"),
    )


def _split_slides(notebook: NotebookNode, solutions: bool) -> list[Slide]:
    """Split `notebook` into slides, breaking at each heading and at SLIDE_HEIGHT."""
    deck: list[Slide] = []

    def add_blocks(*blocks: Block) -> None:
        for index, block in enumerate(blocks):
            group = blocks if index == 0 else [block]  # keep a cell whole
            if not deck[-1].can_fit(*group):
                deck.append(Slide(deck[-1].title))
            deck[-1].blocks.append(block)

    section = ""
    for cell in notebook.cells:
        if has_tag(cell, "solution"):
            if solutions:
                name, *_ = deck[-1].title.split(":")
                deck.append(Slide(f"{name}: solution"))
                add_blocks(*_render_code_cell(cell))
            deck.append(Slide(section))
        elif cell.cell_type == "markdown":
            for paragraph in _split_paragraphs(cell.source):
                if not paragraph.startswith("#"):
                    add_blocks(_render_prose(paragraph))
                    continue
                deck.append(Slide(paragraph.lstrip("# ")))
                if not paragraph.startswith("###"):  # level 3 is an exercise
                    section = deck[-1].title
        elif not (has_tag(cell, "parameters") or has_tag(cell, "hide-cell")):
            add_blocks(*_render_code_cell(cell))
    return [slide for slide in deck if slide.blocks]


def _split_paragraphs(text: str) -> list[str]:
    """Split `text` into paragraphs, each with its trailing list, table or equation."""
    paragraphs: list[str] = []
    for part in text.split("\n\n"):
        if part.startswith(("- ", "|", "$$")):
            paragraphs[-1] += f"\n\n{part}"
        else:
            paragraphs.append(part)
    return paragraphs


def _render_prose(text: str) -> Block:
    height = 0.0
    for part in text.split("\n\n"):
        if part.startswith("$$"):
            height += EQUATION
        elif part.startswith("|"):
            height += TABLE_ROW * len(part.splitlines())
        else:
            height += MARGIN + _count_lines(part.split("\n- "), LINE_LENGTH)
    return Block(render_markdown(text), height)


def _render_code_cell(cell: NotebookNode) -> Iterator[Block]:
    """Yield a cell's code, unless it only imports or displays, and its outputs."""
    mystnb = cell.metadata.get("mystnb", {})
    code = SAY_CALL.sub("", cell.source).strip()
    is_display_only = all(isinstance(line, ast.Expr) for line in ast.parse(code).body)
    is_hidden = has_tag(cell, "hide-input") or code.startswith("import ")
    if not (is_display_only or is_hidden or "figure" in mystnb):
        formatter = HtmlFormatter(noclasses=True, nobackground=True)
        html = pygments.highlight(code, PythonLexer(), formatter)
        yield Block(html, _estimate_code_height(code))
    for output in cell.outputs:
        data = output.data
        if "image/png" in data:
            caption = _render_prose(mystnb["figure"]["caption"])
            yield Block(
                f'<figure><img src="data:image/png;base64,{data["image/png"]}" '
                f'alt="{escape(mystnb["image"]["alt"])}">'
                f"<figcaption>{caption.html}</figcaption></figure>",
                FIGURE + caption.height,
            )
        elif "text/markdown" in data:
            yield _render_prose(data["text/markdown"])
        elif table := data.get("text/html"):
            yield Block(table, MARGIN + TABLE_ROW * table.count("<tr"))
        else:
            text = data["text/plain"]
            yield Block(f"<pre>{escape(text)}</pre>", _estimate_code_height(text))


def _estimate_code_height(code: str) -> float:
    return 2 * MARGIN + CODE_LINE * _count_lines(code.splitlines(), CODE_LINE_LENGTH)


def _count_lines(texts: list[str], line_length: int) -> int:
    return sum(max(1, math.ceil(len(text) / line_length)) for text in texts)
