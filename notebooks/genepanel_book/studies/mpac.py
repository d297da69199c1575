"""The rMRMR-MPAC paper's jobs, further experiments, and their metrics."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genepanel.datasets import Dataset
from genepanel.search import OPTIMISERS as BUILT_IN_OPTIMISERS, with_crossover
from genepanel.search.budget import estimate_iterations
from genepanel.search.loading import to_optimiser
from genepanel.selectors import MPAC
from genepanel_book.runs import Job, Result, derive_seed, load_results, stored_as
from genepanel_book.studies.descriptions import (
    filter_available_datasets,
    list_description_jobs,
)
from genepanel_book.studies.hybrids import build_hybrid, fit_and_record
from genepanel_book.studies.metrics import compute_metrics
from genepanel_book.studies.version import VERSIONS

DATASETS = [
    "leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma",
    "cns", "srbct", "mll", "ovarian", "lung_harvard",
]  # fmt: skip
PAIRED_OPTIMISERS = ["aoa", "bat", "mpa", "pso", "wso"]  # Tables 3 to 9
OPTIMISERS = ["mpa", "aoa", "bat", "eo", "gwo", "pso", "wso"]  # Tables 10 to 12
SETTINGS = {  # those that the pages may vary, and that identify a stored run
    name: getattr(MPAC(), name)
    for name in [
        "filter", "pool_size", "population", "evaluator", "n_neighbors", "cv",
        "accuracy_weight",
    ]
} | {"n_iterations": MPAC.DEFAULT_LIMITS.n_iterations}  # fmt: skip
PROTOCOL = SETTINGS | {"datasets": DATASETS, "n_runs": 30}
POPULATION = SETTINGS["population"]
BUDGET = 30_100  # MPAC's evaluation count with these settings

METRICS = [
    "accuracy", "f1", "fitness", "mcc", "precision",
    "sensitivity", "n_selected", "specificity",
]  # fmt: skip
DECIMALS = 5  # the paper's precision, at which methods are compared


def list_protocol_jobs() -> list[Job]:
    """List every job behind the book's MPAC pages."""
    return [
        *list_description_jobs(DATASETS),
        *list_search_jobs(DATASETS, OPTIMISERS, 30),
        *list_equal_budget_jobs(DATASETS, OPTIMISERS, 30, budget=BUDGET),
        *list_search_jobs(DATASETS, ["aoa", "bat", "mpa"], 10, accuracy_weight=0.8),
        *list_mirrored_jobs(DATASETS, OPTIMISERS, 30),
    ]


def list_search_jobs(
    datasets: list[str],
    optimisers: list[str],
    n_runs: int,
    seed: int = 0,
    crossovers: Iterable[bool] = (False, True),
    **overrides: Any,
) -> list[Job]:
    """List each optimiser without and with crossover, at equal iterations."""
    return [
        Job(
            run_mpac,
            VERSIONS["mpac"],
            dataset,
            {
                **SETTINGS,
                **overrides,
                "optimiser": name,
                "crossover": crossover,
                "run": run,
                "random_state": derive_seed(seed, dataset, name, crossover, run),
                "fold_seed": derive_seed(seed, dataset, run),  # shared by all methods
            },
        )
        for dataset in datasets
        for name in optimisers
        for crossover in crossovers
        for run in range(n_runs)
    ]


def list_mirrored_jobs(
    datasets: list[str], optimisers: list[str], n_runs: int, seed: int = 0
) -> list[Job]:
    """List the search jobs with crossover, with a gene selected below one half."""
    return list_search_jobs(
        datasets, optimisers, n_runs, seed, [True], transfer="mirrored"
    )


def list_equal_budget_jobs(
    datasets: list[str],
    optimisers: list[str],
    n_runs: int,
    seed: int = 0,
    *,
    budget: int,
) -> list[Job]:
    """List the search jobs and random search, with the iterations that fit `budget`.

    The iteration count is set in advance so that each parameter schedule completes.
    """
    methods = [(name, crossover) for name in optimisers for crossover in (False, True)]
    return [
        job
        for name, crossover in dict.fromkeys([*methods, ("random_sizes", False)])
        for job in list_search_jobs(
            datasets,
            [name],
            n_runs,
            seed,
            [crossover],
            **_get_budget_settings(budget, name, crossover),
        )
    ]


def _get_budget_settings(budget: int, name: str, crossover: bool) -> dict[str, Any]:
    """Return the settings that make the optimiser use `budget` evaluations."""
    if budget != BUDGET or name not in [*OPTIMISERS, "random_sizes"]:
        return {"max_evaluations": budget, "n_iterations": "auto"}
    # These reach BUDGET in whole iterations, and their stored keys hold that count.
    optimiser = with_crossover(to_optimiser(name)) if crossover else to_optimiser(name)
    shape = MPAC.population, MPAC.pool_size
    return {"n_iterations": estimate_iterations(budget, optimiser, shape)}


@stored_as("mpac_run")
def run_mpac(data: Dataset, **settings: Any) -> Result:
    model = build_hybrid(MPAC, **settings)
    return fit_and_record(model, data) | {"fitness": model.fitness_}


def format_method_name(optimiser: str, crossover: bool) -> str:
    """Return the paper's name for a method: "MPA", or with crossover "MPAC"."""
    if optimiser not in BUILT_IN_OPTIMISERS or optimiser.startswith("random"):
        name = "Random" if optimiser in BUILT_IN_OPTIMISERS else optimiser
        return f"{name} + crossover" if crossover else name
    return f"{optimiser.upper()}C" if crossover else optimiser.upper()


def get_scored_runs(jobs: list[Job]) -> pd.DataFrame:
    """Return the runs with their metrics, on the datasets that are available."""
    datasets = filter_available_datasets(list({job.dataset for job in jobs}))
    runs = load_results([job for job in jobs if job.dataset in datasets])
    metric_tables = [
        _compute_run_metrics(group) for _, group in runs.groupby("dataset")
    ]
    return runs.join(pd.concat(metric_tables)).assign(
        method=list(
            map(format_method_name, runs.optimiser, runs.crossover, strict=True)
        ),
        n_selected=runs.genes.map(len),
    )


def _compute_run_metrics(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each run's metrics: of the larger of two classes, or macro-averaged."""
    confusions = np.array(runs.confusion.tolist())
    class_sizes = confusions[0].sum(axis=1)
    weights = (
        np.eye(2)[class_sizes.argmax()]
        if len(class_sizes) == 2
        else np.ones(len(class_sizes))
    )
    table = pd.DataFrame(compute_metrics(confusions, weights), runs.index)
    return table.rename(columns={"recall": "sensitivity"})


def summarise_metric(runs: pd.DataFrame, metric: str, statistic: str) -> pd.DataFrame:
    """Tabulate the "mean" or "std" of a metric, as datasets by methods."""
    values = runs.groupby(["dataset", "method"])[metric].agg(statistic).unstack()
    return values.loc[runs.dataset.unique(), runs.method.unique()].round(DECIMALS)


def compute_signed_scores(
    runs: pd.DataFrame, metric: str, statistic: str
) -> pd.DataFrame:
    """Return `summarise_metric`, negated where lower values are better."""
    lower_is_better = statistic == "std" or metric in ("fitness", "n_selected")
    return summarise_metric(runs, metric, statistic) * (-1 if lower_is_better else 1)


def find_best_methods(runs: pd.DataFrame, metric: str, statistic: str) -> pd.DataFrame:
    """Return a mask of the best methods per dataset, ties included as in the paper."""
    values = compute_signed_scores(runs, metric, statistic)
    return values.eq(values.max(axis=1), axis=0)
