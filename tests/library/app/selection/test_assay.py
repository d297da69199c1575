"""Tests of assay options: value types, gene lists and reference genes."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genepanel as gp
from genepanel.app.cli import main
from genepanel.app.confounders.depth import equalise_depth
from genepanel.app.normalisation.training import ValueOptions
from genepanel.app.selection import select
from genepanel.app.selection.constraints import choose_genes
from genepanel.app.selection.prepare import prepare

SAMPLES = [f"s{n}" for n in range(40)]
Y = pd.Series(["normal", "tumour"] * 20, SAMPLES, name="class")
TUMOUR = (Y == "tumour").to_numpy()
DOWNREGULATED = ["DOWN1", "DOWN2", "DOWN3", "DOWN4"]
HIGHEST_IN = dict.fromkeys(DOWNREGULATED, "normal") | {"UP1": "tumour"}


def run_select(data, n_genes=3, **options):
    options = {"n_repeats": 1, "n_permutations": 0} | options
    return gp.select(data, n_genes=n_genes, **options)


def get_highest_classes(selection):
    return selection.values.groupby(selection.data.y).mean().idxmax().to_dict()


def simulate_assay_logs():
    """Four genes fall and one rises, in samples with unequal amounts of RNA."""
    rng = np.random.default_rng(0)
    shifts = np.outer(TUMOUR, [-2, -2, -2, -4, 2, 0, 0])
    log_values = np.add([8, 8, 8, 13, 6, 11, 12], shifts) + rng.normal(0, 0.4, (40, 7))
    log_values += rng.normal(0, 0.5, (40, 1))
    return pd.DataFrame(log_values, SAMPLES, [*HIGHEST_IN, "REF1", "REF2"])


@pytest.fixture(scope="module")
def reads():
    """G0 to G3 rise in tumours, G4 is hardly ever read, and G5 and G6 are stable."""
    rng = np.random.default_rng(1)
    gene_means, std = rng.uniform(4, 11, 300), np.full(300, 0.6)
    gene_means[:7], std[5:7] = [7, 7, 7, 7, -2, 10.3, 10.3], 0.02
    log_values = gene_means + rng.normal(0, std, (40, 300))
    log_values[TUMOUR, :4] += 2
    counts = rng.poisson(2**log_values * rng.uniform(1, 3, (40, 1)))
    return gp.Dataset(pd.DataFrame(counts, SAMPLES, dtype=float).add_prefix("G"), Y)


def test_select_with_ct_values_requires_declaration_and_preserves_direction():
    data = gp.Dataset(36 - simulate_assay_logs(), Y)
    with pytest.raises(ValueError, match="values='ct'"):
        run_select(data)
    selection = run_select(data, values="ct", reference="ref1,ref2")
    assert get_highest_classes(selection) == HIGHEST_IN
    delta_ct = data.X.UP1 - data.X[["REF1", "REF2"]].mean(axis=1)
    np.testing.assert_allclose(selection.values.UP1, -delta_ct)
    assert list(selection.outcomes[0].panel.predict(data.X).prediction) == list(Y)
    assert selection.reference_genes.empty


def test_select_with_counts_of_few_genes_skips_cpm_conversion():
    data = gp.Dataset(np.exp2(simulate_assay_logs()).round(), Y)
    assert (
        get_highest_classes(run_select(data, values="counts", reference="REF*"))
        == HIGHEST_IN
    )
    assert (
        get_highest_classes(run_select(replace(data, X=data.X.iloc[:, :5])))
        == HIGHEST_IN
    )
    for options in {"values": "counts"}, {"as_counts": True}:
        with pytest.raises(ValueError, match="reference="):
            run_select(data, **options)


@pytest.mark.parametrize(("as_counts", "values"), [(True, "ct"), (False, "counts")])
def test_select_with_conflicting_as_counts_and_values_raises(reads, as_counts, values):
    with pytest.raises(ValueError, match="contradicts"):
        run_select(reads, as_counts=as_counts, values=values)


def test_select_with_undetermined_wells_ranks_them_lowest_or_drops_sample():
    ct = (36 - simulate_assay_logs()).astype(object)
    ct.loc["s1", "DOWN1"] = ct.loc["s2", "REF1"] = "Undetermined"
    selection = run_select(gp.Dataset(ct, Y), values="ct", reference=["REF1", "REF2"])
    assert selection.values.DOWN1.idxmin() == "s1" and len(selection.values) == 39
    assert "Left out, since a reference gene failed: 's2'." in selection.data.notes

    delta_ct = 10 - simulate_assay_logs()
    delta_ct.loc["s1", "DOWN1"] = np.nan
    with pytest.raises(ValueError, match="missing in 'DOWN1'"):
        run_select(gp.Dataset(delta_ct, Y), values="ct")


def test_equalise_depth_with_reference_genes_uses_unreferenced_values(reads):
    rng = np.random.default_rng(0)
    low_counts = rng.binomial(reads.X.astype(int), np.where(TUMOUR, 0.02, 1)[:, None])
    data = gp.Dataset(pd.DataFrame(low_counts, SAMPLES, reads.X.columns), Y)
    prepared = prepare(data, ValueOptions(values="counts", reference="G5,G6"))
    assert prepared.confounders.depth_differs
    raw_logs = np.log2(data.X.drop(columns=["G5", "G6"]).to_numpy() + 1.0)
    expected = equalise_depth(np.ascontiguousarray(raw_logs))
    np.testing.assert_array_equal(prepared.equalise_depth(), expected)


def test_select_with_constraints_and_normalisation_applies_constraints_in_every_fold(
    reads,
):
    selection = run_select(
        reads,
        methods=["panel", "top_f"],
        include="g4",
        exclude=["G0", "G1"],
        candidates="G?",
    )
    for outcome in selection.outcomes:
        for panel in outcome.panel.genes, *outcome.assessment.panels:
            assert "G4" in panel and set(panel) <= {f"G{n}" for n in range(2, 10)}
    cpm = 1e6 * reads.X.G4 / reads.X.sum(axis=1)
    np.testing.assert_allclose(selection.values.G4, np.log2(cpm + 1))
    assert "forced into the panel ('G4') was not picked" in selection.verdict
    assert "only 8 genes to choose from" in selection.verdict


def test_select_without_marker_candidates_finds_no_evidence(reads):
    selection = run_select(reads, candidates="G2?", n_permutations=19)
    assert selection.evidence == "none"
    assert selection.outcomes[0].assessment.baselines.balanced_accuracy.max() < 0.8


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"include": "G2999"}, "no gene or file 'G2999'. The nearest: 'G299'"),
        ({"exclude": "MT-*"}, "no gene or file 'MT-"),
        ({"candidates": "absent.txt"}, "no gene or file 'absent.txt'"),
        ({"include": "G1", "exclude": "G?"}, "must be disjoint; got 'G1'"),
        ({"exclude": "*"}, "at least 1 gene; got 0"),
        ({"include": "G?"}, "names 10 genes"),
        ({"include": "G5", "reference": "G5"}, "is in the panel"),
    ],
)
def test_select_with_invalid_constraints_raises(reads, options, message):
    with pytest.raises(ValueError, match=message):
        run_select(reads, **options)


@pytest.mark.parametrize(
    "text",
    [
        "G1\nG2\nOTHER\n",
        "gene\ng1\ng2\nOTHER\n",
        "G1,G2,OTHER\n",
        "probe,symbol\n1_at,G1\n2_at,G2\n3_at,OTHER\n",
        "gene\ta\tb\nG1\t1.5\t2\nG2\t3\t4\nOTHER\t5\t6\n",
        "sample,G1,G2,OTHER\na,1,2,3\nb,4,5,6\n",
        "#1.2\n3\t2\nName\tDescription\ta\tb\n1_at\tG1\t1\t2\n2_at\tG2\t3\t4\n"
        "3_at\tOTHER\t5\t6\n",
    ],
)
def test_choose_genes_with_list_or_table_file_sets_candidates(reads, tmp_path, text):
    file = tmp_path / "genes.txt"
    file.write_text(text)
    data, constraints = choose_genes(reads, None, None, file)
    assert constraints.candidates == {"G1", "G2"}
    assert "Of the 3 names in genes.txt, 2 are genes of this table." in data.notes
    assert data.sources == {"genes.txt": hashlib.sha256(file.read_bytes()).hexdigest()}
    with pytest.raises(ValueError, match="no gene 'OTHER'"):
        choose_genes(reads, None, file, None)


def test_choose_genes_with_symbol_includes_top_probe_or_excludes_all_probes(reads):
    symbols = pd.Series({"G4": "MYC", "G5": "MYC", "G7": "MYC / MYCN"})
    data = replace(reads, symbols=symbols)
    assert choose_genes(data, "myc", None, None)[1].forced == ("G5",)
    assert choose_genes(data, None, "MYC", None)[1].excluded == {"G4", "G5", "G7"}


def test_select_with_changed_option_changes_checkpoint_directory(reads, monkeypatch):
    directories = set()

    def record_directory(method, prepared, options, checkpoint):
        directories.add(checkpoint.directory)
        raise InterruptedError

    monkeypatch.setattr(select, "_run_method", record_directory)
    changes = [
        {name: "G?"} for name in ("include", "exclude", "candidates", "reference")
    ]
    changes += [{}, {"values": "linear"}, {"as_counts": False}]
    for options in changes:
        with pytest.raises(InterruptedError):
            run_select(reads, "auto", **options)
    assert len(directories) == len(changes)


@pytest.mark.slow
def test_select_command_with_assay_options_writes_assay_section(reads, tmp_path):
    table, gene_file, output = (
        tmp_path / name for name in ("x.csv", "forced.txt", "out")
    )
    reads.X.assign(**{"class": Y}).rename_axis("sample").to_csv(table)
    gene_file.write_text("G0\n")
    command = [
        "select",
        table,
        "--include",
        gene_file,
        "--exclude",
        "G1",
        "--genes",
        "2",
    ]
    command += ["--permutations", "19", "--repeats", "1", "--out", output, "--json"]
    result = CliRunner().invoke(main, list(map(str, command)))
    assert result.exit_code == 0, result.output
    selection = json.loads(result.stdout)
    assert selection["genes"][0] == "G0" and "forced.txt" in selection["inputs"]
    assert set(pd.read_csv(output / "reference_genes.csv").gene[:2]) == {"G5", "G6"}
    rule, page = (
        gp.Panel.load(output).rule(),
        (output / "report.html").read_text("utf-8"),
    )
    assert "For the assay" in page and rule.formulas[0].formula in page
    assert CliRunner().invoke(main, ["rule", str(output)]).stdout == f"{rule}\n"

    gp.write_results(run_select(reads), tmp_path / "untested")
    assert "For the assay" not in (tmp_path / "untested/report.html").read_text("utf-8")


def test_select_with_low_ct_value_does_not_mask_it_as_undetermined():
    ct = 29 - simulate_assay_logs()
    ct["UP1"] -= 17.5  # about 3.5 in tumours
    assert (
        get_highest_classes(run_select(gp.Dataset(ct, Y), values="ct"))["UP1"]
        == "tumour"
    )


def test_select_with_preamplified_ct_does_not_infer_delta_ct():
    ct = 21 - simulate_assay_logs()
    ct.loc["s1", "DOWN1"] = np.nan
    symbols = pd.Series({"REF1": "ACTB", "REF2": "GAPDH"})
    selection = run_select(
        gp.Dataset(ct, Y, symbols=symbols), values="ct", reference="ACTB,GAPDH"
    )
    assert selection.outcomes[0].panel.reference == ["REF1", "REF2"]
    assert "Undetermined or empty wells: 1." in str(selection.data.notes)


def test_choose_genes_with_multiline_list_returns_all_genes(reads, tmp_path):
    (file := tmp_path / "genes.txt").write_text("G1, G2, G3\nG4, G5, G6\nG7\n")
    excluded_genes = choose_genes(reads, None, file, None)[1].excluded
    assert excluded_genes == {f"G{number}" for number in range(1, 8)}


def test_choose_genes_with_unspaced_symbol_list_splits_symbols(reads):
    data = replace(
        reads, symbols=pd.Series({"G4": "MIR4640///DDR1", "G5": "THRA1/BTR"})
    )
    assert choose_genes(data, None, "DDR1,THRA1/BTR", None)[1].excluded == {"G4", "G5"}


def test_dataset_with_array_labels_assigns_sample_index():
    for y in Y.to_numpy(), Y.array, Y.to_frame():
        assert gp.Dataset(simulate_assay_logs(), y).y.to_dict() == Y.to_dict()


@pytest.mark.parametrize("header", ['"","x"', "rank,entrez"])
def test_choose_genes_with_row_numbers_does_not_match_entrez_ids(
    reads, tmp_path, header
):
    data = replace(reads, X=reads.X.rename(columns=lambda gene: gene[1:]))
    expected = [str(number) for number in range(200, 100, -5)]
    rows = (f"{rank},{gene}" for rank, gene in enumerate(expected, start=1))
    (file := tmp_path / "genes.csv").write_text("\n".join([header, *rows]))
    assert choose_genes(data, None, None, file)[1].candidates == set(expected)
