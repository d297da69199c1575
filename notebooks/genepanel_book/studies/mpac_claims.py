"""Compare stored runs with the values and claims in the MPAC paper's text."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from genepanel.app.comparison.statistics import run_signed_rank_tests
from genepanel_book import paths
from genepanel_book.studies import mpac
from genepanel_book.studies.mpac import (
    DECIMALS,
    compute_signed_scores,
    find_best_methods,
    format_method_name,
    summarise_metric,
)
from genepanel_book.studies.published import judge_value, load_published_values

NOT_RUN = "not run"
CNS_PREDICTIONS = 30 * 60  # the paper's runs, times the samples of CNS
CNS_GENES = 7129
# For each quantifier in a claim, the fraction of cells that must be exceeded.
_QUANTIFIER_THRESHOLDS = {"most": 0.5, "75%": 0.75, "90%": 0.9, "all": 1 - 1e-9}


def compare_quoted_values(runs: pd.DataFrame) -> pd.DataFrame:
    """Return each table value that the text quotes, with ours and a verdict."""
    quoted = load_published_values("mpac")
    quoted = quoted[(quoted.table != "text") & quoted.dataset.notna()]
    n_samples = runs.groupby("dataset").confusion.first().map(np.sum)
    rows = []
    for row in quoted.itertuples():
        table = summarise_metric(runs, row.metric, row.statistic)
        reproduced = table.reindex(index=[row.dataset], columns=[row.method]).iloc[0, 0]
        if row.dataset not in table.index:
            row_verdict = NOT_RUN
        elif row.statistic == "std":
            row_verdict = "–"  # a tolerance of one sample does not apply to a std
        else:
            tolerance = 1 if row.metric == "n_selected" else 1 / n_samples[row.dataset]
            row_verdict = judge_value(row.value, reproduced, tolerance, DECIMALS)
        rows.append({"reproduced": reproduced, "verdict": row_verdict})
    return quoted.join(pd.DataFrame(rows, quoted.index))


def compute_crossover_gains(
    runs: pd.DataFrame, metric: str, statistic: str
) -> pd.DataFrame:
    """Return the improvement from crossover, as datasets by optimisers."""
    values = compute_signed_scores(runs, metric, statistic)
    return pd.DataFrame(
        {
            name: values[format_method_name(name, True)]
            - values[format_method_name(name, False)]
            for name in runs.optimiser.unique()
        }
    )


def judge_crossover_claims(runs: pd.DataFrame) -> pd.DataFrame:
    """Judge each claim about Tables 3 to 9, on the cells that were run."""
    claims = pd.read_csv(paths.DATA / "mpac_claims.csv")
    return claims.join(
        pd.DataFrame(_judge_claim(row, runs) for row in claims.itertuples())
    )


def _judge_claim(claim: Any, runs: pd.DataFrame) -> dict[str, Any]:
    datasets = mpac.DATASETS if claim.datasets == "all" else claim.datasets.split()
    optimisers = (
        mpac.PAIRED_OPTIMISERS
        if claim.optimisers == "all"
        else claim.optimisers.split()
    )
    if claim.claim == "near zero":  # below the cost of one misclassification
        crossover_runs = runs[runs.crossover]
        error_cost = crossover_runs.accuracy_weight / crossover_runs.confusion.map(
            np.sum
        )
        cells = (error_cost - crossover_runs.fitness).groupby(
            [crossover_runs.dataset, crossover_runs.optimiser]
        )
        margins = cells.mean().unstack()
    else:
        margins = compute_crossover_gains(runs, claim.metric, claim.statistic)
    values = margins.reindex(index=datasets, columns=optimisers).stack().dropna()
    met_count = int((values >= 0 if claim.claim == "no worse" else values > 0).sum())
    holds = met_count > _QUANTIFIER_THRESHOLDS[claim.needs] * len(values)
    claim_verdict = "holds" if holds else "does not hold"
    if values.empty:
        claim_verdict = NOT_RUN
    tied_count = int((values == 0).sum())
    holds_without_ties = (values > 0).sum() >= _QUANTIFIER_THRESHOLDS[claim.needs] * (
        len(values) - tied_count
    )
    counts = {
        "met_count": met_count,
        "tied_count": tied_count,
        "cell_count": len(values),
    }
    return counts | {"holds_without_ties": holds_without_ties, "verdict": claim_verdict}


def judge_dataset_counts(runs: pd.DataFrame) -> pd.DataFrame:
    """Judge each claim of the form "best on n of the ten datasets".

    A count is consistent if the datasets that were not run could supply the shortfall.
    """
    quoted = load_published_values("mpac")
    quoted = quoted[quoted.dataset.isna()]  # a count is over all datasets
    hybrids, counts = runs[runs.crossover], []
    for row in quoted.itertuples():
        count_type = row.statistic.removeprefix("n_datasets_")
        if count_type in ("better", "equal"):
            gain = compute_crossover_gains(runs, row.metric, "mean")[
                row.method.lower()[:-1]
            ]
            counts.append((gain > 0 if count_type == "better" else gain == 0).sum())
        else:
            statistic = "mean" if count_type == "best_mean" else "std"
            counts.append(
                find_best_methods(hybrids, row.metric, statistic)[row.method].sum()
            )
    shortfall, missing_dataset_count = (
        quoted.value - counts,
        len(set(mpac.DATASETS) - set(runs.dataset)),
    )
    verdicts = np.select(
        [shortfall < 0, shortfall > missing_dataset_count],
        ["higher", "lower"],
        "consistent",
    )
    return quoted.assign(reproduced=counts, verdict=verdicts)


def compare_accuracy(runs: pd.DataFrame, method: str, other: str) -> pd.DataFrame:
    """Return two methods' mean accuracies by dataset, with a p-value and a verdict.

    The test is Wilcoxon's, on runs paired by their folds, uncorrected: a correction
    would favour a null result. The verdict on `method` is "tied", "better", "worse" or
    "unclear".
    """
    means = summarise_metric(runs, "accuracy", "mean")[[method, other]]
    paired = runs.pivot(index=["dataset", "run"], columns="method", values="accuracy")
    deficits = paired[other] - paired[method]
    tests = pd.concat(
        run_signed_rank_tests([deficits[dataset]]) for dataset in means.index
    )
    table = means.join(tests.set_axis(means.index))
    return table.assign(
        verdict=table.verdict.mask(means[method] == means[other], "tied")
    )


def compute_implied_errors(weight: ArrayLike, pool_size: ArrayLike) -> pd.DataFrame:
    """Return the error counts implied by the quoted CNS fitness and panel size.

    They are totals over 30 runs of 60 samples. There is a row for each pair of `weight`
    and `pool_size`, and a column for each method.
    """
    cns = load_published_values("mpac").query(
        "dataset == 'cns' and statistic == 'mean'"
    )
    means = cns.pivot(index="method", columns="metric", values="value")
    fitness, size = means[["fitness", "n_selected"]].dropna().T.to_numpy()
    alpha, pool = np.reshape(weight, (-1, 1)), np.reshape(pool_size, (-1, 1))
    errors = CNS_PREDICTIONS * (fitness - (1 - alpha) * size / pool) / alpha
    return pd.DataFrame(errors, columns=means.n_selected.dropna().index)


def find_consistent_weights() -> list[tuple[float, int]]:
    """List each (weight, pool size) that implies integer error counts, to rounding."""
    grid = np.meshgrid(np.arange(50, 100) / 100, [*range(19, 1001), CNS_GENES])
    weight, pool = np.reshape(grid[0], -1), np.reshape(grid[1], -1)
    errors = compute_implied_errors(weight, pool)
    tolerance = CNS_PREDICTIONS * 0.5 / 10**DECIMALS / weight
    is_consistent = ((errors - errors.round()).abs().max(axis=1) <= tolerance) & (
        errors.min(axis=1) >= 0
    )
    return list(
        zip(weight[is_consistent].tolist(), pool[is_consistent].tolist(), strict=True)
    )
