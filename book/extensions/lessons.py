"""Write each lesson's slides, and replace its download with the blank handout."""

from pathlib import Path

import nbformat

from genepanel_book.pages.course.handouts import make_handout
from genepanel_book.pages.course.lessons import get_file_stem, list_lessons
from genepanel_book.pages.course.slides import render_slides

NOTE = (
    '<a href="{stem}.slides.html">Open this lesson as slides</a>. The download button '
    "above gives it without the solutions, and with a check after each exercise."
)


def find_lessons(app):
    pages = {f"notebooks/{lesson}": lesson for lesson in list_lessons()}
    return {name: pages[name] for name in pages if name in app.env.found_docs}


def add_note(app, docname, source):
    if lesson := find_lessons(app).get(docname):
        notebook = nbformat.reads(source[0], 4)
        notebook.cells[0].source += f"\n\n{NOTE.format(stem=get_file_stem(lesson))}"
        source[0] = nbformat.writes(notebook)


def write_files(app, exception):
    if exception:
        return
    for name, lesson in find_lessons(app).items():
        download_path = Path(app.outdir, "_sources", f"{name}.ipynb")
        nbformat.write(make_handout(lesson, solutions=False, seed=0), download_path)
        html = render_slides(nbformat.read(app.env.doc2path(name), 4), solutions=False)
        Path(app.outdir, f"{name}.slides.html").write_text(html, encoding="utf-8")


def setup(app):
    app.connect("source-read", add_note)
    app.connect("build-finished", write_files)
    return {"parallel_read_safe": True}
