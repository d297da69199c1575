"""Validate `assess` on simulated cohorts whose true accuracy is known."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score

from genepanel.assessment import assess
from genepanel.datasets import simulate
from genepanel.selectors import PanelSelector
from genepanel_book.runs import (
    SIMULATED,
    Job,
    Result,
    derive_seed,
    load_results,
    stored_as,
)
from genepanel_book.studies.version import VERSIONS

DESIGNS: dict[str, dict[str, Any]] = {
    "10 + 10": {"sizes": [10, 10]},
    "20 + 20": {"sizes": [20, 20]},
    "50 + 50": {"sizes": [50, 50]},
    "32 + 8": {"sizes": [32, 8]},
    "80 + 20": {"sizes": [80, 20]},
    "4 classes of 15": {"sizes": [15, 15, 15, 15]},
    "15 + 15, in triplicate": {"sizes": [15, 15], "replicates": 3},
    "20 pairs": {"sizes": [20, 20], "paired": True},
}
EFFECTS = [0.0, 0.5, 1.0, 1.5, 2.5]
N_COHORTS = 200
COHORTS_PER_JOB = 20
POPULATION_SIZE = 1000  # of each class, to measure the true accuracy


def list_protocol_jobs() -> list[Job]:
    return list_jobs(EFFECTS, N_COHORTS)


def list_jobs(effects: list[float], n_cohorts: int, seed: int = 0) -> list[Job]:
    return [
        Job(
            assess_simulated_cohorts,
            VERSIONS["panel"],
            SIMULATED,
            {
                "design": design,
                "effect": effect,
                "seeds": [
                    derive_seed(seed, design, float(effect), cohort) % 2**32
                    for cohort in range(start, min(start + COHORTS_PER_JOB, n_cohorts))
                ],
            },
        )
        for design in DESIGNS
        for effect in effects
        for start in range(0, n_cohorts, COHORTS_PER_JOB)
    ]


def get_cohort_results(
    effects: list[float], n_cohorts: int, seed: int = 0
) -> pd.DataFrame:
    """Return a row per simulated cohort."""
    columns = ["estimate", "low", "high", "p_value", "truth"]
    table = load_results(list_jobs(effects, n_cohorts, seed)).explode(
        columns, ignore_index=True
    )
    table[columns] = table[columns].astype(float)
    return table.assign(covered=table.truth.between(table.low, table.high))


@stored_as("simulated_cohorts")
def assess_simulated_cohorts(design: str, effect: float, seeds: list[int]) -> Result:
    """Assess `PanelSelector` per seed, and score its final panel on new patients."""
    settings, rows = DESIGNS[design], []
    population_sizes = [POPULATION_SIZE] * len(settings["sizes"])
    population = simulate(population_sizes, effect, random_state=derive_seed(seeds[0]))
    model = PanelSelector(5)
    options: dict[str, Any] = {
        "n_permutations": 0 if effect else 99,
        "baselines": False,
    }
    for seed in seeds:
        data = simulate(effect=effect, random_state=seed, **settings)
        assessment = assess(model, data.X, data.y, data.groups, seed, **options)
        y_pred = model.fit(data.X, data.y).predict(population.X)
        truth = balanced_accuracy_score(population.y.to_numpy(str), y_pred)
        rows.append(
            [
                assessment.balanced_accuracy,
                *assessment.interval,
                assessment.p_value,
                truth,
            ]
        )
    estimate, low, high, p_value, truth = np.round(rows, 4).T
    return {
        "estimate": estimate,
        "low": low,
        "high": high,
        "p_value": [None if effect else p for p in p_value],
        "truth": truth,
    }
