"""Write the full-text search index that search.js queries, one entry per passage.

Sphinx's index records only each page's words. It cannot match phrases, skips numbers,
and fetches excerpts, which browsers block for file: URLs.
"""

import json
from pathlib import Path

from bs4 import BeautifulSoup, SoupStrainer

PASSAGE_SELECTOR = "section[id], dl.glossary > dt[id], dl.py > dt[id]"
# Collapsed content, non-text elements and boilerplate.
EXCLUDED_SELECTOR = (
    "details, script, style, .headerlink, .math, .rerun, .toctree-wrapper"
)


def get_text(element):
    return " ".join(element.get_text().split())


def extract_passages(html, page_url):
    """Return a page's sections, glossary terms and documented names, in order."""
    soup = BeautifulSoup(html, "html.parser", parse_only=SoupStrainer("article"))
    for element in soup.select(EXCLUDED_SELECTOR):
        element.extract()
    title, passages = get_text(soup.h1), []
    # Reverse order extracts a nested passage before its parent is read.
    for element in reversed(soup.select(PASSAGE_SELECTOR)):
        if element.name == "section":
            heading = get_text(element.select_one("h1, h2, h3, h4, h5").extract())
            body = element
        else:  # a signature is long, and its id is the name alone
            is_signature = "sig" in element.get("class", [])
            heading = element["id"] if is_signature else get_text(element)
            body = element.find_next_sibling("dd")
            element.extract()
        passages.append(
            {
                "address": f"{page_url}#{element['id']}",
                "page": title,
                "heading": heading,
                "text": get_text(body.extract()),
            }
        )
    return passages[::-1]


def write_passages(app, exception):
    if exception:
        return
    search_index = []
    for name in sorted(app.env.found_docs):
        html = Path(app.outdir, f"{name}.html").read_text(encoding="utf-8")
        first_passage, *other_passages = extract_passages(html, f"{name}.html")
        # A page's front matter may list comma-separated keywords.
        first_passage["keywords"] = app.env.metadata[name].get("keywords", "")
        search_index += [first_passage, *other_passages]
    script = f"const PASSAGES = {json.dumps(search_index)};"
    Path(app.outdir, "_static", "passages.js").write_text(script, encoding="utf-8")


def add_scripts(app, page_name, template, context, doctree):
    if page_name == "search":
        app.add_js_file("passages.js", loading_method="defer")
        app.add_js_file("search.js", loading_method="defer")


def setup(app):
    app.connect("html-page-context", add_scripts)
    app.connect("build-finished", write_passages)
    return {"parallel_read_safe": True}
