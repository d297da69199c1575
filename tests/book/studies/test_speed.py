import pandas as pd
import pytest

from genepanel_book.studies import speed
from genepanel_book.studies.speed import Speedup


@pytest.mark.parametrize(("goal", "expected"), [(9, True), (11, False)])
def test_speedup_with_two_ratios_compares_geometric_mean_to_goal(goal, expected):
    speedup = Speedup("SVM", "libsvm", goal, pd.Series([1, 100]))
    assert speedup.geometric_mean == pytest.approx(10)
    assert speedup.meets_goal == expected


def test_format_headline_with_two_tables_includes_sample_range(monkeypatch):
    columns = ["samples", "genepanel_us", "sklearn_us"]
    tables = {
        "svm": pd.DataFrame([[60, 1, 1234], [90, 2, 4 * 2468]], columns=columns),
        "knn": pd.DataFrame([[40, 10, 567]], columns=columns),
    }
    monkeypatch.setattr(speed, "load_table", tables.get)
    assert (
        speed.format_headline("svm", "knn")
        == "2,500 and 57 times as fast on 40 to 90 samples"
    )


def test_credits_table_as_stored_covers_every_large_cohort():
    credited = set(speed.load_table("credits").dropna().cohort)
    for table in "svm_cohorts", "knn_cohorts":
        assert set(speed.load_table(table).dataset) == credited
