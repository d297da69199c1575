"""`read` on small files in each format and dialect."""

import gzip
import tracemalloc
import zipfile

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
import scipy.io
from hypothesis import given, strategies as st

import genepanel as gp
from genepanel.app.io import delimited, source

X = pd.DataFrame(
    {
        "TP53": [1.5, 2, 3, 4, 5, 1234.5],
        "1007_s_at": [1, 2.25, 3, 2, 3, -4],
        "HLA-DRB1": [0.1] * 6,
        "7157": [0, 0, 0, 1, 1, 1.0],
    },
    pd.Index([f"s{i}" for i in range(1, 7)], name="sample"),
)
Y = pd.Series(["tumour"] * 3 + ["naïve"] * 3, X.index, name="state")
ROWS, COLUMNS = X.T.rename_axis("gene").to_csv(), X.join(Y).to_csv()
SHEET = Y[::-1].to_csv()


def matches_cohort(data, has_names=True):
    assert data.X.to_numpy().tolist() == X.to_numpy().tolist()
    assert data.X.columns.tolist() == X.columns.tolist()
    assert data.y.tolist() == Y.tolist()
    return not has_names or data.X.index.tolist() == X.index.tolist()


def map_lines(transform):
    return lambda text: "".join(transform(line) + "\n" for line in text.splitlines())


DIALECTS = {
    "plain": str,
    "tabs": lambda t: t.replace(",", "\t"),
    "aligned": lambda t: t.replace(",", "   "),
    "padded": lambda t: t.replace(",", " , "),
    "European": lambda t: t.replace(",", ";").replace(".", ","),
    "thousands": lambda t: t.replace("1234.5", '"1,234.5"'),
    "Windows": lambda t: t.replace("\n", "\r\n").encode("cp1252"),
    "old Mac": lambda t: t.replace("\n", "\r"),
    "BOM": lambda t: t.encode("utf-8-sig"),
    "Unicode text": lambda t: t.replace(",", "\t").encode("utf-16"),
    "gzip": lambda t: gzip.compress(t.encode()),
    "quoted": map_lines(lambda line: '"' + line.replace(",", '","') + '"'),
    "trailing": map_lines(lambda line: line + ",,"),
    "blank lines": lambda t: "\n" + t.replace("\n", "\n\n"),
    "title": lambda t: "My study\n# made by a tool, v1\n\n" + t + "\nSource: our lab\n",
    "R": lambda t: t.split(",", 1)[1] if t.count(",") > 9 else t,
    "pandas": lambda t: "," + t.split(",", 1)[1],
    "no last newline": str.rstrip,
    "header twice": lambda t: t + t.splitlines()[0],
}


@pytest.mark.parametrize("dialect", DIALECTS)
def test_read_each_text_dialect_returns_same_dataset(read, dialect):
    assert matches_cohort(read(DIALECTS[dialect](ROWS), SHEET))
    assert matches_cohort(read(DIALECTS[dialect](COLUMNS), None, "state"))
    assert matches_cohort(read(ROWS, DIALECTS[dialect](SHEET)))


@given(
    st.lists(st.floats(allow_infinity=False), min_size=24, max_size=24), st.booleans()
)
def test_read_arbitrary_floats_returns_written_values(
    tmp_path_factory, values, transposed
):
    table = pd.DataFrame(np.reshape(values, (6, 4)), X.index, X.columns)
    table.iloc[0] = table.iloc[:, 0] = 0.5
    file = tmp_path_factory.mktemp("any") / "table.csv"
    (table.T if transposed else table).to_csv(file)
    data = gp.read(file, genes_in="rows" if transposed else "columns")
    np.testing.assert_array_equal(data.X, table)


def test_read_multiple_blocks_returns_all_values(read, monkeypatch):
    monkeypatch.setattr(delimited, "BLOCK_BYTES", 1)
    table = pd.DataFrame(np.random.default_rng(0).random((3000, 6)), columns=X.index)
    table = table.rename("g{}".format).rename_axis("gene")
    np.testing.assert_array_equal(read(table.to_csv()).X, table.T)
    with pytest.raises(ValueError, match="'oops', for gene 'g2900' in sample 's2'"):
        read(table.astype(object).replace(table.s2.iloc[2900], "oops").to_csv())


def test_read_with_annotation_columns_moves_columns_to_metadata(read):
    table = X.T.rename_axis("Geneid")
    metadata = {"Chr": [1, 1, 2, "X"], "Start": 5, "End": 9, "Strand": "+", "Length": 4}
    table = table.assign(**metadata, symbol=list("abcd"), Total=table.sum(axis=1))
    table.loc["__no_feature"] = table.iloc[0]
    data = read(table[[*metadata, "symbol", *X.index, "Total"]].to_csv(), SHEET)
    assert matches_cohort(data) and data.symbols["TP53"] == "a"
    assert read(table.to_csv()).X.shape == (6, 4)
    data = read(X.join(Y).assign(age=50, sex=list("FMFMFM")).to_csv(), None, "state")
    assert matches_cohort(data) and "'state', 'age', 'sex'" in str(data.notes)


def test_read_with_label_row_returns_labels(read):
    header, other_variables = ROWS.split("\n", 1)
    assert matches_cohort(read(f"{header}\nstate,{','.join(Y)}\n{other_variables}"))


def test_read_with_numeric_clinical_columns_moves_columns_to_metadata(read):
    metadata = ["...1", "X", "subj", "age_at_diagnosis", "OS_STATUS", "OS.months"]
    X_wide = X.join(pd.DataFrame(1.0, X.index, [f"G{i}" for i in range(9)]))
    table = X_wide.assign(**dict.fromkeys(metadata, range(6)), label=Y)
    assert read(table.to_csv()).X.columns.tolist() == X_wide.columns.tolist()
    declarations = "".join(
        f"@attribute {name} numeric\n" for name in ("ID", "g", "class")
    )
    data = read(f"{declarations}@data\n1 2.5 0 % first\n2 3.5 1\n")
    assert data.X.columns.tolist() == ["g"] and data.y.tolist() == ["0", "1"]


def test_read_unnamed_samples_joins_on_patient_column(read):
    table = "patient,TP53,EGFR\np1,1.5,2\np1,1,2\np2,3,4\np2,3,5\n"
    assert read(table, "patient,state\np2,B\np2,B\np1,A\np1,A\n").y.tolist() == list(
        "AABB"
    )
    assert read(table, "patient,state\np1,A\np1,B\np2,B\np2,A\n").y.tolist() == list(
        "ABBA"
    )
    with pytest.raises(ValueError, match="duplicates"):
        read(table, "patient,state\np2,A\np2,B\np1,A\np1,B\n")


def test_read_sheet_with_row_numbers_joins_on_names(read):
    table, sheet = (
        "gene,X1,X2,X3,X4\na,1,2,3,4\n",
        ",tag,state\n1,3,B\n2,4,B\n3,1,A\n4,2,A\n",
    )
    assert read(table, sheet).y.tolist() == list("AABB")
    with pytest.raises(ValueError, match="no row for 'X4'"):
        read(table, sheet.replace("2,4,", "2,5,"))


def test_read_cbioportal_and_star_headers_returns_dataset(read):
    cbioportal_text = (
        "#Sample Identifier,State\n#STRING,STRING\n" + "!note\n" * 300 + SHEET
    )
    assert matches_cohort(read(ROWS, cbioportal_text, "state"))
    star_text = X.rename("out/{}Aligned.sortedByCoord.out.bam".format).T.to_csv()
    assert matches_cohort(read(star_text, SHEET), has_names=False)
    assert read("gene,1.1,1.2,2.1\na,1,2,3\n").X.shape == (3, 1)


def test_read_with_numeric_target_excludes_target_from_genes(read):
    table = X.assign(relapse=[0, 0, 0, 1, 1, 1]).to_csv()
    data = read(table, None, "relapse")
    assert data.classes == {"0": 3, "1": 3} and "relapse" not in data.X
    assert "relapse" not in read(table, X.assign(relapse=Y).relapse.to_csv()).X


def test_read_with_gene_and_sheet_target_of_same_name_retains_gene(read):
    data = read(ROWS, Y.rename("TP53").to_csv(), "TP53")
    assert matches_cohort(data)
    assert "TP53" in gp.PanelSelector(4).fit(data.X, data.y).get_feature_names_out()


def test_read_with_numeric_names_preserves_names(read):
    data = read("id,g1,g2,class\n007,1,2,a\n1e5,3,4,a\n1.10,5,6,b\n")
    assert data.X.index.tolist() == ["007", "1e5", "1.10"]
    assert read("gene,s1,s2\nnan,1,2\nNA,3,4\n").X.columns.tolist() == ["nan", "NA"]


def test_read_duplicate_and_date_like_names_adds_notes(read):
    data = read(ROWS.replace("1007_s_at", "TP53").replace("7157", "1-Mar"), SHEET)
    assert data.X.columns.tolist() == ["TP53", "TP53#2", "HLA-DRB1", "1-Mar"]
    assert "kept apart" in str(data.notes) and "dates ('1-Mar')" in str(data.notes)


@pytest.mark.parametrize(
    "sheet",
    [
        Y.to_csv(header=False),
        Y.to_csv(index=False),
        Y.to_csv(index=False, header=False),
        SHEET + "s99,other\n",
        SHEET.replace("s3,tumour", "s3, Tumour."),
        Y.rename(str.upper).to_csv(),
        Y.reset_index().assign(age=range(6))[["age", "state", "sample"]].to_csv(),
        "6 2 1\n# tumour naïve\n0 0 0 1 1 1 \n\n",
        "6 2 1\n# naïve tumour\n" + "\t".join(Y),
    ],
)
def test_read_any_sheet_layout_returns_labels(read, sheet):
    assert matches_cohort(read(ROWS, sheet))


def test_read_ambiguous_target_lists_candidates(read):
    sheet = Y.to_frame().assign(sex=list("FMFMFM")).to_csv()
    with pytest.raises(ValueError, match=r"target=: 'state' \(.*; 'sex' \('F', 'M'\)"):
        read(ROWS, sheet)
    data = read(X.assign(**{"class": Y, "sex": list("FMFMFM")}).to_csv())
    with pytest.raises(ValueError, match=r"target=: 'class'.*'sex'"):
        gp.select(data)


def test_read_with_classes_groups_and_annotation_sets_dataset_fields(read):
    sheet = pd.DataFrame(
        {"state": [*Y[:5], ""], "who": ["1A", "2A", "3A", "1B", "2B", "3B"]}, X.index
    )
    chip_file = "Probe Set ID\tGene Symbol\n1007_s_at\tDDR1\n1007_s_at\tMIR4640\n"
    options = {
        "classes": ["tumour,naïve"],
        "group_pattern": "(.*)[AB]$",
        "annotation": chip_file,
    }
    data = read(ROWS, sheet.to_csv(), "STATE", "who", **options)
    assert data.groups.to_dict() == dict(zip(X.index, "12312", strict=False))
    assert data.symbols.tolist() == ["", "DDR1 / MIR4640", "", ""]
    with pytest.raises(ValueError, match=r"is unique.*group_pattern"):
        read(ROWS, sheet.to_csv(), "state", "who", classes=options["classes"])


ARFF = """% a comment
@RELATION r
@attribute g1 numeric
@attribute g1 numeric
@attribute 'a b' REAL
@attribute class { A , B }
@data
1.0, 2.0, 3, A
% another
?,2.0,3,'B'
"""


def test_read_valid_arff_returns_values_and_labels(read):
    data = read(ARFF)
    assert data.X.columns.tolist() == ["g1", "g1#2", "a b"]
    assert data.y.tolist() == ["A", "B"]
    np.testing.assert_array_equal(data.X, [[1, 2, 3], [np.nan, 2, 3]])
    assert "Missing values: 1." in str(data.notes) and "'g1'" in str(data.notes)


GEO = """!Series_title\t"x"
!Sample_geo_accession\t"s1"\t"s2"
!Sample_characteristics_ch1\t"stage: II"\t"stage: IV"
!Sample_characteristics_ch1\t"sub: B"\t"grade: 2"
!Sample_characteristics_ch1\t"grade: 3"\t""
!series_matrix_table_begin
"ID_REF"\t"s1"\t"s2"
{}!series_matrix_table_end
"""


def test_read_geo_file_with_characteristics_returns_one_column_per_key(read):
    data = read(GEO.format('"a"\t1\tnull\n"b"\t3\t4\n'), None, "grade")
    assert data.y.tolist() == ["3", "2"] and data.about["sub"].tolist() == ["B", ""]
    np.testing.assert_array_equal(data.X, [[1, 3], [np.nan, 4]])
    assert read("gene,s2,s1\na,1,2\n", GEO.format(""), "stage").y.tolist() == [
        "IV",
        "II",
    ]


def test_read_gct_of_either_version_returns_dataset(read):
    table = X.T.rename_axis("Name").assign(Description=1)[["Description", *X.index]]
    header, other_variables = table.to_csv(sep="\t").split("\n", 1)
    assert matches_cohort(read(f"#1.2\t\t\n4\t6\t\n{header}\n{other_variables}", SHEET))
    states = "\t".join(["state", "na", *Y])
    assert matches_cohort(
        read(f"#1.3\n4\t6\t1\t1\n{header}\n{states}\n{other_variables}")
    )
    with pytest.raises(ValueError, match="declares 5 genes"):
        read(f"#1.2\n5\t6\n{header}\n{other_variables}")


def test_read_workbook_or_zip_with_several_members_returns_selected_one(read, tmp_path):
    with pd.ExcelWriter(workbook := tmp_path / "book.xlsx") as writer:
        X.T.to_excel(writer, sheet_name="values", startrow=2, startcol=1)
        Y.to_excel(writer, sheet_name="samples")
    with zipfile.ZipFile(archive := tmp_path / "a.zip", "w") as file:
        file.writestr("in/table.csv", COLUMNS)
        file.writestr("__MACOSX/in/._table.csv", "x" * 200)
    assert matches_cohort(gp.read(f"{workbook}#values", f"{workbook}#samples"))
    assert matches_cohort(gp.read(archive))
    with pytest.raises(ValueError, match=r"Select one.*#values"):
        gp.read(workbook)


@pytest.mark.parametrize("transposed", [False, True])
def test_read_matlab_in_either_orientation_returns_dataset(tmp_path, transposed):
    values = X.to_numpy()
    labels = np.array([[1], [1], [1], [-1], [-1], [-1.0]])
    scipy.io.savemat(
        tmp_path / "a.mat", {"X": values.T if transposed else values, "Y": labels}
    )
    data = gp.read(tmp_path / "a.mat")
    assert data.X.to_numpy().tolist() == values.tolist()
    assert data.y.tolist() == ["1"] * 3 + ["-1"] * 3


@pytest.mark.parametrize(
    ("table", "sheet", "cause"),
    [
        ("", None, "empty"),
        (b"\x89PNG\0\0\0\1", None, "unknown binary data"),
        (gzip.compress(ROWS.encode(), mtime=0)[:-20], None, "corrupt"),
        (b"PK\3\4 and no more", None, "corrupt"),
        (b"MATLAB 5.0", None, "Cannot use"),
        (b"\x89HDF and no more", None, "Cannot use"),
        (ROWS.splitlines()[0], None, "no rows"),
        (ROWS[:-9], SHEET, "line 5 has 5 cells"),
        (ROWS.replace("2.25", "2.25,7"), SHEET, "line 3 has 8 cells"),
        (
            ROWS.replace("2.25", "1.2x"),
            SHEET,
            "'1.2x', for gene '1007_s_at' in sample 's2'",
        ),
        (COLUMNS.replace("2.25", "<LOD"), None, "'<LOD', .* sample 's2'"),
        (ROWS.replace("2.25", "inf"), SHEET, "'1007_s_at' is infinite.*s2"),
        (ROWS.replace("s2", "s1"), None, "duplicates 's1'"),
        (ROWS, SHEET.replace("s1", "s7"), "no row for 's1'.*'s7'"),
        (ROWS, SHEET + "s1,naïve\n", "duplicates 's1'"),
        (ROWS, SHEET.replace("s2,tumour", "s2,"), "missing value for sample 's2'"),
        (ROWS, SHEET.replace("s2,tumour", "s2,NA"), "missing value for sample 's2'"),
        (ROWS, "sample,y\n" + X.TP53.add(0.1).to_csv(header=False), "continuous"),
        (ROWS, "sample,y\nu1,a\nu2,b\n", "no column of the sample sheet"),
        (ROWS, "5 2 1\n# a b\n0 0 0 1 1\n", "5 labels for 6 samples"),
        (ROWS, SHEET.replace("tumour", "Aa").replace("naïve", "AA"), "one class"),
        ("id,a,b\nc,1,2\nd,3,4\n", None, "genes_in='rows', or genes_in='columns'"),
        ("TP53\t0\t200\t30\nMYC\t1\t201\t31\n", None, "column names"),
        ("1.5,0.2,3.1\n2.5,1.2,0.1\n", None, "column names"),
        ("gene;s1;s2\na;1,234;2,500\nb;3,111;4,000\n", None, "decimal=','"),
        ("gene\ts1\ts2\na\t1.234\t25\nb\t3.111\t4.000\n", None, "decimal=','"),
        (GEO.format(""), None, "no expression values.*supplementary"),
        (ARFF + "1,2\n", None, "line 11 has 2 cells"),
    ],
)
def test_read_invalid_file_raises_with_cause(read, table, sheet, cause):
    with pytest.raises(ValueError, match=cause):
        read(table, sheet)


def test_check_shape_above_limit_raises():
    source.check_shape(10_000, 60_000)
    with pytest.raises(ValueError, match="limit"):
        source.check_shape(20_000, 60_000)


@pytest.mark.slow
@pytest.mark.parametrize("unit", [b"g,1\n", b"1,", b"x"])
def test_read_oversized_gzip_raises_with_bounded_memory(read, unit):
    compressed_content = gzip.compress(unit * 2**20) * 3000
    tracemalloc.start()
    with pytest.raises(ValueError, match="limit"):
        read(compressed_content)
    assert tracemalloc.get_traced_memory()[1] < 50e6
    tracemalloc.stop()


def test_read_oversized_binary_file_raises(tmp_path):
    workbook = openpyxl.Workbook()
    workbook.active["A1"] = workbook.active["XFD1048576"] = 1
    workbook.save(tmp_path / "a.xlsx")
    with h5py.File(tmp_path / "a.h5ad", "w") as file:
        file.create_dataset("X", (100_000, 60_000), "f4", chunks=True)
        file.create_group("obs"), file.create_group("var")
    for name in "a.xlsx", "a.h5ad":
        with pytest.raises(ValueError, match="limit"):
            gp.read(tmp_path / name)


@pytest.mark.parametrize("transposed", [False, True])
def test_read_leading_or_trailing_integer_column_becomes_metadata(read, transposed):
    data = gp.simulate([6, 6], n_genes=50)
    genes = data.X.rename("s{}".format).rename_axis("sample")
    codes = genes[[]].assign(is_ill=[0] * 6 + [1] * 6, Gleason=[6, 7, 9] * 4)

    def read_gene_names(table):
        text = (table.T.rename_axis("gene") if transposed else table).to_csv()
        return list(read(text, data.y.set_axis(genes.index).to_csv()).X)

    assert (
        read_gene_names(codes.join(genes))
        == read_gene_names(genes.join(codes))
        == list(genes)
    )
    # Named like a symbol, among counts or with a digit, it could well be a gene.
    assert "XIST" in read_gene_names((genes * 50).round().assign(XIST=codes.Gleason))
    assert read_gene_names(genes.assign(TP53=codes.Gleason))[-1] == "TP53"


def make_cls(names, labels):
    return f"6 {len(names.split())} 1\n# {names}\n{' '.join(labels)}\n"


@pytest.mark.parametrize(
    ("names", "labels"),
    [
        ("tumour naïve", "000111"),
        ("tumour naïve", "111222"),
        ("tumour naïve", "bbbaaa"),
        ("tumour naïve other", "000111"),
        ("naïve tumour", list(Y.str.upper())),
    ],
)
def test_read_cls_with_unambiguous_codes_returns_labels(read, names, labels):
    assert matches_cohort(read(ROWS, make_cls(names, labels)))


@pytest.mark.parametrize(
    ("names", "labels"),
    [("A B", "111000"), ("A B C", "111333"), ("A B", "BBBccc"), ("1 0", "000111")],
)
def test_read_cls_with_ambiguous_codes_raises(read, names, labels):
    with pytest.raises(ValueError, match="ambiguous class codes"):
        read(ROWS, make_cls(names, labels))


def test_read_cls_with_blank_lines_returns_labels(read):
    assert matches_cohort(
        read(ROWS, make_cls("tumour naïve", "000111").replace("\n", "\n\n"))
    )


def test_read_gct_with_metadata_names_keeps_all_values(read):
    lines = ["#1.2", "3\t2", "Name\tDescription\tX\tmean", "AGE\tp\t1\t2"]
    data = read("\n".join([*lines, "AGE\tq\t3\t4", "AGE\tr\t5\t6", "\t\t\t"]))
    assert data.X.T.to_dict("list") == {"X": [1, 3, 5], "mean": [2, 4, 6]}
    assert data.symbols.to_dict() == {"AGE": "p", "AGE#2": "q", "AGE#3": "r"}


def test_read_arff_with_comments_and_quotes_returns_labels(read):
    start = "@relation r\n@attribute g numeric\n@attribute class {a}\n@data % note\n"
    cells = ["a%one", "a % it's odd", '"a"', " 'a'", r"'B\'s, 5% \"x\"'"]
    data = read(start + "".join(f"1,{cell}\n" for cell in cells))
    assert data.y.tolist() == ["a"] * 4 + ['B\'s, 5% "x"']


def test_read_annotation_with_unclosed_quote_raises(read):
    chip_file = (
        'Probe\tGene Symbol\tTitle\nx\tX\tt\ny\tY\tt\nTP53\tA\t"5 prime\n7157\tB\tt\n'
    )
    with pytest.raises(ValueError, match="unclosed quote in row 'TP53'"):
        read(ROWS, SHEET, annotation=chip_file)


def test_read_matlab_with_label_vector_infers_orientation(tmp_path):
    path, other_variables = (
        tmp_path / "a.mat",
        {"data": X.to_numpy().T, "chromosome": [1, 1, 2, 2]},
    )
    scipy.io.savemat(path, other_variables | {"labels": [1, 1, 1, 2, 2, 2]})
    assert gp.read(path).X.shape == (6, 4)
    scipy.io.savemat(path, other_variables | {"state": [1, 1, 1, 2, 2, 2]})
    assert gp.read(path, target="state").X.shape == (6, 4)
    with pytest.raises(ValueError, match="both axes"):
        gp.read(path)


def test_read_workbook_with_hidden_sheet_skips_sheet_by_default(tmp_path):
    with pd.ExcelWriter(workbook := tmp_path / "book.xlsx") as writer:
        X.join(Y).to_excel(writer, sheet_name="shown")
        pd.concat([X] * 9, ignore_index=True).to_excel(writer, sheet_name="old")
        writer.sheets["old"].sheet_state = "hidden"
    assert matches_cohort(gp.read(workbook))
    assert len(gp.read(f"{workbook}#old", genes_in="columns").X) == 54


def test_read_with_recoded_label_column_moves_column_to_metadata(read):
    data = gp.simulate([6, 6], n_genes=50)
    table = data.X.assign(state=data.y)
    table.insert(20, "death5y", (data.y == "A") * 1.5)
    result = read(table.to_csv(index=False))
    assert list(result.X) == list(data.X) and "'death5y'" in str(result.notes)


def test_read_incomplete_patient_column_sets_groups(read):
    sheet = Y.to_frame().assign(donor=["a", "b", "", "A", "NA", "c"]).to_csv()
    assert pd.factorize(read(ROWS, sheet).groups)[0].tolist() == [0, 1, 2, 0, 3, 4]
    assert read(ROWS, sheet, None, "none").groups is None
    barcodes = [f"TCGA-A1-000{p}-{kind}" for kind in ("01A", "11A") for p in "123"]
    table = X.join(Y).set_axis(barcodes).to_csv()
    assert pd.factorize(read(table).groups)[0].tolist() == [0, 1, 2] * 2


def test_read_tcga_missing_label_raises(read):
    with pytest.raises(ValueError, match="missing value for sample 's6'"):
        read(ROWS, SHEET.replace("s6,naïve", "s6,[Not Available]"))


def test_read_with_limma_statistics_excludes_statistics_from_samples(read):
    table = X.T.assign(logFC=1.5, AveExpr=2.5, t=3.5, B=4.5).to_csv()
    assert matches_cohort(read(table, SHEET))
