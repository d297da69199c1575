"""Panel selection on a dataset, with its assessment and verdict."""
