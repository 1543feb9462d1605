"""Take what moves and its shadows out of a clip, and leave every other pixel as it is."""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Mask, Picture, Pixels
from bgsub.imaging.grid import resized
from bgsub.imaging.morphology import grown, labelled
from bgsub.render.layers import even, halved, miniature, mix, reduced, small_size, window_around

SIDE = 160  # Shadows are sought in cells, of which a square picture has this many each way.
# A trace differs from the background by this many levels, and by this many times the ripple
# around it. Lower values take fainter shadows away, and more of the real scene with them.
FAINTEST, ABOVE_RIPPLE = 2.0, 2.0
# What is darker by this share, and by this many times the ripple, at this many cells from the
# picture's edge is the shadow of something out of view. A shaking camera blurs the cells outside.
DEEP, FAR_ABOVE_RIPPLE, RIM = 0.25, 4.0, 4
GAP = 5  # Cells that may lie between a thing and its shadow.
FEATHER = 5  # Cells over which a patch fades out. More hides a seam better, and replaces more.
SURROUNDINGS = 41  # Cells across the area whose light a patch takes on.
LOOP = 16  # Frames of texture that a patch replays. Fewer repeat visibly, and each takes memory.
STALE = 12  # Levels by which a cell's background may change before its texture no longer fits.
ZERO = 128  # A difference is kept in 8 bits, with this added.


class Eraser:
    """Patches the frames of one clip, in order. Nothing outside `watched` is taken for a trace.

    A background has neither ripples nor grain, so a patch of it alone would show. Each patch also
    gets the texture, frame less background, that its place had when it was last in view.
    """

    def __init__(self, shape: tuple[int, int], watched: Mask | None = None) -> None:
        self._size = small_size(shape, SIDE)
        self._watched = True if watched is None else reduced(watched, self._size) > 0
        self._textures = np.full((LOOP, *(side + side % 2 for side in shape)), ZERO, np.uint8)
        self._textured = np.zeros((LOOP, *self._size[::-1]), np.uint8)  # Each one's background.
        self._masked: Pixels = np.zeros(self._size[::-1], bool)
        self._count = 0

    def erase(self, frame: Picture, background: Picture, mask: Mask) -> Picture:
        """The next frame without what is masked, and its traces. The pictures are even YUV."""
        behind = miniature(background, self._size)
        change = cv2.subtract(miniature(frame, self._size), behind, dtype=cv2.CV_32F)
        masked = reduced(grown(even(mask), 3), self._size) > 0
        changed, deep = _changed(change, behind[..., 0], masked)
        # The last mask stands in where this one has lost a thing for a moment.
        near, self._masked = grown((masked | self._masked).view(np.uint8), 2 * GAP + 1) > 0, masked
        cells = masked | _traces(changed, deep, near) & self._watched
        patch = grown(cells * np.uint8(255), FEATHER + 2)
        lights = _light(change, (patch == 0) & ~changed)
        fills = [
            _add(plane, resized(light, plane.shape))
            for plane, light in zip(background.planes, lights, strict=True)
        ]
        texture = self._texture(frame.planes[0], fills[0], behind[..., 0], grown(patch, FEATHER))
        if not cells.any():
            return frame

        alpha = resized(cv2.blur(patch, (FEATHER, FEATHER)), frame.shape)
        window = window_around(alpha)
        luma, *chroma = (plane.copy() for plane in frame.planes)
        luma[window] = mix(luma[window], _add(fills[0][window], texture[window]), alpha[window])
        half = halved(window)
        for plane, fill in zip(chroma, fills[1:], strict=True):
            plane[half] = mix(plane[half], fill[half], resized(alpha[window], fill[half].shape))
        return Picture((luma, *chroma), frame.yuv)

    def _texture(self, luma: Pixels, fill: Pixels, behind: Pixels, hidden: Mask) -> Pixels:
        """The loop's next texture, renewed from this frame except in the `hidden` cells."""
        place, self._count = self._count % LOOP, self._count + 1
        texture, textured = self._textures[place], self._textured[place]
        fresh = cv2.addWeighted(luma, 1, fill, -1, ZERO)
        cv2.copyTo(fresh, resized(~hidden, luma.shape, cv2.INTER_NEAREST), texture)
        np.copyto(textured, behind, where=hidden == 0)
        stale = (cv2.absdiff(textured, behind) > STALE).view(np.uint8)
        if stale.any():
            flat = np.full_like(texture, ZERO)
            cv2.copyTo(flat, resized(stale, luma.shape, cv2.INTER_NEAREST), texture)
        return cast("Pixels", texture)


def _changed(change: Pixels, behind: Pixels, masked: Pixels) -> tuple[Pixels, Pixels]:
    """The cells that stand out from the ripple around them, and those that are in deep shadow."""
    luma = change[..., 0] * ~masked
    # The median passes over the edge of a shadow, and not over water or leaves.
    rough = cv2.convertScaleAbs(luma - cv2.blur(luma, (7, 7)), alpha=8)
    ripple = cv2.medianBlur(rough, 25) / np.float32(8)
    mean = cv2.blur(change, (3, 3))
    if (rest := mean[::4, ::4][~masked[::4, ::4]]).size:
        mean -= np.median(rest, axis=0)
    distance = np.sqrt(cv2.transform(mean * mean, np.ones((1, 3))))
    changed = distance > FAINTEST + ABOVE_RIPPLE * ripple
    return changed, changed & (-mean[..., 0] > DEEP * behind + FAR_ABOVE_RIPPLE * ripple)


def _traces(changed: Pixels, deep: Pixels, near: Pixels) -> Pixels:
    """Shadows and missed parts: changes that reach `near` a mask, or come in from the edge."""
    rim = np.zeros_like(deep)
    rim[RIM:-RIM, RIM:-RIM] = True
    rim[RIM + 1 : -RIM - 1, RIM + 1 : -RIM - 1] = False
    count, labels = labelled(changed.view(np.uint8))
    touched = np.zeros(count, bool)
    touched[labels[changed & near | deep & rim]] = True
    return touched[labels]


def _light(change: Pixels, clear: Pixels) -> list[Pixels]:
    """How the frame differs from the background in the `clear` cells around each, by plane."""
    weight = clear.astype(np.float32)
    planes = [plane * weight for plane in cv2.split(change)]
    # Deep inside a large patch, the mean of the whole picture takes over.
    total, *sums = (
        cv2.blur(plane, (SURROUNDINGS, SURROUNDINGS)) + 0.05 * plane.mean()
        for plane in (weight + 1e-6, *planes)
    )
    return [cv2.convertScaleAbs(each / total, beta=ZERO) for each in sums]


def _add(plane: Pixels, difference: Pixels) -> Pixels:
    return cv2.addWeighted(plane, 1, difference, 1, -ZERO)
