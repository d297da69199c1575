import numpy as np
import pandas as pd
import pytest

import genepanel as gp

X = pd.DataFrame(np.eye(3), columns=["p1", "p2", "p3"])


@pytest.mark.parametrize(
    "symbols",
    [
        pd.Series({"p3": "MYC", "p1": "TP53", "p9": "EGFR"}),
        pd.Series({"p1": "TP53", "p2": np.nan, "p3": "MYC"}),
        {"p1": "TP53", "p3": "MYC"},
        ["TP53", None, "MYC"],
    ],
)
def test_dataset_with_partial_symbols_aligns_symbols_to_genes(symbols):
    expected = {"p1": "TP53", "p2": "", "p3": "MYC"}
    assert gp.Dataset(X, symbols=symbols).symbols.to_dict() == expected


def test_select_undetermined_string_without_ct_values_raises(tmp_path):
    data = gp.simulate([10, 10], 3, 50)
    table = (data.X + 8).round(2).astype(object).assign(**{"class": data.y})
    table.iloc[3, 4] = "Undetermined"
    table.to_csv(tmp_path / "table.csv", index=False)
    data = gp.read(tmp_path / "table.csv")
    with pytest.raises(ValueError, match=r"'Undetermined'.*only for Ct values"):
        gp.select(data)
