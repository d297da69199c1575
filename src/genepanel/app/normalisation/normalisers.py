"""Serialisable normalisers, which transform each sample independently of labels."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from msgspec import field
from msgspec.structs import replace

from genepanel._classifiers import (
    Finite,
    Fraction,
    NonNegative,
    Positive,
    Record,
    compute_log_cpm,
)
from genepanel._utils.arrays import Bools, Floats
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel._utils.validation import to_float_array
from genepanel.app.normalisation.value_types import (
    ValueType,
    estimate_noise_floor,
    find_last_cycle,
    to_logs,
)
from genepanel.app.reading.gene_index import GeneIndex

MAX_ABSENT_FRACTION = 0.1  # of the training reads
MAX_DEPTH_RATIO = 20  # A library with so many times fewer reads has failed.
MAX_REFERENCE_DROP = 7  # in log2 units below the median sample

VALUE_TYPE_NAMES = {
    "log": "logarithms, which rise with expression",
    "linear": "linear",
    "counts": "counts",
    "ct": "Ct or ΔCt, which fall with expression",
}

Formulas = tuple[list[str], list[str]]


class DistributionShiftError(InputError):
    """Raised if the distribution of new samples differs from the training data."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause

    def __str__(self) -> str:
        return (
            f"{self.cause} Process the samples exactly as before or, for another "
            "platform or laboratory, call panel.adapt(X, y) with some samples of known "
            "class in y, and predict with the panel that it returns."
        )


class Normaliser(Protocol):
    """The protocol for transforms from raw measurements to model inputs."""

    def transform(
        self, X: pd.DataFrame, index: GeneIndex
    ) -> tuple[pd.DataFrame, Bools]:
        """Return `X` normalised, and a mask of the failed rows, which are NaN.

        X is some columns of the table in `index`. Any reference genes are dropped.
        """

    def to_formulas(self, cells: list[str], add_column: Callable[..., str]) -> Formulas:
        """Return a formula for each of `cells`, and the failed-sample conditions.

        ``add_column(name, formula="")`` extends the spreadsheet, and returns the cell.
        """

    def describe_input(self, is_adapted: bool) -> str:
        """Return a description of the input values that `to_formulas` expects."""


class TrainingCounts(Record, frozen=True):
    """The normaliser to log2(CPM + 1), with statistics of the training libraries."""

    is_integer: bool = field(name="whole")  # Estimated counts are not.
    min_library_size: NonNegative = field(name="fewest_reads")  # without failed ones
    read_fractions: dict[str, Fraction] = field(name="shares")  # by gene

    def __post_init__(self) -> None:
        if not self.read_fractions:
            raise InputError("'shares' must have at least 1 gene; got 0")

    @classmethod
    def fit(cls, X: pd.DataFrame) -> Self:
        """Compute library size and read fraction statistics from the counts `X`."""
        values = to_float_array(X)
        read_fractions = pd.Series(
            np.nansum(values, axis=0) / np.nansum(values), X.columns
        )
        library_sizes = np.nansum(values, axis=1)
        return cls(
            not has_fractions(values).any(),
            float(
                library_sizes[
                    library_sizes >= np.median(library_sizes) / MAX_DEPTH_RATIO
                ].min()
            ),
            # Four digits keep the file small, since every gene has an entry.
            {
                gene: float(f"{fraction:.4g}")
                for gene, fraction in read_fractions.items()
            },
        )

    def transform(
        self, X: pd.DataFrame, index: GeneIndex
    ) -> tuple[pd.DataFrame, Bools]:
        library_sizes = self._estimate_library_sizes(index)
        log_values = compute_log_cpm(np.maximum(X.to_numpy(), 0), library_sizes)
        return pd.DataFrame(log_values, X.index, X.columns), np.isnan(library_sizes)

    def to_formulas(self, cells: list[str], add_column: Callable[..., str]) -> Formulas:
        library_size_cell = add_column("total reads")
        return [f"LOG({cell}/{library_size_cell}*1000000+1,2)" for cell in cells], []

    def describe_input(self, is_adapted: bool) -> str:
        return (
            "The rule takes raw counts, and the sample's total of reads in all "
            f"{len(self.read_fractions):,} genes of the table."
        )

    def _estimate_library_sizes(self, index: GeneIndex) -> Floats:
        """Return the library sizes in `index`, corrected for absent training genes.

        It is NaN for a library that failed, or whose values are not counts.
        """
        column_by_gene = index.locate_genes(list(self.read_fractions), {})
        absent_fraction = (
            pd.Series(self.read_fractions).drop(list(column_by_gene)).sum()
        )
        if absent_fraction > MAX_ABSENT_FRACTION:
            raise DistributionShiftError(
                f"Missing genes account for {absent_fraction:.0%} of the training "
                f"reads, which exceeds the limit of {MAX_ABSENT_FRACTION:.0%} for "
                "counts per million. For a targeted assay, adapt the panel with "
                f"{format_option('reference')} genes."
            )
        values = to_float_array(index.X[list(column_by_gene.values())])
        is_invalid = (values < 0).any(axis=1) | self.is_integer & has_fractions(values)
        if is_invalid.mean() > 1 / 2:
            raise DistributionShiftError(
                "The panel was trained on raw counts, and requires them; got "
                "fractional or negative values, on another scale, in "
                f"{is_invalid.sum()} of {len(values)} samples."
            )
        library_sizes = np.nansum(values, axis=1) / (1 - absent_fraction)
        is_low_depth = library_sizes <= self.min_library_size / MAX_DEPTH_RATIO
        if len(library_sizes) > 2 and is_low_depth.mean() > 1 / 2:
            raise DistributionShiftError(
                "The counts are on another scale: the median library size must exceed "
                f"1/{MAX_DEPTH_RATIO} of the training minimum, "
                f"{self.min_library_size:,.0f}; got {np.median(library_sizes):,.0f}."
            )
        return np.where(is_invalid | is_low_depth, np.nan, library_sizes)


def has_fractions(values: Floats) -> Bools:
    """Return a mask of the rows of `values` that contain a non-integer."""
    return np.count_nonzero(values > np.floor(values), axis=1) > 0


class Measurement(Record, frozen=True, omit_defaults=True):
    """The normaliser to log2 expression, relative to any reference genes.

    Examples
    --------
    >>> ct = pd.DataFrame({"MYC": [24, np.nan], "ACTB": [20, 21]})
    >>> logs, is_failed = Measurement.fit(ct, "ct", ["ACTB"]).transform(ct)
    >>> logs.MYC.tolist()
    [-4.0, -14.0]
    """

    values: ValueType
    reference: tuple[str, ...] = ()
    floor: Positive | None = None  # added to linear values or counts, before the log
    last_cycle: Positive | None = None  # the Ct of an undetermined well; None for ΔCt
    typical_reference: Finite | None = None  # the median sample's reference level

    @classmethod
    def fit(
        cls, X: pd.DataFrame, value_type: Any, reference: Sequence[str] = ()
    ) -> Self:
        """Fit the normaliser to `X`, given its `value_type` and `reference` genes."""
        values, floor, last_cycle = to_float_array(X), None, None
        if value_type == "linear":
            floor = estimate_noise_floor(values)
        elif value_type == "ct":
            last_cycle = find_last_cycle(values, to_float_array(X[list(reference)]))
        elif value_type == "counts":
            if (values < 0).any():
                raise InputError(
                    f"{format_option('values', 'counts')} requires non-negative "
                    f"values; got a minimum of {np.nanmin(values):g}."
                )
            floor = 1.0
        measurement = cls(value_type, tuple(reference), floor, last_cycle)
        if not reference:
            return measurement
        reference_levels = measurement.compute_reference_levels(X)
        if np.isnan(reference_levels).all():
            raise InputError(
                "At least 1 sample must have a value for every reference gene, "
                f"{format_names(reference)}; got 0."
            )
        return replace(
            measurement, typical_reference=float(np.nanmedian(reference_levels))
        )

    def transform(
        self, X: pd.DataFrame, index: GeneIndex | None = None
    ) -> tuple[pd.DataFrame, Bools]:
        X_targets = X.drop(columns=list(self.reference))
        reference_levels = self.compute_reference_levels(X)
        log_values = (
            self._to_logs(to_float_array(X_targets)) - reference_levels[:, None]
        )
        return pd.DataFrame(
            log_values, X.index, X_targets.columns, copy=False
        ), np.isnan(reference_levels)

    def to_formulas(self, cells: list[str], add_column: Callable[..., str]) -> Formulas:
        log_formulas = list(map(self._format_log, cells))
        if not self.reference:
            return log_formulas, []
        reference_cells = list(map(add_column, self.reference))
        log_arguments = ",".join(map(self._format_log, reference_cells))
        reference_level_cell = add_column(
            "reference level", f"AVERAGE({log_arguments})"
        )
        failure_conditions = [
            f"NOT({self._format_is_detected(cell)})" for cell in reference_cells
        ]
        if self.typical_reference is not None:
            min_level = self.typical_reference - MAX_REFERENCE_DROP
            failure_conditions.append(f"{reference_level_cell}<{min_level:.8G}")
        return [
            f"({log_formula}-{reference_level_cell})" for log_formula in log_formulas
        ], failure_conditions

    def describe_input(self, is_adapted: bool) -> str:
        if self is IDENTITY:
            return "The rule takes values on the scale of the training table."
        if self.last_cycle is not None:
            return (
                "The rule takes Ct values; an undetermined well can be left as it is."
            )
        description_by_type = {
            "log": "logarithms",
            "linear": "linear values",
            "ct": "ΔCt values",
        }
        return (
            f"The rule takes {description_by_type.get(self.values, 'raw counts')}, "
            f"like those that {'adapted' if is_adapted else 'trained'} the panel."
        )

    def describe(self, is_declared: bool) -> str:
        """Return a note on the value type and `reference` genes."""
        description = f"The values are taken as {VALUE_TYPE_NAMES[self.values]}"
        if self.reference:
            description += f", relative to {format_names(self.reference, 6)}"
        if not is_declared:
            description += (
                f"; for Ct or ΔCt values, give {format_option('values', 'ct')}"
            )
        return f"{description}."

    def get_warnings(self) -> list[str]:
        """Return a warning if Ct values have no `reference` genes, else []."""
        if self.last_cycle is None or self.reference:
            return []
        option_name = format_option("reference")
        return [f"Without {option_name} genes, a Ct also shows the amount of RNA."]

    def compute_reference_levels(self, X: pd.DataFrame) -> Floats:
        """Return the row means of log `reference` expression in `X`; NaN if failed."""
        if not self.reference:
            return np.zeros(len(X))
        values = to_float_array(X[list(self.reference)])
        reference_levels = self._to_logs(values).mean(axis=1)
        is_failed = self.is_undetected(values).any(axis=1)
        if self.typical_reference is not None:
            is_failed |= reference_levels < self.typical_reference - MAX_REFERENCE_DROP
        return np.where(is_failed, np.nan, reference_levels)

    def is_undetected(self, values: Floats) -> Any:
        """Return a mask of the entries of `values` below the detection limit."""
        if self.last_cycle is not None:
            # Instruments write 0, -1 or nothing for a well without amplification.
            return ~((values > 0) & (values < self.last_cycle))
        return (values <= 0) & (self.floor is not None)

    def _format_is_detected(self, cell: str) -> str:
        if self.last_cycle is not None:  # N gives 0 for text or an empty cell.
            return f"AND(N({cell})>0,N({cell})<{self.last_cycle:g})"
        return f"ISNUMBER({cell})" if self.floor is None else f"N({cell})>0"

    def _to_logs(self, values: Floats) -> Floats:
        if self.last_cycle is not None:
            values = np.where(self.is_undetected(values), self.last_cycle, values)
        # Each further cycle means half the expression.
        return -values if self.values == "ct" else to_logs(values, self.floor)

    def _format_log(self, cell: str) -> str:
        if self.last_cycle is not None:
            cell = f"IF({self._format_is_detected(cell)},{cell},{self.last_cycle:.8G})"
        if self.floor is not None:
            return f"LOG(MAX({cell},0)+{self.floor:.8G},2)"
        return f"(-{cell})" if self.values == "ct" else cell


IDENTITY = Measurement("log")  # for values of an undeclared type, which stay unchanged
