"""Origin bias: MPAC's hybrids with a gene selected above one half, and below it."""

import pandas as pd

from genepanel.app.comparison.statistics import run_paired_tests, tabulate_means
from genepanel_book.studies import mpac

PUBLISHED, MIRRORED = "threshold", "mirrored"  # the values of `transfer`


def get_paired_runs(
    datasets: list[str], optimisers: list[str], n_runs: int, seed: int = 0
) -> pd.DataFrame:
    """Return the runs of each hybrid and of random search, under each `transfer`.

    Random search proposes panels, which bypass `transfer`, so its runs serve for both.
    """
    random_jobs = mpac.list_equal_budget_jobs(
        datasets, [], n_runs, seed, budget=mpac.BUDGET
    )
    jobs_by_transfer = {
        PUBLISHED: mpac.list_search_jobs(datasets, optimisers, n_runs, seed, [True]),
        MIRRORED: mpac.list_mirrored_jobs(datasets, optimisers, n_runs, seed),
    }
    tables = [
        mpac.get_scored_runs(jobs + random_jobs).assign(transfer=transfer)
        for transfer, jobs in jobs_by_transfer.items()
    ]
    return pd.concat(tables, ignore_index=True)


def summarise_methods(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each method's means over the datasets, in columns (measure, transfer).

    The rank is by mean fitness within a dataset. The best published rank comes first.
    """
    summaries = {}
    for transfer, group in runs.groupby("transfer", sort=False):
        ranks = tabulate_means(group, "fitness", "method").rank(axis=1)
        means = group.groupby("method")[["fitness", "n_selected", "accuracy"]].mean()
        summaries[transfer] = means.assign(rank=ranks.mean())
    table = pd.concat(summaries, axis=1).swaplevel(axis=1)
    return table.sort_values(("rank", PUBLISHED), kind="stable")


def compare_transfers(runs: pd.DataFrame) -> pd.DataFrame:
    """Test mirrored against published fitness, for each dataset and hybrid.

    Holm's correction covers all rows. `ratio` is that of the mean fitnesses.
    """
    runs = runs[runs.crossover]
    pairs = {name + MIRRORED: name + PUBLISHED for name in runs.method.unique()}
    labelled_runs = runs.assign(method=runs.method + runs.transfer)
    tests = run_paired_tests(labelled_runs, pairs)
    tests["method"] = tests.method.str.removesuffix(MIRRORED)
    means = runs.pivot_table("fitness", ["dataset", "method"], "transfer")
    ratios = (means[MIRRORED] / means[PUBLISHED]).rename("ratio")
    return tests.join(ratios, on=["dataset", "method"])
