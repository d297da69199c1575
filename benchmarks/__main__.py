"""Run the benchmarks, and write ``data/speed/``. Usage: python -m benchmarks [NAME]...

``make bench`` installs the peers and runs them all. Only `filters` needs those peers,
and the large cohorts are skipped unless GENEPANEL_COHORTS is set.
"""

import json
import os
import platform
import re
import sys
from contextlib import suppress
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from pkgutil import resolve_name

THREAD_VARIABLE_PREFIXES = "OMP_NUM OPENBLAS_NUM MKL_NUM NUMBA_NUM RAYON_NUM POLARS_MAX"
PACKAGES = "numpy numba scikit-learn pandas mealpy niapy fast-select skrebate mrmrs"
# The function that yields the rows of each CSV file, by the file's stem.
BENCHMARKS = {
    "svm": "evaluators:measure_svm",
    "knn": "evaluators:measure_knn",
    "svm_cohorts": "evaluators:measure_svm_on_cohorts",
    "knn_cohorts": "evaluators:measure_knn_on_cohorts",
    "credits": "evaluators:iter_credits",
    "demo": "compiling:measure_first_demo",
    "searches": "methods:measure_searches",
    "panel": "methods:measure_panel_selector",
    "filters": "filters:measure_filters",
    "commands": "commands:measure_commands",
    "waits": "waits:measure_latencies",
    "interfaces": "interfaces:measure_interfaces",
    "scaling": "scaling:measure_scaling",
    "entrants": "compare:measure_mealpy",
    "overhead": "compare:measure_overhead",
    "study": "compare:measure_study",
}
COHORT_BENCHMARKS = {"svm_cohorts", "knn_cohorts", "credits"}


def describe_machine(stored_description):
    """Return the hardware and versions. A missing package keeps its stored version."""
    cpuinfo = Path("/proc/cpuinfo").read_text()
    description = stored_description | {
        "processor": re.findall(r"model name\s*: (.*)", cpuinfo)[0],
        "cores": os.cpu_count(),
        "system": f"{platform.system()} {platform.machine()}",
        "Python": platform.python_version(),
    }
    for name in PACKAGES.split():
        with suppress(PackageNotFoundError):
            description[name] = version(name)
    return description


def main():
    # Limit every library to one thread. They read these variables on import.
    os.environ.update(
        {f"{name}_THREADS": "1" for name in THREAD_VARIABLE_PREFIXES.split()}
    )
    import pandas as pd

    from genepanel_book import paths

    output_directory = paths.DATA / "speed"
    if unknown_names := set(sys.argv[1:]) - set(BENCHMARKS):
        raise SystemExit(
            f"NAME must be one of {', '.join(BENCHMARKS)}; got {min(unknown_names)!r}."
        )
    skipped_names = set() if "GENEPANEL_COHORTS" in os.environ else COHORT_BENCHMARKS
    for name in sys.argv[1:] or [
        name for name in BENCHMARKS if name not in skipped_names
    ]:
        table = pd.DataFrame(resolve_name(f"benchmarks.{BENCHMARKS[name]}")())
        table.to_csv(output_directory / f"{name}.csv", index=False, float_format="%.4g")
        print(table.to_string(), flush=True)
    file = output_directory / "machine.json"
    file.write_text(
        json.dumps(describe_machine(json.loads(file.read_text())), indent=2) + "\n"
    )


if __name__ == "__main__":
    main()
