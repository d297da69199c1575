# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Can five genes do the work of ten?
#
# `PanelSelector` is the method that we recommend. It does not search for a high score, but estimates which genes will separate the classes
# in new samples. Here it meets what an expert would use, on real cohorts from arrays and RNA-seq. Every accuracy on this page is held out and balanced.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "leukemia_4c", "lymphoma", "srbct", "lung_michigan", "cns", "mll", "ovarian", "lung_harvard"]
sizes = [3, 5, 10]  # these three are for the section on the papers' benchmarks
n_repeats = 10  # of five-fold cross-validation
seed = 0  # fixes the folds

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/panel", globals())

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from myst_nb import glue

import genepanel as gp
from genepanel.report.style import BLUE, COLOURS, MARKERS, NAMES, RED, say, use_style
from genepanel_book.runs import load_results
from genepanel_book.studies import audit, panel as study
from genepanel_book.studies.descriptions import filter_available_datasets
from genepanel_book.studies.panel import ALL_GENES, AUTO

use_style()
TITLES = dict(NAMES) | {"lasso": "Lasso", "elastic_net": "Elastic net", "abess": "abess", "centroids": "Shrunken centroids", "all_genes": "SVM on all genes"}
FIVE_GENES, TEN_GENES = ("panel", "5"), ("panel", "10")


def format_points(fraction, sign=""):
    return "–" if pd.isna(fraction) else f"{100 * fraction:{sign}.1f}"


def format_with_margin(difference):
    return f"{format_points(difference.mean, '+')} ± {format_points(difference.margin)}"


cohorts, accuracy, n_genes = study.load_cohorts(), study.load_results(), study.load_results("n_genes")
best_peer, mean = study.find_best_peer(accuracy, 10), accuracy.mean()
headline = f"{mean[FIVE_GENES]:.1%} with 5 genes, where the best of seven standard methods reaches {mean[best_peer]:.1%} with 10"
say(f"**Over {len(cohorts)} cohorts its mean accuracy is {headline}.** That method is the {TITLES[best_peer[0]].lower()}. "
    f"Choosing its own size, `PanelSelector` reaches {mean[AUTO]:.1%} with {n_genes[AUTO].mean():.1f} genes.")
five_gene_difference, ten_gene_difference = (study.compute_difference_by_study(accuracy[column], accuracy[best_peer], cohorts.related) for column in (FIVE_GENES, TEN_GENES))
say(f"The cohorts come from {cohorts.related.nunique()} studies. Counting each once, five genes differ from that method's ten by {format_with_margin(five_gene_difference)} points "
    f"(95% interval), so they are about level. Ten genes against ten lead by {format_with_margin(ten_gene_difference)}.")

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Mean accuracy over the cohorts, with the same folds and logarithms for every method. The studies on the right were set aside while PanelSelector's method was settled."}, "image": {"alt": "Accuracy against panel size for eight methods, in two groups of studies. Every line rises, and PanelSelector's lies above the others in both."}}
cohort_sets = {"Used in development": cohorts.index[~cohorts.set_aside], "Set aside": cohorts.index[cohorts.set_aside]}
STYLES = {method: (COLOURS[NAMES[method]], MARKERS[NAMES[method]]) for method in ["panel", "top_f", "mrmr_f", "svm_rfe"]}
STYLES |= {"lasso": ("black", "s"), "elastic_net": ("grey", "P"), "abess": ("#6A3D9A", "X"), "centroids": ("#8C564B", "v")}

figure, axes = plt.subplots(1, 2, figsize=(8, 4.4), sharey=True, layout="constrained")
for ax, (set_name, keys) in zip(axes, cohort_sets.items(), strict=True):
    means = 100 * accuracy.loc[keys].mean()
    for method, (colour, marker) in STYLES.items():
        line = means[method].drop("auto", errors="ignore").rename(int).sort_index()
        ax.plot(line, color=colour, marker=marker, label=TITLES[method], **({"lw": 2.5, "ms": 11} if method == "panel" else {"lw": 1, "ms": 5}))
    ax.axhline(means[ALL_GENES], color="grey", ls=":", label=TITLES["all_genes"])
    ax.set(title=f"{set_name}: {len(keys)} cohorts", xlabel="Genes in the panel", xscale="log")
    ax.set_xticks(line.index, line.index)
    ax.minorticks_off()
axes[0].set_ylabel("Held-out balanced accuracy (%)")
figure.legend(*ax.get_legend_handles_labels(), loc="outside lower center", ncols=3, frameon=False)
plt.show()

# %% tags=["hide-cell"]
table = pd.concat({set_name: accuracy.loc[keys].mean().unstack() for set_name, keys in cohort_sets.items()})[["3", "5", "7", "10", "20", "auto", "all"]]
table.map(format_points).rename(index=TITLES).rename_axis(index=[None, None], columns="Genes")

# %% [markdown]
# A third of the studies, drawn at random, were set aside, and took no part in any choice. They are unused rather than
# unseen: their scores were known while the method was made, and before its rule for the panel's size was final. Each lead below is over the best peer with 10 genes in that group of studies,
# in points, with its 95% interval. Related cohorts, such as all of TCGA's, count as one study.

# %% tags=["hide-input"]
def summarise_differences(keys):
    subset_accuracy = accuracy.loc[keys]
    peer = study.find_best_peer(subset_accuracy, 10)
    differences = {name: study.compute_difference_by_study(subset_accuracy[column], subset_accuracy[peer], cohorts.related) for name, column in {"5 genes": FIVE_GENES, '"auto"': AUTO, "10 genes": TEN_GENES}.items()}
    return {"Studies": cohorts.related[keys].nunique(), "Best peer": TITLES[peer[0]]} | {
        f"Lead with {name} (won, lost)": f"{format_with_margin(difference)} ({difference.win_count}, {difference.loss_count})" for name, difference in differences.items()
    }


pd.DataFrame({set_name: summarise_differences(keys) for set_name, keys in (cohort_sets | {"All": cohorts.index}).items()})

# %% [markdown]
# ## Where it loses

# %% tags=["hide-input"]
difficulty_masks = study.classify_cohorts(accuracy, cohorts)
table_columns = {"5 genes": FIVE_GENES, '"auto"': AUTO, "10 genes": TEN_GENES, f"{TITLES[best_peer[0]]}, 10": best_peer, "All genes": ALL_GENES}
by_difficulty = pd.DataFrame({difficulty: accuracy.loc[mask.index[mask], list(table_columns.values())].mean().set_axis(list(table_columns)) for difficulty, mask in difficulty_masks.items()}).T
deficits = (by_difficulty["5 genes"] - by_difficulty[f"{TITLES[best_peer[0]]}, 10"]).loc[lambda difference: difference < 0]
say("Five genes fall short of the peer's ten " + "; ".join(f"with {difficulty.lower()}, by {format_points(-difference)} points" for difficulty, difference in deficits.items()) + ". "
    f"*Many* is {study.MIN_MULTICLASS_COUNT} or more, a *rare* class has under {study.RARE_CLASS_THRESHOLD} samples, and a signal is *weak* if all the genes together score under {study.WEAK_SIGNAL_THRESHOLD:.0%}. "
    f'Where none of that holds, `"auto"` gives up {format_points(by_difficulty.at["None of these", "10 genes"] - by_difficulty.iloc[-1, 1])} points against ten genes, for a smaller assay.')
by_difficulty.map(format_points).assign(**{
    'Genes of "auto"': [f"{n_genes.loc[mask.index[mask], AUTO].mean():.1f}" for mask in difficulty_masks.values()],
    "Cohorts": [mask.sum() for mask in difficulty_masks.values()],
})

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Each cohort's lead over the best peer's ten genes. Left of the line, PanelSelector loses. A star marks a cohort that was set aside."}, "image": {"alt": "Two dots for each cohort. Most lie within five points of zero, on either side. The largest losses are in cohorts of four or more classes, or with a rare class or a weak signal."}}
cohort_differences = (100 * accuracy[[FIVE_GENES, AUTO]].sub(accuracy[best_peer], axis=0)).sort_values(AUTO)
labels = [f"{key}{'*' * int(cohorts.set_aside[key])} ({cohorts.n_classes[key]})" for key in cohort_differences.index]
figure, ax = plt.subplots(figsize=(7, 8), layout="constrained")
ax.axvline(0, color="black", lw=0.8)
ax.plot(cohort_differences[FIVE_GENES].to_numpy(), labels, "o", color=BLUE, mfc="none", label="5 genes")
ax.plot(cohort_differences[AUTO].to_numpy(), labels, "o", color=RED, label='"auto"')
ax.set(xlabel="Lead in held-out balanced accuracy (points)", ylabel="Cohort (classes)", ymargin=0.02)
ax.tick_params(axis="y", labelsize=9)
ax.grid(axis="y", color="0.92")
ax.legend(loc="lower right")
plt.show()

# %% [markdown]
# ## The method
#
# There are $n$ training samples in $C$ classes, and the panel is to have $k$ genes.
#
# 1. **Compress.** Each value becomes $\operatorname{asinh}(x / 2s)$, where $s$ is the median of the genes' standard deviations. That tames large values as a logarithm
#    does, and accepts negative ones. It is skipped if it raises the spread of the genes' log standard deviations, as it does for most data that are logged already.
#    Each gene then becomes a z-score, and a missing value 0.
# 2. **Distrust the covariance.** The pooled covariance $S$ within classes, with $n - C$ degrees of freedom, is blended with a prior worth 100 samples:
#
#    $$\Sigma = (1 - w)\, S + w \operatorname{diag}(S_{gg} + u_g), \qquad w = \frac{100}{100 + n}.$$
#
#    The noise prior is $u_g = 1 / (1 + r_g^4)$, where $r_g$ is the gene's standard deviation before z-scoring, over the median gene's. Genes that vary little often look good by luck.
# 3. **Screen.** Each of the $P$ pairs of classes keeps the $\max(\lfloor 500 / P \rfloor, k)$ genes with the largest $(\mu_{ag} - \mu_{bg})^2 / \Sigma_{gg}$, where $\mu$ are the class means.
# 4. **Add genes one at a time**, from all that were kept. Each is the one that most lowers
#
#    $$\sum_{\text{pairs of classes}} (1 + d^2 / 16)^{-4},$$
#
#    where $d$ is the Mahalanobis distance between the pair's means, in the panel's genes, under $\Sigma$. A term falls like that pair's error rate, so the worst pair gets the next gene.
#    A tie goes to the first name.
# 5. **Swap.** Later genes can make an early one needless. So each gene in turn, from the first, is taken out and step 4 fills its place, often with the same gene.
#    Panels of over 20 genes skip this.
# 6. **Classify** by the nearest class mean in that distance. The mean of $m$ samples is first multiplied by $m / (m + 2)$, because choosing genes
#    exaggerates it. All classes count equally.
#
# The constants were chosen on the development cohorts and the papers' benchmarks. Ranks or clipping in step 1, unequal class variances, a low-rank covariance, and averaging
# step 4 over resamples did no better there.
#
# ## The panel's size
#
# With `n_genes="auto"`, the default, steps 2, 3, 4 and 6 are cross-validated in five folds of the training samples, with groups whole, at every size up to 20, or three for every two classes if that is more.
# The peak of that curve is mostly luck. So $a - b / k$ is fitted to it by least squares, and the size is the $k$ that maximises $a - b / k - 0.003\,k$: a gene must add 0.3 points.
# Where many weak genes each add a little, that curve levels off too soon. So $a - b / (k + 5)$ takes its place if it leaves under a quarter of the squared residuals.
# With twelve classes or more, each gene settles about one class and neither curve fits, so the accuracy itself is used. No real cohort here has so many.
# A range, as `n_genes="5-10"` or `--genes 5-10`, fits the curve up to its upper end, and takes no fewer genes than its lower.

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The inner folds on SRBCT, the fitted curve, and the size chosen (dotted). Where accuracy levels off as sharply as here, the curve asks for more genes than are needed."}, "image": {"alt": "Accuracy rises steeply over the first few genes, then levels off near 100%. A smooth curve follows it."}}
srbct = gp.load("srbct")
model = gp.PanelSelector(random_state=seed).fit(srbct.X, srbct.y)
inner_accuracy = 100 * model.accuracy_by_size_
k = inner_accuracy.index.to_numpy()
ax = inner_accuracy.plot(style="o", color=BLUE, figsize=(7, 3), xticks=range(2, 21, 2))
ax.plot(k, np.polynomial.Polynomial.fit(1 / k, inner_accuracy, 1)(1 / k), color=RED)
ax.axvline(len(model.panel_), color="grey", ls=":")
ax.set(xlabel="Genes in the panel", ylabel="Inner balanced accuracy (%)")
plt.show()

# %% tags=["hide-input"]
speedups = cohorts.abess_seconds / cohorts.seconds
say(f"On a whole cohort, the sizes from two seeds differ by {cohorts.size_difference.mean():.1f} genes on average, and by {cohorts.size_difference.max():.1f} in the worst cohort. "
    f"A fit takes {1000 * cohorts.seconds.median():.0f} ms of processor time in the median cohort. That is {speedups.median():.0f} times as fast as abess, given the same genes, sizes and folds, and at worst {speedups.min():.0f} times. "
    "Where one gene of 2,000 holds all the signal, `\"auto\"` should take it alone. Of 40 simulated cohorts, it does so in:")
single_gene_counts = {(f"{n} samples", f"{effect} SD"): study.simulate_single_marker_panels(n, effect, 40, seed).count([0]) for n in (40, 100) for effect in (1, 2, 3)}
pd.Series(single_gene_counts).unstack(sort=False).rename_axis(columns="Gap between the classes")

# %% [markdown]
# ## Probabilities
#
# A discriminant's own probabilities are far too sure. `predict_proba` flattens them by one factor, fitted to the inner folds' held-out scores,
# and assumes that the classes are as common as in training.
#
# Those folds train on fewer samples, so where there is a signal the probabilities err on the cautious side.
# Here 30 simulated cohorts of 48 and 16 patients each train a panel, which then sees new patients in the same proportions.

# %% tags=["hide-input"]
tables = {}
for name, effect in ("Noise", 0), ("Signal", 1.25):
    population = gp.simulate([750, 250], effect, random_state=seed + 30)
    training = [gp.simulate([48, 16], effect, random_state=seed + number) for number in range(30)]
    probabilities = np.concatenate([gp.PanelSelector(5).fit(cohort.X, cohort.y).predict_proba(population.X)[:, 1] for cohort in training])
    bins = pd.cut(100 * probabilities, [0, 15, 35, 65, 85, 100], labels=["0–15", "15–35", "35–65", "65–85", "85–100"])
    is_rare_by_bin = pd.Series(np.tile(population.y == "B", 30)).groupby(bins, observed=False)
    tables[name] = pd.DataFrame({"Share of patients (%)": is_rare_by_bin.size() / len(probabilities), "In the rare class (%)": is_rare_by_bin.mean()}).map(format_points)
pd.concat(tables, axis=1).rename_axis("Probability given (%)")

# %% [markdown]
# ## How it was compared
#
# Each cohort is cross-validated in five folds, three times, with a patient's samples kept together and classes of under five samples left out. Every method gets the same values:
# logarithms (of CPM, for counts), with gaps at the gene's mean. Every classifier weighs the classes equally.
#
# | Peer | Its genes |
# |---|---|
# | Top F-score, mRMR, SVM-RFE | As in `RankedPanel` |
# | Lasso, elastic net | The first to enter the logistic path of glmnet (`python-glmnet`), with a mixing parameter of 1 or 0.5 |
# | abess | The best subset for a logistic model, from [abess](https://github.com/abess-team/abess). Its "auto" cross-validates the sizes 1 to 20 |
# | Shrunken centroids | The last to shrink away, as in scikit-learn's `NearestCentroid` |
#
# All but the last start from the z-scores of the 2,000 genes of highest F in the training fold. Each panel is scored by a linear SVM, and by its method's own model if it has one;
# the better of the two, over all cohorts, is shown. No peer's settings were tuned, the SVM's included.
#
# `python -m benchmarks.panel` computes it all again, from the folder of cohorts named by `GENEPANEL_COHORTS`. They are these, and `data/panel/cohorts.csv` has each one's commit and path.

# %% tags=["hide-cell"]
credits = cohorts.assign(set_aside=cohorts.set_aside.map({True: "yes", False: "no"}))
credits = credits[["study", "task", "n_samples", "set_aside", "repository", "licence"]]
credits.set_axis(["Study", "Task", "Samples", "Set aside", "From", "Its licence"], axis=1).rename_axis(None)

# %% [markdown]
# ## On the papers' benchmarks, or your data
#
# This table follows the page's parameters; a new dataset takes about a minute. Expect a smaller lead on yours: these benchmarks shaped the method,
# and the peers here get the values as they are, with no logarithm.

# %% tags=["hide-input"]
runs = load_results(audit.list_comparison_jobs(filter_available_datasets(datasets), sizes, n_repeats, seed))
fixed_size_runs, auto_size_runs = runs[runs.n_genes != "auto"], runs[runs.n_genes == "auto"]
means = fixed_size_runs.pivot_table(["held_out", "stability"], "method", "n_genes", sort=False)
say(f'With `"auto"` it reaches {auto_size_runs.held_out.mean():.1%}, with {auto_size_runs["size"].mean():.1f} genes on average.')
pd.concat({"Held out (%)": means.held_out.map(format_points), "Stability": means.stability.round(2)}, axis=1).rename(index=NAMES).rename_axis(
    index=None, columns=[None, "Genes"]
)

# %% [markdown]
# ## Try it
#
# Shuffle the order of SRBCT's genes, and multiply every value by 1,000. Does the panel change?

# %% tags=["hide-cell"]
refitted = gp.PanelSelector(random_state=seed).fit(1000 * srbct.X.sample(frac=1, axis=1, random_state=seed), srbct.y)
is_same_panel = set(refitted.get_feature_names_out()) == set(model.get_feature_names_out())
say(f"The panel is {'the same' if is_same_panel else 'different'}. Ties go by gene name, and the compression takes its scale from the data.")

# %% tags=["remove-cell"]
glue("panel_lead", f"Over {len(cohorts)} real cohorts its held-out balanced accuracy is {headline}", display=False)
