"""Resolve `include`, `exclude` and `candidates` to a selector's parameters."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any, Self

import pandas as pd

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel._utils.validation import hash_values
from genepanel.app.reading.gene_index import GeneIndex, GeneList, to_string_list
from genepanel.app.reading.header_patterns import is_control
from genepanel.app.reading.read import hash_files
from genepanel.datasets import Dataset


@dataclass(frozen=True)
class GeneConstraints:
    """The forced, excluded and candidate column names of a panel selection."""

    forced: tuple[str, ...] = ()
    excluded: frozenset[str] = frozenset()
    candidates: frozenset[str] | None = None
    allowed: tuple[str, ...] | None = None  # set by `resolve`; None allows all

    def exclude_genes(self, genes: Iterable[str]) -> Self:
        """Return a copy with `genes` added to `excluded`."""
        return replace(self, excluded=self.excluded | {*genes})

    def resolve(self, genes: Iterable[str]) -> Self:
        """Return a copy with `allowed` computed for the column names `genes`."""
        if self.candidates is None and not self.excluded:
            return self
        candidate_genes = (
            set(genes) if self.candidates is None else self.candidates & {*genes}
        )
        allowed_genes = (candidate_genes - self.excluded) | set(self.forced)
        if not allowed_genes:
            raise InputError(
                f"{format_option('exclude')} and {format_option('candidates')} must "
                "allow at least 1 gene; got 0."
            )
        return replace(self, allowed=tuple(sorted(allowed_genes)))

    def to_params(self) -> dict[str, Any]:
        """Return `forced` and `allowed` as the parameters of a `PanelEstimator`."""
        # `clone` copies an Index at once, and a tuple item by item.
        candidates = self.allowed and pd.Index(self.allowed, dtype=object)
        return {"include": self.forced, "candidates": candidates}


def choose_genes(
    data: Dataset,
    include: GeneList,
    exclude: GeneList,
    candidates: GeneList,
    are_ct: bool = False,
) -> tuple[Dataset, GeneConstraints]:
    """Resolve `include`, `exclude` and `candidates`; return `data` and constraints."""
    include, exclude = to_string_list(include), to_string_list(exclude)
    if not include and not exclude and candidates is None:
        return _exclude_controls(data, GeneConstraints())
    data = replace(data, X=data.X.rename(columns=str))

    gene_index = GeneIndex(data.X, data.symbols, are_ct)
    excluded_columns = gene_index.resolve_all(exclude, split_symbols=True)
    exclusions = frozenset(chain(*excluded_columns.values()))
    forced_genes = _choose_forced_columns(gene_index, include, exclusions)
    notes = []
    if forced_genes:
        names_text = format_names(forced_genes, 12)
        notes.append(f"Forced into the panel, in every fold too: {names_text}.")
    if exclusions:
        notes.append(f"Kept out of the panel: {format_names(sorted(exclusions), 12)}.")
    candidate_genes = None
    if candidates is not None:
        candidate_columns = gene_index.resolve_all(candidates, allow_absent=True)
        candidate_genes = frozenset(chain(*candidate_columns.values()))
        candidate_count = len(candidate_genes - exclusions)
        notes.append(
            f"Candidates for the panel: {candidate_count:,} of the table's genes."
        )

    candidate_names = {
        name for entry in to_string_list(candidates) for name in entry.split(",")
    }
    known_genes = tuple(
        dict.fromkeys([*data.included, *forced_genes, *candidate_names])
    )
    source_hashes = hash_files(gene_index.files, data.sources)
    data = replace(data, sources=source_hashes, included=known_genes)
    constraints = GeneConstraints(forced_genes, exclusions, candidate_genes)
    return _exclude_controls(data.with_notes(*gene_index.notes, *notes), constraints)


def _exclude_controls(
    data: Dataset, constraints: GeneConstraints
) -> tuple[Dataset, GeneConstraints]:
    """Return `data` and `constraints`, with spike-ins and control probes excluded."""
    control_probes = [
        name
        for name in data.X.columns.tolist()
        if isinstance(name, str) and is_control(name)
        if name not in data.included and name not in constraints.excluded
    ]
    if not control_probes:
        return data, constraints
    note = (
        "Kept out of the panel, as spike-ins or control probes: "
        f"{format_names(control_probes)}. To allow one, name it with "
        f"{format_option('keep_gene')}."
    )
    return data.with_notes(note), constraints.exclude_genes(control_probes)


def find_duplicate_genes(X: pd.DataFrame, preferred: Sequence[str]) -> list[str]:
    """Return the names of the duplicate columns of `X`.

    Each set retains its `preferred` columns, or else the first by name.

    >>> find_duplicate_genes(pd.DataFrame({"B": [1, 2], "A": [1, 2], "C": [1, 3]}), [])
    ['B']
    """
    genes = sorted(X.columns, key=lambda gene: (gene not in preferred, gene))
    columns = X[genes].to_numpy(float).T
    column_hashes = pd.Series([hash_values(column) for column in columns], genes)
    return [
        gene
        for gene in column_hashes.index[column_hashes.duplicated()]
        if gene not in preferred
    ]


def _choose_forced_columns(
    index: GeneIndex, include: GeneList, excluded: frozenset[str]
) -> tuple[str, ...]:
    """Return the column, or most highly expressed probe, of each gene in `include`."""
    genes = []
    for name, columns in index.resolve_all(include).items():
        probes = [column for column in columns if column not in excluded]
        if not probes:
            raise InputError(
                f"{format_option('include')} and {format_option('exclude')} must be "
                f"disjoint; got {name!r} in both."
            )
        genes.append(name if name in probes else index.sort_by_expression(probes)[0])
    return tuple(dict.fromkeys(genes))
