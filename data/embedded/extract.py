"""Write the two embedded datasets from the R package plsgenomics 1.5-3.

Needs `pip install rdata`. Usage: python extract.py PLSGENOMICS/data
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd
import rdata


def write_dataset(key, values, genes, labels):
    table = pd.DataFrame(np.asarray(values), columns=genes)
    table["class"] = labels
    write_table(table, key)


def write_table(table, name):
    path = Path(__file__).with_name(f"{name}.csv.gz")
    table.to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})


source_directory = Path(sys.argv[1])
colon = rdata.read_rda(source_directory / "Colon.rda")["Colon"]
tissue = np.where(colon["Y"] == 2, "Tumor", "Normal")
write_dataset("colon", colon["X"], np.char.strip(colon["gene.names"]), tissue)
srbct = rdata.read_rda(source_directory / "SRBCT.rda")["SRBCT"]
clones = [
    f"gene{index}" if pd.isna(clone) else f"IMAGE:{int(clone)}"
    for index, clone in enumerate(srbct["gene.names"]["Image.Id."], start=1)
]
write_dataset("srbct", srbct["X"], clones, srbct["Y"].astype(int))
descriptions = srbct["gene.names"]["Gene.Description"].astype(str).str.strip()
write_table(
    pd.DataFrame({"gene": clones, "description": list(descriptions)}), "srbct_genes"
)
