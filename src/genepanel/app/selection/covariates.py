"""Measure the predictive value that a panel adds to clinical covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from genepanel._utils.arrays import Floats, Ints
from genepanel._utils.messages import InputError, format_names
from genepanel.app.io.numerals import find_missing_codes, parse_numeric_column
from genepanel.app.reading.gene_index import to_string_list
from genepanel.app.reading.labels import (
    GENOTYPE,
    drop_missing,
    find_similar_names,
    get_canonical_spellings,
    get_metadata_column,
)
from genepanel.assessment.nested import ScoredFold
from genepanel.assessment.predictions import Estimate, Predictions, compute_auc_gain
from genepanel.datasets import Dataset
from genepanel.preprocess import create_array_standardiser

MIN_PROBABILITY = 1e-6  # keeps a logarithm finite


@dataclass(frozen=True)
class AddedValue:
    """The AUCs of the covariate, gene and joint models, on the same folds."""

    names: list[str]
    auc: dict[str, Estimate]  # of "clinical", "genes" and "both"
    gain: Estimate  # of "both" over "clinical"


def extract_covariates(
    data: Dataset, names: Sequence[str]
) -> tuple[Dataset, pd.DataFrame]:
    """Return `data` without the covariates `names` as genes, and their values.

    A name may be a comma-separated list. Each column is numeric or categorical.
    """
    split_names: list[str] = []
    for name_list_text in to_string_list(names):
        is_column = name_list_text in data.about or name_list_text in data.X
        split_names += (
            [name_list_text] if is_column else map(str.strip, name_list_text.split(","))
        )
    covariate_by_name = {}
    for name in filter(None, dict.fromkeys(split_names)):
        data = _move_to_metadata(data, name)
        strings = get_metadata_column(data, name).reindex(data.X.index).fillna("")
        if data.y is not None and strings.name == data.y.name:
            raise InputError(
                f"covariates must exclude the target; got {name!r}, "
                "which is the class column."
            )
        covariate_by_name[strings.name] = _parse_covariate(strings).reindex(
            data.X.index
        )
    covariate_table = pd.DataFrame(covariate_by_name, data.X.index)
    return data.with_notes(
        *(_describe_covariate(covariate_table[c]) for c in covariate_table)
    ), covariate_table


def assess_added_value(
    covariates: pd.DataFrame,
    gene_predictions: Predictions,
    folds: list[ScoredFold],
    has_probabilities: bool,
) -> AddedValue:
    """Return the AUCs of `covariates`, `gene_predictions` and their joint model."""
    X, labels = pd.get_dummies(covariates).to_numpy(float), gene_predictions.labels
    p_clinical, p_joint = np.empty((2, *gene_predictions.scores.shape))
    for repeat, train, test, train_scores in folds:
        p_clinical[repeat, test] = predict_logistic_probabilities(
            X[train], labels[train], X[test]
        )
        test_scores = gene_predictions.scores[repeat, test]
        p_joint[repeat, test] = predict_logistic_probabilities(
            append_gene_scores(X[train], train_scores, has_probabilities),
            labels[train],
            append_gene_scores(X[test], test_scores, has_probabilities),
        )
    predictions_by_model = {
        "clinical": replace(
            gene_predictions, y_pred=p_clinical.argmax(axis=2), scores=p_clinical
        ),
        "genes": gene_predictions,
        "both": replace(
            gene_predictions, y_pred=p_joint.argmax(axis=2), scores=p_joint
        ),
    }
    return AddedValue(
        list(covariates),
        {name: model.mean_auc() for name, model in predictions_by_model.items()},
        compute_auc_gain(
            predictions_by_model["both"], predictions_by_model["clinical"]
        ).estimate,
    )


def predict_logistic_probabilities(
    X_train: Floats, labels: Ints, X_test: Floats
) -> Floats:
    """Return the class probabilities of `X_test`, by ridge logistic regression."""
    model = make_pipeline(
        create_array_standardiser(), LogisticRegression(max_iter=1000)
    )
    return model.fit(X_train, labels).predict_proba(X_test)


def append_gene_scores(X_clinical: Floats, scores: Floats, as_log_odds: bool) -> Floats:
    """Return `X_clinical` with `scores` appended; one column for two classes."""
    if as_log_odds:
        log_scores = np.log(np.maximum(scores, MIN_PROBABILITY))
        scores = log_scores - log_scores.mean(axis=1, keepdims=True)
    return np.column_stack(
        [X_clinical, scores[:, 1] if scores.shape[1] == 2 else scores]
    )


def _move_to_metadata(data: Dataset, name: str) -> Dataset:
    """Move the genes called `name` to the metadata of `data`, unless it has `name`.

    Otherwise they are dropped: the existing metadata column has precedence.
    """
    genes, metadata_columns = (
        [
            column
            for column in covariate_table
            if str(column).casefold() == name.casefold()
        ]
        for covariate_table in (data.X, data.about)
    )
    if not genes:
        return data
    new_data = data.move_genes_to_metadata(genes).with_notes(
        f"Removed from the genes, as a covariate: {format_names(genes)}."
    )
    return replace(new_data, about=data.about) if metadata_columns else new_data


def _parse_covariate(strings: pd.Series) -> pd.Series:
    """Return the non-missing `strings`, as numbers or as categories."""
    stripped_strings, error_prefix = (
        drop_missing(strings.str.strip()),
        f"Covariate {strings.name!r}",
    )
    numbers = pd.Series(
        parse_numeric_column(list(stripped_strings)), stripped_strings.index
    )
    is_present = ~numbers.isin(find_missing_codes(numbers.to_numpy()))
    stripped_strings, values = stripped_strings[is_present], numbers[is_present]
    is_number = np.isfinite(values)
    if not is_number.all():
        # Stages such as 1, 2, 3a and 3b are categories; ages with one ">89" are not.
        if values[is_number].nunique() > max(
            2 * stripped_strings[~is_number].nunique(), 5
        ):
            raise InputError(
                f"{error_prefix} must not mix numbers and strings; got "
                f"{format_names(stripped_strings[~is_number].unique())}. Replace each "
                "with a number or NA."
            )
        genotypes = set(filter(GENOTYPE.fullmatch, stripped_strings))
        values = stripped_strings.replace(
            get_canonical_spellings(stripped_strings, genotypes)
        ).astype(object)
        if values.nunique() > max(len(values) / 2, 1):
            raise InputError(
                f"{error_prefix} must be numeric or have at most {len(values) // 2} "
                f"categories; got {format_names(values.unique())}."
            )
        if similar_names := find_similar_names(sorted(set(values))):
            raise InputError(
                f"{error_prefix} must have one spelling per category; got similar "
                f"values {similar_names[0]!r} and {similar_names[1]!r}. Merge them, or "
                "make them more distinct."
            )
    if values.nunique() < 2:
        raise InputError(
            f"{error_prefix} must have at least 2 distinct values; "
            f"got {values.nunique()}."
        )
    return values


def _describe_covariate(column: pd.Series) -> str:
    description, imputation_text = "is numeric", "get the training mean"
    if not pd.api.types.is_numeric_dtype(column):
        categories = sorted(column.dropna().unique())
        description = f"has {len(categories)} categories: {format_names(categories, 8)}"
        imputation_text = "belong to no category"
    note = f"Covariate {column.name!r} {description}."
    if missing_count := column.isna().sum():
        note += f" Its missing values ({missing_count}) {imputation_text}."
    return note
