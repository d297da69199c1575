"""Cross-validate a k-nearest-neighbours classifier on many gene subsets."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.jit import allocate_aligned_array, allocate_aligned_zeros
from genepanel.evaluate import _knn_kernels as kernels
from genepanel.evaluate._simd import F32_LANES
from genepanel.evaluate.base import Evaluator


class KNNEvaluator(Evaluator):
    """Fast held-out predictions of scikit-learn's ``KNeighborsClassifier``.

    Each prediction is the majority class of the `n_neighbors` nearest samples outside
    the sample's fold, on the subset's genes. There is no training step, so one pass
    over the pairs of samples serves all folds.

    Distances are Euclidean and votes are uniform. Distance ties (to about 11 digits)
    go to the lower row index, and vote ties to the class that sorts first.
    scikit-learn breaks vote ties the same way, and leaves distance ties unspecified.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Not preprocessed: impute missing values first.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    n_neighbors : int
        The number of neighbours that vote.
    cv : int, splitter or iterable of splits, optional
        Must test each sample once. The default is leave-one-out.

    Examples
    --------
    >>> X = [[0, 3], [1, 0], [2, 2], [7, 1], [8, 3], [9, 0]]
    >>> KNNEvaluator(X, ["a", "a", "a", "b", "b", "b"], 3).accuracy([[0], [1]])
    array([1., 0.])
    """

    def __init__(
        self, X: ArrayLike, y: ArrayLike, n_neighbors: int = 5, cv: Any = None
    ) -> None:
        super().__init__(X, y, cv)
        n_samples = len(self.labels)
        min_train_size = n_samples - int(np.bincount(self.folds).max())
        validation.check_integer("n_neighbors", n_neighbors, 1, min_train_size)
        self.n_neighbors = int(n_neighbors)
        self._samples = _pack_samples(self.X, self.labels, self.folds)

    def _predict_labels(self, genes: Ints, offsets: Ints, only_records: bool) -> Ints:
        n_padded = len(self._samples.folds)
        keys = allocate_aligned_array(self.n_neighbors + 1, n_padded, dtype=np.int32)
        exact_keys = allocate_aligned_array(self.n_neighbors, n_padded, dtype=np.int64)
        neighbours = kernels.Neighbours(keys, keys.view(np.float32), exact_keys)
        predictions = np.empty((len(offsets) - 1, len(self.labels)), np.int64)
        kernels.predict_subsets(self._samples, neighbours, genes, offsets, predictions)
        return predictions


def _pack_samples(X: Floats, labels: Ints, folds: Ints) -> kernels.Samples:
    """Return the kernel's input, with the samples of `X` padded to SIMD registers."""
    n_samples, n_genes = X.shape
    n_padded = n_samples + -n_samples % F32_LANES
    X_float32 = _scale_to_float32(X, n_padded)
    max_abs = np.maximum(X_float32.max(axis=1), -X_float32.min(axis=1)).astype(float)
    X_float64 = allocate_aligned_zeros(n_genes, n_padded)
    X_float64[:, :n_samples] = X.T

    # Padding samples form an extra fold, at infinite distance from every sample.
    padded_labels, padded_folds = np.zeros((2, n_padded), np.int64)
    padded_labels[:n_samples], padded_folds[:n_samples] = labels, folds
    padded_folds[n_samples:] = padding_fold = int(folds.max()) + 1
    fold_penalty = allocate_aligned_zeros(padding_fold + 1, n_padded, dtype=np.float32)
    fold_penalty[folds, np.arange(n_samples)] = fold_penalty[padding_fold] = np.inf

    max_label = int(labels.max())
    label_mask = 2 ** max_label.bit_length() - 1
    return kernels.Samples(
        approx=kernels.Points(X_float32, padded_labels, label_mask),
        exact=kernels.Points(X_float64, np.arange(n_padded), kernels.INDEX_MASK),
        max_abs=max_abs,
        folds=padded_folds,
        fold_penalty=fold_penalty,
        n_classes=max_label + 1,
    )


def _scale_to_float32(X: Floats, padded_length: int) -> NDArray[np.float32]:
    """Return `X.T` as float32, centred and uniformly scaled to preserve neighbours."""
    X_centred = (X - X.mean(axis=0)).T
    X_centred /= max(X_centred.max(), -X_centred.min()) or 1.0
    X_float32 = allocate_aligned_zeros(len(X_centred), padded_length, dtype=np.float32)
    np.multiply(X_centred, kernels.FLOAT32_SCALE, out=X_float32[:, : len(X)])
    return X_float32
