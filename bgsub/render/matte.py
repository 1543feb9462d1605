"""Give a hard mask soft edges, by solving I = αF + (1 − α)B where the background B is known."""

from typing import cast

import cv2
import numpy as np

from bgsub.frames import Mask, Pixels
from bgsub.imaging.grid import resized
from bgsub.imaging.pictures import in_type

BAND = 1 / 240  # Of the frame's short side: how far from the mask's edge α may be fractional.
FAINT = 9.0  # Levels: at this contrast between F and B, the mask counts as much as the pixels.
NOISE = 0.06  # α this near to 0 or 1 is taken to be exactly that.


def band_radius(shape: tuple[int, ...]) -> int:
    """The pixels on each side of an outline that are solved for, in a frame of this shape."""
    return max(2, round(BAND * min(shape)))


def solve(image: Pixels, background: Pixels, mask: Mask, radius: int) -> tuple[Pixels, Mask]:
    """F and an 8-bit α, from (H, W, 3) images in 8-bit levels."""
    alpha = cast("Mask", cv2.blur(mask, (2 * radius + 1,) * 2))
    band = np.flatnonzero((alpha > 0) & (alpha < 255))
    covered = alpha.take(band) / np.float32(255)
    seen, behind = (_at(x, band).astype(np.float32) for x in (image, background))
    contrast = _interior(image, mask, alpha, band, radius) - behind

    along, length = (np.einsum("ij,ij->i", x, contrast) for x in (seen - behind, contrast))
    share = (along + FAINT**2 * (2 * covered - 0.5).clip(0, 1)) / (length + FAINT**2)
    share = (share - NOISE) / (1 - 2 * NOISE)
    # α must rise towards the inside, or a face that is nearer the wall's colour than the hair's
    # becomes a hole. Outside it must fade, but not so soon that a small thing turns clear.
    share = share.clip(2 * covered - 1, 4 * covered).clip(0, 1)
    alpha.put(band, in_type(share * 255, alpha.dtype))

    # Take the old background's share out of the edge, or it shows as a fringe on the new one.
    colour = image.copy()
    colour.reshape(-1, 3)[band] = in_type(seen + (1 - share[:, None]) * contrast, image.dtype)
    return colour, alpha


def _interior(image: Pixels, mask: Mask, covered: Mask, band: Pixels, radius: int) -> Pixels:
    """A first guess of F at each pixel of the band: the mean colour of the object near it."""
    step = radius // 2  # A wide mean needs only some of the pixels.
    rows, columns = np.divmod(band, mask.shape[1])
    shape = tuple(-(-side // step) for side in mask.shape)
    image, mask, covered = (resized(x, shape, cv2.INTER_NEAREST) for x in (image, mask, covered))
    # A part too thin to have an inside speaks for itself.
    weight = (covered == 255) + mask * np.float32(4e-6) + np.float32(1e-6)
    weighted = cv2.multiply(image, cv2.merge([weight] * 3), dtype=cv2.CV_32F)
    window, near = (4 * radius // step + 3,) * 2, rows // step * shape[1] + columns // step
    total, count = (_at(cv2.blur(x, window), near) for x in (weighted, weight))
    return cast("Pixels", total / count)


def _at(image: Pixels, places: Pixels) -> Pixels:
    """A row of channels for each flat index."""
    return image.reshape(image.shape[0] * image.shape[1], -1).take(places, axis=0)
