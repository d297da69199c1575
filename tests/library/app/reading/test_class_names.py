"""Every name in `classes` is a class, and only ambiguous labels raise."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from writers import make_cohort

import genepanel as gp
from genepanel.app.cli import main

X, _ = make_cohort()
WRITERS = {"csv": "to_csv", "xlsx": "to_excel", "parquet": "to_parquet"}


def make_labels(names, column_name="state"):
    return pd.Series(np.resize(names, len(X)), X.index, name=column_name)


def write_frame(frame, stem, suffix):
    path = stem.with_suffix(f".{suffix}")
    getattr(frame, WRITERS[suffix])(path)
    return path


@pytest.mark.parametrize("suffix", WRITERS)
@pytest.mark.parametrize("location", ["column", "row", "sheet"])
@pytest.mark.parametrize("name", ["null", "NA", "None", "-", "nan", "?", "N/A"])
def test_read_with_na_token_in_classes_returns_token_as_class(
    tmp_path, suffix, location, name
):
    y = make_labels([name, "WT"])
    table, sheet = X.join(y), None
    if location == "sheet":
        table, sheet = X, write_frame(y.to_frame(), tmp_path / "sheet", suffix)
    if location == "row":
        table = table.T.astype(str).rename_axis("gene")
    path = write_frame(table, tmp_path / "table", suffix)
    data = gp.read(path, sheet, "state", classes=[f"WT,{name}"])
    assert list(data.y) == list(y)


def test_read_na_token_label_without_classes_raises_with_hint(read):
    y = make_labels(["WT", "null"], "mouse line")
    with pytest.raises(ValueError, match=r"'null' is read as a missing.*classes="):
        read(X, y)
    data = read(X, y, some_labels=True)
    assert data.y.isna().sum() == 6 and "If it is a class" in data.notes[-1]


def test_read_with_null_in_classes_drops_other_na_tokens(read):
    data = read(X, make_labels(["WT", "null", "NA", ""]), classes=["WT", "null"])
    assert data.classes == {"WT": 3, "null": 3}
    assert data.left_out == {"NA": 3, "": 3}


@pytest.mark.parametrize(
    "names",
    [
        *("AA Aa aa", "AA Aa", "A/A A/a a/a", "AABB AaBb", "B Basal LumA"),
        *("microadenoma macroadenoma normal", "Tumour tumour", "1 1.0", "M Male F"),
        *("non-smoker nonsmoker", "0.1 0.5 1.5 2.5 5 10"),
    ],
)
def test_read_similar_labels_in_classes_are_not_merged(read, names):
    y = make_labels(names.split())
    assert list(read(X, y, "state", classes=names.split()).y) == list(y)


def test_read_genotype_not_in_classes_is_dropped(read):
    y = make_labels(["AA", "Aa", "aa"])
    assert read(X, y, classes=["AA", "aa"]).classes == {"AA": 4, "aa": 4}


def test_read_with_variant_spelling_maps_label_to_declared_class(read):
    y = make_labels(["Tumour", "Tumour", "tumour", "normal"])
    data = read(X, y, classes=["tumour", "normal"])
    assert data.classes == {"normal": 3, "tumour": 9}


@pytest.mark.parametrize(
    "names",
    ["AA Aa aa", "A/A A/a a/a", "microadenoma macroadenoma", "A B Basal", "0 10 20 50"],
)
def test_read_with_unambiguous_labels_preserves_labels(read, names):
    y = make_labels(names.split())
    assert list(read(X, y).y) == list(y)


@pytest.mark.parametrize(
    "names", ["M F Male", "T N TUMOR", "Y N No", "pos neg positive", "AABB AaBb"]
)
def test_read_ambiguous_labels_raises(read, names):
    with pytest.raises(ValueError, match=r"one class\..*classes="):
        read(X, make_labels(names.split()))


def test_read_count_as_target_raises(read):
    y = make_labels([10, 3, 13, 3, 21, 2, 28, 4, 10, 0], "lesions")
    with pytest.raises(
        ValueError, match=r"'lesions' must be categorical.* count values"
    ):
        read(X, y, "lesions")


@pytest.mark.slow
def test_predict_class_named_null_is_scored(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = gp.simulate([20, 20], effect=4, n_genes=100)
    table = data.X.assign(state=data.y.map({"A": "WT", "B": "null"}))
    table = table.rename("s{}".format)
    table[::2].to_csv("train.csv")
    table[1::2].to_csv("test.csv")
    options = "--target state --classes WT,null"
    select_result = CliRunner().invoke(
        main, f"select train.csv {options} --repeats 1 --permutations 0 --out p --json"
    )
    assert set(json.loads(select_result.stdout)["recall"]) == {"WT", "null"}
    predict_result = CliRunner().invoke(main, f"predict p test.csv {options} --out v")
    assert "null: 10 of 10" in predict_result.stderr
