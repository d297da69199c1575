# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 6: a perfect signature from pure noise
#
# Today you discover a **signature**, another word for a panel, that diagnoses a disease almost without error, confirmed by cross-validation. The data are random numbers.
#
# After this lesson you can:
#
# - spot selection bias, even where cross-validation was used;
# - repair it, by choosing genes inside each fold;
# - test a result against shuffled labels.

# %% tags=["parameters"]
seed = 0  # another number gives you other noise
n_genes = 8  # at most

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
noise = gp.simulate([20, 20], effect=0, n_genes=5000, random_state=seed)
X, y = noise.X, noise.y
noise

# %% [markdown]
# ## The discovery
#
# We follow the usual recipe: filter, search, and score each panel by leave-one-out.

# %% mystnb={"figure": {"caption": "The signature, with class A on the left and B on the right. The pattern looks real."}, "image": {"alt": "A heat map of a few genes by forty samples, in which most rows are redder in one half than in the other."}}
model = gp.SmallestPanel(n_genes, pool_size=200, budget=20_000, random_state=seed).fit(
    X, y
)
signature = model.get_feature_names_out()
plt.figure(figsize=(8, 2.6), layout="constrained")
ax = sns.heatmap(
    X[signature].T,
    cmap="vlag",
    vmin=-2,
    vmax=2,
    cbar_kws={"label": "Expression"},
    yticklabels=True,
)
ax.set_xticks([10, 30], ["Class A", "Class B"], rotation=0)
ax.tick_params(axis="y", rotation=0)
ax.axvline(20, color="black")
plt.show()

# %%
say(
    f"With {len(signature)} genes, the apparent leave-one-out accuracy is **{model.apparent_accuracy_:.0%}**."
)

# %% [markdown]
# ### Exercise 1
#
# Draw 1,000 new patients with `gp.simulate([500, 500], n_genes=5000, random_state=seed + 1)`. Predict the model's `score` on them before you run it.

# %% tags=["solution"]
new = gp.simulate([500, 500], n_genes=5000, random_state=seed + 1)
on_new_patients = model.score(new.X, new.y)
say(f"{on_new_patients:.0%}: a coin toss.")

# %% [markdown]
# ## What went wrong
#
# Leave-one-out hid each sample from the *classifier*. It did not hide it from the *choice of genes*, which is where nearly all the fitting happened.

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Who sees the test samples. On the left they help to choose the genes, and so are not new when they are scored."}, "image": {"alt": "Two diagrams of three steps. On the left the test samples take part in choosing genes and in scoring; on the right only in scoring."}}
_, axes = plt.subplots(1, 2, figsize=(8, 2.3), sharey=True, layout="constrained")
steps = ["1. Choose genes", "2. Train", "3. Score"]
for ax, leak, title in zip(axes, (2, 0), ("The mistake", "The repair"), strict=True):
    usage = pd.DataFrame(
        [[1, leak], [1, 0], [0, 1]], steps, ["Training samples", "Test samples"]
    )
    annotations = usage.replace({0: "", 1: "used", 2: "leak"})
    sns.heatmap(
        usage,
        annot=annotations,
        fmt="",
        cmap=["0.93", "C0", "C3"],
        vmin=0,
        vmax=2,
        cbar=False,
        linewidths=3,
        ax=ax,
    )
    ax.set(title=title)
    ax.tick_params(length=0, rotation=0)
plt.show()

# %% [markdown]
# This is **selection bias**. If one useless panel has a chance $q$ of looking perfect, then the chance that one of $m$ independent panels does is
#
# $$1 - (1 - q)^m,$$
#
# which nears 1 however small $q$ is. A better optimiser only acts like a larger $m$.
#
# ### Exercise 2
#
# Repair it. For each split of `gp.DealtFolds(5, seed).split(X, y)`, fit `gp.RankedPanel(n_genes)`, which takes the top genes by F-score, on the training rows, and score it on the test rows.
# Then make the mistake on purpose: pick the genes once from all the samples, and run the same loop on those columns.
# Forty samples are few, so do both for each of these ten `tables` of noise, in place of `X`, and average.

# %%
tables = [
    gp.simulate([20, 20], n_genes=2000, random_state=100 * seed + index).X
    for index in range(10)
]


# %% tags=["solution"]
def cross_validate(table):
    scores = []
    for train, test in gp.DealtFolds(5, seed).split(table, y):
        fold_model = gp.RankedPanel(n_genes).fit(table.iloc[train], y[train])
        scores.append(fold_model.score(table.iloc[test], y[test]))
    return np.mean(scores)


nested_scores, leaked_scores = [], []
for table in tables:
    selected_genes = gp.RankedPanel(n_genes).fit(table, y).get_feature_names_out()
    nested_scores.append(cross_validate(table))
    leaked_scores.append(cross_validate(table[selected_genes]))
chosen_inside, chosen_first = np.mean(nested_scores), np.mean(leaked_scores)
say(f"Genes chosen inside each fold: {chosen_inside:.0%} held out.")
say(f"Genes chosen first: {chosen_first:.0%} apparent. No search is needed for that.")

# %% [markdown]
# ## The repair, ready made
#
# `gp.assess` runs that loop several times over, for any method. We give it `PanelSelector`, which looks for the genes that best
# separate the classes together. `assess` also shuffles the labels and runs the whole method again, to see what luck alone achieves. The **p-value** is
# the share of shuffles that do as well as the true labels, which count as one more try: 0 of 99 gives 0.01. Once ten shuffles have done as well it stops, and p is 10 over the number made. The true labels get a single cross-validation for this, just as each shuffle does. Here it is on our noise, and on the real Colon data.

# %% mystnb={"figure": {"caption": "Held-out accuracy with the true labels (the line), among the same with shuffled labels (the bars). Shuffling stops early when the answer is plain."}, "image": {"alt": "Two histograms centred on 50%. For Colon the line lies to the right of every bar."}}
colon = gp.load("colon")
found = {
    name: gp.assess(gp.PanelSelector(n_genes), d.X, d.y, random_state=seed)
    for name, d in {"Noise": noise, "Colon": colon}.items()
}
_, axes = plt.subplots(1, 2, figsize=(8, 2.8), sharex=True, layout="constrained")
for ax, (name, result) in zip(axes, found.items(), strict=True):
    ax.hist(100 * np.array(result.shuffled_scores), bins=range(20, 101, 5), color="0.7")
    ax.axvline(100 * result.observed_score, color="C3", lw=3)
    ax.set(
        title=f"{name}: p = {result.p_value:.2f}",
        xlabel="Held-out balanced accuracy (%)",
        ylabel="Shuffles",
    )
plt.show()

# %%
found["Noise"]

# %% [markdown]
# The held-out accuracy printed here averages five cross-validations. The line in the plot is a single one, so the two can differ widely. The **95% interval** is the range in which the accuracy on new patients
# plausibly lies. **Recall** is the share of one class that is called rightly, and stability is lesson 7.
#
# One cohort of noise in twenty will still give p ≤ 0.05. That is what the number means.
#
# ### Exercise 3
#
# A colleague sends you "the 20 most interesting genes", which they picked by F-score from all the samples. You run `gp.assess` on that table, correctly, with the method and `random_state` above. What `balanced_accuracy` does it report?

# %% tags=["solution"]
X_filtered = X.iloc[:, gp.filters.top_genes("f_score", X, y, 20)]
leaked_result = gp.assess(gp.PanelSelector(n_genes), X_filtered, y, random_state=seed)
reported = leaked_result.balanced_accuracy
say(
    f"It reports {reported:.0%} with p = {leaked_result.p_value:.2f}, on noise. That figure is only apparent: the leak came before the folds. Ask for the whole table."
)

# %% [markdown]
# ### Exercise 4
#
# Does more data cure the mistake? Compute the `apparent_accuracy_` of `gp.PanelSelector(n_genes)` on `gp.simulate([n, n], n_genes=5000, random_state=seed)`, for n = 10, 40 and 160.

# %% tags=["solution"]
apparent = []
for n in (10, 40, 160):
    cohort = gp.simulate([n, n], n_genes=5000, random_state=seed)
    selector = gp.PanelSelector(n_genes).fit(cohort.X, cohort.y)
    apparent.append(selector.apparent_accuracy_)
    say(f"{2 * n} patients: {apparent[-1]:.0%} apparent.")
say("It shrinks slowly, and the truth is 50% throughout.")

# %% [markdown]
# ## To remember
#
# Every step that looks at the labels belongs inside the folds. To check any pipeline, feed it shuffled labels: it should find nothing.
