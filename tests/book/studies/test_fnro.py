import pandas as pd
import pytest

from genepanel_book.runs import load_results
from genepanel_book.studies import fnro

RUNS = pd.DataFrame(
    {
        "dataset": "colon",
        "n_genes": 2,
        "run": [0, 1],
        "apparent_accuracy": [57 / 62, 55 / 62],
        "weakest_round": [50 / 62, 54 / 62],
        "confusion": [[[21, 1], [4, 36]], [[15, 7], [0, 40]]],
    }
)


def test_summarise_runs_two_runs_match_hand_calculation():
    assert fnro.summarise_runs(RUNS).iloc[0].to_dict() == pytest.approx(
        {
            "Best": 57 / 62,
            "Average": 56 / 62,
            "Worst": 50 / 62,
            "Precision": (22 * 21 / 25 + 40 * 36 / 37) / 62,
            "Recall": 57 / 62,
            "F1": (22 * 42 / 47 + 40 * 72 / 77) / 62,
            "CI low": (56 - 12.706205) / 62,
            "CI high": (56 + 12.706205) / 62,
            "Worst run": 55 / 62,
        }
    )


def test_compare_with_paper_for_each_column_uses_its_published_value():
    table = fnro.compare_with_paper(RUNS).set_index("column")
    table = table.loc[list(fnro.COLUMNS.values())]
    assert (
        " ".join(f"{100 * value:.2f}" for value in table.published)
        == "91.94 88.98 83.87 92.58 91.94 92.04 88.38 89.57"
    )
    assert " ".join(table.verdict) == "same close lower same same same lower higher"


def test_compare_with_paper_stored_runs_cover_every_published_value():
    runs = load_results(fnro.list_tabulated_jobs(fnro.DATASETS, 30))
    assert fnro.compare_with_paper(runs).reproduced.count() == 25 * 8


@pytest.mark.parametrize(
    ("correct_count", "verdict"), [(59, "lower"), (61, "same"), (62, "close")]
)
def test_judge_best_runs_with_varying_accuracy_returns_verdict_against_paper(
    correct_count, verdict
):
    best = RUNS[:1].assign(apparent_accuracy=correct_count / 62).set_index("dataset")
    assert fnro.judge_best_runs(best).tolist() == [verdict]  # the paper has 61


@pytest.mark.parametrize(("average", "is_significant"), [(0.849, False), (0.851, True)])
def test_compare_averages_with_two_margins_adds_them_in_quadrature(
    average, is_significant
):
    comparison = pd.DataFrame(
        {
            "column": ["Average", "CI high"],
            "published": [0.8, 0.83],
            "reproduced": [average, average + 0.04],
        }
    ).assign(dataset="colon", n_genes=2)
    assert fnro.compare_averages(comparison).is_significant.item() == is_significant


@pytest.mark.parametrize(
    ("verdict", "difference", "expected"),
    [
        ("lower", -0.015, [True, True, True]),
        ("lower", -0.03, [True, True, False]),
        ("no clear difference", -0.005, [False, True, False]),
        ("higher", 0.015, [False, False, False]),
    ],
)
def test_contrast_predicates_with_one_level_changed_return_other_result(
    verdict, difference, expected
):
    contrasts = pd.DataFrame(
        [("baseline", 0), ("lower", -0.012), (verdict, difference)],
        columns=["verdict", "difference"],
    )
    assert expected == [
        fnro.are_all_levels_lower(contrasts),
        not fnro.is_any_level_higher(contrasts),
        fnro.are_all_levels_lower_by(contrasts, 0.01, 0.02),
    ]
