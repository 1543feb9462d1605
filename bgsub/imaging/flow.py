"""How a camera moved between two frames: dense optical flow, and the homography that fits it.

A *homography* here is a 3×3 matrix between the cells of two images, unless it is said to be in
pixels.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self, cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.morphology import grown

Homography = NDArray[np.float64]

# A point moves with the camera if its flow is within so many cells of the homography's. More takes
# slow objects for the scene, and less takes slight parallax for objects.
IN_STEP = 0.7
# Two frames show the same scene if this share of their textured points move with the camera.
SAME_SCENE = 0.08
# A point is matched if the patches round it correlate this well.
MATCHED = 0.8
# Perspective must fit this many times the points that a shift, turn and zoom do. Else it would
# bend the parts of the frame that have no points.
PERSPECTIVE = 1.05
# The next guess is tried if less than this share of a frame is found near the first.
RETRY = 0.4
_POINTS = 500


@dataclass(frozen=True, eq=False)
class Flow:
    """Where each cell of a frame lies in another: `field` away, or where `homography` puts it.

    The two agree at a share `found` of the textured points, and at a share `flatness` of those
    that look alike in both frames. Objects and water lower only the first, and parallax both.
    """

    field: Floats
    homography: Homography
    found: float
    flatness: float

    @classmethod
    def between(cls, luma: Mask, other: Mask, guess: Homography | None = None) -> Self:
        """The flow from one 8-bit luma to another, by dense inverse search (Kroeger, 2016).

        With a `guess`, the other is a larger scene, which is 0 where it is unknown.
        """
        y, x = _lattice(luma.shape)
        seen = np.ones(len(y), bool)
        if guess is not None:
            other = warp(other, guess, luma.shape)
            unknown = (other == 0).view(np.uint8)
            other, seen = np.where(grown(unknown, 3), luma, other), grown(unknown, 9)[y, x] == 0
        search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)
        search.setFinestScale(int(luma.size > 20_000))
        field = cast("Floats", search.calc(luma, other, cast("Floats", None)))
        points = np.column_stack([x, y]).astype(np.float32)
        moved = points + field[y, x]
        texture, likeness = _match(luma, other, field)
        seen &= texture >= np.quantile(texture, 0.3)
        seen &= ((moved >= 0) & (moved < luma.shape[::-1])).all(axis=1)
        matched, start = seen & (likeness > MATCHED), np.eye(3) if guess is None else guess
        if matched.sum() >= 12:
            back, agree = _fit(
                cv2.perspectiveTransform(moved[None, matched], start)[0], points[matched]
            )
            if back is not None and 0.5 < area(back @ start, luma.shape) < 2:
                return cls(field, inverse(back), agree / seen.sum(), agree / matched.sum())
        return cls(field, start, 0, 0)

    def own_speed(self) -> Floats:
        """How many cells each cell moved, beyond what the camera explains. It is at half size."""
        rows, columns = self.field.shape[:2]
        cells = np.dstack(np.meshgrid(np.arange(0, columns, 2), np.arange(0, rows, 2)))
        cells = cells.astype(np.float32)
        own = cells + self.field[::2, ::2] - cv2.perspectiveTransform(cells, self.homography)
        return cast("Floats", cv2.magnitude(*cv2.split(own)))


def as_bytes(luma: Floats) -> Mask:
    """A luma in the 8 bits that the flow is found in."""
    return cast("Mask", cv2.convertScaleAbs(luma, alpha=255 / max(255, float(luma.max()))))


def locate(scene: Mask, luma: Mask, guesses: Sequence[Homography]) -> Flow:
    """Find a frame near one of the guesses in a larger scene, which is 0 where it is unknown."""

    def improved(guess: Homography) -> Flow:
        flow = Flow.between(luma, scene, guess)
        # A long step is inexact, since the flow's patches neither turn nor grow.
        is_long = distance(flow.homography, guess, luma.shape) > (5 if flow.found > 0.7 else 1.5)
        return Flow.between(luma, scene, flow.homography) if is_long else flow

    best = improved(guesses[0])
    for guess in guesses[1:]:
        if best.found < RETRY and distance(guess, guesses[0], luma.shape) > 4:
            best = max(best, improved(guess), key=lambda flow: flow.found)
    return best


def warp(
    image: Pixels, homography: Homography, shape: tuple[int, ...], edge: bool = False
) -> Pixels:
    """What a frame of this shape sees of an image, given the homography from the frame into it.

    Beyond the image it sees 0, or else the image's `edge`.
    """
    return cv2.warpPerspective(
        image,
        homography,
        (shape[1], shape[0]),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE if edge else cv2.BORDER_CONSTANT,
    )


def inverse(homography: Homography) -> Homography:
    """The map back."""
    return cast("Homography", np.linalg.inv(homography))


def rescaled(homography: Homography, zoom: float) -> Homography:
    """The same map between images that are `zoom` times as large."""
    scale = np.array([[zoom, 0, (zoom - 1) / 2], [0, zoom, (zoom - 1) / 2], [0, 0, 1]])
    return cast("Homography", scale @ homography @ inverse(scale))


def shifted(across: float, down: float) -> Homography:
    """The homography that only moves."""
    return np.array([[1, 0, across], [0, 1, down], [0, 0, 1]], np.float64)


def footprint(homography: Homography, shape: tuple[int, ...]) -> Floats:
    """Where the four corners of a frame of this shape land: (4, 2)."""
    corners = np.array([[[0, 0], [1, 0], [1, 1], [0, 1]]], np.float32) * (shape[1], shape[0])
    return cast("Floats", cv2.perspectiveTransform(corners.astype(np.float32), homography)[0])


def distance(one: Homography, other: Homography, shape: tuple[int, ...]) -> float:
    """How far apart two homographies put the corners of a frame, on average."""
    return float(np.hypot(*(footprint(one, shape) - footprint(other, shape)).T).mean())


def area(homography: Homography, shape: tuple[int, ...]) -> float:
    """The area of a frame's footprint, in frames. It is 0 if the frame is folded."""
    corners = footprint(homography, shape)
    size = cv2.contourArea(corners, oriented=True) / (shape[0] * shape[1])
    return size * cv2.isContourConvex(corners)


def _fit(points: Floats, moved: Floats) -> tuple[Homography | None, int]:
    """The homography that most points follow, and how many do."""
    plain, agree = cv2.estimateAffinePartial2D(
        points, moved, ransacReprojThreshold=IN_STEP, maxIters=300
    )
    if PERSPECTIVE * agree.sum() >= len(points):
        return np.vstack([plain, [0, 0, 1]]), int(agree.sum())
    matrix, more = cv2.findHomography(points, moved, cv2.USAC_FAST, IN_STEP, maxIters=100)
    if matrix is not None and more.sum() > PERSPECTIVE * agree.sum():
        return cast("Homography", matrix), int(more.sum())
    return None if plain is None else np.vstack([plain, [0, 0, 1]]), int(agree.sum())


def _match(luma: Mask, other: Mask, field: Floats) -> tuple[Pixels, Floats]:
    """At each point of the lattice: how corner-like it is, and how like the place it flows to."""
    y, x = _lattice(luma.shape)
    down, across = np.mgrid[-4:5:2, -4:5:2].reshape(2, 1, -1)
    patches = np.dstack([x[:, None] + across, y[:, None] + down]).astype(np.float32)
    ours, theirs = (
        cv2.remap(cv2.blur(image, (2, 2)), at, None, cv2.INTER_LINEAR).astype(np.float32)
        for image, at in ((luma, patches), (other, patches + field[y, x, None]))
    )
    ours -= ours.mean(axis=1, keepdims=True)
    theirs -= theirs.mean(axis=1, keepdims=True)
    energy = np.sqrt(np.square(ours).sum(axis=1) * np.square(theirs).sum(axis=1))
    texture = cv2.cornerMinEigenVal(cv2.pyrDown(luma), 5)[y // 2, x // 2]
    return texture, (ours * theirs).sum(axis=1) / (energy + 1)


@cache
def _lattice(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The points that the homography is fitted to. The middle is left to the subject."""
    step = max(2, round((shape[0] * shape[1] / _POINTS) ** 0.5))
    y, x = np.mgrid[step // 2 : shape[0] : step, step // 2 : shape[1] : step]
    outer = np.hypot(y / shape[0] - 0.5, x / shape[1] - 0.5) > 0.2
    return y[outer], x[outer]
