"""Compare `PanelSelector` with its peers on real cohorts, and write ``data/panel/``.

Usage: python -m benchmarks.panel, with GENEPANEL_COHORTS set and the packages of
``requirements.txt`` installed. It also needs ``pip install python-glmnet==2.6.1``,
which compiles with gfortran. It takes about a quarter of an hour, and resumes.
"""

from functools import partial
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.preprocessing import scale
from threadpoolctl import threadpool_limits

import genepanel as gp
from benchmarks import panel_cohorts as cohorts, panel_peers as peers
from benchmarks.cohorts import get_credit
from benchmarks.resume import run_resumable_jobs
from benchmarks.timing import measure_cpu_seconds
from genepanel_book.studies import panel as study

N_SEEDS = 10


def iter_selector_predictions(X, labels, groups, X_new):
    for size in *cohorts.SIZES, "auto":
        model = gp.PanelSelector(size).fit(X, labels, groups)
        yield ("panel", size, "own"), len(model.panel_), model.predict(X_new)


def measure_selector(key):
    return cohorts.score_held_out(key, iter_selector_predictions)


def measure_peers(key):
    return cohorts.score_held_out(key, peers.iter_predictions)


def measure_cohort(key):
    """Return a cohort's summary, with the size variation and time of "auto" fits."""
    entry, (X, labels, groups) = cohorts.index_manifest()[key], cohorts.load_cohort(key)
    fits = [
        partial(gp.PanelSelector(random_state=seed).fit, X, labels, groups)
        for seed in range(N_SEEDS)
    ]
    sizes = [len(fit().panel_) for fit in fits]
    fit_abess = partial(peers.fit_abess_with_cv, scale(X), labels, groups)
    summary = {
        "n_samples": len(X),
        "n_genes": X.shape[1],
        "n_classes": len(np.bincount(labels)),
        "smallest_class": int(np.bincount(labels).min()),
        "task": entry["task"],
        "related": cohorts.get_study(entry),
        "set_aside": cohorts.get_study(entry) in cohorts.draw_held_out_studies(),
        "size_difference": np.mean([abs(a - b) for a, b in combinations(sizes, 2)]),
        "seconds": np.median([measure_cpu_seconds(fit) for fit in fits]),
        "abess_seconds": measure_cpu_seconds(fit_abess),
    }
    return [get_credit(entry) | summary]


def main():
    jobs = [[key] for key in cohorts.index_manifest()]
    peer_sources = [Path(cohorts.__file__), Path(peers.__file__)]
    selector_sources = [
        *peer_sources,
        Path(__file__),
        *Path(gp.__file__).parent.rglob("*.py"),
    ]
    with threadpool_limits(1):
        selector_results = run_resumable_jobs(measure_selector, jobs, selector_sources)
        peer_results = run_resumable_jobs(measure_peers, jobs, peer_sources)
        summaries = run_resumable_jobs(measure_cohort, jobs, selector_sources)
    key_columns = ["cohort", "method", "size", "classifier"]
    repeats = pd.concat([selector_results, peer_results]).groupby(
        key_columns, sort=False
    )
    accuracy = repeats[["n_genes", "held_out"]].mean()
    accuracy.to_csv(study.DIRECTORY / "accuracy.csv", float_format="%.4f")
    summaries.to_csv(study.DIRECTORY / "cohorts.csv", index=False, float_format="%.4g")


if __name__ == "__main__":
    main()
