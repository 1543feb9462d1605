"""A first picture of the empty scene, made of the samples' tiles.

Each tile comes from the sample that most others agree with and that joins the tiles around it
without a seam: a Markov random field, solved by belief propagation. So the still part of someone
who lingers cannot stay without the parts that move, as it does in a median.
"""

import cv2
import numpy as np

from bgsub.frames import Floats
from bgsub.imaging.morphology import grown, square
from bgsub.jit import kernel
from bgsub.masking.light import TILE, tile_shape

# What a seam costs, beside the logarithm of a tile's support. More keeps the mosaic in fewer
# pieces, and so keeps more of what is in them.
SEAM = 2.0
# Samples that are closer than this share of the clip support each other less, since a slow object
# also agrees with itself for a while.
APART = 0.15


def mosaic(images: Floats, typical: Floats, tolerance: Floats) -> Floats:
    """The plate in equally lit images, in order of time, which agree within `tolerance`.

    `typical` is their median, which has less noise and no specks, and stays where it is as good.
    """
    count, height, width = len(images), *images.shape[2:]
    agreement = _agreement(
        (images[..., ::2, ::2] - images[0, :, ::2, ::2]) / tolerance[:, ::2, ::2]
    )
    places = np.arange(count, dtype=np.float32)
    apart = np.minimum(np.abs(places[:, None] - places) / (APART * count), 1)
    cost = -np.log(np.einsum("yxij,ij->yxi", agreement, apart) + np.float32(0.1))
    messages = np.zeros((4, *cost.shape), np.float32)
    for side in 2 * [0, 1, 2, 3]:
        _pass_messages(cost, agreement, side, messages)
    chosen = (cost + messages.sum(axis=0)).argmin(axis=2).repeat(TILE, 0).repeat(TILE, 1)
    plate: Floats = np.take_along_axis(images, chosen[None, None, :height, :width], 0)[0]
    differs = np.count_nonzero(np.abs(plate - typical) > tolerance, axis=0).astype(np.uint8)
    return np.where(grown(cv2.erode(differs, square(5)), 5 + 2 * TILE), plate, typical)


def _agreement(halved: Floats) -> Floats:
    """From 0 to 1, how well each two images agree in each tile: (rows, columns, n, n)."""
    count, side = len(halved), TILE // 2
    rows, columns = tile_shape((2 * halved.shape[2], 2 * halved.shape[3]))
    margins = (0, rows * side - halved.shape[2]), (0, columns * side - halved.shape[3])
    tiles = np.pad(halved, ((0, 0), (0, 0), *margins)).reshape(count, 3, rows, side, columns, side)
    tiles = tiles.transpose(2, 4, 0, 1, 3, 5).reshape(rows, columns, count, -1)
    products: Floats = tiles @ tiles.swapaxes(2, 3)
    _to_agreement(products.reshape(-1, count, count), np.float32(4 / side**2))
    return products


@kernel
def _to_agreement(products: Floats, scale: np.float32) -> None:
    """Turn Gram matrices into agreement, which is a half at half the tolerance (RMS)."""
    for gram in products:
        norms = np.array([gram[i, i] for i in range(len(gram))])
        for i in range(len(gram)):
            for j in range(len(gram)):
                square = scale * abs(norms[i] + norms[j] - gram[i, j] - gram[i, j])
                gram[i, j] = np.float32(1) / (np.float32(1) + square * np.sqrt(square))


@kernel
def _pass_messages(cost: Floats, agreement: Floats, side: int, messages: Floats) -> None:
    """Sweep right, left, down or up: tell each tile's neighbour what its choices would cost."""
    rows, columns, count = cost.shape
    down, across = ((0, 1), (0, -1), (1, 0), (-1, 0))[side]
    belief = np.empty(count, np.float32)
    for step in range(rows * columns):
        y, x = divmod(rows * columns - 1 - step if side % 2 else step, columns)
        if not (0 <= y + down < rows and 0 <= x + across < columns):
            continue
        for i in range(count):
            belief[i] = cost[y, x, i]
            for other in range(4):  # Damped, since the grid's loops echo every message.
                belief[i] += np.float32(0.7) * messages[other, y, x, i] * (other != side ^ 1)
        least, out = belief[0], messages[side, y + down, x + across]
        for value in belief:
            least = min(least, value)
        out[:] = SEAM
        for i in range(count):
            # Two images leave no seam if they agree in either tile.
            ours, theirs = agreement[y, x, i], agreement[y + down, x + across, i]
            dearest = belief[i] - least + np.float32(SEAM)
            for j in range(count):
                out[j] = min(out[j], dearest - np.float32(SEAM) * max(ours[j], theirs[j]))
