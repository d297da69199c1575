"""Detect non-gene columns, and ambiguous columns that the user must classify.

A column is dropped only on conclusive evidence. The style of a name is not conclusive:
Eotaxin is an analyte and Breslow a clinical value. Such a column is only *ambiguous*.
"""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils.arrays import Floats
from genepanel.app.io.names import DUPLICATE_SUFFIX, split_camel_case
from genepanel.app.reading import header_patterns as patterns
from genepanel.datasets.dataset import DATE_PATTERN

SCAN_WIDTH = 200  # columns at each end, where names such as "y" are not genes
EDGE_WIDTH = 5  # columns at each end, where users add their own
MIN_GENES = 10  # to estimate the typical values
MIN_NAMES = 5  # to estimate the typical name
MIN_SAMPLES = 10  # for no gene to be a sequential ID, or an integer, by chance
MAX_PROFILED_GENES = 2000  # evenly spaced
MAX_CODES = 5  # distinct values of a clinical score
MIN_OUTSIDE_FRACTION = 0.75  # of a column's values, outside the range of the genes
MAX_RARE_FRACTION = 0.02
MAX_SUMMARY_ERROR = 0.02  # of the column's range
MAX_CONTROL_FRACTION = 1 / 3  # of the rows of an assay
GENE_SYMBOL_PATTERN = re.compile(r"[A-Za-z]*\d[A-Z\d]*|[\dA-Z]*\d[\dA-Z]*_[a-z_]*[as]t")
MOUSE_SYMBOL_PATTERN = re.compile(r"[A-Z][a-z]{1,5}\d+[a-z]?\d*")  # Tnfrsf21
COLUMN_TITLE_PATTERN = re.compile(r"\w[\w .,:()\[\]%/-]*")
WORD_PATTERNS = (
    re.compile(r"[a-z]{4}"),  # Breslow
    re.compile(r"^[a-z]{4}|[a-z]{7}"),  # necrosis, which is unlike a mouse's Gapdh too
    re.compile(r"[a-z]{2}[A-Z][a-z]"),  # lymphNodes
    re.compile(r"[A-Za-z]{2}[_ ][A-Za-z]{3}"),  # LYMPH_NODES
)
# Substrings that identify a gene, an RNA or a probe, whatever the style of the name.
GENE_KEYWORD_PATTERN = re.compile(
    r"(?i)^unnamed|gene(?![a-z])|marker|probe|_at$|\dorf\d|"
    r"(?<![a-z])(mir|let|sno|hsa|mt)(?![a-z]{3})|rna|_srp"
)
GENE_ID_PATTERN = re.compile(patterns.ACCESSION_PATTERN + r"|^\d+$")
METADATA_WORD_PATTERN = re.compile("|".join(sorted(patterns.METADATA_WORDS)))
UNUSUAL_NAME_REASON = "its name is unlike the genes'"


def find_non_genes_by_name(names: Sequence[str]) -> set[int]:
    """Return the indices of `names` that are known metadata or unassigned-read counts.

    >>> names = ["OS_STATUS", "TP53", "age", "OS-9", "ID1", "riskScore"]
    >>> sorted(find_non_genes_by_name(names))
    [0, 2, 5]
    """
    non_symbol_indices = [
        j for j, n in enumerate(names) if not GENE_SYMBOL_PATTERN.fullmatch(n)
    ]
    metadata_indices = {j for j in non_symbol_indices if _is_metadata_name(names[j])}
    phrase_indices = {j for j in non_symbol_indices if _is_metadata_phrase(names[j])}
    # Genes can have descriptions for names, such as "death receptor".
    description_indices = phrase_indices | {
        j for j in non_symbol_indices if " " in names[j]
    }
    if len(description_indices) > min(len(names) / 2, SCAN_WIDTH):
        phrase_indices = set()
    metadata_indices |= {
        j for j in phrase_indices if re.search(r"[_.]|[a-z][A-Z]", names[j])
    }
    # Among the genes, PCT is an analyte and y a fly's gene: only ambiguous.
    ambiguous_indices = phrase_indices | {
        j
        for j in non_symbol_indices
        if min(j, len(names) - 1 - j) < SCAN_WIDTH and _is_id_or_label(names[j], j)
    }
    for scan_order in range(len(names)), range(len(names))[::-1]:
        gene_count = 0
        for j in scan_order[:SCAN_WIDTH]:
            if j in ambiguous_indices:
                metadata_indices.add(j)
            gene_count = 0 if j in metadata_indices else gene_count + 1
            if gene_count >= min(EDGE_WIDTH, len(names) / 4):
                break
    return metadata_indices


def find_non_genes_by_value(
    names: Sequence[str], values: Floats, protected_genes: Collection[str] = ()
) -> dict[int, str]:
    """Map the index of each non-gene column of `values` to its exclusion reason."""
    if not values.size:
        return {}
    profile = GeneProfile(names, values)
    reason_by_column = dict(profile.reasons)
    # In a small assay, each analyte has its own scale and precision.
    is_large = len(names) >= MIN_GENES_FOR_FULL_MATRIX
    indices = range(len(names))
    for scan_order in indices[:SCAN_WIDTH], indices[::-1][:SCAN_WIDTH]:
        for j in scan_order:
            if j in reason_by_column or names[j] in protected_genes:
                continue
            is_symbol = GENE_SYMBOL_PATTERN.fullmatch(names[j])
            if is_symbol or not profile.describe_anomaly(j, is_at_edge=True):
                break  # the first ordinary gene
            is_code = len(np.unique(values[:, j])) <= MAX_CODES
            reason = profile.describe_unusual_values(j, check_scale=is_large)
            if reason and (is_large or is_code):
                reason_by_column[j] = reason
    return {
        j: reason_by_column[j]
        for j in sorted(reason_by_column)
        if names[j] not in protected_genes
    }


def find_annotated_controls(gene_metadata: pd.DataFrame) -> dict[int, str]:
    """Map each control probe index in `gene_metadata` to its exclusion reason."""
    reason_by_column: dict[int, str] = {}
    for name, values in gene_metadata.items():
        if values.nunique() > len(values) / 2:
            continue  # names or descriptions, not categories
        categories = filter(patterns.is_control_category, values.unique())
        controls = values[values.isin(categories)]
        if len(controls) <= MAX_CONTROL_FRACTION * len(values):
            reason_by_column |= {
                j: f"its {name} is {value}" for j, value in controls.items()
            }
    return reason_by_column


def find_isolated_columns(
    metadata_indices: Collection[int], column_count: int
) -> list[int]:
    """Return the columns that `metadata_indices` separate from the main gene block.

    >>> find_isolated_columns([0, 2, 98], 100)
    [1, 99]
    """
    block_bounds = np.array([-1, *sorted(metadata_indices), column_count])
    start, stop = block_bounds[np.diff(block_bounds).argmax() :][:2]
    outer_indices = {*range(start), *range(stop, column_count)} - {*metadata_indices}
    is_one_block = len(outer_indices) <= min(2 * EDGE_WIDTH, (stop - start) / 4)
    return sorted(outer_indices) if is_one_block else []


def find_ambiguous_columns(
    X: pd.DataFrame, candidates: Iterable[str]
) -> dict[str, str]:
    """Map each ambiguous column of `X` among `candidates` to the reason to flag it.

    No label is used, so a gene is never ambiguous for separating the classes.

    Parameters
    ----------
    X : DataFrame of shape (n_samples, n_genes)
        All the columns, in the file's order and with its values: not normalised.
    candidates : iterable of str
        The few columns to examine, such as a panel.

    Examples
    --------
    >>> values = np.random.default_rng(0).normal(8, 1, (20, 50))
    >>> X = pd.DataFrame(values).add_prefix("ENSG0000").assign(Breslow=values[:, 0])
    >>> find_ambiguous_columns(X, ["ENSG00007", "Breslow"])
    {'Breslow': "its name is unlike the genes'"}
    """
    profile = GeneProfile([str(name) for name in X.columns], X.to_numpy(float))
    reason_by_column = {}
    for name in candidates:
        j = profile.names.index(str(name))
        is_at_edge = min(j, X.shape[1] - 1 - j) < EDGE_WIDTH
        if reason := profile.reasons.get(j) or profile.describe_anomaly(j, is_at_edge):
            reason_by_column[name] = reason
    return reason_by_column


class GeneProfile:
    """Summary statistics of gene names and values, used to detect non-gene columns."""

    def __init__(self, names: Sequence[str], values: Floats) -> None:
        self.names, self.values = names, values
        n_edge_columns = min(EDGE_WIDTH, len(names) // 5)  # The edges may not be genes.
        stride = len(names) // MAX_PROFILED_GENES + 1
        self._indices = np.arange(n_edge_columns, len(names) - n_edge_columns, stride)
        self._genes = [names[j] for j in self._indices.tolist()]
        self._templates = Counter(map(_make_template, self._genes))
        self.reasons = _find_row_numbers(values) | _find_summaries(values)

    def describe_anomaly(self, j: int, is_at_edge: bool) -> str | None:
        """Return the reason to flag column `j` as a non-gene column, or None.

        A name in ordinary words is sufficient, as is the only name without a number in
        a numbered series, or a precision that none of many genes has. An unusual scale
        counts only at the edge, or with an unusual name.
        """
        name, genes = DUPLICATE_SUFFIX.sub("", self.names[j]), self._genes
        is_metadata_word = name.lower() in patterns.METADATA_WORDS
        if is_metadata_word or _is_metadata_name(name) or _is_id_or_label(name, j):
            return "it is named as a property of the samples"
        if len(self.names) < MIN_NAMES or self._templates[_make_template(name)] > 2:
            return None
        if DATE_PATTERN.fullmatch(name) or patterns.is_control(name):
            return None
        if GENE_KEYWORD_PATTERN.search(name):  # This also matches nFeature_RNA.
            return self.describe_unusual_values(j) if is_at_edge else None
        for pattern in (word_patterns := _find_word_styles(name)):
            n_matches = sum(bool(pattern.search(gene)) for gene in genes)
            if n_matches - 1 <= MAX_RARE_FRACTION * len(
                genes
            ):  # One may be column `j`.
                return UNUSUAL_NAME_REASON
        if len(self.names) < MIN_GENES:
            return None
        has_id_number = re.search(r"\d{3}|[-_.]\d", name)
        if is_at_edge and not has_id_number and all(map(GENE_ID_PATTERN.search, genes)):
            return UNUSUAL_NAME_REASON
        series_sizes = [size for _, size in self._templates.most_common(3)]
        if series_sizes[0] >= len(genes) - 1 and not re.search(r"\d", name):
            return self.describe_unusual_values(j) or UNUSUAL_NAME_REASON
        check_scale = (
            is_at_edge or bool(word_patterns) or sum(series_sizes) >= 0.9 * len(genes)
        )
        if check_scale or len(self.names) >= MIN_GENES_FOR_FULL_MATRIX:
            return self.describe_unusual_values(j, check_scale)
        return None

    def describe_unusual_values(self, j: int, check_scale: bool = True) -> str | None:
        """Return a description of the anomalous precision or scale of column `j`."""
        column = self.values[np.isfinite(self.values[:, j]), j]
        gene_stats = self._statistics.drop(j, errors="ignore")
        if len(column) < MIN_SAMPLES or not _is_varying(column) or gene_stats.empty:
            return None
        if _is_rounded(column, 0) and not gene_stats.is_integer.any():
            return "whole numbers among fractions"
        if _is_rounded(column, 1) and not gene_stats.is_rounded.any():
            return "rounded unlike the genes"
        if not _is_rounded(column, 0) and gene_stats.is_integer.all():
            return "fractions among whole numbers"
        if not check_scale:
            return None
        min_value, max_value = gene_stats.low.min(), gene_stats.high.max()
        if min_value >= 0 and np.mean(column < 0) > 1 - MIN_OUTSIDE_FRACTION:
            return "negative, unlike the genes"
        # On a linear scale, one gene can be far above all the others.
        max_distance = (
            100 * max_value if max_value > 100 else (max_value - min_value) / 4
        )
        distance_outside = np.maximum(min_value - column, column - max_value)
        is_far = np.mean(distance_outside > max_distance) > 0.5
        if is_far and np.mean(distance_outside > 0) > MIN_OUTSIDE_FRACTION:
            return "on another scale than the genes"
        return None

    @cached_property
    def _statistics(self) -> pd.DataFrame:
        """The range and precision of each non-constant profiled gene."""
        indices = self._indices[_is_varying(self.values[:, self._indices])]
        values = self.values[:, indices]
        gene_stats = {
            "low": np.fmin.reduce(values, axis=0),
            "high": np.fmax.reduce(values, axis=0),
            "is_integer": _is_rounded(values, 0),
            "is_rounded": _is_rounded(values, 2),
        }
        return pd.DataFrame(gene_stats, indices)


@np.errstate(invalid="ignore", over="ignore")
def _find_row_numbers(values: Floats) -> dict[int, str]:
    """Map each column of `values` with consecutive integers to its exclusion reason."""
    (sample_count, column_count), first_rows = values.shape, values[:MIN_SAMPLES]
    if sample_count < MIN_SAMPLES:
        return {}
    is_candidate = (first_rows == np.round(first_rows)).all(axis=0)
    is_candidate &= np.ptp(first_rows, axis=0) < sample_count
    is_candidate &= (first_rows[1:] != first_rows[0]).all(axis=0)
    columns = values[:, is_candidate]
    # In fewer samples, low counts can be a permutation of such numbers by chance.
    if sample_count >= 2 * MIN_SAMPLES:
        columns = np.sort(columns, axis=0)
    indices = np.flatnonzero(is_candidate)[(np.diff(columns, axis=0) == 1).all(axis=0)]
    are_ranks = len(indices) >= column_count / 2
    return {} if are_ranks else dict.fromkeys(indices.tolist(), "a running number")


@np.errstate(invalid="ignore", over="ignore")
def _find_summaries(values: Floats) -> dict[int, str]:
    """Map each row-total or row-mean column of `values` to its exclusion reason."""
    if len(values) < MIN_SAMPLES or values.shape[1] < MIN_GENES:
        return {}

    def is_summary(columns: Floats, rows: Floats, divisor: int) -> np.ndarray:
        errors = np.abs(columns - np.nansum(rows, axis=1, keepdims=True) / divisor)
        return errors.max(axis=0) < MAX_SUMMARY_ERROR * np.ptp(columns, axis=0)

    reason_by_column: dict[int, str] = {}
    first_rows = values[:MIN_SAMPLES]
    # The row sum includes the column itself, so a total is half of that sum.
    for summary_name, divisor in ("total", 2), ("mean", values.shape[1]):
        indices = np.flatnonzero(is_summary(first_rows, first_rows, divisor))
        if len(indices) in (1, 2):  # If the genes are identical, each is the mean.
            indices = indices[is_summary(values[:, indices], values, divisor)]
            reason_by_column |= dict.fromkeys(
                indices.tolist(), f"the {summary_name} of the others"
            )
    return reason_by_column


def _is_metadata_name(name: str) -> bool:
    return (
        name.startswith(("__", "X__", "..."))  # HTSeq's counters; readr's blank names
        or patterns.is_sample_metadata(name)
        or patterns.is_unassigned_count(name)
    )


def _is_id_or_label(name: str, index: int) -> bool:
    # An unnamed column, unless it is the first, is a gene with no symbol.
    return patterns.is_id_or_label_header(name) if name else index == 0


def _is_metadata_phrase(name: str) -> bool:
    """Return whether at least half of the words in `name` are `METADATA_WORDS`.

    A hyphen or a number, as in Sex-lethal and OS.9, is typical of a gene's name.
    """
    if not METADATA_WORD_PATTERN.search(name.lower()):  # a fast path for most genes
        return False
    is_camel_case = re.search("[a-z][A-Z][a-z]{2}", name)  # not the rice gene OsMADS
    text = split_camel_case(name) if is_camel_case else name
    words = re.findall(r"[^\W_]+(?:-[^\W_]+)*", text.lower())
    metadata_count = sum(word in patterns.METADATA_WORDS for word in words)
    if any(map(str.isdigit, words)):
        return metadata_count > len(words) / 2
    is_snake_case = name.islower() and "_" in name  # age_at_diagnosis
    return metadata_count >= (1 if is_snake_case else max(len(words) / 2, 1))


def _find_word_styles(name: str) -> list[re.Pattern[str]]:
    """Return the `WORD_PATTERNS` matching `name`; none for a symbol or clone ID."""
    is_clone = re.search(r"\d{3}", name)  # such as tcag7.1314
    if (
        is_clone
        or MOUSE_SYMBOL_PATTERN.fullmatch(name)
        or not COLUMN_TITLE_PATTERN.fullmatch(name)
    ):
        return []
    return [pattern for pattern in WORD_PATTERNS if pattern.search(name)]


def _make_template(name: str) -> str:
    return re.sub(r"\d+", "0", name)


def _is_varying(values: Floats) -> np.ndarray:
    maxima, minima = np.fmax.reduce(values, axis=0), np.fmin.reduce(values, axis=0)
    return (maxima > minima) & (np.fmax(maxima, -minima) < 1e100)


def _is_rounded(values: Floats, decimals: int) -> np.ndarray:
    """Return a mask of the columns of `values` rounded to `decimals`, as float32."""
    rounding_error = np.abs(values - np.round(values, decimals))
    tolerance = 1e-7 * np.abs(values) if decimals else 0
    return np.asarray(~(rounding_error > tolerance).any(axis=0))
