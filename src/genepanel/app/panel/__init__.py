"""Serialise a fitted panel as JSON, and apply or adapt it to new cohorts."""
