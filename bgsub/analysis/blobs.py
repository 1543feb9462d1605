"""Find and measure the connected parts of a mask."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np

from bgsub.frames import Mask, Pixels

# Most blobs are specks, whose few shapes are measured only once. This is the area of their boxes.
_SPECK = 24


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

    def cut(self, image: Pixels, origin: "Box") -> Pixels:
        """A view of what the box holds of an image that fills the box `origin`."""
        left, top = self.left - origin.left, self.top - origin.top
        right, bottom = self.right - origin.left, self.bottom - origin.top
        return image[
            top if top > 0 else 0 : bottom if bottom > 0 else 0,
            left if left > 0 else 0 : right if right > 0 else 0,
        ]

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
    """Some foreground pixels: those of `box` where `pixels` is 1. `centre` is their x + iy.

    Blobs may share their `pixels`, which are never written to.
    """

    box: Box
    pixels: Mask
    centre: complex
    area: int

    @classmethod
    def of(cls, box: Box, pixels: Mask) -> "Blob":
        """The blob of these pixels, of which there must be some."""
        sums = cv2.moments(pixels)
        centre = complex(sums["m10"], sums["m01"]) / sums["m00"] + complex(box.left, box.top)
        return cls(box, pixels, centre, round(sums["m00"]))

    @classmethod
    def trimmed(cls, box: Box, pixels: Mask) -> "Blob | None":
        """The blob of these pixels in the smallest box, if there are any."""
        x, y, width, height = cv2.boundingRect(pixels)
        tight = Box(x, y, x + width, y + height)
        return cls.of(tight.moved(box.left, box.top), pixels[tight.slices]) if width else None

    def moved(self, shift: complex) -> "Blob":
        """The same shape, a whole number of pixels away."""
        right, down = round(shift.real), round(shift.imag)
        centre = self.centre + complex(right, down)
        return Blob(self.box.moved(right, down), self.pixels, centre, self.area)

    def touches(self, window: Box) -> bool:
        """Whether any of its pixels is in a box."""
        return 1 in window.cut(self.pixels, self.box).tobytes()

    def within(self, watched: Mask) -> "Blob | None":
        """Its part that lies on a mask of the whole frame."""
        return Blob.trimmed(self.box, self.pixels & crop(watched, self.box))

    def measures(self, across: float = 1, down: float = 1) -> Measures:
        """As it would be in a frame that is so many times as wide and as high."""
        x, y = (self.centre.real + 0.5) * across - 0.5, (self.centre.imag + 0.5) * down - 0.5
        box = self.box.scaled(across, down)
        area = max(1, round(self.area * across * down))
        return Measures(round(x, 2), round(y, 2), area, box.left, box.top, *box.shape[::-1])


def find_blobs(mask: Mask) -> list[Blob]:
    """The 8-connected blobs, largest first."""
    x0, y0, width, height = cv2.boundingRect(mask)
    if width == 0:
        return []
    # Tracing outlines is several times as fast as labelling every pixel of a sparse mask.
    outlines, nesting = cv2.findContours(
        mask[y0 : y0 + height, x0 : x0 + width],
        cv2.RETR_CCOMP,
        cv2.CHAIN_APPROX_SIMPLE,
        offset=(x0, y0),
    )
    blobs = []
    for outline, parent in zip(outlines, nesting[0, :, 3].tolist(), strict=True):
        if parent < 0:  # The others are the outlines of holes.
            first = outline[0, 0].tolist()
            x, y, width, height = cv2.boundingRect(outline) if len(outline) > 1 else (*first, 1, 1)
            box, seed = Box(x, y, x + width, y + height), first[0] - x
            data = mask[y : y + height, x : x + width].tobytes()
            pixels, centre, area = (_speck if len(data) <= _SPECK else _flood)(data, width, seed)
            blobs.append(Blob(box, pixels, centre + complex(x, y), area))
    return sorted(blobs, key=attrgetter("area"), reverse=True)


def _flood(data: bytes, width: int, seed: int) -> tuple[Mask, complex, int]:
    """The blob that holds column `seed` of the top row in a box, which may hold others too."""
    pixels = np.frombuffer(bytearray(data), np.uint8).reshape(-1, width)
    cv2.floodFill(pixels, None, (seed, 0), (1,), flags=8)
    pixels = (pixels == 1).view(np.uint8)
    sums = cv2.moments(pixels)
    return pixels, complex(sums["m10"], sums["m01"]) / sums["m00"], round(sums["m00"])


_speck = lru_cache(4096)(_flood)


def join(blobs: Sequence[Blob]) -> Blob:
    """Several blobs that share no pixel as one."""
    box = reduce(Box.union, [blob.box for blob in blobs])
    pixels, moment, area = np.zeros(box.shape, np.uint8), 0j, 0
    for blob in blobs:
        part = blob.box.cut(pixels, box)
        part |= blob.pixels
        moment, area = moment + blob.centre * blob.area, area + blob.area
    return Blob(box, pixels, moment / area, area)


def crop(mask: Mask, box: Box) -> Mask:
    """A box of a mask, with 0 wherever it reaches outside."""
    part = np.zeros(box.shape, np.uint8)
    inside = mask[max(0, box.top) : max(0, box.bottom), max(0, box.left) : max(0, box.right)]
    part[max(0, -box.top) :, max(0, -box.left) :][: len(inside), : inside.shape[1]] = inside
    return part
