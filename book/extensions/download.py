"""Make the download button work when the book is opened from a file: URL.

Browsers then display linked files as text and let a page load only scripts, so each
source is also written as a script that passes its contents to download.js.
"""

import json
from pathlib import Path


def write_source_scripts(app, exception):
    if exception:
        return
    for file in sorted(Path(app.outdir, "_sources").rglob("*")):
        if file.suffix in (".ipynb", ".md"):
            arguments = json.dumps([file.name, file.read_text(encoding="utf-8")])
            script_path = file.with_name(f"{file.name}.js")
            script_path.write_text(f"saveFile(...{arguments});", encoding="utf-8")


def setup(app):
    app.add_js_file("download.js", loading_method="defer")
    app.connect(
        "build-finished", write_source_scripts, priority=900
    )  # once sources are final
    return {"parallel_read_safe": True}
