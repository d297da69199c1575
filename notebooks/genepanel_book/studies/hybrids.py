"""Fit either paper's hybrid of filter and search from a job's plain settings."""

from functools import partial
from typing import Any

import joblib
from numpy.typing import NDArray
from sklearn.feature_selection import mutual_info_classif
from sklearn.metrics import confusion_matrix

from genepanel import filters
from genepanel._utils.arrays import Floats
from genepanel.datasets import Dataset
from genepanel.evaluate import DealtFolds
from genepanel.search.loop import filter_improvements
from genepanel.selectors import Hybrid
from genepanel_book.runs import Result

_mutual_info_cache: dict[str, Floats] = {}


def _compute_mutual_info(X: Floats, y: NDArray[Any]) -> Floats:
    """Return scikit-learn's estimate, cached per dataset because it takes seconds."""
    key = joblib.hash((X, y))
    if key not in _mutual_info_cache:
        _mutual_info_cache[key] = mutual_info_classif(X, y, random_state=0)
    return _mutual_info_cache[key]


# The F-NRO paper names library functions, two of which differ from our defaults.
FILTERS: dict[str, Any] = {
    **filters.FILTERS,
    "mutual_info_classif": _compute_mutual_info,
    "relieff_5": partial(filters.relieff, n_neighbors=5),
}


def build_hybrid(
    preset: type[Hybrid],
    run: int,
    fold_seed: int,
    filter: str,
    cv: int | None,
    **settings: Any,
) -> Hybrid:
    """Build a model from a job's plain settings; `run` only labels the job."""
    folds = DealtFolds(cv, fold_seed) if cv else None
    return preset(filter=FILTERS[filter], cv=folds, **settings)


def fit_and_record(model: Hybrid, data: Dataset) -> Result:
    """Fit `model` on all samples; return its panel, accuracy and search history."""
    model.fit(data.X, data.y, data.groups)
    columns = model.get_support(indices=True)
    return {
        "columns": columns,
        "genes": list(data.X.columns[columns]),
        "apparent_accuracy": model.apparent_accuracy_,
        "confusion": confusion_matrix(data.y.to_numpy(), model.apparent_predictions_),
        "n_evaluations": model.n_evaluations_,
        "n_distinct": model.n_distinct_,
        "history": filter_improvements(model.history_),
    }
