"""The registry of selection methods, for `select`, the command line and the book.

The selectors are imported when one is built, so that ``--help`` can list them at once.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from genepanel._utils.limits import DEFAULT_SIZE, MAX_SEARCH_SAMPLES
from genepanel._utils.messages import InputError, format_option, format_repr

if TYPE_CHECKING:
    from genepanel.selectors.base import PanelEstimator

DEFAULT_METHOD = "panel"
LARGE_COHORT_SIZE = 300  # with more samples, the repeats hardly differ


@dataclass(frozen=True)
class Method:
    """A registry entry: a selector factory, its capabilities and evaluation count."""

    key: str
    title: str
    factory: Callable[[int | None, int], PanelEstimator]
    chooses_size: bool = False
    takes_range: bool = False  # of sizes, to choose among
    n_evaluations: int = 0  # about how many subsets a search scores in one fit
    is_fast: bool = False  # whether hundreds of fits take only seconds
    skips_duplicates: bool = False  # whether it keeps identical genes out of one panel
    max_samples: int | None = None  # None if the method has no limit of its own
    selector: Any = None  # a caller's configured selector, in place of `factory`

    @property
    def is_search(self) -> bool:
        return self.n_evaluations > 0

    @property
    def default_permutations(self) -> int:
        """The default permutation count: 0 if `is_search`, 99 if `is_fast`, else 19."""
        if self.is_search:
            return 0
        return 99 if self.is_fast else 19

    def get_default_repeats(self, n_samples: int) -> int:
        return 2 if self.is_search or n_samples > LARGE_COHORT_SIZE else 5

    def build(self, n_genes: int | str, n_samples: int = 20) -> PanelEstimator:
        """Return a default selector for `n_genes`: an integer, a range or "auto"."""
        if not isinstance(n_genes, str):
            return self.factory(int(n_genes), n_samples)
        selector = self.factory(None, n_samples)
        return selector if n_genes == "auto" else selector.set_params(n_genes=n_genes)


def _create_panel_selector(size: int | None, n_samples: int) -> PanelEstimator:
    from genepanel.selectors import PanelSelector

    return PanelSelector(size or "auto")


def _create_fnro(optimiser: str, size: int | None, n_samples: int) -> PanelEstimator:
    from genepanel.selectors import FNRO

    return FNRO(size or DEFAULT_SIZE, optimiser=optimiser)


def _create_mpac(size: int | None, n_samples: int) -> PanelEstimator:
    from genepanel.selectors import MPAC

    half_size = n_samples // 2  # a small cohort allows fewer folds and neighbours
    return MPAC(
        n_genes=size,
        pool_size=max(size or 0, MPAC.pool_size),
        cv=min(MPAC.cv, half_size),
        n_neighbors=min(MPAC.n_neighbors, half_size - 1),
    )


def _create_smallest_panel(size: int | None, n_samples: int) -> PanelEstimator:
    from genepanel.selectors import SmallestPanel

    return SmallestPanel(size or SmallestPanel.max_genes)


def _create_ranked_panel(
    ranking: str, size: int | None, n_samples: int
) -> PanelEstimator:
    from genepanel.selectors import RankedPanel

    return RankedPanel(size or DEFAULT_SIZE, ranking)


_search_method = partial(Method, max_samples=MAX_SEARCH_SAMPLES)
_METHODS = [
    _search_method("fnro", "F-NRO", partial(_create_fnro, "nro"), n_evaluations=5_000),
    _search_method(
        "mpac", "rMRMR-MPAC", _create_mpac, chooses_size=True, n_evaluations=30_000
    ),
    _search_method(
        "smallest",
        "SmallestPanel",
        _create_smallest_panel,
        chooses_size=True,
        n_evaluations=500_000,
    ),
    _search_method(
        "random_search",
        "Random search",
        partial(_create_fnro, "random"),
        n_evaluations=5_000,
    ),
    Method("top_f", "Top F-score", partial(_create_ranked_panel, "top_f")),
    Method("mrmr_f", "mRMR", partial(_create_ranked_panel, "mrmr_f")),
    Method("svm_rfe", "SVM-RFE", partial(_create_ranked_panel, "svm_rfe")),
    Method("l1_logistic", "L1 logistic", partial(_create_ranked_panel, "l1_logistic")),
    Method(
        "panel",
        "PanelSelector",
        _create_panel_selector,
        chooses_size=True,
        takes_range=True,
        is_fast=True,
        skips_duplicates=True,
    ),
]
METHODS = {method.key: method for method in _METHODS}

MAX_CUSTOM_METHODS = 10
CUSTOM_KEYS = [f"custom_{number}" for number in range(1, MAX_CUSTOM_METHODS + 1)]

# The standard methods, against which the others are measured.
PEERS = [m.key for m in _METHODS if not (m.is_search or m.chooses_size)]


def wrap_selector(selector: Any, key: str, n_genes: int | str, seed: int) -> Method:
    """Return a `Method` named `key` that wraps the configured `selector`.

    `n_genes` applies only if its size is free, and `seed` if its seed is the default.
    """
    from sklearn.base import clone

    from genepanel.selectors import Hybrid, PanelSelector, SmallestPanel
    from genepanel.selectors.base import PanelEstimator

    if not isinstance(selector, PanelEstimator):
        raise InputError(
            f"methods must each be one of {', '.join(METHODS)}, or a selector such as "
            f"FNRO(n_genes=3); got {selector!r}. `assess` takes any other estimator."
        )
    if selector.is_constrained:
        raise InputError(
            "include and candidates must be passed to select, not to its selector; "
            f"got {selector!r}."
        )
    selector = clone(selector)
    size_parameter = "n_genes" if hasattr(selector, "n_genes") else "max_genes"
    panel_size = getattr(selector, size_parameter, None)
    if n_genes not in ("auto", panel_size):
        if panel_size not in ("auto", None):
            raise InputError(
                f"{format_option('n_genes', n_genes)} must match the selector's "
                f"{size_parameter}; got {size_parameter}={panel_size!r}."
            )
        selector.set_params(**{size_parameter: n_genes})
    title = format_repr(selector)
    if selector.random_state == getattr(type(selector), "random_state", None):
        selector.set_params(random_state=seed)

    base_method = METHODS["top_f"]
    if type(selector) is PanelSelector:
        base_method = METHODS["panel"]
    elif isinstance(selector, Hybrid | SmallestPanel):
        base_method = METHODS["fnro" if isinstance(selector, Hybrid) else "smallest"]
        budget = selector.max_evaluations
        if isinstance(selector, Hybrid) and not budget:
            budget = selector.population * (selector.limits().n_iterations or 1)
        base_method = replace(
            base_method, n_evaluations=budget or base_method.n_evaluations
        )
    return replace(
        base_method, key=key, title=title, chooses_size=True, selector=selector
    )
