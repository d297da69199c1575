import pandas as pd
import pytest

from genepanel.app.io import names


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("HLA-A", "hla.a"),
        ("1007_s_at", "X1007_s_at"),
        ("ENSG00000141510.16", "ENSG00000141510.9"),
        ("NM_000546", "NM_000546.6"),
        ("007", "7"),
        ("bams/liv1.sorted.bam", "liv1"),
        ("GSM1.CEL.gz", "GSM1"),
    ],
)
def test_match_names_variant_spelling_matches_symmetrically(first, second):
    assert names.match_names([first], [second, "other"]) == {first: second}
    assert names.match_names([second], [first, "other"]) == {second: first}


@pytest.mark.parametrize(
    ("first", "second"), [("IGF2", "IGF2-AS"), ("H9", "H9.2"), ("NKX2-1", "NKX21")]
)
def test_match_names_different_genes_returns_empty(first, second):
    assert names.match_names([first], [second]) == {}


@pytest.mark.parametrize(
    ("long_name", "short_name"),
    [
        ("TCGA.ZZ.0001.01A.11R", "TCGA-ZZ-0001-01"),
        ("star/liv1/Aligned.sortedByCoord.out.bam", "liv1"),
        ("liv1_S7_L001", "liv1"),
        ("Intensity A1", "A1"),
    ],
)
def test_match_names_partial_sample_name_matches_symmetrically(long_name, short_name):
    assert names.match_names(
        [long_name], [short_name, "liv10"], allow_partial=True
    ) == {long_name: short_name}
    assert names.match_names(
        [short_name], [long_name, "liv10"], allow_partial=True
    ) == {short_name: long_name}


def test_match_names_ambiguous_name_returns_no_match():
    assert names.match_names(["cd4"], ["CD4", "Cd4"]) == {}
    assert names.match_names(["Cd4"], ["CD4", "Cd4"]) == {"Cd4": "Cd4"}
    assert names.match_names(["p1"], ["p1_T", "p1_N"], allow_partial=True) == {}
    assert names.match_names(["s1", "s1_2"], ["s1"], allow_partial=True) == {"s1": "s1"}
    assert names.match_names(["liv_1"], ["1"], allow_partial=True) == {}


def test_expand_patterns_unmatched_pattern_raises_with_close_matches():
    with pytest.raises(ValueError, match=r"no gene 'cd4'\. The nearest: 'CD4', 'Cd4'"):
        names.expand_patterns(["cd4"], ["CD4", "Cd4", "TP53"], "gene")
    with pytest.raises(ValueError, match=r"no gene 'MT-\*'"):
        names.expand_patterns(["TP53", "MT-*"], ["TP53"], "gene")
    assert names.expand_patterns(["a,b", "c[1]"], ["a", "a,b", "c[1]", "c1"]) == [
        "a,b",
        "c[1]",
    ]


def test_match_names_paired_sample_name_returns_no_match():
    assert not names.match_names(["D1_CD4+"], ["D1_CD4-"])
    assert names.match_names(["D1_CD4+"], ["D1_CD4."]) == {"D1_CD4+": "D1_CD4."}
    other_names = ["P2", "P2_T", "P3", "P3_T"]
    assert "P1_T" not in names.match_names(
        ["P1_T", *other_names], ["P1", *other_names], allow_partial=True
    )


def test_match_names_decomposed_accent_returns_composed_name():
    assert names.match_names(["Zu\u0308rich1"], ["Zürich1"]) == {
        "Zu\u0308rich1": "Zürich1"
    }


def test_merge_spellings_variant_labels_returns_first_spelling():
    labels = pd.Series(["Non-smoker", "ER+", "nonsmoker.", "ER-", "er+"])
    expected = ["Non-smoker", "ER+", "Non-smoker", "ER-", "ER+"]
    assert list(names.merge_spellings(labels)) == expected
