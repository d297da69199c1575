"""Each kernel is compiled once, for any dtype and layout of the input."""

import json
import subprocess
import sys
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numba.extending import is_jitted

import genepanel as gp
from genepanel._utils.jit import CACHE_LINE_BYTES, allocate_aligned_zeros, to_read_only


def copy_read_only(array):
    array = array.copy()
    array.flags.writeable = False
    return array


def iter_input_layouts(X, y):
    """Yield the same cohort in each type and layout that a caller might have."""
    yield X, y
    yield copy_read_only(X), copy_read_only(y)
    yield np.asfortranarray(X), y.astype(np.int32)
    yield X.astype(np.float32), y.astype(str)
    yield (10 * X).astype(np.int16), y.astype(np.uint8)
    yield np.repeat(X, 2, axis=1)[:, ::2], np.repeat(y, 2)[::2]
    yield pd.DataFrame(X).add_prefix("g"), pd.Series(y)
    yield pd.DataFrame(X, copy=False), pd.Series(y, dtype="category")
    yield X[:, :1], y  # both C- and Fortran-contiguous
    yield X.tolist(), y.tolist()


def call_all_kernels(X, y):
    for filter in gp.filters.FILTERS:
        gp.filters.top_genes(filter, X, y, 1)
    svm, knn = gp.SVMEvaluator(X, y, C=1), gp.KNNEvaluator(X, y, np.int8(3), cv=3)
    for subsets in (
        [[0]],
        copy_read_only(np.uint8([[0]])),
        np.ones((2, svm.X.shape[1]), bool),
    ):
        svm.objective(subsets, ceiling=5)
        for evaluator in svm, knn:
            evaluator.predict(subsets)
            evaluator.accuracy(subsets, only_records=1)
    search = {"n_genes": 1, "population": 4, "n_iterations": 2}
    for model in gp.FNRO(**search), gp.MPAC(**search), gp.PanelSelector():
        model.fit(X, y).predict(X)
    gp.assess(gp.PanelSelector(1), X, y, n_repeats=1, n_permutations=2, n_jobs=1)


def get_kernel_signatures():
    """Return, for each kernel of the package, the types that it was compiled for."""
    signatures = {}
    for file in Path(gp.__file__).parent.rglob("*.py"):
        if "genepanel._utils.jit" in file.read_text("utf-8"):
            parts = file.with_suffix("").relative_to(Path(gp.__file__).parent).parts
            module = import_module(".".join(["genepanel", *parts]))
            for name, kernel in vars(module).items():
                if is_jitted(kernel) and "inline" not in kernel.targetoptions:
                    signatures[f"{kernel.__module__}.{name}"] = [
                        *map(str, kernel.signatures)
                    ]
    return signatures


@pytest.mark.slow
def test_kernels_with_any_input_layout_compile_once():
    # In a subprocess, where no other test has called a kernel.
    process = subprocess.run([sys.executable, __file__], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
    kernels = json.loads(process.stdout)
    assert "genepanel.evaluate._svm_kernels.predict_subsets" in kernels
    assert {name: types for name, types in kernels.items() if len(types) != 1} == {}


def test_to_read_only_with_contiguous_input_returns_view_and_keeps_input_writable():
    X = np.ones((3, 2))
    view = to_read_only(X)
    assert np.shares_memory(view, X) and X.flags.writeable and not view.flags.writeable


@pytest.mark.parametrize("shape", [(1,), (3, 5), (2, 3, 1000)])
def test_allocate_aligned_zeros_with_any_shape_starts_on_cache_line(shape):
    zeros = allocate_aligned_zeros(*shape, dtype=np.int32)
    np.testing.assert_array_equal(zeros, np.zeros(shape, np.int32), strict=True)
    assert zeros.ctypes.data % CACHE_LINE_BYTES == 0


if __name__ == "__main__":
    labels = np.arange(30) % 3
    # With fewer genes, PanelSelector would have no need to screen them.
    values = np.random.default_rng(0).normal(size=(30, 600)) + labels[:, None]
    for layout in iter_input_layouts(values, labels):
        call_all_kernels(*layout)
    print(json.dumps(get_kernel_signatures()))
