"""Default sizes and limits. ``--help`` imports this, so it must not import NumPy."""

from genepanel._utils.messages import InputError

DEFAULT_SIZE = 5  # genes, for a method that cannot choose its own
MAX_SEARCH_SAMPLES = 10_000  # an evaluator may store a value for every pair of samples


def check_sample_count(name: str, sample_count: int, max_samples: int | None) -> None:
    """Raise InputError if `sample_count` exceeds `max_samples` of method `name`."""
    if max_samples is not None and sample_count > max_samples:
        raise InputError(
            f"{name} supports at most {max_samples:,} samples; got {sample_count:,}."
        )
