"""Table layouts other than a single genes-by-samples matrix."""

import numpy as np
import pandas as pd
import pytest
from writers import make_cohort, transpose_cohort

X, Y = make_cohort()
GENES = transpose_cohort(X)
LONG_DF = X.reset_index().melt("sample", var_name="gene", value_name="expr")
P_VALUES = GENES.rank() / 31


def make_table(*columns):
    return GENES.iloc[:, : len(columns)].set_axis(columns, axis=1)


def interleave_columns(other, template):
    table = pd.concat([GENES, other.rename(columns=template.format)], axis=1)
    return table.iloc[:, np.arange(24).reshape(2, 12).T.ravel()]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        (
            "N_unmapped\t9\t9\t9\nN_noFeature\t1\t2\t3\nG1\t4\t5\t6\n",
            "STAR.*one sample",
        ),
        ("G1\t4\nG2\t7\n__no_feature\t9\n", "one sample"),
        (make_table("unstranded", "stranded_first", "tpm_unstranded"), "one sample"),
        (make_table("Length", "EffectiveLength", "TPM", "NumReads"), "one sample"),
        (make_table("length", "expected_count", "TPM", "FPKM"), "one sample"),
        (
            make_table("baseMean", "log2FoldChange", "lfcSE", "stat", "pvalue", "padj"),
            "results",
        ),
        (make_table("logFC", "AveExpr", "t", "P.Value", "adj.P.Val", "B"), "results"),
        (make_table("logFC", "logCPM", "F", "PValue", "FDR"), "results"),
        (LONG_DF, "long format"),
        (
            LONG_DF.join(Y, on="sample").assign(age=50).to_csv(index=False),
            "long format",
        ),
        (
            LONG_DF.set_axis(["who", "what", "level"], axis=1).to_csv(index=False),
            "long format",
        ),
        (
            pd.concat([LONG_DF.set_axis(["Sample", "Target Name", "CT"], axis=1)] * 3),
            "long format",
        ),
        (GENES.add_suffix("_count").join(GENES.add_suffix("_TPM")), "several measures"),
        (GENES.add_prefix("a ").join(GENES.add_prefix("b ") * 1e6), "several measures"),
        (interleave_columns(P_VALUES, "{}.1"), "several measures"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "table",
)
def test_read_unsupported_layout_raises_with_cause(read, table, message):
    with pytest.raises(ValueError, match=message):
        read(table)


@pytest.mark.parametrize("sheet", [None, Y], ids=["alone", "with a sheet"])
@pytest.mark.parametrize(
    "table",
    [
        interleave_columns(P_VALUES, "Detection Pval"),
        interleave_columns(P_VALUES, "{}.Detection.Pval"),
        interleave_columns(GENES.map(lambda value: "PA"[value < 8]), "{}_x"),
        GENES.assign(baseMean=1.5, log2FoldChange=2.5, pvalue=0.1, padj=0.2),
    ],
)
def test_read_with_detection_columns_excludes_columns_from_samples(read, table, sheet):
    np.testing.assert_array_equal(read(table, sheet).X, X)


def test_read_with_several_measures_returns_columns_listed_in_sheet(read):
    measures = [GENES.add_prefix("Intensity ") * 2, GENES.add_prefix("LFQ intensity ")]
    table = pd.concat(measures, axis=1).assign(
        **{"Peptide counts (all)": ["5", "4;3"] * 15}
    )
    np.testing.assert_array_equal(read(table, Y.add_prefix("LFQ intensity ")).X, X)
    np.testing.assert_array_equal(read(table, Y.add_prefix("Intensity ")).X, 2 * X)
    with pytest.raises(ValueError):
        read(table, Y)


def test_read_with_paired_design_returns_all_samples(read):
    patients = [f"p{i // 2}" for i in range(12)]
    paired_table = X.iloc[:, :3].assign(patient=patients, state=Y)
    assert read(paired_table.to_csv(index=False)).X.shape == (12, 3)
    assert len(read(transpose_cohort(X.set_axis(Y + "_" + patients))).X) == 12
    assert len(read(transpose_cohort(X.set_axis(list("ABFPXYCDEGHT")))).X) == 12


def test_read_orange_file_skips_type_and_flag_rows(read):
    header, body_text = X.join(Y).to_csv(sep="\t", index=False).split("\n", 1)
    data = read(
        "\n".join(
            [header, "continuous\t" * 30 + "discrete", "\t" * 30 + "class", body_text]
        )
    )
    np.testing.assert_array_equal(data.X, X)
    assert list(data.y) == list(Y)
