"""Resolve gene names, symbols, patterns and gene-list files to columns."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain, pairwise, zip_longest
from pathlib import Path
from typing import Any

import pandas as pd

from genepanel._utils import validation
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names
from genepanel.app.io.formats import read_string_rows, read_table
from genepanel.app.io.numerals import mask_undetermined
from genepanel.app.io.source import add_filename_to_errors, parse_address
from genepanel.app.reading import header_patterns

GeneList = str | Path | Iterable[str | Path] | None

MAX_NAME_COLUMNS = 3  # A table names its genes in one of its first columns.
MIN_GENE_FRACTION = 0.75  # of a file's cells, for it to be a list and not a table
SYMBOL_SEPARATOR = re.compile(r"\s*//+\s*|\s+/\s+")  # in a probe of several genes


class GeneIndex:
    """An index of the columns of `X`, by name and by symbol.

    Of several probes for a symbol, the most expressed is preferred: if `are_ct`, the
    one with the lowest values.
    """

    def __init__(
        self, X: pd.DataFrame, symbols: pd.Series | None = None, are_ct: bool = False
    ) -> None:
        self.X, self.symbols, self.are_ct = X, symbols, are_ct
        self.files: list[str] = []  # those that `resolve_all` has read
        self.notes: list[str] = []

    @cached_property
    def probes(self) -> dict[str, list[str]]:
        """The columns by symbol, in decreasing expression; "A / B" is one symbol."""
        if self.symbols is None:
            return {}
        symbols = pd.Series(self.symbols).dropna().astype(str).rename(str)
        columns = self.sort_by_expression(symbols.index.intersection(self.X.columns))
        probes_by_symbol = defaultdict(list)
        for column, symbol in symbols[columns].items():
            probes_by_symbol[symbol].append(column)
        return dict(probes_by_symbol)

    def sort_by_expression(self, columns: Sequence[str]) -> pd.Index:
        """Return `columns` by decreasing mean expression, and then by name."""
        values = mask_undetermined(self.X[columns]).select_dtypes("number")
        if self.are_ct:  # 0 and -1 are codes for a well without amplification.
            values = -values.mask(values.isin([0, -1]))
        means = values.mean().reindex(columns).sort_index()
        return means.sort_values(ascending=False, kind="stable").index

    def resolve_all(
        self, genes: GeneList, split_symbols: bool = False, allow_absent: bool = False
    ) -> dict[str, list[str]]:
        """Map each gene name matching `genes` (names, globs or files) to its columns.

        With `split_symbols`, a probe of several genes matches each of them. An entry
        with no match raises, except for a name in a file with `allow_absent`.
        """
        name_column_pairs = [
            (name, column)
            for column in self.X.columns
            for name in (column, strip_duplicate_suffix(column))
        ]
        if self.symbols is not None:
            for probe, symbol_text in self.symbols[self.symbols != ""].items():
                symbols = (
                    SYMBOL_SEPARATOR.split(symbol_text)
                    if split_symbols
                    else [symbol_text]
                )
                name_column_pairs += [(symbol, probe) for symbol in symbols]
        columns_by_name = defaultdict(list)
        for name, column in dict.fromkeys(name_column_pairs):
            columns_by_name[name].append(column)

        patterns, file_genes = [], []
        for gene_spec in to_string_list(genes):
            if gene_spec not in columns_by_name and is_file(gene_spec):
                with add_filename_to_errors(gene_spec):
                    file_genes += self._resolve_file(
                        gene_spec, columns_by_name, allow_absent
                    )
            else:
                patterns.append(gene_spec)
        matches = (
            _expand_patterns(patterns, columns_by_name, "gene or file") + file_genes
        )
        return {name: columns_by_name[name] for name in matches}

    def resolve_references(
        self, reference: GeneList, panel_genes: Collection[str]
    ) -> list[str]:
        """Return one column for each gene that `reference` names or matches."""
        if not (patterns := to_string_list(reference)):
            return []
        column_by_name = {
            symbol: probes[0] for symbol, probes in self.probes.items() if symbol
        }
        column_by_name |= {column: column for column in self.X.columns}
        matches = names.expand_patterns(patterns, column_by_name, "reference gene")
        references = list(dict.fromkeys(column_by_name[name] for name in matches))
        if shared_genes := [gene for gene in references if gene in panel_genes]:
            raise InputError(
                f"reference must not include panel genes; {format_names(shared_genes)} "
                "is in the panel. A reference gene must not differ between the classes."
            )
        return references

    def locate_genes(
        self, genes: Sequence[str], symbols: Mapping[str, str]
    ) -> dict[str, str]:
        """Map each of the panel's `genes` to its column of `X`, if present.

        A gene is matched by its name, or else by its entry in the panel's `symbols`.
        """
        column_by_gene = names.match_names(genes, self.X.columns)
        symbol_matches = names.match_names(symbols.values(), self.probes)
        probes_by_gene = {
            gene: self.probes[symbol_matches[symbols[gene]]]
            for gene in genes
            if symbols.get(gene) in symbol_matches
        }
        # Names can agree by accident, as on two arrays that number their probes. Then
        # most symbols belong to other probes.
        agreement_flags = [
            column_by_gene[g] in probes_by_gene[g]
            for g in column_by_gene
            if g in probes_by_gene
        ]
        if sum(agreement_flags) < len(agreement_flags) / 2:
            return {gene: candidates[0] for gene, candidates in probes_by_gene.items()}

        fallback_names = {
            g: symbols.get(g, g) for g in genes if g not in column_by_gene
        }
        if fallback_names and (self.probes or symbols):
            column_by_name = {column: column for column in self.X.columns}
            column_by_name |= {
                symbol: probes[0] for symbol, probes in self.probes.items()
            }
            matches = names.match_names(
                [*fallback_names, *fallback_names.values()], column_by_name
            )
            for gene, symbol in fallback_names.items():
                if name := matches.get(gene) or matches.get(symbol):
                    column_by_gene[gene] = column_by_name[name]
        return column_by_gene

    def check_genes_present(
        self, genes: Sequence[str], columns: dict[str, str]
    ) -> None:
        """Raise unless `columns`, the result of `locate_genes`, has all of `genes`."""
        if not (missing_names := [gene for gene in genes if gene not in columns]):
            return
        unused_columns = self.X.columns.difference(list(columns.values()))
        suggestions = names.find_close_matches(missing_names, unused_columns)
        hint = f" The nearest: {format_names(suggestions, 6)}." if suggestions else ""
        raise InputError(
            "The panel needs genes that the table lacks: "
            f"{format_names(missing_names, 12)}.{hint} To map probe IDs to symbols, "
            f"pass {format_option('annotation')}."
        )

    def check_gene_columns(
        self, genes: Sequence[str], gene_columns: Mapping[str, str]
    ) -> None:
        """Raise unless `gene_columns` maps some of `genes` to distinct columns of X."""
        option = format_option("gene_columns").removesuffix("=")
        if unknown_genes := [gene for gene in gene_columns if gene not in genes]:
            raise InputError(
                f"{option} has unknown keys {format_names(unknown_genes)}; the panel's "
                f"genes are {format_names(genes, 12)}."
            )
        if missing_names := [c for c in gene_columns.values() if c not in self.X]:
            raise InputError(
                f"{option} values must be column names; got "
                f"{format_names(missing_names)}, which the table lacks."
            )
        if len(set(gene_columns.values())) < len(gene_columns):
            raise InputError(
                f"{option} must map to unique columns; got {gene_columns}."
            )

    def extract_values(self, columns: dict[str, str]) -> pd.DataFrame:
        """Return a float DataFrame of the values of `columns`, renamed to its keys."""
        if self.X.empty:
            raise InputError(
                f"X must not be empty; got no samples, with shape {self.X.shape}."
            )
        gene_table = self.X[list(columns.values())].set_axis(list(columns), axis=1)
        values = validation.to_float_array(mask_undetermined(gene_table))
        return pd.DataFrame(values, self.X.index, pd.Index(list(columns), dtype=object))

    def find_duplicates(self, column: str) -> list[str]:
        """Return the columns that had the same name as `column` in the file."""
        name = strip_duplicate_suffix(column)
        return [
            candidate
            for candidate in self.X
            if strip_duplicate_suffix(candidate) == name
        ]

    def find_preceding_columns(self, columns: Iterable[str]) -> dict[str, list[str]]:
        """Map each duplicate name in `columns` to the name preceding each occurrence.

        Only these distinguish columns of one name. If they include the name itself, the
        columns are adjacent, as after a sort, which leaves them in any order.
        """
        predecessors: dict[str, list[str]] = {
            strip_duplicate_suffix(c): [] for c in columns
        }
        for previous_name, name in pairwise(
            ["", *map(strip_duplicate_suffix, self.X.columns)]
        ):
            if name in predecessors:
                predecessors[name].append(previous_name)
        return {
            name: preceding_names
            for name, preceding_names in predecessors.items()
            if len(preceding_names) > 1
        }

    def make_duplicate_error(self, gene: str, column: str, reason: str) -> InputError:
        """Return the error for a `gene` that matches several duplicates of `column`."""
        option_examples = [
            format_option("gene_columns", Assignments({gene: candidate}))
            for candidate in self.find_duplicates(column)[:6]
        ]
        return InputError(
            f"Panel gene {gene!r} matches several columns with a duplicate name: "
            f"{reason}. Select one (numbered in table order): "
            f"{' or '.join(option_examples)}."
        )

    def _resolve_file(
        self, address: str, columns_by_name: dict[str, list[str]], allow_absent: bool
    ) -> list[str]:
        """Return the keys of `columns_by_name` listed in the file at `address`."""
        self.files.append(address)
        file_genes = _choose_gene_list(_read_name_lists(address), columns_by_name)
        if (
            file_genes
            and file_genes[0] not in columns_by_name
            and _is_header(file_genes[0])
        ):
            file_genes = file_genes[1:]
        if not file_genes:
            raise InputError("expected at least 1 gene name in the file; got 0.")
        if not allow_absent:
            return _expand_patterns(file_genes, columns_by_name, "gene")
        matches = names.match_names(file_genes, columns_by_name)
        patterns = [name for name in file_genes if "*" in name and name not in matches]
        self.notes.append(
            f"Of the {len(file_genes):,} names in {Path(address).name}, "
            f"{len(matches):,} are genes of this table."
        )
        genes = [*matches.values(), *names.expand_patterns(patterns, columns_by_name)]
        # With no match at all, this raises and suggests close matches.
        return genes or _expand_patterns(
            file_genes[:MAX_NAME_COLUMNS], columns_by_name, "gene"
        )


class Assignments(dict[Any, Any]):
    """A dict that `format_option` formats as A=1,B=2 on the command line."""

    def __str__(self) -> str:
        return ",".join(f"{key}={value}" for key, value in self.items())


def stringify_columns(X: Any) -> pd.DataFrame:
    """Return `X` as a DataFrame with unique string column names."""
    table = pd.DataFrame(validation.to_pandas(X))
    columns = pd.Index([str(name) for name in table.columns], dtype=object)
    validation.check_unique_genes(columns)
    return table.set_axis(columns, axis=1)


def strip_duplicate_suffix(column: str) -> str:
    """Return `column` without its duplicate suffix: "TP53" for "TP53#2"."""
    return names.DUPLICATE_SUFFIX.sub("", column) if "#" in column else column


def to_string_list(genes: GeneList) -> list[str]:
    """Convert `genes` (None, a name, a path or an iterable) to a list of strings."""
    if genes is None:
        return []
    return [str(genes)] if isinstance(genes, str | Path) else list(map(str, genes))


def is_file(gene_spec: str) -> bool:
    with suppress(OSError, RuntimeError):  # A long list of genes is no valid path.
        return parse_address(gene_spec).path.is_file()
    return False


def expand_files(genes: list[str]) -> list[str]:
    """Return `genes`, plus all candidate gene names in the entries that are files."""
    name_lists = [
        name_list
        for file in filter(is_file, genes)
        for name_list in _read_name_lists(file)
    ]
    return list(chain(genes, *name_lists))


def _expand_patterns(
    patterns: list[str], available: Collection[str], item_type: str
) -> list[str]:
    # Matching all the plain names at once is far faster than one by one.
    matches = names.match_names([p for p in patterns if "*" not in p], available)
    return names.expand_patterns(
        [matches.get(p, p) for p in patterns], available, item_type
    )


def _choose_gene_list(
    name_lists: list[list[str]], columns_by_name: dict[str, list[str]]
) -> list[str]:
    """Return the list in `name_lists` with the most keys of `columns_by_name`.

    If one gene list is wrapped over several columns, return all its cells.
    """
    row_numbers = _find_row_numbers(name_lists)  # They would match Entrez identifiers.
    name_lists = [name_list for name_list in name_lists if name_list != row_numbers]
    gene_list = max(
        name_lists,
        key=lambda name_list: (
            len(names.match_names(name_list, columns_by_name)),
            len(name_list),
        ),
        default=[],
    )
    cells = sorted(
        c for c in {*chain(*name_lists)} - {*row_numbers} if not _is_header(c)
    )
    matches = names.match_names(cells, columns_by_name)
    matched_columns = {
        c
        for name in gene_list
        if name in matches
        for c in columns_by_name[matches[name]]
    }
    # A column of symbols beside one of probes duplicates the same genes.
    has_more = any(
        matched_columns.isdisjoint(columns_by_name[name]) for name in matches.values()
    )
    is_wrapped = has_more and len(matches) > MIN_GENE_FRACTION * len(cells)
    return cells if is_wrapped else gene_list


def _find_row_numbers(name_lists: list[list[str]]) -> list[str]:
    """Return the first of `name_lists` that is a sequential row index, or []."""
    for name_list in name_lists:
        is_sequential = any(
            map(header_patterns.is_sequential, (name_list, name_list[1:]))
        )
        n_long_lists = sum(
            len(other_list) > MIN_GENE_FRACTION * len(name_list)
            for other_list in name_lists
        )
        if len(name_list) > 2 and is_sequential and n_long_lists > 1:
            return name_list
    return []


def _is_header(name: str) -> bool:
    predicates = header_patterns.is_gene_header, header_patterns.is_symbol_header
    return any(predicate(name) for predicate in predicates)


def _read_name_lists(address: str) -> list[list[str]]:
    """Return each row or column of the file at `address` that may list gene names."""
    name_lists = list(_iter_axis_labels(address))
    if not name_lists:
        rows, _ = read_string_rows(address)
        name_lists = [*rows[:1], *map(list, zip_longest(*rows, fillvalue=""))]
    return [
        list(filter(None, dict.fromkeys(map(str.strip, name_list))))
        for name_list in name_lists
    ]


def _iter_axis_labels(address: str) -> Iterator[list[str]]:
    """Yield the axis labels and annotations of the matrix at `address`, if any."""
    try:
        table = read_table(address, ".")
    except ValueError:
        return
    numeric_names = [n for j, n in enumerate(table.header) if not table.is_text(j)]
    if len(numeric_names) < 2 or not table.n_rows:
        return
    yield numeric_names
    yield table.row_names or []
    for j in range(len(table.header)):
        if j < MAX_NAME_COLUMNS or (j in table.strings and table.is_text(j)):
            yield table.get_column(j)
    for metadata in table.row_metadata, table.column_metadata:
        yield from (list(map(str, column)) for _, column in metadata.items())
