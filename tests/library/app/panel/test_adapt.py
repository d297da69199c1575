import numpy as np
import pandas as pd
import pytest
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.app.selection.methods import METHODS

N_GENES = 120
EXPRESSION_LEVELS = np.random.default_rng(9).uniform(6, 12, N_GENES)
REFERENCE = ["g100", "g110"]
EM_OPTIONS = {"values": "log", "class_proportions": "equal"}


def simulate_cohort(seed, sizes=(40, 40)):
    data = gp.simulate(sizes, 3, N_GENES, random_state=seed)
    X = data.X / 2 + EXPRESSION_LEVELS
    X[REFERENCE] = 11 + data.X[REFERENCE] / 10
    return X.rename(lambda row: f"s{seed}_{row}"), data.y.rename(
        lambda r: f"s{seed}_{r}"
    )


def change_platform(X):
    """Return `X` with a random offset and scale for each gene."""
    rng = np.random.default_rng(5)
    return X * rng.uniform(0.6, 1.4, N_GENES) + rng.normal(0, 2, N_GENES)


def fit_panel(model, X, y):
    return gp.Panel.of(model.fit(X, y), X, y)


def compute_accuracy(panel, X, y):
    return (panel.predict(X).prediction == y).groupby(y).mean().mean()


def take_three_per_class(y):
    return y.groupby(y).head(3)


@pytest.fixture(scope="module")
def panel():
    return fit_panel(gp.PanelSelector(5), *simulate_cohort(0))


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("sizes", [(30, 30), (20, 20, 20)])
def test_adapt_with_each_method_on_new_platform_preserves_accuracy(
    method, sizes, tmp_path
):
    model = METHODS[method].build(6).set_params(random_state=0)
    if METHODS[method].is_search:
        model.set_params(max_evaluations=700)
    panel = fit_panel(model, *simulate_cohort(0, sizes))
    (X, y), (X_test, y_test) = simulate_cohort(1, sizes), simulate_cohort(2, sizes)
    y_known = y.groupby(y).head(8)
    panel.adapt(change_platform(X).loc[y_known.index], y_known).save(
        tmp_path / "panel.json"
    )
    baseline = compute_accuracy(panel, X_test, y_test)
    assert (
        compute_accuracy(gp.Panel.load(tmp_path), change_platform(X_test), y_test)
        > baseline - 0.1
    )


@pytest.mark.parametrize("sizes", [(40, 40), (68, 12), (12, 68)])
def test_adapt_with_unlabelled_cohort_estimates_class_sizes(panel, sizes):
    X, y = simulate_cohort(1, sizes)
    adapted_panel = panel.adapt(change_platform(X), **EM_OPTIONS)
    assert compute_accuracy(adapted_panel, change_platform(X), y) > 0.95
    np.testing.assert_allclose(adapted_panel.adaptation.moments.sizes, sizes, atol=3)
    assert any("declared class proportions" in note for note in adapted_panel.notes)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, "values='log'.*class_proportions='equal'"),
        ({"values": "log"}, "declare the unlabelled samples' class proportions"),
        ({"class_proportions": "equal"}, "declare the value type"),
    ],
)
@pytest.mark.parametrize("labelled_classes", ["", "A"])
def test_adapt_with_unlabelled_class_requires_values_and_proportions(
    panel, options, expected, labelled_classes
):
    X, y = simulate_cohort(1)
    y_known = take_three_per_class(y)
    y_known = y_known[y_known == labelled_classes]
    with pytest.raises(ValueError, match=expected):
        panel.adapt(change_platform(X), y_known, **options)
    adapted_panel = panel.adapt(change_platform(X), y_known, **EM_OPTIONS)
    assert compute_accuracy(adapted_panel, change_platform(X), y) > 0.95


@pytest.mark.parametrize(
    ("proportions", "expected"),
    [
        ("even", "must be 'equal'"),
        ([0.5, 0.5], "must be 'equal'"),
        (np.array([0.5, 0.5]), "must be 'equal'"),
        ({}, "each of the panel's classes once"),
        ({"A": 1}, "each of the panel's classes once"),
        ({"A": 0.5, "C": 0.5}, "got 'A', 'C'"),
        ({"A": 0.5, "B": 0.3, "C": 0.2}, "each of the panel's classes once"),
        ({"A": 1, "B": 0}, "positive.*got 0 for 'B'"),
        ({"A": 30, "B": 70}, "sum to 1"),
        ({"A": 0.3, "B": 0.3}, "sum to 1"),
        ({"A": 1.5, "B": -0.5}, "sum to 1"),
        ({"A": np.nan, "B": 0.5}, "sum to 1"),
        ({"A": "0.5", "B": "0.5"}, "sum to 1"),
    ],
)
def test_adapt_with_invalid_class_proportions_raises(panel, proportions, expected):
    with pytest.raises(ValueError, match=expected):
        panel.adapt(simulate_cohort(1)[0], values="log", class_proportions=proportions)


def test_adapt_class_proportions_with_every_sample_labelled_raises(panel):
    with pytest.raises(ValueError, match="requires unlabelled samples"):
        panel.adapt(*simulate_cohort(1), class_proportions="equal")


def test_adapt_with_reordered_class_proportions_matches_by_name(panel):
    X, y = simulate_cohort(1, (76, 4))

    def adapt_panel(proportions):
        return panel.adapt(
            change_platform(X), values="log", class_proportions=proportions
        )

    assert adapt_panel("equal") == adapt_panel({"A": 0.5, "B": 0.5})
    adapted_panel = adapt_panel({"B": 0.05, "A": 0.95})
    assert adapted_panel == adapt_panel(y.value_counts(normalize=True))
    assert "95% A, 5% B" in str(adapted_panel.notes)
    assert compute_accuracy(adapted_panel, change_platform(X), y) > 0.95


def test_adapt_with_declared_rare_class_reduces_false_positives(panel):
    X, y = simulate_cohort(1, (80, 2))
    X = change_platform(X)[y == "A"]
    X += np.random.default_rng(0).normal(0, 0.5, (len(X), 1))
    equal_result, rare_result = (
        panel.adapt(X, values="log", class_proportions=proportions).predict(X)
        for proportions in ("equal", {"A": 0.98, "B": 0.02})
    )
    assert (rare_result.prediction == "B").sum() < (
        equal_result.prediction == "B"
    ).sum() / 2


def test_adapt_with_duplicate_samples_counts_each_once(panel):
    X, y = simulate_cohort(1)
    y_known = take_three_per_class(y)
    X_unique = X.loc[y_known.index]
    X_duplicated = pd.concat([X_unique] * 4, ignore_index=True)
    adapted_panel = panel.adapt(X_duplicated, np.tile(y_known, 4))
    assert (
        adapted_panel.adaptation.moments
        == panel.adapt(X_unique, y_known).adaptation.moments
    )
    with pytest.raises(ValueError, match="at least 10"):
        panel.adapt(X_duplicated, **EM_OPTIONS)
    with pytest.raises(ValueError, match="identical values and different labels"):
        panel.adapt(X_duplicated, [*y_known, *y_known[::-1]] * 2)


@pytest.mark.parametrize("name", ["A", "B"])
def test_adapt_with_one_class_cohort_and_few_labels_predicts_accurately(panel, name):
    X, y = simulate_cohort(1)
    y_known = take_three_per_class(y)
    adapted_panel = panel.adapt(
        change_platform(X)[(y == name) | y.index.isin(y_known.index)], y_known
    )
    assert compute_accuracy(adapted_panel, change_platform(X), y) > 0.95


def test_adapt_with_partial_labels_of_any_type_returns_same_panel(panel):
    X, y = simulate_cohort(1)
    y_known = take_three_per_class(y)
    y_padded = y_known.reindex(y.index)
    label_formats = (
        y_known[::-1],
        y_padded,
        y_padded.to_numpy(),
        y_known.to_dict(),
        y_padded.to_frame(),
    )
    assert all(
        panel.adapt(X, label_format) == panel.adapt(X, y_known)
        for label_format in label_formats
    )


@pytest.mark.parametrize("trained_on", ["logs", "linear", "counts"])
@pytest.mark.parametrize("values", ["log", "linear", "counts", "ct"])
def test_adapt_with_small_assay_of_any_value_type_predicts_accurately(
    trained_on, values
):
    X, y = simulate_cohort(0)
    model = gp.PanelSelector(5)
    model = make_pipeline(gp.LogCPM(), model) if trained_on == "counts" else model
    panel = fit_panel(model, X if trained_on == "logs" else (2**X).round(), y)

    X, y = simulate_cohort(1)
    rna_amount = np.random.default_rng(0).normal(0, 1.5, len(X))
    log_values = X[panel.genes + REFERENCE].add(rna_amount, axis=0)
    assay = {
        "log": log_values,
        "linear": 2**log_values / 7,
        "counts": (2**log_values).round(),
    }.get(values, 34 - log_values)
    y_known = take_three_per_class(y)
    adapted_panel = panel.adapt(assay.loc[y_known.index], y_known, values, REFERENCE)
    assert compute_accuracy(adapted_panel, assay, y) > 0.95
    result = adapted_panel.predict(assay)
    assert adapted_panel.predict(assay[9:10]).equals(result[9:10])
    with pytest.raises(ValueError, match="g100"):
        adapted_panel.predict(assay[panel.genes])


def test_adapt_with_full_matrix_infers_value_type(panel):
    X, y = simulate_cohort(1)
    depth = np.random.default_rng(0).uniform(1, 10, (len(X), 1))
    counts = (depth * 2**X).round()
    adapted_panel = panel.adapt(counts, take_three_per_class(y))
    assert (
        adapted_panel.from_counts and compute_accuracy(adapted_panel, counts, y) > 0.95
    )
    adapted_panel = panel.adapt(2**X, take_three_per_class(y))
    assert (
        adapted_panel.measurement.values == "linear"
        and compute_accuracy(adapted_panel, 2**X, y) > 0.95
    )


def test_predict_with_undetermined_wells_adds_note(panel):
    X, y = simulate_cohort(1)
    ct = (36 - X[panel.genes + REFERENCE]).astype(object)
    low_gene = panel.genes[0]
    ct[low_gene] += 34 - ct[low_gene].median()
    ct = ct.mask(ct > 35, "Undetermined")
    adapted_panel = panel.adapt(ct, take_three_per_class(y), "ct", REFERENCE)
    ct.loc["s1_20", "g100"] = "Undetermined"
    result = adapted_panel.predict(ct)
    assert result.note["s1_20"].startswith("no call: a reference gene failed")
    valid_rows = y.index.drop("s1_20")
    assert (result.prediction == y)[valid_rows].mean() > 0.95
    is_noted = result.note.str.contains("undetermined")
    assert is_noted.any() and is_noted[valid_rows].equals(
        ct[low_gene][valid_rows] == "Undetermined"
    )


def test_adapt_with_undeclared_ct_raises(panel):
    X, y = simulate_cohort(1)
    panel_values = X[panel.genes]
    for table, labels in (
        (36 - panel_values, None),
        (12 - panel_values, None),
        (panel_values.mean() * 2 - panel_values, y),
    ):
        with pytest.raises(ValueError, match="values='ct'"):
            panel.adapt(table, labels)


@pytest.mark.parametrize("n_genes", [2, 5])
def test_adapt_with_unlabelled_delta_ct_requires_values(n_genes):
    panel = fit_panel(gp.PanelSelector(n_genes), *simulate_cohort(0))
    X, y = simulate_cohort(1)
    delta_ct = 6 - (X - X.mean())[panel.genes]  # centred, so no level information
    with pytest.raises(ValueError, match="values='ct'"):
        panel.adapt(delta_ct)
    adapted_panel = panel.adapt(delta_ct, values="ct", class_proportions="equal")
    assert compute_accuracy(adapted_panel, delta_ct, y) > 0.75


def test_adapt_with_undeclared_fold_changes_raises(panel):
    X, y = simulate_cohort(1)
    panel_values = X[panel.genes]
    fold_changes = 2 ** (panel_values - panel_values[y == "A"].mean())
    with pytest.raises(ValueError, match="Declare their type"):
        panel.adapt(fold_changes, y)
    assert (
        compute_accuracy(panel.adapt(fold_changes, y, "linear"), fold_changes, y) > 0.95
    )
    for log_values in panel_values, panel_values - panel_values.mean():
        assert panel.adapt(log_values, y).measurement.values == "log"


def test_adapt_with_small_class_difference_requires_values(panel):
    X, y = simulate_cohort(1)
    X = X - X.groupby(y).transform("mean") * 0.97
    with pytest.raises(ValueError, match="required to infer their sign"):
        panel.adapt(X, y)
    assert "do not rely" in str(panel.adapt(X, y, "log").notes)


def test_adapt_with_one_failed_well_preserves_slope(panel):
    X, y = simulate_cohort(1)
    y_known = y.groupby(y).head(4)
    ct, gene = 34 - X.loc[y_known.index, panel.genes], panel.genes[0]
    baseline = panel.adapt(ct, y_known, "ct")
    ct.loc[y_known.index[0], gene] = np.nan
    adapted_panel = panel.adapt(ct, y_known, "ct")
    np.testing.assert_allclose(
        adapted_panel.adaptation.slope, baseline.adaptation.slope, rtol=0.3
    )
    assert f"{gene!r} was undetected in {y_known.index[0]!r}" in str(
        adapted_panel.notes
    )


def test_adapt_with_gene_undetected_in_whole_class_masks_no_wells(panel):
    X, y = simulate_cohort(1)
    ct, gene = 34 - X[panel.genes], panel.genes[0]
    ct.loc[y == ct[gene].groupby(y).mean().idxmax(), gene] = np.nan
    for labels in take_three_per_class(y), None:
        adapted_panel = panel.adapt(ct, labels, "ct", class_proportions="equal")
        assert "failed well" not in str(adapted_panel.notes)
        assert compute_accuracy(adapted_panel, ct, y) > 0.95


@pytest.mark.parametrize("n_genes", [1, 2, 3])
@pytest.mark.parametrize("seed", range(1, 6))
def test_adapt_with_reversed_class_difference_raises(n_genes, seed):
    panel = fit_panel(gp.PanelSelector(n_genes), *simulate_cohort(0))
    X, y = simulate_cohort(seed)
    delta_ct, y_known = 12 - X[panel.genes], take_three_per_class(y)
    with pytest.raises(ValueError, match="values='ct'"):
        panel.adapt(delta_ct, y_known)
    with pytest.raises(ValueError, match="opposite direction"):
        panel.adapt(delta_ct, y_known, "log")
    assert (
        compute_accuracy(panel.adapt(delta_ct, y_known, values="ct"), delta_ct, y) > 0.7
    )


def test_adapt_with_lowercase_labels_matches_panel_classes():
    (X, y), names = simulate_cohort(0), {"A": "Normal", "B": "Tumor"}
    panel = fit_panel(gp.PanelSelector(3), X, y.map(names))
    X, y = simulate_cohort(1)
    assert panel.adapt(X, y.map(names).str.lower()) == panel.adapt(X, y.map(names))


@pytest.mark.parametrize("n_genes", [1, 2, 5])
def test_predict_on_adaptation_samples_adds_note(n_genes):
    panel = fit_panel(gp.PanelSelector(n_genes), *simulate_cohort(0))
    X, y = simulate_cohort(1)
    y_known = take_three_per_class(y)
    adapted_panel = panel.adapt(X.loc[y_known.index], y_known)
    for table in X, X[panel.genes]:
        notes = adapted_panel.predict(table).note
        assert notes.index[notes.str.contains("adapt")].equals(y_known.index)


def test_adapt_with_failed_sample_excludes_sample(panel):
    X, y = simulate_cohort(1)
    X.iloc[0] = 0.0
    adapted_panel = panel.adapt(X, **EM_OPTIONS)
    assert "'s1_0'" in adapted_panel.notes[-1]
    result = adapted_panel.predict(X).prediction
    assert pd.isna(result.iloc[0]) and (result == y).mean() > 0.95


def test_adapt_with_uninformative_gene_adds_note_and_lowers_weight(panel):
    X, y = simulate_cohort(1)
    X[panel.genes[0]] = np.random.default_rng(0).normal(8, 1, len(X))
    adapted_panel = panel.adapt(X, y)
    assert (
        adapted_panel.adaptation.slope[0] < min(adapted_panel.adaptation.slope[1:]) / 4
    )
    assert f"count less: '{panel.genes[0]}'." in adapted_panel.notes[-1]


def test_predict_on_training_platform_after_adapt_raises(panel):
    X, y = simulate_cohort(1)
    adapted_panel = panel.adapt(change_platform(X), y)
    with pytest.raises(ValueError, match=r"panel\.adapt"):
        adapted_panel.predict(simulate_cohort(2)[0])
    assert adapted_panel.adapt(X, y) == panel.adapt(X, y) and panel.adaptation is None


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (lambda X, y: (X[:5], y[:5]), "got no sample of 'B'"),
        (lambda X, y: (X[:0],), "no samples"),
        (lambda X, y: (X, y.str.lower()), "Spell the labels"),
        (lambda X, y: (X[5:], y), "must name samples of X"),
        (lambda X, y: (X, ["A", "B"]), "an entry for each"),
        (lambda X, y: (X, y, "cq"), "must be one of"),
        (lambda X, y: (2**X, y, "log"), "too large"),
        (lambda X, y: (X.iloc[:, :60], y, "counts"), "reference="),
        (lambda X, y: (X, y, None, ["g1000"]), "no reference gene 'g1000'"),
        (lambda X, y: (X, y, None, "B*"), "is in the panel"),
        (lambda X, y: (X * 0, y), "same sign as in training"),
    ],
)
def test_adapt_with_invalid_arguments_raises(panel, arguments, expected):
    with pytest.raises(ValueError, match=expected):
        panel.adapt(*arguments(*simulate_cohort(1)))


def test_predict_with_conflicting_probe_ids_matches_by_symbol():
    (X, y), (X_new, y_new) = simulate_cohort(0), simulate_cohort(1)
    numbers = [str(1000 + j) for j in range(N_GENES)]
    training_symbols = pd.Series(X.columns, numbers)
    new_symbols = pd.Series(X.columns, np.roll(numbers, 1))
    panel = fit_panel(gp.PanelSelector(4), X.set_axis(numbers, axis=1), y)
    panel, X_renumbered = (
        panel.with_symbols(training_symbols),
        X_new.set_axis(new_symbols.index, axis=1),
    )
    expected = panel.predict(X_new.set_axis(numbers, axis=1))
    assert panel.predict(X_renumbered, annotation=new_symbols).equals(expected)
    adapted_panel = panel.adapt(
        X_renumbered, take_three_per_class(y_new), annotation=new_symbols
    )
    for annotation in None, new_symbols:
        result = adapted_panel.predict(X_renumbered, annotation=annotation)
        assert (result.prediction == y_new).mean() > 0.95
    # Renamed symbols do not conflict with the probe numbers.
    X_numbered = X_new.set_axis(numbers, axis=1)
    assert panel.predict(X_numbered, annotation="new " + training_symbols).equals(
        expected
    )


def test_adapt_with_duplicate_pcr_assays_selects_lower_ct(panel):
    X, y = simulate_cohort(1)
    gene = panel.genes[0]
    ct = (34 - X[panel.genes + REFERENCE]).add_prefix("assay ").assign(dead=36.5)
    ct.iloc[::3, -1], ct.iloc[1::3, -1] = 0, -1
    symbols = pd.Series([*panel.genes, *REFERENCE, gene], ct.columns)
    adapted_panel = panel.adapt(
        ct, take_three_per_class(y), "ct", REFERENCE, annotation=symbols
    )
    assert adapted_panel.adaptation.columns[gene] == f"assay {gene}"
    assert adapted_panel.reference == [f"assay {name}" for name in REFERENCE]


def test_adapt_with_raw_ct_values_keeps_reference_genes(panel):
    X, y = simulate_cohort(1)
    ct, y_known = 34 - X[panel.genes + REFERENCE], take_three_per_class(y)
    assay = panel.adapt(ct, y_known, "ct", REFERENCE)
    assert assay.adapt(ct + 2, y_known, "ct").reference == REFERENCE
    assert assay.adapt(ct - 12, y_known, "ct").reference == REFERENCE  # preamplified
    delta_ct = ct.sub(ct.g100, axis=0).assign(g100=np.nan)
    assert not assay.adapt(delta_ct, y_known, "ct").reference
    delta_panel = assay.adapt(ct[panel.genes], y_known, "ct")
    assert not delta_panel.reference and "the amount of RNA" in str(delta_panel.notes)


def test_predict_with_annotated_counts_matches_by_symbol():
    (X, y), (X_new, _) = simulate_cohort(0), simulate_cohort(1)
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(4))
    panel, counts = fit_panel(model, (2**X).round(), y), (2**X_new).round()
    X_renamed = counts.add_prefix("ENSG ")
    result = panel.predict(
        X_renamed, annotation=pd.Series(X.columns, X_renamed.columns)
    )
    assert result.equals(panel.predict(counts))
