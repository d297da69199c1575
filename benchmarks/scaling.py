"""Measure how time and peak memory scale with samples, genes and classes."""

import re
from functools import partial
from pathlib import Path

import numpy as np

import genepanel as gp
from benchmarks.timing import measure_seconds, simulate_dataset, to_arrays
from genepanel.app.selection.methods import PEERS
from genepanel.report.selection import tables

SHAPES = [
    (100, 6000, 2),
    (1000, 6000, 2),
    (100, 60_000, 2),
    (100, 6000, 10),
    (1000, 60_000, 10),
]
MAX_EVALUATIONS = 50  # subsets, for an evaluator or a search
SLOW_METHODS = {
    "svm_rfe",
    "l1_logistic",
}  # skipped for the last shape: they take minutes


def read_memory_bytes(field):
    return 1024 * int(
        re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]
    )


def make_feature_callables(data):
    X, y = to_arrays(data)
    subsets = np.random.default_rng(0).choice(
        X.shape[1], (MAX_EVALUATIONS, 5), replace=False
    )
    search_options = {"max_evaluations": MAX_EVALUATIONS, "random_state": 0}
    methods = {
        "FNRO": gp.FNRO(**search_options),
        "MPAC": gp.MPAC(**search_options),
        "SmallestPanel": gp.SmallestPanel(**search_options),
        "PanelSelector": gp.PanelSelector(),
        **{name: gp.RankedPanel(5, name) for name in PEERS},
    }
    return {
        **{
            name: partial(gp.filters.top_genes, name, X, y, 50)
            for name in gp.filters.FILTERS
        },
        "SVMEvaluator": lambda: gp.SVMEvaluator(X, y).predict(subsets),
        "KNNEvaluator": lambda: gp.KNNEvaluator(X, y).predict(subsets),
        **{name: partial(model.fit, data.X, y) for name, model in methods.items()},
        "select": lambda: tables.build_tables(
            gp.select(data, n_repeats=2, n_permutations=4, n_jobs=2)
        ),
    }


def measure_scaling():
    for function in make_feature_callables(simulate_dataset(20, 500, 2)).values():
        function()  # compile
    for shape in SHAPES:
        data = simulate_dataset(*shape)
        for name, function in make_feature_callables(data).items():
            if name in SLOW_METHODS and shape == SHAPES[-1]:
                continue
            Path("/proc/self/clear_refs").write_text("5")  # resets the peak
            initial_bytes, seconds = (
                read_memory_bytes("VmRSS"),
                measure_seconds(function),
            )
            extra_matrices = (read_memory_bytes("VmHWM") - initial_bytes) / (
                8 * data.X.size
            )
            sizes = dict(zip(("samples", "genes", "classes"), shape, strict=True))
            yield {
                "feature": name,
                **sizes,
                "seconds": seconds,
                "matrices": 1 + extra_matrices,
            }
