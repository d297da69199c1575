"""Answers to lesson 1: expression data."""

import numpy as np
from pandas import DataFrame, Series
from sklearn.svm import SVC

from ..exercises import COUNT, FRACTION, NUMBER, Answer, Answers, expect


def _compare_means(Z: DataFrame, labels: Series) -> Series:
    return Z.groupby(labels).mean().diff().iloc[-1].abs()


@expect(
    "Take each row's mean of `logged`, and undo the logarithm.", times_brighter=NUMBER
)
def solve_exercise_1(logged: DataFrame) -> Answers:
    means, gene_means = logged.mean(axis=1), logged.mean()
    mistakes = {
        "That is in doublings. Raise 2 to that power.": np.ptp(means),
        "Logarithms are subtracted, not divided.": means.max() / means.min(),
        "Those are genes. A sample is a row: use `axis=1`.": 2 ** np.ptp(gene_means),
    }
    return [Answer(2 ** np.ptp(means), mistakes)]


@expect("The best two are `gaps(y).nlargest(2).index`, in `Z`.", n_misplaced=COUNT)
def solve_exercise_2(Z: DataFrame, y: Series) -> Answers:
    X_pair = Z[_compare_means(Z, y).nlargest(2).index]
    n_correct = round(len(y) * SVC(kernel="linear").fit(X_pair, y).score(X_pair, y))
    mistakes = {"Those are the samples it gets right.": n_correct}
    return [Answer(len(y) - n_correct, mistakes)]


@expect("The bar is the 0.95 quantile of the 50 widest gaps.", n_above_luck=COUNT)
def solve_exercise_3(Z: DataFrame, y: Series, shuffles: list[Series]) -> Answers:
    observed = _compare_means(Z, y)
    null = np.array([_compare_means(Z, labels) for labels in shuffles])
    n_above_pooled = (observed > np.quantile(null, 0.95)).sum()
    mistakes = {"Keep only the widest gap of each shuffle.": n_above_pooled}
    return [Answer((observed > np.quantile(null.max(axis=1), 0.95)).sum(), mistakes)]


@expect(
    "Fit on rows `[:40]`, and score on `[40:]`, with the same kind of labels in both.",
    held_out_true=FRACTION,
    held_out_shuffled=FRACTION,
)
def solve_exercise_4(Z: DataFrame, y: Series, shuffled: Series) -> Answers:
    answers = []
    for labels in y, shuffled:
        is_correct = SVC(kernel="linear").fit(Z[:40], labels[:40]).predict(Z) == labels
        mistakes = {"That was scored on the training samples.": is_correct[:40].mean()}
        answers.append(Answer(is_correct[40:].mean(), mistakes))
    return answers
