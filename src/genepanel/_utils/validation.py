"""Validate a caller's arguments, and convert X, y and groups to arrays."""

import hashlib
import math
import re
from collections.abc import Collection
from numbers import Integral, Real
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError

MAX_PARAMETER_VALUE = 1e100  # far above any useful setting, and its square is finite
FINGERPRINT_DIGITS = 16  # saved panels store hashes of this length, so it cannot change


def check_integer(name: str, value: Any, low: int, high: float = math.inf) -> None:
    """Raise InputError unless `value` is an integer from `low` to `high` inclusive."""
    is_integer = isinstance(value, Integral) and not isinstance(value, bool)
    if not (is_integer and low <= int(value) <= high):
        bounds_text = (
            f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        )
        raise InputError(f"{name} must be an integer {bounds_text}; got {value!r}.")


def check_panel_size(n_genes: Any, n_features: int) -> None:
    """Raise InputError unless `n_genes` is an integer from 1 to `n_features`."""
    # scikit-learn's estimator checks match "n_features = 1".
    check_integer(f"With n_features = {n_features}, n_genes", n_genes, 1, n_features)


def parse_size_range(n_genes: Any, n_features: int) -> tuple[int, int]:
    """Return the minimum and maximum panel size for `n_genes`, an integer or a range.

    >>> parse_size_range("5-10", 100), parse_size_range("5 – 10", 8)
    ((5, 10), (5, 8))
    """
    match = re.fullmatch(r"\s*(\d+)\s*[-–]\s*(\d+)\s*", str(n_genes))
    if not match and isinstance(n_genes, str):
        raise InputError(
            "n_genes must be an integer, a range such as 5-10, or auto; "
            f"got {n_genes!r}."
        )
    if not match:
        check_panel_size(n_genes, n_features)
        return int(n_genes), int(n_genes)
    min_size, max_size = int(match[1]), int(match[2])
    if min_size > max_size:
        raise InputError(f"n_genes must be an ascending range; got {n_genes!r}.")
    check_panel_size(min_size, n_features)
    return min_size, min(max_size, n_features)


def check_boolean(name: str, value: Any) -> None:
    """Raise InputError unless `value` is a boolean."""
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False; got {value!r}.")


def check_positive(name: str, value: Any, high: float = MAX_PARAMETER_VALUE) -> None:
    """Raise InputError unless `value` is a real number in (0, `high`]."""
    is_real = isinstance(value, Real) and not isinstance(value, bool)
    if not (is_real and 0 < float(value) <= high):
        raise InputError(
            f"{name} must be a positive number up to {high}; got {value!r}."
        )


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    """Raise InputError unless `value` is one of `choices`."""
    if not (isinstance(value, str) and value in choices):
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")


def to_pandas(data: Any, samples_of: Any = None) -> Any:
    """Convert `data` to pandas if it is a data frame or series; else return it.

    Only pandas has a row index. Converted data therefore take the index of
    `samples_of`, if it has one, which aligns the two by position.
    """
    if isinstance(data, pd.DataFrame | pd.Series):
        return data
    narwhals_data = nw.from_native(
        data, eager_only=True, allow_series=True, pass_through=True
    )
    if not isinstance(narwhals_data, nw.DataFrame | nw.Series):
        return data
    pandas_data = narwhals_data.to_pandas()
    has_names = isinstance(samples_of, pd.DataFrame | pd.Series)
    if has_names and len(samples_of) == len(pandas_data):
        pandas_data.index = samples_of.index
    return pandas_data


def _to_series(y: Any) -> Any:
    """Return `y` as a Series if it is a one-column DataFrame; else unchanged."""
    return y.iloc[:, 0] if isinstance(y, pd.DataFrame) and y.shape[1] == 1 else y


def _align_samples(X: Any, y: Any, name: str) -> Any:
    """Return `y` in the sample order of `X`, aligned by index if both have one."""
    y = _to_series(to_pandas(y, samples_of=X))
    has_indices = isinstance(X, pd.DataFrame) and isinstance(y, pd.Series)
    if not has_indices or X.index.equals(y.index):
        return y
    suggestion = f"To match them by position, pass {name}.to_numpy()."
    duplicate_names = [*X.index[X.index.duplicated()], *y.index[y.index.duplicated()]]
    invalid_names = duplicate_names or list(
        X.index.symmetric_difference(y.index, sort=False)
    )
    if invalid_names:
        raise InputError(
            f"X and {name} must name the same samples, once each; got duplicate or "
            f"unmatched names {invalid_names[:5]}. {suggestion}"
        )
    if any(table.index.equals(pd.RangeIndex(len(X))) for table in (X, y)):
        raise InputError(
            f"X and {name} must be in the same order if either has the default index "
            f"0, 1, 2...; got different orders. {suggestion} To match them by index, "
            f"pass {name}[X.index]."
        )
    return y.loc[X.index]


def check_same_order(X: Any, y: Any) -> None:
    """Raise InputError if `y` has the sample names of `X` in a different order."""
    if not (isinstance(X, pd.DataFrame) and isinstance(y, pd.Series)):
        return
    has_names = not pd.api.types.is_integer_dtype(X.index)  # else maybe positions
    if has_names and not X.index.equals(y.index) and set(X.index) == set(y.index):
        raise InputError(
            "X and y must have the same sample order; got different orders, starting "
            f"{list(X.index[:3])} and {list(y.index[:3])}. Pass y[X.index]."
        )


def convert_integer_columns(X: Any) -> Any:
    """Return `X` with integer column names as strings, which scikit-learn records."""
    has_integers = isinstance(X, pd.DataFrame) and X.columns.inferred_type == "integer"
    if has_integers and not X.columns.equals(pd.RangeIndex(X.shape[1])):
        return X.set_axis(X.columns.astype(str), axis=1)
    return X


def to_feature_names(input_features: Any) -> Any:
    """Return `input_features` converted as by `convert_integer_columns`."""
    if input_features is None:
        return None
    # Given no array, pandas would allocate each of the columns separately.
    empty_values = np.empty((0, len(input_features)))
    frame = pd.DataFrame(empty_values, None, input_features)
    return convert_integer_columns(frame).columns


def to_float_array(X: Any) -> Any:
    """Return `X` as a float array if it is a data frame; else unchanged.

    For a wide table this is far faster than scikit-learn's conversion.
    """
    X = to_pandas(X)
    if not isinstance(X, pd.DataFrame):
        return X
    for dtype in X.dtypes.unique():
        if not pd.api.types.is_numeric_dtype(dtype):
            column = X.columns[X.dtypes == dtype][0]
            raise InputError(f"X must be numeric; got {dtype} in column {column!r}.")
    values = X.to_numpy(float)
    if (is_infinite := np.isinf(values)).any():
        row, column = np.argwhere(is_infinite)[0]
        raise InputError(
            f"X must be finite or NaN; got {values[row, column]} for gene "
            f"{X.columns[column]!r} in sample {X.index[row]}."
        )
    return values


def check_labels(X: Any, y: Any, name: str = "y") -> Any:
    """Return `y` in the sample order of `X`; raise InputError on a missing label."""
    y = _align_samples(X, y, name)
    if y is not None and np.ndim(np.asarray(y)) == 1:
        labels = np.asarray(y, object)
        is_missing = np.where(pd.isna(labels), "", labels) == ""
        if is_missing.any():
            row = is_missing.argmax()
            sample = y.index[row] if isinstance(y, pd.Series) else row
            raise InputError(
                f"{name} must have no missing values; got a blank or NaN for sample "
                f"{sample}."
            )
    return y


def check_unique_genes(names: pd.Index) -> None:
    """Raise InputError if `names` contains a duplicate."""
    if names.has_duplicates:
        name = names[names.duplicated()][0]
        raise InputError(f"Gene names in X must be unique; got duplicate {name!r}.")


def find_label_column(X: Any, y: Any) -> int | None:
    """Return the index of the column of `X` that holds the labels `y`, or None."""
    X, y = to_pandas(X), _to_series(to_pandas(y))
    name = getattr(y, "name", None)
    if not (isinstance(X, pd.DataFrame) and isinstance(name, str) and name in X):
        return None
    index = list(X.columns).index(name)
    # A gene can share the labels' name, as when they are its mutation status.
    return index if X.iloc[:, index].nunique() <= y.nunique() else None


def encode_groups(X: Any, groups: Any) -> Ints | None:
    """Return `groups` as integer codes from 0, in the sample order of `X`."""
    if groups is None:
        return None
    group_names = np.asarray(check_labels(X, groups, "groups"))
    if group_names.shape != np.shape(X)[:1]:
        raise InputError(
            f"groups must have shape ({len(X)},); got {group_names.shape}."
        )
    return pd.factorize(group_names)[0]


def hash_values(values: Floats) -> str:
    """Return a truncated SHA-256 of one sample's `values`, to detect duplicates."""
    canonical_values = np.where(
        np.isnan(values), np.nan, values + 0.0
    )  # one NaN, no -0.0
    return hashlib.sha256(canonical_values.tobytes()).hexdigest()[:FINGERPRINT_DIGITS]


def sort_name_indices(names: Collection[str]) -> Ints:
    """Return the indices that sort `names`; much faster than ``np.argsort``."""
    return np.array(sorted(range(len(names)), key=list(names).__getitem__))


def check_labelled_data(
    X: ArrayLike, y: ArrayLike, allow_nan: bool = True
) -> tuple[Floats, NDArray[Any]]:
    """Validate `X` and `y` (at least 2 classes); return a float array and labels."""
    from sklearn.utils import check_X_y  # slow to import, and predicting needs none

    values, labels = check_X_y(
        to_float_array(X),
        check_labels(X, y),
        dtype=np.float64,
        ensure_all_finite="allow-nan" if allow_nan else True,
    )
    is_object = labels.dtype == object
    if is_object and pd.api.types.infer_dtype(labels) in ("integer", "boolean"):
        labels = np.array(labels.tolist())
    # scikit-learn's estimator checks match "Unknown label type" and "one class".
    if labels.dtype.kind == "f" and (labels % 1).any():
        raise InputError(
            "Unknown label type: y must be class labels; got continuous values such "
            f"as {labels[labels % 1 != 0][0]:g}."
        )
    if labels.dtype == object and not all(isinstance(v, str) for v in labels):
        type_names = ", ".join(sorted({type(label).__name__ for label in labels}))
        raise InputError(
            "Unknown label type: y must be all strings or all integers; got "
            f"{type_names}."
        )
    if (labels == labels[0]).all():
        raise InputError(
            f"y must have at least two classes; got only one class, {str(labels[0])!r}."
        )
    return values, labels


def encode_labelled_data(
    X: ArrayLike, y: ArrayLike
) -> tuple[Floats, Ints, NDArray[Any]]:
    """Return `X` as finite floats, `y` as codes from 0, and the sorted classes."""
    X, y = check_labelled_data(X, y, allow_nan=False)
    classes, labels = np.unique(y, return_inverse=True)
    return np.ascontiguousarray(X), labels.astype(np.int64), classes
