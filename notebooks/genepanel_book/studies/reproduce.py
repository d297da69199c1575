"""Bring a study's stored runs up to date."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from genepanel._utils import paths
from genepanel.datasets import DatasetUnavailableError
from genepanel_book.runs import SIMULATED, Job, Store, load_dataset, run_jobs


@dataclass(frozen=True)
class Reproduction:
    job_count: int
    computed_count: int
    differing_count: int  # results that differ from the previously stored ones
    load_errors: dict[str, str]  # the error message of each unavailable dataset


def reproduce_study(
    name: str,
    jobs: list[Job],
    fresh: bool,
    export_directory: Path | None,
    study_directory: Path | None = None,
) -> Reproduction:
    """Compute the missing `jobs`, and write all to `export_directory`, if given.

    With `fresh`, every job is recomputed, in a separate store that is deleted only at
    the end, so that an interrupted call resumes. Unavailable datasets are skipped.
    """
    jobs = list({job.key: job for job in jobs}.values())
    existing_store = Store(study_directory=study_directory)
    store = (
        Store(paths.get_cache_directory() / "fresh" / name, shipped=None)
        if fresh
        else existing_store
    )
    load_errors = {}
    for dataset in dict.fromkeys(job.dataset for job in jobs if job not in store):
        try:
            if dataset != SIMULATED:
                load_dataset(dataset)
        except DatasetUnavailableError as error:
            load_errors[dataset] = str(error)
    jobs = [job for job in jobs if job.dataset not in load_errors]
    computed_count = run_jobs(jobs, store)
    differing_count = sum(
        job in existing_store and existing_store[job] != store[job] for job in jobs
    )
    if export_directory:
        store.export_runs(jobs, export_directory)
    if fresh and jobs:
        shutil.rmtree(store.directory)
    return Reproduction(len(jobs), computed_count, differing_count, load_errors)
