"""Test the adapters against the installed mealpy and niapy."""

from functools import partial

import mealpy
import niapy.algorithms.basic as niapy
import numpy as np
import pytest

from genepanel.search import Search, with_crossover
from genepanel.search.budget import run_with_budget
from genepanel.search.loading import load_optimiser, to_optimiser
from genepanel.search.loop import TRANSFERS


def compute_sphere(x):
    return ((x - 0.3) ** 2).sum(axis=-1)


def run_search(optimiser, budget=400):
    create_search = partial(
        Search, compute_sphere, (10, 4), max_evaluations=budget, seed=1
    )
    return run_with_budget(to_optimiser(optimiser), create_search)


def draw_adapter_seed():
    return int(np.random.default_rng(1).integers(2**31))


def test_mealpy_adapter_with_same_seed_matches_standalone_run():
    actual = run_search(partial(mealpy.PSO.OriginalPSO, c1=1.1), 410)
    task = {
        "obj_func": compute_sphere,
        "bounds": mealpy.FloatVar([0] * 4, [1] * 4),
        "log_to": None,
    }
    expected = mealpy.PSO.OriginalPSO(40, 10, c1=1.1).solve(
        task, seed=draw_adapter_seed()
    )
    np.testing.assert_array_equal(actual.best, expected.solution)


def test_mealpy_adapter_with_defaults_emits_no_output_or_logs(capfd, caplog):
    run_search(mealpy.PSO.OriginalPSO)
    assert capfd.readouterr() == ("", "") and not caplog.records


def test_niapy_adapter_with_same_seed_matches_standalone_run():
    from niapy.problems import Problem
    from niapy.task import Task

    class Sphere(Problem):
        _evaluate = staticmethod(compute_sphere)

    actual = run_search(
        partial(niapy.DifferentialEvolution, differential_weight=0.6), 410
    )
    reference_model = niapy.DifferentialEvolution(
        10, differential_weight=0.6, seed=draw_adapter_seed()
    )
    best_position, _ = reference_model.run(Task(Sphere(4, 0, 1), max_evals=410))
    np.testing.assert_array_equal(actual.best, best_position)


@pytest.mark.parametrize(
    "algorithm",
    [
        mealpy.WOA.OriginalWOA,
        mealpy.ABC.OriginalABC,  # variable cost per iteration
        mealpy.SHADE.OriginalSHADE,  # uses the global generator
        niapy.HarrisHawksOptimization,  # schedule depends on iterations
        niapy.GreyWolfOptimizer,  # schedule depends on evaluations
    ],
)
def test_adapter_with_budget_uses_exact_evaluation_count_reproducibly(algorithm):
    original_state = np.random.get_state()[1].copy()  # noqa: NPY002
    first_run, second_run = run_search(algorithm), run_search(algorithm)
    assert first_run.n_evaluations == 400
    assert first_run.n_steps >= 0.9 * first_run.n_steps_planned
    assert first_run.history == second_run.history
    np.testing.assert_array_equal(np.random.get_state()[1], original_state)  # noqa: NPY002


def test_to_optimiser_with_instance_matches_equivalent_description_string():
    for instance, description in [
        (
            mealpy.PSO.OriginalPSO(5, 12, c1=1.1),
            "mealpy:PSO.OriginalPSO(pop_size=12, c1=1.1)",
        ),
        (
            niapy.BatAlgorithm(12, loudness=0.7),
            "niapy.algorithms.basic:BatAlgorithm(population_size=12, loudness=0.7)",
        ),
        (  # get_parameters() omits mutation_rate
            niapy.CoralReefsOptimization(10, mutation_rate=0.9),
            "niapy.algorithms.basic:CoralReefsOptimization(mutation_rate=0.9)",
        ),
    ]:
        history = run_search(instance).history
        assert history == run_search(load_optimiser(description)).history
        assert history != run_search(type(instance)).history


@pytest.mark.parametrize(
    "name",
    [
        "basic:ArtificialBeeColonyAlgorithm",
        "basic:MultiStrategyDifferentialEvolution",
        "modified:DifferentialEvolutionMTSv1",
        "other:NelderMeadMethod",
        "modified:ParameterFreeBatAlgorithm",
    ],
)
def test_niapy_instance_with_constructor_defaults_matches_its_class(name):
    algorithm = load_optimiser(f"niapy.algorithms.{name}").algorithm
    arguments = {} if "ParameterFree" in name else {"population_size": 10}
    assert run_search(algorithm(**arguments)).history == run_search(algorithm).history


def test_adapter_with_invalid_parameter_or_crossover_raises():
    with pytest.raises(ValueError, match="no parameter 'c3'"):
        to_optimiser(partial(mealpy.PSO.OriginalPSO, c3=1))
    with pytest.raises(ValueError, match="reserved parameters 'epoch'"):
        to_optimiser(partial(mealpy.PSO.OriginalPSO, epoch=5))
    with pytest.raises(ValueError, match="Crossover cannot"):
        with_crossover(to_optimiser(niapy.BatAlgorithm))


def test_transfer_functions_on_value_grid_match_mealpy():
    from mealpy.utils import transfer

    x = np.linspace(-8, 8, 33)
    mealpy_names = [
        "sstf_01",
        "sstf_02",
        "sstf_04",
        "sstf_03",
    ]  # mealpy swaps s3 and s4
    mealpy_names += ["vstf_01", "vstf_02", "vstf_03", "vstf_04"]
    for function, name in zip(TRANSFERS.values(), mealpy_names, strict=True):
        np.testing.assert_allclose(function(x), getattr(transfer, name)(x), atol=1e-12)
