"""`PanelSelector`, the default selector, and its linear discriminant classifier."""

import math
from dataclasses import KW_ONLY, dataclass
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.optimize import brentq

from genepanel._classifiers import DiscriminantModel, compute_posterior
from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints, take_rows_and_columns
from genepanel._utils.metrics import compute_balanced_accuracy
from genepanel.evaluate.folds import assign_folds
from genepanel.selectors._forward import NO_GENES, AsinhZScores
from genepanel.selectors._forward_kernels import ClassSums, sum_by_fold
from genepanel.selectors.base import PanelEstimator, find_candidate_columns

MIN_LOG_SHARPNESS, MAX_LOG_SHARPNESS = -10.0, 4.0
LOG_SHARPNESS_TOLERANCE = 0.01
N_SMOOTHING_SAMPLES = 2  # pseudo-samples whose labels follow the prior


@dataclass
class Discriminant:
    """A shrunken linear discriminant on a panel's genes.

    Parameters
    ----------
    asinh_scale, median_std : float
        As estimated by `AsinhZScores` on all genes; 0 estimates them on the panel.
    sharpness : float
        The factor from `fit_sharpness`.

    Attributes
    ----------
    model_ : DiscriminantModel
        The fitted parameters, which predict both here and in a saved panel.
    """

    asinh_scale: float = 0
    median_std: float = 0
    sharpness: float = 1

    def fit(self, X: Floats, y: NDArray[Any]) -> Self:
        """Fit the discriminant on all columns of `X`, and return it."""
        self.classes_, labels = np.unique(y, return_inverse=True)
        X = np.ascontiguousarray(X)
        z_scores = AsinhZScores(X, self.asinh_scale, self.median_std)
        path = z_scores.select_path(np.arange(len(X)), labels, X.shape[1])
        # By class and gene, with the genes in the order in which the path added them.
        coefficients = np.einsum("cj,jg->cg", path.centres, path.whitening)
        self.model_ = DiscriminantModel(
            asinh_scale=z_scores.asinh_scale,
            sharpness=self.sharpness,
            mean=z_scores.mean.tolist(),
            spread=z_scores.std.tolist(),
            coef=coefficients[:, np.argsort(path.genes)].tolist(),
            intercept=(-np.square(path.centres).sum(axis=1) / 2).tolist(),
            prior=(np.bincount(labels) / len(labels)).tolist(),
        )
        return self

    def predict(self, X: Floats) -> NDArray[Any]:
        """Return the maximum-likelihood class of each row of `X`, without a prior."""
        return self.classes_[self.model_.predict(X)]

    def predict_proba(self, X: Floats) -> Floats:
        """Return the probability of each of `classes_` for each row of `X`."""
        return self.model_.predict_proba(X)


def fit_sharpness(scores: Floats, labels: Ints, prior: Floats) -> float:
    """Return the sharpness (inverse temperature) that minimises held-out log loss.

    On noise it is near zero, which yields the prior. As in Platt scaling, the labels
    are smoothed, since separable `scores` would give probabilities of 0 and 1.
    """
    n_samples, one_hot = len(labels), np.eye(len(prior))[labels]
    smoothed_counts = n_samples * one_hot + N_SMOOTHING_SAMPLES * prior
    soft_labels = smoothed_counts / (n_samples + N_SMOOTHING_SAMPLES)

    @cache
    def compute_gradient(log_sharpness: float) -> float:
        """Return the derivative of the log loss with respect to the sharpness."""
        probabilities = compute_posterior(scores, math.exp(log_sharpness), prior)
        return ((probabilities - soft_labels) * scores).sum()

    low, high = MIN_LOG_SHARPNESS, MAX_LOG_SHARPNESS
    if compute_gradient(low) >= 0:
        return math.exp(low)
    if compute_gradient(high) <= 0:
        return math.exp(high)
    return math.exp(brentq(compute_gradient, low, high, xtol=LOG_SHARPNESS_TOLERANCE))


INNER_FOLDS = 5
SIZE_PENALTY = 0.003  # the balanced accuracy that one more gene must add
SLOW_CURVE_OFFSET = 5  # the slower-saturating curve is a - b / (k + 5)
MAX_RESIDUAL_RATIO = 0.25  # of the two curves' residual sums; rarely reached by noise
MIN_CLASSES_FOR_RAW_CURVE = 12
DEFAULT_MAX_GENES = 20  # for n_genes="auto"
GENES_PER_CLASS = 1.5  # raises that default for many classes


class InnerScores(NamedTuple):
    """Inner cross-validation scores of the forward selection."""

    scores: Floats  # shape (n_sizes, n_test_samples, n_classes)
    labels: Ints  # of the tested samples
    min_size: int  # at least the number of forced genes
    sums: ClassSums  # of all training samples, reused by the final selection

    @property
    def accuracy_by_size(self) -> Floats:
        """The balanced accuracy of the panels of `min_size` genes and more."""
        y_pred = self.scores[self.min_size - 1 :].argmax(axis=2)
        return compute_balanced_accuracy(self.labels, y_pred)

    def choose_size(self, sizes: range) -> int:
        """Return the size in `sizes` that maximises accuracy minus SIZE_PENALTY * k.

        The raw maximum is mostly noise, so the curve a - b / k is fitted to the
        accuracy, with k = 1 for the smallest panel. With many weak genes that saturates
        too early, and a slower-saturating curve is used.

        With many classes, each gene separates about one, so the accuracy rises linearly
        to a plateau. Neither curve fits that, and the noise is low, so none is fitted.
        """
        accuracy = self.accuracy_by_size
        k = np.arange(1, len(accuracy) + 1)
        curve, rss = _fit_line(1 / k, accuracy)
        slow_curve, slow_rss = _fit_line(1 / (k + SLOW_CURVE_OFFSET), accuracy)
        if self.scores.shape[2] >= MIN_CLASSES_FOR_RAW_CURVE:
            curve = accuracy
        elif slow_rss < MAX_RESIDUAL_RATIO * rss:
            curve = slow_curve
        best_size = int(np.argmax(curve - SIZE_PENALTY * k)) + self.min_size
        return max(best_size, sizes[0])


def _fit_line(x: Floats, y: Floats) -> tuple[Floats, float]:
    """Return the least-squares fit of `y` on `x`, and its residual sum of squares."""
    x = x - np.mean(x)
    y_fitted = np.mean(y) + x * np.sum(x * y) / np.sum(x * x)
    return y_fitted, float(np.sum(np.square(y - y_fitted)))


@dataclass(eq=False, repr=False)
class PanelSelector(PanelEstimator):
    """Forward gene selection with a shrunken linear discriminant classifier.

    `predict` gives every class the same weight, for the best balanced accuracy.
    `predict_proba` is calibrated for classes as common as in the training samples, so
    a rare class can be predicted at a probability under a half.

    A duplicate of a panel gene (identical, rescaled, shifted, negated or rounded) is
    added only if no other candidate remains.

    Parameters
    ----------
    n_genes : int, "auto", or a range such as "5-10"
        The size of the panel. With "auto" or a range, the panel grows while a gene
        adds 0.3 points of accuracy, by a cross-validation within the training samples.
    max_genes : int, optional
        The largest size that "auto" tries. By default it is 20, or three genes for
        every two classes if that is more.
    random_state : int or None
        Fixes the inner folds, which affect only a chosen size and the probabilities.

    Attributes
    ----------
    accuracy_by_size_ : Series
        The balanced accuracy of each size in the inner folds. Its peak is optimistic.

    Examples
    --------
    >>> import genepanel as gp
    >>> srbct = gp.load("srbct")
    >>> model = gp.PanelSelector(n_genes=5).fit(srbct.X, srbct.y)
    >>> model.transform(srbct.X).shape, model.predict_proba(srbct.X).shape
    ((83, 5), (83, 4))
    """

    n_genes: int | str = "auto"
    _: KW_ONLY
    max_genes: int | None = None
    random_state: int | np.random.RandomState | None = 0

    def _select_genes(self, X: Floats, y: NDArray[Any], groups: Ints | None) -> Ints:
        return self._select_with_forced_genes(NO_GENES, X, y, groups)

    def _select_with_forced_genes(
        self, forced: Ints, X: Floats, y: NDArray[Any], groups: Ints | None
    ) -> Ints:
        """Return the `forced` columns, followed by those of the forward selection."""
        z_scores, rows = AsinhZScores(X, forced=forced), np.arange(len(y))
        labels = np.searchsorted(self.classes_, y)
        sizes = self._get_size_range(z_scores, labels)
        inner_cv = self._cross_validate(z_scores, labels, rows, groups, self.seed_)
        size = inner_cv.choose_size(sizes) if len(sizes) > 1 else sizes[0]
        scored_sizes = range(inner_cv.min_size, sizes.stop)
        self.accuracy_by_size_ = pd.Series(inner_cv.accuracy_by_size, scored_sizes)
        prior = np.bincount(labels) / len(labels)
        sharpness = fit_sharpness(inner_cv.scores[size - 1], inner_cv.labels, prior)
        self._discriminant_args = z_scores.asinh_scale, z_scores.median_std, sharpness
        path = z_scores.select_path(rows, labels, size, swap=True, sums=inner_cv.sums)
        return path.genes

    def _build_classifier(self) -> Discriminant:
        return Discriminant(*getattr(self, "_discriminant_args", ()))

    def compute_z_scores(self, X: Any) -> AsinhZScores:
        """Return the unsupervised z-scores of the candidate genes of `X`."""
        if not self.is_constrained:
            return AsinhZScores(np.ascontiguousarray(X))
        columns, forced_indices = find_candidate_columns(
            X.columns, self.include, self.candidates
        )
        values = take_rows_and_columns(X.to_numpy(), columns)
        return AsinhZScores(values, forced=forced_indices)

    def predict_fold(
        self,
        z_scores: AsinhZScores,
        groups: Ints | None,
        labels: Ints,
        train: Ints,
        test: Ints,
        seed: int,
    ) -> Ints:
        """Return the labels predicted for the rows `test`, after fitting on `train`.

        This is all of `fit` that depends on the labels, so a permutation test can
        compute the unsupervised scaling, `z_scores`, once for all its fits.
        """
        size_range = self._get_size_range(z_scores, labels)
        n_genes, sums = size_range[0], None
        if len(size_range) > 1:
            inner_cv = self._cross_validate(z_scores, labels, train, groups, seed)
            n_genes, sums = inner_cv.choose_size(size_range), inner_cv.sums
        scores = z_scores.score_fold(labels, train, test, n_genes, swap=True, sums=sums)
        return scores[-1].argmax(axis=1)

    def _get_size_range(self, z_scores: AsinhZScores, labels: Ints) -> range:
        """Return the range of valid panel sizes, which include the forced genes."""
        n_features, n_forced = z_scores.Z.shape[1], len(z_scores.forced)
        if self.n_genes == "auto":
            max_size = self.max_genes
            if max_size is None:
                n_classes = labels.max() + 1
                max_size = max(DEFAULT_MAX_GENES, int(GENES_PER_CLASS * n_classes))
            validation.check_integer("max_genes", max_size, 1)
            min_size, max_size = 1, min(max_size, n_features)
        else:
            min_size, max_size = validation.parse_size_range(self.n_genes, n_features)
        return range(max(min_size, n_forced), max(max_size, n_forced) + 1)

    def _cross_validate(
        self,
        z_scores: AsinhZScores,
        labels: Ints,
        rows: Ints,
        groups: Ints | None,
        seed: int,
    ) -> InnerScores:
        """Return class scores per panel size, by inner cross-validation on `rows`."""
        k, n_classes = self._get_size_range(z_scores, labels)[-1], labels.max() + 1
        row_groups = None if groups is None else groups[rows]
        rng = np.random.default_rng(seed)
        folds = assign_folds(labels[rows], row_groups, INNER_FOLDS, rng)
        sums, fold_sums = sum_by_fold(z_scores.Z, rows, labels[rows], folds)
        scores, test_labels = [np.empty((k, 0, n_classes))], [labels[:0]]
        for fold, test_sums in enumerate(fold_sums):
            train, test = rows[folds != fold], rows[folds == fold]
            train_sums = sums - test_sums
            if train_sums.sizes.all():  # skip a fold that contains an entire class
                scores.append(
                    z_scores.score_fold(labels, train, test, k, sums=train_sums)
                )
                test_labels.append(labels[test])
        y_true, min_size = np.concatenate(test_labels), max(len(z_scores.forced), 1)
        return InnerScores(np.concatenate(scores, axis=1), y_true, min_size, sums)
