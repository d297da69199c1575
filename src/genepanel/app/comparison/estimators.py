"""Compare estimators by running `assess` on identical folds."""

import logging
import time
from collections.abc import Iterator, MutableMapping
from typing import Any, NamedTuple

import joblib
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import make_pipeline

from genepanel._utils import parallel
from genepanel._utils.arrays import Ints
from genepanel._utils.messages import InputError
from genepanel._utils.store import Result, to_canonical_json
from genepanel.app.comparison import runner
from genepanel.app.comparison.code_hash import PickledObject
from genepanel.app.comparison.grid import Grid, check_keys, expand_grid, format_method
from genepanel.app.comparison.result import HeldOutRepeat, MethodRuns
from genepanel.app.comparison.runner import StudyOptions
from genepanel.app.comparison.trials import N_SEEDS, Problem
from genepanel.assessment.cohort import Cohort
from genepanel.assessment.fitting import FoldResult, Trainer, list_steps, trace_columns
from genepanel.assessment.nested import N_FOLDS, assess
from genepanel.preprocess import LogCPM
from genepanel.selectors import Hybrid

RESERVED_KEYS = {"method", "estimator", "seed"}  # columns of the results
MIN_SECONDS_PER_WORKER = 3  # with less, it costs more than it saves
MAX_WARM_UP_SECONDS = 3  # a shorter first fit may consist mostly of loading code

logger = logging.getLogger(__name__)


class Case(NamedTuple):
    """A configured estimator for one grid point and dataset, with its result store."""

    problem: Problem
    name: str
    values: dict[str, Any]
    model: PickledObject
    store: MutableMapping[str, Result]


def run_estimators(
    estimators: dict[str, Any],
    grid: Grid,
    problems: list[Problem],
    options: StudyOptions,
) -> list[MethodRuns]:
    """Return the resubstitution and held-out results of `estimators` on `problems`."""
    parameter_names = {
        key for model in estimators.values() for key in model.get_params()
    }
    check_keys(grid, parameter_names - RESERVED_KEYS)
    cases = list(_iter_cases(estimators, grid, problems, options))
    run_count, pending_count, total_seconds = 0, 0, 0.0
    for case in cases:
        case.problem.cohort.check_testable()
        n_folds = min(N_FOLDS, int(case.problem.cohort.count_groups_per_class().min()))
        fit_count = options.n_runs + n_folds * options.n_repeats
        run_count += fit_count
        if (missing_count := fit_count - len(case.store)) > 0:
            pending_count += missing_count
            total_seconds += missing_count * _time_fit(case)

    n_jobs = options.n_jobs or parallel.choose_worker_count(
        total_seconds, MIN_SECONDS_PER_WORKER
    )
    has_user_code = any(case.model.unfinished_directory for case in cases)
    with parallel.start_workers(n_jobs, restart=has_user_code) as workers:
        runner.log_estimate(run_count, pending_count, total_seconds, workers.count)
        rows_by_case = _fit_cases(cases, workers, options)
    return [
        MethodRuns(
            case.problem,
            case.name,
            case.values,
            case_rows,
            _assess_case(case, options, n_jobs),
        )
        for case, case_rows in zip(cases, rows_by_case, strict=True)
    ]


def _iter_cases(
    estimators: dict[str, Any],
    grid: Grid,
    problems: list[Problem],
    options: StudyOptions,
) -> Iterator[Case]:
    """Yield a `Case` per problem, estimator and applicable combination of `grid`."""
    for problem in problems:
        for name, estimator in estimators.items():
            parameter_names = estimator.get_params().keys()
            for values in expand_grid(
                {key: grid[key] for key in grid if key in parameter_names}
            ):
                method = format_method(name, values)
                model = _configure_estimator(estimator, method, values)
                parameter_values = model.get_params(deep=True).values()
                if problem.log_cpm and not any(
                    isinstance(s, LogCPM) for s in parameter_values
                ):
                    model = make_pipeline(clone(problem.log_cpm), model)
                pickled_model = PickledObject(model, f"{method} on {problem.name}")
                digest = joblib.hash([pickled_model.digest, problem.cohort.fingerprint])
                store = options.store.get_runs(pickled_model, digest)
                yield Case(problem, name, values, pickled_model, store)


def _configure_estimator(estimator: Any, method: str, values: dict[str, Any]) -> Any:
    """Return a clone of `estimator` with the parameters `values`."""
    if isinstance(estimator, Hybrid) and values.get("n_genes") == "auto":
        values = values | {"n_genes": None}
    try:
        return clone(clone(estimator).set_params(**values))
    except (ValueError, TypeError) as error:
        raise InputError(f"Cannot create {method}: {error}") from error


def _time_fit(case: Case) -> float:
    """Return the seconds of one fit of `case.model`; raise InputError if it fails."""
    for _ in range(2):
        start_time = time.perf_counter()
        result = _fit_all_samples(case.model, case.problem.cohort, 0)
        if result["status"] == runner.FAILED:
            settings_text = f" with {case.values}" if case.values else ""
            raise InputError(
                f"{case.name} fails on {case.problem.name}{settings_text}. "
                f"{result['message']}"
            )
        if (seconds := time.perf_counter() - start_time) > MAX_WARM_UP_SECONDS:
            break
    return seconds


def _fit_cases(
    cases: list[Case], workers: parallel.Workers, options: StudyOptions
) -> list[list[Result]]:
    """Return the `options.n_runs` resubstitution results of each of `cases`."""
    rng = np.random.default_rng(options.seed)
    seeds = rng.integers(N_SEEDS, size=options.n_runs).tolist()
    cohort_by_name = {case.problem.name: case.problem.cohort for case in cases}
    cohort_references = {
        name: workers.broadcast(cohort) for name, cohort in cohort_by_name.items()
    }
    tasks = [
        parallel.Task(
            to_canonical_json([model.digest, problem.cohort.fingerprint, seed]),
            _fit_all_samples,
            (model, cohort_references[problem.name], seed),
            store,
        )
        for problem, _, _, model, store in cases
        for seed in seeds
    ]
    for store in options.store.list_temporary_stores():
        parallel.discard_if_stale(store, tasks, workers)
    with parallel.create_progress_bar(
        "Fits", len(tasks), options.progress
    ) as progress_bar:
        results = parallel.run_tasks(tasks, workers, progress_bar)
    return [results[i : i + len(seeds)] for i in range(0, len(results), len(seeds))]


def _fit_all_samples(model: PickledObject, cohort: Cohort, seed: int) -> Result:
    """Fit `model` to `cohort`; return its apparent accuracy and genes, or the error."""
    rows, start_time = np.arange(len(cohort.labels)), time.thread_time()
    try:
        trainer = Trainer(model.value, cohort)
        fold_result = trainer.run_fold(rows, rows, seed)
        seconds = time.thread_time() - start_time
        # Many models fit their training set perfectly whatever their settings, so a
        # replay detects a change only by predictions for other samples.
        midpoints = (trainer.take_samples(rows) + trainer.take_samples(rows[::-1])) / 2
        midpoint_labels = [str(label) for label in fold_result.model.predict(midpoints)]
    except Exception as error:
        return {"status": runner.FAILED, "message": runner.format_error(error)}
    classifier, columns = (
        list_steps(fold_result.model)[-1],
        _find_used_columns(fold_result, cohort),
    )
    training_accuracy = np.mean(fold_result.y_pred == cohort.labels)
    return {
        "status": runner.FINISHED,
        "message": "",
        "seed": getattr(classifier, "seed_", seed),
        "seconds": round(seconds, 4),
        "apparent_accuracy": getattr(
            classifier, "apparent_accuracy_", training_accuracy
        ),
        "n_genes": len(columns),
        "genes": [str(gene) for gene in cohort.genes[columns]],
        "checksum": joblib.hash([midpoint_labels, fold_result.scores.round(6)]),
    }


def _find_used_columns(fit: FoldResult, cohort: Cohort) -> Ints:
    """Return the columns of `cohort` on which the predictions of `fit.model` depend."""
    *transformers, classifier = list_steps(fit.model)
    columns = trace_columns(transformers, cohort.genes)
    if columns is None or hasattr(classifier, "get_support"):
        return np.arange(len(cohort.genes)) if fit.panel is None else fit.panel
    weights = np.atleast_2d(getattr(classifier, "coef_", ()))
    if weights.shape[1] == len(columns):  # as for the lasso
        columns = columns[weights.any(axis=0)]
    return np.unique(columns)


def _assess_case(case: Case, options: StudyOptions, n_jobs: int) -> list[HeldOutRepeat]:
    try:
        assessment = assess(
            case.model.value,
            case.problem.cohort,
            random_state=options.seed,
            n_repeats=options.n_repeats,
            n_permutations=0,
            baselines=False,
            n_jobs=n_jobs,
            progress=options.progress,
            checkpoint=case.store,
        )
    except Exception as error:  # the other estimators are still compared
        row = {"status": runner.FAILED, "message": runner.format_error(error)}
        return [HeldOutRepeat(row)] * options.n_repeats
    row, predictions = (
        {"status": runner.FINISHED, "message": ""},
        assessment.predictions,
    )
    repeat_predictions = zip(predictions.folds, predictions.y_pred, strict=True)
    return [HeldOutRepeat(row, folds, y_pred) for folds, y_pred in repeat_predictions]
