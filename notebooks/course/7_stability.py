# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 7: why every run names other genes
#
# Two laboratories study the same cancer and publish panels with hardly a gene in common. Both panels work. Neither laboratory is wrong.
#
# After this lesson you can:
#
# - name the two sources of instability;
# - measure stability, and read a gene's selection frequency;
# - say which panel to publish, and with which accuracy.

# %% tags=["parameters"]
seed = 0  # another number gives you other runs
n_genes = 5  # in a panel
n_runs = 15

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import listed, say, use_style

use_style()
colon = gp.load("colon")
X, y = colon.X, colon.y

# %% [markdown]
# ## Two kinds of luck
#
# First we keep the samples and change only the search's random numbers. Then we take a method that has no such luck, and leave out a different fifth of the samples each time.

# %% mystnb={"figure": {"caption": "The genes chosen in each run. A stable method would give a few solid columns."}, "image": {"alt": "Two grids of runs by genes. The search's marks are spread over many genes; PanelSelector's form a few columns and a scattered tail."}}
searched = [
    gp.FNRO(n_genes, random_state=1000 * seed + run).fit(X, y).get_feature_names_out()
    for run in range(n_runs)
]
subsets = [
    y.groupby(y).sample(frac=0.8, random_state=1000 * seed + run).index
    for run in range(n_runs)
]
resampled = [
    gp.PanelSelector(n_genes).fit(X.loc[rows], y[rows]).get_feature_names_out()
    for rows in subsets
]


def chosen(panels):
    """Return a runs-by-genes indicator table, with the most frequent gene first."""
    table = pd.DataFrame([dict.fromkeys(panel, 1) for panel in panels]).fillna(0)
    return table[table.sum().sort_values(ascending=False, kind="stable").index]


tables = {
    "F-NRO: same samples, other seeds": chosen(searched),
    "PanelSelector: other samples": chosen(resampled),
}
_, axes = plt.subplots(2, figsize=(8, 4.6), sharex=True, layout="constrained")
for ax, (title, table) in zip(axes, tables.items(), strict=True):
    ax.plot(*np.argwhere(table.to_numpy()).T[::-1] + 1, "s", ms=5)
    ax.set(title=title, ylabel="Run")
axes[1].set(xlabel="Gene, from the most often chosen")
plt.show()

# %%
pd.DataFrame(
    {
        title: {
            "Different genes": table.shape[1],
            "Runs with the commonest": int(table.sum().max()),
        }
        for title, table in tables.items()
    }
).T

# %% [markdown]
# The first kind can be designed away. The second cannot: your samples are one draw from many possible ones.
#
# We treat Colon's samples as independent, since the file does not say whose they are. If one patient gave several, pass the patients as
# `groups` to `gp.assess`, so that no one is both learned and tested. Lesson 10 shows why.
#
# ## Measuring it
#
# If a gene is chosen in a share $f$ of the runs, $f(1 - f)$ is zero when it is chosen always or never, and largest when it is a toss-up. Nogueira's **stability** adds that up over all $p$ genes,
# for $M$ panels of size $k$, and compares it with panels drawn at random:
#
# $$\text{stability} = 1 - \frac{\frac{M}{M - 1} \sum_g f_g (1 - f_g)}{k\,(1 - k / p)}.$$
#
# It is 1 for identical panels, and about 0 for random ones.
#
# ### Exercise 1
#
# Write `stability(table, p)`, for a table that `chosen` made, and compute it for both `tables`. Try it on the panels {a, b}, {a, c} and {a, d} from 10 genes, which you can also do by hand.


# %% tags=["solution"]
def stability(table, p):
    f, m, k = table.mean(), len(table), table.sum(axis=1).mean()
    return 1 - m / (m - 1) * (f * (1 - f)).sum() / (k * (1 - k / p))


say(
    f"The three panels give {stability(chosen(['ab', 'ac', 'ad']), 10):.3f}; by hand, 1 − 1 / 1.6."
)
for title, table in tables.items():
    say(f"{title}: {stability(table, X.shape[1]):.2f}.")

# %% [markdown]
# ## Why it happens
#
# Genes work in teams, so a good gene usually has look-alikes that carry much of the same information. Exercise 2 tests whether others can take its place.

# %% mystnb={"figure": {"caption": "The gene chosen most often, against the gene most like it."}, "image": {"alt": "A scatter plot of samples that lie close to a diagonal line, with the classes towards opposite ends."}}
log_X = np.log2(X)
top_gene = chosen(resampled).columns[0]
correlations = log_X.corrwith(log_X[top_gene]).drop(top_gene)
plt.figure(figsize=(5, 3.4), layout="constrained")
ax = sns.scatterplot(log_X, x=top_gene, y=correlations.idxmax(), hue=y, style=y)
ax.set(title=f"log2 values; correlation {correlations.max():.2f}")
plt.show()

# %% [markdown]
# ### Exercise 2
#
# Are the chosen genes special? Fit `gp.PanelSelector(n_genes)`, delete its genes from the table, and `gp.assess` what remains. Do it three times over, and list the three balanced accuracies.
# (Pass `random_state=seed`, and `n_permutations=0` to save time.)

# %% tags=["solution"]
X_reduced, without_them = X, []
for _ in range(3):
    method = gp.PanelSelector(n_genes).fit(X_reduced, y)
    X_reduced = X_reduced.drop(columns=method.get_feature_names_out())
    result = gp.assess(method, X_reduced, y, random_state=seed, n_permutations=0)
    without_them.append(result.balanced_accuracy)
    say(f"Without {X.shape[1] - X_reduced.shape[1]} genes: {without_them[-1]:.0%}.")
say(
    "Compare the figure for all the genes, below: much of the accuracy survives. A panel is *a* set of genes that works, not *the* genes of the disease."
)

# %% [markdown]
# ## Which panel to publish
#
# `assess` made a panel in every fold, but they were only there to test the method. Publish the one that the same method chooses from **all** the samples. Give the method's
# held-out accuracy with it, and each gene's frequency over the folds.

# %%
model = gp.PanelSelector(n_genes).fit(X, y)
found = gp.assess(model, X, y, random_state=seed)
low, high = found.interval
say(
    f"Held-out balanced accuracy {found.balanced_accuracy:.0%} (95% interval {low:.0%} to {high:.0%}), p = {found.p_value:.2f}, stability {found.stability:.2f}."
)
(
    100 * found.gene_frequency.reindex(model.get_feature_names_out(), fill_value=0)
).round().astype(int).to_frame("Folds that chose it (%)")

# %% [markdown]
# ### Exercise 3
#
# Why not publish the panel of the best fold, with that fold's accuracy? Find the best and the worst fold's accuracy, from each sample's
# held-out call and its fold. Both tables have a column for each repeat.

# %%
pd.concat({"calls": found.calls, "folds": found.folds}, axis=1).head(3)

# %% tags=["solution"]
fold_scores = pd.concat(
    [
        (found.calls[repeat] == y).groupby(found.folds[repeat]).mean()
        for repeat in found.calls
    ]
)
worst_fold, best_fold = fold_scores.min(), fold_scores.max()
say(
    f"They run from {worst_fold:.0%} to {best_fold:.0%}, on about {len(y) // 5} samples each. The best fold mostly had easy samples. "
    "Picking it for its score is lesson 6's mistake again, and its panel saw fewer patients too."
)

# %% [markdown]
# ### Exercise 4
#
# Stability can be checked where the truth is known. With `random_state=seed`, assess `gp.PanelSelector(5)` on `gp.simulate([n, n], effect=1, random_state=seed)`, for n = 15 and n = 100.
# Its true markers are B1 to B5. How many of them are in `gene_frequency.head(5)`?

# %% tags=["solution"]
n_true = []
for n in (15, 100):
    cohort = gp.simulate([n, n], effect=1, random_state=seed)
    result = gp.assess(
        gp.PanelSelector(5),
        cohort.X,
        cohort.y,
        random_state=seed,
        n_permutations=0,
        baselines=False,
    )
    top_rates = result.gene_frequency.head(5)
    n_true.append(top_rates.index.str.startswith("B").sum())
    gene_list = listed(f"{gene} ({rate:.0%})" for gene, rate in top_rates.items())
    say(f"{2 * n} patients: stability {result.stability:.2f}; {gene_list}.")
true_in_small, true_in_large = n_true
say(
    "The folds share most of their patients, so in a small cohort a lucky gene can be frequent too. Frequency is not proof."
)

# %% [markdown]
# ## To remember
#
# Accuracy can be stable while the genes are not. Publish one panel, from all the samples, and say how often each of its genes comes back.
