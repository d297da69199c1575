"""Build the HTML book from the committed notebooks."""

import subprocess
import sys
from pathlib import Path

from genepanel import InputError
from genepanel_book import paths


def build_book() -> Path:
    """Build every page, with warnings as errors, and return the index page's path."""
    if paths.CLONE is None:
        raise InputError("Building the book requires a repository clone, not a wheel.")
    command = [sys.executable, "-c", "from jupyter_book.cli.main import main; main()"]
    options = ["build", str(paths.CLONE), "-W", "--keep-going", "--all", "-q"]
    process = subprocess.run(
        command + options, capture_output=True, text=True, errors="replace"
    )
    if process.returncode:
        error_log = process.stderr.split("Traceback")[0].strip() or process.stderr
        raise InputError(f"jupyter-book build failed:\n{error_log}")
    return paths.CLONE / "_build" / "html" / "index.html"
