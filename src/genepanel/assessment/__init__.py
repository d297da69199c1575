"""Estimate a method's performance on held-out samples.

Names are imported lazily, so that `predictions` imports without scikit-learn.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
