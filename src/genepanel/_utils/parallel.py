"""Worker pools, and parallel execution of tasks with cached results."""

import os
import sys
import uuid
import warnings
from collections.abc import Callable, Iterator, MutableMapping, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

import joblib
from joblib.parallel import get_active_backend
from tqdm import tqdm

from genepanel._utils.messages import InputError
from genepanel._utils.store import Result, ResultStore, to_canonical_json

if TYPE_CHECKING:
    from genepanel._utils.cluster import ClusterWorkers

type Workers = LocalWorkers | ClusterWorkers


class LocalWorkers:
    """A joblib pool of local processes or threads."""

    def __init__(self, pool: joblib.Parallel, are_threads: bool) -> None:
        self.pool, self.are_threads = pool, are_threads
        self.count: int = joblib.effective_n_jobs(pool.n_jobs)

    def broadcast(self, value: Any) -> Any:
        """Return a reference to a large `value`, for use as a task argument."""
        return value  # joblib maps large arrays into each process by itself

    def iter_results(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        """Yield ``function(*call)`` for each call, in order of completion."""
        return self.pool(joblib.delayed(function)(*call) for call in calls)


def get_worker_count() -> int:
    """Return the maximum number of workers: ``GENEPANEL_JOBS``, or one per core."""
    env_value = os.environ.get("GENEPANEL_JOBS", "").strip()
    if not env_value:
        return int(joblib.cpu_count())
    if not env_value.isdecimal() or int(env_value) < 1:
        raise InputError(
            "The environment variable GENEPANEL_JOBS must be a positive integer, or "
            f"unset to use every core; got {env_value!r}."
        )
    return int(env_value)


def choose_worker_count(
    total_cost: float, startup_cost: float, max_count: int | None = None
) -> int:
    """Return `total_cost` / `startup_cost` workers, from 1 to `max_count`.

    Both costs have the same unit. `max_count` is as joblib's ``n_jobs``.

    >>> choose_worker_count(35, 10, max_count=8), choose_worker_count(5, 10)
    (3, 1)
    """
    max_workers = joblib.effective_n_jobs(max_count or get_worker_count())
    return max(1, int(min(max_workers, total_cost / startup_cost)))


@contextmanager
def start_workers(
    n_jobs: int | None, threads: bool = False, restart: bool = False
) -> Iterator[Workers]:
    """Yield the active Dask cluster's workers, or else `n_jobs` local workers.

    `threads` start at once, but suit only work that is mostly done in compiled code.
    With `restart`, idle processes are not reused: they would keep the working
    directory, environment and imported modules of an earlier call.
    """
    backend, _ = get_active_backend()
    if client := getattr(backend, "client", None):
        from genepanel._utils.cluster import use_cluster  # Dask is optional

        with use_cluster(client) as workers:
            yield workers
        return

    # joblib reuses its processes only if these arguments are unchanged.
    initializer_kwargs = (
        {"initializer": str, "initargs": (uuid.uuid4().hex,)} if restart else {}
    )
    pool = joblib.Parallel(
        n_jobs,
        prefer="threads" if threads else None,
        return_as="generator_unordered",
        mmap_mode="c",  # writable, or Numba would compile each kernel a second time
        **initializer_kwargs,
    )
    with warnings.catch_warnings(), pool:
        # joblib mistakes the compiler's memory for a leak, and replaces that worker.
        warnings.filterwarnings("ignore", "A worker stopped while some jobs")
        yield LocalWorkers(pool, threads)


class Task(NamedTuple):
    """The call ``function(*arguments)``, whose result can be written as JSON."""

    key: str  # identifies every input of the result
    function: Callable[..., Result]
    arguments: tuple[Any, ...]
    store: MutableMapping[str, Result]


def run_tasks(
    tasks: Sequence[Task], workers: Workers, progress_bar: tqdm
) -> list[Result]:
    """Return the results of `tasks` in order, computing only the uncached ones."""
    results = {
        i: task.store[task.key]
        for i, task in enumerate(tasks)
        if task.key in task.store
    }
    progress_bar.update(len(results))
    call_arguments = [
        (index, task.function, *task.arguments)
        for index, task in enumerate(tasks)
        if index not in results
    ]
    for index, result in workers.iter_results(_call_with_index, call_arguments):
        results[index] = tasks[index].store[tasks[index].key] = result
        progress_bar.update()
    return [results[index] for index in range(len(tasks))]


def _call_with_index(
    index: int, function: Callable[..., Result], *arguments: Any
) -> tuple[int, Result]:
    return index, function(*arguments)


def discard_if_stale(
    store: ResultStore, tasks: Sequence[Task], workers: Workers
) -> None:
    """Rerun one of the cached `tasks`, and clear `store` if its result has changed.

    A user's code may depend on inputs that no key covers, such as a settings file.
    """
    cached_tasks = [task for task in tasks if task.key in store]
    if not cached_tasks:
        return
    # The search with the most improvements is the most sensitive to a change.
    task = max(cached_tasks, key=lambda task: len(store[task.key].get("history", ())))
    [result] = workers.iter_results(task.function, [task.arguments])
    old_result, ignored_fields = store[task.key], {"seconds": None}
    if to_canonical_json(result | ignored_fields) != to_canonical_json(
        old_result | ignored_fields
    ):
        store.delete_directory()
        store.clear()


def create_progress_bar(title: str, total: int, show: bool = True) -> tqdm:
    """Return a progress bar, enabled if `show` and in a terminal or notebook."""
    is_notebook = type(sys.stderr).__module__.startswith("ipykernel")
    is_visible = show and (is_notebook or sys.stderr.isatty())
    return tqdm(desc=title, total=total, leave=False, disable=not is_visible)
