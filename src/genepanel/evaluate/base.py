"""The abstract `Evaluator`, and its implementation for any classifier."""

from abc import ABC, abstractmethod
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.model_selection import PredefinedSplit, cross_val_predict

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.limits import MAX_SEARCH_SAMPLES, check_sample_count
from genepanel._utils.messages import InputError
from genepanel.evaluate.folds import get_fold_indices


class Evaluator(ABC):
    """Cross-validate one classifier on many subsets of the columns of `X`."""

    def __init__(self, X: ArrayLike, y: ArrayLike, cv: Any) -> None:
        self.X, self.labels, self.classes = validation.encode_labelled_data(X, y)
        check_sample_count(type(self).__name__, len(self.X), MAX_SEARCH_SAMPLES)
        self.folds = get_fold_indices(cv, self.X, self.classes[self.labels])

    def predict(self, subsets: ArrayLike) -> NDArray[Any]:
        """Return each sample's held-out prediction, in one row per row of `subsets`.

        Parameters
        ----------
        subsets : 2-D array
            One row per subset: column indices, or a boolean mask of the columns.

        Returns
        -------
        ndarray of shape (n_subsets, n_samples)
            The label predicted for each sample by a classifier trained without it.
        """
        genes, offsets = self._flatten_subsets(subsets)
        return self.classes[self._predict_labels(genes, offsets, False)]

    def accuracy(self, subsets: ArrayLike, *, only_records: bool = False) -> Floats:
        """Return the cross-validated accuracy of each row of `subsets`.

        Parameters
        ----------
        subsets : 2-D array
            One row per subset: column indices, or a boolean mask of the columns.
        only_records : bool
            Allow early termination, with NaN, for a subset that is no more accurate
            than an earlier one. The first maximum is unaffected.

        Returns
        -------
        ndarray of shape (n_subsets,)
            Once it is used to choose among subsets, the best is an apparent accuracy.
        """
        genes, offsets = self._flatten_subsets(subsets)
        predictions = self._predict_labels(genes, offsets, bool(only_records))
        accuracy = (predictions == self.labels).sum(axis=1) / len(self.labels)
        accuracy[predictions[:, 0] < 0] = np.nan
        return accuracy

    @abstractmethod
    def _predict_labels(self, genes: Ints, offsets: Ints, only_records: bool) -> Ints:
        """Predict labels for each subset of `genes` between `offsets`; -1 if pruned."""

    def _flatten_subsets(self, subsets: ArrayLike) -> tuple[Ints, Ints]:
        """Return the concatenated gene indices of `subsets`, and their offsets."""
        n_genes = self.X.shape[1]
        try:
            subsets = np.asarray(subsets)
        except ValueError:
            raise InputError(
                "subsets of different sizes must be boolean masks; got ragged rows."
            ) from None
        if subsets.ndim != 2:
            raise InputError(f"subsets must be 2-D; got shape {subsets.shape}.")
        if subsets.dtype == bool:
            if subsets.shape[1] != n_genes:
                raise InputError(
                    f"subsets must have {n_genes} mask columns; got {subsets.shape[1]}."
                )
            genes = subsets.ravel().nonzero()[0]  # indices into the flattened mask
            offsets = genes.searchsorted(np.arange(len(subsets) + 1) * n_genes)
            genes %= n_genes
        else:
            genes = _check_gene_indices(subsets, n_genes)
            offsets = np.arange(len(subsets) + 1) * subsets.shape[1]
        if (offsets[1:] == offsets[:-1]).any():
            raise InputError("subsets must each have at least one gene; got 0.")
        return genes, offsets


def _check_gene_indices(subsets: NDArray[Any], n_genes: int) -> Ints:
    """Return `subsets` flattened, after checking that it holds column indices."""
    if subsets.shape[1] == n_genes > 2 and np.isin(subsets, [0, 1]).all():
        raise InputError(f"A subsets mask must have dtype bool; got {subsets.dtype}.")
    genes = subsets.ravel()
    if genes.size and (
        genes.dtype.kind not in "iu" or genes.min() < 0 or genes.max() >= n_genes
    ):
        raise InputError(
            f"subsets must be column indices from 0 to {n_genes - 1}; got {genes}."
        )
    return genes.astype(np.int64)


class EstimatorEvaluator(Evaluator):
    """Held-out predictions of any scikit-learn classifier, refitted for each fold.

    That is hundreds of times slower than `SVMEvaluator` or `KNNEvaluator`.
    """

    def __init__(
        self, X: ArrayLike, y: ArrayLike, classifier: Any, cv: Any = None
    ) -> None:
        super().__init__(X, y, cv)
        self.classifier = classifier

    def _predict_labels(self, genes: Ints, offsets: Ints, only_records: bool) -> Ints:
        y, folds = self.classes[self.labels], PredefinedSplit(self.folds)
        predictions = np.empty((len(offsets) - 1, len(y)), np.int64)
        for row, (start, end) in enumerate(pairwise(offsets)):
            X_subset = self.X[:, genes[start:end]]
            y_pred = cross_val_predict(self.classifier, X_subset, y, cv=folds)
            if not np.isin(y_pred, self.classes).all():
                name = type(self.classifier).__name__
                raise InputError(
                    f"evaluator must be a classifier that predicts labels; got {name}."
                )
            predictions[row] = np.searchsorted(self.classes, y_pred)
        return predictions
