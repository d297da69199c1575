import re
from dataclasses import replace
from functools import cache

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from sklearn.calibration import calibration_curve

import genepanel as gp
from genepanel.app.selection.methods import METHODS
from genepanel.app.selection.verdict import Verdict
from genepanel.datasets.benchmarks import load_gene_descriptions
from genepanel.report.selection import figures, tables, writer
from genepanel.report.selection.writer import PROBE_PATTERN, render_methods

A4_TEXT_WIDTH = 673  # pixels, within the page's margins
FAST_OPTIONS = {"n_repeats": 2, "n_permutations": 19}


@cache
def select_two_classes():
    data = gp.simulate([20, 25], effect=2.5, n_genes=100)
    data.y[0] = "B"  # always misclassified
    metadata = pd.DataFrame({"age": np.arange(45) % 7 + 60}).astype(str)
    return gp.select(
        replace(data, about=metadata),
        ["panel", "top_f"],
        3,
        covariates=["age"],
        positive="A",
        sensitivity=0.8,
        **FAST_OPTIONS,
    )


def select_ten_classes():
    data = gp.simulate([5] * 10, effect=4)
    X = data.X.add_prefix("ENSG00000123456_")
    data = gp.Dataset(X, data.y + " cholangiocarcinoma, poorly differentiated")
    return gp.select(data, n_genes=30, n_repeats=1, n_permutations=0)


def write_and_parse_report(selection, directory):
    text = gp.write_results(selection, directory).read_text("utf-8")
    return BeautifulSoup(text, "html.parser")


@pytest.mark.slow
@pytest.mark.parametrize(
    "evidence", ["clear", "weak", "untested", "none", "confounded"]
)
def test_write_results_for_each_verdict_shows_only_supported_claims(evidence, tmp_path):
    selection = select_two_classes()
    outcomes = [
        replace(o, verdict=Verdict(evidence, "So.")) for o in selection.outcomes
    ]
    page = write_and_parse_report(replace(selection, outcomes=outcomes), tmp_path)
    for advice in "publish this one", "without error", "may be mislabelled":
        assert advice not in page.text or evidence == "clear"
    assert ("publish this one" in page.text) == (evidence == "clear")
    is_reportable = evidence not in ("none", "confounded")
    for claim in "(sensitivity)", "PPV", "finds at least", "The genes add", "lead":
        assert (
            claim in page.text.replace("leader", "").replace("leading", "")
        ) == is_reportable
    assert (outcomes[0].panel.genes[0] in page.find(id="summary").text) == is_reportable

    files = {f.relative_to(tmp_path).as_posix() for f in tmp_path.rglob("*.*")}
    links = {a["href"] for a in page.select("a") if a["href"][0] != "#"}
    assert links == files - {"report.html"}
    assert len(page.select("img")) == len(list(tmp_path.glob("figures/*.svg")))


def test_build_tables_with_two_classes_matches_held_out_scores():
    selection = select_two_classes()
    report_tables = tables.build_tables(selection)
    scores = report_tables["held_out_scores"]
    observed_values, y_predicted = calibration_curve(
        scores["class"] == "A", scores["score of A"], n_bins=5, strategy="uniform"
    )
    assert report_tables["calibration"].observed.tolist() == pytest.approx(
        observed_values
    )
    assert report_tables["calibration"].predicted.tolist() == pytest.approx(y_predicted)
    assert report_tables["missed"].loc[0].tolist() == ["B", 2, "A"]
    record = writer.to_record(selection)
    assert report_tables["by_class"].sensitivity["A"] == record["sensitivity"]
    assert record["auc_interval"][0] < record["auc"] <= record["auc_interval"][1]


@pytest.mark.slow
def test_write_results_with_unknown_positive_class_reports_each_recall(tmp_path):
    data = gp.simulate([20, 30], effect=1.5, n_genes=100)
    selection = gp.select(data, n_genes=3, n_repeats=1, n_permutations=0)
    is_correct = selection.outcomes[0].assessment.calls[0] == data.y
    expected = is_correct.groupby(data.y).mean().to_dict()
    assert expected["A"] != expected["B"]

    page = write_and_parse_report(selection, tmp_path)
    for name, recall in expected.items():
        assert f"{name} {recall:.0%}" in writer.format_summary(selection)
        assert re.search(rf"{recall:.0%} \([^)]*\) of the {name} samples", page.text)
    assert "counts as positive" not in page.text
    by_class = pd.read_csv(tmp_path / "by_class.csv", index_col=0)
    assert by_class.sensitivity.to_dict() == pytest.approx(expected)
    record = writer.to_record(selection)
    assert record["recall"] == pytest.approx(expected)
    assert record["positive_is_assumed"] and record["positive"] == "B"
    assert record["sensitivity"] == pytest.approx(expected["B"])
    assert not writer.to_record(select_two_classes())["positive_is_assumed"]


@pytest.mark.parametrize("known_positive", [None, 0, 1])
def test_plot_genes_with_any_positive_class_matches_legend_to_points(known_positive):
    selection = replace(select_two_classes(), known_positive=known_positive)
    figure = figures.get_figure_factories(selection)["genes"]()
    names = [text.get_text() for text in figure.legends[0].texts]
    sample_counts = [len(line.get_xdata()) / 3 for line in figure.axes[0].lines]
    assert dict(zip(names, sample_counts, strict=True)) == {"A": 19, "B": 26}


def test_describe_best_method_with_large_gain_reports_significance():
    selection = select_two_classes()
    assert "beyond chance" not in writer.describe_best_method(selection)
    noise = gp.simulate([19, 26], n_genes=100)
    weak_outcome = gp.select(noise, "top_f", n_repeats=2, n_permutations=0).outcomes[0]
    y_pred = np.zeros_like(weak_outcome.assessment.predictions.y_pred)
    predictions = replace(weak_outcome.assessment.predictions, y_pred=y_pred)
    weak_outcome = replace(
        weak_outcome,
        assessment=replace(weak_outcome.assessment, predictions=predictions),
    )
    assert writer.describe_best_method(
        replace(selection, outcomes=[weak_outcome, selection.outcomes[0]])
    ) == ("PanelSelector leads. The lead over Top F-score is beyond chance.")


def test_render_methods_with_optional_steps_describes_each_step(tmp_path):
    text = render_methods(select_two_classes())
    for part in (
        "discriminant",
        "Top F-score",
        "Bonferroni",
        "sensitivity of 80%",
        "age",
    ):
        assert part in text
    assert "stopped" not in text

    noise = gp.simulate([8, 8, 2], n_genes=100, replicates=2)
    table = noise.X.assign(state=noise.y, patient=noise.groups, plate=noise.groups % 2)
    table.to_csv(tmp_path / "noise.csv", index=False)
    data = gp.read(
        tmp_path / "noise.csv", target="state", classes=["A", "B"], batch="plate"
    )
    selection = gp.select(data, n_genes=2, n_repeats=1, n_permutations=999)
    text = render_methods(selection)
    for part in "excluded: C (4)", "16 groups", "batches (plate)", "short of the 999":
        assert part in text
    assert "SHA" not in text
    # Only a reportable verdict lists the misclassified samples.
    outcome = replace(selection.outcomes[0], verdict=Verdict("weak", "So."))
    page = write_and_parse_report(
        replace(selection, outcomes=[outcome]), tmp_path / "report"
    )
    assert "counted in the file's order, from 1." in page.text


def test_render_methods_with_size_range_states_range():
    data = gp.simulate([10, 10], n_genes=100)
    for size in "2-4", 3, "auto":
        selection = gp.select(data, n_genes=size, n_repeats=1, n_permutations=0)
        has_range = f"the range {size}." in render_methods(selection)
        assert has_range == (size == "2-4")


def test_render_methods_with_each_method_includes_title_and_description():
    selection = select_two_classes()
    for key, method in METHODS.items():
        outcome = replace(selection.outcomes[1], method=key, title=method.title)
        text = render_methods(replace(selection, outcomes=[outcome]))
        assert re.search(rf"chosen with {method.title} \(\w", text)


def test_render_methods_with_ct_values_and_gene_constraints_describes_both():
    data = gp.simulate([10, 10], effect=3, n_genes=100)
    X, genes = data.X + 25, list(data.X)
    X.iloc[0, 5] = np.nan
    selection = gp.select(
        gp.Dataset(X, data.y),
        n_genes=2,
        values="ct",
        reference=[genes[50]],
        include=genes[:1],
        candidates=genes[:30],
        n_repeats=1,
        n_permutations=0,
    )
    text = render_methods(selection)
    assert f"not chosen: {genes[0]}." in text and genes[50] in text
    assert "Only 30 of the genes" in text and "Undetermined wells" in text


def test_report_with_srbct_benchmark_shows_class_names_and_clone_descriptions():
    data = gp.read("srbct")
    selection = gp.select(
        data, n_genes=2, include=["IMAGE:784224"], n_repeats=1, n_permutations=0
    )
    assert "Ewing sarcoma (29), Burkitt lymphoma (11)" in render_methods(selection)
    descriptions = tables.build_gene_table(selection).description
    assert descriptions["IMAGE:784224"] == "fibroblast growth factor receptor 4"
    assert list(load_gene_descriptions("srbct")) == list(data.X)
    assert PROBE_PATTERN.fullmatch("IMAGE:784224")
    assert not any(map(PROBE_PATTERN.fullmatch, ["TP53", "C1orf112"]))
    assert set(gp.load("srbct").y) == set("1234")


@pytest.mark.parametrize("select", [select_two_classes, select_ten_classes])
def test_report_on_phone_and_a4_has_no_overflow_or_scaling(select, phone, tmp_path):
    phone.goto(gp.write_results(select(), tmp_path).as_uri())
    right_edge_script = """Math.max(document.documentElement.scrollWidth,
        ...[...document.querySelectorAll('th, td, img')]
        .map(e => e.getBoundingClientRect().right))"""
    phone.emulate_media(media="print")
    phone.set_viewport_size({"width": A4_TEXT_WIDTH, "height": 1000})
    assert phone.evaluate("document.querySelector('#methods').checkVisibility()")
    assert phone.evaluate(right_edge_script) <= A4_TEXT_WIDTH + 0.5

    phone.emulate_media(media="screen")
    phone.set_viewport_size({"width": 390, "height": 800})
    phone.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert phone.evaluate(right_edge_script) <= 390
    assert (
        min(phone.evaluate("[...document.images].map(i => i.width / i.naturalWidth)"))
        >= 1
    )
    for svg in tmp_path.glob("figures/*.svg"):
        font_sizes = re.findall(r"font(?:-size)?: ([\d.]+)px", svg.read_text("utf-8"))
        assert min(map(float, font_sizes)) >= 8
