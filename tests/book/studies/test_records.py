import pandas as pd

from genepanel_book.studies.fnro import load_published_best
from genepanel_book.studies.records import (
    check_minimality,
    filter_runs_in_pool,
    find_beaten_records,
)


def test_filter_runs_in_pool_with_rank_above_500_excludes_run():
    runs = pd.DataFrame({"f_score_ranks": [[1, 500], [1, 501]]})
    assert filter_runs_in_pool(runs).index.tolist() == [0]


def test_check_minimality_with_unsearched_smaller_size_returns_false():
    accuracies = {("a", "all", 1): 0.9, ("a", "all", 2): 0.95, ("b", "all", 1): 0.9}
    optima = pd.Series(accuracies).to_frame("apparent_accuracy")
    best = pd.DataFrame({"n_genes": 3, "apparent_accuracy": 1.0}, index=["a", "b"])
    assert check_minimality(optima, best, "all").tolist() == [
        "proven",
        "open: none up to 1",
    ]


def test_find_beaten_records_with_imperfect_or_larger_panel_returns_it():
    sizes = load_published_best()[["n_genes"]]
    assert find_beaten_records(sizes).index.tolist() == [
        "colon"
    ]  # the paper's one imperfect panel
    assert find_beaten_records(sizes - 1).index.tolist() == sizes.index.tolist()
