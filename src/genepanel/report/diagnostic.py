"""Diagnostic test metrics and figures, for selection and validation reports."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from sklearn.metrics import roc_curve

from genepanel.assessment.predictions import (
    Estimate,
    Predictions,
    compute_calibration,
    compute_predictive_values,
)
from genepanel.report import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from genepanel.report.output import FigureFactory, create_axes, format_label

TABLE_NAMES = ["by_class", "predictive_values", "calibration"]
FIGURE_NAMES = ["roc", "calibration"]
PREVALENCES = [0.01, 0.1, 0.5]
LABEL_MARGIN = 0.12  # the fraction of the axis that a label needs
LABEL_OFFSET = 3  # points from the marker's edge
COLOURS = [BLUE, ORANGE, GREEN, RED, PINK, SKY]
ROC_STYLES = [(line_style, colour) for line_style in ("-", "--") for colour in COLOURS]


@dataclass(frozen=True)
class DiagnosticTest:
    """Sensitivity, specificity, ROC and calibration results for `predictions`."""

    predictions: Predictions
    names: dict[Any, str]  # the display name of each label, in class order
    positive: int | None  # a class index; None reports every class
    has_probabilities: bool
    cut_off_rates: tuple[Estimate, Estimate] | None = None  # overrides `rates`

    @property
    def positive_name(self) -> str:
        return list(self.names.values())[self.positive or 0]

    @property
    def negative_name(self) -> str:
        return list(self.names.values())[1 - (self.positive or 0)]

    @cached_property
    def auc(self) -> Estimate:
        return self.predictions.mean_auc()

    @cached_property
    def rates(self) -> dict[int, tuple[Estimate, Estimate]]:
        """The sensitivity and specificity of each reported class, by its index."""
        class_indices = (
            range(len(self.names)) if self.positive is None else [self.positive]
        )
        return {
            index: self.cut_off_rates
            or (
                self.predictions.sensitivity(index),
                self.predictions.specificity(index),
            )
            for index in class_indices
        }

    @cached_property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The one-versus-rest metrics, predictive values and any calibration."""
        class_rows, value_rows = [], []
        for index, (sensitivity, specificity) in self.rates.items():
            label, is_in_class = (
                list(self.names)[index],
                self.predictions.labels == index,
            )
            auc = self.predictions.auc(index)
            class_rows.append(
                {"class": label, "samples": float(is_in_class.sum())}
                | to_columns(sensitivity=sensitivity, specificity=specificity, auc=auc)
            )
            for prevalence in sorted({*PREVALENCES, is_in_class.mean()}):
                ppv, npv = compute_predictive_values(
                    sensitivity, specificity, prevalence
                )
                row = {"class": label, "prevalence": prevalence}
                row["as_here"] = prevalence == is_in_class.mean()
                value_rows.append(row | to_columns(ppv=ppv, npv=npv))
        tables = {
            "by_class": pd.DataFrame(class_rows).set_index("class"),
            "predictive_values": pd.DataFrame(value_rows).set_index("class"),
        }
        if self.has_probabilities:
            tables["calibration"] = compute_calibration(self.predictions, self.positive)
        return tables

    @property
    def figures(self) -> dict[str, FigureFactory]:
        if self.has_probabilities:
            return {"roc": self.plot_roc, "calibration": self.plot_calibration}
        return {"roc": self.plot_roc}

    def plot_roc(self) -> Figure:
        """Plot the ROC curve and operating point of each class in `rates`."""
        labels, scores = self.predictions.labels, self.predictions.scores
        class_indices = [index for index in self.rates if index in labels]
        figure, ax = _create_unit_axes("1 − specificity", "Sensitivity")
        roc_lines, legend_labels = [], []
        for index, (line_style, colour) in zip(class_indices, ROC_STYLES, strict=False):
            is_in_class = np.tile(labels == index, len(scores))
            fpr, tpr, _ = roc_curve(is_in_class, scores[..., index].ravel())
            line_kwargs: Any = {"color": colour, "clip_on": False}
            roc_lines += ax.plot(fpr, tpr, line_style, **line_kwargs)
            legend_labels.append(format_label(list(self.names.values())[index]))
            sensitivity, specificity = self.rates[index]
            ax.plot(1 - specificity.value, sensitivity.value, "o", **line_kwargs)
        ax.legend(roc_lines, legend_labels, loc="lower right", labelspacing=0.2)
        return figure

    def plot_calibration(self) -> Figure:
        """Plot observed against predicted probability, with each bin's sample count."""
        class_name = "the likeliest class"
        if self.positive is not None:
            class_name = format_label(self.positive_name, 22)
        x_label = f"Probability given to {class_name}"
        figure, ax = _create_unit_axes(x_label, "Share that were so")
        calibration_bins = self.tables["calibration"]
        marker_areas = (
            15 + 200 * calibration_bins.samples / calibration_bins.samples.sum()
        )
        ax.scatter(
            calibration_bins.predicted,
            calibration_bins.observed,
            marker_areas,
            color=BLUE,
            clip_on=False,
        )
        for row, marker_area in zip(
            calibration_bins.itertuples(), marker_areas, strict=True
        ):
            # Put the label on the side away from the diagonal, except near an edge.
            is_above = row.observed >= row.predicted
            if not LABEL_MARGIN < row.observed < 1 - LABEL_MARGIN:
                is_above = row.observed < 0.5
            label_offset = marker_area**0.5 / 2 + LABEL_OFFSET
            ax.annotate(
                f"{row.samples:.0f}" if row.samples >= 1 else "<1",  # a mean of repeats
                (row.predicted, row.observed),
                (0, label_offset if is_above else -label_offset),
                textcoords="offset points",
                ha="center",
                va="bottom" if is_above else "top",
                size=8,
                bbox={"color": "white", "pad": 0},  # hides the diagonal
            )
        return figure


def to_columns(**estimates: Estimate) -> dict[str, float]:
    """Flatten each of `estimates` to the columns NAME, NAME_low and NAME_high."""
    return {
        name + suffix: value
        for name, estimate in estimates.items()
        for suffix, value in zip(("", "_low", "_high"), estimate, strict=True)
    }


def _create_unit_axes(x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure, ax = create_axes(3.3)
    ax.plot([0, 1], [0, 1], ":", color=GREY)
    ax.set(xlabel=x_label, ylabel=y_label, xlim=(-0.02, 1.02), ylim=(-0.02, 1.02))
    for axis in ax.xaxis, ax.yaxis:
        axis.set_major_formatter(PercentFormatter(1))
    return figure, ax
