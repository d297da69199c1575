"""The league: mealpy's original optimisers and ours, ranked at an equal budget.

Its runs come from `genepanel.compare`, and are kept as tables in ``data/league``.
"""

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import stats

from genepanel import InputError, compare
from genepanel.app.comparison.grid import BASELINE
from genepanel.app.comparison.runner import FINISHED
from genepanel.app.comparison.statistics import run_signed_rank_tests, tabulate_means
from genepanel.datasets import load
from genepanel.evaluate import DealtFolds, KNNEvaluator
from genepanel.search.adapters import N_SEEDS
from genepanel.search.subsets import search_exhaustively
from genepanel.selectors import MPAC
from genepanel_book import paths
from genepanel_book.runs import redirect_progress

DIRECTORY = paths.DATA / "league"
DATASETS = [
    "colon", "cns", "leukemia", "leukemia_3c", "leukemia_4c", "lymphoma", "mll",
    "srbct",
]  # fmt: skip
HELD_OUT_DATASETS = ["colon", "cns", "leukemia_4c", "srbct"]
BUILT_IN_OPTIMISERS = [
    "nro", "nro_printed", "mpa", "mpa+crossover", "aoa", "bat", "pso", "wso", "eo",
    "gwo", "local",
]  # fmt: skip
# These fit a surrogate model at every step, which takes far longer than a search.
SURROGATE_OPTIMISERS = [
    "OriginalEfficientGO", "OriginalL2SMEA", "OriginalSACCEAMII", "OriginalSACOSO",
    "OriginalSADESammon", "OriginalSAMSO",
]  # fmt: skip
N_RUNS, BUDGET = 4, 3000
POPULATION = 50  # with 30, the default parameters of mealpy's CEM are out of range
MAX_EXHAUSTIVE_SIZE = 5  # every panel of up to this many genes is scored
TIMEOUT_SECONDS = 60
STORED_COLUMNS = [
    "dataset",
    "optimiser",
    "run",
    "status",
    "message",
    "apparent_accuracy",
    "n_genes",
]

LOCAL_SEARCH = "LocalSearch"
TRIAL_KEYS = ["dataset", "run"]


class League(NamedTuple):
    """The league's tables, each stored under its name."""

    entrants: pd.DataFrame  # each optimiser's origin
    runs: pd.DataFrame
    held_out: pd.DataFrame
    best_small: pd.DataFrame  # for each dataset and run

    def save(self, directory: Path) -> None:
        directory.mkdir(parents=True, exist_ok=True)
        for name, table in self._asdict().items():
            table.to_csv(
                directory / f"{name}.csv.gz",
                index=False,
                float_format="%.12g",
                compression={"method": "gzip", "mtime": 0},
            )


class Correlation(NamedTuple):
    rho: float
    p_value: float


def load_league() -> League:
    return League(
        *(pd.read_csv(DIRECTORY / f"{name}.csv.gz") for name in League._fields)
    )


def run_league(fresh: bool = False) -> League:
    """Compute the league's runs, reusing cached ones unless `fresh`. Needs mealpy."""
    try:
        from mealpy import get_all_optimizers
    except ModuleNotFoundError:
        raise InputError("The league needs mealpy: pip install mealpy") from None
    classes = sorted(get_all_optimizers(verbose=False).items())
    originals = [
        optimiser_class
        for name, optimiser_class in classes
        if name.startswith("Original") and name not in SURROGATE_OPTIMISERS
    ]
    entrants, runs, held_out = _run_comparisons(
        [*BUILT_IN_OPTIMISERS, *originals], store=not fresh
    )
    return League(entrants, runs, held_out, find_best_small_panels(runs))


def add_optimiser(league: League, optimiser: Any) -> League:
    """Return the league with one more optimiser, run on the same pools and seeds."""
    with redirect_progress(include_messages=True):
        tables = _run_comparisons([optimiser])
    new_tables = [table[table.optimiser != BASELINE] for table in tables]
    name = new_tables[0].optimiser.item()
    joined = [
        pd.concat(
            [old_table[old_table.optimiser != name], new_table], ignore_index=True
        )
        for old_table, new_table in zip(league, new_tables, strict=False)
    ]
    return League(*joined, league.best_small)  # type: ignore[call-arg]


def _run_comparisons(optimisers: list[Any], store: bool = True) -> list[pd.DataFrame]:
    """Return the tables of optimisers, runs and held-out accuracies."""
    settings: dict[str, Any] = {
        "budget": BUDGET,
        "population": POPULATION,
        "stall_seconds": TIMEOUT_SECONDS,
        "store": store,
    }
    comparison = compare(
        optimisers, DATASETS, n_runs=N_RUNS, held_out_repeats=0, **settings
    )
    held_out_comparison = compare(optimisers, HELD_OUT_DATASETS, n_runs=1, **settings)
    return _extract_tables(
        comparison.origins, comparison.runs, held_out_comparison.held_out
    )


def _extract_tables(
    origins: dict[str, str], runs: pd.DataFrame, held_out: pd.DataFrame
) -> list[pd.DataFrame]:
    """Return the tables of a comparison, restricted to the stored columns."""
    genes = runs.genes.map(" ".join, na_action="ignore")
    return [
        pd.DataFrame(list(origins.items()), columns=["optimiser", "origin"]),
        runs[[*STORED_COLUMNS, "fitness", "n_evaluations", "seed"]].assign(genes=genes),
        held_out[[*STORED_COLUMNS, "accuracy"]],
    ]


def find_best_small_panels(
    runs: pd.DataFrame, max_genes: int = MAX_EXHAUSTIVE_SIZE
) -> pd.DataFrame:
    """Return each run's fittest panel of up to `max_genes`, by exhaustive search."""
    rows, protocol = [], MPAC()
    weight = protocol.accuracy_weight
    for dataset, dataset_runs in runs.groupby("dataset", sort=False):
        data = load(dataset)
        X, y = data.X.sort_index(axis=1), data.y.to_numpy()  # by name, as in a fit
        pool, values = protocol.build_pool(X.to_numpy(), y)
        for run, seed in dataset_runs.groupby("run").seed.first().items():
            folds = DealtFolds(protocol.cv, int(seed))
            knn, panels = KNNEvaluator(values, y, protocol.n_neighbors, folds), []
            for size in range(1, max_genes + 1):
                best = search_exhaustively(knn, size)
                fitness = weight * (1 - best.accuracy) + (1 - weight) * size / len(pool)
                genes = " ".join(X.columns[pool[best.genes]])
                panels.append((np.round(fitness, 12), best.accuracy, size, genes))
                if best.accuracy == 1:  # no larger panel can be fitter
                    break
            rows.append((dataset, run, *min(panels)))
    columns = ["dataset", "run", "fitness", "apparent_accuracy", "n_genes", "genes"]
    return pd.DataFrame(rows, columns=columns)


def summarise_failures(league: League) -> pd.DataFrame:
    """Return the first status and message, and the failure rate, of each optimiser.

    Optimisers that finished every run are omitted.
    """
    runs = pd.concat([league.runs, league.held_out])
    failures = runs[runs.status != FINISHED].groupby("optimiser", sort=False)
    table = failures[["status", "message"]].first()
    return table.assign(failure_rate=failures.size() / runs.optimiser.value_counts())


def _count_initial_genes(seed: int) -> int:
    """Return the size of the first panel that mealpy draws in the run with `seed`."""
    mealpy_seed = np.random.default_rng(seed).integers(N_SEEDS)  # as in the adapter
    position = np.random.default_rng(mealpy_seed).random(MPAC.pool_size)
    return int(np.count_nonzero(position > 0.5))


def find_stationary_optimisers(league: League) -> list[str]:
    """Return the optimisers that end every run at their first random panel.

    Panels are compared by size, which needs no dataset. Two random sizes agree with a
    probability under 0.1, so a match in every run is not chance.
    """
    runs = league.runs
    initial_sizes = {seed: _count_initial_genes(seed) for seed in runs.seed.unique()}
    has_initial_size = runs.n_genes == runs.seed.map(initial_sizes)
    is_stationary = has_initial_size.groupby(runs.optimiser).all()
    return list(is_stationary.index[is_stationary])


def _get_ranked_runs(league: League) -> pd.DataFrame:
    """Return the runs of the optimisers that neither failed nor are stationary."""
    excluded = [*summarise_failures(league).index, *find_stationary_optimisers(league)]
    return league.runs[~league.runs.optimiser.isin(excluded)]


def rank_optimisers(league: League) -> pd.DataFrame:
    """Return a row for each optimiser, best first; omit failed and stationary ones.

    Fitnesses differ a hundredfold between datasets, so they are compared as ranks
    within a run, or as ratios.
    """
    runs = _get_ranked_runs(league)
    fitness = runs.pivot(index=TRIAL_KEYS, columns="optimiser", values="fitness")
    ranks, log_fitness = fitness.round(10).rank(axis=1), np.log(fitness)
    is_first_half = ranks.index.get_level_values("run") < runs.run.nunique() / 2
    best_small = league.best_small.set_index(TRIAL_KEYS).fitness
    log_ratios = log_fitness.sub(np.log(best_small), axis=0).round(8)

    def get_held_out_mean(column: str) -> pd.Series:
        return tabulate_means(league.held_out, column, "optimiser").mean()

    table = pd.DataFrame(
        {
            "rank": ranks.mean(),
            "first_half_rank": ranks[is_first_half].mean(),
            "second_half_rank": ranks[~is_first_half].mean(),
            "against_random": _test_against_baseline(log_fitness, BASELINE),
            "against_local": _test_against_baseline(log_fitness, LOCAL_SEARCH),
            "best_small_ratio": np.exp(log_ratios.mean()),
            "best_small_match_rate": (log_ratios <= 0).mean(),
            "n_genes": runs.groupby("optimiser").n_genes.mean(),
            "apparent_in_folds": get_held_out_mean("apparent_accuracy"),
            "held_out": get_held_out_mean("accuracy"),
        },
        index=fitness.columns,
    )
    return table.sort_values("rank", kind="stable")


def _test_against_baseline(log_fitness: pd.DataFrame, baseline: str) -> pd.Series:
    """Test each optimiser against a baseline, with Holm's correction over them all."""
    others = log_fitness.columns.drop(baseline)
    tests = run_signed_rank_tests(
        [log_fitness[name] - log_fitness[baseline] for name in others]
    )
    return tests.verdict.set_axis(others)


def get_runs_with_known_optimum(league: League) -> pd.DataFrame:
    """Return the runs whose optimum is known, with its columns suffixed "_best".

    A small panel that makes no error is fitter than any larger panel can be.
    """
    proven = league.best_small[league.best_small.apparent_accuracy == 1]
    runs = _get_ranked_runs(league)
    merged = runs.merge(proven, on=TRIAL_KEYS, suffixes=("", "_best"))
    return merged.assign(is_optimal=np.isclose(merged.fitness, merged.fitness_best))


def correlate_ranks(first: pd.Series, second: pd.Series) -> Correlation:
    """Return Spearman's correlation over the optimisers."""
    result = stats.spearmanr(first.round(10), second.round(10))
    return Correlation(float(result.statistic), float(result.pvalue))
