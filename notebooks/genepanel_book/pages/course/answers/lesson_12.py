"""Answers to lesson 12: transfer to another hospital."""

from typing import Any

from pandas import DataFrame, Series
from scipy.stats import zscore
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

from genepanel.datasets import Dataset

from ..exercises import FRACTION, FUNCTION, Answer, Answers, expect


def _match_moments(table: DataFrame, home: Dataset) -> DataFrame:
    z_scores = DataFrame(zscore(table, ddof=1), table.index, table.columns)
    return z_scores * home.X.std() + home.X.mean()


@expect('For the AUC, the truth is `y_away == "B"`.', as_it_is=FRACTION, auc=FRACTION)
def solve_exercise_1(model: Any, X_away: DataFrame, y_away: Series) -> Answers:
    accuracy = balanced_accuracy_score(y_away, model.predict(X_away))
    auc = roc_auc_score(y_away, model.decision_function(X_away))
    return [Answer(accuracy), Answer(auc, {"Use the scores, not the calls.": accuracy})]


@expect(
    "Use each column's `.mean()` and `.std()`, here and in `home.X`.",
    translate=FUNCTION,
)
def solve_exercise_2(home: Dataset, X_away: DataFrame) -> Answers:
    table = X_away[::2]
    mistakes = {
        "Those are z-scores. Now give them the home scale.": zscore(table, ddof=1),
        "Match the spread too.": table - table.mean() + home.X.mean(),
        "Use the argument, not `X_away`.": _match_moments(X_away, home)[::2],
    }
    expected = _match_moments(table, home)
    return [Answer(expected, mistakes, lambda translate: translate(table.copy()))]


@expect(
    "Translate the whole table first, and then keep the calls of class A.",
    alarmed_clinic=FRACTION,
    alarmed_away=FRACTION,
)
def solve_exercise_3(
    model: Any,
    home: Dataset,
    X_clinic: DataFrame,
    y_clinic: Series,
    X_away: DataFrame,
    y_away: Series,
) -> Answers:
    answers = []
    for X, y in (X_clinic, y_clinic), (X_away, y_away):
        y_pred = model.predict(_match_moments(X, home))
        mistakes = {"Count among class A alone.": (y_pred == "B").mean()}
        answers.append(Answer(1 - recall_score(y, y_pred, pos_label="A"), mistakes))
    return answers


@expect(
    "Drop `known.index`. Class A gives the specificity, and class B the sensitivity.",
    specificity=FRACTION,
    sensitivity=FRACTION,
)
def solve_exercise_4(
    panel: Any, X_clinic: DataFrame, y_clinic: Series, known: Series
) -> Answers:
    adapted_panel = panel.adapt(X_clinic.loc[known.index], known, values="log")
    is_correct = adapted_panel.predict(X_clinic).prediction == y_clinic
    all_recalls = is_correct.groupby(y_clinic).mean()
    test_recalls = is_correct.drop(known.index).groupby(y_clinic).mean()
    hint = "Leave out the known samples."
    return [Answer(test_recalls[label], {hint: all_recalls[label]}) for label in "AB"]
