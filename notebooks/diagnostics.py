# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Do the report's intervals hold?
#
# The report gives a sensitivity, a specificity and an AUC with 95% intervals, and can promise a sensitivity. Here each is checked on simulated cohorts of 100 genes, with `PanelSelector`.
# The truth is how the panel from the whole cohort does on 2,000 new patients of each class. The runs are stored; new ones take about five minutes.

# %% tags=["parameters"]
n_cohorts = 40  # for each design and effect
seed = 0  # fixes the cohorts

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("diagnostics", globals())

# %% [markdown]
# One cohort first. The second class is the positive one, here and below.

# %%
import genepanel as gp
from genepanel.report.formatting import format_decimal, format_estimate

data = gp.simulate([50, 50], effect=1, n_genes=100, random_state=seed)
held_out = gp.assess(gp.PanelSelector(), data.X, data.y, n_permutations=0).predictions
print("Sensitivity:", format_estimate(held_out.sensitivity(1)))
print("Specificity:", format_estimate(held_out.specificity(1)))
print("AUC:", format_estimate(held_out.auc(1), format_decimal))

# %% [markdown]
# ## The intervals
#
# Sensitivity and specificity get [the interval of the balanced accuracy](beyond/assess.ipynb), within one class. The AUC's is a score interval: it holds each value from which the estimate lies
# within 1.96 of Hanley and McNeil's standard errors. Like the others, it counts a group once, and is widened by how much a sample's outcome varies between repeats. Predictive values take
# the sensitivity and the specificity both at their limits; they are checked at a prevalence of 10%. The five markers of a class are raised by 0.5, 1 or 2 standard deviations.

# %% tags=["hide-input"]
import pandas as pd

from genepanel.app.selection.threshold import CONFIDENCE
from genepanel.report.style import say, use_style
from genepanel_book.runs import load_results
from genepanel_book.studies import diagnostics

use_style()
METRIC_TITLES = {"sensitivity": "Sensitivity", "specificity": "Specificity", "auc": "AUC", "mean_auc": "Mean AUC", "ppv": "PPV", "npv": "NPV"}


def tabulate_percentages(rows, value, columns):
    table = rows.pivot_table(value, "design", columns, sort=False).rename_axis(index=None, columns=None)
    return (100 * table).round().astype(int).rename(columns=METRIC_TITLES)


cohorts = load_results(diagnostics.list_interval_jobs(n_cohorts, seed))
intervals = diagnostics.compute_coverage(cohorts, list(METRIC_TITLES))
coverage_by_metric = intervals.groupby("metric").covered.mean()
coverage_by_case = intervals.groupby(["metric", "design", "effect"]).covered.mean()
metric, design, effect = coverage_by_case.idxmin()
say(
    f"**Over {len(cohorts):,} cohorts, each kind of interval holds the truth {coverage_by_metric.min():.0%} to {coverage_by_metric.max():.0%} of the time.** "
    f"The worst single case is {coverage_by_case.min():.0%} of {n_cohorts} cohorts ({METRIC_TITLES[metric]}; {design}; effect {effect:g}). Coverage (%), by the patients in each class:"
)
tabulate_percentages(intervals, "covered", "metric")

# %% [markdown]
# The price is width. Mean widths, in points:

# %% tags=["hide-input"]
tabulate_percentages(intervals, "width", "metric")

# %% [markdown]
# ## The cut-off
#
# If a cut-off's true sensitivity were just the one asked for, the number of positive samples below it would be binomial. `select` lets no more held-out samples fall below it than the
# lowest tenth of that distribution allows. If even none is too many, the cohort is too small to promise. The argument is exact for one fixed model; the held-out scores come from the
# folds' models, so it needs this check. These cohorts are cross-validated twice, not five times.

# %% tags=["hide-input"]
cut_offs = diagnostics.summarise_cut_offs(n_cohorts, seed)
promised = cut_offs[cut_offs.promised]
met_rate_by_effect = promised.groupby("effect").is_met.mean()
say(
    f"**Of {len(promised):,} promises, made with {CONFIDENCE:.0%} confidence, {promised.is_met.mean():.0%} were kept on new patients**, and {met_rate_by_effect.min():.0%} at the worst effect ({met_rate_by_effect.idxmin():g}). "
    f"The other {len(cut_offs) - len(promised)} requests were declined; {cut_offs[~cut_offs.promised].is_met.mean():.0%} of those would have been met."
)
table = cut_offs.groupby(["design", "asked"], sort=False).agg(promised=("promised", "all"), is_met=("is_met", "mean"), true_sensitivity=("true_sensitivity", "mean"))
table[["is_met", "true_sensitivity"]] = (100 * table[["is_met", "true_sensitivity"]]).round().astype(int)
table.set_axis(["Promised", "Met (% of cohorts)", "Mean sensitivity (%)"], axis=1).rename_axis(["Negative + positive", "Asked for"])

# %% [markdown]
# To estimate what the cut-off costs, each fold chooses its own, from a cross-validation of its training samples. A cut-off rests on a few samples, so the intervals also span
# those of the held-out scores at the final cut-off.

# %% tags=["hide-input"]
cut_off_coverage = diagnostics.compute_coverage(cut_offs, ["sensitivity", "specificity"]).groupby(["metric", "effect"]).covered.mean()
say(
    f"They hold the true sensitivity {cut_off_coverage['sensitivity'].mean():.0%} of the time, and the specificity {cut_off_coverage['specificity'].mean():.0%}. "
    f"**At an effect of {cut_off_coverage['specificity'].idxmin():g} the specificity's holds only {cut_off_coverage['specificity'].min():.0%}**, so trust it less where the AUC is low."
)

# %% [markdown]
# ## Differences
#
# Two methods, or a model with and without the genes, are compared fold by fold. The folds' training samples overlap, so the t-test takes Nadeau and Bengio's variance: that of the folds'
# differences, times $1/n + 1/(k - 1)$ for $n$ folds in all and $k$ in a repeat.

# %% tags=["hide-input"]
gains = diagnostics.compute_coverage(load_results(diagnostics.list_cut_off_jobs(n_cohorts, seed)), ["gain"])
false_positive_rates = (pd.to_numeric(cohorts.p_of_equals) <= 0.05).groupby(cohorts.design).mean()
say(
    f"With two covariates, one of them informative, **the interval of the gain in AUC holds the truth {gains.covered.mean():.0%} of the time** "
    f"({gains.groupby('design').covered.mean().min():.0%} in the worst design). When one method is run on two equally good sets of genes, "
    f"**the difference is called beyond chance in {false_positive_rates.mean():.0%} of cohorts**, where 5% is intended ({false_positive_rates.max():.0%} in the worst design: {false_positive_rates.idxmax()})."
)
