import hashlib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.metrics import roc_auc_score

import genepanel as gp
from genepanel.app.cli import main
from genepanel.assessment.predictions import Predictions
from genepanel.report.diagnostic import DiagnosticTest


def run_command(command):
    return CliRunner().invoke(main, command.split(), catch_exceptions=False)


@pytest.mark.parametrize("method", ["panel", "top_f"])
def test_validation_report_with_training_sample_scores_only_new_samples(
    method, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    data = gp.simulate([40, 40], effect=1.5, n_genes=100)
    table = data.X.assign(state=data.y.replace("A", "<b>ill")).rename("s{}".format)
    table[::2].to_csv("old.csv")
    pd.concat([table[:1], table[1::2]]).to_csv("new.csv")
    train_data = gp.read("old.csv")
    selection = gp.select(
        train_data, method, 3, positive="<b>ill", n_repeats=1, n_permutations=0
    )
    Path("own").mkdir()
    selection.outcomes[0].panel.with_selection({"positive": "<b>ill"}).save(
        "own/panel.json"
    )

    assert "requires class labels" in run_command("predict own new.csv --out v").stderr
    command = "predict own new.csv --target state --out"
    assert "results of a selection" in run_command(f"{command} own --overwrite").stderr
    assert run_command(f"{command} v").exit_code == 0
    predictions = pd.read_csv("v/predictions.csv", index_col=0)
    assert not predictions.scored["s0"]
    predictions = predictions[predictions.scored]
    is_positive, metrics = (
        predictions.label == "<b>ill",
        pd.read_csv("v/by_class.csv").iloc[0],
    )
    assert metrics.sensitivity == pytest.approx(
        (predictions.prediction[is_positive] == "<b>ill").mean(), 1e-5
    )
    assert metrics.auc == pytest.approx(
        roc_auc_score(is_positive, predictions.iloc[:, 1]), 1e-5
    )
    page = Path("v/report.html").read_text("utf-8")
    assert "adapted the panel: 1." in page and "<b>" not in page


@pytest.fixture
def cancer_panel(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = gp.simulate([30, 30], effect=1.5, n_genes=100)
    X, y = data.X.rename("s{}".format), data.y.map({"A": "cancer", "B": "normal"})
    y = y.set_axis(X.index)
    X.assign(state=y)[1::2].to_csv("new.csv")
    return gp.Panel.of(gp.PanelSelector(3).fit(X[::2], y[::2]), X[::2], y[::2])


def test_validation_report_without_positive_class_uses_disease_class(cancer_panel):
    cancer_panel.save("mine.json")
    run_command("predict mine.json new.csv --target state --out v")
    assert pd.read_csv("v/by_class.csv")["class"].tolist() == ["cancer"]
    digest = hashlib.sha256(Path("mine.json").read_bytes()).hexdigest()
    assert digest in Path("v/report.html").read_text("utf-8")


def test_validation_report_with_confounded_panel_and_duplicates_reports_both(
    cancer_panel,
):
    cancer_panel.with_selection({"evidence": "confounded"}).save("mine.json")
    table = pd.read_csv("new.csv", index_col=0)
    pd.concat([table, table.rename("copy_{}".format)]).to_csv("twice.csv")
    run_command("predict mine.json twice.csv --target state --out v")
    page = Path("v/report.html").read_text("utf-8")
    assert "<strong>Do not rely on this panel" in page
    assert "30 are scored" in page and "repeat another sample: 30." in page


def test_validation_report_with_panel_in_output_directory_preserves_panel(cancer_panel):
    cancer_panel.save("report.html")
    result = run_command(
        "predict report.html new.csv --target state --out . --overwrite"
    )
    assert "is an input" in result.stderr
    assert gp.Panel.load("report.html") == cancer_panel


def test_plot_calibration_with_fractional_counts_draws_integers_outside_markers():
    labels = np.arange(40) % 2
    probabilities = np.random.default_rng(0).random((5, 40))
    scores = np.stack([1 - probabilities, probabilities], axis=2)
    folds, y_pred = np.zeros((5, 40), int), np.tile(labels, (5, 1))
    predictions = Predictions(labels, np.arange(40), folds, y_pred, scores)
    diagnostic_test = DiagnosticTest(predictions, {0: "A", 1: "B"}, 1, True)
    assert (diagnostic_test.tables["calibration"].samples % 1).any()
    figure = diagnostic_test.plot_calibration()
    figure.draw_without_rendering()
    (ax,) = figure.axes
    radii = np.sqrt(ax.collections[0].get_sizes()) / 2 * figure.dpi / 72
    for text, radius in zip(ax.texts, radii, strict=True):
        box, (_, height) = text.get_window_extent(), ax.transData.transform(text.xy)
        assert text.get_text().isdecimal()
        assert box.y0 > height + radius or box.y1 < height - radius
