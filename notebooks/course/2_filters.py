# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 2: filters, and redundancy
#
# A **filter** scores or ranks genes without training any classifier. It is the quickest way from thousands of genes to a few dozen.
#
# After this lesson you can:
#
# - compute the F-score, and say what it rewards and what it misses;
# - explain why the ten best genes are not the best ten genes;
# - use mRMR to avoid choosing the same information twice.

# %% tags=["parameters"]
seed = 0  # another number gives you other patients
n_genes = 10  # in a panel

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
rng = np.random.default_rng(seed)
srbct = gp.load("srbct")
sample_ids = srbct.y.groupby(srbct.y).sample(frac=0.9, random_state=seed).index
X = np.log2(srbct.X.loc[sample_ids])
y = (
    srbct.y[sample_ids]
    .map({"1": "Ewing", "2": "Burkitt", "3": "Neuro", "4": "Rhabdo"})
    .rename("Class")
)
y.value_counts().to_frame("Samples").T

# %% [markdown]
# SRBCT holds four childhood cancers that look alike under a microscope but need different treatments. You have been dealt nine tenths of its samples.
#
# ## What makes a gene good?

# %% mystnb={"figure": {"caption": "A poor, a middling and the best gene by F-score. What counts is the distance between the classes beside the scatter within them."}, "image": {"alt": "Three dot plots by class. The classes overlap fully in the first, and are far apart in the last."}}
f = pd.Series(gp.filters.f_score(X, y), X.columns).sort_values(ascending=False)
_, axes = plt.subplots(1, 3, figsize=(9, 3), layout="constrained")
for ax, gene in zip(axes, f.index[[2000, 200, 0]], strict=True):
    sns.stripplot(x=y, y=X[gene], hue=y, jitter=False, alpha=0.6, legend=False, ax=ax)
    ax.set(title=f"F = {f[gene]:.1f}", xlabel="", ylabel=f"Gene {gene} (log2)")
    ax.tick_params(axis="x", labelsize=9)
plt.show()

# %% [markdown]
# The **F-score** is that comparison as a number. With $C$ classes and $n$ samples, where class $c$ has $n_c$ samples with mean $m_c$, and all have mean $m$:
#
# $$F = \frac{\text{spread between classes}}{\text{spread within them}} = \frac{\sum_c n_c (m_c - m)^2 / (C - 1)}{\sum_c \sum_{i \in c} (x_i - m_c)^2 / (n - C)}.$$
#
# A gene that has nothing to do with the classes scores about 1.
#
# ### Exercise 1
#
# Write `f_by_hand(x, y)`, which computes F for one gene's column `x`, with `groupby`. For the best gene, it should give `f.iloc[0]`.


# %% tags=["solution"]
def f_by_hand(x, y):
    class_means = x.groupby(y).transform("mean")
    between_variance = ((class_means - x.mean()) ** 2).sum() / (y.nunique() - 1)
    within_variance = ((x - class_means) ** 2).sum() / (len(y) - y.nunique())
    return between_variance / within_variance


say(f"By hand {f_by_hand(X[f.index[0]], y):.3f}; by the package {f.iloc[0]:.3f}.")

# %% [markdown]
# ## What one gene at a time misses
#
# In this made-up **cohort**, or set of patients, the class depends on whether two genes agree.

# %% mystnb={"figure": {"caption": "Together the two genes separate the classes. Alone, each has the same mean in both."}, "image": {"alt": "Four clusters at the corners of a square, with opposite corners in the same class."}}
bits = rng.integers(2, size=(200, 2))
toy = pd.DataFrame(
    np.hstack([bits, np.zeros((200, 8))]) + rng.normal(0, 0.15, (200, 10))
).add_prefix("gene ")
toy_y = pd.Series(np.where(bits[:, 0] == bits[:, 1], "agree", "differ"), name="Class")
plt.figure(figsize=(5.5, 3.4), layout="constrained")
sns.move_legend(
    sns.scatterplot(toy, x="gene 0", y="gene 1", hue=toy_y),
    "upper left",
    bbox_to_anchor=(1, 1),
)
plt.show()

# %% [markdown]
# Other filters ask other questions. **Information gain** cuts a gene into low, middle and high, and asks how much that tells about the class.
# **ReliefF** takes the samples most like each sample, its neighbours, and rewards genes that differ from neighbours of another class but not from those of its own.
#
# ### Exercise 2
#
# Score the ten genes of `toy` against `toy_y` with `gp.filters.f_score`, `information_gain` and `relieff`. Which filter will find genes 0 and 1, and why?

# %% tags=["solution"]
say(
    "ReliefF, because neighbours are found with all the genes at once. Only it scores them far above the useless genes."
)
filters = gp.filters.f_score, gp.filters.information_gain, gp.filters.relieff
scores = pd.DataFrame(
    {score.__name__: score(toy, toy_y) for score in filters}, toy.columns
)
best_filter = "relieff"
pd.concat([scores[:2], scores[2:].max().to_frame("best of the others").T]).round(2)

# %% [markdown]
# ## Redundancy
#
# Genes work in teams, so the top genes often say the same thing. **mRMR**, for *minimum redundancy, maximum relevance*, builds the panel one gene at a time and avoids that.

# %% mystnb={"figure": {"caption": "Two panels, with a column for each sample. Red is high for that gene, and blue is low. Look for rows that repeat each other."}, "image": {"alt": "Two heat maps of genes by samples. Blocks of red show which class each gene marks."}}
panels = {
    "Top F-score": f.index[:n_genes],
    "mRMR": X.columns[gp.filters.mrmr(X, y, n_genes)],
}
Z = (X - X.mean()) / X.std()
_, axes = plt.subplots(2, figsize=(8, 5.6), layout="constrained")
for ax, (name, genes) in zip(axes, panels.items(), strict=True):
    sns.heatmap(
        Z[genes].T,
        cmap="vlag",
        vmin=-2.5,
        vmax=2.5,
        cbar_kws={"label": "z-score"},
        yticklabels=True,
        ax=ax,
    )
    class_centres = pd.Series(range(len(y))).groupby(y.to_numpy()).mean()
    ax.set_xticks(class_centres + 0.5, class_centres.index, rotation=0)
    ax.tick_params(axis="y", labelsize=8)
    ax.set(title=name)
plt.show()

# %% [markdown]
# With $I$ for the information that two things share, and $S$ for the genes chosen so far, mRMR next takes the gene $g$ with the highest
#
# $$I(g; \text{class}) - \frac{1}{|S|} \sum_{s \in S} I(g; s).$$
#
# ### Exercise 3
#
# For each panel, find the mean F-score of its genes, and the mean absolute correlation between two different ones (`X[genes].corr()`). What has mRMR traded for what?

# %% tags=["solution"]
upper_triangle = np.triu_indices(n_genes, 1)
say(
    "mRMR accepts weaker genes, in the hope that they repeat each other less. That need not classify better."
)
summary = pd.DataFrame(
    {
        name: {
            "Mean F-score": f[genes].mean(),
            "Mean correlation": X[genes].corr().abs().to_numpy()[upper_triangle].mean(),
        }
        for name, genes in panels.items()
    }
)
top_correlation, mrmr_correlation = summary.loc["Mean correlation"]
summary.round(2)

# %% [markdown]
# ### Exercise 4
#
# `padded` is `X` with five noisy copies of mRMR's first gene. Take six genes from it by `information_gain` alone, and six by `mrmr`,
# with `gp.filters.top_genes(name, padded, y, 6)`. How many of the six `twins` does each take?

# %%
top_gene = panels["mRMR"][0]
copies = {f"copy {i}": X[top_gene] + rng.normal(0, 0.01, len(X)) for i in range(5)}
padded, twins = X.assign(**copies), {top_gene, *copies}

# %% tags=["solution"]
twins_by_gain, twins_by_mrmr = (
    padded.columns[gp.filters.top_genes(name, padded, y, 6)].isin(twins).sum()
    for name in ("information_gain", "mrmr")
)
say(
    f"Information gain takes {twins_by_gain} of the twins, and mRMR {twins_by_mrmr}. Six copies of one gene tell no more than one does."
)

# %% [markdown]
# ## To remember
#
# Filters are fast because they never ask the real question: how well does this *set* of genes classify? The next lesson asks it.
