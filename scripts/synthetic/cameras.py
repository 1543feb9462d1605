"""Made-up cameras that move over footage from a fixed one."""

from collections.abc import Callable

import cv2
import numpy as np
from numpy.typing import NDArray

SHOWN = 0.75  # The share of the footage's width and height that such a camera sees.

# Each gives, for a frame, the shift in widths of the footage, the roll in degrees and the zoom.
Camera = Callable[[int], tuple[float, float, float, float]]


def _to_and_fro(index: int, period: float) -> float:
    """From -1 to 1 and back, at an even pace."""
    return 1 - abs(4 * (index / period % 1) - 2)


def tremor(index: int, seed: int) -> float:
    """A hand's sway, from about -1 to 1: mostly slow, with some of it several times a second."""
    rng = np.random.default_rng(seed)
    periods = np.array([140, 61, 29, 13, 6])
    waves = np.sin(2 * np.pi * (index / (periods * rng.uniform(0.8, 1.2, 5)) + rng.random(5)))
    return float(waves @ [0.45, 0.3, 0.15, 0.07, 0.03])


CAMERAS: dict[str, Camera] = {
    "unmoved": lambda i: (0, 0, 0, 1),
    "slow pan": lambda i: (0.12 * _to_and_fro(i, 400), 0, 0, 1),
    "fast pan": lambda i: (0.12 * _to_and_fro(i, 40), 0.03 * _to_and_fro(i, 170), 0, 1),
    "zoom": lambda i: (0, 0, 0, SHOWN * 2 ** ((1 + _to_and_fro(i, 200)) / 2)),
    "hand": lambda i: (0.07 * tremor(i, 1), 0.05 * tremor(i, 2), 3 * tremor(i, 3), 1),
}


def seen_by(camera: Camera, index: int, image: NDArray, how: int = cv2.INTER_CUBIC) -> NDArray:
    """What a camera sees of the image with this index."""
    height, width = image.shape[:2]
    size = 2 * round(SHOWN * width / 2), 2 * round(SHOWN * height / 2)
    across, down, roll, zoom = camera(index)
    centre = np.array([width / 2 + across * width, height / 2 + down * width])
    matrix = cv2.getRotationMatrix2D(tuple(centre), roll, zoom)
    matrix[:, 2] += np.divide(size, 2) - centre
    return cv2.warpAffine(image, matrix, size, flags=how, borderMode=cv2.BORDER_REFLECT)
