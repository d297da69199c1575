"""`compare` over a parameter grid."""

from functools import partial
from itertools import product

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import stats
from sklearn.naive_bayes import GaussianNB

import genepanel as gp
from genepanel.app.cli import main
from genepanel.app.comparison import runner
from genepanel.filters import FILTERS, top_genes
from genepanel.preprocess import Standardiser
from genepanel.search import NRO

DATA = gp.simulate([15, 15], 1.0, 50, random_state=0)
GRID = {"filter": ["f_score", "mrmr"], "evaluator": ["svm", "knn"], "n_genes": [2, 3]}
SEARCH = {"population": 6, "pool_size": 12}
compare = partial(
    gp.compare, n_runs=2, budget=60, protocol="fnro", store=False, progress=False
)


@pytest.fixture(scope="module")
def result():
    return compare(["nro", "pso"], DATA, param_grid=GRID, **SEARCH)


@pytest.fixture
def run_log(monkeypatch):
    calls, run_search = [], runner.run_search
    monkeypatch.setattr(
        runner, "run_search", lambda *a: calls.append(a) or run_search(*a)
    )
    return calls


def test_compare_with_grid_matches_direct_fit_at_each_point(result):
    assert len(result.runs) == 3 * 8 * 2
    assert result.runs.groupby("run").seed.nunique().tolist() == [1, 1]
    optimisers = {"NRO": "nro", "PSO": "pso", "Random search": "random"}
    for run in result.runs.itertuples():
        settings = {key: getattr(run, key) for key in GRID} | SEARCH
        model = gp.FNRO(optimiser=optimisers[run.optimiser], **settings)
        model.set_params(max_evaluations=60, random_state=run.seed).fit(DATA.X, DATA.y)
        assert model.fitness_ == run.fitness
        assert set(model.get_feature_names_out()) == set(run.genes)
        assert run.panel_size == run.n_genes


def test_compare_with_grid_matches_separate_call_for_one_point(result):
    settings = {"filter": "mrmr", "evaluator": "knn", "n_genes": 3}
    expected = compare(["nro", "pso"], DATA, **settings, **SEARCH).held_out
    rows = result.held_out.query("filter == 'mrmr' & evaluator == 'knn' & n_genes == 3")
    assert rows.accuracy.tolist() == expected.accuracy.tolist()


def test_compare_with_different_objectives_ranks_by_held_out_accuracy(result):
    ranking = result.ranking()
    assert "fitness" not in ranking
    assert ranking.held_out_accuracy.is_monotonic_decreasing
    within_points = result.tests(held_out=False)
    assert len(within_points) == 2 * 8
    assert not within_points.method.str.startswith("NRO").any()


def test_comparison_tests_on_held_out_accuracy_match_reference_formula(result):
    labels = result.problems[0].cohort.labels
    first_repeat, *other_repeats = (runs.repeats[0] for runs in result.results)
    tests, p_values = result.tests(), []
    for other_repeat, gain in zip(other_repeats, tests.gain, strict=True):
        assert (other_repeat.folds == first_repeat.folds).all()
        differences = 1.0 * (other_repeat.y_pred == labels) - (
            first_repeat.y_pred == labels
        )
        by_fold = (
            pd.Series(differences).groupby(first_repeat.folds).mean()
        )  # of equal size
        assert gain == pytest.approx(by_fold.mean())
        error = by_fold.std() * np.sqrt(1 / 5 + 1 / 4)
        p_values.append(2 * stats.t.sf(abs(gain) / error, 4) if error > 1e-9 else 1)
    assert min(p_values) < 0.5
    assert tests.p.min() == pytest.approx(min(len(other_repeats) * min(p_values), 1))


@pytest.mark.parametrize("held_out", [False, True])
def test_pareto_front_with_grid_matches_brute_force(result, held_out):
    sizes = result.means("panel_size").iloc[0]
    column = "accuracy" if held_out else "apparent_accuracy"
    points = set(zip(sizes, result.means(column, held_out).iloc[0], strict=True))
    expected = {
        (size, accuracy)
        for size, accuracy in points
        if not any(s <= size and a >= accuracy for s, a in points - {(size, accuracy)})
    }
    front = result.pareto_front(held_out)
    assert set(zip(front.n_genes, front.accuracy, strict=True)) == expected


def test_compare_with_shared_filter_in_grid_calls_filter_once_per_training_set(
    monkeypatch,
):
    sample_counts = []

    def count_calls(X, y):
        sample_counts.append(len(X))
        return gp.filters.f_score(X, y)

    monkeypatch.setitem(FILTERS, "f_score", count_calls)
    grid = {"evaluator": ["svm", "knn"], "pool_size": [8, 12], "n_genes": [2, 3]}
    compare("nro", DATA, param_grid=grid, population=6)
    assert sample_counts == [30, 24, 24, 24, 24, 24]


@pytest.mark.parametrize("name", FILTERS)
def test_builtin_filter_with_other_scale_or_pool_size_returns_same_ranking(name):
    """The grid shares one ranking between classifiers and pool sizes."""
    colon = gp.load("colon")
    ranking = top_genes(name, Standardiser().fit_transform(colon.X), colon.y, 100)
    assert top_genes(name, colon.X, colon.y, 50).tolist() == ranking[:50].tolist()


def test_compare_with_constant_in_grid_sets_only_optimisers_defining_it():
    grid = {"RESTART_PROBABILITY": [0.0, 0.9]}
    result = compare(
        ["nro", "pso"], DATA, param_grid=grid, held_out_repeats=0, **SEARCH
    )
    histories = result.runs.groupby("method").history.agg(list)
    expected = compare(
        partial(NRO, RESTART_PROBABILITY=0.9), DATA, held_out_repeats=0, **SEARCH
    )
    assert histories["NRO (RESTART_PROBABILITY=0.9)"] == list(expected.runs.history[:2])
    assert histories.filter(like="NRO").map(str).nunique() == 2
    assert result.ranked[2:] == ["PSO", "Random search"]
    tests = result.tests()
    assert list(zip(tests.method, tests.reference, strict=True)) == [
        (result.ranked[1], result.ranked[0]),
        *product(["PSO", "Random search"], result.ranked[:2]),
    ]
    assert result.ranking().apparent_rank.is_monotonic_increasing


def test_compare_with_closures_from_one_factory_caches_runs_separately():
    class Scaled(NRO):
        SCHEDULES = ()

        def draw_levy_flight(self):
            return np.full((self.shape[0], 1), self.SCHEDULES[0]())

    class Schedules(tuple):
        def __repr__(self):
            return str(self[0]())

    def make_schedules(value):
        return Schedules([lambda: value])

    options = SEARCH | {"held_out_repeats": 0}
    grid = {"SCHEDULES": [make_schedules(0.0), make_schedules(0.9)]}
    runs = compare(Scaled, DATA, param_grid=grid, **options).runs
    expected = compare(partial(Scaled, SCHEDULES=make_schedules(0.9)), DATA, **options)
    assert runs.history[2:4].tolist() == expected.runs.history[:2].tolist()
    assert runs.history[2:4].tolist() != runs.history[:2].tolist()


@pytest.mark.parametrize(
    ("optimiser", "grid"),
    [
        ("pso+crossover", {"crossover": [False, True]}),
        ("nro(LEVY_SCALE=0.7)", {"LEVY_SCALE": [0.1, 0.2]}),
    ],
)
def test_compare_with_grid_key_already_set_in_optimiser_raises(optimiser, grid):
    with pytest.raises(gp.InputError, match="must omit the parameters set in"):
        compare(optimiser, DATA, param_grid=grid, **SEARCH)


@pytest.mark.parametrize(
    "grid",
    [
        {"LEVY_EXPONENT": [1.5, 2]},
        {"RESTART_PROBABILITY": [-1]},
        {"FLIP_FRACTION": [20]},
    ],
)
def test_compare_with_out_of_range_grid_constant_raises(grid):
    with pytest.raises(gp.InputError, match=r"NRO fails with .* must be"):
        compare("nro", DATA, param_grid=grid, **SEARCH)


def test_compare_with_library_parameter_in_grid_matches_functools_partial():
    pso = pytest.importorskip("mealpy").PSO.OriginalPSO
    options = SEARCH | {"held_out_repeats": 0}
    runs = compare(pso, DATA, param_grid={"c1": [0.5, 2.0]}, **options).runs
    expected = compare(partial(pso, c1=0.5), DATA, **options).runs
    assert runs.history[:2].tolist() == expected.history[:2].tolist()
    with pytest.raises(gp.InputError, match="OriginalPSO fails with"):
        compare(pso, DATA, param_grid={"c1": [-1]}, **options)


def test_compare_with_variable_size_and_transfer_grid_reports_panel_sizes():
    options = SEARCH | {"held_out_repeats": 0}
    runs = compare("pso", DATA, param_grid={"n_genes": [2, None]}, **options).runs
    assert runs.panel_size.tolist() == runs.genes.map(len).tolist()
    grid = {"transfer": ["threshold", "s2"], "crossover": [False, True]}
    result = compare("pso", DATA, param_grid=grid, **options)
    assert result.protocol.n_genes is None and result.has_one_objective


def test_compare_with_extended_grid_logs_run_count_and_reuses_runs(
    tmp_path, run_log, capsys
):
    options = {"store": tmp_path, "progress": True, "held_out_repeats": 0, **SEARCH}
    compare("nro", DATA, param_grid={"n_genes": [2, 3]}, **options)
    assert "The study has 8 runs. It will take about" in capsys.readouterr().err
    compare("nro", DATA, param_grid={"n_genes": np.arange(2, 5)}, **options)
    assert "12 runs, of which 8 are stored." in capsys.readouterr().err
    assert len(run_log) == 12


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"fliter": ["mrmr"]}, "no setting 'fliter'. Did you mean 'filter'"),
        ({"MAX_SPEED": [1]}, "no setting 'MAX_SPEED'"),
        ({"step": [1]}, "no setting 'step'"),
        ({"levy_scale": [1]}, "Did you mean 'LEVY_SCALE'"),
        ({"n_neighbors": [1, 3]}, "'n_neighbors' has no effect"),
        ({"evaluator": [GaussianNB]}, "must be an instance"),
        ({"patience": [1]}, "no setting 'patience'"),
        ({"filter": ["mrmr", "anova"]}, "filter must be one of"),
        ({"filter": "mrmr"}, "must be a non-empty list"),
        ({"filter": []}, "must be a non-empty list"),
        ({"n_genes": [2, 2]}, "distinct"),
        ({"n_genes": [2, 13]}, "n_genes"),
        ({"n_genes": [2, 0]}, "n_genes"),
        ({"population": [6, 60]}, "greater than population"),
        ({"pool_size": [8]}, "must have disjoint keys"),
        ({"LEVY_SCALE": [0.1, "big"]}, "LEVY_SCALE must be a finite number"),
        ({"C": range(1, 10**4)}, "number of grid points"),
        ([{"C": [1]}], "must map each setting's name"),
    ],
)
def test_compare_with_invalid_grid_key_or_value_raises_before_any_run(
    grid, message, run_log
):
    with pytest.raises(gp.InputError, match=message):
        compare("nro", DATA, param_grid=grid, **SEARCH)
    assert not run_log


@pytest.mark.parametrize(
    ("grid", "held_out_repeats", "figures"),
    [
        ({"n_genes": [2, 3, 5]}, 1, {"grid", "pareto"}),
        ({"n_genes": [2, None], "evaluator": ["svm", "knn"]}, 0, {"grid", "pareto"}),
        ({"filter": ["mrmr", gp.filters.f_score]}, 0, {"grid", "convergence"}),
    ],
)
def test_comparison_write_with_grid_creates_figures_for_grid_keys(
    grid, held_out_repeats, figures, tmp_path
):
    options = SEARCH | {"held_out_repeats": held_out_repeats}
    result = compare("nro", DATA, param_grid=grid, **options)
    page = result.write(tmp_path).read_text()
    assert {file.stem for file in tmp_path.glob("figures/*")} == figures
    assert result.ranking().index[0] in page
    assert set(grid) <= set(pd.read_csv(tmp_path / "runs.csv"))


def test_compare_command_with_grid_matches_python_api(tmp_path, cache):
    command = (
        "compare --optimiser nro --data colon --protocol fnro --runs 1 --budget 60 "
        "--population 6 --pool-size 12 --held-out-repeats 0 "
        "--grid filter=f_score,mrmr --grid n_genes=2,auto"
    )
    outcome = CliRunner().invoke(main, [*command.split(), "--out", str(tmp_path)])
    assert outcome.exit_code == 0, outcome.output
    grid = {"filter": ["f_score", "mrmr"], "n_genes": [2, None]}
    expected = compare(
        "nro", "colon", param_grid=grid, n_runs=1, held_out_repeats=0, **SEARCH
    )
    runs = pd.read_csv(tmp_path / "runs.csv")
    assert runs.method.tolist() == expected.runs.method.tolist()
    assert runs.fitness.tolist() == pytest.approx(expected.runs.fitness.tolist())
