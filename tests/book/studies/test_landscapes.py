import numpy as np
import pytest

from genepanel_book.studies import landscapes, mpac


def test_landscape_functions_at_known_points_match_hand_calculation():
    z = np.array([[0, 0], [0.5, -1]])
    assert landscapes.evaluate_sphere(z).tolist() == [0, 1.25]
    assert landscapes.evaluate_rastrigin(z).tolist() == [0, 21.25]
    assert landscapes.evaluate_rosenbrock(z).tolist() == [0, 100 * 2.25**2 + 0.25]


@pytest.mark.slow
def test_benchmark_optimisers_except_bat_outperform_random_search():
    runs = landscapes.benchmark_optimisers(
        mpac.OPTIMISERS, 10, 30, 3030, n_runs=7, seed=1
    )
    medians = runs.pivot_table("fitness", "function", "optimiser", "median")
    beats_random = medians.lt(medians.pop("random"), axis=0).all()
    assert set(beats_random.index[~beats_random]) <= {
        "bat"
    }  # the book shows that it does not
