"""Run `select` with its defaults on real cohorts, and write ``data/guards.csv``.

Usage: python -m benchmarks.guards, with GENEPANEL_COHORTS set. `select` gets sample
names but no patient IDs, so every group in the result is inferred.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

import genepanel as gp
from benchmarks import cohorts
from genepanel_book import paths
from genepanel_book.studies.guards import count_wrongly_grouped


def evaluate_cohort(entry):
    data = cohorts.load_dataset(entry)
    selection = gp.select(replace(data, groups=None))  # an InputError ends the run
    unchecked_selection = selection
    if selection.evidence != "clear":  # retry with the true groups and no detection
        unchecked_selection = gp.select(
            replace(data, find_groups=False, find_batches=False)
        )
    patients = np.arange(len(data.X)) if data.groups is None else data.groups.to_numpy()
    row = {
        "cohort": entry["key"],
        "study": entry["study"],
        "task": entry["task"],
        "n_samples": len(data.X),
        "evidence": selection.evidence,
        "without_guards": unchecked_selection.evidence,
        "depth_differs": "a difference in depth" in set(selection.differences.handling),
        "n_wrongly_grouped": count_wrongly_grouped(selection, patients),
        "n_set_aside": data.X.shape[1] - selection.data.X.shape[1],
    }
    print(row, flush=True)
    return row


if __name__ == "__main__":
    table = pd.DataFrame(map(evaluate_cohort, cohorts.read_manifest()))
    table.to_csv(paths.DATA / "guards.csv", index=False)
