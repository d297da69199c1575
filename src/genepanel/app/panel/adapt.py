"""Validate a new platform's samples, and compute the fields of the adapted panel."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from msgspec.structs import replace

from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names
from genepanel.app.io.numerals import has_undetermined_wells, mask_undetermined
from genepanel.app.normalisation import value_types
from genepanel.app.normalisation.normalisers import (
    Measurement,
    TrainingCounts,
    has_fractions,
)
from genepanel.app.panel.adaptation import fit_adaptation
from genepanel.app.panel.predict import check_measured
from genepanel.app.panel.record import PanelRecord
from genepanel.app.panel.sample_hashes import UNLABELLED, hash_samples, merge_labels
from genepanel.app.panel.version_1 import ADAPT_ERROR
from genepanel.app.reading.gene_index import (
    Assignments,
    GeneIndex,
    strip_duplicate_suffix,
)

PROPORTION_SUM_TOLERANCE = (
    0.015  # of class proportions, so that 0.33 can stand for a third
)
MIN_FAILED_WELL_DROP = 4  # in log2 units below every other sample of its class


def compute_adapted_fields(
    panel: PanelRecord,
    X: pd.DataFrame,
    y: Any,
    values: str | None,
    reference: str | Sequence[str] | None,
    annotation: pd.Series | None,
    class_proportions: Any,
    gene_columns: Mapping[str, str],
) -> dict[str, Any]:
    """Return the fields of `panel` that `Panel.adapt` replaces, fitted on `X`."""
    if panel.moments is None:
        raise InputError(ADAPT_ERROR)
    labels = encode_partial_labels(X, y, panel.classes)
    proportions = _parse_class_proportions(class_proportions, panel.classes)
    if values != "ct" and has_undetermined_wells(X):
        raise value_types.make_direction_error("include undetermined wells")
    gene_index = GeneIndex(mask_undetermined(X), annotation, are_ct=values == "ct")
    column_by_gene = _choose_columns(panel, gene_index, gene_columns)
    if reference is None and values in ("ct", "counts"):
        reference = _locate_references(panel, gene_index)
    reference_genes = gene_index.resolve_references(
        reference, [*column_by_gene, *column_by_gene.values()]
    )
    column_map = column_by_gene | {gene: gene for gene in reference_genes}
    scale_genes = [gene for gene in panel.scale.genes if gene not in column_map]
    X_raw = gene_index.extract_values(
        column_map | names.match_names(scale_genes, X.columns)
    )

    _check_declarations(labels, panel.classes, values, proportions)
    labels, is_duplicate = merge_labels(X_raw, labels)
    X_raw, labels = X_raw[~is_duplicate], labels[~is_duplicate]
    gene_index.X = gene_index.X[~is_duplicate]
    X_numeric, X_used = gene_index.X.select_dtypes("number"), X_raw[list(column_map)]
    value_type = _get_value_type(panel, X_numeric, X_used, values, reference_genes)
    training_counts, measurement = None, Measurement("counts")
    if value_type == "counts" and not reference_genes:
        training_counts = TrainingCounts.fit(X_numeric)
    else:
        measurement = Measurement.fit(X_used, value_type, reference_genes)
    X_normalised, is_failed = (training_counts or measurement).transform(
        X_raw, gene_index
    )
    log_values = X_normalised[panel.genes]
    check_measured(log_values[~is_failed])

    notes = [measurement.describe(is_declared=values is not None)]
    if is_duplicate.any():
        notes.append(f"Left out, as repeats of other samples: {is_duplicate.sum()}.")
    if training_counts is None:
        is_undetected = measurement.is_undetected(X_raw[panel.genes].to_numpy())
        log_values, well_notes = _mask_failed_wells(log_values, is_undetected, labels)
        notes += well_notes + measurement.get_warnings()
    renamed_columns = {
        g: c for g, c in column_by_gene.items() if not names.match_names([g], [c])
    }
    if renamed_columns:
        renamed_text = ", ".join(
            f"{g!r} is {column!r}" for g, column in renamed_columns.items()
        )
        notes.append(f"Matched to columns of other names: {renamed_text}.")
    adaptation = fit_adaptation(
        panel.moments,
        X_normalised,
        log_values,
        labels,
        panel.classes,
        proportions,
        may_be_delta_ct=values is None and value_type == "log",
    )
    return {
        # The old references' names may mean other genes on the new platform.
        "symbols": {g: s for g, s in panel.symbols.items() if g in panel.genes},
        "repeated_names": gene_index.find_preceding_columns(column_by_gene.values()),
        "counts": training_counts,
        "measurement": None if training_counts else measurement,
        "adaptation": replace(
            adaptation,
            columns=renamed_columns,
            samples=hash_samples(X_raw, list(X_raw), list(column_map)),
            notes=notes + adaptation.notes,
        ),
    }


def encode_partial_labels(X: pd.DataFrame, y: Any, classes: Sequence[Any]) -> Ints:
    """Return the index in `classes` of each label in `y`; `UNLABELLED` if missing."""
    if y is None:
        return np.full(len(X), UNLABELLED)
    y = pd.Series(y) if isinstance(y, dict) else validation.to_pandas(y, samples_of=X)
    if isinstance(y, pd.DataFrame):
        y = y.squeeze(axis=1)
    if isinstance(y, pd.Series) and not y.index.equals(X.index):
        if bad_names := [*y.index.difference(X.index), *y.index[y.index.duplicated()]]:
            raise InputError(
                "y must name samples of X, once each; got unknown or duplicate names "
                f"{format_names(bad_names)}. To match by position, pass "
                "y.to_numpy()."
            )
        y = y.astype(object).reindex(X.index)
    y = np.asarray(y, object)
    if y.shape != (len(X),):
        raise InputError(
            f"y must have an entry for each of the {len(X)} samples, None if unknown; "
            f"got shape {y.shape}."
        )
    y = np.where(pd.isna(y), "", y)
    class_indices = _match_classes(y, classes)
    if unknown_labels := {str(label) for label in y[pd.isna(class_indices)]}:
        raise InputError(
            "Labels (y) must be among the panel's classes, "
            f"{format_names(classes, 12)}; got {format_names(sorted(unknown_labels))}. "
            "Spell the labels as in training, or filter with "
            f"{format_option('classes')}."
        )
    return np.array(class_indices)


def _match_classes(labels: Any, classes: Sequence[Any]) -> list[Any]:
    """Return the indices of `labels` in `classes`; `UNLABELLED` for "", else None."""
    class_indices = {
        key: i for i, name in enumerate(classes) for key in (name, str(name))
    }
    class_indices[""] = UNLABELLED
    label_keys = [
        label if label in class_indices else _format_label(label) for label in labels
    ]
    # Accept tumor for Tumor. In a short label, such as Aa, case is significant.
    long_keys = {str(key) for key in label_keys if len(str(key)) > 2}
    for key, name in names.match_names(long_keys, map(str, classes)).items():
        if key.casefold() == name.casefold():
            class_indices[key] = class_indices[name]
    return [class_indices.get(key) for key in label_keys]


def _format_label(label: Any) -> str:
    """Return `label` as a string, undoing pandas' upcast of 1 to 1.0."""
    return str(int(label) if isinstance(label, float) and label.is_integer() else label)


def _parse_class_proportions(proportions: Any, classes: Sequence[Any]) -> Floats | None:
    """Validate `proportions`, and return an array in the order of `classes`."""
    if proportions is None:
        return None
    if isinstance(proportions, str) and proportions == "equal":
        return np.full(len(classes), 1 / len(classes))
    option_name = format_option("class_proportions").removesuffix("=")
    if not isinstance(proportions, Mapping | pd.Series):
        raise InputError(
            f"{option_name} must be 'equal', or map each of "
            f"{format_names(classes, 12)} to a fraction; got {proportions!r}."
        )
    proportions = dict(proportions.items())
    class_indices, class_fractions = (
        _match_classes(proportions, classes),
        [*proportions.values()],
    )
    if None in class_indices or sorted(class_indices) != list(range(len(classes))):
        raise InputError(
            f"{option_name} must name each of the panel's classes once: "
            f"{format_names(classes, 12)}; got "
            f"{format_names(proportions, 12) or 'none'}."
        )
    for name, fraction in proportions.items():
        if isinstance(fraction, Real) and fraction == 0:
            raise InputError(
                f"{option_name} must be positive for every class; got 0 for {name!r}. "
                "Add about 3 labelled samples per class."
            )
    are_fractions = all(
        isinstance(f, Real) and 0 < float(f) <= 1 for f in class_fractions
    )
    if not are_fractions or abs(sum(class_fractions) - 1) > PROPORTION_SUM_TOLERANCE:
        raise InputError(
            f"{option_name} must be fractions that sum to 1; got {class_fractions}."
        )
    return np.array(class_fractions, float)[np.argsort(class_indices)] / float(
        sum(class_fractions)
    )


def _check_declarations(
    labels: Ints, classes: Sequence[Any], values: str | None, proportions: Floats | None
) -> None:
    """Raise InputError if `values` or `proportions` is missing or inapplicable."""
    if proportions is not None and UNLABELLED not in labels:
        raise InputError(
            f"{format_option('class_proportions')} requires unlabelled samples; got "
            f"{len(labels)} samples, all labelled. Omit the option."
        )
    missing_class_names = format_names(
        (c for i, c in enumerate(classes) if i not in labels), 12
    )
    if not missing_class_names:
        return
    if UNLABELLED not in labels:
        raise InputError(
            "Labels (y) must include every class; got no sample of "
            f"{missing_class_names}."
        )
    missing_options = []
    if values is None:
        value_options = value_types.format_value_options(value_types.VALUE_TYPES)
        missing_options.append(f"the value type, with {value_options}")
    if proportions is None:
        example_weights = np.r_[2, np.ones(len(classes) - 1)] / (len(classes) + 1)
        example_proportions = Assignments(
            zip(classes, example_weights.round(3).tolist(), strict=True)
        )
        missing_options.append(
            "the unlabelled samples' class proportions, with "
            f"{format_option('class_proportions', 'equal')} or, for example, "
            f"{format_option('class_proportions', example_proportions)}"
        )
    if missing_options:
        raise InputError(
            "Labels (y) must include every class; got no sample of "
            f"{missing_class_names}, so platform and class effects are confounded. "
            "Label about 3 samples per class, or declare "
            f"{'; and '.join(missing_options)}."
        )


def _get_value_type(
    panel: PanelRecord,
    X_numeric: pd.DataFrame,
    X_panel: pd.DataFrame,
    value_type: str | None,
    reference_genes: list[str],
) -> str:
    """Return `value_type` after validation or, if None, infer it from `X_numeric`."""
    values = X_numeric.to_numpy(float)
    if value_type is not None:
        value_types.check_value_type(values, value_type, bool(reference_genes))
        return value_type
    if panel.from_counts and not ((values < 0).any() or has_fractions(values).any()):
        # A few columns cut from a count matrix must not pass as linear values.
        value_types.check_value_type(values, "counts", bool(reference_genes))
    return value_types.infer_value_type(values, X_panel.to_numpy())


def _mask_failed_wells(
    log_values: pd.DataFrame, is_undetected: Bools, labels: Ints
) -> tuple[pd.DataFrame, list[str]]:
    """Return `log_values` with NaN for each failed well, and a note per affected gene.

    A well failed if its gene is highly expressed in all other samples of the class.
    As a true zero, its value would dominate the gene's variance.
    """
    class_groups = log_values.mask(is_undetected).groupby(labels)
    undetected_counts = (
        pd.DataFrame(is_undetected).groupby(labels).transform("sum").to_numpy()
    )
    is_only_undetected = (
        is_undetected & (undetected_counts == 1) & (class_groups.transform("count") > 1)
    )
    is_failed = is_only_undetected & (
        class_groups.transform("min") - log_values > MIN_FAILED_WELL_DROP
    )
    return log_values.mask(is_failed), [
        f"{gene!r} was undetected in "
        f"{format_names(log_values.index[is_failed[gene]])}, though highly expressed "
        "in the others, so that is taken as a failed well."
        for gene in log_values.columns[is_failed.any()]
    ]


def _locate_references(panel: PanelRecord, gene_index: GeneIndex) -> list[str]:
    """Locate `panel.reference` in `gene_index`; return [] for ΔCt or if absent."""
    column_by_gene = gene_index.locate_genes(
        panel.genes + panel.reference, panel.symbols
    )
    if not panel.reference or not set(panel.reference) <= set(column_by_gene):
        return []
    if gene_index.are_ct:
        X_raw = gene_index.extract_values(column_by_gene)
        reference_values = X_raw[panel.reference].to_numpy()
        if value_types.find_last_cycle(X_raw.to_numpy(), reference_values) is None:
            return []
    return [column_by_gene[gene] for gene in panel.reference]


def _choose_columns(
    panel: PanelRecord, gene_index: GeneIndex, gene_columns: Mapping[str, str]
) -> dict[str, str]:
    """Map `panel.genes` to columns of `gene_index`, resolving duplicates by expression.

    If the duplicate columns are the same as in training, the match is by position.
    """
    gene_index.check_gene_columns(panel.genes, gene_columns)
    genes = [gene for gene in panel.genes if gene not in gene_columns]
    column_by_gene = gene_index.locate_genes(genes, panel.symbols)
    gene_index.check_genes_present(genes, column_by_gene)
    preceding_columns = gene_index.find_preceding_columns(column_by_gene.values())
    for gene, column in column_by_gene.items():
        name = strip_duplicate_suffix(column)
        if preceding_columns.get(name) != panel.repeated_names.get(name):
            column_by_gene[gene] = gene_index.sort_by_expression(
                gene_index.find_duplicates(column)
            )[0]
        elif name in preceding_columns.get(name, []):
            raise gene_index.make_duplicate_error(
                gene, column, "their order may differ"
            )
    return {
        gene: gene_columns.get(gene) or column_by_gene[gene] for gene in panel.genes
    }
