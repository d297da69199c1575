"""Cache a long benchmark's finished jobs, so that it can resume."""

import hashlib
import json
from pathlib import Path

import pandas as pd
from tqdm import tqdm

from benchmarks import cohorts
from genepanel._utils import paths


def run_resumable_jobs(measure, jobs, source_files):
    """Return the rows of all `jobs`, cached under a hash of `source_files`."""
    files = [*sorted(source_files), cohorts.get_directory() / "manifest.json"]
    version = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()[:16]
    directory = paths.get_cache_directory() / "benchmarks" / measure.__name__ / version
    directory.mkdir(parents=True, exist_ok=True)
    rows = []
    for job in tqdm(list(jobs), measure.__name__, disable=None):
        file = directory / f"{'+'.join(job)}.json"
        if not file.exists():
            temporary_file = file.with_suffix(".partial")
            temporary_file.write_text(json.dumps(measure(*job)))
            temporary_file.replace(file)
        rows += json.loads(file.read_text())
    return pd.DataFrame(rows)
