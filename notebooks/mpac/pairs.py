# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables 3 to 9: optimisers, with and without crossover
#
# The paper's first experiment adds crossover to five optimisers, at equal iterations. The defaults are its full
# protocol, with [the weight that its numbers imply](weight.ipynb). The runs are stored; a new run takes a fraction of a second. Its own tables are not available to us, so
# these are ours alone. [The verdict](claims.ipynb) compares what its text quotes.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["aoa", "bat", "mpa", "pso", "wso"]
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


def format_title():
    subject = {1: "one optimiser", 5: "five optimisers"}.get(len(optimisers), f"{len(optimisers)} optimisers")
    return f"Tables 3 to 9: {subject}, with and without crossover"


_ = check_parameters("mpac/pairs", globals(), protocol=mpac.PROTOCOL | {"optimisers": mpac.PAIRED_OPTIMISERS}, title=format_title)

# %% tags=["hide-input"]
import pandas as pd

import genepanel as gp
from genepanel.report.style import (
    say,
    use_style,
)
from genepanel_book.studies.mpac import METRICS, get_scored_runs
from genepanel_book.studies.mpac_claims import compute_crossover_gains
from genepanel_book.tables import (
    METRIC_NAMES,
    tabulate_mean_and_std,
)

use_style()


def count_crossover_effects(runs, metrics):
    """Count the (dataset, optimiser) pairs that crossover improves, ties or worsens."""
    gains = pd.DataFrame({METRIC_NAMES[metric]: compute_crossover_gains(runs, metric, "mean").stack() for metric in metrics})
    masks = {"Better with crossover": gains > 0, "Equal": gains == 0, "Worse": gains < 0}
    return pd.DataFrame({name: mask.sum() for name, mask in masks.items()})


settings = {
    "filter": filter, "pool_size": pool_size, "evaluator": evaluator, "n_neighbors": n_neighbors, "cv": cv,
    "population": population, "n_iterations": n_iterations, "accuracy_weight": accuracy_weight,
}
runs = get_scored_runs(mpac.list_search_jobs(datasets, optimisers, n_runs, seed, **settings))
counts = count_crossover_effects(runs, METRICS[:7])
say(
    f"**Crossover improves the mean fitness in {counts.loc['fitness'].iloc[0]} of {counts.loc['fitness'].sum()} pairs of dataset and "
    "optimiser.** It also spends more evaluations; a later page separates the two."
)
counts

# %% [markdown]
# AVG and STD are the mean and standard deviation over the runs. Every metric is *apparent*: it comes from the folds
# that chose the panel. With two classes, precision, sensitivity and F1 are those of the larger class; with more, they
# are plain means over the classes.

# %% [markdown]
# ## Table 3: apparent accuracy

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "accuracy", datasets)

# %% [markdown]
# ## Table 4: apparent F1

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "f1", datasets)

# %% [markdown]
# ## Table 5: fitness, where lower is better

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "fitness", datasets)

# %% [markdown]
# ## Table 6: apparent Matthews correlation (MCC)

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "mcc", datasets)

# %% [markdown]
# ## Table 7: apparent precision

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "precision", datasets)

# %% [markdown]
# ## Table 8: apparent sensitivity

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "sensitivity", datasets)

# %% [markdown]
# ## Table 9: genes selected

# %% tags=["hide-input"]
tabulate_mean_and_std(runs, "n_selected", datasets)

# %% [markdown]
# ## Try it
#
# Both runs below take 100 iterations on Colon. How many more panels do you expect the one with crossover to score?

# %% tags=["hide-cell"]
colon = gp.load("colon")
pso, psoc = (
    gp.MPAC(optimiser="pso", crossover=c, random_state=seed).fit(colon.X, colon.y)
    for c in (False, True)
)
say(
    f"PSO asks for {pso.n_evaluations_:,} scores, and PSOC for {psoc.n_evaluations_:,}."
)
