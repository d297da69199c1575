"""Validate a dataset, and determine its normalisation, groups and batches."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import pandas as pd
from scipy import stats
from sklearn.pipeline import make_pipeline

from genepanel import preprocess
from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils import validation
from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError, format_option
from genepanel.app.confounders.association import (
    SIGNIFICANCE_LEVEL,
    describe_missingness_by_class,
)
from genepanel.app.confounders.batches import Confounders, find_confounders
from genepanel.app.confounders.depth import equalise_depth, subsample_reads
from genepanel.app.confounders.groups import infer_groups
from genepanel.app.confounders.metadata import make_metadata_columns
from genepanel.app.normalisation.normalisers import Measurement
from genepanel.app.normalisation.training import (
    ValueOptions,
    choose_normalisation,
    describe_normalisation,
)
from genepanel.app.panel.extraction import extract_fields
from genepanel.app.panel.panel import Panel
from genepanel.app.reading import labels
from genepanel.app.reading.non_gene_columns import find_ambiguous_columns
from genepanel.app.selection.constraints import GeneConstraints, find_duplicate_genes
from genepanel.assessment.cohort import Cohort, make_cohort
from genepanel.datasets import Dataset
from genepanel.selectors._forward import AsinhZScores
from genepanel.selectors._forward_kernels import sum_by_fold
from genepanel.selectors.base import find_candidate_columns

MIN_SAMPLES, MAX_SAMPLES = 4, 20_000
TOP_GENE_COUNT = 20  # by each of two rankings; `check_are_genes` examines them
MIN_VARIANCE = 1e-9  # of z-scores within classes; keeps an F-score finite
NO_DECLARATIONS, NO_CONSTRAINTS = ValueOptions(), GeneConstraints()


class AmbiguousColumnError(InputError):
    """A candidate column cannot be classified as either a gene or metadata."""


@dataclass(frozen=True)
class Prepared:
    """A validated dataset with its normalisation, confounders and gene constraints."""

    data: Dataset  # its genes, groups, batches and notes are final
    cohort: Cohort  # its values have been through any `measurement`
    log_cpm: preprocess.LogCPM | None  # fitted on all the samples, if they are counts
    values: pd.DataFrame  # the expression as a method sees it
    confounders: Confounders
    measurement: Measurement | None
    constraints: GeneConstraints
    asinh_scale: float  # as `AsinhZScores` found it for the `values`
    f_scores: pd.Series  # of each gene of the `values`, on all the samples

    @cached_property
    def scaled(self) -> AsinhZScores:
        """The z-scores of `values`; computed lazily, to limit peak memory."""
        return AsinhZScores(np.ascontiguousarray(self.values), self.asinh_scale)

    @cached_property
    def deduplicated_constraints(self) -> GeneConstraints:
        """The `constraints`, with duplicate genes excluded."""
        X = pd.DataFrame(self.cohort.values, columns=self.cohort.genes, copy=False)
        if self.constraints.allowed is not None:
            X = X[list(self.constraints.allowed)]
        X = X.loc[:, X.max() > X.min()]
        duplicate_genes = find_duplicate_genes(X, self.constraints.forced)
        return self.constraints.exclude_genes(duplicate_genes).resolve(
            self.cohort.genes
        )

    def compute_correlations(self, panel: list[str]) -> pd.DataFrame:
        """Return the Pearson correlation of every gene with each gene of `panel`."""
        Z, gene_names = self.scaled.Z, pd.Index(map(str, self.values.columns))
        return pd.DataFrame(
            Z.T @ Z[:, gene_names.get_indexer(panel)] / len(Z), gene_names, panel
        )

    def build_model(self, selector: Any) -> Any:
        """Return `selector`, in a pipeline after `log_cpm` if that is set."""
        if self.log_cpm is None:
            return selector
        return make_pipeline(self.log_cpm, selector)

    def build_panel(self, selector: Any) -> Panel:
        """Return the `Panel` of `selector`, which was fitted on `values`."""
        data = self.data
        fields = extract_fields(
            self.build_model(selector), data.X, data.y, self.measurement
        )
        return Panel(**fields).with_symbols(data.symbols)

    def equalise_depth(self) -> Floats:
        """Return `values` with the sequencing depth equalised across samples."""
        values, measurement = self.values, self.measurement
        if measurement is None or not measurement.reference:
            return equalise_depth(np.ascontiguousarray(values))
        if self.data.X.shape[1] < MIN_GENES_FOR_FULL_MATRIX:
            is_reference = self.data.X.columns.isin(measurement.reference)
            read_counts = np.maximum(self.data.X.to_numpy(), 0)
            return subsample_reads(read_counts, is_reference)[:, ~is_reference]
        # Subtracting the reference genes has hidden which values were undetected.
        unreferenced_measurement = msgspec.structs.replace(measurement, reference=())
        values, _ = unreferenced_measurement.transform(self.data.X[values.columns])
        return equalise_depth(np.ascontiguousarray(values))

    def check_panel_size(self, n_genes: Any) -> None:
        """Raise InputError unless forced count <= `n_genes` <= candidate count."""
        columns, forced_indices = find_candidate_columns(
            self.values.columns, self.constraints.forced, self.constraints.allowed
        )
        _, max_size = validation.parse_size_range(n_genes, len(columns))
        if max_size < len(forced_indices):
            raise InputError(
                f"{format_option('include')} names {len(forced_indices)} genes, which "
                f"exceeds the panel size {format_option('n_genes', n_genes)}."
            )


def prepare(
    data: Dataset,
    options: ValueOptions = NO_DECLARATIONS,
    find_replicates: bool = True,
    constraints: GeneConstraints = NO_CONSTRAINTS,
) -> Prepared:
    """Validate `data`, and return it with its normalisation, groups and batches."""
    _check_size(data)
    if ignored_genes := [name for name in data.ignored if name in data.X]:
        data = data.move_genes_to_metadata(ignored_genes)
    data, measurement, to_cpm = choose_normalisation(data, options, constraints.forced)
    cohort = make_cohort(data.X, data.y, data.groups)
    X = pd.DataFrame(cohort.values, cohort.samples, cohort.genes, copy=False)
    y = pd.Series(cohort.classes[cohort.labels], cohort.samples, name=data.y.name)
    data = replace(data, X=X, y=y)

    # A measurement converts each sample by itself, so it can precede the folds.
    values = X if measurement is None else measurement.transform(X)[0]
    constraints, log_cpm = constraints.resolve(values.columns), None
    if to_cpm:
        log_cpm = preprocess.LogCPM(_get_unfiltered_genes(constraints))
        values = log_cpm.set_output(transform="default").fit_transform(X, y)
    value_array = np.ascontiguousarray(values)
    z_scores = AsinhZScores(value_array)
    f_scores, top_columns = _rank_genes(z_scores, cohort)
    f_scores = pd.Series(f_scores, values.columns)
    critical_f = stats.f.isf(SIGNIFICANCE_LEVEL, *cohort.degrees_of_freedom)
    top_scores = f_scores.iloc[top_columns]
    check_are_genes(data, top_scores.index[top_scores > critical_f], constraints)
    notes = describe_normalisation(data, options, measurement, log_cpm)

    metadata_columns = make_metadata_columns(data)
    if data.find_groups:
        cohort, group_notes = infer_groups(
            cohort, value_array, metadata_columns, find_replicates
        )
        notes += group_notes
    cohort.check_testable()
    is_normalised = _is_free_of_depth(measurement)
    confounders = find_confounders(
        data, cohort, z_scores, metadata_columns, f_scores, is_normalised
    )
    cohort = replace(cohort, batches=confounders.batches)
    if measurement is not None:  # last, since the depth tests need raw values
        cohort = replace(cohort, values=value_array, genes=values.columns)
    notes += confounders.get_notes() + describe_missingness_by_class(cohort)

    groups = pd.Series(cohort.groups, X.index) if cohort.is_grouped else None
    batches = None if cohort.batches is None else pd.Series(cohort.batches, X.index)
    data = replace(data, groups=groups, batches=batches).with_notes(*notes)
    return Prepared(
        data,
        cohort,
        log_cpm,
        values,
        confounders,
        measurement,
        constraints,
        z_scores.asinh_scale,
        f_scores,
    )


def check_are_genes(
    data: Dataset, genes: Iterable[Any], constraints: GeneConstraints
) -> None:
    """Raise AmbiguousColumnError if a candidate in `genes` may be metadata.

    Dropping a marker would hide a signal, and keeping a clinical value would fake one.
    """
    candidates = [
        gene
        for gene in genes
        if gene in data.X and gene not in data.included
        if constraints.allowed is None or gene in constraints.allowed
    ]
    reason_by_gene = {
        g: "it stands among the metadata" for g in candidates if g in data.isolated
    }
    reason_by_gene |= find_ambiguous_columns(data.X, candidates)
    if not reason_by_gene:
        return
    reasons_text = "; ".join(
        f"{name!r} ({reason})" for name, reason in reason_by_gene.items()
    )
    column = next(iter(reason_by_gene))
    suffix = " Answer for each column." if len(reason_by_gene) > 1 else ""
    raise AmbiguousColumnError(
        f"The panel could include a column that may not be a gene: {reasons_text}. If "
        f"it is a gene, give {format_option('keep_gene', column)}; if it is a clinical "
        f"or technical value, give {format_option('ignore_column', column)}.{suffix}"
    )


def _is_free_of_depth(measurement: Measurement | None) -> bool:
    """Return whether `measurement` declares values that are independent of depth."""
    if measurement is None:
        return False
    if measurement.reference:  # a floor is added first, so low counts keep 1 / depth
        return measurement.floor is None
    return measurement.last_cycle is None  # raw Ct values show the amount of RNA


def _get_unfiltered_genes(constraints: GeneConstraints) -> tuple[str, ...]:
    """Return the genes of `constraints` that are exempt from the expression filter."""
    if constraints.allowed and len(constraints.allowed) < MIN_GENES_FOR_FULL_MATRIX:
        return constraints.allowed
    return constraints.forced


def _check_size(data: Dataset) -> None:
    if data.y is None:
        raise InputError(labels.describe_target_candidates(data))
    validation.check_integer("n_samples", len(data.X), MIN_SAMPLES, MAX_SAMPLES)
    if (class_count := data.y.nunique()) > (max_classes := labels.MAX_CLASSES):
        raise InputError(
            f"y must have at most {max_classes} classes; got {class_count}."
        )


def _rank_genes(z_scores: AsinhZScores, cohort: Cohort) -> tuple[Floats, list[int]]:
    """Return the F-scores of `z_scores`, and top univariate and stepwise columns."""
    top_count, rows = (
        min(TOP_GENE_COUNT, z_scores.Z.shape[1]),
        np.arange(len(z_scores.Z)),
    )
    class_sums, _ = sum_by_fold(z_scores.Z, rows, cohort.labels, np.zeros_like(rows))
    class_means, within_variance = (
        class_sums.compute_moments()
    )  # z-scores have overall mean 0
    between_variance = (
        class_sums.sizes @ np.square(class_means) / (len(class_means) - 1)
    )
    f_scores = between_variance / np.maximum(within_variance, MIN_VARIANCE)
    top_columns = np.argsort(-f_scores, kind="stable")[:top_count]
    path_columns = z_scores.select_path(
        rows, cohort.labels, top_count, sums=class_sums
    ).genes
    return f_scores, list(dict.fromkeys([*top_columns, *path_columns]))
