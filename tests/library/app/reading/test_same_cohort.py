"""The same table, in any format and either orientation, gives the same cohort."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st
from writers import WRITERS, make_cohort, write_matlab

import genepanel as gp


@pytest.mark.parametrize("file_format", WRITERS)
@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(10, 16), st.integers(12, 40), st.integers(0, 999), st.booleans())
def test_read_any_format_returns_same_dataset(
    tmp_path_factory, file_format, n, p, seed, counts
):
    X, y = make_cohort(n, p, seed, counts)
    rng = np.random.default_rng(seed)
    X.iloc[rng.integers(n), rng.integers(p)] = np.nan
    table = X.copy()
    metadata = {
        "OS_MONTHS": rng.uniform(1, 90, n).round(1),
        "N_noFeature": rng.integers(10**4, 10**5, n),
        "n7": np.arange(1, n + 1),
        "SPIKE9": rng.normal(8, 1, n).round(4),
    }
    for name, values in metadata.items():
        table.insert(rng.integers(table.shape[1] + 1), name, values.astype(float))
    directory = tmp_path_factory.mktemp("same")
    WRITERS[file_format](table, directory / "table")
    sheet = y.to_frame().assign(donor=[f"p{i // 2}" for i in range(n)])
    sheet.sample(frac=1, random_state=seed).to_csv(directory / "sheet")

    data = gp.read(
        directory / "table", directory / "sheet", None, "donor", ignore="spike*"
    )

    assert (list(data.X.index), list(data.X)) == (list(X.index), list(X))
    np.testing.assert_array_equal(data.X, X)
    assert list(data.y) == list(y) and list(data.groups) == list(sheet.donor)
    for name, values in metadata.items():
        strings = data.about[name].str.replace(",", ".")  # some are kept as typed
        np.testing.assert_array_equal(pd.to_numeric(strings), values)
        assert name in str(data.notes)


def test_read_matlab_or_benchmark_with_ignore_drops_gene(tmp_path):
    X, _ = make_cohort()
    write_matlab(X.assign(number=range(12)), tmp_path / "a.mat")
    np.testing.assert_array_equal(
        gp.read(tmp_path / "a.mat", ignore="gene1").X, X.iloc[:, 1:]
    )
    colon = gp.load("colon").X
    pd.testing.assert_frame_equal(gp.read("colon").X, colon)
    assert list(gp.read("colon", ignore=["Hsa.3004"]).X) == list(colon)[1:]
