"""Tests of panel genes with duplicate column names."""

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import genepanel as gp
from genepanel.app.cli import main

Y = np.tile(["A", "B"], 15)


def simulate_table(seed, duplicate_index, duplicate_offset):
    """Return a table with marker GN0, and a noise duplicate at `duplicate_index`."""
    values = np.random.default_rng(seed).normal(8, 0.7, (30, 25))
    values[:, 0] += np.where(Y == "B", 2, -2)
    values[:, duplicate_index] += duplicate_offset
    genes = [f"GN{number}" for number in range(25)]
    genes[duplicate_index] = "GN0#2"
    return pd.DataFrame(values, [f"s{seed}_{row}" for row in range(30)], genes)


def build_case(duplicate_index, duplicate_offset):
    X_train, X = (simulate_table(s, duplicate_index, duplicate_offset) for s in (0, 1))
    panel = gp.Panel.of(gp.PanelSelector(1).fit(X_train, Y), X_train, Y)
    assert panel.genes == ["GN0"]
    return panel, X, X.assign(GN0=X["GN0#2"], **{"GN0#2": X.GN0})


@pytest.mark.parametrize("duplicate_index", [1, 9])
def test_predict_swapped_duplicates_with_different_means_raises(duplicate_index):
    panel, X, X_swapped = build_case(duplicate_index, -6)
    assert list(panel.predict(X).prediction) == list(Y)
    with pytest.raises(ValueError, match="'GN0#2' fits the training values better"):
        panel.predict(X_swapped)
    result = panel.predict(X_swapped, gene_columns={"GN0": "GN0#2"})
    assert list(result.prediction) == list(Y)


def test_predict_with_ambiguous_adjacent_duplicates_requires_gene_columns():
    panel, X, X_swapped = build_case(1, 2)
    for table, column in (X, "GN0"), (X_swapped, "GN0#2"):
        with pytest.raises(ValueError, match=r"gene_columns=\{'GN0': 'GN0#2'"):
            panel.predict(table)
        with pytest.raises(ValueError, match="gene_columns="):
            panel.adapt(table + 3, Y)
        result = panel.predict(table, gene_columns={"GN0": column})
        assert list(result.prediction) == list(Y)
        adapted_panel = panel.adapt(table + 3, Y, gene_columns={"GN0": column})
        result = adapted_panel.predict(table + 3, gene_columns={"GN0": column})
        assert list(result.prediction) == list(Y)


def test_predict_with_duplicate_columns_at_changed_positions_raises():
    panel, X, _ = build_case(9, 2)
    X_single = X.drop(columns="GN0").rename(columns={"GN0#2": "GN0"})
    X_reversed = X.iloc[:, ::-1].rename(columns={"GN0": "GN0#2", "GN0#2": "GN0"})
    for table in X_single, X_reversed:
        with pytest.raises(ValueError, match="not in the positions"):
            panel.predict(table)


@pytest.mark.parametrize(
    ("gene_columns", "expected"),
    [({"GN5": "GN0"}, "the panel's genes are"), ({"GN0": "GN0#3"}, "the table lacks")],
)
def test_predict_with_invalid_gene_columns_raises(gene_columns, expected):
    panel, X, _ = build_case(1, 2)
    with pytest.raises(ValueError, match=expected):
        panel.predict(X, gene_columns=gene_columns)


def test_predict_command_with_duplicate_names_reports_gene_and_option(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    panel, X, X_swapped = build_case(1, -6)
    panel.save("panel.json")
    for name, table in ("same", X), ("swapped", X_swapped):
        table.rename(columns={"GN0#2": "GN0"}).T.to_csv(f"{name}.csv")

    def run_predict(arguments):
        return CliRunner().invoke(main, f"predict panel.json {arguments}".split())

    expected = run_predict("same.csv")
    assert "'GN0' is one of several of that name" in expected.stderr
    assert "--gene-columns 'GN0=GN0#2'" in run_predict("swapped.csv").stderr
    assert run_predict("swapped.csv --gene-columns GN0=GN0#2").stdout == expected.stdout
