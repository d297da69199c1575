"""Check the shipped runs against the protocols, scikit-learn and a replay."""

import gzip
import json
import math
import os
import subprocess
import sys

import numpy as np
import pytest
from numpy._core._multiarray_umath import __cpu_dispatch__
from reference import find_knn_ties, predict_svm, require_benchmark, standardise_genes
from sklearn.metrics import confusion_matrix
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

import genepanel as gp
from genepanel._utils.store import to_canonical_json
from genepanel.app.selection.methods import METHODS
from genepanel_book.runs import SHIPPED, Store, load_dataset, load_results
from genepanel_book.studies import PROTOCOLS, audit, fnro, mpac, records, simulation
from genepanel_book.studies.descriptions import (
    filter_available_datasets,
    list_description_jobs,
)

STORE = Store()
COLON = gp.load("colon")
OPTIONAL_DATASETS = {"ovarian", "lung_harvard"}
UNAVAILABLE_DATASETS = OPTIONAL_DATASETS - set(
    filter_available_datasets(list(OPTIONAL_DATASETS))
)
JOBS = {
    name: {job.key: job for job in jobs() if job.dataset not in UNAVAILABLE_DATASETS}
    for name, jobs in PROTOCOLS.items()
}
requires_linux = pytest.mark.skipif(
    sys.platform != "linux", reason="replay is exact on Linux"
)


def filter_jobs(study, dataset, task=None):
    jobs = JOBS[study].values()
    return [job for job in jobs if job.dataset == dataset and task in (None, job.task)]


def sample_jobs(jobs, rng):
    """Draw one job per combination of settings, ignoring sizes, seeds and indices."""
    ignored_settings = {"run", "random_state", "fold_seed", "n_genes", "size", "part"}
    jobs_by_settings = {}
    for job in rng.permutation(jobs):
        settings = {
            name: value
            for name, value in job.settings.items()
            if name not in ignored_settings
        }
        jobs_by_settings.setdefault((job.task, to_canonical_json(settings)), job)
    return list(jobs_by_settings.values())


@pytest.mark.slow
@pytest.mark.parametrize("study", PROTOCOLS)
def test_shipped_runs_for_each_study_have_protocol_keys(study):
    keys = [
        to_canonical_json(json.loads(line)["job"])
        for file in (SHIPPED / study).iterdir()
        for line in gzip.decompress(file.read_bytes()).splitlines()
    ]
    assert sorted(keys) == sorted(JOBS[study])


def assert_replays(job):
    result = job.run((load_dataset(job.dataset),))
    assert to_canonical_json(result) == to_canonical_json(STORE[job]), job.key


def get_settings(model):
    return model.get_params() | model.limits()._asdict()


def test_fnro_protocol_by_default_uses_published_settings():
    paper_settings = {"filter": "f_score", "pool_size": 500, "population": 500, "C": 1}
    paper_settings |= {
        "n_iterations": 30,
        "patience": 5,
        "cv": None,
        "optimiser": "nro",
    }
    jobs = [
        job
        for job in JOBS["fnro"].values()
        if paper_settings.items() <= job.settings.items()
    ]
    assert len({job.settings["random_state"] for job in jobs}) == 6 * 24 * 30
    assert {job.settings["n_genes"] for job in jobs} == set(range(2, 26))
    assert paper_settings.items() <= get_settings(gp.FNRO()).items()


@pytest.mark.slow
@pytest.mark.parametrize("dataset", fnro.DATASETS)
def test_fnro_panels_rescored_match_stored_accuracy(dataset):
    require_benchmark(dataset)
    data, jobs = gp.load(dataset), filter_jobs("fnro", dataset, fnro.run_fnro)
    X, y = standardise_genes(data.X).to_numpy(), data.y.to_numpy(str)
    reference_jobs = set(np.random.default_rng(0).choice(jobs, 30, replace=False))
    for job in jobs:
        stored, settings = STORE[job], job.settings
        assert stored["genes"] == data.X.columns[stored["columns"]].tolist()
        assert len(set(stored["genes"])) == settings["n_genes"]
        panel = X[:, stored["columns"]]
        cv = settings["cv"] and gp.DealtFolds(settings["cv"], settings["fold_seed"])
        svm = gp.SVMEvaluator(panel, y, cv=cv)
        y_pred = svm.predict([range(settings["n_genes"])])[0]
        assert np.mean(y_pred == y) == stored["apparent_accuracy"]
        if job in reference_jobs:
            expected, ties = predict_svm(panel, y, svm.folds)
            expected[ties] = y_pred[ties]
            assert confusion_matrix(y, expected).tolist() == stored["confusion"]


def test_mpac_protocol_by_default_uses_published_settings():
    paper_settings = {"filter": "rmrmr", "pool_size": 50, "population": 100, "cv": 10}
    paper_settings |= {"n_iterations": 100, "evaluator": "knn", "accuracy_weight": 0.99}
    jobs = [
        j
        for j in filter_jobs("mpac", "cns")
        if paper_settings.items() <= j.settings.items()
    ]
    assert len({job.settings["random_state"] for job in jobs}) == 14 * 30
    assert len({job.settings["fold_seed"] for job in jobs}) == 30
    assert paper_settings.items() <= get_settings(gp.MPAC()).items()


def test_equal_budget_jobs_as_stored_have_equal_evaluation_counts():
    jobs = mpac.list_equal_budget_jobs(["cns"], mpac.OPTIMISERS, 30, budget=mpac.BUDGET)
    assert [STORE[job]["n_evaluations"] for job in jobs] == [30_100] * 15 * 30


@pytest.mark.slow
@pytest.mark.parametrize(
    "dataset", [d for d in mpac.DATASETS if d not in UNAVAILABLE_DATASETS]
)
def test_mpac_panels_rescored_match_stored_fitness(dataset):
    require_benchmark(dataset)
    data, jobs = gp.load(dataset), filter_jobs("mpac", dataset, mpac.run_mpac)
    X, y = data.X.fillna(data.X.mean()).to_numpy(), data.y.to_numpy(str)
    reference_jobs = set(np.random.default_rng(0).choice(jobs, 20, replace=False))
    for job in jobs:
        stored, weight = STORE[job], job.settings["accuracy_weight"]
        assert stored["genes"] == data.X.columns[stored["columns"]].tolist()
        panel, cv = (
            X[:, stored["columns"]],
            gp.DealtFolds(10, job.settings["fold_seed"]),
        )
        knn = gp.KNNEvaluator(panel, y, cv=cv)
        y_pred = knn.predict([range(panel.shape[1])])[0]
        assert np.mean(y_pred == y) == stored["apparent_accuracy"]
        fitness = weight * np.mean(y_pred != y) + (1 - weight) * panel.shape[1] / 50
        assert stored["fitness"] == pytest.approx(fitness)
        assert stored["history"][-1][2] == pytest.approx(fitness, abs=1e-8)
        if job in reference_jobs:
            expected = cross_val_predict(KNeighborsClassifier(), panel, y, cv=cv)
            ties = find_knn_ties(panel, knn.folds)
            expected[ties] = y_pred[ties]
            assert confusion_matrix(y, expected).tolist() == stored["confusion"]


@pytest.mark.slow
@pytest.mark.parametrize("dataset", fnro.DATASETS)
def test_record_panels_when_rescored_match_scikit_learn(dataset):
    require_benchmark(dataset)
    data = gp.load(dataset)
    X, y = standardise_genes(data.X), data.y.to_numpy(str)
    jobs = [job for job in records.list_protocol_jobs() if job.dataset == dataset]
    stored = [STORE[job] for job in jobs if job.settings]
    scores = {tuple(run["genes"]): run["apparent_accuracy"] for run in stored}
    assert max(scores.values()) == 1
    for genes, accuracy in scores.items():
        panel = X[list(genes)].to_numpy()
        if accuracy == 1:  # plain scikit-learn, with no allowance for ties
            y_pred = cross_val_predict(SVC(kernel="linear"), panel, y, cv=LeaveOneOut())
            assert (y_pred == y).all(), genes
        else:  # a sample on the boundary may fall either way
            y_pred, ties = predict_svm(panel, y)
            is_correct = y_pred == y
            assert (
                np.mean(is_correct & ~ties) <= accuracy <= np.mean(is_correct | ties)
            ), genes
            assert abs(round(accuracy * len(y)) - is_correct.sum()) <= 1, genes


def test_exhaustive_jobs_as_stored_count_every_subset():
    runs = load_results(records.list_proof_jobs(fnro.DATASETS))
    shapes = load_results(list_description_jobs(fnro.DATASETS)).set_index("dataset")
    runs["n"] = runs.pool_size.fillna(runs.dataset.map(shapes.n_genes_total))
    for (_, n, k), parts in runs.groupby(["dataset", "n", "k"]):
        if parts.apparent_accuracy.max() < 1:
            assert parts.n_evaluations.sum() == math.comb(int(n), k)


@pytest.mark.slow
@requires_linux
@pytest.mark.parametrize(
    ("study", "dataset"),
    [
        *(("fnro", dataset) for dataset in fnro.DATASETS),
        *(
            ("mpac", dataset)
            for dataset in mpac.DATASETS
            if dataset not in UNAVAILABLE_DATASETS
        ),
        *(("beyond", dataset) for dataset in fnro.DATASETS),
    ],
)
def test_job_sample_when_rerun_matches_stored_results(study, dataset):
    require_benchmark(dataset)
    jobs = [
        job
        for job in filter_jobs(study, dataset)
        if job.task is not audit.assess_method
    ]
    jobs = sample_jobs(jobs, np.random.default_rng(0))
    if study == "beyond":  # a search takes seconds, and some take minutes
        max_evaluations = 1_100_000 if dataset == "colon" else 130_000
        jobs = [
            job for job in jobs if STORE[job].get("n_evaluations", 0) <= max_evaluations
        ]
    if dataset != "colon":  # all combinations on Colon, and six elsewhere
        jobs = [job for job in jobs if "mutual_info" not in job.key][:6]
    for job in jobs:
        assert_replays(job)


@pytest.mark.slow
@requires_linux
@pytest.mark.parametrize("method", [m for m in METHODS if m != "random_search"])
def test_audit_job_when_rerun_matches_stored_result(method):
    (job,) = audit.list_audit_jobs(
        ["colon"], [method], 5, n_repeats=1, permutations=[1]
    )
    if METHODS[method].is_search:  # one fit, where the whole job takes six
        y = np.random.default_rng(job.settings["random_state"]).permutation(COLON.y)
        model = audit.build_model(method, 5, audit.BUDGET)
        model.set_params(random_state=job.settings["random_state"]).fit(COLON.X, y)
        assert list(model.get_feature_names_out()) == STORE[job]["genes"]
    else:
        assert_replays(job)


def test_audit_searches_as_stored_stay_within_budget():
    searches = [key for key, method in METHODS.items() if method.is_search]
    jobs = audit.list_audit_jobs(
        filter_available_datasets(audit.DATASETS), searches, 5, n_repeats=4
    )
    assert max(STORE[job]["n_evaluations"] for job in jobs) == audit.BUDGET


@pytest.mark.slow
@requires_linux
@pytest.mark.parametrize("design", simulation.DESIGNS)
def test_simulation_job_when_rerun_matches_stored_result(design):
    for job in simulation.list_jobs([0, 1], simulation.COHORTS_PER_JOB):
        if job.settings["design"] == design:
            first_cohort_settings = job.settings | {"seeds": job.settings["seeds"][:1]}
            for name, values in simulation.assess_simulated_cohorts(
                **first_cohort_settings
            ).items():
                assert values[0] == STORE[job][name][0]


def test_assess_simulation_meets_nominal_coverage_and_type_1_error():
    cohorts = simulation.get_cohort_results(simulation.EFFECTS, simulation.N_COHORTS)
    coverage = cohorts.groupby(["design", "effect"]).covered.mean()
    assert coverage.mean() >= 0.93 and coverage.min() >= 0.85
    assert 0.03 < np.mean(cohorts.p_value.dropna() <= 0.05) < 0.065


@pytest.mark.slow
@requires_linux
def test_jobs_without_cpu_extensions_match_stored_results(tmp_path):
    generic_cpu_environment = {
        "NUMBA_CPU_NAME": "generic",
        "NUMBA_CACHE_DIR": str(tmp_path),
        "NPY_DISABLE_CPU_FEATURES": " ".join(__cpu_dispatch__),
        "GLIBC_TUNABLES": "glibc.cpu.hwcaps=-AVX2,-FMA,-AVX512F",
    }
    pytest_arguments = [
        __file__,
        "-q",
        "-k",
        "job_sample and colon and not beyond",
    ]
    process = subprocess.run(
        [sys.executable, "-m", "pytest", *pytest_arguments],
        env=os.environ | generic_cpu_environment,
        capture_output=True,
        text=True,
    )
    assert process.returncode == 0, process.stdout + process.stderr
