import dataclasses
import hashlib

import numpy as np
import pytest

from genepanel.datasets import BENCHMARKS
from genepanel_book import runs, tables
from genepanel_book.studies import mpac
from genepanel_book.studies.descriptions import list_description_jobs
from genepanel_book.studies.reproduce import reproduce_study

SHAPES = {"ovarian": (15154, [162, 91]), "lung_harvard": (12600, [139, 17, 6, 21, 20])}


@pytest.fixture
def write_dataset(key, tmp_path, monkeypatch, cache):
    """Register a synthetic file under its own hash; yield a function that writes it."""
    n_genes, sizes = SHAPES[key]
    y = np.repeat(range(len(sizes)), sizes)
    X = np.random.default_rng(0).integers(100, size=(len(y), n_genes))
    X[:, 7] += 1000 * y
    header = [f"@attribute MZ{gene}.5 real" for gene in range(n_genes)]
    rows = [",".join(map(str, row)) for row in np.c_[X, y].tolist()]
    content = "\n".join([*header, "@attribute class {0,1}", "@data", *rows]).encode()
    blob = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
    monkeypatch.setitem(
        BENCHMARKS, key, dataclasses.replace(BENCHMARKS[key], git_blob=blob)
    )
    monkeypatch.setenv("GENEPANEL_DATA", str(tmp_path))
    yield lambda: (tmp_path / BENCHMARKS[key].file).write_bytes(content)
    runs._load_benchmark.cache_clear()


@pytest.mark.slow
@pytest.mark.parametrize("key", SHAPES)
def test_reproduce_with_unavailable_dataset_marks_it_not_run(key, write_dataset):
    datasets = ["colon", key]
    jobs = mpac.list_search_jobs(datasets, ["wso"], 2, n_iterations=3)

    def reproduce_and_tabulate():
        outcome = reproduce_study(
            "mpac", list_description_jobs(datasets) + jobs, False, None
        )
        table = tables.tabulate_mean_and_std(
            mpac.get_scored_runs(jobs), "mcc", datasets
        )
        return list(outcome.load_errors), table.loc[BENCHMARKS[key].title].WSOC.tolist()

    assert reproduce_and_tabulate() == ([key], ["not run"])
    write_dataset()
    assert reproduce_and_tabulate() == ([], ["1.00000", "0.00000"])


def test_get_scored_runs_by_class_count_uses_larger_class_or_macro_average():
    runs = mpac.get_scored_runs(
        mpac.list_search_jobs(["cns", "leukemia_4c"], ["bat"], 1)
    )
    for run in runs.itertuples():
        recalls = np.diag(run.confusion) / np.sum(run.confusion, axis=1)
        larger_class_recall = np.diag(run.confusion)[0] / 39
        expected = larger_class_recall if run.dataset == "cns" else recalls.mean()
        assert run.sensitivity == pytest.approx(expected)
