"""Two variants of the F-NRO paper's Nuclear Reaction Optimization.

Equation numbers are the paper's. Neither variant is the original NRO: both replace the
population every generation, without selection.
"""

import math

import numpy as np

from genepanel._utils.arrays import Floats
from genepanel._utils.messages import InputError
from genepanel.search.base import (
    Optimiser,
    Problem,
    draw_levy_steps,
    draw_masks,
    draw_partners,
)

EPSILON = 1e-8  # keeps the neutron, a ratio of positions, finite
ABSOLUTE_TOLERANCE, RELATIVE_TOLERANCE = 1e-8, 1e-5  # for equality of two agents
PRINTED_TOLERANCE = 1e-9  # likewise; the printed equations specify none


class NRO(Optimiser):
    """Nuclear Reaction Optimization as in the F-NRO paper's reference code.

    Each generation applies three stages to every agent x. With a and b two random
    agents after fission, each u uniform from 0 to 1, and the neutron a ratio of two
    agents' positions::

        fission:     product = normal about x or best, + u (best - mutation neutron)
        ionisation:  ion     = a +- u (b - product)
        fusion:      x       = ion + u (a - best) + u (b - best),  or a Levy step

    The program also flips a fifth of the coordinates and restarts a tenth of the
    agents, which the paper does not mention. The result replaces the population
    regardless of fitness, which acts only through the best position so far.

    References
    ----------
    :cite:t:`alkamli2025`, Eqs. 6-14.
    """

    # The values in the authors' program.
    FLIP_FRACTION, RESTART_PROBABILITY = 0.2, 0.1
    LEVY_SCALE, LEVY_EXPONENT = 0.05, 1.8
    reads_fitness = False

    def __init__(self, problem: Problem) -> None:
        for name in dir(self):
            is_fraction = name.endswith(("_FRACTION", "_PROBABILITY"))
            if is_fraction and not 0 <= (value := getattr(self, name)) <= 1:
                raise InputError(f"{name} must be from 0 to 1; got {value}.")
        super().__init__(problem)

    def get_iterations(self) -> range:
        return super().get_iterations()[:-1]  # initialisation counts as one

    def step(self, t: int) -> None:
        products = self.apply_fission(self.positions, t)
        self.select_survivors(self.apply_fusion(products))

    def apply_fission(self, x: Floats, t: int) -> Floats:
        """Return the fission products of the positions `x` in generation `t`.

        Each is a Gaussian sample around its agent or the best position, with flipped
        coordinates and a Levy flight. The result has the shape of `x`, and is clipped.
        """
        best = self.problem.best
        sigma = math.log(t) / t * np.abs(x - x.mean(axis=0))  # for Eqs. 7 and 8
        neutron = x / (x[self.anyone()] + EPSILON)
        is_near_best = self.draw_bernoulli()
        mutation = np.where(is_near_best, 1, 2) + self.draw_bernoulli()  # Eqs. 9 and 10
        centre = np.where(is_near_best, best, x)
        products = centre + sigma * self.rng.standard_normal(self.shape)
        products += self.draw_uniform() * (best - mutation * neutron)  # Eq. 6
        # The paper mentions neither this flip nor the shift that follows it.
        flip_mask = draw_masks(self.rng, x.shape, int(self.FLIP_FRACTION * x.shape[1]))
        products = np.where(flip_mask, 1 - products, products)
        return (products + self.draw_levy_flight()).clip(0, 1)

    def apply_fusion(self, products: Floats) -> Floats:
        """Return the candidates after ionisation, fusion and restarts of `products`."""
        n_agents = len(products)
        a_indices = self.anyone()
        shifts = self.rng.integers(1, n_agents, size=n_agents)  # so that b is not a
        a, b = products[a_indices], products[(a_indices + shifts) % n_agents]
        sign = np.where(self.draw_bernoulli(), 1, -1)
        ions = a + sign * self.draw_uniform() * (b - products)  # Eq. 11
        tolerance = ABSOLUTE_TOLERANCE + RELATIVE_TOLERANCE * b
        is_equal = (np.abs(a - b) <= tolerance).all(axis=1)
        offset = products[is_equal] - a[is_equal]
        ions[is_equal] += self.draw_levy_flight()[is_equal] * offset  # for Eq. 12
        x = self.fuse_ions(ions, a, b, products)
        # The paper does not mention restarts.
        is_restarted = self.draw_bernoulli(self.RESTART_PROBABILITY).ravel()
        x[is_restarted] = self.rng.random((is_restarted.sum(), self.shape[1]))
        return x

    def fuse_ions(self, ions: Floats, a: Floats, b: Floats, products: Floats) -> Floats:
        """Return `ions` moved by their partners `a` and `b`, or by a Levy flight."""
        best = self.problem.best
        return ions + np.where(
            self.draw_bernoulli(),
            # Eq. 13
            self.draw_uniform() * (a - best) + self.draw_uniform() * (b - best),
            self.draw_levy_flight() * (ions - best),  # Eq. 14
        )

    def draw_levy_flight(self) -> Floats:
        """Draw one Levy step per agent, with shape (n_agents, 1), for either stage."""
        steps = draw_levy_steps(self.rng, self.LEVY_EXPONENT, (self.shape[0], 1))
        return self.LEVY_SCALE * steps

    def select_survivors(self, candidates: Floats) -> None:
        """Evaluate `candidates`, and replace every agent regardless of fitness."""
        self.move_to(candidates)


class GNR(NRO):
    """`NRO` with uniform crossover in its fusion, as in the code of F-NRO's sequel.

    References
    ----------
    :cite:t:`alkamli2025gnr`, Algorithm 1.
    """

    CROSSOVER_PROBABILITY, BEST_PROBABILITY = 0.3, 0.8
    reads_fitness = False

    def fuse_ions(self, ions: Floats, a: Floats, b: Floats, products: Floats) -> Floats:
        """Replace some fused ions by a child of the best position and one product."""
        x = super().fuse_ions(ions, a, b, products)
        is_from_best = self.rng.random(self.shape) < self.BEST_PROBABILITY
        children = np.where(is_from_best, self.problem.best, products[self.anyone()])
        return np.where(self.draw_bernoulli(self.CROSSOVER_PROBABILITY), children, x)


class PrintedNRO(Optimiser):
    """Nuclear Reaction Optimization as in the F-NRO paper's equations.

    It has the three stages of `NRO`, with no flips and no restarts. Positions are
    clipped after each stage. A Levy step is taken only where two agents coincide, so
    that their difference would move nothing.

    References
    ----------
    :cite:t:`alkamli2025`, Eqs. 6-14.
    """

    LEVY_SCALE, LEVY_EXPONENT = 0.01, 1.5  # the equations specify neither
    reads_fitness = False

    def step(self, t: int) -> None:
        products = self.apply_fission(self.positions, t)
        self.move_to(self.apply_fusion(self.apply_ionisation(products)))

    def apply_fission(self, x: Floats, t: int) -> Floats:
        """Return Gaussian samples around each row of `x`, or the best position."""
        best = self.problem.best
        numerator, denominator, partner = x[draw_partners(self.rng, len(x), 3)]
        is_near_best = self.draw_bernoulli()
        distance = np.abs(np.where(is_near_best, x, partner) - best)
        sigma = math.log(t) / t * distance  # Eqs. 7 and 8
        mutation = np.where(is_near_best, 1, 2) + self.draw_bernoulli()  # Eqs. 9 and 10
        centre = np.where(is_near_best, best, x)
        products = centre + sigma * self.rng.standard_normal(self.shape)
        products += self.rng.standard_normal((len(x), 1)) * best
        products -= mutation * numerator / (denominator + EPSILON)  # Eq. 6
        return products.clip(0, 1)

    def apply_ionisation(self, products: Floats) -> Floats:
        """Return the ions of `products`: a random partner plus a scaled difference."""
        a, b = products[draw_partners(self.rng, len(products), 2)]
        # Eq. 11, with both its signs.
        ions = a + self.rng.uniform(-1, 1, self.shape) * (b - products)
        is_equal = np.abs(b - products) <= PRINTED_TOLERANCE
        offset = (products - self.problem.best)[is_equal]
        ions[is_equal] = products[is_equal] + self.apply_levy_flight(offset)  # Eq. 12
        return ions.clip(0, 1)

    def apply_fusion(self, ions: Floats) -> Floats:
        """Return `ions` moved by two partners' offsets from the best position."""
        best = self.problem.best
        a, b = ions[draw_partners(self.rng, len(ions), 2)]
        # Eq. 13
        x = ions + self.draw_uniform() * (a - best) + self.draw_uniform() * (b - best)
        is_equal = (np.abs(a - b) <= PRINTED_TOLERANCE).all(axis=1)
        offset = ions[is_equal] - best
        x[is_equal] = ions[is_equal] + self.apply_levy_flight(offset)  # Eq. 14
        return x

    def apply_levy_flight(self, offset: Floats) -> Floats:
        """Multiply each coordinate of `offset` by an independent Levy step."""
        steps = draw_levy_steps(self.rng, self.LEVY_EXPONENT, offset.shape)
        return self.LEVY_SCALE * steps * offset
