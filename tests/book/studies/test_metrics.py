import pytest
from hypothesis import given, strategies as st
from sklearn import metrics as reference

from genepanel_book.studies.metrics import compute_metrics

label_pairs = st.lists(st.tuples(st.integers(0, 2), st.integers(0, 2)), min_size=1)


@given(label_pairs)
def test_compute_metrics_weighted_matches_scikit_learn(pairs):
    y_true, y_pred = zip(*pairs, strict=True)
    confusion = reference.confusion_matrix(y_true, y_pred, labels=[0, 1, 2])
    actual = compute_metrics(confusion, confusion.sum(axis=1))
    expected = reference.precision_recall_fscore_support(
        y_true, y_pred, average="weighted", zero_division=0
    )
    assert [actual["precision"], actual["recall"], actual["f1"]] == pytest.approx(
        expected[:3]
    )
    assert actual["accuracy"] == pytest.approx(reference.accuracy_score(y_true, y_pred))


@pytest.mark.filterwarnings("ignore::UserWarning")
@given(label_pairs)
def test_compute_metrics_macro_matches_scikit_learn(pairs):
    y_true, y_pred = zip(*pairs, strict=True)
    classes = {"labels": [0, 1, 2]}
    confusion = reference.confusion_matrix(y_true, y_pred, **classes)
    for weights, labels in ([1, 1, 1], [0, 1, 2]), ([0, 1, 0], [1]):
        actual = compute_metrics(confusion, weights)
        expected = reference.precision_recall_fscore_support(
            y_true, y_pred, labels=labels, average="macro", zero_division=0
        )
        assert [actual["precision"], actual["recall"], actual["f1"]] == pytest.approx(
            expected[:3]
        )
        assert actual["mcc"] == pytest.approx(
            reference.matthews_corrcoef(y_true, y_pred)
        )


def test_compute_metrics_specificity_matches_hand_calculation():
    actual = compute_metrics([[3, 1, 0], [1, 2, 0], [0, 1, 2]], [1, 1, 1])
    assert actual["specificity"] == pytest.approx((5 / 6 + 5 / 7 + 1) / 3)
