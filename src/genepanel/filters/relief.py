"""The ReliefF filter, which scores genes by differences between nearest neighbours."""

import numpy as np
from numpy.typing import ArrayLike

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel.filters._kernels import compute_distances, sum_differences

DISTANCE_DECIMALS = 9  # distances equal to this many decimals are tied


def relieff(X: ArrayLike, y: ArrayLike, n_neighbors: int = 10) -> Floats:
    """Score each gene by Kononenko's multiclass ReliefF.

    A relevant gene is similar in a sample and its nearest neighbours of the same class
    (hits), and differs in the nearest of each other class (misses)::

        W = mean over samples of (mean diff to misses - mean diff to hits)

    diff is the absolute difference divided by the gene's range, and each class's misses
    are weighted by its size. The distance is the sum of diff over all genes, so a gene
    that is relevant only in interaction with another can still score. Every sample is
    used once, so the result is deterministic.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    n_neighbors : int
        The number of neighbours per class, capped at the size of the class.

    Returns
    -------
    ndarray of shape (n_genes,)
        From -1 to 1; higher is better.

    References
    ----------
    :cite:t:`alkamli2025` compare it with other filters, and :cite:t:`makhadmeh2025`
    use it within `rmrmr`.

    Examples
    --------
    >>> relieff([[0, 0], [0, 1], [1, 0], [1, 1]], ["a", "a", "b", "b"], n_neighbors=1)
    array([ 1., -1.])
    """
    validation.check_integer("n_neighbors", n_neighbors, 1)
    values, labels, _ = validation.encode_labelled_data(X, y)
    distances, gene_ranges = compute_distances(values)
    weights = _compute_neighbour_weights(distances, labels, n_neighbors)
    weights = np.tril(weights + weights.T, -1)  # diff is symmetric
    rows_a, rows_b = np.nonzero(weights)
    # The kernel takes two pairs at a time. Sample 0 with itself adds nothing.
    pad_width = (0, len(rows_a) % 2)
    rows_a, rows_b = np.pad(rows_a, pad_width), np.pad(rows_b, pad_width)
    diff_sums = sum_differences(values, rows_a, rows_b, weights[rows_a, rows_b])
    return diff_sums / gene_ranges / len(labels)


def _compute_neighbour_weights(
    distances: Floats, labels: Ints, n_neighbors: int
) -> Floats:
    """Return (n_samples, n_samples) weights: negative for hits, positive for misses."""
    n_samples, class_sizes = len(labels), np.bincount(labels)
    distances = distances.round(DISTANCE_DECIMALS)
    np.fill_diagonal(distances, np.inf)  # a sample is not its own neighbour
    weights = np.zeros((n_samples, n_samples))
    for label, class_size in enumerate(class_sizes):
        is_member = labels == label
        rows = np.flatnonzero(is_member)
        sort_indices = np.argsort(distances[:, rows], axis=1, kind="stable")
        neighbours = rows[sort_indices[:, :n_neighbors]]
        n_nearest = np.minimum(n_neighbors, class_size - is_member).clip(1)
        miss_weight = class_size / (n_samples - class_sizes[labels])
        row_weights = np.where(is_member, -1, miss_weight) / n_nearest
        np.put_along_axis(weights, neighbours, row_weights[:, None], axis=1)
    return weights
