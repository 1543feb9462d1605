from . import hdr, stills, tiff, video
from .files import is_image, is_video, natural_key
from .footage import Footage, open_source
from .position import Position

__all__ = [
    "Footage", "Position", "hdr", "is_image", "is_video", "natural_key", "open_source", "stills",
    "tiff", "video",
]  # fmt: skip
