# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does rMRMR-MPAC reproduce?
#
# Of the paper's results we have only its prose: some quoted figures, some counts and many claims. This page sets our
# runs beside each. The pool size, the filter's details, kNN's settings and most constants are
# [our reading](../../book/mpac_ambiguities.md), so a gap need not be the paper's fault.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
n_runs = 30
seed = 0  # fixes the folds and the searches

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import mpac

departures = check_parameters("mpac/claims", globals(), protocol=mpac.PROTOCOL)

# %% tags=["hide-input"]
import pandas as pd
from myst_nb import glue
from sklearn.model_selection import cross_val_predict
from sklearn.neighbors import KNeighborsClassifier

import genepanel as gp
from genepanel.report.style import (
    NAMES,
    listed,
    say,
    use_style,
)
from genepanel_book.studies import mpac_claims
from genepanel_book.studies.mpac import (
    find_best_methods,
    format_method_name,
    get_scored_runs,
)
from genepanel_book.tables import (
    METRIC_NAMES,
    STATISTIC_NAMES,
    format_decimals,
)

use_style()
runs = get_scored_runs(mpac.list_search_jobs(datasets, mpac.OPTIMISERS, n_runs, seed))
quoted_values = mpac_claims.compare_quoted_values(runs)
claims = mpac_claims.judge_crossover_claims(runs)
counts = mpac_claims.judge_dataset_counts(runs)
win_counts = counts.query("table == '10' and statistic == 'n_datasets_best_mean'").set_index("method").reproduced
agreeing_text = f"{quoted_values.verdict.isin(['same', 'close']).sum()} of the {(~quoted_values.verdict.isin(['not run', '–'])).sum()}"
holding_text = (
    f"{(claims.verdict == 'holds').sum()} of the {(claims.verdict != 'not run').sum()}"
)
failing_claims = claims[claims.verdict == "does not hold"]
ties_text = f"{failing_claims.holds_without_ties.sum()} of the {len(failing_claims)}"

accuracy = mpac_claims.compare_accuracy(runs, "MPAC", "WSOC")
OUTCOMES = {"tied": "tie", "unclear": "do not differ significantly", "better": "differ in MPAC's favour", "worse": "differ in WSOC's favour"}
outcome_counts = accuracy.verdict.value_counts()
accuracy_ranking = f"of {len(accuracy)} datasets, MPAC and WSOC " + listed(
    f"{text} on {outcome_counts[verdict]}" for verdict, text in OUTCOMES.items() if verdict in outcome_counts
)
best_counts = {metric: find_best_methods(runs[runs.crossover], metric, "mean").MPAC.sum() for metric in ("fitness", "n_selected")}
fitness_ranking = f"MPAC has the best mean fitness on {best_counts['fitness']} and the smallest panels on {best_counts['n_selected']}"
verdict_text = (
    f"**{holding_text} claims about crossover that we can test hold**, and {ties_text} others fail only through ties. "
    + f"Also, {agreeing_text} quoted means are within one sample or one gene of ours. " * bool(quoted_values.reproduced.count())
)
say(
    ("These runs depart from the paper's protocol, so they do not test whether it reproduces. " if departures else verdict_text)
    + f"The paper ranks WSOC first by apparent accuracy. By that measure, {accuracy_ranking}. {fitness_ranking}."
)

# %% [markdown]
# ## Quoted figures
#
# We judge as for F-NRO: **same** if it prints the same, **close** within one sample (or one gene), and otherwise
# **higher** or **lower**. That is lenient for a fitness near zero, so read the numbers too. A spread gets no verdict, and
# the two for Leukemia_4c may really be means. All metrics are *apparent*.

# %% tags=["hide-input"]
def format_quoted_values(quoted_values):
    measure = quoted_values.statistic.map(STATISTIC_NAMES) + " " + quoted_values.metric.map(METRIC_NAMES)
    table = pd.DataFrame(
        {
            "Table": quoted_values.table + ": " + measure,
            "Method and dataset": quoted_values.method + " on " + quoted_values.dataset.map(NAMES),
            "Published": quoted_values.value.map(format_decimals),
            "Reproduced": quoted_values.reproduced.map(format_decimals),
            "Verdict": quoted_values.verdict,
        }
    )
    return table.set_index(["Table", "Method and dataset"])


format_quoted_values(quoted_values)

# %% tags=["hide-input"]
from genepanel_book.studies.metrics import compute_metrics

colon_wso_runs = runs.query("dataset == 'colon' and method in ['WSO', 'WSOC']")
if len(colon_wso_runs):
    normal_f1 = (
        colon_wso_runs.confusion.map(lambda confusion: float(compute_metrics(confusion, [1, 0])["f1"]))
        .groupby(colon_wso_runs.method)
        .mean()
    )
    say(
        "Colon's F1 stands out, and may be a matter of definition. We take the larger class as the positive one. With the "
        f"smaller, our means are {normal_f1['WSO']:.5f} and {normal_f1['WSOC']:.5f}, but the verdicts above stand as they are."
    )

# %% [markdown]
# ## Claims about crossover
#
# Each row is a claim of the text, in our words. A cell is one optimiser on one dataset, compared with itself without
# crossover, at five decimals. *Needs* is our reading of words such as "typically": all the cells, most, or more than a
# share. *Near zero* means less than one wrong sample costs. As in the paper, no test of significance is applied, and a
# cell that is perfect either way is a tie, not a gain.

# %% tags=["hide-input"]
def format_claims(claims):
    """Describe each claim from the fields by which it is judged."""
    rows = []
    for claim in claims.itertuples():
        method_names = listed(format_method_name(name, True) for name in claim.optimisers.split())
        dataset_names = listed(NAMES.get(key, "all datasets") for key in claim.datasets.split())
        statement = f"{STATISTIC_NAMES[claim.statistic]} {METRIC_NAMES[claim.metric]} is {claim.claim}"
        method_names = "the five optimisers" if claim.optimisers == "all" else method_names
        text = f"{statement}: {method_names} on {dataset_names}"
        tie_note = f" ({claim.tied_count} tied)" if claim.tied_count else ""
        count_text = f"{claim.met_count} of {claim.cell_count}{tie_note}"
        rows.append((claim.table, text, claim.needs, count_text if claim.cell_count else "–"))
    table = pd.DataFrame(rows, columns=["Table", "With crossover", "Needs", "Found"])
    return table.assign(Verdict=claims.verdict).set_index("Table")


say(
    f"{ties_text} claims that do not hold fail only through ties: they hold in the cells that are not tied, or every cell is tied. "
    "Our searches are often perfect even without crossover, which leaves it nothing to improve."
)
format_claims(claims)

# %% [markdown]
# ## MPAC or WSOC?
#
# The paper ranks the optimisers by mean apparent accuracy. The test is Wilcoxon's signed-rank test on runs that share their
# folds, with no correction for the number of datasets, which would only raise p. [The fitness and the panel sizes](hybrids.ipynb) have tables of their own.

# %% tags=["hide-input"]
say(
    "In the paper, WSOC has the best mean on 8 of 10 datasets and MPAC on 6, ties included. Here WSOC has it on "
    f"{win_counts['WSOC']} of {len(accuracy)} and MPAC on {win_counts['MPAC']}, but the two means never differ by more than "
    f"{100 * (accuracy.MPAC - accuracy.WSOC).abs().max():.2f} percentage points."
)
pd.DataFrame(
    {
        "MPAC": accuracy.MPAC.map(format_decimals),
        "WSOC": accuracy.WSOC.map(format_decimals),
        "p": accuracy.p.map("{:.2f}".format).mask(accuracy.verdict == "tied", "–"),
        "The two": accuracy.verdict.map(OUTCOMES),
    }
).rename(index=NAMES).rename_axis(None)

# %% [markdown]
# ## Counts of datasets
#
# A count is **consistent** if the datasets that were not run could make up the difference. The text gives the same
# counts for Tables 10, 11 and 12, so these rows are not independent evidence.

# %% tags=["hide-input"]
def format_dataset_counts(counts, dataset_count):
    count_type = counts.statistic.str.removeprefix("n_datasets_").str.replace("_", " ")
    table = pd.DataFrame(
        {
            "Table": counts.table,
            "Datasets with": count_type + " " + counts.metric.map(METRIC_NAMES),
            "Method": counts.method,
            "Published, of 10": counts.value.astype(int),
            f"Reproduced, of {dataset_count}": counts.reproduced,
            "Verdict": counts.verdict,
        }
    )
    return table.set_index(["Table", "Datasets with", "Method"])


format_dataset_counts(counts, runs.dataset.nunique())

# %% [markdown]
# ## Try it
#
# These scores come from our own kNN. Does plain scikit-learn agree on a stored MPAC run?

# %% tags=["hide-cell"]
colon = gp.load("colon")
run = get_scored_runs(mpac.list_search_jobs(["colon"], ["mpa"], 1, crossovers=[True])).iloc[0]
y_pred = cross_val_predict(
    KNeighborsClassifier(5),
    colon.X[run.genes],
    colon.y,
    cv=gp.DealtFolds(10, run.fold_seed),
)
say(
    f"The stored apparent accuracy is {run.apparent_accuracy:.2%}, and scikit-learn gives {(y_pred == colon.y).mean():.2%}."
)

# %% tags=["remove-cell"]
glue("mpac_holding", holding_text, display=False)
glue("mpac_ties", ties_text, display=False)
glue("mpac_accuracy_ranking", accuracy_ranking, display=False)
glue("mpac_fitness_ranking", fitness_ranking, display=False)
glue("mpac_agreeing", agreeing_text, display=False)
