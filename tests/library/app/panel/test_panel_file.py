import json
import random
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pytest
from sklearn import config_context
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.app.selection.methods import METHODS

TEST_DIR = Path(__file__).parent


def simulate_cohort(seed, n_classes=2, as_counts=False):
    data = gp.simulate([25] * n_classes, effect=1.5, n_genes=300, random_state=seed)
    log_values = data.X / 2 + np.linspace(5, 12, 300)
    return (2**log_values).round() if as_counts else log_values, data.y


def round_trip_panel(model, X, y, tmp_path):
    gp.Panel.of(model.fit(X, y), X, y).save(tmp_path / "panel.json")
    return gp.Panel.load(tmp_path)


@pytest.fixture
def panel(tmp_path):
    return round_trip_panel(gp.PanelSelector(3), *simulate_cohort(0), tmp_path)


@pytest.fixture
def counts_panel(tmp_path):
    model = make_pipeline(gp.LogCPM(), gp.PanelSelector(3))
    return round_trip_panel(model, *simulate_cohort(0, as_counts=True), tmp_path)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    ("n_classes", "as_counts"), [(2, False), (4, False), (3, True)]
)
def test_predict_after_save_and_load_matches_estimator(
    method, n_classes, as_counts, tmp_path
):
    model = METHODS[method].build(4).set_params(random_state=0)
    if METHODS[method].is_search:
        model.set_params(max_evaluations=700)
    model = make_pipeline(gp.LogCPM(), model) if as_counts else model
    (X, y), (X_new, _) = (
        simulate_cohort(seed, n_classes, as_counts) for seed in (0, 1)
    )
    X_new = X_new.mask(np.random.default_rng(0).random(X_new.shape) < 0.01)
    result = round_trip_panel(model, X, y, tmp_path).predict(X_new)
    assert result.prediction.tolist() == model.predict(X_new).tolist()
    if method == "panel":
        assert (
            result.filter(like="prob").to_numpy(float) == model.predict_proba(X_new)
        ).all()


@pytest.mark.parametrize("kind", ["discriminant", "svm", "knn"])
def test_predict_with_version_1_file_matches_stored_predictions(kind):
    expected = pd.read_csv(TEST_DIR / "version_1" / "cohort.csv", index_col=0)
    result = gp.Panel.load(TEST_DIR / "version_1" / f"{kind}.json").predict(expected)
    assert result.prediction.tolist() == expected[kind].tolist()


@pytest.mark.parametrize("labels", [[1, 2], [True, False], ["1", "x"]])
def test_load_with_int_bool_or_string_labels_preserves_types(labels, tmp_path):
    X, y = simulate_cohort(0)
    y = y.map(dict(zip("AB", labels, strict=True)))
    assert set(
        round_trip_panel(gp.PanelSelector(3), X, y, tmp_path).predict(X).prediction
    ) == set(labels)


@pytest.mark.parametrize("fixture", ["panel", "counts_panel"])
def test_predict_with_reordered_extended_or_sliced_table_returns_same_result(
    fixture, request
):
    panel, (X_new, _) = (
        request.getfixturevalue(fixture),
        simulate_cohort(1, 2, fixture == "counts_panel"),
    )
    result = panel.predict(X_new)
    X_extra = pd.DataFrame(5000, X_new.index, [f"extra{i}" for i in range(100)])
    assert panel.predict(X_new.join(X_extra).iloc[:, ::-1]).equals(result)
    for row in range(0, 50, 7):
        assert panel.predict(X_new[row : row + 1]).equals(result[row : row + 1])


def test_predict_with_absent_panel_gene_raises(panel):
    X_new, _ = simulate_cohort(1)
    assert panel.predict(X_new[panel.genes]).equals(panel.predict(X_new))
    for X_incomplete in (
        X_new.drop(columns=panel.genes[1]),
        X_new.assign(**{panel.genes[1]: np.nan}),
    ):
        with pytest.raises(ValueError, match=panel.genes[1]):
            panel.predict(X_incomplete)


def test_predict_with_partial_or_transformed_counts_raises(counts_panel):
    X_new, _ = simulate_cohort(1, as_counts=True)
    subset = X_new.drop(columns=["g297", "g298", "g299"])
    assert (
        np.mean(
            counts_panel.predict(subset).prediction
            == counts_panel.predict(X_new).prediction
        )
        > 0.97
    )
    assert counts_panel.predict(2 * X_new).equals(counts_panel.predict(X_new))
    with pytest.raises(ValueError, match="of the training reads"):
        counts_panel.predict(X_new.iloc[:, :280])
    with pytest.raises(ValueError, match="trained on raw counts"):
        counts_panel.predict(np.log2(X_new))
    with pytest.raises(ValueError, match="another scale"):
        counts_panel.predict(np.log2(X_new).round())


def test_predict_on_training_sample_adds_note(panel):
    X_mixed = pd.concat(
        [simulate_cohort(1)[0][:5], simulate_cohort(0)[0][:1]], ignore_index=True
    )
    for table in X_mixed, X_mixed[panel.genes]:
        assert panel.predict(table).note.tolist() == [""] * 5 + [
            "was in the training data"
        ]


@pytest.mark.parametrize(
    "change",
    [lambda X: 2**X, lambda X: X * np.log(2), lambda X: X + 1, lambda X: X - X.mean()],
)
def test_predict_with_rescaled_cohort_raises(panel, change):
    with pytest.raises(ValueError, match="another scale"):
        panel.predict(change(simulate_cohort(1)[0]))


def test_predict_with_shifted_panel_genes_raises(panel):
    X_new, _ = simulate_cohort(1)
    X_zeroed = X_new.assign(**dict.fromkeys(panel.genes, 0))
    for X_shifted in X_new[panel.genes] * np.log(2), X_new[panel.genes] + 2, X_zeroed:
        with pytest.raises(ValueError, match="another scale"):
            panel.predict(X_shifted)
    assert panel.predict(X_zeroed[:1]).prediction.isna().all()


def test_predict_with_one_rescaled_sample_rejects_sample(panel):
    X_new, _ = simulate_cohort(1)
    result = panel.predict(pd.concat([2 ** X_new[:1], X_new[1:]]))
    assert result.prediction.isna().tolist() == [True] + [False] * 49
    assert (
        result.prediction[1:].tolist() == panel.predict(X_new).prediction[1:].tolist()
    )


@pytest.mark.parametrize("key", ["colon", "srbct"])
def test_predict_on_benchmark_split_raises_only_if_rescaled(key, tmp_path):
    data = gp.load(key)
    X, X_new = data.X[::2], data.X[1::2]
    panel = round_trip_panel(gp.PanelSelector(5), X, data.y[::2], tmp_path)
    assert panel.predict(X_new).prediction.notna().all()
    for X_shifted in np.log2(X_new) - 1, 3 * X_new:
        with pytest.raises(ValueError, match="another scale"):
            panel.predict(X_shifted)


@pytest.mark.parametrize(
    "change",
    [
        {"version": 4},
        {"moments": {}},
        {"measurement": {"values": "cubits"}},
        {"model": {}},
        {"genes": ["a"]},
        {"format": 0},
        {"training": None},
        {"counts": {"a": 1}},
        {"classes": ["A"]},
        {"classes": ["A", "A"]},
        {"classes": [["A"], ["B"]]},
        {"genes": ["a", "a", "b"]},
        {"scale": {"genes": {}}},
        None,
    ],
)
def test_load_with_corrupt_file_raises(panel, change, tmp_path):
    text = (
        json.dumps(json.loads(panel.to_json()) | change)
        if change
        else panel.to_json()[:99]
    )
    (tmp_path / "panel.json").write_text(text)
    with pytest.raises(ValueError, match="not a valid panel"):
        gp.Panel.load(tmp_path)
    with pytest.raises(FileExistsError):
        panel.save(tmp_path / "panel.json")


@pytest.mark.parametrize(
    "content",
    [b"", b"[]", b"null", b"\xff\xfe\x00", b"[" * 100_000, b'{"a":' * 100_000],
    ids=["empty", "list", "null", "binary", "deep lists", "deep objects"],
)
def test_load_with_non_panel_file_raises(content, tmp_path):
    (tmp_path / "panel.json").write_bytes(content)
    with pytest.raises(ValueError, match="not a valid panel"):
        gp.Panel.load(tmp_path)


@pytest.mark.parametrize("name", ["discriminant", "svm", "knn", "selected"])
def test_load_with_version_1_file_preserves_content(name, tmp_path):
    file = TEST_DIR / "version_1" / f"{name}.json"
    panel = gp.Panel.load(file)
    original_content = json.loads(file.read_text().replace('"knee"', '"asinh_scale"'))
    assert json.loads(panel.to_json()) == original_content | {
        "version": 3,
        "moments": None,
    }
    panel.save(tmp_path / "panel.json")
    assert gp.Panel.load(tmp_path) == panel


@pytest.mark.parametrize("name", ["selected", "adapted", "svm", "knn"])
def test_load_with_version_2_file_preserves_content_and_predictions(name):
    """The files and predictions are release 0.2.0's, from simulated samples."""
    directory = TEST_DIR / "version_2"
    panel = gp.Panel.load(directory / f"{name}.json")
    content = json.loads((directory / f"{name}.json").read_text())
    assert content["version"] == 2
    assert json.loads(panel.to_json()) == content | {"version": 3}

    X = pd.read_csv(directory / "cohort.csv", index_col=0)
    actual = panel.predict(X * 1.2 + 3 if name == "adapted" else X)
    expected = pd.read_csv(directory / "predictions.csv", index_col=[0, 1]).loc[name]
    assert actual.note.tolist() == expected.note.fillna("").tolist()
    assert list(actual.prediction.fillna("")) == list(expected.prediction.fillna(""))
    probabilities = actual.filter(like="probability")
    np.testing.assert_allclose(probabilities, expected[probabilities.columns], 1e-5)


def test_version_1_panel_with_shifted_data_or_adapt_call_raises():
    panel = gp.Panel.load(TEST_DIR / "version_1" / "svm.json")
    X = pd.read_csv(TEST_DIR / "version_1" / "cohort.csv", index_col=0)[panel.genes]
    with pytest.raises(ValueError, match=f"too high in '{panel.genes[0]}'"):
        panel.predict(X.assign(**{panel.genes[0]: 10 * X.max(axis=None)}))
    with pytest.raises(ValueError, match="Select it again"):
        panel.adapt(X)


def test_to_json_with_each_panel_type_writes_only_documented_keys(counts_panel):
    def collect_keys(content):
        if isinstance(content, list):
            return set().union(*map(collect_keys, content))
        if not isinstance(content, dict):
            return set()
        return set(content).union(*map(collect_keys, content.values()))

    X_new, y = simulate_cohort(1, as_counts=True)
    assay = counts_panel.adapt(X_new, y, "counts", ["g298", "g299"])
    ct = counts_panel.adapt(35 - np.log2(X_new), y, "ct", ["g298", "g299"])
    old_panels = [
        gp.Panel.load(TEST_DIR / "version_1" / f"{kind}.json")
        for kind in ("svm", "knn")
    ]
    used_keys = collect_keys(
        [json.loads(p.to_json()) for p in (counts_panel, assay, ct, *old_panels)]
    )
    genes = {*X_new, *pd.read_csv(TEST_DIR / "version_1" / "cohort.csv")}
    page = (TEST_DIR.parents[3] / "book" / "panel_file.md").read_text(encoding="utf-8")
    all_keys = (used_keys | set(gp.Panel.__struct_fields__)) - genes
    assert len(all_keys) > 40 and not {
        key for key in all_keys if f"`{key}`" not in page
    }


def mutate_entry(content, rng):
    """Delete, duplicate or replace one random entry of `content`, at any depth."""
    parent, key = content, rng.choice(list(content))
    while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.8:
        parent = parent[key]
        key = rng.choice(
            list(parent) if isinstance(parent, dict) else range(len(parent))
        )
    action = rng.random()
    if action < 0.2:
        del parent[key]
    elif action < 0.3 and isinstance(parent, list):
        parent.append(parent[key])
    else:
        numbers = [0, -1, 0.5, 7, 1e308, 1e-320, 10**400, np.nan, np.inf]
        parent[key] = rng.choice([*numbers, None, True, "", "B1", [], {}, [[1]]])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")  # absurd numbers overflow
@pytest.mark.parametrize(
    "kind", ["discriminant", "svm", "knn", "adapted", "current", "current_knn"]
)
def test_load_with_mutated_file_raises_or_returns_valid_panel(kind, panel, tmp_path):
    if kind == "adapted":
        X = 30 - simulate_cohort(1)[0][[*panel.genes, "g299"]]
        valid_json = panel.adapt(X, simulate_cohort(1)[1], "ct", "g299").to_json()
    elif kind.startswith("current"):
        X, y = simulate_cohort(0)
        knn = gp.Hybrid(
            3, evaluator="knn", population=4, max_evaluations=8, random_state=0
        )
        method = knn if kind == "current_knn" else gp.RankedPanel(3)
        valid_json, X = gp.Panel.of(method.fit(X, y), X, y).to_json(), X[:2]
    else:
        valid_json = (TEST_DIR / "version_1" / f"{kind}.json").read_text()
        X = pd.read_csv(TEST_DIR / "version_1" / "cohort.csv", index_col=0)
    rng, n_rejected, n_predicted = random.Random(0), 0, 0
    for _ in range(200):
        content = json.loads(valid_json)
        mutate_entry(content, rng)
        (tmp_path / "panel.json").write_text(json.dumps(content))
        try:
            panel = gp.Panel.load(tmp_path)
        except ValueError as error:
            assert "not a valid panel.json" in str(error)
            n_rejected += 1
            continue
        try:
            y_pred = panel.predict(X).prediction
        except ValueError as error:  # a valid file, but of some other panel
            reasons = "another scale", "needs genes", "training reads", "overflow"
            assert any(reason in str(error) for reason in reasons)
        else:
            assert set(y_pred.dropna()) <= set(panel.classes)
            n_predicted += 1
    assert n_rejected > 0 and n_predicted > 0


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_predict_with_overflowing_model_raises(tmp_path):
    content = json.loads((TEST_DIR / "version_1" / "discriminant.json").read_text())
    content["model"]["spread"][0] = 1e-300
    (tmp_path / "panel.json").write_text(json.dumps(content))
    X = pd.read_csv(TEST_DIR / "version_1" / "cohort.csv", index_col=0)
    with pytest.raises(ValueError, match="not a valid panel"):
        gp.Panel.load(tmp_path).predict(X)


def fit_model(as_counts, X, y, method=None):
    method = method or gp.PanelSelector(3)
    return (make_pipeline(gp.LogCPM(), method) if as_counts else method).fit(X, y)


@pytest.mark.parametrize("as_counts", [False, True])
def test_panel_of_with_reordered_genes_matches_by_name(as_counts):
    X, y = simulate_cohort(0, as_counts=as_counts)
    model = fit_model(as_counts, X, y)
    panel = gp.Panel.of(model, X, y)
    assert gp.Panel.of(model, X.iloc[:, ::-1].assign(extra=1), y) == panel
    with pytest.raises(ValueError, match="no column for 'g77'"):
        gp.Panel.of(model, X.drop(columns="g77"), y)


@pytest.mark.parametrize("method", [gp.PanelSelector, gp.RankedPanel])
def test_panel_of_with_non_training_data_raises(method):
    X, y = simulate_cohort(0)
    model = method(3).fit(X, y)
    for other_X, other_y in (
        (X + 3, y),
        (2**X, y),
        simulate_cohort(1),
        (X, np.roll(y, 7)),
    ):
        with pytest.raises(ValueError, match="must be the training data"):
            gp.Panel.of(model, other_X, other_y)


@pytest.mark.parametrize("as_counts", [False, True])
@pytest.mark.parametrize("method", [gp.PanelSelector, gp.RankedPanel])
def test_panel_of_with_reordered_unnamed_genes_raises(as_counts, method):
    X, y = simulate_cohort(0, as_counts=as_counts)
    X.columns = range(300)  # indices, not names
    model = fit_model(as_counts, X, y, method(3))
    y_pred = gp.Panel.of(model, X, y).predict(X).prediction
    assert y_pred.tolist() == model.predict(X).tolist()
    with pytest.raises(ValueError, match="same order"):
        gp.Panel.of(model, X.iloc[:, ::-1], y)
    with pytest.raises(ValueError, match="fitted on 300 genes"):
        gp.Panel.of(model, X.iloc[:, 1:], y)


@pytest.mark.parametrize("as_counts", [False, True])
def test_panel_of_with_polars_input_matches_pandas_result(as_counts):
    X, y = simulate_cohort(0, as_counts=as_counts)
    expected = gp.Panel.of(fit_model(as_counts, X, y), X, y)
    frame, series = pl.from_pandas(X), pl.from_pandas(y)
    panel = gp.Panel.of(fit_model(as_counts, frame, series), frame, series)
    assert (panel.genes, panel.model) == (expected.genes, expected.model)
    assert panel.predict(frame).equals(expected.predict(X).reset_index(drop=True))


@pytest.mark.parametrize("as_counts", [False, True])
@pytest.mark.parametrize("method", ["panel", "mpac"])
def test_panel_of_with_pandas_transform_output_returns_same_panel(as_counts, method):
    X, y = simulate_cohort(0, as_counts=as_counts)
    method = METHODS[method].build(3).set_params(random_state=0)
    if "max_evaluations" in method.get_params():
        method.set_params(max_evaluations=700)
    expected = gp.Panel.of(fit_model(as_counts, X, y, method), X, y)
    with config_context(transform_output="pandas"):
        assert gp.Panel.of(fit_model(as_counts, X, y, method), X, y) == expected
