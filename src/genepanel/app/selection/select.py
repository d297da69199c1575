"""Select a gene panel from a `Dataset`, and assess it by cross-validation."""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import pandas as pd
from sklearn.base import clone

from genepanel._classifiers import DiscriminantModel
from genepanel._utils import validation
from genepanel._utils.limits import DEFAULT_SIZE, check_sample_count
from genepanel._utils.messages import InputError, format_option, forward_progress
from genepanel._utils.parallel import choose_worker_count
from genepanel.app.normalisation.training import ValueOptions
from genepanel.app.panel.cut_off import CutOff
from genepanel.app.panel.panel import Panel
from genepanel.app.reading.gene_index import GeneList
from genepanel.app.selection.constraints import choose_genes
from genepanel.app.selection.covariates import assess_added_value, extract_covariates
from genepanel.app.selection.diagnostics import propose_reference_genes, trace_curves
from genepanel.app.selection.effort import (
    Checkpoint,
    estimate_fit_seconds,
    format_duration,
)
from genepanel.app.selection.methods import (
    CUSTOM_KEYS,
    DEFAULT_METHOD,
    METHODS,
    Method,
    wrap_selector,
)
from genepanel.app.selection.prepare import Prepared, check_are_genes, prepare
from genepanel.app.selection.result import (
    Outcome,
    Selection,
    restore_order,
    sort_samples,
)
from genepanel.app.selection.threshold import (
    check_sensitivity,
    choose_cut_off,
    get_positive_index,
)
from genepanel.app.selection.verdict import determine_verdict
from genepanel.assessment import Assessment
from genepanel.assessment.nested import (
    INNER_FOLDS,
    N_FOLDS,
    ScoredFold,
    assess,
    score_training_samples,
)
from genepanel.datasets import Dataset
from genepanel.selectors import PanelSelector

MIN_VALUES_PER_WORKER = 1_000_000  # of X; with fewer, it costs more than it saves
N_CONTROL_PERMUTATIONS, MAX_CONTROL_GENES = 59, 10  # for the test at equal depth

logger = logging.getLogger(__name__)


def select(
    data: Dataset,
    methods: Sequence[Any] = (DEFAULT_METHOD,),
    n_genes: int | str = "auto",
    *,
    values: str | None = None,
    reference: str | Sequence[str] | None = None,
    include: GeneList = None,
    exclude: GeneList = None,
    candidates: GeneList = None,
    covariates: Sequence[str] = (),
    positive: str | None = None,
    sensitivity: float | None = None,
    as_counts: bool | None = None,
    find_replicates: bool = True,
    n_repeats: int | None = None,
    n_permutations: int | None = None,
    random_state: int = 0,
    n_jobs: int | None = None,
    tell: Callable[[str], object] | None = None,
) -> Selection:
    """Cross-validate `methods` on shared folds, and fit their panels on `data`.

    Parameters
    ----------
    data : Dataset
    methods : sequence of str or selector
        Of "panel", "fnro", "mpac", "smallest", "random_search", "top_f", "mrmr_f",
        "svm_rfe" and "l1_logistic". Or one of genepanel's selectors with its settings,
        such as ``FNRO(3, filter="mrmr")``, whose key in the results is "custom_1",
        "custom_2" and so on. The first method makes the report's headline.
    n_genes : int, "auto", or a range such as "5-10"
        With "auto", a method that cannot choose its size takes five. A range is for
        the method "panel".
    values : "log", "linear", "counts" or "ct", optional
        What the numbers are; they become logarithms that rise with expression. Ct and
        ΔCt must be declared. By default, only a whole table of counts is converted.
    reference : sequence of str, optional
        Stable genes, to whose mean logarithm each sample is normalised.
    include, exclude, candidates : str, path or a sequence of them, optional
        Genes that the panel must hold, must not hold, and is chosen from: names,
        symbols, shell patterns, or files, each a list or another platform's table.
    covariates : sequence of str
        Clinical columns, such as age. They are assessed alone and with the genes, on
        the same folds. The saved panel uses only the genes.
    positive : str, optional
        Of two classes, the one to be detected. By default the names decide (HER2+
        beside HER2-, anything beside a control); if they do not, each class is reported
        under its own name.
    sensitivity : float, optional
        The fraction of `positive` samples to detect. The panel gets a cut-off for it.
    as_counts : bool or None
        Whether to apply `LogCPM`. None does if the values look like raw counts.
    find_replicates : bool
        Whether to keep nearly identical samples together though nothing names them.
    n_repeats, n_permutations : int or None
        As in `assess`. None takes fewer for a slow method.
    random_state : int
    n_jobs : int or None
        The maximum number of cores.
    tell : callable, optional
        Receives each decision as a sentence, and turns the progress bars on. The
        logger "genepanel" gets the same sentences, at level INFO.

    Examples
    --------
    >>> import genepanel as gp
    >>> len(gp.select(gp.load("colon"), n_genes=3).outcomes[0].panel.genes)
    3
    """
    validation.check_integer("random_state (the seed)", random_state, 0, 2**32 - 1)
    methods = _resolve_methods(methods, n_genes, random_state)
    for method in methods:
        check_sample_count(method.title, len(data.X), method.max_samples)
    if n_repeats is None:  # the methods share their repeats, and so their folds
        n_repeats = min(method.get_default_repeats(len(data.X)) for method in methods)
    check_sensitivity(sensitivity, positive)
    data, covariate_table = extract_covariates(data, covariates)
    options = SelectOptions(
        n_genes=n_genes,
        n_repeats=n_repeats,
        n_permutations=n_permutations,
        seed=random_state,
        n_jobs=n_jobs,
        progress=tell is not None,
        covariates=covariate_table,
        positive=positive,
        sensitivity=sensitivity,
    )
    value_options = ValueOptions(as_counts, values, reference)
    data, constraints = choose_genes(
        value_options.mask_undetermined_wells(data),
        include,
        exclude,
        candidates,
        are_ct=value_options.value_type == "ct",
    )
    needs_string_names = not all(method.skips_duplicates for method in methods)
    if needs_string_names and data.X.columns.inferred_type != "string":
        data = replace(data, X=data.X.rename(columns=str))  # constraints go by name
    prepared = prepare(sort_samples(data), value_options, find_replicates, constraints)
    with forward_progress(tell):
        return restore_order(_run_methods(prepared, methods, options), data.X.index)


@dataclass(frozen=True)
class SelectOptions:
    """The arguments of `select` that apply to every method."""

    n_genes: int | str
    n_repeats: int
    n_permutations: int | None
    seed: int
    n_jobs: int | None
    progress: bool
    covariates: pd.DataFrame
    positive: str | None
    sensitivity: float | None

    @property
    def needs_inner_folds(self) -> bool:
        return self.sensitivity is not None or not self.covariates.empty

    def get_job_count(self, value_count: int) -> int | None:
        """Return `n_jobs`, capped for a fast method on `value_count` values."""
        max_jobs = self.n_jobs
        return max_jobs and choose_worker_count(
            value_count, MIN_VALUES_PER_WORKER, max_jobs
        )


def _resolve_methods(methods: Any, n_genes: int | str, seed: int) -> list[Method]:
    """Return a `Method` for each distinct name or selector in `methods`."""
    is_single = isinstance(methods, str) or hasattr(methods, "fit")
    method_specs = [methods] if is_single else list(methods) or [""]
    method_by_key: dict[str, Method] = {}
    custom_keys = iter(CUSTOM_KEYS)
    for method_spec in method_specs:
        if isinstance(method_spec, str):
            validation.check_choice("Each name in methods", method_spec, METHODS)
            method = METHODS[method_spec]
        elif key := next(custom_keys, None):
            method = wrap_selector(method_spec, key, n_genes, seed)
        else:
            raise InputError(
                f"methods must contain at most {len(CUSTOM_KEYS)} selectors; "
                f"got {sum(not isinstance(spec, str) for spec in method_specs)}."
            )
        method_by_key.setdefault(method.key, method)
    titles = [method.title for method in method_by_key.values()]
    if duplicate_titles := {title for title in titles if titles.count(title) > 1}:
        raise InputError(
            f"methods must be distinct; got {min(duplicate_titles)} twice."
        )
    return list(method_by_key.values())


def _run_methods(
    prepared: Prepared, methods: list[Method], options: SelectOptions
) -> Selection:
    _check_options(prepared, methods, options)
    positive_index = get_positive_index(prepared.cohort.classes, options.positive)
    data = prepared.data.with_notes(*_describe_defaults(methods, options))
    checkpoint = Checkpoint(
        data=prepared.cohort.fingerprint,
        method=[method.title for method in methods],
        size=options.n_genes,
        normalisation=[prepared.log_cpm is not None, repr(prepared.measurement)],
        genes=[prepared.constraints.forced, prepared.constraints.allowed],
        seed=options.seed,
    )
    _log_notes([*data.notes, checkpoint.get_resume_message()])
    outcomes = [_run_method(m, prepared, options, checkpoint) for m in methods]
    panel, assessment = outcomes[0].panel, outcomes[0].assessment
    notes = [*assessment.notes, *_describe_duplicate_names(panel)]
    _log_notes(notes)
    checkpoint.delete_directory()
    folds = assessment.predictions.folds
    return Selection(
        outcomes,
        data.with_notes(*notes),
        prepared.values,
        trace_curves(prepared, folds, len(panel.genes), options.seed),
        options.seed,
        prepared.confounders.to_frame(),
        propose_reference_genes(prepared, panel.genes),
        prepared.compute_correlations(panel.genes),
        prepared.constraints,
        positive_index,
        options.n_genes,
        prepared.confounders.batch_names,
    )


def _check_options(
    prepared: Prepared, methods: list[Method], options: SelectOptions
) -> None:
    """Raise InputError if `options` are incompatible with `methods` or `prepared`."""
    for selector in (method.selector for method in methods):
        panel_size = getattr(selector, "n_genes", getattr(selector, "max_genes", None))
        if prepared.constraints.forced and panel_size not in ("auto", None):
            prepared.check_panel_size(panel_size)
    if options.n_genes != "auto":
        prepared.check_panel_size(options.n_genes)
        for method in methods:
            if isinstance(options.n_genes, str) and not method.takes_range:
                raise InputError(
                    f"{method.title} needs one size, not "
                    f"{format_option('n_genes', options.n_genes)}; expected an integer."
                )
    if not options.needs_inner_folds:
        return
    group_counts = prepared.cohort.count_groups_per_class()
    if group_counts.min() < INNER_FOLDS:
        raise InputError(
            f"{format_option('sensitivity')} and {format_option('covariates')} require "
            f"at least {INNER_FOLDS} independent samples per class; "
            f"{str(prepared.cohort.classes[group_counts.argmin()])!r} has "
            f"{group_counts.min()}."
        )


def _run_method(
    method: Method, prepared: Prepared, options: SelectOptions, checkpoint: Checkpoint
) -> Outcome:
    """Return the `Outcome` of cross-validating `method` and fitting its panel."""
    data, cohort, constraints = prepared.data, prepared.cohort, prepared.constraints
    if not method.skips_duplicates:
        constraints = prepared.deduplicated_constraints
    if (selector := method.selector) is None:
        selector = method.build(options.n_genes, len(data.X))
        selector.set_params(random_state=options.seed)
    selector.set_params(**constraints.to_params())
    training_data = prepared.values, data.y, data.groups
    n_permutations = options.n_permutations
    if n_permutations is None:
        n_permutations = method.default_permutations
    if logger.isEnabledFor(logging.INFO) and not method.is_fast:
        fit_count = N_FOLDS * (options.n_repeats + n_permutations) + 1
        if options.needs_inner_folds:
            fit_count += N_FOLDS * INNER_FOLDS * options.n_repeats
        fit_seconds = estimate_fit_seconds(
            selector, training_data, method.n_evaluations
        )
        duration = format_duration(fit_count * fit_seconds)
        logger.info(f"{method.title} may take about {duration} on one core.")

    model = prepared.build_model(clone(selector))
    panel = prepared.build_panel(selector.fit(*training_data))
    # A search can choose a column whose F-score was too low for `prepare` to check.
    check_are_genes(data, panel.genes, prepared.constraints)

    n_jobs = options.get_job_count(data.X.size) if method.is_fast else options.n_jobs
    runner_options: dict[str, Any] = {
        "n_jobs": n_jobs,
        "progress": options.progress,
        "checkpoint": checkpoint,
    }
    assessment = assess(
        model,
        cohort,
        random_state=options.seed,
        n_repeats=options.n_repeats,
        n_permutations=n_permutations,
        **runner_options,
    )
    verdict, depth_control = (
        determine_verdict(assessment, n_permutations, prepared),
        None,
    )
    if verdict.evidence == "clear" and prepared.confounders.depth_differs:
        depth_control = _assess_at_equal_depth(prepared, len(panel.genes), options)
        verdict = determine_verdict(assessment, n_permutations, prepared, depth_control)
    outcome = Outcome(
        method.key,
        method.title,
        panel.with_selection({"evidence": verdict.evidence}),
        selector.apparent_accuracy_,
        assessment,
        verdict,
        n_permutations,
        has_probabilities=isinstance(panel.model, DiscriminantModel),
        at_equal_depth=depth_control,
    )
    if not options.needs_inner_folds:
        return outcome
    folds = score_training_samples(
        model, cohort, assessment.predictions.folds, options.seed, **runner_options
    )
    return _add_cut_off_and_covariates(outcome, folds, prepared, options)


def _add_cut_off_and_covariates(
    outcome: Outcome,
    folds: list[ScoredFold],
    prepared: Prepared,
    options: SelectOptions,
) -> Outcome:
    """Return `outcome` with its `cut_off` and `added_value`, if they are requested."""
    predictions = outcome.assessment.predictions
    positive_index = get_positive_index(prepared.cohort.classes, options.positive)
    if options.sensitivity is not None and positive_index is not None:
        cut_off = choose_cut_off(
            predictions, folds, positive_index, options.sensitivity
        )
        panel_cut_off = CutOff(
            positive_index, cut_off.value, cut_off.requested_sensitivity
        )
        panel = outcome.panel.with_cut_off(panel_cut_off)
        outcome = replace(outcome, panel=panel, cut_off=cut_off)
    if not options.covariates.empty:
        covariate_table = options.covariates.loc[
            prepared.data.X.index
        ]  # without failed samples
        added_value = assess_added_value(
            covariate_table, predictions, folds, outcome.has_probabilities
        )
        outcome = replace(outcome, added_value=added_value)
    return outcome


def _assess_at_equal_depth(
    prepared: Prepared, panel_size: int, options: SelectOptions
) -> Assessment:
    """Assess a `PanelSelector` of `panel_size` on the depth-equalised `prepared`."""
    values = prepared.equalise_depth()
    control_size = min(panel_size, MAX_CONTROL_GENES)
    return assess(
        PanelSelector(control_size, **prepared.constraints.to_params()),
        replace(prepared.cohort, values=values, genes=prepared.values.columns),
        random_state=options.seed,
        n_repeats=1,
        n_permutations=N_CONTROL_PERMUTATIONS,
        baselines=False,
        n_jobs=options.get_job_count(values.size),
    )


def _describe_defaults(methods: list[Method], options: SelectOptions) -> Iterator[str]:
    for method in methods:
        if options.n_permutations is None and not method.is_fast:
            yield (
                f"{method.title} is slower, so it gets "
                f"{method.default_permutations or 'no'} permutations; "
                f"{format_option('n_permutations')} changes that."
            )
        if options.n_genes == "auto" and not method.chooses_size:
            yield (
                f"{method.title} cannot choose its size, so it takes {DEFAULT_SIZE} "
                "genes."
            )


def _describe_duplicate_names(panel: Panel) -> Iterator[str]:
    for name, preceding_columns in panel.repeated_names.items():
        yield (
            f"The panel uses one of the {len(preceding_columns)} genes named {name!r}, "
            "which only their order in the file tells apart. Give each its own name; "
            "otherwise predict may ask which it is, with "
            f"{format_option('gene_columns')}."
        )


def _log_notes(notes: Sequence[str | None]) -> None:
    for note in filter(None, notes):
        logger.info(note)
