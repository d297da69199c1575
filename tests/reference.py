"""Slow, direct reference implementations that share no code with the package."""

import os
import warnings
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
import sklearn
from scipy.spatial.distance import cdist
from sklearn.exceptions import ConvergenceWarning
from sklearn.svm import SVC

from genepanel.datasets import BENCHMARKS


def get_benchmark_path(key):
    """Return the path of a benchmark's published file, or skip the test."""
    path = Path(os.environ.get("GENEPANEL_DATA", ""), BENCHMARKS[key].file)
    if not path.is_file():
        pytest.skip("needs a benchmark file in the directory named by GENEPANEL_DATA")
    return path


def require_benchmark(key):
    """Skip the test if benchmark `key` is neither embedded nor in GENEPANEL_DATA."""
    if not BENCHMARKS[key].embedded:
        get_benchmark_path(key)


def standardise_genes(X):
    X = X.fillna(X.mean())
    return ((X - X.mean()) / X.std(ddof=0)).fillna(0)


def predict_svm(X, y, folds=None, C=1.0):
    """Refit scikit-learn's SVC per fold; return the predictions and a mask of ties."""
    X, y = np.asarray(X, float), np.asarray(y)
    X = X - X.mean(axis=0)  # the same SVM, but libsvm converges far sooner
    folds = np.arange(len(y)) if folds is None else folds
    y_pred, is_tie = y.copy(), np.zeros(len(y), bool)
    svc = SVC(
        kernel="linear", C=C, tol=1e-5, max_iter=10**6, decision_function_shape="ovo"
    )
    with (
        sklearn.config_context(assume_finite=True, skip_parameter_validation=True),
        warnings.catch_warnings(action="ignore", category=ConvergenceWarning),
    ):
        for fold in np.unique(folds):
            test = folds == fold
            svc.fit(X[~test], y[~test])
            y_pred[test] = svc.predict(X[test])
            decisions = (X[test] @ svc.coef_.T) + svc.intercept_
            is_tie[test] = (abs(decisions) < 1e-3).any(
                axis=1
            ) | _has_non_unique_intercept(svc)
            is_tie[test] |= svc.fit_status_ != 0  # libsvm did not converge
    return y_pred, is_tie


def _has_non_unique_intercept(svc):
    """Return whether some pair of classes has no multiplier strictly inside (0, C)."""
    sv_labels = np.repeat(np.arange(len(svc.classes_)), svc.n_support_)
    magnitude = abs(svc.dual_coef_)
    is_free = (magnitude > 1e-7 * svc.C) & (magnitude < (1 - 1e-7) * svc.C)
    return not all(
        is_free[v - 1, sv_labels == u].any() or is_free[u, sv_labels == v].any()
        for u, v in combinations(range(len(svc.classes_)), 2)
    )


def _compute_training_distances(X, folds):
    return np.where(folds[:, None] == folds, np.inf, cdist(X, X, "sqeuclidean"))


def find_knn_ties(X, folds):
    """Return a mask of the samples whose fifth and sixth neighbours are equidistant."""
    distance_5, distance_6 = np.sort(_compute_training_distances(X, folds))[:, 4:6].T
    return np.isclose(distance_5, distance_6, rtol=1e-9, atol=0)


def predict_knn(X, y, folds, n_neighbors=5):
    """Return kNN predictions; ties go to the lower row index and the first class."""
    classes, labels = np.unique(y, return_inverse=True)
    neighbours = np.argsort(_compute_training_distances(X, folds), kind="stable")[
        :, :n_neighbors
    ]
    return classes[[np.bincount(votes).argmax() for votes in labels[neighbours]]]


def get_cohorts_directory():
    """Return the directory of the cohorts' published files, or skip the test."""
    directory = Path(os.environ.get("GENEPANEL_COHORTS", ""), "originals")
    if not directory.is_dir():
        pytest.skip("needs the cohorts, in the directory named by GENEPANEL_COHORTS")
    return directory


def get_samples_directory():
    """Return the directory of the sample files and their manifest, or skip the test."""
    directory = Path(os.environ.get("GENEPANEL_SAMPLES", ""))
    if not (directory / "manifest.json").is_file():
        pytest.skip("needs the real files, in the directory named by GENEPANEL_SAMPLES")
    return directory
