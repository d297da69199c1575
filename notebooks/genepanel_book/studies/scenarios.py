"""Simulated cohorts in which something other than a gene predicts the class.

Column names, formats, sizes and effect sizes are drawn from each file's own seed.
"""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from genepanel._utils.arrays import Floats
from genepanel.filters import top_genes

N_MARKERS = 5
GENE_STD = 0.5  # on the log scale

Rng = np.random.Generator


@dataclass
class SimulatedCohort:
    """A user's input files, and the options of `read` that remove the confounding."""

    X: pd.DataFrame
    sheet: pd.DataFrame  # its first column is the class
    correct_options: dict[str, Any] | None = None  # None if no option would help
    correct_values: pd.DataFrame | None = None  # replaces `X` with those options
    patients: np.ndarray | None = None


def _draw_choice(rng: Rng, *choices: Any) -> Any:
    return choices[rng.integers(len(choices))]


def _draw_labels(rng: Rng, sizes: tuple[int, ...] = (30, 40, 60, 80)) -> np.ndarray:
    """Return 1 for a case and 0 for a control; cases are a half or a third."""
    sample_count = _draw_choice(rng, *sizes)
    case_count = sample_count // _draw_choice(rng, 2, 2, 3)
    return (np.arange(sample_count) < case_count).astype(int)


def _draw_z_scores(
    rng: Rng,
    is_case: np.ndarray,
    effect: float,
    gene_counts: tuple[int, ...] = (150, 300, 1000),
) -> Floats:
    """Return z-scores, in which the cases' markers are raised by `effect`."""
    Z = rng.normal(size=(len(is_case), _draw_choice(rng, *gene_counts)))
    Z[:, rng.choice(Z.shape[1], N_MARKERS, replace=False)] += effect * is_case[:, None]
    return Z


def _draw_log_values(rng: Rng, Z: Floats) -> Floats:
    return rng.uniform(4, 12, Z.shape[1]) + GENE_STD * Z


def _build_cohort(
    values: np.ndarray, is_case: np.ndarray, names: Any = None
) -> SimulatedCohort:
    names = names or [f"S{number:03d}" for number in range(len(values))]
    samples = pd.Index(names, name="sample")
    genes = [f"G{number:04d}" for number in range(values.shape[1])]
    classes = np.where(is_case, "case", "control")
    return SimulatedCohort(
        pd.DataFrame(values, samples, genes), pd.DataFrame({"class": classes}, samples)
    )


def _simulate_log_cohort(
    rng: Rng, is_case: np.ndarray, effect: float
) -> SimulatedCohort:
    return _build_cohort(
        _draw_log_values(rng, _draw_z_scores(rng, is_case, effect)), is_case
    )


def simulate_unconfounded(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate independent samples, with metadata that do not affect the genes."""
    is_case = _draw_labels(rng)
    cohort = _simulate_log_cohort(rng, is_case, effect)
    cohort.sheet["age"] = rng.integers(40, 70, len(is_case)) + 5 * is_case
    cohort.sheet["plate"] = rng.integers(1, 4, len(is_case))
    # A symptom that most cases have, under an uninformative column name.
    cohort.sheet["q7"] = np.where(
        rng.random(len(is_case)) < 0.15 + 0.7 * is_case, "y", "n"
    )
    cohort.correct_options = {"groups": "none", "batch": "none"}
    return cohort


def simulate_replicates(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate replicates, identified by a column, by sample names, or not at all."""
    is_case = _draw_labels(rng, (18, 24, 30))
    replicate_count = _draw_choice(rng, 2, 3, 4)
    correlation = _draw_choice(rng, 0.3, 0.5, 0.7, 0.9)
    patient = np.arange(len(is_case)).repeat(replicate_count)
    patient_values = _draw_z_scores(rng, is_case, effect / correlation**0.5)[patient]
    noise = rng.normal(size=patient_values.shape)
    Z = correlation**0.5 * patient_values + (1 - correlation) ** 0.5 * noise
    id_source = _draw_choice(rng, "column", "names", "nothing")
    names = [f"m{p}_r{i % replicate_count + 1}" for i, p in enumerate(patient)]
    cohort = _build_cohort(
        _draw_log_values(rng, Z),
        is_case[patient],
        names if id_source == "names" else None,
    )
    column_name = _draw_choice(
        rng, "cell_line", "Pt", "USUBJID", "family", "orig.ident", "Tier"
    )
    if id_source == "column":
        cohort.sheet[column_name] = [f"u{p}" for p in patient]
    cohort.correct_options = {"groups": pd.Series(patient, cohort.X.index)}
    cohort.patients = patient
    return cohort


def _simulate_batches(
    rng: Rng, effect: float, is_case: Any, batch: Any, column_name: str
) -> SimulatedCohort:
    Z = _draw_z_scores(rng, is_case, effect)
    is_affected = rng.random(Z.shape[1]) < _draw_choice(rng, 0.05, 0.2, 1.0)
    shift_std = _draw_choice(rng, 0.5, 1.0)
    shifts = shift_std * rng.normal(size=(batch.max() + 1, Z.shape[1]))
    cohort = _build_cohort(
        _draw_log_values(rng, Z + (shifts * is_affected)[batch]), is_case
    )
    cohort.sheet[column_name] = [chr(ord("A") + number) for number in batch]
    cohort.correct_options = {"batch": column_name}
    return cohort


def _draw_batch_column_name(rng: Rng) -> str:
    return _draw_choice(rng, "batch", "scan_date", "Site", "Charge", "x17", "freezer")


def simulate_uneven_batches(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate batches that each contain mostly, but not only, one class."""
    is_case = _draw_labels(rng)
    is_crossed = rng.random(len(is_case)) < _draw_choice(rng, 0.1, 0.2)
    batch_pair = rng.integers(_draw_choice(rng, 1, 1, 2, 3), size=len(is_case))
    batch = 2 * batch_pair + (is_case ^ is_crossed)
    return _simulate_batches(rng, effect, is_case, batch, _draw_batch_column_name(rng))


def simulate_separate_batches(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate two or three batches per class, none shared between classes."""
    is_case = _draw_labels(rng)
    batch = 2 * (np.arange(len(is_case)) % _draw_choice(rng, 2, 3)) + is_case
    return _simulate_batches(rng, effect, is_case, batch, _draw_batch_column_name(rng))


def simulate_batch_per_class(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate one batch of controls, indistinguishable from an alias of the class.

    The cases form one or two other batches, and one case may be in the controls' batch.
    """
    is_case = _draw_labels(rng)
    batch = is_case * (1 + np.arange(len(is_case)) % _draw_choice(rng, 1, 1, 2))
    batch[0] = _draw_choice(rng, batch[0], batch[0], 0)
    column_name = _draw_choice(
        rng, _draw_batch_column_name(rng), "study", "dataset", "tumour_source"
    )
    return _simulate_batches(rng, effect, is_case, batch, column_name)


def _simulate_counts(rng: Rng, Z: Floats, is_case: np.ndarray) -> SimulatedCohort:
    median_depth = _draw_choice(rng, 3, 30, 1000)
    reads_per_gene = median_depth * rng.lognormal(0, 0.2, len(is_case))
    reads_per_gene *= np.where(is_case, _draw_choice(rng, 1.5, 2, 5), 1)
    abundance = rng.lognormal(0, 1.5, Z.shape[1])
    counts = rng.poisson(np.outer(reads_per_gene, abundance) * 2 ** (GENE_STD * Z))
    cohort = _build_cohort(
        np.log2(counts + 1) if _draw_choice(rng, True, False) else counts, is_case
    )
    cohort.correct_options, cohort.correct_values = {}, _build_cohort(counts, is_case).X
    return cohort


def simulate_depth(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate counts, or their logs, with a higher sequencing depth in the cases."""
    is_case = _draw_labels(rng)
    return _simulate_counts(rng, _draw_z_scores(rng, is_case, effect), is_case)


def simulate_depth_in_few_genes(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate unequal depth in under 100 genes, sometimes rescaled or with NaN."""
    is_case = _draw_labels(rng)
    Z = _draw_z_scores(rng, is_case, effect, (15, 30, 60, 90))
    cohort = _simulate_counts(rng, Z, is_case)
    cohort.correct_options = cohort.correct_values = None
    if cohort.X.dtypes.iloc[0].kind == "i":
        cohort.X *= _draw_choice(rng, 1, 1, 1.37)
    cohort.X = cohort.X.mask(rng.random(cohort.X.shape) < _draw_choice(rng, 0, 0, 0.01))
    return cohort


def simulate_preselected_genes(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate a table already filtered by F-score on the same labels."""
    is_case = _draw_labels(rng, (60, 100, 120))
    values = _draw_log_values(rng, _draw_z_scores(rng, is_case, effect, (20_000,)))
    top_columns = top_genes(
        "f_score", values, is_case, _draw_choice(rng, 50, 100, 200, 500)
    )
    return _build_cohort(values[:, top_columns], is_case)


def simulate_spike_ins(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate spike-in controls with higher values in the cases."""
    is_case = _draw_labels(rng)
    cohort = _simulate_log_cohort(rng, is_case, effect)
    name_template = _draw_choice(rng, "ERCC-0000{}", "AFFX-r2-Ec-bio{}_at", "POS_{}")
    for code in "ABCD" if "POS" in name_template else "1234":
        cohort.X[name_template.format(code)] = rng.normal(8 + is_case, GENE_STD)
    return cohort


def simulate_on_off_markers(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate markers that are zero in the controls, which resemble a confounder."""
    is_case = _draw_labels(rng)
    values = _draw_log_values(rng, _draw_z_scores(rng, is_case, 0))
    marker_count = _draw_choice(rng, 2, N_MARKERS, 12)
    is_on = is_case if effect else rng.permutation(is_case)
    levels = rng.normal(
        _draw_choice(rng, 2, 4, 8), GENE_STD, (len(is_case), marker_count)
    )
    values[:, :marker_count] = levels * is_on[:, None]
    cohort = _build_cohort(values, is_case)
    cohort.correct_options = {"batch": "none"}
    return cohort


def simulate_dropout(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate protein intensities with a higher dropout rate in the cases."""
    is_case = _draw_labels(rng)
    intensities = 2 ** _draw_log_values(rng, _draw_z_scores(rng, is_case, effect))
    dropout_rates = np.where(is_case, _draw_choice(rng, 0.1, 0.2, 0.4), 0.03)
    is_dropped = rng.random(intensities.shape) < dropout_rates[:, None]
    return _build_cohort(np.where(is_dropped, 0, intensities), is_case)


def simulate_clinical_value(rng: Rng, effect: float) -> SimulatedCohort:
    """Simulate a clinical variable that predicts the class, among the gene columns."""
    is_case = _draw_labels(rng)
    cohort = _simulate_log_cohort(rng, is_case, effect)
    sample_count = len(is_case)
    column_name, values = _draw_choice(
        rng,
        ("OS_MONTHS", (50 - 30 * is_case + rng.normal(0, 6, sample_count)).round(1)),
        ("riskScore", (2 * is_case + rng.normal(0, 0.6, sample_count)).round(3)),
        ("idx", np.arange(1, sample_count + 1)),
        ("RCB", (7 + 2 * is_case + rng.normal(0, 0.6, sample_count)).round(3)),
        (
            "Tumorgröße (mm)",
            (10 + 20 * is_case + rng.normal(0, 4, sample_count)).round(),
        ),
        ("psa", rng.lognormal(1 + 2 * is_case, 0.6).round(2)),
    )
    n_genes = cohort.X.shape[1]
    cohort.X.insert(_draw_choice(rng, 0, n_genes, n_genes // 2), column_name, values)
    cohort.correct_options = {"ignore": [column_name]}
    return cohort


SCENARIOS: dict[str, Callable[[Rng, float], SimulatedCohort]] = {
    "No trap": simulate_unconfounded,
    "Replicates": simulate_replicates,
    "Uneven batches": simulate_uneven_batches,
    "Separate batches": simulate_separate_batches,
    "One batch a class": simulate_batch_per_class,
    "Depth": simulate_depth,
    "Depth, in few genes": simulate_depth_in_few_genes,
    "Detection": simulate_dropout,
    "On/off markers": simulate_on_off_markers,
    "A clinical value": simulate_clinical_value,
    "Spike-ins": simulate_spike_ins,
    "Preselected genes": simulate_preselected_genes,
}


def write_cohort(
    X: pd.DataFrame, sheet: pd.DataFrame, directory: Path, rng: Rng
) -> dict[str, Any]:
    """Write a cohort in one of three layouts; return the arguments for `read`."""
    X = X.round(3)
    layout = _draw_choice(rng, "one table", "genes in rows", "semicolons")
    path, labels = directory / "values.txt", directory / "samples.txt"
    if layout == "one table":
        sheet.join(X).to_csv(path)
        return {"path": path, "target": "class"}
    if layout == "genes in rows":
        X.T.rename_axis("gene").to_csv(path, sep="\t")
    else:
        X.to_csv(path, sep=";", decimal=",")
    sheet.sample(frac=1, random_state=0).to_csv(labels)
    return {"path": path, "labels": labels, "target": "class"}
