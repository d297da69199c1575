"""Build the tables of a selection report."""

from statistics import mode

import numpy as np
import pandas as pd

from genepanel.app.selection.result import Outcome, Selection
from genepanel.assessment.predictions import Estimate, compare_with_best
from genepanel.datasets.benchmarks import load_gene_descriptions
from genepanel.report import diagnostic
from genepanel.report.diagnostic import DiagnosticTest, to_columns
from genepanel.report.formatting import get_class_names

TABLE_NAMES = [
    "genes", "performance", "held_out_calls", "held_out_scores", "gene_frequency",
    "confusion", "accuracy_by_size", "reference_genes", "differences", "permutations",
    "comparison", "covariates", "learning_curve", "missed", *diagnostic.TABLE_NAMES,
]  # fmt: skip
MIN_SUBSTITUTE_CORRELATION = 0.7


def is_reportable(outcome: Outcome) -> bool:
    """Return whether the verdict of `outcome` is neither "none" nor "confounded"."""
    return outcome.verdict.evidence not in ("none", "confounded")


def build_diagnostic_test(selection: Selection, outcome: Outcome) -> DiagnosticTest:
    """Return the `DiagnosticTest` of the held-out predictions in `outcome`."""
    cut_off = outcome.cut_off
    return DiagnosticTest(
        outcome.assessment.predictions,
        get_class_names(selection.data, outcome.assessment.recall.index),
        selection.known_positive,
        outcome.has_probabilities,
        None if cut_off is None else (cut_off.sensitivity, cut_off.specificity),
    )


def build_tables(selection: Selection) -> dict[str, pd.DataFrame]:
    """Return the tables of `selection` by name; some require `is_reportable`."""
    outcome = selection.outcomes[0]
    assessment, gene_frequency = outcome.assessment, outcome.assessment.gene_frequency
    scores = pd.Series(
        [assessment.observed_score, *assessment.shuffled_scores]
    ).dropna()
    permutation_scores = scores.rename({0: "true labels"}).rename_axis("shuffle")
    size_curve = selection.accuracy_by_size.rename_axis("genes")
    tables = {
        "genes": build_gene_table(selection),
        "performance": _build_performance_table(selection),
        "held_out_calls": _build_prediction_table(selection),
        "held_out_scores": _build_score_table(selection),
        "gene_frequency": gene_frequency.rename_axis("gene").to_frame("frequency"),
        "confusion": assessment.confusion.rename_axis("true class"),
        "accuracy_by_size": size_curve.to_frame("balanced_accuracy"),
        "reference_genes": selection.reference_genes,
        "differences": selection.differences,
        "permutations": permutation_scores.to_frame("balanced_accuracy"),
    }
    if len(selection.outcomes) > 1:
        tables["comparison"] = build_comparison_table(selection)
    if added_value := outcome.added_value:
        aucs = added_value.auc | {"gain": added_value.gain}
        rows = [to_columns(auc=auc) for auc in aucs.values()]
        tables["covariates"] = pd.DataFrame(rows, pd.Index(aucs, name="model"))
    if is_reportable(outcome):
        learning_curve = selection.curves.by_samples.rename_axis("training samples")
        tables["learning_curve"] = learning_curve.to_frame("balanced_accuracy")
        tables["missed"] = _build_error_table(selection)
        tables |= build_diagnostic_test(selection, outcome).tables
    return tables


def build_gene_table(selection: Selection) -> pd.DataFrame:
    """Tabulate the genes of `selection`, with their frequencies and substitutes."""
    outcome, data = selection.outcomes[0], selection.data
    genes = outcome.panel.genes

    def format_substitutes(gene: str) -> str:
        correlations = selection.correlations[gene].drop(genes)
        if (candidate_genes := selection.constraints.allowed) is not None:
            correlations = correlations[correlations.index.isin(candidate_genes)]
        substitute_correlations = correlations[
            correlations.abs().round(4).nlargest(3).index
        ]
        substitute_correlations = substitute_correlations[
            substitute_correlations.abs() >= MIN_SUBSTITUTE_CORRELATION
        ]
        return "; ".join(
            f"{name} ({r:.2f})" for name, r in substitute_correlations.items()
        )

    table = pd.DataFrame(index=pd.Index(genes, name="gene"))
    if data.symbols is not None:
        symbols = data.symbols.rename(str).to_dict()
        table["symbol"] = [symbols.get(gene, "") for gene in genes]
    elif data.benchmark and (descriptions := load_gene_descriptions(data.benchmark)):
        table["description"] = [descriptions.get(gene, "") for gene in genes]
    class_means = get_panel_values(selection).groupby(data.y).mean()
    gene_frequency = outcome.assessment.gene_frequency.rename(str)
    return table.assign(
        highest_in=class_means.fillna(-np.inf).idxmax(),
        frequency=gene_frequency.reindex(genes, fill_value=0),
        substitutes=list(map(format_substitutes, genes)),
    )


def get_panel_values(selection: Selection) -> pd.DataFrame:
    """Return the normalised expression of the first panel's genes in `selection`."""
    return selection.values.rename(columns=str)[selection.outcomes[0].panel.genes]


def build_comparison_table(selection: Selection) -> pd.DataFrame:
    """Rank the methods in `selection` by accuracy, testing each against the best."""
    outcomes = sorted(selection.outcomes, key=lambda o: -o.assessment.balanced_accuracy)
    differences_from_best = compare_with_best(
        [outcome.assessment.predictions for outcome in outcomes]
    )
    rows = {}
    for outcome, difference_from_best in zip(
        outcomes, differences_from_best, strict=True
    ):
        assessment = outcome.assessment
        accuracy = Estimate(assessment.balanced_accuracy, *assessment.interval)
        rows[outcome.title] = {
            "evidence": outcome.verdict.evidence,
            **to_columns(balanced_accuracy=accuracy),
            "behind": difference_from_best.estimate.value,
            "p_against_leader": difference_from_best.p_value,
            "genes": ", ".join(outcome.panel.genes),
        }
    return pd.DataFrame(rows.values(), pd.Index(rows, name="method"))


def _build_performance_table(selection: Selection) -> pd.DataFrame:
    """Tabulate the metrics of each method in `selection`, and of the baselines."""
    rows = {
        outcome.title: {
            "genes": len(outcome.panel.genes),
            "balanced_accuracy": outcome.assessment.balanced_accuracy,
            "interval_low": outcome.assessment.interval[0],
            "interval_high": outcome.assessment.interval[1],
            "accuracy": outcome.assessment.accuracy,
            "auc": outcome.assessment.auc,
            "p_value": outcome.assessment.p_value,
            "stability": outcome.assessment.stability,
            "apparent_accuracy": outcome.apparent_accuracy,
        }
        for outcome in selection.outcomes
    }
    baselines = selection.outcomes[0].assessment.baselines.rename("Baseline: {}".format)
    return pd.concat([pd.DataFrame(rows).T, baselines]).rename_axis("method")


def _build_prediction_table(selection: Selection) -> pd.DataFrame:
    """Tabulate the held-out predictions of `selection` by sample and repeat."""
    y_pred, y = selection.outcomes[0].assessment.calls, selection.data.y
    table = pd.DataFrame({"class": y, "share_right": y_pred.eq(y, axis=0).mean(axis=1)})
    y_pred = y_pred.rename(columns=lambda repeat: f"call_{repeat + 1}")
    return pd.concat([table, y_pred], axis=1).rename_axis("sample")


def _build_score_table(selection: Selection) -> pd.DataFrame:
    """Tabulate the held-out class scores of `selection` by sample and repeat."""
    assessment, y = selection.outcomes[0].assessment, selection.data.y
    columns = [f"score of {label}" for label in assessment.recall.index]
    repeat_tables = [
        pd.DataFrame(scores, y.index, columns).assign(
            **{"class": y, "repeat": repeat + 1, "fold": assessment.folds[repeat] + 1}
        )
        for repeat, scores in enumerate(assessment.predictions.scores)
    ]
    return pd.concat(repeat_tables).rename_axis("sample")


def _build_error_table(selection: Selection) -> pd.DataFrame:
    """Tabulate the misclassified samples of `selection`, by descending error count."""
    y_pred, y = selection.outcomes[0].assessment.calls, selection.data.y
    is_error = y_pred.ne(y, axis=0)
    table = pd.DataFrame({"class": y, "times_missed": is_error.sum(axis=1)})
    table = table[table.times_missed > 0]
    table["mistaken_for"] = [mode(y_pred.loc[s][is_error.loc[s]]) for s in table.index]
    table = table.sort_values("times_missed", ascending=False, kind="stable")
    return table.rename_axis("sample")
