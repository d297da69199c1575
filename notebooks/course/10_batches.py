# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 10: batches, and related samples
#
# Lesson 6 put every step inside the folds. Today we do that, and still diagnose a disease from noise, twice. The fault is now in how the samples were collected.
#
# After this lesson you can:
#
# - find related samples, and keep them on one side of every split;
# - tell whether a panel has learned the disease or the batch;
# - say which studies no correction can save.

# %% tags=["parameters"]
seed = 0  # another number gives you other patients and other batches
n_genes = 10  # in a panel

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.decomposition import PCA

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
rng = np.random.default_rng(seed)


def assess(table, labels, groups=None):
    method = gp.RankedPanel(n_genes)
    return gp.assess(method, table, labels, groups, n_permutations=0, baselines=False)


# %% [markdown]
# ## The same patient twice
#
# Forty patients were invited for four biopsies each, and not all were taken. The classes do not differ: this is noise. But two biopsies of one patient are nearly the same noise.

# %%
cohort = gp.simulate([20, 20], replicates=4, random_state=seed)
is_sampled = rng.random(len(cohort.y)) < 0.75
biopsies, diagnosis = cohort.X[is_sampled], cohort.y[is_sampled]
patients = cohort.groups[is_sampled]
say(f"There are {len(biopsies)} biopsies, from {patients.nunique()} patients.")

# %% mystnb={"figure": {"caption": "The correlation between each two of the first 30 biopsies. Each bright block is one patient."}, "image": {"alt": "A dark square heat map with small bright blocks along its diagonal."}}
plt.figure(figsize=(4.8, 3.8), layout="constrained")
sns.heatmap(
    np.corrcoef(biopsies[:30]),
    cmap="viridis",
    square=True,
    xticklabels=5,
    yticklabels=5,
    cbar_kws={"label": "Correlation"},
).set(xlabel="Biopsy", ylabel="Biopsy")
plt.show()

# %% [markdown]
# If one biopsy is in the test fold and its twin in the training folds, a classifier need only recognise the patient. Samples that belong together are a **group**, and a group must stay on one side of every split.
#
# ### Exercise 1
#
# Find the `balanced_accuracy` of `assess(biopsies, diagnosis)`, and again with `groups=patients`. Which would you expect on a new patient?

# %% tags=["solution"]
by_sample = assess(biopsies, diagnosis).balanced_accuracy
by_patient = assess(biopsies, diagnosis, patients).balanced_accuracy
say(
    f"{by_sample:.0%} when biopsies are held out, and {by_patient:.0%} when patients are. The truth is 50%, and only the second measures it, as closely as {patients.nunique()} patients allow."
)

# %% [markdown]
# ### Exercise 2
#
# Public data often lack the column that says whose sample is whose. Without using `patients`, count the pairs of different biopsies whose correlation is above 0.9.

# %% tags=["solution"]
is_similar = np.corrcoef(biopsies) > 0.9
n_pairs = np.triu(is_similar, 1).sum()
sizes = patients.value_counts()
say(
    f"{n_pairs} pairs, and the patients' column implies {(sizes * (sizes - 1) // 2).sum()}. In real data all samples correlate highly, so centre each gene first, and look for pairs that stand out."
)

# %% [markdown]
# ## Batches
#
# A **batch** is a set of samples that were processed together: one day, one kit, one laboratory. Each batch shifts every gene a little, in its own way.
# In this study, most of class A was processed in March, and most of class B in June. Again the classes themselves do not differ.

# %%
noise = gp.simulate([50, 50], random_state=seed)
y = noise.y
shift = rng.normal(0, 1, noise.X.shape[1])  # June's batch effect on each gene
in_june = rng.random(len(y)) < np.where(y == "B", 0.85, 0.15)
batch = pd.Series(np.where(in_june, "June", "March"), name="Batch")
X = noise.X + np.outer(in_june, shift)
found = assess(X, y)
say(f"The held-out balanced accuracy is **{found.balanced_accuracy:.0%}**.")
pd.crosstab(y, batch)

# %% [markdown]
# To see a whole table at once, **principal component analysis** (PCA) finds the two directions in which the samples differ most. Colour the plot by everything that you know about them.

# %% mystnb={"figure": {"caption": "The same samples, coloured twice. The two clouds nearly match the classes, but they match the batches exactly."}, "image": {"alt": "Two copies of a scatter plot with two clouds. By class, each cloud has a few dots of the other colour; by batch, none."}}
pc_1, pc_2 = PCA(2, svd_solver="full").fit_transform(X).T
_, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
for ax, column, palette in zip(
    axes, (y.rename("Class"), batch), (["C0", "C1"], ["C2", "C4"]), strict=True
):
    sns.scatterplot(x=pc_1, y=pc_2, hue=column, style=column, palette=palette, ax=ax)
    ax.set(xlabel="First component", ylabel="Second component")
    sns.move_legend(ax, "upper center", frameon=False)
plt.show()

# %% [markdown]
# Something that goes with both the class and the measurements is a **confounder**. The test is to compare like with like: does the panel still work *within* a batch?
#
# ### Exercise 3
#
# `found.calls[0]` holds a held-out call for each sample. Compute its balanced accuracy among the March samples alone, and among the June samples alone.

# %% tags=["solution"]
is_correct = found.calls[0] == y
recalls = is_correct.groupby([batch, y]).mean()
within_march, within_june = recalls["March"].mean(), recalls["June"].mean()
say(
    f"{within_march:.0%} in March, and {within_june:.0%} in June. The panel mostly calls June B, and March A: it is a calendar."
)

# %% [markdown]
# ## Can it be corrected?
#
# The simplest correction subtracts, from each gene, its mean in that batch. This time the classes do differ: the markers B1 to B5 are raised by 2 in class B. We try two ways to plan the study.

# %%
study = gp.simulate([50, 50], effect=2, random_state=seed)
markers = ["B1", "B2", "B3", "B4", "B5"]
plans = {
    "mixed": np.arange(len(y)) % 2 == 0,  # half of each class in June
    "apart": (y == "B").to_numpy(),  # all of B in June, and all of A in March
}
measured = {name: study.X + np.outer(june, shift) for name, june in plans.items()}

# %% [markdown]
# ### Exercise 4
#
# For each plan, correct its `measured` table. Then find the mean of the `markers` in class B, less their mean in class A. How much of the 2 is left?


# %% tags=["solution"]
def compute_effect(plan):
    table = measured[plan][markers]
    corrected = table - table.groupby(plans[plan]).transform("mean")
    return (corrected[y == "B"].mean() - corrected[y == "A"].mean()).mean()


gap_mixed, gap_apart = compute_effect("mixed"), compute_effect("apart")
say(
    f"{gap_mixed:.2f} when the classes are mixed, and {abs(gap_apart):.2f} when they are apart. There, the batch *is* the class, and whatever removes one removes the other."
)

# %% [markdown]
# So the cure comes before the experiment: deal the samples of each class evenly among the batches, at random, and write down which went where.
# Given that column, `gp.select` makes a signal prove itself within batches, and its verdict is "confounded" if no batch holds two classes.
#
# ## To remember
#
# Cross-validation tests a panel on samples *like these*, with the same flaws. Hold out whole patients, compare within batches, and mix the classes before you measure.
