"""Score or rank genes, before any search.

A score function takes ``X, y``, returns one score per gene (higher is better), and
works in scikit-learn's ``SelectKBest``. `mrmr` and `rmrmr` account for redundancy
between genes, and return a ranking instead. `top_genes` applies either kind.
"""

from genepanel.filters.anova import f_score, f_score_printed
from genepanel.filters.discrete import chi_square, information_gain, kullback_leibler
from genepanel.filters.ranking import FILTERS, mrmr, rmrmr, top_genes
from genepanel.filters.relief import relieff

__all__ = [
    "FILTERS",
    "chi_square",
    "f_score",
    "f_score_printed",
    "information_gain",
    "kullback_leibler",
    "mrmr",
    "relieff",
    "rmrmr",
    "top_genes",
]
