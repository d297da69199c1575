import numpy as np
from hypothesis import given, strategies as st
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import cross_validate

import genepanel as gp


@given(st.lists(st.integers(0, 3), min_size=10, max_size=60), st.integers(2, 10))
def test_dealt_folds_with_any_labels_balances_classes_and_sizes(y, n_splits):
    y = np.array(y)
    test_folds = [test for _, test in gp.DealtFolds(n_splits, 0).split(y, y)]
    assert sorted(np.concatenate(test_folds)) == list(range(len(y)))
    counts = np.array([np.bincount(y[test], minlength=4) for test in test_folds])
    assert np.ptp(counts, axis=0).max() <= 1
    assert np.ptp(counts.sum(axis=1)) <= 1


def test_dealt_folds_with_metadata_routing_does_not_split_groups():
    y, groups = [0, 1] * 4, [0, 0, 1, 1, 2, 2, 3, 3]
    with config_context(enable_metadata_routing=True):
        result = cross_validate(
            DummyClassifier(),
            [[0]] * 8,
            y,
            cv=gp.DealtFolds(4, 0),
            params={"groups": groups},
            return_indices=True,
        )
    assert sorted(map(list, result["indices"]["test"])) == [
        [0, 1],
        [2, 3],
        [4, 5],
        [6, 7],
    ]
