"""Tests of non-ASCII names in a non-UTF-8 locale, as on Windows."""

import os
import subprocess
import sys

import pytest

import genepanel as gp

# One process runs them all. Any text that we open with no encoding is an error there.
SCRIPT = """
import sys, warnings
warnings.filterwarnings("error", category=EncodingWarning, module="genepanel")
from genepanel.app.cli import main
for command in sys.argv[1:]:
    assert not main(command.split(), standalone_mode=False)
"""
COMMANDS = [
    "inspect data.csv",
    "select data.csv --genes 2 --repeats 1 --permutations 19 --out results",
    "rule results",
    "predict results new.csv --target state --out calls",
    "adapt results new.csv --values log --class-proportions equal --out adapted.json",
]


@pytest.mark.slow
def test_cli_with_greek_names_in_non_utf8_locale_succeeds(tmp_path, cache):
    data = gp.simulate([24, 24], 3, 60, random_state=0)
    table = data.X.add_prefix("β").assign(state=data.y.map({"A": "ERα+", "B": "ERα-"}))
    table = table.rename(index="σ{}".format).rename_axis("sample")
    train_table = table.groupby("state").head(12)
    train_table.to_csv(tmp_path / "data.csv")
    table.drop(train_table.index).to_csv(tmp_path / "new.csv")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONIOENCODING": "cp1252"}
    result = subprocess.run(
        [sys.executable, "-X", "warn_default_encoding", "-c", SCRIPT, *COMMANDS],
        env=os.environ | locale | {"GENEPANEL_JOBS": "1"},
        cwd=tmp_path,
        capture_output=True,
    )
    assert result.returncode == 0, result.stderr.decode("cp1252")
    assert rb"12 of class ER\u03b1+" in result.stdout
    assert "ERα+".encode() in result.stdout  # predict's table is always UTF-8
    assert "ERα+" in (tmp_path / "results/report.html").read_text(encoding="utf-8")
