"""Separate footage that can be read more than once."""

from collections.abc import Generator

import numpy as np

from bgsub.engine.observer import Observer
from bgsub.engine.settings import Settings
from bgsub.frames import Picture, Separation, Source


def separate_source(
    source: Source, settings: Settings, observer: Observer, *, reference: Source | None = None
) -> Generator[Separation, None, None]:
    """Yield every frame's separation, in order. `reference` shows the empty scene."""
    step = max(1, (source.info.expected_frames or 0) // 16)
    samples = [frame.picture for frame in (reference or source).frames(step)]
    planes = zip(*(sample.planes for sample in samples), strict=True)
    plate = Picture(tuple(np.median(p, axis=0).astype(p[0].dtype) for p in planes), samples[0].yuv)
    threshold = 0.12 * float(plate.planes[0].max()) / settings.sensitivity
    for frame in source.frames():
        change = np.abs(np.subtract(frame.picture.planes[0], plate.planes[0], dtype=np.float32))
        mask = ((change if change.ndim == 2 else change[..., 1]) > threshold) * np.uint8(255)
        yield Separation(frame.index, frame.time, mask, frame.picture, lambda: plate)
