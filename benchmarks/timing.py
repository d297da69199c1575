"""Timers and datasets for the benchmarks."""

import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pyarrow as pa
import pyarrow.csv

import genepanel as gp


def measure_seconds(function, clock=time.perf_counter):
    start = clock()
    function()
    return clock() - start


def measure_cpu_seconds(function):
    """Return the CPU time of `function`, which other processes barely affect."""
    return measure_seconds(function, time.process_time)


def measure_interleaved(functions, round_count=5, timer=measure_seconds):
    """Return each function's median seconds, after a warm-up round that compiles."""
    times = [
        [timer(function) for function in functions.values()]
        for _ in range(round_count + 1)
    ]
    return dict(zip(functions, np.median(times[1:], axis=0), strict=True))


@contextmanager
def record_call_times(owner, name, clock):
    """Patch `owner.name`, and yield a list of its calls' durations in seconds."""
    function, durations = getattr(owner, name), []

    def call_timed(*arguments):
        start = clock()
        result = function(*arguments)
        durations.append(clock() - start)
        return result

    with patch.object(owner, name, call_timed):
        yield durations


def run_python(*arguments):
    subprocess.run(
        [sys.executable, *map(str, arguments)], check=True, capture_output=True
    )


def run_command(*arguments):
    run_python("-m", "genepanel", *arguments)


def write_files(data, directory, genes_in="rows"):
    """Write `data` as CSV; return the paths of the table and the sample sheet."""
    table, sheet = Path(directory, "table.csv"), Path(directory, "sheet.csv")
    X = (data.X + 8).round(4).rename("s{}".format).rename_axis("sample")
    frame = (X.T.rename_axis("gene") if genes_in == "rows" else X).reset_index()
    write_options = pyarrow.csv.WriteOptions(
        quoting_style="none", quoting_header="none"
    )
    pyarrow.csv.write_csv(
        pa.table(frame), table, write_options
    )  # far faster than pandas
    data.y.set_axis(X.index).to_csv(sheet)
    return table, sheet


def simulate_dataset(n_samples, n_genes, n_classes):
    sizes = [n_samples // n_classes] * n_classes
    return gp.simulate(sizes, 1.5, n_genes, random_state=n_samples + n_genes)


def to_arrays(data):
    return np.ascontiguousarray(data.X), np.unique(data.y, return_inverse=True)[1]


def iter_cases(*specifications):
    """Yield (name, dataset) for each benchmark key or (samples, genes, classes)."""
    for case in specifications:
        if isinstance(case, str):
            yield case, gp.load(case)
        else:
            yield "{} × {:,}, {} classes".format(*case), simulate_dataset(*case)
