"""Smaller perfect panels than the F-NRO paper's, and proofs of their minimality."""

import math
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from genepanel._utils.arrays import Floats, Ints
from genepanel.datasets import Dataset
from genepanel.evaluate import SVMEvaluator
from genepanel.filters import top_genes
from genepanel.preprocess import Standardiser
from genepanel.search.subsets import BestSubset, search_exhaustively
from genepanel.selectors import SmallestPanel
from genepanel_book.runs import Job, Result, derive_seed, stored_as
from genepanel_book.studies.descriptions import get_descriptions, list_description_jobs
from genepanel_book.studies.fnro import DATASETS, load_published_best
from genepanel_book.studies.version import VERSIONS

POOL_SIZE = 500  # the paper's
SUBSETS_PER_JOB = 1_000_000

# Datasets on which the default search needs at least four, or three, genes. Only
# these get the more expensive searches.
FOUR_GENE_DATASETS = ["colon", "leukemia_3c", "srbct"]
THREE_GENE_DATASETS = [*FOUR_GENE_DATASETS, "leukemia"]


def list_protocol_jobs() -> list[Job]:
    """List every job behind the page of records."""
    return [
        *list_description_jobs(DATASETS),
        *list_long_search_jobs(DATASETS, budget=10_000_000),
        *list_search_jobs(DATASETS, 10),
        *list_search_jobs(DATASETS, 3, pool_size=POOL_SIZE),
        *list_proof_jobs(DATASETS),
    ]


def list_long_search_jobs(
    datasets: list[str], seed: int = 0, *, budget: int
) -> list[Job]:
    """List one long search per dataset whose record is not proven minimal."""
    return list_search_jobs(
        [d for d in datasets if d in FOUR_GENE_DATASETS], 1, seed, budget=budget
    )


def list_proof_jobs(datasets: list[str]) -> list[Job]:
    """List the exhaustive searches: single genes, pairs and, where needed, triples."""
    return [
        *list_exhaustive_jobs(datasets, 1, POOL_SIZE),
        *list_exhaustive_jobs(datasets, 2, POOL_SIZE),
        *list_exhaustive_jobs(datasets, 1, None),
        *list_exhaustive_jobs(
            [d for d in datasets if d in THREE_GENE_DATASETS], 2, None
        ),
        *list_exhaustive_jobs(
            [d for d in datasets if d in FOUR_GENE_DATASETS], 3, POOL_SIZE
        ),
    ]


def list_search_jobs(
    datasets: list[str], n_runs: int, seed: int = 0, **overrides: Any
) -> list[Job]:
    settings = {"max_genes": 10, "pool_size": None, "budget": 1_000_000} | overrides
    return [
        Job(
            find_smallest_panel,
            VERSIONS["smallest"],
            dataset,
            {**settings, "random_state": derive_seed(seed, dataset, "smallest", run)},
        )
        for dataset in datasets
        for run in range(n_runs)
    ]


def list_exhaustive_jobs(
    datasets: list[str], k: int, pool_size: int | None
) -> list[Job]:
    """Split the `k`-gene subsets of the pool (all genes if None) into jobs."""
    jobs = []
    for dataset, n_genes in get_descriptions(datasets).n_genes_total.items():
        n_subsets = math.comb(pool_size or n_genes, k)
        n_parts = math.ceil(n_subsets / SUBSETS_PER_JOB)
        settings = {"k": k, "pool_size": pool_size, "n_parts": n_parts}
        jobs += [
            Job(
                search_partition,
                VERSIONS["smallest"],
                dataset,
                settings | {"part": part},
            )
            for part in range(n_parts)
        ]
    return jobs


@stored_as("smallest_run")
def find_smallest_panel(data: Dataset, **settings: Any) -> Result:
    model = SmallestPanel(**settings).fit(data.X, data.y)
    best = BestSubset(
        model.apparent_accuracy_, list(model.panel_), model.n_evaluations_
    )
    return _build_result(best, data, _standardise_and_rank(data)[1])


@stored_as("exhaust_part")
def search_partition(
    data: Dataset, k: int, pool_size: int | None, part: int, n_parts: int
) -> Result:
    X, ranking = _standardise_and_rank(data)
    best = search_exhaustively(
        SVMEvaluator(X[:, ranking[:pool_size]], data.y), k, part, n_parts
    )
    return _build_result(replace(best, genes=list(ranking[best.genes])), data, ranking)


def _standardise_and_rank(data: Dataset) -> tuple[Floats, Ints]:
    """Return the z-scores, and all column indices by descending F-score."""
    X = Standardiser().fit_transform(data.X.to_numpy())
    return X, top_genes("f_score", X, data.y, X.shape[1])


def _build_result(best: BestSubset, data: Dataset, ranking: Ints) -> Result:
    columns = np.sort(best.genes)
    return {
        "columns": columns,
        "genes": list(data.X.columns[columns]),
        "f_score_ranks": np.argsort(ranking)[columns] + 1,
        "apparent_accuracy": best.accuracy,
        "n_evaluations": best.n_evaluations,
    }


def filter_runs_in_pool(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the runs whose genes all lie in the paper's pool."""
    return runs[runs.f_score_ranks.map(max) <= POOL_SIZE]


def check_minimality(optima: pd.DataFrame, best: pd.DataFrame, pool: str) -> pd.Series:
    """Return "proven" for each minimal record, or else the largest excluded size."""
    verdicts = {}
    for dataset, size in best.n_genes.items():
        best_by_size = optima.apparent_accuracy.loc[dataset, pool]
        max_excluded_size = 0
        while best_by_size.get(max_excluded_size + 1, 1) < 1:
            max_excluded_size += 1
        is_minimal = (
            max_excluded_size == size - 1 and best.apparent_accuracy[dataset] == 1
        )
        verdicts[dataset] = (
            "proven" if is_minimal else f"open: none up to {max_excluded_size}"
        )
    return pd.Series(verdicts)


def find_beaten_records(perfect_panels: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of Table 8 that `perfect_panels` beat, with `record_size`."""
    sizes = perfect_panels.n_genes.rename("record_size").to_frame()
    merged = sizes.join(load_published_best(), how="inner")
    return merged[(merged.value < 1) | (merged.record_size < merged.n_genes)]
