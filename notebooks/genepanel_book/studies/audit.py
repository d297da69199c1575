"""Apparent and held-out accuracy of each method on the benchmarks."""

from typing import Any

import numpy as np
from sklearn.metrics import balanced_accuracy_score

from genepanel.app.selection.methods import METHODS, PEERS
from genepanel.assessment import assess
from genepanel.datasets import BENCHMARKS, Dataset
from genepanel.selectors.base import PanelEstimator
from genepanel_book.runs import Job, Result, derive_seed, stored_as
from genepanel_book.studies.descriptions import list_description_jobs
from genepanel_book.studies.version import VERSIONS

DATASETS = list(BENCHMARKS)
BUDGET = 30_000  # evaluations; about as many as in the rMRMR-MPAC paper
# The order of these two methods reverses with more repeats. The page reads their runs
# from `list_comparison_jobs`, which must therefore include them at five genes.
TIED_METHODS, EXTENDED_REPEATS = ["svm_rfe", "l1_logistic"], 10
GOLUB_TEST_SIZE = 34  # the first rows of Leukemia1; the other 38 are the training set


def list_protocol_jobs() -> list[Job]:
    return [
        *list_description_jobs(DATASETS),
        *list_audit_jobs(DATASETS, list(METHODS), 5, n_repeats=4),
        *list_audit_jobs(
            DATASETS, list(METHODS), 5, n_repeats=1, permutations=[1, 2, 3]
        ),
        *list_golub_jobs(list(METHODS), 5, n_runs=10),
        *list_comparison_jobs(DATASETS, [3, 5, 10], n_repeats=10),
    ]


def list_audit_jobs(
    datasets: list[str],
    methods: list[str],
    n_genes: int | str,
    n_repeats: int,
    seed: int = 0,
    budget: int = BUDGET,
    permutations: Any = (0,),
) -> list[Job]:
    """List the assessments. Permutation 0 is the true labels; methods share folds."""
    return [
        Job(
            assess_method,
            VERSIONS[method],
            dataset,
            _get_settings(method, n_genes, budget)
            | {
                "n_repeats": n_repeats,
                "shuffle": permutation,
                "random_state": derive_seed(seed, dataset, "audit", permutation),
            },
        )
        for dataset in datasets
        for method in methods
        for permutation in permutations
    ]


def list_comparison_jobs(
    datasets: list[str], sizes: list[int], n_repeats: int, seed: int = 0
) -> list[Job]:
    """List the assessments of `PanelSelector` and `PEERS` at each size, and "auto"."""
    grid: list[tuple[list[str], Any]] = [([*PEERS, "panel"], size) for size in sizes]
    return [
        job
        for methods, size in [*grid, (["panel"], "auto")]
        for job in list_audit_jobs(datasets, methods, size, n_repeats, seed)
    ]


def list_golub_jobs(
    methods: list[str], n_genes: int, n_runs: int, seed: int = 0, budget: int = BUDGET
) -> list[Job]:
    return [
        Job(
            score_golub_split,
            VERSIONS[method],
            "leukemia",
            _get_settings(method, n_genes, budget)
            | {"random_state": derive_seed(seed, "golub", run)},
        )
        for method in methods
        for run in range(n_runs if METHODS[method].is_search else 1)
    ]


def _get_settings(method: str, n_genes: int | str, budget: int) -> dict[str, Any]:
    search_budget = budget if METHODS[method].is_search else None
    return {"method": method, "n_genes": n_genes, "budget": search_budget}


def build_model(method: str, n_genes: Any, budget: Any) -> PanelEstimator:
    """Return an unfitted estimator. A search stops after `budget` evaluations."""
    model = METHODS[method].build("auto" if method == "mpac" else n_genes)
    if not METHODS[method].is_search:
        return model
    if method == "smallest":
        return model.set_params(pool_size=500, max_evaluations=budget)
    evaluations_per_iteration = 300 if method == "mpac" else 500
    return model.set_params(
        n_iterations=-(-budget // evaluations_per_iteration),
        patience=None,
        max_evaluations=budget,
    )


@stored_as("audit_run")
def assess_method(
    data: Dataset,
    n_repeats: int,
    shuffle: int,
    random_state: int,
    **model_settings: Any,
) -> Result:
    y, model = data.y.to_numpy(str), build_model(**model_settings)
    if shuffle:
        y = np.random.default_rng(random_state).permutation(y)
    options: dict[str, Any] = {"n_permutations": 0, "baselines": False}
    assessment = assess(
        model, data.X, y, None, random_state, n_repeats=n_repeats, **options
    )
    return _fit_and_score(model, data.X, y, random_state) | {
        "held_out": round(assessment.balanced_accuracy, 6),
        "interval": np.round(assessment.interval, 6),
        "stability": round(assessment.stability, 6),
        "size": round(assessment.gene_frequency.sum(), 6),
        "chance": 1 / len(assessment.recall),
    }


@stored_as("golub_run")
def score_golub_split(
    data: Dataset, random_state: int, **model_settings: Any
) -> Result:
    y, model = data.y.to_numpy(str), build_model(**model_settings)
    result = _fit_and_score(
        model, data.X[GOLUB_TEST_SIZE:], y[GOLUB_TEST_SIZE:], random_state
    )
    return result | {
        "right": np.sum(model.predict(data.X[:GOLUB_TEST_SIZE]) == y[:GOLUB_TEST_SIZE])
    }


def _fit_and_score(model: PanelEstimator, X: Any, y: Any, seed: int) -> Result:
    model.set_params(random_state=seed).fit(X, y)
    return {
        "genes": list(model.get_feature_names_out()),
        "apparent": round(balanced_accuracy_score(y, model.apparent_predictions_), 6),
        "n_evaluations": getattr(model, "n_evaluations_", 0),
    }
