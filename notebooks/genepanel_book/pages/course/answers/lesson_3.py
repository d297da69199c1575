"""Answers to lesson 3: scoring a panel."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.metrics import accuracy_score, balanced_accuracy_score
from sklearn.model_selection import LeaveOneOut, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC

from genepanel.evaluate import DealtFolds, KNNEvaluator

from ..exercises import FRACTION, FUNCTION, Answer, Answers, expect

Array = NDArray[Any]


@expect("Use one neighbour. Which sample is the nearest to each?", apparent=FRACTION)
def solve_exercise_1(Z: Array, y: Array) -> Answers:
    X_pair = Z[:, :2]
    return [Answer(KNeighborsClassifier(1).fit(X_pair, y).score(X_pair, y))]


@expect(
    'Train `SVC(kernel="linear")` on all rows but one of `Z[:, genes]`, for each row.',
    leave_one_out=FUNCTION,
)
def solve_exercise_2(Z: Array, y: Array, panel: Array, good: Array) -> Answers:
    svm, cv, panels = SVC(kernel="linear"), LeaveOneOut(), [panel, good]
    expected = [cross_val_score(svm, Z[:, p], y, cv=cv).mean() for p in panels]
    training_scores = [svm.fit(Z[:, p], y).score(Z[:, p], y) for p in panels]
    mistakes = {
        "The sample that is left out must not be trained on.": training_scores,
        "Return a fraction, not a percentage.": 100 * np.array(expected),
    }
    return [Answer(expected, mistakes, lambda func: [func(p) for p in panels])]


@expect(
    "Such a classifier gets every tumour right, and every normal sample wrong.",
    lazy_accuracy=FRACTION,
    lazy_balanced=FRACTION,
)
def solve_exercise_3(y: Array) -> Answers:
    y_pred = ["Tumor"] * len(y)
    accuracy, balanced = accuracy_score(y, y_pred), balanced_accuracy_score(y, y_pred)
    return [
        Answer(accuracy, {"The classes are not equally large.": balanced}),
        Answer(balanced, {"Give each class the same weight.": accuracy}),
    ]


@expect(
    "Make a new evaluator for each `s`, and ask for its `accuracy([panel])[0]`.",
    lowest=FRACTION,
    highest=FRACTION,
)
def solve_exercise_4(Z: Array, y: Array, panel: Array, n_neighbors: int) -> Answers:
    scores = [
        KNNEvaluator(Z, y, n_neighbors, cv=DealtFolds(5, s)).accuracy([panel])[0]
        for s in range(30)
    ]
    return [Answer(min(scores)), Answer(max(scores))]
