# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Table 1: are these the paper's datasets?
#
# The F-NRO paper uses six microarray datasets, and its authors published the files.
# This page counts what those files hold, beside the paper's Table 1.

# %% tags=["parameters"]
datasets = ["colon", "leukemia", "leukemia_3c", "lung_michigan", "lymphoma", "srbct"]

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("fnro/datasets", globals())

# %% tags=["hide-input"]
import pandas as pd

import genepanel as gp
from genepanel.report.style import (
    NAMES,
    format_percent_value,
    listed,
    say,
    use_style,
)
from genepanel_book.studies.descriptions import get_descriptions
from genepanel_book.studies.published import load_published_values

use_style()
file_descriptions = get_descriptions(datasets)
printed = load_published_values("fnro").query("table == '1' or table == 'text'")
printed = printed.pivot(index="dataset", columns="metric", values="value").reindex(
    datasets
)
column_titles = {"n_classes": "Classes", "n_samples": "Samples", "n_genes_total": "Genes"}
file_counts, published_counts = file_descriptions[list(column_titles)], printed[list(column_titles)].astype("Int64")
differs = (file_counts != published_counts).any(axis=1)
say(
    f"**{(file_counts == published_counts).sum().sum()} of the {published_counts.count().sum()} published counts "
    f"match the files.** Differing: {listed(NAMES[key] for key in file_counts.index[differs])}."
)
table = pd.concat({"published": published_counts, "file": file_counts}, axis=1).swaplevel(axis=1)
table[list(column_titles)].astype("string").fillna("–").rename(index=NAMES, columns=column_titles).rename_axis(index=None, columns=[None, None])

# %% [markdown]
# ## Classes and gaps
#
# Always answering with the largest class is the baseline for a plain accuracy.

# %% tags=["hide-input"]
pd.DataFrame(
    {
        "Classes": file_descriptions.classes.map(
            lambda sizes: ", ".join(f"{name} ({n})" for name, n in sizes.items())
        ),
        "Largest class (%)": (
            file_descriptions.classes.map(lambda sizes: max(sizes.values())) / file_descriptions.n_samples
        ).map(format_percent_value),
        "Missing values": file_descriptions.n_missing,
        "Genes with a gap": file_descriptions.n_genes_with_missing,
    }
).rename(index=NAMES).rename_axis(None)

# %% [markdown]
# ## What it means
#
# The paper gives Lymphoma 62 samples and 12,264 missing values in 2,796 genes. Its own
# Table 6 sides with the file: 95.45% and 96.97% are 63 and 64 out of 66. We use the whole file.
#
# Leukemia1 and Leukemia2 are one expression matrix under two labellings, so the six
# datasets are five cohorts. [The data page](../../book/data.md) credits each study.
#
# ## Try it
#
# Colon comes with the package. Its genes are raw intensities: how many times wider do you
# expect the widest gene's spread to be than the narrowest's?

# %% tags=["hide-cell"]
gene_stds = gp.load("colon").X.std()
say(
    f"{gene_stds.max() / gene_stds.min():.0f} times. An SVM would see little but the widest "
    "genes, which is why the paper z-scores each gene first."
)
