"""Execute the examples in the README and the book's Markdown pages."""

import re
import shlex
from base64 import b64encode

import nbformat
import pytest
from click.testing import CliRunner
from reference import get_cohorts_directory, get_samples_directory

import genepanel as gp
import genepanel_book
from genepanel.app.cli import main
from genepanel_book import paths
from genepanel_book.pages.notebooks import apply_computed_title
from genepanel_book.studies.published import load_published_values

FILES = [paths.CLONE / "README.md", *sorted((paths.CLONE / "book").glob("*.md"))]
PAGES = {file.name: file.read_text(encoding="utf-8") for file in FILES}
# These modify the clone and are tested separately; here they are only parsed.
MUTATING_COMMANDS = {"reproduce", "book"}


def extract_code_blocks(page, language):
    return "".join(re.findall(rf"(?s)```{language}\n(.*?)```", PAGES[page]))


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [page for page in PAGES if extract_code_blocks(page, "python")]
)
def test_docs_python_blocks_when_executed_do_not_raise(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    exec(extract_code_blocks(page, "python"), namespace)
    assert namespace["gp"] is gp


def run_commands(block):
    """Run a block's genepanel commands, and return the lines that they print."""
    output_lines = []
    for line in re.findall(r"(?m)^genepanel (.*)", block.replace("\\\n", "")):
        name, *arguments = shlex.split(line, comments=True)
        if name in MUTATING_COMMANDS:
            main.commands[name].make_context(name, arguments)
        else:
            result = CliRunner().invoke(
                main, [name, *arguments], catch_exceptions=False
            )
            assert result.exit_code == 0, result.output
            output_lines += result.output.splitlines()
    return output_lines


@pytest.mark.slow
@pytest.mark.parametrize(
    "page", [p for p in PAGES if "genepanel" in extract_code_blocks(p, "sh")]
)
def test_docs_commands_when_run_print_documented_output(
    page, tmp_path, monkeypatch, cache
):
    """A text block quotes whole lines, in order, from the commands just before it."""
    monkeypatch.chdir(tmp_path)
    if page == "guide.md":
        for file in [
            *get_samples_directory().iterdir(),
            *get_cohorts_directory().glob("aml_*"),
        ]:
            (tmp_path / file.name).symlink_to(file)
    if "mine.py" in PAGES[page]:  # its first block is the file that its commands name
        (tmp_path / "mine.py").write_text(
            extract_code_blocks(page, "python").split("import genepanel")[0]
        )
    output_lines = []
    for language, block in re.findall(r"(?s)```(sh|text)\n(.*?)```", PAGES[page]):
        if language == "sh":
            output_lines = run_commands(block)
            continue
        for line in block.splitlines():
            assert line in output_lines, "\n".join(output_lines)
            output_lines = output_lines[output_lines.index(line) + 1 :]


def test_docs_page_with_output_block_has_commands():
    pages_with_output = [page for page in PAGES if extract_code_blocks(page, "text")]
    assert "guide.md" in pages_with_output
    assert all(
        "genepanel" in extract_code_blocks(page, "sh") for page in pages_with_output
    )


def test_readme_for_each_glued_value_matches_index_page():
    glue_references = re.findall(r"glue:text}`\.\./(.*?)::(\w+):s`", PAGES["index.md"])
    readme = " ".join(PAGES["README.md"].split())
    assert len(glue_references) >= 3
    for file, key in glue_references:
        (text,) = [
            output.data["application/papermill.record/text/plain"].strip("'")
            for cell in nbformat.read(paths.CLONE / file, 4).cells
            for output in cell.get("outputs", [])
            if output.get("metadata", {}).get("scrapbook", {}).get("name") == key
        ]
        assert text in readme


def test_poster_as_committed_matches_audit_figure():
    audit_path = paths.NOTEBOOKS / "beyond" / "audit.ipynb"
    assert (
        b64encode(audit_path.with_suffix(".png").read_bytes())
        in audit_path.read_bytes()
    )


def test_api_page_for_each_public_name_has_entry():
    assert set(gp.__all__) <= set(re.findall(r":: genepanel\.(\w+)", PAGES["api.md"]))
    book_names = re.findall(r":: genepanel_book\.(\w+)", PAGES["api.md"])
    assert set(genepanel_book.__all__) == set(book_names)


def test_paper_index_for_each_table_links_its_page():
    sections = PAGES["paper_index.md"].split("\n## ")[1:]
    for paper, section in zip(("fnro", "mpac"), sections, strict=True):
        rows = dict(re.findall(r"(?m)^\| Table (\d+) .*?\]\(\.\./(.*?)\)", section))
        assert set(load_published_values(paper).table) - {"text"} <= set(rows)
        for table_number, link in rows.items():
            file, _, anchor = link.partition("#")
            notebook = apply_computed_title(nbformat.read(paths.CLONE / file, 4))
            title = notebook.cells[0].source
            assert anchor.startswith(f"table-{table_number}-") or title.startswith(
                f"# Table {table_number}:"
            ), link
