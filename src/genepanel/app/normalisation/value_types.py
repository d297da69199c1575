"""Infer or validate the value type of a table: logarithms, linear, counts or Ct."""

from typing import Literal, get_args

import numpy as np
import pandas as pd

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils import validation
from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError, format_option

ValueType = Literal["log", "linear", "counts", "ct"]
VALUE_TYPES = get_args(ValueType)

MAX_LOG_VALUE = 50  # No logarithm of an expression is larger.
MAX_DECLARED_LOG_MEDIAN = 100
FLOOR_PERCENTILE = 5  # of the positive values
NOISE_PERCENTILE = 25  # of the negative values' magnitudes; a higher floor hides shifts
# If values correlate this well with their logarithms, the value type hardly matters.
MIN_LOG_CORRELATION = 0.99

CT_MEDIAN_RANGE = 18, 40  # of a table of Ct values
MIN_TYPICAL_CT = 10  # Few genes are detected before it.
MAX_DELTA_CT_MEDIAN = 15.5  # Above it, the values are taken as Ct.
LAST_CYCLE_RANGE = 35, 45  # of the last cycle that detects a gene


def infer_value_type(values: Floats, X_subset: Floats | None = None) -> ValueType:
    """Infer the value type of `values`; raise InputError if it is ambiguous.

    `X_subset` has the columns that will be converted by that type, if there are any.
    """
    if is_in_ct_range(values):  # as the logarithms of protein intensities do too
        raise make_direction_error("lie in the range of Ct values")
    if is_linear_scale(values):
        from genepanel.preprocess import is_count_matrix  # imports scikit-learn

        return "counts" if is_count_matrix(values) else "linear"
    if X_subset is not None and not (values < 0).any():
        X_varying = X_subset[:, np.fmax.reduce(X_subset) > np.fmin.reduce(X_subset)]
        log_values = pd.DataFrame(to_logs(X_varying, estimate_noise_floor(X_varying)))
        if log_values.corrwith(pd.DataFrame(X_varying)).mean() < MIN_LOG_CORRELATION:
            raise InputError(
                "The values option is required for ambiguous data; got values in "
                f"[0, {MAX_LOG_VALUE}], which may be logarithms, linear values such as "
                f"fold changes, or ΔCt. Declare their type: {format_value_options()}."
            )
    return "log"


def check_value_type(values: Floats, value_type: str, has_reference: bool) -> None:
    """Raise InputError if `values` cannot be normalised as `value_type`."""
    validation.check_choice("values", value_type, VALUE_TYPES)
    if value_type in ("log", "ct") and np.nanmedian(values) > MAX_DECLARED_LOG_MEDIAN:
        raise InputError(
            f"The values are too large for {format_option('values', value_type)}: the "
            f"median must be at most {MAX_DECLARED_LOG_MEDIAN}; got "
            f"{np.nanmedian(values):.4g}."
        )
    is_full_matrix = values.shape[1] >= MIN_GENES_FOR_FULL_MATRIX
    if value_type == "counts" and not (has_reference or is_full_matrix):
        raise InputError(
            f"Counts of fewer than {MIN_GENES_FOR_FULL_MATRIX} genes depend on each "
            f"sample's depth, and require {format_option('reference')} genes; got "
            f"{values.shape[1]} genes. For normalised counts, pass "
            f"{format_option('values', 'linear')}."
        )


def format_value_options(value_types: tuple[str, ...] = ("ct", "log", "linear")) -> str:
    """Format the `values` option for each of `value_types`, joined with "or"."""
    *options, last_option = (format_option("values", name) for name in value_types)
    return f"{', '.join(options)} or {last_option}"


def make_direction_error(evidence: str) -> InputError:
    """Return the error for values that may be Ct, with `evidence` as the reason."""
    return InputError(
        f"The values {evidence}, and a higher Ct is lower expression. Declare their "
        f"type: {format_value_options()}."
    )


def is_linear_scale(values: Floats) -> bool:
    """Return whether any of `values` exceeds `MAX_LOG_VALUE`."""
    return bool((values > MAX_LOG_VALUE).any())


def is_in_ct_range(values: Floats) -> bool:
    """Return whether the percentiles of `values` are in the range of Ct values."""
    positive_values = values[values > 0]
    if not positive_values.size:
        return False
    low_percentile, median, high_percentile = np.percentile(
        positive_values, [10, 50, 70], method="lower"
    )
    is_in_range = low_percentile > MIN_TYPICAL_CT and high_percentile <= MAX_LOG_VALUE
    return bool(is_in_range and CT_MEDIAN_RANGE[0] < median <= CT_MEDIAN_RANGE[1])


def find_last_cycle(values: Floats, reference_values: Floats) -> float | None:
    """Return the cycle after the highest measured Ct in `values`; None for ΔCt.

    After preamplification Ct is as small as ΔCt, but no reference gene's is near zero.
    """
    min_cycle, max_cycle = LAST_CYCLE_RANGE

    def has_median_at_least(cycles: Floats, minimum: float) -> bool:
        valid_cycles = cycles[(cycles != 0) & (cycles < max_cycle)]
        return bool(valid_cycles.size and np.median(valid_cycles) >= minimum)

    # A negative integer such as -1 is only a code for a missing value.
    if (values[values < 0] % 1).any() or not (
        has_median_at_least(values, MAX_DELTA_CT_MEDIAN)
        or has_median_at_least(reference_values, MIN_TYPICAL_CT / 2)
    ):
        return None
    ct_values = values[values < max_cycle]
    # A late integer Ct such as 40 is the run's end, written for undetermined wells.
    ct_values = ct_values[(ct_values < min_cycle) | (ct_values % 1 != 0)]
    return float(np.floor(ct_values.max(initial=min_cycle - 1)) + 1)


def estimate_noise_floor(values: Floats) -> float:
    """Estimate the noise floor of linear-scale `values` from low percentiles."""
    positive_values, negative_magnitudes = values[values > 0], -values[values < 0]
    signal_floor = (
        np.percentile(positive_values, FLOOR_PERCENTILE) if positive_values.size else 1
    )
    # Subtracting a background leaves negative values, which are pure noise.
    noise_level = (
        np.percentile(negative_magnitudes, NOISE_PERCENTILE)
        if negative_magnitudes.size
        else 0
    )
    return float(max(signal_floor, noise_level))


def infer_floor(values: Floats, table: Floats) -> float | None:
    """Return the noise floor of `values`, or None if `table` is on a log scale."""
    return estimate_noise_floor(values) if is_linear_scale(table) else None


def to_logs(values: Floats, floor: float | None) -> Floats:
    """Return ``log2(values + floor)``; if `floor` is None, the values unchanged."""
    return values if floor is None else np.log2(np.maximum(values, 0) + floor)
