# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # How fast is it?
#
# Most figures here are ratios of two times, measured side by side in one run. `make bench` installs the other libraries and measures them all again;
# `python -m benchmarks svm` measures one.

# %% tags=["hide-input"]

import numpy as np
import pandas as pd
from myst_nb import glue
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.svm import SVC

import genepanel as gp
from genepanel.preprocess import Standardiser
from genepanel.report.style import NAMES, listed, say, use_style
from genepanel_book.studies import speed

use_style()


def format_ratio(ratio):
    return f"{ratio:,.{0 if ratio >= 100 else 1 if ratio >= 2 else 2}f}×"


def format_speedups(speedups):
    rows = [
        {
            "Met": "yes" if speedup.meets_goal else "no",
            "Beside": speedup.peer,
            "Goal": f"{speedup.goal:,}×",
            "Typical": format_ratio(speedup.geometric_mean),
            "Worst": format_ratio(speedup.ratios.min()) if len(speedup.ratios) > 1 else "",
        }
        for speedup in speedups
    ]
    return pd.DataFrame(rows, [speedup.name for speedup in speedups])


speedups = speed.list_speedups()
format_speedups(speedups)

# %% [markdown]
# *Typical* is the geometric mean over the cases below, and a goal is judged by it.
#
# ## Where it falls short
#
# - **The SVM and kNN** lead by less with larger panels, with classes that overlap, and for kNN with more samples. scikit-learn's time is mostly a fixed overhead, and ours is all arithmetic,
#   which for kNN grows with the square of the samples.
# - **`PanelSelector`** spends much of its few milliseconds on checking its input, and on the five extra selections that calibrate it.
# - **Reading** a long table: our parser, Arrow's, takes about as long as pandas by itself. We also check the size, settle the encoding, hash the file,
#   and keep each cell's text so that a bad one can be named.
# - **Two workers** share the folds and the shuffles, but not the start of Python, the reading, the guards, the final fit or the report.
#   The runs of F-NRO share no work at all, so their ratio is about the most that this machine's second core gives.
# - **Short commands** are mostly imports, figures and, the first time, compiling. [What you wait for](#what-you-wait-for) has their goals.
#
# ## Scoring a subset
#
# A search spends nearly all its time here. Cells show the ratio to scikit-learn's `cross_val_predict`, and our microseconds for a subset of k genes.
# The last two rows are simulated. First the SVM, with leave-one-out:

# %% tags=["hide-input"]
labels = NAMES | {"mrmr_f": "mRMR (F over correlation)"}


def pivot_text(cells, rows, columns):
    table = cells.pivot_table("text", rows, columns, aggfunc="first", sort=False)
    return table.rename(index=labels, columns=labels).rename_axis(
        index=None, columns=None
    )


def tabulate_by_size(times):
    ratios = speed.compute_time_ratios(times).map(format_ratio)
    cells = times.assign(text=ratios + times.genepanel_us.map(" ({:,.0f} µs)".format))
    return pivot_text(cells, "dataset", "k").add_prefix("k = ")


tabulate_by_size(speed.load_table("svm"))

# %% [markdown]
# And kNN, with ten folds:

# %% tags=["hide-input"]
tabulate_by_size(speed.load_table("knn"))

# %% [markdown]
# ### Large real cohorts
#
# Today's studies are larger than the papers' benchmarks. These are all the cohorts of 130 samples or more that we have. Three of them guided our work on the kernels:
# asthma, influenza and the tumour types. The two of breast cancer and the one of ovarian cancer were timed only afterwards. The SVM:

# %% tags=["hide-input"]
TASKS = {
    "breast_er_maqc_train": "Breast, ER status (MAQC)",
    "ovary_tn_gse51088": "Ovary, tumour or normal",
    "breast_er_gse3143": "Breast, ER status (GSE3143)",
    "asthma_nasal": "Asthma",
    "flu_challenge": "Influenza, symptoms",
    "tcga_tissue": "Eleven tumour types",
}


def tabulate_cohorts(name):
    times = speed.load_table(name)
    tasks = times.dataset.replace(TASKS)
    return tabulate_by_size(times.assign(dataset=tasks + times.samples.map(", {} samples".format)))


tabulate_cohorts("svm_cohorts")

# %% [markdown]
# And kNN:

# %% tags=["hide-input"]
tabulate_cohorts("knn_cohorts")

# %% tags=["hide-input"]
svm, knn = (pd.concat(map(speed.load_table, [name, f"{name}_cohorts"])) for name in ("svm", "knn"))
say(
    f"Of {svm.compared.sum():,} SVM predictions that both sides made, {svm.differing.sum()} differed, and of {knn.compared.sum():,} kNN predictions, "
    f"{knn.differing.sum()}. scikit-learn ran at its default, looser tolerance; the tests tighten it, and allow a difference only in a numerical tie."
)

# %% [markdown]
# We store only the timings. The cohorts are these, and `data/speed/credits.csv` has each one's commit and path.

# %% tags=["hide-cell"]
credits = speed.load_table("credits").replace({"cohort": TASKS}).set_index("cohort").rename_axis(None)
credits[["study", "repository", "licence"]].set_axis(["Study", "From", "Its licence"], axis=1)

# %% [markdown]
# ### The SVM's shortcut
#
# Leave-one-out asks for as many fits as there are samples, but most are unnecessary.
#
# 1. Fit once on all samples. The solution rests on a few of them, the support vectors.
# 2. Leaving out any other sample changes nothing. A sample that the full fit gets wrong stays wrong.
# 3. A support vector can cross the boundary, when left out, only if some boundary that passes through it fits the others at least as well as the present one.
#    A cheap lower bound on the loss of all such boundaries often shows that none does, above all for small panels.
# 4. For each of the rest, lower its weight to zero and repair the solution, which takes a few small steps.
#    The idea is from Cauwenberghs and Poggio; see the [references](../book/references.md).
# 5. With several classes there is a machine for each pair, which sees only that pair's samples.
#
# This is exact, not an approximation. Inside a search there is a further saving that the table leaves out:
# NRO uses only each round's best panel, so a panel is dropped at its first error too many.
#
# ### kNN's shortcut
#
# One pass over the pairs of samples serves all the folds. It is made in single precision, of which a processor does twice as much at once, and keeps one neighbour more than will vote.
# If that one is further than the others by more than any rounding error, the voters are certain. If not, they are found again in double precision. So this is exact too.
# Data with few distinct values tie often and need both passes, which makes them about three times as slow.
#
# ## Filters
#
# Ratios to the fastest library that computes the same thing. No library that we tried has rMRMR or the Kullback-Leibler filter. A dash is a case in which another library was faster, or that would take the peer minutes.

# %% tags=["hide-input"]
def tabulate_filters():
    times = speed.load_table("filters")
    times["comparison"] = times["filter"].map(labels) + ", beside " + times.peer
    cells = times.assign(text=(times.theirs / times.genepanel).map(format_ratio))
    return pivot_text(cells, "comparison", "case").fillna("–")


say(f"The scores correlate, or the chosen genes agree, at {speed.load_table('filters').agreement.min():.3f} or better.")
tabulate_filters()

# %% [markdown]
# ## What you wait for
#
# Each wait is a multiple of the time beside it, so less is better. The test at equal depth is a second, smaller assessment, made only where the classes differ in depth.
# `compare`'s own work is loading, watching, storing and gathering, for two optimisers and random search; writing the report is not counted.

# %% tags=["hide-input"]
def tabulate_latencies():
    times = pd.concat(map(speed.load_table, ["waits", "demo", "overhead"])).set_index("wait").rename_axis(None)
    multiples = times.seconds / times.theirs
    return pd.DataFrame(
        {
            "Beside": times.beside,
            "Goal": times.target.map("{:g}×".format),
            "Measured": multiples.map("{:.2f}×".format),
            "Met": np.where(multiples <= times.target, "yes", "no"),
        }
    )


tabulate_latencies()

# %% [markdown]
# ## From Python, a command or a notebook
#
# Seconds for the same job, on two cores. A command also starts Python and imports the libraries; a notebook does so twice, and renders its page.

# %% tags=["hide-input"]
def format_seconds(value):
    return f"{value:.0f}" if value >= 10 else f"{value:#.2g}"


def tabulate_interfaces():
    times = speed.load_table("interfaces").set_index("job").rename_axis(None)
    return times.map(format_seconds, na_action="ignore").fillna("–")


tabulate_interfaces()

# %% [markdown]
# ## Ten times the size
#
# Seconds for a simulated cohort, as its samples, genes and classes grow one at a time and then together. The last column is the peak memory at the largest size, in multiples of the
# matrix, itself included. Evaluators and searches score 50 subsets, and `select` makes two repeats and four shuffles.

# %% tags=["hide-input"]
def tabulate_scaling():
    times = speed.load_table("scaling")
    times["shape"] = [
        f"{row.samples:,} × {row.genes:,} × {row.classes}" for row in times.itertuples()
    ]
    table = pivot_text(times.assign(text=times.seconds.map(format_seconds)), "feature", "shape")
    sorted_times = times.iloc[np.argsort(times.samples * times.genes, kind="stable")]
    peaks = sorted_times.groupby("feature").matrices.last()[times.feature.unique()]
    return table.fillna("–").assign(Memory=peaks.map("{:.1f}×".format).to_numpy())


tabulate_scaling()

# %% [markdown]
# ReliefF compares every sample with every other, so it grows with the square of the samples. So does kNN, though for so few subsets most of its time goes on reading the matrix. The SVM has a machine for each pair of classes.
# SVM-RFE and L1 logistic regression are scikit-learn's solvers, which make their own copies, and exceed our aim of four times the matrix. They take minutes at the largest size, so it is left out.
# `select` can reach about five times, for counts or for a table with its genes in columns.
# A full search of such a cohort takes minutes or more, and `select` says how long first.
#
# ## Method
#
# In a race, each process has one thread, and the sides run in turns. Compiling is not timed, but for the first demo. Times are medians of several turns, but for whole searches, assessments and commands, which run once.
# Subsets, whole fits, `PanelSelector`, `assess` and `compare` are in processor time.
#
# | Race | Details |
# |---|---|
# | Subsets | Distinct random subsets of each paper's pool; none is cached or dropped early. We score 1,200 in each case, and scikit-learn the first 3 to 18 of them. libsvm runs its own leave-one-out on a precomputed kernel. The NumPy kNN takes a batch's distances from one matrix product. |
# | Whole fits | Our time includes the filter, and counts a repeated subset as an evaluation. The peers run a few dozen evaluations of a scikit-learn fitness. |
# | `PanelSelector` | Five genes, with calibration. SVM-RFE drops a fifth of the genes at a time, as in [the audit](beyond/audit.ipynb); scikit-learn's `RFE` takes ten steps. |
# | `assess` | Five folds and the same number of shuffles as `permutation_test_score` on that `RFE`, whose time is scaled up from nine shuffles. |

# %% tags=["hide-input"]
machine = speed.load_machine_info()
say(f"Measured on {listed(f'{name} {value}' for name, value in machine.items())}.")

# %% [markdown]
# ## Try it
#
# Do our SVM and scikit-learn's give the same label for every sample?

# %% tags=["hide-cell"]
colon = gp.load("colon")
X = Standardiser().fit_transform(colon.X)
subsets = np.random.default_rng(0).choice(X.shape[1], (10, 5), replace=False)
our_predictions = gp.SVMEvaluator(X, colon.y).predict(subsets)
sklearn_predictions = [cross_val_predict(SVC(kernel="linear"), X[:, subset], colon.y, cv=LeaveOneOut()) for subset in subsets]
say(f"{(our_predictions == sklearn_predictions).sum()} of {our_predictions.size} predictions agree.")

# %% tags=["remove-cell"]
glue("small_speed", speed.format_headline("svm", "knn"), display=False)
glue("large_speed", speed.format_headline("svm_cohorts", "knn_cohorts"), display=False)
