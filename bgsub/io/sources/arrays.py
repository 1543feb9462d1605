"""Arrays of shape (frames, H, W[, channels]), in memory or in a .npy file."""

import math
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Pixels
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import ENDS_EARLY, Damaged, Entries, Reader, check_size


class ArrayReader(Reader):
    """An array, or a list of frames or anything else that is indexed like one."""

    def __init__(self, frames: Any) -> None:
        self.name, self._frames = "array", frames
        if isinstance(frames, np.ndarray):
            _check_layout(self.name, frames.shape, frames.dtype)
        self.count = len(frames)
        if self.count:
            first = np.asarray(frames[0])
            _check_layout(self.name, (self.count, *first.shape), first.dtype)

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        return self.steady(lambda i: np.asarray(self._frames[i]), len(self._frames), start, step)


class NpyReader(Reader):
    """A .npy file. It is read rather than mapped, so that its pages do not pile up in memory."""

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        try:
            with path.open("rb") as file:
                if np.lib.format.read_magic(file) == (1, 0):
                    header = np.lib.format.read_array_header_1_0(file)
                else:
                    header = np.lib.format.read_array_header_2_0(file)
                self._offset = file.tell()
        except Exception:  # NumPy lets the errors of Python's own parser through.
            raise InputError(f"{path}: its header is damaged; look for a whole copy") from None
        self._shape, self._fortran_order, self._dtype = header
        _check_layout(self.name, self._shape, self._dtype)
        self.count = self._shape[0]
        frame_bytes = math.prod(self._shape[1:]) * self._dtype.itemsize
        self._stored = min(self.count, (path.stat().st_size - self._offset) // frame_bytes)
        if self._fortran_order and self._stored < self.count:
            self._stored = 0  # The frames are interleaved, so each has lost a part.

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        path, shape = self.paths[0], self._shape
        if self._fortran_order and self._stored:
            mapped = np.memmap(path, self._dtype, "r", self._offset, shape, "F")
            yield from self.steady(lambda index: np.array(mapped[index]), self._stored, start, step)
        else:
            read = partial(read_raw, path, self._offset, shape[1:], self._dtype)
            yield from self.steady(read, self._stored, start, step)
        if self._stored < shape[0]:
            faults.append(ENDS_EARLY)


def read_raw(
    path: Path, offset: int, shape: tuple[int, ...], dtype: np.dtype[Any], index: int
) -> Pixels:
    """Read one of the equal arrays that lie end to end in a file, from `offset` on."""
    size = math.prod(shape)
    try:
        values = np.fromfile(path, dtype, size, offset=offset + index * size * dtype.itemsize)
        return values.reshape(shape)
    except (OSError, ValueError):
        raise Damaged("cannot be read") from None


def _check_layout(name: str, shape: tuple[int, ...], dtype: np.dtype[Any]) -> None:
    if dtype.kind not in "buif":
        raise InputError(f"{name}: holds {dtype}, which is not pixels; give integers or floats")
    if len(shape) not in (3, 4) or min(shape[1:]) < 1 or shape[3:] not in [(), (1,), (3,), (4,)]:
        raise InputError(f"{name}: has shape {shape}; give (frames, H, W) or (frames, H, W, 3)")
    if len(shape) == 3 and shape[2] == 3 and shape[1] > 16:
        raise InputError(
            f"{name}: {shape} is the shape of one colour image; give (frames, H, W, 3)"
        )
    check_size(name, shape[2], shape[1])
