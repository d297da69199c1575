"""Plot accuracy against grid parameters and against panel size."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullLocator, PercentFormatter

from genepanel.app.comparison.grid import format_value
from genepanel.app.comparison.result import ComparisonResult
from genepanel.report import BLUE, GREY, RED
from genepanel.report.comparison.figures import (
    MIN_RATIO_FOR_LOG_AXIS,
    PALETTE,
    ROW_HEIGHT,
    create_dataset_axes,
    resize_figure,
)
from genepanel.report.output import FigureFactory, format_label

MAX_ANNOTATED_COLUMNS, MAX_LABELLED_TICKS = 10, 12


def get_grid_figure_factories(result: ComparisonResult) -> dict[str, FigureFactory]:
    """Return the factories of the grid and Pareto figures of `result`, by name."""
    table, figure_factories = _tabulate_accuracy(result), {}
    varied_parameters = [key for key, values in result.grid.items() if len(values) > 1]
    if len(varied_parameters) == 1:
        figure_factories["grid"] = lambda: plot_setting(
            Figure(), result, table, varied_parameters[0]
        )
    elif varied_parameters:
        figure_factories["grid"] = lambda: plot_heat_maps(
            Figure(), result, table, varied_parameters
        )
    if table.groupby("dataset")["size"].nunique().max() > 1:
        figure_factories["pareto"] = lambda: plot_pareto_fronts(Figure(), result, table)
    return figure_factories


def _tabulate_accuracy(result: ComparisonResult) -> pd.DataFrame:
    """Tabulate the mean accuracy and panel size in `result`, by dataset and method."""
    mean_accuracies = {"Apparent": result.means("apparent_accuracy")}
    if len(result.held_out):
        mean_accuracies["Held-out"] = result.means("accuracy", held_out=True)
    panel_sizes = result.means(result.size_column).stack()
    tables = {
        accuracy_type: pd.DataFrame({"accuracy": accuracy.stack(), "size": panel_sizes})
        for accuracy_type, accuracy in mean_accuracies.items()
    }
    table = pd.concat(tables, names=["measure"]).reset_index()
    return table.assign(name=table.method.map(result.methods[result.name_column]))


def _get_labels(result: ComparisonResult, methods: pd.Series, key: str) -> pd.Series:
    """Return the value of parameter `key` for `methods`, as text; "" if unset."""
    labels = {
        method_result.method: str(format_value(method_result.values.get(key, "")))
        for method_result in result.results
    }
    return methods.map(labels)


def plot_setting(
    figure: Figure, result: ComparisonResult, table: pd.DataFrame, key: str
) -> Figure:
    """Plot accuracy against parameter `key`: lines if numeric, otherwise points."""
    values = [format_value(value) for value in result.grid[key]]
    is_numeric = all(isinstance(v, Real) and not isinstance(v, bool) for v in values)
    ticks: list[Any] = values if is_numeric else list(range(len(values)))
    position_by_label = dict(zip(map(str, values), ticks, strict=True))
    table = table.assign(
        x=_get_labels(result, table.method, key).map(position_by_label)
    )
    method_names = [name for name in table.name.unique() if name != result.baseline]
    colours = {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(method_names)}
    for ax, rows in create_dataset_axes(figure, table, 2.8, ROW_HEIGHT * 2):
        curve_groups = rows.groupby(["name", "measure"], sort=False)
        for index, ((name, accuracy_type), curve) in enumerate(curve_groups):
            colour, is_apparent = colours.get(name, GREY), accuracy_type == "Apparent"
            label = f"{format_label(name)}, {accuracy_type.lower()}"
            line_style = "--" if is_apparent else "-"
            line_kwargs: dict[str, Any] = {"color": colour, "label": label, "lw": 1.3}
            if curve.x.isna().all():  # the estimator has no such parameter
                ax.axhline(curve.accuracy.mean(), linestyle=line_style, **line_kwargs)
                continue
            curve = curve.sort_values("x")
            x_offset = (
                0 if is_numeric else 0.5 * ((index + 0.5) / len(curve_groups) - 0.5)
            )
            marker = f"o{line_style}" if is_numeric else "o"
            face_colour = "white" if is_apparent else colour
            ax.plot(
                curve.x + x_offset,
                curve.accuracy,
                marker,
                mfc=face_colour,
                ms=5,
                **line_kwargs,
            )
        if is_numeric and 0 < MIN_RATIO_FOR_LOG_AXIS**2 * min(ticks) < max(ticks):
            ax.set_xscale("log")
            ax.xaxis.set_minor_locator(NullLocator())
        if len(ticks) <= MAX_LABELLED_TICKS or not is_numeric:
            ax.set_xticks(ticks, [format_label(value, 16) for value in values])
            ax.tick_params("x", rotation=0 if is_numeric else 25)
        _label_axes(ax, format_label(key))
    _add_legend(figure, 2)
    return figure


def plot_heat_maps(
    figure: Figure, result: ComparisonResult, table: pd.DataFrame, keys: list[str]
) -> Figure:
    """Plot heat maps of mean accuracy in `table`, with ``keys[-1]`` as columns.

    Each optimiser or estimator has a row of subplots, and all share one colour scale.
    """
    *row_keys, column_key = keys
    labels = [_get_labels(result, table.method, key) for key in row_keys]
    table = table.assign(
        row=[
            ", ".join(filter(None, label_parts))
            for label_parts in zip(*labels, strict=True)
        ],
        column=_get_labels(result, table.method, column_key),
    )
    accuracy_matrices = {
        key: rows.pivot_table("accuracy", "row", "column", sort=False)
        for key, rows in table.groupby(["name", "measure"], sort=False)
    }
    method_names, accuracy_types = table.name.unique(), table.measure.unique()
    row_heights = [
        0.9 + 0.26 * len(accuracy_matrices[name, accuracy_types[0]])
        for name in method_names
    ]
    resize_figure(figure, sum(row_heights))
    axes = figure.subplots(
        len(method_names),
        len(accuracy_types),
        squeeze=False,
        sharey="row",
        height_ratios=row_heights,
    )
    min_accuracy = min(
        accuracy_matrix.min(axis=None) for accuracy_matrix in accuracy_matrices.values()
    )
    max_accuracy = max(
        accuracy_matrix.max(axis=None) for accuracy_matrix in accuracy_matrices.values()
    )
    for (i, j), ax in np.ndenumerate(axes):
        accuracy_matrix = accuracy_matrices[method_names[i], accuracy_types[j]]
        image = ax.imshow(
            accuracy_matrix,
            "viridis",
            aspect="auto",
            vmin=min_accuracy,
            vmax=max_accuracy,
        )
        ax.set_xticks(
            range(accuracy_matrix.shape[1]),
            [format_label(c, 12) for c in accuracy_matrix],
        )
        ax.set_yticks(
            range(len(accuracy_matrix)),
            [format_label(row) for row in accuracy_matrix.index],
        )
        title = (
            f"{format_label(method_names[i])}: {accuracy_types[j].lower()} accuracy (%)"
        )
        ax.set_title(title, fontsize="medium")
        used_keys = {
            k for e in result.results if e.name == method_names[i] for k in e.values
        }
        ax.set_xlabel(format_label(column_key) if column_key in used_keys else "")
        y_label = ", ".join(key for key in row_keys if key in used_keys)
        axes[i, 0].set_ylabel(format_label(y_label, 40))
        if accuracy_matrix.shape[1] > MAX_ANNOTATED_COLUMNS:
            figure.colorbar(image, ax=ax, format=PercentFormatter(1, 0))
            continue
        for (y, x), value in np.ndenumerate(accuracy_matrix):
            colour = "black" if value > (min_accuracy + max_accuracy) / 2 else "white"
            text = "" if np.isnan(value) else f"{100 * value:.1f}"
            ax.text(x, y, text, ha="center", va="center", color=colour, size=8)
    return figure


def plot_pareto_fronts(
    figure: Figure, result: ComparisonResult, table: pd.DataFrame
) -> Figure:
    """Plot accuracy against panel size in `table`, with `result`'s Pareto fronts."""
    pareto_fronts = {
        m: result.pareto_front(m == "Held-out") for m in table.measure.unique()
    }
    table = table.assign(key=table.dataset)  # `dataset` becomes a title
    for ax, rows in create_dataset_axes(figure, table, 2.8, ROW_HEIGHT):
        for accuracy_type, points in rows.groupby("measure", sort=False):
            colour, line_style = (
                (RED, "--") if accuracy_type == "Apparent" else (BLUE, "-")
            )
            ax.plot(points["size"], points.accuracy, ".", color=colour, alpha=0.35)
            pareto_front = pareto_fronts[accuracy_type].loc[
                lambda f, key=rows.key.iloc[0]: f.dataset == key
            ]
            ax.step(
                pareto_front.n_genes,
                pareto_front.accuracy,
                f"o{line_style}",
                where="post",
                color=colour,
                mfc="white" if accuracy_type == "Apparent" else colour,
                label=f"{accuracy_type} front",
            )
        if 0 < MIN_RATIO_FOR_LOG_AXIS**2 * rows["size"].min() < rows["size"].max():
            ax.set_xscale("log")
            ax.xaxis.set_major_locator(LogLocator(subs=(1, 3)))
            ax.xaxis.set_major_formatter("{x:g}")
            ax.xaxis.set_minor_formatter("")
        else:
            ax.locator_params("x", integer=True)
        _label_axes(ax, "Genes in the panel")
    _add_legend(figure, 2)
    return figure


def _label_axes(ax: Axes, x_label: str) -> None:
    ax.set(xlabel=x_label, ylabel="Mean accuracy")
    ax.yaxis.set_major_formatter(PercentFormatter(1))


def _add_legend(figure: Figure, column_count: int) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=column_count)
