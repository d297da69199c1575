# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 9: counting reads
#
# Microarrays have given way to **RNA-seq**. A sequencer reads short pieces of a sample's RNA, drawn at random, and we count the **reads** that came from each gene.
# A count is not a brightness: it is the result of an opinion poll.
#
# After this lesson you can:
#
# - turn counts into log-CPM, and say why;
# - explain why faint genes are noisy, and why one gene can move all the others;
# - show that depth alone can pass for a disease.

# %% tags=["parameters"]
seed = 0  # another number gives you other patients
n_genes = 5  # in a panel

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## A sequencer in three lines
#
# We make the data, so that we know the truth. `rna` is what the samples hold: some genes are thousands of times more abundant than others, and *none* differs between the classes A and B.
# A sample's **depth** is its total of reads, which the laboratory decides, and the patient does not.


# %%
def simulate_reads(rna, depths):
    fractions = rna.div(rna.sum(axis=1), axis=0)
    reads = rng.poisson(fractions.mul(depths, axis=0))
    return pd.DataFrame(reads, columns=rna.columns)


cohort = gp.simulate([30, 30], n_genes=1000, random_state=seed)
rna, y = rng.lognormal(0, 2, 1000) * 2 ** (cohort.X / 4), cohort.y
depths = rng.uniform(20_000, 200_000, len(y))
counts = simulate_reads(rna, depths)
counts.iloc[:3, :8].assign(depth=counts.sum(axis=1))

# %% mystnb={"figure": {"caption": "One abundant gene. Its count mostly tells how deeply the sample was sequenced. Its share of the reads does not."}, "image": {"alt": "Two scatter plots against depth. The counts rise along a line; the shares form a level band."}}
gene, totals = counts.sum().nlargest(20).index[-1], counts.sum(axis=1)
_, (ax_1, ax_2) = plt.subplots(1, 2, figsize=(8, 2.8), layout="constrained")
ax_1.plot(totals / 1000, counts[gene], "o")
ax_2.plot(totals / 1000, 100 * counts[gene] / totals, "o")
ax_1.set(xlabel="Depth (thousands of reads)", ylabel=f"Reads of {gene}", ylim=0)
ax_2.set(xlabel="Depth (thousands of reads)", ylabel="Share of the reads (%)", ylim=0)
plt.show()

# %% [markdown]
# So we compare shares, as **counts per million** (CPM). As in lesson 1 we then take logarithms, adding 1 because many counts are 0:
#
# $$\text{log-CPM} = \log_2 \left( 10^6 \times \frac{\text{count}}{\text{depth}} + 1 \right).$$
#
# ### Exercise 1
#
# Write `log_cpm(table)`, for a table like `counts`. Does `gene` still follow the depth?


# %% tags=["solution"]
def log_cpm(table):
    return np.log2(1e6 * table.div(table.sum(axis=1), axis=0) + 1)


say(
    f"Its correlation with the depth falls from {counts[gene].corr(totals):.2f} to {log_cpm(counts)[gene].corr(totals):.2f}."
)

# %% [markdown]
# ## Faint genes
#
# A poll that expects $m$ answers of one kind gets $m \pm \sqrt{m}$. That is 1% of 10,000, but half of 4. Here we sequence the very same RNA again.

# %% mystnb={"figure": {"caption": "One sample, sequenced twice. Each dot is a gene. Abundant genes agree, and faint ones can differ severalfold."}, "image": {"alt": "A scatter plot on logarithmic axes that is a thin diagonal line at the top right, and fans out at the bottom left."}}
again = simulate_reads(rna, depths)
_, ax = plt.subplots(figsize=(5, 3.6), layout="constrained")
ax.loglog(counts.iloc[0] + 1, again.iloc[0] + 1, "o", ms=3, alpha=0.4)
ax.set(xlabel="Reads + 1, the first time", ylabel="Reads + 1, the second time")
plt.show()

# %% [markdown]
# ### Exercise 2
#
# Call a gene *faint* if its mean in `counts` is below 5, and *bright* if it is above 100. For each kind, in what share of all its values does `count + 1` at least double, or at least halve, from `counts` to `again`?

# %% tags=["solution"]
ratio = (again + 1) / (counts + 1)
twofold_rates = ((ratio >= 2) | (ratio <= 0.5)).mean()
faint_share = twofold_rates[counts.mean() < 5].mean()
bright_share = twofold_rates[counts.mean() > 100].mean()
say(
    f"{faint_share:.1%} for the faint genes, and {bright_share:.1%} for the bright, although the RNA is the same. That is why `gp.LogCPM` drops the faintest genes."
)

# %% [markdown]
# ## Shares must add up
#
# Suppose that class B's biopsies hold more blood, and so a flood of haemoglobin RNA. No other gene changes.

# %% mystnb={"figure": {"caption": "Each gene's mean share in class B, over that in class A. With the flood, nearly every gene seems to fall."}, "image": {"alt": "Two narrow histograms of ratios. One is centred on 1, and the other well below it."}}
haemoglobin = np.where(y == "B", rng.uniform(0.5, 1.5), 0) * rna.sum(axis=1)
bloody = simulate_reads(rna.assign(haemoglobin=haemoglobin), depths)
bright = counts.columns[counts.mean() > 100]


def b_over_a(table):
    fractions = table.div(table.sum(axis=1), axis=0)[bright]
    return fractions[y == "B"].mean() / fractions[y == "A"].mean()


ratios = pd.DataFrame({"Without the flood": b_over_a(counts), "With": b_over_a(bloody)})
plt.figure(figsize=(7, 2.8), layout="constrained")
ax = sns.histplot(ratios, binwidth=0.025, element="step")
ax.set(xlabel="Share in B over share in A", ylabel="Bright genes")
sns.move_legend(ax, "upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# ### Exercise 3
#
# In `bloody`, what is the median of the `bright` genes' ratios of B to A? (`b_over_a` gives them.) Now find a better divisor than the depth. Divide each bright gene by its mean over the samples,
# and take each sample's median of those: its **size factor**. Divide each sample's counts by it, and find the median ratio of the class means again.

# %% tags=["solution"]
by_depth = b_over_a(bloody).median()
size_factors = (bloody[bright] / bloody[bright].mean()).median(axis=1)
X_scaled = bloody[bright].div(size_factors, axis=0)
by_size_factor = (X_scaled[y == "B"].mean() / X_scaled[y == "A"].mean()).median()
say(
    f"{by_depth:.2f} by depth, and {by_size_factor:.2f} by size factor, where the truth is 1. One gene can move a total, but hardly a median. This works as long as most genes do not change."
)

# %% [markdown]
# ## Depth as a disease
#
# Now the patients of class B were sequenced years later, and twenty times as deeply. Their RNA is still no different. **Thinning** throws reads away at random, until all the samples are equally deep.

# %%
uneven = simulate_reads(rna, np.where(y == "B", 200_000, 10_000))
keep_rates = uneven.sum(axis=1).min() / uneven.sum(axis=1)
thinned = pd.DataFrame(rng.binomial(uneven, keep_rates.to_numpy()[:, None]))


def held_out(method, table):
    assessment = gp.assess(method, table, y, n_permutations=0, baselines=False)
    return assessment.balanced_accuracy


# %% [markdown]
# ### Exercise 4
#
# Find the `held_out` accuracy of `gp.RankedPanel(n_genes)` on `uneven` as it is. Then on its log-CPM, and on the log-CPM of `thinned`; use your own function, which keeps every gene. Predict all three first.

# %% tags=["solution"]
on_counts, on_log_cpm, on_thinned = (
    held_out(gp.RankedPanel(n_genes), table)
    for table in (uneven, log_cpm(uneven), log_cpm(thinned))
)
say(
    f"{on_counts:.0%} on the counts, {on_log_cpm:.0%} on log-CPM, and {on_thinned:.0%} after thinning. A faint gene is 0 in a shallow sample, and no division turns 0 into anything else. "
    "Cross-validation cannot help, since the held-out samples share the fault."
)

# %% [markdown]
# For your own counts, `make_pipeline(gp.LogCPM(), gp.PanelSelector())` keeps the choice of faint genes inside the folds. `gp.select` does that by itself, and tests again at equal depth if the classes differ in it.
#
# ## To remember
#
# A count is a share of a poll. Divide by the depth, distrust faint genes, and before anything else, compare the depths of the classes.
