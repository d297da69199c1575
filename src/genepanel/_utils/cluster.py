"""Workers on a Dask cluster. Only this module needs the ``cluster`` extra."""

import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import joblib
from distributed import Client, SchedulerPlugin, as_completed

CONNECT_TIMEOUT_SECONDS = 10


@contextmanager
def connect_cluster(address: str) -> Iterator[None]:
    """Route this context's joblib tasks to the Dask scheduler at `address`."""
    with (
        Client(address, timeout=CONNECT_TIMEOUT_SECONDS),
        joblib.parallel_config("dask"),
    ):
        yield


class ClusterWorkers:
    """The worker pool of a Dask `client`, with the interface of `LocalWorkers`."""

    are_threads = False

    def __init__(self, client: Client) -> None:
        self.client = client

    @property
    def count(self) -> int:
        return sum(self.client.nthreads().values())

    def broadcast(self, value: Any) -> Any:
        # Unlike scattered data, a task's result is recomputed if its worker dies.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            return self.client.submit(_copy_to_worker, value, pure=False)

    def iter_results(
        self, function: Callable[..., Any], calls: Sequence[tuple[Any, ...]]
    ) -> Iterator[Any]:
        futures = [self.client.submit(function, *call, pure=False) for call in calls]
        try:
            for future in as_completed(futures, loop=self.client.loop):
                yield future.result()
        finally:
            self.client.cancel(futures)


@contextmanager
def use_cluster(client: Client) -> Iterator[ClusterWorkers]:
    """Yield the workers of `client`, with Dask's active memory manager paused.

    It would drop a worker's copy of the shared data between two tasks.
    """
    if not client.amm.running():
        yield ClusterWorkers(client)
        return
    plugin = _ResumeMemoryManager(client.id)
    client.register_plugin(plugin)
    client.amm.stop()
    try:
        yield ClusterWorkers(client)
    finally:
        client.amm.start()
        client.unregister_scheduler_plugin(plugin.name)


class _ResumeMemoryManager(SchedulerPlugin):
    """Scheduler plugin that restarts the memory manager if the client is killed."""

    def __init__(self, client_id: str) -> None:
        self.client_id, self.name = client_id, f"genepanel-{client_id}"

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client_id:
            scheduler.extensions["amm"].start()
            scheduler.remove_plugin(self.name)


def _copy_to_worker(value: Any) -> Any:
    return value
