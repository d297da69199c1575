"""Pasting and typing errors are corrected, or raise an error that names them."""

import io
import warnings

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort, transpose_cohort

import genepanel as gp
from genepanel.app.normalisation.training import ValueOptions, choose_normalisation
from genepanel.app.selection.covariates import extract_covariates

X, Y = make_cohort()
X_WIDE, _ = make_cohort(n_genes=200)
X_WIDE += np.random.default_rng(1).uniform(-4, 4, 200)
IS_TUMOUR = (Y == "tumour").to_numpy()


def write_padded_header(frame):
    """Return `frame` as R's `write.table` output with a right-padded header."""
    return frame.to_csv(index_label=False, lineterminator="\n").replace("\n", ",\n", 1)


def normalise_values(values):
    return choose_normalisation(gp.Dataset(values, Y), ValueOptions(), [])[0]


@pytest.mark.parametrize(
    ("table", "sheet"),
    [
        (write_padded_header(transpose_cohort(X)), Y),
        (write_padded_header(X), Y),
        (write_padded_header(X.join(Y)), None),
        (X, write_padded_header(pd.DataFrame({"lab": list("AAABBB") * 2, "state": Y}))),
    ],
    ids=["genes in rows", "genes in columns", "no sheet", "the sheet"],
)
def test_read_shifted_header_raises(read, table, sheet):
    with pytest.raises(ValueError, match="one column too far left"):
        read(table, sheet)


def test_read_with_unnamed_last_column_does_not_raise(read):
    assert list(read(transpose_cohort(X).assign(**{"": 1.5}), Y).y) == list(Y)
    remark = (
        transpose_cohort(X).rename_axis("miRNA").assign(**{"": ["check", *[""] * 29]})
    )
    assert list(read(remark, Y).y) == list(Y)


@pytest.mark.parametrize("swapped", [[0, 1], [7, 8], [20, 21]])
def test_read_reordered_second_header_raises(read, swapped):
    row_order = np.arange(30)
    row_order[swapped] = swapped[::-1]
    assert read(X[:6].to_csv() + X[6:].to_csv(), Y).X.equals(read(X, Y).X)
    with pytest.raises(ValueError, match="a second header has"):
        read(X[:6].to_csv() + X.iloc[6:, row_order].to_csv(), Y)


@pytest.mark.parametrize(("table_start", "sheet_start"), [(0, 1), (1, 0)])
def test_join_sheet_zero_and_one_based_indices_raises(read, table_start, sheet_start):
    table, sheet = (
        X.set_axis(np.arange(12) + table_start),
        Y.set_axis(np.arange(12) + sheet_start),
    )
    with pytest.raises(ValueError, match="from 0, and the other from 1"):
        read(table, sheet, classes=["tumour", "normal"])


def make_labels(first, second):
    return pd.Series([first, second, "other"] * 4, X.index, name="state")


@pytest.mark.parametrize(
    "pair",
    [
        "Tumor/Tumour",
        "Normal/Nromal",
        "Control/controls",
        "tumor A/tumer A",
        "T/Tumor",
        "yes/Y",
    ],
)
def test_read_misspelt_label_raises(read, pair):
    sheet = make_labels(*pair.split("/"))
    with pytest.raises(ValueError, match="one class"):
        read(X, sheet)
    assert len(read(X, sheet, classes=set(sheet)).classes) == 3


@pytest.mark.parametrize(
    "pair",
    [
        *("LumA/LumB", "ccRCC/chRCC", "typical/atypical", "Stage II/Stage III"),
        *("groupa/groupb", "I-II/III", "hypodiploid/hyperdiploid", "ERpos/ERneg"),
        *("stageii/stageiii", "male/female", "Luminal A/Luminal B", "wt/mt"),
        *("M/MSL", "i/iii", "I/IIa", "B/Tcell", "I/Invasive", "A/O"),
    ],
)
def test_read_with_similar_class_names_returns_distinct_classes(read, pair):
    assert len(read(X, make_labels(*pair.split("/"))).classes) == 3


@pytest.mark.parametrize("other", ["non responder", "Nonresponder", "non_responder"])
def test_read_labels_with_hyphen_variants_merges_spellings(read, other):
    assert sorted(read(X, make_labels("non-responder", other)).classes.values()) == [
        4,
        8,
    ]


@pytest.mark.parametrize("code", [-99, -999, 999, 9999])
def test_read_with_missing_value_code_returns_nan(read, code):
    X_coded, ages = X.copy(), [code, *range(50, 61)]
    X_coded.iloc[2, 3] = code
    data = read(X_coded, Y.to_frame().assign(age=ages), "state")
    np.testing.assert_array_equal(data.X, X_coded.replace(code, np.nan))
    assert extract_covariates(data, ["age"])[1].age.mean() == 55


def test_read_counts_with_maximum_999_preserves_values(read):
    assert read(make_cohort(counts=True)[0].clip(upper=999), Y).X.max(axis=None) == 999


def test_read_percent_signs_raises_with_cause(read):
    with pytest.raises(ValueError, match="Remove the % signs"):
        read(transpose_cohort(X).map("{}%".format), Y)


def test_read_headerless_annotation_sets_symbols(read):
    symbols = "".join(f"{gene},S{gene}\n" for gene in X)
    assert list(read(X, Y, annotation=symbols).symbols) == [f"S{gene}" for gene in X]


def test_read_xlsx_file_emits_no_deprecation_warning(read):
    transpose_cohort(X).to_excel(workbook := io.BytesIO())
    with warnings.catch_warnings(action="error", category=DeprecationWarning):
        assert read(workbook.getvalue(), Y).X.shape == X.shape


@pytest.mark.parametrize("base", [2, 10])
@pytest.mark.parametrize("linear", [IS_TUMOUR, np.arange(12) == 3, np.arange(12) != 3])
def test_choose_normalisation_mixed_log_and_linear_samples_raises(base, linear):
    X_mixed = X_WIDE / np.log2(base)
    X_mixed[linear] = 2 ** X_WIDE[linear]
    with pytest.raises(ValueError, match="on one scale"):
        normalise_values(X_mixed)


def test_choose_normalisation_low_intensity_samples_are_unchanged():
    values = 2**X_WIDE
    values[IS_TUMOUR] /= 1000
    assert normalise_values(values).X.equals(values)


@pytest.mark.parametrize("fill_value", [np.nan, 0])
def test_choose_normalisation_empty_sample_is_dropped(fill_value):
    values = X_WIDE.copy()
    values.loc["liv03"] = fill_value
    data = normalise_values(values)
    assert data.X.equals(X_WIDE.drop("liv03")) and data.y.equals(Y.drop("liv03"))


def test_choose_normalisation_sparse_table_keeps_zero_sample():
    mutations = (X_WIDE > 12).astype(float)
    mutations.loc["liv03"] = 0
    assert len(normalise_values(mutations).X) == 12


def test_read_with_gene_summary_columns_excludes_columns_from_samples(tmp_path):
    table = X.T.rename_axis("gene")
    gene_summaries = {
        "Avg Count": X.mean(),
        "Max": X.max(),
        "StdDev": X.std(),
        "% above": 90,
    }
    table.assign(**gene_summaries).to_csv(tmp_path / "table.csv")
    assert list(gp.read(tmp_path / "table.csv", genes_in="rows").X.index) == list(
        X.index
    )


def test_read_merged_patient_cells_raises(read):
    sheet = (
        Y.sort_values()
        .to_frame()
        .assign(patient=["p1", "", "", "p2", "", "", "p3", "", "", "p4", "", ""])
    )
    with pytest.raises(ValueError, match="indicates merged cells"):
        read(X, sheet)
    assert read(X, sheet, groups="none").groups is None
    pairs = Y.to_frame().assign(patient=[cell for p in "abcdef" for cell in (p, "")])
    with pytest.raises(ValueError, match="indicates merged cells"):
        read(X, pairs)
    assert read(X, pairs.assign(donor=list("aabbccddeeff"))).groups.nunique() == 6
    cases_only = sheet.assign(patient=[""] * 6 + list("abcdef"))
    assert read(X.loc[sheet.index], cases_only).groups is None


@pytest.mark.parametrize("template", ["{:03}", "{}.0", "S{}"])
def test_join_sheet_with_sample_and_row_numbers_joins_on_sample_numbers(
    tmp_path, template
):
    numbers = range(1, 13)
    X.set_axis(numbers).T.rename_axis("gene").to_csv(table := tmp_path / "table.csv")
    sheet = pd.DataFrame({"sample": map(template.format, numbers), "state": list(Y)})
    sheet.sort_values("state").set_axis(numbers).to_csv(labels := tmp_path / "s.csv")
    if template == "S{}":
        with pytest.raises(ValueError, match="in another order"):
            gp.read(table, labels)
    else:
        assert list(gp.read(table, labels).y) == list(Y)
