"""A first measure of noise, by quantiles, which need no masks."""

from collections.abc import Sequence
from typing import cast

import numpy as np

from bgsub.frames import Floats, Pixels
from bgsub.imaging.grid import resized
from bgsub.imaging.pictures import median, order_statistic
from bgsub.imaging.sampling import spread
from bgsub.masking.meter import block_means, blurred, tile_squares, two_planes
from bgsub.masking.noise import Noise, widespread
from bgsub.masking.parameters import MaskParameters

Images = Sequence[Floats] | Floats


def first_noise(images: Images, backgrounds: Images, parameters: MaskParameters) -> Noise:
    """Noise from the changes between residuals, in order of time, that lie well apart.

    Objects at rest make no change and passing ones make few, so a low quantile misses both.
    """
    pairs = spread(list(zip(images, backgrounds, strict=True)), 32)
    luma, count = pairs[len(pairs) // 2][1][0], len(pairs)

    def quartile(values: Floats) -> Pixels:
        """Slow waves show only in changes over a long time, but a busy place is calm briefly."""
        apart, successive = (
            np.abs(values[lag:] - values[: count - lag])
            for lag in np.array([max(1, count // 5), 1]) % count
        )
        slow, brisk = (order_statistic(each, len(each) // 4) for each in (apart, successive))
        return cast("Pixels", np.minimum(slow, 3 * brisk))

    # The lower quartile of |a − b| is 0.45 σ for Gaussian noise, and the median of |a| is 0.67 σ.
    cells = np.array([a[:, ::2, ::4] - b[:, ::2, ::4] for a, b in pairs])
    changing = blurred(quartile(cells)) / 0.45
    # A slow object changes its cells all the while, but is gone for some quarter of the clip.
    quarters = np.array_split(np.abs(cells), np.clip(count // 4, 1, 4))
    lasting = np.min([blurred(median(each)) for each in quarters], axis=0) / 0.67
    around = np.stack([widespread(each[::6, ::3], each.shape) for each in changing])
    fine = two_planes(np.minimum(changing, np.maximum(around, lasting)) ** 2)

    blocks = np.array([block_means(a - b) for a, b in pairs])
    deviation = np.minimum(
        quartile(blocks) / 0.45, order_statistic(np.abs(blocks), count // 4) / 0.32
    )
    # Halved, since a crowd raises even these, and later rounds can only raise it further.
    broad = tile_squares(deviation / 2, luma.shape)
    return Noise.of(np.stack([resized(each, luma.shape) for each in fine]), broad, luma, parameters)
