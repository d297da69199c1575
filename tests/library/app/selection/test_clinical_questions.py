"""Cut-offs, the positive class, covariates and learning curves."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import genepanel as gp
from genepanel.app.selection.covariates import extract_covariates
from genepanel.app.selection.threshold import (
    CONFIDENCE,
    compute_cut_off,
    get_positive_index,
)
from genepanel.assessment.cohort import make_cohort
from genepanel.assessment.nested import score_training_samples
from genepanel.report.selection import writer

FAST_OPTIONS = {"n_genes": 3, "n_repeats": 2, "n_permutations": 0}


@pytest.mark.parametrize(("n", "sensitivity"), [(45, 0.95), (100, 0.9), (30, 0.8)])
def test_compute_cut_off_with_uniform_scores_meets_nominal_confidence(n, sensitivity):
    """With uniform scores, a cut-off's true sensitivity is one minus itself."""
    rng, is_positive = np.random.default_rng(0), np.ones(n, bool)
    cut_offs = [
        compute_cut_off(rng.random(n), is_positive, np.arange(n), sensitivity)
        for _ in range(600)
    ]
    assert CONFIDENCE - 0.03 < np.mean(1 - np.array(cut_offs) >= sensitivity) < 0.98


def test_compute_cut_off_with_replicated_samples_returns_same_value():
    scores, is_positive = np.random.default_rng(0).random(120), np.arange(120) < 80
    arrays = scores, is_positive, np.arange(120)
    assert compute_cut_off(*(a.repeat(3) for a in arrays), 0.8) == compute_cut_off(
        *arrays, 0.8
    )


def test_cut_off_with_too_few_positives_is_not_guaranteed():
    data = gp.simulate([15, 20], effect=2, n_genes=50, replicates=3)
    selection = gp.select(data, positive="a", sensitivity=0.95, **FAST_OPTIONS)
    assert (
        "takes 45 independent A samples, and there are 15"
        in writer.describe_cut_off(selection)
    )
    assert not writer.to_record(selection)["cut_off"]["promised"]


def test_score_training_samples_with_changed_label_or_test_data_returns_same_scores():
    data = gp.simulate([20, 20], n_genes=300, replicates=2)
    cohort = make_cohort(data.X, data.y, data.groups)
    folds = cohort.groups[None] % 4
    scored_folds = score_training_samples(gp.PanelSelector(5), cohort, folds, 0)
    is_correct = [
        f.train_scores.argmax(axis=1) == cohort.labels[f.train] for f in scored_folds
    ]
    assert np.mean(is_correct) < 0.7  # on noise, where the apparent accuracy is 100%

    values = cohort.values.copy()
    values[scored_folds[0].test] = 99
    new_folds = score_training_samples(
        gp.PanelSelector(5), replace(cohort, values=values), folds, 0
    )
    assert (new_folds[0].train_scores == scored_folds[0].train_scores).all()


@pytest.mark.parametrize("genes_are_redundant", [True, False])
def test_assess_added_value_with_independent_signal_returns_positive_gain(
    genes_are_redundant,
):
    data = gp.simulate([40, 40], effect=0 if genes_are_redundant else 2, n_genes=100)
    age = np.random.default_rng(1).normal(size=80) + 1.5 * (data.y == "B")
    if genes_are_redundant:
        data.X.iloc[:, :5] += 2 * age.to_numpy()[:, None]
    data.X.insert(40, "Age", age)
    selection = gp.select(data, covariates=["age"], **FAST_OPTIONS)
    record = writer.to_record(selection)
    assert "Age" not in selection.values and record["covariates"]["genes"] > 0.7
    assert record["covariates"]["genes"] == pytest.approx(record["auc"])
    assert (record["covariates"]["gain_interval"][0] > 0) != genes_are_redundant


def make_dataset(values):
    return replace(gp.simulate([6, 6], n_genes=50), about=pd.DataFrame({"c": values}))


def test_extract_covariates_with_mixed_formats_normalises_values():
    _, table = extract_covariates(make_dataset(["61,5", " 70", "NA", ""] * 3), ["C"])
    assert table.c[:2].tolist() == [61.5, 70] and table.c.isna().sum() == 6
    _, table = extract_covariates(make_dataset(["950", "1,200", "13,000"] * 4), ["c"])
    assert table.c[:3].tolist() == [950, 1200, 13000]
    _, table = extract_covariates(make_dataset(["Male", "male ", "F"] * 4), ["c"])
    assert table.c.nunique() == 2


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([*map(str, range(60, 71)), ">89"], "numbers and strings; got '>89'"),
        (list("abcdefghijkl"), "at most 6 categories"),
        (["M", "Female", "Male"] * 4, "similar values 'M' and 'Male'"),
        (["M", "F", "Male"] * 4, "similar values 'M' and 'Male'"),
        (["m", "f", "FEMALE"] * 4, "similar values 'f' and 'FEMALE'"),
        (["Y", "N", "No"] * 4, "similar values 'N' and 'No'"),
        (["pos", "neg", "Positive"] * 4, "similar values 'pos' and 'Positive'"),
        (["Male", "Female", "Femle"] * 4, "similar values 'Female' and 'Femle'"),
        (["F"] * 12, "at least 2 distinct values; got 1"),
    ],
)
def test_extract_covariates_with_invalid_column_raises(values, message):
    with pytest.raises(ValueError, match=message):
        extract_covariates(make_dataset(values), ["c"])


@pytest.mark.parametrize(
    ("sizes", "message"),
    [([9, 9, 9], "requires 2 classes; got 3"), ([9, 4], "'B' has 4")],
)
def test_select_with_sensitivity_without_two_large_classes_raises(sizes, message):
    with pytest.raises(ValueError, match=message):
        gp.select(gp.simulate(sizes), positive="B", sensitivity=0.9)


def test_trace_curves_with_more_samples_or_genes_increases_accuracy():
    curves = gp.select(
        gp.simulate([40, 40], 1.3), **FAST_OPTIONS | {"n_genes": 5}
    ).curves
    assert curves.by_samples.index.tolist() == [16, 32, 48, 64]
    assert curves.by_samples[64] == curves.by_genes[5] > curves.by_genes[1]
    assert curves.doubling.value == pytest.approx(
        curves.by_samples[64] - curves.by_samples[32]
    )
    assert curves.by_samples[64] > curves.by_samples[16] + 0.1


@pytest.mark.parametrize("method", ["panel", "top_f"])
@pytest.mark.parametrize("positive", ["A", "B"])
def test_panel_with_saved_cut_off_applies_threshold_in_predictions_and_rule(
    method, positive, tmp_path
):
    data, new_data = (
        gp.simulate(n, 1, 50, random_state=n[0]) for n in ([50, 60], [300, 300])
    )
    baseline, selection = (
        gp.select(
            data, method, positive=positive, sensitivity=sensitivity, **FAST_OPTIONS
        )
        for sensitivity in (None, 0.95)
    )
    selection.outcomes[0].panel.save(tmp_path / "panel.json")
    panel, default_panel = gp.Panel.load(tmp_path), baseline.outcomes[0].panel

    def measure_sensitivity(panel):
        return (
            panel.predict(new_data.X).prediction[new_data.y == positive].dropna()
            == positive
        ).mean()

    assert measure_sensitivity(default_panel) < 0.9 < measure_sensitivity(panel)
    new_panel = panel.adapt(new_data.X, new_data.y)
    assert measure_sensitivity(new_panel) > measure_sensitivity(
        default_panel.adapt(new_data.X, new_data.y)
    )
    assert "first platform" in new_panel.notes[-1]

    # The rule's score, less its default cut-off, is the model's own margin.
    margins = panel.model.compute_class_scores(new_data.X[panel.genes].to_numpy())[:, 1]
    by_rule = margins + default_panel.rule().cut_off > panel.rule().cut_off
    predictions = panel.predict(new_data.X).prediction
    assert ((predictions == "B") == by_rule)[predictions.notna()].all()


@pytest.mark.parametrize(
    "pair",
    [
        *("Case|Control", "Tumor|Non-Tumor", "HER2+|HER2-", "HER2+|HER2−", "+|-"),
        *("ERpos|ERneg", "ER_pos|ER_neg", "HPV positive|HPV-negative", "ER+ve|ER-ve"),
        *("CD4+ values|CD4- values", "ER (+)|ER (-)", "responder|Nonresponder", "1|0"),
        *("+1|-1", "1|-1", "relapse|no relapse", "methylated|unmethylated", "Yes|No"),
        *("triple-negative|non-triple-negative", "not healthy|healthy", "TRUE|FALSE"),
        *("non-small cell cancer|normal", "Gram-positive|Gram-negative"),
        *("Liver Tumor Tissue|Liver Non-Tumor Tissue", "cancer|negative"),
    ],
)
def test_get_positive_index_with_negated_or_control_name_returns_other_class(pair):
    names = np.array(pair.split("|"))
    assert get_positive_index(names, None) == 0
    assert get_positive_index(names[::-1], None) == 1


@pytest.mark.parametrize(
    "pair",
    [
        *("ALL|AML", "luminal|triple negative", "non-Hodgkin lymphoma|reactive"),
        *("ER+/PR-|ER-/PR+", "p53+/+|p53-/-", "HER2-low|HER2+", "benign|healthy"),
        *("pre|post", "1|2", "WT|null"),
    ],
)
def test_get_positive_index_with_unrelated_names_returns_none(pair):
    names = np.array(pair.split("|"))
    assert (
        get_positive_index(names, None) is get_positive_index(names[::-1], None) is None
    )


@pytest.mark.parametrize(
    "names", ["AA Aa aa", "AA Aa", "A B AB O", "I II III IV", "T1 T1a T2", "M F"]
)
def test_extract_covariates_with_distinct_categories_does_not_merge_them(names):
    values = list(np.resize(names.split(), 12))
    assert list(extract_covariates(make_dataset(values), ["c"])[1].c) == values


def test_select_with_failed_sample_keeps_covariates_aligned():
    data = gp.simulate([20, 20], effect=2, n_genes=60)
    permutation = np.random.default_rng(0).permutation(40)
    ct, y = (27 - data.X).assign(ACTB=20.0).iloc[permutation], data.y.iloc[permutation]
    ct.loc[ct.index[0], "ACTB"] = np.nan
    metadata = pd.DataFrame({"size": (10 * (y == "A") + permutation / 40).astype(str)})
    selection = gp.select(
        gp.Dataset(ct, y, about=metadata),
        values="ct",
        reference="ACTB",
        covariates=["size"],
        **FAST_OPTIONS,
    )
    assert len(selection.data.X) == 39
    assert selection.outcomes[0].added_value.auc["clinical"].value == 1


def test_get_positive_index_with_signed_name_matches_same_sign():
    assert get_positive_index(np.array(["ER+", "ER-"]), "er-") == 1
    with pytest.raises(ValueError, match="no class"):
        get_positive_index(np.array(["-1", "1"]), "+1")


@pytest.mark.parametrize("name", ["Healthy_control", "Controls", "non_cancer"])
def test_get_positive_index_with_control_name_variants_returns_other_class(name):
    assert get_positive_index(np.array(["Cancer", name]), None) == 0
