import pandas as pd
import pytest

import genepanel as gp


@pytest.fixture
def read(tmp_path):
    """Return `gp.read` for text, bytes or frames in place of files."""

    def write_file(name, content):
        if isinstance(content, pd.DataFrame | pd.Series):
            content = content.to_csv()
        if isinstance(content, str | bytes):
            content_bytes = content.encode() if isinstance(content, str) else content
            (tmp_path / name).write_bytes(content_bytes)
            return tmp_path / name
        return content

    def read(table, labels=None, *args, annotation=None, **options):
        files = write_file("table", table), write_file("sheet", labels)
        return gp.read(
            *files, *args, annotation=write_file("notes", annotation), **options
        )

    return read
