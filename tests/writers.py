"""Write one table of samples by genes in every format that genepanel reads."""

import warnings

import numpy as np
import pandas as pd
import rdata
import scipy.io


def make_cohort(n_samples=12, n_genes=30, seed=0, counts=False):
    """Return a simulated (`n_samples`, `n_genes`) table and alternating labels."""
    rng = np.random.default_rng(seed)
    values = rng.normal(8, 1, (n_samples, n_genes)).round(4)
    samples = pd.Index([f"liv{i:02}" for i in range(n_samples)], name="sample")
    genes = [f"GN{j}A" for j in range(n_genes)]
    X = pd.DataFrame((2**values).round() if counts else values, samples, genes)
    return X, pd.Series(
        np.resize(["tumour", "normal"], n_samples), samples, name="state"
    )


def transpose_cohort(X):
    """Return `X` with the genes in rows."""
    return X.T.rename_axis(index="gene", columns=None)


def write_gct(X, path):
    table = transpose_cohort(X).rename_axis("Name")
    table.insert(0, "Description", "na")
    path.write_text(f"#1.2\n{X.shape[1]}\t{len(X)}\n" + table.to_csv(sep="\t"))


def write_series_matrix(X, path, **fields):
    fields = {"geo_accession": X.index} | fields
    lines = ['!Series_title\t"Invented"']
    for field, cells in fields.items():
        lines.append("\t".join([f"!Sample_{field}", *(f'"{cell}"' for cell in cells)]))
    table = transpose_cohort(X).rename_axis("ID_REF").to_csv(sep="\t")
    lines += ["!series_matrix_table_begin", table + "!series_matrix_table_end\n"]
    path.write_bytes("\n".join(lines).encode())


def write_geo_dataset(X, path, y=None):
    lines = ["^DATABASE = Geo", "^DATASET = GDS0"]
    for label in [] if y is None else y.unique():
        lines += ["^SUBSET = GDS0_1", f"!subset_description = {label}"]
        lines += [f"!subset_sample_id = {','.join(y.index[y == label])}"]
        lines += ["!subset_type = disease state"]
    table = transpose_cohort(X).rename_axis("ID_REF").assign(IDENTIFIER="SYM", GI=7)
    lines += ["!dataset_table_begin", table.to_csv(sep="\t") + "!dataset_table_end\n"]
    path.write_text("\n".join(lines))


def write_arff(X, path):
    declarations = "".join(f"@attribute '{gene}' numeric\n" for gene in X)
    body = X.to_csv(header=False, na_rep="?")
    path.write_text(
        f"@relation r\n@attribute sample string\n{declarations}@data\n{body}"
    )


def write_anndata(X, path, **obs):
    import anndata

    values = X.to_numpy(float)
    samples = pd.DataFrame({k: list(v) for k, v in obs.items()}, X.index.astype(str))
    genes = pd.DataFrame(index=X.columns.astype(str))
    layers = {"doubled": 2 * values}
    anndata.AnnData(values, samples, genes, layers=layers).write_h5ad(path)


def write_matlab(X, path):
    labels = np.resize([1, 2], len(X))
    scipy.io.savemat(path, {"X": X.to_numpy(float), "Y": labels}, appendmat=False)


def make_r_frame(frame):
    """Return `frame` with object-dtype axes, as rdata requires for writing."""
    index = pd.Index(list(frame.index), dtype=object)
    return frame.set_axis(index).set_axis(frame.columns.astype(object), axis=1)


def write_rds(item, path, compression="gzip"):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        rdata.write_rds(path, item, compression=compression)


def write_workbook(X, path):
    with path.open("wb") as file:
        X.to_excel(file, engine="openpyxl")


TRANSPOSABLE_WRITERS = {
    "CSV": lambda X, path: X.to_csv(path),
    "European": lambda X, path: X.to_csv(path, sep=";", decimal=","),
    "gzipped TSV": lambda X, path: X.to_csv(path, sep="\t", compression="gzip"),
    "workbook": write_workbook,
    "Parquet": lambda X, path: X.to_parquet(path),
    "R": lambda X, path: write_rds(make_r_frame(X), path),
}
WRITERS = {
    **TRANSPOSABLE_WRITERS,
    **{
        f"{name}, genes in rows": lambda X, path, write=write: write(
            transpose_cohort(X), path
        )
        for name, write in TRANSPOSABLE_WRITERS.items()
    },
    "GCT": write_gct,
    "series matrix": write_series_matrix,
    "ARFF": write_arff,
    "AnnData": write_anndata,
}
