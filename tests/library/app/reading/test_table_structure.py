"""Preambles, several header rows or name columns, and several tables in one file."""

import io

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort, transpose_cohort

X, Y = make_cohort()
GENES = transpose_cohort(X)
SYMBOLS = [f"SYM{j // 2 if j < 4 else j}" for j in range(30)]
LONG_DF = X.iloc[:, :6].reset_index().melt("sample", var_name="assay", value_name="Cp")


def pad_lines(text):
    width = max(line.count(",") for line in text.splitlines())
    lines = [line + "," * (width - line.count(",")) for line in text.splitlines()]
    return "\n".join(lines) + "\n"


def convert_to_workbook(text):
    rows = [line.split(",") for line in pad_lines(text).splitlines()]
    pd.DataFrame(rows).to_excel(workbook := io.BytesIO(), header=False, index=False)
    return workbook.getvalue()


def assert_cohort(data):
    np.testing.assert_array_equal(data.X, X)
    assert list(data.X) == list(X) and data.y.to_dict() == Y.to_dict()


PARAMETRIZE_FORMATS = pytest.mark.parametrize(
    "save", [str, pad_lines, convert_to_workbook]
)


@PARAMETRIZE_FORMATS
@pytest.mark.parametrize("extra_count", [0, 1, 2, 6])
@pytest.mark.parametrize(
    "preamble",
    [
        "[Header]\nVersion,1\n[Data]\n",
        "[Header]\nOperator,Jo\nKit,v2\n\n[Reads]\n151\n\n[Settings]\nTrim,yes\n\n[Data]\n",
        "Study,liver\nOperator,Jo\n\n",
    ],
)
def test_read_sheet_with_preamble_returns_labels(read, save, extra_count, preamble):
    sheet = Y.to_frame().assign(**{f"note{j}": "x" for j in range(extra_count)})
    assert_cohort(read(GENES, save(preamble + sheet.to_csv()), "state"))


def test_read_sheet_with_reordered_second_header_raises(read):
    sheet = Y.to_frame().assign(relapse=list(Y[::-1]))
    text = sheet[:6].to_csv() + sheet.iloc[6:, ::-1].to_csv()
    with pytest.raises(ValueError, match="two tables"):
        read(GENES, text, "state")


@pytest.mark.parametrize("first", [SYMBOLS, [f"a kinase {j}" for j in range(30)]])
def test_read_with_several_name_columns_uses_unique_identifiers(read, first):
    table = GENES.rename_axis("Accession Number").reset_index()
    table.insert(0, "Gene Symbol", first)
    data = read(table.to_csv(index=False), Y)
    assert_cohort(data)
    assert list(data.symbols) == first


def test_read_with_id_column_ignored_uses_symbols_as_gene_names(read):
    table = GENES.reset_index().set_axis(pd.Index(SYMBOLS, name="symbol"))
    assert list(read(table, Y, ignore="gene").X)[:2] == ["SYM0", "SYM0#2"]


def test_read_with_expected_genes_selects_matching_name_column(read):
    table = GENES.reset_index().set_axis(pd.Index(SYMBOLS, name="symbol"))
    assert read(table, expected_genes=["SYM9"]).X.columns[9] == "SYM9"


@pytest.mark.parametrize("order", [1, -1])
def test_read_with_two_gene_header_rows_uses_row_of_unique_names(read, order):
    levels = [pd.Index(SYMBOLS, name="symbol"), X.columns.rename("probe")][::order]
    data = read(X.set_axis(pd.MultiIndex.from_arrays(levels), axis=1), Y)
    assert_cohort(data)
    assert list(data.symbols) == SYMBOLS


@pytest.mark.parametrize("order", [1, -1])
def test_read_two_sample_header_rows_returns_labels(read, order):
    columns = pd.MultiIndex.from_arrays([Y, X.index][::order])
    assert_cohort(read(GENES.set_axis(columns, axis=1)))


@PARAMETRIZE_FORMATS
def test_read_with_merged_group_header_uses_sample_name_row(read, save):
    assert_cohort(read(save("," + "pair,," * 5 + "pair,\n" + GENES.to_csv()), Y))


def test_read_header_rows_without_unique_row_raises(read):
    columns = pd.MultiIndex.from_arrays([Y, [f"r{i // 2}" for i in range(12)]])
    with pytest.raises(ValueError, match="header rows, all with duplicates"):
        read(GENES.set_axis(columns, axis=1))


@PARAMETRIZE_FORMATS
@pytest.mark.parametrize("separator", ["", "\nSecond part\n"])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (GENES, 2 * GENES),
        (GENES.iloc[:, :6], GENES.iloc[:, 6:]),
        (GENES.iloc[:, :8], GENES.iloc[:9, 8:]),
        (GENES.iloc[:9, :3], GENES.iloc[:, 3:]),
        (GENES.iloc[:15, :6], GENES.iloc[15:, 6:].rename_axis("probe")),
        (X.iloc[:6, :15], X.iloc[6:, 15:]),
        (GENES.set_axis(range(12), axis=1), GENES.set_axis(range(12, 24), axis=1)),
    ],
)
def test_read_stacked_tables_raises(read, save, separator, first, second):
    with pytest.raises(ValueError, match="two tables"):
        read(save(first.to_csv() + separator + second.to_csv()))


def test_read_repeated_header_with_same_sample_ids_returns_all_rows(read):
    table = X.join(Y).set_axis(
        pd.Index([f"p{i // 2}" for i in range(12)], name="donor")
    )
    assert len(read(table[::2].to_csv() + table[1::2].to_csv()).X) == 12


def test_read_adjacent_tables_with_different_row_order_raises(read):
    left_table, right_table = GENES.iloc[:, :6].reset_index(), GENES.iloc[:, 6:]
    assert_cohort(read(pd.concat([left_table, right_table.reset_index()], axis=1), Y))
    with pytest.raises(ValueError, match="side by side"):
        read(pd.concat([left_table, right_table[::-1].reset_index()], axis=1), Y)


@PARAMETRIZE_FORMATS
def test_read_long_format_with_summary_table_raises(read, save):
    wells_df = LONG_DF.assign(quantity=LONG_DF.Cp * 2, threshold=0.2).rename_axis(
        "well"
    )
    summary_csv = LONG_DF.to_csv(index=False)
    text = f"Results\nRun,demo\n\n{wells_df.to_csv()}\nSummary\n{summary_csv}"
    with pytest.raises(ValueError, match=r"long format|two tables"):
        read(save(text))
    with pytest.raises(ValueError, match="long format"):
        read(save(text.replace("Cp", "Ct")))


@pytest.mark.parametrize(
    "table",
    [
        LONG_DF.sample(frac=0.55, random_state=0),
        pd.concat([LONG_DF] * 6),
        LONG_DF[:36].assign(error=LONG_DF.Cp / 9),
        LONG_DF.assign(assay=LONG_DF.index // 12 + 7000, a=LONG_DF.Cp / 9, b=1.5).iloc[
            :, ::-1
        ],
    ],
    ids=["incomplete", "six replicates", "three genes", "numeric IDs"],
)
def test_read_long_format_variant_raises(read, table):
    with pytest.raises(ValueError, match="long format"):
        read(table.to_csv(index=False), Y)


def test_read_factorial_design_with_few_genes_returns_all_samples(read):
    design = {"state": Y, "donor": np.repeat(list("abcd"), 3), "day": [0, 7, 14] * 4}
    assert read(X.iloc[:, :4].assign(**design), target="state").X.shape == (12, 4)


def test_read_second_table_without_header_raises(read):
    with pytest.raises(ValueError, match="two tables"):
        read(pad_lines(GENES.to_csv() + "TPM\n" + GENES.to_csv(header=False)), Y)


def test_read_table_with_appended_sample_sheet_raises(read):
    with pytest.raises(ValueError, match="two tables"):
        read(GENES.to_csv() + "\n" + Y.to_csv())


def test_read_with_numeric_second_header_row_sets_sample_names(read):
    ids = pd.Index(range(101, 113), name="sample")
    data = read(GENES.set_axis(pd.MultiIndex.from_arrays([Y, ids]), axis=1))
    np.testing.assert_array_equal(data.X, X)
    assert data.y.to_dict() == dict(zip(map(str, ids), Y, strict=True))


def test_read_crossed_columns_without_genes_in_raises(read):
    text = LONG_DF.assign(quantity=LONG_DF.Cp * 2, melt=LONG_DF.Cp + 1).to_csv(
        index=False
    )
    with pytest.raises(ValueError, match=r"may be in long format.*genes_in='columns'"):
        read(text, Y)
    assert len(read(text, genes_in="columns").X) == len(LONG_DF)


def test_read_sheet_without_rows_raises(read):
    with pytest.raises(ValueError, match="got only a header"):
        read(GENES, "sample,state\n")


@pytest.mark.parametrize("groups", ["Specimen,,Clinical", "Specimen,Clinical,Clinical"])
def test_read_sheet_with_group_header_uses_second_row(read, groups):
    sheet = Y.to_frame().assign(age=range(40, 52)).to_csv()
    assert_cohort(read(GENES, f"{groups}\n{sheet}", "state"))


def test_read_workbook_with_index_name_row_drops_row(read):
    columns = pd.MultiIndex.from_arrays([np.sort(Y), X.index])
    table = GENES.set_axis(columns, axis=1).rename_axis("gene")
    table.to_excel(workbook := io.BytesIO())
    assert_cohort(read(workbook.getvalue(), Y))


@pytest.mark.parametrize("second_row", ["", "replicate" + ",1,2,3" * 4 + "\n"])
def test_read_labels_as_header_raises(read, second_row):
    header = ",".join(["class", *Y]) + "\n"
    with pytest.raises(ValueError, match="header; got class labels"):
        read(header + second_row + GENES.to_csv(header=False))


@pytest.mark.parametrize("table", [X, GENES])
def test_read_adjacent_tables_with_same_names_raises(read, table):
    joined_table = pd.concat([table.reset_index(), (2**table).reset_index()], axis=1)
    with pytest.raises(ValueError, match="two tables"):
        read(joined_table.to_csv(index=False), Y)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("gene_count", [8, 20, 30])
def test_read_table_with_adjacent_sample_sheet_raises(read, order, gene_count):
    sheet = Y.to_frame().assign(dose=np.linspace(1, 9, 12)).reset_index()
    joined_table = pd.concat([GENES[:gene_count].reset_index(), sheet][::order], axis=1)
    with pytest.raises(ValueError, match="side by side: column 'sample'"):
        read(joined_table.to_csv(index=False))


def test_read_with_gene_names_in_metadata_column_returns_full_matrix(read):
    table = X.iloc[:, :12].assign(knockout=X.columns[:12], state=Y)
    assert read(table, target="state").X.shape == (12, 12)
