# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables 1 and 2: which data, and which settings?
#
# The text available to us has lost all its tables, so nothing here can be set beside a published value. This page
# rebuilds the first two from the files and from the code, and checks that each optimiser can optimise at all.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["mpa", "aoa", "bat", "eo", "gwo", "pso", "wso"]
n_dims = 10  # of the test functions
population = 30  # on the test functions
budget = 3030  # evaluations of a test function in each run
n_runs = 15
seed = 0

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("mpac/setup", globals())

# %% [markdown]
# ## Table 1: the datasets

# %% tags=["hide-input"]
import pandas as pd

from genepanel.report.style import (
    NAMES,
    listed,
    say,
    use_style,
)
from genepanel.search.loading import load_optimiser
from genepanel_book.studies import landscapes
from genepanel_book.studies.descriptions import (
    filter_available_datasets,
    get_descriptions,
)
from genepanel_book.studies.mpac import format_method_name

use_style()
column_titles = {"n_genes_total": "Genes", "n_samples": "Samples", "n_classes": "Classes"}
shapes = get_descriptions(filter_available_datasets(datasets))[list(column_titles)].astype(str).reindex(datasets)
shapes.fillna("not run").rename(index=NAMES, columns=column_titles).rename_axis(None)

# %% [markdown]
# The paper calls Leukemia1 and Leukemia2 *Leukemia* and *Leukemia_3c*. A dataset is *not run* if its file could not
# be downloaded; `genepanel reproduce mpac` fills it in wherever it can. See [the data page](../../book/data.md).
#
# ## Table 2: the optimisers
#
# The text gives a population of 100, 100 iterations and 30 runs for every method, and MPA's P and FADs, the chance of a
# random jump ("fish aggregating devices"). The other constants are each original's defaults, or our choice where it has none. A final C, as in MPAC, means crossover,
# which has no parameter.

# %% tags=["hide-input"]
def tabulate_constants(optimisers):
    """Table 2: read each optimiser's constants from its class."""
    rows = {
        format_method_name(name, False): ", ".join(
            f"{key} = {value}"
            for key, value in vars(load_optimiser(name)).items()
            if key.isupper()
        )
        or ("see the first paper's ambiguities" if name in ("nro", "nro_printed") else "none")
        for name in optimisers
    }
    return pd.Series(rows).to_frame("Constants")


tabulate_constants(optimisers)

# %% [markdown]
# MPA is the Marine Predators Algorithm, AOA the Arithmetic Optimization Algorithm, BAT the Bat Algorithm, EO the
# Equilibrium Optimizer, GWO the Grey Wolf Optimizer, PSO Particle Swarm Optimization and WSO the White Shark Optimizer.
#
# ## Can they optimise?
#
# Each minimises three standard functions, live, with the minimum of 0 moved to a random place. The table gives the
# median final value, and in brackets the runs in which it beat random search on the same problem and budget.

# %% tags=["hide-input"]
runs = landscapes.benchmark_optimisers(optimisers, n_dims, population, budget, n_runs, seed)
final_fitness = runs.pivot(index=["function", "run"], columns="optimiser", values="fitness")[
    runs.optimiser.unique()
]
medians = final_fitness.groupby("function").median()
win_counts = final_fitness.lt(final_fitness["random"], axis=0).groupby("function").sum()
failing_optimisers = [name for name in optimisers if (medians[name] >= medians["random"]).any()]
say(
    f"Optimisers whose median fails to beat random search on some function: **{listed(NAMES[name] for name in failing_optimisers)}**."
)
table = medians.map("{:,.2f}".format) + win_counts.map(lambda n: f" ({n} of {n_runs})").assign(
    random=""
)
pd.DataFrame(table.T).rename(index=NAMES).rename_axis(index=None, columns=None)

# %% [markdown]
# With the defaults, BAT is no better than random search here. Its local walk is as wide as its loudness, which starts at
# 0.9 and falls only when a bat improves, so on these functions it never narrows enough. Choosing genes asks less of it:
# a coordinate need only land on the right side of one half.
