"""`SmallestPanel`: the smallest gene subset with the highest apparent accuracy."""

import math
import sys
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from genepanel._utils.arrays import Floats, Ints
from genepanel.evaluate import SVMEvaluator
from genepanel.evaluate.folds import make_group_splits
from genepanel.filters import top_genes
from genepanel.preprocess import create_array_standardiser
from genepanel.search.subsets import BestSubset, search_by_swaps, search_exhaustively
from genepanel.selectors.base import PanelEstimator
from genepanel.selectors.hybrid import check_parameters


@dataclass(eq=False, repr=False)
class SmallestPanel(PanelEstimator):
    """Find the smallest panel with the highest apparent leave-one-out SVM accuracy.

    This maximises the F-NRO paper's score, after the same preprocessing. It overfits
    accordingly: a panel with an accuracy of 1 need not generalise to new samples.

    The panel first grows until it is perfect or has `max_genes`. It then shrinks, for
    as long as a search of the next smaller size can match its accuracy.

    Parameters
    ----------
    max_genes : int
        The largest panel to try.
    pool_size : int or None
        The number of genes to search, ranked by F-score. None searches all genes.
    budget : int
        The maximum evaluations per size. If it covers all subsets, all are evaluated.
    max_evaluations : int or None
        The maximum evaluations over all sizes.
    C : float
        The penalty of the linear SVM.
    random_state : int or None
        Fixes the restarts.

    Attributes
    ----------
    apparent_accuracy_ : float
        The panel's leave-one-out accuracy on the samples that chose it.
    n_evaluations_ : int
        The number of subsets evaluated.
    """

    max_genes: int = 10
    _: KW_ONLY
    pool_size: int | None = None
    budget: int = 1_000_000
    max_evaluations: int | None = None
    C: float = 1.0
    random_state: int | np.random.RandomState | None = None
    _is_search = True

    def _select_genes(self, X: Floats, y: NDArray[Any], groups: Ints | None) -> Ints:
        pool_size = X.shape[1] if self.pool_size is None else self.pool_size
        check_parameters(self.get_params() | {"pool_size": pool_size})
        X = create_array_standardiser().fit_transform(X)
        pool = top_genes("f_score", X, y, pool_size)
        X = X.take(pool, axis=1)
        svm = SVMEvaluator(X, y, self.C, make_group_splits(None, y, groups, self.seed_))
        rng = np.random.default_rng(self.seed_)
        self.n_evaluations_ = 0
        subset = self._shrink_panel(svm, rng, self._expand_panel(svm, rng))
        self.apparent_predictions_ = svm.predict([subset.genes])[0]
        return pool[subset.genes]

    def _record_no_search(self) -> None:
        self.n_evaluations_ = 0

    def _expand_panel(self, svm: SVMEvaluator, rng: np.random.Generator) -> BestSubset:
        """Return the most accurate panel found while adding one gene at a time."""
        n_candidates = svm.X.shape[1]
        best_subset = result = BestSubset()
        for panel_size in range(1, min(self.max_genes, n_candidates) + 1):
            # The pool is sorted by F-score, so this is the best unselected gene.
            new_gene = min(set(range(panel_size)) - set(result.genes))
            start_genes = [*result.genes, new_gene]
            result = self._search_panels(svm, rng, start_genes, 1, restart=False)
            if not result.genes:  # max_evaluations is exhausted
                break
            if result.accuracy > best_subset.accuracy:
                best_subset = result
            if best_subset.accuracy == 1:
                break
        return best_subset

    def _shrink_panel(
        self, svm: SVMEvaluator, rng: np.random.Generator, best: BestSubset
    ) -> BestSubset:
        """Return the smallest panel found that is as accurate as `best`."""
        while len(best.genes) > 1:
            start = best.genes[:-1]
            result = self._search_panels(svm, rng, start, best.accuracy, restart=True)
            if result.accuracy < best.accuracy:
                break
            best = result
        return best

    def _search_panels(
        self,
        svm: SVMEvaluator,
        rng: np.random.Generator,
        initial_panel: list[int],
        target: float,
        restart: bool,
    ) -> BestSubset:
        """Search the panels of `len(start)` genes, up to the accuracy `target`."""
        n_candidates, panel_size = svm.X.shape[1], len(initial_panel)
        n_remaining = (self.max_evaluations or sys.maxsize) - self.n_evaluations_
        budget = min(self.budget, n_remaining)
        # Without `restart`, search exhaustively only if that costs no more than one
        # round of swaps.
        max_subsets = budget if restart else min(n_candidates, n_remaining)
        if math.comb(n_candidates, panel_size) <= max_subsets:
            result = search_exhaustively(svm, panel_size)
        else:
            result = search_by_swaps(
                svm, initial_panel, rng, target=target, budget=budget, restart=restart
            )
        self.n_evaluations_ += result.n_evaluations
        return result

    def _build_classifier(self) -> Any:
        return make_pipeline(
            create_array_standardiser(), SVC(kernel="linear", C=self.C)
        )
