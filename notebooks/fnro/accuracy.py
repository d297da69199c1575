# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Tables 2 to 7: how accurate is F-NRO?
#
# The paper runs F-NRO 30 times for each panel size from 2 to 25, and prints some of the sizes.
# The defaults below are that full protocol, whose runs are stored. With other values, the missing
# runs are computed, at a fraction of a second each.

# %% tags=["parameters"]
dataset = "colon"  # a benchmark's key
sizes = [2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25]
n_runs = 30  # for each size
seed = 0  # every run's random stream derives from it
filter = "f_score"  # or mutual_info_classif, relieff_5, mrmr, ...
pool_size = 500  # genes that the filter keeps
optimiser = "nro"  # as the authors coded it; or nro_printed, random
population = 500
n_iterations = 30  # at most
patience = 5  # stop after so many without improvement
C = 1.0  # the SVM's penalty
cv = None  # a number of folds; None is leave-one-out

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import fnro

departures = check_parameters("fnro/accuracy", globals(), protocol=fnro.SETTINGS | {"n_runs": 30}, title=lambda: fnro.format_table_title(dataset), exclude=["dataset"])

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd
from IPython.display import display
from matplotlib.ticker import MaxNLocator

import genepanel as gp
from genepanel.report.style import (
    BLUE,
    NAMES,
    ORANGE,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.runs import load_results
from genepanel_book.studies.descriptions import get_descriptions
from genepanel_book.studies.fnro import (
    COLUMNS,
    VERDICTS,
    compare_with_paper,
    summarise_runs,
)
from genepanel_book.studies.statistics import select_best_runs

use_style()
settings = {
    "filter": filter, "pool_size": pool_size, "optimiser": optimiser, "population": population,
    "n_iterations": n_iterations, "patience": patience, "C": C, "cv": cv,
}
runs = load_results(fnro.list_search_jobs([dataset], sorted(sizes), n_runs, seed, **settings))
comparison = compare_with_paper(runs)
description = get_descriptions([dataset]).iloc[0]
best_run = select_best_runs(runs, "dataset").iloc[0]
accuracies_at_best_size = runs[runs.n_genes == best_run.n_genes].apparent_accuracy
say(
    f"**On {NAMES[dataset]}, the best of {len(runs)} runs has an apparent accuracy of "
    f"{best_run.apparent_accuracy:.2%} with {best_run.n_genes} genes**; the average run of that size has "
    f"{accuracies_at_best_size.mean():.2%}. The filter kept {min(pool_size, description.n_genes_total)} of {description.n_genes_total:,} genes."
)

# %% [markdown]
# ## Published and reproduced
#
# All numbers are *apparent* accuracies or metrics, in percent: the samples that score a panel also chose it.

# %% [markdown] tags=["once"]
# A number is the **same** if it prints the same, **close** if it is within one
# sample of the published one (allowing for rounding), and otherwise **higher** or **lower**.

# %% tags=["hide-input"]
def format_comparison(comparison):
    """Format one dataset's comparison in the layout of the paper's table."""
    formatted = comparison.assign(
        published=comparison.published.map(format_percent_value),
        reproduced=comparison.reproduced.map(format_percent_value),
        difference=comparison.difference.map(lambda difference: format_percent_value(difference, "+")),
    )
    row_names = ["published", "reproduced", "difference", "verdict"]
    wide = formatted.pivot(index="n_genes", columns="column", values=row_names)
    table = wide.stack(level=0, future_stack=True)
    return table[list(COLUMNS.values())].rename_axis(index=["Genes", ""], columns=None)


if comparison.empty:
    say("The paper prints no row for this dataset and these sizes.")
else:
    counts = comparison.verdict.value_counts()
    verdict_text = (
        "These runs depart from the paper's protocol, so the verdicts below do not test whether it reproduces."
        if departures
        else f"Of {len(comparison)} published numbers, our verdict is {listed(f'*{verdict}* for {counts[verdict]}' for verdict in VERDICTS if verdict in counts)}."
    )
    say(f"One sample is {100 / description.n_samples:.2f} points. {verdict_text}")
    display(format_comparison(comparison))

# %% [markdown] tags=["once"]
# The columns mean what they do in the authors' program. *Best* and *Average* are over the runs, and
# the CI is the 95% interval of that average. *Worst* is the weakest round of any run, the random start
# included. *Precision*, *Recall* and *F1* are weighted by class size, and each is its own maximum over the runs.

# %% [markdown]
# ## Every size

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Apparent accuracy by panel size. The band spans our weakest to our best run; hollow markers are the paper's."}, "image": {"alt": "Apparent accuracy against panel size: a line for our average, a band up to our best run, and hollow markers for the published best and average."}}
def plot_accuracy_by_size(summary, comparison):
    """Plot one dataset's summary and the paper's values against panel size."""
    _, ax = plt.subplots(figsize=(8, 3.8), layout="constrained")
    percentages = 100 * summary
    ax.fill_between(
        percentages.index, percentages["Worst run"], percentages.Best, color=BLUE, alpha=0.12, lw=0
    )
    for column, colour, marker in ("Best", ORANGE, "^"), ("Average", BLUE, "o"):
        style = {"color": colour, "marker": marker}
        ax.plot(percentages[column], ms=4, label=f"{column}, reproduced", **style)
        paper_rows = comparison[comparison.column == column]
        if len(paper_rows):
            points = paper_rows.n_genes.to_numpy(int), 100 * paper_rows.published.to_numpy()
            ax.plot(
                *points, ls="", mfc="none", ms=10, label=f"{column}, published", **style
            )
    ax.set_ylim(top=min(ax.get_ylim()[1], 100.6))
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set(xlabel="Genes in the panel", ylabel="Apparent accuracy (%)")
    ax.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))


summary = summarise_runs(runs).loc[dataset]
plot_accuracy_by_size(summary, comparison)
plt.show()

# %% tags=["hide-cell"]
summary.map(format_percent_value).rename_axis("Genes")

# %% [markdown]
# ## The genes
#
# The paper names no genes. Here is the best panel of each size that beats all smaller ones.

# %% tags=["hide-input"]
def format_panels(best_runs):
    """Tabulate the accuracy and genes of each run."""
    table = pd.DataFrame(
        {
            "Genes": best_runs.n_genes,
            "Apparent accuracy (%)": best_runs.apparent_accuracy.map(format_percent_value),
            "Panel": best_runs.genes.map(", ".join),
        }
    )
    return table.set_index("Genes")


best_by_size = select_best_runs(runs, "n_genes")
format_panels(best_by_size[~best_by_size.apparent_accuracy.cummax().duplicated()])

# %% [markdown]
# Other runs reach similar scores with other genes, so one panel is not a list of biomarkers.
# These genes recur most.

# %% tags=["hide-input"]
def count_frequent_genes(runs, gene_count=10):
    """Count the runs whose panel contains each gene."""
    run_counts = runs.genes.explode().value_counts().sort_index()
    top_counts = run_counts.sort_values(ascending=False, kind="stable").head(gene_count)
    return top_counts.rename_axis(None).to_frame(f"Panels that hold it, of {len(runs)}")


count_frequent_genes(runs)

# %% [markdown] tags=["once"]
# ## Try it
#
# The paper's headline is the best of 30 runs. How far apart do you expect five single runs to be?
# This cell runs them live, with five genes, on the embedded Colon data.

# %% tags=["hide-cell", "once"]
colon = gp.load("colon")
models = [
    gp.FNRO(n_genes=5, random_state=seed + run).fit(colon.X, colon.y)
    for run in range(5)
]
genes = {gene for model in models for gene in model.get_feature_names_out()}
say(
    f"Their apparent accuracies are {listed(f'{model.apparent_accuracy_:.2%}' for model in models)}, "
    f"and their 25 places hold {len(genes)} different genes."
)
