"""Convert a panel to spreadsheet formulas that take raw measurements.

Formulas name cells and never genes, so no gene's name can be taken for a formula.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import batched, combinations
from string import ascii_uppercase
from typing import Any, NamedTuple

import numpy as np

from genepanel._classifiers import DiscriminantModel, KNNModel, SVMModel
from genepanel.app.panel.adaptation import compute_limits
from genepanel.app.panel.predict import MAX_MISSING_FRACTION, get_effective_model
from genepanel.app.panel.record import PanelRecord

MAX_LINEAR_ASINH = 1e-5  # below it, asinh(x) is x to ten digits
CUT_OFF_DECIMALS = 6
# Excel's limits are 8,192 characters a formula, 255 arguments and 16,384 columns.
MAX_FORMULA_LENGTH = 8000  # references grow when a formula is filled down
MAX_ARGUMENTS = 250
MAX_COLUMNS = 16_384
MAX_TERMS = 300  # of a sum in one cell; each has at most 24 characters
NO_PREDICTION = '"no call"'
KNN_MESSAGE = (
    "This panel has no formula: it predicts by a vote of the nearest training "
    "samples. Use predict, or choose a panel with the default method."
)
TOO_LARGE_MESSAGE = (
    "This panel has no formula: it has more genes, reference genes or classes than "
    "Excel allows. Use predict."
)
LIMITATIONS_NOTE = (
    "Unlike predict, a spreadsheet does not detect an outlier or another platform. "
    "For values measured in another way, adapt the panel and take its rule. "
    "The formulas have English function names, decimal points, and commas between "
    "arguments. In another locale, such as German or French, paste them into a "
    "spreadsheet set to English (US); the saved file then opens in any locale."
)


class Column(NamedTuple):
    """A spreadsheet column: its `cell` address in row 2, `heading` and `formula`."""

    cell: str
    heading: str
    formula: str = ""  # none for a value that is typed in


@dataclass(frozen=True, repr=False)
class Rule:
    """Spreadsheet formulas that reproduce a panel's predictions, one row per sample.

    Attributes
    ----------
    inputs, formulas : list of (cell, heading, formula)
        The columns to fill in, and those that compute; the last is the prediction.
        Both are empty for kNN, which has no formula, and beyond Excel's limits.
    cut_off : float or None
        For two classes, the score above which the second is predicted.
    summary : str
        What to enter, and how the prediction is made, after any warning that the
        panel's verdict was "none" or "confounded".
    """

    summary: str
    inputs: list[Column]
    formulas: list[Column]
    cut_off: float | None = None
    limits: str = LIMITATIONS_NOTE

    def __repr__(self) -> str:
        if not self.formulas:
            return self.summary
        lines = [self.summary, "", "Enter, with the sample's name in A2:"]
        lines += [f"  {column.cell}  {column.heading!r}" for column in self.inputs]
        lines += ["", "Paste these, and fill them down:"]
        for cell, name, formula in self.formulas:
            lines += [f"  {cell}  {name!r}", f"      {formula}"]
        return "\n".join([*lines, "", self.limits])


class _Sheet:
    """A builder of spreadsheet columns. Column A is reserved for sample names."""

    def __init__(self) -> None:
        self.columns: list[Column] = []

    def add_column(self, name: str, formula: str = "") -> str:
        """Append a column with `name` and `formula`, and return its cell address."""
        column_letters, column_number = "", len(self.columns) + 2
        while column_number:
            column_number, letter_index = divmod(
                column_number - 1, len(ascii_uppercase)
            )
            column_letters = ascii_uppercase[letter_index] + column_letters
        self.columns.append(
            Column(f"{column_letters}2", name, formula and f"={formula}")
        )
        return self.columns[-1].cell

    def build_sum(
        self, weights: Iterable[float], cells: list[str], constant: float = 0
    ) -> str:
        """Return the formula `weights` @ `cells` + `constant`, split if too long."""
        if len(cells) <= MAX_TERMS:
            return _format_sum(weights, cells, constant)
        batches = (batched(seq, MAX_TERMS, strict=False) for seq in (weights, cells))
        partial_sums = [
            self.add_column("partial sum", _format_sum(batch_weights, batch_cells))
            for batch_weights, batch_cells in zip(*batches, strict=True)
        ]
        return _format_sum([1] * len(partial_sums), partial_sums, constant)


def build_rule(panel: PanelRecord) -> Rule:
    """Return the `Rule` whose formulas reproduce the predictions of `panel`."""
    model, stored_cut_off = get_effective_model(panel)
    if isinstance(model, KNNModel):
        return Rule(" ".join([*panel.warnings, KNN_MESSAGE]), [], [])
    sheet = _Sheet()
    cells = [
        sheet.add_column(panel.renamed_genes.get(gene, gene)) for gene in panel.genes
    ]
    value_formulas, failure_checks = panel.normaliser.to_formulas(
        cells, sheet.add_column
    )
    # An undetermined well has a value. Any other missing value takes the training mean.
    has_wells = panel.measurement and panel.measurement.last_cycle
    z_score_cells = []
    for index, (gene, cell) in enumerate(zip(panel.genes, cells, strict=True)):
        z_formula = _format_z_score(
            model, index, _format_adaptation(panel, index, value_formulas[index])
        )
        fill_value = _format_number(model.mean[index]) if model.spread is None else "0"
        formula = (
            z_formula if has_wells else f"IF(ISNUMBER({cell}),{z_formula},{fill_value})"
        )
        z_score_cells.append(sheet.add_column(f"scaled {gene}", formula))
    if not has_wells:
        min_count = len(cells) - int(MAX_MISSING_FRACTION * len(cells))
        failure_checks.append(f"COUNT({cells[0]}:{cells[-1]})<{min_count}")

    cut_off, class_literals = None, list(map(_format_string, panel.classes))
    if len(class_literals) == 2:
        weights, cut_off = _get_binary_weights(model)
        if stored_cut_off:
            cut_off += stored_cut_off.compute_shift(model)
        cut_off = round(cut_off, CUT_OFF_DECIMALS) + 0.0  # avoids negative zero
        score_cell = sheet.add_column("score", sheet.build_sum(weights, z_score_cells))
        class_0, class_1 = class_literals
        prediction_formula = f"IF({score_cell}>{cut_off:.8G},{class_1},{class_0})"
        decision_text = (
            f"A score above {cut_off:.8G} predicts {class_1}; any other, {class_0}."
        )
        if stored_cut_off:
            decision_text += (
                f" That was set to find {100 * stored_cut_off.sensitivity:g}%"
            )
            decision_text += f" of {class_literals[stored_cut_off.positive]}"
            decision_text += " on the first platform." if panel.adaptation else "."
    else:
        score_cells = _add_class_scores(sheet, model, panel.classes, z_score_cells)
        score_range = f"{score_cells[0]}:{score_cells[-1]}"
        argmax_formula = f"MATCH(MAX({score_range}),{score_range},0)"
        prediction_formula = f"CHOOSE({argmax_formula},{','.join(class_literals)})"
        decision_text = "The class with the highest score is predicted."
    if failure_checks:
        prediction_formula = (
            f"IF(OR({','.join(failure_checks)}),{NO_PREDICTION},{prediction_formula})"
        )
    sheet.add_column("call", f"IFERROR({prediction_formula},{NO_PREDICTION})")
    if (
        len(sheet.columns) >= MAX_COLUMNS
        or max(len(failure_checks), len(class_literals)) > MAX_ARGUMENTS
        or max(len(column.formula) for column in sheet.columns) > MAX_FORMULA_LENGTH
    ):
        return Rule(" ".join([*panel.warnings, TOO_LARGE_MESSAGE]), [], [])
    input_note = panel.normaliser.describe_input(panel.adaptation is not None)
    return Rule(
        " ".join([*panel.warnings, input_note, decision_text]),
        [column for column in sheet.columns if not column.formula],
        [column for column in sheet.columns if column.formula],
        cut_off,
    )


def _format_adaptation(panel: PanelRecord, j: int, value: str) -> str:
    """Return the formula that maps `value` of gene `j` to the training scale."""
    if panel.adaptation is None or panel.moments is None:
        return value
    lower_bound, upper_bound = (
        _format_number(bounds[j]) for bounds in compute_limits(panel.moments)
    )
    slope, intercept = panel.adaptation.slope[j], panel.adaptation.intercept[j]
    affine_formula = _format_sum([slope], [value], intercept)
    log_formula = f"MIN(MAX({affine_formula},{lower_bound}),{upper_bound})"
    return (
        log_formula
        if panel.floor is None
        else f"(POWER(2,{log_formula}){-panel.floor:+.8G})"
    )


def _format_z_score(model: DiscriminantModel | SVMModel, j: int, value: str) -> str:
    if model.spread is None:  # not centred either, as in `impute_and_scale`
        return value
    mean, std = model.mean[j], model.spread[j]
    if not std:
        return "0"
    if isinstance(model, DiscriminantModel):
        if abs(mean) + std < MAX_LINEAR_ASINH:  # as for logarithms
            mean, std = mean * model.asinh_scale, std * model.asinh_scale
        else:
            value = f"ASINH({value}/{_format_number(model.asinh_scale)})"
    return f"({value}{-mean:+.8G})/{_format_number(std)}"


def _get_binary_weights(model: DiscriminantModel | SVMModel) -> tuple[Any, float]:
    """Return the weights and threshold of a binary `model`, oriented to class 1."""
    coef = np.array(model.coef)
    if isinstance(model, SVMModel):
        return -coef[0], model.intercept[0]
    return coef[1] - coef[0], model.intercept[0] - model.intercept[1]


def _add_class_scores(
    sheet: _Sheet,
    model: DiscriminantModel | SVMModel,
    classes: Sequence[Any],
    z_scores: list[str],
) -> list[str]:
    """Add class scores (votes for an SVM) to `sheet`, and return their cells."""
    score_formulas = [
        sheet.build_sum(weights, z_scores, intercept)
        for weights, intercept in zip(model.coef, model.intercept, strict=True)
    ]
    if isinstance(model, SVMModel):
        vote_terms: dict[Any, list[str]] = {name: [] for name in classes}
        class_pairs = combinations(classes, 2)
        for (class_a, class_b), decision_formula in zip(
            class_pairs, score_formulas, strict=True
        ):
            cell = sheet.add_column(
                f"pair {class_a} against {class_b}", decision_formula
            )
            vote_terms[class_a].append(f"IF({cell}>0,1,0)")
            vote_terms[class_b].append(f"IF({cell}>0,0,1)")
        score_formulas = ["+".join(terms) for terms in vote_terms.values()]
    return [
        sheet.add_column(f"score of {name}", score)
        for name, score in zip(classes, score_formulas, strict=True)
    ]


def _format_sum(
    weights: Iterable[float], terms: Iterable[str], constant: float = 0
) -> str:
    addends = [f"{w:+.8G}*{term}" for w, term in zip(weights, terms, strict=True)]
    return "".join([*addends, f"{constant:+.8G}" if constant else ""]).removeprefix("+")


def _format_number(value: float) -> str:
    return f"{value:.8G}"  # the model itself scores in single precision


def _format_string(name: Any) -> str:
    """Return `name` as a single-line spreadsheet string literal."""
    printable_text = "".join(c if c.isprintable() else " " for c in str(name))
    return '"{}"'.format(printable_text.replace('"', '""'))
