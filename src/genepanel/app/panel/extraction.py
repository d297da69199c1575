"""Convert a fitted estimator and its training samples to the fields of a panel."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.svm import SVC
from sklearn.utils.validation import check_is_fitted

from genepanel._classifiers import KNNModel, Model, SVMModel
from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError, format_names
from genepanel.app.normalisation.normalisers import Measurement, TrainingCounts
from genepanel.app.normalisation.value_types import infer_floor, to_logs
from genepanel.app.panel import drift
from genepanel.app.panel.record import FORMAT, VERSION
from genepanel.app.panel.sample_hashes import hash_samples
from genepanel.app.reading.gene_index import GeneIndex, stringify_columns
from genepanel.preprocess import LogCPM, Standardiser, compute_mean_and_std
from genepanel.selectors.base import PanelEstimator, compute_class_means
from genepanel.selectors.panel import Discriminant

MEAN_TOLERANCE = 1e-3  # in standard deviations; allows for a table saved as text


def extract_fields(
    estimator: Any, X: Any, y: Any, measurement: Measurement | None = None
) -> dict[str, Any]:
    """Return the panel fields of `estimator`, fitted on `X` after `measurement`."""
    y, X = validation.check_labels(X, y), stringify_columns(X)
    log_cpm, selector = _split_pipeline(estimator)
    check_is_fitted(selector, "classifier_")
    labels = _encode_labels(y, selector.classes_)
    if measurement is not None:
        values = _take_training_columns(selector, measurement.transform(X)[0])
    else:
        values = X = _take_training_columns(log_cpm or selector, X)
    if log_cpm is not None:  # Its output can be of any type, under `set_config`.
        has_names = hasattr(log_cpm, "feature_names_in_")
        X_cpm = np.asarray(log_cpm.transform(X if has_names else X.to_numpy()))
        values = pd.DataFrame(X_cpm, X.index, X.columns[log_cpm.support_], copy=False)

    model = _convert_classifier(selector.classifier_)
    genes = list(values.columns[selector.panel_])
    _check_training_data(selector, values[genes].to_numpy(float), labels)
    recorded_genes = list(dict.fromkeys(genes + drift.choose_scale_genes(values)))
    values = values[recorded_genes].astype(float)
    floor = infer_floor(values[genes].to_numpy(), values.to_numpy())
    log_values = pd.DataFrame(to_logs(values[genes].to_numpy(), floor))
    return {
        "format": FORMAT,
        "version": VERSION,
        "method": type(selector).__name__,
        "classes": selector.classes_.tolist(),
        "genes": genes,
        "model": model,
        "moments": drift.ClassMoments.fit(log_values, labels),
        "floor": floor,
        "scale": drift.TrainingScale.fit(values, labels),
        "training": hash_samples(X, recorded_genes, genes),
        "repeated_names": GeneIndex(X).find_preceding_columns(genes),
        "counts": TrainingCounts.fit(X) if log_cpm else None,
        "measurement": measurement,
    }


def _split_pipeline(estimator: Any) -> tuple[LogCPM | None, PanelEstimator]:
    *steps, selector = estimator if isinstance(estimator, Pipeline) else [estimator]
    has_supported_steps = list(map(type, steps)) in ([], [LogCPM])
    if not (has_supported_steps and isinstance(selector, PanelEstimator)):
        raise InputError(
            "model must be a genepanel selector, alone or after LogCPM; got "
            f"{[type(step).__name__ for step in (*steps, selector)]}."
        )
    for name in "predict", "predict_proba":
        defining_class = next(
            cls for cls in type(selector).__mro__ if name in vars(cls)
        )
        if defining_class is not PanelEstimator:
            raise InputError(
                f"model must use PanelEstimator.{name} to be saved as a panel; "
                f"{defining_class.__name__} overrides {name}."
            )
    return (steps[0] if steps else None), selector


def _encode_labels(y: Any, classes: Any) -> Ints:
    """Return the index in `classes` of each label in `y`; every class must occur."""
    y = np.asarray(y, object).ravel()
    labels = pd.Index(classes, dtype=object).get_indexer(y)
    if set(labels) != set(range(len(classes))):
        raise InputError(
            f"y must have the classes that the model was fitted on, {classes.tolist()}"
            f"; got {pd.unique(y)[:12].tolist()}."
        )
    return labels


def _take_training_columns(step: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Return the columns of `X` that `step` was fitted on, in training order."""
    if not hasattr(step, "feature_names_in_"):
        if X.shape[1] != step.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]:,} genes, but the model was fitted on "
                f"{step.n_features_in_:,} genes. Pass the training table."
            )
        return X
    feature_names = pd.Index(step.feature_names_in_, dtype=object)
    if len(missing_genes := feature_names.difference(X.columns, sort=False)):
        raise InputError(
            "X must have every training gene; got no column for "
            f"{format_names(missing_genes)}. Pass the training table."
        )
    return X if X.columns.equals(feature_names) else X[feature_names]


def _convert_classifier(classifier: Any) -> Model:
    """Convert `classifier` to a `Model`; raise InputError if it is unsupported.

    Types must match exactly, since a subclass can predict differently.
    """
    if type(classifier) is Discriminant:
        return classifier.model_
    steps = list(classifier) if type(classifier) is Pipeline else [classifier]
    if len(steps) == 2 and type(steps[0]) is Standardiser:
        scaler, clf = steps
        mean = scaler.mean_.tolist()
        std = scaler.std_.tolist() if scaler.scale else None
        # Class weights are already in an SVC's coefficients.
        if type(clf) is SVC and clf.kernel == "linear" and not clf.break_ties:
            # A pair's first class is positive in SVC too, unless there is one pair.
            sign = -1 if len(clf.classes_) == 2 else 1
            coef, intercept = sign * clf.coef_, sign * clf.intercept_
            return SVMModel(mean, std, coef.tolist(), intercept.tolist())
        if _is_default_knn(clf):
            # The order of the estimator's own copy decides ties between neighbours.
            samples, labels = clf._fit_X.tolist(), clf._y.tolist()
            return KNNModel(int(clf.n_neighbors), mean, std, samples, labels)
    raise InputError(
        "model.classifier_ must be PanelSelector's discriminant, SVC(kernel='linear') "
        "without break_ties, or KNeighborsClassifier with only n_neighbors set; got "
        f"{steps[1:] or steps}. Save any other estimator with joblib.dump."
    )


def _is_default_knn(classifier: Any) -> bool:
    """Return whether `classifier` is a kNN with default metric and tie-breaking."""
    if type(classifier) is not KNeighborsClassifier:
        return False
    default_knn = KNeighborsClassifier(classifier.n_neighbors, n_jobs=classifier.n_jobs)
    return any(
        classifier.get_params() == default_knn.get_params() | {"metric": metric}
        for metric in ("minkowski", "euclidean")
    )


def _check_training_data(selector: PanelEstimator, X: Floats, labels: Ints) -> None:
    """Raise InputError if the class means of `X` differ from those of `selector`."""
    class_means, (_, std) = compute_class_means(X, labels), compute_mean_and_std(X)
    tolerance = MEAN_TOLERANCE * std + 1e-6 * np.abs(class_means)  # std can be 0
    if (
        (mean_differences := np.abs(class_means - selector._class_means)) > tolerance
    ).any():
        raise InputError(
            "X and y must be the training data, with unnamed columns in the same "
            f"order; got class means that differ by up to {mean_differences.max():.3g}."
        )
