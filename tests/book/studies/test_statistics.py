import pandas as pd
import pytest
from scipy import stats

from genepanel_book.studies.statistics import compare_levels, compute_paired_difference


def test_compare_levels_with_paired_runs_matches_t_interval():
    scores = {
        "base": [1, 2, 3, 4],
        "up": [2, 3, 5, 5],
        "down": [0, 1, 1, 3],
        "noise": [3, 0, 4, 4],
    }
    runs = pd.DataFrame(scores).rename_axis("run").reset_index()
    table = compare_levels(runs.melt("run", var_name="m"), "m", "base", "value")
    assert table.verdict.tolist() == [
        "baseline",
        "higher",
        "lower",
        "no clear difference",
    ]
    high = stats.ttest_rel(scores["up"], scores["base"]).confidence_interval().high
    assert table.difference["up"] + table.margin["up"] == pytest.approx(high)


def test_compute_paired_difference_on_small_table_matches_hand_calculation():
    first, second = (
        pd.Series([0.9, 0.8, 0.3, 0.7]),
        pd.Series([0.7, 0.6, 0.1 + 0.2, 0.9]),
    )
    # The differences are 0.2, 0.2, 0 and -0.2; t is 3.182446 at 3 degrees of freedom.
    margin = 3.182446 * (0.11 / 3 / 4) ** 0.5
    assert compute_paired_difference(first, second) == pytest.approx(
        (0.05, margin, 2, 1)
    )
