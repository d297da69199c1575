# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The league: does the choice of optimiser matter?
#
# Papers on these benchmarks mostly offer a new optimiser. Here nearly every original optimiser of the library [mealpy](https://github.com/thieu1995/mealpy),
# and each of ours, gets the same problems and the same budget. The nearest earlier study, by Vermetten and others
# ([arXiv:2402.09800](https://arxiv.org/abs/2402.09800)), ran 294 implementations on continuous test functions.

# %% tags=["parameters"]
entrant = ""  # your own optimiser, as FILE.py:Class, to add to the league

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("beyond/league", globals())

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import pandas as pd

import genepanel as gp
from genepanel.app.comparison.grid import BASELINE
from genepanel.report import BLUE, GREY, ORANGE, RED
from genepanel.report.style import NAMES, listed, say, use_style
from genepanel_book.studies import league, speed
from genepanel_book.studies.league import LOCAL_SEARCH, correlate_ranks
from genepanel_book.tables import render_sortable_table

use_style()
league_tables = league.load_league()
if entrant:
    league_tables = league.add_optimiser(league_tables, entrant)
table = league.rank_optimisers(league_tables)
non_baselines = table.drop([BASELINE, LOCAL_SEARCH])
against_random, against_local = (
    non_baselines[column].value_counts().reindex(["better", "unclear", "worse"], fill_value=0)
    for column in ("against_random", "against_local")
)
positions = table["rank"].rank(method="min").astype(int)
higher_rank_counts = {name: (non_baselines["rank"] < table["rank"][name]).sum() for name in (BASELINE, LOCAL_SEARCH)}
seed_correlation = correlate_ranks(table.first_half_rank, table.second_half_rank)
held_out_correlation = correlate_ranks(-table["rank"], table.held_out)
say(
    f"**Of {len(non_baselines)} optimisers, {higher_rank_counts[BASELINE]} rank above random panels, and {higher_rank_counts[LOCAL_SEARCH]} above a plain local search.** After correcting for so many tests, "
    f"{against_random.better} are significantly better than random panels and {against_random.worse} worse; against the local search, {against_local.better} are better and {against_local.worse} worse. "
    f"The ranking's correlation with that on other seeds is {seed_correlation.rho:.2f}, and with held-out accuracy {held_out_correlation.rho:.2f}."
)

# %% [markdown]
# **These ranks carry an origin bias.** A gene is selected above one half, so an optimiser that drifts to the origin gets small panels, which the fitness rewards.
# [Mirroring the encoding](../mpac/mirrored.ipynb) shows how much that helps EO, GWO and AOA on rMRMR-MPAC's protocol. The league has not been run mirrored.

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Each dot is an optimiser, placed by its mean rank in the league. Top: its fitness, as a multiple of the best small panel's. Bottom: its accuracy on the samples that chose the genes (hollow) and on held-out ones (filled), in the same folds."}, "image": {"alt": "Two scatter plots against mean rank. In the upper, fitness worsens steadily with rank, with local search near the best end and random search in the middle. In the lower, apparent accuracy lies far above held-out accuracy and falls with rank, while held-out accuracy is a wide, nearly level cloud."}}
_, (top, bottom) = plt.subplots(2, figsize=(8, 7), sharex=True, layout="constrained")
styles = {"better": (BLUE, "o"), "unclear": (GREY, "s"), "worse": (ORANGE, "v")}
for verdict, (colour, marker) in styles.items():
    verdict_rows = table[table.against_random.fillna("unclear") == verdict]
    style = {"color": colour, "marker": marker, "linestyle": "none", "markersize": 4.5}
    top.plot(verdict_rows["rank"], verdict_rows.best_small_ratio, label=verdict, **style)
    bottom.plot(verdict_rows["rank"], 100 * verdict_rows.apparent_in_folds, markerfacecolor="none", **style)
    bottom.plot(verdict_rows["rank"], 100 * verdict_rows.held_out, **style)
annotations = {LOCAL_SEARCH: "Local search", BASELINE: "Random search"}
if entrant and (added_name := league_tables.entrants.optimiser.iloc[-1]) in table.index:
    annotations[added_name] = "Yours"
for name, title in annotations.items():
    row = table.loc[name]
    arrow = {"arrowstyle": "-", "color": RED, "shrinkB": 6}
    top.annotate(title, (row["rank"], row.best_small_ratio), (0, 50), textcoords="offset points", ha="center", color=RED, arrowprops=arrow)
    for ax, height in (top, row.best_small_ratio), (bottom, 100 * row.held_out):
        ax.plot(row["rank"], height, "o", color=RED, markerfacecolor="none", markersize=11)
top.axhline(1, color="black", linewidth=0.8)
top.set(yscale="log", ylabel="Fitness over the best small panel's")
top.set_yticks([1, 2, 4, 8, 16], ["1", "2", "4", "8", "16"])
top.minorticks_off()
top.legend(title="Against random search", frameon=False, loc="upper left")
bottom.set(xlabel="Mean rank by fitness (1 is best)", ylabel="Accuracy (%): held out, and apparent")
plt.show()

# %% [markdown]
# ## The rules

# %% tags=["hide-input"]
mealpy_versions = league_tables.entrants.origin.str.extract(r"\(mealpy (.*?)\)")[0].dropna()
stationary_names = league.find_stationary_optimisers(league_tables)
say(
    f"The problem is rMRMR-MPAC's: choose any number of genes from a pool of 50, for a low kNN error and a small panel. Each optimiser has "
    f"{league.POPULATION} agents and {league.BUDGET:,} evaluations, with its schedule fitted to them, and makes {league.N_RUNS} runs on each of "
    f"{listed(NAMES[key] for key in league.DATASETS)}. Held-out accuracy comes from one five-fold cross-validation around the filter and the search, on "
    f"{listed(NAMES[key] for key in league.HELD_OUT_DATASETS)}.\n\n"
    f"A verdict is Wilcoxon's signed-rank test on the logarithm of the fitness, over the {len(league_tables.best_small)} paired runs, with Holm's correction for "
    f"the {len(table) - 1} tests against each baseline. So few runs can show only large differences, and *unclear* does not mean equal. Random search draws a size, and then that many genes. The local search adds, drops or swaps one gene at a time, and was not tuned.\n\n"
    f"**The {len(mealpy_versions)} classes named *Original* are mealpy {mealpy_versions.iloc[0]}'s implementations, at their default settings** but for the population and the iterations. "
    "They may differ from their authors' programs, and tuning, a transfer function or a larger budget could change their order. "
    f"Another {len(league.SURROGATE_OPTIMISERS)}, which fit a model of the fitness at every step, are too slow to enter: {listed(league.SURROGATE_OPTIMISERS)}.\n\n"
    f"The {len(stationary_names)} entrants that end every run at their first random panel are not ranked, and count in no test or correlation: {listed(stationary_names)}. "
    "They follow a gradient, which is zero on a thresholded fitness. These did not finish every run, and are left out too:"
)
failures = league.summarise_failures(league_tables)
failures = failures.assign(failure_rate=failures.failure_rate.map("{:.0%}".format))[["status", "failure_rate", "message"]]
failures.set_axis(["What happened", "Share of runs", "First message"], axis=1).rename_axis(None)

# %% [markdown]
# ## How far from the best?

# %% tags=["hide-input"]
known_optimum_runs = league.get_runs_with_known_optimum(league_tables)
optimum_rates = known_optimum_runs.groupby("optimiser").is_optimal.mean()
say(
    f"For each run's folds we scored every panel of up to {league.MAX_EXHAUSTIVE_SIZE} genes. The median optimiser ends at {non_baselines.best_small_ratio.median():.2f} times the fitness of the best of them, "
    f"and the league's winner, {table.index[0]}, at {table.best_small_ratio.iloc[0]:.2f} times (geometric means; lower is better). A larger panel can be fitter still, "
    f"and {non_baselines.best_small_match_rate.mean():.0%} of the optimisers' runs match or beat the small one.\n\n"
    f"In {len(known_optimum_runs.groupby(['dataset', 'run']))} of the {len(league_tables.best_small)} problems a small panel makes no error, so it is the proven optimum. There the median run keeps "
    f"{known_optimum_runs.n_genes.median():.0f} genes where {known_optimum_runs.n_genes_best.median():.0f} would do, and {known_optimum_runs.is_optimal.mean():.1%} of the runs find the optimum. "
    f"The optimiser that does so most often, {optimum_rates.idxmax()}, manages it in {optimum_rates.max():.0%}."
)

# %% [markdown]
# ## Does the ranking hold?

# %% tags=["hide-input"]
shared_top_ten = set(table.first_half_rank.nsmallest(10).index) & set(table.second_half_rank.nsmallest(10).index)
say(
    f"Split the runs in two by their seeds, and rank each part. Spearman's correlation between the two rankings is {seed_correlation.rho:.2f}, and {len(shared_top_ten)} of the first ten are the same.\n\n"
    f"Between a good place and held-out accuracy it is {held_out_correlation.rho:.2f} (p = {held_out_correlation.p_value:.1g}). The table shows how much is at stake."
)
groups = {
    "The first ten": table.head(10),
    "All": table,
    "The last ten": table.tail(10),
    "Local search": table.loc[[LOCAL_SEARCH]],
    "Random search": table.loc[[BASELINE]],
}
means = pd.DataFrame({title: 100 * rows[["apparent_in_folds", "held_out"]].mean() for title, rows in groups.items()}).T
means.round(1).set_axis(["Apparent accuracy (%)", "Held-out accuracy (%)"], axis=1)

# %% [markdown]
# Optimisers do differ as searches, and their broad order holds on other seeds, though the first ten change. But nearly half rank below random panels,
# and a hill climber with nothing to tune is ahead of most: a new optimiser should be tried against both. A better search raises the apparent accuracy, and
# here does not raise the held-out one; if anything it lowers it a little. That last finding rests on one cross-validation of each of four datasets, whose folds all the optimisers
# share. So its p-value does not speak for other datasets, and the held-out gap between any two optimisers is mostly luck.
#
# ## The table
#
# Click a heading to sort by it. The accuracies are those of the held-out grid.

# %% tags=["hide-input"]
render_sortable_table(
    pd.DataFrame(
        {
            "Place": positions,
            "Optimiser": table.index,
            "Mean rank": table["rank"].round(1),
            "Against random": table.against_random.fillna("–"),
            "Against local": table.against_local.fillna("–"),
            "Times best small": table.best_small_ratio.round(2),
            "Genes": table.n_genes.round(1),
            "Apparent (%)": (100 * table.apparent_in_folds).round(1),
            "Held out (%)": (100 * table.held_out).round(1),
        }
    )
)

# %% [markdown]
# ## Enter your own
#
# Write it as in [Compare optimisers](../../book/compare.md). This makes its runs on the same pools, folds and seeds, and writes this page again with it in the table:
#
# ```sh
# genepanel run beyond/league -p entrant mine.py:Drift
# ```
#
# The league's own runs are in `data/league`, and `genepanel reproduce league` makes them again.

# %% tags=["hide-input"]
optimiser_times, study = speed.load_table("entrants"), speed.load_table("study").iloc[0]
ratios = optimiser_times["scikit-learn"] / optimiser_times.genepanel
say(
    f"Such studies are cheap because our evaluators are fast. For three of mealpy's optimisers on two datasets, an evaluation through `compare` is {ratios.min():.0f} to {ratios.max():.0f} times "
    f"as fast as with scikit-learn's fitness. A study of {study.optimisers:.0f} built-in optimisers on {study.datasets:.0f} datasets, with {study.runs:.0f} runs of {study.budget:,.0f} evaluations "
    f"and the held-out grid, takes {study.seconds:.0f} seconds of one core. Both are processor times, from `benchmarks/compare.py`."
)

# %% [markdown]
# ## Try it
#
# Give local and random search a tenth of the league's budget on Colon, live. Do you expect the same one to lead?

# %% tags=["hide-cell"]
short_comparison = gp.compare(
    "local", "colon", n_runs=10, budget=league.BUDGET // 10, population=league.POPULATION, held_out_repeats=0, store=False, progress=False
)
say(f"The mean fitnesses are {listed(f'{fitness:.4f} for {name}' for name, fitness in short_comparison.means('fitness').iloc[0].items())}.")
