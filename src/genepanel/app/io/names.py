"""Normalise sample and gene names, and match variant spellings."""

import difflib
import fnmatch
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache

import pandas as pd

from genepanel._utils.messages import InputError, format_names

# Only an accession has a version: the suffix of H9.2 or of TP53.1 is part of the name.
VERSIONED_ACCESSION = re.compile(
    r"(?i)^((?:ENS[A-Z]*|[NX][MRP]_|[A-Z]{1,2})\d{5,})\.\d+$"
)
FILE_PATH_PATTERN = re.compile(
    r"(?i)^(?:.*[/\\])?(.+?)(?:[._]?Aligned\..*out|\.sorted)?\.(?:bam|cel)(?:\.gz)?$"
)
INTEGRAL_FLOAT_PATTERN = re.compile(
    r"^(\d+)\.0$"
)  # In a column with NaN, pandas writes 101.0.
DUPLICATE_SUFFIX = re.compile(r"#\d+$")  # `read` renames a duplicate to "name#2".
MAX_TOKENS = 16  # of a name, for partial matching
MIN_SIMILARITY = 0.75  # difflib's ratio, for a close match


def normalise_identifier(name: str) -> str:
    """Return the matching key of `name`, without path, version or punctuation.

    >>> normalise_identifier("bams/01-a.sorted.bam") == normalise_identifier("X01.A")
    True
    """
    for pattern in VERSIONED_ACCESSION, FILE_PATH_PATTERN, INTEGRAL_FLOAT_PATTERN:
        name = pattern.sub(r"\1", name)
    return _normalise_punctuation(name)


def normalise_label(label: str) -> str:
    """Return the matching key of `label`. Signs are preserved, as in ER+ and ER-.

    >>> normalise_label("Non-smoker."), normalise_label("1.0")
    ('nonsmoker', '1')
    """
    words = unicodedata.normalize("NFKC", label).casefold().split()
    key = re.sub(r"(?<=[a-z]{3})[-_ ](?=[a-z])", "", " ".join(words))
    return re.sub(r"(?<=\w)\.$|(?<=^\d)\.0+$", "", key)


def merge_spellings(labels: pd.Series) -> pd.Series:
    """Return `labels` with one spelling, the first, per `normalise_label` key."""
    return labels.groupby(labels.map(normalise_label)).transform("first")


def split_camel_case(text: str) -> str:
    """Insert a space at each camel-case word boundary in `text`.

    >>> split_camel_case("scanDate_RNAQuality")
    'scan Date_RNA Quality'
    """
    return re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z])", " ", text)


def match_names(
    query_names: Iterable[str],
    target_names: Iterable[str],
    *,
    allow_partial: bool = False,
) -> dict[str, str]:
    """Map each of `query_names` to its unique match in `target_names`, if any.

    Names are compared exactly; then without case and punctuation; then by
    `normalise_identifier`. A name matched in one step is excluded from the next.

    Parameters
    ----------
    query_names, target_names : iterable of str
    allow_partial : bool
        Finally, let a name match whole tokens of another, such as a barcode's prefix.
        Several requested names can then share one match, as a patient's samples do.
        This is for samples only: IGF2 is not IGF2-AS.

    Examples
    --------
    >>> match_names(["HLA-A", "ENSG00000141510.4", "MYC"], ["hla.a", "ENSG00000141510"])
    {'HLA-A': 'hla.a', 'ENSG00000141510.4': 'ENSG00000141510'}
    >>> patients = ["TCGA-A1-0001", "TCGA-A1-02"]
    >>> match_names(["TCGA-A1-0001-01A"], patients, allow_partial=True)
    {'TCGA-A1-0001-01A': 'TCGA-A1-0001'}
    """
    query_names = [name for name in dict.fromkeys(query_names) if name]
    candidates = {name for name in target_names if name}
    matches = {name: name for name in query_names if name in candidates}

    def get_unmatched_names() -> tuple[list[str], set[str]]:
        missing_names = [name for name in query_names if name not in matches]
        return missing_names, candidates - set(matches.values())

    for normalise in _normalise_punctuation, normalise_identifier:
        missing_names, unused_names = get_unmatched_names()
        if not missing_names or not unused_names:
            break
        targets_by_key = _group_by_key((normalise(name), name) for name in unused_names)
        queries_by_key = _group_by_key(
            (normalise(name), name) for name in missing_names
        )
        for key, names in queries_by_key.items():
            is_unique = key and len(names) == len(targets_by_key.get(key, ())) == 1
            if is_unique and not _have_opposite_signs(names[0], targets_by_key[key][0]):
                matches[names[0]] = targets_by_key[key][0]
    # If most names match in full, P1 and P1_T are different samples.
    if allow_partial and len(matches) <= min(len(query_names), len(candidates)) / 2:
        matches |= _match_token_spans(*get_unmatched_names())
    return {name: matches[name] for name in query_names if name in matches}


def expand_patterns(
    patterns: Iterable[str], target_names: Collection[str], item_type: str | None = None
) -> list[str]:
    """Return the `target_names` that match `patterns`: names, comma lists or globs.

    If `item_type` is given, such as "gene", an unmatched pattern raises `InputError`.

    >>> expand_patterns(["hla-*", "tp53,MYC"], ["HLA-A", "MYC", "HLA-B", "TP53", "F2"])
    ['HLA-A', 'HLA-B', 'TP53', 'MYC']
    """
    names_by_pattern = {}
    for pattern_text in patterns:
        is_list = "," in pattern_text and not _match_pattern(pattern_text, target_names)
        for pattern in (
            map(str.strip, pattern_text.split(",")) if is_list else [pattern_text]
        ):
            names_by_pattern[pattern] = _match_pattern(pattern, target_names)
    missing_names = [
        pattern for pattern, names in names_by_pattern.items() if not names
    ]
    if missing_names and item_type:
        suggestions = find_close_matches(missing_names, target_names)
        hint = f" The nearest: {format_names(suggestions, 6)}." if suggestions else ""
        raise InputError(
            f"Found no {item_type} {format_names(missing_names, 5)}.{hint}"
        )
    return list(
        dict.fromkeys(name for names in names_by_pattern.values() for name in names)
    )


def find_close_matches(
    names: Iterable[str], target_names: Collection[str]
) -> list[str]:
    """Return the `target_names` most similar to the first three `names`."""
    names_by_key = _group_by_key(
        (normalise_identifier(name), name) for name in target_names
    )
    close_keys = [
        key
        for query in map(normalise_identifier, list(names)[:3])
        for key in difflib.get_close_matches(query, names_by_key, 2, MIN_SIMILARITY)
    ]
    return list(dict.fromkeys(name for key in close_keys for name in names_by_key[key]))


def _match_pattern(pattern: str, target_names: Collection[str]) -> list[str]:
    if pattern in target_names:
        return [pattern]
    if set(pattern) & set("*?["):
        regex = re.compile(fnmatch.translate(pattern), re.IGNORECASE)
        return list(filter(regex.match, target_names))
    return list(match_names([pattern], target_names).values())


def _normalise_punctuation(name: str) -> str:
    name = unicodedata.normalize("NFKC", name)  # macOS stores accents decomposed.
    # R puts an X before a digit, and a spreadsheet drops leading zeros.
    return re.sub(r"^x?0*(?=\d)", "", re.sub(r"[\W_]+", ".", name.casefold()))


def _have_opposite_signs(name_a: str, name_b: str) -> bool:
    """Return whether `name_a` and `name_b` have opposite signs, as ER+ and ER- do."""
    return (
        name_a.count("+") - name_b.count("+")
        == name_b.count("-") - name_a.count("-")
        != 0
    )


def _group_by_key(pairs: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    names_by_key = defaultdict(list)
    for key, name in pairs:
        names_by_key[key].append(name)
    return dict(names_by_key)


def _match_token_spans(
    query_names: list[str], target_names: set[str]
) -> dict[str, str]:
    if not query_names or not target_names:
        return {}
    key_index = _group_by_key(
        (normalise_identifier(name), name) for name in target_names
    )
    span_index = _group_by_key(
        (s, n) for n in target_names for s in _list_token_spans(n)
    )
    matches = {}
    for name in query_names:
        spans = [span for span in _list_token_spans(name) if span in key_index]
        longest_span = max(spans, key=len, default="")
        candidates = set(span_index.get(normalise_identifier(name), ()))
        if spans and all(span in longest_span for span in spans):
            candidates.update(key_index[longest_span])
        if len(candidates) == 1:
            matches[name] = candidates.pop()
    return matches


@lru_cache(maxsize=2**14)  # A table's names are matched to each column of a sheet.
def _list_token_spans(name: str) -> frozenset[str]:
    """Return the contiguous token spans of `name`, with or without a letter suffix."""
    key = _normalise_punctuation(name)
    start_offsets = [token.start() for token in re.finditer(r"[^.]+", key)][:MAX_TOKENS]
    end_offsets = [end.end() for end in re.finditer(r"[^.](?=\.|$)|\d(?=\D)", key)]
    spans = [
        (i, key[i:j])
        for i in start_offsets
        for j in end_offsets[: 2 * MAX_TOKENS]
        if i < j
    ]
    # A bare number inside a name is more likely a lane or a replicate than a sample.
    return frozenset(span for i, span in spans if i == 0 or re.search(r"[^\d.]", span))
