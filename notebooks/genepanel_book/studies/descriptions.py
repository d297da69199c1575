"""Each dataset's shape, classes and missing values, stored to avoid a download."""

import pandas as pd

from genepanel.datasets import Dataset
from genepanel_book.runs import Job, Result, Store, is_file, load_results, stored_as
from genepanel_book.studies.version import VERSIONS


def list_description_jobs(datasets: list[str]) -> list[Job]:
    return [
        Job(describe_dataset, VERSIONS["describe"], dataset, {}) for dataset in datasets
    ]


def get_descriptions(datasets: list[str]) -> pd.DataFrame:
    """Return the description of each dataset, indexed by its key."""
    return load_results(list_description_jobs(datasets)).set_index("dataset")


def filter_available_datasets(datasets: list[str]) -> list[str]:
    """Return the files, and the benchmarks that ``reproduce`` has described."""
    store = Store()
    jobs = list_description_jobs(datasets)
    return [job.dataset for job in jobs if is_file(job.dataset) or job in store]


@stored_as("describe")
def describe_dataset(data: Dataset) -> Result:
    """Return the counts of samples, genes, classes and missing values."""
    is_missing = data.X.isna().to_numpy()
    return {
        "n_samples": len(data.X),
        "n_genes_total": data.X.shape[1],
        "n_classes": data.y.nunique(),
        "classes": data.y.value_counts().to_dict(),
        "n_missing": is_missing.sum(),
        "n_genes_with_missing": is_missing.any(axis=0).sum(),
    }
