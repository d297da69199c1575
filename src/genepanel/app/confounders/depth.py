"""Detect and remove differences in sequencing depth, intensity or detection rate."""

from itertools import product

import numpy as np
import pandas as pd
from scipy.special import logsumexp
from sklearn.utils import gen_batches

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils.arrays import Bools, Floats, Ints, take_rows_and_columns
from genepanel.app.confounders.association import AssociationTest, run_kruskal_test
from genepanel.app.normalisation.value_types import is_in_ct_range, is_linear_scale
from genepanel.assessment.cohort import Cohort
from genepanel.preprocess import compute_mean_and_std

MIN_BIN_SIZE, MAX_BINS = 25, 50  # of genes with similar abundance
N_TREND_TERMS = 3  # a quadratic
MAX_MARKER_FRACTION = 0.1  # of the genes
MAX_PANEL_GENES = 9  # so few logarithms are a panel of markers, already normalised
MAX_LOW_COUNT = 50
DEPTH_QUANTILE = 0.03  # this fraction of the samples has fewer reads than a subsample
LOG_ROUNDING_ERROR = 0.005  # relative, in a count whose logarithm has two decimals
MAX_READS = 10**8  # in a sample; NumPy's hypergeometric sampler takes under 10**9
MAX_COINCIDENTAL_TIES = 2  # at the table's maximum
MAX_INSPECTED_SAMPLES = 50
GENE_CHUNK_SIZE = 500  # avoids copies of the whole table


def run_depth_tests(
    cohort: Cohort, gene_mask: Bools | None = None
) -> list[AssociationTest]:
    """Test per-sample mean, detection rate and missingness of `cohort` by class.

    `gene_mask` is a mask of the columns to summarise; by default, all of them.
    """
    X = cohort.values
    gene_mask = np.ones(X.shape[1], bool) if gene_mask is None else gene_mask
    has_value = ~np.isnan(X) & gene_mask
    n_measured = np.maximum(has_value.sum(axis=1), 1)
    sample_statistics = {"Mean value": np.sum(X, axis=1, where=has_value) / n_measured}
    if X.shape[1] < MIN_GENES_FOR_FULL_MATRIX and is_count_like(X):
        # One abundant gene would dominate the mean of so few.
        log_values = np.log2(np.maximum(X, 0) + 1)
        sample_statistics["Mean logarithm"] = (
            np.sum(log_values, axis=1, where=has_value) / n_measured
        )
    is_undetected = _mask_undetected_values(X) & gene_mask
    if is_undetected.any():
        sample_statistics["Share not detected"] = is_undetected.sum(axis=1) / n_measured
    if has_value.sum() < len(X) * gene_mask.sum():
        sample_statistics["Share missing"] = 1 - has_value.sum(axis=1) / gene_mask.sum()
    tests = []
    for name, values in sample_statistics.items():
        # Samples that were scaled to one total differ by rounding error, so remove it.
        scale = np.abs(values).max() or 1.0
        statistic = pd.Series((values / scale).round(4) * scale)
        tests.append(run_kruskal_test(name, "depth", statistic, cohort))
    return tests


def has_depth_effect(cohort: Cohort, f_scores: pd.Series, is_normalised: bool) -> bool:
    """Return whether sequencing depth differs between the classes of `cohort`.

    In a few genes it could be the signal, so `is_normalised` decides. Depth shifts most
    genes, unlike a few markers, so the genes with the highest `f_scores` are omitted.
    """
    X = cohort.values
    if X.shape[1] < MIN_GENES_FOR_FULL_MATRIX and (is_normalised or X.shape[1] == 1):
        return False
    if X.shape[1] <= MAX_PANEL_GENES and not (is_count_like(X) or is_in_ct_range(X)):
        reads = _recover_reads(X)  # any large logarithm is near that of an integer
        if reads is None or np.mean(reads < MAX_LOW_COUNT) <= 0.1:
            return False
    markers = f_scores.nlargest(int(MAX_MARKER_FRACTION * len(f_scores))).index
    tests = run_depth_tests(cohort, ~cohort.genes.isin(markers))
    return any(test.is_significant for test in tests)


def is_count_like(X: Floats) -> bool:
    """Return whether `X` holds counts or intensities, which scale with depth."""
    return is_linear_scale(X) or not ((X < 0) | (X % 1 > 0)).any()


def equalise_depth(values: Floats) -> Floats:
    """Return `values` without the effect of each sample's depth and detection rate.

    Depth, unlike a marker, affects all genes of similar abundance alike. So each bin of
    abundance is equalised separately, as ranks. No label is used.
    """
    is_small = values.shape[1] < MIN_GENES_FOR_FULL_MATRIX  # too few genes for bins
    if is_small and (reads := _recover_reads(values)) is not None:
        return subsample_reads(reads)
    rng, gene_indices = np.random.default_rng(0), _find_responsive_genes(values)
    X_equalised = np.zeros(values.shape)  # the other genes become constants
    log_values = take_rows_and_columns(values, gene_indices)
    is_undetected = _mask_undetected_values(log_values)
    value_sample = np.abs(log_values[:: len(log_values) // MAX_INSPECTED_SAMPLES + 1])
    if is_linear_scale(
        value_sample
    ):  # transform in place, so that depth becomes a shift
        log_values /= np.quantile(
            value_sample[value_sample > 0], 0.01
        )  # asinh is a log above this
        np.arcsinh(log_values, out=log_values)
    abundance, std = compute_mean_and_std(log_values)
    if is_undetected.any():
        # A marker that is undetected in one class must not be sorted last, where the
        # trend would absorb it. Its zeros hardly change the mean of the linear values.
        abundance = np.concatenate(
            [
                logsumexp(np.nan_to_num(log_values[:, chunk], nan=-np.inf), axis=0)
                for chunk in gen_batches(len(gene_indices), GENE_CHUNK_SIZE)
            ]
        )
    elif abundance.std() < np.median(std) / 2:
        # All genes have similar abundance, so sorting would only cluster the markers.
        abundance = rng.permutation(abundance)
    n_bins = np.clip(len(gene_indices) // MIN_BIN_SIZE, 1, MAX_BINS)
    for bin_indices in np.array_split(np.argsort(abundance, kind="stable"), n_bins):
        quantiles = _compute_quantiles(
            log_values[:, bin_indices], is_undetected[:, bin_indices], rng
        )
        # The residual effect of depth varies smoothly across the bin.
        term_count = N_TREND_TERMS if len(bin_indices) >= MIN_BIN_SIZE else 1
        trend_basis = np.vander(np.linspace(-1, 1, len(bin_indices)), term_count)
        residuals = quantiles - quantiles @ trend_basis @ np.linalg.pinv(trend_basis)
        X_equalised[:, gene_indices[bin_indices]] = _rank_rows(residuals, rng) / len(
            bin_indices
        )
    return X_equalised


def _recover_reads(values: Floats) -> Floats | None:
    """Return `values` as counts, inverting any log transform; None if not counts."""
    if is_count_like(values):
        return np.maximum(values, 0)
    for base, pseudocount in product((2, np.e, 10), (1, 0.5)):
        counts = base**values - pseudocount
        rounding_errors = np.abs(counts - np.abs(np.round(counts)))
        if not (rounding_errors > LOG_ROUNDING_ERROR * (counts + 1)).any():
            return np.round(counts)
    return None


def subsample_reads(reads: Floats, is_reference: Bools | None = None) -> Floats:
    """Return log counts after rarefying each sample of `reads` to a common depth.

    Whatever a sample's depth was, its subsample has the same multinomial distribution.
    Depth is the total of the reference genes or, without any, of all the genes.
    """
    rng, is_missing = np.random.default_rng(0), np.isnan(reads)
    reads = np.nan_to_num(reads)
    if is_missing.any():  # a Poisson count, from the gene's level and sample's depth
        gene_means = reads.sum(axis=0) / np.maximum((~is_missing).sum(axis=0), 1)
        depths = reads.sum(axis=1) / np.maximum(~is_missing @ gene_means, 1)
        expected_reads = np.minimum(np.outer(depths, gene_means), MAX_READS)
        reads = np.where(is_missing, rng.poisson(expected_reads), reads)
    reads = reads * min(1, MAX_READS / max(reads.sum(axis=1).max(), 1))
    reads = np.floor(reads + rng.random(reads.shape)).astype(np.int64)  # unbiased
    total_reads = reads.sum(axis=1)
    depths = total_reads if is_reference is None else reads[:, is_reference].sum(axis=1)
    keep_fractions = max(np.quantile(depths, DEPTH_QUANTILE), 1) / np.maximum(depths, 1)
    n_reads = np.round(total_reads * np.minimum(keep_fractions, 1)).astype(np.int64)
    subsamples = list(map(rng.multivariate_hypergeometric, reads, n_reads, strict=True))
    return np.log1p(np.array(subsamples) * np.maximum(keep_fractions, 1)[:, None])


def _find_responsive_genes(X: Floats) -> Ints:
    """Return the indices of the columns of `X` that are not constant or saturated.

    Correcting the others for depth would introduce a difference, not remove one.
    """
    minima, maxima = np.fmin.reduce(X, axis=0), np.fmax.reduce(X, axis=0)
    is_responsive, max_value = maxima > minima, np.nanmax(maxima)
    if np.count_nonzero(X[:, maxima == max_value] == max_value) > MAX_COINCIDENTAL_TIES:
        is_responsive &= maxima < max_value
    return np.flatnonzero(is_responsive | (is_responsive.sum() < MIN_BIN_SIZE))


def _compute_quantiles(
    log_values: Floats, is_undetected: Bools, rng: np.random.Generator
) -> Floats:
    """Return the per-gene quantiles of `log_values`, median-centred per sample.

    Undetected values rank lowest, and a missing value gets a uniform random quantile.
    """
    is_missing = np.isnan(log_values)
    deviations = np.ma.masked_array(log_values, is_missing | is_undetected)
    deviations = deviations - deviations.mean(axis=0).filled(0)
    deviations -= np.ma.median(deviations, axis=1, keepdims=True).filled(0)
    ranks = _rank_rows(
        np.where(is_undetected, -np.inf, deviations.filled(np.nan)).T, rng
    ).T
    n_measured = np.maximum(len(log_values) - is_missing.sum(axis=0), 1)
    return np.where(is_missing, rng.random(log_values.shape), ranks / n_measured)


def _mask_undetected_values(X: Floats) -> Bools:
    """Return a mask of the values of `X` at the detection limit, a repeated minimum."""
    is_minimum = np.fmin.reduce(X, axis=None) == X
    return is_minimum & (is_minimum.sum() > len(X))


def _rank_rows(rows: Floats, rng: np.random.Generator) -> Floats:
    """Return the ranks within each of `rows`, with random tie-breaking and jitter."""
    tie_breakers = rng.random(rows.shape)
    sort_indices = np.argsort(
        rows
    )  # far faster, and the same in a row without ties or NaN
    sorted_rows = np.take_along_axis(rows, sort_indices, axis=1)
    has_ties = ~(sorted_rows[:, 1:] > sorted_rows[:, :-1]).all(axis=1)
    sort_indices[has_ties] = np.lexsort((tie_breakers[has_ties], rows[has_ties]))
    ranks = np.empty(rows.shape)
    np.put_along_axis(ranks, sort_indices, np.arange(rows.shape[1]), axis=1)
    return ranks + rng.random(rows.shape)
