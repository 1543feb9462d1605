"""Make a decoded image upright, and gray or RGB."""

from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.frames import Pixels
from bgsub.imaging.pictures import OPENCV_TYPES


@dataclass(frozen=True)
class Orientation:
    """What makes a stored image upright: first a transposition, then flips."""

    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False

    @classmethod
    def from_exif(cls, tag: object) -> "Orientation":
        """From the orientation tag of EXIF and TIFF."""
        return cls(tag in (5, 6, 7, 8), tag in (2, 3, 6, 7), tag in (3, 4, 7, 8))

    def apply(self, image: Pixels) -> Pixels:
        """The upright image, which is `image` itself if it is upright already."""
        if image.dtype not in OPENCV_TYPES:
            image = image.swapaxes(0, 1) if self.transpose else image
            return image[:: -1 if self.flip_y else 1, :: -1 if self.flip_x else 1]
        if self.transpose:
            image = cv2.transpose(image)
        if self.flip_x or self.flip_y:
            image = cv2.flip(image, -1 if self.flip_x and self.flip_y else int(self.flip_x))
        return image


def plain(image: Pixels) -> Pixels:
    """An (H, W) or (H, W, 1 to 4) image as (H, W) or (H, W, 3) numbers in native byte order."""
    if image.dtype == bool:
        image = image * np.uint8(255)
    image = image.astype(image.dtype.newbyteorder("="), copy=False)
    if image.ndim == 2 or image.shape[2] == 3:
        return image
    if image.shape[2] < 3:
        return image[..., 0]
    if image.shape[2] == 4 and image.dtype in OPENCV_TYPES:
        return cv2.cvtColor(image, cv2.COLOR_RGBA2RGB)
    return image[..., :3]
