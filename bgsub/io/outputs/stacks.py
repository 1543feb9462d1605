"""L and S as TIFF stacks in ImageJ's form, which needs one header and so has no limit at 4 GB."""

import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
import tifffile

from bgsub.frames import Pixels, Separation
from bgsub.io.outputs import Output
from bgsub.io.write_queue import WriteQueue

_IMAGEJ_TYPES = (np.uint8, np.uint16, np.int16, np.float32)


class Stack(Output):
    """One image of each frame, `"background"` or `"foreground"`, written as it comes."""

    def __init__(self, path: Path, image: str, fps: float) -> None:
        self._image, self._fps = image, fps
        self._file = tifffile.TiffWriter(path, imagej=True)
        self._queue = WriteQueue()

    def write(self, separation: Separation) -> None:
        self._queue.submit(self._append, getattr(separation, self._image))

    def finish(self, end: float) -> None:
        self._queue.wait()
        with warnings.catch_warnings():
            # Past 4 GB there can be no header for each page, and ImageJ reads only the first.
            warnings.filterwarnings("ignore", ".*truncating ImageJ file")
            self._file.close()

    def close(self) -> None:
        self._queue.close()
        with suppress(OSError):
            self._file.filehandle.close()

    def _append(self, image: Pixels) -> None:
        dtype = image.dtype if image.dtype in _IMAGEJ_TYPES else np.float32
        # Colours are channels, since ImageJ has RGB pixels in 8 bits only. The order is Z, C, Y, X.
        channels = np.ascontiguousarray(np.atleast_3d(image).transpose(2, 0, 1)[None], dtype)
        self._file.write(
            channels,
            contiguous=True,
            photometric="minisblack",
            metadata={
                "finterval": 1 / self._fps,
                "mode": "composite" if image.ndim == 3 else "grayscale",
            },
        )
