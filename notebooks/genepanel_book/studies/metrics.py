"""The papers' metrics, from pooled confusion matrices."""

import numpy as np
from numpy.typing import ArrayLike

from genepanel._utils.arrays import Floats


def compute_metrics(
    confusion: ArrayLike, class_weights: ArrayLike
) -> dict[str, Floats]:
    """Compute the metrics of one confusion matrix, or of a stack of them.

    Rows are true classes and columns are predictions. Per-class values are averaged
    with `class_weights`. Recall is also called sensitivity. 0 / 0 is defined as 0.

    Examples
    --------
    >>> float(compute_metrics([[3, 1], [0, 4]], class_weights=[1, 0])["recall"])
    0.75
    """
    confusion = np.asarray(confusion, float)
    correct_counts = np.diagonal(confusion, axis1=-2, axis2=-1)
    true_counts, predicted_counts = confusion.sum(axis=-1), confusion.sum(axis=-2)
    total = true_counts.sum(axis=-1, keepdims=True)
    per_class = {
        "precision": _divide_or_zero(correct_counts, predicted_counts),
        "recall": _divide_or_zero(correct_counts, true_counts),
        "specificity": _divide_or_zero(
            total - true_counts - predicted_counts + correct_counts, total - true_counts
        ),
        "f1": _divide_or_zero(2 * correct_counts, true_counts + predicted_counts),
    }
    covariance = (total * correct_counts - true_counts * predicted_counts).sum(axis=-1)
    true_variance = (true_counts * (total - true_counts)).sum(axis=-1)
    predicted_variance = (predicted_counts * (total - predicted_counts)).sum(axis=-1)
    weights = np.asarray(class_weights, float)
    return {
        "accuracy": correct_counts.sum(axis=-1) / true_counts.sum(axis=-1),
        "mcc": _divide_or_zero(covariance, np.sqrt(true_variance * predicted_variance)),
        **{
            name: np.average(values, axis=-1, weights=weights)
            for name, values in per_class.items()
        },
    }


def _divide_or_zero(numerator: Floats, denominator: Floats) -> Floats:
    return np.divide(
        numerator, denominator, out=np.zeros_like(numerator), where=denominator > 0
    )
