"""The `Dataset` type, and its construction from a `RawTable`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from genepanel._utils.messages import InputError, format_names, format_option
from genepanel._utils.validation import to_pandas
from genepanel.app.io.numerals import format_cell
from genepanel.app.io.table import RawTable, find_duplicates, make_names_unique

# The dates to which a spreadsheet converts symbols such as MARCH1 and SEPT2.
DATE_PATTERN = re.compile(
    r"(?i)\d\d?[-. ](mar|sep|oct|dec|feb|nov|apr)\w?(-\d+)?|(mar|sep|oct|dec)-\d\d|"
    r"\d{4}-\d\d-\d\d.*|\d\d?[/.]\d\d?[/.]\d{2,4}"
)


@dataclass(frozen=True, eq=False, repr=False)
class Dataset:
    """A cohort's expression matrix, with its class labels and sample metadata.

    Attributes
    ----------
    X : DataFrame of shape (n_samples, n_genes)
        Values as in the file; a missing one is NaN. Samples without names are numbered.
    y : Series of shape (n_samples,) or None
        Class labels, as text.
    groups : Series or None
        The patient of each sample, where known. No split separates a group.
    about : DataFrame
        The other metadata of each sample, as strings.
    symbols : Series or None
        Each gene's symbol or description, where known.
    notes : list of str
        What was inferred, excluded or detected while reading.
    sources : dict
        The SHA-256 hash of each file read, by name.
    find_groups : bool
        Whether to detect related samples. False if read with ``groups="none"``.
    included : tuple of str
        The columns declared to be genes, as with `include`. They are never excluded.
    batches : Series or None
        The batch of each sample, where known. A signal must hold within batches.
    find_batches : bool
        Whether to detect batch and depth effects. False if read with ``batch="none"``.
    benchmark : str or None
        Its key, if it is one of the benchmarks.
    left_out : dict
        The number of samples with each label that `classes` did not keep.
    ignored : tuple of str
        The columns of `about` or `X` that `select` treats as neither batches nor genes.
    isolated : tuple of str
        The columns of `X` that stood among the metadata in the file, apart from the
        other genes. `select` asks before one enters a panel.
    undetermined_word : str or None
        A string such as "Undetermined" that was read as NaN. Only Ct values have one.
    """

    X: pd.DataFrame
    y: pd.Series = None
    groups: pd.Series = None
    about: pd.DataFrame = field(default_factory=pd.DataFrame)
    symbols: pd.Series = None
    notes: list[str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    find_groups: bool = True
    included: tuple[str, ...] = ()
    batches: pd.Series = None
    find_batches: bool = True
    benchmark: str | None = None
    left_out: dict[str, int] = field(default_factory=dict)
    ignored: tuple[str, ...] = ()
    isolated: tuple[str, ...] = ()
    undetermined_word: str | None = None

    def __post_init__(self) -> None:
        if not isinstance(X := to_pandas(self.X, samples_of=self.y), pd.DataFrame):
            X = pd.DataFrame(X, self.y.index if isinstance(self.y, pd.Series) else None)
        object.__setattr__(self, "X", X)
        for name in "y", "groups", "batches":
            values = to_pandas(getattr(self, name), samples_of=self.X)
            if isinstance(values, str):
                raise InputError(
                    f"{name} must have one entry per sample; got {values!r}."
                )
            if isinstance(values, pd.DataFrame):
                values = values.squeeze(axis=1)
            elif not (values is None or isinstance(values, pd.Series)):
                values = pd.Series(values, self.X.index)
            object.__setattr__(self, name, values)
        if self.symbols is not None:
            object.__setattr__(self, "symbols", _align_symbols(self.symbols, X.columns))

    @property
    def classes(self) -> dict[str, int] | None:
        """The number of samples in each class."""
        return None if self.y is None else self.y.value_counts().sort_index().to_dict()

    @property
    def has_names(self) -> bool:
        return not pd.api.types.is_integer_dtype(self.X.index)

    def check_undetermined(self, are_ct: bool) -> None:
        """Raise InputError if `undetermined_word` is set and `are_ct` is False."""
        if self.undetermined_word and not are_ct:
            raise InputError(
                f"X must be numeric; got {self.undetermined_word!r}, which is valid "
                f"only for Ct values. Pass {format_option('values', 'ct')}; or replace "
                "it with the detection limit, or with NA if the value is missing."
            )

    def with_notes(self, *notes: str) -> Dataset:
        """Return a copy with `notes` appended."""
        return replace(self, notes=[*self.notes, *notes])

    def move_genes_to_metadata(self, names: Sequence[str]) -> Dataset:
        """Return a copy with the columns `names` moved from `X` to `about`."""
        metadata = self.about.reindex(self.X.index)
        new_columns = [name for name in names if name not in metadata]
        metadata[new_columns] = self.X[new_columns].map(format_cell).astype(object)
        return replace(self, X=self.X.drop(columns=list(names)), about=metadata)

    def __repr__(self) -> str:
        n_samples, n_genes = self.X.shape
        return f"Dataset({n_samples} samples, {n_genes} genes, {self.classes})"


def _align_symbols(symbols: Any, genes: pd.Index) -> pd.Series:
    """Reindex `symbols` to `genes`, with "" for a gene that has no symbol."""
    if not isinstance(symbols, pd.Series | Mapping):
        symbols = pd.Series(list(symbols), genes)
    symbols = pd.Series(symbols, dtype=object)
    if not symbols.index.equals(genes):
        symbols = symbols.rename(str)
        symbols = symbols[~symbols.index.duplicated()].reindex(genes.map(str))
    return symbols.set_axis(genes).fillna("").astype(str).astype(object)


def make_dataset(table: RawTable) -> Dataset:
    """Convert the samples-by-genes `table` to an unlabelled `Dataset`, with notes."""
    values, notes = table.values, list(table.notes)
    samples = _make_sample_index(table)
    genes = [gene or "unnamed" for gene in table.header]
    if duplicates := find_duplicates(genes):
        notes.append(
            f"Gene names that repeat ({len(duplicates):,}, such as "
            f"{format_names(duplicates)}) are kept apart, as NAME, NAME#2 and so on."
        )
    if date_like_genes := [gene for gene in genes if DATE_PATTERN.fullmatch(gene)]:
        notes.append(
            "Some gene names look like a spreadsheet's dates "
            f"({format_names(date_like_genes)}). They are unchanged, since the symbol "
            "cannot be told from them."
        )
    if n_missing := values.size - np.count_nonzero(np.isfinite(values)):
        if np.isinf(values).any():
            row, column = np.argwhere(np.isinf(values))[0]
            raise InputError(
                f"values must be finite; gene {genes[column]!r} is infinite in sample "
                f"{samples[row]}. Replace the value with a finite number or NA."
            )
        notes.append(f"Missing values: {n_missing:,}.")
    if n_missing == values.size:
        raise InputError(
            "expected numeric cells; got no expression values in a table of shape "
            f"{values.shape}."
        )
    columns = pd.Index(make_names_unique(genes), dtype=object)
    X = pd.DataFrame(values, samples, columns, copy=False)
    metadata = table.row_metadata.reindex(range(len(X))).set_axis(samples)
    return Dataset(
        X, about=metadata, notes=notes, undetermined_word=table.undetermined_word
    )


def _make_sample_index(table: RawTable) -> pd.Index:
    names = table.row_names
    if names is None:
        return pd.RangeIndex(1, table.n_rows + 1)
    if "" in names:
        raise InputError(f"expected a name for sample {names.index('') + 1}; got ''.")
    if duplicates := find_duplicates(names):
        raise InputError(
            f"sample names must be unique; got duplicates {format_names(duplicates)}. "
            "Rename or drop the duplicates."
        )
    return pd.Index(names, dtype=object)
