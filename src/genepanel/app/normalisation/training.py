"""Choose the normalisation of a training table, and drop its failed samples."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from genepanel import preprocess
from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io.numerals import mask_undetermined
from genepanel.app.normalisation.normalisers import Measurement
from genepanel.app.normalisation.value_types import (
    MAX_LOG_VALUE,
    check_value_type,
    infer_value_type,
)
from genepanel.app.reading.gene_index import GeneIndex, to_string_list
from genepanel.datasets import Dataset

MAX_OUTLIER_VALUES = 2  # among a sample's logarithms, as from a lost decimal point
MIN_PROFILE_CORRELATION = 0.8  # between the median profiles of two sets of samples


class ValueOptions:
    """The validated `as_counts`, `values` and `reference` arguments of `select`."""

    def __init__(
        self,
        as_counts: bool | None = None,
        values: str | None = None,
        reference: str | Sequence[str] | None = None,
    ) -> None:
        if values and as_counts not in (None, values == "counts"):
            raise InputError(
                f"{format_option('as_counts', as_counts)} contradicts "
                f"{format_option('values', values)}. Pass only "
                f"{format_option('values', values)}."
            )
        self.value_type = values or ("counts" if as_counts else None)
        self.may_be_counts = as_counts is None or bool(as_counts)
        self.reference = to_string_list(reference)

    def mask_undetermined_wells(self, data: Dataset) -> Dataset:
        """Return `data` with NaN for undetermined wells, if `value_type` is "ct"."""
        return (
            replace(data, X=mask_undetermined(data.X))
            if self.value_type == "ct"
            else data
        )


def choose_normalisation(
    data: Dataset, options: ValueOptions, forced_genes: Sequence[str]
) -> tuple[Dataset, Measurement | None, bool]:
    """Return `data` without failed samples, any `Measurement`, and a log-CPM flag.

    Unless a value type or reference genes are declared, only counts are converted.
    """
    are_ct, has_reference = options.value_type == "ct", bool(options.reference)
    data.check_undetermined(are_ct)
    if has_reference:
        data = replace(data, X=data.X.rename(columns=str))
    X = data.X
    if (label_column := validation.find_label_column(X, data.y)) is not None:
        X = X.drop(columns=X.columns[label_column])
    values = validation.to_float_array(X)
    if not has_reference and (is_empty := _find_empty_samples(values)).any():
        data = _drop_samples(data, X.index[is_empty], "nothing was measured")
        X, values = X[~is_empty], values[~is_empty]
    _check_single_scale(values, X.index)

    gene_index = GeneIndex(X, data.symbols, are_ct)
    reference = gene_index.resolve_references(options.reference, forced_genes)
    if len(reference) == X.shape[1]:
        raise InputError(
            "reference must exclude at least 1 candidate gene; got all "
            f"{len(reference)} genes."
        )
    if value_type := options.value_type:
        check_value_type(values, value_type, has_reference)
    else:
        value_type = infer_value_type(values, values if has_reference else None)
        if value_type == "counts" and not options.may_be_counts:
            value_type = "linear"
    if not has_reference and (value_type == "counts" or not options.value_type):
        return data, None, value_type == "counts"

    measurement = Measurement.fit(X, value_type, reference)
    is_failed = np.isnan(measurement.compute_reference_levels(X))
    data = _drop_samples(data, X.index[is_failed], "a reference gene failed")
    is_delta_ct = are_ct and measurement.last_cycle is None
    if is_delta_ct and (has_missing := X[~is_failed].isna().any()).any():
        raise InputError(
            "ΔCt values must be complete; got values missing in "
            f"{format_names(X.columns[has_missing])}. Mean imputation would bias "
            f"undetermined wells. Pass Ct values with {format_option('reference')} "
            "genes, or fill in the detection limit."
        )
    return data, measurement, False


def describe_normalisation(
    data: Dataset,
    options: ValueOptions,
    measurement: Measurement | None,
    log_cpm: preprocess.LogCPM | None,
) -> list[str]:
    """Return notes on the imputation and normalisation applied to `data`."""
    values, notes = data.X.to_numpy(), []
    has_wells = measurement is not None and measurement.last_cycle is not None
    if not has_wells and np.isnan(values).any():
        notes.append(
            "Each missing value is filled with its gene's mean in the training samples."
        )
    if measurement is not None:
        notes.append(measurement.describe(options.value_type is not None))
        if has_wells and (well_count := measurement.is_undetected(values).sum()):
            notes.append(
                f"Undetermined or empty wells: {well_count:,}. Each is taken as a Ct "
                f"of {measurement.last_cycle:g}, just past the last one measured."
            )
        notes += measurement.get_warnings()
    elif log_cpm is not None:
        library_sizes = pd.Series(
            preprocess.compute_library_sizes(values), data.X.index
        )
        size_summaries = [
            f"{name} {class_library_sizes.median():,.0f} "
            f"({class_library_sizes.min():,.0f} to {class_library_sizes.max():,.0f})"
            for name, class_library_sizes in library_sizes.groupby(data.y)
        ]
        notes += [
            "The values are taken as raw counts, and become log2(CPM + 1), one sample "
            f"at a time; {format_option('as_counts', False)} turns that off. Barely "
            "expressed genes are dropped inside each fold; on all the samples, "
            f"{log_cpm.support_.sum():,} remain.",
            f"Median library size (and range): {'; '.join(size_summaries)}.",
        ]
    elif values.shape[1] < MIN_GENES_FOR_FULL_MATRIX:
        notes.append(
            "The values are not taken as counts, and higher is more expression. For "
            f"ΔCt, give {format_option('values', 'ct')}; for an assay's counts, name "
            f"its {format_option('reference')} genes."
        )
    else:
        counts_option = format_option("as_counts", True)
        notes.append(
            f"The values are not taken as counts; {counts_option} changes that."
        )
    return notes


def _find_empty_samples(values: Floats) -> Bools:
    """Return a mask of the rows of `values` that are all NaN or, if dense, all 0."""
    row_maxima, row_minima = (
        np.fmax.reduce(values, axis=1),
        np.fmin.reduce(values, axis=1),
    )
    is_zero = (row_maxima == 0) & (row_minima == 0)
    if values.shape[1] < MIN_GENES_FOR_FULL_MATRIX or (
        is_zero.any() and np.mean(values[~is_zero] == 0) > 0.5
    ):
        is_zero[:] = False
    return np.asarray(np.isnan(row_maxima) | is_zero)


def _check_single_scale(values: Floats, samples: pd.Index) -> None:
    """Raise InputError if `values` mixes log-scale and linear-scale rows."""
    is_linear = (values > MAX_LOG_VALUE).sum(axis=1) > MAX_OUTLIER_VALUES
    if values.shape[1] < MIN_GENES_FOR_FULL_MATRIX or len(set(is_linear)) < 2:
        return
    # A low-intensity sample is proportional to the others, not to their logarithms.
    x_log, x_lin = (pd.DataFrame(values[r]).median() for r in (~is_linear, is_linear))
    with np.errstate(invalid="ignore", divide="ignore"):
        r_log, r_lin = x_log.corr(np.log1p(x_lin.clip(0))), x_log.corr(x_lin)
    if r_log > max(r_lin, MIN_PROFILE_CORRELATION) and (x_log % 1 > 0).any():
        raise InputError(
            "All samples must be on one scale; got logarithms for "
            f"{format_names(samples[~is_linear])} and linear values for "
            f"{format_names(samples[is_linear])}."
        )


def _drop_samples(data: Dataset, samples: pd.Index, reason: str) -> Dataset:
    if samples.empty:
        return data
    new_fields = {
        field: table.drop(samples, errors="ignore")
        for field in ("X", "y", "groups", "about", "batches")
        if (table := getattr(data, field)) is not None
    }
    if empty_classes := set(data.y) - set(new_fields["y"]):
        raise InputError(
            "Each class must have at least 1 valid sample; got 0, since "
            f"{reason} in every sample of {format_names(sorted(empty_classes))}. Use "
            "genes that are expressed in all classes."
        )
    note = f"Left out, since {reason}: {format_names(samples, 12)}."
    return replace(data, **new_fields).with_notes(note)
