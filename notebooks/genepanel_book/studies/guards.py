"""False positives and false negatives of `select` on simulated confounders."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from genepanel import Selection, read, select
from genepanel.app.selection.prepare import AmbiguousColumnError
from genepanel_book import paths
from genepanel_book.runs import (
    SIMULATED,
    Job,
    Result,
    derive_seed,
    load_results,
    stored_as,
)
from genepanel_book.studies import scenarios
from genepanel_book.studies.version import VERSIONS

NOISE_FILE_COUNT, SIGNAL_FILE_COUNT = 80, 30  # files for each scenario
EFFECT = 2.0  # of the markers, in standard deviations


def list_protocol_jobs() -> list[Job]:
    return list_jobs(0, NOISE_FILE_COUNT) + list_jobs(EFFECT, SIGNAL_FILE_COUNT)


def list_jobs(effect: float, n_files: int, seed: int = 0) -> list[Job]:
    return [
        Job(
            run_scenario,
            VERSIONS["select"],
            SIMULATED,
            {"trap": trap, "effect": effect, "seed": derive_seed(seed, trap, index)},
        )
        for trap in scenarios.SCENARIOS
        for index in range(n_files)
    ]


@stored_as("trap_verdict")
def run_scenario(trap: str, effect: float, seed: int) -> Result:
    """Return the verdict on one file with the default and with the correct options.

    `trap` is a key of `SCENARIOS`. The correct options are tried only if `effect` is
    nonzero and the first verdict is not "clear". If `select` raises
    `AmbiguousColumnError`, the verdict is "asked".
    """
    rng = np.random.default_rng(seed)
    cohort = scenarios.SCENARIOS[trap](rng, effect)
    patients = (
        cohort.patients if cohort.patients is not None else np.arange(len(cohort.X))
    )
    with TemporaryDirectory() as directory:
        files = scenarios.write_cohort(cohort.X, cohort.sheet, Path(directory), rng)
        try:
            selection = select(read(**files))
            evidence: str = selection.evidence
            grouped_count = count_wrongly_grouped(selection, patients)
        except AmbiguousColumnError:
            evidence, grouped_count = "asked", 0
        corrected_evidence = None
        if effect and evidence != "clear" and cohort.correct_options is not None:
            if cohort.correct_values is not None:
                files = scenarios.write_cohort(
                    cohort.correct_values, cohort.sheet, Path(directory), rng
                )
            selection = _select_with_options(files, cohort.correct_options)
            corrected_evidence = selection.evidence
    return {
        "evidence": evidence,
        "with_right_options": corrected_evidence,
        "n_samples": len(cohort.X),
        "n_wrongly_grouped": grouped_count,
    }


def _select_with_options(files: dict[str, Any], options: dict[str, Any]) -> Selection:
    if isinstance(groups := options.get("groups"), pd.Series):  # not a column name
        return select(replace(read(**files), groups=groups))
    return select(read(**files, **options))


def count_wrongly_grouped(selection: Selection, patients: Any) -> int:
    """Return how many samples share a group with another patient's."""
    if selection.data.groups is None:
        return 0
    by_group = pd.Series(patients).groupby(selection.data.groups.to_numpy())
    return int((by_group.transform("nunique") > 1).sum())


def get_verdicts(effect: float, n_files: int, seed: int = 0) -> pd.DataFrame:
    """Return a row per file; `needs_options` if it is clear only with options."""
    table = load_results(list_jobs(effect, n_files, seed))
    return table.assign(needs_options=table.with_right_options == "clear")


def load_real_cohorts() -> pd.DataFrame:
    """Return the verdicts on real cohorts, as ``benchmarks.guards`` stored them."""
    return pd.read_csv(paths.DATA / "guards.csv", index_col="cohort")
