"""Detect and reject table layouts other than a single genes-by-samples matrix."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from itertools import permutations

import numpy as np

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io.stacked import describe_tables
from genepanel.app.io.table import RawTable, find_duplicates
from genepanel.app.reading import header_patterns as patterns
from genepanel.app.reading.header_patterns import MEASURE_PATTERN, PUNCTUATION_PATTERN

MAX_COLUMNS = 40  # in a table of test results, of one sample, or in long format
MAX_REPLICATES = 4
MAX_LONG_MEASURES = 8  # numeric columns, in a table that may be in long format
MIN_LONG_LEVELS = 3  # of both its samples and its genes
MIN_SCALE_RATIO = 100  # between two measures of the same samples
MIN_GENES_FOR_SCALE = 10
MAX_APPENDED_COLUMNS = 5  # that users add at the end of a table
LONG_FORMAT_MESSAGE = (
    "in long format, with a row for each {!r} and {!r}. Convert it to a wide table of "
    "genes by samples, with pivot in pandas or pivot_wider in R."
)
JOIN_HINT = "Join one column of each sample's file into a table of genes by samples."


def check_layout(table: RawTable) -> None:
    """Raise InputError if `table` is single-sample, test results, long or stacked."""
    if not table.genes_in and len(table.header) <= MAX_COLUMNS and any(table.header):
        _check_column_names(table)
    if table.second_header:  # Last, as removing it would not fix the first table.
        raise InputError(describe_tables(table.header, table.second_header))


def _check_column_names(table: RawTable) -> None:
    header, value_names = table.header, _get_measure_names(table)
    if header[0] == "N_unmapped" and len(header) == 4 and header[1].isdecimal():
        raise InputError(
            "expected one column per sample; got STAR counts of one sample "
            f"(unstranded, forward and reverse). {JOIN_HINT}"
        )
    has_one_measure = len(value_names) == 1 or any(
        map(MEASURE_PATTERN.fullmatch, value_names)
    )
    for gene_column, sample_column, genes, _ in _find_crossed_columns(table):
        # Patients crossed with tissues have the same structure, but several genes.
        has_gene_ids = patterns.matches_majority(patterns.GENE_ID, genes)
        if has_one_measure or has_gene_ids or patterns.is_gene_header(gene_column):
            details = LONG_FORMAT_MESSAGE.format(gene_column, sample_column)
            raise InputError(f"expected a wide table; got one {details}")
    statistic_names = [name for name in value_names if patterns.is_statistic(name)]
    other_names = set(value_names) - set(statistic_names) - patterns.SHORT_STATISTICS
    if len(statistic_names) >= 2 and len(other_names) <= min(3, len(statistic_names)):
        raise InputError(
            "expected sample columns; got test results "
            f"{format_names(statistic_names)}. Pass the counts or expression values "
            "that were tested."
        )
    measure_names = [
        name for name in value_names if not MEASURE_PATTERN.sub("", name).strip("_. ")
    ]
    if len(measure_names) >= max(2, len(value_names) / 2):
        raise InputError(
            "expected sample columns; got measures of one sample: "
            f"{format_names(measure_names)}. {JOIN_HINT}"
        )


def check_possible_long_format(
    table: RawTable, is_requested: Callable[[str], bool]
) -> None:
    """Raise InputError if `table` could be either long format or a factorial design.

    `is_requested` tests whether a column is named as `target`, `groups` or `batch`.
    """
    if len(table.header) > MAX_COLUMNS:
        return
    has_unique_ids = any(
        patterns.is_gene_or_sample_header(name)
        and not find_duplicates(table.get_column(j))
        for j, name in enumerate(table.header)
    )
    if has_unique_ids or len(_get_measure_names(table)) > MAX_LONG_MEASURES:
        return
    for factor_a, factor_b, *factor_levels in _find_crossed_columns(table):
        n_min, n_max = sorted(map(len, factor_levels))
        has_many_levels = n_min >= MIN_LONG_LEVELS and n_max >= 2 * MIN_LONG_LEVELS
        if has_many_levels and not (is_requested(factor_a) or is_requested(factor_b)):
            raise InputError(
                "expected a wide table; got one that may be "
                f"{LONG_FORMAT_MESSAGE.format(factor_a, factor_b)} If "
                f"each row is a sample, pass {format_option('genes_in', 'columns')}."
            )


def check_adjacent_sheet(table: RawTable) -> None:
    """Raise InputError if `table` includes a side-by-side sample sheet."""
    header = set(table.header)
    text_columns = {j: c for j, c in table.verbatim_columns.items() if table.is_text(j)}
    if all(values[-1] for values in text_columns.values()):
        return
    for j, values in text_columns.items():
        ids = list(filter(None, values))
        shared_count = len(header.intersection(ids))
        if shared_count > max(2, len(header) / 3) and not find_duplicates(ids):
            raise InputError(
                "expected one table; got two tables side by side: column "
                f"{table.header[j]!r} lists the column names. Pass the sample sheet as "
                f"a separate file in {format_option('labels')}."
            )


def check_adjacent_tables(table: RawTable) -> None:
    """Raise InputError if `table` consists of two inconsistent side-by-side tables."""
    header, row_names = table.header, table.row_names or []
    for j, values in table.verbatim_columns.items():
        # Metadata, such as each sample's matched normal, is at an edge.
        edge_distance = min(j, len(header) - 1 - j)
        if not (edge_distance and table.is_text(j)):
            continue
        if values == row_names:
            measure_names = set(_get_measure_names(table))
            if len(measure_names) > 1 and measure_names <= set(header[:j]) & set(
                header[j + 1 :]
            ):
                first_header = [table.index_name, *header[:j]]
                raise InputError(describe_tables(first_header, header[j:]))
            continue
        is_inner = edge_distance >= max(2, len(header) / 10)
        has_same_title = header[j] == table.index_name
        has_same_names = len(set(values) & set(row_names)) > len(row_names) / 2
        if (has_same_title and has_same_names) or (
            is_inner and (has_same_names or (has_same_title and table.index_name))
        ):
            raise InputError(
                "expected one table; got two tables side by side: column "
                f"{header[j]!r} has different row names. Join the tables by name."
            )


def check_header_alignment(
    header: list[str], get_column: Callable[[int], list[str]]
) -> None:
    """Raise InputError if `header` is shifted one column left of the values."""
    if all(header) or patterns.is_id_header(header[0]):
        return
    index = header.index("")
    if any(header[index + 1 + MAX_APPENDED_COLUMNS :]):
        return  # An inner unnamed column is a gene with no symbol.
    values = get_column(index)
    if values.count("") < len(values) / 2:
        raise InputError(
            f"expected a name for column {index + 1}, which has values; got ''. If the "
            "names are one column too far left, as R's are in a spreadsheet, insert a "
            f"cell before {header[0]!r}. Otherwise name that column."
        )


def check_single_measure(table: RawTable) -> None:
    """Raise InputError if `table` has several measures per sample (counts and TPM)."""
    if table.row_names is None or not table.values.size:
        return
    for rows in _find_measure_pairs(table.row_names, table.values):
        raise InputError(
            "expected one measure per sample; got several measures, such as "
            f"{format_names(table.row_names[row] for row in rows)}. List the columns "
            "of one measure in a sample sheet, or exclude the others with a pattern, "
            f"as in {format_option('ignore', '*TPM*')}."
        )


def _get_measure_names(table: RawTable) -> list[str]:
    return [
        name
        for j, name in enumerate(table.header)
        if not (table.is_text(j) or patterns.is_gene_annotation(name))
        and np.isfinite(table.values[:, j]).any()
    ]


def _find_crossed_columns(
    table: RawTable,
) -> Iterator[tuple[str, str, list[str], list[str]]]:
    """Yield the names and levels of each crossed pair of factor columns in `table`."""
    header, row_count = table.header, table.n_rows
    measure_count = len(_get_measure_names(table))
    is_narrow = measure_count <= MAX_LONG_MEASURES
    key_columns = {
        j
        for j, name in enumerate(header)
        if table.is_text(j)
        or patterns.is_gene_or_sample_header(name)
        or (measure_count <= 2 and j < 2)
    }
    is_integer = (np.round(table.values) == table.values).all(axis=0)
    candidate_columns = key_columns.union(
        np.flatnonzero(is_integer & is_narrow).tolist()
    )
    columns = {j: table.get_column(j) for j in sorted(candidate_columns)}
    column_levels = {j: list(dict.fromkeys(values)) for j, values in columns.items()}
    factor_columns = [j for j in columns if 2 <= len(column_levels[j]) <= row_count / 2]
    for j_gene, j_sample in permutations(factor_columns, 2):
        pair_counts = Counter(zip(columns[j_gene], columns[j_sample], strict=True))
        level_counts = len(column_levels[j_gene]), len(column_levels[j_sample])
        is_complete = len(pair_counts) == level_counts[0] * level_counts[1] >= 12
        # Counts can be crossed by chance, so numeric columns must be exactly balanced.
        is_crossed = is_complete and is_narrow and len(set(pair_counts.values())) == 1
        if {j_gene, j_sample} <= key_columns:
            is_dense = len(pair_counts) > level_counts[0] * level_counts[1] / 2
            is_dense |= is_narrow and row_count >= MIN_LONG_LEVELS * max(level_counts)
            is_crossed |= is_dense and len(pair_counts) >= 0.9 * row_count
            is_crossed |= is_complete and row_count <= MAX_REPLICATES * len(pair_counts)
        if is_crossed:
            yield (
                header[j_gene],
                header[j_sample],
                column_levels[j_gene],
                column_levels[j_sample],
            )


def _find_measure_pairs(names: list[str], X: np.ndarray) -> Iterator[tuple[int, int]]:
    """Yield the indices of two rows of `X` that hold different measures."""
    # Names that differ only in a word such as TPM are sufficient evidence.
    measure_words = (
        " ".join(MEASURE_PATTERN.findall(name)).casefold() for name in names
    )
    name_stems = (
        PUNCTUATION_PATTERN.sub("", MEASURE_PATTERN.sub("", name)) for name in names
    )
    for rows_a, rows_b in permutations(
        _group_rows(zip(measure_words, name_stems, strict=True)), 2
    ):
        if len(shared_stems := rows_a.keys() & rows_b.keys()) >= 2:
            yield rows_a[min(shared_stems)], rows_b[min(shared_stems)]
    X = X[:, :: X.shape[1] // 500 + 1]
    if len(X) < 4 or X.shape[1] < MIN_GENES_FOR_SCALE:
        return
    # So are different scales, in rows that alternate or differ in a prefix or suffix.
    even_rows, odd_rows = list(range(0, len(X), 2)), list(range(1, len(X), 2))
    row_set_pairs = [(even_rows, odd_rows), (odd_rows, even_rows)]
    for pattern in r"(?P<tag>.+?)[\W_](?P<stem>.+)", r"(?P<stem>.+)[\W_](?P<tag>.+)":
        name_matches = (re.fullmatch(pattern, name) for name in names)
        row_groups = _group_rows(
            match and (match["tag"], match["stem"]) for match in name_matches
        )
        row_groups = [group for group in row_groups if len(group) >= max(2, len(X) / 8)]
        for rows_a, rows_b in permutations(row_groups, 2):
            if rows_a.keys() == rows_b.keys():
                row_set_pairs.append((list(rows_a.values()), list(rows_b.values())))
    row_maxima = np.fmax.reduce(np.abs(X), axis=1)
    for low_rows, high_rows in row_set_pairs:
        low_scale, high_scale = row_maxima[low_rows].max(), row_maxima[high_rows].min()
        are_p_values = low_scale <= 1 and high_scale > 4
        if are_p_values or MIN_SCALE_RATIO * low_scale < high_scale:
            yield high_rows[0], low_rows[0]


def _group_rows(keys: Iterable[tuple[str, str] | None]) -> list[dict[str, int]]:
    """Group the row indices by the (tag, stem) `keys`: one stem-to-row dict per tag."""
    rows_by_tag: dict[str, dict[str, int]] = defaultdict(dict)
    for row, key in enumerate(keys):
        if key:
            rows_by_tag[key[0]][key[1]] = row
    return list(rows_by_tag.values())
