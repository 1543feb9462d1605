"""The street from a phone in the hand, which sways, pans to the right and zooms out."""

from collections.abc import Iterator

import cv2
import numpy as np

from synthetic.cameras import seen_by, tremor
from synthetic.paint import FRAMES, HEIGHT, WIDTH, Shot
from synthetic.street import street


def _phone(index: int) -> tuple[float, float, float, float]:
    way = (1 - np.cos(np.pi * index / FRAMES)) / 2
    across, down = -0.15 + 0.27 * way + 0.02 * tremor(index, 4), 0.025 * tremor(index, 5)
    return across, down, 2 * tremor(index, 6), 1.25 - 0.15 * way


def handheld(rng: np.random.Generator) -> Iterator[Shot]:
    for index, shot in enumerate(street(rng)):
        views = (seen_by(_phone, index, np.float32(each)) for each in vars(shot).values())
        yield Shot(*(cv2.resize(v, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC) for v in views))
