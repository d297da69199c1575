"""Measure user-facing latencies, each with a target ratio to a baseline time."""

import compileall
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import genepanel as gp
import genepanel_book
from benchmarks.timing import (
    iter_cases,
    measure_interleaved,
    measure_seconds,
    record_call_times,
    run_command,
    run_python,
)
from genepanel.app.selection import select
from genepanel.app.selection.prepare import check_are_genes, prepare
from genepanel.app.selection.select import _assess_at_equal_depth

IMPORT_BASELINE = "importing scikit-learn and pandas"


def import_libraries():
    run_python("-c", "import sklearn.svm, pandas")


def make_row(operation, seconds, baseline, baseline_seconds, target):
    times = {"seconds": seconds, "beside": baseline, "theirs": baseline_seconds}
    return {"wait": operation, **times, "target": target}


def measure_small_commands(directory):
    for package in gp, genepanel_book:  # as pip does, on installing
        compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    table, output_path = Path(directory, "table.csv"), Path(directory, "out")
    gp.load("srbct").X.T.rename(columns="s{}".format).to_csv(table)
    functions = {
        "select": partial(
            run_command, "select", "srbct", "--out", output_path, "--overwrite"
        ),
        "predict": partial(run_command, "predict", output_path, table),
        "baseline": import_libraries,
    }
    times = measure_interleaved(functions, 3)
    baseline = IMPORT_BASELINE, times["baseline"]
    yield make_row("select on SRBCT, with its report", times["select"], *baseline, 3)
    yield make_row("predict on SRBCT", times["predict"], *baseline, 0.8)


def measure_select_stages(name, data):
    """Time the input checks, the depth control (if depth differs) and `adapt`."""
    time_calls = partial(record_call_times, select, clock=time.perf_counter)
    with (
        time_calls(prepare.__name__) as prepare_times,  # an upper bound on its checks
        time_calls(check_are_genes.__name__) as gene_check_times,
        time_calls(_assess_at_equal_depth.__name__) as control_times,
    ):
        baseline = "select", measure_seconds(partial(gp.select, data))
    yield make_row(
        f"Guards, {name}", sum(prepare_times + gene_check_times), *baseline, 0.1
    )
    if control_times:
        yield make_row(
            f"Test at equal depth, {name}", sum(control_times), *baseline, 0.1
        )
    panel = gp.Panel.of(gp.PanelSelector().fit(data.X, data.y), data.X, data.y)
    options = {"values": "log", "class_proportions": "equal"}
    adapt_seconds = measure_seconds(partial(panel.adapt, data.X + 1, **options))
    yield make_row(f"adapt, {name}", adapt_seconds, *baseline, 0.1)


def measure_latencies():
    with TemporaryDirectory() as directory:
        yield from measure_small_commands(directory)
    gp.select(gp.load("colon"))  # import, and load the kernels
    for name, data in iter_cases("srbct", (400, 25_000, 4)):
        yield from measure_select_stages(name.replace("srbct", "SRBCT"), data)
