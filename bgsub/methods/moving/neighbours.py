"""A frame's background from the frames shortly before and after it, moved into its place.

Those are one picture but for exposure and objects, so the model has rank one, and is fitted
robustly in each cell. What a frame does not see, or sees moving, is missing. Frames this close
have little parallax, and what they have shows as their disagreement, which counts as noise.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache, partial
from typing import Self, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Frame, Mask, Picture
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.flow import (
    IN_STEP,
    SAME_SCENE,
    Flow,
    Homography,
    as_bytes,
    distance,
    inverse,
    warp,
)
from bgsub.imaging.grid import PEDESTAL, Grid, resized
from bgsub.imaging.morphology import grown, square
from bgsub.imaging.overlays import in_picture, overlaid
from bgsub.jit import kernel
from bgsub.masking.noise import Noise
from bgsub.methods.moving.patch import Box, Donor, estimate_with, hidden_cells, patched

# The working grid, 300×170. One of twice the cells gains 0.02 in F, and is a third slower.
MAX_CELLS = 51_000
# Neighbours lie up to so many frames away. Further sees behind slower things, with more parallax.
REACH = 64
# A camera is at rest if it turns by less than this share of the frame's width a frame.
RESTING = 0.0006
# Neighbours further apart than these levels, summed over luma and chroma, show different things.
UNLIKE = 40.0
# The background's error is taken as at least these levels, and this share of its own edges.
LEAST_ERROR, EDGE_ERROR = 3.0, 0.15
# It is taken as this many times larger where the flow finds nothing moving. More hides more of the
# parallax, and more of an object that pauses.
AT_REST = 2.5
# A planted foot and its shadow do not move, but lie within this share of the frame's height below
# something that does.
FEET = 0.3
# Of 255, what a neighbour counts for: where it is clear, below what moves, and where it moves.
_CLEAR, _BELOW, _MOVING = 255, 32, 12
_WEIGHTS = np.array([_CLEAR, _BELOW, _MOVING], np.uint8)


@dataclass(frozen=True, eq=False)
class Tracked:
    """A picture whose flow is known. `cells` holds luma, chroma and their weight, in bytes.

    Levels were multiplied by `scale` to fit. `speed` is 1 where a cell moves just fast enough to be
    no parallax. `motion` takes the frame before into this one, and is None after a cut.
    """

    picture: Picture
    cells: Mask
    scale: float
    speed: Floats = field(default_factory=lambda: np.zeros((1, 1), np.float32))
    motion: Homography | None = None

    @classmethod
    def of(
        cls, picture: Picture, image: Floats, before: Mask | None, other: Callable[[], Mask | None]
    ) -> Self:
        """Track an image to the luma before it. After a cut, some `other` shows what moves."""
        luma = as_bytes(image[0])
        back = None if before is None else Flow.between(luma, before)
        back = back if back and back.found >= SAME_SCENE else None
        flow = back or (None if (spare := other()) is None else Flow.between(luma, spare))
        speed = flow.own_speed() if flow else np.zeros((1, 1), np.float32)
        speed /= 0.7 * IN_STEP + 3 * np.median(speed[::2, ::2])
        scale = 255 / max(255, float(image[0].max()))
        planes = luma, *(cv2.convertScaleAbs(plane, alpha=scale, beta=128) for plane in image[1:])
        cells = cast("Mask", cv2.merge([*planes, _weights(planes, speed)]))
        motion = inverse(back.homography) if back else None
        return cls(picture, cells, scale, speed, motion)


def _weights(planes: Sequence[Mask], speed: Floats) -> Mask:
    """How far each cell may be learnt from. What stands out below a moving thing is part of it."""
    moving = grown((speed > 1).view(np.uint8), 3)
    depth = round(FEET * len(speed))
    below = cast("Mask", cv2.dilate(moving, np.ones((depth + 2, 9), np.uint8), anchor=(4, depth)))
    small = cv2.merge([resized(plane, speed.shape) for plane in planes])
    around = resized(cv2.medianBlur(small[::3, ::3], 5), speed.shape)
    odd = (
        cv2.blur(cv2.transform(cv2.absdiff(small, around), np.ones((1, 3))), (2, 2)) > 0.7 * UNLIKE
    )
    moving |= below & grown(odd.view(np.uint8), 3)
    weights = resized(_WEIGHTS.take(moving + below), planes[0].shape, cv2.INTER_NEAREST)
    return cast("Mask", weights * in_picture(planes[0]))


@dataclass(eq=False)
class Window:
    """The frames of one scene that may still serve as neighbours, by their places in the stream.

    `poses` are the homographies from the newest into each.
    """

    grid: Grid
    reach: int = REACH
    frames: dict[int, Tracked] = field(default_factory=dict)
    poses: dict[int, Homography] = field(default_factory=dict)

    def push(self, place: int, tracked: Tracked) -> None:
        """Take the next frame. A cut empties the window."""
        if tracked.motion is None:
            self.frames, self.poses = {}, {}
        else:
            back = inverse(tracked.motion)
            self.poses = {other: pose @ back for other, pose in self.poses.items()}
        self.frames[place], self.poses[place] = tracked, np.eye(3)

    def around(self, place: int) -> "Neighbours":
        """The neighbours of a frame. Earlier frames that no later one needs are dropped."""
        own, into = self.frames[place], inverse(self.poses[place])
        near = [other for other in self.frames if other != place and self._serves(other, place)]
        for other in set(self.frames) - set(near):
            if other < place:
                del self.frames[other], self.poses[other]
        return Neighbours(self.grid, own, [(self.frames[n], self.poses[n] @ into) for n in near])

    def found_in(self, place: int) -> float:
        """The share of the newest frame that lies where it should in an earlier one."""
        luma, earlier = (self.frames[n].cells[..., 0] for n in (max(self.frames), place))
        return Flow.between(luma.copy(), np.maximum(earlier, 1), self.poses[place]).found

    def is_at_rest(self) -> bool:
        """Whether the camera has kept to one view for most of the window."""
        shape, span = self.grid.shape, max(self.frames) - min(self.frames)
        furthest = max(distance(pose, np.eye(3), shape) for pose in self.poses.values())
        return span >= 16 and furthest < RESTING * max(shape) * span

    def _serves(self, other: int, place: int) -> bool:
        """Every frame serves those close by, every second one twice as far, and so on."""
        return abs(other - place) <= min(2 * (other & -other) or self.reach, self.reach)


@dataclass(frozen=True, eq=False)
class Neighbours:
    """One frame, and others with the homography from it into each."""

    grid: Grid
    own: Tracked
    others: list[tuple[Tracked, Homography]]
    rank: int = 1

    @property
    def noise(self) -> Noise:
        """Nothing is known of it in advance: each estimate brings its own, as its uncertainty."""
        return _no_noise(self.grid.shape)

    def estimate(self, frame: Frame) -> Estimate:
        """The frame's background: in each cell, what most of the others agree on."""
        picture, grid = frame.picture, self.grid
        image = grid.shrink(picture)
        seen = np.empty((len(self.others), *grid.shape, 4), np.uint8)
        for out, (other, homography) in zip(seen, self.others, strict=True):
            out[:] = warp(other.cells, homography, grid.shape)
        gains = np.array([_gain(image[0], each) for each in seen], np.float32)
        background, spread = image.copy(), np.zeros(grid.shape, np.float32)
        trust = np.empty(seen.shape[:3], np.uint8)
        _consensus(seen, gains, background, spread, trust)

        ends = [other.cells[..., 0] for other, _ in (*self.others[:1], *self.others[-1:])]
        np.copyto(background, image, where=overlaid(self.own.cells[..., 0], ends) > 0)

        edges = cv2.morphologyEx(background[0], cv2.MORPH_GRADIENT, square(3))
        least = LEAST_ERROR**2 + np.square(EDGE_ERROR * edges)
        speed = cv2.blur(cv2.dilate(self.own.speed, square(3)), (3, 3))
        resting = resized(np.clip(1.5 - speed, 0, 1), grid.shape)
        variance = least + np.square(cv2.blur(spread, (5, 5)))
        variance *= 1 + (AT_REST**2 - 1) * resting * resting
        # Where this frame may show an object, the patch errs on the side of covering it.
        wary = np.where(self.own.cells[..., 3] == _CLEAR, variance, least)
        hidden = hidden_cells(image, background, wary)
        unseen = (trust.max(axis=0, initial=0) <= _MOVING) & (self.own.cells[..., 3] == _MOVING)
        hidden |= grown(unseen * grown(hidden, 31), 5)
        donors = [
            Donor(
                other.picture, homography, gain * other.scale, trusted, partial(_image, each, gain)
            )
            for (other, homography), each, gain, trusted in zip(
                self.others, seen, gains, trust, strict=True
            )
        ]
        scene = patched(picture, grid, image, hidden, donors)
        variance = np.stack([variance, variance / 2])
        return estimate_with(scene, picture, grid, (image, background), variance)


@lru_cache(maxsize=1)
def _no_noise(shape: tuple[int, int]) -> Noise:
    zeros = np.zeros((2, *shape), np.float32)
    return Noise(zeros, zeros[0], zeros[0] + 255, np.zeros(shape, np.uint8))


def _gain(luma: Floats, cells: Mask) -> float:
    """How much brighter a frame is exposed than a neighbour."""
    some = cells[::12, ::12]
    ratios = ((luma[::12, ::12] + PEDESTAL) / (some[..., 0] + PEDESTAL))[some[..., 3] == _CLEAR]
    return float(np.sort(ratios)[len(ratios) // 2]) if len(ratios) else 1


def _image(cells: Mask, gain: float, box: Box) -> Floats:
    luma, u, v, _ = (plane.astype(np.float32) for plane in cv2.split(cells[box]))
    return cast("Floats", cv2.merge([gain * luma, gain * (u - 128), gain * (v - 128)]))


@kernel
def _consensus(seen: Mask, gains: Floats, background: Floats, spread: Floats, trust: Mask) -> None:
    """In each cell, average the neighbours that are like the most central one.

    `spread` is their mean distance from it, and `trust` how clear each is and how like it. A cell
    that none shows keeps its `background`.
    """
    count, rows, columns, _ = seen.shape
    zero, one, unlike = np.float32(0), np.float32(1), np.float32(UNLIKE)
    line = np.empty((count, 4, columns), np.float32)
    cost = np.empty((count, columns), np.float32)
    best, sums = np.empty((2, 5, columns), np.float32)
    for y in range(rows):
        for i in range(count):
            cells = seen[i, y].reshape(-1)
            for x in range(columns):
                weight = cells[4 * x + 3]
                line[i, 0, x] = gains[i] * np.float32(cells[4 * x])
                line[i, 1, x] = gains[i] * (np.float32(cells[4 * x + 1]) - np.float32(128))
                line[i, 2, x] = gains[i] * (np.float32(cells[4 * x + 2]) - np.float32(128))
                # Any other weight was blended with what lies beyond the neighbour's border.
                whole = (weight == _CLEAR) | (weight == _BELOW) | (weight == _MOVING)
                line[i, 3, x] = np.float32(whole) * np.float32(weight) / np.float32(255)
                cost[i, x] = zero if whole else np.float32(1e6)
        for i in range(count):
            a, own = line[i], cost[i]
            for j in range(i):
                b, theirs = line[j], cost[j]
                for x in range(columns):
                    apart = abs(a[0, x] - b[0, x]) + abs(a[1, x] - b[1, x]) + abs(a[2, x] - b[2, x])
                    own[x] += b[3, x] * min(apart, unlike)
                    theirs[x] += a[3, x] * min(apart, unlike)
        for x in range(columns):
            best[3, x] = np.inf
            for k in range(5):
                sums[k, x] = 0
        for i in range(count):
            for k in range(4):
                values, out = cost[i] if k == 3 else line[i, k], best[k]
                for x in range(columns):
                    out[x] = values[x] if cost[i, x] < best[3, x] else out[x]
        for i in range(count):
            a = line[i]
            for x in range(columns):
                apart = abs(a[0, x] - best[0, x]) + abs(a[1, x] - best[1, x])
                best[4, x] = a[3, x] * max(zero, one - (apart + abs(a[2, x] - best[2, x])) / unlike)
            for x in range(columns):
                trust[i, y, x] = np.int32(np.float32(127.5) * (a[3, x] + best[4, x]))
            for k in range(3):
                for x in range(columns):
                    sums[k, x] += best[4, x] * a[k, x]
            for x in range(columns):
                sums[3, x] += best[4, x]
                sums[4, x] += a[3, x]
        for x in range(columns):
            if sums[3, x] > 0:
                for k in range(3):
                    background[k, y, x] = sums[k, x] / sums[3, x]
                # Neighbours that all see something move there are expected to disagree.
                spread[y, x] = best[3, x] / sums[4, x] if sums[4, x] > 0.5 else zero
