# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables 10 to 12: which hybrid is best?
#
# The paper's second experiment compares seven optimisers, all with crossover. It finds WSOC best most often, and MPAC
# the steadiest. The defaults are its full protocol, with [the weight that its numbers imply](weight.ipynb); the tables are ours alone.
# A best mean can be a tie, or a lead within chance: [the verdict](claims.ipynb) tests MPAC against WSOC.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["mpa", "aoa", "bat", "eo", "gwo", "pso", "wso"]
n_runs = 30
seed = 0  # fixes the folds and the searches
filter = "rmrmr"  # or f_score, relieff, chi_square, ...
pool_size = 50  # genes that the filter keeps
evaluator = "knn"  # or svm
n_neighbors = 5
cv = 10  # the number of folds; None is leave-one-out
population = 100
n_iterations = 100
accuracy_weight = 0.99  # the text says 0.8; its numbers say 0.99

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import mpac

_ = check_parameters("mpac/hybrids", globals(), protocol=mpac.PROTOCOL | {"optimisers": mpac.OPTIMISERS})

# %% tags=["hide-input"]
import pandas as pd

import genepanel as gp
from genepanel.report.style import (
    NAMES,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.studies.mpac import METRICS, find_best_methods, get_scored_runs
from genepanel_book.studies.mpac_claims import NOT_RUN
from genepanel_book.tables import METRIC_NAMES, tabulate_mean_and_std

use_style()


def count_wins(runs, metrics, statistic):
    """Count the datasets where a method is best, and in brackets, best without a tie."""
    rows = {}
    for metric in metrics:
        is_best = find_best_methods(runs, metric, statistic)
        sole_win_counts = is_best[is_best.sum(axis=1) == 1].sum()
        rows[METRIC_NAMES[metric]] = is_best.sum().astype(str) + sole_win_counts.map(" ({})".format)
    return pd.DataFrame(rows).T.rename_axis(columns=None)


settings = {
    "filter": filter, "pool_size": pool_size, "evaluator": evaluator, "n_neighbors": n_neighbors, "cv": cv,
    "population": population, "n_iterations": n_iterations, "accuracy_weight": accuracy_weight,
}
runs = get_scored_runs(mpac.list_search_jobs(datasets, optimisers, n_runs, seed, [True], **settings))
win_counts = find_best_methods(runs, "accuracy", "mean").sum()
say(
    f"**The highest mean apparent accuracy goes most often to {listed(win_counts.index[win_counts == win_counts.max()])}**: on {win_counts.max()} of "
    f"{runs.dataset.nunique()} datasets. The table counts the datasets where a method has the best mean, ties included as in "
    "the paper, and in brackets those where it is best alone."
)
count_wins(runs, METRICS, "mean")

# %% [markdown]
# The same for the lowest standard deviation:

# %% tags=["hide-input"]
count_wins(runs, METRICS, "std")

# %% [markdown]
# Metrics are defined as for [Tables 3 to 9](pairs.ipynb), and all are *apparent*.

# %% [markdown]
# ## Table 10: apparent accuracy

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "accuracy", datasets)

# %% [markdown]
# ## Table 11: apparent F1

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "f1", datasets)

# %% [markdown]
# ## Table 12: apparent Matthews correlation (MCC)

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "mcc", datasets)

# %% [markdown]
# ## Past the end of the text
#
# The available text ends at Table 12. It announces these measures too, but their tables are lost; precision is our addition.

# %% [markdown]
# ### Apparent sensitivity

# %% tags=["hide-cell"]
tabulate_mean_and_std(runs, "sensitivity", datasets)

# %% [markdown]
# ### Apparent specificity

# %% tags=["hide-cell"]
tabulate_mean_and_std(runs, "specificity", datasets)

# %% [markdown]
# ### Apparent precision

# %% tags=["hide-cell"]
tabulate_mean_and_std(runs, "precision", datasets)

# %% [markdown]
# ### Genes selected

# %% tags=["hide-cell"]
tabulate_mean_and_std(runs, "n_selected", datasets)

# %% [markdown]
# ### Fitness

# %% tags=["hide-cell"]
tabulate_mean_and_std(runs, "fitness", datasets)

# %% [markdown]
# ### Against 12 published methods
#
# That comparison is lost, with the methods' names, so it cannot be reproduced. This is our own row of it, for the first
# optimiser above: the mean over the runs, and the fittest run's panel.

# %% tags=["hide-input"]
def summarise_method(runs, datasets):
    """Summarise one method's runs, with the genes of its fittest run."""
    by_dataset = runs.groupby("dataset")
    fittest_runs = runs.loc[by_dataset.fitness.idxmin()].set_index("dataset")
    table = pd.DataFrame(
        {
            "Mean apparent accuracy (%)": by_dataset.accuracy.mean().map(format_percent_value),
            "Mean genes": by_dataset.n_selected.mean().map("{:.1f}".format),
            "Fittest run (%)": fittest_runs.accuracy.map(format_percent_value),
            "Its panel": fittest_runs.genes.map(", ".join),
        }
    )
    return table.reindex(datasets).fillna(NOT_RUN).rename(index=NAMES).rename_axis(None)


summarise_method(runs[runs.optimiser == optimisers[0]], datasets)

# %% [markdown]
# ## Try it
#
# Crossover wraps any optimiser, the first paper's too. Do you expect NRO with crossover to match MPAC on Colon?

# %% tags=["hide-cell"]
colon = gp.load("colon")
models = {
    name: gp.MPAC(optimiser=name[:3].lower(), random_state=seed).fit(colon.X, colon.y)
    for name in ("MPAC", "NROC")
}
say(
    f"One run each gives {listed(f'{name} {m.apparent_accuracy_:.2%} apparent accuracy with {len(m.panel_)} genes' for name, m in models.items())}."
)
