"""Cohorts, studies and folds for comparing `PanelSelector` with its peers."""

from collections import defaultdict
from functools import lru_cache

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from benchmarks import cohorts
from genepanel.evaluate.folds import assign_folds

SIZES = [3, 5, 7, 10, 20]
N_FOLDS, N_REPEATS = 5, 3
FIRST_SEED = 100  # lower seeds generated the folds used to develop the method
MIN_CLASS_SIZE = 5  # so that every fold can test every class
# These are also among the papers' benchmarks, so they cannot be held out.
DEVELOPMENT_STUDIES = ["allaml_armstrong", "Golub", "lung_beer"]


def index_manifest():
    return {entry["key"]: entry for entry in cohorts.read_manifest()}


def get_study(entry):
    """Return one name for related cohorts. TCGA's share patients or laboratories."""
    name = entry["same_study"] or entry["key"]
    return "TCGA" if name.startswith("TCGA") else name


def draw_held_out_studies():
    """Return the third of the studies that were not used to develop the method."""
    studies = {get_study(entry) for entry in index_manifest().values()}
    candidates = sorted(studies.difference(DEVELOPMENT_STUDIES))
    held_out_studies = np.random.default_rng(0).choice(
        candidates, len(studies) // 3, replace=False
    )
    return set(held_out_studies.tolist())


@lru_cache(maxsize=1)
def load_cohort(key):
    """Return log expression, labels and groups, dropping undersized classes."""
    X, y, groups = cohorts.load_log_expression(index_manifest()[key])
    row_mask = pd.Series(y).groupby(y).transform("size").to_numpy() >= MIN_CLASS_SIZE
    labels = np.unique(y[row_mask], return_inverse=True)[1]
    groups = np.unique(groups[row_mask], return_inverse=True)[1]
    has_groups = groups.max() + 1 < len(groups)
    return np.ascontiguousarray(X[row_mask]), labels, groups if has_groups else None


def iter_splits(labels, groups, repeat):
    """Yield the training and test rows of each fold, with every group whole."""
    folds = assign_folds(labels, groups, N_FOLDS, np.random.default_rng(repeat))
    for fold in range(N_FOLDS):
        yield np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)


def score_held_out(key, iter_predictions):
    """Return a row for each method's balanced accuracy in each repeat of the folds.

    `iter_predictions(X_train, labels, groups, X_test)` yields tuples of (method, size,
    classifier), the number of genes used, and the predictions for `X_test`.
    """
    X, labels, groups = load_cohort(key)
    rows = []
    for repeat in range(FIRST_SEED, FIRST_SEED + N_REPEATS):
        predictions = defaultdict(lambda: np.empty_like(labels))
        n_genes = defaultdict(list)
        for train, test in iter_splits(labels, groups, repeat):
            train_groups = None if groups is None else groups[train]
            for case, gene_count, y_pred in iter_predictions(
                X[train], labels[train], train_groups, X[test]
            ):
                predictions[case][test] = y_pred
                n_genes[case].append(gene_count)
        for case, y_pred in predictions.items():
            rows.append(
                {"cohort": key, "repeat": repeat}
                | dict(zip(["method", "size", "classifier"], case, strict=True))
                | {"n_genes": np.mean(n_genes[case])}
                | {"held_out": balanced_accuracy_score(labels, y_pred)}
            )
    return rows
