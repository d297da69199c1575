"""Read matrices, data frames and Bioconductor containers from .rds and .rda files."""

import math
import re
from dataclasses import dataclass, replace
from typing import IO

import numpy as np
import pandas as pd
import scipy

from genepanel._utils.messages import InputError, format_names
from genepanel.app.io import source
from genepanel.app.io.names import match_names
from genepanel.app.io.numerals import format_column
from genepanel.app.io.r_serialised import (
    EXPORT_HINT,
    NULL,
    NUMERIC_TYPES,
    RValue,
    parse_r_file,
)
from genepanel.app.io.source import Address, report_decoding_errors
from genepanel.app.io.table import RawTable, convert_columns, make_metadata

MAX_BYTES = 2 * 2**30  # after decompression; parsing takes several times as much memory
MAX_DEPTH = 3  # of nested lists
DEFAULT_ASSAYS = "exprs", "counts"
# The Matrix package's other classes omit values, such as one triangle or the diagonal.
GENERAL_MATRICES = "dgeMatrix", "dgCMatrix", "dgRMatrix", "dgTMatrix"
# The members that hold the matrix and the sample table in edgeR's and limma's lists.
LIST_CLASSES = {
    "DGEList": ("counts", "samples"),
    "EList": ("E", "targets"),
    "EListRaw": ("E", "targets"),
}


@dataclass(frozen=True)
class FilePart:
    """A candidate table in an R file, with gene and sample metadata if `is_assay`."""

    value: RValue
    genes: RValue = NULL
    samples: RValue = NULL
    is_assay: bool = False
    # Set for a SummarizedExperiment, which ignores its matrix's dimnames.
    gene_names: RValue | None = None

    @property
    def size(self) -> int:
        if _is_frame(self.value):
            n_rows, columns = len(_get_index(self.value)), _get_columns(self.value)
            return sum(math.prod(column.shape or [n_rows]) for _, column in columns)
        shape = self.value.shape
        return math.prod(shape) if shape else max(self.value.count_numbers(), 1)


def read_r(stream: IO[bytes], address: Address) -> RawTable:
    """Read the matrix, data frame or assay `address.part`, or else the default part."""
    root_object = parse_r_file(source.read_bytes(stream, MAX_BYTES))
    parts = _find_parts(root_object, "", MAX_DEPTH, address.part is not None)
    if not parts:
        class_names = dict.fromkeys(
            v.class_name for _, v in root_object.items or [("", root_object)]
        )
        raise InputError(
            "expected a matrix, data frame, ExpressionSet or SummarizedExperiment; "
            f"got {format_names(class_names)}. {EXPORT_HINT}"
        )
    part_name = _choose_part(parts, address)
    file_part = parts[part_name]
    converter = _convert_frame if _is_frame(file_part.value) else _convert_matrix
    try:
        table = converter(file_part.value)
    except InputError as error:
        if other_parts := format_names(other for other in parts if other != part_name):
            hint = (
                f"Part {part_name!r} was read; FILE#PART selects one of {other_parts}."
            )
            raise InputError(f"{error} {hint}") from None
        raise
    if not file_part.is_assay:
        return _add_sample_sheet(table, parts, part_name)
    if _is_frame(file_part.value) and table.header[0] == "":
        table = table.set_index_column(0)
    return _add_container_metadata(table, file_part)


def _find_parts(
    value: RValue, name: str, depth: int, open_any_list: bool
) -> dict[str, FilePart]:
    """Return the candidate tables in `value`, keyed by R path (``list$member``).

    An object of an unsupported class is a candidate too, so that a smaller table beside
    it is not read instead.
    """
    prefix = f"{name}$" if name else ""
    assays = {prefix + key: assay for key, assay in _find_assays(value).items()}
    is_list = value.type in ("VEC", "LIST", "ENV") and not _is_frame(value)
    if is_list and (assays or open_any_list or set(value.classes) <= {"list", "AsIs"}):
        parts: dict[str, FilePart] = {}
        for key, member in _get_named_members(value).items() if depth else []:
            parts |= _find_parts(member, prefix + key, depth - 1, open_any_list)
        return parts | assays
    is_table = _is_frame(value) or _is_matrix(value)
    is_unsupported = is_list or value.type == "S4" or len(value.shape) > 2
    is_candidate = is_table or is_unsupported or (value.shape and not name)
    return assays or ({name or "data": FilePart(value)} if is_candidate else {})


def _get_named_members(container: RValue) -> dict[str, RValue]:
    """Return `container`'s members by name; blank or duplicate names get ``[[i]]``."""
    members: dict[str, RValue] = {}
    for index, (name, value) in enumerate(container.items, start=1):
        members[name if name and name not in members else f"{name}[[{index}]]"] = value
    return members


def _find_assays(container: RValue) -> dict[str, FilePart]:
    get_slot = container.get_attribute
    if member_names := LIST_CLASSES.get(container.class_name):
        matrix, samples, genes = map(container.get_member, [*member_names, "genes"])
        return (
            {member_names[0]: FilePart(matrix, genes, samples, True)} if matrix else {}
        )
    if get_slot("assayData"):  # an ExpressionSet
        matrices, gene_names = _get_named_members(get_slot("assayData")), None
        genes, samples = get_slot("featureData", "data"), get_slot("phenoData", "data")
    elif samples := get_slot("colData"):  # a SummarizedExperiment
        # Older versions keep the assays in an environment.
        assay_list = get_slot("assays", "data") or get_slot(
            "assays", ".xData"
        ).get_member(".->data")
        matrices = _get_named_members(assay_list.get_attribute("listData"))
        if not assay_list.get_attribute("listData", "names"):
            matrices = {f"assay{i}": m for i, m in enumerate(matrices.values(), 1)}
        genes = (get_slot("rowRanges") or container).get_attribute("elementMetadata")
        gene_names = (
            get_slot("NAMES")
            or get_slot("rowRanges", "ranges", "NAMES")
            or get_slot("rowRanges", "partitioning", "NAMES")
        )
    else:
        return {}
    return {
        k: FilePart(m, genes, samples, True, gene_names) for k, m in matrices.items()
    }


def _choose_part(parts: dict[str, FilePart], address: Address) -> str:
    if address.part in parts:
        return address.part
    # A shell would expand the $, so the name on either side of it is enough.
    if matches := {k: v for k, v in parts.items() if address.part in k.split("$")}:
        parts, address.part = matches, None
    address.check_part(parts)
    default_parts = [
        name
        for name, member in parts.items()
        if (key := name.split("$")[-1]) in DEFAULT_ASSAYS
        or (key == "E" and member.is_assay)
    ]
    if len(default_parts) == 1 and len(parts) > 1:
        note = f"Read {default_parts[0]!r}, of the parts of {address.path.name}."
        address.notes.append(note)
        return default_parts[0]
    return address.choose_part({name: member.size for name, member in parts.items()})


def _is_frame(value: RValue) -> bool:
    """Return whether `value` is a data frame, of base R or of Bioconductor."""
    return "data.frame" in value.classes or value.class_name in ("DFrame", "DataFrame")


def _is_matrix(value: RValue) -> bool:
    """Return whether `value` has two dimensions and stores numbers."""
    is_numeric = value.type in NUMERIC_TYPES or value.class_name in GENERAL_MATRICES
    return is_numeric and len(value.shape) == 2


def _get_columns(frame: RValue) -> list[tuple[str, RValue]]:
    return (frame.get_attribute("listData") or frame).items


def _get_index(frame: RValue) -> pd.Index:
    """Return the row names of `frame`, or 1-based row numbers if it has none."""
    names = frame.get_attribute("row.names") or frame.get_attribute("rownames")
    cells = (names or frame.get_attribute("nrows")).to_array()
    if cells is None:
        return pd.RangeIndex(0)
    if cells.dtype == object:
        return pd.Index(cells, dtype=object)
    if names and not np.isnan(cells).any():
        return pd.Index(cells.astype(int))
    n_rows = abs(np.nansum(cells))  # R stores 1:n as c(NA, -n).
    source.check_shape(n_rows, 1)
    return pd.RangeIndex(1, int(n_rows) + 1)


def _convert_frame(frame: RValue) -> RawTable:
    """Convert the R data frame `frame` to a table. Unsupported columns become text."""
    index, r_columns = _get_index(frame), _get_columns(frame)
    column_counts = [_count_columns(column) for _, column in r_columns]
    source.check_shape(len(index), sum(column_counts))
    header, columns, skip_notes = [], [], {}
    for j, (name, column) in enumerate(r_columns):
        values = _convert_column(column, len(index))
        if (
            values is None
            and _is_matrix(column)
            and column_counts[j] > sum(column_counts) / 2
        ):
            matrix = _convert_matrix(column)  # as in data.frame(y, X = I(matrix))
            if matrix.n_rows == len(index):
                header += [h or f"{name}.{k}" for k, h in enumerate(matrix.header, 1)]
                columns += list(matrix.values.T)
                if matrix.row_names and isinstance(index, pd.RangeIndex):
                    index = pd.Index(matrix.row_names, dtype=object)
                continue
        if values is None:
            skip_notes[j] = f"{name} <{column.class_name}>"
            values = np.full(len(index), f"<{column.class_name}>", object)
        header.append(name)
        columns.append(values)
    n_numeric = sum(values.dtype != object for values in columns)
    names_text = format_names(skip_notes.values(), 5)
    message = f"columns of an unsupported R class: {names_text}."
    if sum(column_counts[j] for j in skip_notes) > max(n_numeric, 1):
        raise InputError(
            f"expected numeric columns in the data frame; got {message} {EXPORT_HINT}"
        )
    if list(index) != list(range(1, len(index) + 1)):
        header, columns = ["", *header], [index.to_numpy(object), *columns]
    table = convert_columns(header, columns)
    return table.with_notes(f"Skipped the {message}") if skip_notes else table


def _convert_column(column: RValue, n_rows: int) -> np.ndarray | None:
    values = column.to_array()
    return values if values is not None and len(values) == n_rows else None


def _count_columns(column: RValue) -> int:
    if len(column.shape) == 2:
        return column.shape[1]
    return len(_get_columns(column)) if _is_frame(column) else 1


def _convert_matrix(matrix: RValue) -> RawTable:
    """Convert the R `matrix` to a table; raise InputError unless it is numeric."""
    vector = matrix.get_attribute("x") if matrix.type == "S4" else matrix
    elements = vector.to_array() if _is_matrix(matrix) else None
    is_integer64 = "integer64" in matrix.classes
    if elements is None or (elements.dtype == object and not is_integer64):
        raise InputError(
            "expected a numeric matrix; got unsupported R class "
            f"{matrix.class_name!r}. {EXPORT_HINT}"
        )
    with report_decoding_errors():
        source.check_shape(*matrix.shape)
        values = _make_dense_array(matrix, elements)
    dimnames = matrix.get_attribute("dimnames") or matrix.get_attribute("Dimnames")
    row_names, header = (
        [name.strip() for name in names.to_strings() or []]
        for _, names in [*dimnames.items, ("", NULL), ("", NULL)][:2]
    )
    header = header or [""] * values.shape[1]
    if (lengths := (len(row_names or values), len(header))) != values.shape:
        raise InputError(f"dimnames must have lengths {values.shape}; got {lengths}.")
    return RawTable(header, values, row_names=row_names or None)


def _make_dense_array(matrix: RValue, elements: np.ndarray) -> np.ndarray:
    i, j, p = (matrix.get_attribute(name).node for name in "ijp")
    if matrix.type != "S4" or (i is None and j is None):
        return elements.astype(float).reshape(matrix.shape, order="F")
    sparse = scipy.sparse
    if p is None:
        return sparse.coo_array((elements, (i.value, j.value)), matrix.shape).toarray()
    sparse_class, indices = (
        (sparse.csr_array, j) if i is None else (sparse.csc_array, i)
    )
    sparse_matrix = sparse_class((elements, indices.value, p.value), matrix.shape)
    sparse_matrix.check_format(full_check=True)
    return sparse_matrix.toarray()


def _convert_metadata(frame: RValue, n_rows: int) -> pd.DataFrame:
    """Convert `frame` to a DataFrame of strings; empty unless it has `n_rows` rows."""
    if not _is_frame(frame) or len(index := _get_index(frame)) != n_rows:
        return pd.DataFrame(index=range(n_rows))
    columns = []
    for name, column in _get_columns(frame):
        values = _convert_column(column, n_rows)
        placeholder = [f"<{column.class_name}>"] * n_rows
        columns.append((name, format_column(placeholder if values is None else values)))
    return make_metadata(columns).reindex(range(n_rows)).set_axis(index)


def _get_row_names(metadata: pd.DataFrame) -> list[str] | None:
    return None if metadata.index.dtype.kind in "iu" else format_column(metadata.index)


def _match_rows(names: list[str] | None, metadata: pd.DataFrame) -> list[int] | None:
    """Return the `metadata` row index of each of `names`; None if any is unmatched."""
    if not names:
        return None
    index, columns = format_column(metadata.index), metadata.to_numpy().T.tolist()
    # An integer index may be mere row numbers, so it comes last.
    for keys in [index, *columns] if _get_row_names(metadata) else [*columns, index]:
        row_by_key = {key: row for row, key in enumerate(keys)}
        if len(row_by_key) == len(keys):
            matches = match_names(
                names, keys, allow_partial=not "".join(keys).isdecimal()
            )
            if len(set(matches.values())) == len(names):
                return [row_by_key[matches[name]] for name in names]
    return None


def _add_container_metadata(table: RawTable, assay: FilePart) -> RawTable:
    genes = _convert_metadata(assay.genes, table.n_rows)
    samples = _convert_metadata(assay.samples, len(table.header))
    gene_names, sample_names = _get_row_names(genes), _get_row_names(samples)
    if assay.gene_names is None:  # R lets pData be replaced by one in another order.
        gene_names = table.row_names or gene_names
        if row_indices := _match_rows(table.row_names, genes):
            genes = genes.iloc[row_indices]
        if row_indices := _match_rows(table.header, samples):
            sample_names, samples = None, samples.iloc[row_indices]
    elif len(names := assay.gene_names.to_strings() or []) == table.n_rows:
        gene_names = format_column(names)
    return replace(
        table,
        header=sample_names or table.header,
        row_names=gene_names or table.row_names,
        genes_in="rows",
        row_metadata=genes.reset_index(drop=True),
        column_metadata=samples.reset_index(drop=True),
    )


def _has_identifiers(frame: RValue) -> bool:
    """Return whether `frame` has unique row IDs other than a sequential numbering."""
    index = _get_index(frame)
    row_numbers = [str(row + 1) for row in range(len(index))]
    columns = [_convert_column(column, len(index)) for _, column in _get_columns(frame)]
    return any(
        cells.dtype == object
        and len(set(names := format_column(cells))) == len(index)
        and [re.sub(r"^\D*0*", "", name) for name in names] != row_numbers
        for cells in [index, *columns]
        if cells is not None
    )


def _add_sample_sheet(
    table: RawTable, parts: dict[str, FilePart], part: str
) -> RawTable:
    """Return `table` with sample metadata from a sibling data frame of `part`."""
    has_header = any(table.header)  # Then a column with no name has the row names.
    numeric_columns = [
        j
        for j, name in enumerate(table.header)
        if not table.is_text(j) and (name or not has_header)
    ]
    sibling_names = [
        name
        for name, member in parts.items()
        if name != part
        and name.rpartition("$")[0] == part.rpartition("$")[0]
        and _is_frame(member.value)
        and len(_get_index(member.value)) == len(numeric_columns) != table.n_rows
    ]
    if len(sibling_names) != 1:
        return table
    name, frame = sibling_names[0], parts[sibling_names[0]].value
    sheet = _convert_metadata(frame, len(numeric_columns))
    if row_indices := _match_rows([table.header[j] for j in numeric_columns], sheet):
        sheet, join_method = sheet.iloc[row_indices], "by name"
    elif has_header and _has_identifiers(frame):
        return table.with_notes(
            f"{name!r} is not used, as it does not name all the matrix's columns."
        )
    else:
        join_method = "by position, as one side has no names"
    sheet = sheet.set_axis(numeric_columns).reindex(
        range(len(table.header)), fill_value=""
    )
    note = f"The rows of {name!r} are matched to the matrix's columns {join_method}."
    return replace(table, column_metadata=sheet).with_notes(note)
