"""Rank genes by a univariate score, or by relevance minus redundancy."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.stats import rankdata

from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats, Ints, is_constant
from genepanel._utils.messages import InputError
from genepanel.filters._kernels import discretise_genes
from genepanel.filters.anova import f_score, f_score_printed
from genepanel.filters.discrete import (
    chi_square,
    compute_mutual_info,
    information_gain,
    kullback_leibler,
)
from genepanel.filters.relief import relieff

Filter = Callable[..., Any]

SCORE_DECIMALS = 12  # scores equal to this many decimals are tied
MIN_SCORE = -np.finfo(float).max


def mrmr(X: ArrayLike, y: ArrayLike, n_genes: int) -> Ints:
    """Select genes by minimum redundancy and maximum relevance (mRMR).

    The top-scoring genes are often redundant. So genes are selected greedily, by their
    relevance to the class minus their mean redundancy with the selected genes::

        J(gene) = I(gene; class) - mean over selected genes s of I(gene; s)

    I is the mutual information, on the three states of `information_gain`.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    n_genes : int
        The number of genes to select.

    Returns
    -------
    ndarray of int
        Up to `n_genes` column indices, best first.

    References
    ----------
    :cite:t:`ding2005`; :cite:t:`alkamli2025`, Eq. 5.
    """
    values, _, _ = validation.encode_labelled_data(X, y)
    return _select_greedily(values, information_gain(X, y), n_genes)


def rmrmr(X: ArrayLike, y: ArrayLike, n_genes: int, n_neighbors: int = 10) -> Ints:
    """Select genes by robust mRMR, in which three more filters weight the relevance.

    A single score can be high by chance. So the genes are also ranked by `relieff`,
    `chi_square` and `kullback_leibler`. A gene's mean rank R, scaled so that the best
    possible is 1, multiplies its relevance in `mrmr`::

        J(gene) = R(gene) I(gene; class) - mean over selected genes s of I(gene; s)

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    n_genes : int
        The number of genes to select.
    n_neighbors : int
        As in `relieff`.

    Returns
    -------
    ndarray of int
        Up to `n_genes` column indices, best first.

    References
    ----------
    :cite:t:`makhadmeh2025`. Averaging ranks, and multiplying by R, are our reading.
    """
    values, labels, _ = validation.encode_labelled_data(X, y)
    weights = compute_mean_rank(values, labels, n_neighbors)
    return _select_greedily(values, weights * information_gain(values, labels), n_genes)


def compute_mean_rank(X: ArrayLike, y: ArrayLike, n_neighbors: int) -> Floats:
    """Return the mean ReliefF, chi-square and KL rank per gene of `X`; 1 is best."""
    scores = [relieff(X, y, n_neighbors), chi_square(X, y), kullback_leibler(X, y)]
    ranks = rankdata(np.round(scores, SCORE_DECIMALS), axis=1)
    return ranks.mean(axis=0) / ranks.shape[1]


def _select_greedily(X: Floats, relevance: Floats, n_genes: int) -> Ints:
    """Return `n_genes` indices, greedily maximising `relevance` - mean redundancy."""
    validation.check_integer("n_genes", n_genes, 1)
    bitsets, constant_mask = discretise_genes(X), is_constant(X)
    total_redundancy = np.zeros(len(relevance))
    ranking: list[int] = []
    for _ in range(min(n_genes, len(relevance))):
        mean_redundancy = total_redundancy / max(len(ranking), 1)
        scores = _round_scores(relevance - mean_redundancy, constant_mask)
        scores[ranking] = -np.inf
        best_gene = int(scores.argmax())
        ranking.append(best_gene)
        total_redundancy += compute_mutual_info(bitsets, bitsets[:, :, best_gene])
    return np.array(ranking)


def _round_scores(scores: Floats, constant_mask: Bools) -> Floats:
    """Return `scores` rounded to `SCORE_DECIMALS`; constant genes and NaN rank last.

    Sorted stably, or searched with ``argmax``, ties then go to the lower column.
    """
    is_undefined = constant_mask | np.isnan(scores)
    return np.where(is_undefined, MIN_SCORE, np.round(scores, SCORE_DECIMALS))


_SCORE_FILTERS: list[Filter] = [
    f_score,
    f_score_printed,
    information_gain,
    relieff,
    chi_square,
    kullback_leibler,
]
_RANK_FILTERS: list[Filter] = [mrmr, rmrmr]
FILTERS = {function.__name__: function for function in _SCORE_FILTERS + _RANK_FILTERS}


def top_genes(filter: str | Filter, X: ArrayLike, y: ArrayLike, n_genes: int) -> Ints:
    """Return the column indices of the top `n_genes` genes of `X` by `filter`.

    Parameters
    ----------
    filter : str or callable
        A name in `FILTERS`, or any score function that ``SelectKBest`` takes.
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.
    n_genes : int
        The number of genes to select.

    Returns
    -------
    ndarray of int
        Up to `n_genes` column indices, best first. Ties go to the lower column, and
        constant genes come last.

    Examples
    --------
    >>> X = [[7, 1, 0], [7, 3, 0], [7, 5, 1], [7, 7, 1]]
    >>> top_genes("f_score", X, [0, 0, 1, 1], 5)
    array([2, 1, 0])
    """
    validation.check_integer("n_genes", n_genes, 1)
    if not callable(filter):
        validation.check_choice("filter", filter, FILTERS)
        filter = FILTERS[filter]
    values, labels, _ = validation.encode_labelled_data(X, y)
    if getattr(filter, "func", filter) in _RANK_FILTERS:  # or a partial of one
        return filter(values, labels, n_genes=n_genes)
    scores = filter(values, labels)
    if isinstance(scores, tuple):  # scores and p-values
        scores = scores[0]
    if np.shape(scores) != values.shape[1:]:
        raise InputError(
            f"filter must return shape {values.shape[1:]}; got {np.shape(scores)}."
        )
    scores = _round_scores(np.asarray(scores, float), is_constant(values))
    return np.argsort(-scores, kind="stable")[:n_genes]
