"""Numba kernels of the forward selection, and of the screen that precedes it.

Loops run in a fixed order, so that results are reproducible. `g` is a gene index.
"""

from dataclasses import dataclass
from functools import cache
from itertools import combinations

import numpy as np

from genepanel._utils.arrays import Bools, Float32Array, Floats, Ints
from genepanel._utils.jit import jit_helper, jit_in_place

ERROR_SCALE, ERROR_POWER = 16, 4  # parameters of the surrogate error rate

# The thresholds of `_is_duplicate`.
MAX_LAG = 64  # each sample is paired with this many preceding samples
DISCORDANCE_TOLERANCE = 0.1  # in standard deviations; less may be a rounding error
MIN_CONCORDANT_FRACTION = 0.97  # of the untied pairs of the gene with more ties
MIN_UNTIED_RATIO = 0.6  # a gene with fewer untied pairs has lost too much resolution


@jit_in_place
def fill_z_scores(
    X: Floats, mean: Floats, weight: Floats, Z: Float32Array, start: int
) -> None:
    """Write the z-scores of `X` to `Z`, from column `start`. NaN becomes 0."""
    for i in range(len(X)):
        for g in range(len(mean)):
            z = (X[i, g] - mean[g]) * weight[g]
            Z[i, np.uint64(start + g)] = 0.0 if np.isnan(z) else z


@jit_in_place
def gather_values(
    values: Float32Array, row_offsets: Ints, gene_offsets: Ints, out: Float32Array
) -> None:
    """Fill `out` from the flattened matrix `values`, at row plus gene offsets."""
    for i in range(len(row_offsets)):
        for g in range(len(gene_offsets)):
            out[i, g] = values[np.uint64(row_offsets[i] + gene_offsets[g])]


@jit_in_place
def add_row_sums(Z: Float32Array, labels: Ints, sums: Floats, squares: Floats) -> None:
    """Add each sample in turn to the `sums` of its class, and to the `squares`."""
    for i in range(len(Z)):
        label = labels[i]
        for g in range(Z.shape[1]):
            sums[label, g] += Z[i, g]
            squares[g] += np.float64(Z[i, g]) ** 2


def add_genes(
    Z: Float32Array,
    labels: Ints,
    class_means: Floats,
    variance: Floats,
    weight: float,
    k: int,
    first_genes: Ints,
    covariances: Floats,
    cache_rows: Ints,
) -> tuple[Ints, Floats, Floats, bool]:
    """Greedily select `k` genes, each minimising the surrogate classification error.

    `first_genes` are selected first, regardless of score. A duplicate gene is
    selected only if every remaining gene is one.

    The covariance of two genes is `weight` times the product of their residuals. A
    selected gene's covariances are cached in ``covariances[cache_rows[gene]]``; until
    then its entry in `cache_rows` is -1. Each step computes a column of the Cholesky
    factor, and conditions every gene's `means` and `variance` on the new gene.

    Returns the genes, their whitening matrix, the whitened class means, and whether a
    duplicate was selected.
    """
    n_classes, n_genes = class_means.shape
    genes = np.empty(k, np.int64)
    whitening, centres = np.zeros((k, k)), np.zeros((n_classes, k))
    path = genes, whitening, centres
    residual_moments = class_means.copy(), variance.copy()
    is_duplicate = np.zeros(n_genes, bool)
    buffers = np.empty((k, n_genes)), np.empty(n_genes), is_duplicate
    cache_state = covariances, cache_rows, cache_rows.max() + 1
    inputs = Z, labels, class_means, weight, first_genes
    _add_genes(*inputs, *cache_state, *residual_moments, *buffers, *path)
    return *path, bool(is_duplicate[genes].any())


@jit_in_place
def _add_genes(
    Z: Float32Array,
    labels: Ints,
    class_means: Floats,
    weight: float,
    first_genes: Ints,
    covariances: Floats,
    cache_rows: Ints,
    n_cached: int,
    means: Floats,
    variance: Floats,
    factor: Floats,
    errors: Floats,
    is_duplicate: Bools,
    genes: Ints,
    whitening: Floats,
    centres: Floats,
) -> None:
    """Run `add_genes` in place: the last three arrays are outputs, five are buffers."""
    n_classes, n_genes = means.shape
    for step in range(len(genes)):
        if step < len(first_genes):
            gene = first_genes[step]
        else:
            _fill_errors(means, variance, centres, genes, step, errors)
            gene = _find_best_gene(Z, genes, step, errors, is_duplicate)
        genes[step] = gene

        if cache_rows[gene] < 0:
            cache_rows[gene] = n_cached
            n_cached += 1
            covariance = covariances[cache_rows[gene]]
            for i in range(len(Z)):
                label = labels[i]
                coefficient = weight * (Z[i, gene] - class_means[label, gene])
                for g in range(n_genes):
                    covariance[g] += coefficient * (Z[i, g] - class_means[label, g])

        # The next column of the Cholesky factor, and the next row of its inverse.
        column, row = factor[step], whitening[step]
        covariance, std = covariances[cache_rows[gene]], np.sqrt(variance[gene])
        row[step] = 1 / std
        for g in range(n_genes):
            column[g] = covariance[g] * row[step]
        for j in range(step):
            coefficient = factor[j, gene] / std
            for g in range(n_genes):
                column[g] -= coefficient * factor[j, g]
            for i in range(step):
                row[i] -= coefficient * whitening[j, i]

        # Condition every gene's means and variance on the new gene.
        for label in range(n_classes):
            centre = centres[label, step] = means[label, gene] / std
            for g in range(n_genes):
                means[label, g] -= centre * column[g]
        for g in range(n_genes):
            variance[g] -= column[g] ** 2


@jit_helper
def _fill_errors(
    means: Floats,
    variance: Floats,
    centres: Floats,
    genes: Ints,
    step: int,
    errors: Floats,
) -> None:
    """Fill `errors` with the surrogate error of adding each gene to `genes[:step]`.

    The error is the sum, over the pairs of classes, of ``(1 + d^2 / 16)^-4``, where d
    is the Mahalanobis distance between the pair's means. Each term falls like that
    pair's error rate, so the worst pair gets the next gene.
    """
    n_classes, n_genes = means.shape
    for g in range(n_genes):
        errors[g] = 0.0
    for class_a in range(n_classes):
        for class_b in range(class_a):
            panel_distance = 0.0
            for j in range(step):
                panel_distance += (centres[class_a, j] - centres[class_b, j]) ** 2
            for g in range(n_genes):
                difference = means[class_a, g] - means[class_b, g]
                distance_squared = panel_distance + difference**2 / variance[g]
                errors[g] += 1 / (1 + distance_squared / ERROR_SCALE) ** ERROR_POWER
    for j in range(step):
        errors[genes[j]] = np.inf


@jit_helper
def _find_best_gene(
    Z: Float32Array, genes: Ints, step: int, errors: Floats, is_duplicate: Bools
) -> int:
    """Return the index of the minimum of `errors`, preferring non-duplicate genes.

    Only a gene that would be chosen is compared with the first `step` of `genes`, and
    then marked in `is_duplicate`.
    """
    while True:
        gene, min_error = 0, np.inf
        for g in range(len(errors)):
            if errors[g] < min_error and not is_duplicate[g]:
                gene, min_error = g, errors[g]
        if min_error == np.inf:
            break
        for j in range(step):
            is_duplicate[gene] |= _is_duplicate(Z, gene, genes[j])
        if not is_duplicate[gene]:
            return gene
    for g in range(len(errors)):
        if errors[g] < errors[gene]:
            gene = g
    return gene


@jit_helper
def _is_duplicate(Z: Float32Array, gene_a: int, gene_b: int) -> bool:
    """Return whether `gene_a` and `gene_b` have identical or reversed ranks in `Z`.

    That holds for a rescaled, shifted, negated or rounded gene, also after the asinh
    transform, which lowers its correlation. For most other genes, the first few pairs
    of samples disprove it.
    """
    concordance = n_untied_a = n_untied_b = 0
    has_concordant = has_discordant = False
    for i in range(len(Z)):
        for j in range(max(i - MAX_LAG, 0), i):
            a, b, c, d = Z[i, gene_a], Z[j, gene_a], Z[i, gene_b], Z[j, gene_b]
            if a == 0 or b == 0 or c == 0 or d == 0:  # the z-score of a missing value
                continue
            n_untied_a += a != b
            n_untied_b += c != d
            product = (a - b) * (c - d)
            concordance += int(product > 0) - int(product < 0)
            if min(abs(a - b), abs(c - d)) > DISCORDANCE_TOLERANCE:
                has_concordant |= product > 0
                has_discordant |= product < 0
                if has_concordant and has_discordant:
                    return False
    min_untied = min(n_untied_a, n_untied_b)
    return (
        min_untied > MIN_UNTIED_RATIO * max(n_untied_a, n_untied_b)
        and abs(concordance) >= MIN_CONCORDANT_FRACTION * min_untied
    )


POOL_SIZE = 500  # genes that pass the screen, divided among the class pairs
MIN_PAIRS_FOR_PRUNING = 10  # with fewer class pairs, pruning saves no time
SCORE_BLOCK_SIZE = 100_000  # scores per block, to fit the CPU cache


@dataclass(frozen=True)
class ClassSums:
    """Sufficient statistics of z-scores, for class means and pooled variance."""

    sums: Floats  # shape (n_classes, n_genes)
    squares: Floats  # shape (n_genes,)
    sizes: Ints  # shape (n_classes,)

    def __sub__(self, other: ClassSums) -> ClassSums:
        sums, squares = self.sums - other.sums, self.squares - other.squares
        return ClassSums(sums, squares, self.sizes - other.sizes)

    def compute_moments(self) -> tuple[Floats, Floats]:
        """Return the class means, and the variance within classes."""
        means, variance = np.empty_like(self.sums), self.squares.copy()
        _fill_moments(self.sums, self.sizes, means, variance)
        variance /= max(int(self.sizes.sum()) - len(self.sizes), 1)
        return means, variance


def sum_by_fold(
    Z: Float32Array, rows: Ints, labels: Ints, folds: Ints
) -> tuple[ClassSums, list[ClassSums]]:
    """Return the class sums of all `rows`, and those of each fold.

    A training set's sums are the total minus one fold's, so `Z` is read only once.
    """
    n_folds, n_classes, n_genes = folds.max() + 1, labels.max() + 1, Z.shape[1]
    strata = folds * n_classes + labels
    sizes = np.bincount(strata, minlength=n_folds * n_classes).reshape(n_folds, -1)
    sums = np.zeros((n_folds, n_classes, n_genes))
    squares = np.zeros((n_folds, n_genes))
    _fill_fold_sums(Z, rows[np.argsort(strata, kind="stable")], sizes, sums, squares)
    total = ClassSums(sums.sum(axis=0), squares.sum(axis=0), sizes.sum(axis=0))
    return total, list(map(ClassSums, sums, squares, sizes, strict=True))


def screen_genes(means: Floats, variance: Floats, k: int, tolerance: float = 0) -> Ints:
    """Return the indices of the top-scoring single genes of each pair of classes.

    Genes that tie with the last, or are within `tolerance` of it, are included.
    """
    pairs, n_genes = _list_class_pairs(len(means)), len(variance)
    n_top = max(POOL_SIZE // len(pairs), k)
    if n_top >= n_genes:
        return np.arange(n_genes)
    n_initial = n_top * len(pairs)
    if len(pairs) < MIN_PAIRS_FOR_PRUNING or 2 * n_initial > n_genes:
        return _find_top_genes(means, variance, n_top, tolerance)[0]

    # The class means' range bounds every pair's score from above. The genes with the
    # highest bounds give a threshold that prunes most genes for all pairs at once.
    upper_bound = np.ptp(means, axis=0) ** 2 / variance
    genes = np.argpartition(upper_bound, -n_initial)[-n_initial:]
    _, cutoff = _find_top_genes(means.take(genes, 1), variance[genes], n_top, tolerance)
    genes = np.flatnonzero(upper_bound >= cutoff)
    means, variance = means.take(genes, axis=1), variance[genes]
    return genes[_find_top_genes(means, variance, n_top, tolerance)[0]]


def _find_top_genes(
    means: Floats, variance: Floats, n_top: int, tolerance: float
) -> tuple[Ints, float]:
    """Return the union of each pair's top genes, and the lowest score threshold."""
    pairs, n_genes = _list_class_pairs(len(means)), len(variance)
    is_top, min_threshold = np.zeros(n_genes, bool), np.inf
    block_size = SCORE_BLOCK_SIZE // n_genes + 1
    for start in range(0, len(pairs), block_size):
        pair_block = pairs[start : start + block_size]
        scores = np.empty((len(pair_block), n_genes))
        _score_pairs(means, variance, pair_block, scores)
        thresholds = np.partition(scores, -n_top)[:, -n_top, None]
        if tolerance:
            thresholds = thresholds * (1 - tolerance) - tolerance
        is_top |= (scores >= thresholds).any(axis=0)
        min_threshold = min(min_threshold, thresholds.min())
    return is_top.nonzero()[0], min_threshold


@cache
def _list_class_pairs(n_classes: int) -> Ints:
    return np.array(list(combinations(range(n_classes), 2)))


@jit_in_place
def _fill_fold_sums(
    Z: Float32Array, rows: Ints, sizes: Ints, sums: Floats, squares: Floats
) -> None:
    """Accumulate `sums` and `squares` over `rows`, sorted by fold and then class.

    Unrolling by four rows more than halves the run time.
    """
    n_genes, i = Z.shape[1], 0
    for fold in range(sizes.shape[0]):
        for label in range(sizes.shape[1]):
            end = i + sizes[fold, label]
            while i + 4 <= end:
                row_a, row_b = rows[i], rows[i + 1]
                row_c, row_d = rows[i + 2], rows[i + 3]
                for g in range(n_genes):
                    a, b = np.float64(Z[row_a, g]), np.float64(Z[row_b, g])
                    c, d = np.float64(Z[row_c, g]), np.float64(Z[row_d, g])
                    sums[fold, label, g] += a + b + c + d
                    squares[fold, g] += a * a + b * b + c * c + d * d
                i += 4
            while i < end:
                row = rows[i]
                for g in range(n_genes):
                    a = np.float64(Z[row, g])
                    sums[fold, label, g] += a
                    squares[fold, g] += a * a
                i += 1


@jit_in_place
def _fill_moments(sums: Floats, sizes: Ints, means: Floats, squares: Floats) -> None:
    """Fill `means`, and subtract the between-class part from `squares`."""
    for label in range(len(sizes)):
        size = sizes[label]
        for g in range(len(squares)):
            means[label, g] = sums[label, g] / size
            squares[g] -= size * means[label, g] ** 2


@jit_in_place
def _score_pairs(means: Floats, variance: Floats, pairs: Ints, scores: Floats) -> None:
    """Fill `scores` with each class pair's squared standardised distance per gene."""
    for pair in range(len(pairs)):
        class_a, class_b = pairs[pair, 0], pairs[pair, 1]
        for g in range(len(variance)):
            scores[pair, g] = (means[class_a, g] - means[class_b, g]) ** 2 / variance[g]
