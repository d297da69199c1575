"""Read AnnData files.

`anndata.read_h5ad` loads every layer and all of ``uns``, and fails if any of them is
unreadable. Here anndata loads only the requested elements, after a check of their size.
"""

import math
import warnings
from typing import IO, Any

import numpy as np
import pandas as pd
import scipy

from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError, format_names
from genepanel.app.io import source
from genepanel.app.io.numerals import format_column
from genepanel.app.io.source import Address, report_decoding_errors
from genepanel.app.io.table import RawTable, make_metadata

FILTER_NAMES = {32001: "Blosc", 32004: "LZ4", 32015: "zstd", 32026: "Blosc2"}
MAX_STRING_BYTES = 2**30  # in one column of obs or var
REWRITE_HINT = "Write it again with anndata, with compression='gzip' or none."


def read_h5ad(stream: IO[bytes], address: Address) -> RawTable:
    """Read the matrix `address.part` (default X), with obs and var as metadata."""
    import h5py  # slow to import, as is anndata

    with (
        warnings.catch_warnings(action="ignore"),  # anndata warns about old files.
        report_decoding_errors(REWRITE_HINT),
        h5py.File(stream) as file,
    ):
        matrices = _find_matrices(file) if "obs" in file and "var" in file else {}
        if not matrices:
            raise InputError(
                "expected the AnnData keys X, obs and var; got "
                f"{format_names(file, 8) or 'none'}."
            )
        part_name = "X" if address.part is None else address.part
        if part_name not in matrices:
            part_name = part_name.removeprefix("layers/")
        Address(address.path, part_name).check_part(matrices)
        matrix, var_key = matrices[part_name]
        values = _read_values(matrix)
        obs, var = _read_frame(file, "obs"), _read_frame(file, var_key)
    if values.shape != (len(obs), len(var)):
        raise InputError(
            f"{part_name} must have shape (n_obs, n_vars) = {len(obs), len(var)}; got "
            f"{values.shape}."
        )
    note = f"Read {part_name}."
    if other_parts := [key for key in matrices if key != part_name]:
        note += (
            f" The file also holds {format_names(other_parts, 8)}, read as in "
            f"'{address.path.name}#{other_parts[0]}'."
        )
    row_metadata, column_metadata = (
        make_metadata((str(k).strip(), format_column(v)) for k, v in frame.items())
        for frame in (obs, var)
    )
    return RawTable(
        format_column(var.index),
        values,
        row_names=format_column(obs.index),
        genes_in="columns",
        row_metadata=row_metadata,
        column_metadata=column_metadata,
        notes=(note,),
    )


def _find_matrices(file: Any) -> dict[str, tuple[Any, str]]:
    """Map each part name in `file` to (HDF5 matrix node, var key), loading no data."""
    from anndata.experimental import read_dispatched

    def skip_matrix(read: Any, key: str, node: Any, iospec: Any) -> Any:
        return read(node) if key == "/layers" else node

    keys_by_part = {"X": ("X", "var"), "raw": ("raw/X", "raw/var")}
    if "raw.X" in file:  # before anndata 0.7
        keys_by_part["raw"] = "raw.X", "raw.var"
    node_by_part = {
        name: (file[x], var) for name, (x, var) in keys_by_part.items() if x in file
    }
    if "layers" in file:
        layers: Any = read_dispatched(file["layers"], skip_matrix)
        for name, node in layers.items():
            node_by_part[f"layers/{name}" if name in node_by_part else name] = (
                node,
                "var",
            )
    if "raw" in node_by_part:
        node_by_part["raw"] = node_by_part.pop(
            "raw"
        )  # The note's example is a layer, if any.
    return node_by_part


def _read_values(node: Any) -> Floats:
    attributes = node.attrs
    sparse_shape = attributes.get("shape", attributes.get("h5sparse_shape", ()))
    shape = [int(size) for size in getattr(node, "shape", sparse_shape)]
    if len(shape) != 2:
        raise NotImplementedError(f"{node.name} must be 2-D; got shape {shape}")
    source.check_shape(*shape)
    matrix = _read_element(node, max(math.prod(shape), *shape) + 1)
    if matrix.dtype.kind not in "biuf":
        raise NotImplementedError(f"{node.name} must be real; got {matrix.dtype}")
    if not scipy.sparse.issparse(matrix):
        return np.asarray(matrix, float)
    matrix.check_format(full_check=True)
    return matrix.astype(float).toarray()


def _read_frame(file: Any, key: str) -> pd.DataFrame:
    element = _read_element(file[key], source.MAX_AXIS_LENGTH)
    if isinstance(element, pd.DataFrame):
        return element
    # Before anndata 0.7, a frame is an array of records, with its categories in uns.
    frame = pd.DataFrame(element)
    for name in frame:
        if (node := file.get(f"uns/{name}_categories")) is not None:
            categories = np.atleast_1d(_read_element(node, source.MAX_AXIS_LENGTH))
            frame[name] = frame[name].map(dict(enumerate(categories)))
    return frame.set_index(file[key].attrs.get("_index", frame.columns[0]))


def _read_element(node: Any, max_size: int) -> Any:
    """Load the HDF5 `node`; raise InputError if an array exceeds `max_size` entries."""
    import anndata.io
    import h5py

    def check_array(_: str, array: Any) -> None:
        if not isinstance(array, h5py.Dataset):
            return
        n_entries = array.size or 0
        if n_entries > max_size or (
            array.dtype.itemsize > 8 and array.nbytes > MAX_STRING_BYTES
        ):
            raise InputError(
                f"{array.name} exceeds the limit of {max_size:,} entries or "
                f"{MAX_STRING_BYTES:,} string bytes; got {n_entries:,} entries."
            )
        for filter_id in array.filter_ids:
            if not h5py.h5z.filter_avail(filter_id):
                filter_name = FILTER_NAMES.get(filter_id, "unknown")
                raise NotImplementedError(
                    f"{filter_name} compression, HDF5 filter {filter_id}"
                )

    check_array("", node)
    if isinstance(node, h5py.Group):
        node.visititems(check_array)
    try:
        return anndata.io.read_elem(node)
    except Exception as error:
        if type(error).__name__ == "IORegistryError":  # anndata does not export it.
            raise NotImplementedError(error) from None
        raise
