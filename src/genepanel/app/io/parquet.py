"""Read Parquet files, with the index that pandas stores in them."""

from typing import IO

import numpy as np
import pyarrow as pa

from genepanel.app.io.source import Address, check_shape, report_decoding_errors
from genepanel.app.io.table import RawTable, convert_columns


def read_parquet(stream: IO[bytes], address: Address) -> RawTable:
    from pyarrow.parquet import ParquetFile  # slow to import

    address.check_part()
    with report_decoding_errors():
        file = ParquetFile(stream)
        check_shape(file.metadata.num_rows, file.metadata.num_columns)
        arrow_table = file.read(use_threads=False)
        arrow_table.validate(full=True)
        column_names = arrow_table.column_names
        index_levels = (arrow_table.schema.pandas_metadata or {}).get(
            "index_columns", []
        )
    # pandas stores its index last, under a generated name if it had none.
    column_order = sorted(
        range(len(column_names)), key=lambda j: column_names[j] not in index_levels
    )
    header = [
        "" if column_names[j].startswith("__index_level_") else column_names[j]
        for j in column_order
    ]
    columns = [_convert_to_numpy(arrow_table.column(j)) for j in column_order]
    for index_level in index_levels:  # Of a RangeIndex, it stores only the bounds.
        if isinstance(index_level, dict) and (
            index_level["name"] or index_level["start"]
        ):
            index = range(
                index_level["start"], index_level["stop"], index_level["step"]
            )
            if (
                len(index) == arrow_table.num_rows
            ):  # Another program may have dropped rows.
                header.insert(0, str(index_level["name"] or ""))
                columns.insert(0, np.array(index))
    return convert_columns(header, columns)


def _convert_to_numpy(column: pa.ChunkedArray) -> np.ndarray:
    # `to_numpy` would replace a missing category with the last category.
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if pa.types.is_nested(column.type):
        return np.full(len(column), f"<{column.type}>", object)
    values = column.to_numpy()
    if pa.types.is_integer(column.type) and (np.abs(values) >= 2**53).any():
        return column.cast(pa.string()).to_numpy()  # A float would round them.
    return values
