"""Association tests, and the detection and combination of batches."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import genepanel as gp
from genepanel.app.confounders.batches import _compute_between_ss
from genepanel.app.confounders.groups import infer_groups
from genepanel.app.confounders.metadata import make_metadata_columns
from genepanel.app.selection.prepare import prepare
from genepanel.assessment.cohort import make_cohort
from genepanel.assessment.permutation import has_sufficient_permutations

Y = np.repeat(["case", "control"], 30)
IS_CASE = Y == "case"
ROWS = np.arange(60)
UNEVEN_BATCH = np.repeat([0, 1, 0, 1], [26, 4, 4, 26])  # associated with the class


def prepare_cohort(batches=None, names=None, **columns):
    """Prepare a cohort with four markers, and `batches` that shift 30 other genes."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(60, 200))
    X[IS_CASE, -4:] += 2
    if batches is not None:
        X[:, :30] += 1.5 * rng.normal(size=(batches.max() + 1, 30))[batches]
    X = pd.DataFrame(X, names).add_prefix("G")
    metadata = pd.DataFrame(columns, X.index)
    data = gp.Dataset(X, pd.Series(Y, X.index, name="class"), about=metadata)
    return prepare(data, find_replicates=False)


@pytest.mark.parametrize(
    "name", ["treatment_centre", "sample_type", "library type", "QC status"]
)
def test_prepare_batch_column_with_clinical_keyword_detects_batch(name):
    prepared_data = prepare_cohort(
        UNEVEN_BATCH, **{name: np.where(UNEVEN_BATCH, "normal", "cold")}
    )
    assert prepared_data.confounders.batch_names == [name]


@pytest.mark.parametrize(
    "columns",
    [
        {"site": np.where(IS_CASE, np.where(ROWS % 2, "left", "right"), "")},
        {"x": np.where(IS_CASE, pd.date_range("2020", periods=60).astype(str), "")},
        {"body_site": np.where(UNEVEN_BATCH, "colon", "rectum")},
        {"site": np.where(IS_CASE, "tumour", "adjacent")},
        {"hospital_free_days": ROWS + 9 * ~IS_CASE},
        {"slide_id": ROWS + 100},
    ],
)
def test_prepare_biological_column_with_laboratory_keyword_detects_no_batch(columns):
    assert prepare_cohort(**columns).confounders.batch_names == []


@pytest.mark.parametrize("control_value", ["", "Normal", "Day0"])
def test_prepare_with_subtypes_in_one_class_detects_no_batch(control_value):
    subtypes = np.where(IS_CASE, ROWS % 3 + 1, 0)
    column = np.where(IS_CASE, subtypes.astype(str), control_value)
    assert prepare_cohort(subtypes, CMS=column).confounders.batch_names == []


def test_prepare_many_associated_columns_retains_sufficient_permutations():
    rng = np.random.default_rng(1)
    plates = {f"plate{k}": rng.integers(0, 6, 60) + 3 * IS_CASE for k in range(6)}
    prepared_data = prepare_cohort(UNEVEN_BATCH, zq=UNEVEN_BATCH, **plates)
    batch_names = prepared_data.confounders.batch_names
    assert "zq" in batch_names and has_sufficient_permutations(prepared_data.cohort)
    assert (
        set(prepared_data.confounders.unexplained_columns)
        == set(plates) - set(batch_names)
        != set()
    )


def test_prepare_with_fully_confounded_batch_retains_batch():
    prepared_data = prepare_cohort(UNEVEN_BATCH, plate=UNEVEN_BATCH, lane=IS_CASE)
    assert "lane" in prepared_data.confounders.batch_names
    assert not has_sufficient_permutations(prepared_data.cohort)


@pytest.mark.parametrize(("name", "first"), [("plate", 301), ("zq", 1)])
def test_prepare_with_many_integer_batch_codes_treats_codes_as_categorical(name, first):
    batches = 2 * (ROWS % 7) + UNEVEN_BATCH  # their order is unrelated to the class
    prepared_data = prepare_cohort(batches, **{name: batches + first})
    assert prepared_data.confounders.batch_names == [name]


@pytest.mark.parametrize(
    ("batches", "form", "expected"),
    [
        (UNEVEN_BATCH, "{batch}_S{row}", ["part 1 of the names"]),
        (IS_CASE * 1, "S{row}-run{batch}", ["part 2 of the names"]),
        (IS_CASE * 1, "T{batch}_{row}", []),  # encodes the class
    ],
)
def test_prepare_with_batch_in_sample_names_detects_batch(batches, form, expected):
    names = [form.format(batch=batch, row=row) for row, batch in enumerate(batches)]
    confounders = prepare_cohort(batches, names).confounders
    assert (confounders.batch_names, confounders.unexplained_columns) == (expected, [])


def test_infer_groups_many_random_columns_returns_no_groups():
    rng = np.random.default_rng(2)
    case_values = rng.integers(20, 60, (150, 60)).astype(str)
    columns = {f"c{k}": np.where(IS_CASE, case_values[k], "") for k in range(150)}
    X = pd.DataFrame(rng.normal(size=(60, 200)))
    data = gp.Dataset(X, pd.Series(Y), about=pd.DataFrame(columns))
    cohort = make_cohort(X, Y, None)
    new_cohort, _ = infer_groups(
        cohort, cohort.values, make_metadata_columns(data), False
    )
    assert not new_cohort.is_grouped


def test_run_column_test_large_levels_matches_pearson_test():
    column = np.repeat([0, 1, 0, 1], [20, 10, 12, 18])
    expected = stats.chi2_contingency(pd.crosstab(column, Y), correction=False).pvalue
    table = prepare_cohort(zq=column).confounders.to_frame()
    assert table.p_value["zq"] == pytest.approx(expected)


def test_run_column_test_small_levels_matches_scipy_monte_carlo():
    column = np.repeat([0, 1, 2, 0, 1, 2], [17, 9, 4, 12, 17, 1])
    expected = stats.chi2_contingency(
        pd.crosstab(column, Y), correction=False, method=stats.MonteCarloMethod(rng=0)
    ).pvalue
    table = prepare_cohort(zq=column).confounders.to_frame()
    assert table.p_value["zq"] == pytest.approx(expected, abs=0.025)


def test_prepare_with_several_batch_columns_prioritises_largest_effect():
    batches = 2 * (ROWS % 4) + UNEVEN_BATCH
    sites = 2 * (ROWS % 5) + (IS_CASE ^ (ROWS % 12 == 0))
    assert (
        "zq" in prepare_cohort(batches, site=sites, zq=batches).confounders.batch_names
    )


def test_compute_between_ss_each_permutation_matches_anova():
    rng = np.random.default_rng(0)
    features, levels = rng.normal(size=(60, 3)), rng.permutation(ROWS**2 % 7 % 4)
    permutations = np.array([rng.permutation(60) for _ in range(5)])
    values_by_level = [
        pd.DataFrame(features[permutation]).groupby(levels)
        for permutation in permutations
    ]
    expected = [
        np.sum(rows.transform("mean").to_numpy() ** 2) for rows in values_by_level
    ]
    assert _compute_between_ss(features, levels, permutations) == pytest.approx(
        expected
    )
