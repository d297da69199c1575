"""Backward compatibility for ``panel.json`` version 1, which has no class moments."""

from typing import Any, Self

import numpy as np
import pandas as pd

from genepanel._utils.arrays import Floats
from genepanel.app.normalisation.value_types import infer_floor, to_logs
from genepanel.app.panel.drift import ClassMoments, TrainingScale

RANGE_IN_STDS = 4  # the assumed width of a gene's training range
ADAPT_ERROR = (
    "adapt requires panel format version 2 or later; got version 1, which has no class "
    "moments. Select it again from the training samples, then adapt it."
)


def migrate_keys(content: dict[str, Any]) -> dict[str, Any]:
    """Return the version 1 JSON `content` with the keys of version 2."""
    model = content.get("model")
    if isinstance(model, dict):
        model = {("asinh_scale" if k == "knee" else k): v for k, v in model.items()}
    return content | {"model": model, "moments": None}


class RangeMoments(ClassMoments, frozen=True):
    """Fallback moments: one class of independent genes, between `low` and `high`."""

    low: Floats
    high: Floats
    floor: float | None  # of the logarithms `low` and `high`

    @classmethod
    def from_scale(cls, scale: TrainingScale, genes: list[str]) -> Self:
        range_bounds = scale.to_frame().reindex(genes)[["low", "high"]].to_numpy().T
        floor = infer_floor(range_bounds, range_bounds)
        low, high = to_logs(range_bounds, floor)
        identity_matrix = np.eye(len(genes)).tolist()
        return cls([scale.n_samples], [], [], identity_matrix, low, high, floor)

    def compute_residuals(self, log_values: Floats) -> Floats:
        """Return the distance of `log_values` from [`low`, `high`], as z-scores."""
        distance_outside_range = log_values - np.clip(log_values, self.low, self.high)
        return np.nan_to_num(
            RANGE_IN_STDS * distance_outside_range / (self.high - self.low)
        )

    def compute_offset(self, mean: Floats) -> Floats:
        return self.compute_residuals(mean)

    def check_variance(self, log_values: pd.DataFrame) -> None:
        """Skip the check of `log_values`: version 1 stores no within-class variance."""
