"""Compiled SIMD operations must equal their NumPy definitions, bit for bit."""

import numpy as np
from hypothesis import given, strategies as st
from hypothesis.extra.numpy import arrays
from numba import njit

from genepanel.evaluate._simd import (
    add_product,
    add_square,
    make_indices,
    reduce_max,
    slice_x8,
    slice_x16,
    vector_max,
    vector_min,
    view_as_int,
)


@njit
def apply_float64_operations(x, c, start, floats, ints):
    a, b = x[0][slice_x8(start)], x[1][slice_x8(start)]
    floats[0][slice_x8(0)] = c
    floats[1][slice_x8(0)] = (a * b - c) * c + (c - a) + (c + c * b) - (b + c)
    floats[1][slice_x8(0)] -= a
    floats[1][slice_x8(0)] += b
    floats[2][slice_x8(0)] = vector_max(
        vector_min(a / (add_square(b * b, a) + 1.0), c), b
    )
    keys = (view_as_int(a) + 5) & ~0xFF | make_indices(start)
    ints[0][slice_x8(0)] = vector_min(keys, view_as_int(b))
    ints[1][slice_x8(0)] = vector_max(keys, view_as_int(b))
    return reduce_max(keys)


FLOATS = st.floats(-1e9, 1e9)


@given(arrays(float, (2, 19), elements=FLOATS), FLOATS, st.integers(0, 11))
def test_simd_operations_on_float64_match_numpy(x, c, start):
    def run_kernel(function):
        floats, ints = np.ones((3, 9)), np.ones((2, 9), np.int64)
        return function(x, c, start, floats, ints), floats.tobytes(), ints.tobytes()

    assert run_kernel(apply_float64_operations) == run_kernel(
        apply_float64_operations.py_func
    )


@njit
def apply_float32_operations(x, start, ints, floats):
    f64_vector = x[0][slice_x8(start)]
    floats[slice_x8(0)] = add_product(f64_vector, f64_vector, x[1][slice_x8(start)])
    a, b = x[0][slice_x16(start)], x[1][slice_x16(start)]
    keys = view_as_int(add_square(a, b - x[1, 0])) & ~7 | 5
    ints[0][slice_x16(0)] = 9
    ints[1][slice_x16(0)] = vector_min(keys, view_as_int(b))
    ints[2][slice_x16(0)] = vector_max(keys, 3)
    ints[3][slice_x16(0)] = (keys & 0xFFFFF ^ 6) * 3 + ints[0][slice_x16(0)]


# Integer values are not rounded, whether or not the product is fused.
@given(arrays("f4", (2, 19), elements=st.integers(-999, 999)), st.integers(0, 3))
def test_simd_operations_on_float32_match_numpy(x, start):
    def run_kernel(function):
        ints, floats = np.ones((4, 17), np.int32), np.ones(9)
        function(x, start, ints, floats)
        return ints.tolist(), floats.tolist()

    assert run_kernel(apply_float32_operations) == run_kernel(
        apply_float32_operations.py_func
    )
