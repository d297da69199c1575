"""`compare` with whole estimators."""

from functools import partial

import joblib
import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from sklearn.dummy import DummyClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import genepanel as gp
from genepanel._utils.store import ResultStore
from genepanel.app.cli import main
from genepanel.assessment.fitting import Trainer

DATA = gp.simulate([20, 20], 2.0, 50, random_state=0)
LASSO = make_pipeline(
    StandardScaler(), LogisticRegression(l1_ratio=1, alpha=5, solver="newton-cd")
)
ESTIMATORS = {
    "F-NRO": gp.FNRO(2, pool_size=12, population=6, random_state=0),
    "panel": gp.PanelSelector(3),
    "lasso": LASSO,
    "majority": DummyClassifier(),
}
compare = partial(gp.compare, held_out_repeats=2, store=False, progress=False)


@pytest.fixture(scope="module")
def result():
    return compare(ESTIMATORS, DATA)


def test_compare_with_estimators_matches_assess_held_out_accuracy(result):
    ranking = result.ranking()
    for name, estimator in ESTIMATORS.items():
        expected = gp.assess(estimator, DATA.X, DATA.y, n_repeats=2, n_permutations=0)
        assert ranking.held_out_accuracy[name] == pytest.approx(expected.accuracy)
    assert ranking.index[-1] == "majority"
    assert result.tests().set_index("method").verdict["majority"] == "worse"


def test_compare_with_equal_gain_in_every_fold_reports_significant_difference():
    separable_data = gp.Dataset(
        DATA.X.assign(G=99.0 * (DATA.y == "A") + DATA.X.iloc[:, 0]),
        DATA.y,
        included=["G"],
    )
    tests = compare([DummyClassifier(), GaussianNB()], separable_data).tests()
    assert tests.gain.item() == pytest.approx(0.5)
    assert tests.p.item() == pytest.approx(2 / 2**20)  # 20 samples, all one way


def test_compare_with_estimators_returns_runs_matching_full_data_fit(result):
    runs = result.runs.set_index("method")
    fnro = ESTIMATORS["F-NRO"].fit(DATA.X, DATA.y)
    assert runs.apparent_accuracy["F-NRO"] == fnro.apparent_accuracy_
    assert set(runs.genes["F-NRO"]) == set(fnro.get_feature_names_out())
    weights = LASSO.fit(DATA.X, DATA.y)[-1].coef_[0]
    assert runs.genes["lasso"] == list(DATA.X.columns[weights != 0])
    assert runs.n_genes["majority"] == 50 and runs.seed["F-NRO"] == 0


def test_compare_with_estimator_grid_sets_only_accepted_parameters(tmp_path):
    estimators = {"panel": gp.PanelSelector(), "lasso": LASSO}
    result = compare(estimators, DATA, param_grid={"n_genes": [1, 4]})
    assert result.ranked == ["panel (n_genes=1)", "panel (n_genes=4)", "lasso"]
    assert result.runs.panel_size[:2].tolist() == [1, 4]
    page = result.write(tmp_path).read_text()
    assert {file.stem for file in tmp_path.glob("figures/*")} == {"grid", "pareto"}
    assert "Nadeau and Bengio" in page and "unit cube" not in page


def test_compare_with_optimiser_and_estimator_applies_protocol_to_optimiser():
    settings = {"population": 6, "pool_size": 12}
    result = compare(["pso", GaussianNB()], DATA, budget=30, **settings)
    model = gp.MPAC(optimiser="pso", crossover=False, max_evaluations=30, **settings)
    expected = gp.assess(model, DATA.X, DATA.y, n_repeats=2, n_permutations=0)
    assert result.ranking().held_out_accuracy["PSO"] == pytest.approx(expected.accuracy)


def test_compare_with_lasso_after_selector_reports_genes_with_nonzero_weights():
    pipeline = make_pipeline(SelectKBest(k=30), *LASSO)
    weights = pipeline.fit(DATA.X, DATA.y)[-1].coef_[0]
    expected = pipeline[0].get_feature_names_out()[weights != 0]
    assert compare(pipeline, DATA).runs.genes[0] == list(expected)


@pytest.mark.parametrize("form", ["selector", "pipeline", "grid search"])
def test_compare_with_estimators_on_counts_applies_log_cpm_once(form):
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 1.5, 300) * rng.lognormal(0, 0.5, (40, 300)))
    X = pd.DataFrame(counts, DATA.X.index).add_prefix("g")
    pipeline = make_pipeline(gp.LogCPM(), gp.PanelSelector(3))
    search = GridSearchCV(pipeline, {"panelselector__n_genes": [3]}, cv=2)
    estimator = {"selector": pipeline[-1], "pipeline": pipeline}.get(form, search)
    result = compare(estimator, gp.Dataset(X, DATA.y))
    expected = gp.assess(pipeline, X, DATA.y, n_repeats=2, n_permutations=0)
    assert result.held_out.accuracy.mean() == pytest.approx(expected.accuracy)


def test_compare_with_stored_estimator_fits_skips_refitting(
    tmp_path, monkeypatch, capsys
):
    expected = compare(ESTIMATORS, DATA, store=tmp_path, progress=True).held_out
    assert "The study has 44 runs. It will take about" in capsys.readouterr().err
    monkeypatch.setattr(Trainer, "run_fold", None)
    actual = compare(ESTIMATORS, DATA, store=tmp_path, progress=True).held_out
    assert "44 runs, of which 44 are stored." in capsys.readouterr().err
    pd.testing.assert_frame_equal(actual, expected)


def test_compare_with_estimator_failing_in_fold_reports_and_excludes_it(tmp_path):
    class NeedsAllSamples(GaussianNB):
        def fit(self, X, y):
            if len(X) < 40:
                raise KeyError("oops")
            return super().fit(X, y)

    result = compare(
        {"bad": NeedsAllSamples(), "good": GaussianNB()}, DATA, store=tmp_path
    )
    assert result.ranked == ["good"]
    assert "KeyError: 'oops' (in fit" in result.troubles().message["bad", "failed"]
    assert not list(tmp_path.glob("unfinished-*"))
    with pytest.raises(gp.InputError, match=r"Every method failed.*oops"):
        compare(NeedsAllSamples(), DATA)


def test_compare_resumed_with_changed_settings_file_refits_estimator(
    tmp_path, monkeypatch
):
    file = tmp_path / "k.txt"

    class FromFile(KNeighborsClassifier):
        def fit(self, X, y):
            self.n_neighbors = int(file.read_text())
            return super().fit(X, y)

    data, model = (
        gp.simulate([20, 20], 0.7, 50, random_state=0),
        FromFile(weights="distance"),
    )
    file.write_text("1")
    with monkeypatch.context() as patch:  # as if interrupted just before the end
        patch.setattr(ResultStore, "delete_directory", lambda self: None)
        old_accuracy = compare(model, data, store=tmp_path).held_out.accuracy
    file.write_text("15")
    new_accuracy = compare(model, data, store=tmp_path).held_out.accuracy
    assert new_accuracy.tolist() == compare(model, data).held_out.accuracy.tolist()
    assert new_accuracy.tolist() != old_accuracy.tolist()


@pytest.mark.parametrize(
    ("estimator", "options", "message"),
    [
        (GaussianNB(), {"param_grid": {"n_genes": [2]}}, "no setting 'n_genes'"),
        (gp.RankedPanel(), {"param_grid": {"ranking": ["top_f", "x"]}}, "ranking must"),
        (GaussianNB(), {"budget": 100}, "apply to optimisers"),
        (GaussianNB(), {"held_out_repeats": 0}, "held_out_repeats"),
        (LinearRegression(), {}, "fails on data 1"),
        (GaussianNB, {}, "must be an instance"),
        (SelectKBest(), {}, "must be a classifier"),
    ],
)
def test_compare_with_estimators_and_invalid_argument_raises(
    estimator, options, message
):
    with pytest.raises(gp.InputError, match=message):
        compare([estimator], DATA, **options)


@pytest.mark.slow
def test_compare_on_parallel_backends_matches_serial_run():
    distributed = pytest.importorskip("distributed")
    search = {"n_runs": 1, "budget": 30, "population": 6, "pool_size": 12}

    def run_studies(**options):
        grid = {"n_genes": [2, 3]}
        results = [
            compare(ESTIMATORS, DATA, **options),
            compare("pso", DATA, param_grid=grid, **search, **options),
        ]
        return [each.held_out.accuracy.tolist() for each in results]

    expected = run_studies(n_jobs=1)
    assert run_studies(n_jobs=2) == expected
    options = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": None}
    with distributed.Client(processes=False, **options), joblib.parallel_config("dask"):
        assert run_studies() == expected


def test_compare_command_with_estimators_matches_python_api(tmp_path, cache):
    file = tmp_path / "mine.py"
    file.write_text("from sklearn.naive_bayes import GaussianNB\nbayes = GaussianNB()")
    command = "compare --data colon --held-out-repeats 2 --out"
    estimators = ["--estimator", "genepanel:PanelSelector(n_genes=3)"]
    estimators += ["--estimator", f"{file}:bayes"]
    outcome = CliRunner().invoke(main, [*command.split(), str(tmp_path), *estimators])
    assert outcome.exit_code == 0, outcome.output
    expected = compare([gp.PanelSelector(3), GaussianNB()], "colon").held_out
    held_out = pd.read_csv(tmp_path / "held_out.csv")
    assert set(held_out.method) == {"PanelSelector(n_genes=3)", "bayes"}
    assert held_out.accuracy.tolist() == pytest.approx(expected.accuracy.tolist())
