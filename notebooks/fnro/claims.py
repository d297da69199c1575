# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the untabulated claims hold?
#
# The paper makes two claims without a table, and chooses its pool of 500 genes as a balance, without showing other sizes
# after the search. We test all three on a smaller grid than its tables, given below; every other setting is the paper's.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
sizes = [2, 5, 10]  # the paper has 2 to 25
n_runs = 10  # the paper has 30
seed = 0  # every run's random stream derives from it
filters = ["mutual_info_classif", "relieff_5", "mrmr"]  # to set against the F-score
folds = [5, 10]  # to set against leave-one-out
pool_sizes = [50, 100, 200, 1000]  # to set against 500

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import fnro

_ = check_parameters("fnro/claims", globals(), protocol=fnro.PROTOCOL)

# %% tags=["hide-input"]
import pandas as pd
from IPython.display import display

import genepanel as gp
from genepanel.report.style import (
    listed,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies.statistics import compare_levels
from genepanel_book.tables import (
    format_contrasts,
    tabulate_mean_accuracy,
)

use_style()


def run_grid_for_values(setting, values):
    """Run the grid for each value of one setting; the first is the paper's."""
    grids = (
        fnro.list_search_jobs(datasets, sizes, n_runs, seed, **{setting: value})
        for value in dict.fromkeys(values)
    )
    return load_results([job for grid in grids for job in grid])


by_filter = run_grid_for_values("filter", ["f_score", *filters])
by_pool = run_grid_for_values("pool_size", [500, *pool_sizes])
by_cv = run_grid_for_values("cv", [None, *folds])
by_cv["cv"] = by_cv.cv.map(lambda n: "Leave-one-out" if pd.isna(n) else f"{n:.0f}-fold")
filter_contrasts = compare_levels(by_filter, "filter", "f_score")
pool_contrasts = compare_levels(by_pool, "pool_size", 500)
cv_contrasts = compare_levels(by_cv, "cv", "Leave-one-out")
claims = {
    "The F-score is the best filter after optimisation too": (
        "every other filter is lower",
        fnro.are_all_levels_lower(filter_contrasts),
    ),
    f"{listed(f'{n}-fold' for n in folds)}: 1 to 2 points less than leave-one-out": (
        "each mean difference is in that range",
        fnro.are_all_levels_lower_by(cv_contrasts, 0.01, 0.02),
    ),
    "The pool of 500 costs no accuracy (our question)": (
        "no other size is higher",
        not fnro.is_any_level_higher(pool_contrasts),
    ),
}
pd.DataFrame(
    [(rule, "holds" if holds else "does not hold") for rule, holds in claims.values()],
    index=list(claims),
    columns=["It holds if", "Verdict"],
)

# %% [markdown]
# All accuracies are *apparent*, and in percent. A setting is **higher** or **lower** if the 95% interval
# of its difference from the paper's setting excludes zero. That interval covers the luck of the search on
# these datasets, not other patients or other datasets.
#
# ## The filter

# %% tags=["hide-input"]
display(
    format_contrasts(filter_contrasts),
    tabulate_mean_accuracy(by_filter, "dataset", "filter").rename_axis(None),
)

# %% [markdown]
# ## The folds
#
# First, with the whole search run on each kind of fold:

# %% tags=["hide-input"]
display(format_contrasts(cv_contrasts), tabulate_mean_accuracy(by_cv, "dataset", "cv").rename_axis(None))

# %% [markdown]
# The claim can also be read as scoring the panels that leave-one-out chose a second time, on folds:

# %% tags=["hide-input"]
scorings = {
    "apparent_accuracy": "Leave-one-out",
    "rescored_5_fold": "5-fold",
    "rescored_10_fold": "10-fold",
}
rescored_runs = by_cv[by_cv.cv == "Leave-one-out"][["run", *scorings]].rename(columns=scorings)
format_contrasts(
    compare_levels(
        rescored_runs.melt("run", var_name="cv", value_name="apparent_accuracy"),
        "cv",
        "Leave-one-out",
    )
)

# %% [markdown]
# A drop on rescoring is to be expected from any change of folds: the search picked the panels that were
# luckiest under leave-one-out. It does not show that leave-one-out is the more reliable estimate.
#
# ## The pool

# %% tags=["hide-input"]
display(
    format_contrasts(pool_contrasts),
    tabulate_mean_accuracy(by_pool, "dataset", "pool_size").rename_axis(None),
)

# %% [markdown]
# With the defaults, a smaller pool does better. The search is [close to random](optimisers.ipynb), so it
# gains from having fewer weak genes to draw from. The paper seems to have chosen 500 by the filters' accuracy, without a search.
#
# ## Try it
#
# With a pool of five genes there is only one panel of five, and nothing to search. How much do you expect
# the search to add to that on Colon?

# %% tags=["hide-cell"]
colon = gp.load("colon")
models = [
    gp.FNRO(n_genes=5, pool_size=n, random_state=seed).fit(colon.X, colon.y)
    for n in (5, 50, 500)
]
say(
    f"One run each gives an apparent accuracy of {listed(f'{m.apparent_accuracy_:.2%} with a pool of {m.pool_size}' for m in models)}."
)
