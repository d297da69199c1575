"""Established gene selection methods, as peers of `PanelSelector`.

Each `iter_*_panels` takes z-scores, class indices and panel sizes. For each size it
yields the gene indices and the method's predict function, or None if it has none.
"""

from functools import partial

import abess
import numpy as np
from glmnet import LogitNet
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.utils.class_weight import compute_sample_weight

from benchmarks.panel_cohorts import SIZES
from genepanel.evaluate.folds import assign_folds
from genepanel.filters import top_genes
from genepanel.selectors.ranked import RANKINGS

POOL_SIZE = 2000  # the peers select from the training fold's top genes by F-score
N_PENALTIES = 200  # twice glmnet's default, so that genes enter nearly one at a time


def iter_ranked_panels(name, Z, labels, sizes):
    """Yield the panels of `RankedPanel`'s ranking `name`."""
    for size in sizes:
        yield RANKINGS[name](Z, labels, size, 0), None


def fit_abess(Z, labels, folds=None, **settings):
    is_binary = labels.max() == 1
    model = abess.LogisticRegression if is_binary else abess.MultinomialRegression
    weights = compute_sample_weight("balanced", labels)
    return model(**settings).fit(Z, labels, sample_weight=weights, cv_fold_id=folds)


def fit_abess_with_cv(Z, labels, groups):
    """Fit abess, cross-validating the size on the range and folds of "auto" panels."""
    folds = assign_folds(labels, groups, 5, np.random.default_rng(0))
    return fit_abess(Z, labels, folds, support_size=range(1, 21), cv=5)


def get_abess_genes(model):
    return np.flatnonzero(model.coef_.reshape(len(model.coef_), -1).any(axis=1))


def iter_abess_panels(Z, labels, sizes):
    """Yield abess's best subset of each size for a class-weighted logistic model."""
    for size in sizes:
        model = fit_abess(Z, labels, support_size=[size])
        yield get_abess_genes(model), model.predict


def iter_glmnet_panels(l1_ratio, Z, labels, sizes):
    """Yield glmnet's panels, each at the weakest penalty with <= `size` genes."""
    model = LogitNet(l1_ratio, N_PENALTIES, n_splits=0, max_features=5 * max(sizes))
    model.fit(Z, labels, sample_weight=compute_sample_weight("balanced", labels))
    weights = np.abs(model.coef_path_).sum(axis=0)  # by gene and penalty
    gene_counts = np.count_nonzero(weights, axis=0)
    for size in sizes:
        # The SVM gets exactly `size` genes, even where two enter at one step.
        path_index = min(
            np.searchsorted(np.maximum.accumulate(gene_counts), size),
            len(gene_counts) - 1,
        )
        penalty = model.lambda_path_[np.flatnonzero(gene_counts <= size)[-1]]
        genes = np.argsort(-weights[:, path_index], kind="stable")[:size]
        yield genes, lambda X_new, penalty=penalty: model.predict(X_new, lamb=penalty)


def iter_shrunken_centroid_panels(X, labels, sizes):
    """Yield the panels of Tibshirani et al. (2002): equal priors, unscaled `X`."""
    counts = np.bincount(labels)
    means = np.array([X[labels == label].mean(axis=0) for label in range(len(counts))])
    pooled_std = np.sqrt(
        ((X - means[labels]) ** 2).sum(axis=0) / (len(X) - len(counts))
    )
    pooled_std += np.median(pooled_std)
    standard_error = np.sqrt(1 / counts - 1 / len(X))[:, None]
    overall_mean = X.mean(axis=0)
    t = (means - overall_mean) / (standard_error * pooled_std)
    order = np.argsort(-np.abs(t).max(axis=0), kind="stable")
    for size in sizes:
        threshold = np.abs(t[:, order[size]]).max()
        centroids = standard_error * np.sign(t) * np.maximum(np.abs(t) - threshold, 0)

        def predict(X_new, centroids=centroids):
            scores = (X_new - overall_mean) / pooled_std @ centroids.T
            return (scores - (centroids**2).sum(axis=1) / 2).argmax(axis=1)

        yield order[:size], predict


PEERS = {
    "top_f": partial(iter_ranked_panels, "top_f"),
    "mrmr_f": partial(iter_ranked_panels, "mrmr_f"),
    "svm_rfe": partial(iter_ranked_panels, "svm_rfe"),
    "lasso": partial(iter_glmnet_panels, 1.0),
    "elastic_net": partial(iter_glmnet_panels, 0.5),
    "abess": iter_abess_panels,
}


def predict_with_svm(Z, labels, Z_new):
    """Return a class-weighted linear SVM's predictions, from a Gram matrix."""
    svm = SVC(kernel="precomputed", class_weight="balanced").fit(Z @ Z.T, labels)
    return svm.predict(Z_new @ Z.T)


def iter_predictions(X, labels, groups, X_new):
    """Yield (method, requested size, classifier), the gene count and predictions."""
    scaler = StandardScaler().fit(X)
    Z_all, Z_all_new = scaler.transform(X), scaler.transform(X_new)
    yield (
        ("all_genes", "all", "svm"),
        X.shape[1],
        predict_with_svm(Z_all, labels, Z_all_new),
    )

    panels = iter_shrunken_centroid_panels(X, labels, SIZES)
    for size, (genes, predict) in zip(SIZES, panels, strict=True):
        svm_predictions = predict_with_svm(Z_all[:, genes], labels, Z_all_new[:, genes])
        yield ("centroids", size, "svm"), size, svm_predictions
        yield ("centroids", size, "own"), size, predict(X_new)

    pool = top_genes("f_score", Z_all, labels, min(POOL_SIZE, X.shape[1]))
    Z, Z_new = Z_all.take(pool, axis=1), Z_all_new.take(pool, axis=1)
    peer_panels = {
        (name, size): panel
        for name, peer in PEERS.items()
        for size, panel in zip(SIZES, peer(Z, labels, SIZES), strict=True)
    }
    model = fit_abess_with_cv(Z, labels, groups)
    peer_panels["abess", "auto"] = get_abess_genes(model), model.predict
    for (name, size), (genes, predict) in peer_panels.items():
        svm_predictions = predict_with_svm(Z[:, genes], labels, Z_new[:, genes])
        yield (name, size, "svm"), len(genes), svm_predictions
        if predict:
            yield (name, size, "own"), len(genes), predict(Z_new)
