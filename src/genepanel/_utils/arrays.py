"""Array type aliases and array helpers."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Float32Array = NDArray[np.float32]
Ints = NDArray[np.int64]
Bools = NDArray[np.bool_]

ROWS_PER_BLOCK = 16  # rows copied at a time


def take_rows_and_columns(X: Floats, columns: Ints, rows: Ints | None = None) -> Floats:
    """Return ``X[rows][:, columns]`` in C order, without a full intermediate copy."""
    rows = np.arange(len(X)) if rows is None else rows
    result = np.empty((len(rows), len(columns)))
    for start in range(0, len(rows), ROWS_PER_BLOCK):
        block = slice(start, start + ROWS_PER_BLOCK)
        # In any other mode, `take` writes to a buffer first.
        X[rows[block]].take(columns, axis=1, out=result[block], mode="clip")
    return result


def is_constant(X: Floats) -> Bools:
    """Return a mask of the constant columns of `X`."""
    return X.max(axis=0) == X.min(axis=0)
