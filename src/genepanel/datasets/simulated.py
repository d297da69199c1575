"""Simulate cohorts with known marker genes."""

from collections.abc import Sequence
from itertools import product

import numpy as np
import pandas as pd

from genepanel._utils import validation
from genepanel.datasets.dataset import Dataset

MARKERS_PER_CLASS = 5
MODULE_SIZE = 10  # correlated genes


def simulate(
    sizes: Sequence[int] = (20, 20),
    effect: float = 0.0,
    n_genes: int = 500,
    *,
    replicates: int = 1,
    paired: bool = False,
    random_state: int | None = 0,
) -> Dataset:
    """Simulate Gaussian expression with correlation 0.3 within ten-gene modules.

    Parameters
    ----------
    sizes : sequence of int
        The number of patients in each class. The classes are called A, B, C...
    effect : float
        Each class but A has five marker genes, raised by `effect` standard deviations.
        With 0 the data are pure noise. Markers are named like ``B1``; others, ``g17``.
    n_genes : int
    replicates : int
        The number of nearly identical samples from each patient.
    paired : bool
        Whether each patient gives a sample of every class.
    random_state : int or None

    Examples
    --------
    >>> simulate([30, 10], effect=1.5)
    Dataset(40 samples, 500 genes, {'A': 30, 'B': 10})
    """
    validation.check_integer("len(sizes), the number of classes,", len(sizes), 2, 26)
    validation.check_integer(
        "n_genes", n_genes, MODULE_SIZE * MARKERS_PER_CLASS * (len(sizes) - 1)
    )
    rng = np.random.default_rng(random_state)

    def draw_noise(n_samples: int) -> np.ndarray:
        n_modules = -(-n_genes // MODULE_SIZE)
        module_noise = rng.normal(size=(n_samples, n_modules)).repeat(MODULE_SIZE, 1)
        gene_noise = rng.normal(size=(n_samples, n_genes))
        return 0.3**0.5 * module_noise[:, :n_genes] + 0.7**0.5 * gene_noise

    y = np.repeat([chr(ord("A") + c) for c in range(len(sizes))], sizes)
    patients, X = np.arange(len(y)), draw_noise(len(y))
    if paired:
        patients = np.concatenate([np.arange(size) for size in sizes])
        X = (X + draw_noise(max(sizes))[patients]) * 0.5**0.5
    gene_names = [f"g{gene}" for gene in range(n_genes)]
    markers = product(np.unique(y)[1:], range(1, MARKERS_PER_CLASS + 1))
    for module_index, (label, marker_number) in enumerate(markers):
        gene_names[module_index * MODULE_SIZE] = f"{label}{marker_number}"
        X[y == label, module_index * MODULE_SIZE] += effect
    X, y, patients = (values.repeat(replicates, axis=0) for values in (X, y, patients))
    if replicates > 1:
        X += 0.1 * rng.normal(size=X.shape)
    groups = pd.Series(patients, name="patient") if paired or replicates > 1 else None
    return Dataset(
        pd.DataFrame(X, columns=gene_names), pd.Series(y, name="class"), groups
    )
