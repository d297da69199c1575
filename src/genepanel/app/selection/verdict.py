"""Classify the evidence for a signal, from the permutation test and confounders."""

from dataclasses import dataclass, replace
from typing import Literal

from scipy import stats

from genepanel._classifiers import MIN_GENES_FOR_FULL_MATRIX
from genepanel._utils.messages import format_names, format_option
from genepanel.app.confounders.association import SIGNIFICANCE_LEVEL
from genepanel.app.confounders.depth import is_count_like
from genepanel.app.selection.prepare import Prepared
from genepanel.assessment import Assessment
from genepanel.assessment.cohort import count_classes_per_level
from genepanel.assessment.permutation import has_sufficient_permutations

Evidence = Literal["clear", "weak", "none", "confounded", "untested"]

MIN_PERMUTATIONS = 19  # with fewer, p cannot reach 0.05

# Genes that were picked by a test on the same samples.
PRESELECTED_GENE_COUNTS = range(10, 5001)
UNSELECTED_FRACTION = 0.1  # of the genes may have been added, as reference genes are
MAX_SELECTION_THRESHOLD = 0.25  # a p-value
MAX_TESTED_GENES = 60_000  # about a whole annotated transcriptome


@dataclass(frozen=True)
class Verdict:
    evidence: Evidence
    text: str


def determine_verdict(
    assessment: Assessment,
    n_permutations: int,
    prepared: Prepared,
    at_equal_depth: Assessment | None = None,
) -> Verdict:
    """Return the verdict on `assessment`, with its caveats appended to the text."""
    verdict = _get_design_verdict(prepared) or _interpret_permutation_test(
        assessment, n_permutations, prepared, at_equal_depth
    )
    if verdict.evidence in ("none", "confounded"):
        return verdict
    return replace(verdict, text=" ".join([verdict.text, *_list_caveats(prepared)]))


def _get_design_verdict(prepared: Prepared) -> Verdict | None:
    """Return a verdict if `prepared` allows too few permutations, or else None."""
    cohort = prepared.cohort
    if has_sufficient_permutations(cohort):
        return None
    pooled_cohort = replace(cohort, batches=None)
    has_mixed_batch = cohort.batches is not None and any(
        count_classes_per_level(cohort.batches, cohort.labels) > 1
    )
    if cohort.batches is not None and (
        not has_mixed_batch or has_sufficient_permutations(pooled_cohort)
    ):
        overlap_text = "hardly any batch holds" if has_mixed_batch else "no batch holds"
        return Verdict(
            "confounded",
            f"The classes are confounded with {_format_batches(prepared)}: "
            f"{overlap_text} two classes, so no analysis can tell their effects apart. "
            f"Do not rely on these genes.{_format_alias_advice(prepared)}",
        )
    return Verdict(
        "untested",
        f"There is no evidence either way: {cohort.n_groups} independent "
        f"{'groups' if cohort.is_grouped else 'samples'} in these classes are too few "
        "to tell a signal from chance.",
    )


def _interpret_permutation_test(
    assessment: Assessment,
    n_permutations: int,
    prepared: Prepared,
    at_equal_depth: Assessment | None,
) -> Verdict:
    chance_accuracy, (lower_limit, upper_limit) = (
        1 / len(assessment.recall),
        assessment.interval,
    )
    accuracy_text = (
        f"a balanced accuracy of {lower_limit:.0%} to {upper_limit:.0%}, where "
        f"guessing gives {chance_accuracy:.0%}"
    )
    if n_permutations < MIN_PERMUTATIONS:
        return Verdict(
            "untested",
            f"The signal is untested: that takes at least {MIN_PERMUTATIONS} "
            f"permutations ({format_option('n_permutations', 99)}). Held-out samples "
            f"suggest {accuracy_text}.",
        )
    p_value_text = f"p = {assessment.p_value:.2g}"
    has_batches = prepared.cohort.batches is not None
    if (
        assessment.p_value > SIGNIFICANCE_LEVEL
        and has_batches
        and lower_limit > chance_accuracy
    ):
        return Verdict(
            "confounded",
            f"The classes are confounded with {_format_batches(prepared)}: labels "
            "permuted within its batches are predicted about as well "
            f"({p_value_text}). These genes may mark the batch, so do not rely on "
            f"them.{_format_alias_advice(prepared)}",
        )
    if assessment.p_value > SIGNIFICANCE_LEVEL:
        return Verdict(
            "none",
            "There is no evidence of a signal: the method does not clearly beat "
            f"guessing on held-out samples ({p_value_text}), so do not rely on these "
            "genes.",
        )
    if lower_limit <= chance_accuracy:
        return Verdict(
            "weak",
            f"There is weak evidence of a signal ({p_value_text}), but the accuracy on "
            f"new samples may be no better than guessing ({chance_accuracy:.0%}).",
        )
    if at_equal_depth and at_equal_depth.p_value > SIGNIFICANCE_LEVEL:
        return Verdict(
            "confounded",
            "The classes are confounded with the samples' depth, or their fraction of "
            "undetected genes: once that is made equal, no signal shows "
            f"({at_equal_depth.balanced_accuracy:.0%}, p = "
            f"{at_equal_depth.p_value:.2g}). Do not rely on these genes."
            + _format_normalisation_advice(prepared),
        )
    if _detect_preselection(prepared) == "noise":
        return Verdict(
            "weak",
            f"There is only weak evidence of a signal ({p_value_text}): picking the "
            "genes that differ most out of a larger table of noise would give genes "
            "like these. If they were picked so, start from the whole table.",
        )
    verdict_text = (
        f"There is evidence of a signal ({p_value_text}): on new samples like these, "
        f"expect {accuracy_text}."
    )
    if has_batches:
        verdict_text += (
            f" The signal holds within {_format_batches(prepared)}, but that accuracy "
            "may still include some batch effect."
        )
    if at_equal_depth:
        verdict_text += (
            " The classes differ in depth too; with that made equal, a small panel "
            f"scores {at_equal_depth.balanced_accuracy:.0%}."
        )
    return Verdict("clear", verdict_text)


def _list_caveats(prepared: Prepared) -> list[str]:
    """Return the verdict's assumptions that cannot be verified from `prepared`."""
    caveats = []
    if unexplained_columns := prepared.confounders.unexplained_columns:
        caveats.append(
            f"The classes also differ in {format_names(unexplained_columns)}; if that "
            "comes from the laboratory and not the disease, name it with "
            f"{format_option('batch')}."
        )
    if forced_genes := prepared.constraints.forced:
        caveats.append(
            "This holds only if what was forced into the panel "
            f"({format_names(forced_genes, 6)}) was not picked from these samples, as "
            "by an earlier run on them."
        )
    allowed_genes = prepared.constraints.allowed
    n_genes = len(allowed_genes or prepared.cohort.genes)
    if n_genes < MIN_GENES_FOR_FULL_MATRIX:
        scope_text = "in the table" if allowed_genes is None else "to choose from"
        caveats.append(
            f"With only {n_genes} gene{'s' * (n_genes > 1)} {scope_text}, this holds "
            "only if they were chosen without these samples."
        )
    elif _detect_preselection(prepared):
        caveats.append(
            f"Nearly all of the {n_genes:,} genes differ between the classes, so this "
            "holds only if they were chosen without these samples."
        )
    return caveats


def _detect_preselection(prepared: Prepared) -> Literal["signal", "noise"] | None:
    """Return "signal" or "noise" if `prepared.f_scores` show preselection, or None.

    An unselected table has many genes with large p-values. If nearly all are below a
    threshold t, these n genes could be the best of n / t, so the smallest p-value is
    corrected for that many (Bonferroni): "signal" if it passes, and "noise" if not.
    """
    f_scores, allowed_genes = prepared.f_scores, prepared.constraints.allowed
    f_scores = (
        f_scores
        if allowed_genes is None
        else f_scores[f_scores.index.isin(allowed_genes)]
    )
    if len(f_scores) not in PRESELECTED_GENE_COUNTS:
        return None
    p_threshold, min_p_value = stats.f.sf(
        f_scores.quantile([UNSELECTED_FRACTION, 1]), *prepared.cohort.degrees_of_freedom
    )
    if p_threshold > MAX_SELECTION_THRESHOLD:
        return None
    tested_count = len(f_scores) / max(p_threshold, len(f_scores) / MAX_TESTED_GENES)
    return "signal" if min_p_value * tested_count <= SIGNIFICANCE_LEVEL else "noise"


def _format_alias_advice(prepared: Prepared) -> str:
    return "".join(
        f" If {name!r} only restates the classes, give "
        f"{format_option('ignore_column', name)}."
        for name in prepared.confounders.class_aliases
    )


def _format_normalisation_advice(prepared: Prepared) -> str:
    measurement = prepared.measurement
    if len(prepared.cohort.genes) >= MIN_GENES_FOR_FULL_MATRIX or (
        measurement and measurement.reference
    ):
        return ""
    advice = (
        " In so few genes, a common shift could also be the signal. To tell, name "
        f"stable genes with {format_option('reference')}"
    )
    if measurement is not None:  # raw Ct values
        return f"{advice}."
    value_type = "linear" if is_count_like(prepared.cohort.values) else "log"
    option = format_option("values", value_type)
    return f"{advice}; if the values are normalised, give {option}."


def _format_batches(prepared: Prepared) -> str:
    return " and ".join(map(repr, prepared.confounders.batch_names))
