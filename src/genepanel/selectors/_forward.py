"""Forward selection of genes for a shrunken linear discriminant."""

from dataclasses import dataclass

import numpy as np
from sklearn.utils import gen_batches

from genepanel._classifiers import apply_asinh
from genepanel._utils.arrays import Float32Array, Floats, Ints
from genepanel.preprocess import compute_mean_and_std
from genepanel.selectors._forward_kernels import (
    ClassSums,
    add_genes,
    add_row_sums,
    fill_z_scores,
    gather_values,
    screen_genes,
    sum_by_fold,
)

N_PRIOR_SAMPLES = 100  # sample count at which the data and the prior weigh equally
N_PSEUDO_SAMPLES = 2  # pseudo-samples per class, at the overall mean
BLOCK_SIZE = 2**16  # values transformed per block, to fit the CPU cache
MIN_BLOCK_GENES = 64
SCREEN_TOLERANCE = 1e-8  # far above the rounding error of a screening score
MAX_SWAP_SIZE = 20  # in larger panels, swaps are slow and gain nothing
SCALE_IN_STDS = 2  # the asinh scale, in median standard deviations
LINEAR_SCALE_FACTOR = 1e6  # times the largest magnitude, which makes asinh linear

NO_GENES: Ints = np.empty(0, np.int64)


@dataclass(frozen=True)
class ForwardPath:
    """The genes in order of selection, and the discriminant of each prefix."""

    genes: Ints
    whitening: Floats  # maps z-scores to uncorrelated ones of variance 1
    centres: Floats  # the whitened class means

    def compute_scores(self, Z: Float32Array) -> Floats:
        """Return log-likelihoods of shape (n_sizes, n_samples, n_classes) for `Z`."""
        Z_whitened = np.einsum("jg,sg->js", self.whitening, Z)[:, :, None]
        centres = self.centres.T[:, None, :]
        return np.cumsum(centres * (Z_whitened - centres / 2), axis=0)


class AsinhZScores:
    """Unsupervised scaling of expression values, and forward selection on the result.

    Values pass through ``asinh(x / asinh_scale)``, which is linear for small values and
    logarithmic for large ones, and are then z-scored. If that increases the dispersion
    of the genes' standard deviations, the scale is raised until the transform is
    linear. A gene whose standard deviation is below `median_std` is more likely to be
    noise, so its `noise_prior` is higher. An `asinh_scale` or `median_std` of 0 is
    estimated. Every path begins with the columns `forced`.
    """

    def __init__(
        self,
        X: Floats,
        asinh_scale: float = 0,
        median_std: float = 0,
        forced: Ints = NO_GENES,
    ) -> None:
        self.forced = forced
        # Single precision halves the memory that is read.
        self.Z: Float32Array = np.empty(X.shape, np.float32)
        self._gather_source = self.Z
        if asinh_scale:
            self._fill_matrix(X, asinh_scale)
        else:
            mean, std = compute_mean_and_std(X)
            self._fill_matrix(X, SCALE_IN_STDS * _compute_median_std(std))
            if _compute_dispersion(self.std) > _compute_dispersion(std):  # log data
                max_magnitude = float(np.max(np.abs(mean) + std))
                self._fill_matrix(X, LINEAR_SCALE_FACTOR * max_magnitude)
        self.median_std = median_std or _compute_median_std(self.std)
        relative_variance = np.square(self.std / self.median_std)
        self.noise_prior = 1 / (1 + np.square(relative_variance))

    def _fill_matrix(self, X: Floats, asinh_scale: float) -> None:
        self.asinh_scale = asinh_scale
        self.mean, self.std = np.empty((2, X.shape[1]))
        genes_per_block = max(BLOCK_SIZE // len(X), MIN_BLOCK_GENES)
        for block in gen_batches(X.shape[1], genes_per_block):
            X_asinh = apply_asinh(X[:, block], asinh_scale)
            mean, std = compute_mean_and_std(X_asinh)
            self.mean[block], self.std[block] = mean, std
            inverse_std = 1 / np.where(std > 0, std, np.inf)
            fill_z_scores(X_asinh, mean, inverse_std, self.Z, block.start)

    def copy_by_gene(self) -> None:
        """Store a column-major copy of `Z`: twice the memory, for faster gathers."""
        self._gather_source = np.asfortranarray(self.Z)

    def select_path(
        self,
        rows: Ints,
        labels: Ints,
        k: int,
        swap: bool = False,
        sums: ClassSums | None = None,
        min_pool_size: int = 0,
    ) -> ForwardPath:
        """Select `k` genes on `rows`, whose `labels` must include every class.

        The within-class covariance is shrunk towards a diagonal prior, in which each
        gene's variance is increased by its `noise_prior`.

        With `swap`, each gene in turn is then replaced by the best one given the
        others, often itself. That improves the full panel, but not its prefixes. `sums`
        are the precomputed class sums of `rows`.

        A duplicate gene is selected only if no other gene remains. If the screen
        passes too few others, the search is repeated with a larger `min_pool_size`.
        """
        if sums is None:
            sums, _ = sum_by_fold(self.Z, rows, labels, np.zeros_like(rows))
        shrinkage = N_PRIOR_SAMPLES / (N_PRIOR_SAMPLES + len(rows))
        pool, Z, means, variance = self._build_pool(
            rows, labels, sums, shrinkage, max(k, min_pool_size)
        )
        data_weight = (1 - shrinkage) / max(len(rows) - len(means), 1)
        fit_args = Z, labels, means, variance, data_weight
        n_forced = len(self.forced)
        n_swaps = k - n_forced if swap and 1 < k <= MAX_SWAP_SIZE else 0
        cache = np.zeros((k + n_swaps, len(pool))), np.full(len(pool), -1)
        forced_indices = pool.searchsorted(self.forced)
        genes, whitening, centres, has_duplicate = add_genes(
            *fit_args, k, forced_indices, *cache
        )
        if has_duplicate and len(pool) < self.Z.shape[1]:
            return self.select_path(rows, labels, k, swap, sums, 2 * len(pool))
        for _ in range(n_swaps):  # drop the oldest gene, and append its replacement
            fixed_genes = np.concatenate([forced_indices, genes[n_forced + 1 :]])
            genes, whitening, centres, _ = add_genes(*fit_args, k, fixed_genes, *cache)
        # Selection inflates the class means, especially those of small classes.
        class_sizes = sums.sizes[:, None]
        centres = centres * class_sizes / (class_sizes + N_PSEUDO_SAMPLES)
        return ForwardPath(pool[genes], whitening, centres)

    def score_fold(
        self,
        labels: Ints,
        train: Ints,
        test: Ints,
        k: int,
        swap: bool = False,
        sums: ClassSums | None = None,
    ) -> Floats:
        """Select `k` genes on the rows `train`, and score `test` at sizes 1 to `k`."""
        path = self.select_path(train, labels[train], k, swap, sums)
        return path.compute_scores(self._gather_z_scores(test, path.genes))

    def _build_pool(
        self, rows: Ints, labels: Ints, sums: ClassSums, shrinkage: float, k: int
    ) -> tuple[Ints, Float32Array, Floats, Floats]:
        """Return the genes that pass the screen, their z-scores, means and variance.

        The rounding error of `sums` depends on their folds, and could break a tie. They
        therefore only preselect genes, whose moments are then recomputed in row order.
        """
        added_variance = shrinkage * self.noise_prior
        means, variance = sums.compute_moments()
        genes = screen_genes(means, variance + added_variance, k, SCREEN_TOLERANCE)
        if len(self.forced):
            genes = np.union1d(genes, self.forced)
        Z = self._gather_z_scores(rows, genes)
        means, variance = _compute_moments(Z, labels)
        variance += added_variance[genes]
        indices = screen_genes(means, variance, k)
        if len(indices) == len(genes):
            return genes, Z, means, variance
        indices = np.union1d(indices, genes.searchsorted(self.forced))
        Z, means = Z.take(indices, 1), means.take(indices, 1)
        return genes[indices], Z, means, variance[indices]

    def _gather_z_scores(self, rows: Ints, genes: Ints) -> Float32Array:
        """Return the submatrix of `Z` at the indices `rows` and `genes`."""
        Z_source = self._gather_source
        row_stride, gene_stride = (n // Z_source.itemsize for n in Z_source.strides)
        Z = np.empty((len(rows), len(genes)), np.float32)
        gather_values(Z_source.ravel("K"), rows * row_stride, genes * gene_stride, Z)
        return Z


def _compute_moments(Z: Float32Array, labels: Ints) -> tuple[Floats, Floats]:
    """Return the class means of `Z` by `labels`, and the within-class variance."""
    class_sizes = np.bincount(labels)
    sums, sum_squares = np.zeros((len(class_sizes), Z.shape[1])), np.zeros(Z.shape[1])
    add_row_sums(Z, labels, sums, sum_squares)
    return ClassSums(sums, sum_squares, class_sizes).compute_moments()


def _compute_median_std(std: Floats) -> float:
    """Return the median of the non-zero entries of `std`, or 1 if there are none."""
    if not std.any():
        return 1.0
    return float(np.median(std[std > 0]))


def _compute_dispersion(std: Floats) -> float:
    """Return the standard deviation of log(`std`), rounded so that equal values tie."""
    if not std.any():
        return 0.0
    return float(np.std(np.log(std[std > 0])).round(9))
