"""The runs of the study gnr: its published panels, its protocol, and equal budgets."""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.preprocessing import scale
from sklearn.svm import SVC

import genepanel as gp
from genepanel_book import Job, derive_seed

# An edit to a task, or to a definition that it uses, recomputes its runs.
# Increment VERSION after any other change that alters them, such as in a library.
VERSION = 1
OPTIMISERS = ["gnr", "nro", "random"]
PUBLISHED = pd.read_csv(Path(__file__).with_name("published.csv"), index_col="dataset")


def score_panel(data, columns):
    """Return the leave-one-out accuracy of the genes at `columns`, by two SVMs."""
    X = scale(SimpleImputer().fit_transform(data.X.iloc[:, columns]))
    y = data.y.to_numpy(str)
    reference_scores = cross_val_score(SVC(kernel="linear"), X, y, cv=LeaveOneOut())
    return {
        "evaluator_accuracy": gp.SVMEvaluator(X, y).accuracy([range(len(columns))])[0],
        "sklearn_accuracy": np.mean(reference_scores),
    }


def run_search(data, run, **settings):
    """Fit one model on all of `data`. `FNRO`'s defaults are also GNR's protocol."""
    model = gp.FNRO(**settings).fit(data.X, data.y, data.groups)
    return {
        "apparent_accuracy": model.apparent_accuracy_,
        "genes": list(model.get_feature_names_out()),
        "n_samples": len(data.y),
        "n_evaluations": model.n_evaluations_,
        "n_distinct": model.n_distinct_,
    }


def assess_search(data, run, random_state, **settings):
    """Cross-validate the filter and the search once, in five stratified folds."""
    assessment = gp.assess(
        gp.FNRO(**settings),
        data.X,
        data.y,
        data.groups,
        random_state,
        n_repeats=1,
        n_permutations=0,
        baselines=False,
        n_jobs=1,
    )
    return {
        "held_out_accuracy": round(assessment.accuracy, 12),
        "balanced_accuracy": round(assessment.balanced_accuracy, 12),
    }


def list_panel_jobs():
    """List one job per published panel."""
    return [
        Job(score_panel, VERSION, dataset, {"columns": list(map(int, text.split()))})
        for dataset, text in PUBLISHED.column_indices.items()
    ]


def list_search_jobs(task, datasets, n_runs, seed, budget=None):
    """List `task` at the published sizes. With `budget`, no search stops early.

    The optimisers share each run's seed, and so its folds and initial population.
    """
    return [
        Job(
            task,
            VERSION,
            dataset,
            {
                "optimiser": optimiser,
                "n_genes": int(PUBLISHED.n_genes[dataset]),
                "max_evaluations": budget,
                "run": run,
                "random_state": derive_seed(seed, dataset, run),
            },
        )
        for dataset in datasets
        for optimiser in OPTIMISERS
        for run in range(n_runs)
    ]


def list_jobs(datasets, n_runs, n_budget_runs, n_repeats, budget, seed):
    """List the runs. `genepanel reproduce` passes the page's defaults, by name."""
    return [
        *list_panel_jobs(),
        *list_search_jobs(run_search, datasets, n_runs, seed),
        *list_search_jobs(run_search, datasets, n_budget_runs, seed, budget),
        *list_search_jobs(assess_search, datasets, n_repeats, seed, budget),
    ]
