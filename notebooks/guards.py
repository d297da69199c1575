# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can `select` be fooled?
#
# Replicates, batches, sequencing depth, spike-ins, a clinical value among the genes and an earlier choice of genes can each make pure noise look like a signal.
# `select` checks for all of them. Where the data cannot decide and the answer matters, it stops and asks, or withholds the verdict "clear" and names the option that answers.
# A check can err in two ways, by missing a trap or by rejecting a true signal, and this page measures both under the default settings.
# The runs are stored; new ones take about half an hour.

# %% tags=["parameters"]
n_noise = 80  # simulated files without a signal, for each trap
n_signal = 30  # and with one
effect = 2.0  # of its five markers, in standard deviations
seed = 0  # fixes the files

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("guards", globals())

# %% [markdown]
# Here are 40 samples of noise. Most cases were stored in one freezer, which shifts some genes:

# %%
import numpy as np
import pandas as pd

import genepanel as gp

noise = gp.simulate([20, 20], random_state=seed)
freezer = np.repeat(["left", "right", "left", "right"], [17, 3, 3, 17])
noise.X.iloc[freezer == "left", :20] += 2
selection = gp.select(gp.Dataset(noise.X, noise.y, about=pd.DataFrame({"freezer": freezer})), n_genes=3)
print(f"Held-out balanced accuracy: {selection.outcomes[0].assessment.balanced_accuracy:.0%}")
print(f"{selection.evidence}: {selection.verdict}")

# %% [markdown]
# ## The five verdicts
#
# | Verdict | Meaning |
# |---|---|
# | clear | Shuffled labels rarely do as well (p ≤ 0.05), and the accuracy's interval lies above guessing. That holds with related samples kept together, within batches and at equal depth. |
# | weak | p ≤ 0.05, but the interval reaches down to guessing, or an earlier choice of genes could explain the result. |
# | none | Shuffled labels do about as well. |
# | confounded | No batch holds two classes; or the accuracy is good, but not within batches or at equal depth. |
# | untested | There are under 19 permutations, or too few independent samples for p to reach 0.05. |
#
# ## What is looked for
#
# **Related samples** share a fold, and are shuffled as one. Any column, or part of the samples' names, groups them if its levels are small (or many, and each of one class)
# and its members correlate more than others of their class. So does a cluster that is far tighter than its surroundings. All groupings are merged with those
# that the files state: `--groups`, a column headed as one of patients, or TCGA barcodes. `--groups none` turns this off.
#
# **Batches.** Every column of metadata is tested against the class. One that follows the class is judged as follows.
#
# | The column | Is a batch |
# |---|---|
# | Has a value that marks a whole class, to within one sample, such as `study` = GTEx for every control | Yes, since no data can tell a batch from a second name for the class. It is not if its values restate the labels (`T` and `N`) or it plainly names the biology (`normal liver`, `grade`). Otherwise, say so with `--ignore COLUMN` |
# | Speaks of the laboratory: a plate, a site, a date, or a repository in the samples' names | Yes |
# | Speaks of the disease (a stage, a treatment), is a clustering, or is filled in for one class only | No |
# | Any other, such as `treatment_centre` or a part of the samples' names | If the top genes differ between its levels within a class. Levels that each lie within one class may be subtypes, so they pass if each is predicted well from the others |
#
# Labels are then shuffled only within batches, and whole batches are held out if each class is in five. Several columns are combined, those that move the genes most first, while enough is left
# to shuffle. A column that is left out, or cannot be placed, is named beside the verdict. `--batch` names one, and `--batch none` turns this check and the next off.
#
# **Depth.** If the samples' mean values, zeros or missing values differ between the classes, even without the tenth of the genes that differ most, a small panel must pass a second
# permutation test, on ranks from which those differences are removed or, for the counts of under 100 genes, on equal subsamples of the reads. In a table of under 100 genes, a common shift could be the signal itself, so `--values` turns the test off for a table
# that is normalised already, and with `--reference` it is the reference genes that set the depth. It is not made on under ten genes whose values are logarithms, which are taken as a normalised panel of markers.
#
# **Preselected genes.** If nine in ten genes of a table of 10 to 5,000 have p ≤ 0.25, they may have been picked by a test on these very samples, and the verdict states that condition.
# It is "weak" unless the best gene stays significant after Bonferroni's correction for the larger table that they could have come from.
#
# **Columns that are not genes** are [set aside](../book/formats.md#what-is-decided-for-you) on firm evidence, and tested like other metadata. If a doubtful column could enter the panel, `select` stops and asks.
# Spike-ins and control probes never enter it.
#
# ## Simulated traps
#
# Each file has 30 to 120 samples and 150 to 1,000 genes, or fewer where that is the trap. Its layout, headings and the trap's strength are drawn at random; half of the batches' headings say nothing, such as `x17`.
# The checks were developed on other files from the same generators.

# %% tags=["hide-input"]
import matplotlib.pyplot as plt

from genepanel.report import BLUE, GREY, ORANGE, SKY
from genepanel.report.style import listed, say, use_style
from genepanel_book.studies import guards

use_style()
without_signal, with_signal = guards.get_verdicts(0, n_noise, seed), guards.get_verdicts(effect, n_signal, seed)
false_positive_rates = (without_signal.evidence == "clear").groupby(without_signal.trap, sort=False).mean()
all_files = pd.concat([without_signal, with_signal])
is_undecidable = with_signal.trap.isin(["Separate batches", "One batch a class"])
decidable = with_signal[~is_undecidable]
say(
    f"**Without a signal, {false_positive_rates.mean():.1%} of the files are called clear, and at most {false_positive_rates.max():.1%} for any trap.** "
    "A test at p ≤ 0.05 is allowed 5%.\n\n"
    f"**With a signal that no batch mimics, {(decidable.evidence == 'clear').sum()} of {len(decidable)} files are clear.** "
    f"`select` asks about a clinical value in {(decidable.evidence == 'asked').sum()} more, and the right options would recover {decidable[decidable.evidence != 'asked'].needs_options.sum()} of the rest. "
    f"Where no batch holds both classes, a true signal cannot be told from the batch, and {(with_signal[is_undecidable].evidence == 'clear').sum()} of {is_undecidable.sum()} files are clear. "
    f"Over all files, {all_files.n_wrongly_grouped.sum() / all_files.n_samples.sum():.1%} of the samples are grouped with an unrelated sample."
)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The verdicts under the default settings. A true signal whose classes share no batch is mostly confounded, as it is when the batch is named."}, "image": {"alt": "Stacked bars of the five verdicts for each trap, without and with a signal. Without one, clear is rare for every trap. With one, clear is usual unless the classes share no batch or select asks about a clinical value."}}
colours = {"clear": BLUE, "weak": SKY, "none": "0.85", "untested": GREY, "confounded": ORANGE, "asked": "0.25"}
figure, axes = plt.subplots(1, 2, figsize=(8.6, 4.9), sharey=True, layout="constrained")
for ax, files, title in zip(axes, (without_signal, with_signal), ("No signal", "A true signal"), strict=True):
    percentages = pd.crosstab(files.trap, files.evidence, normalize="index")
    percentages = 100 * percentages.reindex(index=false_positive_rates.index[::-1], columns=list(colours), fill_value=0)
    percentages.plot.barh(ax=ax, stacked=True, color=colours, width=0.75, legend=False)
    ax.set(title=title, xlabel="Files (%)", ylabel="", xlim=(0, 100))
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=6, frameon=False)
plt.show()

# %% tags=["hide-input"]
pd.DataFrame(
    {
        f"No signal: clear, of {n_noise}": (without_signal.evidence == "clear").groupby(without_signal.trap, sort=False).sum(),
        f"A signal: clear, of {n_signal}": (with_signal.evidence == "clear").groupby(with_signal.trap, sort=False).sum(),
        "Clear only with the right options": with_signal.groupby("trap", sort=False).needs_options.sum(),
    }
).rename_axis(None)

# %% [markdown]
# The right options name the patients, the batch or the clinical value, or give raw counts in place of their logarithms. No option helps with uneven detection or preselected genes, and none was tried for few genes or spike-ins.
#
# ## Real cohorts
#
# These are public studies, given with their samples' names but without their patients. The guards' thresholds were chosen with these cohorts in view, so others may fare worse.

# %% tags=["hide-input"]
real_cohorts = guards.load_real_cohorts()
withheld_cohorts = real_cohorts[(real_cohorts.evidence != "clear") & (real_cohorts.without_guards == "clear")]
say(
    f"**Of {len(real_cohorts)} cohorts, {(real_cohorts.evidence == 'clear').sum()} are clear, and {(real_cohorts.without_guards == 'clear').sum()} would be with no guard.** "
    f"The difference is {listed(f'`{key}`' for key in withheld_cohorts.index)}. In {real_cohorts.depth_differs.sum()} cohorts, depth differs between the classes. "
    f"Of the {real_cohorts.n_samples.sum():,} samples, {real_cohorts.n_wrongly_grouped.sum() / real_cohorts.n_samples.sum():.1%} are grouped with one that is not known to be of the same patient, "
    f"or {real_cohorts.drop(withheld_cohorts.index).n_wrongly_grouped.sum() / real_cohorts.drop(withheld_cohorts.index).n_samples.sum():.1%} without that cohort. Genes set aside: {real_cohorts.n_set_aside.sum()}. Every cohort gets its verdict without a question."
)

# %% [markdown]
# The cell lines of `infection_cell_lines` were cultured in replicate, in series that follow the virus, so `select` keeps them together and finds the classes confounded.

# %% tags=["hide-cell"]
columns = {"study": "Study", "task": "Classes", "n_samples": "Samples", "evidence": "Verdict", "n_wrongly_grouped": "Grouped"}
real_cohorts[list(columns)].rename(columns=columns).rename_axis(None)
