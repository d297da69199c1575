"""Load the real cohorts from the directory that GENEPANEL_COHORTS names.

Its ``manifest.json`` lists them under "datasets", each with a "key", a "file" and its
"study". A file is NumPy's .npz, with X, y, genes, samples, and groups if there are any.
"""

import json
import os
from pathlib import Path

import numpy as np
import pandas as pd

import genepanel as gp
from genepanel.app.io.table import make_names_unique

ARRAY_FLOOR = 16  # intensities below it are noise
MIN_EXPRESSED_FRACTION = 0.1  # of samples in which a gene's counts exceed 1 CPM


def get_directory():
    if "GENEPANEL_COHORTS" not in os.environ:
        raise SystemExit(
            "GENEPANEL_COHORTS must name the cohort directory; it is unset."
        )
    return Path(os.environ["GENEPANEL_COHORTS"])


def read_manifest():
    return json.loads((get_directory() / "manifest.json").read_bytes())["datasets"]


def load_dataset(entry):
    with np.load(get_directory() / entry["file"]) as file:
        samples = pd.Index(file["samples"].tolist())
        genes = make_names_unique(file["genes"].tolist())
        X = pd.DataFrame(file["X"].astype(float), samples, genes)
        groups = pd.Series(file["groups"], samples) if "groups" in file else None
        return gp.Dataset(X, pd.Series(file["y"], samples, name="class"), groups)


def load_log_expression(entry):
    """Return imputed log expression, so all methods get one input, y and groups."""
    data = load_dataset(entry)
    X, y = data.X.reset_index(drop=True), data.y.to_numpy(object)
    groups = np.arange(len(y)) if data.groups is None else data.groups.to_numpy()
    if entry["kind"] == "rnaseq_counts":
        cpm = X.div(X.sum(axis=1), axis=0) * 1e6
        X = np.log2(cpm.loc[:, (cpm > 1).mean() > MIN_EXPRESSED_FRACTION] + 1)
    elif not entry["logged"]:
        floor = ARRAY_FLOOR if entry["kind"] == "array" else 1
        X = np.log2(np.maximum(X, 0) + floor)
    X = pd.DataFrame(np.where(X.isna(), X.mean(), X), columns=X.columns)
    return X.loc[:, X.std() > 0], y, groups


def get_credit(entry):
    """Return a cohort's study, and the source and licence of its file."""
    source = entry["sources"][0]
    return {
        "cohort": entry["key"],
        "study": entry["study"],
        "kind": entry["kind"],
        "n_samples": entry["shape"][0],
        "repository": source.get("repo") or source["package"],
        "commit": source.get("commit") or source["version"],
        "path": source["path"],
        "licence": source["licence"].partition(":")[0],
    }
