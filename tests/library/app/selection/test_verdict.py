"""Tests of the verdict under batch, depth and preselection confounding."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.feature_selection import f_classif

import genepanel as gp
from genepanel.app.confounders.depth import equalise_depth
from genepanel.assessment.cohort import make_cohort
from genepanel.assessment.permutation import find_exchangeable_blocks, permute_labels

Y = np.repeat(["case", "control"], 20)
IS_CASE = Y == "case"
UNEVEN_BATCH = np.repeat([0, 1, 0, 1], [17, 3, 3, 17])  # associated with the class


def simulate_values(n_genes=200, effect=0, seed=0):
    X = np.random.default_rng(seed).normal(size=(40, n_genes))
    X[IS_CASE, -4:] += effect
    return X


def add_batch_effects(X, batches):
    effects = np.random.default_rng(1).normal(size=(batches.max() + 1, 30))
    X[:, :30] += 1.5 * effects[batches]
    return X


def simulate_counts(depth, effect=0, n_genes=300, seed=0):
    rng = np.random.default_rng([seed, 1])
    mean = np.outer(depth, rng.lognormal(0, 1.5, n_genes))
    return rng.poisson(
        mean * 2 ** (0.5 * simulate_values(n_genes, effect, seed))
    ).astype(float)


def make_dataset(X, **columns):
    X = pd.DataFrame(X).add_prefix("G")
    metadata = pd.DataFrame(columns, X.index).astype(str)
    return gp.Dataset(X, pd.Series(Y, name="class"), about=metadata)


def run_select(X, n_permutations=39, **columns):
    data = X if isinstance(X, gp.Dataset) else make_dataset(X, **columns)
    return gp.select(data, n_genes=3, n_repeats=2, n_permutations=n_permutations)


def test_select_with_signal_or_noise_returns_clear_or_none_verdict():
    assert run_select(simulate_values(effect=2)).evidence == "clear"
    assert run_select(simulate_values()).evidence == "none"


def test_select_without_evidence_records_verdict_in_panel():
    assert (
        "its verdict was 'none'"
        in run_select(simulate_values()).outcomes[0].panel.rule().summary
    )


@pytest.mark.parametrize("n_permutations", [0, 10, 18])
@pytest.mark.parametrize("effect", [0, 9])
def test_select_with_too_few_permutations_returns_untested_verdict(
    n_permutations, effect
):
    selection = run_select(simulate_values(effect=effect), n_permutations)
    assert selection.evidence == "untested" and "no evidence" not in selection.verdict


def test_select_with_three_samples_per_class_returns_untested_verdict():
    assert gp.select(gp.simulate([3, 3], 9, 100), n_genes=1).evidence == "untested"


@pytest.mark.parametrize("name", ["batch", "Scan date", "zq"])
def test_select_with_associated_batch_returns_clear_verdict_only_for_signal(name):
    selection = run_select(
        add_batch_effects(simulate_values(), UNEVEN_BATCH), **{name: UNEVEN_BATCH}
    )
    assert selection.evidence == "confounded" and repr(name) in selection.verdict
    assert selection.differences.handling[name] == "a batch"
    assert (
        run_select(
            add_batch_effects(simulate_values(effect=4), UNEVEN_BATCH),
            **{name: UNEVEN_BATCH},
        ).evidence
        == "clear"
    )


def test_select_with_batch_options_overrides_detection():
    data = make_dataset(
        add_batch_effects(simulate_values(), UNEVEN_BATCH), stage=UNEVEN_BATCH
    )
    assert run_select(data).evidence == "clear"  # a stage is part of the disease
    assert run_select(replace(data, batches=data.about.stage)).evidence == "confounded"
    ignoring_data = replace(
        make_dataset(data.X.to_numpy(), plate=UNEVEN_BATCH), find_batches=False
    )
    assert run_select(ignoring_data).evidence == "clear"


@pytest.mark.parametrize(
    "columns",
    [
        {"site": IS_CASE},
        {"x": np.where(IS_CASE, "2020-01-05", "2021-03-09")},
        {"x": np.where(IS_CASE, "plate1", "plate2")},
        {"done": pd.date_range("2020-01-01", periods=40)},
    ],
)
def test_select_with_single_class_batches_returns_confounded_verdict(columns):
    assert run_select(simulate_values(effect=9), **columns).evidence == "confounded"


def test_select_with_nested_levels_infers_batches_unless_signal_generalises():
    levels = np.arange(40) // 10
    assert (
        run_select(add_batch_effects(simulate_values(), levels), zq=levels).evidence
        != "clear"
    )
    subtypes = simulate_values(effect=6)
    subtypes[:, -4:] += 0.7 * (levels % 2)[:, None]
    selection = run_select(subtypes, zq=levels)
    assert selection.evidence == "clear" and "also differ in 'zq'" in selection.verdict


@pytest.mark.parametrize(
    ("name", "case_value", "control_value"),
    [
        ("study", "TCGA", "GTEx"),
        ("dataset", "GSE1456", "GSE2034"),
        ("preservation", "FFPE", "frozen"),
        ("fixation_status", "FFPE", "frozen"),
        ("tumour_source", "Oslo", "Bergen"),
        ("origin", "The Cancer Genome Atlas", "blood bank"),
        ("group", "TCGA tumour", "GTEx normal"),
        ("preservation", "FFPE tumour", "frozen normal"),
        ("dataset", "tcga_tumor", "gtex_normal"),
        ("source", "tumour bank", "autopsy"),
        ("dataset", "TCGA-BRCA", "GTEx normal breast"),
        ("DNase_treatment", "yes", "no"),
        ("storage_days", "30", "900"),
        ("globin_depletion", "GLOBINclear", "none"),
        ("x17", "1", "2"),
        ("x17", "A", ""),
    ],
)
def test_select_with_one_batch_per_class_returns_confounded_verdict(
    name, case_value, control_value
):
    data = make_dataset(
        simulate_values(effect=4),
        **{name: np.where(IS_CASE, case_value, control_value)},
    )
    selection = run_select(data, 19)
    assert selection.evidence == "confounded"
    assert f"ignored={[name]}" in selection.verdict
    assert run_select(replace(data, ignored=(name,)), 19).evidence == "clear"


@pytest.mark.parametrize(
    "study",
    [
        np.where(IS_CASE, np.tile(["TCGA", "ICGC"], 20), "GTEx"),
        np.repeat(["TCGA", "GTEx"], [21, 19]),
    ],
    ids=["two studies in one class", "one mismatched sample"],
)
def test_select_with_nearly_one_batch_per_class_returns_confounded_verdict(study):
    assert (
        run_select(
            add_batch_effects(simulate_values(), 1 * (study == "GTEx")), study=study
        ).evidence
        == "confounded"
    )


def test_select_with_class_specific_accession_prefixes_returns_confounded_verdict():
    names = [f"{'TCGA' if case else 'GTEX'}-{i}" for i, case in enumerate(IS_CASE)]
    X = pd.DataFrame(simulate_values(effect=4), names).add_prefix("G")
    assert run_select(gp.Dataset(X, pd.Series(Y, names)), 19).evidence == "confounded"


@pytest.mark.parametrize(
    ("name", "case_value", "control_value"),
    [
        ("group", "Case", "CONTROL"),
        ("arm", "cases", "ctrl"),
        ("is_case", "1", "0"),
        ("class_code", "2", "1"),
        ("source_name_ch1", "hepatocellular carcinoma", "normal liver"),
        ("sample_type", "Primary Tumor", "Solid Tissue Normal"),
        ("disease state:ch1", "sepsis", "SIRS"),
        ("histological_type", "serous", ""),
        ("grade", "high", "low"),
        ("condition", "sepsis", "volunteer"),
        ("characteristics_ch1", "tissue: PDAC", "tissue: non-tumor"),
        ("tissue:ch1", "colorectal adenocarcinoma", "adjacent mucosa"),
        ("smoking", "smoker", "non-smoker"),
        ("gleason", np.tile(["7", "8"], 20), "0"),
    ],
)
def test_select_with_class_alias_returns_clear_verdict(name, case_value, control_value):
    column = np.where(IS_CASE, case_value, control_value)
    assert (
        run_select(simulate_values(effect=3), 19, **{name: column}).evidence == "clear"
    )


@pytest.mark.parametrize("name", ["louvain", "leiden_0.5", "seurat_clusters"])
def test_select_with_clustering_column_returns_clear_verdict(name):
    clusters = np.repeat([0, 1, 4, 2, 3], [9, 8, 6, 8, 9])
    X = add_batch_effects(simulate_values(effect=3), clusters)
    assert run_select(X, 19, **{name: clusters}).evidence == "clear"


def test_select_with_metadata_returns_scipy_p_values():
    age = np.random.default_rng(0).normal(60, 9, 40).round(1) + 6 * IS_CASE
    table = run_select(
        simulate_values(), 0, age=age, sex=np.arange(40) % 2, row=range(40)
    ).differences
    assert table.p_value["age"] == pytest.approx(
        stats.kruskal(age[:20], age[20:]).pvalue
    )
    assert table.p_value["sex"] == 1 and "row" not in table.index


def test_permute_labels_with_batches_and_groups_preserves_both():
    patients, batches = np.arange(40) // 2, np.repeat([0, 1, 0, 1], [14, 6, 4, 16])
    cohort = replace(make_cohort(simulate_values(), Y, patients), batches=batches)
    rng, blocks = np.random.default_rng(0), find_exchangeable_blocks(cohort)
    draws = np.array([permute_labels(blocks, rng) for _ in range(50)])
    assert (draws[:, ::2] == draws[:, 1::2]).all()
    assert (draws[:, batches == 0].sum(axis=1) == 4).all()
    assert len(np.unique(draws, axis=0)) > 40


def test_select_with_many_batches_holds_out_whole_batches():
    data = replace(
        make_dataset(simulate_values(effect=3)), batches=pd.Series(np.arange(40) % 5)
    )
    folds = run_select(data, 0).outcomes[0].assessment.folds
    assert (folds.groupby(data.batches).nunique() == 1).all(axis=None)


@pytest.mark.parametrize(("per_gene", "ceiling"), [(300, None), (0.7, 40)])
def test_select_with_only_depth_difference_returns_confounded_verdict(
    per_gene, ceiling
):
    depth = per_gene * np.where(IS_CASE, 3, 1)
    verdicts = [
        run_select(
            np.log1p(simulate_counts(depth, seed=seed).clip(0, ceiling)), 19
        ).evidence
        for seed in range(10)
    ]
    assert verdicts.count("confounded") >= 8  # allows for the 5% false positive rate


def test_depth_control_with_true_signal_preserves_signal():
    depth = 100 * np.where(IS_CASE, 3, 1)
    assert run_select(np.log1p(simulate_counts(depth, effect=4))).evidence == "clear"


def test_select_with_only_detection_difference_returns_confounded_verdict():
    X = 2 ** (16 + simulate_values(300) + np.linspace(0, 8, 300))
    X[
        np.random.default_rng(1).random(X.shape) < np.where(IS_CASE, 0.5, 0.1)[:, None]
    ] = 0
    selection = run_select(X)
    assert selection.evidence == "confounded"
    assert selection.differences.p_value["Share not detected"] < 1e-6


def test_equalise_depth_on_null_data_restores_false_positive_rate():
    X = np.log1p(simulate_counts(np.where(IS_CASE, 10, 2), n_genes=3000))
    raw_p_values, new_p_values = (
        f_classif(values, Y)[1] for values in (X[:, X.std(0) > 0], equalise_depth(X))
    )
    assert (
        np.mean(raw_p_values < 0.05) > 0.8
        and 0.03 < np.mean(new_p_values < 0.05) < 0.07
    )


@pytest.mark.parametrize(
    "transform",
    [np.copy, np.log1p, lambda X: np.log2(X + 1), lambda X: np.log10(X + 0.5)],
)
def test_equalise_depth_with_few_low_counts_restores_false_positive_rate(transform):
    tables = [
        simulate_counts(np.where(IS_CASE, 15, 3), n_genes=8, seed=s) for s in range(100)
    ]
    raw_p_values = [f_classif(X + simulate_values(8) / 1e6, Y)[1] for X in tables]
    X_equalised = [equalise_depth(transform(X).round(3)) for X in tables]
    new_p_values = [f_classif(X + simulate_values(8) / 1e6, Y)[1] for X in X_equalised]
    assert np.mean(np.less(raw_p_values, 0.05)) > 0.8
    assert 0.03 < np.mean(np.less(new_p_values, 0.05)) < 0.07


def test_equalise_depth_with_any_table_preserves_column_order():
    X = simulate_values(effect=5)
    X[:, :50] = 0  # constant genes, which cannot be equalised
    X_equalised = equalise_depth(X)
    assert X_equalised.shape == X.shape and not X_equalised[:, :50].any()
    top_columns = np.argsort(f_classif(X_equalised[:, 50:], Y)[0])[-4:] + 50
    assert set(top_columns) == {196, 197, 198, 199}


def test_select_with_genes_missing_in_one_class_adds_note():
    X = simulate_values()
    X[~IS_CASE, :10] = np.nan
    X[::7, 50:90] = np.nan
    assert any(
        "10 genes are missing far more" in n for n in run_select(X, 0).data.notes
    )


@pytest.mark.parametrize("n_on", [19, 12])
def test_select_with_marker_in_class_subset_retains_it_after_count_filter(n_on):
    X = simulate_counts(np.full(40, 1000))
    X[:, 0] = np.where(np.arange(40) < n_on, 2000, 0)
    assert "G0" in run_select(X, 0).outcomes[0].panel.genes


def test_select_with_fpkm_values_does_not_infer_counts():
    rng = np.random.default_rng(0)
    X = (
        rng.lognormal(0, 2, 1000)
        * 2 ** (0.5 * simulate_values(1000))
        * rng.lognormal(0, 0.2, (40, 1))
    )
    X[:, 0] = np.where(IS_CASE, 2, 0.4) * rng.lognormal(0, 0.3, 40)
    outcome = run_select(np.where(X < 0.03, 0, X), 0).outcomes[0]
    assert "G0" in outcome.panel.genes and not outcome.panel.from_counts


@pytest.mark.parametrize("gene_count", [2, 3, 12, 60])
def test_select_with_common_shift_in_small_count_table_advises_normalisation(
    gene_count,
):
    counts = simulate_counts(400 * np.where(IS_CASE, 3, 1), n_genes=60)[:, :gene_count]
    options = {"n_genes": 1, "n_repeats": 2, "n_permutations": 19}
    selection = gp.select(make_dataset(counts), **options)
    assert selection.evidence == "confounded" and "reference=" in selection.verdict
    linear_selection = gp.select(make_dataset(counts), values="linear", **options)
    assert linear_selection.evidence == "clear"
    assert "chosen without these samples" in linear_selection.verdict


@pytest.mark.parametrize("gene_count", [12, 60])
def test_select_with_markers_in_small_count_table_passes_depth_control(gene_count):
    counts = simulate_counts(
        400 * np.where(IS_CASE, 3, 1), effect=4, n_genes=gene_count
    )
    assert run_select(counts).evidence == "clear"


@pytest.mark.parametrize("effect", [0, 1.5])
def test_select_with_reference_genes_distinguishes_common_shift_from_depth(effect):
    verdicts = []
    for seed in range(5):
        counts = simulate_counts(300 * np.where(IS_CASE, 3, 1), n_genes=40, seed=seed)
        reference = np.argsort(counts.mean(axis=0))[-8:-3]
        targets = np.setdiff1d(np.arange(40), reference)
        counts[np.ix_(IS_CASE, targets)] *= 2**effect
        names = [f"G{j}" for j in reference]
        options = {"n_genes": 3, "n_repeats": 1, "n_permutations": 19}
        selection = gp.select(make_dataset(counts.round()), reference=names, **options)
        verdicts.append(selection.evidence)
    assert verdicts.count("clear") >= 4 if effect else verdicts.count("clear") <= 1


@pytest.mark.parametrize("off_level", [0, 0.3])
@pytest.mark.parametrize("marker_count", [5, 20])
def test_select_with_lowly_expressed_on_off_markers_returns_clear_verdict(
    off_level, marker_count
):
    rng = np.random.default_rng(0)
    X = simulate_values(300) + rng.normal(8, 1.5, 300)
    high_values, low_values = rng.normal(2, 0.4, (2, 20, marker_count))
    X[:, :marker_count] = np.vstack([high_values, low_values * off_level])
    assert run_select(X, 19).evidence == "clear"


@pytest.mark.parametrize("kept_count", [50, 100])
def test_select_with_noise_preselected_on_same_samples_withholds_clear_verdict(
    kept_count,
):
    X, y = np.random.default_rng(0).normal(size=(120, 20_000)), np.arange(120) % 2
    X_top = X[:, np.argsort(-f_classif(X, y)[0])[:kept_count]]
    selection = gp.select(
        gp.Dataset(X_top, y), n_genes=15, n_repeats=2, n_permutations=19
    )
    assert selection.outcomes[0].assessment.interval[0] > 0.5  # it would be clear
    assert selection.evidence == "weak"
    assert "chosen without these samples" in selection.verdict


def test_select_with_preselected_markers_returns_clear_verdict_and_caveat():
    X = simulate_values(10_000, effect=3)
    selection = run_select(X[:, np.argsort(-f_classif(X, Y)[0])[:200]])
    assert selection.evidence == "clear"
    assert "chosen without these samples" in selection.verdict
    assert "chosen without" not in run_select(simulate_values(effect=3)).verdict


def test_select_with_large_table_in_ct_range_requires_value_type():
    with pytest.raises(ValueError, match="values='ct'"):
        run_select(28 + simulate_values(1200))


@pytest.mark.parametrize("seed", range(3))
def test_select_with_markers_undetected_in_one_class_returns_clear_verdict(seed):
    rng = np.random.default_rng(seed)
    levels = np.append([8] * 3, rng.uniform(4, 11, 197))
    counts = rng.poisson(2 ** (levels + rng.normal(0, 0.6, (len(Y), 200))))
    counts[~IS_CASE, :3] = 0
    assert run_select(counts, 19).evidence == "clear"
