# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the rankings measure search?
#
# An optimiser moves points in the unit cube, and we select a gene if its coordinate is above one half. The origin is then the smallest panel, which the fitness rewards,
# so an optimiser that drifts to the origin can score well without searching well. The *mirrored* encoding selects a gene below one half: the same problem, with the
# largest panel at the origin. Here rMRMR-MPAC's seven optimisers with crossover (the final C of each name) run both ways, on the same folds and seeds.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["mpa", "aoa", "bat", "eo", "gwo", "pso", "wso"]
n_runs = 30
seed = 0  # fixes the folds and the searches

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import mpac

_ = check_parameters("mpac/mirrored", globals(), protocol=mpac.PROTOCOL)

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.ticker import LogLocator, NullLocator

import genepanel as gp
from genepanel.report.comparison.tables import format_verdicts
from genepanel.report.style import (
    BLUE,
    GREY,
    NAMES,
    ORANGE,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.studies import mirrored
from genepanel_book.studies.mirrored import MIRRORED, PUBLISHED

use_style()
runs = mirrored.get_paired_runs(datasets, optimisers, n_runs, seed)
summary, tests = mirrored.summarise_methods(runs), mirrored.compare_transfers(runs)
ranks, sizes, dataset_count = summary["rank"], summary["n_selected"], runs.dataset.nunique()
verdict_counts = pd.crosstab(tests.method, tests.verdict).reindex(columns=["worse", "better"], fill_value=0)
worse_counts = verdict_counts.worse[verdict_counts.worse > 0].sort_values(ascending=False, kind="stable")
unchanged_methods = verdict_counts.index[verdict_counts.sum(axis=1) == 0]
most_affected = tests.groupby("method").ratio.median().idxmax()
leaders = {transfer: listed(ranks.index[values == values.min()]) for transfer, values in ranks.items()}
say(
    (
        f"**In part. Of {dataset_count} datasets, mirroring significantly worsens the fitness of {listed(f'{method} on {count}' for method, count in worse_counts.items())}.** "
        if len(worse_counts)
        else "**Mirroring does not significantly worsen any optimiser's fitness in these runs.** "
    )
    + f"{most_affected}'s mean panel goes from {sizes[PUBLISHED][most_affected]:.1f} to {sizes[MIRRORED][most_affected]:.1f} genes; random search's has {sizes[PUBLISHED]['Random']:.1f} either way. "
    + f"No dataset shows a significant change for {listed(unchanged_methods)}. " * bool(len(unchanged_methods))
    + f"The best mean rank is {ranks[PUBLISHED].min():.1f} as published ({leaders[PUBLISHED]}) and {ranks[MIRRORED].min():.1f} mirrored ({leaders[MIRRORED]}), "
    + f"where random search has {ranks[PUBLISHED]['Random']:.1f} and {ranks[MIRRORED]['Random']:.1f}."
    + " So few runs can hardly reach significance." * (n_runs < 12)
)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Left: mean rank by fitness over the datasets. Right: the change in mean fitness, with a marker for each dataset. An optimiser with no origin bias scatters around 1.", "name": "fig-mirrored"}, "image": {"alt": "Two plots with a row for each method. On the left, a line joins its published rank to its mirrored rank. On the right, the fitness ratios of BATC, PSOC and WSOC lie near 1, and several of GWOC's lie far above it. Those of AOAC, EOC and MPAC lie in between."}}
figure, (left, right) = plt.subplots(1, 2, figsize=(8, 4.4), sharey=True, layout="constrained")
left.hlines(ranks.index, ranks[PUBLISHED], ranks[MIRRORED], color=GREY, zorder=1)
left.plot(ranks[PUBLISHED], ranks.index, "o", color="black", markerfacecolor="white", markersize=9, label="As published")
left.plot(ranks[MIRRORED], ranks.index, "o", color="black", markersize=6, label="Mirrored")
left.set(xlabel="Mean rank (1 is best)", xticks=range(1, len(ranks) + 1))
left.invert_yaxis()
right.axvline(1, color="black", linewidth=0.8)
for verdict, colour, marker in ("better", BLUE, "o"), ("unclear", GREY, "s"), ("worse", ORANGE, "v"):
    if len(rows := tests[tests.verdict == verdict]):
        right.plot(rows.ratio, rows.method, marker, color=colour, alpha=0.75, label=verdict.capitalize())
right.set(xscale="log", xlabel="Fitness, mirrored / published (log scale)")
right.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), major_formatter="{x:g}", minor_locator=NullLocator())
for ax in left, right:
    ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, handletextpad=0.1, columnspacing=1)
plt.show()

# %% tags=["hide-input"]
say("Each cell gives the mean as published, then mirrored. The last column counts the datasets where mirroring makes a significant difference.")
columns = {
    "Rank": ranks.map("{:.1f}".format),
    "Fitness": summary["fitness"].map("{:.4f}".format),
    "Genes": sizes.map("{:.1f}".format),
    "Apparent accuracy (%)": summary["accuracy"].map(format_percent_value),
}
table = pd.DataFrame({title: values[PUBLISHED] + " → " + values[MIRRORED] for title, values in columns.items()})
table["Worse / better"] = verdict_counts.worse.astype(str) + " / " + verdict_counts.better.astype(str)
table.fillna("–").rename_axis(None)

# %% [markdown]
# ## What it means
#
# With the defaults, the optimisers that mirroring worsens are those that multiply positions: GWO, AOA, EO and MPA. GWOC loses most, and its mean rank falls behind random search's.
# MPAC's panels grow too, but it keeps the best mean rank, so its lead does not come from the encoding. The first three stay the same.
#
# PSO and Bat are the controls. They move by differences between positions, so mirroring cannot change the distribution of their results, and their scatter in the figure is chance.
# WSO does so too, but for one rare step. These three rise in rank by chance or because others fall.
#
# The fitness rests on *apparent* accuracy, so this page compares searches, not how their panels would do on new samples.
# To test an optimiser of your own, see [Check for origin bias](../../book/compare.md#check-for-origin-bias).
#
# ## The runs and the tests
#
# *As published* means the runs of [Tables 10 to 12](hybrids.ipynb); the threshold is [our reading of the paper](../../book/mpac_ambiguities.md).

# %% tags=["hide-input"]
evaluation_counts = runs.groupby("method").n_evaluations.max()
missing_datasets = [NAMES[key] for key in datasets if key not in set(runs.dataset)]
say(
    f"Each optimiser makes {n_runs} runs per dataset and encoding. "
    f"The iterations are equal, as in the paper, so the evaluations are not: {listed(f'{count:,} ({listed(methods.index)})' for count, methods in evaluation_counts.groupby(evaluation_counts))}. "
    "Random search draws a size and then that many genes, so it has no encoding, and its runs serve for both. "
    + f"Not run: {listed(missing_datasets)}. " * bool(missing_datasets)
    + f"\n\nEach test is Wilcoxon's signed-rank test on runs that share their folds, two-sided at 5%, with Holm's correction over all {len(tests)}. "
    "Folded below are the verdicts on mirroring, with corrected p-values, and each dataset's mean fitness."
)

# %% tags=["hide-cell"]
display(
    format_verdicts(tests),
    runs.pivot_table("fitness", ["dataset", "transfer"], "method", sort=False).round(mpac.DECIMALS).rename(index=NAMES, level="dataset").rename_axis(index=[None, None], columns=None),
)

# %% [markdown]
# ## Try it
#
# PSO moves by differences between positions, while GWO multiplies its leaders' positions by a random factor. Whose panel on SRBCT do you expect to grow when mirrored?
# These are short live runs, without crossover.

# %% tags=["hide-cell"]
comparison = gp.compare(
    ["pso", "gwo"], "srbct", param_grid={"transfer": ["threshold", "mirrored"]}, n_runs=10, budget=1000, held_out_repeats=0, store=False, progress=False
)
live_sizes = comparison.runs.pivot_table("n_genes", "optimiser", "transfer")
say(f"The mean number of genes goes {listed(f'from {live_sizes[PUBLISHED][name]:.1f} to {live_sizes[MIRRORED][name]:.1f} for {name}' for name in ('PSO', 'GWO'))}.")
