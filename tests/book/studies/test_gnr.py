"""Check the GNR study against the published files, scikit-learn and a replay."""

import sys

import numpy as np
import pytest
from reference import (
    get_benchmark_path,
    predict_svm,
    require_benchmark,
    standardise_genes,
)

from genepanel._utils.store import to_canonical_json
from genepanel_book import load_study
from genepanel_book.pages.sources import read_study_defaults
from genepanel_book.runs import Store, load_dataset
from genepanel_book.studies.study import list_study_jobs

STUDY = load_study("gnr")
PROTOCOL, DEFAULTS = STUDY.protocol, read_study_defaults("gnr")
JOBS = list_study_jobs(STUDY, DEFAULTS)
STORE = Store(study_directory=STUDY.directory)


def filter_jobs(task, **settings):
    return [
        j for j in JOBS if j.task is task and settings.items() <= j.settings.items()
    ]


@pytest.mark.parametrize("dataset", DEFAULTS["datasets"])
def test_published_column_indices_match_arff_gene_names(dataset):
    lines = get_benchmark_path(dataset).read_text(encoding="utf-8").splitlines()
    names = [line.split()[1] for line in lines if line.lower().startswith("@attribute")]
    panel = PROTOCOL.PUBLISHED.loc[dataset]
    genes = [names[int(index)].strip("'\"") for index in panel.column_indices.split()]
    assert genes == panel.genes.split()
    assert len(set(genes)) == panel.n_genes


def test_budget_jobs_have_equal_seeds_and_evaluation_counts():
    gnr_jobs, nro_jobs, random_jobs = (
        filter_jobs(
            PROTOCOL.run_search, optimiser=name, max_evaluations=DEFAULTS["budget"]
        )
        for name in PROTOCOL.OPTIMISERS
    )
    assert len(gnr_jobs) == 6 * DEFAULTS["n_budget_runs"]
    for jobs in zip(gnr_jobs, nro_jobs, random_jobs, strict=True):
        assert len({job.settings["random_state"] for job in jobs}) == 1
        assert {STORE[job]["n_evaluations"] for job in jobs} == {DEFAULTS["budget"]}


@pytest.mark.parametrize("dataset", DEFAULTS["datasets"])
def test_gnr_best_panel_matches_scikit_learn_accuracy(dataset):
    require_benchmark(dataset)
    jobs = filter_jobs(PROTOCOL.run_search, optimiser="gnr", max_evaluations=None)
    results = [STORE[job] for job in jobs if job.dataset == dataset]
    best = max(results, key=lambda result: result["apparent_accuracy"])
    data = load_dataset(dataset)
    y = data.y.to_numpy(str)
    y_pred, is_tie = predict_svm(standardise_genes(data.X[best["genes"]]), y)
    assert np.mean(y_pred == y) == pytest.approx(
        best["apparent_accuracy"], abs=is_tie.mean() + 1e-12
    )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="replay is exact on Linux")
@pytest.mark.parametrize("task_name", ["run_search", "assess_search"])
def test_gnr_job_when_rerun_matches_stored_result(task_name):
    job = filter_jobs(getattr(PROTOCOL, task_name), optimiser="gnr")[0]
    result = job.run((load_dataset(job.dataset),))
    assert to_canonical_json(result) == to_canonical_json(STORE[job])
