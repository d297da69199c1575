# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 3: scoring a panel
#
# To compare panels, we train a classifier on each and count its mistakes on samples that it has not seen.
#
# After this lesson you can:
#
# - describe how a linear SVM and k nearest neighbours decide;
# - write cross-validation yourself;
# - say when accuracy misleads, and what to report instead.

# %% tags=["parameters"]
seed = 0  # another number gives you other genes and other folds
n_neighbors = 5  # the voters of kNN

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
rng = np.random.default_rng(seed)
colon = gp.load("colon")
log_X = np.log2(colon.X.to_numpy())
Z, y = (log_X - log_X.mean(axis=0)) / log_X.std(axis=0), colon.y.to_numpy(str)
good = gp.filters.top_genes("f_score", Z, y, 30)
panel = rng.choice(good, 2, replace=False)  # your two genes, as column indices

# %% [markdown]
# ## Two classifiers

# %% mystnb={"figure": {"caption": "Where each classifier draws the boundary between tumour and normal, for your two genes."}, "image": {"alt": "Two scatter plots of the same samples. The SVM's boundary is a straight line; kNN's is ragged."}}
models = {"Linear SVM": SVC(kernel="linear"), "kNN": KNeighborsClassifier(n_neighbors)}
_, axes = plt.subplots(1, 2, figsize=(8, 3.6), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    model.fit(Z[:, panel], y)
    DecisionBoundaryDisplay.from_estimator(
        model,
        Z[:, panel],
        response_method="predict",
        cmap="Greys",
        alpha=0.15,
        eps=0.3,
        ax=ax,
    )
    sns.scatterplot(
        x=Z[:, panel[0]], y=Z[:, panel[1]], hue=y, style=y, legend=ax is axes[1], ax=ax
    )
    ax.set(
        title=name, xlabel=colon.X.columns[panel[0]], ylabel=colon.X.columns[panel[1]]
    )
sns.move_legend(axes[1], "upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# **k nearest neighbours** (kNN) finds the $k$ training samples closest to a new one, and lets them vote.
#
# A linear **support vector machine** (SVM) draws the straight boundary $w \cdot x + b = 0$ that has the widest empty street along it, and pays a fine for each sample
# inside the street or on the wrong side of it. With the classes coded as $y_i = \pm 1$, it minimises
#
# $$\frac{w \cdot w}{2} + C \sum_i \max(0,\; 1 - y_i (w \cdot x_i + b)).$$
#
# The first term widens the street, and $C$ sets the fine. Only the fined samples, and those on the street's edges, matter; they are the *support vectors*.
#
# ### Exercise 1
#
# Train kNN with one neighbour on two *random* genes, and score it on the same samples. What will you get?

# %% tags=["solution"]
X_random = Z[:, rng.choice(Z.shape[1], 2, replace=False)]
apparent = KNeighborsClassifier(1).fit(X_random, y).score(X_random, y)
say(
    f"An apparent accuracy of {apparent:.0%}, since each sample's nearest neighbour is itself."
)

# %% [markdown]
# ## Cross-validation
#
# We need unseen samples, but have too few to spare any. So they take turns.

# %% mystnb={"figure": {"caption": "Five-fold cross-validation. In each row, a model trains on the pale samples and predicts the dark ones."}, "image": {"alt": "A grid of five rows by 62 samples, in which each column has exactly one dark cell."}}
splits = list(gp.DealtFolds(5, seed).split(Z, y))
test_masks = [np.isin(range(len(y)), test) for _, test in splits]
plt.figure(figsize=(8, 1.9), layout="constrained")
sns.heatmap(
    test_masks,
    cmap=["0.9", "C0"],
    cbar=False,
    linewidths=1,
    xticklabels=10,
    yticklabels=range(1, 6),
).set(xlabel="Sample", ylabel="Fold")
plt.show()

# %% [markdown]
# Each part is a **fold**. These are *stratified*: each has the same mix of classes. With as many folds as samples, it is called **leave-one-out**.
#
# ### Exercise 2
#
# Write `leave_one_out(genes)`, a loop that returns the linear SVM's accuracy on those columns of `Z`. For your panel, it should match `gp.SVMEvaluator(Z, y).accuracy([panel])`.


# %% tags=["solution"]
def leave_one_out(genes):
    table, is_correct = Z[:, genes], []
    for test_index in range(len(y)):
        train = np.arange(len(y)) != test_index
        svm = SVC(kernel="linear").fit(table[train], y[train])
        is_correct.append(svm.predict(table[[test_index]])[0] == y[test_index])
    return np.mean(is_correct)


say(
    f"The loop gives an apparent accuracy of {leave_one_out(panel):.1%}, and the evaluator {gp.SVMEvaluator(Z, y).accuracy([panel])[0]:.1%}."
)

# %% [markdown]
# An **evaluator** gives the same answer as that loop, but is quick enough to score thousands of panels.

# %% mystnb={"figure": {"caption": "Leave-one-out accuracy of 1,000 panels of five genes, drawn from all genes or from the 30 best by F-score."}, "image": {"alt": "Two histograms. Random panels peak near 65% with a tail to the right; panels of good genes lie well above them."}}
evaluator = gp.SVMEvaluator(Z, y)
pools = {"Any genes": np.arange(Z.shape[1]), "Good genes": good}
scores = pd.DataFrame(
    {
        name: evaluator.accuracy(
            [rng.choice(pool, 5, replace=False) for _ in range(1000)]
        )
        for name, pool in pools.items()
    }
)
plt.figure(figsize=(7, 3), layout="constrained")
bin_edges = 100 * (np.arange(25, 63) + 0.5) / len(y)
sns.histplot(100 * scores, bins=bin_edges, element="step").set(
    xlabel="Apparent accuracy (%)", ylabel="Panels"
)
plt.show()

# %%
(100 * scores).describe().loc[["min", "50%", "max"]].round(1)

# %% [markdown]
# We still call these *apparent*: the good genes were picked with all the samples, and so is any panel that we now pick for its score. Lesson 6 shows how much that matters.
#
# ## Accuracy is not enough
#
# ### Exercise 3
#
# Why do random panels score well above 50%? Work out what a classifier gets for always saying "Tumor". Then compute its **balanced accuracy**: the share
# of each class that it gets right, averaged over the classes.

# %% tags=["solution"]
y_pred = np.full(len(y), "Tumor")
lazy_accuracy = np.mean(y_pred == y)
lazy_balanced = np.mean([np.mean(y_pred[y == c] == c) for c in np.unique(y)])
say(
    f"It gets {lazy_accuracy:.1%} right and is useless. Its balanced accuracy, {lazy_balanced:.0%}, says so."
)

# %% [markdown]
# A **confusion matrix** sets each prediction, or *call*, against the truth. Missing a tumour and alarming a healthy person are not equally bad.

# %%
pd.crosstab(y, evaluator.predict([panel])[0], rownames=["Truth"], colnames=["Call"])

# %% [markdown]
# ### Exercise 4
#
# Score your panel with `gp.KNNEvaluator(Z, y, n_neighbors, cv=gp.DealtFolds(5, s))` for each `s` in `range(30)`. How much does the score move when only the folds change?
# Would you believe a paper whose method beats another by one point?

# %% tags=["solution"]
accuracies = [
    gp.KNNEvaluator(Z, y, n_neighbors, cv=gp.DealtFolds(5, s)).accuracy([panel])[0]
    for s in range(30)
]
lowest, highest = min(accuracies), max(accuracies)
say(
    f"The apparent accuracy runs from {lowest:.1%} to {highest:.1%}. A single sample is worth {100 / len(y):.1f} points here, so one point is no evidence."
)

# %% [markdown]
# ## To remember
#
# Score on samples that the classifier has not seen, compare with always naming the larger class, and expect the score to wobble by several points.
