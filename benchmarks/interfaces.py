"""Time the same jobs from Python, the command line and a notebook, on all cores."""

import os
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import genepanel as gp
from benchmarks.timing import (
    measure_seconds,
    run_command,
    simulate_dataset,
    write_files,
)
from genepanel._utils.parallel import get_worker_count
from genepanel_book.runs import load_results
from genepanel_book.studies import fnro


def run_notebook(name, output_directory, **parameters):
    options = [argument for pair in parameters.items() for argument in ("-p", *pair)]
    run_command("run", name, *options, "--out", output_directory)


def iter_jobs(shape, directory):
    """Yield each job's name, and a callable for each interface that supports it."""
    (table, sheet), output_directory = (
        write_files(simulate_dataset(*shape), directory),
        Path(directory, "out"),
    )

    def run_select():
        selection = gp.select(gp.read(table, sheet), n_jobs=get_worker_count())
        gp.write_results(selection, output_directory, overwrite=True)

    size = "{} × {:,}, {} classes".format(*shape)
    options = "--labels", sheet, "--out", output_directory, "--overwrite"
    yield (
        f"select, {size}",
        [
            run_select,
            partial(run_command, "select", table, *options),
            partial(run_notebook, "own_data", directory, data=table, labels=sheet),
        ],
    )
    yield (
        f"predict, {size}",
        [
            lambda: gp.Panel.load(output_directory).predict(gp.read(table).X),
            partial(run_command, "predict", output_directory, table),
        ],
    )


def make_study_job(directory):
    parameters = {"dataset": "srbct", "sizes": "4,8", "n_runs": 30}
    return "60 new runs of F-NRO", [
        lambda: load_results(fnro.list_search_jobs(["srbct"], [4, 8], 30, seed=1)),
        None,
        partial(run_notebook, "fnro/accuracy", directory, seed=2, **parameters),
    ]


def measure_interfaces():
    def measure_job(job, functions):
        interfaces = zip(("Python", "Command", "Notebook"), functions, strict=False)
        return {"job": job} | {
            name: measure_seconds(function) for name, function in interfaces if function
        }

    with (
        TemporaryDirectory() as directory,
        patch.dict(os.environ, GENEPANEL_CACHE=directory),
    ):
        for job in iter_jobs((20, 500, 2), directory):
            measure_job(*job)  # import and compile
        for shape in (45, 12_000, 3), (400, 25_000, 4):
            for job in iter_jobs(shape, directory):
                yield measure_job(*job)
        yield measure_job(*make_study_job(directory))
