from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import genepanel as gp
from genepanel.app.comparison import runner
from genepanel.app.comparison.grid import GridPoint
from genepanel.app.comparison.trials import iter_held_out_trials
from genepanel.search import Optimiser

DATA = gp.simulate([15, 15], 1.0, 50, random_state=0)
compare = partial(
    gp.compare,
    n_runs=2,
    budget=60,
    population=6,
    pool_size=12,
    held_out_repeats=0,
    store=False,
)


class Jitter(Optimiser):
    REACH = 0.3

    def step(self, t):
        self.keep_better(self.positions + self.rng.normal(0, self.REACH, self.shape))


def drop_seconds(result):
    return result.runs.drop(columns="seconds")


@pytest.fixture
def run_log(monkeypatch):
    """Record the arguments of each run that is computed."""
    calls, run_search = [], runner.run_search
    monkeypatch.setattr(
        runner, "run_search", lambda *a: calls.append(a) or run_search(*a)
    )
    return calls


@pytest.mark.parametrize(
    ("preset", "settings"),
    [
        (gp.MPAC, {}),
        (gp.MPAC, {"transfer": "v2"}),
        (gp.MPAC, {"n_genes": 3}),
        (gp.FNRO, {}),
    ],
)
def test_compare_with_preset_protocol_matches_direct_fit(preset, settings):
    result = compare(
        [Jitter, "mpa"], DATA, protocol=preset.__name__.lower(), **settings
    )
    assert (result.runs.n_evaluations == 60).all()
    assert result.runs.groupby("run").seed.nunique().tolist() == [1, 1]
    assert result.runs.seed.nunique() == 2
    for run in result.runs.itertuples():
        baseline = (
            "random" if preset is gp.FNRO or "n_genes" in settings else "random_sizes"
        )
        optimiser = {"Jitter": Jitter, "MPA": "mpa", "Random search": baseline}[
            run.optimiser
        ]
        model = preset(
            optimiser=optimiser, crossover=False, population=6, pool_size=12, **settings
        )
        model.set_params(max_evaluations=60, random_state=run.seed).fit(DATA.X, DATA.y)
        assert model.fitness_ == run.fitness
        assert set(model.get_feature_names_out()) == set(run.genes)


@pytest.mark.parametrize("as_counts", [False, True])
def test_compare_with_held_out_repeats_matches_per_fold_refit_accuracy(as_counts):
    rng = np.random.default_rng(0)
    counts = rng.poisson(
        rng.lognormal(4, 1.5, 3000) * rng.lognormal(0, 0.5, (30, 3000))
    )
    X = pd.DataFrame(counts, DATA.X.index).add_prefix("g") if as_counts else DATA.X
    groups = pd.Series(np.arange(30) // 3, X.index)
    result = compare(Jitter, gp.Dataset(X, DATA.y, groups), held_out_repeats=1, cv=4)
    (problem,) = result.problems
    assert (problem.log_cpm is not None) == as_counts
    is_correct = []
    for trial in iter_held_out_trials(
        problem, [GridPoint({}, result.protocol, {}, {})], 1, 0
    ):
        test = np.isin(np.arange(30), trial.test)
        assert not set(groups[test]) & set(groups[~test])
        model = gp.MPAC(
            optimiser=Jitter, crossover=False, population=6, pool_size=12, cv=4
        )
        model.set_params(max_evaluations=60, random_state=trial.seed)
        pipeline = make_pipeline(*[gp.LogCPM()] * as_counts, model)
        pipeline.fit(X[~test], DATA.y[~test], mpac__groups=groups[~test])
        is_correct += list(pipeline.predict(X[test]) == DATA.y[test])
    assert len(is_correct) == 30
    assert result.held_out.accuracy[0] == np.mean(is_correct)


def test_compare_with_sklearn_evaluator_matches_builtin_and_logs_duration(capsys):
    builtin_result = compare(Jitter, DATA, budget=12, n_runs=1, cv=3)
    assert not capsys.readouterr().err
    sklearn_settings = {
        "evaluator": KNeighborsClassifier(),
        "scale": False,
        "n_jobs": 1,
    }
    sklearn_result = compare(
        Jitter, DATA, budget=12, n_runs=1, cv=3, **sklearn_settings
    )
    assert "The study has 2 runs. It will take about" in capsys.readouterr().err
    pd.testing.assert_frame_equal(
        drop_seconds(builtin_result), drop_seconds(sklearn_result)
    )


def test_compare_with_failing_optimisers_reports_and_excludes_them_from_ranking(
    run_log, tmp_path
):
    class Raises(Optimiser):
        def step(self, t):
            raise KeyError("oops")

    class Exits(Optimiser):
        def step(self, t):
            raise SystemExit(1)

    class Divides(Optimiser):
        def step(self, t):
            self.move_to(self.positions * np.nan)

    class Loops(Optimiser):
        def step(self, t):
            while True:
                pass

    class Idles(Optimiser):
        def step(self, t):
            pass

    optimisers = [Raises, Exits, Divides, Loops, Idles, Jitter]
    result = compare(optimisers, DATA, n_runs=3, stall_seconds=0.5, store=tmp_path)
    assert result.troubles().runs.to_dict() == {
        ("Raises", "failed"): 3,
        ("Exits", "failed"): 3,
        ("Divides", "failed"): 3,
        ("Loops", "stalled"): 3,
        ("Idles", "stopped early"): 3,
    }
    assert "KeyError: 'oops' (in step, line" in result.runs.message[0]
    assert result.ranked == ["Idles", "Jitter", "Random search"]
    assert len(run_log) == 7 * 3 - 2  # Loops was tried once
    run_log.clear()
    compare([Raises], DATA, n_runs=3, store=tmp_path)
    assert len(run_log) == 3  # a failure is tried again


def test_compare_with_stored_runs_skips_recomputation(run_log, tmp_path):
    def count_new_runs(*arguments, **changes):
        run_log.clear()
        compare(*arguments, store=tmp_path, **changes)
        return len(run_log)

    assert count_new_runs("gwo", DATA) == 4
    assert count_new_runs({"Renamed": "gwo"}, {"other": DATA}) == 0
    assert count_new_runs(["gwo", "pso"], DATA, n_runs=3) == 5
    assert count_new_runs("pso(MAX_SPEED=0.1)", DATA) == 2
    assert count_new_runs("pso+crossover", DATA) == 2
    assert count_new_runs("gwo", DATA, budget=61) == 4
    assert count_new_runs("gwo", DATA, n_neighbors=3) == 4
    assert count_new_runs("gwo", replace(DATA, X=DATA.X * 1.001)) == 4
    pd.testing.assert_frame_equal(
        drop_seconds(compare("gwo", DATA, store=tmp_path)),
        drop_seconds(compare("gwo", DATA)),
    )


def test_compare_with_changed_notebook_global_uses_new_value(tmp_path):
    cell = """
class Mine(Optimiser):
    def step(self, t):
        for _ in range(ROUNDS):
            self.move_to(self.start())
"""
    names = {"__name__": "__main__", "Optimiser": Optimiser}
    exec(cell, names)
    for names["ROUNDS"], n_iterations in (1, 9), (3, 3):
        result = compare(names["Mine"], DATA, store=tmp_path)
        assert result.runs.n_iterations[0] == n_iterations


USER_SOURCE = """
from genepanel.search import Optimiser
from helper_of_mine import REACH, noise

class Mine(Optimiser):
    def step(self, t):
        self.keep_better(self.positions + REACH * noise(self))
"""


@pytest.mark.slow
def test_compare_with_user_file_on_parallel_backends_matches_serial_run(tmp_path):
    distributed = pytest.importorskip("distributed")
    (tmp_path / "mine.py").write_text(USER_SOURCE)
    helper = tmp_path / "helper_of_mine.py"
    helper.write_text("REACH = 0.2\ndef noise(o): return o.rng.normal(size=o.shape)")
    optimisers = [
        f"{tmp_path / 'mine.py'}:Mine+crossover",
        "niapy.algorithms.basic:BatAlgorithm",  # in a worker, it swallows exceptions
    ]
    expected = compare(optimisers, DATA)
    assert (expected.runs.status == "finished").all()
    pd.testing.assert_frame_equal(
        drop_seconds(expected), drop_seconds(compare(optimisers, DATA, n_jobs=2))
    )
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **options), joblib.parallel_config("dask"):
        pd.testing.assert_frame_equal(
            drop_seconds(expected), drop_seconds(compare(optimisers, DATA))
        )


@pytest.mark.parametrize(
    ("optimisers", "data", "settings", "message"),
    [
        ("psso", DATA, {}, "Unknown optimiser 'psso'"),
        ("pso(SPEED=1)", DATA, {}, "no parameter 'SPEED'"),
        ("pso(print(1))", DATA, {}, "must be name=literal"),
        ("absent.py:Mine", DATA, {}, "must exist; got 'absent.py'"),
        ("math:Mine", DATA, {}, "math has no class Mine"),
        (dict, DATA, {}, "must be a subclass"),
        (Optimiser, DATA, {}, "must define step"),
        (["pso", "pso"], DATA, {}, "must have unique names"),
        ([], DATA, {}, "at least one optimiser"),
        ({"Random search": "pso"}, DATA, {}, "reserved for the baseline"),
        ("pso", "colun", {}, "neither a file nor a benchmark"),
        ("pso", [], {}, "at least one dataset"),
        ("pso", DATA.X, {}, "must be a benchmark key"),
        ("pso", DATA, {"patience": 3}, "no setting 'patience'"),
        ("pso", DATA, {"budget": 6}, "greater than population"),
        ("pso", DATA, {"n_neighbors": 40}, "data 1: n_neighbors"),
        ("pso", DATA, {"n_genes": 3, "transfer": "s1"}, "cannot be fixed"),
    ],
)
def test_compare_with_invalid_argument_raises_before_any_run(
    optimisers, data, settings, message, run_log
):
    with pytest.raises(ValueError, match=message):
        compare(optimisers, data, **settings)
    assert not run_log


def test_compare_with_fewer_samples_than_folds_raises():
    with pytest.raises(ValueError, match="got cv=10 and 8 samples"):
        compare(["pso"], gp.simulate([4, 4], 1.0, 50))


def test_compare_with_regressor_as_evaluator_raises():
    with pytest.raises(ValueError, match=r"classifier.*got LinearRegression"):
        compare(
            ["pso"], gp.Dataset(DATA.X, DATA.y == "A"), evaluator=LinearRegression()
        )


def test_compare_with_cached_function_in_helper_module_does_not_raise(tmp_path):
    (tmp_path / "cached_helper.py").write_text(
        "import functools\n@functools.cache\ndef reach(): return 0.2"
    )
    (tmp_path / "mine.py").write_text(
        "from cached_helper import reach\nfrom genepanel.search import Optimiser\n"
        "class Mine(Optimiser):\n"
        "    def step(self, t): self.keep_better(self.positions + reach())"
    )
    (tmp_path / ".#mine.py").symlink_to("an editor's lock")
    runs = compare([f"{tmp_path / 'mine.py'}:Mine"], DATA).runs
    assert (runs.status == "finished").all()
