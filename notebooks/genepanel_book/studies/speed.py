"""The stored timings, and whether they meet their goals."""

import json
from typing import NamedTuple

import pandas as pd
from scipy.stats import gmean

from genepanel.report.style import NAMES
from genepanel_book import paths

DIRECTORY = paths.DATA / "speed"


class Speedup(NamedTuple):
    """The speedups over one peer library, and the goal for their geometric mean."""

    name: str
    peer: str
    goal: float
    ratios: pd.Series  # the peer's time divided by ours, in each case

    @property
    def geometric_mean(self) -> float:
        return float(gmean(self.ratios))

    @property
    def meets_goal(self) -> bool:
        return self.geometric_mean >= self.goal


def load_table(name: str) -> pd.DataFrame:
    """Return one table of timings, as ``make bench`` wrote it."""
    return pd.read_csv(DIRECTORY / f"{name}.csv")


def load_machine_info() -> dict[str, str]:
    """Return the processor and the versions on which the times were taken."""
    return json.loads((DIRECTORY / "machine.json").read_text())


def compute_time_ratios(times: pd.DataFrame, peer: str = "sklearn") -> pd.Series:
    """Return the ratio of `peer`'s time per subset to ours, in each case."""
    return times[f"{peer}_us"] / times.genepanel_us


def format_headline(svm_table: str, knn_table: str) -> str:
    """Format both evaluators' geometric mean speedup, and the sample counts."""
    svm, knn = load_table(svm_table), load_table(knn_table)
    samples = pd.concat([svm.samples, knn.samples])
    # Two digits, since a second measurement changes the third.
    svm_speedup, knn_speedup = (
        float(f"{gmean(compute_time_ratios(times)):.2g}") for times in (svm, knn)
    )
    return (
        f"{svm_speedup:,.0f} and {knn_speedup:,.0f} times as fast on "
        f"{samples.min()} to {samples.max()} samples"
    )


def list_speedups() -> list[Speedup]:
    """Return each comparison with a peer, with its goal."""
    svm, knn, searches, panel = map(load_table, ("svm", "knn", "searches", "panel"))
    fit_ratios = searches[["mealpy", "niapy"]].min(axis=1) / searches.genepanel
    filter_times, sklearn_loop = load_table("filters"), "scikit-learn's loop"
    large_svm, large_knn = load_table("svm_cohorts"), load_table("knn_cohorts")
    speedups = [
        Speedup("SVM, per subset", sklearn_loop, 3000, compute_time_ratios(svm)),
        Speedup("SVM, per subset", "libsvm", 100, compute_time_ratios(svm, "libsvm")),
        Speedup(
            "SVM, on large cohorts", sklearn_loop, 3000, compute_time_ratios(large_svm)
        ),
        Speedup("kNN, per subset", sklearn_loop, 2000, compute_time_ratios(knn)),
        Speedup("kNN, per subset", "NumPy", 4, compute_time_ratios(knn, "numpy")),
        Speedup(
            "kNN, on large cohorts", sklearn_loop, 500, compute_time_ratios(large_knn)
        ),
        *(
            Speedup(f"{NAMES[name]}, per evaluation", "mealpy or niapy", 1000, ratios)
            for name, ratios in fit_ratios.groupby(searches.method)
        ),
        Speedup(
            "Filters",
            "the fastest library",
            2,
            filter_times.theirs / filter_times.genepanel,
        ),
        Speedup("PanelSelector", "SVM-RFE", 10, panel.svm_rfe / panel.panel),
        Speedup("PanelSelector", "ten-step RFE", 10, panel.sklearn_rfe / panel.panel),
        Speedup("assess", "scikit-learn's test", 20, panel.sklearn_test / panel.assess),
    ]
    goals = {"import sklearn": 3, "pandas.read_csv": 1, "one worker": 1.8}
    for row in load_table("commands").itertuples():
        ratio = pd.Series([row.theirs / row.genepanel])
        name = f"{row.race} ({row.genepanel:.3g} s)"
        speedups.append(Speedup(name, row.peer, goals[row.peer], ratio))
    return speedups
