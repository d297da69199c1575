"""The base class of every selector: validate the input, and predict from a panel."""

import secrets
from abc import abstractmethod
from collections.abc import Callable, Collection
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, clone
from sklearn.feature_selection import SelectorMixin
from sklearn.utils import Tags, check_array
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted, validate_data

from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats, Ints, take_rows_and_columns
from genepanel._utils.limits import MAX_SEARCH_SAMPLES, check_sample_count
from genepanel._utils.messages import InputError, format_names
from genepanel.preprocess import ALLOW_NAN_OPTIONS


def find_candidate_columns(
    genes: Any, include: Collection[str], candidates: Collection[str] | None
) -> tuple[Ints, Ints]:
    """Return the indices of the allowed `genes`, and of `include` among those.

    >>> find_candidate_columns(["A", "B", "C"], include=["C"], candidates=["A"])
    (array([0, 2]), array([1]))
    """
    if strings := [value for value in (include, candidates) if isinstance(value, str)]:
        raise InputError(f"include and candidates must be lists; got {strings[0]!r}.")
    names, forced_genes = pd.Index(genes, dtype=object), list(dict.fromkeys(include))
    columns = np.arange(len(names))
    if candidates is not None:
        columns = columns[names.isin(candidates) | names.isin(forced_genes)]
    if extras := [gene for gene in forced_genes if gene not in names]:
        raise InputError(f"include must be in X; X lacks: {format_names(extras)}.")
    if not columns.size:
        raise InputError("candidates must name an expressed gene of X; got none.")
    return columns, names[columns].get_indexer(pd.Index(forced_genes, dtype=object))


def clone_with_seed(estimator: Any, seed: int) -> Any:
    """Return a clone of `estimator` whose unseeded steps and splitters use `seed`."""
    model = clone(estimator)
    for parameter_name, value in model.get_params().items():
        is_splitter = hasattr(value, "split")
        if parameter_name.split("__")[-1] == "random_state" and value is None:
            model.set_params(**{parameter_name: seed})
        elif is_splitter and getattr(value, "random_state", 0) is None:
            value.random_state = seed  # `clone` copied the splitter
    return model


def _make_method_check(method: str) -> Callable[[Any], bool]:
    return lambda self: hasattr(self._build_classifier(), method)


def compute_class_means(X: Floats, y: NDArray[Any]) -> Floats:
    """Return the column means of `X` for each class of `y`, counting NaN as 0."""
    X = np.where(np.isnan(X), 0, X)
    return np.array([X[y == label].mean(axis=0) for label in np.unique(y)])


@dataclass(eq=False, repr=False, kw_only=True)
class PanelEstimator(SelectorMixin, ClassifierMixin, BaseEstimator):
    """A selector that also predicts, like scikit-learn's ``RFE``.

    Parameters
    ----------
    include : list of str
        Genes that the panel must contain. They count towards its size.
    candidates : list of str, optional
        The genes from which the rest is chosen; by default, all. Both parameters take
        names, since an earlier step of a pipeline can move a gene's column.

    Attributes
    ----------
    panel_ : ndarray of int
        The columns chosen, in the order in which `classifier_` takes them.
    classifier_ : estimator
        Imputation, scaling and the classifier, fitted on those columns.
    apparent_accuracy_ : float
        The panel's accuracy on the samples that chose it, which overstates that on new
        ones. It is the score that a search maximised, or else the training accuracy.
    apparent_predictions_ : ndarray of shape (n_samples,)
        The predictions from which `apparent_accuracy_` is computed.
    seed_ : int
        Pass it as `random_state` to repeat the fit.
    """

    include: Collection[str] = ()
    candidates: Collection[str] | None = None
    _is_search = False  # if True, `_select_genes` sets `apparent_predictions_`

    @property
    def is_constrained(self) -> bool:
        """Whether `include` or `candidates` is set."""
        return len(self.include) > 0 or self.candidates is not None

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Select the panel from `X` and `y`, and fit the classifier on it.

        Samples with the same value in `groups`, such as a patient, share an inner fold.
        """
        X = validation.convert_integer_columns(validation.to_pandas(X, samples_of=y))
        validate_data(self, X, y, skip_check_array=True)  # records the gene names
        values, labels = validation.check_labelled_data(X, y)
        if self._is_search:
            check_sample_count(type(self).__name__, len(values), MAX_SEARCH_SAMPLES)
        self.classes_, self.seed_ = np.unique(labels), to_seed(self.random_state)
        # Sort the genes by name, so that the panel is independent of column order.
        gene_order, X_sorted = np.arange(values.shape[1]), values
        forced_indices = gene_order[:0]
        if self.is_constrained and not hasattr(self, "feature_names_in_"):
            raise InputError("include and candidates require column names; X has none.")
        if hasattr(self, "feature_names_in_"):
            gene_order = validation.sort_name_indices(self.feature_names_in_)
            gene_order = gene_order[gene_order != validation.find_label_column(X, y)]
            if self.is_constrained:
                columns, forced_indices = find_candidate_columns(
                    self.feature_names_in_[gene_order], self.include, self.candidates
                )
                gene_order = gene_order[columns]
            if not np.array_equal(gene_order, np.arange(values.shape[1])):
                X_sorted = take_rows_and_columns(values, gene_order)
        X_sorted = np.ascontiguousarray(X_sorted)
        fit_arguments = X_sorted, labels, validation.encode_groups(X, groups)
        if len(forced_indices):
            indices = self._select_with_forced_genes(forced_indices, *fit_arguments)
        else:
            indices = self._select_genes(*fit_arguments)
        self.panel_ = gene_order[indices]
        panel = values[:, self.panel_]
        self.classifier_ = self._build_classifier().fit(panel, labels)
        self._class_means = compute_class_means(panel, labels)  # `Panel.of` checks them
        if len(forced_indices) or not self._is_search:
            self.apparent_predictions_ = self.classifier_.predict(panel)
        self.apparent_accuracy_ = float(np.mean(self.apparent_predictions_ == labels))
        return self

    def transform(self, X: ArrayLike) -> Any:
        """Return the panel's columns of `X`."""
        return super().transform(validation.convert_integer_columns(X))

    def get_feature_names_out(self, input_features: Any = None) -> NDArray[Any]:
        """Return the names of the panel's genes, in the order of their columns."""
        feature_names = validation.to_feature_names(input_features)
        return super().get_feature_names_out(feature_names)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """Predict the class of each row of `X`, which has all the training genes."""
        return self._apply_classifier("predict", X)

    @available_if(_make_method_check("predict_proba"))
    def predict_proba(self, X: ArrayLike) -> Floats:
        """Return the probability of each of `classes_` for each row of `X`."""
        return self._apply_classifier("predict_proba", X)

    @available_if(_make_method_check("decision_function"))
    def decision_function(self, X: ArrayLike) -> Floats:
        """Return the SVM's decision values for `X`, as scikit-learn's ``SVC`` does."""
        return self._apply_classifier("decision_function", X)

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: Any = None) -> float:
        """Return the accuracy of `predict` on `X`, with `y` aligned as in `fit`."""
        return super().score(X, validation.check_labels(X, y), sample_weight)

    def _apply_classifier(self, method: str, X: ArrayLike) -> NDArray[Any]:
        """Call `method` of `classifier_` on the panel's columns of `X`."""
        check_is_fitted(self, "classifier_")
        X = validation.convert_integer_columns(validation.to_pandas(X))
        values = check_array(validation.to_float_array(X), **ALLOW_NAN_OPTIONS)
        validate_data(self, X, reset=False, skip_check_array=True)
        return getattr(self.classifier_, method)(values[:, self.panel_])

    @abstractmethod
    def _select_genes(self, X: Floats, y: NDArray[Any], groups: Ints | None) -> Ints:
        """Return the panel's column indices in `X`, which may contain NaN."""

    def _select_with_forced_genes(
        self, forced: Ints, X: Floats, y: NDArray[Any], groups: Ints | None
    ) -> Ints:
        """Return the `forced` columns, followed by those selected from the rest."""
        free_columns = np.delete(np.arange(X.shape[1]), forced)
        size_parameter = "n_genes" if hasattr(self, "n_genes") else "max_genes"
        panel_size = getattr(self, size_parameter)  # None if the method chooses it
        if panel_size is not None:
            panel_size = min(panel_size - len(forced), len(free_columns))
        if not len(free_columns) or (panel_size is not None and panel_size < 1):
            self._record_no_search()
            return forced
        selector = clone(self).set_params(include=(), candidates=None)
        selector.set_params(random_state=self.seed_, **{size_parameter: panel_size})
        selector.fit(X[:, free_columns], y, groups)
        # Copy the search's attributes; `fit` then overwrites those of the whole panel.
        for name, value in vars(selector).items():
            if name.endswith("_") and name != "n_features_in_":
                setattr(self, name, value)
        return np.r_[forced, free_columns[selector.panel_]]

    def _record_no_search(self) -> None:
        """Set the search's fitted attributes for a panel of forced genes only."""

    @abstractmethod
    def _build_classifier(self) -> Any:
        """Return an unfitted model for the panel's columns."""

    def _get_support_mask(self) -> Bools:
        check_is_fitted(self, "classifier_")
        return np.isin(np.arange(self.n_features_in_), self.panel_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


def to_seed(random_state: Any) -> int:
    """Convert `random_state` to an integer seed; for None, draw a random one."""
    if random_state is None:
        return secrets.randbits(32)
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    validation.check_integer("random_state", random_state, 0)
    return int(random_state)
