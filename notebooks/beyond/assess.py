# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How well will a panel do on new patients?
#
# `assess` answers by hiding a fifth of the samples, running the whole method on the rest, and calling the hidden ones.
# This page shows what it reports, and checks it on simulated cohorts whose truth is known. The simulation is stored; a
# new one takes about ten minutes.

# %% tags=["parameters"]
dataset = "colon"  # for the example
effects = [0, 0.5, 1, 1.5, 2.5]  # of the planted markers, in standard deviations
n_cohorts = 200  # simulated for each design and effect
seed = 0  # fixes the folds and the cohorts

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/assess", globals())

# %%
import genepanel as gp

data = gp.load(dataset)
gp.assess(gp.PanelSelector(n_genes=5), data.X, data.y, random_state=seed)

# %% [markdown]
# ## What it does
#
# **Folds.** Five stratified folds, repeated five times; fewer where a class is small. Filling gaps, scaling, the filter, the
# search and the panel's size are all learned inside each. Samples of one group, such as a patient, stay on one side of every
# split, and so do identical samples.
#
# **Balanced accuracy** is the mean of the classes' recalls, so always naming the larger of two classes scores 50%.
#
# **The interval** starts from Clopper and Pearson's exact one, for $C^2 / \sum_c 1/n_c$ tests, where $n_c$ counts the samples
# or groups in each of the $C$ classes. Repeats add no tests. But the panel that you publish is not one of the folds' panels, so
# we add, in quadrature, the variance of each sample's outcome from repeat to repeat. That term is our own, shaped on
# simulations like those below, which are its only justification.
#
# **The p-value** shuffles the labels and repeats a whole cross-validation, selection included, up to 99 times. If $b$ shuffles do
# as well as the true labels, $p = (b + 1) / 100$. If the tenth such comes at shuffle $m$, it stops there with $p = 10 / m$.
# Groups of one class trade labels as wholes, and groups of several classes shuffle within themselves; there, a patient's
# replicates move as one. The true labels are tested by one cross-validation, as each shuffle is, so that score is not the headline's mean of five.
#
# **Stability** is [Nogueira's index](../../book/references.md): 1 if every fold chooses the same genes, and 0 if they agree only by chance.
#
# ## Is it right on noise?
#
# Each simulated cohort has 500 correlated genes, and is assessed with a five-gene `PanelSelector`. Without a signal, the
# accuracy should be that of guessing, and 5% of p-values should be 0.05 or less.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from genepanel.report.style import (
    format_percent_value,
    say,
    use_style,
)
from genepanel_book.studies import simulation

use_style()
null_cohorts = simulation.get_cohort_results([0], n_cohorts, seed)
null_cohorts["is_significant"] = null_cohorts.p_value <= 0.05
say(f"**Of {len(null_cohorts):,} cohorts of pure noise, {null_cohorts.is_significant.mean():.1%} have p ≤ 0.05.**")
by_design = null_cohorts.groupby("design", sort=False)
pd.DataFrame(
    {
        "Guessing (%)": {name: 1 / len(design["sizes"]) for name, design in simulation.DESIGNS.items()},
        "Held-out balanced accuracy (%)": by_design.estimate.mean(),
        "p ≤ 0.05 (%)": by_design.is_significant.mean(),
    }
).map(format_percent_value)

# %% [markdown]
# ## Does the interval hold the truth?
#
# Now each class but the first gets five marker genes. The truth is the balanced accuracy, on 1,000 new patients of each
# class, of the panel chosen from the whole cohort.

# %% tags=["hide-input"]
cohorts = simulation.get_cohort_results(effects, n_cohorts, seed)
cohorts["width"], cohorts["bias"] = cohorts.high - cohorts.low, cohorts.estimate - cohorts.truth
grid_means = cohorts.groupby(["design", "effect"], sort=False)[["truth", "bias", "covered", "width"]].mean()
say(
    f"**The 95% interval holds the truth {grid_means.covered.mean():.1%} of the time, and at least {grid_means.covered.min():.1%} in every cell.** "
    f"Each cell has {n_cohorts} cohorts. The estimate itself is off by {format_percent_value(grid_means.bias.min(), '+')} to {format_percent_value(grid_means.bias.max(), '+')} "
    "points on average: a fold trains on fewer samples than the final panel does."
)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The interval is cautious, and wide: a few dozen samples cannot fix an accuracy closely. Rows give the patients in each class."}, "image": {"alt": "Two heat maps by design and effect. Coverage is near or above 95% throughout. Widths are largest for small cohorts and weak effects."}}
def plot_coverage_and_width(cohorts):
    _, axes = plt.subplots(1, 2, figsize=(8.6, 3.8), sharey=True, layout="constrained")
    titles = {
        "covered": "Intervals that hold the truth (%)",
        "width": "Mean width (points)",
    }
    for ax, (column, title) in zip(axes, titles.items(), strict=True):
        percentages = 100 * cohorts.pivot_table(column, "design", "effect", sort=False)
        low, high = (80, 100) if column == "covered" else (0, 60)
        sns.heatmap(
            percentages,
            annot=True,
            fmt=".0f",
            cmap="viridis",
            vmin=low,
            vmax=high,
            cbar=False,
            ax=ax,
        )
        ax.set(title=title, xlabel="Planted effect (standard deviations)", ylabel="")


plot_coverage_and_width(cohorts)
plt.show()

# %% tags=["hide-cell"]
grid_means.map(format_percent_value).set_axis(["True accuracy (%)", "Bias (points)", "Coverage (%)", "Width (points)"], axis=1)

# %% [markdown]
# All this holds for new samples *like these*; see [what a result does not show](../../book/caveats.md).
#
# ## Try it
#
# Twenty patients give three samples each, and their labels are random. What will `assess` say with and without the groups?

# %% tags=["hide-cell"]
triplicates = gp.simulate([10, 10], replicates=3, random_state=seed)
for name, groups in ("Without", None), ("With", triplicates.groups):
    assessment = gp.assess(gp.PanelSelector(10), triplicates.X, triplicates.y, groups, seed, baselines=False)
    say(f"{name} groups: {assessment.balanced_accuracy:.0%}, p = {assessment.p_value:.2f}.")
say("Without them, the model recognises each patient from the other two samples.")
