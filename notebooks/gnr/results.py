# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Does GNR's crossover beat NRO?
#
# [GNR](https://doi.org/10.3390/ijms26157587) is its authors' sequel to [F-NRO](../fnro/workflow.ipynb), and changes one step. With probability 0.3, fusion is replaced by a uniform crossover,
# whose child takes each coordinate from the best position with probability 0.8, and otherwise from one random agent. It reports 100% apparent accuracy on all six datasets.
# Here GNR, NRO and random search get the published panel sizes, the same seeds and the same number of panels to score.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]
n_runs = 30  # with the paper's stopping rule, for each dataset and optimiser
n_budget_runs = 20  # at an equal budget
n_repeats = 10  # of five-fold cross-validation, at that budget
budget = 5000  # panels scored in a search, with no early stop
seed = 0  # every run's random stream derives from it

# %% tags=["remove-input"]
from genepanel_book import check_parameters, load_study

departures = check_parameters("gnr/results", globals(), protocol=["datasets", "n_runs"])
study = load_study("gnr")
protocol = study.protocol
if not set(datasets) <= set(protocol.PUBLISHED.index):
    raise ValueError(f"datasets must have a published panel size ({', '.join(protocol.PUBLISHED.index)}); got {datasets}.")
if min(n_budget_runs, n_repeats) < 2:
    raise ValueError(f"n_budget_runs and n_repeats must be at least 2; got {n_budget_runs} and {n_repeats}.")

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genepanel as gp
from genepanel.app.comparison.statistics import run_signed_rank_tests
from genepanel.report.style import (
    COLOURS,
    MARKERS,
    NAMES,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel.search import GNR
from genepanel_book.studies.statistics import compute_margin

use_style()
LABELS = {"gnr": "GNR", "nro": "NRO", "random": "Random"}
BASELINES, ALL_DATASETS = ["nro", "random"], "Mean"
budget_runs = study.load_results(protocol.list_search_jobs(protocol.run_search, datasets, n_budget_runs, seed, budget))
held_out_runs = study.load_results(protocol.list_search_jobs(protocol.assess_search, datasets, n_repeats, seed, budget))


def pivot_runs(runs, column):
    """Return `column` by (dataset, run) and optimiser, with each run's mean over datasets."""
    table = runs.pivot(index=["dataset", "run"], columns="optimiser", values=column)
    return pd.concat({key: table.loc[key] for key in datasets} | {ALL_DATASETS: table.groupby("run").mean()})


def compare_with_baselines(table, keys):
    """Test GNR against each baseline on the datasets `keys`, as one Holm family."""
    differences = {(key, name): table.gnr[key] - table[name][key] for key in keys for name in BASELINES}
    family = list(differences.values())
    results = run_signed_rank_tests([-values for values in family])  # it takes losses
    results = results.assign(difference=[values.mean() for values in family], margin=list(map(compute_margin, family)))
    return results.set_axis(pd.MultiIndex.from_tuples(differences))


def format_p_value(p):
    return "< 0.001" if p < 0.001 else f"{p:.3f}"


def describe_test(measure, baseline):
    test = tests[measure].loc[ALL_DATASETS, baseline]
    p_text = format_p_value(test.p)
    return f"{format_percent_value(test.difference, '+')} ± {format_percent_value(test.margin)} points (p {'' if '<' in p_text else '= '}{p_text})"


accuracies = {"Apparent": pivot_runs(budget_runs, "apparent_accuracy"), "Held-out": pivot_runs(held_out_runs, "held_out_accuracy")}
tests = {
    measure: pd.concat([compare_with_baselines(table, datasets), compare_with_baselines(table, [ALL_DATASETS])])
    for measure, table in accuracies.items()
}
VERDICTS = {"better": "beats", "worse": "loses to", "unclear": "does not differ significantly from"}
verdicts = {measure: VERDICTS[table.verdict[ALL_DATASETS, "nro"]] for measure, table in tests.items()}
significant_count = sum((table.verdict.drop(ALL_DATASETS, level=0) != "unclear").sum() for table in tests.values())
apparent_gap = format_percent_value(abs(tests["Apparent"].difference[ALL_DATASETS, "nro"]))
say(
    f"**At an equal budget, GNR {verdicts['Apparent']} NRO in apparent accuracy, with a gap of {apparent_gap} points. On held-out samples, it {verdicts['Held-out']} NRO.** "
    f"Averaged over the datasets, GNR minus NRO is {describe_test('Apparent', 'nro')} apparent, and {describe_test('Held-out', 'nro')} held out. "
    f"GNR minus random search is {describe_test('Apparent', 'random')} and {describe_test('Held-out', 'random')}. "
    f"Of the {len(tests) * len(BASELINES) * len(datasets)} tests on single datasets, {significant_count} are significant."
)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "GNR's accuracy minus each baseline's, at an equal budget. Bars are 95% t intervals of the paired differences; each plot has its own scale."}, "image": {"alt": "Two plots, for apparent and held-out accuracy, with one row per dataset and one for their mean. Each row has GNR's difference from NRO and from random search, with an interval, beside a line at zero."}}
row_keys = [*datasets, ALL_DATASETS]
figure, axes = plt.subplots(1, 2, figsize=(8, 3.8), sharey=True, layout="constrained")
for ax, (measure, table) in zip(axes, tests.items(), strict=True):
    ax.axvline(0, color="black", linewidth=0.8)
    for baseline, offset in zip(BASELINES, (-0.15, 0.15), strict=True):
        rows = table.xs(baseline, level=1)
        ax.errorbar(
            100 * rows.difference, np.arange(len(rows)) + offset, xerr=100 * rows.margin, linestyle="none",
            marker=MARKERS[NAMES[baseline]], color=COLOURS[NAMES[baseline]], label=f"GNR − {LABELS[baseline]}",
        )
    ax.set(xlabel=f"{measure} accuracy, difference (points)")
axes[0].set_yticks(range(len(row_keys)), [NAMES[key] for key in row_keys])
axes[0].invert_yaxis()
figure.legend(*axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2, frameon=False)
plt.show()

# %% tags=["hide-input"]
means = {f"{measure} accuracy (%)": table.groupby(level=0, sort=False).mean() for measure, table in accuracies.items()}
pd.concat(means, axis=1).map(format_percent_value).rename(index=NAMES, columns=LABELS).rename_axis(columns=[None, None])

# %% [markdown]
# *Apparent* accuracy is leave-one-out on the samples that chose the genes, as in the paper. For *held-out* accuracy, the filter and the search see only the training folds.
# Each ± is a 95% t interval. The p-values are from Wilcoxon's signed-rank test on runs paired by seed, which fixes the folds and the initial population. Holm's correction covers each measure's two means, and separately its per-dataset tests, folded below.
# All runs share the same samples, so the tests describe the randomness of the search and the folds, not new patients.

# %% tags=["hide-cell"]
pd.concat(
    {
        measure: pd.DataFrame({"GNR's lead": table.difference.map(lambda value: format_percent_value(value, "+")), "p": table.p.map(format_p_value), "Verdict": table.verdict})
        for measure, table in tests.items()
    },
    axis=1,
).rename(index=LABELS).rename(index=NAMES)

# %% [markdown]
# ## Do the published panels score 100%?

# %% tags=["hide-input"]
panels = protocol.PUBLISHED.join(study.load_results(protocol.list_panel_jobs()).set_index("dataset")).loc[datasets]
is_confirmed = (panels.evaluator_accuracy == panels.published) & (panels.sklearn_accuracy == panels.published)
say(
    f"**{is_confirmed.sum()} of {len(panels)} do**, in apparent accuracy, by both `SVMEvaluator` and scikit-learn's `SVC`. "
    "That confirms the data and the classifier. It does not test the search."
)

# %% tags=["hide-cell"]
score_columns = {"published": "Published (%)", "evaluator_accuracy": "SVMEvaluator", "sklearn_accuracy": "scikit-learn"}
panel_table = panels[list(score_columns)].map(format_percent_value).rename(columns=score_columns)
panel_table.assign(Genes=panels.genes.str.replace(" ", ", ")).rename(index=NAMES).rename_axis(None)

# %% [markdown]
# ## Does its protocol find such panels?
#
# The protocol is F-NRO's: 500 agents search the top 500 genes by F-score for 30 generations, or until five bring no improvement. We read the published 100% as the best of its 30 runs, as in F-NRO's Table 8.

# %% tags=["hide-input"]
runs = study.load_results(protocol.list_search_jobs(protocol.run_search, datasets, n_runs, seed))
summary = runs.groupby(["dataset", "optimiser"], sort=False).agg(
    reproduced=("apparent_accuracy", "max"),
    mean_accuracy=("apparent_accuracy", "mean"),
    perfect_count=("apparent_accuracy", lambda values: (values == 1).sum()),
    evaluation_count=("n_evaluations", "mean"),
    tolerance=("n_samples", lambda sample_counts: 1 / sample_counts.iloc[0]),
)
comparison = study.compare(summary.xs("gnr", level=1)[["reproduced", "tolerance"]].reset_index()).set_index("dataset").loc[datasets]
perfect_counts = summary.perfect_count.unstack()
dataset_counts, run_counts = (perfect_counts > 0).sum(), perfect_counts.sum()
shortfalls = [
    f"{format_percent_value(row.reproduced)}% on {NAMES[row.Index]} with {row.n_genes} genes"
    for row in comparison.query("verdict != 'same'").itertuples()
]
emphasis = "" if departures else "**"
say(
    f"{emphasis}GNR reaches 100% on {dataset_counts.gnr} of {len(datasets)} datasets, NRO on {dataset_counts.nro}, and random search on {dataset_counts.random}.{emphasis} "
    f"They do so in {run_counts.gnr}, {run_counts.nro} and {run_counts.random} of {n_runs * len(datasets)} runs. "
    + (f"Elsewhere, GNR's best apparent accuracy is {listed(shortfalls)}." if shortfalls else "")
)

# %% tags=["hide-cell"]
pd.DataFrame(
    {
        "Best apparent (%)": summary.reproduced.map(format_percent_value),
        "Mean apparent (%)": summary.mean_accuracy.map(format_percent_value),
        "Runs at 100%": summary.perfect_count,
        "Panels scored per run": summary.evaluation_count.map("{:,.0f}".format),
        "Against the paper": [comparison.verdict[key] if name == "gnr" else "" for key, name in summary.index],
    }
).rename(index=LABELS).rename(index=NAMES).rename_axis([None, None])

# %% [markdown]
# ## Sources and departures
#
# - We could not open the paper's tables. The panels and accuracies are from [its authors' README](https://github.com/ShahadAlkamli/GNR-Algorithm/blob/02ef6b9152864a29fa13e14812d876f003765c56/README.md),
#   and the optimiser follows [their program](https://github.com/ShahadAlkamli/GNR/blob/20bd13058d0463763674ecac29e4b449f91d3f30/GNR.py).
# - That program tries every size from 2 to 25. We run only each dataset's published size, so we have fewer chances of a perfect panel, and do not test whether that size is the smallest.
# - Tied coordinates are ordered at random, [as for F-NRO](../../book/fnro_ambiguities.md). The program leaves them to an unstable sort.
# - The equal budget, the held-out samples and random search are our additions. The budget is that of [NRO against random search](../fnro/optimisers.ipynb); a run of the paper's may score up to 15,000 panels.
#
# ## Try it
#
# A child takes 80% of its coordinates from the best position, and its panel is its largest coordinates. What fraction of the best five-gene panel do you expect it to inherit?

# %% tags=["hide-cell"]
inherited_fractions = []


class InheritanceRecordingGNR(GNR):
    def select_survivors(self, candidates):
        best, best_panel = self.problem.best, self.problem.best_solution
        is_child = (candidates == best).mean(axis=1) > 0.5
        super().select_survivors(candidates)
        inherited_fractions.extend(self.problem.solutions[is_child][:, best_panel].mean(axis=1))


srbct = gp.load("srbct")
gp.FNRO(n_genes=5, optimiser=InheritanceRecordingGNR, random_state=seed).fit(srbct.X, srbct.y)
say(
    f"In one run on SRBCT, {np.mean(inherited_fractions):.0%}. The other parent is a fission product, with many coordinates clipped to exactly 1. "
    "The child's share of those equals or exceeds the best position's largest coordinates, and displaces most of its genes."
)
