# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 11: from a panel to a diagnostic test
#
# A doctor does not ask for a test's accuracy. They ask how many cancers it misses, how many healthy people it alarms, and what a positive result means for the person in front of them.
#
# After this lesson you can:
#
# - compute sensitivity, specificity and the area under the ROC curve;
# - choose a cut-off, and test it honestly;
# - explain why a good test for a rare disease is usually wrong when it says yes.

# %% tags=["parameters"]
seed = 0  # another number gives you other patients
n_genes = 5  # in the panel
prevalence = 0.01  # the share of the screened who are ill

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
from sklearn.metrics import roc_curve

import genepanel as gp
from genepanel.report.style import say, use_style

use_style()

# %% [markdown]
# ## A score, and a cut-off
#
# We simulate a disease, class B, and three separate cohorts. The first chooses the panel. The second, `pilot`, will choose the cut-off. The third, `trial`, is kept for testing both.
# A classifier gives more than a call: it gives a **score**, here the side of the SVM's boundary that a sample is on, and how far.


# %%
def simulate_cohort(n, seed_offset):
    return gp.simulate([n, n], effect=1.1, random_state=3 * seed + seed_offset)


def score_cohort(cohort):
    scores = model.decision_function(cohort.X)
    return pd.DataFrame({"score": scores, "ill": cohort.y == "B"})


discovery = simulate_cohort(60, 0)
model = gp.RankedPanel(n_genes).fit(discovery.X, discovery.y)
pilot = score_cohort(simulate_cohort(40, 1))
trial = score_cohort(simulate_cohort(500, 2))

# %% mystnb={"figure": {"caption": "The scores in the trial. They overlap, so no cut-off calls everyone rightly."}, "image": {"alt": "Two overlapping bell-shaped histograms, with a vertical line at zero between their peaks."}}
labels = trial.ill.map({False: "Healthy", True: "Ill"}).rename("Truth")
plt.figure(figsize=(7, 3), layout="constrained")
ax = sns.histplot(x=trial.score, hue=labels, element="step", bins=40)
ax.axvline(0, color="black")
ax.set(xlabel="Score", ylabel="People")
plt.show()

# %% [markdown]
# A test is **positive** if the score is at or above the **cut-off**. Its **sensitivity** is the share of the ill who test positive. Its **specificity** is the share of the healthy who test negative.
# They are the two recalls of lesson 6, and their mean is the balanced accuracy.
#
# ### Exercise 1
#
# Compute the sensitivity and the specificity in `trial`, for a cut-off of 0.

# %% tags=["solution"]
sensitivity = (trial.score[trial.ill] >= 0).mean()
specificity = (trial.score[~trial.ill] < 0).mean()
say(f"The sensitivity is {sensitivity:.1%}, and the specificity {specificity:.1%}.")

# %% [markdown]
# ## Every cut-off at once
#
# Lower the cut-off, and you find more of the ill and alarm more of the healthy. The **ROC curve** shows that trade for every cut-off.

# %% mystnb={"figure": {"caption": "The ROC curve in the trial, with three cut-offs marked. A perfect test reaches the top left corner, and a coin follows the diagonal."}, "image": {"alt": "A curve that rises steeply from the origin and bends towards the top right, well above a dashed diagonal."}}
fpr, tpr, cut_offs = roc_curve(trial.ill, trial.score)
_, ax = plt.subplots(figsize=(4.6, 4), layout="constrained")
ax.plot(100 * fpr, 100 * tpr)
ax.plot([0, 100], [0, 100], "--", color="0.6")
for threshold in (-1, 0, 1):
    index = np.abs(cut_offs - threshold).argmin()
    point = 100 * fpr[index], 100 * tpr[index]
    ax.plot(*point, "o", color="black")
    ax.annotate(f"cut-off {threshold}", point, (8, -12), textcoords="offset points")
ax.set(xlabel="Healthy who test positive (%)", ylabel="Sensitivity (%)")
plt.show()

# %% [markdown]
# The **area under the curve** (AUC) judges the score without choosing a cut-off. It has a plain meaning: the chance that an ill person scores higher than a healthy one.
#
# ### Exercise 2
#
# Compute the AUC in `trial` from that meaning, by comparing every ill person with every healthy one.

# %% tags=["solution"]
ill_scores = trial.score[trial.ill].to_numpy()
healthy_scores = trial.score[~trial.ill].to_numpy()
auc = (ill_scores[:, None] > healthy_scores).mean()
say(
    f"By pairs {auc:.3f}; as the area under the curve, {np.trapezoid(tpr, fpr):.3f}. It is not an accuracy, and it is usually the larger number."
)

# %% [markdown]
# ## Choosing the cut-off
#
# The SVM's own cut-off, 0, treats both mistakes alike. But a missed cancer costs more than a second examination, so the doctors ask for a sensitivity of 95%.
# A cut-off is learned from data, like a gene, so it too needs samples of its own.
#
# ### Exercise 3
#
# In `pilot`, find the highest cut-off at which at least 95% of the ill test positive. What sensitivity and specificity does it have in `trial`? Was the promise kept?

# %% tags=["solution"]
sorted_scores = np.sort(pilot.score[pilot.ill])[::-1]
cut_off = sorted_scores[int(np.ceil(0.95 * len(sorted_scores))) - 1]
new_sensitivity = (trial.score[trial.ill] >= cut_off).mean()
new_specificity = (trial.score[~trial.ill] < cut_off).mean()
say(
    f"At {cut_off:.2f}, the sensitivity is {new_sensitivity:.1%} and the specificity {new_specificity:.1%}. The cut-off rests on the lowest three of {len(sorted_scores)} scores, "
    f"so on average it keeps only {(len(sorted_scores) - 2) / (len(sorted_scores) + 1):.1%} of new patients. That is why `gp.select` leaves a margin. Compare yours with a neighbour's."
)

# %% [markdown]
# ## What does a positive result mean?
#
# Half of our trial was ill, because we recruited it so. The share who are ill is the **prevalence**, and in screening it is small.
# Sensitivity and specificity do not depend on it. The **positive predictive value** (PPV), the share of the positives who are ill, does.

# %% mystnb={"figure": {"caption": "A thousand people are screened, of whom 20 are ill, by a test with 90% sensitivity and 90% specificity. Most positives are healthy."}, "image": {"alt": "A grid of a thousand dots. A few mark the ill who are found or missed, five times as many mark false alarms, and the rest are grey."}}
outcomes = {
    "Ill, found": (18, "C3", "o"),
    "Ill, missed": (2, "black", "X"),
    "Healthy, alarmed": (98, "C0", "s"),
    "Healthy, cleared": (882, "0.85", "o"),
}
_, ax = plt.subplots(figsize=(8, 2.8), layout="constrained")
start = 0
for name, (n, colour, marker) in outcomes.items():
    coordinates = np.divmod(np.arange(start, start + n), 20)
    ax.plot(*coordinates, marker, color=colour, ms=5, label=f"{name}: {n}")
    start += n
ax.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
ax.axis("off")
plt.show()

# %% [markdown]
# With $p$ for the prevalence, the positives are the ill who are found and the healthy who are alarmed:
#
# $$\text{PPV} = \frac{\text{sensitivity} \times p}{\text{sensitivity} \times p + (1 - \text{specificity}) (1 - p)}.$$
#
# ### Exercise 4
#
# Take the test of exercise 1. What is its PPV in the trial, and in screening at `prevalence`? Guess first.

# %% tags=["solution"]
ppv_trial, ppv_screening = (
    sensitivity * p / (sensitivity * p + (1 - specificity) * (1 - p))
    for p in (trial.ill.mean(), prevalence)
)
say(
    f"{ppv_trial:.1%} in the trial, and {ppv_screening:.1%} in screening, where {1 / ppv_screening - 1:.0f} healthy people are alarmed for each ill one found. The test is the same; the people are not."
)

# %% [markdown]
# For your own data, `gp.select(data, positive="tumour", sensitivity=0.95)` chooses the cut-off inside each fold, and reports what it does on the held-out samples.
#
# ## To remember
#
# Report sensitivity and specificity at a cut-off that was fixed beforehand. Then ask who will be tested, for that decides what a positive result means.
