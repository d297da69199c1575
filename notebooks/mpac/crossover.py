# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does crossover help, or only its extra evaluations?
#
# At equal iterations, crossover doubles the panels that an optimiser scores; for MPA it adds a half. Here every method
# also gets MPAC's budget, as more iterations, and so does random search. The convergence curves stand in for those that
# the paper probably shows past the end of our text. The tests are our addition.

# %% tags=["parameters"]
datasets = ["leukemia", "leukemia_3c", "leukemia_4c", "colon", "lymphoma", "cns", "srbct", "mll", "ovarian", "lung_harvard"]
optimisers = ["mpa", "aoa", "bat", "eo", "gwo", "pso", "wso"]
budget = 30100  # evaluations in each run; what MPAC spends
n_runs = 30
seed = 0  # fixes the folds and the searches

# %% tags=["remove-input"]
from genepanel_book import check_parameters
from genepanel_book.studies import mpac

_ = check_parameters("mpac/crossover", globals(), protocol=mpac.PROTOCOL)

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.ticker import EngFormatter, LogLocator, NullLocator

import genepanel as gp
from genepanel.app.comparison.statistics import (
    compute_convergence_curves,
    rank_methods,
    run_paired_tests,
)
from genepanel.report.comparison import figures
from genepanel.report.comparison.tables import format_verdicts
from genepanel.report.style import (
    BLUE,
    COLOURS,
    GREY,
    NAMES,
    ORANGE,
    apply_display_names,
    listed,
    say,
    use_style,
)
from genepanel_book.studies.mpac import (
    format_method_name,
    get_scored_runs,
    summarise_metric,
)
from genepanel_book.tables import tabulate_mean_and_std

use_style()
equal_iteration_runs = get_scored_runs(mpac.list_search_jobs(datasets, optimisers, n_runs, seed))
equal_budget_runs = get_scored_runs(
    mpac.list_equal_budget_jobs(datasets, optimisers, n_runs, seed, budget=budget)
)
pairs = {format_method_name(name, True): format_method_name(name, False) for name in optimisers}
tests = {
    "Crossover, at equal iterations": run_paired_tests(equal_iteration_runs, pairs),
    "Crossover, at equal evaluations": run_paired_tests(equal_budget_runs, pairs),
    "No crossover, against random search": run_paired_tests(
        equal_budget_runs, dict.fromkeys(pairs.values(), "Random")
    ),
    "Crossover, against random search": run_paired_tests(
        equal_budget_runs, dict.fromkeys(pairs, "Random")
    ),
}
verdict_counts = pd.DataFrame(
    {title: table.verdict.value_counts() for title, table in tests.items()}
)
verdict_counts = (
    verdict_counts.reindex(["better", "unclear", "worse"])
    .fillna(0)
    .astype(int)
    .T.rename_axis(columns=None)
)
improvement_texts = [f"{row.better} of {row.sum()}" for _, row in verdict_counts.iterrows()]
equal_budget_tests = tests["Crossover, at equal evaluations"]
improvement_counts = (equal_budget_tests.verdict == "better").groupby(equal_budget_tests.method).sum()
first_method, *other_methods = pairs
other_improvements = [f"{pairs[name]} on {improvement_counts[name]}" for name in other_methods if improvement_counts[name]]
gain_text = f"a clear gain on {improvement_counts[first_method]}" if improvement_counts[first_method] else "no clear gain on any"
say(
    f"**At an equal budget, crossover gives {pairs[first_method]}"
    + ", the paper's own optimiser," * (optimisers[0] == "mpa")
    + f" {gain_text} of the {equal_budget_runs.dataset.nunique()} datasets.** "
    + f"It does help other optimisers: {listed(other_improvements)}. " * bool(other_improvements)
    + f"In all that is {improvement_texts[1]} pairs of dataset and optimiser, against {improvement_texts[0]} at equal iterations. "
    + f"At the equal budget, runs spent {listed(f'{n:,}' for n in sorted(set(equal_budget_runs.n_evaluations)))} evaluations."
    + " So few runs can hardly reach significance." * (n_runs < 12)
)
verdict_counts

# %% [markdown]
# Each test is Wilcoxon's signed-rank test on runs that share their folds, two-sided at 5%, with Holm's correction within
# each row of this table. The fitness rests on *apparent* accuracy, so these tests compare searches, not how their panels
# would do on new patients.
#
# With the defaults, MPA ranks at the top with or without crossover.
# Most of the others' gains are on datasets where accuracy is near perfect either way, so they are smaller panels, not more accurate
# ones. Where a very small panel is perfect, as on Lymphoma, several optimisers do worse than random search, which tries many.
#
# ## Convergence at equal iterations
#
# This is the paper's comparison. Each small plot is one optimiser on one dataset, and a row shares its scale.

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Mean best fitness by iteration; lower is better, and a wide range has a logarithmic scale. Crossover spends more evaluations in each iteration."}, "image": {"alt": "A grid of plots, with a row for each dataset and a column for each optimiser. Each has two falling curves. That with crossover lies well below the other for BAT and WSO, and close to it elsewhere."}}
def plot_convergence(curves):
    """Plot each optimiser with and without crossover, one subplot per dataset and optimiser."""
    x_column = curves.columns[2]
    by_dataset = curves.groupby("dataset", sort=False)
    figure, axes = plt.subplots(
        len(by_dataset), len(pairs), sharex=True, sharey="row", squeeze=False,
        figsize=(max(1 + 1.2 * len(pairs), 6), 1 + 1.15 * len(by_dataset)), layout="constrained",
    )
    for row, (dataset, dataset_curves) in zip(axes, by_dataset, strict=True):
        for ax, (hybrid_name, base_name) in zip(row, pairs.items(), strict=True):
            lines = [
                (hybrid_name, "With crossover", BLUE, "-"),
                (base_name, "Without", ORANGE, "--"),
                ("Random", "Random search", GREY, ":"),
            ]
            for method, label, colour, line_style in lines:
                curve = dataset_curves[dataset_curves.method == method]
                if len(curve):
                    ax.plot(curve[x_column], curve.fitness, line_style, color=colour, label=label)
            ax.tick_params(labelsize=9)
        row[0].set_ylabel(dataset)
        if 0 < figures.MIN_RATIO_FOR_LOG_AXIS * dataset_curves.fitness.min() < dataset_curves.fitness.max():
            row[0].set_yscale("log")
            row[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            row[0].yaxis.set_major_formatter("{x:g}")
            row[0].yaxis.set_minor_locator(NullLocator())
    for ax, base_name in zip(axes[0], pairs.values(), strict=True):
        ax.set_title(base_name)
        ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    figure.align_ylabels()
    figure.supxlabel(x_column.capitalize(), size="medium")
    figure.legend(handles=axes[0, 0].lines, loc="outside upper center", ncols=3, frameon=False)


plot_convergence(apply_display_names(compute_convergence_curves(equal_iteration_runs, "iteration", np.arange(0, 101, 2))))
plt.show()

# %% tags=["hide-input"]
say("Each hybrid against itself without crossover, with the corrected p-value in brackets:")
format_verdicts(tests["Crossover, at equal iterations"])

# %% [markdown]
# ## Convergence at equal evaluations

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Mean best fitness by evaluations spent. Random search, in grey, draws a size and then that many genes."}, "image": {"alt": "The same grid against evaluations, with a third curve for random search. Each curve falls fast at first and then levels off."}}
steps = np.linspace(mpac.POPULATION, max(budget, 2 * mpac.POPULATION), 61).astype(int)
plot_convergence(apply_display_names(compute_convergence_curves(equal_budget_runs, "evaluations", steps)))
plt.show()

# %% tags=["hide-input"]
say("Each hybrid against itself without crossover, with the corrected p-value in brackets:")
format_verdicts(tests["Crossover, at equal evaluations"])

# %% [markdown]
# The final fitness behind these curves, and each method against random search:

# %% tags=["hide-cell"]
from IPython.display import display

display(
    tabulate_mean_and_std(equal_budget_runs, "fitness", list(equal_budget_runs.dataset.unique())).T.stack(future_stack=True),
    *map(format_verdicts, list(tests.values())[2:]),
)

# %% [markdown]
# ## Across the datasets

# %% tags=["hide-input"] mystnb={"figure": {"caption": "A critical-difference diagram at equal evaluations. Filled markers have crossover. Nemenyi's test at 5% cannot tell apart the methods under one black bar."}, "image": {"alt": "The methods in order of mean rank, from best at the top left to worst at the bottom right, under long bars that each span most of them."}}
styles = {
    format_method_name(name, crossover): figures.LineStyle(COLOURS.get(NAMES[name], "#8C564B"), is_solid=crossover)
    for name in [*optimisers, "random_sizes"]
    for crossover in (False, True)
}
ranking = rank_methods(summarise_metric(equal_budget_runs, "fitness", "mean"))
figures.plot_critical_difference(plt.figure(), ranking, styles, "fitness")
plt.show()

# %% tags=["hide-input"]
say(
    f"Friedman's test gives p = {ranking.p_value:.1g}. " * (equal_budget_runs.dataset.nunique() > 1)
    + f"The mean ranks are {listed(f'{method} {rank:.1f}' for method, rank in ranking.ranks.items())}. "
    + "The leukaemia sets share one matrix, so this test takes the evidence for somewhat more than it is."
    * (sum("leukemia" in key for key in datasets) > 1)
)

# %% [markdown]
# ## Try it
#
# PSO with crossover takes half as many iterations on the same budget. Which do you expect to score more *different*
# panels on Colon?

# %% tags=["hide-cell"]
colon = gp.load("colon")
pso, psoc = (
    gp.MPAC(optimiser="pso", crossover=c, max_evaluations=mpac.BUDGET, random_state=seed).fit(colon.X, colon.y)
    for c in (False, True)
)
say(
    f"Of {pso.n_evaluations_:,} requests, {pso.n_distinct_:,} differ in PSO and {psoc.n_distinct_:,} in PSOC. The rest are repeats."
)
