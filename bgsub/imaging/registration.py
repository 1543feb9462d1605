"""Where the camera points now, relative to a reference image."""

from dataclasses import dataclass
from functools import cached_property
from typing import cast

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Mask, Pixels
from bgsub.imaging.grid import resized
from bgsub.jit import kernel

# The camera is still if this share of the edges, of both directions, has not moved.
EDGES_IN_PLACE = 0.4
# The view is the same if this share of the reference's textured tiles can be found.
TILES_FOUND = 0.3
# Tracked corners must agree on a motion over this share of the frame, or else over a band that
# spans this share of its width. Less is an object moving.
SPREAD, SPAN = 0.4, 0.7
# No more than this share of the tiles may stay behind when the camera moves, as a clock or a logo
# does. If more do, what moves is something large in front of the scene.
OVERLAY = 0.15
# A view is never lost to a frame with which it shares plain tiles over this share of it.
PLAIN = 0.25
_UNCHANGED = 3.5  # Levels within which a probe shows what it did.
_STRONG = 25  # An edge counts by its contrast squared, up to these levels.
_TILE = 12
_REACH = 2  # An edge is probed this many cells to each side.
SMALLEST = 32  # A frame with a shorter side has too little in it to align by.

# What a moved plane shows past its edge: a value, another plane, or for None the edge itself.
Outside = float | Pixels | None


@dataclass(frozen=True, eq=False)
class Pose:
    """An affine map from the reference's cells to a frame's; None where they are the same."""

    matrix: NDArray[np.float64] | None = None

    @classmethod
    def of_shifts(cls, shifts: NDArray[np.float64], shape: tuple[int, ...]) -> "Pose":
        """The inverse of `shifts`."""
        if not shifts.any():
            return STILL
        across, down = (shifts[1:3] - shifts[0]) / [[shape[1]], [shape[0]]]
        return cls(np.eye(2, 3) + np.column_stack([across, down, shifts[0]]))

    def to_frame(self, plane: Pixels, *, outside: Outside = None, zoom: float = 1) -> Pixels:
        """Move a plane of the reference into the frame. It has `zoom` pixels per cell."""
        return self._warp(plane, 0, outside, zoom)

    def to_reference(
        self, plane: Pixels, *, outside: float | None = None, zoom: float = 1
    ) -> Pixels:
        """Move a plane of the frame onto the reference. It has `zoom` pixels per cell."""
        return self._warp(plane, cv2.WARP_INVERSE_MAP, outside, zoom)

    def image_to_frame(self, image: Floats, *, outside: float | None = None) -> Floats:
        """`to_frame` for a stack of planes."""
        if self.matrix is None:
            return image
        return np.stack([self.to_frame(plane, outside=outside) for plane in image])

    def image_to_reference(self, image: Floats) -> Floats:
        """`to_reference` for a stack of planes."""
        return image if self.matrix is None else np.stack([self.to_reference(p) for p in image])

    def covered(self, shape: tuple[int, ...]) -> Mask:
        """The cells of the reference that a frame in this pose shows."""
        shown = self.to_reference(np.full(shape, 255, np.uint8), outside=0)
        return cast("Mask", cv2.threshold(shown, 254, 255, cv2.THRESH_BINARY)[1])

    def shifts(self, shape: tuple[int, ...]) -> NDArray[np.float64]:
        """How far each corner of a frame of this shape has moved, in cells: (4, 2)."""
        corners = np.array([[0, 0, 1], [1, 0, 1], [0, 1, 1], [1, 1, 1]]) * (shape[1], shape[0], 1)
        motion = np.zeros((2, 3)) if self.matrix is None else self.matrix - np.eye(2, 3)
        return cast("NDArray[np.float64]", corners @ motion.T)

    def _warp(self, plane: Pixels, flags: int, outside: Outside, zoom: float) -> Pixels:
        if self.matrix is None:
            return plane
        matrix, size = self.matrix * (1, 1, zoom), (plane.shape[1], plane.shape[0])
        flags |= cv2.INTER_LINEAR
        if isinstance(outside, np.ndarray):
            return cv2.warpAffine(
                plane, matrix, size, outside.copy(), flags, cv2.BORDER_TRANSPARENT
            )
        border = cv2.BORDER_REPLICATE if outside is None else cv2.BORDER_CONSTANT
        return cv2.warpAffine(plane, matrix, size, None, flags, border, (outside or 0,))


STILL = Pose()


class Registrar:
    """Finds a reference luma again in other frames, whatever their light and objects."""

    def __init__(self, luma: Floats) -> None:
        self.luma = luma
        self._blind = min(luma.shape) < SMALLEST

    def locate(self, luma: Floats, guess: Pose = STILL) -> Pose | None:
        """The camera's pose in a frame; None if the frame does not show this view."""
        if self.edges_in_place(luma):
            return STILL
        if guess is not STILL and self.edges_in_place(guess.to_reference(luma)):
            return guess
        relief = _relief(luma)
        unmoved = self._agreement(relief)
        best, agreement = None, unmoved
        for far in False, True:
            shift = _overall_shift(self._relief, relief) if far else np.zeros(2, np.float32)
            if (pose := self._track(relief, shift)) is not None:
                moved = self._agreement(pose.to_reference(relief))
                if moved.mean() > agreement.mean():
                    best, agreement = pose, moved
            if np.mean(agreement > 0.6) > 0.6:
                break
        # Tracking finds a motion in anything. Believe it if far more tiles gain than lose.
        gained = np.mean(1 - agreement < 0.7 * (1 - unmoved) - 0.02)
        lost = np.mean(1 - unmoved < 0.7 * (1 - agreement) - 0.02)
        found, in_place = np.mean(agreement > 0.6), np.mean(unmoved > 0.6)
        # Motion blur leaves few tiles to find, but far more than match by chance.
        plausible = found > min(TILES_FOUND, max(TILES_FOUND / 3, 1.5 * in_place))
        if gained > 2 * lost + 0.05 and lost < OVERLAY and plausible:
            return best
        if in_place > TILES_FOUND:
            return STILL
        # Where most of a view is plain, its only texture may be that of its objects.
        return STILL if np.mean(self._plain & _plain_tiles(luma)) > PLAIN else None

    def edges_in_place(self, luma: Floats) -> bool:
        """The quick test: is each edge's middle still as far between its two sides?"""
        if self._blind:
            return True
        if not self._edges.size:  # A blank view is matched by a blank frame.
            return not Registrar(luma)._edges.size
        return _in_place(luma.take(self._edges), self._probed)

    @cached_property
    def _probed(self) -> Floats:
        return self.luma.take(self._edges)

    @cached_property
    def _edges(self) -> NDArray[np.intp]:
        """Flat indices (before, middle, after; direction; edge) of the tiles' strongest edges."""
        rows, columns = ((side - 2 * _REACH) // _TILE for side in self.luma.shape)
        width = self.luma.shape[1]
        inside = np.s_[_REACH : _REACH + rows * _TILE, _REACH : _REACH + columns * _TILE]
        smooth = cv2.blur(self.luma, (3, 3))
        directions = []
        for across, down in ((1, 0), (0, 1)):
            slope = np.abs(cv2.Sobel(smooth, -1, across, down, scale=1 / 8))[inside]
            tiles = (
                slope.reshape(rows, _TILE, columns, _TILE)
                .swapaxes(1, 2)
                .reshape(rows * columns, -1)
            )
            steepest = tiles.max(axis=1)
            chosen = np.argsort(-steepest)[: max(4, len(tiles) // 2)]
            directions.append((chosen[steepest[chosen] > 0.5], tiles.argmax(axis=1)))
        count = min(len(chosen) for chosen, _ in directions)
        probes = np.empty((3, 2, count), np.intp)
        for axis, (chosen, cell) in enumerate(directions):
            tile = chosen[:count]
            y = _REACH + tile // columns * _TILE + cell[tile] // _TILE
            x = _REACH + tile % columns * _TILE + cell[tile] % _TILE
            probes[:, axis] = y * width + x + np.c_[[-_REACH, 0, _REACH]] * (width if axis else 1)
        return probes

    @cached_property
    def _relief(self) -> Mask:
        return _relief(self.luma)

    @cached_property
    def _plain(self) -> NDArray[np.bool_]:
        return _plain_tiles(self.luma)

    @cached_property
    def _corners(self) -> Pixels | None:
        spacing = max(self.luma.shape) / 16
        return cv2.goodFeaturesToTrack(self._relief, 80, 0.01, spacing, blockSize=7)

    def _track(self, relief: Mask, shift: Floats) -> Pose | None:
        if self._corners is None:
            return None
        moved, found, _ = cv2.calcOpticalFlowPyrLK(
            self._relief,
            relief,
            self._corners,
            self._corners + shift,
            winSize=(16, 16),
            maxLevel=2,
            flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
            criteria=(cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 0.03),
        )
        before, after = self._corners[found > 0], moved[found > 0]
        if len(before) < 8:
            return None
        matrix, agree = cv2.estimateAffine2D(before, after, ransacReprojThreshold=1.5, maxIters=200)
        if matrix is None or agree.sum() < 8:
            return None
        agreeing = before[agree[:, 0] > 0]
        covered = cv2.contourArea(cv2.convexHull(agreeing)) / relief.size
        spread = covered > SPREAD or (
            covered > SPREAD / 3 and np.ptp(agreeing[:, 0]) > SPAN * relief.shape[1]
        )
        return Pose(cast("NDArray[np.float64]", matrix)) if spread else None

    def _agreement(self, relief: Pixels) -> Floats:
        """The correlation of two reliefs in each tile where the reference has texture."""
        ours, energy = self._texture
        theirs = np.subtract(relief, 128, dtype=np.float32)
        correlation = 2 * _per_tile(ours * theirs) / (energy + _per_tile(theirs * theirs) + 1)
        return cast("Floats", correlation[energy >= min(25, float(np.median(energy)))])

    @cached_property
    def _texture(self) -> tuple[Floats, Floats]:
        centred = np.subtract(self._relief, 128, dtype=np.float32)
        return centred, _per_tile(centred * centred)


def _overall_shift(reference: Mask, relief: Mask) -> Floats:
    """The peak of the cross-correlation: a start for shifts too large to track."""
    small, seen = (
        np.subtract(cv2.pyrDown(each), 128, dtype=np.float32) for each in (reference, relief)
    )
    rows, columns = (side // 5 for side in small.shape)
    match = cv2.matchTemplate(seen, small[rows:-rows, columns:-columns], cv2.TM_CCORR)
    # Tiles and fences match at many shifts; take the smallest.
    down, across = (np.linspace(-1, 1, side, dtype=np.float32) for side in match.shape)
    match = match * (1 - 0.2 * np.hypot(down[:, None], across))
    return 2 * np.subtract(cv2.minMaxLoc(match)[3], (columns, rows), dtype=np.float32)


def _per_tile(plane: Floats) -> Floats:
    rows, columns = (side // _TILE for side in plane.shape)
    return resized(plane[: rows * _TILE, : columns * _TILE], (rows, columns), cv2.INTER_AREA)


def _plain_tiles(luma: Floats) -> NDArray[np.bool_]:
    return _per_tile(np.abs(_detail(luma))) < 0.8


def _detail(luma: Floats) -> Floats:
    return cast("Floats", cv2.GaussianBlur(luma, (5, 5), 0) - cv2.blur(luma, (11, 11)))


@kernel
def _in_place(seen: Floats, known: Floats) -> bool:
    """Whether most edges of each direction are where they were, by their probes' levels."""
    now = before = 0.0
    for i in range(seen.size):
        now, before = now + float(seen.flat[i]), before + float(known.flat[i])
    gain = now / max(before, 1)
    for axis in range(2):
        balance = 0.0
        for edge in range(seen.shape[2]):
            # On a faint edge noise hides the phase, and a shift that changes no level is harmless.
            change = 0.0
            for probe in range(3):
                change = max(change, abs(seen[probe, axis, edge] - gain * known[probe, axis, edge]))
            shift = abs(_phase(seen, axis, edge) - _phase(known, axis, edge))
            strength = min(abs(known[2, axis, edge] - known[0, axis, edge]), _STRONG) ** 2 + 1
            balance += ((shift < 0.08 or change < _UNCHANGED) - EDGES_IN_PLACE) * strength
        if balance <= 0:
            return False
    return True


@kernel
def _phase(probed: Floats, axis: int, edge: int) -> float:
    """How far an edge's middle is from its first side to its second."""
    before, middle, after = probed[0, axis, edge], probed[1, axis, edge], probed[2, axis, edge]
    return float((middle - before) * (after - before) / ((after - before) ** 2 + 1e-3))


def _relief(luma: Floats) -> Mask:
    """Detail divided by the contrast around it: the same under any light."""
    detail = _detail(luma)
    contrast = cv2.blur(np.abs(detail), (15, 15)) + 1
    return cast("Mask", cv2.addWeighted(detail / contrast, 48, detail, 0, 128, dtype=cv2.CV_8U))
