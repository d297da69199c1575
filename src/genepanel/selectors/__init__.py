"""scikit-learn estimators that select a gene panel and predict from it."""

from genepanel.selectors.hybrid import FNRO, MPAC, Hybrid
from genepanel.selectors.panel import PanelSelector
from genepanel.selectors.ranked import RankedPanel
from genepanel.selectors.smallest import SmallestPanel

__all__ = ["FNRO", "MPAC", "Hybrid", "PanelSelector", "RankedPanel", "SmallestPanel"]
