# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Is the fitness weight 0.8 or 0.99?
#
# The fitness weighs errors by $\alpha$, and the panel's share of the pool by $1 - \alpha$. The text says that
# $\alpha$ is 0.8, calls the share's denominator the total number of genes, and never gives the pool's size. Its own numbers settle all three.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["aoa", "bat", "mpa"]  # the paper has seven
weights = [0.99, 0.8]
n_runs = 10  # the paper has 30
seed = 0  # fixes the folds and the searches

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import mpac

_ = check_parameters("mpac/weight", globals(), protocol=mpac.PROTOCOL)

# %% [markdown]
# ## What the paper's numbers imply
#
# For four methods on CNS, the text quotes both the mean fitness and the mean number of genes. Given $\alpha$ and the pool,
# these fix the total number of errors in 30 runs on 60 samples, which must be a whole number.

# %% tags=["hide-input"]
import pandas as pd

import genepanel as gp
from genepanel.report.style import NAMES, format_percent_value, listed, say, use_style
from genepanel_book.studies.mpac import get_scored_runs
from genepanel_book.studies.mpac_claims import (
    compute_implied_errors,
    find_consistent_weights,
)

use_style()
say(
    "Of all weights from 0.50 to 0.99 and all pools of 19 to 1,000 genes or of all 7,129, those that make all four whole, to the printed "
    f"precision, are: **{listed(f'{weight} with a pool of {pool}' for weight, pool in find_consistent_weights())}**."
)
pd.DataFrame(
    {
        f"Errors if α = {weight}, with a pool of 50": compute_implied_errors(weight, 50).iloc[0].round(2)
        for weight in weights
    }
).rename_axis(None)

# %% [markdown]
# ## What 0.8 would do
#
# On a smaller grid, averaged over the optimisers above, with and without crossover:

# %% tags=["hide-input"]
runs = get_scored_runs(
    [
        job
        for weight in weights
        for job in mpac.list_search_jobs(
            datasets, optimisers, n_runs, seed, accuracy_weight=weight
        )
    ]
)
means = runs.pivot_table(
    ["accuracy", "n_selected"], "dataset", "accuracy_weight", sort=False
)
means.loc["Mean"] = means.mean()
table = pd.concat(
    {
        "Apparent accuracy (%)": means.accuracy.map(format_percent_value),
        "Genes": means.n_selected.map("{:.1f}".format),
    },
    axis=1,
)
table.rename(index=NAMES).rename_axis(index=None, columns=[None, "α"])

# %% [markdown]
# At 0.99 an error outweighs dozens of genes, so size only breaks ties. At 0.8 it is worth about three, and the search
# gives up some accuracy for a smaller panel.
#
# ## Try it
#
# How many genes do you expect MPAC to keep on Colon as the weight falls to one half? These are single runs, so luck
# plays a part.

# %% tags=["hide-cell"]
colon = gp.load("colon")
models = [
    gp.MPAC(accuracy_weight=weight, random_state=seed).fit(colon.X, colon.y)
    for weight in (0.99, 0.8, 0.5)
]
say(
    f"It keeps {listed(f'{len(m.panel_)} at {m.accuracy_weight} (apparent accuracy {m.apparent_accuracy_:.2%})' for m in models)}."
)
