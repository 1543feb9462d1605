"""Videos, image sequences, stacks and arrays, read as frames.

Importing this package is free: NumPy loads with `open_source`, and each decoder with its kind of
source.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bgsub.io.sources.files import is_image, is_video, natural_key
from bgsub.io.sources.position import Position

if TYPE_CHECKING:
    from bgsub.io.sources.footage import Footage, open_source

__all__ = ["Footage", "Position", "is_image", "is_video", "natural_key", "open_source"]


def __getattr__(name: str) -> Any:
    if name in ("Footage", "open_source"):
        return getattr(import_module(f"{__name__}.footage"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
