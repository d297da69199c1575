import io
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy.special import expit, logit
from scipy.stats import binom
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.app.cli import main
from genepanel.app.panel.cut_off import CutOff
from genepanel.app.panel.predict import MatchedSamples
from genepanel.app.selection.methods import METHODS
from genepanel.assessment.predictions import (
    compute_fixed_model_interval,
    compute_mean_auc,
)
from genepanel.report import validation


def simulate_cohort(seed):
    data = gp.simulate([20, 20], 3, 60, random_state=seed)
    names = pd.Index([f"s{number:02}" for number in range(40)], name="sample")
    return (data.X / 2 + 8).set_axis(names), data.y.set_axis(names).rename("state")


def save_panel(method="panel"):
    X, y = simulate_cohort(0)
    panel = gp.Panel.of(METHODS[method].build(4).fit(X, y), X, y)
    panel.save(f"{method}.json")
    return panel


@pytest.fixture(autouse=True)
def panel(tmp_path, monkeypatch, cache):
    monkeypatch.chdir(tmp_path)
    return save_panel()


def run_command(command, fails=False):
    result = CliRunner().invoke(main, shlex.split(command), catch_exceptions=False)
    assert bool(result.exit_code) == fails, result.output
    return result


def parse_predictions(result):
    return pd.read_csv(io.StringIO(result.stdout), index_col=0).prediction


def test_predict_with_rejected_cohort_prints_auc_and_runnable_command(panel):
    X, y = simulate_cohort(1)
    (X + 4).assign(**{"the state": y}).to_csv("it's; new.csv")
    arguments = """"it's; new.csv" --target 'the state'"""
    rejection = run_command(f"predict panel.json {arguments}", fails=True)
    assert not rejection.stdout and "AUC of 1.00" in rejection.stderr
    (command,) = [line for line in rejection.stderr.splitlines() if "genepanel" in line]
    run_command(command.replace("genepanel", "", 1))
    retry_result = run_command(f"predict adapted.json {arguments}")
    assert (
        parse_predictions(retry_result).tolist() == y.tolist()
        and "no score" in retry_result.stderr
    )
    original_bytes = Path("adapted.json").read_bytes()
    assert "exists" in run_command(command.replace("genepanel", "", 1), True).stderr
    assert Path("adapted.json").read_bytes() == original_bytes


@pytest.mark.parametrize("method", ["top_f", "mpac"])
def test_describe_auc_rejected_cohort_with_svm_or_knn_reports_high_auc(method):
    X, y = simulate_cohort(1)
    line = validation.describe_auc(
        MatchedSamples(save_panel(method), 2**X, None, {}), y
    )
    assert float(line.split("AUC of ")[1][:4]) > 0.9


@pytest.mark.parametrize("labels", ["--labels sheet.csv", "--target state"])
def test_adapt_ct_with_few_labels_predicts_unlabelled_samples(panel, labels):
    X, y = simulate_cohort(1)
    ct = (36 - X[panel.genes]).assign(ACTB=20.5, GAPDH=19.5).round(2).astype(object)
    ct.loc["s05", "ACTB"] = "Undetermined"
    y_known = y.groupby(y).head(3)
    y_known.to_csv("sheet.csv")
    (ct.assign(state=y_known) if "target" in labels else ct).to_csv("ct.csv")
    result = run_command(
        f"adapt panel.json ct.csv {labels} --values Ct --reference actb,GAPDH --out a"
    )
    assert "3 A, 3 B" in result.stdout and "33 samples without labels" in result.stdout
    assert (
        parse_predictions(run_command("predict a ct.csv"))
        .dropna()
        .equals(y.drop("s05"))
    )
    assert "--values ct" in run_command("adapt panel.json ct.csv --out b", True).stderr


def test_predict_with_adaptation_samples_scores_only_new_samples(panel):
    X, y = simulate_cohort(1)
    table = (X[panel.genes] + 4).assign(state=y)
    table.groupby(y).head(3).to_csv("known.csv")
    table.to_csv("all.csv")
    run_command("adapt panel.json known.csv --target state --out a.json")
    assert "of 34 new" in run_command("predict a.json all.csv --target state").stderr


def test_predict_with_annotation_selects_most_expressed_probe(panel):
    X, y = simulate_cohort(1)
    gene = panel.genes[0]
    probes = X.add_suffix("_at").assign(dim_at=3 + X.g50 / 8, shared_at=X.g51 + 5)
    probes.rename(columns=lambda name: f"20{name}").T.to_csv("probes.csv")
    symbols = [*X, gene, f"{gene} /// g51"]
    chip = pd.DataFrame({"ID": "20" + probes.columns, "Gene Symbol": symbols})
    chip.to_csv("chip.csv", index=False)
    assert "--annotation" in run_command("predict panel.json probes.csv", True).stderr
    result = run_command("predict panel.json probes.csv --annotation chip.csv")
    assert (
        parse_predictions(result).equals(y)
        and f"'{gene}' is '20{gene}_at'" in result.stderr
    )
    run_command(
        "adapt panel.json probes.csv --annotation chip.csv --values log --out a.json "
        "--class-proportions equal"
    )
    assert parse_predictions(run_command("predict a.json probes.csv")).equals(y)


def test_predict_with_gene_renamed_by_r_matches_gene():
    (X, y), (X_new, y_test) = simulate_cohort(0), simulate_cohort(1)
    X = X.rename(columns={"B1": "HLX-A"})
    gp.Panel.of(gp.PanelSelector(5).fit(X, y), X, y).save("hyphen.json")
    X_new.rename(columns={"B1": "HLX.A"}).to_csv("dotted.csv")
    result = run_command("predict hyphen.json dotted.csv")
    assert (
        parse_predictions(result).equals(y_test)
        and "'HLX-A' is 'HLX.A'" in result.stderr
    )


def test_predict_with_probe_panel_and_annotation_matches_by_symbol():
    (X, y), (X_new, y_test) = simulate_cohort(0), simulate_cohort(1)
    probes = X.add_suffix("_at")
    panel = gp.Panel.of(gp.PanelSelector(4).fit(probes, y), probes, y)
    panel.save("probes.json")
    X_new.to_csv("new.csv")
    chip = pd.DataFrame({"ID": probes.columns, "Gene Symbol": X.columns, "Title": "-"})
    chip.to_csv("chip.csv", index=False)
    result = run_command("predict probes.json new.csv --annotation chip.csv")
    assert parse_predictions(result).equals(y_test)
    annotated_panel = panel.with_symbols(pd.Series(X.columns, probes.columns))
    assert annotated_panel.predict(X_new).prediction.tolist() == y_test.tolist()


@pytest.mark.parametrize(
    ("sizes", "recalls"),
    [((50, 500), (0.8, 0.99)), ((500, 50), (0.8, 0.99)), ((8, 200), (0.6, 0.9))],
)
def test_fixed_model_interval_with_unequal_classes_has_nominal_coverage(sizes, recalls):
    correct_counts = binom.rvs(sizes, recalls, size=(4000, 2), random_state=0)
    low, high = np.transpose(
        [compute_fixed_model_interval(t, np.array(sizes)) for t in correct_counts]
    )
    assert np.mean((low <= np.mean(recalls)) & (np.mean(recalls) <= high)) >= 0.95


def test_compute_mean_auc_with_tied_multiclass_scores_matches_scikit_learn():
    rng = np.random.default_rng(0)
    labels, scores = rng.integers(3, size=50), rng.dirichlet([1, 1, 1], 10).repeat(5, 0)
    expected = roc_auc_score(labels, scores, multi_class="ovr")
    assert compute_mean_auc(
        labels, np.zeros((1, 50), int), scores[None]
    ) == pytest.approx(expected)


@pytest.mark.slow
@pytest.mark.parametrize("method", ["panel", "top_f"])
def test_predict_with_linear_panel_imports_neither_scikit_learn_nor_numba(method):
    Path("panel.json").unlink()
    save_panel(method)
    X, y = simulate_cohort(1)
    X.assign(state=y).to_csv("new.csv")
    code = (
        "import sys; from genepanel.app.cli import main; "
        "main(standalone_mode=False); "
        "print({'sklearn', 'numba'} & {*sys.modules})"
    )
    arguments = ["predict", f"{method}.json", "new.csv", "--target", "state"]
    stdout = subprocess.check_output(
        [sys.executable, "-c", code, *arguments], text=True
    )
    assert stdout.splitlines()[-1] == "set()" and "s39,B" in stdout


def test_adapt_on_noisier_platform_rescales_high_cut_off(panel):
    X, y = simulate_cohort(1)
    X_noisy = X + np.random.default_rng(0).normal(0, 0.8, X.shape)
    adapted_panel = panel.with_cut_off(CutOff(1, 0.99, 0.8)).adapt(X_noisy, y)
    assert adapted_panel.adaptation.confidence < 0.7
    original_cut_off = panel.with_cut_off(CutOff(1, 0.99, 0.8)).rule().cut_off
    assert adapted_panel.rule().cut_off == pytest.approx(original_cut_off, abs=1e-5)

    adapted_panel.save("moved.json")
    X_noisy.to_csv("noisy.csv")
    result = run_command("predict moved.json noisy.csv")
    threshold = expit(
        adapted_panel.adaptation.confidence * logit(0.99)
    )  # the prior is even
    probability = pd.read_csv(io.StringIO(result.stdout), index_col=0).iloc[:, 2]
    assert (parse_predictions(result) == panel.classes[1]).equals(
        probability >= threshold
    )
    assert probability.between(threshold, 0.99).any()
    assert "only on the first platform" in result.stderr


def test_adapt_with_few_count_columns_requires_values_option():
    X, y = simulate_cohort(0)
    counts = (2**X).round()
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(4)).fit(counts, y)
    panel = gp.Panel.of(model, counts, y)
    X, y = simulate_cohort(1)
    subset = (2 ** X[panel.genes]).round()
    with pytest.raises(ValueError, match="depend on each sample's depth"):
        panel.adapt(subset, y)
    assert panel.adapt(subset, y, values="linear").measurement.values == "linear"


def test_predict_with_patient_replicates_preserves_confidence_interval():
    X, y = simulate_cohort(1)
    table = X.assign(state=y, patient=X.index)
    table.to_csv("once.csv")
    replicates = (X + 0.01).assign(state=y, patient=X.index).rename("{}b".format)
    pd.concat([table, replicates]).to_csv("twice.csv")
    single_stderr, replicate_stderr = (
        run_command(f"predict panel.json {name}.csv --target state").stderr
        for name in ("once", "twice")
    )
    interval = single_stderr[single_stderr.index("(95% interval") :].splitlines()[0]
    assert interval in replicate_stderr and "of 80 new" in replicate_stderr


@pytest.mark.parametrize("duplicate_kind", ["rows", "values", "names"])
def test_predict_with_duplicate_samples_counts_each_once(duplicate_kind):
    X, y = simulate_cohort(1)
    duplicates = {"rows": X, "values": X.rename("copy_{}".format), "names": X + 0.01}
    X.assign(state=y).to_csv("once.csv")
    table = pd.concat([X, duplicates[duplicate_kind]]).assign(state=[*y, *y])
    table.to_csv("twice.csv")
    baseline = run_command("predict panel.json once.csv --target state").stderr
    result = run_command("predict panel.json twice.csv --target state")
    assert baseline[baseline.index("(95% interval") :].splitlines()[0] in result.stderr
    assert len(parse_predictions(result)) == 80
    assert ("of 40 new samples" in result.stderr) == (duplicate_kind != "names")


def test_predict_identical_samples_with_different_labels_fails():
    X, y = simulate_cohort(1)
    table = pd.concat([X, X[:1].rename(lambda _: "copy")]).assign(state=[*y, "B"])
    table.to_csv("new.csv")
    result = run_command("predict panel.json new.csv --target state", fails=True)
    assert "different labels for 's00', 'copy'" in result.stderr


@pytest.mark.parametrize(
    ("proportions", "expected"),
    [
        ("", "--class-proportions equal or, for example, --class-proportions A="),
        ("--class-proportions even", "expected NAME=VALUE"),
        ("--class-proportions A=30%,B=70%", "expected NAME=VALUE"),
        ("--class-proportions A=0.5,A=0.5", "unique names"),
        ("--class-proportions A=1,B=0", "positive for every class; got 0 for 'B'"),
    ],
)
def test_adapt_with_missing_or_invalid_proportions_writes_nothing(
    proportions, expected
):
    (simulate_cohort(1)[0] + 3).to_csv("new.csv")
    command = f"adapt panel.json new.csv --values log {proportions} --out a.json"
    assert expected in run_command(command, fails=True).stderr
    assert not Path("a.json").exists()


def test_adapt_with_separators_in_class_names_parses_proportions():
    X, y = simulate_cohort(0)
    y = y.map({"A": "grade 1,2", "B": "grade>=3"})
    gp.Panel.of(gp.PanelSelector(4).fit(X, y), X, y).save("grades.json")
    (simulate_cohort(1)[0] + 3).to_csv("new.csv")
    options = "--values log --class-proportions 'grade>=3=.6, grade 1,2=0.4' --out a"
    result = run_command(f"adapt grades.json new.csv {options}")
    assert "40% grade 1,2, 60% grade>=3" in result.stdout


def test_save_on_write_error_creates_no_file(panel):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    original_files = set(Path().iterdir())
    resource.setrlimit(resource.RLIMIT_FSIZE, (1024, limits[1]))
    try:
        with pytest.raises(OSError, match=r"too large: 'copy\.json'"):
            panel.save("copy.json")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert set(Path().iterdir()) == original_files
    panel.save("copy.json")
    assert gp.Panel.load("copy.json") == panel


@pytest.mark.parametrize("evidence", ["none", "confounded", "clear"])
def test_cli_with_unreliable_verdict_prints_warning(panel, evidence):
    panel = panel.with_selection({"evidence": evidence})
    panel.save("selected.json")
    X, y = simulate_cohort(1)
    X.assign(state=y).to_csv("new.csv")
    adapted_panel = panel.adapt(X, y)
    outputs = [
        run_command("rule selected.json").stdout,
        run_command("predict selected.json new.csv").stderr,
        run_command("adapt selected.json new.csv --target state --out a.json").stdout,
        run_command("predict a.json new.csv").stderr,
        str(adapted_panel.notes),
        adapted_panel.rule().summary,
        *panel.predict(X).note,
    ]
    is_stated = {f"its verdict was '{evidence}'" in output for output in outputs}
    assert is_stated == {evidence != "clear"}


def test_cli_with_undetermined_well_in_non_ct_values_raises(panel):
    X, y = simulate_cohort(1)
    X = X.astype({panel.genes[0]: object})
    X.loc["s03", panel.genes[0]] = "Undetermined"
    X.assign(state=y).to_csv("new.csv")
    assert (
        "undetermined wells" in run_command("predict panel.json new.csv", True).stderr
    )
    command = "adapt panel.json new.csv --target state --values log --out a.json"
    assert "--values ct" in run_command(command, fails=True).stderr
    with pytest.raises(ValueError, match="undetermined wells"):
        panel.predict(X)
    with pytest.raises(ValueError, match="undetermined wells"):
        panel.adapt(X, y, "log")


def test_predict_with_non_gene_column_omits_include_option_from_note():
    X = gp.simulate([20, 20], 3, 60, random_state=1).X / 2 + 8
    X.assign(Q7=np.arange(1, 41)).to_csv("new.csv")
    notes = run_command("predict panel.json new.csv").stderr
    assert "Set aside as no gene" in notes and "--include" not in notes


@pytest.mark.parametrize("class_codes", [[0, 1], [0.0, 1.0], [False, True]])
def test_adapt_with_numeric_labels_matches_string_classes(class_codes):
    X, y = simulate_cohort(0)
    class_names = ["False", "True"] if class_codes[0] is False else ["0", "1"]
    y_text = y.map(dict(zip("AB", class_names, strict=True)))
    panel = gp.Panel.of(gp.PanelSelector(4).fit(X, y_text), X, y_text)
    labels = y.map(dict(zip("AB", class_codes, strict=True)))
    assert panel.adapt(X + 3, labels) == panel.adapt(X + 3, y_text)


@pytest.mark.parametrize(
    "command",
    [
        "adapt panel.json ct.csv",
        "select ct.csv --genes 2 --repeats 1 --permutations 0",
        pytest.param(
            "compare --data ct.csv --optimiser pso --runs 1 --budget 60 --jobs 1 "
            "--held-out-repeats 0",
            marks=pytest.mark.slow,
        ),
    ],
)
def test_cli_with_reference_option_keeps_reference_columns(command):
    X, y = simulate_cohort(1)
    ct = (36 - X).assign(ACTB=20 + X.g58 / 4, GAPDH=18 + X.g59 / 4)
    ct.assign(state=y).to_csv("ct.csv")
    result = run_command(
        f"{command} --target state --values ct --reference ACTB,GAPDH --out out"
    )
    assert "Set aside as no gene: 'ACTB'" not in result.output
    assert "Forced" not in result.output


def test_predict_with_only_adaptation_samples_reports_no_score():
    X, y = simulate_cohort(1)
    (X + 4).assign(state=y).to_csv("all.csv")
    y.groupby(y).head(3).to_csv("known.csv")
    run_command("adapt panel.json all.csv --labels known.csv --out a.json")
    for options, should_fail in ("", False), ("--out report", True):
        result = run_command(
            f"predict a.json all.csv --target state {options}", should_fail
        )
        assert "every sample trained or adapted the panel" in result.stderr


def test_rule_with_missing_panel_file_reports_path():
    stderr = run_command("rule lost.json", fails=True).stderr
    assert stderr == "Error: No such file or directory: lost.json\n"


def test_rule_with_cut_off_prints_sensitivity(panel):
    panel.with_cut_off(CutOff(0, 0.3, 0.9)).save("cut.json")
    assert 'set to find 90% of "A".' in run_command("rule cut.json").stdout
    assert "set to find" not in run_command("rule panel.json").stdout


def test_adapt_with_annotation_matches_reference_genes_by_symbol():
    X, y = simulate_cohort(1)
    (34 - X).add_prefix("Hs_").assign(state=y).to_csv("ct.csv")
    pd.Series(X.columns, "Hs_" + X.columns, name="symbol").to_csv("card.csv")
    options = "--target state --values ct --reference g58,g59 --annotation card.csv"
    run_command(f"adapt panel.json ct.csv {options} --out a.json")
    assert gp.Panel.load("a.json").reference == ["Hs_g58", "Hs_g59"]
