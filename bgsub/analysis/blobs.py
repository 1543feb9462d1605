"""Measure the connected parts of a mask."""

from typing import NamedTuple

import cv2

from bgsub.frames import Mask


class Blob(NamedTuple):
    """Centroid, area and bounding box. The centre of the top left pixel is at x = y = 0."""

    x: float
    y: float
    area: int
    left: int
    top: int
    width: int
    height: int


def find_blobs(mask: Mask, size: tuple[int, int] | None = None) -> list[Blob]:
    """The 8-connected blobs, largest first, measured in a frame of `size` (width, height)."""
    x0, y0, box_width, box_height = cv2.boundingRect(mask)
    if box_width == 0:
        return []
    zoom_x, zoom_y = (size[0] / mask.shape[1], size[1] / mask.shape[0]) if size else (1, 1)
    box = mask[y0 : y0 + box_height, x0 : x0 + box_width]
    _, _, stats, centroids = cv2.connectedComponentsWithStats(box)
    blobs = []
    for (left, top, width, height, area), (x, y) in zip(
        stats[1:].tolist(), centroids[1:].tolist(), strict=True
    ):
        west, east = round((x0 + left) * zoom_x), round((x0 + left + width) * zoom_x)
        north, south = round((y0 + top) * zoom_y), round((y0 + top + height) * zoom_y)
        centre = (x0 + x + 0.5) * zoom_x - 0.5, (y0 + y + 0.5) * zoom_y - 0.5
        area = max(1, round(area * zoom_x * zoom_y))
        blobs.append(Blob(*centre, area, west, north, east - west, south - north))
    return sorted(blobs, key=lambda blob: -blob.area)
