"""The optimisers against which NRO and MPAC are compared."""

import math

import numpy as np
from scipy.special import expit, expm1  # np.expm1's rounding depends on the CPU

from genepanel._utils.arrays import Floats
from genepanel.search.base import LeaderOptimiser, Optimiser, Problem, Swarm

EPSILON = 2.2e-16  # MOP is zero in the last iteration


class AOA(Optimiser):
    """The Arithmetic Optimization Algorithm: arithmetic on the best position.

    A candidate is made from the best position b alone. Each coordinate is scaled with
    probability MOA, which grows during the run, and is otherwise shifted::

        scaled:   b MU / MOP   or  b MU MOP
        shifted:  b - MU MOP   or  b + MU MOP

    MOP = 1 - (t / T)^(1 / ALPHA) falls to zero by the last iteration T. A candidate is
    accepted if its fitness is lower. MOA follows the authors' code; in their article it
    is the probability of shifting. b is updated per iteration; in the code, per agent.

    References
    ----------
    Abualigah and others (2021).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    MOA_START = 0.2
    MOA_END = 1.0
    ALPHA = 5
    MU = 0.499

    def step(self, t: int) -> None:
        best, progress = self.problem.best, t / self.problem.n_iterations
        moa = self.MOA_START + (self.MOA_END - self.MOA_START) * progress
        mop = 1 - progress ** (1 / self.ALPHA)
        is_scaled = self.rng.random(self.shape) < moa
        is_first_form = self.rng.random(self.shape) < 0.5
        x_scaled = best * self.MU * np.where(is_first_form, 1 / (mop + EPSILON), mop)
        x_shifted = best + self.MU * np.where(is_first_form, -mop, mop)
        self.keep_better(np.where(is_scaled, x_scaled, x_shifted))


class Bat(Optimiser):
    """The Bat Algorithm: velocity updates, or random walks around the best position b.

    With each u a new uniform number from 0 to 1, a bat at x has two candidates::

        flight:  x + v,  after  v = v + MAX_FREQUENCY u (x - b)
        walk:    b + (2 u - 1) * the mean loudness

    The pulse rate is the probability of a flight. The loudness is the probability of
    accepting a candidate that is no worse. Each accepted move lowers the loudness and
    raises the pulse rate, so the search converges.

    References
    ----------
    Yang (2010).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    MAX_FREQUENCY = 2
    LOUDNESS = 0.9
    MAX_PULSE_RATE = 0.5
    ALPHA = 0.9
    GAMMA = 0.9

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem)
        self.velocity = np.zeros(self.shape)
        self.loudness = np.full(self.shape[0], self.LOUDNESS)
        self.pulse_rate = np.zeros((self.shape[0], 1))

    def step(self, t: int) -> None:
        x, best = self.positions, self.problem.best
        self.velocity += self.MAX_FREQUENCY * self.draw_uniform() * (x - best)
        walk = best + self.loudness.mean() * (2 * self.rng.random(self.shape) - 1)
        is_walking = self.draw_uniform() > self.pulse_rate
        candidates = np.where(is_walking, walk, x + self.velocity)
        may_accept = self.rng.random(len(x)) < self.loudness
        has_moved = self.keep_better(candidates, or_equal=True, only=may_accept)
        self.loudness[has_moved] *= self.ALPHA
        self.pulse_rate[has_moved] = self.MAX_PULSE_RATE * (
            1 - math.exp(-self.GAMMA * t)
        )


class EO(LeaderOptimiser):
    """The Equilibrium Optimizer: exponential decay towards an equilibrium pool.

    Each agent x draws an equilibrium e: one of the four best positions so far, or their
    mean. With a random rate for each coordinate, its candidate is::

        e + (x - e) F + G (1 - F) / rate
        F = +-A1 (exp(-time rate) - 1)
        G = u (e - rate x) F / 2,  or 0 with probability GP

    u is uniform from 0 to 1. The time, and so F, tends to 0. A candidate is accepted
    unless it is worse. A beaten leader is demoted; the authors' code discards it.

    References
    ----------
    Faramarzi and others (2020).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    N_LEADERS = 4
    A1 = 2
    A2 = 1
    GP = 0.5

    def step(self, t: int) -> None:
        x, progress = self.positions, (t - 1) / self.problem.n_iterations
        time = (1 - progress) ** (self.A2 * progress)
        pool = np.vstack([self.leaders, self.leaders.mean(axis=0)])
        equilibrium = pool[self.rng.integers(len(pool), size=len(x))]
        rate = 1 - self.rng.random(self.shape)  # never zero
        sign = np.sign(self.rng.random(self.shape) - 0.5)
        decay = self.A1 * sign * expm1(-time * rate)  # F
        control = 0.5 * self.draw_uniform() * self.draw_bernoulli(1 - self.GP)
        generation = control * (equilibrium - rate * x) * decay  # G
        x_decayed = equilibrium + (x - equilibrium) * decay
        self.keep_better(x_decayed + generation * (1 - decay) / rate, or_equal=True)


class GWO(LeaderOptimiser):
    """The Grey Wolf Optimizer: agents converge to the three best positions.

    These are the leaders; the authors' code instead discards a leader that is beaten.
    An agent at x draws a point near each, with r1 and r2 uniform from 0 to 1::

        leader - a (2 r1 - 1) |2 r2 leader - x|

    It moves to the mean of the three, regardless of fitness. The coefficient a falls
    from A_START towards 0 during the run.

    References
    ----------
    Mirjalili and others (2014).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    N_LEADERS = 3
    A_START = 2

    def step(self, t: int) -> None:
        a = self.A_START * (1 - (t - 1) / self.problem.n_iterations)
        # With fewer than N_LEADERS leaders, repeat the last one.
        ranks = np.minimum(range(self.N_LEADERS), len(self.leaders) - 1)
        leaders = self.leaders[ranks, None]
        r1, r2 = self.rng.random((2, self.N_LEADERS, *self.shape))
        distance = np.abs(2 * r2 * leaders - self.positions)
        points = leaders - a * (2 * r1 - 1) * distance
        self.move_to(points.mean(axis=0))


class PSO(Swarm):
    """Particle Swarm Optimization: attraction to the personal and global bests.

    A particle at x has a personal best p, and the swarm a global best b. With each u a
    new uniform number from 0 to 1::

        v = inertia v + ATTRACTION (u (p - x) + u (b - x))
        x = x + v

    The inertia falls during the run, which shifts the swarm from exploration to
    exploitation. No coordinate of v may exceed MAX_SPEED.

    References
    ----------
    Kennedy and Eberhart (1995).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    INERTIA_START = 0.9
    INERTIA_END = 0.4
    ATTRACTION = 2
    MAX_SPEED = 0.5

    def step(self, t: int) -> None:
        x, progress = self.current, (t - 1) / max(self.problem.n_iterations - 1, 1)
        start, end = self.INERTIA_START, self.INERTIA_END
        inertia = start + (end - start) * progress
        cognitive = self.rng.random(self.shape) * (self.positions - x)
        social = self.rng.random(self.shape) * (self.problem.best - x)
        velocity = inertia * self.velocity + self.ATTRACTION * (cognitive + social)
        self.velocity = velocity.clip(-self.MAX_SPEED, self.MAX_SPEED)
        self.current = (x + self.velocity).clip(0, 1)
        self.keep_better(self.current)


class WSO(Swarm):
    """The White Shark Optimizer: attraction to random agents' personal bests.

    An agent at x draws any agent's personal best p, and a random attraction::

        v = constriction v + attraction (p - x)
        x = x + v / frequency

    With a rising probability, x is not moved. Schooling occasionally averages a point
    near the best with the previous agent. v follows the authors' code, not the article.
    That code skips an out-of-bounds agent; here a clipped copy is evaluated.

    References
    ----------
    Braik and others (2022).
    :cite:t:`makhadmeh2025` compare it with MPAC.
    """

    TAU = 4.11
    MIN_FREQUENCY = 0.07
    MAX_FREQUENCY = 0.75
    A0 = 6.25
    A1 = 100
    A2 = 0.0005

    def step(self, t: int) -> None:
        x, T = self.current, self.problem.n_iterations
        constriction = 2 / abs(2 - self.TAU - math.sqrt(self.TAU**2 - 4 * self.TAU))
        low, high = self.MIN_FREQUENCY, self.MAX_FREQUENCY
        frequency = low + (high - low) / (high + low)
        # This is 1 / (A0 + exp((T / 2 - t) / A1)), in a form that cannot overflow.
        rest_probability = expit(math.log(self.A0) - (T / 2 - t) / self.A1) / self.A0
        u = [self.draw_uniform() for _ in range(4)]
        attraction = np.abs(2 * u[0] - u[1] - u[2]) / (1 + 2 * u[3])
        target = self.positions[self.anyone()]
        self.velocity = constriction * self.velocity + attraction * (target - x)
        x_moved = x + self.velocity / frequency
        x = np.where(self.draw_bernoulli(rest_probability), x.clip(0, 1), x_moved)
        self.current = self.apply_schooling(x, 1 - math.exp(-self.A2 * t / T))
        self.keep_better(self.current)

    def apply_schooling(self, x: Floats, probability: float) -> Floats:
        """Update coordinates with `probability`, in order: row i reads row i - 1."""
        best = self.problem.best
        for i, j in np.argwhere(self.rng.random(self.shape) < probability):
            u = self.rng.random(4)
            sign = 1 if u[0] < 0.5 else -1
            near_best = best[j] + sign * u[1] * u[2] * abs(best[j] - x[i, j])
            if i == 0:  # no previous agent
                x[i, j] = near_best
            else:
                x[i, j] = u[3] * (near_best + x[i - 1, j]) / 2
        return x


class RandomSearch(Optimiser):
    """Draw an independent uniform population in every iteration.

    Every panel of a given size is equally likely. An optimiser that does no better, for
    the same number of evaluations, owes its results to the filter and the budget.
    """

    reads_fitness = False

    def step(self, t: int) -> None:
        self.move_to(self.start())


class RandomSizes(RandomSearch):
    """Random search for panels of free size: draw a size, then that many genes.

    Uniform positions would nearly always select about half the pool.
    """

    reads_fitness = False
    proposes_panels = True

    def start(self) -> Floats:
        n_agents, n_genes = self.shape
        sizes = self.rng.integers(1, n_genes + 1, (n_agents, 1))
        first_genes = np.arange(n_genes) < sizes
        return self.rng.permuted(first_genes, axis=1).astype(float)


ADD, DROP, SWAP = range(3)


class LocalSearch(RandomSizes):
    """Hill climbing: move one panel to its best neighbour, unless that is worse.

    It starts from the best of a population of random panels. In each step, every agent
    makes one random change to the panel: it adds a gene, drops one, or does both. Where
    the size is fixed, decoding makes a swap of any change. There are no restarts.
    """

    def __init__(self, problem: Problem) -> None:
        self.panel_fitness = np.inf
        super().__init__(problem)

    def evaluate(self, positions: Floats) -> Floats:
        fitness = super().evaluate(positions)
        best = fitness.argmin()
        if fitness[best] <= self.panel_fitness:  # accept ties, to cross plateaus
            self.panel = self.problem.solutions[best] > 0.5
            self.panel_fitness = fitness[best]
        return fitness

    def step(self, t: int) -> None:
        n_agents = self.shape[0]
        neighbours = np.tile(self.panel.astype(float), (n_agents, 1))
        change = self.rng.choice([ADD, DROP, SWAP], n_agents)
        for agents, mask, value in [
            (np.flatnonzero(change != DROP), ~self.panel, 1),
            (np.flatnonzero(change != ADD), self.panel, 0),
        ]:
            if mask.any():
                genes = self.rng.choice(np.flatnonzero(mask), len(agents))
                neighbours[agents, genes] = value
        self.move_to(neighbours)
