"""The ways to look at a separation, each a picture that an encoder takes."""

from functools import lru_cache

import cv2
import numpy as np

from bgsub.frames import Picture, Pixels, Separation, Yuv
from bgsub.imaging import yuv
from bgsub.imaging.grid import resized
from bgsub.imaging.morphology import grown
from bgsub.imaging.pictures import resize
from bgsub.render import matte, panels
from bgsub.render.backdrop import Backdrop, blurred
from bgsub.render.display import SLIGHT, Display
from bgsub.render.erase import Eraser
from bgsub.render.layers import Layer, even, interleaved, window_around

BLACK = (0, 0, 0)
SLATE = (112, 122, 136)  # Dark coats and white mice both show against it.
OUTLINE = (255, 48, 48)


class Renderer:
    """Draws the separations of one clip. A picture that several outputs show is converted once."""

    def __init__(self, display: Display) -> None:
        self._display = display
        self._show = lru_cache(maxsize=2)(display.show)
        self._scaled = lru_cache(maxsize=1)(lambda p, *size: resize(yuv.pad_to_even(p), *size))
        self._drawn: Separation | None = None

    def frame(self, separation: Separation) -> Picture:
        """The input."""
        return self._show(separation.frame_picture)

    def background(self, separation: Separation) -> Picture:
        """The scene without what moves. It is drawn again only when that would show."""
        if not separation.has_background_of(self._drawn, SLIGHT):
            self._drawn = separation
        return self._show((self._drawn or separation).background_picture)

    @staticmethod
    def mask(separation: Separation) -> Picture:
        """White on black. 0 and 255 lie beyond video's range, so players clip the ringing away."""
        return yuv.from_luma(separation.mask, Yuv())

    def foreground(self, separation: Separation) -> Picture:
        """What moves, on black."""
        return yuv.cut_out(self.frame(separation), separation.mask, BLACK)

    def overlay(self, separation: Separation) -> Picture:
        """The input, with a line around what moves."""
        side = 2 * max(2, min(separation.mask.shape) // 360) + 1
        line = grown(separation.mask, side) ^ separation.mask
        return yuv.paint(self.frame(separation), line, OUTLINE)

    def side_by_side(self, separation: Separation) -> Picture:
        """Input, background and foreground, under their names."""
        size = panels.panel_size(separation.mask.shape, columns=3)
        frame = resize(yuv.pad_to_even(self.frame(separation)), *size)
        mask = resized(even(separation.mask), size[::-1], cv2.INTER_NEAREST)
        return panels.compose(
            {
                "Input": frame,
                "Background": self._scaled(self.background(separation), *size),
                "Foreground": yuv.cut_out(frame, mask, SLATE),
            }
        )

    def subjects(self, separation: Separation) -> Layer:
        """What moves, with soft edges."""
        return _subjects(separation, self._display)

    def cutout(self, separation: Separation) -> Layer:
        """As `subjects`, for an editor who has the source beside it."""
        display = self._display
        if separation.frame_picture.planes[0].dtype == np.uint16 and display.white >= 2**12:
            display = Display(0, 2**16 - 1)  # A dark shot must stay as dark as its source.
        return _subjects(separation, display)

    def erased(self, eraser: Eraser, separation: Separation) -> Picture:
        """The input without what moves."""
        frame, background = self.frame(separation), self.background(separation)
        return eraser.erase(yuv.pad_to_even(frame), yuv.pad_to_even(background), separation.mask)

    def replaced(self, backdrop: Backdrop | None, separation: Separation) -> Picture:
        """What moves, over a backdrop, or else over its own scene out of focus."""
        frame = yuv.pad_to_even(self.frame(separation))
        if backdrop is None:
            behind = blurred(frame, self.background(separation), separation.mask)
        else:
            behind = backdrop.picture(separation.time, frame)
        return self.subjects(separation).over(behind)


def _subjects(separation: Separation, display: Display) -> Layer:
    mask, form = even(separation.mask), separation.frame_picture.yuv or Yuv("bt709")
    radius = matte.band_radius(mask.shape)
    window = window_around(mask, 2 * radius)

    def colours(picture: Picture) -> Pixels:
        picture = yuv.pad_to_even(picture)
        if picture.yuv:
            return interleaved(picture, window)
        image = display.levels(picture.planes[0][window], np.uint16) / np.float32(257)
        return cv2.transform(image if image.ndim == 3 else cv2.merge([image] * 3), form.from_rgb)

    colour, alpha = colours(separation.frame_picture), mask[window]
    if alpha.any():
        colour, alpha = matte.solve(colour, colours(separation.background_picture), alpha, radius)
    return Layer(mask.shape, window, colour, alpha, form)
