"""Result tables and statistical tests of `compare`."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from genepanel._utils.arrays import Ints
from genepanel._utils.messages import InputError, format_option
from genepanel._utils.metrics import compute_balanced_accuracy
from genepanel.app.comparison import statistics
from genepanel.app.comparison.grid import Grid, format_method, format_value
from genepanel.app.comparison.runner import FAILED, FINISHED, STALLED
from genepanel.app.comparison.trials import Problem
from genepanel.assessment.predictions import compute_accuracy_gain
from genepanel.selectors import Hybrid

N_CURVE_POINTS = 100
RUN_COLUMNS = [
    "fitness", "apparent_accuracy", "n_genes", "n_evaluations", "n_iterations",
    "n_iterations_planned", "seconds", "seed", "status", "message", "genes", "history",
]  # fmt: skip
ESTIMATOR_COLUMNS = [
    "apparent_accuracy", "n_genes", "seconds", "seed", "status", "message", "genes",
]  # fmt: skip
HELD_OUT_COLUMNS = [
    "accuracy", "balanced_accuracy", "apparent_accuracy", "n_genes", "status",
    "message",
]  # fmt: skip


class HeldOutRepeat(NamedTuple):
    """The result of one cross-validation repeat; `y_pred` is None on failure."""

    row: dict[str, Any]
    folds: Ints | None = None
    y_pred: Ints | None = None


class MethodRuns(NamedTuple):
    """The results of one optimiser or estimator, for one grid point and dataset."""

    problem: Problem
    name: str
    values: dict[str, Any]  # of the grid
    rows: list[dict[str, Any]]  # one for each run on all the samples
    repeats: list[HeldOutRepeat]

    @property
    def method(self) -> str:
        """The name with the grid's values: "NRO (filter=mrmr, n_genes=2)"."""
        return format_method(self.name, self.values)


@dataclass(frozen=True, repr=False)
class ComparisonResult:
    """The runs of a `Comparison`, and the statistics that its report shows.

    A method is one optimiser or estimator, at one point of the grid.
    """

    results: list[MethodRuns]
    origins: dict[str, str]  # a description of each optimiser or estimator
    baseline: str | None  # the name of random search; None for estimators
    problems: list[Problem]
    protocol: Hybrid | None  # at the grid's first point; None for estimators
    seed: int
    grid: Grid
    has_one_objective: bool  # if so, the methods' fitnesses are comparable

    @property
    def name_column(self) -> str:
        """The column of `runs` with the names of the optimisers or estimators."""
        return "estimator" if self.protocol is None else "optimiser"

    @property
    def method_column(self) -> str:
        """The column of `runs` that identifies a method."""
        return "optimiser" if self.protocol is not None and not self.grid else "method"

    @property
    def size_column(self) -> str:
        """The column of `runs` with the number of genes that were selected."""
        return "panel_size" if "n_genes" in self.grid else "n_genes"

    @cached_property
    def methods(self) -> pd.DataFrame:
        """The name and the grid values of each method."""
        rows = {
            result.method: {self.name_column: result.name}
            | {key: format_value(value) for key, value in result.values.items()}
            for result in self.results
        }
        columns = [self.name_column, *self.grid]
        table = pd.DataFrame(list(rows.values()), list(rows), columns, dtype=object)
        return table.rename_axis(self.method_column)

    @cached_property
    def runs(self) -> pd.DataFrame:
        columns = ESTIMATOR_COLUMNS if self.protocol is None else RUN_COLUMNS
        return self._tabulate_rows([result.rows for result in self.results], columns)

    @cached_property
    def held_out(self) -> pd.DataFrame:
        rows = [
            [
                _score_repeat(result.problem.cohort.labels, repeat)
                for repeat in result.repeats
            ]
            for result in self.results
        ]
        # `assess` does not report the apparent accuracy or the size in each fold.
        omitted_columns = (
            {"apparent_accuracy", "n_genes"} if self.protocol is None else ()
        )
        return self._tabulate_rows(
            rows, [c for c in HELD_OUT_COLUMNS if c not in omitted_columns]
        )

    def _tabulate_rows(self, rows: list[list[Any]], columns: list[str]) -> pd.DataFrame:
        """Return `rows` as a data frame, prefixed with each result's key columns."""
        key_table = pd.DataFrame(
            [
                (result.problem.name, result.method, run)
                for result, method_rows in zip(self.results, rows, strict=True)
                for run in range(len(method_rows))
            ],
            columns=["dataset", self.method_column, "run"],
        )
        value_table = pd.DataFrame(
            [row for method_rows in rows for row in method_rows], columns=columns
        )
        if self.method_column == "optimiser":
            return key_table.join(value_table)
        settings_table = (
            self.methods.loc[key_table.method].reset_index(drop=True).infer_objects()
        )
        value_table = value_table.rename(columns={"n_genes": self.size_column})
        return pd.concat(
            [key_table.iloc[:, :2], settings_table, key_table.run, value_table], axis=1
        )

    def troubles(self) -> pd.DataFrame:
        """Return the count and first message of incomplete runs, by method."""
        columns = [self.method_column, "status", "message"]
        rows = pd.concat([self.runs[columns], self.held_out[columns]])
        grouped_rows = rows[rows.status != FINISHED].groupby(columns[:2], sort=False)
        return grouped_rows.agg(runs=("message", "size"), message=("message", "first"))

    @cached_property
    def ranked(self) -> list[str]:
        """The names of the methods with no failed or stalled run, which are ranked."""
        statuses = self.troubles().index
        failed_methods = {
            name for name, status in statuses if status in (FAILED, STALLED)
        }
        return [name for name in self.methods.index if name not in failed_methods]

    def summary(self, value: str | None = None) -> pd.DataFrame:
        """Return the mean, standard deviation and optimum of `runs[value]`.

        The default is the fitness, or for estimators the apparent accuracy.
        """
        value = value or ("fitness" if "fitness" in self.runs else "apparent_accuracy")
        best_aggregation = "max" if value == "apparent_accuracy" else "min"
        key_columns = ["dataset", self.method_column]
        grouped_rows = self._get_ranked_rows(self.runs).groupby(key_columns, sort=False)
        return grouped_rows[value].agg(mean="mean", sd="std", best=best_aggregation)

    def tests(self, held_out: bool | None = None) -> pd.DataFrame:
        """Test each method against the first, with Holm's correction over the table.

        Parameters
        ----------
        held_out : bool or None
            True tests the held-out accuracy, by Nadeau and Bengio's paired t-test over
            the folds, or by McNemar's if all folds gain alike. False tests the fitness,
            by Wilcoxon's test over the runs. In a grid, each optimiser's `reference` is
            the first optimiser with the same settings; where fitness is comparable,
            that one's settings are tested against its first. None tests the fitness if
            it is comparable.
        """
        if held_out is None:
            held_out = not self.has_one_objective and len(self.held_out) > 0
        if held_out:
            return self._test_held_out_accuracy()
        if self.protocol is None:
            raise InputError("held_out must be True for estimators; got False.")
        runs, column = self._get_ranked_rows(self.runs), self.method_column
        if not self.grid:
            reference_by_method = dict.fromkeys(self.ranked[1:], self.ranked[0])
            return statistics.run_paired_tests(runs, reference_by_method, by=column)
        fitness = runs.pivot(index=["dataset", "run"], columns=column, values="fitness")
        rows = [(p.name, *pair) for p in self.problems for pair in self._iter_pairs()]
        fitness_differences = [
            fitness.loc[name, a] - fitness.loc[name, b] for name, a, b in rows
        ]
        table = pd.DataFrame(rows, columns=["dataset", column, "reference"])
        return table.join(statistics.run_signed_rank_tests(fitness_differences))

    def _iter_pairs(self) -> Iterator[tuple[str, str]]:
        """Yield the (method, reference) name pairs that share a fitness function."""
        results_by_method = {
            e.method: e for e in self.results if e.method in self.ranked
        }
        first_result = results_by_method[self.ranked[0]]
        reference_results = [
            result
            for result in results_by_method.values()
            if result.name == first_result.name
        ]
        if self.has_one_objective:
            yield from (
                (result.method, first_result.method) for result in reference_results[1:]
            )
        for result, reference in product(results_by_method.values(), reference_results):
            shared_keys = result.values.keys() & reference.values.keys()
            if result.name != first_result.name and all(
                result.values[key] is reference.values[key] for key in shared_keys
            ):
                yield result.method, reference.method

    def _test_held_out_accuracy(self) -> pd.DataFrame:
        self._check_held_out()
        results = {
            (result.problem.name, result.method): result for result in self.results
        }
        rows = []
        for problem, method in product(self.problems, self.ranked[1:]):
            _, folds, y_pred = zip(*results[problem.name, method].repeats, strict=True)
            y_reference = [
                r.y_pred for r in results[problem.name, self.ranked[0]].repeats
            ]
            labels = problem.cohort.labels
            estimate, p_value = compute_accuracy_gain(
                labels,
                np.array(folds),
                np.array(y_pred),
                np.array(y_reference),
                balanced=False,
            )
            if np.isnan(p_value):  # every fold has the same gain, so there is no t
                p_value = statistics.run_mcnemar_test(labels, y_pred[0], y_reference[0])
            rows.append((problem.name, method, *estimate, p_value))
        columns = ["dataset", self.method_column, "gain", "low", "high", "p"]
        table = pd.DataFrame(rows, columns=columns)
        return statistics.add_verdicts(table, table.gain > 0)

    def friedman(self, held_out: bool = False) -> statistics.Ranking:
        """Return the mean ranks over datasets, by fitness or by held-out accuracy.

        Where fitness is not comparable, they are always by held-out accuracy.
        """
        if self.has_one_objective and not held_out:
            return statistics.rank_methods(self.means("fitness"))
        self._check_held_out()
        return statistics.rank_methods(-self.means("accuracy", held_out=True))

    def means(self, value: str, held_out: bool = False) -> pd.DataFrame:
        """Return the mean of the column `value`, by dataset and method."""
        runs = self._get_ranked_rows(self.held_out if held_out else self.runs)
        table = statistics.tabulate_means(runs, value, by=self.method_column)
        return table.reindex(
            [p.name for p in self.problems], columns=self.ranked
        ).rename_axis("dataset")

    def ranking(self) -> pd.DataFrame:
        """Return each method's ranks and means over all datasets, the best first.

        The order is by fitness if that is comparable, and else by held-out accuracy.
        """
        columns = {}
        if self.has_one_objective:
            columns["apparent_rank"] = self.friedman().ranks
            columns["fitness"] = self.means("fitness").mean()
        for value in "apparent_accuracy", self.size_column:
            columns[value] = self.means(value).mean()
        if len(self.held_out):
            columns["held_out_rank"] = self.friedman(held_out=True).ranks
            columns["held_out_accuracy"] = self.means("accuracy", held_out=True).mean()
        table = pd.DataFrame(columns, pd.Index(self.ranked, name=self.method_column))
        if rank_columns := [name for name in table if name.endswith("_rank")]:
            return table.sort_values(rank_columns[0], kind="stable")
        return table.sort_values("apparent_accuracy", ascending=False, kind="stable")

    def pareto_front(self, held_out: bool = False) -> pd.DataFrame:
        """Return each dataset's Pareto-optimal methods in accuracy and panel size.

        The size is the mean of the runs on all the samples. The held-out front is
        itself chosen on the held-out samples, so it is slightly optimistic.
        """
        if held_out:
            self._check_held_out()
        accuracy = self.means("accuracy" if held_out else "apparent_accuracy", held_out)
        columns = {"n_genes": self.means(self.size_column), "accuracy": accuracy}
        table = pd.DataFrame({name: means.stack() for name, means in columns.items()})
        pareto_fronts = [
            statistics.find_pareto_front(rows)
            for _, rows in table.groupby("dataset", sort=False)
        ]
        return pd.concat(pareto_fronts).reset_index()

    def curves(self) -> pd.DataFrame:
        """Return convergence curves: the mean best fitness by evaluation count."""
        if self.protocol is None:
            raise InputError("curves requires optimisers; got estimators.")
        population, max_budget = (
            self.protocol.population,
            self.protocol.max_evaluations or 0,
        )
        max_budget = max(
            [max_budget, *self.grid.get("budget", self.grid.get("max_evaluations", []))]
        )
        evaluation_counts = np.unique(
            np.linspace(population, max_budget, N_CURVE_POINTS).astype(int)
        )
        runs = self._get_ranked_rows(self.runs)
        return statistics.compute_convergence_curves(
            runs, "evaluations", evaluation_counts, by=self.method_column
        )

    def __repr__(self) -> str:
        failure_lines = [
            f"{name} {status} in {row.runs} runs. {row.message}".strip()
            for (name, status), row in self.troubles().iterrows()
        ]
        return "\n".join([self.ranking().round(4).to_string(), *failure_lines])

    def _get_ranked_rows(self, runs: pd.DataFrame) -> pd.DataFrame:
        return runs[runs[self.method_column].isin(self.ranked)]

    def _check_held_out(self) -> None:
        if self.held_out.empty:
            option = format_option("held_out_repeats", 0)
            raise InputError(
                f"Held-out accuracy requires at least 1 repeat; got {option}."
            )


def _score_repeat(labels: Ints, repeat: HeldOutRepeat) -> dict[str, Any]:
    if repeat.y_pred is None:
        return repeat.row
    return repeat.row | {
        "accuracy": np.mean(repeat.y_pred == labels),
        "balanced_accuracy": float(compute_balanced_accuracy(labels, repeat.y_pred)),
    }
