"""The ways to look at a separation, each a picture that an encoder takes."""

from functools import lru_cache, partial

import cv2
import numpy as np

from bgsub.frames import Picture, Separation, Yuv
from bgsub.imaging import yuv
from bgsub.imaging.pictures import resize
from bgsub.render import matte, panels
from bgsub.render.display import Display

BLACK = (0, 0, 0)
BACKDROP = (112, 122, 136)  # Dark coats and white mice both show against it.
OUTLINE = (255, 48, 48)


class Renderer:
    """Draws the separations of one clip. A picture that several outputs show is converted once."""

    def __init__(self, display: Display) -> None:
        self._display = display
        self._show = lru_cache(maxsize=2)(display.show)

    def frame(self, separation: Separation) -> Picture:
        """The input."""
        return self._show(separation.frame_picture)

    def background(self, separation: Separation) -> Picture:
        """The scene without what moves."""
        return self._show(separation.background_picture)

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
        grown = cv2.dilate(separation.mask, cv2.getStructuringElement(cv2.MORPH_RECT, (side, side)))
        return yuv.paint(self.frame(separation), np.bitwise_xor(grown, separation.mask), OUTLINE)

    def side_by_side(self, separation: Separation) -> Picture:
        """Input, background and foreground, under their names."""
        size = panels.panel_size(separation.mask.shape, columns=3)
        frame = resize(yuv.pad_to_even(self.frame(separation)), *size)
        (padded,) = yuv.pad_to_even(Picture((separation.mask,))).planes
        mask = np.asarray(cv2.resize(padded, size, interpolation=cv2.INTER_NEAREST), np.uint8)
        return panels.compose(
            {
                "Input": frame,
                "Background": self.background(separation),
                "Foreground": yuv.cut_out(frame, mask, BACKDROP),
            }
        )

    def cutout(self, separation: Separation) -> Picture:
        """What moves, as 16-bit RGBA with soft edges."""
        display = self._display
        if separation.frame.dtype == np.uint16 and display.white >= 2**12:
            display = Display(0, 2**16 - 1)  # A dark shot must stay as dark as its source.
        levels = partial(display.levels, dtype=np.uint16)
        images = separation.frame, separation.background
        return Picture((matte.cut_out(*images, separation.mask, levels),))
