import csv
import io
import json
from base64 import b64decode
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner
from reference import get_samples_directory

import genepanel as gp
from genepanel.app.cli import main
from genepanel.app.selection.diagnostics import count_separating_genes
from genepanel.app.selection.methods import METHODS
from genepanel.report.selection import tables, writer


@pytest.fixture(autouse=True)
def empty_working_directory(tmp_path, monkeypatch, cache):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("GENEPANEL_JOBS", "1")


def run_cli(command, *arguments, should_fail=False):
    result = CliRunner().invoke(
        main, [*command.split(), *map(str, arguments)], catch_exceptions=False
    )
    assert bool(result.exit_code) == should_fail, result.output
    return result


def write_dataset(name="data.csv", effect=2.0, **design):
    data = gp.simulate(**{"sizes": [15, 15], "n_genes": 100} | design, effect=effect)
    table = data.X.assign(state=data.y).rename("s{}".format).rename_axis("sample")
    if data.groups is not None:
        table["patient"] = data.groups.to_numpy()
    table.to_csv(name)
    return data


def test_inspect_with_valid_or_missing_file_prints_summary_or_error():
    write_dataset()
    summary = json.loads(run_cli("inspect data.csv --json").stdout)
    expected = {"n_samples": 30, "n_genes": 100, "classes": {"A": 15, "B": 15}}
    assert (
        expected | {"first_sample": "s0", "first_gene": "B1"}
    ).items() <= summary.items()
    assert "40 of class Tumor" in run_cli("inspect colon").stdout
    assert run_cli("inspect nothing.csv", should_fail=True).stderr.count("\n") == 1


def test_cli_select_then_predict_matches_python_api():
    data = write_dataset()
    summary = json.loads(run_cli("select data.csv --seed 3 --out out --json").stdout)
    model = gp.PanelSelector(random_state=3).fit(data.X, data.y)
    expected = gp.assess(model, data.X, data.y, random_state=3)
    assert sorted(summary["genes"]) == sorted(model.get_feature_names_out())
    assert summary["apparent_accuracy"] == model.apparent_accuracy_
    assert summary["balanced_accuracy"] == expected.balanced_accuracy
    assert (summary["interval"], summary["p_value"]) == (list(expected.interval), 0.01)
    written_files = {
        file.relative_to("out").as_posix() for file in Path("out").rglob("*.*")
    }
    assert (
        {"panel.json", "report.html", "genes.csv"} < written_files < set(writer.FILES)
    )

    new_data = write_dataset("new.csv", random_state=1)
    result = run_cli("predict out/panel.json new.csv --target state")
    predictions = pd.read_csv(io.StringIO(result.stdout))
    assert predictions.prediction.tolist() == model.predict(new_data.X).tolist()
    assert (
        f"{(predictions.prediction == new_data.y).sum()} of 30 new samples"
        in result.stderr
    )
    assert "no score" in run_cli("predict out data.csv --target state").stderr


def test_select_on_noise_reports_no_evidence():
    write_dataset(effect=0)
    assert "no evidence of a signal" in run_cli("select data.csv").stdout


@pytest.mark.slow
@pytest.mark.parametrize("method", METHODS)
def test_select_with_six_samples_succeeds_for_each_method(method):
    data = gp.simulate([3, 3], effect=5, n_genes=50)
    small_dataset = gp.Dataset(data.X.iloc[:, :11], data.y)
    assert (
        len(
            gp.select(small_dataset, method, 1, n_permutations=0)
            .outcomes[0]
            .panel.genes
        )
        == 1
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "column_name", ["patient", "case_id", "bcr_patient_barcode", "pair"]
)
def test_select_with_duplicate_patient_ids_infers_groups(column_name):
    write_dataset(effect=0, sizes=[8, 8], replicates=3)
    Path("data.csv").write_text(
        Path("data.csv").read_text().replace("patient", column_name)
    )
    result = run_cli("select data.csv")
    assert (
        "no evidence" in result.stdout
        and f"16 groups in {column_name!r}" in result.stderr
    )
    assert "There is evidence" in run_cli("select data.csv --groups none").stdout


@pytest.mark.slow
def test_select_without_group_column_detects_replicates():
    data = gp.simulate([8, 8], replicates=3)
    data.X.assign(state=data.y).to_csv("data.csv", index=False)
    result = run_cli("select data.csv")
    assert "no evidence" in result.stdout and "Nearly identical" in result.stderr
    assert "There is evidence" in run_cli("select data.csv --groups none").stdout


@pytest.mark.slow
def test_run_command_with_ignore_and_counts_parameters_applies_both():
    write_dataset(sizes=[6, 6])
    run_cli("run own_data -p data data.csv -p ignore B1,B2 -p counts False --out .")
    page = Path("own_data.html").read_text(encoding="utf-8")
    assert "98 genes" in page and "not taken as counts" in page


@pytest.mark.slow
def test_select_with_several_methods_uses_same_folds_and_estimates_time():
    write_dataset()
    result = run_cli("select data.csv --method mpac,top_f --genes 2 --json --out out")
    summary = json.loads(result.stdout)
    assert summary["p_value"] is None and len(summary["genes"]) == 2
    assert (
        summary["methods"]["top_f"]["balanced_accuracy"]
        == summary["baselines"]["top F-score"]
    )
    assert "no permutations" in result.stderr and "may take about" in result.stderr
    assert (
        gp.Panel.load("out/panel-top_f.json").genes
        == summary["methods"]["top_f"]["genes"]
    )


@pytest.mark.slow
def test_select_with_depth_difference_only_reports_no_evidence():
    depth, false_positive_count = np.repeat([1, 3], 12), 0
    for seed in range(4):
        rng = np.random.default_rng(seed)
        expression_levels = np.geomspace(20, 9000, 200) * rng.lognormal(
            0, 0.2, (24, 200)
        )
        counts = pd.DataFrame(
            rng.poisson(depth[:, None] * expression_levels)
        ).add_prefix("g")
        counts.assign(label=depth).to_csv("counts.csv", index=False)
        result = run_cli("select counts.csv")
        assert "library size" in result.stderr
        false_positive_count += "no evidence" not in result.stdout
    assert false_positive_count <= 1  # the expected false positive rate is 5%
    assert "100.0%" in run_cli("select counts.csv --no-counts").stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--genes 101", "n_features = 100.* got 101"),
        ("--genes 2.5", "got '2.5'"),
        ("--method ga", "fnro, mpac"),
        ("--counts", "negative"),
        ("--classes A", "two classes"),
        ("--classes C", "no class 'C'"),
        ("--target stage", "no column 'stage'"),
        ("--groups state --target state", "only one group"),
        ("--groups sample --group-pattern (", "must be a valid regex"),
        ("--positive C", "no class 'C'.*'A', 'B'"),
        ("--sensitivity 0.9", "requires --positive"),
        ("--positive B --sensitivity 95", "--sensitivity 0.95, not 95"),
        ("--covariates age", "no column 'age'"),
        ("--covariates state", "must exclude the target"),
        ("--out data.csv/x", "Not a directory"),
    ],
)
def test_select_with_invalid_option_prints_error_and_writes_nothing(options, message):
    write_dataset()
    result = run_cli(f"select data.csv {options}", should_fail=True)
    assert pd.Series(result.stderr.splitlines()[-1]).str.contains(message)[0]
    assert result.stdout == "" and not list(Path().glob("genepanel-*"))


def test_select_when_rejected_or_interrupted_keeps_existing_results(monkeypatch):
    write_dataset()
    run_cli("select data.csv --permutations 0 --out .")
    original_content = {file: file.read_bytes() for file in Path().glob("*.*")}
    assert "--overwrite" in run_cli("select data.csv --out .", should_fail=True).stderr

    write_text = Path.write_text

    def write_and_interrupt(path, text, **options):
        if path.name == "report.html":
            write_text(path, text[:99], **options)
            raise KeyboardInterrupt
        write_text(path, text, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_text", write_and_interrupt)
        run_cli("select data.csv --seed 1 --out . --overwrite", should_fail=True)
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == original_content
    run_cli("select data.csv --seed 1 --out . --overwrite")
    assert gp.Panel.load(".").selection["seed"] == 1


def test_select_with_strong_markers_reports_separating_and_substitute_genes():
    data = gp.simulate(effect=12, n_genes=50)
    data.X["g99"] = -data.X.B1
    selection = gp.select(data, n_genes=1, n_permutations=0)
    assert count_separating_genes(selection.values, selection.data.y) == 6
    assert tables.build_gene_table(selection).substitutes.iloc[0].count("(") == 3


SPECIAL_NAMES = [
    "<script>alert(1)</script>",
    "=cmd|' /C calc'!A0",
    "$x_{$ & \x1b[2J",
    "遺伝子",
    '-2+3"><img src=x>',
]


def select_with_special_names():
    data = gp.simulate([12, 12], effect=3, n_genes=50)
    X = data.X.rename(
        columns={f"B{i + 1}": name for i, name in enumerate(SPECIAL_NAMES)}
    )
    y = data.y.map({"A": SPECIAL_NAMES[0], "B": "@SUM(1)$a$"})
    y[0] = y[23]  # a sample that is always misclassified
    X.assign(label=y).rename(lambda i: f"+{i}<b>").to_csv("data.csv")
    return run_cli("select data.csv --genes 5 --out out")


def test_select_and_predict_with_special_characters_escape_all_output():
    result = select_with_special_names()
    predict_result = run_cli("predict out data.csv")
    assert (
        "\x1b" not in result.output + predict_result.output
        and "\\x1b[2J" in result.stdout
    )
    assert sorted(gp.Panel.load("out").genes) == sorted(SPECIAL_NAMES)
    for text in (
        predict_result.stdout,
        *(f.read_text("utf-8") for f in Path("out").glob("*.csv")),
    ):
        cells = [cell for row in csv.reader(io.StringIO(text)) for cell in row]
        assert not [
            cell for cell in cells if cell[:1] in ("=", "@", "+") or cell[:3] == "-2+"
        ]

    page = BeautifulSoup(Path("out/report.html").read_text("utf-8"), "html.parser")
    displayed_names = {name.replace("\x1b", "\\x1b") for name in SPECIAL_NAMES}
    genes = page.select("#genes tbody th")
    assert {gene.text for gene in genes} == displayed_names
    assert page.select("script, b, img[src=x]") == []
    assert "+0<b>" in page.body.text
    svg = b64decode(page.find(id="figure-heat_map")["src"].split(",")[1])
    assert displayed_names <= set(ElementTree.fromstring(svg).itertext())
    assert gp.read("data.csv").sources["data.csv"] in page.select_one(".hash").text


def test_report_with_special_characters_fits_phone_viewport(phone):
    select_with_special_names()
    phone.goto(Path("out/report.html").absolute().as_uri())
    phone.evaluate("document.querySelectorAll('details').forEach(d => d.open = true)")
    assert phone.evaluate("document.documentElement.scrollWidth") <= 375
    is_rendered = phone.evaluate("[...document.images].map(i => i.naturalWidth > 0)")
    assert is_rendered == [True] * 7


@pytest.mark.slow
def test_predict_on_golub_test_set_scores_new_samples_and_flags_outlier():
    files = get_samples_directory()
    run_cli(
        "select --out out",
        files / "all_aml_train.gct",
        "--labels",
        files / "all_aml_train.cls",
    )
    result = run_cli(
        "predict out",
        files / "all_aml_test.gct",
        "--labels",
        files / "all_aml_test.cls",
    )
    predictions = pd.read_csv(io.StringIO(result.stdout), index_col=0)
    training_sample, outlier = "ALL 19769 TA+ Norel", "ALL 1245 TA- Norel"
    assert predictions.note.dropna().index.tolist() == [training_sample, outlier]
    assert (
        f"{(predictions.prediction == predictions.label)[1:].sum()} of 33 new"
        in result.stderr
    )
    X_train, X_test = (
        gp.read(files / f"all_aml_{part}.gct").X for part in ("train", "test")
    )
    assert X_test.U50136_rna1_at[outlier] < X_train.U50136_rna1_at.min() / 5
    with pytest.raises(ValueError, match="another scale"):
        gp.Panel.load("out").predict(2 * X_test)


def test_select_with_groups_and_batch_options_applies_both():
    data = gp.simulate([12, 12], effect=4, n_genes=100, replicates=2)
    table = data.X.assign(state=data.y, who=data.groups, when=data.groups % 3)
    table.to_csv("data.csv", index=False)
    result = run_cli("select data.csv --groups who --batch when --genes 2 --json")
    summary = json.loads(result.stdout)
    assert (summary["evidence"], summary["n_groups"]) == ("clear", 24)
    assert "holds within 'when'" in summary["verdict"]
    assert "\r" not in result.stderr  # a log gets no progress bars


@pytest.mark.parametrize("column_name", ["riskScore", "Breslow depth", "RCB"])
def test_select_with_clinical_column_among_genes_raises(column_name):
    data = gp.simulate(n_genes=100)
    data.X.columns = [f"g{number}" for number in range(100)]
    data.X.insert(50, column_name, 3.5 * (data.y == "A") + data.X.g1)
    with pytest.raises(ValueError, match=f"may not be a gene: {column_name!r}"):
        gp.select(data, n_genes=1, n_permutations=0)
    selection = gp.select(
        replace(data, included=(column_name,)), n_genes=1, n_permutations=0
    )
    assert selection.outcomes[0].panel.genes == [column_name]


def test_select_with_keep_gene_adds_unforced_candidate():
    data = gp.simulate([15, 15], n_genes=100)
    table = data.X.assign(Eotaxin=data.X.iloc[:, 0] + 5 * (data.y == "A"), state=data.y)
    table.to_csv("data.csv", index=False)
    command = "select data.csv --genes 1 --permutations 19 --repeats 1 --json"
    message = run_cli(command, should_fail=True).output
    assert "--keep-gene Eotaxin" in message and "--ignore Eotaxin" in message
    result = json.loads(run_cli(f"{command} --keep-gene Eotaxin").stdout)
    assert result["genes"] == ["Eotaxin"] and "forced" not in result["verdict"]


@pytest.mark.parametrize("in_sheet", [True, False])
@pytest.mark.parametrize("studies", [("TCGA", "GTEx"), (1, 2)])
def test_select_with_ignored_confounder_reports_clear_evidence(in_sheet, studies):
    data = gp.simulate([15, 15], effect=4, n_genes=100)
    X = data.X.rename("s{}".format).rename_axis("sample")
    sheet = X[[]].assign(state=list(data.y), study=np.where(data.y == "A", *studies))
    (X if in_sheet else X.join(sheet)).to_csv("data.csv")
    sheet.to_csv("sheet.csv")
    command = "select data.csv --target state --genes 2 --permutations 19 --json"
    command += " --labels sheet.csv" * in_sheet
    result = json.loads(run_cli(command).stdout)
    assert result["evidence"] == "confounded" and "--ignore study" in result["verdict"]
    assert (
        json.loads(run_cli(f"{command} --ignore study").stdout)["evidence"] == "clear"
    )


def test_select_with_ignored_numeric_batch_column_reports_confounding():
    data = gp.simulate([20, 20], n_genes=100)
    batches = np.where(data.y == "A", 1, 2)
    batches[::6] = 3 - batches[::6]
    table = data.X.add(np.outer(batches, np.arange(100) % 3 - 1) * 2)
    table.assign(Charge=batches, state=data.y).to_csv("data.csv", index=False)
    command = "select data.csv --target state --ignore Charge --permutations 19 --json"
    assert json.loads(run_cli(command).stdout)["evidence"] == "confounded"


def test_select_exceeding_sample_limit_raises_before_preprocessing(monkeypatch):
    monkeypatch.setattr("genepanel.app.selection.select.prepare", None)
    data = gp.Dataset(np.zeros((10_002, 2)), np.arange(10_002) % 2)
    with pytest.raises(ValueError, match="at most 10,000 samples; got 10,002"):
        gp.select(data, ["panel", "fnro"])


def test_select_with_input_at_output_path_raises_and_keeps_input():
    write_dataset("genes.csv")
    original_content = Path("genes.csv").read_bytes()
    result = run_cli("select genes.csv --out . --overwrite", should_fail=True)
    assert "is an input" in result.stderr and "not taken as counts" not in result.stderr
    selection = gp.select(gp.read("genes.csv"), n_permutations=0)
    with pytest.raises(ValueError, match="is an input"):
        gp.write_results(selection, ".", overwrite=True)
    assert Path("genes.csv").read_bytes() == original_content


def test_select_with_read_only_output_directory_fails_early(monkeypatch):
    def raise_permission_error(dir):
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(
        "genepanel.report.output.TemporaryDirectory", raise_permission_error
    )
    assert run_cli("select colon", should_fail=True).stderr.startswith(
        "Error: The output directory must be writable"
    )


@pytest.mark.parametrize("option", ["--include", "--exclude", "--candidates"])
def test_select_with_gene_list_at_output_path_fails_early(option, monkeypatch):
    write_dataset()
    Path("genes.csv").write_text("g1\ng2\n")
    monkeypatch.setattr("genepanel.app.selection.select.select", None)
    result = run_cli(
        f"select data.csv {option} genes.csv --out . --overwrite", should_fail=True
    )
    assert "genes.csv is an input" in result.stderr


def test_select_with_size_range_rejects_fixed_size_method():
    write_dataset()
    run_cli("select data.csv --genes 12-14 --permutations 0 --out out")
    assert len(gp.Panel.load("out").genes) in range(12, 15)
    result = run_cli("select data.csv --genes 2-4 --method top_f", should_fail=True)
    assert "Top F-score needs one size, not --genes 2-4" in result.output
