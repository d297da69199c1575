"""Search gene subsets directly: exhaustively, or by swapping one gene at a time."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, combinations, islice

import numpy as np

from genepanel._utils.arrays import Ints
from genepanel.evaluate import Evaluator, SVMEvaluator

BATCH_SIZE = 20_000  # subsets scored in one call


@dataclass
class BestSubset:
    """The incumbent gene subset: the first with the highest accuracy so far."""

    accuracy: float = -1.0
    genes: list[int] = field(default_factory=list)
    n_evaluations: int = 0

    def update(self, evaluator: Evaluator, subsets: Ints) -> None:
        """Score `subsets`, and store the best if it exceeds the current `accuracy`."""
        if len(subsets):
            accuracy = evaluator.accuracy(subsets, only_records=True)
            best_row = np.nanargmax(accuracy)
            if accuracy[best_row] > self.accuracy:
                self.accuracy = float(accuracy[best_row])
                self.genes = sorted(subsets[best_row].tolist())


def search_exhaustively(
    evaluator: Evaluator, k: int, part: int = 0, n_parts: int = 1
) -> BestSubset:
    """Return the most accurate subset of `k` genes, stopping at an accuracy of 1.

    For parallel runs, `part` covers every `n_parts`-th choice of the first gene.
    """
    result = BestSubset()
    subsets = _iter_subsets(evaluator.X.shape[1], k, part, n_parts)
    while result.accuracy < 1:
        genes = np.fromiter(chain.from_iterable(islice(subsets, BATCH_SIZE)), np.int64)
        batch = genes.reshape(-1, k)
        if not len(batch):
            break
        result.update(evaluator, batch)
        result.n_evaluations += len(batch)
    return result


def _iter_subsets(n: int, k: int, part: int, n_parts: int) -> Iterator[tuple[int, ...]]:
    for first_gene in range(part, n, n_parts):
        if k == 1:  # avoids the copy of the range that `combinations` makes
            yield (first_gene,)
            continue
        for other_genes in combinations(range(first_gene + 1, n), k - 1):
            yield first_gene, *other_genes


MAX_OBJECTIVE_RATIO = 1.3  # to the lowest objective, for a panel to be cross-validated
MIN_MUTATIONS, MAX_MUTATIONS = 2, 3  # genes replaced at a restart


def search_by_swaps(
    svm: SVMEvaluator,
    start: list[int],
    rng: np.random.Generator,
    *,
    target: float,
    budget: int,
    restart: bool = True,
) -> BestSubset:
    """Return the most accurate panel of `len(start)` genes found by single swaps.

    Accuracy takes few values, so most swaps tie on it. The SVM objective costs one fit
    and rarely ties, so it guides the search; only panels whose objective is near the
    minimum so far are cross-validated. The search stops at the accuracy `target`, after
    `budget` evaluations, or at a local optimum unless `restart` is set.
    """
    result, panel, k = BestSubset(), np.array(start), len(start)
    all_genes = np.arange(svm.X.shape[1])
    panel_objective = min_objective = math.inf
    swap_index = n_stalled = 0
    while result.accuracy < target and result.n_evaluations < budget:
        swap_index = (swap_index - 1) % k
        fixed_genes = np.delete(panel, swap_index)
        candidates = np.setdiff1d(all_genes, fixed_genes, assume_unique=True)
        candidates = candidates[: budget - result.n_evaluations]
        swaps = np.tile(panel, (len(candidates), 1))
        swaps[:, swap_index] = candidates
        max_objective = max(panel_objective, MAX_OBJECTIVE_RATIO * min_objective)
        objectives = svm.objective(swaps, ceiling=max_objective)
        result.n_evaluations += len(swaps)
        min_objective = min(min_objective, objectives.min())
        result.update(svm, swaps[objectives <= MAX_OBJECTIVE_RATIO * min_objective])

        if objectives.min() < panel_objective:
            panel, panel_objective = swaps[objectives.argmin()], objectives.min()
            n_stalled = 0
        n_stalled += 1
        if n_stalled >= k:
            if not restart:
                break
            panel = _mutate_panel(panel, all_genes, rng)
            panel_objective, swap_index, n_stalled = math.inf, 0, 0
    return result


def _mutate_panel(panel: Ints, all_genes: Ints, rng: np.random.Generator) -> Ints:
    """Return `panel` with `MIN_MUTATIONS` to `MAX_MUTATIONS` random replacements."""
    permutation = rng.permutation(panel)
    fixed_genes = permutation[rng.integers(MIN_MUTATIONS, MAX_MUTATIONS + 1) :]
    candidates = np.setdiff1d(all_genes, fixed_genes, assume_unique=True)
    new_genes = rng.choice(candidates, len(panel) - len(fixed_genes), replace=False)
    return np.concatenate([fixed_genes, new_genes])
