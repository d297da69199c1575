"""Filters that compare between-class variance with within-class variance."""

import numpy as np
from numpy.typing import ArrayLike

from genepanel._utils.arrays import Floats
from genepanel._utils.validation import encode_labelled_data
from genepanel.filters._kernels import compute_class_moments


def f_score(X: ArrayLike, y: ArrayLike) -> Floats:
    """Score each gene by the one-way ANOVA F statistic.

    A gene is useful if its class means lie far apart, compared with its variance within
    the classes. With n samples in K classes, of sizes n_c and means m_c, and the
    overall mean m::

        between = sum over classes of n_c (m_c - m)^2 / (K - 1)
        within  = sum over samples of (x - m_c)^2 / (n - K)
        F       = between / within

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.

    Returns
    -------
    ndarray of shape (n_genes,)
        Higher is better. A constant gene scores 0, and one that varies only between
        classes, infinity.

    References
    ----------
    :cite:t:`alkamli2025` compute this, although they print `f_score_printed`.

    Examples
    --------
    >>> f_score([[1, 0, 7], [3, 0, 7], [5, 1, 7], [7, 1, 7]], ["a", "a", "b", "b"])
    array([ 8., inf,  0.])
    """
    class_sizes, squared_offsets, within_ss = _compute_class_stats(X, y)
    n_samples, n_classes = class_sizes.sum(), len(class_sizes)
    variance_between = (class_sizes * squared_offsets).sum(axis=0) / (n_classes - 1)
    variance_within = within_ss.sum(axis=0) / max(n_samples - n_classes, 1)
    return _divide_variances(variance_between, variance_within)


def f_score_printed(X: ArrayLike, y: ArrayLike) -> Floats:
    """Score each gene by the F-score formula published in the F-NRO paper.

    Unlike `f_score`, it counts every class equally, whatever its size. With the class
    means m_c, the class variances v_c and the overall mean m::

        F = sum over classes of (m_c - m)^2 / sum over classes of v_c

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.

    Returns
    -------
    ndarray of shape (n_genes,)
        Higher is better. A constant gene scores 0, and one that varies only between
        classes, infinity.

    References
    ----------
    :cite:t:`alkamli2025`, Eq. 4, which we extend from two classes to any number.
    """
    class_sizes, squared_offsets, within_ss = _compute_class_stats(X, y)
    class_variances = within_ss / np.maximum(class_sizes - 1, 1)
    return _divide_variances(squared_offsets.sum(axis=0), class_variances.sum(axis=0))


def _compute_class_stats(X: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats, Floats]:
    """Return the size, squared mean offset and sum of squares of each class in `y`."""
    values, labels, _ = encode_labelled_data(X, y)
    class_sizes = np.bincount(labels)[:, None].astype(float)
    class_means, within_ss = compute_class_moments(values, labels)
    overall_mean = (class_sizes * class_means).sum(axis=0) / len(values)
    return class_sizes, (class_means - overall_mean) ** 2, within_ss


def _divide_variances(numerator: Floats, denominator: Floats) -> Floats:
    """Return `numerator` / `denominator`, with 0 / 0 = 0 and x / 0 = inf for x > 0."""
    fill_values = np.where(numerator > 0, np.inf, 0.0)
    return np.divide(numerator, denominator, out=fill_values, where=denominator > 0)
