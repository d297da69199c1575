"""Detect outlying samples, and cohorts whose distribution differs from training.

`ClassMoments` checks the panel's genes, and `TrainingScale` up to 200 others too. No
class proportions are assumed, so a cohort of one class is as valid as a mixed one.
"""

from typing import Self

import numpy as np
import pandas as pd
from msgspec import field
from msgspec.structs import astuple
from scipy.optimize import nnls
from scipy.special import chdtri, stdtrit

from genepanel._classifiers import (
    Count,
    Finite,
    NonNegative,
    Positive,
    Record,
    check_lengths,
)
from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError, format_names
from genepanel.app.normalisation.normalisers import DistributionShiftError

POOLED_VARIANCE_WEIGHT = 10  # in samples; it is averaged into each class's variance
CORRELATION_SHRINKAGE = 0.5  # Genes correlate less outside the training samples.
VARIANCE_FLOOR = 0.02  # of the variance between classes, since every gene has noise
MIN_VARIANCE = 1e-12  # for a constant gene
EXTRA_VARIANCE_FRACTION = 0.1  # of a gene's total variance, allowed in new samples
SUM_CONSTRAINT_WEIGHT = 1e3  # makes a mixture's proportions sum to 1

OUTLIER_ALPHA = 0.001  # chi-squared tail probability of a squared distance
EXTREME_OUTLIER_FACTOR = 4  # times the limit; such a sample is left out of its cohort
SAMPLES_AT_DOUBLE_LIMIT = 20  # With so few training samples, that limit doubles.

MIN_COHORT_SIZE = 3  # Fewer samples are checked only one by one.
MAX_OFFSET_RATIO = 4  # of a cohort's mean squared offset to its null expectation
TOLERATED_OFFSET_VARIANCE = 0.1
SAMPLES_AT_DOUBLE_OFFSET = 6  # With so few training samples, the expectation doubles.
MIN_SAMPLES_FOR_VARIANCE = 8
MIN_STD_RATIO = 0.35  # to the narrowest class, in the median gene


class ClassMoments(Record, frozen=True):
    """Per-class means, standard deviations and correlations of log expression."""

    sizes: list[NonNegative]  # the number of samples in each class
    means: list[list[Finite]]  # by class and gene
    stds: list[list[Positive]] = field(name="spreads")
    correlation: list[list[Finite]]  # of the genes, within classes

    @classmethod
    def fit(cls, X: pd.DataFrame, labels: Ints) -> Self:
        """Estimate the moments from log expression `X` and class indices `labels`."""
        log_values, class_sizes = impute_class_means(X, labels), np.bincount(labels)
        one_hot = np.eye(len(class_sizes))[labels]
        means = one_hot.T @ log_values / class_sizes[:, None]
        residuals = log_values - means[labels]
        covariance = (
            residuals.T @ residuals / max(len(log_values) - len(class_sizes), 1)
        )
        variance_floor = VARIANCE_FLOOR * means.var(axis=0) + MIN_VARIANCE
        pooled_variance = np.diag(covariance) + variance_floor
        sum_of_squares = (
            one_hot.T @ residuals**2 + POOLED_VARIANCE_WEIGHT * pooled_variance
        )
        stds = np.sqrt(
            sum_of_squares / (class_sizes[:, None] - 1 + POOLED_VARIANCE_WEIGHT)
        )
        correlation = CORRELATION_SHRINKAGE * covariance
        correlation /= np.sqrt(np.outer(pooled_variance, pooled_variance))
        np.fill_diagonal(correlation, 1)
        moment_arrays = class_sizes.astype(float), means, stds, correlation
        return cls(*(array.tolist() for array in moment_arrays))

    @property
    def pooled_variance(self) -> Floats:
        """The per-gene within-class variance, with equal class weights."""
        return np.square(self.stds).mean(axis=0)

    @property
    def _extra_variance(self) -> Floats:
        return EXTRA_VARIANCE_FRACTION * (
            self.pooled_variance + np.var(self.means, axis=0)
        )

    @property
    def _uncertainty(self) -> float:
        """The variance inflation factor for the training sample size."""
        return 1 + SAMPLES_AT_DOUBLE_LIMIT / sum(self.sizes)

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        check_lengths(n_classes, "classes", self.sizes, self.means, self.stds)
        gene_vectors = *self.means, *self.stds, *self.correlation
        check_lengths(n_genes, "genes", self.correlation, *gene_vectors)
        eigenvalue = np.linalg.eigvalsh(self.correlation).min()
        if eigenvalue <= 0 or not sum(self.sizes):
            raise InputError(
                "'moments' must have a positive definite 'correlation' and nonzero "
                f"'sizes'; got minimum eigenvalue {eigenvalue:g} and sizes {self.sizes}"
            )

    def compute_residuals(self, log_values: Floats) -> Floats:
        """Return z-scores of `log_values` in each row's nearest class; 0 for NaN."""
        stds = np.sqrt(np.square(self.stds) + self._extra_variance)
        z_scores = np.nan_to_num((log_values[:, None, :] - self.means) / stds)
        nearest_classes = np.square(z_scores).sum(axis=2).argmin(axis=1)
        return z_scores[np.arange(len(log_values)), nearest_classes]

    def compute_distances(self, log_values: Floats) -> Floats:
        """Return squared class distances of `log_values` over the outlier limit."""
        # Correlated genes have fewer degrees of freedom (Satterthwaite's rule).
        chi2_scale = np.square(self.correlation).sum() / log_values.shape[1]
        quantile = chdtri(log_values.shape[1] / chi2_scale, OUTLIER_ALPHA)
        outlier_limit = self._uncertainty * chi2_scale * quantile
        return np.square(self.compute_residuals(log_values)).sum(axis=1) / outlier_limit

    def compute_offset(self, mean: Floats) -> Floats:
        """Return the whitened residual of `mean` from the nearest class mixture."""
        variance = self.pooled_variance + self._extra_variance
        covariance = self.correlation * np.sqrt(np.outer(variance, variance))
        whitening_matrix = np.linalg.inv(np.linalg.cholesky(covariance))
        grand_mean = np.mean(self.means, axis=0)
        class_means = whitening_matrix @ (self.means - grand_mean).T
        cohort_mean = whitening_matrix @ (mean - grand_mean)
        A = np.vstack([class_means, np.full(len(self.sizes), SUM_CONSTRAINT_WEIGHT)])
        proportions, _ = nnls(A, np.append(cohort_mean, SUM_CONSTRAINT_WEIGHT))
        return cohort_mean - class_means @ proportions

    def check_cohort(self, log_values: pd.DataFrame) -> None:
        """Raise DistributionShiftError if `log_values` fits no class mixture."""
        if len(log_values) < MIN_COHORT_SIZE:
            return
        distances = self.compute_distances(log_values.to_numpy())
        if np.mean(distances > 1) > 1 / 2:
            residuals = np.median(self.compute_residuals(log_values.to_numpy()), axis=0)
            raise _make_offset_error(log_values.columns, residuals)

        is_inlier = distances <= EXTREME_OUTLIER_FACTOR
        log_values, is_outlier = log_values[is_inlier], distances[is_inlier] > 1
        # A few outliers must not shift their cohort's mean. Many indicate a shift.
        if is_outlier.sum() <= 1 + len(log_values) // 10:
            log_values = log_values[~is_outlier]
        if len(log_values) < MIN_COHORT_SIZE or log_values.isna().all().any():
            return
        offset = self.compute_offset(log_values.mean().to_numpy())
        n_classes, n_training = len(self.sizes), sum(self.sizes)
        null_mse = (
            1 / len(log_values) + n_classes / n_training + TOLERATED_OFFSET_VARIANCE
        )
        null_mse *= 1 + (SAMPLES_AT_DOUBLE_OFFSET / n_training) ** 2
        if np.mean(offset**2) > MAX_OFFSET_RATIO * null_mse:
            raise _make_offset_error(log_values.columns, offset)
        if len(log_values) >= MIN_SAMPLES_FOR_VARIANCE:
            self.check_variance(log_values)

    def check_variance(self, log_values: pd.DataFrame) -> None:
        """Raise DistributionShiftError if `log_values` has too low a variance."""
        # A value that half of a class has, such as zero reads, has |z| <= 1 there.
        z_scores = (log_values.mean().to_numpy() - self.means) / self.stds
        is_constant = (log_values.max() == log_values.min()) & (
            np.abs(z_scores).min(axis=0) > 1
        )
        if is_constant.any():
            gene_names_text = format_names(log_values.columns[is_constant])
            raise DistributionShiftError(
                "Panel genes must have nonzero variance; got the same value of "
                f"{gene_names_text} in all {len(log_values)} samples, so it was "
                "probably not measured."
            )
        std_ratio = (log_values.std() / np.min(self.stds, axis=0)).median()
        if std_ratio < (min_ratio := MIN_STD_RATIO / np.sqrt(self._uncertainty)):
            raise DistributionShiftError(
                "The panel genes are on another scale: their median standard deviation "
                f"is {std_ratio:.0%} of the within-class value in training; expected "
                f"at least {min_ratio:.0%}."
            )


def impute_class_means(log_values: pd.DataFrame, labels: Ints) -> Floats:
    """Impute NaN in `log_values` with class means by `labels`, or else column means."""
    log_values = log_values.reset_index(drop=True)
    if log_values.isna().any(axis=None):
        log_values = log_values.fillna(
            log_values.groupby(labels).transform("mean")
        ).fillna(log_values.mean())
    return log_values.fillna(0).to_numpy()


def _make_offset_error(genes: pd.Index, z_scores: Floats) -> DistributionShiftError:
    """Return an error that lists the `genes` with the largest absolute `z_scores`."""
    offsets = pd.Series(z_scores, genes).sort_values(key=abs, ascending=False)
    offsets = offsets[offsets.abs() >= offsets.abs().iloc[0] / 2]
    offset_descriptions = [
        f"too {direction} in {format_names(offsets.index[gene_mask])}"
        for direction, gene_mask in (("high", offsets > 0), ("low", offsets <= 0))
        if gene_mask.any()
    ]
    return DistributionShiftError(
        "The panel genes are on another scale: their means must match a mixture of the "
        f"training classes; got values {', and '.join(offset_descriptions)}."
    )


MAX_COMPONENTS = 10
MIN_SAMPLES = 5
SAMPLES_PER_COMPONENT, GENES_PER_COMPONENT = 3, 10
MAX_Z_SCORE = 4  # larger ones are clipped, so that a few genes cannot set a component
N_FOLDS = 5
N_DECIMALS = 4
MIN_RESIDUAL = 1e-3  # keeps the logarithm finite

RESIDUAL_ALPHA = 3.5e-4  # the nominal false-alarm rate for a sample
MIN_RESIDUAL_RATIO = 1.3  # to the mean; a platform that adds less does little harm
LOG_MEDIAN_VARIANCE = 1.36  # of log(median |z|), times the number of normal z-scores


class ResidualModel(Record, frozen=True):
    """A PCA of z-scores, with the mean and std of its cross-validated residuals.

    Biological variation moves genes together, along a few components. Another platform
    gives each gene its own offset, which they do not explain. A sample's *residual* is
    the logarithm of its median absolute z-score, once they are regressed out.
    """

    components: list[list[Finite]]  # by component and gene
    mean: Finite
    std: NonNegative

    @classmethod
    def fit(cls, X: pd.DataFrame, labels: Ints) -> Self | None:
        """Fit the model to `X`; return None for fewer than `MIN_SAMPLES` rows."""
        if len(X) < MIN_SAMPLES:
            return None
        # Replicates tend to have adjacent names, and so share a fold.
        sort_indices = np.lexsort([X.index.map(str).to_numpy(str), labels])
        values, labels = X.to_numpy(float)[sort_indices], labels[sort_indices]
        ranks = np.arange(len(labels)) - np.searchsorted(labels, labels)
        fold_indices = N_FOLDS * ranks // np.bincount(labels)[labels]
        cv_errors = np.full(len(values), np.nan)
        for is_test in fold_indices == np.unique(fold_indices)[:, None]:
            if np.count_nonzero(~is_test) > 1:
                z_scores = _compute_z_scores(values, values[~is_test])
                components = _fit_components(z_scores[~is_test])
                cv_errors[is_test] = _compute_residuals(z_scores[is_test], components)
        residuals = pd.Series(cv_errors).dropna()
        if len(residuals) < MIN_SAMPLES:
            return None
        return cls(
            _fit_components(_compute_z_scores(values, values))
            .round(N_DECIMALS)
            .tolist(),
            round(float(residuals.mean()), N_DECIMALS),
            round(float(residuals.std()), N_DECIMALS),
        )

    def find_outliers(
        self, z_scores: Floats, gene_mask: Bools, n_samples: int
    ) -> Bools:
        """Return a mask of the rows of `z_scores` above the residual limit.

        `z_scores` has the genes in `gene_mask`; `n_samples` is the training size.
        """
        components = np.reshape(self.components, (-1, len(gene_mask)))[:, gene_mask]
        # The median of fewer genes varies more.
        extra_variance = LOG_MEDIAN_VARIANCE * (
            1 / gene_mask.sum() - 1 / len(gene_mask)
        )
        std = np.sqrt(np.square(self.std) * (1 + 1 / n_samples) + extra_variance)
        t_quantile = stdtrit(n_samples - 1, 1 - RESIDUAL_ALPHA)
        outlier_limit = max(t_quantile * std, np.log(MIN_RESIDUAL_RATIO))
        return _compute_residuals(z_scores, components) > self.mean + outlier_limit


def _compute_z_scores(values: Floats, X_train: Floats) -> Floats:
    """Standardise `values` by the columns of `X_train`; NaN for a constant column."""
    train_frame = pd.DataFrame(np.ascontiguousarray(X_train))
    mean = train_frame.mean().to_numpy()
    std = np.sqrt(np.square(np.nan_to_num(X_train - mean)).mean(axis=0))
    return (values - mean) / np.where(
        train_frame.max() > train_frame.min(), std, np.nan
    )


def _fit_components(z_scores: Floats) -> Floats:
    n_samples, n_genes = z_scores.shape
    n_components = min(
        MAX_COMPONENTS,
        n_samples // SAMPLES_PER_COMPONENT,
        n_genes // GENES_PER_COMPONENT,
    )
    Z_clipped = np.nan_to_num(z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE))
    return np.linalg.eigh(Z_clipped.T @ Z_clipped).eigenvectors.T[::-1][:n_components]


def _compute_residuals(z_scores: Floats, components: Floats) -> Floats:
    Z_clipped = z_scores.clip(-MAX_Z_SCORE, MAX_Z_SCORE)
    Z_fitted = np.nan_to_num(Z_clipped) @ np.linalg.pinv(components) @ components
    median_residuals = (
        pd.DataFrame(np.abs(Z_clipped - Z_fitted)).median(axis=1).to_numpy()
    )
    return np.log(np.maximum(median_residuals, MIN_RESIDUAL))


SCALE_GENE_COUNT = 200
BACKGROUND_FRACTION = 0.25  # of the genes; their expression is too low to show a scale
MIN_SCALE_GENES = 20  # With fewer, a valid sample can deviate in all by chance.

# The allowance for a shift, beyond those of the training classes.
MAX_SHIFT = 0.5  # in standard deviations of a gene
MAX_STANDARD_ERRORS = 3  # added for sampling error

MIN_FRACTION_FOR_RESIDUALS = 0.5  # of the recorded genes

# With fewer, a sample is an outlier if many of its genes are far out of range.
RANGE_MARGIN = 0.25  # in multiples of a gene's training range
MAX_FRACTION_OUTSIDE = 0.1
NULL_COUNT_OUTSIDE = 2  # Of n + 1 exchangeable samples, 2 are a gene's extremes.


class GeneRange(Record, frozen=True):
    """The range, mean and standard deviation of one gene in training."""

    low: Finite
    high: Finite
    mean: Finite
    std: Positive = field(name="spread")


class TrainingScale(Record, frozen=True, omit_defaults=True):
    """Per-gene training statistics. A sample's *shift* is its median z-score."""

    genes: dict[str, GeneRange]  # those of the panel and the others that vary
    shifts: tuple[Finite, Finite]  # the lowest and highest median shift of a class
    shift_std: NonNegative = field(name="shift_spread")
    n_samples: Count
    residuals: ResidualModel | None = None  # None before version 3, or if genes are few

    def __post_init__(self) -> None:
        if self.residuals:
            check_lengths(len(self.genes), "genes", *self.residuals.components)

    @classmethod
    def fit(cls, X: pd.DataFrame, labels: Ints) -> Self:
        """Compute per-gene reference statistics from training `X` and `labels`."""
        X_imputed = pd.DataFrame(np.where(X.isna(), X.mean(), X), columns=X.columns)
        std = X_imputed.std(ddof=0)
        gene_stats = {"low": X.min(), "high": X.max(), "mean": X.mean(), "std": std}
        gene_ranges = pd.DataFrame(gene_stats)[X.max() > X.min()].astype(float)
        sample_shifts = _compute_shifts(gene_ranges, X).fillna(0)
        class_shifts = sample_shifts.groupby(labels).median()
        stats_by_gene = gene_ranges.to_dict("index")
        residuals = None
        if len(gene_ranges) >= MIN_SCALE_GENES:
            residuals = ResidualModel.fit(X[gene_ranges.index], labels)
        return cls(
            genes={gene: GeneRange(**row) for gene, row in stats_by_gene.items()},
            shifts=(float(class_shifts.min()), float(class_shifts.max())),
            shift_std=float(sample_shifts.std()),
            n_samples=len(X),
            residuals=residuals,
        )

    def can_check(self, X: pd.DataFrame) -> bool:
        """Return whether `X` has at least `MIN_SCALE_GENES` of the recorded genes."""
        return not self._get_ranges(X).empty

    def remove_common_shift(self, X: pd.DataFrame, is_linear: bool) -> pd.DataFrame:
        """Return `X` corrected by its median offset, or ratio if `is_linear`."""
        training_means = self._get_ranges(X)["mean"]
        cohort_means = X[training_means.index].mean()
        if is_linear:
            return X / (cohort_means / training_means)[training_means > 0].median()
        return X - (cohort_means - training_means).median()

    def to_frame(self) -> pd.DataFrame:
        """Return `genes` as a data frame with columns low, high, mean and std."""
        rows = [astuple(gene) for gene in self.genes.values()]
        columns = list(GeneRange.__struct_fields__)
        return pd.DataFrame(rows, list(self.genes), columns, dtype=float)

    def find_shifted_samples(self, X: pd.DataFrame) -> Bools:
        """Return a mask of the rows of `X` whose median z-score is out of range."""
        gene_ranges = self._get_ranges(X)
        if gene_ranges.empty:
            return np.zeros(len(X), bool)
        return self._is_shifted(_compute_shifts(gene_ranges, X).to_numpy(), 1)

    def check_cohort(self, X: pd.DataFrame) -> None:
        """Raise DistributionShiftError if low- or high-mean genes in `X` shift.

        A narrower or wider range moves only one half, or each in another direction.
        """
        gene_ranges = self._get_ranges(X).sort_values("mean")
        if len(X) < MIN_COHORT_SIZE or gene_ranges.empty:
            return
        for half_ranges in (
            gene_ranges[: len(gene_ranges) // 2],
            gene_ranges[len(gene_ranges) // 2 :],
        ):
            sample_shifts = _compute_shifts(half_ranges, X).dropna()
            if len(sample_shifts) and self._is_shifted(
                np.array(sample_shifts.median()), len(sample_shifts)
            ):
                raise DistributionShiftError(
                    "These values are on another scale than in training: genes that "
                    f"were typically {half_ranges['mean'].median():.4g} are "
                    f"{X[half_ranges.index].mean().median():.4g} here."
                )

    def find_outliers(self, X: pd.DataFrame) -> Bools:
        """Return a mask of the rows of `X` that are multivariate outliers."""
        gene_ranges = self._get_ranges(X)
        values = X[gene_ranges.index]
        gene_mask = np.isin(list(self.genes), gene_ranges.index)
        if self.residuals and gene_mask.sum() > MIN_FRACTION_FOR_RESIDUALS * len(
            gene_mask
        ):
            z_scores = ((values - gene_ranges["mean"]) / gene_ranges["std"]).to_numpy()
            return self.residuals.find_outliers(z_scores, gene_mask, self.n_samples)
        range_margin = RANGE_MARGIN * (gene_ranges.high - gene_ranges.low)
        is_outside = values.lt(gene_ranges.low - range_margin) | values.gt(
            gene_ranges.high + range_margin
        )
        max_fraction = MAX_FRACTION_OUTSIDE + NULL_COUNT_OUTSIDE / self.n_samples
        return (is_outside.sum(axis=1) > max_fraction * len(gene_ranges)).to_numpy()

    def _get_ranges(self, X: pd.DataFrame) -> pd.DataFrame:
        """Return the ranges of the genes in `X`; empty below `MIN_SCALE_GENES`."""
        gene_ranges = self.to_frame()
        gene_ranges = gene_ranges[gene_ranges.index.isin(X.columns[X.notna().any()])]
        return gene_ranges if len(gene_ranges) >= MIN_SCALE_GENES else gene_ranges[:0]

    def _is_shifted(self, shift: np.ndarray, n_averaged: int) -> Bools:
        min_shift, max_shift = self.shifts
        new_variance = np.square(self.shift_std) / n_averaged
        standard_error = np.sqrt(new_variance + 1 / self.n_samples)
        excess_shift = np.maximum(min_shift - shift, shift - max_shift)
        return excess_shift > MAX_SHIFT + MAX_STANDARD_ERRORS * standard_error


def choose_scale_genes(X: pd.DataFrame) -> list[str]:
    """Return the highest-mean genes of `X`, plus genes at evenly spaced ranks."""
    ranked_genes = (
        X.mean().sort_index().sort_values(ascending=False, kind="stable").index
    )
    max_rank = int((1 - BACKGROUND_FRACTION) * (len(ranked_genes) - 1))
    n_top = SCALE_GENE_COUNT // 2
    ranks = np.linspace(min(n_top, max_rank), max_rank, n_top).astype(int)
    return list(ranked_genes[:n_top].union(ranked_genes[ranks], sort=False).unique())


def _compute_shifts(gene_ranges: pd.DataFrame, X: pd.DataFrame) -> pd.Series:
    """Return the median z-score of each row of `X`, relative to `gene_ranges`."""
    deviations = X[gene_ranges.index].to_numpy(float) - gene_ranges["mean"].to_numpy()
    return pd.DataFrame(deviations / gene_ranges["std"].to_numpy()).median(axis=1)
