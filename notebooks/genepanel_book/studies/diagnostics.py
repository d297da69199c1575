"""Validate the report's intervals, cut-off and paired test on simulated cohorts."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import recall_score, roc_auc_score

from genepanel._utils.arrays import Floats, Ints
from genepanel.app.selection import covariates
from genepanel.app.selection.threshold import choose_cut_off
from genepanel.assessment.cohort import Cohort, make_cohort
from genepanel.assessment.nested import assess, score_training_samples
from genepanel.assessment.predictions import (
    Estimate,
    Predictions,
    compute_accuracy_gain,
    compute_predictive_values,
)
from genepanel.datasets import Dataset, simulate
from genepanel.selectors import PanelSelector
from genepanel_book.runs import (
    SIMULATED,
    Job,
    Result,
    derive_seed,
    load_results,
    stored_as,
)
from genepanel_book.studies.version import VERSIONS

# The second class is the positive one.
INTERVAL_DESIGNS: dict[str, dict[str, Any]] = {
    "15 + 15": {"sizes": [15, 15]},
    "50 + 50": {"sizes": [50, 50]},
    "72 + 8": {"sizes": [72, 8]},
    "3 classes: 30, 10, 20": {"sizes": [30, 10, 20]},
    "15 + 15, in triplicate": {"sizes": [15, 15], "replicates": 3},
    "20 pairs": {"sizes": [20, 20], "paired": True},
}
CUT_OFF_DESIGNS: dict[str, dict[str, Any]] = {
    "50 + 50": {"sizes": [50, 50]},
    "100 + 25": {"sizes": [100, 25]},
    "15 + 60": {"sizes": [15, 60]},
    "25 + 25, in duplicate": {"sizes": [25, 25], "replicates": 2},
}
EFFECTS = [0.5, 1.0, 2.0]
SENSITIVITIES = [0.8, 0.9, 0.95]
N_COHORTS = 40  # of each design and effect
N_GENES = 100
N_REPEATS = 5
NESTED_REPEATS = 2  # where each training fold has an inner cross-validation
POPULATION_SIZE = 2000  # of each class, to measure the true values
PREVALENCE = 0.1
CLINICAL_EFFECT = 1.0  # of one covariate, in standard deviations; another is noise
POSITIVE = 1


def list_protocol_jobs() -> list[Job]:
    return list_interval_jobs(N_COHORTS) + list_cut_off_jobs(N_COHORTS)


def list_interval_jobs(n_cohorts: int, seed: int = 0) -> list[Job]:
    return _list_jobs(check_intervals, INTERVAL_DESIGNS, n_cohorts, seed)


def list_cut_off_jobs(n_cohorts: int, seed: int = 0) -> list[Job]:
    return _list_jobs(check_cut_off_and_gain, CUT_OFF_DESIGNS, n_cohorts, seed)


def _list_jobs(
    task: Callable[..., Result], designs: dict[str, Any], n_cohorts: int, seed: int
) -> list[Job]:
    task_name = task.stored_name  # type: ignore[attr-defined]
    return [
        Job(
            task,
            VERSIONS["panel"],
            SIMULATED,
            {
                "design": design,
                "effect": effect,
                "seed": derive_seed(seed, task_name, design, effect, index) % 2**32,
            },
        )
        for design in designs
        for effect in EFFECTS
        for index in range(n_cohorts)
    ]


@stored_as("check_intervals")
def check_intervals(design: str, effect: float, seed: int) -> Result:
    """Return each interval, with the final panel's true value on new patients."""
    data, population = _simulate_cohort_and_population(
        INTERVAL_DESIGNS[design], effect, seed
    )
    cohort = make_cohort(data.X, data.y, data.groups)
    held_out = _cross_validate(cohort, seed, N_REPEATS)
    model = PanelSelector().fit(data.X, data.y, data.groups)
    labels = np.searchsorted(cohort.classes, population.y.to_numpy(str))
    scores, is_predicted_positive = (
        model.predict_proba(population.X),
        model.predict(population.X) == "B",
    )

    # Weight the other classes by their sizes in the cohort.
    weights = np.bincount(cohort.labels)[labels]
    sensitivity = recall_score(labels == POSITIVE, is_predicted_positive)
    specificity = recall_score(
        labels != POSITIVE, ~is_predicted_positive, sample_weight=weights
    )
    class_aucs = [
        roc_auc_score(labels == label, scores[:, label], sample_weight=weights)
        for label in range(len(cohort.classes))
    ]
    true_positive = PREVALENCE * sensitivity
    true_negative = (1 - PREVALENCE) * specificity
    true_ppv = true_positive / (true_positive + (1 - PREVALENCE) * (1 - specificity))
    true_npv = true_negative / (true_negative + PREVALENCE * (1 - sensitivity))

    estimates = held_out.sensitivity(POSITIVE), held_out.specificity(POSITIVE)
    ppv, npv = compute_predictive_values(*estimates, PREVALENCE)
    return {
        "auc": _pack_interval(held_out.auc(POSITIVE), class_aucs[POSITIVE]),
        "mean_auc": _pack_interval(held_out.mean_auc(), np.mean(class_aucs)),
        "sensitivity": _pack_interval(estimates[0], sensitivity),
        "specificity": _pack_interval(estimates[1], specificity),
        "ppv": _pack_interval(ppv, true_ppv),
        "npv": _pack_interval(npv, true_npv),
        "p_of_equals": _compute_null_p_value(
            INTERVAL_DESIGNS[design], effect, seed, held_out
        ),
    }


def _compute_null_p_value(
    settings: dict[str, Any], effect: float, seed: int, first: Predictions
) -> float | None:
    """Return the paired p-value against the same method on a replicate cohort."""
    second_data = simulate(
        effect=effect, n_genes=N_GENES, random_state=seed + 1, **settings
    )
    second = _cross_validate(
        make_cohort(second_data.X, second_data.y, second_data.groups), seed, N_REPEATS
    )
    gain = compute_accuracy_gain(first.labels, first.folds, first.y_pred, second.y_pred)
    return None if np.isnan(gain.p_value) else round(gain.p_value, 4)


@stored_as("check_cut_off_and_gain")
def check_cut_off_and_gain(design: str, effect: float, seed: int) -> Result:
    """Return each cut-off's sensitivity and specificity, and the gain in AUC."""
    data, population = _simulate_cohort_and_population(
        CUT_OFF_DESIGNS[design], effect, seed
    )
    cohort = make_cohort(data.X, data.y, data.groups)
    held_out = _cross_validate(cohort, seed, NESTED_REPEATS)
    folds = score_training_samples(PanelSelector(), cohort, held_out.folds, seed)
    scores = (
        PanelSelector().fit(data.X, data.y, data.groups).predict_proba(population.X)
    )
    labels = np.searchsorted(cohort.classes, population.y.to_numpy(str))

    cut_offs = []
    for target_sensitivity in SENSITIVITIES:
        cut_off = choose_cut_off(held_out, folds, POSITIVE, target_sensitivity)
        is_correct = (scores[:, POSITIVE] >= cut_off.value) == labels
        specificity, sensitivity = (is_correct[labels == c].mean() for c in (0, 1))
        cut_offs.append(
            {
                "asked": target_sensitivity,
                "promised": cut_off.is_guaranteed,
                "sensitivity": _pack_interval(cut_off.sensitivity, sensitivity),
                "specificity": _pack_interval(cut_off.specificity, specificity),
            }
        )

    rng = np.random.default_rng([seed, 1])
    clinical = _simulate_covariates(cohort.labels, cohort.groups, rng)
    population_clinical = _simulate_covariates(labels, np.arange(len(labels)), rng)
    added_value = covariates.assess_added_value(
        pd.DataFrame(clinical), held_out, folds, True
    )
    clinical_scores = covariates.predict_logistic_probabilities(
        clinical, cohort.labels, population_clinical
    )
    joint_scores = covariates.predict_logistic_probabilities(
        covariates.append_gene_scores(clinical, held_out.scores[0], True),
        cohort.labels,
        covariates.append_gene_scores(population_clinical, scores, True),
    )
    clinical_auc, joint_auc = (
        roc_auc_score(labels, s[:, POSITIVE]) for s in (clinical_scores, joint_scores)
    )
    return {
        "cut_offs": cut_offs,
        "gain": _pack_interval(added_value.gain, joint_auc - clinical_auc),
    }


def _simulate_cohort_and_population(
    settings: dict[str, Any], effect: float, seed: int
) -> tuple[Dataset, Dataset]:
    population_sizes = [POPULATION_SIZE] * len(settings["sizes"])
    return (
        simulate(effect=effect, n_genes=N_GENES, random_state=seed, **settings),
        simulate(population_sizes, effect, N_GENES, random_state=derive_seed(seed)),
    )


def _cross_validate(cohort: Cohort, seed: int, n_repeats: int) -> Predictions:
    return assess(
        PanelSelector(),
        cohort,
        random_state=seed,
        n_repeats=n_repeats,
        n_permutations=0,
        baselines=False,
    ).predictions


def _simulate_covariates(
    labels: Ints, patients: Ints, rng: np.random.Generator
) -> Floats:
    """Return two covariates, which all of a patient's samples share."""
    noise = rng.normal(size=(patients.max() + 1, 2))[patients]
    return noise + np.outer(labels, [CLINICAL_EFFECT, 0])


def _pack_interval(estimate: Estimate, truth: Any) -> list[float]:
    """Return [lower limit, `truth`, upper limit], rounded for storage."""
    return np.round([estimate.low, truth, estimate.high], 4).tolist()


def compute_coverage(table: pd.DataFrame, metrics: list[str]) -> pd.DataFrame:
    """Return the coverage and interval width for each cohort and metric."""
    rows = table.melt(["design", "effect"], metrics, "metric", "limits")
    low, truth, high = np.array(rows.pop("limits").tolist(), float).T
    return rows.assign(covered=(low <= truth) & (truth <= high), width=high - low)


def summarise_cut_offs(n_cohorts: int, seed: int = 0) -> pd.DataFrame:
    """Return the true sensitivity for each cohort and target sensitivity."""
    cohorts = load_results(list_cut_off_jobs(n_cohorts, seed)).explode("cut_offs")
    table = pd.DataFrame(cohorts.cut_offs.tolist()).assign(
        design=cohorts.design.to_numpy(), effect=cohorts.effect.to_numpy()
    )
    true_sensitivity = table.sensitivity.str[1]
    return table.assign(
        true_sensitivity=true_sensitivity, is_met=true_sensitivity >= table.asked
    )
