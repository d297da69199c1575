"""Behaviour that is specific to one file format."""

import gzip
import os
import subprocess
import sys
import warnings
from datetime import date, datetime
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import openpyxl
import pandas as pd
import pytest
import rdata
import scipy.io
import writers
from reference import get_cohorts_directory
from writers import make_cohort, make_r_frame, transpose_cohort

import genepanel as gp
from genepanel.app.io import delimited, formats, source

X, Y = make_cohort()
R_FILES = Path(__file__).parent / "r_files"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize(
    "fields",
    [
        {"source_name_ch2": Y},
        {"description": Y},
        {"characteristics_ch1": "tissue: " + Y + "\r"},
        {"characteristics_ch1": "age: 40; tissue: " + Y + "; site: left; upper"},
        {"source_name_ch1": Y, "characteristics_ch1": "tissue: " + Y},
        {"source_name_ch1": Y, "description": np.resize(["a", "b", "c"], len(Y))},
        {"source_name_ch1": Y, "source_name_ch2": np.resize(["a", "b", "c"], len(Y))},
    ],
)
def test_read_series_matrix_with_label_field_returns_labels(path, fields):
    writers.write_series_matrix(X, path, **fields)
    assert list(gp.read(path).y) == list(Y)


def test_read_values_with_three_decimal_places_returns_floats(path):
    table = X.round(3).map("{:.3f}".format)
    table.iloc[3, 4] = "12"
    for write, values in (
        (writers.write_series_matrix, table),
        (writers.write_workbook, table.astype(float)),
    ):
        write(values, path)
        np.testing.assert_array_equal(gp.read(path).X, table.astype(float))


def test_read_geo_dataset_with_subsets_returns_subset_labels(path):
    names = [f"GSM{i}" for i in range(12)]
    writers.write_geo_dataset(X.set_axis(names), path, Y.set_axis(names))
    data = gp.read(path, target="disease state")
    np.testing.assert_array_equal(data.X, X)
    assert list(data.y) == list(Y) and set(data.symbols) == {"SYM"}


def test_read_overlapping_geo_subsets_joins_labels(path):
    names = [f"GSM{i}" for i in range(12)]
    labels = pd.Series([*Y, "other"], [*names, "GSM0"])
    writers.write_geo_dataset(X.set_axis(names), path, labels)
    assert list(gp.read(path).y) == [f"{Y.iloc[0]}; other", *Y[1:]]


def test_read_geo_file_with_unpaired_quote_preserves_cell_text(path):
    sizes = [f'size: {i % 3}"' for i in range(12)]
    writers.write_series_matrix(X, path, characteristics_ch1=sizes, source_name_ch1=Y)
    data = gp.read(path, target="source_name")
    assert list(data.y) == list(Y) and list(data.about["size"][:2]) == ['0"', '1"']

    writers.write_geo_dataset(X.set_axis([f"GSM{i}" for i in range(12)]), path)
    path.write_text(path.read_text().replace("SYM", '"SYM', 2))
    np.testing.assert_array_equal(gp.read(path).X, X)


@pytest.mark.parametrize("delimiter", ["\t", ",", ";"])
@pytest.mark.parametrize("column_index", [0, 6, 12])
@pytest.mark.parametrize("closing_row", [4, 20])
def test_read_unpaired_quote_raises_with_row_name(
    path, delimiter, column_index, closing_row
):
    table, titles = transpose_cohort(X), ["kinase"] * 30
    titles[3], titles[closing_row] = "*5 prime", "3 prime*"
    table.insert(column_index, "title", titles)
    path.write_text(table.to_csv(sep=delimiter).replace("*", '"'))
    with pytest.raises(ValueError, match=f"unclosed quote in row '{X.columns[3]}'"):
        gp.read(path)


def test_read_unclosed_quote_in_first_row_raises_with_row_name(path):
    writers.write_gct(X, path)
    path.write_text(path.read_text().replace(X.columns[0] + "\t", X.columns[0] + '\t"'))
    with pytest.raises(ValueError, match=f"unclosed quote in row '{X.columns[0]}'"):
        gp.read(path)


def test_read_multiline_cell_returns_values(path):
    transpose_cohort(X).assign(title="a kinase, " * 20 + "\nand more").to_csv(path)
    np.testing.assert_array_equal(gp.read(path).X, X)


@pytest.mark.parametrize("file_format", ["GCT", "series matrix", "ARFF"])
def test_read_truncated_row_raises_with_line_number(path, file_format):
    writers.WRITERS[file_format](X, path)
    lines = path.read_text().split("\n")
    lines[-5] = lines[-5][:20]
    path.write_text("\n".join(lines))
    with pytest.raises(ValueError, match=f"line {len(lines) - 4} has"):
        gp.read(path)


def test_read_table_escaped_arff_names_returns_unescaped_header(path):
    names = r"'5\' end'", r"'50\%'", r'"a \"b\""', r"'c\\'"
    declarations = "".join(f"@attribute {name} numeric\n" for name in names)
    path.write_text(f"{declarations}@data\n1,2,3,4\n5,6,7,8\n")
    assert formats.read_table(path).header == ["5' end", "50%", 'a "b"', "c\\"]


def test_read_gct_null_value_returns_nan(path):
    X_missing = X.astype(float)
    X_missing.iloc[2, 3] = np.nan
    writers.WRITERS["GCT"](X_missing.fillna(-666), path)
    np.testing.assert_array_equal(gp.read(path).X, X_missing)


def test_read_gct_null_label_raises(path):
    header, body = transpose_cohort(X).to_csv(sep="\t").split("\n", 1)
    labels = "\t".join(["state", *Y[:10], "-666", "-666"])
    path.write_text(f"#1.3\n30\t12\t0\t1\n{header}\n{labels}\n{body}")
    with pytest.raises(ValueError, match="missing value for sample 'liv10', 'liv11'"):
        gp.read(path)


def test_read_r_header_with_blank_last_sample_aligns_columns(path):
    table = transpose_cohort(X).assign(liv11=np.nan)
    path.write_text(table.to_csv(sep="\t").split("\t", 1)[1])
    np.testing.assert_array_equal(gp.read(path, genes_in="rows").X, table.T)


def test_read_anndata_with_layer_name_returns_layer(path):
    writers.write_anndata(X, path)
    assert "file#doubled" in str(gp.read(path).notes)
    np.testing.assert_array_equal(gp.read(f"{path}#doubled").X, 2 * X)


@pytest.mark.parametrize("compression", [None, "gzip", "bzip2", "xz"])
def test_read_r_list_with_sample_sheet_returns_labels(path, compression):
    sheet = make_r_frame(Y[::-1].astype(object).to_frame())
    writers.write_rds(
        {"counts": make_r_frame(transpose_cohort(X)), "samples": sheet},
        path,
        compression,
    )
    for data in gp.read(path), gp.read(f"{path}#counts", f"{path}#samples"):
        np.testing.assert_array_equal(data.X, X)
        assert data.y.to_dict() == Y.to_dict()


@pytest.mark.parametrize(
    ("name", "has_labels", "has_symbols"),
    [
        ("matrix.rds", False, False),
        ("sparse.rds", False, False),
        ("frame.rds", True, False),
        ("dge_list.rds", True, False),
        ("old_expression_set.rds", True, False),
        ("expression_set.rda", True, True),
        ("summarized.rds", True, True),
        ("ranged.rds", True, True),
        ("dense.rds", True, False),
        ("triplets.rds", False, False),
        ("reordered.rds", True, True),
        ("runs.rds", True, False),
    ],
)
def test_read_file_written_by_r_returns_values_and_metadata(
    name, has_labels, has_symbols
):
    data = gp.read(R_FILES / name)
    np.testing.assert_array_equal(data.X, np.arange(10, 250, 10).reshape(6, 4))
    assert (data.X.index[-1], data.X.columns[-1]) == ("s6", "gene4")
    assert list(data.y) == list(Y[:6]) if has_labels else data.y is None
    symbols = None if data.symbols is None else list(data.symbols)
    assert symbols == (["A1", "B1", "C1", "D1"] if has_symbols else None)


def test_read_r_frame_with_duplicate_names_keeps_all_columns():
    data = gp.read(R_FILES / "repeated_name.rds")
    assert list(data.X) == ["gene1", "gene2", "gene1#2", "gene4"]
    np.testing.assert_array_equal(data.X, np.arange(10, 250, 10).reshape(6, 4))


def test_read_r_list_with_sibling_sheet_joins_only_matching_names():
    assert list(gp.read(f"{R_FILES}/respelt.rds#values").y) == list(Y[:6])
    unmatched_data = gp.read(f"{R_FILES}/strangers.rds#values")
    assert unmatched_data.y is None and "'sheet' is not used" in str(
        unmatched_data.notes
    )


def test_read_r_list_with_duplicate_names_keeps_all_members():
    with pytest.raises(ValueError, match="Select one"):
        gp.read(R_FILES / "namesakes.rds")
    for scale_factor, part in enumerate(["m", "m[[2]]", "[[3]]", "[[4]]"], start=1):
        assert (
            gp.read(f"{R_FILES}/namesakes.rds#{part}").X.iloc[0, 0] == 10 * scale_factor
        )


def test_read_r_raw_vector_raises_with_type_name():
    with pytest.raises(ValueError, match=r"rdata cannot parse .*RAW"):
        gp.read(R_FILES / "raw_bytes.rds")


def test_read_r_part_returns_assay():
    assert gp.read(f"{R_FILES}/summarized.rds#doubled").X.iloc[0, 0] == 20


def test_read_r_oversized_sequence_raises():
    with pytest.raises(ValueError, match="exceeds the limit"):
        gp.read(R_FILES / "endless.rds")


def test_read_without_gene_name_column_raises(path):
    path.write_text("s1,s2,s3\n10,20,30\n40,50,60\n")
    with pytest.raises(ValueError, match="expected a column of gene names"):
        gp.read(path, genes_in="rows")


def test_read_r_workspace_with_two_matrices_raises_without_part(path):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rdata.write_rda(path, {"a": X.to_numpy(), "b": 2 * X.to_numpy()})
    np.testing.assert_array_equal(gp.read(f"{path}#b").X, 2 * X)
    with pytest.raises(ValueError, match=r"has parts 'a', 'b'\. Select one"):
        gp.read(path)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "converted", "target"),
    [
        ("GSE12470_eset.rda", "ovary_tn_gse12470", "sample_type"),
        ("TB_indian.rds", "tb_india", "label"),
    ],
)
def test_read_real_r_file_matches_npz_conversion(name, converted, target):
    data = gp.read(get_cohorts_directory() / name, target=target)
    expected = np.load(get_cohorts_directory().parent / f"{converted}.npz")
    genes = [j for j, gene in enumerate(expected["genes"]) if gene in data.X][:500]
    actual_data = data.X.loc[expected["samples"], expected["genes"][genes]]
    np.testing.assert_allclose(actual_data, expected["X"][:, genes], rtol=1e-5)
    assert list(data.y[expected["samples"]]) == list(expected["y_source"])


def test_read_table_parquet_missing_category_returns_blank(path):
    pd.DataFrame({"state": pd.Categorical(["a", None, "b"])}).to_parquet(path)
    assert formats.read_table(path).get_column(0) == ["a", "", "b"]


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_read_date_formatted_counts_returns_numbers(path, epoch):
    counts = [0, 1, 31, 61, 400, 45000]
    workbook = openpyxl.Workbook()
    workbook.epoch = epoch
    workbook.active.append(["gene", *X.index[:6]])
    workbook.active.append([date(2024, 3, 1), *counts])
    workbook.active.append(["TP53", *counts])
    workbook.active.append(["MYC", *counts])
    for cell in workbook.active[3][1:]:
        cell.number_format = "d-mmm"
    workbook.active["XFD1048576"].font = openpyxl.styles.Font(bold=True)  # no value
    workbook.save(path)
    assert gp.read(path).X.to_dict("list") == dict.fromkeys(
        ["2024-03-01", "TP53", "MYC"], counts
    )


def test_read_unsupported_variant_raises_with_variant_name(path):
    scipy.io.savemat(path, {"X": X.to_numpy()}, appendmat=False, format="4")
    with pytest.raises(ValueError, match="version 4"):
        gp.read(path)
    for variant, declarations, rows in [
        ("weighted", "numeric", "1,a,{2e-1}"),
        ("sparse", "numeric", "1,a\n2,a\n{0 3}"),
        ("relational", "relational\n@attribute f numeric\n@end g", '"1",a'),
    ]:
        path.write_text(
            f"@attribute g {declarations}\n@attribute c {{a}}\n@data\n{rows}\n"
        )
        with pytest.raises(ValueError, match=f"{variant} ARFF"):
            gp.read(path)


@pytest.mark.parametrize("file_format", writers.WRITERS)
def test_read_unknown_part_raises(path, file_format):
    writers.WRITERS[file_format](X, path)
    with pytest.raises(ValueError, match="no part"):
        gp.read(f"{path}#absent")


@pytest.mark.parametrize(
    ("file_format", "options"),
    [
        ("GCT", {"genes_in": "columns"}),
        ("AnnData", {"genes_in": "rows"}),
        ("Parquet", {"decimal": ","}),
        ("ARFF", {"decimal": ","}),
    ],
)
def test_read_inapplicable_option_raises(path, file_format, options):
    writers.WRITERS[file_format](X, path)
    with pytest.raises(ValueError, match=r"cannot apply|must be '\.' for ARFF"):
        gp.read(path, **options)


def test_read_file_with_long_preamble_passes_size_check(path, monkeypatch):
    monkeypatch.setattr(source, "CHUNK_BYTES", 64)
    writers.write_series_matrix(
        make_cohort(12, 300)[0], path, hyb_protocol=["so it was " * 9] * 12
    )
    path.write_bytes(gzip.compress(path.read_bytes()))
    assert gp.read(path).X.shape == (12, 300)


@pytest.mark.parametrize("error", [KeyError("bug"), ValueError("bug")])
def test_read_with_internal_error_propagates_exception(path, monkeypatch, error):
    X.to_csv(path)
    monkeypatch.setattr(delimited, "detect_delimiter", Mock(side_effect=error))
    with pytest.raises(type(error)) as exc_info:
        gp.read(path)
    assert exc_info.value is error


@pytest.mark.parametrize("write", [writers.write_gct, writers.write_series_matrix])
def test_read_text_format_saved_as_workbook_returns_values(path, write):
    write(X, path)
    workbook = openpyxl.Workbook()
    for line in path.read_text().splitlines():
        workbook.active.append([cell.strip('"') for cell in line.split("\t")])
    workbook.save(path)
    np.testing.assert_array_equal(gp.read(path).X, X)


@pytest.mark.parametrize("name", ["A|1", "A;1", "A,1"])
def test_read_table_with_delimiter_in_one_cell_returns_single_column(path, name):
    path.write_text(f"gene\n{name}\nB\nC\n")
    assert formats.read_table(path, dtype=str).get_column(0) == [name, "B", "C"]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-32", "cp1252"])
def test_read_table_non_ascii_in_last_row_is_decoded(path, encoding):
    path.write_text(f"gene,s1,s2\n{'g,1,2\n' * 40_000}µg,1,2\n", encoding)
    assert formats.read_table(path).get_column(0)[-1] == "µg"


@pytest.mark.parametrize(
    ("object_offset", "message"), [(0, "corrupt"), (400, "table or other object")]
)
def test_read_matlab_type_error_raises_with_cause(
    path, monkeypatch, object_offset, message
):
    writers.write_matlab(X, path)
    content = path.read_bytes()
    path.write_bytes(
        content[:116] + object_offset.to_bytes(8, "little") + content[124:]
    )
    monkeypatch.setattr(scipy.io, "whosmat", Mock(side_effect=TypeError))
    with pytest.raises(ValueError, match=message):
        gp.read(path)


@pytest.mark.slow
def test_inspect_unencodable_class_name_prints_escape(path):
    X.join(Y.replace("tumour", "ERα+")).to_csv(path)
    command = [sys.executable, "-m", "genepanel", "inspect", path]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert rb"6 of class ER\u03b1+" in subprocess.check_output(command, env=env)


@pytest.mark.parametrize("ending", ["", "\n"])
def test_read_text_table_returns_contiguous_values(tmp_path, ending):
    (file := tmp_path / "table.csv").write_text("gene,s1,s2\nA,1,2\nB,3,4" + ending)
    values = gp.read(file).X.to_numpy()
    assert values.tolist() == [[1, 3], [2, 4]] and values.flags.c_contiguous


@pytest.mark.parametrize("name", ["sample", None])
def test_read_parquet_range_index_sets_sample_names(path, tmp_path, name):
    numbers = pd.RangeIndex(1001, 1013, name=name)
    X.set_axis(numbers).to_parquet(path)
    Y.set_axis(numbers).sort_values().to_csv(tmp_path / "sheet.csv")
    assert list(gp.read(path, tmp_path / "sheet.csv").y) == list(Y)
