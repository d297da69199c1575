"""Read an expression table, a sample sheet and a gene annotation into a `Dataset`."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from genepanel._utils import paths, validation
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import names
from genepanel.app.io.formats import read_string_rows, read_table
from genepanel.app.io.numerals import parse_numeric_column
from genepanel.app.io.source import add_filename_to_errors, parse_address
from genepanel.app.reading import labels as labelling, layout
from genepanel.app.reading.gene_index import (
    GeneIndex,
    GeneList,
    expand_files,
    strip_duplicate_suffix,
    to_string_list,
)
from genepanel.app.reading.header_patterns import is_symbol_header
from genepanel.app.reading.orientation import ReadOptions
from genepanel.app.reading.sample_sheet import SampleSheet, join_sheet, read_sheet
from genepanel.datasets.benchmarks import (
    BENCHMARKS,
    get_benchmark_path,
    read_benchmark_table,
)
from genepanel.datasets.dataset import Dataset


def read(
    path: str | Path,
    labels: str | Path | None = None,
    target: str | None = None,
    groups: str | None = None,
    *,
    group_pattern: str | None = None,
    batch: str | None = None,
    classes: Sequence[str] = (),
    annotation: str | Path | None = None,
    ignore: Collection[str] = (),
    include: GeneList = (),
    genes_in: str | None = None,
    decimal: str | None = None,
    expected_genes: Collection[str] = (),
    some_labels: bool = False,
) -> Dataset:
    """Read the expression table at `path`, with its labels. See the formats page.

    Parameters
    ----------
    path : path, or a benchmark's key
        ``FILE#PART`` picks a workbook's sheet, a zip's member, an AnnData layer, or an
        object in an R or MATLAB file.
    labels : path, optional
        A sample sheet, a CLS file or a GEO series matrix.
    target : str, optional
        The column of classes, in either file. Needed if several could be.
    groups : str, optional
        The column of patients; "sample" is the samples' own names. A column with a name
        such as "patient" is used by default, and `select` finds others; "none" prevents
        both.
    group_pattern : str, optional
        A regular expression whose first capture group extracts the group from it.
    batch : str, optional
        The column of batches, within which a signal must hold. `select` finds others
        by itself, and differences in depth; "none" prevents that.
    classes : sequence of str
        Keep only the samples of these classes.
    annotation : path, optional
        A table or ``.chip`` file with the genes' symbols.
    ignore : collection of str
        Columns or rows of the table, or columns of the sample sheet, to leave out:
        names, or shell patterns. `select` does not take such metadata for a batch.
    include : collection of str, or path
        Columns that are genes, whatever their names and values suggest: names, shell
        patterns or a file. To force them into the panel as well, name them in `select`.
    genes_in : "rows" or "columns", optional
        Required only if it cannot be inferred from the files.
    decimal : "." or ",", optional
        Likewise.
    expected_genes : collection of str
        Genes required for a prediction. They determine the orientation and are never
        set aside. Labels and groups are then read only if requested.
    some_labels : bool
        Keep the samples that have no label, with NaN in `y`, for `Panel.adapt`.

    Returns
    -------
    Dataset
        Its `notes` say what was decided. Its `y` is None if the table has no labels, or
        has several columns that could be and no `target` was named.

    Examples
    --------
    >>> read("srbct", classes=["1", "4"])
    Dataset(54 samples, 2308 genes, {'1': 29, '4': 25})
    """
    validation.check_choice("genes_in", genes_in or "rows", ["rows", "columns"])
    validation.check_choice("decimal", decimal or ".", [".", ","])
    if group_pattern is not None and groups in (None, "none"):
        raise InputError(
            f"{format_option('group_pattern', group_pattern)} requires "
            f"{format_option('groups')} to be a column name; got {groups!r}."
        )
    classes, ignore, include = map(to_string_list, (classes, ignore, include))
    is_benchmark = str(path) in BENCHMARKS and not Path(path).is_file()

    with add_filename_to_errors(str(labels)):
        sheet = SampleSheet() if labels is None else read_sheet(labels)
    # If the sheet has the requested column KRAS, the table's KRAS is a gene.
    column_names = [name for name in (target, groups, batch) if name and name != "none"]
    column_keys = {name.strip().casefold() for name in column_names}
    column_keys -= {name.casefold() for name in sheet.rows}
    included_genes = expand_files(include)
    options = ReadOptions(
        genes_in, column_keys, ignore, included_genes, {*expected_genes}, sheet
    )

    with add_filename_to_errors(path):
        if not is_benchmark:
            table = read_table(path, decimal)
        elif decimal == ",":
            option = format_option("decimal", decimal)
            raise InputError(f"{option} cannot apply to a benchmark.")
        else:
            table = read_benchmark_table(get_benchmark_path(str(path)))
        table, outer_names = layout.extract_expression_table(table, options)
    sheet_columns = None
    if labels is not None:
        with add_filename_to_errors(labels):
            keep_unlisted = bool(classes) or some_labels
            table, sheet_columns = join_sheet(table, sheet, keep_unlisted)
    with add_filename_to_errors(path):
        data = replace(
            layout.build_dataset(table, options), isolated=tuple(outer_names)
        )
    if is_benchmark:  # `load` numbers the samples from 0.
        X, metadata = data.X.reset_index(drop=True), data.about.reset_index(drop=True)
        data = replace(data, X=X, about=metadata, benchmark=str(path))

    is_training = not expected_genes  # A cohort to predict needs no labels or groups.
    needs_labels = labels is not None or bool(classes)
    ignore_list = names.expand_patterns(ignore, data.about.columns)
    if target is None and (is_training or needs_labels):
        target = labelling.infer_target(
            data, sheet_columns, [groups, batch, *ignore_list]
        )
    if target is not None:
        data = labelling.set_labels(data, target, classes, allow_missing=some_labels)
        if classes or not some_labels:
            data = labelling.drop_label_columns(data, [*expected_genes, *data.included])
        data = _record_ignored(data, ignore_list, sheet_columns or ())
    elif needs_labels:
        raise InputError(labelling.describe_target_candidates(data, sheet_columns))

    data = replace(data, find_groups=groups != "none", find_batches=batch != "none")
    if groups is None and is_training:
        data = labelling.infer_patient_groups(data)
        labelling.check_merged_cells(data)
    elif groups is not None and data.find_groups:
        data = labelling.set_groups(data, groups, group_pattern)
    if batch is not None and data.find_batches:
        data = replace(data, batches=labelling.read_batches(data, batch))

    if annotation is not None:
        data, _ = add_symbols(data, annotation)
    if include and is_training:  # A panel also finds its reference genes by symbol.
        _check_included(data, include)
    source_files = [None if is_benchmark else path, labels, annotation]
    return replace(data, sources=hash_files(source_files))


def _record_ignored(
    data: Dataset, ignore_list: Sequence[str], sheet_columns: Collection[str]
) -> Dataset:
    """Set `data.ignored` to the columns in `ignore_list` exempt from batch tests.

    A numeric column of the table is ignored to keep it out of the genes, so it is still
    tested, unless it separates the classes and the test could only fail.
    """

    def is_tested(name: str) -> bool:
        values = labelling.drop_missing(data.about[name].astype(str))
        if (
            name in sheet_columns
            or not np.isfinite(parse_numeric_column([*values])).all()
        ):
            return False
        majority_sizes = pd.crosstab(values, data.y).max(axis=1)
        return values.is_unique or len(values) - majority_sizes.sum() > 1

    if not (exempt_names := tuple(name for name in ignore_list if not is_tested(name))):
        return data
    note = f"Ignored, in the search for batches too: {format_names(exempt_names, 12)}."
    return replace(data, ignored=exempt_names).with_notes(note)


def _check_included(data: Dataset, include: GeneList) -> None:
    """Raise if an entry of `include` matches neither a gene nor a metadata column."""
    columns = data.X.columns.union(data.about.columns)
    X = pd.DataFrame(np.empty((0, len(columns))), columns=columns)
    GeneIndex(X, data.symbols).resolve_all(include)


def add_symbols(
    data: Dataset, address: str | Path, panel_genes: Sequence[str] = ()
) -> tuple[Dataset, pd.Series | None]:
    """Return `data` with the symbols at `address`, and the symbols of `panel_genes`.

    The file must annotate the genes of `data`, the `panel_genes`, or both.
    """
    with add_filename_to_errors(address):
        rows, notes = read_string_rows(address)
        table = pd.DataFrame(rows)  # Two columns need no header.
        symbols = _match_symbols(table, data.X.columns)
        panel_symbols = _match_symbols(table, panel_genes) if panel_genes else None
        if symbols is None and panel_symbols is None:
            raise InputError(
                "expected a column of the table's genes, such as "
                f"{format_names(data.X.columns)}, and a column 'Gene Symbol'; got "
                f"{format_names(rows[0], 8)}."
            )
    if symbols is not None:
        note = f"{(symbols != '').sum():,} of the {len(symbols):,} genes have a symbol."
        data = replace(data, symbols=symbols).with_notes(*notes, note)
    return data, panel_symbols


def _match_symbols(table: pd.DataFrame, columns: Sequence[str]) -> pd.Series | None:
    """Return the symbol in `table` of each of `columns`; None if no gene matches."""
    genes = pd.Series(columns, columns).map(strip_duplicate_suffix)
    id_column = max(table, key=lambda j: genes.isin(table[j]).sum())
    if not genes.isin(table[id_column]).any():
        id_column = max(
            table, key=lambda j: len(names.match_names(genes[:200], table[j]))
        )
    matches = names.match_names(genes, table[id_column])
    other_columns = [j for j in table if j != id_column]
    symbol_columns = [
        j
        for j in other_columns
        if len(other_columns) == 1 or is_symbol_header(table[j][0])
    ]
    if not (matches and symbol_columns):
        return None
    symbols_by_gene = defaultdict(list)
    for gene, symbol in (
        table[[id_column, symbol_columns[0]]].drop_duplicates().to_numpy()
    ):
        if symbol not in ("", "---", "NA"):
            symbols_by_gene[gene].append(symbol)
    return genes.map(lambda gene: " / ".join(symbols_by_gene[matches.get(gene, "")]))


def hash_files(
    addresses: Sequence[str | Path | None], known_hashes: dict[str, str] | None = None
) -> dict[str, str]:
    """Return `known_hashes` plus the SHA-256 hashes of `addresses`, by file name.

    If two different files have one name, the second key includes its directory.
    """
    hashes = dict(known_hashes or {})
    files = (parse_address(a).path for a in addresses if a is not None)
    for file in dict.fromkeys(files):
        digest = paths.hash_file(file)
        has_collision = hashes.get(file.name, digest) != digest
        hashes[str(Path(*file.parts[-2:])) if has_collision else file.name] = digest
    return hashes
