"""Join the backgrounds of a camera that turns into one panorama.

Each is placed by a shift, a turn and a zoom, and gives only its middle. So the panorama is a strip
that is unrolled, and can go all the way round.
"""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels, Separation
from bgsub.imaging.flow import Homography, area, distance, footprint, inverse, shifted, warp
from bgsub.imaging.grid import computable
from bgsub.imaging.pictures import in_type, resize

# A panorama has at most this many pixels, and the pieces that it is made of at most these bytes.
MAX_PIXELS, MAX_BYTES = 16_000_000, 40_000_000
# A piece is taken when this share of a frame is new. Wider pieces fit each other less well.
SPACING = 0.08
# A shot must cover this many frames' area to make a panorama, unless the camera mostly moves.
WIDE = 1.15
_FADE = 0.03  # Sets the width of the seam between two pieces. More hides it, and blurs more.


@dataclass
class _Strip:
    """The pieces of one move, and their places. A long move gets fewer pieces, then smaller."""

    shape: tuple[int, ...]
    pieces: list[tuple[Picture, Homography]] = field(default_factory=list)
    zoom: float = 1
    spacing: float = SPACING

    def offer(self, separation: Separation, pose: Homography, *, is_last: bool = False) -> None:
        """Take a frame's background if it shows enough that no piece does."""
        corners, new = footprint(pose, self.shape), 1.0
        if self.pieces:
            shared = cv2.intersectConvexConvex(corners, self._outline())[0]
            new -= shared / cv2.contourArea(corners)
        if new > self.spacing * (0.1 if is_last else 1) and not self._is_fading(separation):
            self.pieces.append((self._scaled(separation.background_picture), pose))
        while sum(image.nbytes for image, _ in self.pieces) > MAX_BYTES:
            if self.spacing < 3 * SPACING:
                self.pieces, self.spacing = self.pieces[::2], 2 * self.spacing
            else:
                self.zoom *= 0.7
                self.pieces = [(self._scaled(image), pose) for image, pose in self.pieces]

    def extent(self) -> float:
        """The area that the pieces cover, in first frames."""
        return cv2.contourArea(self._outline()) / (self.shape[0] * self.shape[1])

    def _is_fading(self, separation: Separation) -> bool:
        pictures = separation.frame_picture, *(picture for picture, _ in self.pieces[-1:])
        contrasts = [picture.planes[0][::8, ::8].std() for picture in pictures]
        return bool(contrasts[0] < contrasts[-1] / 2)

    def _scaled(self, picture: Picture) -> Picture:
        height, width = (math.ceil(side * self.zoom) for side in self.shape)
        return resize(picture, width, height)

    def _outline(self) -> Pixels:
        return cv2.convexHull(np.vstack([footprint(pose, self.shape) for _, pose in self.pieces]))


class Stitcher:
    """Follows the camera through the separations, and keeps the shot that covers most."""

    def __init__(self) -> None:
        self._best: _Strip | None = None
        self._strip: _Strip | None = None
        self._last: Separation | None = None
        self._pose = self._anchor = np.eye(3)
        self._moving = 0  # How many more frames moved than held still.

    def add(self, separation: Separation) -> None:
        """Take the next frame."""
        motion, shape = separation.camera_motion, separation.mask.shape
        self._moving += -1 if motion is None else 1
        if motion is None:
            self._end_strip()
        else:
            if self._strip is None:
                self._strip, self._pose, self._anchor = _Strip(shape), np.eye(3), np.eye(3)
                self._strip.offer(self._last or separation, self._pose)
            self._pose = self._pose @ inverse(motion)
            # Perspective is dropped a step at a time, before it can add up.
            if distance(self._pose, np.eye(3), shape) > SPACING / 2 * max(shape):
                self._anchor, self._pose = self._anchor @ _flattened(self._pose, shape), np.eye(3)
                self._strip.offer(separation, self._anchor)
        self._last = separation

    def panorama(self) -> Pixels | None:
        """The panorama in the input's type, black where nothing was seen; None if there is none."""
        self._end_strip()
        if not (self._best and self._last) or (self._best.extent() < WIDE and self._moving < 0):
            return None
        return in_type(_blend(self._best), self._last.frame.dtype)

    def _end_strip(self) -> None:
        strip, self._strip = self._strip, None
        if strip and self._last:
            pose = self._anchor @ _flattened(self._pose, strip.shape)
            strip.offer(self._last, pose, is_last=True)
            if strip.extent() > (self._best.extent() if self._best else 0):
                self._best = strip


def _flattened(homography: Homography, shape: tuple[int, ...]) -> Homography:
    """The shift, turn and zoom that agree with a homography in the middle of the frame."""
    cross = np.array([[[1, 0], [-1, 0], [0, 1], [0, -1]]], np.float32) * min(shape) / 8
    cross += np.array([shape[1], shape[0]], np.float32) / 2
    before, after = (
        each[0].astype(np.float64) @ [1, 1j]
        for each in (cross, cv2.perspectiveTransform(cross, homography))
    )
    turn, shift = np.polyfit(before, after, 1)
    return np.array(
        [[turn.real, -turn.imag, shift.real], [turn.imag, turn.real, shift.imag], [0, 0, 1]]
    )


def _blend(strip: _Strip) -> Pixels:
    """Each place comes from the piece whose middle is nearest, with a short fade to the next."""
    by_size = sorted(strip.pieces, key=lambda piece: area(piece[1], strip.shape))
    level = inverse(by_size[len(by_size) // 2][1])
    corners = np.vstack([footprint(level @ pose, strip.shape) for _, pose in strip.pieces])
    size = np.ptp(corners, axis=0)
    zoom = min(strip.zoom, (MAX_PIXELS / size.prod()) ** 0.5)
    onto = np.diag([zoom, zoom, 1]) @ shifted(*-corners.min(axis=0)) @ level
    width, height = np.maximum(1, size * zoom).astype(int)
    first = computable(strip.pieces[0][0].array())
    panorama = np.zeros((height, width, *first.shape[2:]), first.dtype)
    best = np.zeros((height, width), np.float32)
    for picture, pose in strip.pieces:
        image = computable(picture.array())
        left, top, across, down = cv2.boundingRect(footprint(onto @ pose, strip.shape).clip(0))
        part = np.s_[top : top + down, left : left + across]
        shrink = np.diag([*np.divide(image.shape[:2], strip.shape)[::-1], 1])
        into = shrink @ inverse(onto @ pose) @ shifted(left, top)
        y, x = (np.minimum(np.arange(n) + 1, n - np.arange(n)) * 2 / n for n in image.shape[:2])
        closeness = warp(np.outer(y, x).astype(np.float32), into, best[part].shape)
        lead = (closeness - best[part]) / (closeness + best[part] + 1e-9)
        share = np.clip(0.5 + lead / _FADE, 0, 1) * (closeness > 0)
        change = warp(image, into, share.shape, edge=True).astype(np.float32) - panorama[part]
        panorama[part] = in_type(panorama[part] + (change.T * share.T).T, first.dtype)
        np.maximum(best[part], closeness, out=best[part])
    return panorama
