"""The k top-scoring pairs classifier, which uses only within-sample ranks."""

import numpy as np
from scipy.stats import rankdata

N_SCREENED = 50  # genes at each end, by their mean rank in the class
TIE_BREAK_WEIGHT = 1e-7  # the weight of the mean difference in rank


def predict_with_top_scoring_pairs(X, y, X_new, n_genes):
    """Return predictions for `X_new`; one-versus-rest for more than two classes."""
    classes = np.unique(y)
    if len(classes) == 2:
        votes = _compute_vote_fractions(X, y == classes[1], X_new, n_genes // 2)
        return classes[(votes > 1 / 2).astype(int)]
    n_pairs = max(n_genes // len(classes), 1)
    votes = [_compute_vote_fractions(X, y == name, X_new, n_pairs) for name in classes]
    return classes[np.argmax(votes, axis=0)]


def _compute_vote_fractions(X, in_class, X_new, n_pairs):
    """Return each sample's fraction of top disjoint pairs that vote for the class."""
    ranks = rankdata(X, axis=1)
    order = np.argsort(rankdata(ranks, axis=0)[in_class].mean(axis=0), kind="stable")
    genes = np.concatenate([order[:N_SCREENED], order[-N_SCREENED:]])
    ranks = ranks[:, genes]
    is_above = ranks[:, :, None] > ranks[:, None, :]
    score = is_above[in_class].mean(axis=0) - is_above[~in_class].mean(axis=0)
    rank_difference = (
        ranks[in_class].mean(axis=0) - ranks[~in_class].mean(axis=0)
    ) / X.shape[1]
    score += TIE_BREAK_WEIGHT * (rank_difference[:, None] - rank_difference)

    votes = []
    for _ in range(n_pairs):
        high_gene, low_gene = np.unravel_index(score.argmax(), score.shape)
        votes.append(X_new[:, genes[high_gene]] > X_new[:, genes[low_gene]])
        score[[high_gene, low_gene], :] = score[:, [high_gene, low_gene]] = -np.inf
    return np.mean(votes, axis=0)
