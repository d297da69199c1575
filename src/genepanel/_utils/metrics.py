"""Balanced accuracy, without the import of scikit-learn that `predict` avoids."""

import numpy as np

from genepanel._utils.arrays import Floats, Ints


def compute_balanced_accuracy(labels: Ints, y_pred: Ints) -> Floats:
    """Return the mean per-class recall of each row of `y_pred` against `labels`.

    >>> compute_balanced_accuracy(np.array([0, 0, 0, 1]), np.array([[0, 0, 0, 0]]))
    array([0.5])
    """
    return ((y_pred == labels) * compute_sample_weights(labels)).sum(axis=-1)


def compute_sample_weights(labels: Ints) -> Floats:
    """Return sample weights that sum to 1, with equal totals per class of `labels`."""
    class_sizes = np.bincount(labels)
    return 1 / (class_sizes[labels] * np.count_nonzero(class_sizes))
