"""Plot the figures of a selection report."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from genepanel.app.selection.result import Selection
from genepanel.report import BLUE, GREY, ORANGE, RED, diagnostic
from genepanel.report.formatting import get_class_names
from genepanel.report.output import FigureFactory, create_axes, format_label
from genepanel.report.selection import tables

MAX_PLOTTED_GENES = 30
MAX_VECTOR_MARKERS = 3000  # more are rasterised, to keep the file small
ROW_HEIGHT = 0.2  # inches per gene


def get_figure_factories(selection: Selection) -> dict[str, FigureFactory]:
    """Return the figure factories of `selection`; most require `is_reportable`."""
    outcome = selection.outcomes[0]
    figure_factories: dict[str, FigureFactory] = {}
    if tables.is_reportable(outcome):
        figure_factories |= tables.build_diagnostic_test(selection, outcome).figures
        figure_factories |= {
            name: partial(plot_function, selection)
            for name, plot_function in _PLOT_FUNCTIONS.items()
        }
    if outcome.assessment.shuffled_scores:
        figure_factories["permutations"] = partial(_plot_permutations, selection)
    return figure_factories


def _plot_heat_map(selection: Selection) -> Figure:
    y = selection.data.y.sort_values(kind="stable")
    Z = _standardise_panel(selection).loc[y.index].T
    class_sizes = y.value_counts(sort=False)
    class_names = get_class_names(selection.data, class_sizes.index).values()
    labels = [format_label(name, 18) for name in class_names]
    max_length = max(map(len, labels))
    is_rotated = max_length * len(y) / class_sizes.min() > 24  # avoids overlap
    figure, ax = create_axes(1.1 + 0.06 * max_length * is_rotated + ROW_HEIGHT * len(Z))
    image = ax.imshow(
        Z, aspect="auto", cmap="RdBu_r", vmin=-2.5, vmax=2.5, interpolation="nearest"
    )
    for class_boundary in class_sizes.cumsum().iloc[:-1]:
        ax.axvline(class_boundary - 0.5, color="black", lw=1)
    class_centres = class_sizes.cumsum() - class_sizes / 2 - 0.5
    ax.set_xticks(class_centres, labels, rotation=90 * is_rotated, size=8)
    _label_genes(ax, selection, Z.index)
    bar_height = 0.1 / figure.get_figheight()
    figure.colorbar(
        image, label="z-score", location="top", fraction=2 * bar_height, pad=bar_height
    )
    return figure


def _plot_genes(selection: Selection) -> Figure:
    """Draw a strip plot per gene of `selection`, highlighting one class."""
    Z, y = _standardise_panel(selection), selection.data.y
    if selection.positive is None:
        highlighted_class = Z.groupby(y).mean().fillna(-np.inf).idxmax().to_numpy()
        labels = ["Class where it is highest", "Others"]
    else:
        classes = selection.outcomes[0].assessment.recall.index
        highlighted_class, other_class = classes[
            [selection.positive, 1 - selection.positive]
        ]
        class_names = get_class_names(
            selection.data, [highlighted_class, other_class]
        ).values()
        labels = [format_label(name, 22) for name in class_names]
    is_highlighted = np.broadcast_to(
        y.to_numpy()[:, None] == highlighted_class, Z.shape
    )
    jitter = np.random.default_rng(0).uniform(-0.12, 0.12, (len(y), 1))
    y_positions = np.arange(Z.shape[1]) + np.where(is_highlighted, -0.18, 0.18) + jitter

    figure, ax = create_axes(0.9 + 1.25 * ROW_HEIGHT * Z.shape[1])
    for mask, colour in (is_highlighted, ORANGE), (~is_highlighted, BLUE):
        ax.plot(
            Z.to_numpy()[mask],
            y_positions[mask],
            "o",
            color=colour,
            ms=2.5 if len(y) < 300 else 1.5,
            alpha=0.7,
            mew=0,
            rasterized=Z.size > MAX_VECTOR_MARKERS,
        )
    _label_genes(ax, selection, Z.columns)
    ax.set(xlabel="z-score", ylim=(Z.shape[1] - 0.5, -0.5))
    figure.legend(
        ax.lines,
        labels,
        loc="outside upper right",
        ncols=2,
        markerscale=2,
        handletextpad=0,
    )
    return figure


def _plot_accuracy_by_size(selection: Selection) -> Figure:
    figure, ax = _plot_accuracy(selection, selection.accuracy_by_size)
    panel_size = len(selection.outcomes[0].panel.genes)
    ax.axvline(panel_size, color=RED, label="This panel's size")
    ax.set_xlabel("Genes in the panel")
    ax.legend(loc="lower right", frameon=True, edgecolor="white")
    return figure


def _plot_learning_curve(selection: Selection) -> Figure:
    figure, ax = _plot_accuracy(selection, selection.curves.by_samples)
    ax.set(xlabel="Training samples", xlim=(0, len(selection.data.y)))
    ax.legend(loc="lower right", frameon=True, edgecolor="white")
    return figure


def _plot_permutations(selection: Selection) -> Figure:
    (figure, ax), assessment = create_axes(2.4), selection.outcomes[0].assessment
    scores = 100 * np.array(assessment.shuffled_scores)
    bin_counts, bin_edges = np.histogram(scores, np.linspace(0, 100, 41))
    ax.stairs(bin_counts, bin_edges, fill=True, color="0.7", label="Shuffled labels")
    ax.axvline(100 * assessment.observed_score, color=RED, lw=2.5, label="True labels")
    ax.yaxis.set_major_locator(MaxNLocator(5, integer=True))
    ax.set(xlabel="Held-out balanced accuracy (%)", ylabel="Shuffles")
    figure.legend(loc="outside upper right", ncols=2)
    return figure


def _plot_accuracy(selection: Selection, curve: pd.Series) -> tuple[Figure, Axes]:
    figure, ax = create_axes(2.5)
    ax.plot(curve.index, 100 * curve, "o-", color=BLUE, ms=3.5, clip_on=False)
    ax.axhline(100 / selection.data.y.nunique(), color=GREY, ls=":", label="Guessing")
    ax.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))
    ax.set(ylabel="Held-out balanced accuracy (%)", ylim=(0, 100))
    return figure, ax


def _standardise_panel(selection: Selection) -> pd.DataFrame:
    values = tables.get_panel_values(selection).iloc[:, :MAX_PLOTTED_GENES]
    return (values - values.mean()) / values.std()


def _label_genes(ax: Axes, selection: Selection, genes: pd.Index) -> None:
    symbols = selection.data.symbols
    gene_labels = [g if symbols is None else f"{g} {symbols[g]}".strip() for g in genes]
    ax.set_yticks(range(len(genes)), list(map(format_label, gene_labels)), size=8)


_PLOT_FUNCTIONS = {
    "heat_map": _plot_heat_map,
    "genes": _plot_genes,
    "accuracy_by_size": _plot_accuracy_by_size,
    "learning_curve": _plot_learning_curve,
}
FIGURE_NAMES = [*_PLOT_FUNCTIONS, "permutations", *diagnostic.FIGURE_NAMES]
