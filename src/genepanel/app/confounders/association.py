"""Association tests between the class labels and sample covariates."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy import stats
from sklearn.feature_selection import chi2

from genepanel._utils.arrays import Ints
from genepanel._utils.messages import format_names
from genepanel.app.confounders.metadata import Category, Column
from genepanel.app.reading.header_patterns import is_sample_header
from genepanel.assessment.cohort import Cohort

SIGNIFICANCE_LEVEL = 0.05
N_PERMUTATIONS = 999
EPSILON = 1e-9
MAX_CLASSES_SHOWN = 4
MIN_EXPECTED_COUNT = 5  # in each cell, for the chi-square distribution to hold


class AssociationTest(NamedTuple):
    """The result of an association test between a sample property and the class."""

    name: str
    category: Category
    p_value: float
    by_class: str  # the median or mode in each class

    @property
    def is_significant(self) -> bool:
        return self.p_value <= SIGNIFICANCE_LEVEL


def run_column_test(column: Column, cohort: Cohort) -> AssociationTest | None:
    """Return the association test of `column` and the class; None for an ID column."""
    if column.text.is_unique and is_sample_header(column.name):
        return None
    if (numbers := column.numbers) is not None:
        if (np.diff(np.sort(numbers)) == 1).all() and column.category != "laboratory":
            return None  # a sequence number
        if len(set(cohort.labels[numbers.index])) > 1:
            return run_kruskal_test(column.name, column.category, numbers, cohort)
    elif not column.is_low_cardinality and column.text.nunique() > len(cohort.classes):
        return None

    def describe_mode(values: pd.Series) -> str:
        value_counts = values.value_counts()
        return (
            f"{value_counts.index[0][:30]} in {value_counts.iloc[0]} of {len(values)}"
        )

    text = column.text.reindex(range(column.n_samples), fill_value="(blank)")
    summary_text = _join_summaries(
        text.groupby(cohort.labels).agg(describe_mode), cohort
    )
    p_value = _run_chi_square_test(column.levels, cohort.labels)
    return AssociationTest(column.name, column.category, p_value, summary_text)


def run_kruskal_test(
    name: str, category: Category, values: pd.Series, cohort: Cohort
) -> AssociationTest:
    """Run the Kruskal-Wallis test on `values`, which are indexed by row number."""
    class_groups = values.groupby(cohort.labels[values.index])
    values_by_class = [class_values for _, class_values in class_groups]
    p_value = (
        float(stats.kruskal(*values_by_class).pvalue) if values.nunique() > 1 else 1.0
    )
    median_texts = class_groups.median().map(
        lambda median: f"median {median:{',.0f' if abs(median) >= 1000 else '.3g'}}"
    )
    return AssociationTest(
        name, category, p_value, _join_summaries(median_texts, cohort)
    )


def describe_missingness_by_class(cohort: Cohort) -> list[str]:
    """Return a note on the genes of `cohort` with class-dependent missingness."""
    is_missing = np.isnan(cohort.values)
    is_tested = is_missing.any(axis=0) & ~is_missing.all(axis=0)
    if not is_tested.any():
        return []
    missing_mask = is_missing[:, is_tested]
    chi2_statistics = (
        chi2(missing_mask, cohort.labels)[0] + chi2(~missing_mask, cohort.labels)[0]
    )
    p_values = stats.chi2.sf(chi2_statistics, len(cohort.classes) - 1)
    is_significant = p_values * len(p_values) <= SIGNIFICANCE_LEVEL  # Bonferroni
    genes = cohort.genes[is_tested][is_significant]
    if genes.empty:
        return []
    return [
        f"{len(genes):,} genes are missing far more often in one class "
        f"({format_names(genes)}). Mean imputation hides that from the panel. If "
        "missing means 'not detected', replace those values with the detection limit."
    ]


def cross_tabulate(levels: Ints, labels: Ints) -> Ints:
    """Return the (n_levels, n_classes) contingency table of `levels` and `labels`."""
    shape = levels.max() + 1, labels.max() + 1
    counts = np.bincount(levels * shape[1] + labels, minlength=shape[0] * shape[1])
    return counts.reshape(shape)


def draw_permutations(strata: Ints, n_permutations: int) -> Ints:
    """Return the identity, then `n_permutations` row permutations within `strata`.

    The seed is fixed, so that no decision depends on the caller's `random_state`.
    """
    rng = np.random.default_rng(0)
    permutations = np.tile(np.arange(len(strata)), (n_permutations + 1, 1))
    for stratum in np.unique(strata):
        rows = np.flatnonzero(strata == stratum)
        permutations[1:, rows] = rng.permuted(permutations[1:, rows], axis=1)
    return permutations


def compare_with_null(statistics: NDArray[np.floating]) -> tuple[float, float]:
    """Return the p-value and z-score of `statistics[0]` against `statistics[1:]`."""
    statistic, null_statistics = statistics[0], statistics[1:]
    p_value = (1 + np.sum(null_statistics >= statistic - EPSILON)) / len(statistics)
    return float(p_value), float(
        (statistic - null_statistics.mean()) / (null_statistics.std() + EPSILON)
    )


def _run_chi_square_test(levels: Ints, labels: Ints) -> float:
    """Return the chi-square p-value of `levels` by `labels`; Monte Carlo if sparse."""
    result = stats.chi2_contingency(cross_tabulate(levels, labels), correction=False)
    if (expected_counts := result.expected_freq).min() >= MIN_EXPECTED_COUNT:
        return float(result.pvalue)
    # SciPy's PermutationMethod sorts the samples, and would not replay stored studies.
    statistics = [
        np.sum(
            (cross_tabulate(levels, labels[permutation]) - expected_counts) ** 2
            / expected_counts
        )
        for permutation in draw_permutations(np.zeros_like(labels), N_PERMUTATIONS)
    ]
    return compare_with_null(np.array(statistics))[0]


def _join_summaries(summaries: pd.Series, cohort: Cohort) -> str:
    class_texts = [
        f"{cohort.classes[label]}: {text}" for label, text in summaries.items()
    ]
    ellipsis = ["…"] if len(class_texts) > MAX_CLASSES_SHOWN else []
    return "; ".join(class_texts[:MAX_CLASSES_SHOWN] + ellipsis)
