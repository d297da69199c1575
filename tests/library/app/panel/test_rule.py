"""The printed rule, evaluated from its text alone, reproduces the predictions."""

import ast
import csv
import math
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import genepanel as gp
from genepanel.app.normalisation.normalisers import Measurement
from genepanel.app.panel.extraction import extract_fields

HAS_GNUMERIC = shutil.which("ssconvert") is not None
REFERENCES = ["REF1", "REF2"]
VALUE_TYPES = [
    "plain",
    "cpm",
    "ct",
    "delta ct",
    "counts",
    "log",
    "adapted",
    "adapted cpm",
]


def is_number(value):
    return isinstance(value, int | float)


FUNCTIONS = {
    "AND": lambda *tests: all(tests),
    "ASINH": math.asinh,
    "AVERAGE": lambda *values: sum(values) / len(values),
    "CHOOSE": lambda index, *values: values[index - 1],
    "COUNT": lambda values: sum(map(is_number, values)),
    "ISNUMBER": is_number,
    "LOG": math.log,
    "MATCH": lambda value, values, _: values.index(value) + 1,
    "MAX": max,
    "MIN": min,
    "N": lambda value: value if is_number(value) else 0,
    "NOT": lambda test: not test,
    "OR": lambda *tests: any(tests),
    "POWER": pow,
    "IFERROR": lambda value, _: value,
}


class LazyIf(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return ast.IfExp(*node.args) if node.func.id == "IF" else node


def parse_rule(text):
    """Parse the rule `text` to dicts of input names and of formulas, by cell."""
    cells = re.findall(r"(?m)^  ([A-Z]+2)  (.+)(?:\n +(=.*))?", text)
    inputs = {cell: ast.literal_eval(name) for cell, name, f in cells if not f}
    return inputs, {cell: formula for cell, _, formula in cells if formula}


def get_input_rows(X, inputs):
    table = X.assign(**{"total reads": X.sum(axis=1)})[list(inputs.values())]
    return table.astype(object).fillna("Undetermined").to_numpy().tolist()


def evaluate_in_python(text, X):
    inputs, formulas = parse_rule(text)
    addresses, code = [*inputs, *formulas], {}

    def expand_range(span):
        start, stop = addresses.index(span[1]), addresses.index(span[2]) + 1
        return f"[{','.join(addresses[start:stop])}]"

    for cell, formula in formulas.items():
        source = re.sub(r"([A-Z]+2):([A-Z]+2)", expand_range, formula[1:])
        tree = LazyIf().visit(ast.parse(source.replace('""', r"\""), mode="eval"))
        code[cell] = compile(ast.fix_missing_locations(tree), cell, "eval")
    predictions = []
    for row in get_input_rows(X, inputs):
        cells = dict(zip(inputs, row, strict=True))
        for cell in formulas:
            try:
                cells[cell] = eval(code[cell], dict(FUNCTIONS), cells)
            except TypeError:  # arithmetic on text, which is #VALUE! in a spreadsheet
                cells[cell] = math.nan
        predictions.append(cells[addresses[-1]])
    return predictions


def convert_logs(value_type, logs):
    if value_type.endswith("cpm") or value_type == "counts":
        return np.exp2(logs).round()
    if value_type in ("ct", "adapted"):
        ct = 39.5 - logs
        return ct.mask(ct > 35)
    return 8 - logs if value_type == "delta ct" else logs


def build_case(value_type, method, n_classes):
    """Return a panel fitted by `method`, and test samples near its cut-off."""
    rng = np.random.default_rng(0)
    y = np.resize(['=say "no"', "b", "c"][:n_classes], 150)
    centres = rng.normal(7, 0.6, (n_classes, 12))
    log_values = pd.DataFrame(
        np.resize(centres, (150, 12)) + rng.normal(size=(150, 12))
    )
    log_values = log_values.add_prefix("=G").assign(
        REF1=rng.normal(12, 0.1, 150), REF2=11.5
    )
    X = convert_logs(value_type, log_values)
    X_train, model, measurement = X[:60], method, None
    if value_type == "cpm":
        model = make_pipeline(gp.LogCPM(), method)
    elif value_type in ("ct", "counts", "log"):
        measurement = Measurement.fit(X_train, value_type, REFERENCES)
    elif value_type == "delta ct":
        measurement = Measurement.fit(X_train, "ct")
    elif value_type == "adapted":
        X_train = np.exp2(log_values[:60])
    elif value_type == "adapted cpm":
        X_train, X = (
            log_values[:60],
            X.assign(**{f"other{n}": 900.0 for n in range(90)}),
        )
    model.fit(measurement.transform(X_train)[0] if measurement else X_train, y[:60])
    panel = gp.Panel(**extract_fields(model, X_train, y[:60], measurement))
    if value_type == "adapted":
        panel = panel.adapt(X[:60], y[:60], "ct", REFERENCES)
    elif value_type == "adapted cpm":
        panel = panel.adapt(X[:60], y[:60], "counts")
    X = X[60:].copy()
    X.loc[60, panel.genes[0]] = X.loc[61, "REF1"] = np.nan
    return panel, X


def assert_same_predictions(predictions, panel, X):
    expected = panel.predict(X)
    is_compared = ~expected.note.str.contains("far from|unlike|another scale")
    assert is_compared.mean() > 0.9
    assert set(predictions) >= set(panel.classes)
    expected = expected.prediction.fillna("no call")
    assert list(np.array(predictions)[is_compared]) == list(expected[is_compared])


@pytest.mark.parametrize("value_type", VALUE_TYPES)
@pytest.mark.parametrize("method", [gp.PanelSelector, gp.RankedPanel])
@pytest.mark.parametrize("n_classes", [2, 3])
def test_rule_evaluated_in_python_matches_predict(value_type, method, n_classes):
    panel, X = build_case(value_type, method(4), n_classes)
    assert_same_predictions(evaluate_in_python(str(panel.rule()), X), panel, X)
    assert not any("=G" in column.formula for column in panel.rule().formulas)


def evaluate_in_gnumeric(text, X, directory):
    inputs, formulas = parse_rule(text)
    with (directory / "in.csv").open("w", newline="") as file:
        for row, values in enumerate(get_input_rows(X, inputs), 1):
            # Gnumeric escapes a quote with a backslash, where Excel doubles it.
            row_formulas = [
                re.sub(r"\b([A-Z]+)2\b", rf"\g<1>{row}", f).replace('""', r"\"")
                for f in formulas.values()
            ]
            csv.writer(file, quoting=csv.QUOTE_ALL).writerow(
                [row, *values, *row_formulas]
            )
    command = ["ssconvert", "--recalc", "in.csv", "out.csv"]
    subprocess.run(command, cwd=directory, check=True)
    rows = csv.reader((directory / "out.csv").read_text("utf-8").splitlines())
    return [row[-1] for row in rows]


@pytest.mark.skipif(not HAS_GNUMERIC, reason="needs Gnumeric")
@pytest.mark.parametrize(
    ("value_type", "method", "n_classes"),
    [
        ("cpm", gp.PanelSelector, 2),
        ("adapted", gp.PanelSelector, 3),
        ("counts", gp.RankedPanel, 3),
    ],
)
def test_rule_evaluated_in_gnumeric_matches_predict(
    value_type, method, n_classes, tmp_path
):
    panel, X = build_case(value_type, method(4), n_classes)
    assert_same_predictions(
        evaluate_in_gnumeric(str(panel.rule()), X, tmp_path), panel, X
    )


SEARCH = {"population": 4, "max_evaluations": 8, "pool_size": 10, "random_state": 0}
EVALUATORS = {
    "svm": "svm",
    "knn": "knn",
    "weighted svc": SVC(kernel="linear", C=0.3, class_weight={"b": 4}),
    "euclidean knn": KNeighborsClassifier(3, metric="euclidean"),
}
ESTIMATORS = {
    "panel": gp.PanelSelector(4),
    "ranked": gp.RankedPanel(4),
    "smallest": gp.SmallestPanel(max_genes=2),
} | {
    f"{name}, scale={scale}": estimator.set_params(scale=scale)
    for scale in (True, False)
    for name, estimator in {
        "fnro": gp.FNRO(4, **SEARCH),
        "mpac": gp.MPAC(4, **SEARCH),
        **{k: gp.Hybrid(4, evaluator=e, cv=2, **SEARCH) for k, e in EVALUATORS.items()},
    }.items()
}


@pytest.mark.parametrize("name", ESTIMATORS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_rule_after_save_and_load_matches_estimator_predictions(
    name, n_classes, tmp_path
):
    estimator = clone(ESTIMATORS[name])
    panel, X = build_case("plain", estimator, n_classes)
    panel.save(tmp_path / "panel.json")
    panel = gp.Panel.load(tmp_path)
    expected = estimator.predict(X).tolist()
    predictions = panel.predict(X).prediction.dropna()
    assert len(predictions) > 0.9 * len(X)
    assert list(predictions) == estimator.predict(X.loc[predictions.index]).tolist()

    rule = panel.rule()
    assert isinstance(rule, gp.Rule)
    assert bool(rule.formulas) != ("knn" in name or "mpac" in name)
    if rule.formulas:
        assert evaluate_in_python(str(rule), X) == expected
    if rule.formulas and HAS_GNUMERIC:
        assert evaluate_in_gnumeric(str(rule), X, tmp_path) == expected


@pytest.mark.parametrize("n_classes", [2, 3])
def test_svm_implementations_on_same_split_match_sklearn_svc(n_classes):
    data = gp.simulate([12] * n_classes, 0.7, 100)
    X, y = data.X.iloc[:, :4], data.y.to_numpy()
    train, test = np.arange(0, len(X), 2), np.arange(1, len(X), 2)
    X_train, X_test = X.iloc[train], X.iloc[test]
    svc = SVC(kernel="linear", tol=1e-5).fit(X_train, y[train])
    expected = svc.predict(X_test).tolist()
    assert set(expected) == set(y)

    evaluator = gp.SVMEvaluator(X, y, cv=[(train, test), (test, train)])
    assert evaluator.predict([[0, 1, 2, 3]])[0, test].tolist() == expected
    settings = SEARCH | {"pool_size": 4, "scale": False, "cv": 2}
    model = gp.Hybrid(4, **settings).fit(X_train, y[train])
    panel = gp.Panel.of(model, X_train, y[train])
    indices = panel.model.predict(X_test[panel.genes].to_numpy())
    assert [panel.classes[index] for index in indices] == expected
    assert evaluate_in_python(str(panel.rule()), X_test) == expected


@pytest.mark.parametrize("n_classes", [2, 3])
def test_rule_with_700_genes_stays_within_excel_formula_limit(n_classes):
    data = gp.simulate([5] * n_classes, 2, 700)
    model = gp.RankedPanel(700).fit(data.X, data.y)
    rule = gp.Panel.of(model, data.X, data.y).rule()
    # In the last row of a sheet, each reference is six characters longer.
    max_length = max(
        len(re.sub(r"[A-Z]2\b", "A1048576", f)) for _, _, f in rule.formulas
    )
    assert max_length <= 8192
    assert evaluate_in_python(str(rule), data.X) == model.predict(data.X).tolist()


def test_rule_exceeding_excel_argument_limit_has_no_formulas():
    data = gp.simulate([10, 10], 2, 400)
    measurement = Measurement.fit(data.X, "log", list(data.X.columns[100:]))
    model = gp.RankedPanel(3).fit(measurement.transform(data.X)[0], data.y)
    rule = gp.Panel(**extract_fields(model, data.X, data.y, measurement)).rule()
    assert not rule.formulas and "than Excel allows" in str(rule)


def test_rule_for_knn_panel_has_no_formulas():
    panel, _ = build_case("plain", gp.MPAC(3, population=10, max_evaluations=20), 2)
    assert "no formula" in str(panel.rule()) and not panel.rule().formulas
