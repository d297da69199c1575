"""Numba kernels for an exact linear SVM with decremental cross-validation.

One `SVMState` separates one pair of classes, labelled y = +1 and -1. Its decision
function is ``f(x) = sum_i a_i <x_i, x> + b``. The multipliers a_i sum to zero, and
each lies between 0 and ``C y_i``. With residuals ``r_i = f(x_i) - y_i``, the KKT
conditions are r_i >= 0 at a lower bound, r_i <= 0 at an upper bound, and r_i = 0 for
the margin support vectors in between: the *active set*.

`_solve_dual` is an active-set method. It updates the multiplier with the largest KKT
violation, while the active multipliers change so as to keep their residuals at zero.
The KKT system for that is small, and its inverse gets a rank-one update whenever a
sample enters or leaves the active set (Cauwenberghs and Poggio, 2000).

Under leave-one-out, `_screen_folds` first uses a dual bound to prove that many
predictions cannot change, so that their folds need no refit.

Throughout, i and j are sample indices, and a_j is the multiplier being updated; p and q
index the active set from 1, since index 0 is the intercept. A function that can change
the active set takes its size, `n_active`, and returns the new size.

All kernels share this file, because Numba does not refresh cached callers in others.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.jit import jit_force_inline, jit_helper, jit_in_place, jit_inline
from genepanel._utils.messages import InputError
from genepanel.evaluate._simd import (
    LANES,
    add_product,
    make_indices,
    reduce_max,
    slice_x8,
    vector_max,
    vector_min,
    view_as_int,
)

TOLERANCE = 1e-6  # a smaller residual counts as zero
MAX_DRIFT = 10 * TOLERANCE  # a larger active residual triggers a rebuild of the inverse
MIN_CURVATURE = 1e-11  # relative to gram[j, j]; a smaller curvature counts as zero
REFINEMENT_CURVATURE = 1e-5  # below this, the rates get iterative refinement
MIN_RATE = 1e-9  # a multiplier with a smaller rate cannot block a step
BOUND_TOLERANCE = 1e-9  # relative to C; a multiplier this close to a bound is at it
MAX_UPDATES_PER_SAMPLE = 200  # the solver's iteration limit
INDEX_MASK = 0xFFFF  # the low bits of a key, which hold the sample index
MAX_ASCENT_RESIDUAL = 0.3  # coordinate ascent adjusts samples with smaller residuals
MAX_SCREENING_GENES = 30  # with more, screening costs more than the refits it saves
EPSILON = 1e-300  # added to a denominator, so that 0 / 0 is 0


class PairData(NamedTuple):
    """A subset's expression in one pair of classes, or a stack over all pairs."""

    values: Floats  # genes x samples
    gram: Floats  # inner products of samples; a row is filled when first needed
    is_cached: Bools  # which rows of `gram` are filled
    n_genes: int
    C: float


class SVMState(NamedTuple):
    """The dual solution for one pair of classes, or a stack over all pairs."""

    y: Floats  # 0 in the padding
    alpha: Floats  # the multipliers a_i
    residual: Floats
    direction: Floats  # in which a_i can leave its bound, +1 or -1; 0 if on none
    active: NDArray[np.uint64]  # the active set is active[1 : n_active + 1]
    inverse: Floats  # of [[0, 1], [1, active Gram matrix]]; zero outside that block
    rates: Floats  # derivatives of b (index 0) and the active multipliers by a_j
    pending: Floats  # multiplier changes not yet applied to the residuals


class Pairs(NamedTuple):
    """The offsets and sample indices of each pair of classes in the stacks."""

    classes: Ints  # pairs x 2
    starts: Ints  # each pair's offset; the last segment is for refits
    samples: NDArray[np.uint64]  # the sample index at each offset
    indices: Ints  # pairs x samples: a sample's index within the pair, or -1


class Subset(NamedTuple):
    """A gene subset over the samples of all classes, with its work arrays."""

    expression: Floats  # all genes x samples, padded
    genes: Ints
    weights: Floats  # work array: the primal weight of each gene
    decisions: Floats  # work array: the decision value of each sample


class Folds(NamedTuple):
    """The test samples of each fold, and work arrays for one pair's refits."""

    samples: Ints  # sample indices, sorted by fold
    starts: Ints
    refits: Ints  # the folds to refit
    test_indices: Ints  # one fold's test samples, as indices within the pair


class DualBounds(NamedTuple):
    """Dual problems, one column per fold, for a hyperplane through its test sample."""

    samples: Ints  # the samples that coordinate ascent adjusts
    alpha: Floats  # their multipliers
    origin: Floats  # the test sample's expression
    weights: Floats
    deficit: Floats  # the increase in the dual objective that screening requires


class VoteCounts(NamedTuple):
    """The one-against-one votes and the prediction for each sample."""

    labels: Ints
    pair_votes: Ints  # pairs x samples: the class that the pair votes for
    counts: Ints  # samples x classes
    y_pred: Ints


# The active set and the inverse of its KKT matrix.


@jit_force_inline
def _init_active_set(svm: SVMState, data: PairData, j: int) -> int:
    """Shift the intercept so that sample `j` alone forms the active set."""
    _fill_gram_row(data, j)
    shift = svm.residual[j]
    for i in range(len(svm.y)):
        svm.residual[i] -= shift
    svm.inverse[0, 0], svm.inverse[0, 1] = -data.gram[j, j], 1.0
    svm.inverse[1, 0], svm.inverse[1, 1] = 1.0, 0.0
    svm.active[1], svm.direction[j] = j, 0.0
    return 1


@jit_force_inline
def _add_active(svm: SVMState, n_active: int, j: int, curvature: float) -> int:
    """Add sample `j` to the active set by bordering the inverse with its `rates`."""
    scale = 1 / curvature
    _add_rank_one_update(svm, n_active, scale)
    for p in range(n_active + 1):
        entry = svm.rates[p] * scale
        svm.inverse[p, n_active + 1] = svm.inverse[n_active + 1, p] = entry
    svm.inverse[n_active + 1, n_active + 1] = scale
    svm.active[n_active + 1], svm.direction[j] = j, 0.0
    return n_active + 1


@jit_force_inline
def _remove_active(svm: SVMState, n_active: int, index: int) -> int:
    """Swap active entry `index` with the last, and eliminate it from the inverse."""
    if n_active > 1:
        for q in range(0, n_active + 1, LANES):
            svm.rates[slice_x8(q)] = svm.inverse[index][slice_x8(q)]
        _add_rank_one_update(svm, n_active, -1 / svm.rates[index])
        for q in range(n_active + 1):
            svm.inverse[index, q] = svm.inverse[n_active, q]
            svm.inverse[n_active, q] = 0.0
        for p in range(n_active):
            svm.inverse[p, index] = svm.inverse[p, n_active]
            svm.inverse[p, n_active] = 0.0
        active = svm.active
        active[index], active[n_active] = active[n_active], active[index]
    return n_active - 1


@jit_force_inline
def _add_rank_one_update(svm: SVMState, n_active: int, scale: float) -> None:
    for q in range(0, n_active + 1, LANES):
        rates = svm.rates[slice_x8(q)]
        for p in range(n_active + 1):
            svm.inverse[p][slice_x8(q)] += svm.rates[p] * scale * rates


@jit_force_inline
def _fill_gram_row(data: PairData, j: int) -> None:
    """Compute row `j` of the Gram matrix, unless it is cached."""
    if not data.is_cached[j]:
        data.is_cached[j] = True
        for i in range(0, len(data.is_cached), LANES):
            products = data.values[0, j] * data.values[0][slice_x8(i)]
            for gene in range(1, data.n_genes):
                products += data.values[gene, j] * data.values[gene][slice_x8(i)]
            data.gram[j][slice_x8(i)] = products


# Updating one multiplier.


@jit_inline
def _update_alpha(
    svm: SVMState, data: PairData, n_active: int, j: int, remove: bool
) -> int:
    """Move a_j until r_j is 0 or a_j is at a bound; if `remove`, until a_j is 0."""
    direction = -svm.y[j] if remove else svm.direction[j]
    _fill_gram_row(data, j)
    # The steps need only r_j, so the other residuals are updated at the end.
    residual, n_moved, shift = svm.residual[j], n_active, 0.0
    while True:
        if n_active == 0:
            # In a removal another multiplier must compensate, to keep the sum zero.
            new_index = _find_entering(svm, -direction) if remove else j
            if new_index < 0:  # all the others are zero, so a_j is rounding error
                svm.alpha[j] = 0.0
                return 0
            n_active = n_moved = _init_active_set(svm, data, new_index)
            if not remove:
                return n_active

        # n_genes + 1 active samples fix the hyperplane. A sample in their span has zero
        # curvature, and adding it would make the KKT matrix singular.
        curvature = _compute_rates(svm, data, n_active, j)
        is_curved = (
            n_active <= data.n_genes and curvature > MIN_CURVATURE * data.gram[j, j]
        )
        magnitude = abs(svm.alpha[j])
        step = data.C - magnitude if direction == svm.y[j] else magnitude
        enters = is_curved and not remove and -direction * residual < step * curvature
        if enters:
            step = max(-direction * residual, 0.0) / curvature
        blocker, step = _find_blocker(svm, n_active, direction, step, data.C)
        change = direction * step
        # While the hyperplane is fixed, so are the residuals.
        effect = change if n_active <= data.n_genes else 0.0
        _move_multipliers(svm, n_active, j, change, effect)
        residual += effect * curvature
        shift += effect * svm.rates[0]

        if blocker:
            sign = direction if svm.rates[blocker] > 0 else -direction
            _clamp_to_bound(svm, svm.active[blocker], sign, data.C)
            n_active = _remove_active(svm, n_active, blocker)
            if n_active > 0:
                continue
        _update_residuals(svm, data, n_moved, j, shift)
        shift = 0.0
        if blocker:
            continue
        if enters:
            return _add_active(svm, n_active, j, curvature)
        _clamp_to_bound(svm, j, direction, data.C)
        return n_active


@jit_force_inline
def _compute_rates(svm: SVMState, data: PairData, n_active: int, j: int) -> float:
    """Fill `rates` with the derivatives by a_j; return the curvature dr_j / da_j."""
    for q in range(0, n_active + 1, LANES):
        rates = -1.0 * svm.inverse[0][slice_x8(q)]
        for p in range(1, n_active + 1):
            rates -= data.gram[j, svm.active[p]] * svm.inverse[p][slice_x8(q)]
        svm.rates[slice_x8(q)] = rates
    curvature = _compute_slope(svm, data, n_active, j, j)
    if n_active <= data.n_genes and curvature < REFINEMENT_CURVATURE * data.gram[j, j]:
        # Ill-conditioned, as with near-duplicate genes. The long step would magnify
        # rounding errors, so refine the rates, one equation at a time.
        for p in range(n_active + 1):
            if p == 0:
                error = 1.0
                for q in range(1, n_active + 1):
                    error += svm.rates[q]
            else:
                error = _compute_slope(svm, data, n_active, j, svm.active[p])
            for q in range(n_active + 1):
                svm.rates[q] -= error * svm.inverse[p, q]
        curvature = _compute_slope(svm, data, n_active, j, j)
    return curvature


@jit_force_inline
def _compute_slope(
    svm: SVMState, data: PairData, n_active: int, j: int, i: int
) -> float:
    """Return the derivative dr_i / da_j."""
    rate = data.gram[j, i] + svm.rates[0]
    for p in range(1, n_active + 1):
        rate += svm.rates[p] * data.gram[i, svm.active[p]]
    return rate


@jit_force_inline
def _find_blocker(
    svm: SVMState, n_active: int, direction: float, step: float, C: float
) -> tuple[int, float]:
    """Return the first active index to reach a bound (0 if none), and the step."""
    blocker, blocker_speed = 0, np.inf
    for p in range(1, n_active + 1):
        i = svm.active[p]
        rate = direction * svm.rates[p] * svm.y[i]
        magnitude = svm.alpha[i] * svm.y[i]
        slack, speed = max(C - magnitude if rate > 0 else magnitude, 0.0), abs(rate)
        if speed * step < slack:
            continue
        # Break ties by the largest rate, which is the most stable pivot.
        if (speed * step > slack or speed > blocker_speed) and speed > MIN_RATE:
            blocker, blocker_speed, step = p, speed, slack / speed
    return blocker, step


@jit_force_inline
def _move_multipliers(
    svm: SVMState, n_active: int, j: int, change: float, effect: float
) -> None:
    """Move a_j by `change`, with the active set; queue `effect` for the residuals."""
    svm.alpha[j] += change
    svm.pending[j] += effect
    for p in range(1, n_active + 1):
        svm.alpha[svm.active[p]] += change * svm.rates[p]
        svm.pending[svm.active[p]] += effect * svm.rates[p]


@jit_force_inline
def _update_residuals(
    svm: SVMState, data: PairData, n_moved: int, j: int, shift: float
) -> None:
    """Apply the pending changes of a_j and `n_moved` multipliers, and b's `shift`."""
    gram, pending, residual = data.gram, svm.pending, svm.residual
    change, pending[j] = pending[j], 0.0
    for i in range(0, len(residual), LANES):
        residual[slice_x8(i)] += change * gram[j][slice_x8(i)] + shift
    # Unrolled by 4 to save loads and stores. The last pass may repeat an index, whose
    # change is zero after the first pop.
    for p in range(1, n_moved + 1, 4):
        change_0, row_0 = _pop_pending(svm, data, p)
        change_1, row_1 = _pop_pending(svm, data, min(p + 1, n_moved))
        change_2, row_2 = _pop_pending(svm, data, min(p + 2, n_moved))
        change_3, row_3 = _pop_pending(svm, data, min(p + 3, n_moved))
        for i in range(0, len(residual), LANES):
            lanes = slice_x8(i)
            sum_01 = change_0 * row_0[lanes] + change_1 * row_1[lanes]
            sum_23 = change_2 * row_2[lanes] + change_3 * row_3[lanes]
            residual[lanes] += sum_01 + sum_23


@jit_inline
def _pop_pending(svm: SVMState, data: PairData, index: int) -> tuple[float, Floats]:
    """Clear and return the pending change of active entry `index`, and its Gram row."""
    i = svm.active[index]
    change, svm.pending[i] = svm.pending[i], 0.0
    return change, data.gram[i]


@jit_force_inline
def _clamp_to_bound(svm: SVMState, i: int, sign: float, C: float) -> None:
    """Set a_i exactly to its upper (`sign` = +1) or lower (`sign` = -1) bound."""
    svm.alpha[i] = C * sign if sign == svm.y[i] else 0.0
    svm.direction[i] = -sign


@jit_force_inline
def _find_entering(svm: SVMState, direction: float) -> int:
    """Return the sample nearest the margin that can move in `direction`, or -1."""
    nearest_index, min_distance = -1, np.inf
    for i in range(len(svm.y)):
        if svm.direction[i] == direction and direction * svm.residual[i] < min_distance:
            nearest_index, min_distance = i, direction * svm.residual[i]
    return nearest_index


# Solving one pair of classes.


@jit_helper
def _solve_dual(
    svm: SVMState, data: PairData, n_active: int, test_indices: Ints
) -> int:
    """Remove `test_indices`, then update the worst KKT violator until none remains."""
    n_removed = n_restored = n_to_restore = 0
    for _ in range(MAX_UPDATES_PER_SAMPLE * len(svm.y)):
        remove = n_removed < len(test_indices)
        if remove:
            j = test_indices[n_removed]
            n_removed += 1
            for index in range(n_active, 0, -1):
                if np.int64(svm.active[index]) == j:
                    n_active = _remove_active(svm, n_active, index)
            svm.direction[j] = 0.0
            if svm.alpha[j] == 0:
                continue
        elif n_restored < n_to_restore:
            n_restored += 1
            j = np.int64(svm.active[n_restored])
            svm.direction[j] = -1.0 if svm.residual[j] > 0 else 1.0
        elif _has_drifted(svm, n_active):
            # Discard the inverse. The next updates rebuild the active set.
            _clear_inverse(svm)
            n_restored, n_to_restore, n_active = 0, n_active, 0
            continue
        else:
            j = _find_max_violator(svm)
            if j < 0:
                return n_active
        n_active = _update_alpha(svm, data, n_active, j, remove)
        if remove:
            svm.direction[j] = 0.0  # excludes it from later updates
    raise InputError("The SVM solver did not converge. Standardise X, or reduce C.")


@jit_force_inline
def _find_max_violator(svm: SVMState) -> int:
    """Return the index of the sample with the largest KKT violation, or -1 if none."""
    # Positive floats sort like their bit patterns. With the sample index in the low
    # 16 bits, the argmax is an integer maximum.
    keys = make_indices(0) & 0  # a zero vector
    for i in range(0, len(svm.y), LANES):
        lanes = slice_x8(i)
        violation = -TOLERANCE - svm.direction[lanes] * svm.residual[lanes]
        keys = vector_max(keys, view_as_int(violation) & ~INDEX_MASK | make_indices(i))
    max_key = reduce_max(keys)
    return int(max_key & INDEX_MASK) if max_key else -1


@jit_force_inline
def _has_drifted(svm: SVMState, n_active: int) -> bool:
    """Return whether rounding has moved an active residual beyond `MAX_DRIFT`."""
    has_drifted = False
    for p in range(1, n_active + 1):
        has_drifted |= not abs(svm.residual[svm.active[p]]) < MAX_DRIFT
    return has_drifted


@jit_force_inline
def _compute_intercept_shift(svm: SVMState, n_active: int, C: float) -> float:
    """Return libsvm's shift of b to its interval's midpoint; 0 if any a_i is free."""
    low, high = -np.inf, np.inf
    for p in range(1, n_active + 1):
        i = svm.active[p]
        if BOUND_TOLERANCE * C < abs(svm.alpha[i]) < C - BOUND_TOLERANCE * C:
            return 0.0
        if (abs(svm.alpha[i]) < C / 2) == (svm.y[i] > 0):
            low = 0.0
        else:
            high = 0.0
    for i in range(len(svm.y)):
        if svm.direction[i] > 0:
            low = max(low, -svm.residual[i])
        elif svm.direction[i] < 0:
            high = min(high, -svm.residual[i])
    return (low + high) / 2


@jit_force_inline
def _clear_inverse(svm: SVMState) -> None:
    for p in range(len(svm.rates)):
        for q in range(0, len(svm.rates), LANES):
            svm.inverse[p][slice_x8(q)] = 0.0


@jit_force_inline
def _copy_state(svm: SVMState, target: SVMState) -> None:
    for i in range(0, len(svm.y), LANES):
        target.alpha[slice_x8(i)] = svm.alpha[slice_x8(i)]
        target.residual[slice_x8(i)] = svm.residual[slice_x8(i)]
        target.direction[slice_x8(i)] = svm.direction[slice_x8(i)]
    for q in range(0, len(svm.rates), LANES):
        for p in range(len(svm.rates)):
            target.inverse[p][slice_x8(q)] = svm.inverse[p][slice_x8(q)]
    for p in range(len(svm.rates)):
        target.active[p] = svm.active[p]


# Safe screening of leave-one-out folds by a dual bound.


@jit_inline
def _screen_folds(
    svm: SVMState,
    data: PairData,
    folds: Folds,
    n_refits: int,
    bounds: DualBounds,
    n_ascent: int,
) -> int:
    """Drop from `folds.refits` the folds whose vote cannot change; return the count.

    The full fit classifies test sample j correctly. Without j the objective is still
    convex, so if every hyperplane *through* x_j has a higher objective than the full
    fit's, the optimal hyperplane also classifies x_j correctly.

    The best hyperplane through x_j is an SVM with no intercept on the points x_i - x_j.
    The dual objective of any feasible multipliers is a lower bound on its objective.
    The full fit's multipliers leave a deficit of |a_j| minus j's hinge loss, which a
    few sweeps of coordinate ascent often eliminate.
    """
    while n_refits > 0:
        _ascend_dual(svm, data, bounds, n_ascent, n_refits)
        n_previous = n_refits
        for column in range(n_previous - 1, -1, -1):
            if bounds.deficit[column] < 0:
                n_refits -= 1
                folds.refits[column] = folds.refits[n_refits]
                _move_bound(bounds, n_ascent, data.n_genes, n_refits, column)
        if n_refits == n_previous:  # a sweep costs about as much as one refit
            break
    return n_refits


@jit_force_inline
def _init_bounds(
    svm: SVMState,
    data: PairData,
    shift: float,
    weights: Floats,
    indices: Ints,
    folds: Folds,
    n_refits: int,
    bounds: DualBounds,
) -> int:
    """Initialise `bounds` from the full fit; return the number of ascent samples."""
    n_samples, n_ascent = len(svm.y), 0
    for i in range(n_samples):
        is_near_margin = abs(svm.residual[i]) < MAX_ASCENT_RESIDUAL and svm.y[i] != 0
        if is_near_margin and n_ascent < len(bounds.samples):
            bounds.samples[n_ascent] = i
            for column in range(0, n_refits, LANES):
                bounds.alpha[n_ascent][slice_x8(column)] = svm.alpha[i]
            n_ascent += 1
    tolerance = data.C * n_samples * MAX_DRIFT  # the full fit's suboptimality
    for column in range(n_refits):
        j = indices[folds.samples[folds.refits[column]]]
        loss = data.C * max(-svm.y[j] * (svm.residual[j] + shift), 0.0)
        bounds.deficit[column] = abs(svm.alpha[j]) - loss + tolerance
        for gene in range(data.n_genes):
            bounds.origin[gene, column] = data.values[gene, j]
            bounds.weights[gene, column] = weights[gene]
    return n_ascent


@jit_force_inline
def _ascend_dual(
    svm: SVMState, data: PairData, bounds: DualBounds, n_ascent: int, n_bounds: int
) -> None:
    """Run one sweep of dual coordinate ascent, with one fold per SIMD lane."""
    for row in range(n_ascent):
        i = bounds.samples[row]
        lower, upper = min(data.C * svm.y[i], 0.0), max(data.C * svm.y[i], 0.0)
        for column in range(0, n_bounds, LANES):
            lanes = slice_x8(column)
            offset = data.values[0, i] - bounds.origin[0][lanes]
            decision, curvature = bounds.weights[0][lanes] * offset, offset * offset
            for gene in range(1, data.n_genes):
                offset = data.values[gene, i] - bounds.origin[gene][lanes]
                decision = add_product(decision, bounds.weights[gene][lanes], offset)
                curvature = add_product(curvature, offset, offset)
            # This is slope / curvature, but zero for the held-out sample itself.
            slope, alpha = svm.y[i] - decision, bounds.alpha[row][lanes]
            step = slope * curvature / (curvature * curvature + EPSILON)
            change = vector_max(vector_min(alpha + step, upper), lower) - alpha
            bounds.alpha[row][lanes] = alpha + change
            bounds.deficit[lanes] -= change * (slope - 0.5 * change * curvature)
            for gene in range(data.n_genes):
                offset = data.values[gene, i] - bounds.origin[gene][lanes]
                weights = bounds.weights[gene]
                weights[lanes] = add_product(weights[lanes], change, offset)


@jit_force_inline
def _move_bound(
    bounds: DualBounds, n_ascent: int, n_genes: int, source: int, target: int
) -> None:
    bounds.deficit[target] = bounds.deficit[source]
    for row in range(n_ascent):
        bounds.alpha[row, target] = bounds.alpha[row, source]
    for gene in range(n_genes):
        bounds.origin[gene, target] = bounds.origin[gene, source]
        bounds.weights[gene, target] = bounds.weights[gene, source]


# Cross-validating all pairs.


@jit_inline
def _get_subset(all_subsets: Subset, starts: Ints, row: int) -> Subset:
    """Return subset `row`, whose genes are ``genes[starts[row] : starts[row + 1]]``."""
    expression, genes, weights, decisions = all_subsets
    return Subset(expression, genes[starts[row] : starts[row + 1]], weights, decisions)


@jit_inline
def _get_state(stack: SVMState, pairs: Pairs, pair: int, slot: int) -> SVMState:
    """Return a view of the state of `pair`, stored in `slot` of `stack`."""
    start, stop = pairs.starts[pair], pairs.starts[pair + 1]
    segment = slice(pairs.starts[slot], pairs.starts[slot] + stop - start)
    return SVMState(
        stack.y[start:stop],
        stack.alpha[segment],
        stack.residual[segment],
        stack.direction[segment],
        stack.active[slot],
        stack.inverse[slot],
        stack.rates[slot],
        stack.pending,
    )


@jit_inline
def _get_pair_data(
    data_stack: PairData, pairs: Pairs, pair: int, n_genes: int
) -> PairData:
    segment = slice(pairs.starts[pair], pairs.starts[pair + 1])
    values, gram, is_cached, _, C = data_stack
    return PairData(values[pair], gram[segment], is_cached[segment], n_genes, C)


@jit_inline
def _fit_pair(
    svm: SVMState, data: PairData, subset: Subset, pairs: Pairs, pair: int
) -> int:
    """Copy the expression of `pair` into `data`, and solve it from a cold start."""
    samples = pairs.samples[pairs.starts[pair] :]
    for gene in range(data.n_genes):
        row = np.uint64(subset.genes[gene])
        for i in range(len(svm.y)):
            data.values[gene, i] = subset.expression[row, samples[i]]
    for i in range(len(svm.y)):
        data.is_cached[i] = False
        svm.alpha[i], svm.residual[i] = 0.0, -svm.y[i]
        svm.direction[i] = svm.y[i]
    _clear_inverse(svm)
    no_indices = subset.genes[:0]
    return _solve_dual(svm, data, len(no_indices), no_indices)


@jit_force_inline
def _compute_weights(svm: SVMState, data: PairData, weights: Floats) -> None:
    """Fill `weights` with the primal weights, ``w = sum_i a_i x_i``."""
    for gene in range(data.n_genes):
        weights[gene] = 0.0
    for i in range(len(svm.y)):
        if svm.alpha[i] != 0:
            for gene in range(data.n_genes):
                weights[gene] += svm.alpha[i] * data.values[gene, i]


@jit_inline
def _compute_decisions(svm: SVMState, data: PairData, subset: Subset) -> None:
    """Fill `subset.decisions` with the decision values of all classes' samples."""
    weights = subset.weights
    _compute_weights(svm, data, weights)
    intercept = svm.residual[0] + svm.y[0]
    for gene in range(data.n_genes):
        intercept -= weights[gene] * data.values[gene, 0]
    for i in range(0, len(subset.decisions), LANES):
        subset.decisions[slice_x8(i)] = intercept
    for gene in range(data.n_genes):
        weight, values = weights[gene], subset.expression[subset.genes[gene]]
        for i in range(0, len(subset.decisions), LANES):
            subset.decisions[slice_x8(i)] += weight * values[slice_x8(i)]


@jit_helper
def _update_votes(
    svm: SVMState,
    data: PairData,
    n_active: int,
    subset: Subset,
    pairs: Pairs,
    pair: int,
    votes: VoteCounts,
    samples: Ints,
) -> None:
    """Replace the votes of `pair` on `samples` by the predictions of `svm`."""
    shift, has_decisions = _compute_intercept_shift(svm, n_active, data.C), False
    class_a, class_b = pairs.classes[pair, 0], pairs.classes[pair, 1]
    for i in samples:
        j = pairs.indices[pair, i]
        if j >= 0:
            decision = svm.residual[j] + svm.y[j]
        else:  # a sample of a third class has no residual
            if not has_decisions:
                _compute_decisions(svm, data, subset)
                has_decisions = True
            decision = subset.decisions[i]
        votes.counts[i, votes.pair_votes[pair, i]] -= 1
        votes.pair_votes[pair, i] = class_a if decision + shift > 0 else class_b
        votes.counts[i, votes.pair_votes[pair, i]] += 1


@jit_force_inline
def _update_prediction(votes: VoteCounts, i: int) -> int:
    """Update sample `i`'s prediction; return the change in the error count."""
    previous_label, y_pred = votes.y_pred[i], 0  # the lower label wins ties (libsvm)
    for label in range(1, votes.counts.shape[1]):
        if votes.counts[i, label] > votes.counts[i, y_pred]:
            y_pred = label
    votes.y_pred[i] = y_pred
    return int(y_pred != votes.labels[i]) - int(previous_label != votes.labels[i])


@jit_force_inline
def _find_folds_to_refit(
    svm: SVMState, indices: Ints, folds: Folds, shift: float
) -> int:
    """Fill `folds.refits` with the folds that could change a vote; return the count."""
    n_refits = 0
    for fold in range(len(folds.starts) - 1):
        start, stop = folds.starts[fold], folds.starts[fold + 1]
        for position in range(start, stop):
            i = indices[folds.samples[position]]
            if i < 0:
                continue
            if stop - start == 1 and svm.y[i] * (svm.residual[i] + shift) < -1:
                break  # misclassified in training, so also when held out
            # It is a support vector, or may determine the intercept's midpoint.
            if svm.alpha[i] != 0 or shift != 0:
                folds.refits[n_refits] = fold
                n_refits += 1
                break
    return n_refits


@jit_inline
def _map_to_pair(test_samples: Ints, indices: Ints, out: Ints) -> Ints:
    """Return the indices within the pair of the `test_samples` that belong to it."""
    count = 0
    for sample in test_samples:
        if indices[sample] >= 0:
            out[count] = indices[sample]
            count += 1
    return out[:count]


@jit_inline
def _cross_validate(
    subset: Subset,
    stack: SVMState,
    data_stack: PairData,
    pairs: Pairs,
    votes: VoteCounts,
    folds: Folds,
    bounds: DualBounds,
    max_errors: int,
) -> int:
    """Fill `votes.y_pred` with held-out predictions; return the error count.

    Under leave-one-out, refits can only add to the full fit's errors, so this returns
    early once the count exceeds `max_errors`.
    """
    n_samples, n_pairs = len(votes.labels), len(pairs.classes)
    for pair in range(n_pairs):
        svm = _get_state(stack, pairs, pair, pair)
        data = _get_pair_data(data_stack, pairs, pair, len(subset.genes))
        n_active = _fit_pair(svm, data, subset, pairs, pair)
        svm.active[0] = n_active  # the unused index 0 stores the size
        _update_votes(svm, data, n_active, subset, pairs, pair, votes, folds.samples)
    n_errors = 0
    for i in range(n_samples):
        votes.y_pred[i] = votes.labels[i]
        n_errors += _update_prediction(votes, i)

    leave_one_out = len(folds.starts) == n_samples + 1
    for pair in range(n_pairs):
        if leave_one_out and n_errors > max_errors:
            return n_errors
        svm = _get_state(stack, pairs, pair, pair)
        data = _get_pair_data(data_stack, pairs, pair, len(subset.genes))
        refit, indices = _get_state(stack, pairs, pair, n_pairs), pairs.indices[pair]
        n_active = int(np.int64(svm.active[0]))
        shift = _compute_intercept_shift(svm, n_active, data.C)
        n_refits = _find_folds_to_refit(svm, indices, folds, shift)
        if leave_one_out and data.n_genes <= MAX_SCREENING_GENES:
            _compute_weights(svm, data, subset.weights)
            n_ascent = _init_bounds(
                svm, data, shift, subset.weights, indices, folds, n_refits, bounds
            )
            n_refits = _screen_folds(svm, data, folds, n_refits, bounds, n_ascent)
        for fold in folds.refits[:n_refits]:
            test_samples = folds.samples[folds.starts[fold] : folds.starts[fold + 1]]
            _copy_state(svm, refit)
            test_indices = _map_to_pair(test_samples, indices, folds.test_indices)
            size = _solve_dual(refit, data, n_active, test_indices)
            _update_votes(refit, data, size, subset, pairs, pair, votes, test_samples)
            for i in test_samples:
                n_errors += _update_prediction(votes, i)
            if leave_one_out and n_errors > max_errors:
                return n_errors
    return n_errors


@jit_inline
def _compute_objective(
    subset: Subset, stack: SVMState, data_stack: PairData, pairs: Pairs, ceiling: float
) -> float:
    """Return the sum of the pairs' optimal objectives, or inf if above `ceiling`."""
    total = 0.0
    for pair in range(len(pairs.classes)):
        svm = _get_state(stack, pairs, pair, pair)
        data = _get_pair_data(data_stack, pairs, pair, len(subset.genes))
        _fit_pair(svm, data, subset, pairs, pair)
        for i in range(len(svm.y)):  # the dual objective, equal to the primal
            total += svm.alpha[i] * (svm.y[i] - svm.residual[i]) / 2
        if total > ceiling:
            return np.inf
    return total


@jit_in_place
def compute_objectives(
    all_subsets: Subset,
    starts: Ints,
    stack: SVMState,
    data_stack: PairData,
    pairs: Pairs,
    ceiling: float,
    objectives: Floats,
) -> None:
    """Fill one entry of `objectives` for each of the subsets."""
    for row in range(len(objectives)):
        subset = _get_subset(all_subsets, starts, row)
        objectives[row] = _compute_objective(subset, stack, data_stack, pairs, ceiling)


@jit_in_place
def predict_subsets(
    all_subsets: Subset,
    starts: Ints,
    stack: SVMState,
    data_stack: PairData,
    pairs: Pairs,
    votes: VoteCounts,
    folds: Folds,
    bounds: DualBounds,
    only_records: bool,
    predictions: Ints,
) -> None:
    """Fill one row of `predictions` per subset.

    With `only_records`, a row is written only if it has fewer errors than all before.
    """
    max_errors = len(votes.labels)
    for row in range(len(predictions)):
        subset = _get_subset(all_subsets, starts, row)
        n_errors = _cross_validate(
            subset, stack, data_stack, pairs, votes, folds, bounds, max_errors
        )
        if n_errors <= max_errors:
            for i in range(len(votes.labels)):
                predictions[row, i] = votes.y_pred[i]
            if only_records:
                max_errors = n_errors - 1
        if max_errors < 0:
            return
