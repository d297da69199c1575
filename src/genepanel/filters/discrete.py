"""Filters on the contingency table of a discretised gene and the class.

A gene's state in a sample is low, medium or high. The thresholds are its mean plus and
minus half its standard deviation, so the scores do not depend on its units. States are
stored as bitsets over the samples, so each count is a population count.
"""

from itertools import combinations

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import xlogy

from genepanel._utils.arrays import Floats, Ints, is_constant
from genepanel._utils.validation import encode_labelled_data
from genepanel.filters._kernels import WORD_BITS, discretise_genes

Bitsets = NDArray[np.uint64]

LN_2 = xlogy(1, 2)  # SciPy's logarithm, unlike NumPy's, rounds alike on all processors


def information_gain(X: ArrayLike, y: ArrayLike) -> Floats:
    """Score each gene by its mutual information with the class.

    The gene is discretised into three states, at its mean plus and minus half its
    standard deviation. The gain is the resulting reduction in the class entropy H::

        I(gene; class) = H(class) - H(class | state)

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.

    Returns
    -------
    ndarray of shape (n_genes,)
        In bits: from 0, for a gene independent of the class, up to H(class).

    References
    ----------
    :cite:t:`alkamli2025`, Eqs. 1-3. Three states are used by :cite:t:`ding2005`.

    Examples
    --------
    >>> information_gain([[1, 1], [2, 9], [8, 1], [9, 9]], ["a", "a", "b", "b"])
    array([1., 0.])
    """
    values, labels, _ = encode_labelled_data(X, y)
    return compute_mutual_info(discretise_genes(values), _pack_labels(labels))


def chi_square(X: ArrayLike, y: ArrayLike) -> Floats:
    """Score each gene by Pearson's statistic on its table of states by classes.

    The states are those of `information_gain`. Each cell's observed count O is compared
    with the count E expected if state and class were independent::

        chi2 = sum over cells of (O - E)^2 / E

    scikit-learn's ``chi2`` differs: it takes the values themselves as counts.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.

    Returns
    -------
    ndarray of shape (n_genes,)
        Higher is better; 0 if every class has the same distribution of states.

    References
    ----------
    :cite:t:`makhadmeh2025` use it within `rmrmr`. The states are our choice.

    Examples
    --------
    >>> chi_square([[-2, 1], [-1, 9], [1, 1], [2, 9]], ["a", "a", "b", "b"])
    array([4., 0.])
    """
    values, labels, _ = encode_labelled_data(X, y)
    counts = _count_states(discretise_genes(values), _pack_labels(labels))
    state_totals = counts.sum(axis=1, keepdims=True)
    class_totals = counts.sum(axis=0, keepdims=True)
    null_counts = state_totals * class_totals / len(labels)
    # An empty state has observed = expected = 0, so it adds 0 / 1.
    cell_terms = (counts - null_counts) ** 2 / np.where(null_counts > 0, null_counts, 1)
    return cell_terms.sum(axis=(0, 1))


def kullback_leibler(X: ArrayLike, y: ArrayLike) -> Floats:
    """Score each gene by the symmetric Kullback-Leibler divergence between classes.

    Let p and q be two classes' distributions over the states of `information_gain`,
    with add-one smoothing so that no probability is zero::

        KL = sum over states of (p - q) log2(p / q)

    Parameters
    ----------
    X : array-like of shape (n_samples, n_genes)
        Expression of the training samples, with no missing values.
    y : array-like of shape (n_samples,)
        Labels of two or more classes.

    Returns
    -------
    ndarray of shape (n_genes,)
        In bits, averaged over the pairs of classes. A constant gene scores 0.

    References
    ----------
    :cite:t:`makhadmeh2025` use it within `rmrmr`. This form of it is our choice.
    """
    values, labels, classes = encode_labelled_data(X, y)
    counts = _count_states(discretise_genes(values), _pack_labels(labels)) + 1
    state_pmf = (counts / counts.sum(axis=0)).swapaxes(0, 1)  # class, state, gene
    kl_sum = sum(xlogy(p - q, p / q).sum(axis=0) for p, q in combinations(state_pmf, 2))
    n_pairs = len(classes) * (len(classes) - 1) / 2
    # Smoothing alone would give a constant gene a score, where class sizes differ.
    return np.where(is_constant(values), 0.0, kl_sum / n_pairs / LN_2)


def compute_mutual_info(genes: Bitsets, target: Bitsets) -> Floats:
    """Return the mutual information, in bits, of each of `genes` with `target`."""
    counts = _count_states(genes, target)
    target_counts = counts[:, :, 0].sum(axis=0)
    n_samples = int(target_counts.sum())
    count_range = np.arange(n_samples + 1)
    n_log_n = xlogy(count_range, count_range)  # lookup table
    # H(target) and H(target | gene), in nats, times n_samples.
    entropy = n_log_n[n_samples] - n_log_n[target_counts].sum()
    state_terms = n_log_n[counts.sum(axis=1)] - n_log_n[counts].sum(axis=1)
    conditional_entropy = state_terms.sum(axis=0)
    return np.maximum(entropy - conditional_entropy, 0.0) / (n_samples * LN_2)


def _pack_labels(labels: Ints) -> Bitsets:
    """Return one bitset per class of `labels`, of shape (n_classes, n_words)."""
    is_member = labels == np.unique(labels)[:, None]
    n_padding_bits = -len(labels) % WORD_BITS  # fills the last word
    is_member = np.pad(is_member, [(0, 0), (0, n_padding_bits)])
    return np.packbits(is_member, axis=1, bitorder="little").view("<u8")


def _count_states(genes: Bitsets, target: Bitsets) -> Ints:
    """Return sample counts, indexed by (gene state, `target` state, gene)."""
    counts = np.zeros((len(genes), len(target), genes.shape[2]), np.int64)
    for word in range(genes.shape[1]):
        intersection = genes[:, None, word] & target[:, word, None]
        counts += np.bitwise_count(intersection)
    return counts
