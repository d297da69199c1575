import numpy as np
import pandas as pd
import pytest
from scipy import stats

from genepanel.app.comparison.statistics import (
    compute_convergence_curves,
    compute_min_run_count,
    rank_methods,
    run_paired_tests,
)


def test_run_paired_tests_on_worked_example_returns_expected_p_values():
    base_fitness, steps = np.linspace(0.1, 0.2, 8), np.arange(1, 9) / 1000
    fitness = {
        "base": base_fitness,
        "down": base_fitness - steps,
        "up": base_fitness + steps,
        "same": base_fitness,
    }
    runs = pd.DataFrame(fitness).rename_axis("run").reset_index()
    runs = runs.melt("run", var_name="method", value_name="fitness").assign(dataset="d")
    table = run_paired_tests(runs, dict.fromkeys(["down", "up", "same"], "base"))
    assert table.verdict.tolist() == ["better", "worse", "unclear"]
    # Eight differences of one sign have p = 2 / 2**8, and there are three tests.
    assert table.p.tolist() == pytest.approx([3 / 128, 3 / 128, 1])


def test_rank_methods_on_worked_example_returns_expected_statistics():
    ranks, p, distance = rank_methods(pd.DataFrame({"c": [3] * 8, "a": 1, "b": 2}))
    assert list(ranks.items()) == [("a", 1), ("b", 2), ("c", 3)]
    assert p == pytest.approx(np.exp(-8))  # chi-square is 16, with 2 degrees of freedom
    assert distance == pytest.approx(3.314 / 2**0.5 * 0.5, abs=1e-3)


def test_compute_convergence_curves_between_improvements_returns_constant_fitness():
    history = [[[0, 10, 0.5], [2, 30, 0.1]], [[0, 10, 0.3]]]
    runs = pd.DataFrame({"dataset": "d", "method": "m", "history": history})
    curve = compute_convergence_curves(runs, "evaluations", np.array([10, 29, 30, 99]))
    assert curve.fitness.tolist() == pytest.approx([0.4, 0.4, 0.2, 0.2])


@pytest.mark.parametrize("n_tests", [1, 3, 15, 80])
def test_compute_min_run_count_with_all_wins_returns_smallest_significant_count(
    n_tests,
):
    def compute_min_p_value(n_runs):
        return n_tests * stats.wilcoxon(np.arange(1, n_runs + 1)).pvalue

    assert (
        compute_min_p_value(compute_min_run_count(n_tests))
        < 0.05
        <= compute_min_p_value(compute_min_run_count(n_tests) - 1)
    )


@pytest.mark.parametrize(
    "losses", [{"a": [1, 1], "b": [2, 2]}, {"a": [1], "b": 2, "c": 3}]
)
def test_rank_methods_with_small_table_returns_ranks_and_nan_p_value(losses):
    ranks, p, _ = rank_methods(pd.DataFrame(losses))
    assert ranks["a"] == 1
    assert np.isnan(p)
