"""Report a saved panel's predictions for a new cohort, in the terminal and as HTML."""

from pathlib import Path

import numpy as np
import pandas as pd

from genepanel._classifiers import DiscriminantModel
from genepanel._utils.arrays import Ints
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.panel.adapt import encode_partial_labels
from genepanel.app.panel.cut_off import UNVERIFIED_SENSITIVITY_NOTE
from genepanel.app.panel.drift import MIN_COHORT_SIZE
from genepanel.app.panel.panel import Panel
from genepanel.app.panel.predict import (
    PROBABILITY_PREFIX,
    MatchedSamples,
    PredictionResult,
    compute_standardised_scores,
)
from genepanel.app.panel.sample_hashes import merge_labels
from genepanel.app.reading.header_patterns import is_neutral_header, is_sample_header
from genepanel.app.reading.labels import infer_patient_groups
from genepanel.assessment.predictions import (
    Predictions,
    compute_mean_auc,
    estimate_accuracy,
)
from genepanel.datasets import Dataset
from genepanel.report.formatting import get_class_names, get_dataset_name

MAX_REVERSED_AUC = 0.3
NO_NEW_SAMPLES_REASON = "every sample trained or adapted the panel. Test it on others."


def describe_table(
    panel: Panel, result: PredictionResult, y: pd.Series | None
) -> list[str]:
    """Return notes on the gene matching and skipped drift checks in `result`.

    Raise if identical samples have different labels.
    """
    X_raw, column_by_gene = result.samples.raw, result.samples.columns
    merge_labels(X_raw, encode_partial_labels(X_raw, y, panel.classes))
    renamed_genes = [
        f"{g!r} is {column_by_gene[g]!r}" for g in panel.genes if column_by_gene[g] != g
    ]
    lines = [f"In this table, {', '.join(renamed_genes)}."] if renamed_genes else []
    lines += [
        f"The panel's gene {gene!r} is one of several of that name. It is matched by "
        "its position among them, which the values do not contradict."
        for gene in result.duplicated_genes
    ]
    platform_scale = panel.platform_scale
    if len(X_raw) < MIN_COHORT_SIZE and not (
        platform_scale and platform_scale.can_check(X_raw)
    ):
        lines.append(
            "With so few samples and genes, another platform cannot be detected. The "
            "predictions hold only for the platform that trained or adapted the panel."
        )
    return lines


def find_sample_groups(data: Dataset) -> Ints:
    """Return a group index per sample of `data`, by patient ID or duplicate name."""
    groups = np.arange(len(data.X))
    # If names repeat, `read` numbers the samples, and keeps the names as metadata.
    if isinstance(data.X.index, pd.RangeIndex) and len(data.about.columns):
        sample_names = data.about.iloc[:, 0]
        if is_sample_header(sample_names.name) or is_neutral_header(sample_names.name):
            groups = pd.factorize(np.where(sample_names == "", groups, sample_names))[0]
    if (patient_ids := infer_patient_groups(data).groups) is None:
        return groups
    from genepanel.assessment.cohort import merge_groupings  # slow to import

    return merge_groupings(groups, pd.factorize(patient_ids)[0])


def describe_predictions(panel: Panel, result: PredictionResult) -> list[str]:
    """Return the per-sample notes in `result`, and the decision rule of `panel`."""
    lines = [
        f"{format_names(mask.index[mask])}: {note}."
        for note, mask in result.remarks.sort_index(axis=1).items()
        if mask.any()
    ]
    if cut_off := panel.cut_off:
        lines.append(
            "The predictions follow a cut-off that was chosen to find "
            f"{100 * cut_off.sensitivity:g}% of {panel.classes[cut_off.positive]}."
        )
        if panel.adaptation:
            lines.append(UNVERIFIED_SENSITIVITY_NOTE)
    elif _predicts_less_probable_class(result.table):
        lines.append(
            "A prediction treats the classes as equally common, and a probability as "
            "they were in training. So a rare, less probable class can be predicted."
        )
    return lines


def _predicts_less_probable_class(table: pd.DataFrame) -> bool:
    probabilities = table.filter(regex=f"^{PROBABILITY_PREFIX}").dropna()
    if probabilities.empty:
        return False
    y_pred = table.prediction.dropna().astype(str)
    return (probabilities.idxmax(axis=1) != PROBABILITY_PREFIX + y_pred).any()


def describe_accuracy(
    panel: Panel, result: PredictionResult, y: pd.Series, groups: Ints
) -> list[str]:
    """Return summary lines on the accuracy of `result` against `y`, for new samples."""
    samples = result.samples
    table, is_scored = result.table, samples.is_new & result.is_predicted
    labels = encode_partial_labels(table, y, panel.classes)[is_scored]
    if not samples.is_new.any():
        return [f"There is no score, since {NO_NEW_SAMPLES_REASON}"]
    if not is_scored.any():
        return ["There is no score, since no new sample was predicted."]
    is_correct = (
        encode_partial_labels(table, table.prediction, panel.classes)[is_scored]
        == labels
    )
    accuracy, lower_limit, upper_limit = estimate_accuracy(
        labels, groups[is_scored], is_correct
    )
    class_counts = pd.Series(is_correct).groupby(labels).agg(["sum", "size"])
    scope_clause = (
        ", in the classes present" if len(class_counts) < len(panel.classes) else ""
    )
    lines = [
        f"{is_correct.sum()} of {len(labels)} new samples are right. Balanced "
        f"accuracy{scope_clause}: {accuracy:.1%} (95% interval {lower_limit:.1%} to "
        f"{upper_limit:.1%})."
    ]
    for index, correct_count, class_size in class_counts.itertuples():
        lines.append(f"  {panel.classes[index]}: {correct_count} of {class_size}")
    if unpredicted_count := np.count_nonzero(samples.is_new & ~result.is_predicted):
        lines.append(f"  Not counted, with no prediction: {unpredicted_count}")
    if duplicate_count := np.count_nonzero(samples.is_duplicate):
        lines.append(f"  Not counted, as they repeat another sample: {duplicate_count}")
    if len(set(groups[is_scored])) < len(labels):
        lines.append("  The interval counts each patient, or repeated name, once.")
    return lines


def describe_auc(samples: MatchedSamples, y: pd.Series) -> str:
    """Return a summary line on the AUC of the rejected `samples` against `y`."""
    scores, is_new = compute_standardised_scores(samples), samples.is_new
    labels = encode_partial_labels(samples.raw, y, samples.panel.classes)[is_new]
    classes, labels = np.unique(labels, return_inverse=True)
    if len(classes) < 2:
        return "There is no AUC, since that needs new samples of two classes."
    single_fold = np.zeros((1, len(labels)), int)
    auc = compute_mean_auc(labels, single_fold, scores[None, is_new][..., classes])
    summary_line = (
        f"No sample is predicted, but the panel ranks the {len(labels)} new ones with "
        f"an AUC of {auc:.2f}, once each gene is standardised among them."
    )
    if auc < MAX_REVERSED_AUC:
        summary_line += (
            " That is the wrong way round, as with Ct values or swapped labels."
        )
    return summary_line


def write_validation(
    panel: Panel,
    data: Dataset,
    result: PredictionResult,
    notes: list[str],
    directory: Path,
    overwrite: bool,
) -> Path:
    """Write the validation report of `result` to `directory`; return the HTML path."""
    # Imported here, so that `predict` starts without scikit-learn or Matplotlib.
    from sklearn.metrics import confusion_matrix

    from genepanel.report import diagnostic, output

    samples = result.samples
    if data.y is None:
        raise InputError(
            "A validation report requires class labels; got none. Pass "
            f"{format_option('labels')} or {format_option('target')}."
        )
    if (directory / "panel.json").exists():
        raise InputError(
            "The output directory must not contain the results of a selection; got "
            f"{directory}, which has a panel.json. Choose another directory."
        )
    if not samples.is_new.any():
        raise InputError(
            "A validation report requires new samples; got 0, since "
            f"{NO_NEW_SAMPLES_REASON}"
        )
    table = result.with_scores.rename_axis("sample")
    is_scored = samples.is_new & result.is_predicted
    labels = encode_partial_labels(table, data.y, panel.classes)[is_scored]
    if len(set(labels)) < 2:
        raise InputError(
            "A validation report requires predictions for new samples of at least 2 "
            f"classes; got {len(set(labels))}. Omit {format_option('folder')} to "
            "predict without a report."
        )
    y_pred = encode_partial_labels(table, table.prediction, panel.classes)[is_scored]
    scores = table.drop(columns=["prediction", "note"]).to_numpy(float)[is_scored]
    groups = find_sample_groups(data)[is_scored]
    folds = np.zeros((1, len(labels)), int)
    diagnostic_test = diagnostic.DiagnosticTest(
        Predictions(
            labels, groups, folds, y_pred[None], scores[None], is_fixed_model=True
        ),
        get_class_names(data, panel.classes),
        _get_positive_index(panel),
        isinstance(panel.model, DiscriminantModel),
    )

    classes = pd.Index(panel.classes)
    confusion_counts = confusion_matrix(labels, y_pred, labels=range(len(classes)))
    tables = diagnostic_test.tables | {
        "confusion": pd.DataFrame(
            confusion_counts, classes.rename("true class"), classes
        ),
        "predictions": table.assign(label=data.y, scored=is_scored),
    }
    context = {
        "dataset_name": get_dataset_name(data),
        "sources": data.sources,
        "panel": panel,
        "test": diagnostic_test,
        "scored_count": len(labels),
        "patient_count": len(set(groups)),
        "training_count": np.sum(samples.is_seen & ~samples.is_duplicate),
        "repeat_count": np.sum(samples.is_duplicate),
        "unpredicted_count": np.sum(samples.is_new & ~result.is_predicted),
        "notes": dict.fromkeys([*panel.notes, *notes]),
    }
    file_names = output.list_report_files(
        ["predictions", "confusion", *diagnostic.TABLE_NAMES], diagnostic.FIGURE_NAMES
    )
    return output.write_report(
        output.OutputDirectory(directory, file_names, overwrite),
        "validation.html",
        tables,
        diagnostic_test.figures,
        context,
        input_hashes=data.sources.values(),
    )


def _get_positive_index(panel: Panel) -> int | None:
    """Return the positive class index of `panel`, or None if it is undetermined."""
    from genepanel.app.selection.threshold import get_positive_index  # slow to import

    if panel.cut_off:
        return panel.cut_off.positive
    selection_record = panel.selection or {}
    label = (
        None
        if selection_record.get("positive_is_assumed")
        else selection_record.get("positive")
    )
    if len(panel.classes) == 2 and label in panel.classes:
        return panel.classes.index(label)
    return get_positive_index(np.array(panel.classes, object), None)
