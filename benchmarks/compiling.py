"""Measure the first run after installation, with an empty Numba cache."""

import os
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

from benchmarks.timing import measure_interleaved, measure_seconds, run_command
from benchmarks.waits import IMPORT_BASELINE, import_libraries, make_row

TARGET_RATIO = 12


def measure_first_demo():
    """Yield the seconds of the first `genepanel demo`, with two cores and with one."""
    baseline_seconds = measure_interleaved({IMPORT_BASELINE: import_libraries}, 3)[
        IMPORT_BASELINE
    ]
    for core_count, name in (2, "two cores"), (1, "one core"):
        with TemporaryDirectory() as cache_directory:
            environment = {
                "NUMBA_CACHE_DIR": cache_directory,
                "GENEPANEL_JOBS": str(core_count),
            }
            with patch.dict(os.environ, environment):
                seconds = measure_seconds(partial(run_command, "demo"))
        operation = f"The first demo, compiling, on {name}"
        yield make_row(
            operation, seconds, IMPORT_BASELINE, baseline_seconds, TARGET_RATIO
        )
