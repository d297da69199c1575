"""Numba kernels of the filters.

Each processes genes in blocks that fit in the CPU cache and need little memory.
Throughout, i and j are sample indices, and g is a gene index.

Callers allocate the outputs, because Numba compiles NumPy's allocators slowly.
"""

import numpy as np
from numpy.typing import NDArray

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.jit import (
    allocate_aligned_zeros,
    jit_force_inline,
    jit_in_place,
    to_read_only,
)

BLOCK_SIZE = 128  # genes per block
DISTANCE_BLOCK_SIZE = 512  # genes per block, for distances
FIXED_POINT_SCALE = 2.0**42  # a gene's range; a sum over 10**6 genes fits in int64
WORD_BITS = 64  # samples per word of a state bitset
LOW, MEDIUM, HIGH = range(3)
PADDING = 3  # rows past the last sample, which `_add_distances` may read


@jit_force_inline
def _get_block(start: int, n_genes: int) -> range:
    # Unsigned indices skip the negative-index check, so the loops vectorise.
    return range(np.uint64(start), np.uint64(min(start + BLOCK_SIZE, n_genes)))


def compute_class_moments(X: Floats, labels: Ints) -> tuple[Floats, Floats]:
    """Return the class means minus ``X[0]``, and sums of squared deviations."""
    _, origins, sizes = np.unique(labels, return_index=True, return_counts=True)
    means, ssd = np.zeros((2, len(sizes), X.shape[1]))
    _fill_class_moments(to_read_only(X), labels, origins, sizes, means, ssd)
    return means, ssd


@jit_in_place
def _fill_class_moments(
    X: Floats, labels: Ints, origins: Ints, sizes: Ints, means: Floats, ssd: Floats
) -> None:
    # Shifting by the class's first sample makes a constant gene's variance exactly 0.
    n_samples, n_genes = X.shape
    for start in range(0, n_genes, BLOCK_SIZE):
        genes = _get_block(start, n_genes)
        for i in range(n_samples):
            label, origin = labels[i], origins[labels[i]]
            for g in genes:
                means[label, g] += X[i, g] - X[origin, g]
        for label in range(len(sizes)):
            for g in genes:
                means[label, g] /= sizes[label]
        for i in range(n_samples):
            label, origin = labels[i], origins[labels[i]]
            for g in genes:
                ssd[label, g] += (X[i, g] - X[origin, g] - means[label, g]) ** 2
        for label in range(len(sizes)):
            for g in genes:
                means[label, g] += X[origins[label], g] - X[0, g]


def discretise_genes(X: Floats) -> NDArray[np.uint64]:
    """Return bitsets of the samples in which each gene is low, medium or high.

    The thresholds are the gene's mean plus and minus half its standard deviation. The
    result has shape (3, n_words, n_genes), with 64 samples per word.
    """
    n_samples, n_genes = X.shape
    n_words = (n_samples + WORD_BITS - 1) // WORD_BITS
    words = np.zeros((3, n_words, n_genes), np.uint64)
    mean, cutoff = allocate_aligned_zeros(n_genes), allocate_aligned_zeros(n_genes)
    _fill_states(to_read_only(X), mean, cutoff, words)
    return words


@jit_in_place
def _fill_states(
    X: Floats, mean: Floats, cutoff: Floats, words: NDArray[np.uint64]
) -> None:
    (n_samples, n_genes), zero = X.shape, np.uint64(0)
    for start in range(0, n_genes, BLOCK_SIZE):
        genes = _get_block(start, n_genes)
        for i in range(n_samples):
            for g in genes:
                mean[g] += X[i, g] - X[0, g]  # exactly zero for a constant gene
        for g in genes:
            mean[g] /= n_samples
        for i in range(n_samples):
            for g in genes:
                cutoff[g] += (X[i, g] - X[0, g] - mean[g]) ** 2
        for g in genes:
            cutoff[g] = np.sqrt(cutoff[g] / n_samples) / 2
        for i in range(n_samples):
            word, bit = i // WORD_BITS, np.uint64(1) << np.uint64(i % WORD_BITS)
            for g in genes:
                delta = X[i, g] - X[0, g] - mean[g]
                words[LOW, word, g] |= bit if delta < -cutoff[g] else zero
                words[MEDIUM, word, g] |= bit if abs(delta) <= cutoff[g] else zero
                words[HIGH, word, g] |= bit if delta > cutoff[g] else zero


def compute_distances(X: Floats) -> tuple[Floats, Floats]:
    """Return the min-max scaled Manhattan distances of `X`, and the genes' ranges.

    The sums are in fixed point, so vectorising them cannot change the result.
    """
    n_samples, minimum, span = len(X), X[0].copy(), X[0].copy()
    n_rows = n_samples + PADDING
    totals = np.zeros((n_rows, n_rows), np.int64)
    X_fixed = allocate_aligned_zeros(n_rows, DISTANCE_BLOCK_SIZE, dtype=np.int64)
    scale = np.empty(DISTANCE_BLOCK_SIZE)
    _fill_distances(to_read_only(X), minimum, span, scale, X_fixed, totals)
    lower = np.tril(totals[:n_samples, :n_samples], -1) / FIXED_POINT_SCALE
    return lower + lower.T, span


@jit_in_place
def _fill_distances(
    X: Floats, minimum: Floats, span: Floats, scale: Floats, X_fixed: Ints, totals: Ints
) -> None:
    n_samples, n_genes = X.shape
    for start in range(0, n_genes, DISTANCE_BLOCK_SIZE):
        size = min(DISTANCE_BLOCK_SIZE, n_genes - start)
        minima, ranges = minimum[start:], span[start:]  # `ranges` starts as maxima
        for i in range(n_samples):
            row = X[i, start:]
            for g in range(size):
                minima[g], ranges[g] = min(minima[g], row[g]), max(ranges[g], row[g])
        for g in range(size):
            ranges[g] = ranges[g] - minima[g] if ranges[g] > minima[g] else 1.0
            scale[g] = FIXED_POINT_SCALE / ranges[g]
        for i in range(n_samples):
            row = X[i, start:]
            for g in range(size):
                X_fixed[i, g] = (row[g] - minima[g]) * scale[g] + 0.5  # rounded
        for i in range(0, n_samples, 2):
            for j in range(0, i + 1, 4):  # unrolled over 8 pairs to save loads
                _add_distances(X_fixed, size, i, j, totals)


@jit_force_inline
def _add_distances(X_fixed: Ints, size: int, i: int, j: int, totals: Ints) -> None:
    """Add the distances of samples i and i + 1 to samples j to j + 3.

    The sums are separate variables, so that they stay in registers.
    """
    sum_00 = sum_01 = sum_02 = sum_03 = 0
    sum_10 = sum_11 = sum_12 = sum_13 = 0
    for g in range(size):
        x_i, x_next = X_fixed[i, g], X_fixed[i + 1, g]
        sum_00 += abs(X_fixed[j, g] - x_i)
        sum_10 += abs(X_fixed[j, g] - x_next)
        sum_01 += abs(X_fixed[j + 1, g] - x_i)
        sum_11 += abs(X_fixed[j + 1, g] - x_next)
        sum_02 += abs(X_fixed[j + 2, g] - x_i)
        sum_12 += abs(X_fixed[j + 2, g] - x_next)
        sum_03 += abs(X_fixed[j + 3, g] - x_i)
        sum_13 += abs(X_fixed[j + 3, g] - x_next)
    sums = sum_00, sum_01, sum_02, sum_03, sum_10, sum_11, sum_12, sum_13
    for index, total in enumerate(sums):
        totals[i + index // 4, j + index % 4] += total


def sum_differences(X: Floats, left: Ints, right: Ints, weights: Floats) -> Floats:
    """Return each gene's weighted sum of ``|X[left] - X[right]|`` (an even count)."""
    totals = allocate_aligned_zeros(X.shape[1] + BLOCK_SIZE)
    block = allocate_aligned_zeros(len(X), BLOCK_SIZE)
    _fill_differences(to_read_only(X), left, right, weights, block, totals)
    return totals[: X.shape[1]]


@jit_in_place
def _fill_differences(
    X: Floats, left: Ints, right: Ints, weights: Floats, block: Floats, totals: Floats
) -> None:
    for start in range(0, X.shape[1], BLOCK_SIZE):
        size, sums = min(BLOCK_SIZE, X.shape[1] - start), totals[start:]
        for i in range(len(X)):
            for g in range(size):
                block[i, g] = X[i, np.uint64(start + g)]
        for pair in range(0, len(weights), 2):  # unrolled to save loads and stores
            i, j, weight = left[pair], right[pair], weights[pair]
            next_i, next_j = left[pair + 1], right[pair + 1]
            next_weight = weights[pair + 1]
            for g in range(BLOCK_SIZE):
                diff = abs(block[i, g] - block[j, g])
                next_diff = abs(block[next_i, g] - block[next_j, g])
                sums[g] += weight * diff + next_weight * next_diff
