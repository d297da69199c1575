"""The application: from a user's files to a report, a saved panel and an assay.

Data flows one way: `io` parses a file, `reading` validates it as a dataset, then come
`normalisation`, the checks of `confounders`, the assessment in `selection`, and
``genepanel.report``. These packages import nothing, so that `predict` starts quickly.
"""
