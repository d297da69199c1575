"""Benchmark optimisers on identical datasets, folds, seeds and budgets."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator
from copy import copy
from typing import Any

import numpy as np
from sklearn.base import clone

from genepanel._utils import parallel
from genepanel._utils.messages import InputError, format_option
from genepanel._utils.store import Result
from genepanel.app.comparison import runner, trials
from genepanel.app.comparison.code_hash import PickledObject
from genepanel.app.comparison.grid import (
    GRID_SETTINGS,
    GridPoint,
    score_columns_by_index,
)
from genepanel.app.comparison.result import HeldOutRepeat, MethodRuns
from genepanel.app.comparison.runner import StudyOptions, log_estimate
from genepanel.app.comparison.trials import CandidateGenes, Problem, Trial
from genepanel.app.selection.effort import estimate_fit_seconds
from genepanel.search import OPTIMISERS
from genepanel.selectors import Hybrid

N_PROBE_EVALUATIONS = 4
N_PROBE_GENERATIONS = 3  # the budget of a check of an optimiser's parameters
MIN_EVALUATIONS_PER_WORKER = 200_000  # with fewer, it costs more than it saves
STATUS_PRIORITY = [runner.FAILED, runner.STALLED, runner.STOPPED_EARLY, runner.FINISHED]

logger = logging.getLogger(__name__)


def run_optimisers(
    points: list[GridPoint],
    baseline: str,
    problems: list[Problem],
    options: StudyOptions,
) -> list[MethodRuns]:
    """Return the `MethodRuns` of each optimiser in `points` on each of `problems`."""
    all_trials = [t for p in problems for t in _create_trials(p, points, options)]
    all_trials.sort(key=lambda trial: trial.run)  # so that an interrupted study is even
    tasks = runner.create_tasks(all_trials, options.store, options.timeout_seconds)
    pending_runs = {
        task.key: (trial, name)
        for trial, task_by_name in zip(all_trials, tasks, strict=True)
        for name, task in task_by_name.items()
        if task.key not in task.store
    }.values()
    protocols = [trial.point.protocol for trial, _ in pending_runs]
    is_slow = any(not isinstance(protocol.evaluator, str) for protocol in protocols)
    evaluation_count = sum(protocol.max_evaluations or 0 for protocol in protocols)
    n_jobs = options.n_jobs or parallel.choose_worker_count(
        math.inf if is_slow else evaluation_count, MIN_EVALUATIONS_PER_WORKER
    )
    models = [model for point in points for model in point.models.values()]
    has_user_code = any(model.unfinished_directory for model in models)
    with parallel.start_workers(n_jobs, restart=has_user_code) as workers:
        if (is_slow or points[0].values) and logger.isEnabledFor(logging.INFO):
            total_count = len({task.key for t in tasks for task in t.values()})
            seconds = _estimate_seconds(pending_runs)
            log_estimate(total_count, len(pending_runs), seconds, workers.count)
        results = runner.run_trials(tasks, workers, options.store, options.progress)

    runs_by_key = defaultdict(list)
    for trial, trial_results in zip(all_trials, results, strict=True):
        if message := trial_results.get(baseline, {}).get("message"):
            raise InputError(
                f"The random-search baseline failed on dataset "
                f"{trial.problem.name}: {message}"
            )
        for name, result in trial_results.items():
            runs_by_key[trial.problem.name, name, trial.point].append((trial, result))
    return [
        _collect_runs(name, runs_by_key[problem.name, name, point])
        for problem in problems
        for name in points[0].models
        for point in points
        if name in point.models
    ]


def _create_trials(
    problem: Problem, points: list[GridPoint], options: StudyOptions
) -> list[Trial]:
    """Return the trials of `problem`, after validating the settings of `points`."""
    seed, n_repeats = options.seed, options.n_repeats
    try:
        problem_trials = [
            *trials.iter_apparent_trials(problem, points, options.n_runs, seed),
            *trials.iter_held_out_trials(problem, points, n_repeats, seed),
        ]
        trials_by_size = sorted(
            problem_trials, key=lambda trial: -len(trial.pool.labels)
        )
        for point, pool in {t.point: t.pool for t in trials_by_size}.items():
            _check_point(point, pool, options.timeout_seconds)
    except ValueError as error:  # also scikit-learn's, for a classifier's parameters
        raise InputError(f"{problem.name}: {error}") from error
    return problem_trials


def _check_point(
    point: GridPoint, pool: CandidateGenes, timeout_seconds: float
) -> None:
    """Raise InputError if a short search of `pool` fails at `point`."""
    protocol, sample_count = point.protocol, len(pool.labels)
    if isinstance(protocol.cv, int) and sample_count < protocol.cv:
        raise InputError(
            f"cv must not exceed the training size; got cv={protocol.cv} and "
            f"{sample_count} samples. {format_option('protocol', 'fnro')} uses "
            "leave-one-out."
        )
    _create_probe(protocol).fit(pool.X, pool.labels, pool.groups)
    if point.values.keys() <= GRID_SETTINGS and not protocol.crossover:
        return
    budget = N_PROBE_GENERATIONS * protocol.population
    for name, model in point.models.items():
        probe_model = PickledObject(
            copy(model.value).set_params(max_evaluations=budget), name
        )
        result = runner.run_search(probe_model, pool, 0, timeout_seconds)
        if result["status"] == runner.FAILED:
            raise InputError(f"{name} fails with {point.values}. {result['message']}")


def _create_probe(protocol: Hybrid) -> Hybrid:
    """Return a clone of `protocol` that runs a minimal random search, unfiltered."""
    return clone(protocol).set_params(
        optimiser="random" if protocol.n_genes else "random_sizes",
        crossover=False,
        filter=score_columns_by_index,
        max_evaluations=N_PROBE_EVALUATIONS,
        random_state=0,
    )


def _estimate_seconds(pending_runs: Iterable[tuple[Trial, str]]) -> float:
    """Return the CPU seconds of `pending_runs`: pairs of trial and optimiser name.

    One short search is timed for each dataset, classifier and optimiser. It has no
    timeout, so random search stands in for any optimiser that is not built in.
    """
    runs_by_key = defaultdict(list)
    for trial, name in pending_runs:
        evaluator = repr(trial.point.protocol.evaluator)
        runs_by_key[trial.problem.name, evaluator, name].append(trial)
    total_seconds = 0.0
    for (_, _, name), trial_group in runs_by_key.items():
        trial_group.sort(key=lambda trial: trial.point.protocol.n_genes or math.inf)
        point, pool = (
            trial_group[len(trial_group) // 2].point,
            trial_group[len(trial_group) // 2].pool,
        )
        probe_model = _create_probe(point.protocol)
        if (
            optimiser := point.models[name].value.optimiser.func
        ) in OPTIMISERS.values():
            probe_model.set_params(optimiser=optimiser)
        budget = int(
            np.mean([t.point.protocol.max_evaluations or 0 for t in trial_group])
        )
        fit_arguments = pool.X, pool.labels, pool.groups
        total_seconds += len(trial_group) * estimate_fit_seconds(
            probe_model, fit_arguments, budget
        )
    return total_seconds


def _collect_runs(name: str, results: list[tuple[Trial, Result]]) -> MethodRuns:
    """Convert the `results` of the optimiser `name` to apparent and held-out rows."""
    rows, folds_by_repeat = [], defaultdict(list)
    for trial, result in results:
        if trial.test is not None:
            folds_by_repeat[trial.run].append((trial, result))
            continue
        row = {"seed": trial.seed, "message": _get_message(result), **result}
        if "panel" in result:
            genes = [trial.pool.genes[index] for index in result["panel"]]
            row |= {"genes": genes, "n_genes": len(genes)}
        rows.append(row)
    trial, _ = results[0]
    held_out_repeats = list(_iter_repeats(list(folds_by_repeat.values())))
    return MethodRuns(
        trial.problem, name, trial.point.method_values[name], rows, held_out_repeats
    )


def _iter_repeats(repeats: list[list[tuple[Trial, Result]]]) -> Iterator[HeldOutRepeat]:
    """Yield each of `repeats` with its folds' predictions merged."""
    for folds in repeats:
        results: list[Any] = [result for _, result in folds]
        worst_result = min(
            results, key=lambda result: STATUS_PRIORITY.index(result["status"])
        )
        row = {"status": worst_result["status"], "message": _get_message(worst_result)}
        if "panel" not in worst_result:
            yield HeldOutRepeat(row)
            continue
        fold_indices, y_pred = np.empty(
            (2, len(folds[0][0].problem.cohort.labels)), int
        )
        for index, (trial, result) in enumerate(folds):
            fold_indices[trial.test], y_pred[trial.test] = index, result["y_pred"]
        row["apparent_accuracy"] = np.mean([r["apparent_accuracy"] for r in results])
        row["n_genes"] = np.mean([len(result["panel"]) for result in results])
        yield HeldOutRepeat(row, fold_indices, y_pred)


def _get_message(result: Result) -> str:
    if result["status"] == runner.STOPPED_EARLY:
        return f"It ended after {result['n_evaluations']:,} evaluations."
    return result.get("message", "")
