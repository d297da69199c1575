"""Choose a decision threshold (cut-off) for a target sensitivity."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io.names import normalise_label
from genepanel.assessment.nested import ScoredFold
from genepanel.assessment.predictions import (
    Estimate,
    Predictions,
    compute_effective_size,
)

CONFIDENCE = 0.9  # that the sensitivity on new samples is at least the requested one
# These decide only which recall is called the sensitivity, never a cut-off.
CONTROL_RE = re.compile(
    r"(?i)(?<![a-z])((control|ctrl|normal)s?|healthy|benign|^negative$)(?![a-z])"
)
NEGATION_RE = re.compile(r"(?i)(?<![a-z])(no[nt]?|un)")
NEGATIVE_RE = re.compile(r"(?i)(?<![a-z])(negative|non?)(?![a-z])")
PLUS_RE = re.compile(r"(pos(itive)?|\+(ve)?)(?![a-z])")
MINUS_RE = re.compile(r"(neg(ative)?|[-−–]ve)(?![a-z])|[-−–](?![\w/+])|^[-−–](?=1$)")
BOOLEAN_PAIRS = {("no", "yes"), ("false", "true"), ("0", "1")}


@dataclass(frozen=True)
class ChosenCutOff:
    """The final panel's cut-off, with cross-validated sensitivity and specificity."""

    value: float  # a sample that scores at least this is predicted positive
    requested_sensitivity: float
    n_positive: int  # independent samples
    sensitivity: Estimate  # held out, with each fold's own cut-off
    specificity: Estimate

    @property
    def min_positive_count(self) -> int:
        """The minimum `n_positive` that guarantees the requested sensitivity."""
        return math.ceil(math.log(1 - CONFIDENCE, self.requested_sensitivity))

    @property
    def is_guaranteed(self) -> bool:
        return self.n_positive >= self.min_positive_count

    @property
    def max_guaranteed_sensitivity(self) -> float:
        """The highest sensitivity that `n_positive` samples can guarantee."""
        return (1 - CONFIDENCE) ** (1 / self.n_positive)


def check_sensitivity(sensitivity: float | None, positive: str | None) -> None:
    if sensitivity is None:
        return
    if not (isinstance(sensitivity, Real) and 0 < sensitivity < 1):
        raise InputError(
            "sensitivity must be a fraction in (0, 1), as in "
            f"{format_option('sensitivity', 0.95)}, not {sensitivity!r}."
        )
    if positive is None:
        raise InputError(
            f"sensitivity={sensitivity} requires {format_option('positive')}; got "
            f"None. To name the class to detect, give {format_option('positive')}."
        )


def get_positive_index(classes: NDArray[Any], name: str | None) -> int | None:
    """Return the index of `name` in `classes`; if None, infer the positive class.

    Return None if there are more than two classes, or their names are inconclusive.
    """
    class_names = [str(label) for label in classes]
    if name is None:
        return _infer_positive_index(*class_names) if len(class_names) == 2 else None
    if len(class_names) > 2:
        raise InputError(
            f"{format_option('positive')} requires 2 classes; got {len(class_names)}. "
            f"Keep two with {format_option('classes')}, or merge the others in the "
            "labels."
        )
    for normalise in str, normalise_label:  # an exact match takes precedence
        class_keys, key = (
            [normalise(label) for label in class_names],
            normalise(str(name)),
        )
        if class_keys.count(key) == 1:
            return class_keys.index(key)
    raise InputError(
        f"positive must be a class of y, which has no class {name!r}; "
        f"expected one of {format_names(class_names)}."
    )


def get_default_positive_index(classes: Sequence[Any]) -> int:
    """Return the fallback index of the positive class among two `classes`."""
    is_first_negative, is_second_negative = (
        bool(NEGATIVE_RE.search(str(label))) for label in classes
    )
    return 0 if is_second_negative and not is_first_negative else 1


def _infer_positive_index(first_name: str, second_name: str) -> int | None:
    """Return 0 if `first_name` is the positive class, 1 if `second_name`, or None."""
    is_control = [bool(CONTROL_RE.search(name)) for name in (first_name, second_name)]
    if is_control[0] != is_control[1]:
        return is_control.index(False)
    for index, (name, other_name) in enumerate(
        [(first_name, second_name), (second_name, first_name)]
    ):
        if _is_negation(other_name, name):
            # Beside "healthy", it is "not healthy" that is to be detected.
            return 1 - index if CONTROL_RE.fullmatch(name) else index
    return None


def _is_negation(negated_name: str, name: str) -> bool:
    """Return whether `negated_name` negates `name`, as in X- and X+."""
    name_key, negated_key = _normalise_signs(name), _normalise_signs(negated_name)
    return (negated_key, name_key) in BOOLEAN_PAIRS or name_key in {
        negated_key.replace("−", "+"),
        negated_key.replace("−", ""),
        _normalise_signs(NEGATION_RE.sub("", negated_name, count=1)),
    } - {negated_key}


def _normalise_signs(name: str) -> str:
    """Return `name` in lower case, without separators, and with each sign as + or −."""
    text = MINUS_RE.sub("−", PLUS_RE.sub("+", name.casefold()))
    return re.sub(r"[-–_.\s]", "", text)


def choose_cut_off(
    predictions: Predictions, folds: list[ScoredFold], positive: int, sensitivity: float
) -> ChosenCutOff:
    """Return a cut-off for `sensitivity`, cross-validated on the outer `folds`."""
    is_positive, groups = predictions.labels == positive, predictions.groups
    scores = predictions.scores[..., positive]
    cut_offs = [compute_cut_off(s, is_positive, groups, sensitivity) for s in scores]
    final_cut_off, fold_cut_offs = float(np.median(cut_offs)), np.empty_like(scores)
    for repeat, train, test, train_scores in folds:
        fold_cut_offs[repeat, test] = compute_cut_off(
            train_scores[:, positive], is_positive[train], groups[train], sensitivity
        )
    rule_predictions = [
        replace(predictions, y_pred=np.where(scores >= cut_off, positive, 1 - positive))
        for cut_off in (fold_cut_offs, final_cut_off)
    ]
    return ChosenCutOff(
        final_cut_off,
        sensitivity,
        int(compute_effective_size(groups[is_positive])),
        _widen_interval(*(p.sensitivity(positive) for p in rule_predictions)),
        _widen_interval(*(p.specificity(positive) for p in rule_predictions)),
    )


def _widen_interval(nested_estimate: Estimate, final_estimate: Estimate) -> Estimate:
    """Return `nested_estimate`, its interval widened to cover `final_estimate`.

    A cut-off depends on a few samples, so the final one can be far from the folds'.
    """
    lower_limit, upper_limit = (
        min(nested_estimate.low, final_estimate.low),
        max(nested_estimate.high, final_estimate.high),
    )
    return Estimate(nested_estimate.value, lower_limit, upper_limit)


def compute_cut_off(
    scores: Floats, is_positive: Bools, groups: Ints, sensitivity: float
) -> float:
    """Return a cut-off that reaches `sensitivity` with `CONFIDENCE`.

    At exactly `sensitivity`, the number of false negatives is binomial. The cut-off
    allows as many as lie in its lower tail, or none if there are too few samples.
    """
    n_positive = int(compute_effective_size(groups[is_positive]))
    cdf = stats.binom.cdf(np.arange(n_positive), n_positive, 1 - sensitivity)
    max_false_negatives = max(int(np.sum(cdf <= 1 - CONFIDENCE)) - 1, 0)
    positive_scores = np.sort(scores[is_positive])
    min_score = positive_scores[
        max_false_negatives * len(positive_scores) // n_positive
    ]
    # The midpoint to the next negative sample has the same specificity on these data.
    negative_scores = scores[~is_positive & (scores < min_score)]
    return float(
        (min_score + negative_scores.max()) / 2 if len(negative_scores) else min_score
    )
