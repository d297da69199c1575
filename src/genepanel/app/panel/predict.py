"""Predict new samples with a saved panel, rejecting outliers and shifted cohorts."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import compress

import numpy as np
import pandas as pd
from msgspec.structs import replace
from scipy.special import chdtri

from genepanel._classifiers import DiscriminantModel, Model
from genepanel._utils.arrays import Bools, Floats
from genepanel._utils.messages import InputError, format_names
from genepanel.app.io.numerals import has_undetermined_wells
from genepanel.app.normalisation.normalisers import DistributionShiftError
from genepanel.app.normalisation.value_types import infer_floor, to_logs
from genepanel.app.panel import drift
from genepanel.app.panel.cut_off import CutOff
from genepanel.app.panel.record import PanelRecord
from genepanel.app.panel.sample_hashes import find_originals, match_samples
from genepanel.app.panel.version_1 import RangeMoments
from genepanel.app.reading.gene_index import (
    GeneIndex,
    stringify_columns,
    strip_duplicate_suffix,
)

MAX_MISSING_FRACTION = 0.5  # of the panel's genes, in a sample that is predicted
MIN_PREDICTED_FRACTION = 0.9  # of a shifted cohort, once it is corrected
PROBABILITY_PREFIX = "probability of "
SCORE_PREFIX = "score of "  # from a model without probabilities

CT_ERROR = "The panel requires non-Ct values; got undetermined wells, which imply Ct."

# The reasons for no prediction. A sample gets the first that applies.
FAILED_LIBRARY_REASON = "no call: too few reads, or not counts"
FAILED_REFERENCE_REASON = "no call: a reference gene failed"
MISSING_GENES_REASON = "no call: most panel genes are missing"
SCALE_MISMATCH_REASON = "no call: on another scale than in training"
OUTLIER_REASON = "no call: far from every class, as with a dead gene or another scale"
OTHER_PLATFORM_REASON = "no call: unlike any training sample in its other genes"

# Other notes.
IMPUTATION_NOTE = "a missing panel gene was given its training mean"
UNDETERMINED_NOTE = "a late or undetermined well was taken as the last cycle"
TRAINING_NOTE = "was in the training data"
ADAPTATION_NOTE = "was used to adapt the panel"
DUPLICATE_NOTE = "repeats the values of an earlier sample"
SHIFT_NOTE = (
    "shifted in all genes, which changes no prediction but biases probabilities"
)
VERDICT_WARNING = "do not rely on this panel: its verdict was {!r}"


class MatchedSamples:
    """The samples `X`, with columns matched to the recorded genes of `panel`.

    `raw` holds those columns as measured, under the panel's names.
    """

    def __init__(
        self,
        panel: PanelRecord,
        X: pd.DataFrame,
        annotation: pd.Series | None,
        gene_columns: Mapping[str, str],
    ) -> None:
        self.panel, self.gene_columns = panel, gene_columns
        self.index = gene_index = GeneIndex(
            stringify_columns(X), annotation, panel.takes_ct
        )
        gene_index.check_gene_columns(panel.genes, gene_columns)
        renamed_genes = panel.renamed_genes | dict(gene_columns)
        name_by_gene = {
            gene: renamed_genes.get(gene, gene) for gene in panel.recorded_genes
        }
        symbols = {
            name_by_gene.get(g, g): symbol for g, symbol in panel.symbols.items()
        }
        column_by_name = gene_index.locate_genes(list(name_by_gene.values()), symbols)
        column_by_name |= {column: column for column in gene_columns.values()}
        gene_index.check_genes_present(
            [name_by_gene[g] for g in panel.genes + panel.reference], column_by_name
        )
        self.columns = {
            g: column_by_name[n] for g, n in name_by_gene.items() if n in column_by_name
        }

        self.raw = gene_index.extract_values(self.columns)
        self.is_duplicate = find_originals(self.raw) != np.arange(len(self.raw))
        self.in_training = match_samples(panel.training, self.raw)
        adaptation_hashes = panel.adaptation.samples if panel.adaptation else []
        self.in_adaptation = match_samples(adaptation_hashes, self.raw)
        self.is_seen = self.in_training | self.in_adaptation
        self.is_new = ~(self.is_seen | self.is_duplicate)

    def check_duplicates(self, values: Floats) -> list[str]:
        """Return the panel genes matched by position among duplicate column names.

        Raise if the positions differ from training, or the `values` contradict them.
        """
        column_by_gene, training_context = self.columns, self.panel.repeated_names
        genes = [gene for gene in self.panel.genes if gene not in self.gene_columns]
        preceding_columns = self.index.find_preceding_columns(
            column_by_gene[gene] for gene in genes
        )
        duplicated_genes = []
        for gene in genes:
            name = strip_duplicate_suffix(column_by_gene[gene])
            gene_context = training_context.get(
                name, training_context.get(strip_duplicate_suffix(gene))
            )
            if preceding_columns.get(name) != gene_context:
                reason = "they are not in the positions that they had in training"
                raise self.index.make_duplicate_error(
                    gene, column_by_gene[gene], reason
                )
            if gene_context:
                self._check_duplicate_columns(
                    gene, values, name in training_context.get(name, [])
                )
                duplicated_genes.append(gene)
        return duplicated_genes

    def _check_duplicate_columns(
        self, gene: str, values: Floats, is_adjacent: bool
    ) -> None:
        """Raise InputError if a duplicate column name makes `gene` ambiguous."""
        panel, gene_index, column = self.panel, self.index, self.columns[gene]
        # The correct column contributes at most this to the squared distance.
        distance_limit = chdtri(len(values), drift.OUTLIER_ALPHA)
        distance, predictions = _evaluate_fit(panel, values)
        for candidate_column in gene_index.find_duplicates(column):
            X_raw = gene_index.extract_values(self.columns | {gene: candidate_column})
            X_alt = panel.normaliser.transform(X_raw, gene_index)[0][
                panel.genes
            ].to_numpy()
            other_distance, other_predictions = _evaluate_fit(panel, X_alt)
            if distance - other_distance > distance_limit:
                reason = f"{candidate_column!r} fits the training values better"
                raise gene_index.make_duplicate_error(gene, column, reason)
            is_plausible = is_adjacent and other_distance - distance <= distance_limit
            if is_plausible and other_predictions != predictions:
                reason = "several fit the training values, and predict differently"
                raise gene_index.make_duplicate_error(gene, column, reason)


@dataclass(frozen=True)
class PredictionResult:
    """The predictions, class scores and per-sample notes for a cohort."""

    samples: MatchedSamples
    with_scores: pd.DataFrame  # the prediction, a column for each class, and a note
    remarks: pd.DataFrame  # a boolean column for each sentence of the notes
    duplicated_genes: list[str]  # matched by position among columns of one name

    @property
    def table(self) -> pd.DataFrame:
        """The `with_scores` table without its uncalibrated score columns."""
        columns = self.with_scores.columns
        return self.with_scores.loc[:, ~columns.str.startswith(SCORE_PREFIX)]

    @property
    def is_predicted(self) -> Bools:
        return self.with_scores.prediction.notna().to_numpy()


def predict_samples(samples: MatchedSamples) -> PredictionResult:
    """Return the prediction or rejection reason for each row of `samples`."""
    panel, X_raw, X = samples.panel, samples.raw, samples.index.X
    if not panel.takes_ct and has_undetermined_wells(X[list(samples.columns.values())]):
        raise DistributionShiftError(CT_ERROR)
    X_normalised, is_failed = panel.normaliser.transform(X_raw, samples.index)
    check_measured(X_normalised.loc[~is_failed, panel.genes])
    values = X_normalised[panel.genes].to_numpy()
    duplicated_genes = samples.check_duplicates(values)
    rejection_reasons, is_shifted = _screen_allowing_shift(
        panel, X_normalised, is_failed, samples.is_duplicate
    )
    is_predicted = rejection_reasons == ""

    has_undetermined = np.zeros(len(X_raw), bool)
    if panel.measurement and panel.measurement.last_cycle:
        is_undetected = panel.measurement.is_undetected(X_raw[panel.genes].to_numpy())
        has_undetermined = is_undetected.any(axis=1)
    note_masks = {
        reason: rejection_reasons == reason
        for reason in sorted({*rejection_reasons} - {""})
    } | {
        IMPUTATION_NOTE: is_predicted & np.isnan(values).any(axis=1),
        UNDETERMINED_NOTE: is_predicted & has_undetermined,
        TRAINING_NOTE: samples.in_training,
        ADAPTATION_NOTE: samples.in_adaptation,
        DUPLICATE_NOTE: samples.is_duplicate,
        SHIFT_NOTE: is_predicted & is_shifted,
    }
    # The commands print this warning once, and not as a remark on some samples.
    warning = VERDICT_WARNING.format(panel.unreliable_verdict)
    mask_by_note = note_masks | {warning: is_predicted & bool(panel.warnings)}
    notes = [
        "; ".join(compress(mask_by_note, note_flags))
        for note_flags in zip(*mask_by_note.values(), strict=True)
    ]
    table = _apply_model(panel, values, is_predicted).set_axis(X_raw.index)
    return PredictionResult(
        samples,
        table.assign(note=notes),
        pd.DataFrame(note_masks, X_raw.index),
        duplicated_genes,
    )


def check_measured(values: pd.DataFrame) -> None:
    """Raise InputError if `values` has several rows and an all-NaN column."""
    if len(values) > 1 and (is_empty := values.isna().all()).any():
        gene_names_text = format_names(values.columns[is_empty])
        raise InputError(
            "Each panel gene must have at least 1 value; got only missing values for "
            f"{gene_names_text}."
        )


def compute_standardised_scores(samples: MatchedSamples) -> Floats:
    """Return class scores for `samples`, to compute the AUC of a rejected cohort.

    Each gene is standardised on the cohort, so its offset and scale do not matter.
    """
    panel, table = samples.panel, samples.raw
    with suppress(DistributionShiftError):
        X_normalised, _ = panel.normaliser.transform(table, samples.index)
        if X_normalised[panel.genes].notna().any(axis=None):
            table = X_normalised
    values = table[panel.genes].to_numpy()
    log_values = pd.DataFrame(to_logs(values, infer_floor(values, table.to_numpy())))
    z_scores = (
        ((log_values - log_values.mean()) / log_values.std()).fillna(0).to_numpy()
    )
    gene_stats = panel.scale.to_frame().reindex(panel.genes).fillna(0)
    mean, std = gene_stats[["mean", "std"]].to_numpy().T
    return panel.model.compute_class_scores(z_scores * std + mean)


def get_effective_model(panel: PanelRecord) -> tuple[Model, CutOff | None]:
    """Return the model and cut-off of `panel`, scaled by `adaptation.confidence`."""
    model, cut_off = panel.model, panel.cut_off
    if not (panel.adaptation and isinstance(model, DiscriminantModel)):
        return model, cut_off
    confidence = panel.adaptation.confidence
    return (
        replace(model, sharpness=model.sharpness * confidence),
        cut_off and cut_off.rescale(model, confidence),
    )


def _apply_model(panel: PanelRecord, values: Floats, mask: Bools) -> pd.DataFrame:
    """Return the predictions and class scores for `values`; NaN outside `mask`."""
    model, cut_off = get_effective_model(panel)
    values = np.where(mask[:, None], values, np.nan)  # An outlier can overflow.
    if panel.adaptation and panel.moments:
        log_values = panel.adaptation.to_training_scale(values, panel.moments)
        values = (
            log_values if panel.floor is None else np.exp2(log_values) - panel.floor
        )
    if isinstance(model, DiscriminantModel):
        prefix, scores = PROBABILITY_PREFIX, model.predict_proba(values)
        if np.isnan(scores).any():  # though each stored number is finite
            raise InputError(
                "The file is not a valid panel.json: 'model' must give finite "
                "probabilities; got NaN from overflow."
            )
    else:
        prefix, scores = SCORE_PREFIX, model.compute_class_scores(values)
    y_pred = cut_off.predict(scores) if cut_off else model.predict(values)
    table = pd.DataFrame({"prediction": np.array(panel.classes, object)[y_pred]})
    table[[f"{prefix}{name}" for name in panel.classes]] = scores
    table.loc[~mask] = np.nan
    return table


def _get_moments(panel: PanelRecord) -> tuple[drift.ClassMoments, float | None]:
    """Return the reference moments of `panel`, and the floor of its log transform."""
    if panel.adaptation:
        return panel.adaptation.moments, None
    if panel.moments:
        return panel.moments, panel.floor
    range_moments = RangeMoments.from_scale(panel.scale, panel.genes)
    return range_moments, range_moments.floor


def _evaluate_fit(panel: PanelRecord, values: Floats) -> tuple[float, list[object]]:
    """Return the sum of squared residuals and the predictions for `values`."""
    moments, floor = _get_moments(panel)
    residuals = moments.compute_residuals(to_logs(values, floor))
    table = _apply_model(panel, values, np.ones(len(values), bool))
    return float(np.square(residuals).sum()), list(table.prediction)


def _screen_samples(
    panel: PanelRecord, values: pd.DataFrame, is_failed: Bools, is_duplicate: Bools
) -> np.ndarray:
    """Return a rejection reason or "" per row of `values`; raise on cohort shift."""
    moments, floor = _get_moments(panel)
    log_values = to_logs(values[panel.genes].to_numpy(), floor)
    is_sparse = np.isnan(log_values).mean(axis=1) > MAX_MISSING_FRACTION
    is_measured = ~(is_failed | is_sparse | is_duplicate)
    has_min_size = is_measured.sum() >= drift.MIN_COHORT_SIZE
    platform_scale = panel.platform_scale
    # An adapted scale rests on few samples, so it checks only one or two new ones.
    if platform_scale is None or (panel.adaptation and has_min_size):
        platform_scale, values = panel.scale, values.iloc[:, :0]
    is_shifted = platform_scale.find_shifted_samples(values)
    is_valid = is_measured & ~is_shifted
    # A minority of shifted samples are outliers; a majority rejects the cohort.
    is_minority = is_shifted[~is_duplicate].mean() < 1 / 2
    panel.scale.check_cohort(values[is_valid if is_minority else is_measured])
    moments.check_cohort(pd.DataFrame(log_values[is_valid], columns=panel.genes))
    is_other_platform = platform_scale.find_outliers(values)
    if has_min_size and is_other_platform[is_measured].mean() > 1 / 2:
        is_other_platform = np.ones(
            len(log_values), bool
        )  # The rest share that platform.

    rejection_reasons = {
        FAILED_LIBRARY_REASON if panel.counts else FAILED_REFERENCE_REASON: is_failed,
        MISSING_GENES_REASON: is_sparse,
        SCALE_MISMATCH_REASON: is_shifted,
        OUTLIER_REASON: moments.compute_distances(log_values) > 1,
        OTHER_PLATFORM_REASON: is_other_platform,
    }
    return np.select(list(rejection_reasons.values()), list(rejection_reasons), "")


def _screen_allowing_shift(
    panel: PanelRecord, values: pd.DataFrame, is_failed: Bools, is_duplicate: Bools
) -> tuple[np.ndarray, bool]:
    """Return rejection reasons for `values`, and whether a global shift is ignored.

    A shift of all genes is harmless if the cohort passes every check without it, has
    every class, and gets the same predictions either way.
    """

    def screen_without_shift() -> np.ndarray | None:
        if panel.adaptation or not panel.scale.can_check(values):
            return None
        X_corrected = panel.scale.remove_common_shift(values, bool(panel.floor))
        try:
            rejection_reasons = _screen_samples(
                panel, X_corrected, is_failed, is_duplicate
            )
        except DistributionShiftError:
            return None
        y_raw, y_corrected = (
            _apply_model(
                panel, X[panel.genes].to_numpy(), rejection_reasons == ""
            ).prediction
            for X in (values, X_corrected)
        )
        is_ignorable = (
            np.mean(rejection_reasons == "") > MIN_PREDICTED_FRACTION
            and y_raw.nunique() == len(panel.classes)
            and y_raw.equals(y_corrected)
        )
        return rejection_reasons if is_ignorable else None

    try:
        rejection_reasons = _screen_samples(panel, values, is_failed, is_duplicate)
    except DistributionShiftError:
        if (new_reasons := screen_without_shift()) is None:
            raise
        return new_reasons, True
    # A shift too small to reject the cohort can still reject some of its samples.
    rejected_fraction = np.isin(
        rejection_reasons, [SCALE_MISMATCH_REASON, OTHER_PLATFORM_REASON]
    ).mean()
    if (
        np.count_nonzero(~is_duplicate) >= drift.MIN_COHORT_SIZE
        and rejected_fraction > 1 - MIN_PREDICTED_FRACTION
        and (new_reasons := screen_without_shift()) is not None
    ):
        return new_reasons, True
    return rejection_reasons, False
