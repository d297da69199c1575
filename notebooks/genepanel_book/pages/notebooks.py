"""List, look up and execute the book's notebooks."""

import hashlib
import os
import re
import shlex
import sys
from base64 import b64decode
from copy import deepcopy
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import nbformat
import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager
from nbclient.exceptions import DeadKernelError
from nbformat import NotebookNode
from traitlets.config import Config

from genepanel import InputError
from genepanel._utils import validation
from genepanel_book import paths
from genepanel_book.pages import sources
from genepanel_book.pages.kernel import TITLE_METADATA_KEY
from genepanel_book.runs import TERMINAL_VARIABLE
from genepanel_book.studies import fnro

ACCURACY_SOURCE = "fnro/accuracy"  # generates Tables 2 to 7, one per dataset
FOLDED_TAGS = ["hide-input", "hide-cell", "remove-input", "remove-cell"]
HASH_METADATA_KEY = "genepanel_cells_hash"


@dataclass(frozen=True)
class Page:
    """A page of the book: a source notebook, optionally with overridden parameters."""

    name: str
    source: str
    introduction: str | None = None  # overrides the source's introduction
    parameters: dict[str, Any] = field(default_factory=dict)

    @property
    def path(self) -> Path:
        return paths.find_root(self.name) / f"{self.name}.ipynb"

    def build_notebook(self) -> NotebookNode:
        """Return the unexecuted notebook. A variant omits cells tagged "once"."""
        notebook = sources.read_source(self.source)
        if self.introduction:
            heading, _ = notebook.cells[0].source.split("\n\n", 1)
            notebook.cells[0].source = f"{heading}\n\n{self.introduction}"
        if not self.parameters:
            return notebook
        notebook.cells = [c for c in notebook.cells if not sources.has_tag(c, "once")]
        return sources.set_parameters(notebook, self.parameters, "this page's own")


def list_pages() -> list[Page]:
    """Return every page: one per source, and one per dataset for Tables 2 to 7."""
    names = sources.list_sources()
    introduction = "The protocol and columns are as in [Table 2](accuracy.ipynb)."
    variants = [
        Page(
            f"{ACCURACY_SOURCE}_{key}", ACCURACY_SOURCE, introduction, {"dataset": key}
        )
        for key in fnro.DATASETS[1:]  # the first is the source's default
    ]
    return [Page(name, name) for name in names] + variants


def list_study_pages(study_name: str) -> list[Page]:
    """Return the pages of a study, which may be outside the book."""
    if paths.find_root(study_name) != paths.NOTEBOOKS:
        return [Page(name, name) for name in sources.list_sources(study_name)]
    return [page for page in list_pages() if study_name in page.name.split("/")]


def find_page(name_or_url: str) -> Page:
    """Return the page identified by a name, a file path, a URL or its study's name.

    >>> find_page("https://example.org/notebooks/fnro/accuracy_srbct.html#top").name
    'fnro/accuracy_srbct'
    >>> find_page("pairs").name
    'mpac/pairs'
    """
    path = re.sub(r"\.(html|ipynb|py)([#?].*)?$", "", name_or_url.replace("\\", "/"))
    if Path(path).is_absolute() and Path(path).is_relative_to(Path.cwd()):
        path = Path(path).relative_to(Path.cwd()).as_posix()
    name = path.rpartition("notebooks/")[2].removeprefix("./").removesuffix("/")
    study_pages = list_study_pages(name.partition("/")[0])
    pages_by_name = {page.name: page for page in [*list_pages(), *study_pages]}
    matches = [key for key in pages_by_name if name in (key, *key.split("/"))]
    if len(matches) == 1:
        return pages_by_name[matches[0]]
    validation.check_choice("NOTEBOOK", name, matches or sorted(pages_by_name))
    return pages_by_name[name]


class CurrentPythonKernelManager(AsyncKernelManager):
    """Start a kernel in `sys.executable`, ignoring the registered kernel specs."""

    def _kernel_spec_manager_default(self) -> KernelSpecManager:
        # With empty kernel_dirs, "python3" is ipykernel in sys.executable.
        return KernelSpecManager(kernel_dirs=[])

    async def start_kernel(self, **options: Any) -> None:  # type: ignore[override]
        environment = os.environ | {TERMINAL_VARIABLE: "1"}
        await super().start_kernel(**options | {"env": environment})


def execute_notebook(notebook: NotebookNode) -> NotebookNode:
    """Execute `notebook` with papermill, and strip its nondeterministic metadata."""
    try:
        result = papermill.execute_notebook(
            notebook,
            None,
            kernel_manager_class=CurrentPythonKernelManager,
            progress_bar=False,
            stderr_file=sys.stderr,  # progress goes to the terminal, not to the page
            coalesce_streams=True,
            record_timing=False,
            extra_arguments=["--log-level=CRITICAL"],  # suppress shutdown warnings
            config=Config(KernelManager={"transport_encryption": "auto"}),
        )
    except papermill.PapermillExecutionError as error:
        raise InputError(f"Notebook execution failed: {error.evalue}") from None
    except DeadKernelError:
        raise InputError("Notebook kernel died; it may be out of memory.") from None
    return normalise_notebook(result)


def normalise_notebook(notebook: NotebookNode) -> NotebookNode:
    """Strip nondeterministic metadata, and fold in JupyterLab what the book hides."""
    notebook.metadata = {
        "kernelspec": notebook.metadata.kernelspec,
        "language_info": {"name": "python", "pygments_lexer": "ipython3"},
    }
    for index, cell in enumerate(notebook.cells):
        cell.id = f"cell-{index}"
        cell.metadata = {
            key: cell.metadata[key]
            for key in ("tags", "mystnb")
            if cell.metadata.get(key)
        }
        if cell.cell_type == "code":
            cell.outputs = [out for out in cell.outputs if out.get("name") != "stderr"]
            if any(sources.has_tag(cell, tag) for tag in FOLDED_TAGS):
                cell.metadata["jupyter"] = {"source_hidden": True}
    return notebook


def apply_computed_title(notebook: NotebookNode) -> NotebookNode:
    """Return a copy for display, with the title of `check_parameters` at the top.

    A kernel cannot edit a Markdown cell, so the title that it computes is an output.
    """
    notebook = deepcopy(notebook)
    first_cell = notebook.cells[0]
    for cell in notebook.cells:
        for output in list(cell.get("outputs", [])):
            title = output.get("metadata", {}).get(TITLE_METADATA_KEY)
            if title and first_cell.cell_type == "markdown":
                _, _, introduction = first_cell.source.partition("\n")
                first_cell.source = f"{output.data['text/markdown']}\n{introduction}"
                notebook.metadata[TITLE_METADATA_KEY] = title
                cell.outputs.remove(output)
    notebook.cells = [
        cell
        for cell in notebook.cells
        if cell.get("outputs") or not sources.has_tag(cell, "remove-input")
    ]
    return notebook


def _hash_cells(notebook: NotebookNode) -> str:
    """Return a hash of the cells' sources, other than the parameters."""
    cells = [cell for cell in notebook.cells if not sources.has_tag(cell, "parameters")]
    code = "\0".join(cell.source.strip() for cell in cells if cell.source.strip())
    return hashlib.sha256(code.encode()).hexdigest()[:16]


def write_page(page: Page, notebook: NotebookNode) -> None:
    """Write `notebook` to `page.path`; for a study, record what was generated."""
    notebook = normalise_notebook(notebook)
    if page.path.with_name(paths.PROTOCOL_FILE).is_file():
        notebook.metadata[HASH_METADATA_KEY] = _hash_cells(notebook)
    nbformat.write(notebook, page.path)


def check_notebook_unedited(page: Page) -> None:
    """Raise InputError if a study's .ipynb has edits that its .py source lacks."""
    if not page.path.is_file():
        return
    notebook = nbformat.read(page.path, 4)
    if (generated_hash := notebook.metadata.get(HASH_METADATA_KEY)) is None:
        return
    if _hash_cells(notebook) not in (
        generated_hash,
        _hash_cells(page.build_notebook()),
    ):
        quoted_path = shlex.quote(os.path.relpath(page.path))
        raise InputError(
            f"{page.path} has edits that its source, {page.path.stem}.py, lacks. To "
            f"keep them, replace the source: jupytext --to py:percent {quoted_path}\n"
            f"To discard them, delete {page.path.name}."
        )


def refresh_page(page: Page) -> None:
    """Re-execute `page` and overwrite its committed notebook."""
    notebook = execute_notebook(page.build_notebook())
    write_page(page, notebook)
    for cell in notebook.cells:
        if sources.has_tag(cell, "poster"):  # the README shows it too
            png_bytes = b64decode(cell.outputs[0].data["image/png"])
            page.path.with_suffix(".png").write_bytes(png_bytes)
