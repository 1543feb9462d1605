"""Videos, image sequences, stacks and arrays, read as frames.

The names in `__init__.pyi` load on first use. Together, the decoders take longer than a short clip.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
