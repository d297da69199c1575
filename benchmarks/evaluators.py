"""Time the evaluators against scikit-learn, libsvm and vectorised NumPy.

All predictors run in interleaved rounds, on distinct random subsets of the paper's
pool, without caching or early termination. Each result is the median CPU time.
"""

import time

import numpy as np
from sklearn.model_selection import LeaveOneOut, cross_val_predict
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, _libsvm

import genepanel as gp
from benchmarks import cohorts
from benchmarks.timing import iter_cases
from genepanel.preprocess import Standardiser
from genepanel_book.studies import fnro, mpac
from genepanel_book.studies.descriptions import filter_available_datasets

SIMULATED_SHAPES = (30, 1000, 2), (150, 1000, 5)
MIN_COHORT_SIZE = 130  # samples
ROUND_COUNT = 3
SUBSETS_PER_ROUND = 400  # slow predictors use only the first few
PEER_SVM_FIT_COUNT = 200  # approximate leave-one-out fits per round
PEER_KNN_SUBSET_COUNT = 4


def draw_distinct_subsets(rng, n_genes, k, count):
    subsets = {}
    while len(subsets) < count:
        subsets[tuple(sorted(rng.choice(n_genes, k, replace=False)))] = None
    return np.array(list(subsets))


def measure_predictors(predictors, subsets):
    """Return each predictor's microseconds per subset, and genepanel's mismatches."""
    seconds = {name: [] for name in predictors}
    mismatch_count = prediction_count = 0
    predictors["genepanel"][0](subsets[:1])  # compile
    for round_subsets in np.split(subsets, ROUND_COUNT):
        predictions = {}
        for name, (predict, count) in predictors.items():
            start = time.process_time()
            predictions[name] = np.array(predict(round_subsets[:count]))
            seconds[name].append((time.process_time() - start) / count)
        reference = predictions["sklearn"]
        mismatch_count += (
            predictions["genepanel"][: len(reference)] != reference
        ).sum()
        for name, y_pred in predictions.items():  # a fast peer must also be correct
            assert (y_pred[: len(reference)] == reference).mean() > 0.98, name
        prediction_count += reference.size
    times = {f"{name}_us": round(1e6 * np.median(s), 1) for name, s in seconds.items()}
    return {**times, "compared": prediction_count, "differing": mismatch_count}


def get_peer_subset_count(y):
    """Return the number of subsets for a peer that refits in every fold."""
    return max(PEER_SVM_FIT_COUNT // len(y), 1)


def make_sklearn_predictor(classifier, X, y, cv, count):
    def predict(subsets):
        return [cross_val_predict(classifier, X[:, s], y, cv=cv) for s in subsets]

    return predict, count


def filter_genes(data, filter, size, scale):
    X = Standardiser(scale).fit_transform(data.X)
    y = np.unique(data.y, return_inverse=True)[1]
    return X[:, gp.filters.top_genes(filter, X, y, size)], y


def make_libsvm_predictor(X, y):
    """Return libsvm's built-in leave-one-out on a precomputed kernel, and its count."""
    _libsvm.set_verbosity_wrap(0)
    settings = {"n_fold": len(y), "kernel": "precomputed", "shrinking": 0}

    def predict(subsets):
        kernels = (X[:, s] @ X[:, s].T for s in subsets)
        return [
            _libsvm.cross_validation(K, y.astype(float), **settings) for K in kernels
        ]

    return predict, get_peer_subset_count(y)


def iter_large_cohorts():
    """Yield each large real cohort's credit, and its data as they were published."""
    for entry in sorted(cohorts.read_manifest(), key=lambda entry: entry["shape"][0]):
        if entry["shape"][0] >= MIN_COHORT_SIZE:
            yield cohorts.get_credit(entry), cohorts.load_dataset(entry)


def iter_credits():
    for credit, data in iter_large_cohorts():
        yield credit | {"n_classes": data.y.nunique()}


def measure_svm():
    return compare_svm_predictors(iter_cases(*fnro.DATASETS, *SIMULATED_SHAPES))


def measure_svm_on_cohorts():
    datasets = ((credit["cohort"], data) for credit, data in iter_large_cohorts())
    return compare_svm_predictors(
        datasets, with_libsvm=False
    )  # libsvm would double the run time


def measure_knn():
    return compare_knn_predictors(
        iter_cases(*filter_available_datasets(mpac.DATASETS), *SIMULATED_SHAPES)
    )


def measure_knn_on_cohorts():
    return compare_knn_predictors(
        (credit["cohort"], data) for credit, data in iter_large_cohorts()
    )


def compare_svm_predictors(datasets, with_libsvm=True):
    rng = np.random.default_rng(2027)
    for dataset, data in datasets:
        X, y = filter_genes(data, "f_score", 500, scale=True)
        predictors = {
            "genepanel": (gp.SVMEvaluator(X, y).predict, SUBSETS_PER_ROUND),
            "sklearn": make_sklearn_predictor(
                SVC(kernel="linear"), X, y, LeaveOneOut(), get_peer_subset_count(y)
            ),
        }
        if with_libsvm:
            predictors["libsvm"] = make_libsvm_predictor(X, y)
        for k in (2, 5, 10, 25):
            subsets = draw_distinct_subsets(
                rng, 500, k, ROUND_COUNT * SUBSETS_PER_ROUND
            )
            yield {"dataset": dataset, "samples": len(y), "k": k} | measure_predictors(
                predictors, subsets
            )


def make_numpy_knn_predictor(X, y, folds):
    """Return a kNN that gets all distances from one matrix product, and its count."""
    same_fold_penalty = np.where(folds[:, None] == folds, np.inf, 0.0)
    one_hot = np.eye(y.max() + 1, dtype=np.int8)[y]

    def predict_batch(subsets):
        points = X.T[subsets]  # subsets x genes x samples
        # A row's squared norm does not affect its order.
        distances = points.transpose(0, 2, 1) @ (-2 * points)
        distances += np.einsum("sgi,sgi->si", points, points)[:, None]
        distances += same_fold_penalty
        # Five passes of argmin are faster here than one argpartition.
        rows = distances.reshape(-1, len(y))
        row_indices, votes = np.arange(len(rows)), 0
        for _ in range(5):
            nearest_indices = rows.argmin(axis=1)
            rows[row_indices, nearest_indices] = np.inf
            votes = votes + one_hot.take(nearest_indices, axis=0)
        return votes.argmax(axis=1).reshape(len(subsets), -1)

    def predict(subsets):  # batches that fit in the CPU cache
        return np.vstack(
            [predict_batch(b) for b in np.split(subsets, range(20, len(subsets), 20))]
        )

    return predict, SUBSETS_PER_ROUND


def compare_knn_predictors(datasets):
    rng = np.random.default_rng(2027)
    for dataset, data in datasets:
        X, y = filter_genes(data, "rmrmr", 50, scale=False)
        cv = list(gp.DealtFolds(10, 0).split(X, y))
        evaluator = gp.KNNEvaluator(X, y, 5, cv)
        predictors = {
            "genepanel": (evaluator.predict, SUBSETS_PER_ROUND),
            "sklearn": make_sklearn_predictor(
                KNeighborsClassifier(5), X, y, cv, PEER_KNN_SUBSET_COUNT
            ),
            "numpy": make_numpy_knn_predictor(X, y, evaluator.folds),
        }
        for k in (4, 10, 25):
            subsets = draw_distinct_subsets(rng, 50, k, ROUND_COUNT * SUBSETS_PER_ROUND)
            yield {"dataset": dataset, "samples": len(y), "k": k} | measure_predictors(
                predictors, subsets
            )
