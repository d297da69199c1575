"""Transfer panels between cohorts, and write ``data/transfer/``.

Usage: python -m benchmarks.transfer, with GENEPANEL_COHORTS set. Finished pairs are
cached, so it resumes; a change to the code or the manifest invalidates the cache.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedGroupKFold

import genepanel as gp
from benchmarks import transfer_cohorts as cohorts
from benchmarks.cohorts import get_directory
from benchmarks.resume import run_resumable_jobs
from benchmarks.transfer_pairs import predict_with_top_scoring_pairs
from genepanel.app.panel.adaptation import MIN_UNLABELLED
from genepanel.app.panel.drift import MIN_COHORT_SIZE
from genepanel.app.selection.methods import METHODS
from genepanel_book.studies import transfer as study
from genepanel_book.studies.transfer import (
    N_GENES,
    compute_balanced_accuracy,
    draw_labelled_samples,
    predict_or_reject,
)

N_DRAWS = 20  # of the labelled samples
N_UNDECLARED_DRAWS = 5
N_IMBALANCED_SUBSETS = 3  # per majority class
MAJORITY_FRACTION = 0.85
N_FOLDS = 3
N_SINGLE_SAMPLES = 10  # samples of each cohort or fold that are also predicted singly


def fit_panel(method, X, y):
    model = METHODS[method].build(N_GENES).set_params(random_state=0)
    return gp.Panel.of(model.fit(X, y), X, y), model


def adapt_or_reject(panel, X, y=None, values="log", class_proportions=None):
    """Return the adapted panel, or None if `adapt` raises."""
    try:
        return panel.adapt(X, y, values, class_proportions=class_proportions)
    except ValueError:
        return None


def score_panel(panel, X, y):
    return compute_balanced_accuracy(y, predict_or_reject(panel, X))


def score_with_labels(panel, X, y, use_unlabelled=False):
    """Return the mean accuracy on unlabelled samples, after adapting with labels."""
    rng, scores = np.random.default_rng(0), []
    for _ in range(N_DRAWS):
        is_labelled = draw_labelled_samples(y, rng)
        rows = slice(None) if use_unlabelled else is_labelled
        adapted_panel = adapt_or_reject(
            panel, X[rows], np.where(is_labelled, y, None)[rows]
        )
        scores.append(score_panel(adapted_panel, X[~is_labelled], y[~is_labelled]))
    return np.mean(scores)


def iter_imbalanced_subsets(y):
    """Yield row indices of subsets in which one class has `MAJORITY_FRACTION`."""
    rng, classes = np.random.default_rng(0), np.unique(y)
    for majority_class in np.repeat(classes, N_IMBALANCED_SUBSETS):
        rows = [np.flatnonzero(y == majority_class)]
        n_others = len(rows[0]) * (1 - MAJORITY_FRACTION) / MAJORITY_FRACTION
        size = max(round(n_others / (len(classes) - 1)), 2)
        for minority_class in classes[classes != majority_class]:
            rows.append(rng.permutation(np.flatnonzero(y == minority_class))[:size])
        yield np.concatenate(rows)


def score_without_labels(panel, X, y, class_proportions="equal"):
    return score_panel(adapt_or_reject(panel, X, None, "log", class_proportions), X, y)


def measure_declarations(panel, X, y):
    """Return the accuracies without labels, for true and false class proportions."""
    rows = []
    for subset in iter_imbalanced_subsets(y):
        true_proportions = pd.Series(y[subset]).value_counts(normalize=True)
        declarations = {
            "uneven": "equal",
            "uneven_true": true_proportions,
            "uneven_reversed": true_proportions.set_axis(true_proportions.index[::-1]),
        }
        rows.append(
            {
                name: score_without_labels(
                    panel, X.iloc[subset], y[subset], proportions
                )
                for name, proportions in declarations.items()
            }
        )
    classes = [(X[y == name], y[y == name]) for name in panel.classes]
    large_subsets = [subset for subset in classes if len(subset[1]) >= MIN_UNLABELLED]
    true_proportions = pd.Series(y).value_counts(normalize=True)
    return pd.DataFrame(rows).mean().to_dict() | {
        "no_labels": score_without_labels(panel, X, y),
        "no_labels_true": score_without_labels(panel, X, y, true_proportions),
        "one_class_equal": np.mean(
            [score_without_labels(panel, *subset) for subset in large_subsets]
        ),
        "one_class_accepted": np.mean(
            [adapt_or_reject(panel, subset) is not None for subset, _ in classes]
        ),
    }


def measure_single_samples(panel, X):
    """Return the fraction of rows predicted when no cohort check applies."""
    X = X.filter(panel.recorded_genes)
    starts = range(
        0, len(X), MIN_COHORT_SIZE - 1
    )  # below MIN_COHORT, checks are per sample
    predictions = [
        predict_or_reject(panel, X.iloc[i : i + MIN_COHORT_SIZE - 1]) for i in starts
    ]
    return pd.notna(np.concatenate(predictions)).mean()


def compute_prediction_rate(panel, X):
    return pd.notna(predict_or_reject(panel, X)).mean()


def measure_pair(source, target):
    """Return a row for each method. Adaptation gets only the panel's columns."""
    if (common_data := cohorts.load_common_genes(source, target)) is None:
        return []
    X, y, X_new, y_new = common_data
    task = cohorts.index_manifest()[source]["cross_cohort_task"]
    metadata = {"task": task, "old": source, "new": target}
    y_pred = predict_with_top_scoring_pairs(X.to_numpy(), y, X_new.to_numpy(), N_GENES)
    ktsp_score = compute_balanced_accuracy(y_new, y_pred)
    rows = [metadata | {"method": "ktsp", "as_it_is": ktsp_score}]
    for method in "panel", "top_f":
        panel, model = fit_panel(method, X, y)
        X_panel = X_new[panel.genes]
        metrics = {
            "as_it_is": compute_balanced_accuracy(y_new, model.predict(X_new)),
            "known": score_with_labels(panel, X_panel, y_new),
            "known_and_rest": score_with_labels(
                panel, X_panel, y_new, use_unlabelled=True
            ),
            "called_whole": compute_prediction_rate(panel, X_new),
            "called_columns": compute_prediction_rate(panel, X_panel),
            "called_singly": np.mean(
                [
                    compute_prediction_rate(panel, X_panel.iloc[[row]])
                    for row in get_spaced_indices(len(X_panel))
                ]
            ),
            "called_singly_whole": measure_single_samples(panel, X_new),
        }
        metrics |= measure_declarations(panel, X_panel, y_new)
        if method == "panel":
            metrics |= measure_undeclared_values(panel, X_panel, y_new)
        rows.append(metadata | {"method": method} | metrics)
    return rows


def measure_undeclared_values(panel, log_values, y):
    """Return how often `adapt` requires `values`, and the loss from inferring it."""
    tables = {
        "logs": (log_values, "log"),
        "fold_changes": (2 ** (log_values - log_values.mean()), "linear"),
        "delta_ct": (-log_values, "ct"),
    }
    rng, metrics = np.random.default_rng(0), {}
    draws = [draw_labelled_samples(y, rng) for _ in range(N_UNDECLARED_DRAWS)]
    for name, (X, values) in tables.items():
        needs_values, losses = [], []
        for is_labelled in draws:
            labelled_data = X[is_labelled], y[is_labelled]
            test_data = X[~is_labelled], y[~is_labelled]
            declared_panel = adapt_or_reject(panel, *labelled_data, values)
            inferred_panel = adapt_or_reject(panel, *labelled_data, None)
            needs_values.append(inferred_panel is None and declared_panel is not None)
            if inferred_panel is None or inferred_panel.measurement.values == values:
                losses.append(0)
                continue
            declared_score = score_panel(declared_panel, *test_data)
            losses.append(declared_score - score_panel(inferred_panel, *test_data))
        metrics |= {
            f"{name}_asked": np.mean(needs_values),
            f"{name}_loss": np.mean(losses),
        }
    return metrics


def get_spaced_indices(n_samples):
    return np.unique(np.linspace(0, n_samples - 1, N_SINGLE_SAMPLES).astype(int))


def measure_cohort(key):
    """Return the fraction of held-out samples rejected, for each batching mode."""
    X, y, groups = cohorts.load_cohort(key)
    folds = StratifiedGroupKFold(N_FOLDS, shuffle=True, random_state=0)
    rejections = {}
    for train, test in folds.split(X, y, groups):
        panel, _ = fit_panel("panel", X.iloc[train], y[train])
        batches_by_mode = {
            "cohort": [test],
            "one_class": [test[y[test] == name] for name in np.unique(y[test])],
            "single": test[get_spaced_indices(len(test)), None],
        }
        for table, genes in ("whole", panel.recorded_genes), ("columns", panel.genes):
            X_panel = X[genes]
            for mode, subsets in batches_by_mode.items():
                is_rejected = [
                    pd.isna(predict_or_reject(panel, X_panel.iloc[subset]))
                    for subset in subsets
                ]
                rejections.setdefault(f"{mode}_{table}", []).extend(
                    np.concatenate(is_rejected)
                )
    return [
        cohorts.get_credit(key) | {mode: np.mean(v) for mode, v in rejections.items()}
    ]


def main():
    source_files = [
        *Path(gp.__file__).parent.rglob("*.py"),
        *Path(__file__).parent.glob("transfer*.py"),
        Path(study.__file__),
    ]
    tables = {
        "pairs": run_resumable_jobs(measure_pair, cohorts.iter_pairs(), source_files),
        "cohorts": run_resumable_jobs(
            measure_cohort, [[key] for key in cohorts.index_manifest()], source_files
        ),
        "aml": study.run_aml_example(get_directory() / "originals"),
    }
    for name, table in tables.items():
        table.to_csv(study.DIRECTORY / f"{name}.csv", index=False, float_format="%.4f")
    print(study.evaluate_targets().to_string())


if __name__ == "__main__":
    main()
