"""Pictures that show how several methods split the same gray frames."""

import math
from dataclasses import dataclass
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from bgsub.analysis.scores import FOREGROUND, SHADOW, UNKNOWN
from bgsub.frames import Mask, Pixels
from bgsub.imaging.grid import resized
from bgsub.render.display import Display

# Entries of S within this many 8-bit levels of zero count as zero: noise leaves none exactly so.
SPARSE_LEVELS = 5
# Differences are drawn this many times as strong, so that a faint ghost shows.
GAIN = 2
# The share of a frame that is enlarged: less shows more detail, and less of what is around it.
ENLARGED = 0.18
# From Okabe and Ito's palette, which stays distinct under each kind of colour blindness.
ORANGE, BLUE = (230, 159, 0), (86, 180, 233)
UNSCORED = 72

# The colour of a pixel, by 0 for background, 1 for foreground or 2 for unscored, plus 3 if marked.
_COLOURS = np.zeros((256, 1, 3), np.uint8)
_COLOURS[:6, 0] = (0,) * 3, BLUE, (UNSCORED,) * 3, ORANGE, (255,) * 3, (160,) * 3
_KINDS = np.array([0 if v <= SHADOW else 1 if v == FOREGROUND else 2 for v in range(256)], np.uint8)
_DIVERGING = np.array([(0, 75, 135), BLUE, (247, 247, 247), ORANGE, (140, 60, 0)])


class Split(NamedTuple):
    """One method's backgrounds and 0/255 masks, each (frames, H, W)."""

    backgrounds: Pixels
    masks: Mask


@dataclass(frozen=True, eq=False)
class Gallery:
    """A clip's (frames, H, W) `images`, and its truth by place. Pictures are uint8 gray or RGB."""

    images: Pixels
    splits: dict[str, Split]
    labels: dict[int, Mask]
    display: Display

    def frame(self, place: int) -> Pixels:
        """The input."""
        return self.display.levels(self.images[place])

    def parts(self, name: str, place: int) -> list[Pixels]:
        """A method's background, its signed foreground around mid-gray, and its mask."""
        backgrounds, masks = self.splits[name]
        background = self.display.levels(backgrounds[place])
        foreground = cv2.addWeighted(self.frame(place), GAIN, background, -GAIN, 128)
        return [background, foreground, masks[place]]

    def graded(self, name: str, place: int) -> Pixels:
        """A mask, with false alarms in orange and misses in blue if the frame has truth."""
        mask: Mask = self.splits[name].masks[place]
        if place not in self.labels:
            return mask
        return _coloured(cv2.LUT(self.labels[place], _KINDS) + (mask & 3))

    def reference(self, place: int) -> list[Pixels]:
        """The input; the spread of the backgrounds; and the truth, or else where masks agree."""
        if self.labels:
            unscored = np.full(self.images.shape[1:], UNKNOWN, np.uint8)
            kinds = cv2.LUT(self.labels.get(place, unscored), _KINDS)
            marks = kinds + 3 * (kinds == 1).view(np.uint8)
        else:
            masks = [split.masks[place] for split in self.splits.values()]
            marks = (reduce(np.bitwise_or, masks) & 3) + (reduce(np.bitwise_and, masks) & 1)
        spread = cv2.convertScaleAbs(self._spread(place), alpha=GAIN)
        return [self.frame(place), spread, _coloured(marks)]

    def highlights(self, most: int) -> list[tuple[int, tuple[slice, slice]]]:
        """The frames, by place, and the windows in which the backgrounds differ most.

        Each counts only what exceeds the ones before it, so that they show different things.
        """
        count, height, width = self.images.shape
        side = math.ceil(math.sqrt(ENLARGED * height * width))
        rows, columns = min(side, height), min(side, width)
        places = list(self.labels or range(count))
        # Averaging first keeps the thin edges that a shaking camera leaves from winning.
        cells = 1 + height // 6, 1 + width // 6
        spreads = [resized(self._spread(place), cells, cv2.INTER_AREA) for place in places]
        energies = np.square(spreads, dtype=np.float32)
        found: list[tuple[int, tuple[slice, slice]]] = []
        while len(found) < most and energies.any():
            best = int(energies.sum(axis=(1, 2)).argmax())
            energy = resized(energies[best], (height, width))
            # Blurred twice, the peak lies in the middle of the difference, not merely around it.
            inside = cv2.blur(energy, (columns, rows), borderType=cv2.BORDER_CONSTANT)
            x, y = cv2.minMaxLoc(cv2.blur(inside, (columns // 2 + 1, rows // 2 + 1)))[3]
            top = min(max(y - rows // 2, 0), height - rows)
            left = min(max(x - columns // 2, 0), width - columns)
            found.append((places[best], np.s_[top : top + rows, left : left + columns]))
            energies = np.maximum(energies - cv2.dilate(energies[best], np.ones((3, 3))), 0)
        return found

    def error_maps(self) -> tuple[dict[str, Pixels], float]:
        """Each method's errors over the scene, and the share of frames that is full colour."""
        rates = {name: self._error_rates(each.masks) for name, each in self.splits.items()}
        erring = np.concatenate([rate[rate > 0] for rate in rates.values()])
        full = float(np.ceil(100 * np.quantile(erring, 0.95)) / 100) if erring.size else 1.0
        scene = np.median(self.images[:: 1 + len(self.images) // 16], axis=0)
        maps, dimmed = {}, self.display.levels(scene)[..., None] // 4
        for name, rate in rates.items():
            total = np.maximum(rate.sum(axis=2, keepdims=True), 1e-9)
            colour, opacity = rate / total @ (ORANGE, BLUE), np.sqrt(np.minimum(total / full, 1))
            maps[name] = (opacity * colour + (1 - opacity) * dimmed).astype(np.uint8)
        return maps, full

    def _error_rates(self, masks: Mask) -> Pixels:
        """(H, W, 2): the share of scored frames with a false alarm, and with a miss."""
        errors = np.zeros((2, *masks.shape[1:]), np.uint16)
        for place, labels in self.labels.items():
            marked = masks[place] > 0
            errors[0] += marked & (labels <= SHADOW)
            errors[1] += ~marked & (labels == FOREGROUND)
        return np.dstack([each / len(self.labels) for each in errors])

    def _spread(self, place: int) -> Pixels:
        backgrounds = [self.display.levels(s.backgrounds[place]) for s in self.splits.values()]
        return cv2.subtract(reduce(np.maximum, backgrounds), reduce(np.minimum, backgrounds))


def diverging(values: Pixels) -> Pixels:
    """Signed values as RGB: blue below zero, white at it and orange above."""
    limit = np.quantile(np.abs(values), 0.998) or 1
    stops = np.linspace(-limit, limit, len(_DIVERGING))
    return np.dstack([np.interp(values, stops, ramp) for ramp in _DIVERGING.T]).astype(np.uint8)


def _coloured(codes: Pixels) -> Pixels:
    return cv2.LUT(cv2.merge([codes] * 3), _COLOURS)
