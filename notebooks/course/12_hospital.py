# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 12: another hospital
#
# Your panel has passed every test at home. Now another hospital measures the same genes, on its own machine, in its own patients. That is **external validation**, and it is the test that counts.
#
# After this lesson you can:
#
# - tell a panel whose genes have failed from one whose scale has;
# - move a panel to a new platform, and say what that assumes;
# - report an external validation, with its uncertainty.

# %% tags=["parameters"]
seed = 0  # another number gives you other patients and another machine
n_genes = 5  # in the panel
n_known = 3  # samples of each class whose diagnosis the new hospital knows

# %%
import matplotlib.pyplot as plt
import numpy as np
import seaborn as sns
from scipy.stats import binomtest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

import genepanel as gp
from genepanel.report.style import say, use_style
from genepanel_book.studies import transfer

use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## The same disease, another machine
#
# We simulate one disease, class B, in both places. But the other hospital's machine has its own **offset** and **scale** for every gene, as real platforms do.

# %%
home = gp.simulate([60, 60], effect=1.8, random_state=3 * seed)
model = gp.RankedPanel(n_genes).fit(home.X, home.y)
genes = model.get_feature_names_out()
assessment = gp.assess(model, home.X, home.y, n_permutations=0, baselines=False)
say(f"At home, the held-out balanced accuracy is {assessment.balanced_accuracy:.0%}.")

offset, scale = rng.normal(2.5, 0.5, 500), rng.uniform(0.6, 1.2, 500)
away_cohort = gp.simulate([100, 100], effect=1.8, random_state=3 * seed + 1)
X_away, y_away = offset + scale * away_cohort.X, away_cohort.y

# %% mystnb={"figure": {"caption": "The panel's genes in both hospitals. B lies above A in each, but the healthy there look like the ill at home."}, "image": {"alt": "Two sets of dot plots by gene and class. The pattern is the same in both, but the second set lies higher."}}
hospitals = {"At home": (home.X, home.y), "The other hospital": (X_away, y_away)}
_, axes = plt.subplots(1, 2, figsize=(8, 3.2), sharey=True, layout="constrained")
for ax, (name, (table, labels)) in zip(axes, hospitals.items(), strict=True):
    values = table[genes].assign(Class=labels).melt("Class", var_name="Gene")
    sns.stripplot(
        values,
        x="Gene",
        y="value",
        hue="Class",
        dodge=True,
        jitter=False,
        alpha=0.4,
        ax=ax,
    )
    ax.set(title=name, ylabel="Expression (log2)")
axes[0].get_legend().remove()
sns.move_legend(axes[1], "upper left", bbox_to_anchor=(1, 1), frameon=False)
plt.show()

# %% [markdown]
# ### Exercise 1
#
# Apply `model` to `X_away` as it is. Find the `balanced_accuracy_score` of its calls, and the `roc_auc_score` of its `decision_function`. Both take the truth first. Have the genes failed?

# %% tags=["solution"]
as_it_is = balanced_accuracy_score(y_away, model.predict(X_away))
auc = roc_auc_score(y_away == "B", model.decision_function(X_away))
say(
    f"The balanced accuracy is {as_it_is:.0%}, since {np.mean(model.predict(X_away) == 'B'):.0%} are called B. But the AUC is {auc:.2f}. "
    "The scores are still in the right order; it is the cut-off that stands in the wrong place."
)

# %% [markdown]
# ## Matching the scales
#
# Training again would need many diagnosed patients, and would make a new test. It is better to keep the model, and translate the values. With $m$ and $s$ for a gene's mean and standard deviation in each place:
#
# $$x_\text{home} = m_\text{home} + s_\text{home} \times \frac{x - m_\text{away}}{s_\text{away}}.$$
#
# ### Exercise 2
#
# Write `translate(table)`, which does that for every gene, taking $m_\text{away}$ and $s_\text{away}$ from the table itself. How well does the model do on `translate(X_away)`?


# %% tags=["solution"]
def translate(table):
    return home.X.mean() + home.X.std() * (table - table.mean()) / table.std()


accuracy = balanced_accuracy_score(y_away, model.predict(translate(X_away)))
say(f"A balanced accuracy of {accuracy:.0%}, and it took no labels at all.")

# %% [markdown]
# ## Other patients, too
#
# That worked because half of the patients were ill in both places. The hospital's screening clinic has the same machine, but only one in ten of its visitors is ill.

# %%
clinic = gp.simulate([270, 30], effect=1.8, random_state=3 * seed + 2)
X_clinic, y_clinic = offset + scale * clinic.X, clinic.y

# %% [markdown]
# ### Exercise 3
#
# Apply the model to `translate(X_clinic)`. What share of the healthy, class A, is called B? And what share was it in `translate(X_away)`?

# %% tags=["solution"]
alarmed_clinic = np.mean(model.predict(translate(X_clinic))[y_clinic == "A"] == "B")
alarmed_away = np.mean(model.predict(translate(X_away))[y_away == "A"] == "B")
say(
    f"{alarmed_clinic:.0%} in the clinic, against {alarmed_away:.0%}. The clinic's mean is nearly that of a healthy person, and `translate` moves it to half-way between healthy and ill. "
    "It cannot tell another machine from another mix of patients."
)

# %% [markdown]
# ## A few known samples
#
# A few samples of known class can tell the two apart. A `gp.Panel` is a finished model that can be saved and sent. It remembers what its training data looked like,
# and refuses a cohort that looks otherwise. Its `adapt` learns the translation, and leaves the genes and the model alone.

# %%
panel = gp.Panel.of(model, home.X, home.y)
try:
    panel.predict(X_clinic)
except ValueError as error:
    say(f"> {error}")
known = y_clinic.groupby(y_clinic).head(n_known)

# %% [markdown]
# ### Exercise 4
#
# Make `moved = panel.adapt(X_clinic.loc[known.index], known, values="log")`. Its `predict` returns a table, with a column `prediction`. What share of class A, and of class B, does it call rightly, among the visitors who took no part in adapting it?

# %% tags=["solution"]
moved = panel.adapt(X_clinic.loc[known.index], known, values="log")
y_test = y_clinic.drop(known.index)
is_correct = moved.predict(X_clinic.loc[y_test.index]).prediction == y_test
specificity, sensitivity = is_correct.groupby(y_test).mean()
say(
    f"The specificity is {specificity:.0%}, and the sensitivity {sensitivity:.0%}. The known samples are left out, as training samples always are. They are few, so their luck is in the result."
)

# %% [markdown]
# ## How sure is it?
#
# A sensitivity is measured on the ill alone, however many healthy people came. So it is their number that a validation must plan.

# %% mystnb={"figure": {"caption": "The exact 95% interval of a sensitivity that was measured as 90%. To halve it takes about four times the patients."}, "image": {"alt": "Five vertical intervals around 90%, which shrink as the number of ill patients grows from 10 to 1,000."}}
n_ill = [10, 30, 100, 300, 1000]
low, high = 100 * np.transpose(
    [binomtest(9 * n // 10, n).proportion_ci() for n in n_ill]
)
_, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
ax.errorbar(list(map(str, n_ill)), [90] * 5, [90 - low, high - 90], fmt="o", capsize=4)
ax.set(xlabel="Ill patients in the validation", ylabel="Sensitivity (%)")
plt.show()

# %% [markdown]
# Our simulation was kind: only the machine differed. Real hospitals also differ in their patients, and in how they diagnose. The book's page *Does a panel travel?* measures it on real cohorts.

# %% tags=["hide-input"]
pairs = transfer.load("pairs").query("method == 'panel'")
means = transfer.by_task(pairs).mean()
say(
    f"Over {len(pairs)} pairs of real cohorts, a panel's balanced accuracy averages {means.as_it_is:.0%} as it is, and {means.known:.0%} after adapting to three known samples of each class."
)

# %% [markdown]
# ## To remember
#
# Genes travel better than their values do. Fix the panel, the model and the way to adapt it before you see the new results, and report those, with an interval, whatever they are.
