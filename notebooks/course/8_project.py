# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 8: audit a published claim
#
# You are the reviewer. The F-NRO paper (Alkamli and Alshamlan, 2025, doi:10.3390/cimb47090683) reports accuracies near 100% from a handful of genes.
# You will check one of its figures, and write a one-page report.
#
# After this project you can:
#
# - separate "does it reproduce?" from "does it mean what readers think?";
# - choose the controls that a claim needs;
# - write a verdict that is exact and fair.

# %% tags=["parameters"]
seed = 0  # another number deals you another claim
n_runs = 10  # the paper has 30

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genepanel as gp
from genepanel.report.style import NAMES, say, use_style
from genepanel_book.studies import published

use_style()
claims = published.fnro_averages(["colon", "srbct"])
claim = claims.iloc[seed % len(claims)]
data, k = gp.load(claim.dataset), int(claim.n_genes)
say(
    f"**Your claim**, from Table {claim.table}: with {k} genes, F-NRO's accuracy on {NAMES[claim.dataset]} averages {claim.value:.2%} over 30 runs."
)

# %% mystnb={"figure": {"caption": "The paper's averages for the two datasets that you have. Yours is ringed."}, "image": {"alt": "Two rising curves of published accuracy against the number of genes, with one point ringed."}}
_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for dataset, rows in claims.groupby("dataset"):
    ax.plot(rows.n_genes, 100 * rows.value, marker="o", label=NAMES[dataset])
ax.plot(k, 100 * claim.value, "o", ms=11, mfc="none", color="black")
ax.set(
    xlabel="Genes in the panel",
    ylabel="Published apparent accuracy (%)",
    xticks=range(2, 23, 2),
)
ax.legend(frameon=False)
plt.show()

# %% [markdown]
# The paper's method: z-score all the samples, keep the top 500 genes by F-score, and let NRO search for the panel with the best leave-one-out SVM accuracy. It reports that accuracy.
# `gp.FNRO(k, random_state=run).fit(data.X, data.y)` is one such run, and takes under a second.
#
# ## Step 1: commit yourself
#
# Before you compute anything, write down three things. How close must your average be for you to say "it reproduces"? What do you expect with shuffled labels? And on new patients?
# Deciding afterwards is how people fool themselves.

# %% tags=["solution"]
say(
    f"One fair rule is to be within one sample, which is {100 / len(data.y):.1f} points here. Any rule will do if you set it first and report it."
)

# %% [markdown]
# ## Step 2: reproduce it
#
# Make a run with each of these seeds, and compare their mean `apparent_accuracy_` with the claim. If it misses, report that. Do not hunt for better seeds.

# %%
run_seeds = range(1000 * seed, 1000 * seed + n_runs)


# %% tags=["solution"]
def score_runs(labels, **overrides):
    models = (gp.FNRO(k, random_state=run, **overrides) for run in run_seeds)
    return pd.Series([model.fit(data.X, labels).apparent_accuracy_ for model in models])


accuracies = score_runs(data.y)
reproduced = accuracies.mean()
is_reproduced = abs(reproduced - claim.value) <= 1 / len(data.y)
say(
    f"Our apparent accuracy is {reproduced:.2%} ± {2 * accuracies.sem():.2%}, against {claim.value:.2%}: {'within' if is_reproduced else 'not within'} one sample."
)

# %% [markdown]
# ## Step 3: does the optimiser matter?
#
# Run `optimiser="random"` at the same budget. To make the budgets equal, give both `max_evaluations=5000`. With the same seeds, by how many points does NRO's mean lead?

# %% tags=["solution"]
nro_runs, random_runs = (
    score_runs(data.y, optimiser=name, max_evaluations=5000)
    for name in ("nro", "random")
)
nro_lead = 100 * (nro_runs.mean() - random_runs.mean())
lead_text = (
    f"{nro_lead:+.1f} ± {200 * np.hypot(nro_runs.sem(), random_runs.sem()):.1f} points"
)
say(f"NRO's lead in apparent accuracy is {lead_text}.")

# %% [markdown]
# ## Step 4: a negative control
#
# A *negative control* is an experiment that should find nothing. Repeat step 2 with these shuffled labels. Compare the result with always naming the largest class.

# %%
shuffled = np.random.default_rng(seed).permutation(data.y)

# %% tags=["solution"]
on_shuffled = score_runs(shuffled).mean()
say(
    f"With nothing to find, it reports an apparent {on_shuffled:.0%}. The largest class is {data.y.value_counts(normalize=True).max():.0%} of the samples."
)

# %% [markdown]
# ## Step 5: new patients
#
# Run `gp.assess` on `gp.FNRO(k)`, with `random_state=seed`, `n_repeats=3` and `n_permutations=0`. Note the balanced accuracy, the interval, the baselines and the stability.

# %% tags=["solution"]
assessment = gp.assess(
    gp.FNRO(k), data.X, data.y, random_state=seed, n_repeats=3, n_permutations=0
)
held_out_balanced = assessment.balanced_accuracy
assessment

# %% [markdown]
# ## Step 6: the report
#
# Write at most one page, with one figure. Say what was claimed, what you did, what you found with its uncertainty, and what you did *not* test. Criticise the measurement, not the authors:
# they stated their method clearly enough for you to check it, and they followed their field's convention.

# %% tags=["solution"]
low, high = assessment.interval
say(
    f"> The paper reports {claim.value:.1%} for {k} genes on {NAMES[claim.dataset]}. In {n_runs} runs of a reimplementation we obtained {reproduced:.1%}, "
    f"which is {'within' if is_reproduced else 'more than'} one sample {'of' if is_reproduced else 'from'} it. Both are apparent accuracies, since the samples that scored the genes also chose them; "
    f"with shuffled labels the same procedure gives {on_shuffled:.0%}. With the choice repeated inside each fold, the accuracy is {assessment.accuracy:.0%}, "
    f"and the balanced accuracy {assessment.balanced_accuracy:.0%} (95% interval {low:.0%} to {high:.0%}). Taking the top genes by F-score gives a balanced "
    f"{assessment.baselines.balanced_accuracy['top F-score']:.0%}. At an equal budget, NRO's lead over random search is {lead_text}. "
    "We did not test other datasets, other panel sizes, or patients from another hospital."
)

# %% [markdown]
# ## Going further
#
# Find another gene-selection paper, and read only its methods. Which samples chose the genes, and which scored them? Were the budgets equal? Is there a baseline that learns nothing?
#
# So far, the data came clean. The last four lessons follow a panel from the sequencer to another hospital.
