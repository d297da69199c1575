"""Infer the value type of expression data, and normalise it to log expression."""
