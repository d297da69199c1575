"""Numba kernels for k-nearest neighbours, with no sort or branch in the inner loops.

Distances are first computed in float32, which has twice the SIMD lanes: 4 candidate
neighbours against 16 query samples at a time. The k + 1 nearest are kept. If neighbour
k + 1 is further than neighbour k by more than the rounding error bound, the k nearest
are exact. Otherwise the search is repeated in float64, for 8 queries at a time.

Positive floats sort like their bit patterns. A squared distance with an integer tag in
its low bits is thus one integer *key*, which sorts by distance and carries the tag.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.jit import jit_force_inline, jit_in_place
from genepanel.evaluate._simd import (
    F32_LANES,
    LANES,
    add_square,
    slice_x8,
    slice_x16,
    vector_max,
    vector_min,
    view_as_int,
)

INDEX_MASK = 0x3FFF  # the low bits of a float64 key, which hold the sample index
MAX_INT64, MAX_INT32 = np.iinfo(np.int64).max, np.iinfo(np.int32).max
EPSILON = 2.0**-23  # twice the largest relative error of one single-precision rounding
FLOAT32_SCALE = 2.0**40  # float32 values are scaled to this, so no square overflows
UNDERFLOW_ERROR = 2.0**-50  # a smaller distance may have lost precision to underflow


class Points(NamedTuple):
    """The samples in one precision. All sample axes are padded to whole registers."""

    values: NDArray[Any]  # genes x samples
    tags: Ints  # the tag in each sample's keys
    tag_mask: int  # the low bits of a key, which hold the tag


class Samples(NamedTuple):
    """The read-only input of the neighbour search."""

    approx: Points  # float32, centred and scaled; tagged with labels
    exact: Points  # float64; tagged with indices, so ties go to the lower index
    max_abs: Floats  # each gene's maximum absolute value in `approx`
    folds: Ints
    fold_penalty: NDArray[np.float32]  # folds x samples: inf within the fold, else 0
    n_classes: int


class Neighbours(NamedTuple):
    """Work arrays of the neighbour search."""

    keys: NDArray[np.int32]  # ranks x samples, nearest first, with k + 1 ranks
    distances: NDArray[np.float32]  # a view of `keys` as squared distances
    exact_keys: Ints  # ranks x samples


@jit_in_place
def predict_subsets(
    samples: Samples, neighbours: Neighbours, genes: Ints, starts: Ints, y_pred: Ints
) -> None:
    """Fill `y_pred[i]` for each subset ``genes[starts[i] : starts[i + 1]]``."""
    keys = neighbours.keys
    n_samples, k = y_pred.shape[1], len(keys) - 1
    for row in range(len(y_pred)):
        subset = genes[starts[row] : starts[row + 1]]
        for i in range(0, n_samples, F32_LANES):
            lanes = slice_x16(i)
            for rank in range(k + 1):
                keys[rank][lanes] = MAX_INT32
            for j in range(0, n_samples, 4):
                _update_neighbours(samples, samples.approx, subset, j, lanes, keys)
        rel_error, abs_error = _compute_error_bounds(samples, subset)
        for start in range(0, n_samples, LANES):
            is_exact = True
            for i in range(start, min(start + LANES, n_samples)):
                kth_distance = math.sqrt(neighbours.distances[k - 1, i])
                next_distance = math.sqrt(neighbours.distances[k, i])
                is_exact &= next_distance * (1 - rel_error) - abs_error > kth_distance
            if not is_exact:
                _find_neighbours_float64(samples, subset, n_samples, start, neighbours)
        _vote_labels(samples, keys, y_pred[row])


@jit_force_inline
def _update_neighbours(
    samples: Samples,
    points: Points,
    genes: Ints,
    j: int,
    lanes: slice,
    keys: NDArray[Any],
) -> None:
    """Merge candidates `j` to ``j + 3`` into the `keys` of the queries in `lanes`."""
    fold_penalty, folds = samples.fold_penalty, samples.folds
    # Squared distances start at infinity within a fold, and at zero between folds.
    distance_0 = fold_penalty[folds[j]][lanes]
    distance_1 = fold_penalty[folds[j + 1]][lanes]
    distance_2 = fold_penalty[folds[j + 2]][lanes]
    distance_3 = fold_penalty[folds[j + 3]][lanes]
    for gene in genes:
        values = points.values[np.uint64(gene)]
        distance_0 = add_square(distance_0, values[lanes] - values[j])
        distance_1 = add_square(distance_1, values[lanes] - values[j + 1])
        distance_2 = add_square(distance_2, values[lanes] - values[j + 2])
        distance_3 = add_square(distance_3, values[lanes] - values[j + 3])
    key_0 = _pack_key(distance_0, points.tags[j], points.tag_mask)
    key_1 = _pack_key(distance_1, points.tags[j + 1], points.tag_mask)
    key_2 = _pack_key(distance_2, points.tags[j + 2], points.tag_mask)
    key_3 = _pack_key(distance_3, points.tags[j + 3], points.tag_mask)
    for rank in range(len(keys)):  # insertion: keep the minimum, pass on the others
        min_key = keys[rank][lanes]
        min_key, key_0 = vector_min(min_key, key_0), vector_max(min_key, key_0)
        min_key, key_1 = vector_min(min_key, key_1), vector_max(min_key, key_1)
        min_key, key_2 = vector_min(min_key, key_2), vector_max(min_key, key_2)
        min_key, key_3 = vector_min(min_key, key_3), vector_max(min_key, key_3)
        keys[rank][lanes] = min_key


@jit_force_inline
def _pack_key(distances: Any, tag: int, tag_mask: int) -> Any:
    """Return `distances` as integers, rounded to hold `tag` in the `tag_mask` bits."""
    return (view_as_int(distances) + tag_mask // 2) & ~tag_mask | tag


@jit_force_inline
def _compute_error_bounds(samples: Samples, genes: Ints) -> tuple[float, float]:
    """Return relative and absolute error bounds for a difference of two distances."""
    # A sum is rounded once or twice per gene, and then loses its low bits to the tag.
    rel_error = EPSILON * (len(genes) + 4 + 2 * samples.approx.tag_mask)
    # Casting to float32 moves each of the 4 endpoints by under EPSILON times its norm.
    max_squared_norm = 0.0
    for gene in genes:
        max_squared_norm += samples.max_abs[gene] * samples.max_abs[gene]
    return rel_error, 4 * EPSILON * math.sqrt(max_squared_norm) + UNDERFLOW_ERROR


@jit_force_inline
def _find_neighbours_float64(
    samples: Samples, genes: Ints, n_samples: int, i: int, neighbours: Neighbours
) -> None:
    """Set the keys of samples `i` to ``i + 7`` to their exact neighbours' labels."""
    keys, labels = neighbours.exact_keys, samples.approx.tags
    for rank in range(len(keys)):
        keys[rank][slice_x8(i)] = MAX_INT64
    for j in range(0, n_samples, 4):
        _update_neighbours(samples, samples.exact, genes, j, slice_x8(i), keys)
    for rank in range(len(keys)):
        for sample in range(i, i + LANES):
            neighbours.keys[rank, sample] = labels[keys[rank, sample] & INDEX_MASK]


@jit_force_inline
def _vote_labels(samples: Samples, keys: NDArray[np.int32], y_pred: Ints) -> None:
    """Fill `y_pred` with each sample's class with the fewest opposing votes."""
    label_mask, k = samples.approx.tag_mask, len(keys) - 1
    for i in range(0, len(y_pred), F32_LANES):
        lanes = slice_x16(i)
        zeros = keys[k][lanes] & 0
        best_key = zeros + MAX_INT32
        for label in range(samples.n_classes):
            n_opposing = zeros
            for rank in range(k):
                mismatch = keys[rank][lanes] & label_mask ^ label
                n_opposing = n_opposing + vector_min(mismatch, 1)
            # The count is tagged with the label, so ties go to the lower label.
            best_key = vector_min(best_key, n_opposing * (label_mask + 1) | label)
        keys[k][lanes] = best_key & label_mask
    for i in range(len(y_pred)):
        y_pred[i] = keys[k, i]
