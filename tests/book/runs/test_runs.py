import dataclasses
import gzip

import pytest

from genepanel_book.runs import Store, load_results, run_jobs
from genepanel_book.studies import fnro
from genepanel_book.studies.reproduce import Reproduction, reproduce_study


def make_small_jobs(n_runs, **overrides):
    return fnro.list_search_jobs(["colon"], [2], n_runs, population=8, **overrides)


def test_run_jobs_with_other_workers_and_order_returns_same_results(
    tmp_path, monkeypatch
):
    jobs, results = make_small_jobs(16), []
    for worker_count, ordered_jobs in (1, jobs), (2, jobs[::-1]):
        monkeypatch.setenv("GENEPANEL_JOBS", str(worker_count))
        store = Store(tmp_path / str(worker_count))
        assert run_jobs(ordered_jobs, store) == 16
        results.append([store[job] for job in jobs])
    assert results[0] == results[1]
    assert len({tuple(result["genes"]) for result in results[0]}) > 8


def test_run_jobs_truncated_store_recomputes_last_job(cache):
    expected = load_results(make_small_jobs(4))
    [file] = cache.rglob("*.jsonl")
    file.write_bytes(file.read_bytes()[:-40])
    assert run_jobs(make_small_jobs(4), Store()) == 1
    assert run_jobs(make_small_jobs(4), Store()) == 0
    assert load_results(make_small_jobs(4)).equals(expected)


def test_store_without_checksums_opens_and_skips_invalid_lines(cache):
    valid_job, invalid_job = make_small_jobs(2)
    lines = [
        f'{{"job":{valid_job.key},"result":{{"number":1}}}}',
        "[]",
        "null",
        "[" * 10**6,
    ]
    lines += [
        f'{{"job":{invalid_job.key},{suffix}}}'
        for suffix in ('"result":{}', '"result":3', '"rezult":{}')
    ]
    (cache / "runs" / "colon").mkdir(parents=True)
    (cache / "runs" / "colon" / "old.jsonl").write_text("\n".join(lines))
    assert Store()[valid_job] == {"number": 1}
    assert invalid_job not in Store()


def test_run_jobs_failure_keeps_completed_results(cache):
    jobs = make_small_jobs(2) + make_small_jobs(1, C=-1)
    with pytest.raises(ValueError, match="positive"):
        run_jobs(jobs, Store())
    assert [job in Store() for job in jobs] == [True, True, False]


def test_store_concurrent_writers_keep_all_results(cache):
    jobs, writers = make_small_jobs(6), [Store(), Store()]
    for index, job in enumerate(jobs):
        writers[index % 2][job] = {"number": index}
    assert load_results(jobs).number.tolist() == list(range(6))


def test_store_with_other_settings_version_or_dataset_misses(cache):
    [job] = make_small_jobs(1)
    Store()[job] = {}
    assert make_small_jobs(1, C=1)[0] in Store()  # as C=1.0
    for other_job in (
        *make_small_jobs(1, C=2),
        *make_small_jobs(1, seed=1),
        dataclasses.replace(job, version=job.version + 1),
        dataclasses.replace(job, dataset="srbct"),
    ):
        assert other_job not in Store()


def test_reproduce_study_fresh_recomputes_and_counts_differences(cache, tmp_path):
    jobs, export_directory = make_small_jobs(3), tmp_path / "shipped" / "toy"
    Store()[jobs[0]] = {"genes": "wrong"}
    assert reproduce_study("toy", jobs, False, None) == Reproduction(
        3, computed_count=2, differing_count=0, load_errors={}
    )
    assert reproduce_study("toy", jobs, True, export_directory) == Reproduction(
        3, computed_count=3, differing_count=1, load_errors={}
    )
    assert b"wrong" not in gzip.decompress(
        (export_directory / "colon.jsonl.gz").read_bytes()
    )
    assert (
        run_jobs(jobs, Store(tmp_path / "empty", shipped=export_directory.parent)) == 0
    )
