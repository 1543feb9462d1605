"""L and S as TIFF stacks in ImageJ's form, which needs one header and so has no limit at 4 GB."""

import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np
import tifffile

from bgsub.frames import Pixels, Separation
from bgsub.io.outputs import Output
from bgsub.io.write_queue import WriteQueue

_IMAGEJ_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


class Stacks(Output):
    """Each frame's background and foreground, written as they come to the two `paths`."""

    def __init__(self, paths: Iterable[Path], fps: float) -> None:
        self._files = [tifffile.TiffWriter(path, imagej=True) for path in paths]
        self._fps, self._queue = fps, WriteQueue()

    def write(self, separation: Separation) -> None:
        self._queue.submit(
            self._append, _channels(separation.frame), _channels(separation.background)
        )

    def finish(self, end: float) -> None:
        self._queue.wait()
        with warnings.catch_warnings():
            # Past 4 GB there can be no header for each page, and ImageJ reads only the first.
            warnings.filterwarnings("ignore", ".*truncating ImageJ file")
            for file in self._files:
                file.close()

    def close(self) -> None:
        self._queue.close()
        for file in self._files:
            with suppress(OSError):
                file.filehandle.close()

    def _append(self, frame: Pixels, background: Pixels) -> None:
        foreground = np.subtract(frame, background, dtype=np.float32)
        mode = "composite" if len(frame) == 3 else "grayscale"
        metadata = {"finterval": 1 / self._fps, "mode": mode}
        for file, image in zip(self._files, (background, foreground), strict=True):
            # The order is Z, C, Y, X.
            file.write(image[None], contiguous=True, photometric="minisblack", metadata=metadata)


def _channels(image: Pixels) -> Pixels:
    """Colours are planes of their own, since ImageJ has RGB pixels in 8 bits only."""
    image = image if image.dtype in _IMAGEJ_TYPES else image.astype(np.float32)
    if image.ndim == 2:
        return image[None]
    planes = np.empty((3, *image.shape[:2]), image.dtype)
    cv2.split(image, list(planes))
    return planes
