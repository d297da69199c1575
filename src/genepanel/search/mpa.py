"""The Marine Predators Algorithm (Faramarzi and others, 2020)."""

import numpy as np

from genepanel._utils.arrays import Floats
from genepanel.search.base import Optimiser, draw_levy_steps


class MPA(Optimiser):
    """The Marine Predators Algorithm: Brownian and Levy moves in three phases.

    An agent at x moves either as prey, relative to x, or as the predator, relative to
    the best position so far, b (the papers' Elite matrix)::

        prey:      x + P u r (b - r x)
        predator:  b + P CF r (r b - x)

    u is uniform from 0 to 1. r is a Brownian (normal) step, or a heavy-tailed Levy
    step. CF falls from 1 towards 0 during the run.

    In the first third of the run all agents are Brownian prey. In the second, half are
    Levy prey and half Brownian predators. In the last, all are Levy predators. A random
    jump, `apply_fads`, follows each move. Either is accepted unless it is worse.

    References
    ----------
    :cite:t:`faramarzi2020`. Equation numbers are those of :cite:t:`makhadmeh2025`.
    """

    P = 0.5
    FADS = 0.2
    LEVY_SCALE = 0.05
    LEVY_EXPONENT = 1.5

    def step(self, t: int) -> None:
        progress = (t - 1) / self.problem.n_iterations
        cf = (1 - progress) ** (2 * progress)
        # Marine memory: a move is reverted only if it is strictly worse.
        self.keep_better(self.propose_candidates(progress, cf), or_equal=True)
        self.keep_better(self.apply_fads(cf), or_equal=True)

    def propose_candidates(self, progress: float, cf: float) -> Floats:
        """Return the candidates of the phase at `progress`, a fraction of the run."""
        x = self.positions
        if progress < 1 / 3:
            return self.move_prey(x, self.rng.standard_normal(x.shape))  # Eq. 4
        if progress < 2 / 3:
            x_prey, x_predator = np.split(x, [len(x) // 2])
            new_prey = self.move_prey(x_prey, self.draw_levy_flight(x_prey))  # Eq. 6
            brownian_steps = self.rng.standard_normal(x_predator.shape)
            new_predators = self.move_predator(x_predator, brownian_steps, cf)  # Eq. 9
            return np.vstack([new_prey, new_predators])
        return self.move_predator(x, self.draw_levy_flight(x), cf)  # Eq. 11

    def move_prey(self, x: Floats, steps: Floats) -> Floats:
        direction = self.problem.best - steps * x
        return x + self.P * self.rng.random(x.shape) * steps * direction

    def move_predator(self, x: Floats, steps: Floats, cf: float) -> Floats:
        best_position = self.problem.best
        return best_position + self.P * cf * steps * (steps * best_position - x)

    def draw_levy_flight(self, x: Floats) -> Floats:
        """Return a Levy step for each coordinate of `x`."""
        return self.LEVY_SCALE * draw_levy_steps(self.rng, self.LEVY_EXPONENT, x.shape)

    def apply_fads(self, cf: float) -> Floats:
        """Return candidates after the jumps at fish aggregating devices (Eq. 12)."""
        x, rng = self.positions, self.rng
        if rng.random() < self.FADS:  # one draw decides for all the agents
            jump_steps = cf * rng.random(x.shape)
            is_jumping = rng.random(x.shape) < self.FADS
            return x + jump_steps * is_jumping
        r = rng.random()
        difference = rng.permutation(x) - rng.permutation(x)
        return x + (self.FADS * (1 - r) + r) * difference
