# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Figure 2: is the F-score the best filter?
#
# Before any search, the paper scores each filter's top genes with a leave-one-out SVM. It
# reports that the F-score wins at most pool sizes, that information gain is close behind,
# and that ReliefF and mRMR trail. The text gives no values, so we check that order.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
filters = ["f_score", "mutual_info_classif", "relieff_5", "mrmr", "information_gain"]
pool_sizes = [50, 100, 200, 300, 400, 500]  # how many genes a filter keeps
C = 1.0  # the SVM's penalty

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("fnro/filters", globals(), protocol=["datasets", "pool_sizes", "C"])

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.preprocess import Standardiser
from genepanel.report.style import (
    COLOURS,
    MARKERS,
    NAMES,
    apply_display_names,
    listed,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies import fnro
from genepanel_book.tables import (
    tabulate_mean_accuracy,
)

use_style()
runs = load_results(fnro.list_filter_jobs(datasets, filters, pool_sizes, C))
means = runs.pivot_table("apparent_accuracy", "filter", "size", sort=False)
win_counts = (means.round(10) == means.round(10).max()).sum(axis=1)
overall_means = means.mean(axis=1).sort_values(ascending=False, kind="stable")
say(
    f"**{NAMES[filters[0]]} is best or joint best at {win_counts.iloc[0]} of the {len(pool_sizes)} sizes.** "
    "Averaged over sizes and datasets, the apparent accuracies are "
    f"{listed(f'{mean:.2%} for {NAMES[name]}' for name, mean in overall_means.items())}."
)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Our version of the paper's Figure 2: the apparent accuracy of each filter's top genes, averaged over the datasets."}, "image": {"alt": "Apparent accuracy against the number of genes kept, with one line for each filter. The lines lie close together and cross."}}
points = (
    apply_display_names(runs)
    .assign(accuracy=100 * runs.apparent_accuracy)
    .rename(columns={"filter": "Filter"})
)
line_options = {
    "x": "size",
    "y": "accuracy",
    "hue": "Filter",
    "style": "Filter",
    "palette": COLOURS,
    "markers": MARKERS,
    "dashes": False,
}
grid = sns.relplot(points, kind="line", errorbar=None, height=3.6, aspect=1.7, **line_options)
grid.set_axis_labels("Genes kept", "Apparent accuracy (%)")
plt.show()

# %% tags=["hide-input"]
tabulate_mean_accuracy(runs, "filter", "size").rename_axis("Mean apparent accuracy (%)")

# %% [markdown]
# ## Dataset by dataset

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The same for each dataset. One sample is worth 1 to 1.6 points, so most gaps are a sample or two."}, "image": {"alt": "One small plot per dataset of apparent accuracy against genes kept. Colon is lowest and most varied; most others lie at or near 100%."}}
grid = sns.relplot(
    points,
    kind="line",
    col="dataset",
    col_wrap=min(3, len(datasets)),
    height=2.6,
    **line_options,
)
grid.set_titles("{col_name}").set_axis_labels("Genes kept", "Apparent accuracy (%)")
plt.show()

# %% tags=["hide-cell"]
tabulate_mean_accuracy(runs, ["dataset", "filter"], "size")

# %% [markdown]
# ## What it means
#
# With the defaults, the F-score leads at the larger sizes, mostly thanks to Colon, but ReliefF and mRMR do not
# trail. Each filter saw all the samples, so these accuracies are apparent. Our filters are not all
# the paper's to the letter:
#
# - **Information gain** is scikit-learn's nearest-neighbour estimate, which the paper names.
#   The *3 states* line follows its Eqs. 1 to 3 instead, with each gene cut into low, middle and high.
# - **ReliefF** is the standard multiclass form, with five neighbours.
# - **mRMR** follows Eq. 5 on the three states. The library that the paper names needs discrete
#   values, and the paper mentions none. If it ran on raw values, that could explain its poor
#   showing there; this is a guess.
#
# ## Try it
#
# Filters that score alike need not agree. Of the F-score's top 50 genes on Colon, how many do
# you expect among another filter's top 50?

# %% tags=["hide-cell"]
colon = gp.load("colon")
X = Standardiser().fit_transform(colon.X)
top_gene_sets = {
    name: set(gp.filters.top_genes(name, X, colon.y, 50))
    for name in ("f_score", "information_gain", "relieff", "mrmr")
}
pd.Series(
    {NAMES[name]: len(genes & top_gene_sets["f_score"]) for name, genes in top_gene_sets.items()}
).to_frame("Shared with the F-score")
