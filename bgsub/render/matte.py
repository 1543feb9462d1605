"""Give a hard mask soft edges, by solving I = αF + (1 − α)B where the background B is known."""

from collections.abc import Callable

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Pixels

WHITE = np.float32(2**16 - 1)
BAND = 1 / 240  # Of the frame's short side: how far from the mask's edge α may be fractional.
FAINT = 0.04  # Of white: at this contrast between F and B, the mask counts as much as the pixels.
NOISE = 0.06  # α this near to 0 or 1 is taken to be exactly that.


def cut_out(
    frame: Pixels, background: Pixels, mask: Mask, levels: Callable[[Pixels], Pixels]
) -> Pixels:
    """The masked objects as 16-bit RGBA with straight alpha. `levels` makes an image 16-bit."""
    rgba = np.zeros((*mask.shape, 4), np.uint16)
    radius = max(2, round(BAND * min(mask.shape)))
    reach = cv2.dilate(mask, _square(radius))
    for outline in cv2.findContours(reach, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        left, top, width, height = cv2.boundingRect(outline)
        box = np.s_[top : top + height, left : left + width]
        image, behind = (np.atleast_3d(levels(x[box])) / WHITE for x in (frame, background))
        colour, alpha = _solve(image, behind, mask[box], radius)
        layer = np.dstack([np.broadcast_to(colour, (height, width, 3)), alpha]) * WHITE + 0.5
        # Boxes overlap, so each gives only the pixels of its own object.
        own = np.zeros((height, width), np.uint8)
        cv2.drawContours(own, [outline], 0, (1,), cv2.FILLED, offset=(-left, -top))
        own[alpha == 0] = 0
        cv2.copyTo(layer.astype(np.uint16), own, rgba[box])
    return rgba


def _solve(image: Floats, behind: Floats, mask: Mask, radius: int) -> tuple[Floats, Floats]:
    """F and α. Near the edge, F is first guessed from the object's nearby interior."""
    core = cv2.erode(mask, _square(radius)) > 0
    band = (cv2.dilate(mask, _square(radius)) > 0) & ~core
    inside = (mask > 0).astype(np.float32)
    weight = core + np.float32(1e-3) * inside  # A part too thin to have a core speaks for itself.
    window = (4 * radius + 3,) * 2
    total = cv2.blur(image * weight[..., None], window).reshape(image.shape)
    nearby = total[band] / np.maximum(cv2.blur(weight, window)[band], 1e-9)[:, None]

    seen, contrast = image[band] - behind[band], nearby - behind[band]
    prior = cv2.GaussianBlur(inside, (0, 0), radius / 2)[band]
    trust = FAINT**2 * image.shape[2]
    share = ((seen * contrast).sum(1) + trust * prior) / ((contrast**2).sum(1) + trust)
    share = ((share - NOISE) / (1 - 2 * NOISE)).clip(0, 1)

    alpha, colour = core.astype(np.float32), image.copy()
    alpha[band] = share
    # Take the old background's share out of the edge, or it shows as a fringe on the new one.
    colour[band] = (image[band] + (1 - share[:, None]) * contrast).clip(0, 1)
    return colour, alpha


def _square(radius: int) -> Mask:
    return np.ones((2 * radius + 1,) * 2, np.uint8)
