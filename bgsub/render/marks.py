"""Draw boxes, ids, paths and zones over pictures."""

import colorsys
from collections.abc import Iterable, Mapping

import cv2
import numpy as np

from bgsub.analysis.blobs import Box
from bgsub.frames import Mask, Picture, Pixels, Yuv

Colour = tuple[float, ...]

_FONT = cv2.FONT_HERSHEY_SIMPLEX
_BLACK, _WHITE, _YELLOW = (0, 0, 0), (255, 255, 255), (255, 220, 0)
_GOLDEN = 0.618034  # Of a turn of hue from each id to the next, so that neighbours differ most.


def label(picture: Picture, boxes: Mapping[int, Box]) -> Picture:
    """A YUV picture with a box around each thing, under its id."""
    if not boxes:
        return picture
    planes = tuple(plane.copy() for plane in picture.planes)
    from_rgb, pen = (picture.yuv or Yuv()).from_rgb, _pen(planes[0])
    for id_, box in boxes.items():
        around = box.grown(3 * pen)
        tag = _tag(planes[0], str(id_), complex(around.left, around.top))
        levels = (from_rgb @ (*_colour(id_), 1)).tolist()
        for plane, level, zoom in zip(planes, levels, (1, 0.5, 0.5), strict=True):
            _rectangle(plane, around.scaled(zoom, zoom), (level,), pen)
            _rectangle(plane, tag.scaled(zoom, zoom), (level,), cv2.FILLED)
        _write(planes[0], str(id_), tag)
    return Picture(planes, picture.yuv)


def canvas(image: Pixels, size: tuple[int, int]) -> Pixels:
    """A copy of an 8-bit image to draw on, in RGB and at a width and height."""
    image = cv2.resize(image, size)
    return image if image.ndim == 3 else cv2.cvtColor(image, cv2.COLOR_GRAY2RGB)


def draw_boxes(image: Pixels, boxes: Iterable[Box]) -> None:
    """Frame some things in an RGB image."""
    pen = 2 * _pen(image)
    for box in boxes:
        _rectangle(image, box.grown(2 * pen), _YELLOW, pen)


def draw_move(image: Pixels, id_: int, start: complex, end: complex) -> None:
    """Add a piece of a thing's path to an RGB image."""
    ends = [(round(place.real), round(place.imag)) for place in (start, end)]
    cv2.line(image, ends[0], ends[1], _colour(id_), _pen(image), cv2.LINE_AA)


def draw_id(image: Pixels, id_: int, place: complex) -> None:
    """Put a thing's id at a place in an RGB image."""
    _draw_tag(image, str(id_), place, _colour(id_))


def outline_zones(image: Pixels, zones: Mapping[str, Mask]) -> None:
    """Outline and name each zone in an RGB image of the same size."""
    for name, zone in zones.items():
        outlines, _ = cv2.findContours(zone, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
        cv2.drawContours(image, outlines, -1, _WHITE, _pen(image))
        _draw_tag(image, name, complex(*outlines[-1][0, 0]), _WHITE)


def _colour(id_: int) -> Colour:
    return tuple(255 * level for level in colorsys.hsv_to_rgb(id_ * _GOLDEN % 1, 0.65, 1))


def _pen(image: Pixels) -> int:
    """The width of lines in an image of this size."""
    return max(1, round(max(image.shape) / 900))


def _draw_tag(image: Pixels, text: str, place: complex, colour: Colour) -> None:
    tag = _tag(image, text, place)
    _rectangle(image, tag, colour, cv2.FILLED)
    _write(image, text, tag)


def _tag(image: Pixels, text: str, place: complex) -> Box:
    """The box for a text that stands on a place, moved into the image if need be."""
    pen = _pen(image)
    size, _ = cv2.getTextSize(text, _FONT, 0.45 * pen, pen)
    width, height = (side + 4 * pen for side in size)
    left = int(np.clip(place.real, 0, image.shape[1] - width))
    top = int(np.clip(place.imag - height, 0, image.shape[0] - height))
    return Box(left, top, left + width, top + height)


def _write(image: Pixels, text: str, tag: Box) -> None:
    pen = _pen(image)
    origin = tag.left + 2 * pen, tag.bottom - 3 * pen
    cv2.putText(image, text, origin, _FONT, 0.45 * pen, _BLACK, pen, cv2.LINE_AA)


def _rectangle(image: Pixels, box: Box, colour: Colour, pen: int) -> None:
    cv2.rectangle(image, (box.left, box.top), (box.right - 1, box.bottom - 1), colour, pen)
