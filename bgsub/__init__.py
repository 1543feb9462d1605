"""Split video into its background and what moves, by Robust PCA."""

import lazy_loader

__version__ = "0.2.0"

# The names in __init__.pyi are imported on first use, so `bgsub --help` loads no numerical library.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
