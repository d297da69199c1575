"""Run every optimiser in every trial, store the results, and isolate failures."""

import logging
import time
import traceback
from collections.abc import Iterator, MutableMapping
from copy import copy, deepcopy
from dataclasses import dataclass
from pathlib import Path

from genepanel._utils import parallel
from genepanel._utils.paths import PACKAGE_DIRECTORY
from genepanel._utils.store import Result, ResultStore, to_canonical_json
from genepanel.app.comparison.code_hash import PickledObject
from genepanel.app.comparison.timeout import OptimiserTimeout, Watchdog
from genepanel.app.comparison.trials import CandidateGenes, Trial
from genepanel.app.selection.effort import format_duration
from genepanel.search.loading import to_optimiser
from genepanel.search.loop import filter_improvements
from genepanel.selectors import Hybrid

FINISHED, STOPPED_EARLY = "finished", "stopped early"
FAILED, STALLED = "failed", "stalled"  # these have no result
SKIPPED_RESULT = {
    "status": STALLED,
    "message": "Not run, after it stalled in another run.",
}
MAX_MESSAGE_LENGTH = 300

logger = logging.getLogger(__name__)


class RunStore:
    """Result stores, keyed by data hash, or by code hash for user code."""

    def __init__(self, directory: Path | None) -> None:
        self.directory = directory
        self._stores: dict[str, MutableMapping[str, Result]] = {}

    def get_runs(
        self, model: PickledObject, digest: str
    ) -> MutableMapping[str, Result]:
        """Return the store for the runs of `model` on the data with this `digest`."""
        name = model.unfinished_directory or digest[:16]
        if name not in self._stores:
            self._stores[name] = (
                ResultStore(self.directory / name, should_store=_has_result)
                if self.directory
                else {}
            )
        return self._stores[name]

    def list_temporary_stores(self) -> list[ResultStore]:
        """Return the result stores of user-defined methods, deleted after the study."""
        return [
            store
            for name, store in self._stores.items()
            if isinstance(store, ResultStore) and name.startswith("unfinished-")
        ]


@dataclass(frozen=True)
class StudyOptions:
    """The arguments of `compare` that apply to every method."""

    n_runs: int
    n_repeats: int
    seed: int
    n_jobs: int | None
    store: RunStore
    timeout_seconds: float
    progress: bool


def log_estimate(
    run_count: int, pending_count: int, seconds: float, worker_count: int
) -> None:
    """Log the size and duration of a study whose pending runs take `seconds`."""
    message = f"The study has {run_count:,} runs"
    if pending_count < run_count:
        message += f", of which {run_count - pending_count:,} are stored"
    if pending_count:
        worker_count = max(worker_count, 1)  # a cluster may still be starting
        cores_text = "1 core" if worker_count == 1 else f"{worker_count} cores"
        message += f". It will take about {format_duration(seconds / worker_count)}"
        message += f" on {cores_text}"
    logger.info(f"{message}.")


def _has_result(result: Result) -> bool:
    """Return whether `result` is cacheable; a failure or timeout may be transient."""
    return result.get("status") not in (FAILED, STALLED)


def create_tasks(
    trials: list[Trial], store: RunStore, timeout_seconds: float
) -> list[dict[str, parallel.Task]]:
    """Return a dict from optimiser name to `Task` for each of `trials`."""
    return [
        {
            name: parallel.Task(
                to_canonical_json([model.digest, trial.pool.digest, trial.seed]),
                run_search,
                (model, trial.pool, trial.seed, timeout_seconds),
                store.get_runs(model, trial.pool.digest),
            )
            for name, model in trial.point.models.items()
        }
        for trial in trials
    ]


def run_trials(
    trials: list[dict[str, parallel.Task]],
    workers: parallel.Workers,
    store: RunStore,
    progress: bool,
) -> list[dict[str, Result]]:
    """Return the result of each task in `trials`. Duplicate keys run once.

    Trials run in batches of doubling size. An optimiser that times out is excluded
    from later batches.
    """
    tasks = {task.key: task for trial in trials for task in trial.values()}
    pool_by_digest = {
        task.arguments[1].digest: task.arguments[1] for task in tasks.values()
    }
    pool_references = {
        digest: workers.broadcast(pool) for digest, pool in pool_by_digest.items()
    }
    for key, task in tasks.items():
        model, pool, *other_arguments = task.arguments
        tasks[key] = task._replace(
            arguments=(model, pool_references[pool.digest], *other_arguments)
        )
    for temporary_store in store.list_temporary_stores():
        parallel.discard_if_stale(temporary_store, list(tasks.values()), workers)

    results: dict[str, Result] = {}
    stalled_names = set()
    with parallel.create_progress_bar("Runs", len(tasks), progress) as progress_bar:
        for batch in _iter_batches(trials):
            name_by_key = {
                task.key: name
                for trial in batch
                for name, task in trial.items()
                if name not in stalled_names and task.key not in results
            }
            new_results = parallel.run_tasks(
                [tasks[key] for key in name_by_key], workers, progress_bar
            )
            results.update(zip(name_by_key, new_results, strict=True))
            stalled_names |= {
                name_by_key[k] for k in name_by_key if results[k]["status"] == STALLED
            }
    return [
        {name: results.get(task.key, SKIPPED_RESULT) for name, task in trial.items()}
        for trial in trials
    ]


def run_search(
    pickled_model: PickledObject,
    pool: CandidateGenes,
    seed: int,
    timeout_seconds: float,
) -> Result:
    """Return the result of one optimiser's search of `pool`, or its error."""
    optimiser = to_optimiser(pickled_model.value.optimiser)
    # Unlike the other settings, class attributes may be impossible to deep-copy.
    model: Hybrid = deepcopy(copy(pickled_model.value).set_params(optimiser=optimiser))
    start_time = time.thread_time()
    try:
        with Watchdog(timeout_seconds) as watchdog:
            model.optimiser = watchdog.wrap_optimiser(optimiser)
            model.random_state = seed
            model.fit(pool.X, pool.labels, pool.groups)
    except OptimiserTimeout:
        message = f"It requested no fitness in {timeout_seconds:g} seconds."
        return {"status": STALLED, "message": message}
    except (Exception, SystemExit) as error:
        return {"status": FAILED, "message": format_error(error)}
    has_spent_budget = model.n_evaluations_ == model.max_evaluations
    return {
        "status": FINISHED if has_spent_budget else STOPPED_EARLY,
        "seconds": round(time.thread_time() - start_time, 4),
        "fitness": model.fitness_,
        "apparent_accuracy": model.apparent_accuracy_,
        "panel": model.panel_.tolist(),
        "n_evaluations": model.n_evaluations_,
        "n_iterations": model.n_iterations_,
        "n_iterations_planned": model.n_iterations_planned_,
        "history": filter_improvements(model.history_),
        "y_pred": model.predict(pool.X_test).tolist() if len(pool.X_test) else [],
    }


def _iter_batches[T](items: list[T]) -> Iterator[list[T]]:
    """Yield `items` in batches that double in size.

    >>> list(_iter_batches([0, 1, 2, 3, 4, 5]))
    [[0], [1, 2], [3, 4, 5]]
    """
    start = 0
    while start < len(items):
        yield items[start : 2 * start + 1]
        start = 2 * start + 1


def format_error(error: BaseException) -> str:
    """Return `error` in one line, with its last frame in the user's code."""
    message = " ".join(f"{type(error).__name__}: {error}".split())[:MAX_MESSAGE_LENGTH]
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = Path(frame.filename)
        is_library_frame = not {"numpy", "scipy", "sklearn", "joblib"}.isdisjoint(
            file.parts
        )
        if not (is_library_frame or file.is_relative_to(PACKAGE_DIRECTORY)):
            return f"{message} (in {frame.name}, line {frame.lineno})"
    return message
