# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does NRO beat random search?
#
# The paper has no random baseline, and its equations differ from its authors' program. This page gives both
# variants of NRO, and panels drawn at random from the same pool, the same number of panels to score.
# The grid is smaller than the paper's.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
sizes = [2, 5, 10]  # the paper has 2 to 25
n_runs = 30  # for each dataset, size and optimiser
budget = 5000  # panels scored in each run, with no early stop
seed = 0  # every run's random stream derives from it

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import fnro

_ = check_parameters("fnro/optimisers", globals(), protocol=fnro.PROTOCOL)

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import (
    COLOURS,
    MARKERS,
    NAMES,
    apply_display_names,
    format_percent_value,
    say,
    use_style,
)
from genepanel.search import NRO
from genepanel_book.runs import load_results
from genepanel_book.studies.fnro import compare_with_paper
from genepanel_book.studies.statistics import compare_levels
from genepanel_book.tables import format_contrasts, tabulate_mean_accuracy

use_style()
runs = load_results(fnro.list_equal_budget_jobs(datasets, sizes, n_runs, seed, budget=budget))
contrasts = compare_levels(runs, "optimiser", "random")
say(
    f"**Against random search, NRO as coded scores {format_percent_value(contrasts.difference['nro'], '+')} points of apparent "
    f"accuracy, and NRO as printed {format_percent_value(contrasts.difference['nro_printed'], '+')}.** A verdict of *higher* or *lower* "
    "means that the 95% interval over the runs excludes zero."
)
format_contrasts(contrasts)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Mean apparent accuracy at an equal budget. Bars are one standard deviation over the runs; each plot has its own scale."}, "image": {"alt": "One small plot per dataset of apparent accuracy at each panel size. The markers of the three optimisers lie close together, and their bars overlap."}}
points = (
    apply_display_names(runs)
    .assign(accuracy=100 * runs.apparent_accuracy)
    .rename(columns={"optimiser": "Optimiser"})
)
grid = sns.catplot(
    points, kind="point", x="n_genes", y="accuracy", hue="Optimiser", col="dataset", col_wrap=min(3, len(datasets)),
    palette=COLOURS, markers=[MARKERS[name] for name in points.Optimiser.unique()], errorbar="sd",
    linestyle="none", dodge=0.45, sharey=False, height=2.6, markersize=4, err_kws={"linewidth": 1.2},
)
grid.set_titles("{col_name}").set_axis_labels(
    "Genes in the panel", "Apparent accuracy (%)"
)
for ax in grid.axes:
    ax.set_ylim(top=min(ax.get_ylim()[1], 100.3))
plt.show()

# %% tags=["hide-cell"]
tabulate_mean_accuracy(runs, ["dataset", "n_genes"], "optimiser")

# %% [markdown]
# ## Which variant made the paper's tables?
#
# Here each variant follows the paper's own stopping rule, at the sizes that the paper prints. The gaps are
# between its average apparent accuracies and the published ones, in points.

# %% tags=["hide-input"]
rows = {}
for variant in ("nro", "nro_printed"):
    if jobs := fnro.list_tabulated_jobs(datasets, n_runs, seed, optimiser=variant):
        paper_runs = load_results(jobs)
        comparison = compare_with_paper(paper_runs)
        differences = comparison[comparison.column == "Average"].difference
        rows[NAMES[variant]] = {
            "Mean gap": format_percent_value(differences.mean(), "+"),
            "Mean absolute gap": format_percent_value(differences.abs().mean()),
            "Numbers within one sample": f"{comparison.verdict.isin(['same', 'close']).sum()} of {len(comparison)}",
            "Panels scored per run": f"{paper_runs.n_evaluations.mean():,.0f}",
        }
pd.DataFrame(rows).T

# %% [markdown]
# With the defaults, the accuracies alone hardly tell the variants apart. `FNRO` defaults to the coded one because it is the
# authors' published program, whose bookkeeping also explains the tables' *Worst* column.
#
# ## Try it
#
# An agent's panel is its largest coordinates, but every move is clipped to lie between 0 and 1. After one
# generation, how many of an agent's 500 coordinates do you expect to be tied at exactly 1?

# %% tags=["hide-cell"]
tie_counts = []


class TieCountingNRO(NRO):
    def step(self, t):
        super().step(t)
        tie_counts.append((self.positions == 1).sum(axis=1))


colon = gp.load("colon")
gp.FNRO(optimiser=TieCountingNRO, random_state=seed).fit(colon.X, colon.y)
say(
    f"The median agent has {np.median(tie_counts[0]):.0f}, and {np.mean(tie_counts[0] > 25):.0%} of the agents have more than 25, "
    "the paper's largest panel. Their genes are a random draw among the ties, which makes much of this search random."
)
