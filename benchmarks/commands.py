"""Measure start-up, file reading and two-worker speed-up, with CLI subprocesses."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pandas as pd
import pyarrow.csv

import genepanel as gp
from benchmarks.timing import (
    measure_interleaved,
    measure_seconds,
    run_command,
    run_python,
    simulate_dataset,
    write_files,
)
from genepanel.app.io import delimited
from genepanel_book.runs import Store, run_jobs
from genepanel_book.studies import fnro


def measure_study(worker_count, directory):
    """Return the seconds of a study's runs, after the workers have warmed up."""
    warm_up_jobs, jobs = (
        fnro.list_search_jobs(["colon", "srbct"], [5, 10], n, n) for n in (2, 20)
    )
    with patch.dict(os.environ, GENEPANEL_JOBS=str(worker_count)):
        run_jobs(warm_up_jobs, store := Store(Path(directory, f"runs-{worker_count}")))
        return measure_seconds(partial(run_jobs, jobs, store))


def parse_with_arrow(table):
    options = pyarrow.csv.ReadOptions(
        use_threads=False, block_size=delimited.BLOCK_BYTES
    )
    return pyarrow.csv.read_csv(table, options)


def make_row(operation, times):
    (_, seconds), (peer, peer_seconds) = times.items()
    return {
        "race": operation,
        "genepanel": seconds,
        "peer": peer,
        "theirs": peer_seconds,
    }


def measure_commands():
    startup_commands = {
        "genepanel": partial(run_command, "--help"),
        "import sklearn": partial(run_python, "-c", "import sklearn"),
    }
    yield make_row("--help", measure_interleaved(startup_commands))

    with TemporaryDirectory() as directory:
        for gene_axis in "rows", "columns":
            table, sheet = write_files(
                simulate_dataset(1000, 20_000, 10), directory, gene_axis
            )
            readers = {
                "genepanel": partial(gp.read, table),
                "pandas.read_csv": partial(pd.read_csv, table, index_col=0),
            }
            yield make_row(
                f"Read 1,000 × 20,000, genes in {gene_axis}",
                measure_interleaved(readers, 2),
            )
            if gene_axis == "rows":  # a lower bound for any reader built on Arrow
                readers["genepanel"] = partial(parse_with_arrow, table)
                yield make_row(
                    "Arrow's parser alone, on that", measure_interleaved(readers, 2)
                )

        def measure_select(worker_count):
            options = "--labels", sheet, "--jobs", worker_count, "--out", directory
            return measure_seconds(
                partial(run_command, "select", table, *options, "--overwrite")
            )

        run_command("select", "colon", "--out", directory)  # compile
        times = {"two": measure_select(2), "one worker": measure_select(1)}
        yield make_row("select on that table, 10 classes, two workers", times)
        times = {
            "two": measure_study(2, directory),
            "one worker": measure_study(1, directory),
        }
        yield make_row("80 runs of F-NRO, two workers, once started", times)
