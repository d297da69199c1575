"""Detection of related samples, such as those of one patient, animal or culture."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.cluster.hierarchy import linkage, to_tree
from scipy.spatial.distance import squareform
from scipy.stats import median_abs_deviation, norm

from genepanel._utils.arrays import Floats, Ints, take_rows_and_columns
from genepanel._utils.messages import format_names, format_option
from genepanel.app.confounders.association import (
    EPSILON,
    N_PERMUTATIONS,
    compare_with_null,
    draw_permutations,
)
from genepanel.app.confounders.metadata import Column, encode_values
from genepanel.assessment.cohort import Cohort, count_classes_per_level
from genepanel.selectors._forward import AsinhZScores

MIN_GENES_FOR_GROUPING = 10  # in fewer, unrelated samples are often correlated
MIN_CORRELATED_GENES, MAX_CORRELATED_GENES = 500, 2000  # if the table has so many
MAX_LEVEL_SIZE = 6  # samples
MIN_PERMUTABLE_LEVELS = 8  # for a permutation test of whole levels
MAX_PAIRS = 2000
MAX_TOKENS_REMOVED, MAX_TOKENS_KEPT = 3, 5  # words and numbers of a sample name

# A column nested in the classes lets a classifier learn the level instead of the class,
# so it need only be significant. Other columns, and stems of names, must also contain
# nearest neighbours, or the hospital code in a barcode would count.
MAX_NESTED_P_VALUE, MAX_P_VALUE = 0.01, 0.002
MIN_NEIGHBOUR_FRACTION = 0.6  # of the members have their nearest neighbour in the level

MAX_CLUSTER_SIZE = 12  # a larger cluster is a subtype or a batch
# A cluster's ratio is its linkage distance over the distance to the nearest non-member.
# In real cohorts of unrelated samples, a ratio under 0.45 is rare, and fewer than a
# fifth of the samples are in clusters under 0.7.
STRICT_RATIO, DISTINCT_RATIO, LENIENT_RATIO = 0.45, 0.7, 0.85
# Its margin is their difference, which counts if unrelated samples are equidistant.
DISTINCT_MARGIN, LENIENT_MARGIN = 2.0, 1.0  # in standard deviations of the distances
MIN_REPLICATED_FRACTION = 0.4  # of the samples in distinct clusters


class Grouping(NamedTuple):
    """A candidate grouping of the samples."""

    description: str
    levels: Ints  # a sample with a missing value is a level of its own
    allows_large_levels: bool  # such as the cells of one donor
    is_nested_column: bool = False  # each level of a column occurs in one class


def infer_groups(
    cohort: Cohort, values: Floats, columns: list[Column], find_replicates: bool
) -> tuple[Cohort, list[str]]:
    """Return `cohort` with groups inferred from `values`, and a note per grouping."""
    if values.shape[1] < MIN_GENES_FOR_GROUPING:
        return cohort, [
            f"With under {MIN_GENES_FOR_GROUPING} genes, related samples cannot be "
            f"recognised. If there are any, name their column with "
            f"{format_option('groups')}."
        ]
    correlations = _correlate_residuals(values, cohort.labels)
    permutations = draw_permutations(cohort.labels, N_PERMUTATIONS)
    notes, hint = [], f"To ignore that, give {format_option('groups', 'none')}."
    groupings = list(_iter_groupings(cohort, columns))
    nested_count = sum(grouping.is_nested_column for grouping in groupings)
    for grouping in sorted(groupings, key=lambda g: -g.levels.max()):  # finest first
        new_cohort = cohort.with_groups(grouping.levels)
        if _is_valid_merge(cohort, new_cohort) and _is_supported(
            grouping, cohort, correlations, permutations, nested_count
        ):
            cohort = new_cohort
            notes.append(
                f"Samples that share {grouping.description} correlate more than others "
                f"of their class, so they stay together in every split. {hint}"
            )
    if find_replicates:
        new_cohort = cohort.with_groups(_find_replicates(correlations, cohort.labels))
        if _is_valid_merge(cohort, new_cohort):
            group_sizes = [
                np.bincount(c.groups)[c.groups] for c in (cohort, new_cohort)
            ]
            names_text = format_names(cohort.samples[group_sizes[1] > group_sizes[0]])
            cohort = new_cohort
            notes.append(
                f"Nearly identical samples ({names_text}) stay together in every "
                f"split, as replicates. {hint}"
            )
    return cohort, notes


def subtract_class_means(Z: NDArray[np.floating], labels: Ints) -> NDArray[np.float32]:
    """Return the residuals of the rows of `Z` from the means of their classes."""
    residuals = Z.astype(np.float32)
    for label in np.unique(labels):
        residuals[labels == label] -= Z[labels == label].mean(axis=0)
    return residuals


def is_nested(levels: Ints, labels: Ints) -> bool:
    """Return whether `levels` are nested in `labels`: each occurs in one class."""
    return bool((count_classes_per_level(levels, labels) == 1).all())


def _correlate_residuals(X: Floats, labels: Ints) -> NDArray[np.float32]:
    """Return the sample correlation matrix of the within-class residuals of `X`.

    Lowly expressed genes are mostly noise, which hides replicates, so half are omitted.
    """
    n_genes = int(np.clip(X.shape[1] // 2, MIN_CORRELATED_GENES, MAX_CORRELATED_GENES))
    gene_totals = np.sum(X, axis=0, where=~np.isnan(X))
    gene_indices = np.argsort(-gene_totals, kind="stable")[:n_genes]
    Z = subtract_class_means(
        AsinhZScores(take_rows_and_columns(X, gene_indices)).Z, labels
    )
    Z /= np.maximum(Z.std(axis=0), EPSILON)
    Z -= Z.mean(axis=1, keepdims=True)
    Z /= np.maximum(np.linalg.norm(Z, axis=1, keepdims=True), EPSILON)
    return Z @ Z.T


def _is_valid_merge(cohort: Cohort, new_cohort: Cohort) -> bool:
    """Return whether `new_cohort` merges groups, and retains at least 2 per class."""
    return new_cohort.n_groups < cohort.n_groups and all(
        new_cohort.count_groups_per_class() > 1
    )


def _iter_groupings(cohort: Cohort, columns: list[Column]) -> Iterator[Grouping]:
    """Yield a `Grouping` per non-unique column of `columns`, and per ID stem."""
    n_samples, ids_by_source = len(cohort.samples), {}
    if cohort.samples.inferred_type == "string":
        ids_by_source["names"] = pd.Series(cohort.samples)
    for column in columns:
        if column.text.is_unique:
            ids_by_source[repr(column.name)] = column.text
            continue
        levels = encode_values(column.text, n_samples)
        allows_large = column.category != "biology" and len(column.text) == n_samples
        is_nested_column = is_nested(levels, cohort.labels)
        yield Grouping(f"a {column.name!r}", levels, allows_large, is_nested_column)
    for source, names in ids_by_source.items():
        for stems in _iter_stems(names):
            if example_stem := format_names(stems[stems.duplicated()][:1]):
                description = f"a part of their {source}, such as {example_stem},"
                levels = encode_values(stems, n_samples)
                yield Grouping(description, levels, len(names) == n_samples)


def _iter_stems(names: pd.Series) -> Iterator[pd.Series]:
    """Yield the prefixes and suffixes of `names`, truncated at token boundaries.

    >>> sorted({stems[0] for stems in _iter_stems(pd.Series(["P01_rep2"]))})
    ['01_rep2', '2', 'P', 'P01', 'P01_rep', 'P01_rep2', 'rep2']
    """
    token_spans = [
        [m.span() for m in re.finditer(r"\d+|[^\W\d_]+", name)] for name in names
    ]
    slices = [slice(None, n_tokens) for n_tokens in range(1, MAX_TOKENS_KEPT + 1)]
    for n_tokens in range(1, MAX_TOKENS_REMOVED + 1):
        slices += [slice(None, -n_tokens), slice(n_tokens, None)]
    for token_slice in slices:
        stems = [
            name[tokens[token_slice][0][0] : tokens[token_slice][-1][1]]
            if tokens[token_slice]
            else name
            for name, tokens in zip(names, token_spans, strict=True)
        ]
        yield pd.Series(stems, names.index)


def _is_supported(
    grouping: Grouping,
    cohort: Cohort,
    correlations: NDArray[np.float32],
    permutations: Ints,
    nested_count: int,
) -> bool:
    """Return whether `grouping` has small levels of significantly correlated samples.

    Pairs that already share one of `cohort.groups` do not count. A few large levels are
    not groups; they may be batches, which are tested later.
    """
    levels, groups = grouping.levels, cohort.groups
    level_sizes = np.bincount(levels)
    if np.quantile(
        level_sizes[levels][level_sizes[levels] > 1], 0.75
    ) > MAX_LEVEL_SIZE and not (
        grouping.allows_large_levels
        and np.sum(level_sizes > 1) >= MIN_PERMUTABLE_LEVELS
        and is_nested(levels, cohort.labels)
    ):
        return False
    rows_a, rows_b = _sample_pairs(levels, groups)
    if not grouping.is_nested_column:
        rows = np.union1d(rows_a, rows_b)
        is_grouped = groups[rows, None] == groups
        neighbours = np.where(is_grouped, -1, correlations[rows]).argmax(axis=1)
        if np.mean(levels[neighbours] == levels[rows]) < MIN_NEIGHBOUR_FRACTION:
            return False
    mean_correlations = correlations[
        permutations[:, rows_a], permutations[:, rows_b]
    ].mean(axis=1)
    p_value, z_score = compare_with_null(mean_correlations)
    if not grouping.is_nested_column:
        return p_value <= MAX_P_VALUE
    # Bonferroni's correction for the number of columns needs smaller p-values than the
    # permutations can give, so it uses the normal approximation.
    return bool(max(p_value, nested_count * norm.sf(z_score)) <= MAX_NESTED_P_VALUE)


def _sample_pairs(levels: Ints, groups: Ints) -> Ints:
    """Return up to `MAX_PAIRS` index pairs with equal `levels` and unequal `groups`."""
    sort_indices = np.argsort(levels, kind="stable")
    offsets = range(1, 2 * MAX_LEVEL_SIZE)
    rows_a, rows_b = pairs = np.hstack(
        [(sort_indices[:-k], sort_indices[k:]) for k in offsets]
    )
    is_new = (levels[rows_a] == levels[rows_b]) & (groups[rows_a] != groups[rows_b])
    return pairs[:, is_new][:, :: is_new.sum() // MAX_PAIRS + 1]


def _find_replicates(correlations: NDArray[np.float32], labels: Ints) -> Ints:
    """Return a replicate group ID per sample, by clustering `correlations`.

    A cluster must meet the strict threshold, unless so many samples are in distinct
    clusters that the study was replicated by design.
    """
    clusters = list(_iter_clusters(correlations, labels))
    row_sets = [
        rows
        for rows, distance_ratio, distance_margin in clusters
        if distance_ratio < DISTINCT_RATIO or distance_margin > DISTINCT_MARGIN
    ]
    min_count = MIN_REPLICATED_FRACTION * len(labels)
    is_replicated = len(row_sets) > 2 and len(set().union(*row_sets)) >= min_count
    groups = np.arange(len(labels))
    for (
        rows,
        distance_ratio,
        distance_margin,
    ) in clusters:  # a cluster follows its subclusters
        is_candidate = (
            distance_ratio < LENIENT_RATIO or distance_margin > LENIENT_MARGIN
        )
        if distance_ratio < STRICT_RATIO or (is_replicated and is_candidate):
            groups[rows] = rows[0]
    return groups


def _iter_clusters(
    correlations: NDArray[np.float32], labels: Ints
) -> Iterator[tuple[list[int], float, float]]:
    """Yield (rows, ratio, margin) of small single-linkage clusters in one class."""
    distances = np.maximum(1 - squareform(correlations, checks=False), 1e-6)
    subsample = distances[:: len(distances) // 100_000 + 1]
    std = max(median_abs_deviation(subsample, scale="normal"), 1e-6)
    class_sizes = np.bincount(labels)
    _, nodes = to_tree(linkage(distances, "single"), rd=True)
    for parent in nodes[len(labels) :]:
        for node in parent.left, parent.right:
            if not 1 < node.count <= MAX_CLUSTER_SIZE:
                continue
            rows = node.pre_order()
            label, *other_labels = set(labels[rows])
            if not other_labels and node.count < class_sizes[label]:
                yield rows, node.dist / parent.dist, (parent.dist - node.dist) / std
