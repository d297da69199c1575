# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Table 8: does F-NRO reproduce?
#
# The paper's last table gives, for each dataset, the highest accuracy of any run and the smallest
# panel that reached it. This page does the same with our runs, and then sums up Tables 2 to 7.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
sizes = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]
n_runs = 30  # for each dataset and size
seed = 0  # every run's random stream derives from it

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import fnro

departures = check_parameters("fnro/comparison", globals(), protocol=fnro.PROTOCOL)

# %% tags=["hide-input"]
import pandas as pd
from IPython.display import display
from myst_nb import glue
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.svm import SVC

import genepanel as gp
from genepanel.preprocess import Standardiser
from genepanel.report.style import (
    NAMES,
    format_percent_value,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies.fnro import (
    VERDICTS,
    compare_averages,
    compare_with_paper,
    judge_best_runs,
    load_published_best,
)
from genepanel_book.studies.published import load_published_values
from genepanel_book.studies.statistics import select_best_runs
from genepanel_book.tables import (
    format_accuracy_and_size,
)

use_style()


def format_table_8(runs):
    """Tabulate our best runs with the paper's F-NRO row and the rows that it quotes."""
    best_runs = select_best_runs(runs, "dataset")
    printed = load_published_values("fnro").query("table == '8'").set_index("dataset")
    fnro_rows = load_published_best().reindex(best_runs.index)
    rows = {
        "F-NRO, published": format_accuracy_and_size(fnro_rows.value, fnro_rows.n_genes),
        "F-NRO, reproduced": format_accuracy_and_size(best_runs.apparent_accuracy, best_runs.n_genes),
        "Verdict on accuracy": judge_best_runs(best_runs),
    }
    other_methods = printed[printed.method != "F-NRO"]
    for method, quoted in other_methods.groupby("method", sort=False):
        rows[f"{method} (quoted)"] = format_accuracy_and_size(quoted.value, quoted.n_genes)
    table = pd.DataFrame(rows).reindex(best_runs.index).fillna("–")
    return table.rename(index=NAMES).rename_axis(None).T


runs = load_results(fnro.list_search_jobs(datasets, sizes, n_runs, seed))
best_runs = select_best_runs(runs, "dataset")
comparison = compare_with_paper(runs)
agreeing_count = int(comparison.verdict.isin(["same", "close"]).sum())
say(
    f"**{agreeing_count} of the {len(comparison)} numbers in Tables 2 to 7 reproduce to within one sample.** " * (not departures)
    + "These runs depart from the paper's protocol, so they do not test whether it reproduces. " * bool(departures)
    + f"Our runs reach 100% apparent accuracy on {(best_runs.apparent_accuracy == 1).sum()} of the {len(datasets)} datasets."
)
format_table_8(runs)

# %% [markdown]
# Each cell is an *apparent* accuracy in percent, with the number of genes in brackets. The verdict is
# **same** if the two print the same, **close** within one sample, and otherwise **higher** or **lower**.
#
# The rows marked *quoted* are other papers' results as the F-NRO paper prints them. We have not rerun
# them, and they are not like for like: some are not whole numbers of samples, so they are means or
# come from other protocols, while F-NRO's is its single best run.
#
# ## Tables 2 to 7 at a glance
#
# The verdicts on every published number, by dataset and then by column:

# %% tags=["hide-input"]
def count_verdicts(comparison, by):
    counts = pd.crosstab(comparison[by], comparison.verdict)
    counts = counts.reindex(index=comparison[by].unique(), columns=VERDICTS, fill_value=0)
    return counts.rename(index=NAMES).rename_axis(index=None, columns=None)


if not comparison.empty:
    display(count_verdicts(comparison, "dataset"), count_verdicts(comparison, "column"))

# %% [markdown]
# One sample is a generous margin for an average of 30 runs, so here is a stricter look at the averages.

# %% tags=["hide-input"]
def describe_averages(comparison):
    """Describe the differences from the paper's averages, and their significance."""
    if comparison.empty:
        return "The paper prints no row for these datasets and sizes."
    averages = compare_averages(comparison)
    differences, significant = averages.difference, averages.difference[averages.is_significant]
    return (
        f"Our {len(differences)} averages differ from the published ones by "
        f"{format_percent_value(differences.abs().mean())} points on average, and by "
        f"{format_percent_value(differences.abs().max())} at most. Ours is higher in {(significant > 0).sum()} "
        f"rows and lower in {(significant < 0).sum()} by more than the 95% margin of the "
        "two sets of runs; luck alone would do that in about one row in twenty."
    )


say(describe_averages(comparison))

# %% [markdown]
# ## What it means
#
# With the defaults, the paper's tables reproduce closely, though more averages differ than luck explains, in
# both directions. One untested explanation is that ties choose most genes, and the authors' sort settled
# them by position where we draw lots.
#
# The best of 30 runs is itself a matter of luck, and so is the size at which a perfect panel first turns
# up. Another seed moves both, in either direction; the averages are the figures to compare. None of them
# says how a panel would do on new patients.
#
# ## Try it
#
# These scores come from our own SVM solver. Does plain scikit-learn agree on the best Colon panel?

# %% tags=["hide-cell"]
colon = gp.load("colon")
run = select_best_runs(
    load_results(fnro.list_search_jobs(["colon"], fnro.SIZES, 30)), "dataset"
).iloc[0]
panel = Standardiser().fit_transform(colon.X[run.genes])
score = cross_val_score(SVC(kernel="linear"), panel, colon.y, cv=LeaveOneOut()).mean()
say(
    f"The stored apparent accuracy is {run.apparent_accuracy:.2%}, and scikit-learn gives {score:.2%}."
)

# %% tags=["remove-cell"]
glue("fnro_agreeing", f"{agreeing_count} of the {len(comparison)}", display=False)
