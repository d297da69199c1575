"""Detect duplicates of training samples by hash, without storing their values."""

import hashlib
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from genepanel._classifiers import Positive, Record
from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError, format_names

UNLABELLED = -1  # the label of a sample whose class is not given
MIN_GENES = 3  # In fewer, two samples can be equal, so names are hashed too.
N_STEPS = 100  # across the interquartile range of the samples' totals
# About 1% of unrelated samples with one name have similar totals by chance.
MIN_SIMILAR_COUNT, MIN_SIMILAR_FRACTION = 3, 0.1


class SampleHashes(Record, frozen=True, omit_defaults=True):
    """Exact and rounding-tolerant hashes of each sample's values in `genes`."""

    genes: list[str]
    fingerprints: list[str]
    rounded: list[str] = []  # noqa: RUF012 (of its name, and its total in integer steps)
    step: Positive = 1.0

    def __post_init__(self) -> None:
        if not self.genes:
            raise InputError("'genes' of sample hashes must be non-empty; got []")


def hash_samples(X: pd.DataFrame, *gene_sets: list[str]) -> list[SampleHashes]:
    """Return the row hashes of `X` for each distinct list in `gene_sets`."""
    records = []
    for genes in map(list, dict.fromkeys(map(tuple, gene_sets))):
        row_totals = _compute_totals(X[genes])
        lower_quartile, upper_quartile = np.percentile(row_totals, [25, 75])
        step_size = float(upper_quartile - lower_quartile) / N_STEPS or 1.0
        row_hashes = sorted(_hash_rows(X[genes]))
        step_hashes = sorted(_hash_steps(X.index, row_totals / step_size))
        records.append(SampleHashes(genes, row_hashes, step_hashes, step_size))
    return records


def match_samples(records: list[SampleHashes], X: pd.DataFrame) -> Bools:
    """Return a mask of the rows of `X` whose hashes are in `records`.

    Only the first record whose genes are all in `X` is used.
    """
    for record in records:
        if all(gene in X for gene in record.genes):
            return _find_hashed_duplicates(record, X[record.genes])
    return np.zeros(len(X), bool)


def find_originals(X: pd.DataFrame) -> Ints:
    """Return the index of the first occurrence of each row of `X`.

    With under `MIN_GENES` distinct values, as in a small assay with undetected genes,
    unrelated samples can be equal, so their names must match too.
    """
    values = X.to_numpy()
    sorted_values = np.sort(np.nan_to_num(values), axis=1)
    is_distinct = (np.diff(sorted_values, prepend=np.nan) != 0) & (sorted_values != 0)
    names = np.where(is_distinct.sum(axis=1) >= MIN_GENES, "", X.index.map(str))
    first_rows: dict[tuple[str, str], int] = {}
    row_keys = zip(map(validation.hash_values, values), names, strict=True)
    return np.array([first_rows.setdefault(key, i) for i, key in enumerate(row_keys)])


def merge_labels(X: pd.DataFrame, labels: Ints) -> tuple[Ints, Bools]:
    """Return `labels` merged across duplicate rows of `X`, and a duplicate mask."""
    first_indices = find_originals(X)
    merged_labels = pd.Series(labels).groupby(first_indices).transform("max").to_numpy()
    if (is_conflict := (labels != merged_labels) & (labels != UNLABELLED)).any():
        conflicting_samples = X.index[first_indices == first_indices[is_conflict][0]]
        raise InputError(
            "Duplicate samples must have the same label; got identical values and "
            f"different labels for {format_names(conflicting_samples)}. Correct the "
            "labels, or drop these samples."
        )
    return merged_labels, first_indices != np.arange(len(X))


def _find_hashed_duplicates(record: SampleHashes, X: pd.DataFrame) -> Bools:
    """Return a mask of the rows of `X` that duplicate samples hashed in `record`.

    Matches must exceed the null expectation: sparse unrelated rows can be equal too.
    """
    is_equal = np.isin(_hash_rows(X), record.fingerprints)
    n_nonzero = np.count_nonzero(np.nan_to_num(X.to_numpy()), axis=1)
    is_duplicate = is_equal & (n_nonzero >= min(MIN_GENES, X.shape[1]))

    scaled_totals = _compute_totals(X) / record.step
    is_similar = _match_totals(record, X.index, scaled_totals)
    null_matches = _match_totals(record, X.index, np.roll(scaled_totals, 1))
    max_matches = min(len(X), len(record.fingerprints))
    min_count = max(MIN_SIMILAR_COUNT, MIN_SIMILAR_FRACTION * max_matches)
    has_nonzero = n_nonzero > 0
    n_similar = is_similar[has_nonzero].sum() - 2 * null_matches[has_nonzero].sum()
    if not is_duplicate.any() and n_similar < min_count:
        return is_duplicate
    return is_duplicate | (is_similar if record.rounded else is_equal)


def _compute_totals(X: pd.DataFrame) -> Floats:
    # On a logarithmic scale, low totals are distinguished as well as high ones.
    return np.arcsinh(np.nansum(X.to_numpy(float), axis=1))


def _match_totals(
    record: SampleHashes, samples: pd.Index, scaled_totals: Floats
) -> Bools:
    """Return a mask of `samples` whose name and `scaled_totals` are in `record`."""
    hashes = [_hash_steps(samples, scaled_totals + offset) for offset in (-0.5, 0.5)]
    return np.asarray(np.isin(hashes, record.rounded).any(axis=0))


def _hash_rows(X: pd.DataFrame) -> list[str]:
    # In single precision, a duplicate matches even if its last digits were lost.
    hashes = [
        validation.hash_values(row) for row in X.to_numpy(np.float32).astype(float)
    ]
    return hashes if X.shape[1] >= MIN_GENES else _hash_with_names(X.index, hashes)


def _hash_steps(samples: pd.Index, scaled_totals: Floats) -> list[str]:
    return _hash_with_names(samples, np.floor(scaled_totals) + 0.0)


def _hash_with_names(samples: pd.Index, values: Iterable[Any]) -> list[str]:
    row_keys = (f"{name} {value}" for name, value in zip(samples, values, strict=True))
    n_digits = validation.FINGERPRINT_DIGITS
    return [hashlib.sha256(text.encode()).hexdigest()[:n_digits] for text in row_keys]
