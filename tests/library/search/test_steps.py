"""Compare one step of each optimiser with hand-computed values, for fixed draws.

Two agents start at 0.2 and 0.6 on a line whose fitness is the position, so the best is
0.2. Every uniform draw is `u`, and every normal draw is 0.5.
"""

import math

import numpy as np
import pytest

from genepanel.search import AOA, EO, GWO, MPA, PSO, WSO, Bat, Search

LEVY = 0.05 * 0.696575 * 0.5 / 0.5 ** (2 / 3)


class ConstantGenerator:
    def __init__(self, u):
        self.u, self.reverse = u, True

    def random(self, shape=()):
        return np.full(shape, self.u)

    def standard_normal(self, shape):
        return np.full(shape, 0.5)

    def integers(self, n, size):
        return np.arange(n)[::-1][:size]  # the other agent; the last of a pool first

    def permutation(self, x):
        self.reverse = not self.reverse
        return x[::-1] if self.reverse else x


def create_optimiser(optimiser, u, n_iterations=6):
    """Return an initialised optimiser, and the list that records its evaluations."""

    class FixedStart(optimiser):
        def start(self):
            return np.array([[0.2], [0.6]])

    batches = []
    search = Search(
        lambda x: batches.append(x.ravel().tolist()) or x[:, 0],
        (2, 1),
        n_iterations=n_iterations,
    )
    search._score_with_cache = search.score  # no cache, so that every request is seen
    search.rng = ConstantGenerator(u)
    population = FixedStart(search)
    batches.clear()
    return population, batches


def make_approx(expected):
    return pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(
    ("t", "expected"),
    [
        (2, [0.2 + 0.1 * 0.1, 0.6 + 0.1 * -0.1]),  # P u B = 0.1, times b - B x
        (
            3,
            [
                0.2 + 0.2 * LEVY * (0.2 - 0.2 * LEVY),
                0.2 + 0.25 * (2 / 3) ** (2 / 3) * -0.5,
            ],
        ),
        (
            5,
            [
                0.2 + 0.5 * (1 / 3) ** (4 / 3) * LEVY * (0.2 * LEVY - x)
                for x in (0.2, 0.6)
            ],
        ),
    ],
)
def test_mpa_step_in_each_phase_matches_published_update_rule(t, expected):
    mpa, batches = create_optimiser(MPA, u=0.4)
    mpa.step(t)
    assert batches[0] == make_approx(expected)


def test_mpa_step_with_worse_candidate_reverts_position_before_fads():
    mpa, batches = create_optimiser(MPA, u=0.4)
    mpa.step(1)
    # The first agent reverts to 0.2. Then 0.2 * 0.6 + 0.4 = 0.52 times the difference.
    assert batches[1] == make_approx([0, 0.59 + 0.52 * 0.39])
    assert mpa.positions.ravel() == make_approx([0, 0.59])
    mpa, _ = create_optimiser(MPA, u=0.1)  # below FADs, so all jump by CF u
    assert mpa.apply_fads(cf=0.5).ravel() == make_approx([0.25, 0.65])


@pytest.mark.parametrize(
    ("u", "t", "expected"),
    [
        (0.1, 1, 0.2 * 0.499 / 0.5),  # with T = 32 and t = 1: MOA = 0.225, MOP = 0.5
        (0.3, 1, 0),  # 0.2 - 0.2495, clipped
        (0.7, 1, 0.2 + 0.499 * 0.5),
        (0.55, 16, 0.2 * 0.499 * (1 - 0.5**0.2)),  # MOA = 0.6
    ],
)
def test_aoa_step_with_each_operator_matches_published_update_rule(u, t, expected):
    aoa, batches = create_optimiser(AOA, u, n_iterations=32)
    aoa.step(t)
    assert batches[0] == make_approx([expected] * 2)
    assert aoa.positions.ravel() == make_approx(
        [min(expected, 0.2), min(expected, 0.6)]
    )


def test_bat_step_with_accepted_move_updates_loudness_and_pulse_rate():
    bat, batches = create_optimiser(Bat, u=0.6)
    bat.pulse_rate[0] = 0.7
    bat.velocity[0] = 0.1
    bat.step(1)
    assert batches[0] == make_approx(
        [0.2 + 0.1, 0.2 + 0.9 * 0.2]
    )  # one flies, one walks
    assert bat.velocity.ravel() == make_approx([0.1, 1.2 * 0.4])
    assert bat.positions.ravel() == make_approx([0.2, 0.38])
    assert bat.loudness == make_approx([0.9, 0.81])
    assert bat.pulse_rate.ravel() == make_approx([0.7, 0.5 * 0.593430])


def test_bat_step_with_low_loudness_rejects_move_but_updates_best():
    bat, _ = create_optimiser(Bat, u=0.25)
    bat.loudness[:] = 0.2
    bat.step(1)
    assert bat.positions.ravel() == make_approx([0.2, 0.6])
    assert bat.problem.best == make_approx([0.1])


def test_pso_step_with_high_velocity_clips_velocity():
    pso, batches = create_optimiser(PSO, u=0.25)
    pso.current[:], pso.velocity[:] = [[0.3], [0.8]], [[1.0], [0.25]]
    pso.step(2)  # the inertia is 0.8
    assert pso.velocity.ravel() == make_approx(
        [0.5, 0.2 - 0.1 - 0.3]
    )  # 0.7 exceeds MAX_SPEED
    assert batches[0] == make_approx([0.8, 0.6])
    assert pso.positions.ravel() == make_approx([0.2, 0.6])


@pytest.mark.parametrize("is_moving", [True, False])
def test_wso_step_with_moving_or_stationary_agents_matches_published_update_rule(
    is_moving,
):
    wso, batches = create_optimiser(
        WSO, u=0.5
    )  # at t = T / 2 the rest probability is 1 / 7.25
    draws = iter([0.9, 0.3, 0.5, 0.5, 0.138 if is_moving else 0.137])
    wso.draw_uniform = lambda: np.full((2, 1), next(draws))
    wso.velocity[:] = 0.1
    wso.step(3)
    velocity = np.array([0.2, -0.2]) + 0.1 * 2 / (2.11 + math.sqrt(0.4521))
    assert wso.velocity.ravel() == make_approx(velocity)
    assert batches[0] == make_approx(
        [0.2, 0.6] + is_moving * velocity / (0.07 + 0.68 / 0.82)
    )


def test_wso_schooling_with_fixed_draws_averages_with_previous_agent():
    wso, _ = create_optimiser(WSO, u=0.25)
    expected_0, expected_1 = 0.2 + 0.2 / 16, 0.2 + 0.4 / 16
    positions = wso.apply_schooling(np.array([[0.4], [0.6]]), probability=1)
    assert positions.ravel() == make_approx([expected_0, (expected_1 + expected_0) / 8])


def test_eo_step_with_fixed_draws_matches_update_rule_and_updates_leaders():
    eo, batches = create_optimiser(
        EO, u=0.2
    )  # the agents draw the leaders' mean, and 0.6
    eo.step(4)
    f = -2 * (math.exp(-(0.5**0.5) * 0.8) - 1)
    generation_factor = 0.1 * f * (1 - f) / 0.8
    assert batches[0] == make_approx(
        [0.4 - 0.2 * f + 0.24 * generation_factor, 0.6 + 0.12 * generation_factor]
    )
    assert eo.leaders.ravel() == make_approx([0.2, batches[0][0], 0.6, batches[0][1]])


def test_gwo_step_with_fixed_draws_moves_to_mean_of_leader_points():
    gwo, _ = create_optimiser(GWO, u=0.25)  # the leaders are 0.2, 0.6 and 0.6 again
    gwo.step(4)  # a = 1, so each point is e + |e / 2 - x| / 2
    assert gwo.positions.ravel() == make_approx(
        [(0.25 + 0.65 * 2) / 3, (0.45 + 0.75 * 2) / 3]
    )
