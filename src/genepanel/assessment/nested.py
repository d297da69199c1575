"""Assess a method by outer and inner cross-validation, and a permutation test."""

from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn import config_context

from genepanel._utils import validation
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.limits import DEFAULT_SIZE
from genepanel._utils.messages import format_option
from genepanel._utils.metrics import compute_balanced_accuracy
from genepanel._utils.store import Result
from genepanel.assessment.cohort import Cohort, make_cohort
from genepanel.assessment.fitting import Trainer, start_runner
from genepanel.assessment.permutation import run_permutation_test
from genepanel.assessment.predictions import (
    Predictions,
    compute_accuracy_interval,
    compute_mean_auc,
    compute_stability,
    iter_splits,
)
from genepanel.evaluate.folds import assign_folds
from genepanel.selectors import RankedPanel
from genepanel.selectors.base import to_seed

N_FOLDS, INNER_FOLDS = 5, 5
BASELINE_RANKINGS = {"random panel": "random_panel", "top F-score": "top_f"}
SPLIT_STREAM, FIT_STREAM, INNER_STREAM = 0, 2, 3  # independent random streams


@dataclass(frozen=True, eq=False, repr=False)
class Assessment:
    """A method's performance on held-out samples. Accuracies are fractions.

    It describes the method, not one panel. The panel to publish is the one that the
    same method chooses from all the samples.

    Attributes
    ----------
    balanced_accuracy : float
        The mean recall of the classes. The chance level is 1 / n_classes.
    interval : (float, float)
        Its 95% confidence interval.
    accuracy, auc : float
        The fraction predicted correctly; the mean AUC of each class against the rest.
    recall : Series
        The fraction of each class that is predicted correctly.
    confusion : DataFrame
        Samples by true class (rows) and prediction (columns), averaged over repeats.
    calls, folds : DataFrame
        Each sample's held-out prediction, and its fold, in a column per repeat.
    predictions : Predictions
        The same as arrays, with the held-out ``scores`` by repeat, sample and class.
        Its ``sensitivity``, ``specificity`` and ``auc`` take a class index, and
        return a value with its 95% interval.
    p_value : float
        The probability of a score >= `observed_score` on permuted labels, or NaN.
    observed_score : float
        The balanced accuracy of the one cross-validation that the p-value tests.
    shuffled_scores : list of float
        The same, for each permutation of the labels.
    panels : list of list
        The genes selected in each fold. Empty if the estimator selects none.
    gene_frequency : Series
        The fraction of the folds that selected each gene, omitting zeros.
    stability : float
        Nogueira's index of the panels: 1 if all agree, 0 by chance. NaN without any.
    baselines : DataFrame
        Balanced and plain accuracy, on the same folds, of the majority class, and of
        random and top-F-score panels as large as the method's (five, if it has none).
    notes : list of str
        Adjustments that the data required, such as fewer folds.
    """

    balanced_accuracy: float
    interval: tuple[float, float]
    accuracy: float
    auc: float
    recall: pd.Series
    confusion: pd.DataFrame
    calls: pd.DataFrame
    folds: pd.DataFrame
    predictions: Predictions
    p_value: float
    observed_score: float
    shuffled_scores: list[float]
    panels: list[list[Any]]
    gene_frequency: pd.Series
    stability: float
    baselines: pd.DataFrame
    notes: list[str]

    def __repr__(self) -> str:
        lower_limit, upper_limit = self.interval
        lines = [
            f"Held-out balanced accuracy: {self.balanced_accuracy:.1%} "
            f"(95% interval {lower_limit:.1%} to {upper_limit:.1%})",
            f"Plain accuracy: {self.accuracy:.1%}",
            *(f"Recall of {name}: {value:.1%}" for name, value in self.recall.items()),
            *(
                f"Baseline, {name}: {score:.1%} balanced, {accuracy:.1%} plain"
                for name, score, accuracy in self.baselines.itertuples()
            ),
        ]
        if self.shuffled_scores:
            permutations_text = (
                f"{len(self.shuffled_scores)} permutations of the labels"
            )
            lines.append(f"p = {self.p_value:.2g}, from {permutations_text}")
        if self.panels:
            lines.append(f"Stability of the panel: {self.stability:.2f}")
        return "\n".join(lines + self.notes)


def assess(
    estimator: Any,
    X: ArrayLike | Cohort,
    y: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    random_state: int | None = 0,
    *,
    n_folds: int = N_FOLDS,
    n_repeats: int = 5,
    n_permutations: int = 99,
    baselines: bool = True,
    n_jobs: int | None = None,
    progress: bool = False,
    checkpoint: Any = None,
) -> Assessment:
    """Evaluate `estimator` by repeated cross-validation and a permutation test.

    Parameters
    ----------
    estimator : scikit-learn classifier
        Everything that learns from data belongs inside it, as in a ``Pipeline``.
        Genes selected beforehand on all the samples bias the result upwards.
    X : array-like of shape (n_samples, n_genes)
    y : array-like of shape (n_samples,)
    groups : array-like of shape (n_samples,), optional
        Samples of one patient or batch stay on one side of every split, the
        estimator's own outermost included. So do identical samples, always.
    random_state : int or None
        Seeds the folds, the permutations, and an unseeded estimator.
    n_folds, n_repeats : int
        Of the stratified cross-validation. A small class lowers the number of folds.
    n_permutations : int
        The maximum number, each a whole cross-validation. The test stops early
        once ten scores are >= the observed score. With 0 there is no p-value.
    baselines : bool
        Whether to score random and top-F-score panels too.
    n_jobs : int or None
        Workers, as in joblib. The result does not depend on it.
    progress : bool
        Whether to show progress bars, on a terminal or in a notebook.
    checkpoint : mapping, optional
        Stores each finished task's result, for reuse by a later call with the same
        estimator, data and seed.

    Examples
    --------
    >>> import genepanel as gp
    >>> colon = gp.load("colon")
    >>> result = gp.assess(gp.PanelSelector(n_genes=5), colon.X, colon.y)
    >>> result.p_value, result.interval[0] > 0.5
    (0.01, True)
    """
    cohort = X if isinstance(X, Cohort) else make_cohort(X, y, groups)
    validation.check_integer("n_folds", n_folds, 2)
    validation.check_integer("n_repeats", n_repeats, 1)
    validation.check_integer("n_permutations", n_permutations, 0)
    cohort.check_testable()
    trainer, seed = Trainer(estimator, cohort), to_seed(random_state)
    notes = _describe_folds(cohort, n_folds)
    if random_state is None:
        notes.append(f"To reproduce this, pass {format_option('random_state', seed)}.")
    n_folds = min(n_folds, int(cohort.count_groups_per_class().min()))
    labels, rng = cohort.labels, np.random.default_rng([seed, SPLIT_STREAM])
    folds = np.array([cohort.split(labels, n_folds, rng) for _ in range(n_repeats)])

    with start_runner(trainer, n_jobs, progress, checkpoint) as runner:
        run_fold = _run_fold_with_baselines if baselines else _run_fold
        results = runner.run_folds(run_fold, folds, [seed, FIT_STREAM], "Folds")
        observed_score, permuted_scores, p_value = run_permutation_test(
            runner, n_folds, n_permutations, seed
        )

    y_pred = _gather_field(results, "y_pred", folds)
    scores = _gather_field(results, "scores", folds)
    classes = cohort.classes
    confusion = np.zeros((len(classes), len(classes)))
    np.add.at(confusion, (labels, y_pred), 1)
    y_majority = np.full_like(folds, np.bincount(labels).argmax())
    baseline_scores = {"majority class": _compute_accuracies(labels, y_majority)}
    for name in BASELINE_RANKINGS if baselines else ():
        y_baseline = _gather_field(results, name, folds)
        baseline_scores[name] = _compute_accuracies(labels, y_baseline)
    panels = [list(cohort.genes[r["panel"]]) for r in results if r["panel"] is not None]
    gene_counts = Counter(gene for panel in panels for gene in panel)
    return Assessment(
        **_compute_accuracies(labels, y_pred),
        interval=compute_accuracy_interval(labels, cohort.groups, y_pred),
        auc=compute_mean_auc(labels, folds, scores),
        recall=pd.Series(confusion.diagonal() / confusion.sum(axis=1), classes),
        confusion=pd.DataFrame(confusion / n_repeats, classes, classes),
        calls=pd.DataFrame(classes[y_pred].T, cohort.samples),
        folds=pd.DataFrame(folds.T, cohort.samples),
        predictions=Predictions(labels, cohort.groups, folds, y_pred, scores),
        observed_score=observed_score,
        shuffled_scores=permuted_scores,
        p_value=p_value,
        panels=panels,
        gene_frequency=pd.Series(dict(gene_counts.most_common()), dtype=float)
        / len(results),
        stability=_compute_unforced_stability(trainer, panels),
        baselines=pd.DataFrame(baseline_scores).T,
        notes=notes,
    )


def _run_fold(trainer: Trainer, train: Ints, test: Ints, seed: int) -> Result:
    y_pred, scores, panel, _ = trainer.run_fold(train, test, seed)
    return {
        "y_pred": y_pred.tolist(),
        "scores": scores.astype(float).tolist(),
        "panel": None if panel is None else panel.tolist(),
    }


def _run_fold_with_baselines(
    trainer: Trainer, train: Ints, test: Ints, seed: int
) -> Result:
    """Return `_run_fold`'s result, with each baseline's predictions by its name."""
    result = _run_fold(trainer, train, test, seed)
    panel_size = len(result["panel"] or trainer.cohort.genes[:DEFAULT_SIZE])
    baseline_trainer = trainer.with_method(RankedPanel(panel_size))
    X_train, X_test = baseline_trainer.normalise_samples(
        train, test
    )  # one copy serves both
    with config_context(
        **baseline_trainer.config | {"skip_parameter_validation": True}
    ):
        for name, ranking in BASELINE_RANKINGS.items():
            model = baseline_trainer.method.set_params(
                ranking=ranking, random_state=seed
            )
            model.fit(X_train, trainer.cohort.labels[train])
            result[name] = model.predict(X_test).tolist()
    return result


def _gather_field(results: list[Result], key: str, folds: Ints) -> NDArray[Any]:
    """Return the field `key` of `results`, indexed by repeat and sample."""
    first_value = np.asarray(results[0][key])
    values = np.empty((*folds.shape, *first_value.shape[1:]), first_value.dtype)
    for (repeat, _, test), result in zip(iter_splits(folds), results, strict=True):
        values[repeat, test] = result[key]
    return values


def _describe_folds(cohort: Cohort, n_folds: int) -> list[str]:
    """Return notes on a reduced `n_folds` and on duplicate samples."""
    notes, group_counts = [], cohort.count_groups_per_class()
    if group_counts.min() < n_folds:
        unit_name = "groups" if cohort.is_grouped else "samples"
        notes.append(
            f"Using {group_counts.min()} folds, not {n_folds}, because class "
            f"{cohort.classes[group_counts.argmin()]} has only {group_counts.min()} "
            f"{unit_name}."
        )
    if duplicate_count := len(cohort.duplicate_ids) - len(set(cohort.duplicate_ids)):
        notes.append(f"Duplicate samples, kept in one fold: {duplicate_count}.")
    return notes


def _compute_accuracies(labels: Ints, y_pred: Ints) -> dict[str, Any]:
    """Return the balanced and plain accuracy of `y_pred`, averaged over repeats."""
    score = float(compute_balanced_accuracy(labels, y_pred).mean().round(12))
    return {"balanced_accuracy": score, "accuracy": float(np.mean(y_pred == labels))}


def _compute_unforced_stability(trainer: Trainer, panels: list[list[Any]]) -> float:
    """Return the stability index of `panels`, excluding the forced genes."""
    genes = trainer.cohort.genes if trainer.candidates is None else trainer.candidates
    forced_genes = set(trainer.include)
    panels = [[gene for gene in panel if gene not in forced_genes] for panel in panels]
    return compute_stability(panels, max(len(genes) - len(forced_genes), 1))


class ScoredFold(NamedTuple):
    """One outer fold, with scores that do not depend on its test samples."""

    repeat: int
    train: Ints
    test: Ints
    train_scores: Floats  # (n_train, n_classes); each from a model without that sample


def score_training_samples(
    estimator: Any, cohort: Cohort, folds: Ints, seed: int, **runner_options: Any
) -> list[ScoredFold]:
    """Return each of `folds` with out-of-fold scores for its training samples.

    A threshold, or a model on top of the genes' score, would be biased by in-sample
    scores, since the genes were selected on those samples.
    """
    with start_runner(Trainer(estimator, cohort), **runner_options) as runner:
        results = runner.run_folds(
            _score_out_of_fold, folds, [seed, INNER_STREAM], "Inner folds"
        )
    return [
        ScoredFold(*split, np.array(result["scores"]))
        for split, result in zip(iter_splits(folds), results, strict=True)
    ]


def _score_out_of_fold(trainer: Trainer, rows: Ints, _: Ints, seed: int) -> Result:
    cohort, rng = trainer.cohort, np.random.default_rng(seed)
    groups = None if cohort.fold_groups is None else cohort.fold_groups[rows]
    folds = assign_folds(cohort.labels[rows], groups, INNER_FOLDS, rng)
    scores = np.empty((len(rows), len(cohort.classes)))
    for _repeat, train, test in iter_splits(folds):
        scores[test] = trainer.run_fold(rows[train], rows[test], seed).scores
    return {"scores": scores.tolist()}
