# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 1: many genes, few patients
#
# Every cell of a body holds the same genes, but uses them to different degrees. A gene's **expression** is how much it is in use,
# measured by the amount of RNA, the working copies that the cell makes of it. Tumours use genes differently from healthy tissue, so expression could tell them apart.
#
# After this lesson you can:
#
# - read an expression table, and say what a row, a column and a label are;
# - explain why we take logarithms and z-scores;
# - show that, among thousands of genes, some look good by luck alone.

# %% tags=["parameters"]
seed = 0  # another number gives you other genes and other shuffles

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.svm import SVC

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
rng = np.random.default_rng(seed)
colon = gp.load("colon")
colon

# %% [markdown]
# ## The table
#
# These are biopsies of the colon, measured on a **microarray**: a chip with a spot for each gene, which glows more the more RNA it catches.
# `X` has a row for each **sample** and a column for each gene. `y` holds each sample's **class**, the thing that we want to predict.

# %%
X, y = colon.X, colon.y
X.iloc[:5, :4].round().assign(label=y)

# %% mystnb={"figure": {"caption": "Most values are small and a few are huge. Their logarithms are nearly symmetric."}, "image": {"alt": "Two histograms. The raw values pile up at the left with a long tail; the logarithms form a bell."}}
logged = np.log2(X)
_, (raw_ax, log_ax) = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
raw_ax.hist(X.to_numpy().ravel(), bins=60)
log_ax.hist(logged.to_numpy().ravel(), bins=60)
raw_ax.set(xlabel="Brightness", ylabel="Values")
log_ax.set(xlabel="log2 of brightness")
plt.show()

# %% [markdown]
# Expression changes by factors, so a doubling should count the same for a dim gene as for a bright one. After `log2`, a doubling is a step of 1.
#
# Genes also differ in how bright and how variable they are. A **z-score** removes both: subtract the gene's mean $m$, and divide by its standard
# deviation $s$, so that $z = (x - m) / s$.

# %%
Z = (logged - logged.mean()) / logged.std()

# %% [markdown]
# ### Exercise 1
#
# Sort the samples by the mean of their logged values. How many times brighter is the brightest chip than the dimmest? Is that likely to be biology?

# %% tags=["solution"]
sample_means = logged.mean(axis=1).sort_values()
times_brighter = 2 ** (sample_means.iloc[-1] - sample_means.iloc[0])
say(
    f"About {times_brighter:.0f} times. Thousands of genes do not all rise together; more likely, "
    "more RNA went onto that chip. Real data carry such technical effects."
)

# %% [markdown]
# ## One gene at a time
#
# A gene is useful if its values differ between the classes. We measure that by the gap between the two class means, in z-scores.


# %% mystnb={"figure": {"caption": "Three genes drawn at random, and the three with the widest gaps. Each dot is a sample."}, "image": {"alt": "Dot plots of six genes by class. In the first three the classes overlap; in the last three they are mostly apart."}}
def gaps(labels):
    return (Z[labels == "Tumor"].mean() - Z[labels == "Normal"].mean()).abs()


plotted_genes = [*rng.choice(Z.columns, 3, replace=False), *gaps(y).nlargest(3).index]
long_df = (
    Z[list(dict.fromkeys(plotted_genes))]
    .assign(Class=y)
    .melt("Class", var_name="Gene", value_name="z-score")
)
plt.figure(figsize=(8, 3.2), layout="constrained")
ax = sns.stripplot(
    long_df, x="Gene", y="z-score", hue="Class", dodge=True, jitter=False
)
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1))
plt.show()

# %% [markdown]
# No single gene is perfect. A **panel** is a small set of genes used together, and a small one makes a cheap test. Finding it is **gene selection**.
#
# ### Exercise 2
#
# Plot the two best genes against each other, coloured by class. Can a straight line separate the classes?
# Fit one to their z-scores with `line = SVC(kernel="linear").fit(two_columns, y)`, and count the samples that `line.predict` misplaces.

# %% tags=["solution"] mystnb={"figure": {"caption": "Two good genes still leave some samples on the wrong side."}, "image": {"alt": "A scatter plot in which tumour and normal samples form two overlapping clouds."}}
gene_1, gene_2 = gaps(y).nlargest(2).index
line = SVC(kernel="linear").fit(Z[[gene_1, gene_2]], y)
n_misplaced = (line.predict(Z[[gene_1, gene_2]]) != y).sum()
ax = sns.scatterplot(Z.assign(Class=y), x=gene_1, y=gene_2, hue="Class")
ax.set(title=f"Not quite: the line misplaces {n_misplaced} samples")
plt.show()

# %% [markdown]
# ## Luck
#
# Now shuffle the labels, so that no gene can have anything to do with them, and measure the gaps again.

# %% mystnb={"figure": {"caption": "With shuffled labels the gaps shrink, but the luckiest of 2,000 genes still has a wide one."}, "image": {"alt": "Two overlaid histograms of gaps. Both fall from zero; the one for true labels has the longer tail."}}
shuffled = pd.Series(rng.permutation(y))
differences = pd.DataFrame({"True labels": gaps(y), "Shuffled labels": gaps(shuffled)})
plt.figure(figsize=(7, 3), layout="constrained")
sns.histplot(differences, element="step", bins=40).set(
    xlabel="Gap between the class means (z-scores)", ylabel="Genes"
)
plt.show()

# %%
differences.max().round(2).to_frame("Widest gap")

# %% [markdown]
# ### Exercise 3
#
# Here are 50 more shuffles. Keep the widest gap of each. How many real genes beat 95% of those lucky winners? (`np.quantile` finds that bar.)

# %%
shuffles = [pd.Series(rng.permutation(y)) for _ in range(50)]

# %% tags=["solution"]
null_maxima = [gaps(labels).max() for labels in shuffles]
threshold = np.quantile(null_maxima, 0.95)
n_above_luck = (gaps(y) > threshold).sum()
say(
    f"Luck rarely passes {threshold:.2f}, and {n_above_luck} real genes do. So there is a signal, but a gene must clear a high bar to show it."
)

# %% [markdown]
# ## With enough genes, anything can be fitted
#
# One gene can part two samples, and two genes can almost always part three, however they are labelled. Each further gene gives the boundary one more way to turn.
# Here a **classifier**, a program that learns a boundary from labelled samples, is trained on random genes and *shuffled* labels.
# (`SVC` draws a flat boundary; lesson 3 explains it.)


# %% mystnb={"figure": {"caption": "Given enough random genes, a flat boundary fits meaningless labels perfectly."}, "image": {"alt": "A curve of training accuracy that rises with the number of genes and reaches 100% before 60."}}
def score_random_genes(n_genes, labels):
    X_subset = Z[rng.choice(Z.columns, n_genes, replace=False)]
    return SVC(kernel="linear", C=10).fit(X_subset, labels).score(X_subset, labels)


accuracies = pd.Series(
    {n: 100 * score_random_genes(n, shuffled) for n in (1, 5, 10, 20, 30, 40, 60, 100)}
)
accuracies.plot(
    marker="o", figsize=(7, 3), xlabel="Random genes", ylabel="Apparent accuracy (%)"
)
plt.show()

# %% tags=["hide-cell"]
accuracies.round().to_frame("Apparent accuracy (%)").T

# %% [markdown]
# This is **overfitting**. An accuracy measured on the samples that built the model is called **apparent**, and with more genes than samples it proves nothing.
# One measured on samples that took no part is **held out**.
#
# ### Exercise 4
#
# Train `SVC(kernel="linear")` on the first 40 rows of `Z`, with all 2,000 genes, and test it on the other 22. Do it for the true labels and for `shuffled`. Predict all four accuracies first.

# %% tags=["solution"]
test_scores = []
for name, labels in ("True", y), ("Shuffled", shuffled):
    model = SVC(kernel="linear").fit(Z[:40], labels[:40])
    test_scores.append(model.score(Z[40:], labels[40:]))
    say(
        f"{name} labels: {model.score(Z[:40], labels[:40]):.0%} apparent, {test_scores[-1]:.0%} on the other samples."
    )
held_out_true, held_out_shuffled = test_scores
say(
    "The apparent figures cannot tell sense from nonsense. Only samples that were **held out** can."
)

# %% [markdown]
# ## To remember
#
# An expression table has far more genes than samples. Some genes will always look good by luck, and a model can always fit its own training data.
