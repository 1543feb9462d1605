"""Find and measure the connected parts of a mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from bgsub.analysis.runs import Runs, connect, find_runs, measure, paint
from bgsub.frames import Mask


class Box(NamedTuple):
    """A rectangle of pixels, without its right column and its bottom row."""

    left: int
    top: int
    right: int
    bottom: int

    @property
    def slices(self) -> tuple[slice, slice]:
        """Its rows and columns in an image that holds it."""
        return slice(self.top, self.bottom), slice(self.left, self.right)

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.bottom - self.top, self.right - self.left

    @property
    def area(self) -> int:
        """Its number of pixels."""
        return (self.bottom - self.top) * (self.right - self.left)

    def union(self, other: "Box") -> "Box":
        """The smallest box around both."""
        (left, top, right, bottom), (x0, y0, x1, y1) = self, other
        return Box(  # Conditions are several times as fast as min and max.
            x0 if x0 < left else left,
            y0 if y0 < top else top,
            x1 if x1 > right else right,
            y1 if y1 > bottom else bottom,
        )

    def overlap(self, other: "Box") -> int:
        """The number of pixels that are in both."""
        (left, top, right, bottom), (x0, y0, x1, y1) = self, other
        if x0 >= right or x1 <= left or y0 >= bottom or y1 <= top:
            return 0
        return (min(right, x1) - max(left, x0)) * (min(bottom, y1) - max(top, y0))

    def grown(self, margin: int) -> "Box":
        """The box with a margin on every side."""
        return Box(self.left - margin, self.top - margin, self.right + margin, self.bottom + margin)

    def moved(self, right: int, down: int) -> "Box":
        """The same box in another place."""
        return Box(self.left + right, self.top + down, self.right + right, self.bottom + down)

    def scaled(self, across: float, down: float) -> "Box":
        """The same box in a frame that is so many times as wide and as high."""
        zooms = across, down, across, down
        return Box(*(round(edge * zoom) for edge, zoom in zip(self, zooms, strict=True)))


class Measures(NamedTuple):
    """Centroid, area and bounding box. The centre of the top left pixel is at x = y = 0."""

    x: float
    y: float
    area: int
    left: int
    top: int
    width: int
    height: int

    @property
    def box(self) -> Box:
        """The bounding box."""
        return Box(self.left, self.top, self.left + self.width, self.top + self.height)


@dataclass(eq=False, slots=True)
class Blob:
    """Some foreground pixels, with the box around them. `centre` is their mean x + iy."""

    runs: Runs
    box: Box
    centre: complex
    area: int

    @classmethod
    def of(cls, runs: Runs) -> "Blob":
        """The blob of one run or more."""
        edges, centre, area = measure(runs)
        return cls(runs, Box._make(edges), centre, area)

    def moved(self, shift: complex) -> "Blob":
        """The same shape, a whole number of pixels away."""
        right, down = round(shift.real), round(shift.imag)
        runs, centre = (
            self.runs + np.array([down, right, right]),
            self.centre + complex(right, down),
        )
        return Blob(runs, self.box.moved(right, down), centre, self.area)

    def pixels(self, window: Box, step: int = 1) -> Mask:
        """Every `step`-th pixel of a window: 1 on the blob, and 0 elsewhere."""
        left, top, right, bottom = window
        samples = np.zeros((-((top - bottom) // step), -((left - right) // step)), np.uint8)
        paint(self.runs, left, top, step, samples)
        return samples

    def part(self, window: Box, kept: Mask | int = 1) -> "Blob | None":
        """What lies in a window, if anything, and on an image of that window with 1 or 255."""
        pixels = self.pixels(window)
        pixels &= kept
        runs = find_runs(pixels)
        return (
            Blob.of(runs + np.array([window.top, window.left, window.left])) if len(runs) else None
        )

    def measures(self, across: float = 1, down: float = 1) -> Measures:
        """As it would be in a frame that is so many times as wide and as high."""
        x, y = (self.centre.real + 0.5) * across - 0.5, (self.centre.imag + 0.5) * down - 0.5
        box = self.box.scaled(across, down)
        area = max(1, round(self.area * across * down))
        return Measures(round(x, 2), round(y, 2), area, box.left, box.top, *box.shape[::-1])


def find_blobs(mask: Mask) -> list[Blob]:
    """The 8-connected blobs, largest first."""
    runs, ends = connect(find_runs(mask))
    blobs = [Blob.of(runs[start:stop]) for start, stop in pairwise(ends.tolist())]
    return sorted(blobs, key=attrgetter("area"), reverse=True)


def join(blobs: Sequence[Blob]) -> Blob:
    """One blob or more as one. Pixels that they share count again for each."""
    return blobs[0] if len(blobs) == 1 else Blob.of(np.concatenate([blob.runs for blob in blobs]))
