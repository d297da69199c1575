"""Write a selection's report directory, terminal summary and JSON record."""

import math
import platform
import re
from pathlib import Path
from textwrap import shorten
from typing import Any

from genepanel import _classifiers
from genepanel.app.selection.diagnostics import count_separating_genes
from genepanel.app.selection.methods import CUSTOM_KEYS, METHODS
from genepanel.app.selection.result import Outcome, Selection
from genepanel.app.selection.threshold import CONFIDENCE
from genepanel.app.selection.verdict import SIGNIFICANCE_LEVEL
from genepanel.assessment.nested import INNER_FOLDS
from genepanel.assessment.permutation import MAX_EXCEEDANCES
from genepanel.datasets import BENCHMARKS, Dataset
from genepanel.report import output
from genepanel.report.formatting import (
    escape_control_characters,
    format_decimal,
    format_estimate,
    get_class_names,
    get_dataset_name,
    listed,
)
from genepanel.report.selection import figures, tables

FILES = [
    "panel.json",
    *output.list_report_files(tables.TABLE_NAMES, figures.FIGURE_NAMES),
    *(f"panel-{method}.json" for method in [*METHODS, *CUSTOM_KEYS]),
]
# Affymetrix, Illumina and Agilent probes, cDNA clones, and sequence accessions.
PROBE_PATTERN = re.compile(
    r"(.+_[as]t|ILMN_\d+|A_\d+_P\d+|IMAGE:\d+|[A-Z]{1,2}\d{5,6})(#\d+)?"
)


def write_results(
    selection: Selection, folder: str | Path, overwrite: bool = False
) -> Path:
    """Write the panel and report of `selection` to `folder`; return the HTML path."""
    record, panel_files = to_record(selection), {}
    shared_fields = {key: record[key] for key in ("seed", "notes", "inputs")}
    for index, outcome in enumerate(selection.outcomes):
        name = f"panel-{outcome.method}.json" if index else "panel.json"
        metadata = record["methods"][outcome.method] | shared_fields
        panel_files[name] = outcome.panel.with_selection(metadata).to_json()

    data, first_outcome = selection.data, selection.outcomes[0]
    diagnostic_test = tables.build_diagnostic_test(selection, first_outcome)
    context = {
        "selection": selection,
        "test": diagnostic_test,
        "is_reportable": tables.is_reportable(first_outcome),
        "method": first_outcome.title,
        "dataset_name": get_dataset_name(data),
        "class_sizes": _format_class_sizes(data),
        "has_probe_names": any(map(PROBE_PATTERN.fullmatch, first_outcome.panel.genes)),
        "separating_gene_count": count_separating_genes(selection.values, data.y),
        "max_plotted_genes": figures.MAX_PLOTTED_GENES,
        "cut_off": describe_cut_off(selection),
        "added_value": describe_added_value(selection),
        "best_method": describe_best_method(selection),
        "methods": render_methods(selection),
    }
    return output.write_report(
        output.OutputDirectory(Path(folder), FILES, overwrite),
        "selection/report.html",
        tables.build_tables(selection),
        figures.get_figure_factories(selection),
        context,
        input_hashes=data.sources.values(),
        extra_files=panel_files,
    )


def render_methods(selection: Selection) -> str:
    """Render the Methods paragraph that describes `selection`, for a paper."""
    data, outcome = selection.data, selection.outcomes[0]
    return output.render_paragraph(
        "selection/methods.txt",
        selection=selection,
        test=tables.build_diagnostic_test(selection, outcome),
        benchmark=BENCHMARKS.get(data.benchmark or ""),
        class_sizes=_format_class_sizes(data),
        knn_model=_classifiers.KNNModel,
        discriminant_model=_classifiers.DiscriminantModel,
        min_gene_count=_classifiers.MIN_GENES_FOR_FULL_MATRIX,
        confidence=f"{CONFIDENCE:.0%}",
        inner_fold_count=INNER_FOLDS,
        max_exceedances=MAX_EXCEEDANCES,
        python_version=platform.python_version(),
    )


def _format_class_sizes(data: Dataset) -> str:
    """Format the class sizes of `data`, as in "Normal (22) and Tumor (40)"."""
    class_sizes = data.classes or {}
    names = get_class_names(data, class_sizes)
    return listed(f"{names[label]} ({size:,})" for label, size in class_sizes.items())


def format_summary(selection: Selection) -> str:
    """Format the panels, accuracies and verdict of `selection` for the terminal."""
    symbols, first_outcome, lines = selection.data.symbols, selection.outcomes[0], []
    for outcome in selection.outcomes:
        assessment, genes = outcome.assessment, []
        for gene in outcome.panel.genes:
            symbol = "" if symbols is None else symbols[gene]
            symbol = shorten(symbol, 20, placeholder="…")
            genes.append(f"{gene} ({symbol})" if symbol else gene)
        lower_limit, upper_limit = assessment.interval
        lines += [
            f"{outcome.title}: {', '.join(genes)}",
            f"  Held-out balanced accuracy: {assessment.balanced_accuracy:.1%} "
            f"(95% interval {lower_limit:.1%} to {upper_limit:.1%})",
            f"  Plain accuracy: {assessment.accuracy:.1%} held out, "
            f"{outcome.apparent_accuracy:.1%} apparent (optimistic)",
        ]
        diagnostic_test = tables.build_diagnostic_test(selection, outcome)
        if diagnostic_test.positive is None and len(diagnostic_test.names) == 2:
            recall_texts = (
                f"{name} {format_estimate(diagnostic_test.rates[index][0])}"
                for index, name in enumerate(diagnostic_test.names.values())
            )
            lines.append(f"  Held-out recall: {', '.join(recall_texts)}")
    baseline_accuracies = first_outcome.assessment.baselines.balanced_accuracy.items()
    lines.append(
        "Baselines: " + ", ".join(f"{k} {v:.1%}" for k, v in baseline_accuracies)
    )
    if first_outcome.cut_off and tables.is_reportable(first_outcome):
        lines.append(
            "At the cut-off: sensitivity "
            f"{format_estimate(first_outcome.cut_off.sensitivity)}, specificity "
            f"{format_estimate(first_outcome.cut_off.specificity)}. The saved panel of "
            f"{first_outcome.title} calls by it; the accuracies here do not."
        )
    for describe_result in describe_cut_off, describe_added_value, describe_best_method:
        if sentence := describe_result(selection):
            lines.append(sentence)
    return "\n".join(map(escape_control_characters, [*lines, "", selection.verdict]))


def describe_cut_off(selection: Selection) -> str:
    """Describe the guaranteed sensitivity of `selection`; "" without a cut-off."""
    outcome = selection.outcomes[0]
    if not (threshold := outcome.cut_off):
        return ""
    if not tables.is_reportable(outcome):
        return "Without a signal to rely on, the cut-off promises nothing."
    name = tables.build_diagnostic_test(selection, outcome).positive_name
    target_percent = f"{100 * threshold.requested_sensitivity:g}%"
    if threshold.is_guaranteed:
        return (
            f"With {CONFIDENCE:.0%} confidence, the cut-off finds at least "
            f"{target_percent} of new {name} samples like these."
        )
    return (
        f"The cohort is too small to promise a sensitivity of {target_percent}: that "
        f"takes {threshold.min_positive_count} independent {name} samples, and there "
        f"are {threshold.n_positive}. The cut-off is as cautious as they allow, and "
        f"finds at least {math.floor(100 * threshold.max_guaranteed_sensitivity)}% "
        f"with {CONFIDENCE:.0%} confidence."
    )


def describe_added_value(selection: Selection) -> str:
    """Describe the AUC gain of `selection` over its covariates; "" without any."""
    outcome = selection.outcomes[0]
    if not (added_value := outcome.added_value):
        return ""
    covariate_names = listed(added_value.names)
    base_auc, full_auc = (
        format_decimal(added_value.auc[model].value) for model in ("clinical", "both")
    )
    if not tables.is_reportable(outcome):
        return (
            f"The genes cannot be said to add to {covariate_names} "
            f"(alone, AUC {base_auc})."
        )
    verb_phrase = "add" if added_value.gain.low > 0 else "are not shown to add"
    return (
        f"The genes {verb_phrase} to {covariate_names}: the AUC goes from {base_auc} "
        f"to {full_auc}, a gain of "
        f"{format_estimate(added_value.gain, format_decimal)}."
    )


def describe_best_method(selection: Selection) -> str:
    """Describe the best method in `selection` and its significance, or return ""."""
    if len(selection.outcomes) == 1:
        return ""
    if not any(map(tables.is_reportable, selection.outcomes)):
        return "No method finds a signal to rely on, so their order means nothing."
    table = tables.build_comparison_table(selection)
    best_method, other_methods = table.index[0], table.iloc[1:]
    tied_methods = other_methods.index[other_methods.behind.abs() < 1e-9]
    is_significant = other_methods.p_against_leader <= SIGNIFICANCE_LEVEL
    verb_phrase = "share the lead" if len(tied_methods) else "leads"
    text = f"{listed([best_method, *tied_methods])} {verb_phrase}."
    if len(method_names := other_methods.index[is_significant]):
        text += f" The lead over {listed(method_names)} is beyond chance."
    if len(
        method_names := other_methods.index[~is_significant].difference(
            tied_methods, sort=False
        )
    ):
        text += f" The lead over {listed(method_names)} could be chance."
    return text


def to_record(selection: Selection) -> dict[str, Any]:
    """Return the JSON record of `selection`, with every method under "methods"."""
    data = selection.data
    method_records = {
        o.method: _build_method_record(selection, o) for o in selection.outcomes
    }
    return method_records[selection.outcomes[0].method] | {
        "n_groups": len(data.X) if data.groups is None else data.groups.nunique(),
        "differences": selection.differences.to_dict("index"),
        "seed": selection.seed,
        "notes": data.notes,
        "inputs": data.sources,
        "methods": method_records,
    }


def _build_method_record(selection: Selection, outcome: Outcome) -> dict[str, Any]:
    assessment = outcome.assessment
    diagnostic_test = tables.build_diagnostic_test(selection, outcome)
    record: dict[str, Any] = {
        "method": outcome.method,
        "genes": outcome.panel.genes,
        "evidence": outcome.verdict.evidence,
        "verdict": outcome.verdict.text,
    }
    for name in "balanced_accuracy", "accuracy", "auc", "p_value", "stability":
        value = getattr(assessment, name)
        record[name] = None if math.isnan(value) else value
    has_auc = not math.isnan(diagnostic_test.auc.value)
    record["interval"] = list(assessment.interval)
    record["auc_interval"] = list(diagnostic_test.auc[1:]) if has_auc else None
    if (index := selection.positive) is not None:
        record["positive"] = outcome.panel.classes[index]
        record["positive_is_assumed"] = selection.known_positive is None
        named_rates = zip(
            ("sensitivity", "specificity"), diagnostic_test.rates[index], strict=True
        )
        for name, (value, *confidence_limits) in named_rates:
            record |= {name: value, f"{name}_interval": confidence_limits}
    if threshold := outcome.cut_off:
        record["cut_off"] = {
            "value": threshold.value,
            "asked": threshold.requested_sensitivity,
            "confidence": CONFIDENCE,
            "promised": threshold.is_guaranteed and tables.is_reportable(outcome),
        }
    if (added_value := outcome.added_value) and has_auc:
        auc_gain, *confidence_limits = added_value.gain
        auc_by_model = {
            model: estimate.value for model, estimate in added_value.auc.items()
        }
        record["covariates"] = auc_by_model | {
            "gain": auc_gain,
            "gain_interval": confidence_limits,
        }
    return record | {
        "apparent_accuracy": outcome.apparent_accuracy,
        "recall": assessment.recall.to_dict(),
        "baselines": assessment.baselines.balanced_accuracy.to_dict(),
    }
