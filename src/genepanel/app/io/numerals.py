"""Parse cells as numbers, with a decimal point or a decimal comma."""

import math
import re
from collections import defaultdict
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError, format_option

NA_TOKENS = {"", "?", "na", "n/a", "#n/a", "<na>", "nan", "null", "-", ".", "–", "—"}
NO_CT_TOKENS = {"undetermined", "undet.", "undet", "no ct", "no cq"}  # qPCR wells
MISSING_CODES = {-9999, -999, -666, -99, 999, 9999}  # as in SPSS, and in GCT files
MIN_CODE_RATIO = 5  # of a missing-value code to any measurement of the same sign
N_EDGE_ROWS = 25  # at each end of a batch of rows, where a row of labels can be
MIN_SEPARATED_COUNT = 20  # of numbers in the thousands, to expect some in the hundreds

type Strings = dict[int, dict[int, str]]  # by column index, then by row index


def _compile_number_pattern(decimal: str) -> re.Pattern[str]:
    separators = "[., '’\xa0\u202f]".replace(decimal, "")
    integer_part = rf"(\d+|[1-9]\d{{0,2}}({separators}\d{{3}})+)"
    mantissa = rf"({integer_part}([{decimal}]\d*)?|[{decimal}]\d+)"
    return re.compile(rf"^[-+−]?{mantissa}([eE][-+]?\d+)?$", re.ASCII)


NUMBER_PATTERNS = {decimal: _compile_number_pattern(decimal) for decimal in ".,"}


def is_number(cell: str, decimal: str = ".") -> bool:
    return bool(NUMBER_PATTERNS[decimal].match(cell))


def detect_decimal_mark(cells: list[str], default: str | None = None) -> str:
    """Return the decimal mark of `cells`; if ambiguous, return `default` or raise."""
    numeric_cells = [c for c in cells if is_number(c, ".") or is_number(c, ",")]
    n_point_only = sum(not is_number(cell, ",") for cell in numeric_cells)
    n_comma_only = sum(not is_number(cell, ".") for cell in numeric_cells)
    if n_point_only or n_comma_only:
        return "," if n_comma_only > n_point_only else "."
    comma_cells, point_cells = (
        [c for c in numeric_cells if mark in c] for mark in ",."
    )
    if default and not comma_cells:
        return default
    # Every mark has three digits after it. Integers beside them suggest thousands.
    max_digits = max((len(c) for c in numeric_cells if c.isdigit()), default=0)
    is_grouped = max_digits == 3 or (
        max_digits == 2 and len(comma_cells + point_cells) < MIN_SEPARATED_COUNT
    )
    if (comma_cells and is_grouped) or not (
        comma_cells or (is_grouped and len(point_cells) > 2)
    ):
        return "."
    raise InputError(
        f"ambiguous number {(comma_cells or point_cells)[0]!r}: the separator could be "
        "a decimal mark or a thousands separator. "
        f"Pass {format_option('decimal', '.')} or {format_option('decimal', ',')}"
    )


def parse_columns(columns: list[pa.Array], decimal: str) -> tuple[Floats, Strings]:
    """Parse `columns` into an (n_rows, n_columns) array and the non-numeric cells.

    `NA_TOKENS` such as "null" could be class labels, so they are returned too;
    for speed, only from the first and last `N_EDGE_ROWS` rows of numeric columns.
    """
    cells = pa.concat_arrays(columns)
    values, is_string = _parse_cells(cells, decimal)
    values = values.reshape(len(columns), -1)
    is_missing = np.isnan(values)
    is_missing[is_missing.all(axis=1)] = False
    is_missing[:, N_EDGE_ROWS:-N_EDGE_ROWS] = False
    flat_indices = np.flatnonzero(is_missing.ravel() | is_string)
    cell_texts = pc.utf8_trim_whitespace(cells.take(flat_indices)).to_pylist()
    strings: Strings = defaultdict(dict)
    for index, text in zip(flat_indices.tolist(), cell_texts, strict=True):
        if text and (is_string[index] or text.lower() in NA_TOKENS):
            column, row = divmod(index, values.shape[1])
            strings[column][row] = text
    return values.T, strings


def _parse_cells(cells: pa.Array, decimal: str) -> tuple[Floats, np.ndarray]:
    """Return `cells` as floats, and a mask of the non-numeric, non-missing cells."""
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return _cast_to_floats(cells), np.zeros(len(cells), bool)
    cells = pc.utf8_trim_whitespace(cells)
    is_missing = pc.is_in(pc.ascii_lower(cells), pa.array(NA_TOKENS))
    cells = pc.if_else(is_missing, None, cells)
    with suppress(pa.ArrowInvalid):
        if decimal == ".":
            return _cast_to_floats(cells), np.zeros(len(cells), bool)
    is_numeric = pc.match_substring_regex(cells, NUMBER_PATTERNS[decimal].pattern)
    digits = pc.replace_substring(pc.if_else(is_numeric, cells, None), "−", "-")
    digits = pc.replace_substring_regex(digits, rf"[^-+\deE{decimal}]", "")
    values = _cast_to_floats(pc.replace_substring(digits, decimal, "."))
    return values, ~np.asarray(is_numeric.fill_null(True))


def _cast_to_floats(cells: pa.Array) -> Floats:
    return cells.cast(pa.float64()).to_numpy(zero_copy_only=False)


def parse_numeric_column(cells: list[str]) -> Floats:
    """Parse `cells` as floats with either decimal mark; NaN for a non-numeric cell.

    >>> tuple(map(parse_numeric_column, [["1,200", "950", ">5"], ["1,25", "2.5"]]))
    (array([1200.,  950.,   nan]), array([1.25, 2.5 ]))
    """
    try:
        decimal = detect_decimal_mark(cells, default=".")
    except InputError:  # No integer beside the commas suggests thousands.
        decimal = ","
    cell_array = pa.array(cells, pa.string())
    values, _ = _parse_cells(cell_array, decimal)
    fallback_values, _ = _parse_cells(cell_array, "." if decimal == "," else ",")
    return np.where(np.isnan(values), fallback_values, values)


def find_missing_codes(values: Floats) -> list[float]:
    """Return the missing-value codes, such as -999, that are outliers in `values`.

    >>> find_missing_codes(np.array([-999, 61, 99, 48]))
    [-999.0]
    """
    missing_codes = []
    for find_extreme in np.fmin.reduce, np.fmax.reduce:
        code = float(find_extreme(values, axis=None, initial=0))
        if code in MISSING_CODES:
            other_values = values[np.isfinite(values) & (values != code)]
            if other_values.any() and (other_values / code < 1 / MIN_CODE_RATIO).all():
                missing_codes.append(code)
    return missing_codes


def format_cell(value: Any) -> str:
    """Format the scalar `value` as the text of a cell, with "" for NaN."""
    while isinstance(value, np.ndarray) and value.size <= 1:  # a MATLAB cell
        value = value.item() if value.size else ""
    if isinstance(value, float):
        # Floats hold integers exactly up to 2**53, which has 16 digits.
        n_digits = 16 if value.is_integer() else 15
        return "" if math.isnan(value) else f"{value:.{n_digits}g}"
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    return str(value).strip()


def format_column(column: Any) -> list[str]:
    """Return a `column` of any dtype as strings, with "" for a missing value."""
    cells = pd.Series(column)
    pairs = zip(cells.tolist(), cells.isna(), strict=True)
    return ["" if is_missing else format_cell(cell) for cell, is_missing in pairs]


def mask_undetermined(X: pd.DataFrame) -> pd.DataFrame:
    """Return `X` with `NO_CT_TOKENS` replaced by NaN."""
    has_text = [not pd.api.types.is_numeric_dtype(dtype) for dtype in X.dtypes]
    X = X.copy() if any(has_text) else X
    for name in X.columns[has_text]:
        is_undetermined = X[name].astype(str).str.strip().str.lower().isin(NO_CT_TOKENS)
        with suppress(ValueError, TypeError):  # Other text is rejected on use.
            X[name] = X[name].astype(object).mask(is_undetermined).astype(float)
    return X


def has_undetermined_wells(X: pd.DataFrame) -> bool:
    """Return whether a numeric column of `X` contains any `NO_CT_TOKENS`."""
    text_columns = X.select_dtypes(exclude="number")
    return bool(
        (mask_undetermined(text_columns).isna() & text_columns.notna()).any(axis=None)
    )
