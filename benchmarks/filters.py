"""Time each filter against libraries that compute the same scores or genes."""

import warnings
from functools import partial

import fast_select
import mrmrs
import numpy as np
import polars
import skrebate
from sklearn.feature_selection import chi2, f_classif, mutual_info_classif

import genepanel as gp
from benchmarks.timing import iter_cases, measure_interleaved, to_arrays
from genepanel.preprocess import Standardiser
from genepanel.selectors.ranked import RANKINGS

N_GENES = 20
MAX_SLOW_PEER_SIZE = 200_000  # matrix elements; three peers take minutes on more


def to_states(X):
    """Discretise each gene to 0, 1 or 2, at its mean ± 0.5 standard deviations."""
    deviations, threshold = X - X.mean(axis=0), X.std(axis=0) / 2
    return (deviations >= -threshold).astype(np.int8) + (deviations > threshold)


def compute_chi_square(score, X, y):
    states = to_states(X)
    return np.nansum([score(states == state, y)[0] for state in range(3)], axis=0)


def iter_filter_cases(X, y):
    """Yield each filter's name, its callable, and the peers' callables by name."""
    is_small = X.size < MAX_SLOW_PEER_SIZE
    frame, labels = polars.DataFrame(X), polars.Series(y)
    filters = {
        name: partial(function, X, y) for name, function in gp.filters.FILTERS.items()
    }
    yield "f_score", filters["f_score"], {"scikit-learn": lambda: f_classif(X, y)[0]}
    chi2_peers = {"scikit-learn": chi2, "fast-select": fast_select.chi2}
    yield (
        "chi_square",
        filters["chi_square"],
        {k: partial(compute_chi_square, f, X, y) for k, f in chi2_peers.items()},
    )
    selectors = {
        "fast-select": fast_select.ReliefF(n_neighbors=10, backend="cpu", n_jobs=1)
    }
    if is_small:
        selectors["skrebate"] = skrebate.ReliefF(n_neighbors=10)
    yield (
        "relieff",
        filters["relieff"],
        {k: lambda m=m: m.fit(X, y).feature_importances_ for k, m in selectors.items()},
    )
    yield (
        "mrmr_f",
        lambda: RANKINGS["mrmr_f"](Standardiser().fit_transform(X), y, N_GENES, 0),
        {
            "mrmrs": lambda: [
                frame.columns.index(f.name)
                for f in mrmrs.mrmr(frame, labels, N_GENES, "classification")
            ]
        },
    )
    if is_small:
        gain = partial(mutual_info_classif, y=y, discrete_features=True)
        yield (
            "information_gain",
            filters["information_gain"],
            {"scikit-learn": lambda: gain(to_states(X))},
        )
        selector = fast_select.mRMR(N_GENES, backend="cpu")
        yield (
            "mrmr",
            partial(filters["mrmr"], N_GENES),
            {"fast-select": lambda: selector.fit(to_states(X), y).top_features_},
        )


def measure_filters():
    warnings.simplefilter("ignore")
    for case, data in iter_cases("colon", "leukemia", (30, 1000, 3), (400, 10_000, 5)):
        for name, run_filter, peers in iter_filter_cases(*to_arrays(data)):
            times = measure_interleaved(
                {"genepanel": run_filter, **peers}, 1 if "skrebate" in peers else 3
            )
            peer = min(peers, key=times.get)
            result, peer_result = run_filter(), peers[peer]()
            agreement = (
                np.isin(result, peer_result).mean()
                if "mrmr" in name
                else np.corrcoef(result, peer_result)[0, 1]
            )
            yield {
                "case": case,
                "filter": name,
                "peer": peer,
                "genepanel": measure_interleaved({0: run_filter})[0],
                "theirs": times[peer],
                "agreement": agreement,
            }
