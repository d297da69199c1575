"""Comparisons of optimisers. All times are processor seconds, in one process."""

import io
import time
from contextlib import redirect_stderr
from functools import partial
from tempfile import TemporaryDirectory

from mealpy import GWO, PSO, WOA, FloatVar

import genepanel as gp
from benchmarks.methods import Fitness
from benchmarks.timing import iter_cases, record_call_times, to_arrays
from benchmarks.waits import make_row
from genepanel.app.comparison import trials
from genepanel.report.style import NAMES
from genepanel.search import loop
from genepanel_book.studies import league

OPTIMISERS = [
    "mpa", "mpa+crossover", "aoa", "bat", "pso", "wso", "eo", "gwo", "nro",
    "nro_printed",
]  # fmt: skip
RUNS, POPULATION, PEER_EPOCHS = 3, 30, 3
compare = partial(gp.compare, n_jobs=1, store=False, progress=False)


def time_call(call):
    start = time.process_time()
    return call(), time.process_time() - start


def measure_mealpy():
    """Seconds for one evaluation of mealpy's, in `compare` and with scikit-learn.

    The first is the whole call, with its loading, filter, dry runs and random search,
    divided by the mealpy optimiser's evaluations alone. The second is only the search.
    """
    for case in "colon", "srbct":
        X, y = to_arrays(gp.load(case))
        compare("pso", case, n_runs=1, held_out_repeats=0)  # compile
        for optimiser in GWO.OriginalGWO, PSO.OriginalPSO, WOA.OriginalWOA:
            result, genepanel_seconds = time_call(
                partial(compare, optimiser, case, n_runs=RUNS, held_out_repeats=0)
            )
            runs = result.runs[result.runs.optimiser == optimiser.__name__]
            fitness = Fitness(gp.MPAC(), X, y)
            bounds = FloatVar([0] * fitness.dimension, [1] * fitness.dimension)
            task = {"obj_func": fitness._evaluate, "bounds": bounds, "log_to": None}
            model = optimiser(epoch=PEER_EPOCHS, pop_size=POPULATION)
            _, sklearn_seconds = time_call(partial(model.solve, task, seed=0))
            yield {
                "case": case,
                "optimiser": optimiser.__name__,
                "genepanel": genepanel_seconds / runs.n_evaluations.sum(),
                "scikit-learn": sklearn_seconds / fitness.call_count,
            }


def measure_overhead():
    """Seconds of a small comparison that go on anything but the methods compared.

    Those are the filter, the fits and the predictions, less our checks within a fit.
    """
    record_times = partial(record_call_times, clock=time.process_time)
    for case, data in iter_cases("colon", "srbct", (120, 20_000, 2)):
        compare("pso", data, n_runs=1, held_out_repeats=0)  # compile
        with (
            TemporaryDirectory() as store,
            record_times(trials, "_compute_pools") as filters,
            record_times(gp.Hybrid, "fit") as fits,
            record_times(gp.Hybrid, "predict") as predictions,
            record_times(loop, "_check_positions") as checks,
        ):
            _, total_seconds = time_call(
                partial(compare, ["pso", "gwo"], data, store=store)
            )
        method_seconds = sum(filters + fits + predictions) - sum(checks)
        title = f"compare's own work, {NAMES.get(case, case)}"
        yield make_row(
            title,
            total_seconds - method_seconds,
            "its filters and searches",
            method_seconds,
            0.1,
        )
    seconds, search_seconds = _measure_grid()
    title = "A grid of 4 filters, 2 classifiers and 5 sizes, Colon"
    yield make_row(title, seconds, "its searches", search_seconds, 1.2)


def measure_study():
    """Ten optimisers and random search, on eight datasets, with all the defaults."""
    result, seconds = time_call(partial(compare, OPTIMISERS, league.DATASETS))
    yield {
        "optimisers": len(OPTIMISERS),
        "datasets": result.runs.dataset.nunique(),
        "runs": result.runs.run.nunique(),
        "budget": result.protocol.max_evaluations,
        "seconds": seconds,
    }


def _measure_grid():
    """Return the seconds of a grid of 40 points on Colon, and of its searches alone."""
    grid = {
        "filter": ["f_score", "relieff", "mrmr", "rmrmr"],
        "evaluator": ["svm", "knn"],
        "n_genes": [2, 3, 4, 5, 6],
    }
    run_grid = partial(compare, "nro", "colon", protocol="fnro", param_grid=grid)
    run_grid(n_runs=1, budget=40, held_out_repeats=0)  # compile
    with (
        TemporaryDirectory() as store,
        redirect_stderr(io.StringIO()),
        record_call_times(
            gp.Hybrid, "_run_search", clock=time.process_time
        ) as searches,
    ):
        options = {"n_runs": 10, "held_out_repeats": 0, "progress": True}
        _, seconds = time_call(partial(run_grid, store=store, **options))
    return seconds, sum(searches)
