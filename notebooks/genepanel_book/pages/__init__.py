"""Notebook execution, course export and the book build."""
