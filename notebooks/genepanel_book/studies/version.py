"""The version of each method, which is part of its stored runs' keys.

After a change that alters results, increment the version of every method that it
affects, so that those runs are recomputed.
"""

VERSIONS = {
    "describe": 1,  # the datasets' descriptions
    "fnro": 1,  # also the F-NRO paper's comparison of filters
    "mpac": 1,
    "smallest": 1,  # also the exhaustive searches
    "random_search": 1,
    "top_f": 1,
    "mrmr_f": 1,
    "svm_rfe": 1,
    "l1_logistic": 2,
    "panel": 2,  # also the simulations of `assess` and of the report's intervals
    "select": 3,  # its verdicts, which depend on "panel" too
}
