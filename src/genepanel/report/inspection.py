"""Summarise a parsed dataset, for ``genepanel inspect``."""

from typing import Any

import numpy as np

from genepanel._utils.messages import format_names
from genepanel.app.reading import labels
from genepanel.datasets import Dataset
from genepanel.preprocess import is_count_matrix
from genepanel.report.formatting import escape_control_characters


def summarise_dataset(data: Dataset) -> dict[str, Any]:
    """Return the JSON-serialisable summary of `data` for ``inspect --json``."""
    values = data.X.to_numpy()
    return {
        "n_samples": len(values),
        "n_genes": values.shape[1],
        "classes": data.classes,
        "target": None if data.y is None else data.y.name,
        "label_choices": labels.find_target_candidates(data),
        "n_groups": None if data.groups is None else data.groups.nunique(),
        "first_sample": data.X.index[0] if data.has_names else None,
        "first_gene": data.X.columns[0],
        "n_missing": int(np.isnan(values).sum()),
        "range": [float(f.reduce(values, axis=None)) for f in (np.fmin, np.fmax)],
        "counts": is_count_matrix(values),
        "notes": data.notes,
    }


def format_summary(data: Dataset) -> str:
    """Format the shape, value range, classes and notes of `data` for the terminal."""
    summary = summarise_dataset(data)
    min_value, max_value = summary["range"]
    sample_names_text = format_names(data.X.index) if data.has_names else "unnamed"
    lines = [
        f"{summary['n_samples']:,} samples: {sample_names_text}",
        f"{summary['n_genes']:,} genes: {format_names(data.X.columns)}",
        f"Values from {min_value:.6g} to {max_value:.6g}"
        + ", like raw counts" * summary["counts"],
        *(f"  {size:,} of class {name}" for name, size in (data.classes or {}).items()),
        *data.notes,
    ]
    if data.y is None:
        lines.append(labels.describe_target_candidates(data))
    return "\n".join(map(escape_control_characters, lines))
