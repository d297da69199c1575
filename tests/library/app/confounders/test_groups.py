"""Detection of related samples from metadata, sample names and correlations."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from reference import get_samples_directory, require_benchmark

import genepanel as gp
from genepanel.app.selection.prepare import prepare


def simulate_replicates(n_patients, copies, n_genes, correlation, seed=0):
    rng = np.random.default_rng(seed)
    patients = np.arange(n_patients).repeat(copies)
    effects = rng.normal(size=(n_patients, n_genes))[patients]
    noise = rng.normal(size=effects.shape)
    X = 8 + correlation**0.5 * effects + (1 - correlation) ** 0.5 * noise
    return X, np.where(patients < n_patients / 2, "case", "control"), patients


def find_groups(X, y, names=None, groups=None, **columns):
    index = pd.RangeIndex(len(X)) if names is None else pd.Index(names)
    data = gp.Dataset(
        pd.DataFrame(X, index),
        pd.Series(y, index),
        None if groups is None else pd.Series(groups, index),
        pd.DataFrame(columns, index).astype(str),
    )
    return prepare(data).cohort.groups.tolist()


@pytest.mark.parametrize("name", ["sample", "orig.ident", "Pt", "USUBJID", "zq"])
def test_prepare_with_arbitrarily_named_patient_column_infers_groups(name):
    X, y, patients = simulate_replicates(
        20, 3, 200, 0.1
    )  # too weak to detect without the column
    assert find_groups(X, y, **{name: patients}) == patients.tolist()
    assert find_groups(X, y) != patients.tolist()


@pytest.mark.parametrize(
    "form", ["P{p:02}_rep{r}", "m{p}_L00{r}", "T{r}_{p}", "{p}.{r}"]
)
def test_prepare_with_shared_name_stem_infers_groups(form):
    X, y, patients = simulate_replicates(20, 2, 100, 0.4)
    names = [form.format(p=p, r=row % 2 + 1) for row, p in enumerate(patients)]
    assert find_groups(X, y, names) == patients.tolist()


@pytest.mark.parametrize(
    "design",
    [(20, 3, 200, 0.7), (20, 3, 90, 0.98), (4, 3, 500, 0.97), (20, 2, 1000, 0.4)],
)
def test_prepare_with_unlabelled_replicates_infers_groups(design):
    X, y, patients = simulate_replicates(*design)
    assert find_groups(X, y) == patients.tolist()


def test_prepare_with_many_cells_per_donor_groups_by_donor():
    X, y, donors = simulate_replicates(8, 25, 200, 0.1)
    assert find_groups(X, y, specimen=donors) == donors.tolist()


def test_prepare_with_declared_and_detected_groups_merges_groups():
    X, y, patients = simulate_replicates(20, 3, 200, 0.97)
    groups = np.r_[0, 1, 2, 2, 4:60]  # joins the first two patients, and no more
    assert find_groups(X, y, groups=groups) == np.maximum(patients - 1, 0).tolist()


@settings(max_examples=15)
@given(st.integers(0, 10**6), st.integers(30, 600))
def test_prepare_with_independent_samples_infers_no_groups(seed, n_genes):
    X, y, _ = simulate_replicates(40, 1, n_genes, 0, seed)
    rng = np.random.default_rng(seed)
    X[y == "case"] += 9 * rng.normal(size=n_genes)  # the classes differ everywhere
    names = [f"{label}_{row % 20}" for row, label in enumerate(y)]
    columns = {"age": rng.integers(50, 70, 40), "sex": rng.integers(2, size=40)}
    assert len(set(find_groups(X, y, names, **columns))) >= 38


def test_prepare_with_site_code_in_barcode_infers_no_groups():
    X, y, hospitals = simulate_replicates(12, 5, 300, 0.05)
    names = [f"ZZ-H{hospital}-{row:04}" for row, hospital in enumerate(hospitals)]
    assert len(set(find_groups(X, y, names))) == 60


def test_prepare_srbct_dataset_finds_two_replicate_pairs():
    data = gp.load("srbct")
    is_paired = pd.Series(find_groups(data.X.to_numpy(), data.y)).duplicated(keep=False)
    assert data.y[is_paired].tolist() == ["1"] * 4


def test_prepare_lung_michigan_dataset_finds_no_replicates():
    require_benchmark("lung_michigan")
    data = gp.load("lung_michigan")
    assert len(set(find_groups(data.X.to_numpy(), data.y))) == len(data.X)


def test_prepare_with_two_lanes_per_library_groups_by_library():
    counts = pd.read_csv(
        get_samples_directory() / "GSE96870_counts_cerebellum.csv", index_col=0
    ).T
    rng = np.random.default_rng(0)
    lane_counts = rng.binomial(counts, 0.5)
    y = np.tile(rng.permutation(22) % 2, 2)
    assert (
        find_groups(np.vstack([lane_counts, counts - lane_counts]), y)
        == [*range(22)] * 2
    )


def test_prepare_coarser_name_stem_does_not_merge_replicate_groups():
    X, y, patients = simulate_replicates(24, 2, 300, 0.6)
    names = [f"box{p // 3}_p{p}_r{row % 2}" for row, p in enumerate(patients)]
    assert find_groups(X, y, names) == patients.tolist()
