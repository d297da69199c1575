"""Turn a grid of independent jobs into results: stored, parallel and resumable.

The shipped runs are in ``data/runs/STUDY/DATASET.jsonl.gz``. New ones go to
``DATASET/*.jsonl`` in the cache, or for an external optimiser to a directory named by
its hash. A study from ``genepanel new`` ships its runs in its own ``runs/`` directory.
"""

import gzip
import hashlib
import io
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, redirect_stderr
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path
from typing import Any

import joblib
import pandas as pd

from genepanel import InputError
from genepanel._utils import parallel
from genepanel._utils.paths import get_cache_directory
from genepanel._utils.store import Result, ResultStore, format_line, to_canonical_json
from genepanel.app.comparison.code_hash import PickledObject
from genepanel.app.reading.read import read
from genepanel.app.selection.prepare import prepare
from genepanel.datasets import BENCHMARKS, Dataset, load
from genepanel.search import OPTIMISERS
from genepanel.search.loading import load_optimiser
from genepanel_book import paths

SHIPPED = paths.DATA / "runs"
SIMULATED = "simulated"  # the dataset of a task that generates its data
USER_FILES_DIRECTORY = "own"  # holds all the runs on a reader's files
MIN_JOBS_PER_WORKER = 8  # with fewer, starting a process costs more than it saves
TERMINAL_VARIABLE = "GENEPANEL_FORWARDS_STDERR"  # set in the kernels of our commands

_load_benchmark = cache(load)


def is_file(dataset: str) -> bool:
    return dataset != SIMULATED and dataset not in BENCHMARKS


def load_dataset(dataset: str) -> Dataset:
    """Return a benchmark, or a file with its counts normalised and groups inferred."""
    return _load_file(dataset)[0] if is_file(dataset) else _load_benchmark(dataset)


def _hash_dataset(dataset: str) -> str | None:
    """Return a hash of a dataset's content. A benchmark's is in the registry."""
    if is_file(dataset):
        return _load_file(dataset)[1]
    return None if dataset == SIMULATED else BENCHMARKS[dataset].fingerprint


def _load_file(name: str) -> tuple[Dataset, str]:
    if not (file := Path(name)).is_file():
        raise InputError(
            f"{name} is neither a file nor a benchmark ({', '.join(BENCHMARKS)})."
        )
    status = file.stat()
    return _read_file(file.absolute(), status.st_ctime_ns, status.st_mtime_ns)


@lru_cache(maxsize=16)
def _read_file(file: Path, *timestamps: int) -> tuple[Dataset, str]:
    """Return a file's data and their hash. New `timestamps` invalidate the cache."""
    prepared = prepare(read(file))
    data = replace(prepared.data, X=prepared.values)
    return data, str(joblib.hash([prepared.cohort.fingerprint, prepared.values.shape]))


def stored_as[Task: Callable[..., Result]](name: str) -> Callable[[Task], Task]:
    """Return a decorator that keys a task's stored runs by `name`, not by its code.

    Changing `name` orphans those runs.
    """

    def set_stored_name(task: Task) -> Task:
        task.stored_name = name  # type: ignore[attr-defined]
        return task

    return set_stored_name


def derive_seed(*identity: Any) -> int:
    """Return a seed that depends on `identity`, and not on the order of the runs."""
    digest = hashlib.sha256(to_canonical_json(identity).encode()).digest()
    return int.from_bytes(digest[:6], "big")


@dataclass(frozen=True, eq=False)
class Job:
    """The call ``task(load(dataset), **settings)``, whose result is stored.

    Parameters
    ----------
    task : callable
        A function in a study's ``protocol.py``, or one decorated with `stored_as`. It
        takes a `Dataset` and the settings, and returns a dict of JSON values.
    version : int
        Results of another version are never reused.
    dataset : str
        A benchmark's key, or a file.
    settings : dict
        JSON values, including the seed.
    """

    task: Callable[..., Result]
    version: int
    dataset: str
    settings: dict[str, Any]

    @cached_property
    def key(self) -> str:
        """The job's identity as canonical JSON. No benchmark is loaded for it."""
        if not hasattr(self.task, "stored_name"):
            raise InputError(
                f"The task {self.task!r} must be a top-level function of a study's "
                f"{paths.PROTOCOL_FILE}, or be decorated with stored_as."
            )
        # C = 1 and C = 1.0 are the same run.
        settings = {
            name: int(value)
            if isinstance(value, float) and value.is_integer()
            else value
            for name, value in self.settings.items()
        }
        return to_canonical_json(
            {
                "task": self.task.stored_name,
                "version": self.version,
                "dataset": self.dataset,
                "data_hash": _hash_dataset(self.dataset),
                "settings": settings,
            }
        )

    @property
    def external_optimiser(self) -> str | None:
        """The job's FILE.py:Class or module:Class, whose code `key` does not cover."""
        name = self.settings.get("optimiser")
        return None if name is None or name in OPTIMISERS else str(name)

    def run(
        self, data: tuple[Dataset, ...], optimiser: PickledObject | None = None
    ) -> Result:
        """Return the task's result. `optimiser` is the loaded `external_optimiser`."""
        overrides = {"optimiser": optimiser.value} if optimiser else {}
        return self.task(*data, **self.settings | overrides)


class Store:
    """Results by job: the `shipped` runs, a study's, and new ones in `directory`."""

    def __init__(
        self,
        directory: Path | None = None,
        shipped: Path | None = SHIPPED,
        study_directory: Path | None = None,
    ) -> None:
        self.directory = directory or get_cache_directory() / "runs"
        self.shipped_directories = [path for path in (shipped, study_directory) if path]
        self._stores: dict[str, ResultStore] = {}
        self._optimisers: dict[str, PickledObject] = {}

    def __contains__(self, job: Job) -> bool:
        return job.key in self.get_runs(job)

    def __getitem__(self, job: Job) -> Result:
        return self.get_runs(job)[job.key]

    def __setitem__(self, job: Job, result: Result) -> None:
        self.get_runs(job)[job.key] = result

    def get_runs(self, job: Job) -> ResultStore:
        """Return the store to which `job` belongs, reading it on first use."""
        name = USER_FILES_DIRECTORY if is_file(job.dataset) else job.dataset
        if optimiser := self.get_optimiser(job):
            name = optimiser.unfinished_directory or optimiser.digest
        if name not in self._stores:
            shipped = [
                file
                for directory in self.shipped_directories
                for file in directory.glob(f"*/{name}.jsonl.gz")
            ]
            self._stores[name] = ResultStore(
                self.directory / name, shipped, require_checksum=bool(optimiser)
            )
        return self._stores[name]

    def get_optimiser(self, job: Job) -> PickledObject | None:
        """Return the job's external optimiser, which each store loads once."""
        if (name := job.external_optimiser) is None:
            return None
        if name not in self._optimisers:
            self._optimisers[name] = PickledObject(load_optimiser(name), name)
        return self._optimisers[name]

    def export_runs(self, jobs: list[Job], directory: Path) -> None:
        """Write these jobs' results as shipped runs. Only changed files are written."""
        # `get_runs` reads these jobs' results from the cache only.
        jobs = [j for j in jobs if not (j.external_optimiser or is_file(j.dataset))]
        directory.mkdir(parents=True, exist_ok=True)
        for dataset in {job.dataset for job in jobs}:
            lines = {format_line(j.key, self[j]) for j in jobs if j.dataset == dataset}
            content, path = b"".join(sorted(lines)), directory / f"{dataset}.jsonl.gz"
            if not path.exists() or gzip.decompress(path.read_bytes()) != content:
                temporary_file = path.with_suffix(".partial")
                temporary_file.write_bytes(gzip.compress(content, mtime=0))
                temporary_file.replace(path)


def load_results(jobs: list[Job], study_directory: Path | None = None) -> pd.DataFrame:
    """Return one row per job: its dataset, settings and result. Run missing jobs."""
    store = Store(study_directory=study_directory)
    run_jobs(jobs, store)
    return pd.DataFrame(
        {"dataset": job.dataset, **job.settings, **store[job]} for job in jobs
    )


def run_jobs(jobs: list[Job], store: Store) -> int:
    """Run the missing jobs, save each as it ends, and return how many there were.

    The runs of a user's code are deleted from disk once all the jobs have ended.
    """
    user_jobs = {
        job
        for job in jobs
        if (optimiser := store.get_optimiser(job)) and optimiser.unfinished_directory
    }
    user_stores = {job.external_optimiser: store.get_runs(job) for job in user_jobs}
    pending = {j.key: j for j in jobs if j not in store or j in user_jobs}.values()
    if not pending:
        return 0
    worker_count = parallel.choose_worker_count(len(pending), MIN_JOBS_PER_WORKER)
    with (
        parallel.start_workers(worker_count, restart=bool(user_jobs)) as workers,
        redirect_progress(),
        parallel.create_progress_bar("Runs", len(pending)) as bar,
    ):
        data = {
            name: workers.broadcast(() if name == SIMULATED else (load_dataset(name),))
            for name in {job.dataset for job in pending}
        }
        tasks = [
            parallel.Task(
                job.key,
                Job.run,
                (job, data[job.dataset], store.get_optimiser(job)),
                store.get_runs(job),
            )
            for job in pending
        ]
        for runs in user_stores.values():
            parallel.discard_if_stale(runs, tasks, workers)
        missing_count = sum(job not in store for job in pending)
        parallel.run_tasks(tasks, workers, bar)
    for runs in user_stores.values():
        runs.delete_directory()
    return missing_count


class _ProgressStream(io.TextIOBase):
    """Shows the latest progress line in one notebook output, which `clear` empties."""

    def __init__(self, include_messages: bool) -> None:
        from IPython.display import DisplayHandle

        self.include_messages, self.stderr = include_messages, sys.stderr
        self.handle, self.is_displayed = DisplayHandle(), False

    def isatty(self) -> bool:
        return True

    def write(self, text: str) -> int:
        if not (self.include_messages or text.startswith("\r")):
            return self.stderr.write(text)
        if line := text.strip():
            show = self.handle.update if self.is_displayed else self.handle.display
            show({"text/plain": line}, raw=True)
            self.is_displayed = True
        return len(text)

    def clear(self) -> None:
        if self.is_displayed:
            self.handle.update({"text/plain": ""}, raw=True)


def is_stderr_in_notebook() -> bool:
    """Return whether text on stderr would remain in a notebook, as a red box."""
    is_kernel = type(sys.stderr).__module__.startswith("ipykernel")
    return is_kernel and TERMINAL_VARIABLE not in os.environ


@contextmanager
def redirect_progress(include_messages: bool = False) -> Iterator[None]:
    """In a notebook, show progress bars in an output that is emptied at the end.

    On stderr, a cleared bar leaves an empty red box. With `include_messages`, the
    other text on stderr counts as progress too.
    """
    if not is_stderr_in_notebook():
        yield
        return
    stream = _ProgressStream(include_messages)
    try:
        with redirect_stderr(stream):
            yield
    finally:
        stream.clear()
