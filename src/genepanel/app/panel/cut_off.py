"""A stored decision threshold that overrides a binary model's default."""

import math
from typing import Annotated, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace

from genepanel._classifiers import DiscriminantModel, Finite, Fraction, Model, Record
from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError

UNVERIFIED_SENSITIVITY_NOTE = (
    "The cut-off is kept, but its sensitivity was shown only on the first platform. "
    "Check it on further labelled samples."
)
EPSILON = 1e-15  # keeps the odds of a probability finite


class CutOff(Record, frozen=True):
    """A decision threshold on the score of the `positive` class."""

    positive: Annotated[int, Meta(ge=0, le=1)]
    value: Finite  # a probability, if the model has any
    sensitivity: Fraction  # as requested

    def predict(self, scores: Floats) -> Ints:
        """Return class indices from `scores` of shape (n_samples, 2)."""
        is_positive = scores[:, self.positive] >= self.value
        return np.where(is_positive, self.positive, 1 - self.positive)

    def compute_shift(self, model: Model) -> float:
        """Return the offset of the decision boundary of `model` towards class 1."""
        margin = self.value
        if isinstance(model, DiscriminantModel):
            margin = self._compute_log_evidence(model) / model.sharpness
        return margin if self.positive else -margin

    def rescale(self, model: DiscriminantModel, confidence: float) -> Self:
        """Return the cut-off for `model` with its scores scaled by `confidence`.

        Its probabilities then shrink towards the prior. A cut-off above the prior must
        shrink with them, or it would move deep into the class that it is to find.
        """
        log_odds_ratio = self._compute_log_evidence(model)
        if log_odds_ratio <= 0:
            return self
        odds = self._get_prior_odds(model) * math.exp(confidence * log_odds_ratio)
        return replace(self, value=odds / (1 + odds))

    def _get_prior_odds(self, model: DiscriminantModel) -> float:
        return model.prior[self.positive] / model.prior[1 - self.positive]

    def _compute_log_evidence(self, model: DiscriminantModel) -> float:
        """Return the log ratio of the cut-off's odds to the prior odds of `model`."""
        p = min(max(self.value, EPSILON), 1 - EPSILON)
        return math.log(p / (1 - p) / self._get_prior_odds(model))

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        if n_classes != 2:
            raise InputError(f"'cut_off' requires 2 classes; got {n_classes}")
