"""Extract the class labels, groups and batches from the sample metadata."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from genepanel._utils import validation
from genepanel._utils.messages import InputError, format_names, format_option
from genepanel.app.io import geo
from genepanel.app.io.names import merge_spellings, normalise_label
from genepanel.app.io.numerals import NA_TOKENS, is_number
from genepanel.app.reading import header_patterns as patterns
from genepanel.datasets.dataset import Dataset

MISSING_LABELS = NA_TOKENS - {"-"}  # A minus can be a class, beside a plus.
MISSING_LABELS |= {"--", "'--", "not reported", "not available"}  # TCGA's, as below
MISSING_LABELS |= {"[not available]", "[not applicable]", "[not evaluated]"}
MISSING_LABELS |= {"[unknown]"}
MAX_CLASSES = 100
MIN_SIZE_FOR_LEAKAGE_CHECK = 12  # samples and genes; fewer can equal labels by chance
MIN_COUNT_RANGE = 15  # Integer labels with a smaller range may be class codes.
MIN_MERGED_FRACTION = 0.2  # of the samples; fewer blank cells are unknown patients
GENOTYPE = re.compile(r"(?i)(?:([a-z])\W?\1\W?)+")  # Aa, A/a, AaBb
WORD_PATTERN = re.compile("[A-Za-z][a-z]+|[A-Z]+[AEIOU][A-Z]+")  # Male or MALE; not MSL
TCGA_PATIENT_PATTERN = r"^(TCGA\W\w\w\W\w{4})"


def get_metadata_column(data: Dataset, name: str) -> pd.Series:
    """Return metadata column `name` (any case) as strings; "sample" is the index."""
    metadata = data.about
    if data.has_names and "sample" not in metadata:
        metadata = metadata.assign(sample=metadata.index)
    matching_names = [c for c in metadata if c.casefold() == name.strip().casefold()]
    if name not in metadata and len(matching_names) != 1:
        names_text = format_names(filter(None, metadata), 20) or "none"
        raise InputError(f"Found no column {name!r}; expected one of: {names_text}.")
    return metadata[name if name in metadata else matching_names[0]].astype(str)


def drop_missing(column: pd.Series) -> pd.Series:
    """Return `column` without the strings that denote a missing value."""
    return column[~column.str.lower().isin(MISSING_LABELS)]


def _check_no_missing(column: pd.Series, hint: str) -> None:
    if len(samples := column.index.difference(drop_missing(column).index, sort=False)):
        raise InputError(
            f"Column {column.name!r} must be complete; got a missing value for sample "
            f"{format_names(samples, 5)}. {hint}"
        )


def find_target_candidates(
    data: Dataset, columns: Sequence[str] | None = None
) -> dict[str, dict[str, int]]:
    """Return the class sizes of each candidate target column in `columns`.

    By default, all metadata columns are tested.
    """
    sizes_by_column = {}
    for name in data.about if columns is None else columns:
        column = data.about[name]
        class_sizes = drop_missing(column).value_counts()
        if len(class_sizes) == 1:  # If WT is the only class, "null" may be the second.
            class_sizes = column[
                column.isin([*class_sizes.index, "null"])
            ].value_counts()
        is_id = patterns.is_pair_header(name) or patterns.is_sample_header(name)
        if (
            is_id
            or patterns.is_unassigned_count(name)
            or _is_continuous(class_sizes.index)
        ):
            continue
        max_classes = min(MAX_CLASSES, max(class_sizes.sum() / 2, 3))
        if 2 <= len(class_sizes) <= max_classes and class_sizes.max() > 1:
            sizes_by_column[name] = class_sizes.to_dict()
    return sizes_by_column


def describe_target_candidates(
    data: Dataset, columns: Sequence[str] | None = None
) -> str:
    """Return a message that lists the candidate target columns among `columns`."""
    candidates = list(find_target_candidates(data, columns).items())[:12]
    candidates_text = "; ".join(
        f"{name!r} ({format_names(c)})" for name, c in candidates
    )
    if candidates_text:
        return (
            f"Name the label column with {format_option('target')}: {candidates_text}."
        )
    return (
        f"No labels were found. Give a sheet with {format_option('labels')}, or a "
        f"{format_option('target')} column."
    )


def infer_target(
    data: Dataset,
    sheet_columns: Sequence[str] | None,
    excluded_columns: Collection[str | None],
) -> str | None:
    """Return the only candidate target column of `data`, or None if ambiguous."""
    columns = [
        name for name in sheet_columns or data.about if name not in excluded_columns
    ]
    candidates = list(find_target_candidates(data, columns))
    if "geo_accession" in data.about:
        structured_fields = [
            n for n in candidates if not n.startswith(geo.FREE_TEXT_FIELDS)
        ]
        candidates = structured_fields or candidates
    label_names = list(filter(patterns.is_label_header, columns))
    if len(label_names) == 1 and (sheet_columns or set(candidates) <= set(label_names)):
        return label_names[0]
    # Columns that partition the samples identically, as GEO's often do, count as one.
    if len({tuple(pd.factorize(data.about[name])[0]) for name in candidates}) != 1:
        return None
    return next((name for name in candidates if name in label_names), candidates[0])


def set_labels(
    data: Dataset, target: str, classes: Sequence[str], allow_missing: bool
) -> Dataset:
    """Return `data` with `y` set from column `target`, restricted to any `classes`.

    Each of `classes` is a class, even if it resembles another or a missing value.
    Without `classes`, a missing label raises, or is NaN if `allow_missing`.
    """
    column = get_metadata_column(data, target)
    classes = _parse_class_names(column, classes)
    replacements = {}
    for name, spelling in get_canonical_spellings(column, classes).items():
        is_code = len(name) <= 2 or GENOTYPE.fullmatch(name)  # Case may be significant.
        if not (is_code and name.casefold() == spelling.casefold()):
            replacements[name] = spelling
        elif not classes:
            raise _make_spelling_error(name, spelling)
    y = column.replace(replacements)
    notes = [f"The label {a!r} is read as {b!r}." for a, b in replacements.items()]
    notes.append(f"The classes are from {column.name!r}.")
    data = replace(data, y=y).with_notes(*notes)
    if classes:
        return _select_classes(data, classes)
    option, notes = format_option("classes"), []
    if na_strings := sorted(set(y) - set(drop_missing(y)) - {""}):
        notes.append(
            f"{format_names(na_strings)} is read as a missing label. If it is a class, "
            f"name it and the other classes with {option}."
        )
    if allow_missing:
        return replace(data, y=drop_missing(y).reindex(y.index)).with_notes(*notes)
    hint = f"Add the label, or name the classes with {option} to drop the sample."
    _check_no_missing(y, " ".join([hint, *notes]))
    _check_categorical(y)
    if similar_names := find_similar_names(sorted(set(y))):
        raise _make_spelling_error(*similar_names)
    return data


def _parse_class_names(column: pd.Series, classes: Sequence[str]) -> list[str]:
    """Return `classes` with comma-separated lists split. Each must be in `column`."""
    labels = set(column) - {""}
    class_names: list[str] = []
    for class_text in classes:
        class_names += (
            [class_text]
            if class_text in labels
            else map(str.strip, class_text.split(","))
        )
    if unknown_classes := [name for name in class_names if name not in labels]:
        raise InputError(
            f"Column {column.name!r} has no class {format_names(unknown_classes)}; "
            f"expected one of {format_names(sorted(labels), 12)}."
        )
    return class_names


def _select_classes(data: Dataset, classes: Sequence[str]) -> Dataset:
    if (is_kept := data.y.isin(classes)).all():
        return data
    dropped_labels = data.y[~is_kept]
    names_text = format_names(dropped_labels.index, 5)
    note = f"Samples of other classes are dropped: {names_text}."
    data = replace(data, left_out=dropped_labels.value_counts().to_dict()).with_notes(
        note
    )
    X, y, metadata = data.X[is_kept], data.y[is_kept], data.about[is_kept]
    return replace(data, X=X, y=y, about=metadata)


def _make_spelling_error(name: str, other_name: str) -> InputError:
    return InputError(
        f"Labels must have one spelling per class; got {name!r} and {other_name!r}, "
        "which may denote one class. Use one spelling, "
        f"or list every class in {format_option('classes')}."
    )


def _check_categorical(y: pd.Series) -> None:
    """Raise InputError if `y` is continuous or count-valued."""
    label_counts = y.value_counts()
    is_count = (
        len(label_counts) > 4
        and label_counts.min() == 1
        and label_counts.index.str.fullmatch(r"-?[0-9]+(\.0+)?").all()
        and np.ptp(label_counts.index.astype(float)) >= MIN_COUNT_RANGE
    )
    if is_count or _is_continuous(label_counts.index):
        raise InputError(
            f"Target {y.name!r} must be categorical; got {len(label_counts)} distinct "
            f"continuous or count values, such as {format_names(label_counts.index)}. "
            f"Bin the values, or list the classes in {format_option('classes')}."
        )


def _is_continuous(labels: Sequence[str]) -> bool:
    if not all(is_number(label) or is_number(label, ",") for label in labels):
        return False
    has_fractions = any(re.search(r"[.,]\d*[1-9]", label) for label in labels)
    return len(labels) > (4 if has_fractions else MAX_CLASSES)


def drop_label_columns(data: Dataset, protected_genes: Collection[str]) -> Dataset:
    """Move to `data.about` each column of `X` that duplicates or re-encodes `y`."""
    X, y = data.X.to_numpy(), data.y.to_numpy()
    is_duplicate = np.zeros(X.shape[1], bool)
    if min(X.shape) >= MIN_SIZE_FOR_LEAKAGE_CHECK and len(set(y)) <= len(y) / 3:
        _, first_rows, class_indices = np.unique(
            y, return_index=True, return_inverse=True
        )
        class_values = X[first_rows]
        column_indices = np.flatnonzero((class_values != class_values[0]).any(axis=0))
        for row, label in zip(X, class_indices, strict=True):
            column_indices = column_indices[
                row[column_indices] == class_values[label, column_indices]
            ]
        is_duplicate[column_indices] = True
        is_duplicate &= ~data.X.columns.isin(protected_genes) & (
            is_duplicate.mean() < 0.5
        )
    if (index := validation.find_label_column(data.X, data.y)) is not None:
        is_duplicate[index] = True
    if not (columns := list(data.X.columns[is_duplicate])):
        return data
    note = f"Set aside as a copy of the labels: {format_names(columns)}."
    return data.move_genes_to_metadata(columns).with_notes(note)


def get_canonical_spellings(
    column: pd.Series, classes: Collection[str] = ()
) -> dict[str, str]:
    """Map each variant in `column` to its spelling in `classes`, or else the mode.

    Two of `classes` are never merged, nor are the genotypes AA, Aa and aa.
    """
    variants_by_key = defaultdict(list)
    for name in column.value_counts().index:
        variants_by_key[normalise_label(name)].append(name)
    spellings: dict[str, str] = {}
    for names in variants_by_key.values():
        class_names = [name for name in names if name in classes]
        are_genotypes = len(names) > 2 and all(map(GENOTYPE.fullmatch, names))
        is_missing = not class_names and names[0].lower() in MISSING_LABELS
        if not (len(class_names) > 1 or are_genotypes or is_missing):
            spelling = (class_names or names)[0]
            spellings |= {name: spelling for name in names if name != spelling}
    return spellings


def find_similar_names(names: Sequence[str]) -> tuple[str, str] | None:
    """Return a pair of `names` that differ by a typo or an abbreviation, or None."""
    # Two names alone, such as microadenoma and macroadenoma, are the contrast itself.
    return (_find_typo(names) if len(names) > 2 else None) or _find_abbreviation(names)


def _find_typo(names: Sequence[str]) -> tuple[str, str] | None:
    """Return two of `names` equal after at most one deletion each, or None."""
    name_by_key: dict[str, str] = {}
    for name in names:
        # Short codes, prefixes and suffixes distinguish real classes: LumA, atypical.
        words = re.finditer(r"(?<=[A-Za-z])[a-z]{3,}(s\b|(?=[a-z]))", name)
        indices = [i for word in words for i in range(*word.span())]
        indices = [i for i in indices if name[i:].strip("iv")]  # not in stageiii
        for variant in name, *(name[:i] + name[i + 1 :] for i in indices):
            other_name = name_by_key.setdefault(normalise_label(variant), name)
            if normalise_label(other_name) != normalise_label(name):
                return other_name, name
    return None


def _find_abbreviation(names: Sequence[str]) -> tuple[str, str] | None:
    """Return an (abbreviation, word) pair of `names`, such as (M, Male), or None."""
    name_by_prefix = {
        n.casefold(): n for n in names if n.isalpha() and len(n) in (1, 3)
    }
    pair_by_prefix = {
        prefix: (name_by_prefix[prefix], word)
        for word in filter(WORD_PATTERN.fullmatch, names)
        for prefix in (word[0].casefold(), word[:3].casefold())
        if prefix in name_by_prefix and len(word) > len(prefix)
    }
    # Letters that enumerate, as in A, B, Basal or I, II, Invasive, are not initials.
    if "i" in name_by_prefix or ("a" in name_by_prefix and "a" not in pair_by_prefix):
        pair_by_prefix = {
            prefix: pair for prefix, pair in pair_by_prefix.items() if len(prefix) > 1
        }
    return pair_by_prefix[min(pair_by_prefix)] if pair_by_prefix else None


def read_batches(data: Dataset, column: str) -> pd.Series:
    return _read_factor(data, column, None, "batch", "Name a column of batches.")


def set_groups(data: Dataset, column: str, pattern: str | None) -> Dataset:
    """Set `data.groups` from `column`, or from the substrings matching `pattern`."""
    option = format_option("group_pattern", "(.*)[AB]$")
    hint = f"Extract the patient with a pattern: {option} for p1A, p1B."
    return _add_groups(data, _read_factor(data, column, pattern, "group", hint))


def _read_factor(
    data: Dataset, column: str, pattern: str | None, factor_type: str, hint: str
) -> pd.Series:
    """Return the metadata `column`; raise if it has missing or only unique values."""
    values = get_metadata_column(data, column)
    _check_no_missing(values, f"Give every sample a {factor_type}.")
    values = values if pattern is None else _extract_group_ids(values, pattern)
    values = merge_spellings(values)
    if values.is_unique:
        raise InputError(
            f"Column {values.name!r} must have several samples per {factor_type}; "
            f"every value is unique ({format_names(values)}). {hint}"
        )
    return values


def _extract_group_ids(column: pd.Series, pattern: str) -> pd.Series:
    option = format_option("group_pattern", pattern)
    try:
        regex = re.compile(pattern)
    except re.error as error:
        raise InputError(f"{option} must be a valid regex: {error}.") from None
    matches = map(regex.search, column)
    group_ids = [match and match[1 if regex.groups else 0] for match in matches]
    if unmatched_ids := [v for v, g in zip(column, group_ids, strict=True) if not g]:
        raise InputError(
            f"{option} must match every value of column {column.name!r}; it does not "
            f"match {format_names(unmatched_ids)}."
        )
    return pd.Series(group_ids, column.index, name=column.name)


def infer_patient_groups(data: Dataset) -> Dataset:
    """Set `data.groups` if a patient column or TCGA barcodes have duplicate IDs."""
    samples = data.X.index.to_series().astype(str)
    barcodes = samples.str.extract(TCGA_PATIENT_PATTERN)[0].dropna().rename("barcode")
    for column in *map(drop_missing, _get_patient_columns(data)), barcodes:
        if not (patients := merge_spellings(column)).is_unique:
            groups = patients.reindex(samples.index).fillna("unknown " + samples)
            hint = f" To ignore them, give {format_option('groups', 'none')}."
            return _add_groups(data, groups, hint)
    return data


def check_merged_cells(data: Dataset) -> None:
    """Raise InputError if a patient column of `data` has blanks from merged cells.

    It would be read as independent samples. A class with no patient IDs, such as
    healthy donors, is exempt, unless exactly every second row is blank, as in pairs.
    """
    if data.y is None or data.groups is not None:
        return
    for column in _get_patient_columns(data):
        patients = drop_missing(column)
        if len(patients) < 2 or not patients.is_unique:
            continue
        is_blank = column == ""
        if not (is_blank.iloc[1::2].all() and not is_blank.iloc[::2].any()):
            is_blank = is_blank[data.y.isin(data.y[patients.index])]
        if is_blank.mean() >= MIN_MERGED_FRACTION:
            raise InputError(
                f"Column {column.name!r} has {is_blank.sum()} blanks and no duplicate "
                "ID, which indicates merged cells. Fill in the IDs or, for independent "
                f"samples, pass {format_option('groups', 'none')}."
            )


def _get_patient_columns(data: Dataset) -> list[pd.Series]:
    return [
        column
        for name, column in data.about.items()
        if patterns.is_patient_header(name) or patterns.is_pair_header(name)
        if data.y is None or name != data.y.name
    ]


def _add_groups(data: Dataset, groups: pd.Series, hint: str = "") -> Dataset:
    note = f"No split divides the {groups.nunique()} groups in {groups.name!r}.{hint}"
    return replace(data, groups=groups).with_notes(note)
