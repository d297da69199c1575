"""Answers to lesson 11: evaluating a diagnostic test."""

from pandas import DataFrame
from sklearn.metrics import precision_score, recall_score, roc_auc_score, roc_curve

from ..exercises import FRACTION, NUMBER, Answer, Answers, expect


def _get_recalls(cohort: DataFrame, cut_off: float) -> tuple[float, float]:
    """Return the sensitivity and the specificity."""
    tnr, tpr = recall_score(cohort.ill, cohort.score >= cut_off, average=None)
    return tpr, tnr


@expect(
    "Take the ill, `trial[trial.ill]`, for the one, and the healthy for the other.",
    sensitivity=FRACTION,
    specificity=FRACTION,
)
def solve_exercise_1(trial: DataFrame) -> Answers:
    sensitivity, specificity = _get_recalls(trial, 0)
    ppv = precision_score(trial.ill, trial.score >= 0)
    return [
        Answer(sensitivity, {"Divide by the ill, not by the positives.": ppv}),
        Answer(
            specificity, {"Those are the healthy who are alarmed.": 1 - specificity}
        ),
    ]


@expect("Of all pairs of one ill and one healthy, count those in order.", auc=FRACTION)
def solve_exercise_2(trial: DataFrame) -> Answers:
    auc = roc_auc_score(trial.ill, trial.score)
    label_auc = roc_auc_score(trial.ill, trial.score >= 0)
    mistakes = {
        "Count the pairs in which the ill person is the higher.": 1 - auc,
        "Compare the scores, not the calls.": label_auc,
    }
    return [Answer(auc, mistakes)]


@expect(
    "Sort the scores of the pilot's ill. The cut-off is one of them, not a quantile.",
    cut_off=NUMBER,
    new_sensitivity=FRACTION,
    new_specificity=FRACTION,
)
def solve_exercise_3(pilot: DataFrame, trial: DataFrame) -> Answers:
    def find_cut_off(cohort: DataFrame) -> float:
        _, tpr, cut_offs = roc_curve(cohort.ill, cohort.score, drop_intermediate=False)
        return cut_offs[tpr >= 0.95].max()

    cut_off = find_cut_off(pilot)
    rates = zip(_get_recalls(trial, cut_off), _get_recalls(pilot, cut_off), strict=True)
    return [
        Answer(cut_off, {"Choose it in `pilot`, not in `trial`.": find_cut_off(trial)}),
        *(Answer(rate, {"Measure it in `trial`.": biased}) for rate, biased in rates),
    ]


@expect(
    "The healthy who are alarmed are (1 − specificity) of all the healthy.",
    ppv_trial=FRACTION,
    ppv_screening=FRACTION,
)
def solve_exercise_4(trial: DataFrame, prevalence: float) -> Answers:
    is_positive, ill_fraction = trial.score >= 0, trial.ill.mean()
    weights = trial.ill.map(
        {True: prevalence / ill_fraction, False: (1 - prevalence) / (1 - ill_fraction)}
    )
    trial_ppv = precision_score(trial.ill, is_positive)
    screening_ppv = precision_score(trial.ill, is_positive, sample_weight=weights)
    sensitivity, _ = _get_recalls(trial, 0)
    return [
        Answer(trial_ppv, {"Divide by the positives, not by the ill.": sensitivity}),
        Answer(screening_ppv, {"Put `prevalence` in place of p.": trial_ppv}),
    ]
