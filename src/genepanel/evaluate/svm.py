"""Cross-validate a linear SVM on many gene subsets."""

from itertools import combinations
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.jit import allocate_aligned_array, allocate_aligned_zeros
from genepanel._utils.messages import InputError
from genepanel.evaluate import _svm_kernels as kernels
from genepanel.evaluate._simd import LANES
from genepanel.evaluate.base import Evaluator

# The limit on C * value**2, above which rounding errors exceed the solver's tolerance.
MAX_SQUARED_SCALE = 1e9
MAX_ASCENT_SAMPLES = 96  # the number of multipliers that a dual bound may adjust


class SVMEvaluator(Evaluator):
    """Fast held-out predictions of scikit-learn's ``SVC(kernel="linear")``.

    For each pair of classes, labelled y = +1 and -1, the SVM finds the weights w and
    the intercept b that minimise::

        |w|^2 / 2 + C * sum over samples of max(0, 1 - y (w.x + b))

    The pairs then vote. Each pair is solved once, on all its samples. Each fold is
    removed from that solution decrementally, and a fold with no support vector usually
    needs no update. Under leave-one-out, a dual bound screens out many other folds.

    Predictions can differ from scikit-learn's only in a numerical tie: a sample on
    the decision boundary, or an intercept that is not unique.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Not preprocessed: impute and scale it first.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    C : float
        The penalty on margin violations.
    cv : int, splitter or iterable of splits, optional
        Must test each sample once. The default is leave-one-out.

    References
    ----------
    :cite:t:`cauwenberghs2000` describe the decremental update of a solved SVM.

    Examples
    --------
    >>> X = [[0, 3], [1, 0], [2, 2], [7, 1], [8, 3], [9, 0]]
    >>> svm = SVMEvaluator(X, ["a", "a", "a", "b", "b", "b"])
    >>> svm.predict([[0]]).tolist()
    [['a', 'a', 'a', 'b', 'b', 'b']]
    >>> svm.accuracy([[True, False], [True, True]])
    array([1., 1.])
    """

    def __init__(
        self, X: ArrayLike, y: ArrayLike, C: float = 1.0, cv: Any = None
    ) -> None:
        validation.check_positive("C", C)
        super().__init__(X, y, cv)
        self.C = float(C)
        # The intercept absorbs centring, which keeps the inner products small.
        n_samples, n_genes = self.X.shape
        padded_length = n_samples + -n_samples % LANES
        self._expression = allocate_aligned_zeros(n_genes, padded_length)
        X_centred = self._expression[:, :n_samples]
        np.subtract(self.X.T, self.X.mean(axis=0)[:, None], out=X_centred)
        self._max_abs = np.maximum(X_centred.max(axis=1), -X_centred.min(axis=1))
        self._pairs, self._signs = _make_pairs(self.labels)
        # A row stride of an odd number of cache lines avoids cache set conflicts.
        self._width = int(np.diff(self._pairs.starts).max()) | LANES
        self._order = np.argsort(self.folds, kind="stable")
        self._fold_starts = np.concatenate([[0], np.bincount(self.folds).cumsum()])

    def objective(self, subsets: ArrayLike, ceiling: float = np.inf) -> Floats:
        """Return the SVM's primal objective on all samples, for each of `subsets`.

        It is ``|w|**2 / 2`` plus C times the hinge losses, summed over the pairs of
        classes. A subset whose partial sum exceeds `ceiling` gets infinity.
        `subsets` is as in `predict`.
        """
        genes, offsets = self._flatten_subsets(subsets)
        objectives = np.empty(len(offsets) - 1)
        workspace = self._allocate_workspace(genes, offsets)
        kernels.compute_objectives(*workspace, float(ceiling), objectives)
        return objectives

    def _predict_labels(self, genes: Ints, offsets: Ints, only_records: bool) -> Ints:
        n_samples, n_pairs = len(self.labels), len(self._pairs.classes)
        vote_counts = np.zeros((n_samples, len(self.classes)), np.int64)
        vote_counts[:, 0] = n_pairs  # every pair initially votes for class 0
        pair_votes = np.zeros((n_pairs, n_samples), np.int64)
        y_pred, refit_folds, test_indices = np.zeros((3, n_samples), np.int64)
        predictions = np.full((len(offsets) - 1, n_samples), -1)
        kernels.predict_subsets(
            *self._allocate_workspace(genes, offsets),
            kernels.VoteCounts(self.labels, pair_votes, vote_counts, y_pred),
            kernels.Folds(self._order, self._fold_starts, refit_folds, test_indices),
            _allocate_bounds(self._width),
            only_records,
            predictions,
        )
        return predictions

    def _allocate_workspace(
        self, genes: Ints, offsets: Ints
    ) -> tuple[kernels.Subset, Ints, kernels.SVMState, kernels.PairData, kernels.Pairs]:
        """Check the scale of `genes`, and allocate the kernels' work arrays."""
        max_abs = self._max_abs[genes].max(initial=0)
        if self.C * max_abs**2 > MAX_SQUARED_SCALE:
            raise InputError(
                f"C * (X - mean)**2 must be at most {MAX_SQUARED_SCALE:g}; got "
                f"C={self.C:g} and a deviation of {max_abs:.3g}. Standardise X, or "
                "reduce C."
            )
        max_genes = int((offsets[1:] - offsets[:-1]).max(initial=1))
        n_pairs, n_slots = len(self._pairs.classes), len(self._signs)
        kkt_size = min(max_genes + 1, self._width) + 1  # active set and intercept
        kkt_size += -kkt_size % LANES  # rounded up to whole registers
        alpha, residual, direction, pending_changes = allocate_aligned_zeros(
            4, n_slots + self._width
        )
        state_stack = kernels.SVMState(  # with one extra slot, for refits
            y=self._signs,
            alpha=alpha,
            residual=residual,
            direction=direction,
            active=np.zeros((n_pairs + 1, kkt_size), np.uint64),
            inverse=allocate_aligned_zeros(n_pairs + 1, kkt_size, kkt_size),
            rates=allocate_aligned_zeros(n_pairs + 1, kkt_size),
            pending=pending_changes,
        )
        values = allocate_aligned_array(n_pairs, max_genes, self._width)
        gram = allocate_aligned_array(n_slots, self._width)
        is_cached = np.empty(n_slots, bool)
        data_stack = kernels.PairData(values, gram, is_cached, max_genes, self.C)
        decision_values = allocate_aligned_zeros(self._expression.shape[1])
        weights = np.empty(max_genes)
        subsets = kernels.Subset(self._expression, genes, weights, decision_values)
        return subsets, offsets, state_stack, data_stack, self._pairs


def _allocate_bounds(n_folds: int) -> kernels.DualBounds:
    origin, weights = allocate_aligned_zeros(2, kernels.MAX_SCREENING_GENES, n_folds)
    row_buffer = allocate_aligned_array(MAX_ASCENT_SAMPLES + 1, n_folds)
    alpha, deficit = row_buffer[:-1], row_buffer[-1]
    sample_indices = np.empty(MAX_ASCENT_SAMPLES, np.int64)
    return kernels.DualBounds(sample_indices, alpha, origin, weights, deficit)


def _make_pairs(labels: Ints) -> tuple[kernels.Pairs, Floats]:
    """Return the sample indices and signs of each pair of classes in `labels`."""
    class_pairs = np.array(list(combinations(range(labels.max() + 1), 2)))
    indices, pair_samples, signs = np.full((len(class_pairs), len(labels)), -1), [], []
    for pair_indices, (class_a, class_b) in zip(indices, class_pairs, strict=True):
        rows = np.flatnonzero((labels == class_a) | (labels == class_b))
        pair_indices[rows] = np.arange(len(rows))
        pad_width = (0, -len(rows) % LANES)
        pair_samples.append(np.pad(rows, pad_width).astype(np.uint64))
        signs.append(np.pad(np.where(labels[rows] == class_a, 1.0, -1.0), pad_width))
    offsets = np.cumsum([0, *map(len, pair_samples)])
    pairs = kernels.Pairs(class_pairs, offsets, np.concatenate(pair_samples), indices)
    return pairs, np.concatenate(signs)
