"""Choose a few genes that classify a cancer.

The core is `filters`, `search`, `evaluate`, `selectors` and `preprocess`: the methods
of the two papers, and all that they need. `assessment` measures a method on held-out
samples, and `datasets` loads the benchmarks. `app` and `report` are the application
for users' own files.

The public names load on first use, so that the command line starts at once.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
