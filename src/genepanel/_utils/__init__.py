"""Utilities that any layer may import."""
