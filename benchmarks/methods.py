"""Measure the CPU time of whole fits and assessments against other libraries."""

from functools import partial

import numpy as np
from mealpy import MPA, NRO, FloatVar
from niapy.algorithms.basic import ParticleSwarmOptimization
from niapy.problems import Problem
from niapy.task import Task
from sklearn.feature_selection import RFE
from sklearn.model_selection import (
    LeaveOneOut,
    cross_val_predict,
    permutation_test_score,
)
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

import genepanel as gp
from benchmarks.timing import (
    iter_cases,
    measure_cpu_seconds,
    measure_interleaved,
    to_arrays,
)

PEER_PERMUTATION_COUNT = 9  # each takes equally long, so the time is extrapolated


class Fitness(Problem):
    """The fitness function of F-NRO or MPAC, implemented with scikit-learn."""

    def __init__(self, model, X, y):
        self.is_fnro, self.y, self.call_count = isinstance(model, gp.FNRO), y, 0
        X = StandardScaler().fit_transform(X) if self.is_fnro else X
        self.X = X[:, gp.filters.top_genes(model.filter, X, y, model.pool_size)]
        super().__init__(model.pool_size, 0, 1)

    def _evaluate(self, position):
        self.call_count += 1
        genes, model, cv = position.argsort()[-5:], SVC(kernel="linear"), LeaveOneOut()
        if not self.is_fnro:
            genes, model = position >= min(0.5, position.max()), KNeighborsClassifier()
            cv = gp.DealtFolds(10, 0)
        return np.mean(
            cross_val_predict(model, self.X[:, genes], self.y, cv=cv) != self.y
        )


def run_mealpy(fitness):
    optimiser = NRO.OriginalNRO if fitness.is_fnro else MPA.OriginalMPA
    bounds = FloatVar([0] * fitness.dimension, [1] * fitness.dimension)
    problem = {"obj_func": fitness._evaluate, "bounds": bounds, "log_to": None}
    optimiser(epoch=2, pop_size=5 if fitness.is_fnro else 20).solve(problem, seed=0)


def run_niapy(fitness):
    ParticleSwarmOptimization(10, seed=0).run(Task(fitness, max_evals=30))


def measure_searches():
    """Yield seconds per evaluation. Only genepanel's include filter and final fit."""
    for case, data in iter_cases(
        "colon", "srbct", "leukemia", (40, 5000, 3), (200, 8000, 2)
    ):
        X, y = to_arrays(data)
        for method, model in ("fnro", gp.FNRO()), ("mpac", gp.MPAC()):
            # Compile the kernels.
            gp.Hybrid(**model.get_params() | {"max_evaluations": 9}).fit(X, y)
            seconds = evaluation_count = 0
            for seed in range(3):
                seconds += measure_cpu_seconds(
                    partial(model.set_params(random_state=seed).fit, X, y)
                )
                evaluation_count += model.n_evaluations_
            row = {
                "case": case,
                "method": method,
                "genepanel": seconds / evaluation_count,
            }
            for peer, run_peer in ("mealpy", run_mealpy), ("niapy", run_niapy):
                fitness = Fitness(model, X, y)
                row[peer] = (
                    measure_cpu_seconds(partial(run_peer, fitness)) / fitness.call_count
                )
            yield row


def measure_panel_selector():
    rfe = RFE(SVC(kernel="linear"), n_features_to_select=5, step=0.1)
    models = {
        "panel": gp.PanelSelector(5),
        "svm_rfe": gp.RankedPanel(5, "svm_rfe"),
        "sklearn_rfe": make_pipeline(StandardScaler(), rfe),
    }
    for case, data in iter_cases("colon", "srbct", "leukemia", (40, 5000, 3)):
        X, y = to_arrays(data)
        fit_seconds = measure_interleaved(
            {name: partial(m.fit, X, y) for name, m in models.items()},
            9,
            measure_cpu_seconds,
        )
        # The permutation test stops early on noise, so count its permutations.
        run_assess = partial(
            gp.assess, models["panel"], X, y, n_repeats=1, baselines=False
        )
        permutation_count = len(run_assess().shuffled_scores)
        options = {"cv": 5, "n_permutations": PEER_PERMUTATION_COUNT}
        run_peer_test = partial(
            permutation_test_score, models["sklearn_rfe"], X, y, **options
        )
        seconds_per_permutation = measure_cpu_seconds(run_peer_test) / (
            PEER_PERMUTATION_COUNT + 1
        )  # the true labels count too
        yield {
            "case": case,
            **fit_seconds,
            "assess": measure_cpu_seconds(run_assess),
            "sklearn_test": seconds_per_permutation * (permutation_count + 1),
        }
