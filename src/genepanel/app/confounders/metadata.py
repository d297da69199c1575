"""Classify metadata columns as laboratory or biological variables, by keywords.

No test can distinguish a batch that equals the class from an alias of the class, so the
wording has to. A column whose wording suggests neither category, or both, is tested
against the expression values where that is possible, and is otherwise a batch.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain, permutations, product
from typing import Literal

import numpy as np
import pandas as pd

from genepanel._utils.arrays import Ints
from genepanel.app.io.names import merge_spellings, split_camel_case
from genepanel.app.io.numerals import parse_numeric_column
from genepanel.app.reading.header_patterns import REPOSITORY_PATTERN, is_label_header
from genepanel.app.reading.labels import drop_missing
from genepanel.datasets import Dataset

Category = Literal["laboratory", "biology", "depth", "unknown"]

MAX_CODE_COUNT = 12  # a column with more distinct numbers is a measurement
MAX_INSPECTED_VALUES = 12  # among more, one may name a disease by coincidence
BIN_SIZE = 5  # samples with adjacent measurements that form one level
MAX_NAME_PARTS = 7  # as in a TCGA barcode

_DATE_PATTERN = r"\d{4}[-/.]\d\d?[-/.]\d\d?.*|\d\d?[-/.]\d\d?[-/.]\d{4}.*"
_PROCESSING_PATTERN = (
    "batch|plate|lane|flow ?cell|chip|slide|operator|technician|kit|run"
)
_SITE_OR_TIME_PATTERN = (
    "site|cent(re|er)|hospital|lab(oratory)?|date|platform|instrument|sequencer|"
    r"scan\w*|protocol|process\w*|extract\w*|hybridi\w*|sequencing|prep\w*|"
    r"machine|lot|institut\w*|clinic"
)
_DISEASE_PATTERN = (
    r"stage|grade|subtype|histolog\w*|diagnos\w*|disease|severity|response|surviv\w*|"
    r"os|pfs|dfs|rfs|death|relapse|recurrence|outcome|risk|purity|metasta\w*|mutation"
)
# These are biology only as a whole column name: DNase_treatment is laboratory.
_SUBJECT_PATTERN = (
    r"treat\w*|therapy|surgery|tumou?r|condition|phenotype|genotype|tissue|cell"
)
_BIOLOGY_PATTERN = (
    rf"{_DISEASE_PATTERN}|treat\w*|therapy|surgery|birth|days|stay|tumou?r|primary|biopsy|"
    r"anatom\w*|body"
)
_CLUSTERING_PATTERN = (
    "cluster|louvain|leiden"  # computed from the values, so never a batch
)
_HEALTHY_PATTERN = "normal|healthy|non tumou?r"
_HEALTH_STATE_PATTERN = (
    f"{_HEALTHY_PATTERN}|tumou?r|cancer$"  # The Cancer Genome Atlas is a study
)
_CODE_PATTERN = r"(?i)[-+pn]|-?\d\d?|true|false|y(es)?|no|pos(itive)?|neg(ative)?"
_UNTREATED_PATTERN = (
    r"(?i)control|untreated|mock|baseline|(day|week|t)\W?0|0\W?(h|hr|d)"
)


@dataclass(frozen=True)
class Column:
    """A metadata column, or the tokens at one position in the sample names."""

    name: str
    text: pd.Series  # the non-missing values, indexed by row number
    category: Category
    n_samples: int
    is_name_part: bool = False

    @property
    def is_low_cardinality(self) -> bool:
        """Whether `text` has at most half as many distinct values as entries."""
        return self.text.nunique() <= len(self.text) / 2

    @cached_property
    def numbers(self) -> pd.Series | None:
        """The `text` as measurements or ranks of dates; None if it is categorical."""
        if self.is_low_cardinality and self.text.nunique() <= MAX_CODE_COUNT:
            return None
        values = pd.Series(parse_numeric_column(list(self.text)), self.text.index)
        if np.isfinite(values).all():
            # Twenty plate numbers are unordered codes; twenty ages are not.
            nonzero_values = set(values) - {0}
            are_codes = nonzero_values == set(range(1, len(nonzero_values) + 1)) or (
                self.category == "laboratory" and not any(values % 1)
            )
            return None if self.is_low_cardinality and are_codes else values
        if self.is_low_cardinality or not self.text.str.fullmatch(_DATE_PATTERN).all():
            return None
        dates = pd.to_datetime(self.text, errors="coerce", format="mixed", utc=True)
        return dates.rank() if dates.notna().all() else None

    @cached_property
    def levels(self) -> Ints:
        """The integer code of each value or bin of `numbers`; one code for NaN."""
        values = self.text
        if self.numbers is not None:
            values = (self.numbers.rank(method="min") - 1) // BIN_SIZE
        return values.reindex(range(self.n_samples)).factorize(use_na_sentinel=False)[0]


def encode_values(text: pd.Series, n_samples: int) -> Ints:
    """Return integer codes for `text`, with a unique code for each missing row."""
    codes, _ = pd.factorize(text.reindex(range(n_samples)))
    return pd.factorize(np.where(codes < 0, n_samples + np.arange(n_samples), codes))[0]


def make_metadata_columns(data: Dataset) -> list[Column]:
    """Return the non-constant columns of `data.about`, except the target."""
    columns = [
        _make_column(str(name), values.reindex(data.X.index), data.y.to_numpy())
        for name, values in data.about.items()
        if name != data.y.name
    ]
    return [column for column in columns if column]


def split_sample_names(samples: pd.Index, labels: Ints) -> list[Column]:
    """Return a `Column` per low-cardinality token position in the names `samples`."""
    if samples.inferred_type != "string":
        return []
    names = pd.Series(samples)
    name_tokens = names.str.split(r"[\W_]+", expand=True).dropna(axis=1)
    columns = [
        _make_column(f"part {index + 1} of the names", name_tokens[index], labels)
        for index in name_tokens.columns[:MAX_NAME_PARTS]
    ]
    # TCGA-02-0001 beside GTEX-1117F, or beside GSM1, indicates two studies.
    repositories = names.map(_find_repository)
    if repositories.nunique() > 1:
        column = _make_column("the repository in the names", repositories, labels)
        columns.insert(0, column and replace(column, category="laboratory"))
    return [
        replace(column, is_name_part=True)
        for column in columns
        if column and column.is_low_cardinality and column.numbers is None
    ]


def _make_column(name: str, values: pd.Series, labels: np.ndarray) -> Column | None:
    """Return `values` as a column, or None if they are all equal or all missing."""
    strings = values.astype(object).where(values.notna(), "").astype(str)
    text = merge_spellings(drop_missing(strings.reset_index(drop=True)))
    if text.nunique() + (len(text) < len(values)) <= 1:
        return None
    is_nested = len(set(zip(text, labels[text.index], strict=True))) == text.nunique()
    return Column(name, text, classify_column(name, text, is_nested), len(values))


def classify_column(name: str, values: pd.Series, is_nested: bool = False) -> Category:
    """Return the category that a column's `name` or `values` suggest.

    Values such as "Solid Tissue Normal" and "Day 0" suggest biology only if `is_nested`
    is true, meaning that each value occurs in one class.

    >>> classify_column("scanDate", pd.Series(["May", "May", "June"]))
    'laboratory'
    >>> classify_column("treatment_centre", pd.Series(["Oslo", "Oslo", "Bergen"]))
    'unknown'
    """
    if values.is_unique and _has_token(name, "id|no|nr|number"):
        return "unknown"  # a unique slide number only identifies its sample
    unique_values = values.drop_duplicates()
    are_batch_codes = unique_values.str.fullmatch(
        rf"(?i)({_PROCESSING_PATTERN})\W?_?\w\d*"
    ).all()
    if _has_token(name, _PROCESSING_PATTERN) or are_batch_codes:
        return "laboratory"
    is_biology = _has_token(name, f"{_BIOLOGY_PATTERN}|{_CLUSTERING_PATTERN}")
    if is_nested and len(unique_values) <= MAX_INSPECTED_VALUES:
        is_biology |= any(
            _has_token(value, _HEALTH_STATE_PATTERN)
            or re.fullmatch(f"{_UNTREATED_PATTERN}|none", value)
            for value in unique_values
        )
    are_dates = unique_values.str.fullmatch(rf"{_DATE_PATTERN}|(19|20)\d\d").all()
    if _has_token(name, _SITE_OR_TIME_PATTERN) or are_dates:
        return "unknown" if is_biology else "laboratory"
    if _has_token(name, "qc|quality|rin"):
        return "unknown"  # quality matters only if it affects the genes
    return "biology" if is_biology or _has_token(name, "status|score") else "unknown"


def describes_classes(
    name: str, classes_by_value: Mapping[str, Sequence[str]], target: str
) -> bool:
    """Return whether the column `name` is an alias of the classes, or biological.

    `classes_by_value` maps each value to the classes fully confounded with it, and
    `target` is the name of the label column.

    >>> describes_classes("code", {"T": ["tumour"], "N": ["normal"]}, "class")
    True
    >>> describes_classes("description", {"acute myeloid leukemia": ["AML"]}, "class")
    True
    >>> describes_classes("tumour_source", {"TCGA": ["tumour"]}, "class")
    False
    """
    # The last word decides: tumour_stage is biology, and tumour_source is not.
    spaced_name = " ".join(_split_tokens(name))
    base_name = re.sub(r"( (type|stat(e|us)|score|ch))+$", "", spaced_name)
    if _has_token(
        base_name,
        f"{_CLUSTERING_PATTERN}|({_DISEASE_PATTERN})s?$|^({_SUBJECT_PATTERN})$",
    ):
        return True
    if all(re.fullmatch(_CODE_PATTERN, value) for value in classes_by_value) and (
        is_label_header(name)
        or _has_common_token(name, [target, *chain(*classes_by_value.values())])
    ):
        return True  # is_tumour, as 0 and 1
    if len(set(map(_find_repository, classes_by_value))) > 1:
        return False  # GTEx normal breast, beside TCGA-BRCA
    are_abbreviations = all(
        _is_abbreviation(value, label) or _is_acronym(label, value)
        for value, classes in classes_by_value.items()
        for label in classes
    )
    has_negation = any(
        re.fullmatch(rf"(?i)(non?|not|un)\W?{re.escape(value)}", other_value)
        for value, other_value in permutations(classes_by_value, 2)
    )
    return are_abbreviations or has_negation or _has_class_tokens(classes_by_value)


def _has_class_tokens(classes_by_value: Mapping[str, Sequence[str]]) -> bool:
    """Return whether a key of `classes_by_value` has a class or control token.

    That does not count if every value also has extra words, as "FFPE tumour" has.
    """
    tokens_by_value = {value: set(_split_tokens(value)) for value in classes_by_value}
    common_tokens = (
        set.intersection(*tokens_by_value.values())
        if len(classes_by_value) > 1
        else set()
    )
    alias_values, extended_values = set(), set()
    for value, classes in classes_by_value.items():
        for token in tokens_by_value[value] - common_tokens:
            if _has_token(token, _HEALTH_STATE_PATTERN) or _has_common_token(
                token, classes
            ):
                alias_values.add(value)
            elif not _has_token(token, _BIOLOGY_PATTERN):
                extended_values.add(value)
    if len(classes_by_value) > 1 and alias_values == extended_values == set(
        classes_by_value
    ):
        return False
    return bool(alias_values - extended_values) or any(
        _has_token(value, _HEALTHY_PATTERN) or re.fullmatch(_UNTREATED_PATTERN, value)
        for value in classes_by_value
    )


def _find_repository(text: str) -> str | None:
    """Return the repository prefix of `text`, such as "TCGA" or "GSM"."""
    match = re.search(f"(?i){REPOSITORY_PATTERN}", f"{text} ")
    return match[1].upper() if match else None


def _is_acronym(label: str, text: str) -> bool:
    """Return whether `label` is the acronym of `text`, such as AML."""
    initials = [token[0] for token in _split_tokens(text)]
    return len(initials) > 1 and "".join(initials) == label.lower()


def _has_common_token(text: str, labels: Sequence[str]) -> bool:
    """Return whether `text` and `labels` share a token, up to one inserted letter."""
    return any(
        len(short_text) > 1
        and len(long_text) - len(short_text) <= 1
        and _is_abbreviation(short_text, long_text)
        for pair in product(_split_tokens(text), _split_tokens(" ".join(labels)))
        for short_text, long_text in [sorted(pair, key=len)]
    )


def _is_abbreviation(short_text: str, long_text: str) -> bool:
    """Return whether `short_text` is a subsequence of `long_text` with its initial."""
    letters, characters = (
        re.findall(r"[^\W_]", short_text.casefold()),
        iter(long_text.casefold()),
    )
    if not letters or len(short_text) > len(long_text):
        return short_text == long_text
    has_same_initial = letters[0] == next(characters)
    return has_same_initial and all(letter in characters for letter in letters[1:])


def _split_tokens(text: str) -> list[str]:
    """Return the lower-case tokens of a `text` such as scanDate or scan_date."""
    return re.findall("[a-z]+", split_camel_case(text).lower())


def _has_token(text: str, pattern: str) -> bool:
    """Return whether a word of `text` matches `pattern`, ignoring a plural or "id"."""
    return bool(re.search(rf"\b({pattern})(e?s|id)?\b", " ".join(_split_tokens(text))))
