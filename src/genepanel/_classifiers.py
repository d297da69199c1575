"""Serialisable fitted classifiers, importable without scikit-learn or Numba.

Each takes the panel's genes in order, with NaN for a missing value, and predicts class
indices. A field named `spread` holds standard deviations.
"""

import math
import sys
from collections.abc import Iterator, Sized
from itertools import combinations
from typing import Annotated

import numpy as np
from msgspec import Meta, Struct

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError

MIN_GENES_FOR_FULL_MATRIX = 100  # The total of fewer genes depends on the signal.

# msgspec checks these bounds when a file is loaded. They exclude NaN and infinity too.
Finite = Annotated[float, Meta(ge=-sys.float_info.max, le=sys.float_info.max)]
NonNegative = Annotated[float, Meta(ge=0, le=sys.float_info.max)]
Positive = Annotated[float, Meta(gt=0, le=sys.float_info.max)]
Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=1)]


class Record(Struct, frozen=True):
    """The base class of immutable structs that serialise to JSON objects."""


def check_lengths(length: int, noun: str, *lists: Sized | None) -> None:
    """Raise InputError unless each of `lists` is None or has `length` entries."""
    if lengths := {len(vector) for vector in lists if vector is not None} - {length}:
        raise InputError(
            f"list length must be {length} to match the {noun}; got {min(lengths)}"
        )


class DiscriminantModel(Record, frozen=True, tag_field="kind", tag="discriminant"):
    """A linear discriminant on the z-scores of ``asinh(x / asinh_scale)``."""

    asinh_scale: Positive
    sharpness: Positive  # multiplies the scores, to calibrate the probabilities
    mean: list[Finite]
    spread: list[NonNegative]
    coef: list[list[Finite]]  # by class and gene
    intercept: list[Finite]
    prior: list[Positive]  # each class's fraction of the training samples

    def predict(self, X: Floats) -> Ints:
        """Return the maximum-likelihood class index for each row of `X`."""
        return self._compute_scores(X).argmax(axis=1)

    def predict_proba(self, X: Floats) -> Floats:
        """Return the posterior class probabilities for each row of `X`."""
        return compute_posterior(
            self._compute_scores(X), self.sharpness, np.array(self.prior)
        )

    def compute_class_scores(self, X: Floats) -> Floats:
        """Return each class's margin over the best other class, per row of `X`."""
        scores = self._compute_scores(X)
        max_other_scores = [
            np.delete(scores, c, axis=1).max(axis=1) for c in range(len(self.coef))
        ]
        return scores - np.transpose(max_other_scores)

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        check_lengths(n_genes, "genes", self.mean, self.spread, *self.coef)
        check_lengths(n_classes, "classes", self.coef, self.intercept, self.prior)

    def _compute_scores(self, X: Floats) -> Floats:
        std = np.array(self.spread)
        weight = np.divide(1, std, out=np.zeros_like(std), where=std > 0)
        Z = (apply_asinh(X, self.asinh_scale) - self.mean) * weight
        # A missing value takes the mean. Training saw single precision too.
        Z = np.where(np.isnan(Z), 0, Z).astype(np.float32)
        return _compute_linear_scores(Z, self.coef, self.intercept)


class SVMModel(Record, frozen=True, tag_field="kind", tag="svm"):
    """A one-versus-one linear SVM, with class pairs (0, 1), (0, 2), (1, 2)..."""

    mean: list[Finite]
    spread: list[Positive] | None  # None if the genes were not standardised
    coef: list[list[Finite]]  # by pair and gene; the pair's first class is positive
    intercept: list[Finite]

    def predict(self, X: Floats) -> Ints:
        """Return the majority vote per row of `X`; ties go to the lowest index."""
        votes = np.zeros((len(X), self._n_classes), int)
        for class_a, class_b, decision in self._iter_decisions(X):
            votes[:, class_a] += decision > 0
            votes[:, class_b] += decision <= 0
        return votes.argmax(axis=1)

    def compute_class_scores(self, X: Floats) -> Floats:
        """Return each class's minimum pairwise decision value, per row of `X`."""
        scores = np.full((len(X), self._n_classes), np.inf)
        for class_a, class_b, decision in self._iter_decisions(X):
            scores[:, class_a] = np.minimum(scores[:, class_a], decision)
            scores[:, class_b] = np.minimum(scores[:, class_b], -decision)
        return scores

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        check_lengths(n_genes, "genes", self.mean, self.spread, *self.coef)
        check_lengths(math.comb(n_classes, 2), "classes", self.coef, self.intercept)

    @property
    def _n_classes(self) -> int:
        return math.isqrt(2 * len(self.coef)) + 1  # n classes: n(n - 1) / 2 pairs

    def _iter_decisions(self, X: Floats) -> Iterator[tuple[int, int, Floats]]:
        """Yield the two class indices and decision values on `X` of each pair."""
        Z = impute_and_scale(X, self.mean, self.spread)
        decisions = _compute_linear_scores(Z, self.coef, self.intercept)
        for pair_index, (i, j) in enumerate(combinations(range(self._n_classes), 2)):
            yield i, j, decisions[:, pair_index]


class KNNModel(Record, frozen=True, tag_field="kind", tag="knn"):
    """A k-nearest-neighbours classifier that stores its training `samples`."""

    n_neighbors: Count
    mean: list[Finite]
    spread: list[Positive] | None  # None if the genes were not standardised
    samples: list[list[Finite]]  # the training samples, after `impute_and_scale`
    labels: list[int]

    def predict(self, X: Floats) -> Ints:
        """Return the majority class among the neighbours of each row of `X`."""
        return self.compute_class_scores(X).argmax(axis=1)

    def compute_class_scores(self, X: Floats) -> Floats:
        """Return the class fractions among the neighbours of each row of `X`."""
        # Which of two equally near samples votes depends on scikit-learn's search tree,
        # so only scikit-learn itself agrees with the fitted estimator on every tie.
        from sklearn.neighbors import KNeighborsClassifier

        knn = KNeighborsClassifier(self.n_neighbors).fit(self.samples, self.labels)
        return knn.predict_proba(impute_and_scale(X, self.mean, self.spread))

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        check_lengths(n_genes, "genes", self.mean, self.spread, *self.samples)
        check_lengths(len(self.labels), "training samples", self.samples)
        if set(self.labels) != set(range(n_classes)):
            raise InputError(
                f"'labels' must be range({n_classes}); got {set(self.labels)}"
            )
        if self.n_neighbors > len(self.samples):
            raise InputError(
                f"'n_neighbors' must be at most {len(self.samples)}, the number of "
                f"samples; got {self.n_neighbors}"
            )


Model = DiscriminantModel | SVMModel | KNNModel


def apply_asinh(X: Floats, asinh_scale: float) -> Floats:
    """Return ``asinh(X / asinh_scale)``: linear for small values, log for large."""
    X_scaled = np.divide(X, asinh_scale, order="C")
    return np.arcsinh(X_scaled, out=X_scaled)


def compute_log_cpm(X: Floats, totals: Floats, out: Floats | None = None) -> Floats:
    """Return log2(CPM + 1) of the counts `X`, with library sizes `totals`."""
    values = np.divide(X, totals[:, None], out=out)
    values *= 1e6
    values += 1
    return np.log2(values, out=values)


def impute_and_scale(X: Floats, mean: list[float], std: list[float] | None) -> Floats:
    """Return `X` with NaN imputed by `mean`, as z-scores unless `std` is None."""
    X_imputed = np.where(np.isnan(X), mean, X)
    return X_imputed if std is None else (X_imputed - mean) / std


def compute_posterior(scores: Floats, sharpness: float, prior: Floats) -> Floats:
    """Return the softmax of `sharpness` * `scores` + log(`prior`), by row."""
    logits = sharpness * scores + np.log(prior)
    exp_logits = np.exp(logits - logits.max(axis=1, keepdims=True))  # avoids overflow
    return exp_logits / exp_logits.sum(axis=1, keepdims=True)


def _compute_linear_scores(
    Z: np.ndarray, coef: list[list[float]], intercept: list[float]
) -> Floats:
    """Return ``Z @ coef.T + intercept``, by sample and row of `coef`."""
    # In a matrix product, a sample's rounding would depend on the other samples.
    return (Z[:, None, :] * np.array(coef)).sum(axis=2) + intercept
