"""Plot the convergence, final fitness and critical difference of a comparison."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, MaxNLocator

from genepanel.app.comparison.result import ComparisonResult
from genepanel.app.comparison.statistics import Ranking
from genepanel.report import BLUE, GREEN, GREY, ORANGE, PINK, RED, SKY
from genepanel.report.comparison.tables import get_titles
from genepanel.report.output import FigureFactory, format_label

FIGURE_NAMES = [
    "convergence",
    "box_plots",
    "apparent_ranks",
    "held_out_ranks",
    "grid",
    "pareto",
]
FIGURE_WIDTH, ROW_HEIGHT = 8, 0.24  # inches
PALETTE = [RED, BLUE, GREEN, ORANGE, PINK, SKY, "black"]
MAX_CURVES = 2 * len(PALETTE) + 1  # each colour solid and dashed, and the baseline
MIN_RATIO_FOR_LOG_AXIS = 4  # of the maximum to the minimum fitness


class LineStyle(NamedTuple):
    """An optimiser's plot style: dashed lines and hollow markers unless `is_solid`."""

    colour: str
    is_solid: bool = True


def get_figure_factories(result: ComparisonResult) -> dict[str, FigureFactory]:
    """Return a factory for each figure that applies to `result`, by name."""
    if not result.has_one_objective:
        return {}
    ranking, ranked_names, baseline = (
        result.friedman(),
        result.ranked,
        result.baseline or "",
    )
    names_by_priority = list(
        dict.fromkeys([ranked_names[0], baseline, *ranking.ranks.index])
    )
    plotted_names = [
        name for name in ranked_names if name in names_by_priority[:MAX_CURVES]
    ]
    styled_names = [
        name
        for name in dict.fromkeys([*plotted_names, *ranked_names])
        if name != baseline
    ]
    styles = {
        name: LineStyle(PALETTE[index % len(PALETTE)], is_solid=index < len(PALETTE))
        for index, name in enumerate(styled_names)
    } | {baseline: LineStyle(GREY, is_solid=False)}

    curves = result.curves().rename(columns={"method": "optimiser"})
    curves = curves[curves.optimiser.isin(plotted_names)]
    runs = result.runs[result.runs.optimiser.isin(ranked_names)]
    figure_factories: dict[str, FigureFactory] = {
        "convergence": lambda: _plot_convergence(Figure(), curves, styles),
    }
    if result.grid:  # its report shows `grid_figures` instead of the others
        return figure_factories
    figure_factories["box_plots"] = lambda: _plot_final_fitness(Figure(), runs, styles)
    if len(ranked_names) > 1:
        figure_factories["apparent_ranks"] = lambda: plot_critical_difference(
            Figure(), ranking, styles, "fitness"
        )
    if len(ranked_names) > 1 and len(result.held_out):
        figure_factories["held_out_ranks"] = lambda: plot_critical_difference(
            Figure(), result.friedman(held_out=True), styles, "held-out accuracy"
        )
    return figure_factories


def _plot_convergence(
    figure: Figure, curves: pd.DataFrame, styles: Mapping[str, LineStyle]
) -> Figure:
    """Plot the mean best fitness in `curves`, per dataset and optimiser."""
    optimiser_names = curves.optimiser.unique()
    labels = [format_label(name, 44) for name in optimiser_names]
    column_count = min(len(optimiser_names), max(80 // (max(map(len, labels)) + 8), 1))
    legend_height = ROW_HEIGHT * math.ceil(len(optimiser_names) / column_count)
    line_by_optimiser: dict[str, Line2D] = {}
    for ax, rows in create_dataset_axes(figure, curves, 2.5, legend_height):
        for name, curve in rows.groupby("optimiser", sort=False):
            colour, is_solid = styles[name]
            line_style = "-" if is_solid else (0, (3, 2))
            (line_by_optimiser[name],) = ax.plot(
                curve.evaluations,
                curve.fitness,
                color=colour,
                linestyle=line_style,
                lw=1.3,
            )
        ax.set(xlabel="Evaluations", ylabel="Mean best fitness")
        if 0 < MIN_RATIO_FOR_LOG_AXIS * rows.fitness.min() < rows.fitness.max():
            ax.set_yscale("log")
            ax.yaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            ax.yaxis.set_major_formatter("{x:g}")
            ax.yaxis.set_minor_formatter("")
    handles = [line_by_optimiser[name] for name in optimiser_names]
    figure.legend(handles, labels, loc="outside upper center", ncols=column_count)
    return figure


def _plot_final_fitness(
    figure: Figure, runs: pd.DataFrame, styles: Mapping[str, LineStyle]
) -> Figure:
    """Draw box plots of the final fitness in `runs`, per dataset and optimiser."""
    height = 1 + ROW_HEIGHT * runs.optimiser.nunique()
    for ax, rows in create_dataset_axes(figure, runs, height):
        fitness_by_optimiser = dict(list(rows.groupby("optimiser", sort=False).fitness))
        artists = ax.boxplot(
            list(fitness_by_optimiser.values()),
            orientation="horizontal",
            widths=0.6,
            patch_artist=True,
            medianprops={"color": "black"},
            flierprops={"markersize": 3},
        )
        for name, box in zip(fitness_by_optimiser, artists["boxes"], strict=True):
            box.set_facecolor((styles[name].colour, 0.6))
        ax.set_yticks(
            ax.get_yticks(), [format_label(name, 20) for name in fitness_by_optimiser]
        )
        ax.set(xlabel="Final fitness", ylim=(len(fitness_by_optimiser) + 0.6, 0.4))
        ax.xaxis.set_major_locator(MaxNLocator(4))
    return figure


def plot_critical_difference(
    figure: Figure, ranking: Ranking, styles: Mapping[str, LineStyle], ranked_by: str
) -> Figure:
    """Plot the critical difference diagram of `ranking`, for the Nemenyi test."""
    ranks, _, critical_difference = ranking
    cliques = _find_cliques(ranks.to_numpy(), critical_difference)
    resize_figure(figure, 1.2 + 0.26 * (len(ranks) + len(cliques) / 2))
    ax = figure.subplots()
    for row, (name, rank) in enumerate(ranks.items(), start=1):
        (colour, is_solid), label = styles[name], format_label(name)
        ax.plot([rank, rank], [0, row], color="0.85", lw=0.8, zorder=0)
        ax.plot(rank, row, "o", color=colour, mfc=colour if is_solid else "white")
        ax.annotate(label, (rank, row), (8, 0), textcoords="offset points", va="center")
    for row, clique in enumerate(cliques, start=1):
        ax.plot(clique, [-row / 2] * 2, color="black", lw=3)
    ax.set(xlim=(0.8, len(ranks) + 0.2), ylim=(len(ranks) + 1, -len(cliques) / 2 - 0.6))
    ax.xaxis.set_major_locator(MaxNLocator(16, integer=True))
    x_label = (
        f"Mean rank by {ranked_by}; "
        f"the critical difference is {critical_difference:.1f}"
    )
    ax.set(xlabel=x_label, yticks=[])
    ax.spines["left"].set_visible(False)
    return figure


def _find_cliques(ranks: np.ndarray, distance: float) -> list[tuple[float, float]]:
    """Return the bounds of each maximal run of sorted `ranks` within `distance`.

    >>> _find_cliques(np.array([1.0, 2.0, 2.5, 3.5, 6.0]), 1.5)
    [(1.0, 2.5), (2.0, 3.5)]
    """
    cliques, previous_end_index = [], 0
    for start_index, rank in enumerate(ranks):
        end_index = int(np.searchsorted(ranks, rank + distance, side="right")) - 1
        if end_index > max(previous_end_index, start_index):
            cliques.append((float(rank), float(ranks[end_index])))
            previous_end_index = end_index
    return cliques


def resize_figure(figure: Figure, height: float) -> None:
    figure.set_size_inches(FIGURE_WIDTH, height)
    figure.set_layout_engine("constrained")


def create_dataset_axes(
    figure: Figure, table: pd.DataFrame, height: float, legend_height: float = 0
) -> list[tuple[Axes, pd.DataFrame]]:
    """Add a subplot to `figure` per dataset in `table`; return (axes, rows) pairs."""
    datasets = table.dataset.replace(get_titles(table.dataset))
    dataset_groups = list(table.groupby(datasets, sort=False))
    grid_shape = math.ceil(len(dataset_groups) / 2), min(len(dataset_groups), 2)
    resize_figure(
        figure, height * grid_shape[0] + legend_height + (len(dataset_groups) == 1)
    )
    return [
        (figure.add_subplot(*grid_shape, index, title=format_label(dataset)), rows)
        for index, (dataset, rows) in enumerate(dataset_groups, start=1)
    ]
