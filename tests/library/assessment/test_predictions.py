from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from genepanel.assessment.predictions import (
    Estimate,
    Predictions,
    compute_accuracy_gain,
    compute_auc_gain,
    compute_predictive_values,
)


def make_fixed_predictions(labels, groups, y_pred, scores):
    folds = np.zeros((1, len(labels)), int)
    return Predictions(labels, groups, folds, y_pred[None], scores[None], True)


def simulate_predictions(sizes=(30, 10), shift=1.0, seed=0):
    labels = np.repeat([0, 1], sizes)
    score = (
        np.random.default_rng(seed).normal(size=len(labels)) + shift * labels
    ).round(1)
    return make_fixed_predictions(
        labels,
        np.arange(len(labels)),
        1 * (score > 0.5),
        np.column_stack([-score, score]),
    )


def test_predictions_of_fixed_model_match_sklearn_and_scipy():
    predictions = simulate_predictions()
    labels, y_pred = predictions.labels, predictions.y_pred[0]
    assert predictions.auc(1).value == pytest.approx(
        roc_auc_score(labels, predictions.scores[0, :, 1])
    )
    for estimate, label in (
        (predictions.sensitivity(1), 1),
        (predictions.specificity(1), 0),
    ):
        assert estimate.value == recall_score(labels, y_pred, pos_label=label)
        binomial_test = stats.binomtest(
            sum(y_pred[labels == label] == label), sum(labels == label)
        )
        assert estimate[1:] == pytest.approx(tuple(binomial_test.proportion_ci()))


def test_predictions_with_replicates_keep_interval_width():
    base_predictions = simulate_predictions()
    with_replicates = make_fixed_predictions(
        *(
            a.repeat(3, axis=0)
            for a in (
                base_predictions.labels,
                base_predictions.groups,
                base_predictions.y_pred[0],
                base_predictions.scores[0],
            )
        )
    )
    assert with_replicates.auc(1) == pytest.approx(base_predictions.auc(1))
    assert with_replicates.sensitivity(1) == pytest.approx(
        base_predictions.sensitivity(1)
    )


def test_auc_with_perfect_ranking_of_few_samples_has_wide_interval():
    small_sample_auc, large_sample_auc = (
        simulate_predictions((n, n), shift=50).auc(1) for n in (5, 100)
    )
    assert (
        small_sample_auc.value == large_sample_auc.value == 1
        and small_sample_auc.low < 0.75 < 0.95 < large_sample_auc.low
    )


@pytest.mark.parametrize("sizes", [(20, 20), (90, 10)])
def test_auc_interval_of_fixed_model_covers_true_value(sizes):
    true_auc = stats.norm.cdf(1.5 / 2**0.5)
    areas = [simulate_predictions(sizes, 1.5, seed).auc(1) for seed in range(300)]
    assert np.mean([low <= true_auc <= high for _, low, high in areas]) > 0.92


def test_compute_predictive_values_given_prevalence_matches_contingency_table():
    # Of 1,000, 100 are positive: 80 true positives, and 90 false positives.
    ppv, npv = compute_predictive_values(
        Estimate(0.8, 0.5, 1), Estimate(0.9, 0.8, 1), 0.1
    )
    assert ppv == pytest.approx((80 / 170, 50 / 230, 1))
    assert npv == pytest.approx((810 / 830, 720 / 770, 1))


def test_compute_gain_on_repeated_folds_matches_nadeau_bengio_t_test():
    rng, labels = np.random.default_rng(0), np.repeat([0, 1], [30, 10])
    folds = np.array(
        [np.r_[rng.permutation(30), rng.permutation(10)] % 5 for _ in range(3)]
    )
    scores = rng.normal(size=(2, 3, 40)) + labels * np.array([2, 1])[:, None, None]
    y_pred = 1 * (scores > 0.7)
    predictions = Predictions(
        labels, np.arange(40), folds, y_pred[0], np.stack([-scores[0], scores[0]], 2)
    )
    baseline = replace(predictions, scores=np.stack([-scores[1], scores[1]], 2))
    for gain, metric, values in [
        (
            compute_accuracy_gain(labels, folds, *y_pred),
            balanced_accuracy_score,
            y_pred,
        ),
        (compute_auc_gain(predictions, baseline), roc_auc_score, scores),
    ]:
        differences = [
            metric(labels[test], values[0, r, test])
            - metric(labels[test], values[1, r, test])
            for r in range(3)
            for test in folds[r] == np.arange(5)[:, None]
        ]
        standard_error = np.std(differences, ddof=1) * (1 / 15 + 8 / 32) ** 0.5
        mean = np.mean(differences)
        assert gain.estimate == pytest.approx(
            (mean, *stats.t.interval(0.95, 14, mean, standard_error))
        )
        assert gain.p_value == pytest.approx(
            2 * stats.t.sf(abs(mean) / standard_error, 14)
        )
