"""The `Dataset` type, the benchmarks, and simulated cohorts."""

from genepanel.datasets.benchmarks import BENCHMARKS, DatasetUnavailableError, load
from genepanel.datasets.dataset import Dataset
from genepanel.datasets.simulated import simulate

__all__ = ["BENCHMARKS", "Dataset", "DatasetUnavailableError", "load", "simulate"]
