"""`RawTable.undetermined_word` records strings such as "Undetermined" among values."""

import numpy as np
import pytest
import writers

from genepanel.app.io.formats import read_table
from genepanel.app.reading.layout import extract_expression_table
from genepanel.app.reading.orientation import ReadOptions

X, Y = writers.make_cohort()


@pytest.mark.parametrize("file_format", [f for f in writers.WRITERS if f != "AnnData"])
def test_read_undetermined_string_in_values_sets_undetermined_word(
    tmp_path, file_format
):
    cells = X.round().astype(int).astype(str).astype(object)
    cells.iloc[2, 3] = "No Ct"
    writers.WRITERS[file_format](cells, tmp_path / "table")
    table, _ = extract_expression_table(
        read_table(tmp_path / "table"), ReadOptions(expected_genes=set(X))
    )
    assert table.undetermined_word == "No Ct"
    assert np.argwhere(np.isnan(table.values)).tolist() == [[2, 3]]
    assert table.drop_rows([0]).drop_columns([0]).get_cell(1, 2) == "No Ct"
    assert table.drop_rows([2]).undetermined_word is None


@pytest.mark.parametrize("transform", [lambda frame: frame, writers.transpose_cohort])
def test_read_undetermined_string_in_metadata_leaves_undetermined_word_unset(
    tmp_path, transform
):
    labels = Y.replace("normal", "Undetermined")
    transform(X.join(labels)).to_csv(tmp_path / "table")
    table, _ = extract_expression_table(read_table(tmp_path / "table"), ReadOptions())
    assert table.undetermined_word is None
    assert list(table.row_metadata["state"]) == list(labels)
