"""Tests of Dask clusters, resumption after interruption, and JIT caching."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Timer

import joblib
import psutil
import pytest
from click.testing import CliRunner
from distributed import Client, LocalCluster

import genepanel as gp
from genepanel._utils.parallel import get_worker_count
from genepanel.app.cli import main
from genepanel_book import paths
from genepanel_book.pages import notebooks
from genepanel_book.runs import Store, run_jobs
from genepanel_book.studies import PROTOCOLS, fnro

pytestmark = pytest.mark.slow
SLOW_SELECT_ARGUMENTS = shlex.split(
    "select colon --method fnro --genes 2 --repeats 6 --json"
)


@pytest.fixture(scope="module")
def client():
    """A client of loopback workers without the data directory or the cache."""
    worker_environment = {"GENEPANEL_DATA": "", "GENEPANEL_CACHE": os.devnull}
    settings = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "env": worker_environment,
    }
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **settings) as cluster,
        Client(cluster) as client,
    ):
        yield client


@pytest.fixture(autouse=True)
def serial_environment(cache, tmp_path, monkeypatch):
    monkeypatch.setenv("GENEPANEL_JOBS", "1")
    monkeypatch.chdir(tmp_path)


def run_select(*arguments):
    result = CliRunner().invoke(
        main, [*SLOW_SELECT_ARGUMENTS, *arguments], catch_exceptions=False
    )
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout) | {"out": None}, result.stderr


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def test_run_jobs_with_killed_worker_matches_serial_run(client, cache, tmp_path):
    jobs = fnro.list_search_jobs(["colon"], [3], 40, seed=9, population=150)
    worker_pid = next(iter(client.run(os.getpid).values()))

    def kill_worker_mid_run():
        wait_until(lambda: any(f.stat().st_size for f in cache.rglob("*.jsonl")))
        psutil.Process(worker_pid).kill()
        return sum(job in Store() for job in jobs)

    with ThreadPoolExecutor() as executor, joblib.parallel_config("dask"):
        finished_count = executor.submit(kill_worker_mid_run)
        run_jobs(jobs, cluster_store := Store())
    assert finished_count.result() < len(jobs)
    run_jobs(jobs, serial_store := Store(tmp_path / "alone"))
    assert [cluster_store[job] for job in jobs] == [serial_store[job] for job in jobs]


def test_reproduce_on_cluster_matches_stored_runs(client, monkeypatch):
    jobs = fnro.list_search_jobs(["colon"], [2], 4)
    monkeypatch.setitem(PROTOCOLS, "fnro", lambda: jobs)
    monkeypatch.setattr(paths, "CLONE", None)  # do not overwrite the shipped runs
    monkeypatch.setattr(notebooks, "list_pages", list)

    def count_executed_tasks():
        return sum(
            client.run(lambda dask_worker: dask_worker.state.executed_count).values()
        )

    client.wait_for_workers(2)
    initial_count, address = count_executed_tasks(), client.scheduler.address
    result = CliRunner().invoke(
        main, ["reproduce", "fnro", "--fresh", "--scheduler", address]
    )
    assert "computed 4 of 4" in result.output and "0 differ" in result.output
    assert count_executed_tasks() > initial_count


def test_assess_on_cluster_transfers_data_once(client):
    data, settings = gp.simulate(effect=2), {"n_repeats": 2, "n_permutations": 45}
    client.wait_for_workers(2)

    def count_transfers():
        return client.run(lambda dask_worker: len(dask_worker.transfer_incoming_log))

    initial_count = sum(count_transfers().values())
    with joblib.parallel_config("dask"):
        actual = gp.assess(gp.PanelSelector(3), data.X, data.y, **settings)
    expected = gp.assess(gp.PanelSelector(3), data.X, data.y, **settings)
    assert actual.calls.equals(expected.calls)
    assert actual.shuffled_scores == expected.shuffled_scores
    # The 56 tasks use two broadcast values, each transferred at most once.
    assert 1 <= sum(count_transfers().values()) - initial_count <= 2
    assert client.amm.running()


def test_select_on_cluster_or_after_resume_matches_uninterrupted_run(client, cache):
    expected, _ = run_select()
    assert run_select("--scheduler", client.scheduler.address)[0] == expected

    command = [sys.executable, "-m", "genepanel", *SLOW_SELECT_ARGUMENTS]
    process = subprocess.Popen(command, stderr=subprocess.DEVNULL)
    wait_until(
        lambda: any(f.read_text().count("\n") > 3 for f in cache.rglob("*.jsonl"))
    )
    process.kill()
    process.wait()
    truncated_file = next(cache.rglob("*.jsonl"))
    truncated_file.write_bytes(truncated_file.read_bytes()[:-50])
    other_seed_result, stderr = run_select("--seed", "1", "--repeats", "1")
    assert "differs in its seed" in stderr and other_seed_result != expected
    resumed_result, stderr = run_select()
    assert "Resuming" in stderr and resumed_result == expected
    assert not list(cache.rglob("*.jsonl"))


def test_use_cluster_with_killed_client_restarts_memory_manager(client):
    command = [sys.executable, "-m", "genepanel", *SLOW_SELECT_ARGUMENTS]
    address = ["--scheduler", client.scheduler.address]
    process = subprocess.Popen(command + address, stderr=subprocess.DEVNULL)
    wait_until(lambda: not client.amm.running())
    assert process.poll() is None
    process.kill()
    process.wait()
    wait_until(client.amm.running)


def test_assess_on_starting_single_thread_cluster_matches_serial_run():
    data, settings = gp.simulate(n_genes=50), {"n_repeats": 1, "n_permutations": 2}
    cluster_options = {
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "protocol": "tcp",
    }
    with (
        LocalCluster(
            n_workers=0, threads_per_worker=1, processes=False, **cluster_options
        ) as cluster,
        Client(cluster),
        joblib.parallel_config("dask"),
    ):
        Timer(1, cluster.scale, [1]).start()
        actual = gp.assess(gp.PanelSelector(2), data.X, data.y, **settings)
    assert actual.calls.equals(
        gp.assess(gp.PanelSelector(2), data.X, data.y, **settings).calls
    )


@pytest.mark.skipif(sys.platform != "linux", reason="sets the cache by XDG_CACHE_HOME")
def test_jit_with_read_only_package_compiles_once_and_logs(tmp_path):
    package = tmp_path / "genepanel"
    shutil.copytree(
        Path(gp.__file__).parent,
        package,
        ignore=shutil.ignore_patterns("__pycache__"),
    )
    # A file named __pycache__ prevents even root from writing a cache here.
    (package / "filters" / "__pycache__").touch()
    code = "import genepanel as gp; gp.filters.f_score([[1], [2]], [0, 1])"

    def count_compile_messages(home):
        env = os.environ | {"PYTHONPATH": str(tmp_path), "XDG_CACHE_HOME": str(home)}
        env.pop("NUMBA_CACHE_DIR", None)
        result = subprocess.run(
            [sys.executable, "-c", code], env=env, capture_output=True, check=True
        )
        return result.stderr.count(b"is compiling")

    assert [
        count_compile_messages(tmp_path / "home"),
        count_compile_messages(tmp_path / "home"),
    ] == [1, 0]
    assert count_compile_messages(os.devnull) == 1


@pytest.mark.parametrize("value", ["all", "0", "-1", "1.5"])
def test_get_worker_count_with_invalid_environment_variable_raises(value, monkeypatch):
    monkeypatch.setenv("GENEPANEL_JOBS", value)
    with pytest.raises(ValueError, match=f"GENEPANEL_JOBS must be .* got '{value}'"):
        get_worker_count()
