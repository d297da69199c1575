"""Baseline selectors: rank the genes by a standard method, and train an SVM."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression
from sklearn.multiclass import OneVsRestClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel.filters import f_score, top_genes
from genepanel.preprocess import create_array_standardiser
from genepanel.selectors.base import PanelEstimator

MIN_REDUNDANCY = 1e-3  # keeps mRMR's quotient finite
L1_C_GRID = np.geomspace(2, 20_000, 31)  # C times the number of samples, in turn


def _build_svm() -> SVC:
    return SVC(kernel="linear", class_weight="balanced")


def _compute_z_scores(X: Floats) -> Floats:
    return create_array_standardiser().fit_transform(X)


def _select_random_genes(X: Floats, y: NDArray[Any], k: int, seed: int) -> Ints:
    return np.random.default_rng(seed).choice(X.shape[1], k, replace=False)


def _select_by_f_score(X: Floats, y: NDArray[Any], k: int, seed: int) -> Ints:
    """Return the indices of the `k` highest F-scores of `X`, after imputing NaN."""
    has_nan = np.isnan(X.sum())
    return top_genes("f_score", _compute_z_scores(X) if has_nan else X, y, k)


def _select_by_mrmr(X: Floats, y: NDArray[Any], k: int, seed: int) -> Ints:
    """Greedily select `k` genes, by F-score over mean correlation with the panel."""
    X = _compute_z_scores(X)
    relevance, redundancy = f_score(X, y), np.zeros(X.shape[1])
    panel: list[int] = []
    for _ in range(k):
        mean_redundancy = redundancy / max(len(panel), 1)
        scores = relevance / np.maximum(mean_redundancy, MIN_REDUNDANCY)
        scores[panel] = -1
        panel.append(int(scores.argmax()))
        # X holds z-scores. Unlike @, einsum rounds identically on all CPUs.
        correlation = np.einsum("s,sg->g", X[:, panel[-1]], X) / len(X)
        redundancy += np.abs(correlation)
    return np.array(panel)


def _select_by_svm_rfe(X: Floats, y: NDArray[Any], k: int, seed: int) -> Ints:
    """Recursively eliminate the 20% lowest-weight genes of `X`, until `k` remain."""
    X, genes = _compute_z_scores(X), np.arange(X.shape[1])
    while len(genes) > k:
        weights = np.square(_build_svm().fit(X[:, genes], y).coef_).sum(axis=0)
        genes = genes[_find_top_k(weights, max(k, len(genes) * 4 // 5))]
    return genes


def _select_by_l1_logistic(X: Floats, y: NDArray[Any], k: int, seed: int) -> Ints:
    """Decrease the L1 penalty until `k` genes of `X` have a non-zero coefficient."""
    X = _compute_z_scores(X)
    for C in L1_C_GRID / len(X):
        classifier = LogisticRegression(
            alpha=1 / C, l1_ratio=1, solver="newton-cd", class_weight="balanced"
        )
        models = OneVsRestClassifier(classifier).fit(X, y).estimators_
        weights = np.abs([model.coef_[0] for model in models]).sum(axis=0)
        if np.count_nonzero(weights) >= k:
            break
    return _find_top_k(weights, k)


def _find_top_k(weights: Floats, k: int) -> Ints:
    """Return the indices of the `k` highest `weights`; the lower index wins a tie."""
    return np.argsort(-weights, kind="stable")[:k]


RANKINGS = {
    "top_f": _select_by_f_score,
    "mrmr_f": _select_by_mrmr,
    "svm_rfe": _select_by_svm_rfe,
    "l1_logistic": _select_by_l1_logistic,
    "random_panel": _select_random_genes,
}


@dataclass(eq=False, repr=False)
class RankedPanel(PanelEstimator):
    """Choose genes by a standard method, and classify with a class-weighted SVM.

    Parameters
    ----------
    n_genes : int
        The size of the panel.
    ranking : str
        "top_f", the highest F-scores; "mrmr_f", F-score over mean correlation;
        "svm_rfe", recursive elimination; "l1_logistic"; or "random_panel".
    random_state : int or None
        Fixes the random panel.

    References
    ----------
    :cite:t:`ding2005` for "mrmr_f", and :cite:t:`guyon2002` for "svm_rfe".
    """

    n_genes: int = 5
    ranking: str = "top_f"
    random_state: int | np.random.RandomState | None = None

    def _select_genes(self, X: Floats, y: NDArray[Any], groups: Ints | None) -> Ints:
        validation.check_panel_size(self.n_genes, X.shape[1])
        validation.check_choice("ranking", self.ranking, RANKINGS)
        return RANKINGS[self.ranking](X, y, self.n_genes, self.seed_)

    def _build_classifier(self) -> Any:
        return make_pipeline(create_array_standardiser(), _build_svm())
