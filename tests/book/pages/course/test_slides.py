import nbformat
import pytest
from click.testing import CliRunner

from genepanel.app.cli import main
from genepanel_book.pages.course.lessons import get_file_stem, list_lessons
from genepanel_book.pages.course.slides import render_slides
from genepanel_book.pages.notebooks import Page

FIND_OVERFLOWING_SLIDES = """() => Reveal.getSlides().flatMap((slide, index) => {
    Reveal.slide(index);
    const {width, height} = Reveal.getConfig();
    const fits = slide.scrollHeight <= height && slide.scrollWidth <= width;
    return fits ? [] : [[index + 1, slide.scrollWidth, slide.scrollHeight]];
})"""


@pytest.fixture(scope="module")
def slides_directory(tmp_path_factory):
    slides_directory = tmp_path_factory.mktemp("slides")
    command = ["course", str(slides_directory), "--slides", "--solutions"]
    assert CliRunner().invoke(main, command).exit_code == 0
    return slides_directory


@pytest.mark.parametrize("lesson", list_lessons())
def test_render_slides_offline_browser_shows_no_overflow(
    lesson, slides_directory, phone
):
    phone.set_viewport_size({"width": 1280, "height": 720})
    phone.goto((slides_directory / f"{get_file_stem(lesson)}.html").as_uri())
    phone.locator(".reveal.ready").wait_for()
    assert "you can:" in phone.locator("section.present").inner_text()
    phone.keyboard.press("ArrowRight")
    assert phone.evaluate("Reveal.getIndices().h") == 1
    assert phone.evaluate(FIND_OVERFLOWING_SLIDES) == []
    text = phone.locator(".slides").text_content()
    assert "$" not in text
    notebook_json = Page(lesson, lesson).path.read_text(encoding="utf-8")
    assert phone.locator("figure img").count() == notebook_json.count('"image/png"')


def test_render_slides_solutions_option_controls_solution_cells():
    lesson = "course/6_noise"
    notebook = nbformat.read(Page(lesson, lesson).path, 4)
    assert "a coin toss" in render_slides(notebook, solutions=True)
    assert "a coin toss" not in render_slides(notebook, solutions=False)
