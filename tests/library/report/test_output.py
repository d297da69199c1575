from pathlib import Path

import pytest

from genepanel.report.output import OutputDirectory


def test_write_files_with_file_at_subdirectory_path_raises_and_keeps_files(tmp_path):
    (tmp_path / "figures").write_text("mine")
    (tmp_path / "report.html").write_text("old")
    texts = {"report.html": "new", "figures/roc.svg": "new"}
    with pytest.raises(ValueError, match="is a file"):
        OutputDirectory(tmp_path, list(texts), overwrite=True).write_files(texts, [])
    assert [file.read_text() for file in sorted(tmp_path.iterdir())] == ["mine", "old"]


@pytest.mark.parametrize("rename_count", [0, 1])
def test_write_files_on_interrupt_keeps_every_file(tmp_path, monkeypatch, rename_count):
    names = ["genes.csv", "panel.json", "stale.csv"]
    for name in names:
        (tmp_path / name).write_text("old")
    directory, renamed_paths = OutputDirectory(tmp_path, names, overwrite=True), []
    texts = dict.fromkeys(names[:2], "new")

    replace = Path.replace

    def replace_or_interrupt(source, target):
        if len(renamed_paths) == rename_count:
            raise KeyboardInterrupt
        renamed_paths.append(replace(source, target))

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", replace_or_interrupt)
        directory.write_files(texts, [])
    assert sorted(file.name for file in tmp_path.iterdir()) == names
    directory.write_files(texts, [])
    assert {file.name: file.read_text() for file in tmp_path.iterdir()} == texts
