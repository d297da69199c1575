"""Test the built book in an offline browser with a phone-sized viewport."""

import re
import shutil
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlencode, urlsplit
from urllib.request import url2pathname

import pytest
import yaml

from genepanel_book import paths
from genepanel_book.pages import notebooks, rerun
from genepanel_book.pages.book import build_book

TOC = yaml.safe_load((paths.CLONE / "_toc.yml").read_text())
PAGES = [TOC["root"], *(c["file"] for part in TOC["parts"] for c in part["chapters"])]
REPOSITORY_URL = yaml.safe_load((paths.CLONE / "_config.yml").read_text())[
    "repository"
]["url"]
A4_VIEWPORT = {"width": 700, "height": 1000}  # A4 within its margins, in CSS pixels
FIND_OVERFLOWING_TABLES = """tables => tables
    .filter(table => table.getBoundingClientRect().right > innerWidth + 1)
    .map(table => table.innerText.slice(0, 80))"""


@pytest.fixture(scope="module")
def html_directory(browser):
    return build_book().parent


@pytest.mark.parametrize("name", PAGES)
def test_page_opened_offline_renders_with_valid_links(name, html_directory, phone):
    phone.goto((html_directory / f"{name}.html").as_uri())
    phone.evaluate("window.MathJax?.startup?.promise")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375
    assert phone.locator(".math:not(:has(mjx-container)), mjx-merror").count() == 0
    assert "$$" not in phone.locator("article").inner_text()
    for image in phone.locator("article img").all():
        assert len(image.get_attribute("alt").split()) > 5
        assert image.evaluate("i => i.closest('figure').querySelector('figcaption')")
        assert image.evaluate("i => i.naturalWidth") > 0

    links = phone.eval_on_selector_all("a[href]", "links => links.map(a => a.href)")
    downloads = [link for link in links if "_sources" in link]
    assert downloads[0].endswith(".ipynb" if "notebooks/" in name else ".md")
    for link in map(urlsplit, set(links)):
        if link.scheme == "file":
            target = Path(url2pathname(link.path)).read_bytes()
            anchor = f'id="{unquote(link.fragment)}"'.encode()
            assert not link.fragment or anchor in target, link
    assert bool(REPOSITORY_URL) == bool(
        phone.locator(".btn-source-repository-button").count()
    )
    assert REPOSITORY_URL or not re.search("mybinder|colab.research", " ".join(links))

    if phone.locator(".tag_parameters").count():
        box = phone.locator(".tag_parameters + .rerun")
        command = rerun.format_command(notebooks.find_page(name))
        assert box.locator("pre").inner_text().strip() == command
        assert box.locator("a[href$='book/rerun.html']").count() == 1

    phone.set_viewport_size(A4_VIEWPORT)
    phone.emulate_media(media="print")
    assert phone.eval_on_selector_all("article table", FIND_OVERFLOWING_TABLES) == []


@pytest.mark.parametrize("name", ["mpac/pairs", "mpac/claims", "fnro/accuracy"])
def test_table_scrolled_keeps_row_labels_visible(name, html_directory, phone):
    phone.goto((html_directory / f"notebooks/{name}.html").as_uri())
    frame = phone.locator(".too-wide").first
    frame.evaluate("frame => frame.scrollLeft = frame.scrollWidth")
    assert frame.evaluate("frame => frame.scrollLeft") > 50
    row, right_edge = frame.locator("tbody tr").first, 0
    for cell in [*row.locator("th").all(), row.locator("td").last]:
        box = cell.bounding_box()
        assert (
            box["x"] >= right_edge - 1
        )  # visible, and not overlapping the previous cell
        right_edge = box["x"] + box["width"]
    assert right_edge <= 375


def test_verdict_cells_with_different_values_have_distinct_colours(
    html_directory, phone
):
    phone.goto((html_directory / "notebooks/fnro/accuracy_srbct.html").as_uri())
    get_colour = "cell => getComputedStyle(cell).backgroundColor"
    texts = ["same", "close", "higher", "lower", "100.00"]
    cells = [phone.get_by_role("cell", name=text, exact=True).first for text in texts]
    assert len({cell.evaluate(get_colour) for cell in cells}) == len(texts)


def test_long_page_on_desktop_shows_contents(html_directory, phone):
    phone.set_viewport_size({"width": 1366, "height": 768})
    phone.goto((html_directory / "notebooks/mpac/pairs.html").as_uri())
    assert phone.locator(".bd-sidebar-secondary a", has_text="Table 9").is_visible()
    assert phone.eval_on_selector_all("article table", FIND_OVERFLOWING_TABLES) == []


@pytest.mark.parametrize("name", ["install", "api"])
def test_copy_button_on_console_block_omits_prompts(name, html_directory, phone):
    phone.goto((html_directory / f"book/{name}.html").as_uri())
    phone.evaluate(
        "document.addEventListener('copy', event => window.copied = event.target.value)"
    )
    block = phone.locator("div.highlight:has(.gp)").last
    first_line = block.locator("pre").inner_text().splitlines()[0].split(" ", 1)[1]
    block.locator(".copybtn").dispatch_event("click")
    copied_text = phone.evaluate("window.copied")
    assert copied_text.startswith(first_line)
    assert not re.search(r"(?m)^(\$|>>>)", copied_text)


@pytest.mark.parametrize("file", ["notebooks/fnro/accuracy.ipynb", "book/rerun.md"])
def test_download_from_disk_matches_source(file, html_directory, phone):
    phone.goto((html_directory / file).with_suffix(".html").as_uri())
    phone.get_by_label("Download this page").click()
    with phone.expect_download() as download:
        phone.locator(".btn-download-source-button").click()
    assert download.value.suggested_filename == Path(file).name
    assert download.value.path().read_bytes() == (paths.CLONE / file).read_bytes()


def test_lesson_page_in_built_book_links_handout_and_slides(html_directory, phone):
    phone.goto((html_directory / "notebooks/course/6_noise.html").as_uri())
    phone.get_by_label("Download this page").click()
    with phone.expect_download() as download:
        phone.locator(".btn-download-source-button").click()
    text = download.value.path().read_text(encoding="utf-8")
    assert "on_new_patients = ..." in text and "check(1)" in text
    assert "a coin toss" not in text
    phone.keyboard.press("Escape")
    phone.get_by_text("Open this lesson as slides").click()
    phone.locator(".reveal.ready").wait_for()


def search_book(query, html_directory, phone):
    """Return the URL and excerpt of each search result for `query`."""
    phone.goto(
        (html_directory / "search.html").as_uri() + "?" + urlencode({"q": query})
    )
    phone.get_by_text("Passages found").wait_for()
    return phone.eval_on_selector_all(
        "#search-results li",
        "items => items.map(item => [item.firstChild.href, item.lastChild.innerText])",
    )


@pytest.mark.parametrize(
    ("query", "expected_urls"),
    [
        ("held out", ["glossary.html#term-Held-out-accuracy"]),
        ("Table 5", ["accuracy_lung_michigan.html#", "pairs.html#table-5-"]),
        ("rerun", ["book/rerun.html#"]),
        ("installing", ["book/install.html#"]),
        ("convergence", ["crossover.html#convergence", "crossover.html#convergence"]),
        ("PanelSelector", ["api.html#genepanel.PanelSelector"]),
    ],
)
def test_search_with_common_query_ranks_expected_page_first(
    query, expected_urls, html_directory, phone
):
    top_results = search_book(query, html_directory, phone)[: len(expected_urls)]
    for expected_url, (url, excerpt) in zip(
        expected_urls, sorted(top_results), strict=True
    ):
        assert expected_url in url
        assert len(excerpt.split()) > 5


@pytest.mark.parametrize("query", ["<img src=x onerror=alert(1)>", "(", "zzzz"])
def test_search_unmatched_query_returns_nothing(query, html_directory, phone):
    assert search_book(query, html_directory, phone) == []


def test_site_search_with_glossary_term_links_lesson_and_glossary(
    html_directory, phone
):
    phone.goto((html_directory / "search.html").as_uri() + "?q=redundancy")
    phone.locator("#search-results a[href*='2_filters']").first.wait_for()
    assert phone.locator("#search-results a[href*='glossary']").count()


def test_solution_cell_when_clicked_expands(html_directory, phone):
    phone.goto((html_directory / "notebooks/course/6_noise.html").as_uri())
    answer = phone.locator("p", has_text="a coin toss")
    assert not answer.is_visible()
    phone.get_by_text("Show solution").first.click()
    assert answer.is_visible()


@pytest.mark.slow
def test_book_with_repository_url_has_launch_buttons(tmp_path):
    config = (paths.CLONE / "_config.yml").read_text()
    url_setting = 'url: "https://github.com/owner/name"'
    (tmp_path / "_config.yml").write_text(re.sub('url: ".*"', url_setting, config))
    chapters = "chapters: [{file: book/install}]"
    (tmp_path / "_toc.yml").write_text("format: jb-book\nroot: lesson\n" + chapters)
    shutil.copytree(paths.CLONE / "book", tmp_path / "book")
    shutil.copy(paths.NOTEBOOKS / "course/6_noise.ipynb", tmp_path / "lesson.ipynb")
    main = "from jupyter_book.cli.main import main; main()"
    subprocess.run([sys.executable, "-c", main, "build", tmp_path, "-q"], check=True)
    page = (tmp_path / "_build/html/lesson.html").read_text(encoding="utf-8")
    assert "mybinder.org/v2/gh/owner/name/main?urlpath=lab/tree/lesson.ipynb" in page
    assert "colab.research.google.com/github/owner/name/blob/main/lesson.ipynb" in page
    assert "genepanel[pages] @ git+https://github.com/owner/name" in page
    install_page = (tmp_path / "_build/html/book/install.html").read_text(
        encoding="utf-8"
    )
    assert "REPOSITORY_ADDRESS" not in install_page
