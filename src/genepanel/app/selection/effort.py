"""Run-time estimates, and checkpoints for resuming an interrupted selection."""

import json
import math
import time
from contextlib import suppress
from typing import Any

import joblib
import msgspec
from sklearn.base import clone

from genepanel._utils.paths import get_cache_directory
from genepanel._utils.store import ResultStore, hash_package_source

MIN_PROBE_SECONDS = 0.1  # a shorter timing is mostly noise
PROBE_GROWTH_FACTOR = 8  # the factor between the budgets of two probes
OWNER_ONLY_MODE = 0o700


def estimate_fit_seconds(selector: Any, data: tuple[Any, ...], budget: int) -> float:
    """Return the estimated run time of ``selector.fit(*data)``, in seconds.

    A search of `budget` evaluations is extrapolated from shorter ones. With a `budget`
    of 0, the selector is no search, and is fitted once.
    """

    def time_fit(**parameters: Any) -> float:
        start_time = time.perf_counter()
        clone(selector).set_params(**parameters).fit(*data)
        return time.perf_counter() - start_time

    if not budget:
        return time_fit()
    time_fit(max_evaluations=1)  # the first call loads the compiled code
    overhead_seconds, seconds, probe_budget = time_fit(max_evaluations=1), 0.0, 1
    while seconds < MIN_PROBE_SECONDS and probe_budget < budget:
        probe_budget = min(probe_budget * PROBE_GROWTH_FACTOR, budget)
        seconds = max(time_fit(max_evaluations=probe_budget) - overhead_seconds, 0)
    return overhead_seconds + seconds * budget / probe_budget


def format_duration(seconds: float) -> str:
    """Format `seconds` as text, rounded up to seconds, minutes or hours.

    >>> format_duration(0.1), format_duration(130), format_duration(9000)
    ('2 seconds', '3 minutes', '3 hours')
    """
    for unit_seconds, name in (3600, "hours"), (60, "minutes"):
        if seconds > 2 * unit_seconds:
            return f"{math.ceil(seconds / unit_seconds)} {name}"
    return f"{max(math.ceil(seconds), 2)} seconds"


class Checkpoint(ResultStore):
    """A `ResultStore` in the cache directory, keyed by a hash of `inputs`."""

    def __init__(self, **inputs: Any) -> None:
        inputs["software"] = hash_package_source()
        self.hashes = {name: joblib.hash(value) for name, value in inputs.items()}
        super().__init__(
            get_cache_directory() / "unfinished" / joblib.hash(self.hashes)
        )

    def get_resume_message(self) -> str | None:
        """Return a message on a matching or nearly matching checkpoint, or None."""
        if self:
            return f"Resuming an unfinished run, of which {len(self)} parts are done."
        for file in self.directory.parent.glob("*/identity.json"):
            with suppress(OSError, msgspec.DecodeError):  # deleted, or corrupt
                stored_hashes = msgspec.json.decode(
                    file.read_bytes(), type=dict[str, str]
                )
                changed_inputs = [
                    k for k, v in self.hashes.items() if stored_hashes.get(k) != v
                ]
                if len(changed_inputs) == 1:
                    name = changed_inputs[0]
                    return f"An unfinished run differs in its {name}; it is not used."
        return None

    def _create_directory(self) -> None:
        if not self.directory.exists():
            self.directory.mkdir(OWNER_ONLY_MODE, parents=True, exist_ok=True)
            identity_json = json.dumps(self.hashes)
            (self.directory / "identity.json").write_text(
                identity_json, encoding="utf-8"
            )
