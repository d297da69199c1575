"""Which stored runs `compare` reuses, and which helper modules an optimiser gets."""

import json
import subprocess
import sys
from functools import partial

import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsClassifier

import genepanel as gp
from genepanel.app.comparison import runner
from genepanel.search import PSO
from genepanel.search.loading import load_optimiser

DATA = gp.simulate([15, 15], 1.0, 50, random_state=0)
SETTINGS = {"n_runs": 3, "budget": 120, "population": 6, "pool_size": 12}
SOURCE = """
from pathlib import Path
from genepanel.search import Optimiser
{imports}

class Mine(Optimiser):
    def step(self, t):
        for _ in range({round_count}):
            self.keep_better(self.positions + self.rng.normal(0, 0.3, self.shape))
"""
READS_FILE = SOURCE.format(imports="", round_count="int(Path('n.txt').read_text())")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, cache, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def run_log(monkeypatch):
    """Log the name of each optimiser that runs; interrupt at `max_run_count` runs."""

    class RunLog(list):
        max_run_count = None

    log, run_search = RunLog(), runner.run_search

    def run_and_log(model, *arguments):
        if len(log) == log.max_run_count:
            log.max_run_count = None
            raise KeyboardInterrupt
        log.append(model.value.optimiser.func.__name__)
        return run_search(model, *arguments)

    monkeypatch.setattr(runner, "run_search", run_and_log)
    return log


def run_study(optimisers, **settings):
    result = gp.compare(optimisers, DATA, held_out_repeats=0, **SETTINGS, **settings)
    assert (result.runs.status == "finished").all(), result.runs.message
    return result.runs.drop(columns="seconds")


def interrupt_study(optimiser, run_log):
    """Leave two stored runs of `optimiser`, and two of random search."""
    run_log.max_run_count = 4
    with pytest.raises(KeyboardInterrupt):
        run_study(optimiser)
    run_log.clear()


def define_in_notebook(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return namespace["Mine"]


def write_optimiser(directory, helper_source, imports, round_count):
    directory.mkdir(exist_ok=True)
    (directory / "helper.py").write_text(helper_source)
    source = SOURCE.format(imports=imports, round_count=round_count)
    (directory / "mine.py").write_text(source)
    return f"{directory / 'mine.py'}:Mine"


@pytest.fixture(params=["file", "notebook"])
def optimiser(request, tmp_path):
    """An optimiser whose step reads its number of rounds from n.txt."""
    (tmp_path / "n.txt").write_text("1")
    (tmp_path / "mine.py").write_text(READS_FILE)
    return "mine.py:Mine" if request.param == "file" else define_in_notebook(READS_FILE)


def test_compare_after_finished_study_reruns_only_user_code(optimiser, run_log, cache):
    run_study([optimiser, "pso+crossover", "niapy.algorithms.basic:BatAlgorithm"])
    assert not list(cache.rglob("unfinished-*"))
    run_log.clear()
    run_study([optimiser, "pso+crossover", "niapy.algorithms.basic:BatAlgorithm"])
    assert run_log == ["Mine"] * 3


def test_compare_after_interruption_resumes_from_stored_runs(optimiser, run_log):
    interrupt_study(optimiser, run_log)
    resumed_result = run_study(optimiser)
    assert run_log.count("Mine") == 2  # one replay, and the missing run
    pd.testing.assert_frame_equal(resumed_result, run_study(optimiser, store=False))


@pytest.mark.parametrize("is_finished", [False, True])
def test_compare_with_changed_settings_file_recomputes_runs(
    optimiser, is_finished, run_log, tmp_path
):
    run_study(optimiser) if is_finished else interrupt_study(optimiser, run_log)
    (tmp_path / "n.txt").write_text("2")
    actual = run_study(optimiser)
    pd.testing.assert_frame_equal(actual, run_study(optimiser, store=False))


@pytest.mark.slow
def test_compare_after_chdir_starts_workers_in_new_directory(
    optimiser, tmp_path, monkeypatch
):
    run_study(optimiser, n_jobs=2)
    (tmp_path / "other").mkdir()
    monkeypatch.chdir(tmp_path / "other")
    (tmp_path / "other" / "mine.py").write_text(READS_FILE)
    (tmp_path / "other" / "n.txt").write_text("2")
    actual = run_study(optimiser, n_jobs=2)
    pd.testing.assert_frame_equal(actual, run_study(optimiser, n_jobs=1))


def test_compare_with_edited_helper_module_recomputes_runs(run_log, tmp_path):
    description = write_optimiser(tmp_path, "N = 1", "from helper import N", "N")
    interrupt_study(description, run_log)
    (tmp_path / "helper.py").write_text("N = 1  # edited")
    run_study(description)
    assert run_log.count("Mine") == 3


def test_compare_with_user_subclass_or_classifier_recomputes_runs(run_log):
    class Subclass(PSO):
        pass

    class Classifier(KNeighborsClassifier):
        pass

    run_study(Subclass)
    run_study(Subclass)
    assert run_log.count("Subclass") == 6
    for _ in range(2):
        settings = {"budget": 7, "population": 6, "cv": 2, "held_out_repeats": 0}
        gp.compare("gwo", DATA, n_runs=1, n_jobs=1, evaluator=Classifier(), **settings)
    assert run_log.count("GWO") == 2


def test_compare_with_classes_from_one_factory_caches_runs_separately(run_log):
    def create_class(round_count):
        class Repeated(PSO):
            def step(self, t):
                for _ in range(round_count):
                    super().step(t)

        return Repeated

    optimisers = {"one": create_class(1), "two": create_class(2)}
    interrupt_study(optimisers, run_log)
    actual = run_study(optimisers)
    pd.testing.assert_frame_equal(actual, run_study(optimisers, store=False))


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_compare_with_monkeypatched_constant_uses_new_value(n_jobs, monkeypatch):
    run_study(PSO)
    expected = run_study(partial(PSO, MAX_SPEED=0.01), store=False)
    monkeypatch.setattr(PSO, "MAX_SPEED", 0.01)
    pd.testing.assert_frame_equal(run_study(PSO, n_jobs=n_jobs), expected)


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
@pytest.mark.parametrize(
    ("helper_source", "imports", "expression"),
    [
        ("N = {}", "from helper import N", "N"),
        ("N = {}", "import helper", "helper.N"),
        ("class C: N = {}", "from helper import C", "C.N"),
        (
            "import functools\n@functools.cache\ndef f(): return {}",
            "import helper",
            "helper.f()",
        ),
        (
            "import numba\n@numba.njit\ndef f(): return {}",
            "from helper import f",
            "f()",
        ),
        (
            "import numba\n@numba.njit(cache=True)\ndef f(): return {}",
            "from helper import f",
            "f()",
        ),
    ],
)
def test_compare_with_same_named_helper_modules_isolates_imports(
    helper_source, imports, expression, n_jobs, tmp_path
):
    optimisers = {
        name: write_optimiser(
            tmp_path / name, helper_source.format(count), imports, expression
        )
        for name, count in [("a", 1), ("b", 19)]
    }
    runs = run_study(optimisers, n_jobs=n_jobs).groupby("optimiser").n_iterations.max()
    assert (runs["a"], runs["b"]) == (19, 1)  # 114 evaluations, 6 in each round


@pytest.mark.parametrize("n_jobs", [1, pytest.param(2, marks=pytest.mark.slow)])
def test_compare_with_descriptors_in_subclass_matches_base_class(n_jobs, tmp_path):
    (tmp_path / "mine.py").write_text("""
import dataclasses, enum, functools, logging
from genepanel.search import PSO

@dataclasses.dataclass(frozen=True, slots=True)
class Settings:
    count: int = 1

class Mine(PSO):
    SETTINGS, LOGGER = Settings(), logging.getLogger("mine")
    MODE = enum.Enum("Mode", "ONE").ONE
    first = classmethod(lambda cls: cls.SETTINGS.count)
    second = staticmethod(functools.cache(lambda: 1))
    third = property(lambda self: self.MODE.value)
    fourth = functools.cached_property(lambda self: 1)

    def step(self, t):
        super().step(t * self.first() * self.second() * self.third * self.fourth)
""")
    actual = run_study({"PSO": f"{tmp_path / 'mine.py'}:Mine"}, n_jobs=n_jobs)
    pd.testing.assert_frame_equal(actual, run_study(PSO))


@pytest.mark.parametrize("statement", ["import helper", "from helper import N"])
def test_load_optimiser_with_helper_imported_in_function_raises(statement, tmp_path):
    description = write_optimiser(tmp_path, "N = 1", f"def f(): {statement}", "1")
    with pytest.raises(ValueError, match=r"line 4: .*'helper' is imported inside f\("):
        load_optimiser(description)


def test_load_optimiser_from_file_restores_import_state(tmp_path, monkeypatch):
    own_module = type(sys)("helper")
    monkeypatch.setitem(sys.modules, "helper", own_module)
    original_path = sys.path[:]
    imports = "import sys, helper\nassert helper.N\nsys.path.append('elsewhere')"
    load_optimiser(write_optimiser(tmp_path, "N = 1", imports, "1"))
    assert sys.path == original_path
    assert sys.modules["helper"] is own_module


@pytest.mark.parametrize("result", [None, [], {}, "text", {"status": "finished"}])
@pytest.mark.parametrize("keeps_checksum", [False, True])
def test_compare_with_invalid_stored_result_recomputes_run(
    result, keeps_checksum, cache
):
    expected = run_study("pso")
    [file] = cache.rglob("*.jsonl")
    records = [json.loads(line) for line in file.read_text().splitlines()]
    if not keeps_checksum:
        records = [{"job": record["job"]} for record in records]
    lines = [record | {"result": result} for record in records]
    lines += [{"job": {}, "rezult": {}}, [], None, 3]
    file.write_text("\n".join(json.dumps(x, separators=(",", ":")) for x in lines))
    (file.parent / "directory.jsonl").mkdir()
    pd.testing.assert_frame_equal(run_study("pso"), expected)


def test_compare_with_unwritable_cache_warns_once_and_returns_results(cache, caplog):
    cache.write_text("a file, not a directory")
    pd.testing.assert_frame_equal(run_study("pso"), run_study("pso", store=False))
    assert caplog.text.count(f"Cannot store results under {cache}") == 1


@pytest.mark.slow
def test_compare_with_runs_stored_by_another_process_skips_recomputation(
    run_log, tmp_path
):
    (tmp_path / "n.txt").write_text("1")
    (tmp_path / "mine.py").write_text(READS_FILE)
    optimisers = ["mine.py:Mine", "mpa+crossover", "mealpy:PSO.OriginalPSO(c1=1.5)"]
    script = f"""
import genepanel as gp
from genepanel._utils.store import ResultStore
ResultStore.delete_directory = lambda self: None  # as if killed just before the end
data = gp.simulate([15, 15], 1.0, 50, random_state=0)
gp.compare({optimisers}, data, held_out_repeats=0, **{SETTINGS})
"""
    subprocess.run([sys.executable, "-c", script], check=True)
    run_study(optimisers)
    assert run_log == ["Mine"]  # the replay
