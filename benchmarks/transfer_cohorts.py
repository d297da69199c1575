"""Load the source and target cohorts of panel transfers, as log expression."""

from functools import lru_cache
from itertools import permutations

from benchmarks import cohorts

MIN_COMMON_GENES = 200


def index_manifest():
    """Return the entries of the cohorts that share a task with another, by key."""
    entries = cohorts.read_manifest()
    return {entry["key"]: entry for entry in entries if entry["cross_cohort_task"]}


@lru_cache(maxsize=8)
def load_cohort(key):
    return cohorts.load_log_expression(index_manifest()[key])


def iter_pairs():
    """Yield the keys of each ordered pair with the same task and different studies."""
    for source, target in permutations(index_manifest().values(), 2):
        is_related = (
            source["same_study"] and source["same_study"] == target["same_study"]
        )
        if (
            source["cross_cohort_task"] == target["cross_cohort_task"]
            and not is_related
        ):
            yield source["key"], target["key"]


def load_common_genes(source, target):
    """Return both cohorts' X and y on their common genes, or None if too few."""
    (X, y, _), (X_new, y_new, _) = load_cohort(source), load_cohort(target)
    genes = X.columns.intersection(X_new.columns)
    if len(genes) < MIN_COMMON_GENES:
        return None
    return X[genes], y, X_new[genes], y_new


def get_credit(key):
    entry = index_manifest()[key]
    return {"task": entry["cross_cohort_task"]} | cohorts.get_credit(entry)
