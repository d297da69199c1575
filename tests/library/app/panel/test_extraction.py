"""`Panel.of` accepts only the estimators that a panel reproduces exactly."""

import pytest
from sklearn.decomposition import PCA
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC, LinearSVC

import genepanel as gp

DATA = gp.simulate([12, 12, 12], 1, 100)
X, Y = DATA.X, DATA.y


class ConstantSVC(SVC):
    def predict(self, X):
        return self.classes_[[0] * len(X)]


class ReversedPanel(gp.RankedPanel):
    def predict(self, X):
        return super().predict(X)[::-1]


@pytest.mark.parametrize(
    "evaluator",
    [
        LogisticRegression(),
        GaussianNB(),
        LinearSVC(),
        SVC(),
        SVC(kernel="linear", break_ties=True),
        ConstantSVC(kernel="linear"),
        KNeighborsClassifier(weights="distance"),
        KNeighborsClassifier(metric="manhattan"),
        KNeighborsClassifier(p=1),
        KNeighborsClassifier(algorithm="brute"),
        make_pipeline(PCA(2), SVC(kernel="linear")),
    ],
    ids=lambda evaluator: "".join(repr(evaluator).split())[:50],
)
def test_panel_of_with_unsupported_classifier_raises(evaluator):
    settings = {"population": 4, "max_evaluations": 8, "pool_size": 10, "cv": 2}
    model = gp.Hybrid(3, evaluator=evaluator, random_state=0, **settings).fit(X, Y)
    with pytest.raises(ValueError, match="classifier_ must be"):
        gp.Panel.of(model, X, Y)


@pytest.mark.parametrize(
    ("model", "expected"),
    [
        (ReversedPanel(3), "ReversedPanel overrides predict"),
        (make_pipeline(StandardScaler(), gp.RankedPanel(3)), "alone or after LogCPM"),
        (SVC(kernel="linear"), "must be a genepanel selector"),
    ],
)
def test_panel_of_with_unsupported_estimator_raises(model, expected):
    with pytest.raises(ValueError, match=expected):
        gp.Panel.of(model.fit(X, Y), X, Y)


def test_panel_of_with_unfitted_estimator_raises():
    with pytest.raises(ValueError, match="not fitted"):
        gp.Panel.of(gp.RankedPanel(3), X, Y)


@pytest.mark.parametrize("names", [["0", "AB", "C"], ["x", "y", "z"], "AAB", [0, 1, 2]])
def test_panel_of_with_mismatched_classes_raises(names):
    labels = Y.map(dict(zip("ABC", names, strict=True)))
    with pytest.raises(ValueError, match="classes that the model was fitted on"):
        gp.Panel.of(gp.RankedPanel(3).fit(X, Y), X, labels)
