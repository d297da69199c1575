"""Give each page its computed title, and a `genepanel run` command."""

import nbformat
from nbformat.v4 import new_markdown_cell

from genepanel_book.pages import notebooks, rerun

BOX_TEMPLATE = """\
````{{container}} rerun
To run this page yourself, [install genepanel](/book/install.md) and copy this command.
Each `-p NAME VALUE` sets a parameter above; see [Run it again](/book/rerun.md).
```sh
{command}
```
````"""


def add_rerun_box(app, docname, source):
    pages = {f"notebooks/{page.name}": page for page in notebooks.list_pages()}
    if docname not in pages:
        return
    notebook = notebooks.apply_computed_title(nbformat.reads(source[0], 4))
    for index, cell in enumerate(notebook.cells):
        if "parameters" in cell.metadata.get("tags", []):
            command = rerun.format_command(pages[docname])
            box = new_markdown_cell(BOX_TEMPLATE.format(command=command))
            notebook.cells.insert(index + 1, box)
            source[0] = nbformat.writes(notebook)
            return


def setup(app):
    app.connect("source-read", add_rerun_box)
    return {"parallel_read_safe": True}
