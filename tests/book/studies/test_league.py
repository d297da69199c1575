from itertools import combinations

import mealpy
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import genepanel as gp
from genepanel_book.studies import league

STORED = league.load_league()
FINISHED = STORED.runs[STORED.runs.status == "finished"]


def test_load_league_as_stored_covers_declared_grid():
    names, runs = STORED.entrants.optimiser, STORED.runs
    assert len(runs) == len(names) * len(league.DATASETS) * league.N_RUNS
    assert list(runs.dataset.unique()) == league.DATASETS
    assert list(STORED.held_out.dataset.unique()) == league.HELD_OUT_DATASETS
    assert (FINISHED.n_evaluations == league.BUDGET).all()
    assert (runs.groupby(["dataset", "run"]).seed.nunique() == 1).all()


def test_load_league_as_stored_includes_every_original_mealpy_optimiser():
    classes = mealpy.get_all_optimizers(verbose=False)
    originals = {name for name in classes if name.startswith("Original")}
    assert originals <= {*STORED.entrants.optimiser, *league.SURROGATE_OPTIMISERS}


@pytest.mark.parametrize("dataset", ["colon", "srbct"])
def test_league_panels_rescored_match_stored_fitness(dataset):
    data = gp.load(dataset)
    for (run, seed), runs in FINISHED.query("dataset == @dataset").groupby(
        ["run", "seed"]
    ):
        folds = gp.DealtFolds(10, seed)
        best = STORED.best_small.query(f"dataset == @dataset and run == {run}")
        panels = pd.concat([runs, best])
        masks = np.array([data.X.columns.isin(genes.split()) for genes in panels.genes])
        accuracy = gp.KNNEvaluator(data.X, data.y, cv=folds).accuracy(masks)
        fitness = 0.99 * (1 - accuracy) + 0.01 * masks.sum(axis=1) / 50
        np.testing.assert_allclose(fitness, panels.fitness, atol=1e-10)
        y_pred = cross_val_predict(
            KNeighborsClassifier(), data.X.loc[:, masks[-1]], data.y, cv=folds
        )
        assert np.mean(y_pred == data.y) == pytest.approx(best.apparent_accuracy.item())


def test_league_small_panels_never_beat_exhaustive_optimum():
    small_runs = FINISHED[FINISHED.n_genes <= league.MAX_EXHAUSTIVE_SIZE]
    merged = small_runs.merge(
        STORED.best_small, on=["dataset", "run"], suffixes=("", "_best")
    )
    assert len(merged) > 100
    assert (merged.fitness >= merged.fitness_best - 1e-10).all()


def test_find_best_small_panels_on_one_run_matches_brute_force():
    run = FINISHED[FINISHED.dataset == "colon"].head(1)
    data = gp.load("colon")
    pool = data.X.iloc[:, gp.filters.top_genes("rmrmr", data.X, data.y, 50)]
    knn = gp.KNNEvaluator(pool, data.y, cv=gp.DealtFolds(10, run.seed.item()))
    best = max(knn.accuracy(list(combinations(range(50), k))).max() for k in (1, 2))
    assert league.find_best_small_panels(run, 2).apparent_accuracy.item() == best


@pytest.mark.slow
def test_add_optimiser_to_stored_league_reuses_pools_and_seeds(cache, monkeypatch):
    """Adding local search a second time must reproduce its stored runs."""
    monkeypatch.setattr(league, "DATASETS", ["colon"])
    monkeypatch.setattr(league, "HELD_OUT_DATASETS", ["colon"])
    updated = league.add_optimiser(STORED, "local")
    for table, column in ("runs", "fitness"), ("held_out", "accuracy"):
        old, new = (
            getattr(tables, table).query(
                "optimiser == 'LocalSearch' and dataset == 'colon'"
            )[column]
            for tables in (STORED, updated)
        )
        assert new.tolist() == pytest.approx(old.tolist())
    assert updated.entrants.optimiser.iloc[-1] == "LocalSearch"


GRADIENT_OPTIMISERS = [
    "OriginalAdam", "OriginalBFGS", "OriginalFRCG", "OriginalRMSProp", "OriginalSD",
    "OriginalSQP",
]  # fmt: skip


def test_find_stationary_optimisers_stored_runs_returns_gradient_methods():
    assert league.find_stationary_optimisers(STORED) == GRADIENT_OPTIMISERS


def test_find_stationary_optimisers_one_changed_run_omits_optimiser():
    runs = STORED.runs.copy()
    runs.loc[runs.optimiser.eq("OriginalAdam").idxmax(), "n_genes"] -= 1
    names = league.find_stationary_optimisers(STORED._replace(runs=runs))
    assert names == GRADIENT_OPTIMISERS[1:]


@pytest.mark.parametrize("name", GRADIENT_OPTIMISERS)
def test_stationary_optimiser_rerun_evaluates_only_stored_panel(name):
    run = FINISHED.query("optimiser == @name and dataset == 'colon'").iloc[0]
    data = gp.load("colon")
    model = gp.MPAC(
        optimiser=mealpy.get_all_optimizers(verbose=False)[name],
        crossover=False,
        population=league.POPULATION,
        max_evaluations=300,
        random_state=int(run.seed),
    ).fit(data.X, data.y)
    assert model.n_distinct_ == 1
    assert set(model.get_feature_names_out()) == set(run.genes.split())


def test_league_tables_omit_stationary_optimisers():
    table = league.rank_optimisers(STORED)
    optimum_runs = league.get_runs_with_known_optimum(STORED)
    assert {*table.index, *optimum_runs.optimiser}.isdisjoint(GRADIENT_OPTIMISERS)
    assert table["rank"].mean() == pytest.approx((len(table) + 1) / 2)


def test_rank_optimisers_on_small_table_matches_hand_calculation():
    factors = {"Good": 1, "LocalSearch": 2, "Random search": 4, "Bad": 8, "Broken": 1}
    runs = pd.DataFrame(
        [
            ("d", name, run, factor * (1 + run) / 1000)
            for name, factor in factors.items()
            for run in range(8)
        ],
        columns=["dataset", "optimiser", "run", "fitness"],
    ).assign(
        status="finished", message="", n_genes=3, accuracy=0.8, apparent_accuracy=1
    )
    runs["seed"] = runs.run
    runs.loc[runs.index[-1], "status"] = "failed"
    best = runs[runs.optimiser == "Good"]
    table = league.rank_optimisers(league.League(None, runs, runs, best))
    assert table["rank"].to_dict() == {
        "Good": 1,
        "LocalSearch": 2,
        "Random search": 3,
        "Bad": 4,
    }
    assert table.best_small_ratio.tolist() == pytest.approx([1, 2, 4, 8])
    assert table.against_random.dropna().tolist() == ["better", "better", "worse"]
    assert table.against_local.dropna().tolist() == ["better", "worse", "worse"]
