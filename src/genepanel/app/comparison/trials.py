"""The datasets of a comparison, and the pool, folds and seed of each of its trials."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.limits import MAX_SEARCH_SAMPLES, check_sample_count
from genepanel._utils.messages import InputError
from genepanel.app.comparison.grid import GridPoint
from genepanel.app.normalisation.training import ValueOptions
from genepanel.app.reading.read import read
from genepanel.app.selection.prepare import prepare
from genepanel.assessment.cohort import Cohort, make_cohort
from genepanel.assessment.predictions import iter_splits
from genepanel.datasets import BENCHMARKS, Dataset, load
from genepanel.preprocess import LogCPM

N_HELD_OUT_FOLDS = 5
RUN_STREAM, HELD_OUT_STREAM = 0, 1  # independent random streams
N_SEEDS = 2**31


@dataclass(frozen=True)
class Problem:
    """A named, validated dataset with its normalisation and source hashes."""

    name: str
    cohort: Cohort
    log_cpm: LogCPM | None  # if the values are counts
    notes: list[str]
    sources: dict[str, str]  # the hash of each file read, by name


@dataclass(frozen=True)
class CandidateGenes:
    """The filtered gene pool of one training set, in descending order of score."""

    genes: list[str]
    X: Floats
    labels: Ints
    groups: Ints | None
    X_test: Floats  # no rows, if no sample is held out

    @cached_property
    def digest(self) -> str:
        """A hash of `X`, `labels`, `groups` and `X_test`."""
        return str(joblib.hash([self.X, self.labels, self.groups, self.X_test]))


@dataclass(frozen=True)
class Trial:
    """One search by every optimiser, with the same settings, pool, folds and seed."""

    problem: Problem
    point: GridPoint
    run: int  # or the repeat of the held-out cross-validation
    seed: int
    pool: CandidateGenes
    test: Ints | None = None  # the indices of the held-out samples


def load_problems(data: Any, value_options: ValueOptions) -> list[Problem]:
    """Return a `Problem` for each benchmark key, file or `Dataset` in `data`."""
    if isinstance(data, Mapping):
        named_sources = [(str(name), source) for name, source in data.items()]
    else:
        source_list = data if isinstance(data, list | tuple) else [data]
        named_sources = [
            (_get_name(item, n), item) for n, item in enumerate(source_list, 1)
        ]
    names = [name for name, _ in named_sources]
    if not names:
        raise InputError("data must have at least one dataset; got none.")
    if duplicate_names := [name for name in names if names.count(name) > 1]:
        raise InputError(
            f"data must have unique dataset names; got {duplicate_names[0]!r} more "
            "than once. Pass a dict with unique keys."
        )
    # Validate every dataset before the slow preparation of any.
    datasets = [(name, _read_dataset(name, source)) for name, source in named_sources]
    return [_create_problem(name, dataset, value_options) for name, dataset in datasets]


def _get_name(source: Any, number: int) -> str:
    if isinstance(source, Dataset):
        return next(iter(source.sources), f"data {number}")
    return Path(source).name if isinstance(source, str | PathLike) else f"data {number}"


def _read_dataset(name: str, source: Any) -> Dataset | str:
    """Return `source` as a validated `Dataset`, or unchanged for a benchmark key."""
    if isinstance(source, str) and source in BENCHMARKS:
        return source
    if isinstance(source, str | PathLike):
        file, _, _ = str(source).partition("#")  # a sheet or layer may follow
        if not (Path(source).exists() or Path(file).exists()):
            raise InputError(
                f"data entry {str(source)!r} is neither a file nor a benchmark; "
                f"expected a path or one of {', '.join(BENCHMARKS)}."
            )
        source = read(Path(source))
    if not isinstance(source, Dataset):
        raise InputError(
            "Each item of data must be a benchmark key, a file or a Dataset, such as "
            f"gp.Dataset(X, y); got {type(source).__name__}."
        )
    check_sample_count(f"{name}: compare", len(source.X), MAX_SEARCH_SAMPLES)
    return source


def _create_problem(
    name: str, source: Dataset | str, value_options: ValueOptions
) -> Problem:
    if isinstance(source, str):  # a benchmark, as the papers use it
        data = load(source)
        return Problem(name, make_cohort(data.X, data.y, None), None, [], {})
    prepared = prepare(value_options.mask_undetermined_wells(source), value_options)
    notes = prepared.data.notes
    return Problem(name, prepared.cohort, prepared.log_cpm, notes, source.sources)


def iter_apparent_trials(
    problem: Problem, points: list[GridPoint], n_runs: int, seed: int
) -> Iterator[Trial]:
    """Yield `n_runs` trials per point, which select and score genes on all samples."""
    pools = _compute_pools(problem, points, np.empty(0, int))
    for run in range(n_runs):
        run_seed = int(_create_rng(problem, seed, RUN_STREAM, run).integers(N_SEEDS))
        for point, pool in zip(points, pools, strict=True):
            yield Trial(problem, point, run, run_seed, pool)


def iter_held_out_trials(
    problem: Problem, points: list[GridPoint], n_repeats: int, seed: int
) -> Iterator[Trial]:
    """Yield a trial per outer fold and point; the filter excludes the test fold."""
    cohort = problem.cohort
    for repeat in range(n_repeats):
        cohort.check_testable()
        rng = _create_rng(problem, seed, HELD_OUT_STREAM, repeat)
        folds = cohort.split(cohort.labels, min(N_HELD_OUT_FOLDS, cohort.n_groups), rng)
        for _, _, test in iter_splits(folds):
            pools = _compute_pools(problem, points, test)
            fold_seed = int(rng.integers(N_SEEDS))
            for point, pool in zip(points, pools, strict=True):
                yield Trial(problem, point, repeat, fold_seed, pool, test)


def _create_rng(problem: Problem, *seed_keys: int) -> np.random.Generator:
    """Return a generator seeded by `seed_keys` and `problem.cohort`."""
    cohort = problem.cohort
    return np.random.default_rng([*seed_keys, len(cohort.genes), *cohort.labels])


def _compute_pools(
    problem: Problem, points: list[GridPoint], test: Ints
) -> list[CandidateGenes]:
    """Return each point's pool, excluding the rows `test`. Each filter runs once."""
    cohort, sort_indices = problem.cohort, problem.cohort.columns_by_name
    train = np.setdiff1d(np.arange(len(cohort.labels)), test)
    labels = cohort.labels[train]
    X = pd.DataFrame(cohort.values[:, sort_indices], columns=cohort.genes[sort_indices])
    if problem.log_cpm is not None:
        X = clone(problem.log_cpm).fit(X.iloc[train], labels).transform(X)
    values, max_size = X.to_numpy(), max(point.protocol.pool_size for point in points)
    ranking_by_filter: dict[Any, Ints] = {}
    pool_by_key: dict[Any, CandidateGenes] = {}
    pool_keys = []
    for protocol in (point.protocol for point in points):
        # No built-in filter depends on a gene's scale, but a user's function may.
        name = protocol.filter
        filter_key = name if isinstance(name, str) else (id(name), protocol.is_scaled())
        if filter_key not in ranking_by_filter:
            ranker = clone(protocol).set_params(pool_size=max_size)
            ranking_by_filter[filter_key], _ = ranker.build_pool(values[train], labels)
        pool_keys.append((filter_key, protocol.pool_size))
        if pool_keys[-1] not in pool_by_key:
            columns = ranking_by_filter[filter_key][: protocol.pool_size]
            pool_by_key[pool_keys[-1]] = CandidateGenes(
                [str(gene) for gene in X.columns[columns]],
                values[np.ix_(train, columns)],
                labels,
                cohort.groups[train] if cohort.is_grouped else None,
                values[np.ix_(test, columns)],
            )
    return [pool_by_key[pool_key] for pool_key in pool_keys]
