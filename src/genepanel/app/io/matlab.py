"""Read MATLAB .mat files of versions 5 to 7."""

import math
from typing import IO

import numpy as np
import pandas as pd
import scipy

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io.numerals import format_cell
from genepanel.app.io.source import (
    Address,
    check_shape,
    read_prefix,
    report_decoding_errors,
)
from genepanel.app.io.table import RawTable, make_metadata

# Version 4 has no magic number. It begins with five 32-bit integers in either byte
# order: a type code, two dimensions, a flag and the length of a name.
SIGNATURE = (
    rb"(?s)MATLAB"
    rb"|.[\0-\4]\0\0.{8}[\0\1]\0\0\0[\2-\x40]\0\0\0"
    rb"|\0\0[\0-\4].{9}\0\0\0[\0\1]\0\0\0[\2-\x40]"
)
OBJECT_DATA_OFFSET = slice(116, 124)  # a field of the header; blank without objects
NON_NUMERIC_CLASSES = (
    "char",
    "cell",
    "struct",
    "object",
    "function",
    "opaque",
    "unknown",
)


def read_mat(stream: IO[bytes], address: Address) -> RawTable:
    """Read the matrix at `address`, with vectors that match an axis as metadata."""
    prefix = read_prefix(stream)
    if prefix.startswith(b"MATLAB 7.3") or not prefix.startswith(b"MATLAB"):
        version = 7.3 if prefix.startswith(b"MATLAB") else 4
        raise InputError(
            f"expected MATLAB 5 to 7; got version {version}. Save with -v7."
        )
    with report_decoding_errors("Save only matrices and cell arrays."):
        try:
            variable_headers = scipy.io.whosmat(stream)
        except TypeError:  # SciPy fails on an object, which has no dimensions.
            if not prefix[OBJECT_DATA_OFFSET].strip(b"\0 "):
                raise
            raise NotImplementedError("MATLAB string, table or other object") from None
    for _, shape, _ in variable_headers:
        check_shape(max(shape, default=0), math.prod(sorted(shape)[:-1]))
    matrix_sizes = {
        variable_name: math.prod(shape)
        for variable_name, shape, class_name in variable_headers
        if len(shape) == 2 and min(shape) > 1 and class_name not in NON_NUMERIC_CLASSES
    }
    if not matrix_sizes:
        names_text = format_names(name for name, _, _ in variable_headers) or "none"
        raise InputError(
            f"expected a 2-D numeric matrix; got the MATLAB variables: {names_text}."
        )
    variable_name = (
        "X"
        if "X" in matrix_sizes and not address.part
        else address.choose_part(matrix_sizes)
    )
    with report_decoding_errors():
        variables = scipy.io.loadmat(stream)
        matrix = variables.get(variable_name)
        if matrix is not None and scipy.sparse.issparse(matrix):
            matrix = scipy.sparse.csc_array(matrix)
            matrix.check_format(full_check=True)
            matrix = matrix.toarray()
    if not isinstance(matrix, np.ndarray) or matrix.dtype.kind not in "biuf":
        raise InputError(
            f"MATLAB matrix {variable_name!r} must have a real numeric dtype; got "
            f"{getattr(matrix, 'dtype', type(matrix).__name__)}."
        )

    def collect_vectors(length: int) -> pd.DataFrame:
        return make_metadata(
            (key, map(format_cell, vector.ravel().tolist()))
            for key, vector in variables.items()
            if isinstance(vector, np.ndarray)
            and vector.dtype.names is None
            and vector.size == max(vector.shape, default=0) == length
        )

    n_rows, n_columns = matrix.shape
    return RawTable(
        [""] * n_columns,
        np.asarray(matrix, float),
        row_metadata=collect_vectors(n_rows),
        column_metadata=collect_vectors(n_columns),
    )
