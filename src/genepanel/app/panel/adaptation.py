"""Fit a per-gene affine map from a new platform to the training scale.

Each gene has an unknown offset and scale on the new platform. Given those, a class's
training mean is the prior of its new mean. Unlabelled samples are assigned to the
classes by expectation-maximisation.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import pdist, squareform
from scipy.special import softmax

from genepanel._classifiers import Finite, Fraction, NonNegative, Record, check_lengths
from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.normalisation.value_types import make_direction_error
from genepanel.app.panel.drift import (
    MIN_SCALE_GENES,
    MIN_VARIANCE,
    ClassMoments,
    TrainingScale,
    impute_class_means,
)
from genepanel.app.panel.sample_hashes import UNLABELLED, SampleHashes

MAX_MAPPED_Z_SCORE = 3  # beyond the outermost training class
MIN_UNLABELLED = 10  # samples, unless every class has a labelled one
MAX_NEIGHBOUR_DISTANCE = 5  # in median distances between samples
MIN_SAMPLES_FOR_DISTANCES = 5

# Standard errors by which the labelled classes must differ as in training...
MIN_Z_FOR_DIRECTION = 1  # to show that undeclared values are not ΔCt
MIN_Z_FOR_RELIABILITY = 2  # for the panel to be relied on
MIN_RETAINED_FRACTION = 0.5  # of a gene's training separation; less gets a note
RECOMMENDED_CLASS_SIZE = 3  # labelled samples

# The weight of each prior, in samples.
MEAN_PRIOR_WEIGHT = 5  # of a class, at its training mean
VARIANCE_PRIOR_WEIGHT = 10  # at the training variance
SCALE_PRIOR_WEIGHT = 20  # at the scale that the genes have in common
PROPORTION_PRIOR_WEIGHT = 4  # for each class, divided in the declared class proportions

N_EM_ITERATIONS = 20
MAX_SCALING_STEPS, SCALING_TOLERANCE = 100, 0.05


class Adaptation(Record, frozen=True, omit_defaults=True):
    """A per-gene affine map from new-platform to training log expression."""

    slope: list[NonNegative]
    intercept: list[Finite]
    confidence: Fraction  # multiplies the model's scores, where the classes lie closer
    moments: ClassMoments  # on the new platform, to check its samples
    columns: dict[str, str]  # the probe chosen for a gene, where it has another name
    samples: list[SampleHashes]
    notes: list[str]
    scale: TrainingScale | None = None  # on the new platform, if it had other genes

    def check_shape(self, n_genes: int, n_classes: int) -> None:
        check_lengths(n_genes, "genes", self.slope, self.intercept)
        self.moments.check_shape(n_genes, n_classes)

    def to_training_scale(self, log_values: Floats, training: ClassMoments) -> Floats:
        """Return `log_values` mapped to the scale of `training`, and clipped."""
        return np.clip(
            log_values * self.slope + self.intercept, *compute_limits(training)
        )


def compute_limits(training: ClassMoments) -> tuple[Floats, Floats]:
    """Return per-gene lower and upper clipping bounds from the `training` moments."""
    clip_margin = MAX_MAPPED_Z_SCORE * np.array(training.stds)
    return (training.means - clip_margin).min(axis=0), (
        training.means + clip_margin
    ).max(axis=0)


def fit_adaptation(
    training: ClassMoments,
    values: pd.DataFrame,
    log_values: pd.DataFrame,
    labels: Ints,
    classes: list[Any],
    proportions: Floats | None,
    may_be_delta_ct: bool,
) -> Adaptation:
    """Fit the affine map from `log_values` to the `training` moments.

    `log_values` has the panel's genes, and `values` all its recorded genes. `labels`
    may be `UNLABELLED`.
    `proportions` are the declared class proportions of the unlabelled samples.
    """
    is_valid = _find_valid_samples(log_values)
    dropped_names = format_names(log_values.index[~is_valid])
    log_values, labels = log_values[is_valid], labels[is_valid]
    _check_sample_counts(
        log_values, labels, classes, dropped_names, proportions is not None
    )

    mixture = Mixture(
        training, impute_class_means(log_values, labels), labels, proportions
    )
    if (z_score := mixture.compute_direction_z_score()) < 0:
        raise InputError(
            "The classes in the labels (y) differ in the opposite direction to "
            f"training: the z-score must be at least 0; got {z_score:.2f}. For Ct or "
            f"ΔCt values give {format_option('values', 'ct')}; otherwise check for "
            "swapped labels."
        )
    slope, confidence = mixture.compute_slopes()
    if may_be_delta_ct and z_score < MIN_Z_FOR_DIRECTION:
        raise make_direction_error(
            f"have a class-difference z-score of {z_score:.2f}, below the "
            f"{MIN_Z_FOR_DIRECTION} required to infer their sign"
        )

    notes = list(_describe_mixture(mixture, log_values.columns, classes, proportions))
    if dropped_names:
        notes.append(f"Left out, as failed or far from the rest: {dropped_names}.")
    platform_scale = None
    if values.shape[1] >= MIN_SCALE_GENES:
        platform_scale = TrainingScale.fit(
            values[is_valid], mixture.memberships.argmax(axis=1)
        )
    intercept = np.mean(training.means, axis=0) - slope * mixture.means.mean(axis=0)
    return Adaptation(
        slope=slope.tolist(),
        intercept=intercept.tolist(),
        confidence=confidence,
        moments=mixture.to_moments(),
        columns={},
        samples=[],
        notes=notes,
        scale=platform_scale,
    )


class Mixture:
    """A Gaussian mixture of new-platform `log_values`, with one component per class.

    Attributes
    ----------
    means, variance : ndarray of shape (n_classes, n_genes) and (n_genes,)
    memberships : ndarray of shape (n_samples, n_classes)
    training_effects : ndarray of shape (n_classes, n_genes)
        Each class's distance from the centre in training, in standard deviations.
    separation, retention : ndarray of shape (n_genes,)
        The sum of squared `training_effects`, and the fraction of it that remains.
    """

    def __init__(
        self,
        training: ClassMoments,
        log_values: Floats,
        labels: Ints,
        proportions: Floats | None,
    ) -> None:
        self.training, self.log_values, self.labels = training, log_values, labels
        self.is_labelled = labels != UNLABELLED
        n_classes = len(training.means)
        self.class_sizes = np.bincount(labels[self.is_labelled], minlength=n_classes)
        uniform_prior = np.full(n_classes, 1 / n_classes)
        self._run_em(uniform_prior if proportions is None else proportions)

        self.training_effects, effect_sizes = (
            (means - means.mean(axis=0)) / np.sqrt(variance)
            for means, variance in (
                (np.array(training.means), training.pooled_variance),
                (self.means, self.variance),
            )
        )
        self.separation = np.square(self.training_effects).sum(axis=0)
        effect_products = (effect_sizes * self.training_effects).sum(axis=0)
        self.retention = np.divide(
            np.maximum(effect_products, 0),
            self.separation,
            out=np.zeros_like(effect_products),
            where=(self.separation > 0) & (np.ptp(log_values, axis=0) > 0),
        )

    def _run_em(self, proportions: Floats) -> None:
        """Fit `means`, `variance` and `memberships` by expectation-maximisation."""
        log_values, is_labelled = self.log_values, self.is_labelled
        training_means = np.array(self.training.means)
        training_variance = self.training.pooled_variance
        n_samples, n_classes = len(log_values), len(training_means)
        # So the data cannot overrule a class declared rare. "equal" sets no limit.
        max_proportions = n_classes * proportions
        # Smoothing keeps a rare class from starting so far out that it gets no sample.
        proportions = (
            proportions * np.count_nonzero(~is_labelled) + PROPORTION_PRIOR_WEIGHT
        )
        proportions = proportions / proportions.sum()
        memberships = np.tile(proportions, (n_samples, 1))
        memberships[is_labelled] = np.eye(n_classes)[self.labels[is_labelled]]
        precision = np.linalg.inv(self.training.correlation)
        prior_sizes = n_classes * PROPORTION_PRIOR_WEIGHT * proportions

        for iteration in range(N_EM_ITERATIONS):
            class_sizes = memberships.sum(axis=0)
            deviations = training_means - class_sizes @ training_means / n_samples
            total_variance = training_variance + class_sizes @ deviations**2 / n_samples
            scale_factors = _estimate_scale(log_values, total_variance)
            means = log_values.mean(axis=0) + scale_factors * deviations
            variance = scale_factors**2 * training_variance
            # At first the unlabelled samples' memberships carry no information.
            if iteration or is_labelled.all():
                weighted_sums = memberships.T @ log_values + MEAN_PRIOR_WEIGHT * means
                means = weighted_sums / (class_sizes[:, None] + MEAN_PRIOR_WEIGHT)
                squared_errors = np.square(log_values[:, None, :] - means)
                weighted_sums = np.einsum("sc,scg->g", memberships, squared_errors)
                weighted_sums += VARIANCE_PRIOR_WEIGHT * variance
                variance = weighted_sums / (n_samples + VARIANCE_PRIOR_WEIGHT)
            if is_labelled.all():
                break
            z_scores = (log_values[:, None, :] - means) / np.sqrt(variance)
            distances = ((z_scores @ precision) * z_scores).sum(axis=2)
            mixing_weights = (class_sizes + prior_sizes) / (
                n_samples + prior_sizes.sum()
            )
            log_joint = (
                np.log(mixing_weights) - (distances + np.log(variance).sum()) / 2
            )
            memberships[~is_labelled] = _assign_classes(
                log_joint[~is_labelled], max_proportions
            )
        self.means, self.variance, self.memberships = means, variance, memberships

    def compute_slopes(self) -> tuple[Floats, float]:
        """Return the per-gene slopes, and the shrinkage factor for model scores.

        With labels of every class, a gene's z-score is weighted by its `retention` of
        separation, as in a discriminant trained here. Inferred labels would only
        confirm the genes that inferred them. All genes are then scaled alike, to
        separate the classes as far as the model expects.
        """
        is_varying = np.ptp(self.log_values, axis=0) > 0
        weights = self.retention if self.class_sizes.all() else is_varying
        signal_gain = np.average(weights * self.retention, weights=self.separation)
        if not signal_gain > 0:
            raise InputError(
                "At least 1 panel gene must have a class difference of the same sign "
                "as in training; got a weighted mean effect size ratio of "
                f"{signal_gain:g}. Check the values (X_new) and labels (y)."
            )
        noise_gain = np.average(weights**2, weights=self.separation)
        std_ratio = np.sqrt(self.training.pooled_variance / self.variance)
        return std_ratio * weights / signal_gain, min(
            float(signal_gain**2 / noise_gain), 1.0
        )

    def to_moments(self) -> ClassMoments:
        """Return the fitted `ClassMoments`, with training variance ratios above 1."""
        variance_ratios = np.square(self.training.stds) / self.training.pooled_variance
        return ClassMoments(
            self.memberships.sum(axis=0).tolist(),
            self.means.tolist(),
            np.sqrt(np.maximum(variance_ratios, 1) * self.variance).tolist(),
            self.training.correlation,
        )

    def compute_direction_z_score(self) -> float:
        """Return the z-score of the class difference along `training_effects`."""
        if np.count_nonzero(self.class_sizes) < 2:
            return 0.0
        effect_sizes = self.training_effects[self.labels[self.is_labelled]]
        contrasts = effect_sizes - effect_sizes.mean(axis=0)
        z_scores = self.log_values[self.is_labelled] / np.sqrt(self.variance)
        variance = ((contrasts @ self.training.correlation) * contrasts).sum()
        return float((contrasts * z_scores).sum() / np.sqrt(variance))


def _assign_classes(log_densities: Floats, max_proportions: Floats) -> Floats:
    """Return the softmax of `log_densities`, with means within `max_proportions`."""
    for _ in range(MAX_SCALING_STEPS):
        memberships = softmax(log_densities, axis=1)
        excess_ratios = memberships.mean(axis=0) / max_proportions
        if excess_ratios.max() <= 1 + SCALING_TOLERANCE:
            break
        log_densities = log_densities - np.log(np.maximum(excess_ratios, 1))
    return memberships


def _estimate_scale(log_values: Floats, expected_variance: Floats) -> Floats:
    """Return shrunken per-gene std ratios of `log_values` to the expected std."""
    variance = log_values.var(axis=0, ddof=1)
    is_varying = (variance > MIN_VARIANCE) & (expected_variance > 2 * MIN_VARIANCE)
    if not is_varying.any():
        return np.ones(len(variance))
    log_ratios = np.log(variance[is_varying] / expected_variance[is_varying]) / 2
    log_scale = np.full(len(variance), log_ratios.mean())
    deviations = log_ratios - log_ratios.mean()
    log_scale[is_varying] += (
        deviations * len(log_values) / (len(log_values) + SCALE_PRIOR_WEIGHT)
    )
    return np.exp(log_scale)


def _find_valid_samples(log_values: pd.DataFrame) -> Bools:
    """Return a row mask of `log_values`, False for outliers and mostly NaN rows."""
    is_valid = (log_values.isna().mean(axis=1) <= 1 / 2).to_numpy(copy=True)
    if is_valid.sum() >= MIN_SAMPLES_FOR_DISTANCES:
        distances = pdist(log_values[is_valid].fillna(log_values.median()))
        distance_matrix = squareform(distances)
        np.fill_diagonal(distance_matrix, np.inf)
        max_distance = MAX_NEIGHBOUR_DISTANCE * np.median(distances)
        is_valid[is_valid] = distance_matrix.min(axis=1) <= max_distance
    return is_valid


def _check_sample_counts(
    log_values: pd.DataFrame,
    labels: Ints,
    classes: list[Any],
    dropped_names: str,
    has_proportions: bool,
) -> None:
    """Raise InputError if any of `classes`, or a gene in `log_values`, is empty."""
    missing_class_names = format_names(
        (c for i, c in enumerate(classes) if i not in labels), 12
    )
    exclusion_note = (
        f" Excluded failed samples: {dropped_names}." if dropped_names else ""
    )
    if missing_class_names and not has_proportions:
        raise InputError(
            "Labels (y) must include at least 1 valid sample per class; got 0 for "
            f"{missing_class_names}.{exclusion_note}"
        )
    n_unlabelled = np.count_nonzero(labels == UNLABELLED)
    if missing_class_names and n_unlabelled < MIN_UNLABELLED:
        raise InputError(
            f"Labels (y) have no sample of {missing_class_names}, so at least "
            f"{MIN_UNLABELLED} unlabelled samples are required; got {n_unlabelled}. "
            f"Add samples or labels.{exclusion_note}"
        )
    if (is_empty := log_values.isna().all()).any():
        raise InputError(
            "Each panel gene must have a value in at least 1 valid sample; got only "
            f"missing values for {format_names(log_values.columns[is_empty])}."
        )


def _describe_mixture(
    mixture: Mixture, genes: pd.Index, classes: list[Any], proportions: Floats | None
) -> Iterator[str]:
    """Yield notes on the assumptions and fit diagnostics of `mixture`."""

    def format_class_values(values: Any, spec: str) -> str:
        value_class_pairs = zip(values, classes, strict=True)
        return ", ".join(f"{value:{spec}} {name}" for value, name in value_class_pairs)

    class_sizes, posteriors = (
        mixture.class_sizes,
        mixture.memberships[~mixture.is_labelled],
    )
    if class_sizes.any():
        sizes_text = format_class_values(class_sizes, "d")
        yield f"Adapted on samples of known class: {sizes_text}."
    if len(posteriors):
        yield (
            f"Adapted on {len(posteriors)} samples without labels, whose mix is "
            f"estimated at {format_class_values(posteriors.mean(axis=0), '.0%')}."
        )
    if proportions is not None and not class_sizes.all():
        yield (
            "This assumes the declared class proportions, "
            f"{format_class_values(proportions, '.0%')}, which the values cannot "
            "confirm. If a class is absent, many predictions will be wrong."
        )
    elif class_sizes.min() < RECOMMENDED_CLASS_SIZE:
        yield (
            f"If possible, label at least {RECOMMENDED_CLASS_SIZE} samples of each "
            "class."
        )
    retention = np.average(mixture.retention, weights=mixture.separation)
    yield (
        f"The genes separate the classes about {retention:.0%} as far as in training. "
        "That is apparent (optimistic): only further known samples give an accuracy."
    )
    is_weak = (mixture.retention < MIN_RETAINED_FRACTION) & (mixture.separation > 0)
    if is_weak.any():
        weight_clause = ", and count less" if class_sizes.all() else ""
        weak_genes = format_names(genes[is_weak], 6)
        yield f"These have lost most of that{weight_clause}: {weak_genes}."
    if (
        class_sizes.all()
        and mixture.compute_direction_z_score() < MIN_Z_FOR_RELIABILITY
    ):
        yield (
            "The labelled samples do not clearly differ as the classes did in "
            "training, so do not rely on this panel."
        )
