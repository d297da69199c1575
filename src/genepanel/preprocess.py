"""Transformers that precede a selector: `Standardiser`, and `LogCPM` for counts."""

from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.validation import check_is_fitted, validate_data

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX, compute_log_cpm
from genepanel._utils import validation
from genepanel._utils.arrays import Floats, take_rows_and_columns
from genepanel._utils.jit import jit_in_place, to_read_only
from genepanel._utils.messages import InputError

ALLOW_NAN_OPTIONS: dict[str, Any] = {
    "dtype": np.float64,
    "order": "C",  # makes the rounding of sums independent of the input's layout
    "ensure_all_finite": "allow-nan",
}
BLOCK_SIZE = 128  # genes per block, which stays in the CPU cache for all three passes


def compute_mean_and_std(X: Floats) -> tuple[Floats, Floats]:
    """Return the column means of `X`, and standard deviations after imputation."""
    n_samples, n_genes = X.shape
    # Shifting by the maximum makes a constant gene's variance exactly 0.
    column_max = np.full(n_genes, -np.inf)
    mean_offset, n_observed, sum_squares = np.zeros((3, n_genes))
    _fill_moments(to_read_only(X), column_max, mean_offset, n_observed, sum_squares)
    return column_max + mean_offset, np.sqrt(sum_squares / n_samples)


@jit_in_place
def _fill_moments(
    X: Floats, maximum: Floats, offset: Floats, n_observed: Floats, squares: Floats
) -> None:
    """Fill each gene's maximum, mean minus maximum, count and sum of squares."""
    n_samples, n_genes = X.shape
    for start in range(0, n_genes, BLOCK_SIZE):
        # Unsigned indices skip the negative-index check, so the loops vectorise.
        stop = min(start + BLOCK_SIZE, n_genes)
        genes = range(np.uint64(start), np.uint64(stop))
        for i in range(n_samples):
            for g in genes:
                maximum[g] = max(maximum[g], -np.inf if np.isnan(X[i, g]) else X[i, g])
        for i in range(n_samples):
            for g in genes:
                shifted_x = X[i, g] - maximum[g]
                offset[g] += 0.0 if np.isnan(shifted_x) else shifted_x
                n_observed[g] += 0.0 if np.isnan(shifted_x) else 1.0
        for g in genes:
            maximum[g] = maximum[g] if n_observed[g] else 0.0
            offset[g] /= max(n_observed[g], 1.0)
        for i in range(n_samples):
            for g in genes:
                deviation = X[i, g] - maximum[g] - offset[g]
                squares[g] += 0.0 if np.isnan(deviation) else deviation**2


class Standardiser(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Impute missing values with the gene mean, then z-score each gene.

    A gene that is constant, or never observed, in the training samples is only
    centred.

    Parameters
    ----------
    scale : bool
        If False, only impute the missing values.

    Examples
    --------
    >>> Standardiser().fit_transform([[1, 0.1], [np.nan, 0.1], [3, 0.1]]).round(2)
    array([[-1.22,  0.  ],
           [ 0.  ,  0.  ],
           [ 1.22,  0.  ]])
    """

    def __init__(self, scale: bool = True) -> None:
        self.scale = scale

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        validation.check_same_order(X, y)  # the next step of a pipeline gets no names
        values = validate_data(self, X, **ALLOW_NAN_OPTIONS)
        self.mean_, std = compute_mean_and_std(values)
        self.std_ = np.where(std > 0, std, 1.0)
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        values = validate_data(self, X, reset=False, **ALLOW_NAN_OPTIONS)
        X_imputed = np.where(np.isnan(values), self.mean_, values)
        if self.scale:
            X_imputed -= self.mean_
            X_imputed /= self.std_
        return X_imputed

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def create_array_standardiser(scale: bool = True) -> Standardiser:
    """Return a `Standardiser` that outputs arrays, regardless of ``set_config``."""
    return Standardiser(scale).set_output(transform="default")


# Thresholds of `is_count_matrix`.
MIN_PEAK_COUNT = 100  # integers with a lower maximum may be scores, or rounded logs
MAX_INSPECTED_SAMPLES = 50
MIN_INTEGER_FRACTION = 0.25  # of the positive values
MIN_ZERO_FRACTION = 0.01
MIN_DEPTH_RATIO = 1.5  # of the largest library size to the smallest
MIN_SCALED_TOTAL = 1e6  # TPM sums to this, and FPKM to less

# Thresholds of the expression filter in `LogCPM`.
MIN_READS = 5
MIN_CLASS_FRACTION = 0.25  # of the smallest class: a marker may be specific to a part
MIN_GENES = 100  # retained at any sequencing depth


def is_count_matrix(X: Floats) -> bool:
    """Return whether `X` holds raw or estimated counts, not normalised for depth."""
    if X.shape[1] < MIN_GENES_FOR_FULL_MATRIX:
        return False
    min_value, max_value = np.fmin.reduce(X, axis=None), np.fmax.reduce(X, axis=None)
    if min_value < 0 or max_value < MIN_PEAK_COUNT:
        return False
    if _has_read_units(X):
        return True
    # Scaled counts are all fractional, but keep their zeros and their unequal totals.
    totals = np.nansum(X, axis=1)
    has_zeros = np.mean(_subsample_rows(X) == 0) > MIN_ZERO_FRACTION
    depths_differ = totals.min() > 0 and totals.max() > MIN_DEPTH_RATIO * totals.min()
    return bool(has_zeros and depths_differ and np.median(totals) > MIN_SCALED_TOTAL)


def _has_read_units(X: Floats) -> bool:
    """Return whether `X` is in units of reads, judged by its fraction of integers.

    Estimated counts, as from Salmon, are integers where the reads were unambiguous.
    """
    values = _subsample_rows(X)
    n_integers = np.count_nonzero((values > 0) & (values == np.floor(values)))
    return bool(n_integers > MIN_INTEGER_FRACTION * np.count_nonzero(values > 0))


def _subsample_rows(X: Floats) -> Floats:
    return X[:: len(X) // MAX_INSPECTED_SAMPLES + 1]


def compute_library_sizes(X: Floats, sample_names: Any = None) -> Floats:
    """Return the row totals of `X`. `sample_names` labels the rows in errors."""
    names = range(len(X)) if sample_names is None else sample_names
    if (is_negative := X < 0).any():
        row, column = np.unravel_index(is_negative.argmax(), X.shape)
        raise InputError(  # scikit-learn's checks match "Negative values in data"
            "Negative values in data: counts must be non-negative; got "
            f"{X[row, column]:g} in sample {names[row]}."
        )
    library_sizes = np.sum(X, axis=1, where=~np.isnan(X))
    if (library_sizes == 0).any():
        name = names[library_sizes.argmin()]
        raise InputError(f"Row sums of X must be positive; got 0 in sample {name}.")
    return library_sizes


class LogCPM(OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """Transform counts to log2(CPM + 1) per sample, and drop lowly expressed genes.

    A gene is retained if it reaches the CPM of five reads, at the training samples'
    median depth, in a quarter as many of them as the smallest class has. If the values
    are not integers, so that the reads are unknown, it need only be above zero there.
    Put it before a selector in a pipeline. It needs all the genes, since a CPM is a
    fraction of their total.

    Parameters
    ----------
    keep : tuple of str
        The names of genes to retain regardless of their expression.

    Examples
    --------
    >>> LogCPM().fit_transform([[3, 999_997], [6, 1_999_994]], ["a", "b"])[:, 0]
    array([2., 2.])
    """

    def __init__(self, keep: tuple[str, ...] = ()) -> None:
        self.keep = keep

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        X = validation.convert_integer_columns(validation.to_pandas(X, samples_of=y))
        validate_data(self, X, y, skip_check_array=True)
        values, labels = validation.check_labelled_data(X, y)
        if values.shape[1] == 1:
            raise InputError("X must have at least 2 genes; got n_features = 1.")
        totals = compute_library_sizes(values, _get_sample_names(X))
        if _has_read_units(values):
            min_counts = MIN_READS * totals / np.median(totals)  # per sample
            n_expressed = (values >= min_counts[:, None]).sum(axis=0)
        else:
            n_expressed = (values > 0).sum(axis=0)
        min_samples = MIN_CLASS_FRACTION * np.unique_counts(labels).counts.min()
        top_genes_cutoff = np.sort(n_expressed)[-MIN_GENES:].min()
        self.support_ = n_expressed >= min(min_samples, top_genes_cutoff)
        if self.keep and isinstance(X, pd.DataFrame):
            self.support_ |= X.columns.isin(self.keep)
        return self

    def transform(self, X: ArrayLike) -> Any:
        check_is_fitted(self)
        X = validation.convert_integer_columns(validation.to_pandas(X))
        values = validation.to_float_array(X)
        values = check_array(values, dtype=np.float64, ensure_all_finite="allow-nan")
        validate_data(self, X, reset=False, skip_check_array=True)
        library_sizes = compute_library_sizes(values, _get_sample_names(X))
        counts = take_rows_and_columns(values, np.flatnonzero(self.support_))
        log_cpm = compute_log_cpm(counts, library_sizes, out=counts)
        if isinstance(X, pd.DataFrame):  # names break ties between genes
            return pd.DataFrame(log_cpm, X.index, X.columns[self.support_], copy=False)
        return log_cpm

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        feature_names = validation.to_feature_names(input_features)
        return super().get_feature_names_out(feature_names)[self.support_]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.input_tags.positive_only = True
        tags.target_tags.required = True
        return tags


def _get_sample_names(X: ArrayLike) -> pd.Index | None:
    return X.index if isinstance(X, pd.DataFrame) else None
