import numpy as np
import pandas as pd
import pytest
from reference import get_cohorts_directory

import genepanel as gp
from genepanel.app.selection.diagnostics import propose_reference_genes
from genepanel.app.selection.prepare import prepare


def simulate_logs(std):
    """Return log2 values of 300 genes. Only G0 to G2 have a small variance."""
    rng = np.random.default_rng(0)
    gene_means, stds = rng.uniform(4, 12, 300), np.full(300, std)
    gene_means[:3], stds[:3] = 11, 0.1
    return pd.DataFrame(rng.normal(gene_means, stds, (60, 300))).add_prefix("G")


def propose_genes(X, y=("A", "B") * 30):
    data = gp.Dataset(X, list(y), find_groups=False, find_batches=False)
    return set(propose_reference_genes(prepare(data), []).index)


@pytest.mark.parametrize("transform", [np.positive, np.exp2])
def test_propose_reference_genes_with_high_variance_genes_excludes_them(transform):
    X = transform(simulate_logs(1.0))
    assert propose_genes(X) == {"G0", "G1", "G2"}
    assert propose_genes(X.iloc[:, 3:]) == set()


def test_propose_reference_genes_with_one_outlier_excludes_gene():
    X = simulate_logs(1.0)
    X.loc[0, "G0"] -= 3
    assert X.G0.std() < 0.5 and propose_genes(X) == {"G1", "G2"}


@pytest.mark.parametrize("divisor", [np.log2(10), 16])
def test_propose_reference_genes_with_compressed_scale_returns_empty_table(divisor):
    assert propose_genes(simulate_logs(1.0).iloc[:, 3:] / divisor) == set()


def test_propose_reference_genes_with_variance_filtered_cohort_returns_empty_table():
    cohort = np.load(get_cohorts_directory().parent / "breast_er_tcga.npz")
    X = pd.DataFrame(cohort["X"], columns=cohort["genes"], dtype=float)
    assert propose_genes(X, cohort["y"]) == set()
