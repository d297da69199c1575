"""Statistics of held-out predictions: AUC, intervals, paired tests and stability."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import betaincinv, stdtr, stdtrit

from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.metrics import compute_balanced_accuracy, compute_sample_weights

TAIL_AREA = 0.025  # on each side of a 95% interval
Z_95 = 1.96
EPSILON = 1e-9


def compute_accuracy_interval(
    labels: Ints, groups: Ints, y_pred: Ints, is_fixed_model: bool = False
) -> tuple[float, float]:
    """Return a 95% confidence interval for the balanced accuracy of `y_pred`.

    Clopper and Pearson's interval covers the sampling error of the test set. The
    final model is not one of the folds' models, so the between-model variance of each
    sample's outcome is added.
    """
    score = float(compute_balanced_accuracy(labels, y_pred).mean().round(12))
    weights = compute_sample_weights(labels)
    # A group counts once per class, and repeats do not increase the sample size.
    group_and_class = groups * (labels.max() + 1) + labels
    n_effective = 1 / np.square(np.bincount(group_and_class, weights)).sum()
    lower_limit, upper_limit = map(
        float, _compute_binomial_limits(n_effective * score, n_effective)
    )

    if is_fixed_model:
        model_variance = 0.0
    elif len(y_pred) > 1:
        model_variance = np.sum(weights * np.var(y_pred == labels, axis=0, ddof=1))
    else:  # not estimable from one repeat, so use its upper bound
        model_variance = score * (1 - score)
    model_margin = Z_95 * math.sqrt(model_variance / n_effective)
    lower_margin = math.hypot(score - lower_limit, model_margin)
    upper_margin = math.hypot(upper_limit - score, model_margin)
    return max(score - lower_margin, 0.0), min(score + upper_margin, 1.0)


def compute_fixed_model_interval(
    correct_counts: Floats, class_sizes: Floats
) -> tuple[float, float]:
    """Return a 95% interval for the mean of `correct_counts` / `class_sizes`.

    Each recall gets Clopper and Pearson's interval. The classes are independent, so the
    margins on each side add as standard errors do.

    >>> counts, sizes = np.array([40, 495]), np.array([50, 500])
    >>> np.round(compute_fixed_model_interval(counts, sizes), 3).tolist()
    [0.826, 0.945]
    """
    recalls = correct_counts / class_sizes
    lower_limit, upper_limit = _compute_binomial_limits(correct_counts, class_sizes)
    margins = np.linalg.norm(
        [recalls - lower_limit, upper_limit - recalls], axis=1
    ) / len(recalls)
    return float(recalls.mean() - margins[0]), float(recalls.mean() + margins[1])


def _compute_binomial_limits(successes: Any, trials: Any) -> tuple[Floats, Floats]:
    """Return 95% Clopper-Pearson limits; `successes` and `trials` may be floats."""
    n_failures = trials - successes
    lower_limit = np.where(
        successes > 0, betaincinv(successes, n_failures + 1, TAIL_AREA), 0
    )
    upper_limit = np.where(
        n_failures > 0, betaincinv(successes + 1, n_failures, 1 - TAIL_AREA), 1
    )
    return lower_limit, upper_limit


def compute_mean_auc(labels: Ints, folds: Ints, scores: Floats) -> float:
    """Return the one-versus-rest AUC of `scores`, averaged over the classes.

    Only samples scored by the same model are compared. NaN if there are none.
    `folds` and `scores` have a row for each repeat.
    """
    class_aucs = []
    for label in range(scores.shape[-1]):
        n_concordant, n_pairs = _count_pairs(labels, folds, scores, label)
        class_aucs.append(
            n_concordant.sum() / n_pairs.sum() if n_pairs.any() else math.nan
        )
    return float(np.mean(class_aucs))


def _count_pairs(
    labels: Ints, folds: Ints, scores: Floats, label: int
) -> tuple[Floats, Floats]:
    """Return the concordant and total pair counts per sample, for class `label`.

    A pair is a sample in class `label` and one outside it, from the same fold. A tie
    counts 0.5, as in Mann and Whitney's U. Both results have the shape of `folds`.
    """
    is_in_class, scores = labels == label, scores[..., label]
    n_concordant, n_pairs = np.zeros((2, *folds.shape))
    for repeat, _, test in iter_splits(folds):
        positive_rows, negative_rows = test[is_in_class[test]], test[~is_in_class[test]]
        for rows, other_rows, sign in (
            (positive_rows, negative_rows, 1),
            (negative_rows, positive_rows, -1),
        ):
            row_scores = sign * scores[repeat, rows]
            other_scores = np.sort(sign * scores[repeat, other_rows])
            n_below = np.searchsorted(other_scores, row_scores, "left")
            n_not_above = np.searchsorted(other_scores, row_scores, "right")
            n_concordant[repeat, rows] = (n_below + n_not_above) / 2
            n_pairs[repeat, rows] = len(other_rows)
    return n_concordant, n_pairs


def iter_splits(folds: Ints) -> Iterator[tuple[int, Ints, Ints]]:
    """Yield the repeat, training indices and test indices of each fold.

    `folds` has shape (n_repeats, n_samples), or (n_samples,) for one repeat.
    """
    for repeat, repeat_folds in enumerate(np.atleast_2d(folds)):
        for fold in np.unique(repeat_folds):
            yield (
                repeat,
                np.flatnonzero(repeat_folds != fold),
                np.flatnonzero(repeat_folds == fold),
            )


def compute_stability(panels: list[list[Any]], n_genes: int) -> float:
    """Return Nogueira's stability index of `panels`: 1 if identical, 0 by chance.

    >>> round(compute_stability([["a", "b"], ["a", "c"], ["a", "d"]], n_genes=10), 3)
    0.375
    """
    n_panels = len(panels)
    if n_panels == 0:
        return math.nan
    selection_counts = Counter(gene for panel in panels for gene in panel)
    frequencies = np.array(list(selection_counts.values())) / n_panels
    mean_size = float(frequencies.sum())
    variance_sum = float(np.sum(frequencies * (1 - frequencies)))
    variance = variance_sum * n_panels / (n_panels - 1)
    null_variance = mean_size * (1 - mean_size / n_genes)
    return 1 - variance / null_variance if null_variance > 1e-12 else 1.0


class Estimate(NamedTuple):
    """A point estimate with its 95% confidence interval."""

    value: float
    low: float
    high: float


NAN_ESTIMATE = Estimate(math.nan, math.nan, math.nan)


@dataclass(frozen=True, eq=False)
class Predictions:
    """Held-out predictions and scores, with their diagnostic accuracy metrics.

    Every interval counts a group as one sample, whatever the number of repeats. It is
    widened by the variance of the outcomes between repeats, since the final model is
    not one of the folds' models.
    """

    labels: Ints
    groups: Ints
    folds: Ints  # (n_repeats, n_samples)
    y_pred: Ints  # (n_repeats, n_samples)
    scores: Floats  # (n_repeats, n_samples, n_classes); higher is more likely
    is_fixed_model: bool = False  # if so, there is one repeat and no model variance

    @property
    def n_classes(self) -> int:
        return self.scores.shape[-1]

    def sensitivity(self, label: int) -> Estimate:
        """Return the true positive rate, with class index `label` as positive."""
        return self._estimate_proportion(self.y_pred == label, self.labels == label)

    def specificity(self, label: int) -> Estimate:
        """Return the true negative rate, with class index `label` as positive."""
        return self._estimate_proportion(self.y_pred != label, self.labels != label)

    def auc(self, label: int) -> Estimate:
        """Return the one-versus-rest AUC of class `label`, from within-fold pairs."""
        n_concordant, n_pairs = _count_pairs(
            self.labels, self.folds, self.scores, label
        )
        if not n_pairs.any():
            return NAN_ESTIMATE
        auc_value = float(n_concordant.sum() / n_pairs.sum())
        class_masks = [self.labels == label, self.labels != label]
        effective_sizes = [
            compute_effective_size(self.groups[mask]) for mask in class_masks
        ]
        if self.is_fixed_model:
            model_variance = 0.0
        elif len(self.folds) > 1:
            aucs = np.where(
                n_pairs > 0, n_concordant / np.maximum(n_pairs, 1), auc_value
            )
            sample_variances = aucs.var(axis=0, ddof=1)
            model_variance = sum(
                sample_variances[mask].mean() / size
                for mask, size in zip(class_masks, effective_sizes, strict=True)
            )
        else:  # not estimable from one repeat, so use the sampling variance
            model_variance = _compute_auc_variance(auc_value, *effective_sizes)
        model_margin = Z_95 * math.sqrt(model_variance)
        lower_limit = auc_value - math.hypot(
            _compute_lower_margin(auc_value, *effective_sizes), model_margin
        )
        upper_limit = auc_value + math.hypot(
            _compute_lower_margin(1 - auc_value, *effective_sizes), model_margin
        )
        return Estimate(auc_value, max(lower_limit, 0.0), min(upper_limit, 1.0))

    def mean_auc(self) -> Estimate:
        """Return the mean AUC of the classes, assuming fully correlated errors."""
        estimates = [self.auc(label) for label in np.unique(self.labels)]
        return Estimate(*np.mean(estimates, axis=0).tolist())

    def _estimate_proportion(self, is_correct: Bools, mask: Bools) -> Estimate:
        if not mask.any():
            return NAN_ESTIMATE
        outcomes = is_correct[:, mask].astype(int)
        true_outcomes = np.ones(mask.sum(), int)
        lower_limit, upper_limit = compute_accuracy_interval(
            true_outcomes, self.groups[mask], outcomes, self.is_fixed_model
        )
        return Estimate(float(outcomes.mean()), float(lower_limit), float(upper_limit))


def compute_predictive_values(
    sensitivity: Estimate, specificity: Estimate, prevalence: float
) -> tuple[Estimate, Estimate]:
    """Return the positive and negative predictive values at `prevalence`.

    Each confidence limit combines the limits of both inputs, which is conservative.

    >>> rate = Estimate(0.9, 0.8, 1.0)
    >>> round(compute_predictive_values(rate, rate, 0.1)[0].value, 3)
    0.5
    """
    p_true_positive = prevalence * np.array(sensitivity)
    p_true_negative = (1 - prevalence) * np.array(specificity)
    p_false_negative = prevalence - p_true_positive
    p_false_positive = 1 - prevalence - p_true_negative
    with np.errstate(invalid="ignore"):  # NaN for a class that is never predicted
        ppv = p_true_positive / (p_true_positive + p_false_positive)
        npv = p_true_negative / (p_true_negative + p_false_negative)
    return Estimate(*ppv.tolist()), Estimate(*npv.tolist())


def compute_effective_size(groups: Ints) -> float:
    """Return the effective sample size, assuming full correlation within `groups`.

    >>> compute_effective_size(np.array([0, 0, 1, 1, 2, 2]))
    3.0
    """
    return float(len(groups) ** 2 / np.square(np.bincount(groups)).sum())


def _compute_auc_variance(area: float, n_positive: float, n_negative: float) -> float:
    """Return the Hanley-McNeil variance of the AUC `area`, with averaged sizes."""
    n_other_samples = (n_positive + n_negative) / 2 - 1
    covariance_term = n_other_samples * ((1 - area) / (2 - area) + area / (1 + area))
    return area * (1 - area) * (1 + covariance_term) / (n_positive * n_negative)


def _compute_lower_margin(area: float, n_positive: float, n_negative: float) -> float:
    """Return the distance from the AUC `area` to its lower 95% confidence limit.

    As in Wilson's interval, the variance is taken at the limit. So a perfect ranking
    of a few samples does not get a margin of zero.
    """
    from scipy.optimize import brentq  # slow to import, and `predict` needs none

    def compute_residual(limit: float) -> float:
        variance = _compute_auc_variance(limit, n_positive, n_negative)
        return area - limit - Z_95 * math.sqrt(variance)

    if area > 2 * EPSILON:
        return area - brentq(compute_residual, 0, area - EPSILON)
    return 0.0


class Gain(NamedTuple):
    """A paired difference in a metric on the same folds, with a two-sided p-value."""

    estimate: Estimate
    p_value: float


def compute_accuracy_gain(
    labels: Ints, folds: Ints, y_pred: Ints, y_other: Ints, balanced: bool = True
) -> Gain:
    """Return the gain in balanced or plain accuracy of `y_pred` over `y_other`."""
    differences = (y_pred == labels).astype(float) - (y_other == labels)
    weights = compute_sample_weights(labels) if balanced else 1 / len(labels)
    sample_gains = differences * weights / len(folds)
    return _run_corrected_t_test(sample_gains, folds)


def compute_auc_gain(predictions: Predictions, baseline: Predictions) -> Gain:
    """Return the gain in the classes' mean AUC of `predictions` over `baseline`."""
    labels, folds = predictions.labels, predictions.folds
    sample_gains = np.zeros(folds.shape)
    for label in range(predictions.n_classes):
        n_concordant, n_pairs = _count_pairs(labels, folds, predictions.scores, label)
        n_baseline, _ = _count_pairs(labels, folds, baseline.scores, label)
        sample_gains += (n_concordant - n_baseline) / (n_pairs.sum() or math.nan)
    return _run_corrected_t_test(sample_gains / predictions.n_classes, folds)


def _run_corrected_t_test(terms: Floats, folds: Ints) -> Gain:
    """Run a corrected resampled t-test on the sum of `terms` (repeat by sample).

    The folds' training sets overlap, so their gains are not independent. Nadeau and
    Bengio's correction adds the ratio of test to training samples to the usual 1 / n.
    """
    fold_gains = np.array([terms[i, test].sum() for i, _, test in iter_splits(folds)])
    n_fits, gain = len(fold_gains), float(fold_gains.sum())
    test_train_ratio = 1 / (n_fits / len(folds) - 1)
    variance = np.var(n_fits * fold_gains, ddof=1) * (1 / n_fits + test_train_ratio)
    standard_error = math.sqrt(variance)
    margin = float(stdtrit(n_fits - 1, 1 - TAIL_AREA)) * standard_error
    # The t statistic is undefined if the folds' gains have zero variance.
    p_value = math.nan
    if standard_error > 1e-12:
        p_value = float(2 * stdtr(n_fits - 1, -abs(gain) / standard_error))
    return Gain(Estimate(gain, max(gain - margin, -1), min(gain + margin, 1)), p_value)


def compare_with_best(ranked_predictions: list[Predictions]) -> list[Gain]:
    """Return the accuracy gain of `ranked_predictions[0]` over each element.

    The first gain is NaN. Any element could have ranked first, so Bonferroni's
    correction counts every pair.
    """
    best_predictions, gains = ranked_predictions[0], [Gain(NAN_ESTIMATE, math.nan)]
    pair_count = math.comb(len(ranked_predictions), 2)
    for other_predictions in ranked_predictions[1:]:
        gain = compute_accuracy_gain(
            best_predictions.labels,
            best_predictions.folds,
            best_predictions.y_pred,
            other_predictions.y_pred,
        )
        gains.append(Gain(gain.estimate, np.minimum(pair_count * gain.p_value, 1)))
    return gains


def estimate_accuracy(labels: Ints, groups: Ints, is_correct: Bools) -> Estimate:
    """Return a fixed model's balanced accuracy and interval, from `is_correct`.

    The interval counts a group's samples of one class once.
    """
    class_masks = [labels == label for label in np.unique(labels)]
    recalls = np.array([is_correct[mask].mean() for mask in class_masks])
    effective_sizes = np.array(
        [compute_effective_size(groups[mask]) for mask in class_masks]
    )
    lower_limit, upper_limit = compute_fixed_model_interval(
        recalls * effective_sizes, effective_sizes
    )
    return Estimate(float(recalls.mean()), lower_limit, upper_limit)


def compute_calibration(
    predictions: Predictions, positive: int | None, bin_count: int = 5
) -> pd.DataFrame:
    """Return the mean probability and observed frequency in `bin_count` equal bins.

    Both refer to class `positive`, or if that is None, each sample's top-scoring class.
    """
    scores, labels = predictions.scores, predictions.labels
    if positive is None:
        probability, outcomes = scores.max(axis=2), scores.argmax(axis=2) == labels
    else:
        probability = scores[..., positive]
        outcomes = np.broadcast_to(labels == positive, probability.shape)
    table = pd.DataFrame({"predicted": probability.flat, "observed": outcomes.flat})
    inner_edges = np.arange(1, bin_count) / bin_count
    grouped_bins = table.groupby(np.digitize(table.predicted, inner_edges) + 1)
    return (
        grouped_bins.mean()
        .assign(samples=grouped_bins.size() / len(scores))
        .rename_axis("bin")
    )
