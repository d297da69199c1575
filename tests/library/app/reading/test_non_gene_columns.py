import os
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort, transpose_cohort

import genepanel as gp
from genepanel.app.reading import header_patterns, non_gene_columns

RNG = np.random.default_rng(1)
N_SAMPLES = 30
LOG_VALUES, Y = make_cohort(N_SAMPLES, 60)
COUNTS, _ = make_cohort(N_SAMPLES, 60, counts=True)
SYMBOLS = [
    f"{a}{b}{c}{'' if a in 'AB' else 1}" for a in "ABCDE" for b in "FGH" for c in "KLMN"
]
MOUSE_VALUES = LOG_VALUES.set_axis([f"Sl{name.lower()}" for name in SYMBOLS], axis=1)
GENE_VALUES = RNG.normal(8, 1, N_SAMPLES).round(4)
IS_TUMOUR = (Y == "tumour").to_numpy()


def insert_column(X, index, name, values):
    X = X.copy()
    X.insert(index, name, values)
    return X


@pytest.mark.parametrize(
    ("X", "index", "name", "values", "reason"),
    [
        (LOG_VALUES, 30, "Breslow", GENE_VALUES, "name"),
        (MOUSE_VALUES, 30, "necrosis", GENE_VALUES, "name"),
        (LOG_VALUES, 0, "nodes_positive", GENE_VALUES, "name"),
        (
            LOG_VALUES.set_axis([f"ENSG{j:011}" for j in range(60)], axis=1),
            60,
            "PSA",
            GENE_VALUES,
            "name",
        ),
        (LOG_VALUES, 60, "nFeature_RNA", RNG.normal(12_000, 900, N_SAMPLES), "scale"),
        (LOG_VALUES, 30, "Hemoglobin [g/dL]", GENE_VALUES, "name"),
        (LOG_VALUES, 30, "Ki67", RNG.integers(5, 15, N_SAMPLES), "whole"),
        (LOG_VALUES, 30, "LDH", RNG.normal(250, 40, N_SAMPLES), "scale"),
        (LOG_VALUES, 30, "NPI", RNG.normal(7, 1, N_SAMPLES).round(1), "rounded"),
        (
            LOG_VALUES.set_axis(SYMBOLS, axis=1),
            60,
            "CA125",
            RNG.uniform(20, 90, N_SAMPLES),
            "scale",
        ),
        (COUNTS, 30, "PC1", RNG.normal(0, 9, N_SAMPLES), "fractions"),
        (COUNTS, 30, "GN99A", RNG.permutation(N_SAMPLES) + 101, "running"),
        (COUNTS, 30, "GN99A", COUNTS.sum(axis=1), "total"),
        (LOG_VALUES, 30, "GN99A", LOG_VALUES.mean(axis=1).round(3), "mean"),
    ],
)
def test_find_ambiguous_columns_with_anomalous_column_returns_reason(
    X, index, name, values, reason
):
    X = insert_column(X, index, name, values)
    reasons = non_gene_columns.find_ambiguous_columns(X, list(X))
    assert list(reasons) == [name] and reason in reasons[name]


@pytest.mark.parametrize(
    ("X", "index", "name", "values"),
    [
        (COUNTS, 0, "MARKER1", RNG.poisson(20_000 * IS_TUMOUR)),
        (COUNTS, 0, "ESR1", RNG.poisson(20_000 * IS_TUMOUR)),
        (LOG_VALUES, 60, "ERBB2", GENE_VALUES + 6 * IS_TUMOUR),
        (LOG_VALUES.set_axis(SYMBOLS, axis=1), 60, "XIST", GENE_VALUES * IS_TUMOUR),
        (LOG_VALUES.set_axis(SYMBOLS, axis=1), 0, "C1orf112", GENE_VALUES),
        (LOG_VALUES.set_axis(SYMBOLS, axis=1), 0, "1-Mar", GENE_VALUES),
        (LOG_VALUES.add_suffix("_at"), 0, "AFFX-BioB-5_at", GENE_VALUES),
        (
            MOUSE_VALUES,
            0,
            "Gapdh",
            GENE_VALUES,
        ),
    ],
)
def test_find_ambiguous_columns_real_marker_returns_empty(read, X, index, name, values):
    X = insert_column(X, index, name, values)
    assert non_gene_columns.find_ambiguous_columns(X, list(X)) == {}
    assert list(read(X, Y).X) == list(X)


def test_read_with_include_treats_metadata_columns_as_genes(read):
    X = LOG_VALUES.assign(
        riskScore=GENE_VALUES, Breslow=GENE_VALUES, n=range(N_SAMPLES)
    )
    assert list(read(X, Y).about)[-2:] == ["riskScore", "n"]
    data = read(transpose_cohort(X), Y, include=["risk*", "breslow,n"])
    assert list(data.X) == list(X) and data.included == ("riskScore", "Breslow", "n")
    assert list(read(X, expected_genes=["Breslow", "riskScore", "n"]).X) == list(X)
    for option in "include", "ignore":
        with pytest.raises(ValueError, match=r"'Breslov'\. The nearest: 'Breslow'"):
            read(X, Y, **{option: ["Breslov"]})


def test_read_with_identical_gene_columns_retains_all_genes(read):
    X = LOG_VALUES * 0 + GENE_VALUES[:, None]
    assert read(X, Y).X.shape == X.shape


@pytest.mark.slow
def test_find_non_genes_real_cohorts_returns_empty():
    files = sorted(Path(os.environ.get("GENEPANEL_COHORTS", "none")).glob("*.npz"))
    if not files:
        pytest.skip("needs the cohorts in the directory named by GENEPANEL_COHORTS")
    for file in files:
        arrays = np.load(file)
        X = pd.DataFrame(arrays["X"].astype(float), columns=arrays["genes"])
        genes = list(map(str, X))
        indices = [
            *non_gene_columns.find_non_genes_by_name(genes),
            *non_gene_columns.find_non_genes_by_value(genes, X.to_numpy()),
        ]
        assert [genes[j] for j in indices] == [], file.name


@pytest.mark.parametrize(
    ("gene_decimals", "column_decimals", "expected"),
    [(3, 0, True), (3, 1, True), (0, 2, True), (3, 3, False), (0, 0, False)],
)
def test_find_ambiguous_columns_unique_precision_returns_column(
    gene_decimals, column_decimals, expected
):
    values = np.random.default_rng(0).normal(50, 9, (30, 125))
    X = pd.DataFrame(values.round(gene_decimals))
    X.columns = ["".join(letters) for letters in product("ABCDE", repeat=3)]
    X.insert(60, "ECOG", values[::-1, 0].round(column_decimals))
    assert bool(non_gene_columns.find_ambiguous_columns(X, ["ECOG"])) == expected


REAL_GENES = [
    *["OS-9", "OS.9", "Leptin", "IFN-gamma", "Tnfrsf21", "engrailed", "age-1", "EGFP"],
    *["Eotaxin", "Sex-lethal", "Tumor necrosis factor alpha", "Death receptor 5"],
]


def run_small_selection(data, **options):
    return gp.select(data, n_genes=2, n_repeats=1, n_permutations=19, **options)


@pytest.mark.parametrize("name", REAL_GENES)
@pytest.mark.parametrize("index", [0, 30, 60])
def test_read_with_atypical_gene_name_retains_gene(read, name, index):
    X = insert_column(LOG_VALUES, index, name, GENE_VALUES)
    assert list(read(X, Y).X) == list(read(transpose_cohort(X), Y).X) == list(X)


@pytest.mark.parametrize("name", ["Eotaxin", "Breslow", "PCT", "run", "Death receptor"])
def test_select_ambiguous_marker_raises_unless_included_or_ignored(read, name):
    X = insert_column(LOG_VALUES, 30, name, GENE_VALUES + 9 * IS_TUMOUR)
    with pytest.raises(ValueError, match=f"include=.'{name}'.*ignore=.'{name}'"):
        run_small_selection(read(X, Y))
    selection = run_small_selection(read(X, Y, include=[name]))
    assert (
        name in selection.outcomes[0].panel.genes and not selection.constraints.forced
    )
    assert name not in run_small_selection(read(X, Y, ignore=[name])).values
    assert run_small_selection(read(X, Y), exclude=name).constraints.allowed


def test_select_with_uninformative_ambiguous_column_retains_column(read):
    values = np.tile([7.01, 9.02], N_SAMPLES // 2)[np.argsort(np.argsort(IS_TUMOUR))]
    X = insert_column(LOG_VALUES, 30, "Eotaxin", values)
    assert "Eotaxin" in run_small_selection(read(X, Y)).values


def test_select_marker_between_metadata_columns_raises(read):
    X = LOG_VALUES.set_axis(SYMBOLS, axis=1).assign(
        age=RNG.integers(30, 80, N_SAMPLES), PSA=GENE_VALUES + 4 * IS_TUMOUR
    )
    with pytest.raises(ValueError, match=r"'PSA' \(it stands among the metadata"):
        run_small_selection(read(X, Y))


@pytest.mark.parametrize("index", [0, 30, 60])
def test_read_row_total_column_at_any_index_is_excluded(read, index):
    X = insert_column(COUNTS, index, "GN99A", COUNTS.sum(axis=1))
    assert list(read(X, Y).X) == list(COUNTS)


@pytest.mark.parametrize(
    "name",
    ["ERCC-00130", "gSpikein_ERCC-00002", "SIRV101", "AFFX-BioB-5_at", "POS_A(128)"],
)
def test_select_with_control_probe_excludes_probe_from_panel(read, name):
    X = insert_column(LOG_VALUES, 30, name, GENE_VALUES + 9 * IS_TUMOUR)
    selection = run_small_selection(read(X, Y))
    assert name not in selection.outcomes[0].assessment.gene_frequency
    assert name not in selection.outcomes[0].panel.genes
    assert (
        name in run_small_selection(read(X, Y, include=[name])).outcomes[0].panel.genes
    )


@pytest.mark.parametrize("name", ["ERCC1", "ERCC6L2", "pos-1", "POSTN", "NEGR1"])
def test_is_control_real_gene_returns_false(name):
    assert not header_patterns.is_control(name)


@pytest.mark.parametrize("category", ["Positive", "NEGATIVE", "SpikeIn"])
def test_read_with_annotated_control_probes_excludes_probes(read, category):
    table = transpose_cohort(COUNTS)
    categories = ["Endogenous"] * 50 + ["Housekeeping"] * 6 + [category] * 4
    table.insert(0, "Probe type", categories)
    assert list(read(table, Y).X) == list(COUNTS)[:56]
