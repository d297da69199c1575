import shutil
import subprocess
from dataclasses import replace
from xml.etree import ElementTree

import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from scipy import stats
from sklearn.base import clone
from sklearn.model_selection import KFold
from sklearn.naive_bayes import GaussianNB

import genepanel as gp
from genepanel.app.cli import main
from genepanel.report.comparison import tables
from genepanel.report.comparison.writer import render_methods
from genepanel.search import Optimiser

DATA = gp.simulate([12, 12], 1.0, 50, random_state=0)
FAST_OPTIONS = {"budget": 30, "population": 6, "pool_size": 10, "store": False}
NAMES = ["=<b>$a_1$</b>", r"[\input{x}] 5% & #^~", "_ERα é 中"]


class FailingOptimiser(Optimiser):
    def step(self, t):
        raise ValueError("<i>oops</i>")


def compile_latex(directory):
    command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "all.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, text=True)
    assert process.returncode == 0, process.stdout
    return process.stdout


@pytest.fixture(scope="module")
def comparison(tmp_path_factory):
    optimisers = dict(zip(NAMES, ["pso", "gwo", "local"], strict=True)) | {
        "Broken": FailingOptimiser
    }
    data = {NAMES[0]: DATA, "*second": gp.simulate([12, 12], 0.5, 50, random_state=1)}
    result = gp.compare(optimisers, data, n_runs=5, **FAST_OPTIONS)
    return result, result.write(tmp_path_factory.mktemp("study")).parent


def test_write_with_finished_runs_matches_fitness_table_to_runs_csv(comparison):
    _, directory = comparison
    runs = pd.read_csv(directory / "runs.csv").query("dataset == '*second'")
    fitness = runs.dropna(subset="fitness").groupby("optimiser", sort=False).fitness
    page = BeautifulSoup((directory / "report.html").read_bytes(), "html.parser")
    rows = [
        [float(td.text) for td in row("td")] for row in page.select("#fitness tr")[-3:]
    ]
    for row, statistic in zip(rows, ["mean", "std", "min"], strict=True):
        assert row == pytest.approx(fitness.agg(statistic).tolist(), abs=6e-6)
    bold_cells = {float(cell.text) for cell in page.select("#fitness tr")[-3]("strong")}
    assert bold_cells == {min(rows[0])}
    assert "no test can be significant: give at least n_runs=8" in page.blockquote.text


def test_friedman_with_two_datasets_matches_scipy_p_value(comparison):
    result, _ = comparison
    means = result.runs.pivot_table("fitness", "optimiser", "dataset").round(10)
    expected = stats.friedmanchisquare(*means.to_numpy()).pvalue
    assert result.friedman().p_value == pytest.approx(expected)


def test_write_with_special_characters_escapes_every_format(comparison):
    _, directory = comparison
    page = BeautifulSoup((directory / "report.html").read_bytes(), "html.parser")
    assert not page.select("b, i")
    assert set(NAMES) <= {cell.text for cell in page.select("#ranks th")}
    assert "<i>oops</i>" in page.select_one("#troubles").text
    assert pd.read_csv(directory / "runs.csv").optimiser[0] == "'" + NAMES[0]
    figures = list(directory.glob("figures/*.svg"))
    assert len(figures) == 4
    for figure in figures:
        assert set(NAMES) <= set(ElementTree.parse(figure).getroot().itertext())
    assert (
        r"{[}{\textbackslash}input\{x\}{]} 5\%"
        in (directory / "tables/ranks.tex").read_text()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_latex_report_when_compiled_has_no_oversized_floats(comparison):
    _, directory = comparison
    assert "Float too large" not in compile_latex(directory / "tables")


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")
def test_escape_latex_with_any_character_compiles_without_extra_packages(tmp_path):
    text = " ".join(map(chr, [*range(0x600), *range(0x1E00, 0x2300)]))
    document = tables.render_latex_files({}, text)["tables/all.tex"]
    (tmp_path / "all.tex").write_text(document, encoding="ascii")
    compile_latex(tmp_path)


def test_render_latex_files_with_large_table_splits_and_keeps_all_cells():
    cells = pd.DataFrame([[f"r{r}c{c}." for c in range(10)] for r in range(40)])
    table = tables.Table("Big", cells.rename(columns=str))
    text = tables.render_latex_files({"big_one": table}, "")["tables/big_one.tex"]
    assert text.count(r"\label{tab:big_one}") == 1 and text.count("Continued") == 3
    assert text.count(r"\begin{table}") == 4
    assert all(text.count(cell) == 1 for cell in cells.to_numpy().ravel())


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"transfer": "s1"}, "the transfer function S1 of its coordinate"),
        ({"n_genes": 2}, "the 2 genes of largest coordinate"),
        (
            {"evaluator": "svm", "C": 2.0, "scale": True, "cv": None},
            "a linear SVM (C = 2) on z-scored genes, in leave-one-out",
        ),
        (
            {"evaluator": GaussianNB(), "scale": False, "cv": KFold(3)},
            "GaussianNB() on unscaled genes, in the folds of KFold(n_splits=3,",
        ),
    ],
)
def test_render_methods_with_changed_settings_describes_settings(
    comparison, settings, expected
):
    result, _ = comparison
    protocol = clone(result.protocol).set_params(**settings)
    assert expected in render_methods(replace(result, protocol=protocol))


def test_write_with_existing_report_raises(comparison):
    result, directory = comparison
    with pytest.raises(ValueError, match="overwrite=True"):
        result.write(directory)


def test_write_when_only_baseline_finishes_creates_report(tmp_path):
    result = gp.compare(FailingOptimiser, DATA, n_runs=1, **FAST_OPTIONS)
    assert "nothing to compare" in result.write(tmp_path).read_text(encoding="utf-8")
    assert "FailingOptimiser failed" in repr(result)


def test_compare_command_on_file_matches_python_api(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = replace(DATA, X=DATA.X.round(4))
    data.X.assign(state=data.y).to_csv("my.csv", index=False)
    command = "compare --optimiser pso+crossover --data my.csv --runs 2 --budget 30"
    command += " --population 6 --pool-size 10 --genes 2 --held-out-repeats 0 --out out"
    outcome = CliRunner().invoke(main, command.split())
    assert outcome.exit_code == 0, outcome.output
    assert "give at least --runs 6" in outcome.output
    expected = gp.compare(
        "pso+crossover",
        "my.csv",
        n_runs=2,
        n_genes=2,
        held_out_repeats=0,
        **FAST_OPTIONS,
    )
    runs = pd.read_csv("out/runs.csv")
    assert runs.fitness.tolist() == pytest.approx(expected.runs.fitness.tolist())
    assert set(runs.dataset) == {"my.csv"}
    assert "--overwrite" in CliRunner().invoke(main, command.split()).output


@pytest.mark.parametrize(
    ("option", "message"),
    [
        ("--classes 1,4", "--classes can apply to a file"),
        ("--no-counts", "--no-counts can apply to a file"),
        ("--genes 5-10", "must be an integer"),
    ],
)
def test_compare_command_with_inapplicable_option_reports_error(option, message):
    command = f"compare --optimiser pso --data srbct {option}"
    outcome = CliRunner().invoke(main, command.split())
    assert outcome.exit_code == 1 and message in outcome.output
