"""The F-NRO paper's jobs, and their results compared with the published values."""

from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from genepanel import filters
from genepanel.datasets import BENCHMARKS, Dataset
from genepanel.evaluate import DealtFolds, SVMEvaluator
from genepanel.preprocess import Standardiser
from genepanel.selectors import FNRO
from genepanel_book.runs import Job, Result, derive_seed, stored_as
from genepanel_book.studies.descriptions import list_description_jobs
from genepanel_book.studies.hybrids import FILTERS, build_hybrid, fit_and_record
from genepanel_book.studies.metrics import compute_metrics
from genepanel_book.studies.published import judge_value, load_published_values
from genepanel_book.studies.statistics import compute_margin
from genepanel_book.studies.version import VERSIONS

DATASETS = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
SIZES = list(range(2, 26))
POOL_SIZES = [50, 100, 200, 300, 400, 500]
SETTINGS = {  # those that the pages may vary, and that identify a stored run
    name: getattr(FNRO(), name)
    for name in [
        "filter", "pool_size", "optimiser", "population", "max_evaluations", "C", "cv",
    ]
} | FNRO.DEFAULT_LIMITS._asdict()  # fmt: skip
PROTOCOL = SETTINGS | {"datasets": DATASETS, "sizes": SIZES, "n_runs": 30}

PAPER_FILTERS = ["f_score", "mutual_info_classif", "relieff_5", "mrmr"]

ROW_KEYS = ["dataset", "n_genes"]
COLUMNS = {
    ("accuracy", "best"): "Best",
    ("accuracy", "mean"): "Average",
    ("accuracy", "worst"): "Worst",
    ("precision", "best"): "Precision",
    ("recall", "best"): "Recall",
    ("f1", "best"): "F1",
    ("accuracy", "ci95_low"): "CI low",
    ("accuracy", "ci95_high"): "CI high",
}
VERDICTS = ["same", "close", "higher", "lower"]
ROUNDING_TOLERANCE = 0.00005  # the paper prints percentages to two decimals


def list_protocol_jobs() -> list[Job]:
    """List every job behind the book's F-NRO pages."""
    list_reduced_grid = partial(list_search_jobs, DATASETS, [2, 5, 10])
    return [
        *list_description_jobs(DATASETS),
        *list_filter_jobs(DATASETS, [*PAPER_FILTERS, "information_gain"], POOL_SIZES),
        *list_search_jobs(DATASETS, SIZES, 30),
        *(job for name in PAPER_FILTERS for job in list_reduced_grid(10, filter=name)),
        *(job for folds in (5, 10) for job in list_reduced_grid(10, cv=folds)),
        *(
            job
            for pool_size in (50, 100, 200, 1000)
            for job in list_reduced_grid(10, pool_size=pool_size)
        ),
        *list_tabulated_jobs(DATASETS, 30, optimiser="nro_printed"),
        *list_equal_budget_jobs(DATASETS, [2, 5, 10], 30, budget=5000),
    ]


def list_filter_jobs(
    datasets: list[str], filter_names: list[str], sizes: list[int], C: float = 1.0
) -> list[Job]:
    """List the jobs of Figure 2: each filter's top genes, with no search."""
    return [
        Job(
            score_filter,
            VERSIONS["fnro"],
            dataset,
            {"filter": name, "size": size, "C": C},
        )
        for dataset in datasets
        for name in filter_names
        for size in sizes
    ]


def list_search_jobs(
    datasets: list[str],
    sizes: Iterable[int],
    n_runs: int,
    seed: int = 0,
    **overrides: Any,
) -> list[Job]:
    """List the jobs of Tables 2 to 7: the paper's settings, updated by `overrides`."""
    settings = SETTINGS | overrides
    return [
        Job(
            run_fnro,
            VERSIONS["fnro"],
            dataset,
            {
                **settings,
                "n_genes": size,
                "run": run,
                "random_state": derive_seed(
                    seed, dataset, settings["optimiser"], size, run
                ),
                "fold_seed": derive_seed(seed, dataset, run),
            },
        )
        for dataset in datasets
        for size in sizes
        for run in range(n_runs)
    ]


def list_tabulated_jobs(
    datasets: list[str], n_runs: int, seed: int = 0, **overrides: Any
) -> list[Job]:
    """List the search jobs of the panel sizes that the paper prints."""
    rows = load_published_values("fnro").query(
        "statistic == 'mean' and dataset in @datasets"
    )
    return [
        job
        for dataset, size in zip(rows.dataset, rows.n_genes, strict=True)
        for job in list_search_jobs([dataset], [int(size)], n_runs, seed, **overrides)
    ]


def list_equal_budget_jobs(
    datasets: list[str], sizes: list[int], n_runs: int, seed: int = 0, *, budget: int
) -> list[Job]:
    """List both variants of NRO and random search, stopped only by `budget`."""
    stopping_settings = {
        "patience": None,
        "n_iterations": budget,
        "max_evaluations": budget,
    }
    return [
        job
        for name in ("nro", "nro_printed", "random")
        for job in list_search_jobs(
            datasets, sizes, n_runs, seed, optimiser=name, **stopping_settings
        )
    ]


@stored_as("filter_accuracy")
def score_filter(data: Dataset, filter: str, size: int, C: float) -> Result:
    X = Standardiser().fit_transform(data.X.to_numpy())
    top_columns = filters.top_genes(FILTERS[filter], X, data.y, size)
    svm = SVMEvaluator(X[:, top_columns], data.y, C)
    return {"apparent_accuracy": svm.accuracy([np.arange(len(top_columns))])[0]}


@stored_as("fnro_run")
def run_fnro(data: Dataset, fold_seed: int, **settings: Any) -> Result:
    model = build_hybrid(FNRO, fold_seed=fold_seed, **settings)
    result = fit_and_record(model, data)
    # The paper's "Worst" is the best subset of the worst iteration, not the worst run.
    result["weakest_round"] = 1 - max(fitness for _, _, fitness in model.history_)
    panel = Standardiser().fit_transform(data.X.to_numpy()[:, result["columns"]])
    for fold_count in (5, 10):
        svm = SVMEvaluator(panel, data.y, model.C, DealtFolds(fold_count, fold_seed))
        result[f"rescored_{fold_count}_fold"] = svm.accuracy(
            [np.arange(panel.shape[1])]
        )[0]
    return result


def format_table_title(dataset: str) -> str:
    """Return the title of a dataset's accuracy page, numbered if the paper has it.

    >>> format_table_title("srbct"), format_table_title("my.csv")
    ('Table 7: F-NRO on SRBCT', 'F-NRO on my.csv')
    """
    title = (
        f"F-NRO on {BENCHMARKS[dataset].title if dataset in BENCHMARKS else dataset}"
    )
    return (
        f"Table {DATASETS.index(dataset) + 2}: {title}"
        if dataset in DATASETS
        else title
    )


def summarise_runs(runs: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of Tables 2 to 7, computed as in the authors' program."""
    return runs.groupby(ROW_KEYS, sort=False).apply(
        _summarise_row, include_groups=False
    )


def _summarise_row(runs: pd.DataFrame) -> pd.Series:
    confusions = np.array(runs.confusion.tolist())
    scores = compute_metrics(confusions, class_weights=confusions[0].sum(axis=1))
    accuracy = runs.apparent_accuracy
    mean, margin = accuracy.mean(), compute_margin(accuracy)
    return pd.Series(
        {
            "Best": accuracy.max(),
            "Average": mean,
            "Worst": runs.weakest_round.min(),
            "Precision": scores["precision"].max(),
            "Recall": scores["recall"].max(),
            "F1": scores["f1"].max(),
            "CI low": mean - margin,
            "CI high": mean + margin,
            "Worst run": accuracy.min(),
        }
    )


def compare_with_paper(runs: pd.DataFrame) -> pd.DataFrame:
    """Return one row per printed cell of Tables 2 to 7 that these runs cover."""
    printed = load_published_values("fnro").query(
        "'2' <= table <= '7' and statistic != 'value'"
    )
    columns = [
        COLUMNS[key] for key in zip(printed.metric, printed.statistic, strict=True)
    ]
    published_values = printed[ROW_KEYS].assign(column=columns, published=printed.value)
    reproduced_values = summarise_runs(runs).melt(
        var_name="column", value_name="reproduced", ignore_index=False
    )
    comparison = published_values.merge(reproduced_values.reset_index())
    n_samples = runs.groupby("dataset").confusion.first().map(np.sum)
    tolerances = 1 / n_samples[comparison.dataset]
    verdicts = map(
        judge_value,
        comparison.published,
        comparison.reproduced,
        tolerances,
        strict=True,
    )
    return comparison.assign(
        difference=comparison.reproduced - comparison.published, verdict=list(verdicts)
    )


def load_published_best() -> pd.DataFrame:
    """Return F-NRO's own row of Table 8, indexed by dataset."""
    paper = load_published_values("fnro").query("table == '8' and method == 'F-NRO'")
    return paper.set_index("dataset")


def judge_best_runs(best_runs: pd.DataFrame) -> pd.Series:
    """Return the verdict on each dataset's best run, against Table 8."""
    published_values = load_published_best().value.reindex(best_runs.index)
    tolerances = 1 / best_runs.confusion.map(np.sum)
    verdicts = map(
        judge_value,
        published_values,
        best_runs.apparent_accuracy,
        tolerances,
        strict=True,
    )
    return pd.Series(verdicts, best_runs.index)


def compare_averages(comparison: pd.DataFrame) -> pd.DataFrame:
    """Return each average's difference from the paper's, and its significance at 5%.

    `comparison` is the result of `compare_with_paper`.
    """
    rows = comparison.pivot(
        index=ROW_KEYS, columns="column", values=["published", "reproduced"]
    )
    paper, reproduced = rows.published, rows.reproduced
    difference = reproduced.Average - paper.Average
    # The two 95% margins are independent, so they add in quadrature.
    margin = np.hypot(
        reproduced["CI high"] - reproduced.Average, paper["CI high"] - paper.Average
    )
    return pd.DataFrame(
        {
            "difference": difference,
            "is_significant": difference.abs() > margin + ROUNDING_TOLERANCE,
        }
    )


def are_all_levels_lower(contrasts: pd.DataFrame) -> bool:
    """Return whether every level is significantly lower than the baseline."""
    return bool(contrasts.verdict.isin(["baseline", "lower"]).all())


def is_any_level_higher(contrasts: pd.DataFrame) -> bool:
    """Return whether any level is significantly higher than the baseline."""
    return bool((contrasts.verdict == "higher").any())


def are_all_levels_lower_by(
    contrasts: pd.DataFrame, min_drop: float, max_drop: float
) -> bool:
    """Return whether every level is `min_drop` to `max_drop` below the baseline."""
    others = contrasts[contrasts.verdict != "baseline"]
    return bool(others.difference.between(-max_drop, -min_drop).all())
