# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does a panel travel?
#
# A panel is selected in one study to be used in others. Its genes usually remain informative, but each laboratory and platform
# has its own offset and scale for every gene. The results on real cohorts are stored, and the simulation takes a second.

# %% tags=["parameters"]
n_known = 3  # samples of each class that adapt the simulated panel
seed = 0  # fixes the simulated cohorts

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/travel", globals())

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genepanel as gp
from genepanel.report.style import BLUE, GREY, RED, listed, say, use_style
from genepanel_book.studies import transfer

use_style()
pairs, cohorts, aml = map(transfer.load, ["pairs", "cohorts", "aml"])
tasks = transfer.by_task(pairs)
means = tasks.groupby("method").mean()
panel_means, n_pairs = means.loc["panel"], (pairs.method == "panel").sum()
say(f"**Over {n_pairs} pairs of cohorts, a six-gene panel has a balanced accuracy of {panel_means.as_it_is:.1%} without adaptation, and {panel_means.known:.1%} after adaptation on three labelled samples of each class.**")

# %% [markdown]
# ## Three studies of one leukaemia
#
# The [metaOmics](https://github.com/metaOmics/metaOmics) project distributes three studies of acute myeloid leukaemia, with the same three karyotypes.
# `transfer.aml_study(1)` downloads the first. We select six genes there, and apply the panel to the other two.

# %% tags=["hide-input"]
say(f"The genes are {listed(aml.genes[0].split())}. Their median value is {aml.training_median[0]:.1f} in the first study.")
column_titles = {"as_it_is": "Accuracy without adaptation", "called": "Samples that predict accepts", "known": "Accuracy with three labels a class", "no_labels": "Accuracy with no labels"}
example = aml[list(column_titles)].rename(columns=column_titles).map("{:.0%}".format)
example.insert(0, "Median value", aml["median"].map("{:.1f}".format))
example.insert(0, "Samples", aml.n_samples)
example.set_axis("Study " + aml.study.astype(str)).T.rename_axis(columns=None)

# %% [markdown]
# The third study was scaled to lie between 0 and 1, and the unadapted model is no better than chance. The second is only slightly shifted, and the model
# would have done well. The values alone cannot show that, so `predict` rejects both. [The guide](../../book/guide.md) has the commands.
#
# ## What `adapt` does
#
# The model stays as it was trained. `adapt` estimates a linear map for each gene, from the new platform's logarithms to the training ones, in three steps.
#
# 1. It matches each gene's mean and standard deviation to those of a training cohort with the same class proportions. With few samples, the genes share one scale.
# 2. It moves each class mean from its training position towards the new samples. A gene that no longer separates the labelled samples gets a smaller slope.
# 3. It assigns unlabelled samples to the classes by expectation-maximisation. The declared `class_proportions` are the prior, and of $k$ classes none may exceed $k$ times its declared proportion.
#
# Here a simulated panel moves to a PCR assay. Each gene has its own offset and efficiency, each sample its own amount of RNA, and a higher Ct means less.

# %%
study = gp.simulate([40, 40], effect=2, random_state=seed)
panel = gp.Panel.of(gp.PanelSelector(4).fit(study.X, study.y), study.X, study.y)

clinic = gp.simulate([50, 50], effect=2, random_state=seed + 1)
rng = np.random.default_rng(seed)
ct = rng.uniform(22, 28, 4) - rng.uniform(0.7, 1.3, 4) * clinic.X[panel.genes]
ct["ACTB"] = rng.normal(20, 0.2, len(ct))
ct = ct.add(rng.normal(0, 1, len(ct)), axis=0)

known_labels = clinic.y.groupby(clinic.y).head(n_known)
assay = panel.adapt(ct.loc[known_labels.index], known_labels, values="ct", reference=["ACTB"])
print(*assay.notes, sep="\n")

# %% tags=["hide-input"]
y_true = clinic.y.drop(known_labels.index)
original_accuracy = transfer.compute_balanced_accuracy(y_true, transfer.predict_or_reject(panel, clinic.X.loc[y_true.index]))
assay_accuracy = transfer.compute_balanced_accuracy(y_true, transfer.predict_or_reject(assay, ct.loc[y_true.index]))
say(f"On the other {len(y_true)} samples the assay's balanced accuracy is {assay_accuracy:.0%}. On the original platform it would have been {original_accuracy:.0%}.")

# %% [markdown]
# ## Every pair of cohorts
#
# For each task we take every ordered pair of cohorts from different studies, as logarithms, and select six genes in the first from those that both measure.
# The adapted panel sees only those six in the second. A sample with no prediction counts as wrong, as does every sample of a rejected cohort; *no adaptation* scores the bare model, which rejects nothing. Labelled samples are drawn
# 20 times, and never scored. Without labels, the cohort that adapts the panel is the one scored, and its proportions are declared `"equal"` whatever they are. Each task counts once in a mean.
#
# There are two baselines. A linear SVM on the six genes of highest F-score gets the same adaptation. [k top-scoring pairs](https://rdrr.io/bioc/switchBox) (k-TSP)
# compares two genes within a sample, so it needs no new samples; we give it three pairs.

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Three labelled samples of each class recover most of the accuracy that another platform costs. Each point is a mean over a task's pairs of cohorts."}, "image": {"alt": "Balanced accuracy in nine tasks, for the unadapted panel, for k-TSP and for the adapted panel. The adapted panel is furthest to the right in most tasks."}}
TASKS = {
    "all_aml": "ALL or AML",
    "aml_karyotype": "AML karyotype",
    "breast_er": "Breast, ER status",
    "crc_msi": "Colon, MSI status",
    "hnsc_tumour_normal": "Head and neck tumour",
    "liver_tumour_normal": "Liver tumour",
    "luad_tumour_normal": "Lung tumour",
    "ovary_tumour_normal": "Ovarian tumour",
    "prostate_tumour_normal": "Prostate tumour",
}
order = tasks.known["panel"].sort_values().index
_, ax = plt.subplots(figsize=(7.5, 4.2), layout="constrained")
for label, scores, colour, marker in [
    ("No adaptation", tasks.as_it_is["panel"], GREY, "X"),
    ("k-TSP", tasks.as_it_is["ktsp"], BLUE, "s"),
    ("Adapted", tasks.known["panel"], RED, "o"),
]:
    ax.plot(100 * scores[order], order.map(TASKS), marker, color=colour, label=label)
ax.set(xlabel="Balanced accuracy in the other cohort (%)")
ax.grid(axis="y", alpha=0.4)
ax.legend(frameon=False, ncols=3, loc="lower center", bbox_to_anchor=(0.5, 1))
plt.show()

# %% tags=["hide-input"]
ADAPTATION_MODES = {"as_it_is": "No adaptation", "known": "Three labels a class", "known_and_rest": "Those, and the rest unlabelled", "no_labels": "No labels", "uneven": "No labels, 85% one class"}
METHODS = {"panel": "PanelSelector", "top_f": "Top F, SVM", "ktsp": "k-TSP"}
table = means.loc[list(METHODS), list(ADAPTATION_MODES)].rename(index=METHODS, columns=ADAPTATION_MODES).T
table.map("{:.1%}".format, na_action="ignore").fillna("–").rename_axis(columns=None)

# %% tags=["hide-cell"]
by_task = tasks.loc["panel", list(ADAPTATION_MODES)].assign(ktsp=tasks.as_it_is["ktsp"])
by_task.rename(index=TASKS, columns=ADAPTATION_MODES | METHODS).map("{:.1%}".format).rename_axis(None)

# %% [markdown]
# ## The cost of wrong class proportions
#
# Without labels, a cohort of healthy people on a platform that reads high looks like a mixed cohort on one that does not. So `adapt` requires `class_proportions`,
# and cannot verify them. Here they are declared correctly and wrongly. A cohort of one class has no correct declaration: `adapt` needs samples of every class.

# %% tags=["hide-input"]
DECLARATIONS = {
    "no_labels_true": ("Whole cohort", "True proportions"),
    "no_labels": ("Whole cohort", "Equal"),
    "uneven_true": ("85% one class", "True proportions"),
    "uneven": ("85% one class", "Equal"),
    "uneven_reversed": ("85% one class", "Common and rare class swapped"),
    "one_class_equal": ("One class only", "Equal"),
}
say(
    f"Approximate proportions are enough: declaring equal ones for a cohort that is 85% one class gives {panel_means.uneven:.1%}, against {panel_means.uneven_true:.1%} with the true ones. "
    f"Swapping the common and the rare class gives {panel_means.uneven_reversed:.1%}. **If a cohort of one class is declared equal, {1 - panel_means.one_class_equal:.0%} of its samples get a wrong prediction or none.**"
)
by_declaration = means.loc[["panel", "top_f"], list(DECLARATIONS)].rename(index=METHODS).T
by_declaration.index = pd.MultiIndex.from_tuples(DECLARATIONS.values(), names=["Cohort", "Declared"])
by_declaration.map("{:.1%}".format).rename_axis(columns=None)

# %% [markdown]
# ## When does a sample get no prediction?
#
# `predict` makes three checks. In the panel's genes, each sample must lie near one class, and a cohort's mean near some mixture of the classes.
# In up to 200 other genes, each sample must fit the training covariance: once ten principal components are regressed out, its median residual must be like those of held-out
# training samples. Only this last check can tell that a single, plausible sample is from another platform, so it needs the whole row.
#
# A pair is *harmed* if the unadapted model scores over ten points less than the adapted one. These fractions of the harmed pairs' samples still get a prediction:

# %% tags=["hide-input"]
INPUTS = {"called_whole": "Together, whole table", "called_columns": "Together, six genes", "called_singly_whole": "One at a time, whole row", "called_singly": "One at a time, six genes"}
harmed_pairs = {method: transfer.filter_harmed_pairs(pairs, method) for method in ("panel", "top_f")}
miss_rates = pd.DataFrame({f"{METHODS[method]} ({len(rows)} pairs)": rows[list(INPUTS)].mean() for method, rows in harmed_pairs.items()})
miss_rates.rename(index=INPUTS).map("{:.1%}".format)

# %% tags=["hide-input"]
worst_pair = harmed_pairs["panel"].nlargest(1, "called_singly_whole").iloc[0]
unharmed_pairs = pairs[pairs.method == "panel"].drop(harmed_pairs["panel"].index)
say(
    f"The misses are concentrated: from `{worst_pair.old}` to `{worst_pair.new}`, {worst_pair.called_singly_whole:.0%} of whole rows are predicted. "
    f"The checks detect another platform, and mostly cannot tell whether it does harm: of the {len(unharmed_pairs)} unharmed pairs, only {transfer.has_predictions(unharmed_pairs).sum()} get predictions as a cohort. "
    "The exception is a shift common to all genes whose removal changes no prediction, which is accepted. "
    "To count false alarms, we cross-validate within each cohort. These fractions of held-out samples from the training platform get no prediction:"
)
groupings = {"cohort": "Together", "one_class": "One class at a time", "single": "One at a time"}
transfer.compute_rejection_rates(cohorts).rename(index=groupings, columns={"columns": "Six genes", "whole": "Whole table"}).map("{:.1%}".format)

# %% [markdown]
# ## If the value type is not declared
#
# Without labels, `values` is required: ΔCt values are negated logarithms, and would reverse every prediction. With labels of every class, `adapt` takes small values as logarithms if two conditions hold,
# and otherwise asks. The classes must differ in the training direction. And the values must either include negative ones, or correlate so well with their own logarithms that the two readings hardly differ.
# With three labels a class:

# %% tags=["hide-input"]
TYPES = {"logs": "Logarithms", "fold_changes": "Fold changes", "delta_ct": "ΔCt"}
pd.DataFrame({
    "Asked for the type": {name: f"{panel_means[f'{key}_asked']:.0%}" for key, name in TYPES.items()},
    "Mean accuracy lost by misreading, in points": {name: f"{100 * panel_means[f'{key}_loss']:z.1f}" for key, name in TYPES.items()},
})

# %% [markdown]
# ## Targets and limits

# %% tags=["hide-input"]
targets = transfer.evaluate_targets()
say(f"Of our {len(targets)} targets for `PanelSelector`, {targets.met.sum()} are met.")
pd.DataFrame({
    "Target": targets.is_minimum.map({True: "at least ", False: "at most "}) + targets.target.map("{:.0%}".format),
    "Measured": targets.measured.map("{:.1%}".format),
    "Met": targets.met.map({True: "yes", False: "no"}),
})

# %% [markdown]
# The estimator and its priors were chosen on four tasks: AML karyotype, breast, lung and prostate. The rejection rules, the value-type thresholds, the use of declared proportions and the weights of genes without labels were chosen on all nine.
# The residual check and its threshold were chosen on these same pairs, and on cross-validation within these and 14 other cohorts. So no figure here is independent of that tuning: expect somewhat worse ones on other cohorts.
# No pair involves a real PCR assay. And where the genes themselves do not transfer, as between some prostate cohorts, no map helps.
#
# `python -m benchmarks.transfer` recomputes these results, from the directory of cohorts named by `GENEPANEL_COHORTS`. They are these, and `data/transfer/cohorts.csv`
# has each one's commit and path.

# %% tags=["hide-cell"]
credits = cohorts.assign(task=cohorts.task.map(TASKS)).sort_values("task", kind="stable")
credits = credits.set_index(["task", "study"])[["n_samples", "repository", "licence"]]
credits.set_axis(["Samples", "From the repository", "Its licence"], axis=1).rename_axis([None, None])

# %% [markdown]
# ## Try it
#
# Adapt the simulated panel with no labels, on the samples of class A alone, and declare equal proportions. How many do you expect to be predicted as B?

# %% tags=["hide-cell"]
class_a_samples = ct[clinic.y == "A"]
misadapted = panel.adapt(class_a_samples, values="ct", reference=["ACTB"], class_proportions="equal")
say(f"{(misadapted.predict(class_a_samples).prediction == 'B').sum()} of the {len(class_a_samples)} are predicted as B, and all of those are wrong. `adapt` notes: {' '.join(misadapted.notes[1:3])}")
