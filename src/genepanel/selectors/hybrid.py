"""Hybrid filter-wrapper gene selection, with the F-NRO and rMRMR-MPAC presets."""

from collections.abc import Callable, Collection
from dataclasses import KW_ONLY, dataclass
from functools import partial
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from genepanel._utils import validation
from genepanel._utils.arrays import Bools, Floats, Ints
from genepanel._utils.messages import InputError
from genepanel.evaluate import DealtFolds, Evaluator, KNNEvaluator, SVMEvaluator
from genepanel.evaluate.base import EstimatorEvaluator
from genepanel.evaluate.folds import make_group_splits
from genepanel.filters import FILTERS
from genepanel.filters.ranking import Filter, top_genes
from genepanel.preprocess import create_array_standardiser
from genepanel.search import OPTIMISERS, Optimiser, Search, loop, with_crossover
from genepanel.search.budget import run_with_budget
from genepanel.search.loading import to_optimiser
from genepanel.selectors.base import PanelEstimator, clone_with_seed

Validator = Callable[[str, Any], None]


def require_min(min_value: int) -> Validator:
    return partial(validation.check_integer, low=min_value)


def accept_none(validator: Validator) -> Validator:
    return lambda name, value: None if value is None else validator(name, value)


def _accept_auto(validator: Validator) -> Validator:
    return lambda name, value: None if value == "auto" else validator(name, value)


def _accept_names(
    choices: Collection[str], is_custom: Callable[[Any], bool]
) -> Validator:
    """Return a validator that accepts `choices`, or a value that is `is_custom`."""
    validator = partial(validation.check_choice, choices=choices)
    return lambda name, value: None if is_custom(value) else validator(name, value)


VALIDATORS: dict[str, Validator] = {
    "n_genes": accept_none(require_min(1)),
    "max_genes": require_min(1),
    "budget": require_min(1),
    "filter": _accept_names(FILTERS, callable),
    "pool_size": require_min(1),
    "optimiser": _accept_names(OPTIMISERS, lambda value: not isinstance(value, str)),
    "population": require_min(4),  # an agent and three partners
    "n_iterations": _accept_auto(require_min(1)),
    "patience": _accept_auto(accept_none(require_min(1))),
    "max_evaluations": accept_none(require_min(1)),
    "C": validation.check_positive,
    "crossover": validation.check_boolean,
    "evaluator": _accept_names(("svm", "knn"), lambda value: hasattr(value, "predict")),
    "transfer": partial(
        validation.check_choice, choices=("threshold", "mirrored", *loop.TRANSFERS)
    ),
    "n_neighbors": require_min(1),
    "scale": accept_none(validation.check_boolean),
    "accuracy_weight": partial(validation.check_positive, high=1),
}


def check_parameters(parameters: dict[str, Any]) -> None:
    for name, value in parameters.items():
        if name in VALIDATORS:
            VALIDATORS[name](name, value)


FITNESS_DECIMALS = 12  # fitness is rounded, so that equal values tie
N_SKLEARN_SEEDS = 2**32


class Limits(NamedTuple):
    """The stopping criteria of a search, other than its evaluation budget."""

    n_iterations: int | None  # None: fitted to the budget
    patience: int | None


@dataclass(eq=False, repr=False)
class Hybrid(PanelEstimator):
    """Select genes by a filter, then a search that maximises cross-validated accuracy.

    Parameters
    ----------
    n_genes : int or None
        The size of the panel. With None the search chooses it; see `accuracy_weight`.
    filter : str or callable
        A name in ``filters.FILTERS``, or a score function.
    pool_size : int
        How many genes the filter keeps.
    optimiser : str or class
        A name in ``search.OPTIMISERS``, your own subclass of `Optimiser`, or an
        optimiser of mealpy or niapy.
    crossover : bool
        End each iteration with a round of crossover.
    population : int
        The number of agents.
    max_evaluations : int or None
        The budget of subset evaluations. All of it is used, unless a number for
        `n_iterations` or `patience` ends the search sooner.
    n_iterations : int or "auto"
        The length of the optimiser's schedule. "auto" fits it to the budget, and
        without one is 100.
    patience : int, None or "auto"
        Stop after this many iterations without improvement. "auto" means None, except
        in a preset without a budget.
    evaluator : "svm", "knn" or a scikit-learn classifier
        The classifier that scores subsets and predicts. The named ones are far faster.
    C, n_neighbors : float, int
        The penalty of the linear SVM, and the number of neighbours of kNN.
    scale : bool or None
        Whether to z-score the genes. None does, except for "knn", as in the papers.
    cv : int, splitter or None
        The folds that score a subset; None is leave-one-out.
    accuracy_weight : float
        Where the size is free, the fitness is this times the error rate, plus the
        rest times the fraction of the pool that is selected.
    transfer : "threshold", "mirrored", "s1" to "s4", or "v1" to "v4"
        Where the size is free, a gene is selected if its coordinate is above one half,
        below it ("mirrored"), or stochastically, by an S- or V-shaped function.
    random_state : int or None
        Fixes the search and the folds.

    Attributes
    ----------
    apparent_accuracy_ : float
        The panel's cross-validated accuracy on the samples that chose it. The search
        maximised it, so it overstates the accuracy on new samples.
    fitness_ : float
        The minimised objective. For a fixed size, it is the apparent error rate.
        It excludes any forced genes, and is NaN if they fill the panel.
    n_evaluations_, n_distinct_ : int
        The number of subsets evaluated, and of distinct ones among them.
    n_iterations_planned_, n_iterations_ : int
        The length of the optimiser's schedule, and how much of it was begun.
    history_ : list of (iteration, evaluations so far, best fitness of the round)
        One entry for each scoring of the population.
    """

    n_genes: int | None = 5
    _: KW_ONLY
    filter: str | Filter = "f_score"
    pool_size: int = 100
    optimiser: str | type[Optimiser] = "random"
    crossover: bool = False
    population: int = 100
    n_iterations: int | str = "auto"
    patience: int | str | None = "auto"
    max_evaluations: int | None = None
    evaluator: Any = "svm"
    C: float = 1.0
    n_neighbors: int = 5
    scale: bool | None = None
    cv: Any = None
    accuracy_weight: float = 0.99
    transfer: str = "threshold"
    random_state: int | np.random.RandomState | None = None
    _is_search = True
    DEFAULT_LIMITS = Limits(n_iterations=100, patience=None)  # without a budget

    def limits(self) -> Limits:
        """Return the effective `n_iterations` and `patience`, with "auto" resolved."""
        defaults = Limits(None, None) if self.max_evaluations else self.DEFAULT_LIMITS
        overrides: dict[str, Any] = {
            name: getattr(self, name)
            for name in Limits._fields
            if getattr(self, name) != "auto"
        }
        return defaults._replace(**overrides)

    def _select_genes(self, X: Floats, y: NDArray[Any], groups: Ints | None) -> Ints:
        pool, X_pool = self.build_pool(X, y)
        evaluator = self._make_evaluator(X_pool, y, groups)
        search = self._run_search(evaluator)

        panel = search.best_solution
        if not panel.any():  # no non-empty subset was better: use the top-ranked gene
            panel[0] = True
        self.apparent_predictions_ = evaluator.predict([panel])[0]
        self.fitness_ = float(self._compute_fitness(evaluator, False, panel[None])[0])
        self.n_evaluations_, self.n_distinct_ = search.n_evaluations, search.n_distinct
        self.n_iterations_planned_ = search.n_steps_planned
        self.n_iterations_, self.history_ = search.n_steps, search.history
        return pool[panel]

    def _record_no_search(self) -> None:
        self.fitness_, self.history_ = np.nan, []
        self.n_evaluations_ = self.n_distinct_ = 0
        self.n_iterations_planned_ = self.n_iterations_ = 0

    def build_pool(self, X: Floats, y: NDArray[Any]) -> tuple[Ints, Floats]:
        """Return the column indices of `X` that pass `filter`, and their values."""
        check_parameters(self.get_params(deep=False))
        if self.n_genes and self.n_genes > min(X.shape[1], self.pool_size):
            raise InputError(
                f"n_genes = {self.n_genes} must not exceed n_features = {X.shape[1]} "
                f"or pool_size = {self.pool_size}."
            )
        if self.n_genes and self.transfer != "threshold":
            raise InputError(
                f"n_genes cannot be fixed with transfer={self.transfer!r}, which "
                f"determines the panel size; expected None, got {self.n_genes}."
            )
        X = create_array_standardiser(self.is_scaled()).fit_transform(X)
        columns = top_genes(self.filter, X, y, self.pool_size)
        return columns, X[:, columns]

    def _run_search(self, evaluator: Evaluator) -> Search:
        """Run the optimiser on the genes of `evaluator`, and return the `Search`."""
        optimiser = to_optimiser(self.optimiser)
        if self.crossover:
            optimiser = with_crossover(optimiser)
        n_iterations, patience = self.limits()
        create_search = partial(
            Search,
            partial(self._compute_fitness, evaluator, not optimiser.reads_fitness),
            (self.population, evaluator.X.shape[1]),
            decode=self._get_decoder(optimiser),
            patience=patience,
            max_evaluations=self.max_evaluations,
            seed=self.seed_,
        )
        if n_iterations is None:
            search = run_with_budget(optimiser, create_search)
        else:
            search = create_search(n_iterations=n_iterations).run(optimiser)
        if not search.n_evaluations:
            raise InputError(f"{optimiser.__name__} must call evaluate; got 0 calls.")
        return search

    def _get_decoder(self, optimiser: type[Optimiser]) -> loop.Decoder:
        if self.n_genes:
            return partial(loop.decode_top_k, k=self.n_genes)
        if self.transfer == "threshold":
            return loop.decode_threshold
        if optimiser.proposes_panels:
            return loop.decode_binary
        if self.transfer == "mirrored":
            return loop.decode_mirrored
        return partial(loop.decode_stochastic, transfer=self.transfer)

    def _compute_fitness(
        self, evaluator: Evaluator, only_records: bool, subsets: Bools
    ) -> Floats:
        """Return the error rates of `subsets`, plus a size penalty if size is free."""
        if self.n_genes:
            return 1 - evaluator.accuracy(subsets, only_records=only_records)
        size_fraction = np.count_nonzero(subsets, axis=1) / subsets.shape[1]
        has_genes, weight = size_fraction > 0, self.accuracy_weight
        fitness = np.ones(len(subsets))  # the maximum, for an empty subset
        error = 1 - evaluator.accuracy(subsets[has_genes])
        # The MPAC paper's Eq. 15.
        fitness[has_genes] = weight * error + (1 - weight) * size_fraction[has_genes]
        return fitness.round(FITNESS_DECIMALS)

    def is_scaled(self) -> bool:
        """Return whether genes are z-scored: `scale`, or by default unless kNN."""
        return self.evaluator != "knn" if self.scale is None else self.scale

    def _make_evaluator(
        self, X: Floats, y: NDArray[Any], groups: Ints | None
    ) -> Evaluator:
        cv = self.cv
        if isinstance(cv, Integral):
            cv = DealtFolds(int(cv), self.seed_)
        cv = make_group_splits(cv, y, groups, self.seed_)
        if self.evaluator == "svm":
            return SVMEvaluator(X, y, self.C, cv)
        if self.evaluator == "knn":
            return KNNEvaluator(X, y, self.n_neighbors, cv)
        return EstimatorEvaluator(X, y, self._clone_classifier(), cv)

    def _clone_classifier(self) -> Any:
        """Return a clone of `evaluator`, seeded with `seed_` if it is unseeded."""
        seed = getattr(self, "seed_", 0) % N_SKLEARN_SEEDS
        return clone_with_seed(self.evaluator, seed)

    def _build_classifier(self) -> Any:
        if self.evaluator == "svm":
            classifier = SVC(kernel="linear", C=self.C)
        elif self.evaluator == "knn":
            classifier = KNeighborsClassifier(self.n_neighbors)
        else:
            classifier = self._clone_classifier()
        return make_pipeline(create_array_standardiser(self.is_scaled()), classifier)


@dataclass(eq=False, repr=False, kw_only=True)
class FNRO(Hybrid):
    """F-score, then Nuclear Reaction Optimization, scored by a leave-one-out SVM.

    The default optimiser is the variant that produced the paper's tables; the one in
    its equations is ``"nro_printed"``. All arguments are those of `Hybrid`. Without a
    budget, it stops after 30 iterations, or 5 without improvement.

    References
    ----------
    :cite:t:`alkamli2025`.

    Examples
    --------
    >>> import genepanel as gp
    >>> colon = gp.load("colon")
    >>> model = gp.FNRO(n_genes=3, random_state=0).fit(colon.X, colon.y)
    >>> model.transform(colon.X).shape
    (62, 3)
    """

    pool_size: int = 500
    optimiser: str | type[Optimiser] = "nro"
    population: int = 500
    DEFAULT_LIMITS = Limits(n_iterations=30, patience=5)


@dataclass(eq=False, repr=False)
class MPAC(Hybrid):
    """rMRMR, then the Marine Predators Algorithm with crossover, scored by 10-fold kNN.

    Unless `n_genes` is given, the search chooses the panel's size too. All arguments
    are those of `Hybrid`.

    References
    ----------
    :cite:t:`makhadmeh2025`.

    Examples
    --------
    >>> import genepanel as gp
    >>> colon = gp.load("colon")
    >>> gp.MPAC(random_state=0).fit(colon.X, colon.y).n_evaluations_
    30100
    """

    n_genes: int | None = None
    _: KW_ONLY
    filter: str | Filter = "rmrmr"
    pool_size: int = 50
    optimiser: str | type[Optimiser] = "mpa"
    crossover: bool = True
    evaluator: Any = "knn"
    cv: Any = 10
