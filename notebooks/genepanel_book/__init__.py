"""What only the book's pages need. The library, `genepanel`, does not depend on it.

The public names are those that a new study uses. They load on first use.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
