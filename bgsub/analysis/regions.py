"""The parts of the frame to watch."""

from collections.abc import Sequence

import cv2
import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Mask, Pixels

_WATCHED = (64, 255, 64)
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_shape(numbers: Sequence[float], size: tuple[int, int]) -> Mask:
    """The mask of a circle `x, y, r`, of `x, y, w, h` or of `x1, y1, x2, y2, ...` at `size`."""
    width, height = size
    if len(numbers) == 3:
        return _draw_circle(numbers, size)
    if len(numbers) == 4:
        x, y, w, h = numbers
        corners = np.array([[x, y], [x + w, y + h]])
    else:
        corners = np.reshape(numbers, (-1, 2))
    if (corners < 0).any() or (corners > size).any():
        shape = ",".join(f"{number:g}" for number in numbers)
        raise InputError(f"the region {shape} reaches outside the {width}×{height} frame")
    mask = np.zeros((height, width), np.uint8)
    points = corners.round().astype(np.int32)
    if len(numbers) == 4:
        mask[points[0, 1] : points[1, 1], points[0, 0] : points[1, 0]] = 255
    else:
        cv2.fillPoly(mask, [points], (255,))
    return mask


def _draw_circle(numbers: Sequence[float], size: tuple[int, int]) -> Mask:
    """Its rim may reach outside the frame, as an arena's often does."""
    (x, y, radius), (width, height) = numbers, size
    if not (0 <= x < width and 0 <= y < height):
        raise InputError(f"the circle's centre {x:g},{y:g} is outside the {width}×{height} frame")
    rows, columns = np.ogrid[:height, :width]
    return np.where(np.hypot(columns - x, rows - y) <= radius, np.uint8(255), np.uint8(0))


def combine(regions: Sequence[Mask], excluded: Sequence[Mask], size: tuple[int, int]) -> Mask:
    """What lies in some region (anywhere, if there is none) and in no exclusion, at `size`."""
    watched = np.any(regions, axis=0) if regions else np.ones(excluded[0].shape, bool)
    if excluded:
        watched = watched & ~np.any(excluded, axis=0)
    scaled = cv2.resize(watched * np.uint8(255), size, interpolation=cv2.INTER_AREA)
    if scaled.max() < 128:
        raise InputError("the regions leave no part of the frame to watch")
    return np.where(scaled >= 128, np.uint8(255), np.uint8(0))


def draw_preview(picture: Pixels, watched: Mask | None) -> None:
    """Draw a grid of coordinates over an 8-bit RGB image, and dim what isn't watched."""
    size = picture.shape[1], picture.shape[0]
    font_size = max(0.35, max(size) / 2400)
    if watched is not None:
        inside = cv2.resize(watched, size, interpolation=cv2.INTER_NEAREST_EXACT)
        picture[inside == 0] //= 2
        outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(picture, outlines, -1, _WATCHED, max(1, round(3 * font_size)))
    step = next((s for s in (50, 100, 200, 500) if max(size) <= 16 * s), 1000)
    for lines in (picture[step::step], picture[:, step::step]):
        lines[:] = lines // 2 + 100
    marks = [(x, (x + 3, round(34 * font_size))) for x in range(step, size[0], step)]
    marks += [(y, (3, y - 4)) for y in range(step, size[1], step)]
    for number, (x, y) in marks:
        for colour, shift in ((0, 0, 0), 1), ((255, 255, 255), 0):
            origin = x + shift, y + shift
            cv2.putText(picture, str(number), origin, _FONT, font_size, colour, 1, cv2.LINE_AA)
