# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How small can a perfect panel be?
#
# The F-NRO paper ends on two open problems: 100% on Colon, and fewer than seven genes on Leukemia2 and SRBCT. This page
# plays its game, with the same z-scores and the same leave-one-out SVM, but with a better search. The runs are stored;
# a new one takes up to half a minute, and the proofs for a new dataset take minutes.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
n_runs = 10  # with the default budget, over all genes
long_budget = 10_000_000  # subsets per size, in one more run where the case is open
seed = 0  # fixes the restarts

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/records", globals())

# %% tags=["hide-input"]
import numpy as np
import pandas as pd
from IPython.display import display
from myst_nb import glue

import genepanel as gp
from genepanel.report.style import (
    NAMES,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies import fnro, records
from genepanel_book.studies.fnro import load_published_best
from genepanel_book.studies.records import (
    check_minimality,
    filter_runs_in_pool,
    find_beaten_records,
)
from genepanel_book.studies.statistics import select_best_runs
from genepanel_book.tables import format_accuracy_and_size

use_style()


def format_records(best_runs, best_pool_runs, optima):
    """Tabulate our records, over all genes and within the pool, with Table 8."""
    paper = load_published_best()
    table = pd.DataFrame(
        {
            ("F-NRO", "Published"): format_accuracy_and_size(paper.value, paper.n_genes),
            ("All genes", "Record"): format_accuracy_and_size(
                best_runs.apparent_accuracy, best_runs.n_genes
            ),
            ("All genes", "Minimal?"): check_minimality(optima, best_runs, "all"),
            ("The pool", "Record"): format_accuracy_and_size(
                best_pool_runs.apparent_accuracy, best_pool_runs.n_genes
            ),
            ("The pool", "Minimal?"): check_minimality(optima, best_pool_runs, "pool"),
        }
    )
    return table.reindex(best_runs.index).fillna("–").rename(index=NAMES).rename_axis(None)


default_runs = load_results(records.list_search_jobs(datasets, n_runs, seed))
extra_runs = load_results(
    records.list_search_jobs(datasets, 3, seed, pool_size=records.POOL_SIZE) + records.list_long_search_jobs(datasets, seed, budget=long_budget)
)
exhaustive_runs = load_results(records.list_proof_jobs(datasets))
exhaustive_runs["gene_set"] = np.where(exhaustive_runs.pool_size.isna(), "all", "pool")
optima = select_best_runs(exhaustive_runs, ["dataset", "gene_set", "k"]).sort_index()
all_runs = pd.concat([runs.drop(columns="pool_size") for runs in (exhaustive_runs, extra_runs, default_runs)], ignore_index=True)
best_runs = select_best_runs(all_runs, ["dataset"])
best_pool_runs = select_best_runs(filter_runs_in_pool(all_runs), ["dataset"])
perfect_runs = best_runs[best_runs.apparent_accuracy == 1]
sizes = listed(f"{size} on {NAMES[dataset]}" for dataset, size in perfect_runs.n_genes.items())
say(f"**With that SVM, the genes needed for 100% apparent accuracy are at most {sizes}.**")
format_records(best_runs, best_pool_runs, optima)

# %% [markdown]
# A cell is an *apparent* accuracy in percent, with the number of genes in brackets. *The pool* is the paper's: the top 500
# genes by F-score. A record is **proven** minimal if every smaller panel was tried and none is perfect. (That rests on our solver, which
# can differ from scikit-learn's only in a numerical tie.)
#
# ## The panels
#
# A test confirms each with plain scikit-learn.

# %% tags=["hide-input"]
def format_panels(best_runs):
    """List each record's genes with their F-score ranks."""
    gene_lists = [
        ", ".join(map("{} ({})".format, genes, ranks, strict=True))
        for genes, ranks in zip(best_runs.genes, best_runs.f_score_ranks, strict=True)
    ]
    table = pd.DataFrame({"Genes (rank by F-score)": gene_lists}, best_runs.index)
    return table.rename(index=NAMES).rename_axis(None)


format_panels(best_runs)

# %% tags=["hide-input"]
differing_datasets = [key for key in best_runs.index if best_runs.genes[key] != best_pool_runs.genes[key]]
if differing_datasets:
    say("Where a record uses genes outside the pool, this is the best panel within it:")
    display(format_panels(best_pool_runs.loc[differing_datasets]))
else:
    say("Every record lies within the paper's pool, so F-NRO could have found it.")

# %% [markdown]
# ## The search
#
# Accuracy takes few values, so it cannot tell most panels apart. The loss that the SVM itself minimises can:
#
# $$\frac{1}{2} \lVert w \rVert^2 + C \sum_i \max(0,\; 1 - y_i f(x_i)).$$
#
# `SmallestPanel` swaps one gene at a time for the gene that lowers this loss most, and cross-validates only the panels whose
# loss is near the lowest so far. When no swap helps, it redraws two or three genes. It grows the panel until it is perfect,
# and then shrinks it for as long as a million tries can keep it so. No gene is built in. Only the redraws are random, so where
# growing alone finds the record, every seed gives the same panel. This is how often the defaults match the record:

# %% tags=["hide-input"]
default_runs["matches"] = (default_runs.genes.map(len) == default_runs.dataset.map(best_runs.n_genes)) & (
    default_runs.apparent_accuracy == default_runs.dataset.map(best_runs.apparent_accuracy)
)
by_dataset = default_runs.groupby("dataset", sort=False)
pd.DataFrame(
    {
        f"Runs that match, of {n_runs}": by_dataset.matches.sum(),
        "Largest panel": by_dataset.genes.agg(lambda panels: max(map(len, panels))),
        "Lowest apparent accuracy (%)": by_dataset.apparent_accuracy.min().map(format_percent_value),
        "Different panels": by_dataset.genes.agg(lambda panels: len(set(map(tuple, panels)))),
    }
).rename(index=NAMES).rename_axis(None)

# %% tags=["hide-input"]
long_runs = extra_runs[extra_runs.pool_size.isna()]
if len(long_runs):
    scores = format_accuracy_and_size(long_runs.apparent_accuracy, long_runs.genes.map(len))
    say(f"The longer searches, of {long_budget:,} subsets for each size, ended at apparent accuracies (and sizes) of {listed(scores + ' on ' + long_runs.dataset.map(NAMES))}.")

# %% [markdown]
# ## The true optimum, and NRO's distance from it
#
# For the smallest sizes every panel can be tried. These are the highest apparent accuracies that exist, in percent; a dash was
# not tried.

# %% tags=["hide-input"]
say(f"Exhaustion scored {exhaustive_runs.n_evaluations.sum():,} panels.")
max_accuracies = optima.apparent_accuracy.unstack(["gene_set", "k"]).sort_index(axis=1).loc[datasets].map(format_percent_value)
max_accuracies.rename(index=NAMES, columns={"all": "All genes", "pool": "The pool"}).rename_axis(index=None, columns=[None, "Genes"])

# %% [markdown]
# Where the optimum within the pool is known, F-NRO's 30 runs can be measured against it.

# %% tags=["hide-input"]
pool_optima = optima.xs("pool", level="gene_set").apparent_accuracy.loc[datasets].drop(1, level="k")
nro_runs = load_results([job for dataset, k in pool_optima.index for job in fnro.list_search_jobs([dataset], [int(k)], 30)])
nro_runs["shortfall"] = pool_optima.loc[list(zip(nro_runs.dataset, nro_runs.n_genes, strict=True))].to_numpy() - nro_runs.apparent_accuracy
shortfalls = nro_runs.groupby(["dataset", "n_genes"], sort=False).shortfall
pd.DataFrame(
    {
        "Average run falls short by (points)": shortfalls.mean().map(format_percent_value),
        "Best run, by": shortfalls.min().map(format_percent_value),
        "Runs at the optimum, of 30": shortfalls.agg(lambda shortfall: (shortfall < 1e-9).sum()),
    }
).rename(index=NAMES).rename_axis([None, "Genes"])

# %% [markdown]
# ## What it means
#
# These records show what a search can do, not that a few genes diagnose a cancer. Each was picked from many thousands of panels,
# all scored on the same few dozen samples. [The audit](audit.ipynb) measures what such panels are worth.
#
# The comparison is with F-NRO's row of [Table 8](../fnro/comparison.ipynb), where Co-ABC already has 4 genes on SRBCT. The same authors' [GNR method](../../book/references.md) also reports 100% on all six; its
# [repository](https://github.com/ShahadAlkamli/GNR-Algorithm/blob/02ef6b9152864a29fa13e14812d876f003765c56/README.md) lists 22 genes for Colon, 4 for Leukemia2 and 5 for SRBCT.
#
# ## Try it
#
# Find a perfect panel on two thirds of Colon, with a small budget. How many of the other third do you expect it to get right?

# %% tags=["hide-cell"]
colon = gp.load("colon")
train, test = next(gp.DealtFolds(3, seed).split(colon.X, colon.y))
model = gp.SmallestPanel(budget=50_000, random_state=seed).fit(colon.X.iloc[train], colon.y.iloc[train])
correct_count = (model.predict(colon.X.iloc[test]) == colon.y.iloc[test]).sum()
say(
    f"With {len(model.panel_)} genes the apparent accuracy is {model.apparent_accuracy_:.0%}, and {correct_count} of the {len(test)} "
    f"held-out samples are right ({correct_count / len(test):.0%})."
)

# %% tags=["remove-cell"]
improvements = []
for key, row in find_beaten_records(perfect_runs).iterrows():
    published_text = row.n_genes if row.value == 1 else f"{row.value:.2%} with {row.n_genes}"
    improvements.append(f"{row.record_size} genes on {NAMES[key]} (published: {published_text})")
glue("record_sizes", listed(improvements), display=False)
