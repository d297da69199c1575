# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # What are the panels worth?
#
# Both papers choose genes on all the samples, and report the score that the search maximised. That is their field's convention, and
# it is a fair way to compare optimisers. It does not say how a panel does on a new patient, as
# [Ambroise and McLachlan](../../book/references.md) showed in 2002. Here every method is [assessed](assess.ipynb) on the same folds.
# The runs are stored; a new dataset takes about three minutes.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "leukemia_4c", "lymphoma", "srbct", "lung_michigan", "cns", "mll", "ovarian", "lung_harvard"]
methods = ["fnro", "mpac", "smallest", "random_search", "top_f", "mrmr_f", "svm_rfe", "l1_logistic", "panel"]
n_genes = 5  # rMRMR-MPAC chooses its own size, and SmallestPanel may use fewer
budget = 30_000  # subsets that a search may score in each fit
n_repeats = 4  # of five-fold cross-validation
seed = 0  # fixes the folds, the shuffles and the searches

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/audit", globals())

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from myst_nb import glue

import genepanel as gp
from genepanel.report.style import (
    BLUE,
    GREY,
    NAMES,
    ORANGE,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies import audit
from genepanel_book.studies.descriptions import filter_available_datasets
from genepanel_book.studies.statistics import compute_paired_difference

use_style()
available_datasets = filter_available_datasets(datasets)
true_runs = load_results(audit.list_audit_jobs(available_datasets, methods, n_genes, n_repeats, seed, budget))
permuted_runs = load_results(audit.list_audit_jobs(available_datasets, methods, n_genes, 1, seed, budget, permutations=[1, 2, 3]))
means, null_means = (runs.groupby("method", sort=False)[["apparent", "held_out", "stability", "size"]].mean() for runs in (true_runs, permuted_runs))
accuracy_texts = {method: f"{row.apparent:.1%} apparent and {row.held_out:.1%} held out" for method, row in means.iterrows()}
say(
    f"**Averaged over {len(available_datasets)} benchmarks, the balanced accuracy of "
    + "; that of ".join(f"{NAMES[method]} is {accuracy_texts[method]}" for method in methods[:2])
    + f".** With shuffled labels, where guessing scores {true_runs.chance.mean():.1%}, the apparent figure is still {listed(f'{null_means.apparent[method]:.1%}' for method in methods[:2])}."
    + (f" Not run: {listed(NAMES[key] for key in datasets if key not in available_datasets)}." if available_datasets != datasets else "")
)

# %% tags=["hide-input", "poster"] mystnb={"figure": {"caption": "Every apparent accuracy overstates, and it ranks the methods wrongly. On shuffled labels every method is guessing, whatever it reports. Means over the benchmarks."}, "image": {"alt": "For each method, a bar joins held-out to apparent accuracy. The searches have high apparent accuracies, but some of the lowest held-out ones. With shuffled labels, all held-out points lie on the guessing line and the bars are long."}}
def plot_apparent_and_held_out(true_runs, permuted_runs):
    """Plot each method's mean apparent and held-out accuracy, joined by a bar."""
    _, axes = plt.subplots(
        1, 2, figsize=(8.6, 4.2), sharex=True, sharey=True, layout="constrained"
    )
    titles = "True labels", "Shuffled labels: nothing to find"
    for ax, runs, title in zip(axes, (true_runs, permuted_runs), titles, strict=True):
        columns = ["apparent", "held_out", "chance"]
        means = 100 * runs.groupby("method", sort=False)[columns].mean()
        rows = list(means.index.map(NAMES))
        ax.hlines(rows, means.held_out, means.apparent, color="0.8", lw=3, zorder=0)
        ax.plot(
            means.apparent,
            rows,
            "o",
            color=ORANGE,
            mfc="white",
            mew=2,
            label="Apparent",
        )
        ax.plot(means.held_out, rows, "o", color=BLUE, label="Held out")
        ax.axvline(means.chance.mean(), color=GREY, ls=":", label="Guessing")
        ax.set(title=title, xlabel="Balanced accuracy (%)", xlim=(None, 102))
    axes[0].invert_yaxis()
    axes[0].legend(frameon=False, loc="center left", bbox_to_anchor=(0.12, 0.5))


plot_apparent_and_held_out(true_runs, permuted_runs)
plt.show()

# %% tags=["hide-input"]
pd.DataFrame(
    {
        "Genes": means["size"].round(1),
        "Apparent (%)": means.apparent.map(format_percent_value),
        "Held out (%)": means.held_out.map(format_percent_value),
        "Stability": means.stability.round(2),
        "Shuffled: apparent (%)": null_means.apparent.map(format_percent_value),
        "Shuffled: held out (%)": null_means.held_out.map(format_percent_value),
    }
).rename(index=NAMES).rename_axis(None)

# %% [markdown]
# ## The methods
#
# The four searches may each score the same number of subsets, so F-NRO's early stop is off. F-NRO, random search and `SmallestPanel` share
# the pool of 500 genes and the leave-one-out SVM. A search's apparent accuracy comes from the cross-validated predictions that it scored; that of the other five is
# their training accuracy. The searches maximise plain accuracy, as published, so a balanced score is a little hard on them where classes are uneven.
#
# The four standard methods work on z-scores of the values as published, and end in a linear SVM with balanced class weights. mRMR here divides the F-score by the mean correlation,
# SVM-RFE drops a fifth of the genes at a time, and L1 logistic regression eases its penalty until enough genes enter.
# [`PanelSelector`](panel.ipynb) was developed on these benchmarks, which favours it.
#
# ## How firm is the order?
#
# Methods that are about a point apart can change places with the luck of the folds. Here are two of them, with more repeats of the
# cross-validation. The longer study begins with the same folds as the one above, and differs in nothing else.

# %% tags=["hide-input"]
def get_tied_accuracies(repeats):
    runs = load_results(audit.list_audit_jobs(available_datasets, audit.TIED_METHODS, n_genes, repeats, seed))
    return runs.pivot_table("held_out", "dataset", "method", sort=False).rename(columns=NAMES)


rows = {}
for repeats in sorted({n_repeats, audit.EXTENDED_REPEATS}):
    pair = get_tied_accuracies(repeats)
    difference = compute_paired_difference(pair.iloc[:, 0], pair.iloc[:, 1])
    rows[f"{repeats} repeats"] = {
        **{f"{name} (%)": format_percent_value(mean) for name, mean in pair.mean().items()},
        "Difference": format_percent_value(difference.mean, "+"),
        "95% margin": f"±{format_percent_value(difference.margin)}",
    }
pd.DataFrame(rows).T

# %% [markdown]
# With the defaults the two change places, and both differences lie well within their margin over the benchmarks. So read them as tied,
# here and wherever else this book orders them.
#
# ## Each benchmark
#
# Balanced accuracy in percent: held out, with the apparent figure in brackets.

# %% tags=["hide-input"]
def tabulate_by_dataset(runs, texts):
    """Arrange `texts`, one per run, with a row per method and a column per dataset."""
    table = texts.groupby([runs.method, runs.dataset]).first().unstack()
    table = table.reindex(index=runs.method.unique(), columns=runs.dataset.unique())
    return table.rename(index=NAMES, columns=NAMES).rename_axis(
        index=None, columns=None
    )


def format_accuracies(run):
    return f"{100 * run.held_out:.0f}\xa0({100 * run.apparent:.0f})"


low, high = (true_runs.interval.str[side] for side in (0, 1))
say(f"One held-out figure is rough: the median 95% interval is {100 * (high - low).median():.0f} points wide.")
tabulate_by_dataset(true_runs, true_runs.apply(format_accuracies, axis=1))

# %% [markdown]
# The stability of the panels, from 0 (no more alike than chance) to 1 (always the same genes):

# %% tags=["hide-input"]
tabulate_by_dataset(true_runs, true_runs.stability.map("{:.2f}".format))

# %% [markdown]
# The same accuracies with shuffled labels, as means of three shuffles:

# %% tags=["hide-input"]
null_by_dataset = permuted_runs.groupby(["method", "dataset"], sort=False)[["held_out", "apparent"]].mean().reset_index()
tabulate_by_dataset(null_by_dataset, null_by_dataset.apply(format_accuracies, axis=1))

# %% [markdown]
# ## Golub's own test set
#
# Leukemia1 joins a training set of 38 patients to a separate test set of 34. Each method chooses its panel from the first, and calls
# the second. The searches are random, so they run ten times. F-NRO and random search begin with the same random panels, so
# they agree whenever one of those is already perfect on the training set.

# %% tags=["hide-input"]
golub_runs = load_results(audit.list_golub_jobs(methods, n_genes, 10, seed, budget)).groupby("method", sort=False)
pd.DataFrame(
    {
        "Apparent balanced accuracy (%)": golub_runs.apparent.mean().map(format_percent_value),
        "Test samples right, of 34": golub_runs.right.mean().round(1),
        "Worst run": golub_runs.right.min(),
        "Best run": golub_runs.right.max(),
    }
).rename(index=NAMES).rename_axis(None)

# %% [markdown]
# ## What it means
#
# The signal in most of these benchmarks is real, and a few genes carry much of it. But the last points of apparent accuracy, over which
# optimisers compete, are mostly fitted noise: they do not carry over to new samples, and the genes that earn them change from fold to fold.
#
# ## Try it
#
# Shuffle Colon's labels, and raise F-NRO's budget a hundredfold. Which will gain, the apparent accuracy or the held-out one?

# %% tags=["hide-cell"]
colon = gp.load("colon")
y = colon.y.sample(frac=1, random_state=seed).to_numpy()
for evaluations in (100, 10_000):
    model = gp.FNRO(max_evaluations=evaluations, random_state=seed)
    assessment = gp.assess(model, colon.X, y, random_state=seed, n_repeats=2, n_permutations=0, baselines=False)
    say(f"{evaluations:,} subsets: {model.fit(colon.X, y).apparent_accuracy_:.1%} apparent, {assessment.accuracy:.1%} held out.")
say("Only the apparent accuracy can really gain. With nothing to find, any change in the other is luck.")

# %% tags=["remove-cell"]
for method in [name for name in ("fnro", "mpac") if name in methods]:
    glue(f"audit_{method}", accuracy_texts[method], display=False)
