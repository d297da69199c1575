"""Fit an estimator on cross-validation folds, in parallel."""

from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import batched
from typing import Any, NamedTuple

import joblib
import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn import config_context, get_config
from sklearn.base import clone
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils.validation import has_fit_parameter
from tqdm import tqdm

from genepanel._utils.arrays import Floats, Ints, take_rows_and_columns
from genepanel._utils.messages import InputError, format_names
from genepanel._utils.parallel import (
    Task,
    Workers,
    create_progress_bar,
    run_tasks,
    start_workers,
)
from genepanel._utils.store import Result, to_canonical_json
from genepanel.assessment.cohort import Cohort
from genepanel.assessment.predictions import iter_splits
from genepanel.evaluate.folds import make_group_splits
from genepanel.preprocess import LogCPM
from genepanel.selectors import PanelSelector
from genepanel.selectors.base import (
    PanelEstimator,
    clone_with_seed,
    find_candidate_columns,
)

SKLEARN_DEFAULT_FOLDS = 5
MAX_FOLD_MEMORY_BYTES = 2**29  # total for the concurrent folds' copies of the data


def find_selected_columns(model: Any, genes: pd.Index) -> Ints | None:
    """Return the indices in `genes` that the last selector of `model` retains.

    Return None if `model` has no selector, or selects derived features, as after PCA.
    """
    steps = list_steps(model)
    while steps and not hasattr(steps[-1], "get_support"):
        steps.pop()
    columns = trace_columns(steps, genes) if steps else None
    return None if columns is None else pd.unique(columns)


def trace_columns(steps: list[Any], genes: pd.Index) -> Ints | None:
    """Return the index in `genes` of each output of `steps`; None if any is derived."""
    columns = np.arange(len(genes))
    for step in steps:
        if getattr(step, "n_features_in_", len(columns)) != len(columns):
            return None
        if hasattr(step, "get_support"):
            columns = columns[step.get_support()]
        elif hasattr(step, "get_feature_names_out"):
            input_indices = _find_input_columns(step, genes[columns])
            if (input_indices < 0).any():
                return None
            columns = columns[input_indices]
    return columns


def list_steps(model: Any) -> list[Any]:
    """Return the flattened pipeline steps of `model`, or of its `best_estimator_`."""
    model = getattr(model, "best_estimator_", model)
    if isinstance(model, Pipeline):
        return [substep for _, step in model.steps for substep in list_steps(step)]
    return [model]


def _find_input_columns(transformer: Any, genes: pd.Index) -> Ints:
    """Return the index in `genes` of each output of `transformer`; -1 if derived."""
    input_names = getattr(transformer, "feature_names_in_", genes.astype(str))
    output_names = transformer.get_feature_names_out(input_names)
    adds_prefixes = (
        isinstance(transformer, ColumnTransformer)
        and transformer.verbose_feature_names_out
    )
    if adds_prefixes:
        output_names = [name.split("__", 1)[-1] for name in output_names]
    return pd.Index(input_names).get_indexer(output_names)


class FoldResult(NamedTuple):
    """A fitted model, with its panel and its predictions for one test fold."""

    y_pred: Ints
    scores: Floats  # (n_test, n_classes); higher is more likely
    panel: Ints | None  # the cohort's columns; None if the estimator selects no genes
    model: Any  # fitted


class Trainer:
    """Fit clones of `estimator` on row subsets of `cohort`."""

    def __init__(self, estimator: Any, cohort: Cohort) -> None:
        if not hasattr(estimator, "predict"):
            raise InputError(
                "estimator must be a classifier with a predict method; "
                f"got {type(estimator).__name__}."
            )
        self.estimator, self.cohort = estimator, cohort
        steps = list(estimator) if isinstance(estimator, Pipeline) else [estimator]
        self.method = steps.pop()
        # A subclass may transform differently, so it is treated as any other step.
        self.has_log_cpm = bool(steps) and type(steps[0]) is LogCPM
        # A `PanelEstimator` needs names only for their order; arrays are much faster.
        has_other_steps = len(steps) > int(self.has_log_cpm)
        self.is_native = isinstance(self.method, PanelEstimator) and not has_other_steps
        self.is_panel_selector = self.is_native and type(self.method) is PanelSelector
        self.columns, self._template = np.arange(len(cohort.genes)), estimator
        self.include: Collection[str] = ()
        self.candidates: pd.Index | None = None  # with the genes of `include`
        # Workers get the caller's configuration; groups are routed by `_route_groups`.
        self.config = get_config() | {"enable_metadata_routing": False}
        if self.is_native:
            self.columns, self.include = cohort.columns_by_name, self.method.include
            self.config["transform_output"] = "default"
        if self.is_native and self.method.candidates is not None:
            genes = cohort.genes.astype(object)[self.columns]
            candidate_indices, _ = find_candidate_columns(
                genes, self.include, self.method.candidates
            )
            self.candidates = genes[candidate_indices]
            if estimator is self.method and not len(self.include):
                # Dropping the other columns once avoids a name lookup in every fit.
                self.columns = self.columns[candidate_indices]
                self._template = clone(estimator).set_params(candidates=None)
                self.method = self._template

    def with_method(self, selector: PanelEstimator) -> Trainer:
        """Return a trainer of `selector`, with the same LogCPM and candidates."""
        selector.set_params(candidates=self.candidates)
        if self.has_log_cpm:
            return Trainer(make_pipeline(self._clone_log_cpm(), selector), self.cohort)
        return Trainer(selector, self.cohort)

    def _clone_log_cpm(self) -> LogCPM:
        return LogCPM(self.estimator[0].keep).set_output(transform="default")

    def take_samples(self, rows: Ints) -> Any:
        """Return `rows` of the cohort, as the estimator's input type."""
        cohort = self.cohort
        if self.is_native and self.method.is_constrained:  # needs gene names
            values = take_rows_and_columns(cohort.values, self.columns, rows)
            gene_names = cohort.genes.astype(object)[self.columns]  # faster to validate
            return pd.DataFrame(values, columns=gene_names, copy=False)
        if self.is_native or isinstance(cohort.genes, pd.RangeIndex):
            return take_rows_and_columns(cohort.values, self.columns, rows)
        return pd.DataFrame(cohort.values[rows], columns=cohort.genes, copy=False)

    def normalise_samples(self, train: Ints, *other_rows: Ints) -> list[Any]:
        """Return `train` and `other_rows` after any `LogCPM`, fitted on `train`."""
        sample_tables = [self.take_samples(rows) for rows in (train, *other_rows)]
        if not self.has_log_cpm:
            return sample_tables
        log_cpm = self._clone_log_cpm().fit(sample_tables[0], self.cohort.labels[train])
        return [log_cpm.transform(table) for table in sample_tables]

    def predict_fold(self, labels: Ints, train: Ints, test: Ints, seed: int) -> Ints:
        """Return the predictions for `test`, from a fit to `labels[train]`."""
        with config_context(**self.config):
            model = self._fit_clone(labels, train, seed)
            return self._predict_labels(model, self.take_samples(test))

    def run_fold(self, train: Ints, test: Ints, seed: int) -> FoldResult:
        """Fit on the rows `train`, and return the `FoldResult` for the rows `test`."""
        with config_context(**self.config):
            model = self._fit_clone(self.cohort.labels, train, seed)
            X_test = self.take_samples(test)
            y_pred = self._predict_labels(model, X_test)
            n_classes = len(self.cohort.classes)
            scores = _compute_class_scores(model, X_test, y_pred, n_classes)
        panel = find_selected_columns(model, self.cohort.genes[self.columns])
        columns = None if panel is None else self.columns[panel]
        return FoldResult(y_pred, scores, columns, model)

    def _fit_clone(self, labels: Ints, train: Ints, seed: int) -> Any:
        model = clone_with_seed(self._template, seed)
        # An SVM then scores classes and not pairs, and predicts the same.
        shape_parameters = [
            p for p in model.get_params() if p.endswith("decision_function_shape")
        ]
        model.set_params(**dict.fromkeys(shape_parameters, "ovr"))
        y = self.cohort.classes[labels[train]]
        fit_params = {}
        if (groups := self.cohort.fold_groups) is not None:
            fit_params = _route_groups(model, y, groups[train], seed)
        return model.fit(self.take_samples(train), y, **fit_params)

    def _predict_labels(self, model: Any, X: Any) -> Ints:
        predicted_labels = model.predict(X)
        y_pred = pd.Index(self.cohort.classes).get_indexer(predicted_labels)
        if (y_pred < 0).any():
            raise InputError(
                "estimator must be a classifier that predicts the labels of y; "
                f"{type(model).__name__}.predict returned "
                f"{format_names(np.asarray(predicted_labels)[y_pred < 0])}."
            )
        return y_pred


def _compute_class_scores(model: Any, X: Any, y_pred: Ints, n_classes: int) -> Floats:
    """Return the class scores of `model` on `X`, or one-hot `y_pred` as fallback."""
    for method in "predict_proba", "decision_function":
        if hasattr(model, method):
            scores = np.asarray(getattr(model, method)(X))
            if scores.ndim == 1:  # of the second class against the first
                scores = np.column_stack([-scores, scores])
            if scores.shape[1] == n_classes:
                return scores
    return np.eye(n_classes)[y_pred]


def _route_groups(
    model: Any, y: NDArray[Any], groups: Ints, seed: int
) -> dict[str, Any]:
    """Make the inner folds of `model` split by `groups`; return `fit` keywords."""
    if isinstance(model, Pipeline):
        return {
            f"{name}__{key}": value
            for name, step in model.steps
            for key, value in _route_groups(step, y, groups, seed).items()
        }
    if not isinstance(model, PanelEstimator) and hasattr(model, "cv"):
        cv = make_group_splits(model.cv or SKLEARN_DEFAULT_FOLDS, y, groups, seed)
        model.set_params(cv=cv)
    elif has_fit_parameter(model, "groups"):
        return {"groups": groups}
    return {}


class FoldRunner:
    """Run fold tasks of `trainer` on `workers`, with an optional `checkpoint`."""

    def __init__(
        self, trainer: Trainer, workers: Workers, checkpoint: Any, progress: bool
    ) -> None:
        self.trainer, self.workers, self.progress = trainer, workers, progress
        self._trainer_reference = workers.broadcast(trainer)
        self._store, self._input_hash = {}, None
        if checkpoint is not None:
            # The wrapper is for an estimator that contains a lambda.
            estimator = joblib.wrap_non_picklable_objects(clone(trainer.estimator))
            self._input_hash = joblib.hash([estimator, trainer.cohort.fingerprint])
            self._store = checkpoint

    def run_batch(
        self,
        function: Callable[..., Result],
        task_args: Iterable[tuple[Any, ...]],
        progress_bar: tqdm,
        precomputed: tuple[Any, ...] = (),
    ) -> list[Result]:
        """Return ``function(trainer, *precomputed, *arguments)`` for each tuple.

        `precomputed` must depend only on the trainer: it is not in the cache key.
        """
        tasks = [
            Task(
                to_canonical_json([self._input_hash, function.__name__, arguments]),
                function,
                (self._trainer_reference, *precomputed, *arguments),
                self._store,
            )
            for arguments in task_args
        ]
        return run_tasks(tasks, self.workers, progress_bar)

    def run_folds(
        self, function: Callable[..., Result], folds: Ints, seed: list[int], title: str
    ) -> list[Result]:
        """Return ``function(trainer, train, test, fold_seed)`` for each fold.

        Each call copies its training samples. Threads therefore take a large cohort's
        folds in batches, so that the memory does not grow with the number of cores.
        """
        splits = [(train, test) for _, train, test in iter_splits(folds)]
        seeds = np.random.default_rng(seed).integers(2**31, size=len(splits)).tolist()
        task_args = [(*split, s) for split, s in zip(splits, seeds, strict=True)]
        batch_size = max(MAX_FOLD_MEMORY_BYTES // self.trainer.cohort.values.nbytes, 1)
        if not self.workers.are_threads or batch_size >= self.workers.count:
            batch_size = len(task_args)
        with create_progress_bar(title, len(task_args), self.progress) as progress_bar:
            return [
                result
                for batch in batched(task_args, batch_size, strict=False)
                for result in self.run_batch(function, batch, progress_bar)
            ]


@contextmanager
def start_runner(
    trainer: Trainer,
    n_jobs: int | None = None,
    progress: bool = False,
    checkpoint: Any = None,
) -> Iterator[FoldRunner]:
    """Yield a `FoldRunner` of `trainer`, with threads if it releases the GIL."""
    with start_workers(n_jobs, threads=trainer.is_panel_selector) as workers:
        yield FoldRunner(trainer, workers, checkpoint, progress)
