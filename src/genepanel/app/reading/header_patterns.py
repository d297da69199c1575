"""Regular expressions for well-known column names and identifiers."""

import re
from collections.abc import Callable, Sequence

PUNCTUATION_PATTERN = re.compile(r"[\W_]")
MAX_TESTED_NAMES = 200


def _compile_predicate(*patterns: str) -> Callable[[str], bool]:
    """Return a full-match predicate for `patterns`, ignoring case and punctuation."""
    regex = re.compile("|".join(patterns))
    return lambda name: bool(regex.fullmatch(PUNCTUATION_PATTERN.sub("", name.lower())))


_ID_PATTERN = "(ids?|names?|no|nr|num|number|identifier|code)?(ch[12])?"
_GENE_PATTERN = (
    "(genes?|probes?(set)?|features?|transcripts?|entrez(gene)?|ensembl(gene)?|ncbigene|"
    f"(majority)?proteins?){_ID_PATTERN}|idref|(gene|hgnc|hugo|mgi)?symbol"
)
_PATIENT_PATTERN = (
    "((bcr)?patient(barcode|uuid)?|subj(ect)?|individual|donor|participant|person|"
    f"animal|mouse|cases?(submitter)?(id|no|number)|submitterid){_ID_PATTERN}"
)
_SAMPLE_PATTERN = (
    f"(samples?|specimen|cell|array|run){_ID_PATTERN}|barcode|{_PATIENT_PATTERN}"
)
_GENERIC_ID_PATTERN = f"{_ID_PATTERN}|index|row{_ID_PATTERN}|unnamed0|accession|x"
_LABEL_PATTERN = "(my)?class(es)?|(class)?labels?|target|y|gnd"
_SUMMARY_PATTERN = "(grand|row|col|column)?(totals?|sums?|means?|averages?|median)"
_GENE_METADATA_PATTERN = (
    "(gene|tx|transcript|exon(ic)?|feature|chrom|chr|cds|eff|effective|union)*"
    "(start|end|stop|length|len|width|size|pos|position|strand|tss)(position|bp|kb)*|"
    "chr|chrom|chromosome(name)?|seqnames?|(gene|percentage)*gc(content|percent|pct)?|"
    "gweight|description|n(um)?exons|taxid|version|score"
)

is_symbol_header = _compile_predicate(
    "(gene|hgnc|hugo|mgi|official)*symbols?|(external)?genenames?"
)
is_gene_header = _compile_predicate(_GENE_PATTERN)
is_patient_header = _compile_predicate(_PATIENT_PATTERN)
is_pair_header = _compile_predicate(f"pair{_ID_PATTERN}|pid")
is_sample_header = _compile_predicate(_SAMPLE_PATTERN)
is_neutral_header = _compile_predicate(_GENERIC_ID_PATTERN)
is_label_header = _compile_predicate(_LABEL_PATTERN)
is_gene_or_sample_header = _compile_predicate(_GENE_PATTERN, _SAMPLE_PATTERN)
is_sample_id_header = _compile_predicate(_SAMPLE_PATTERN, _GENERIC_ID_PATTERN)
is_id_header = _compile_predicate(_GENE_PATTERN, _SAMPLE_PATTERN, _GENERIC_ID_PATTERN)
is_id_or_label_header = _compile_predicate(
    _SAMPLE_PATTERN, _GENERIC_ID_PATTERN, _LABEL_PATTERN
)
is_summary = _compile_predicate(_SUMMARY_PATTERN)
_is_row_number_header = _compile_predicate(
    "|x|1|v1|unnamed0|index|idx|rows?(names?|no|number)?"
)

# Numeric columns that describe a sample, and so are not genes.
is_sample_metadata = _compile_predicate(
    f"(batch|plate|lane|pair|site|replicate|group){_ID_PATTERN}|{_PATIENT_PATTERN}|age(years)?|sex|"
    "gender|stage|grade|bmi|time(point)?|day|survival(time|months|days)?|event|status|"
    "diagnosis|outcome|response|condition|treatment|phenotype|(sub)?type|disease|tissue|"
    f"librarysize|libsize|rin|purity|year|date|class(es)?|labels?|{_SUMMARY_PATTERN}"
)
METADATA_WORDS = frozenset(
    """age sex gender status stage grade survival os dfs pfs rfs months days years event
    time score risk batch id count size weight percent pct date tumor tumour response
    death relapse recurrence tmb""".split()  # noqa: SIM905
)
# The counts of reads that HTSeq, STAR and featureCounts assign to no gene.
is_unassigned_count = _compile_predicate(
    "x?(nofeature|ambiguous|toolowaqual|notaligned|alignmentnotunique)|"
    "n(unmapped|multimapping|nofeature|ambiguous)|unassigned[a-z]*"
)
is_control_category = _compile_predicate("(positive|negative|spike(in)?s?)(controls?)?")

# Numeric columns that describe a gene, and so are not samples.
is_gene_metadata = _compile_predicate(_GENE_METADATA_PATTERN)
is_gene_annotation = _compile_predicate(
    _GENE_METADATA_PATTERN, _GENE_PATTERN, _GENERIC_ID_PATTERN
)
is_statistic = _compile_predicate(
    "basemean[ab]?|aveexpr|logcpm|(avg)?(log2?)?f(old)?c(hange)?|lfcse|stat|"
    "(adj)?pval(ue)?(adj)?|padj|adjp|qval(ue)?|fdr"
)
# These count as statistics only beside a name that `is_statistic`.
SHORT_STATISTICS = {"t", "p", "B", "F", "LR", "pct.1", "pct.2"}
# Tested only on the sample axis, since MAX is also a gene.
is_gene_summary = _compile_predicate(
    f"({_SUMMARY_PATTERN}|avg|min(imum)?|max(imum)?|std?dev|sd|cv|variance)(counts?|values?)?"
)

# Substrings of a column name that give the measured quantity, or a quality metric.
MEASURE_PATTERN = re.compile(
    r"(?i)(?<![a-z])(?:(?:raw|norm(?:ali[sz]ed)?|est|expected|read)[\W_]?)?"
    r"(?:counts?|(?:num)?reads|[tc]pm|[fr]pkm(?:[\W_]uq)?|coverage|unstranded|"
    r"stranded[\W_](?:first|second)|(?:lfq[\W_])?intensity|ibaq|peptides|"
    r"(?:avg[\W_])?signal|value|expression|abundance|c[tq])(?![a-z])"
)
QUALITY_PATTERN = re.compile(
    r"(?i)(?<![a-z])(detection|p[\W_]?val(ue)?|(abs[\W_])?call|(avg[\W_])?nbeads|"
    r"bead[\W_]std(err|ev)|narrays)(?![a-z])"
)

ACCESSION_PATTERN = (
    r"_(at|st)$|^ENS[A-Z]*[GT]\d|^ILMN_|^[NX][MR]_\d|^A_\d+_P\d|^cg\d{8}"
)
REPOSITORY_PATTERN = r"^(GSM(?=\d)|[SED]RR(?=\d)|TCGA(?=\W)|GTEX(?=\W))"
GENE_ID = re.compile(rf"(?i){ACCESSION_PATTERN}|^(gene|probe)\W?_?\d")
SAMPLE_ID = re.compile(
    rf"(?i){REPOSITORY_PATTERN}|^(sample|patient)|^s\d+$|\.(bam|cel)$"
)
DESCRIPTION_PATTERN = re.compile(" [^ ]* ")  # three words or more
_CONTROL_PATTERN = re.compile(
    r"(?i:^AFFX|ERCC[-_.]?\d{3}|^SIRV\d|spike[-_ ]?in|^(pos|neg)[a-z]*[-_ ]?control)|"
    r"^(POS|NEG)_[A-H]\b"
)


def is_control(name: str) -> bool:
    """Return whether `name` denotes a spike-in or an array's control probe."""
    return bool(_CONTROL_PATTERN.search(name))


def matches_majority(pattern: re.Pattern[str], names: Sequence[str]) -> bool:
    """Return whether `pattern` occurs in most of `names[:MAX_TESTED_NAMES]`."""
    names = names[:MAX_TESTED_NAMES]
    return sum(bool(pattern.search(name)) for name in names) > len(names) / 2


def are_row_numbers(column_name: str, values: Sequence[str]) -> bool:
    """Return whether `column_name` and `values` are a default R or pandas index."""
    return _is_row_number_header(column_name) and all(map(str.isdecimal, values))


def is_sequential(values: list[str]) -> bool:
    """Return whether `values` are consecutive integers starting at 0 or 1."""
    row_numbers = [str(number) for number in range(len(values) + 1)]
    return values in (row_numbers[:-1], row_numbers[1:])
