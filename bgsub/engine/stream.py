"""Separate pictures as they come, from past ones alone."""

import numpy as np

from bgsub.engine.memory import Memory
from bgsub.engine.scene import Explanation
from bgsub.frames import Frame, Picture, Separation
from bgsub.imaging.registration import STILL

# Seconds over which the background is averaged. Shorter follows a changing scene sooner, and
# lets more of a faint object in.
MEMORY = 2.0


class Stream:
    """Separates pictures as they come. A stopped object stays in front for `hold` seconds."""

    def __init__(self, *, hold: float = 60.0, sensitivity: float = 1.0) -> None:
        self.hold, self.sensitivity = hold, sensitivity
        self.memory: Memory | None = None
        self._time = 0.0

    def restart(self) -> None:
        """Forget the scene: the next picture becomes the background."""
        self.memory = None

    def separate(self, frame: Frame) -> Separation:
        """Split a frame of a camera, whose pictures all have one size and form."""
        elapsed, self._time = frame.time - self._time, frame.time
        found = self.advance(frame.picture, min(max(elapsed, 1e-3), 1))
        assert self.memory is not None
        dtype = frame.picture.planes[0].dtype
        # Rendered now, because the next frame changes the plate.
        background = self.memory.scene.detail.render(found.background, found.pose, dtype)
        return Separation(frame.index, frame.time, found.mask, frame.picture, lambda: background)

    def advance(self, picture: Picture, seconds: float, rate: float | None = None) -> Explanation:
        """Explain a picture that came `seconds` after the last, then learn from it.

        `rate` is its weight in the background, from 0 up; None suits that to `MEMORY`.
        """
        memory = self.memory
        if memory is None or (memory.astray >= 1 and rate != 0):
            self.memory = Memory.of(picture)
            image = self.memory.scene.subspace.mean.copy()
            cells, mask = np.zeros(image.shape[1:], np.uint8), np.zeros(picture.shape, np.uint8)
            return Explanation(np.zeros(0, np.float32), image, image, STILL, cells, mask)
        memory.settle_units(picture)
        scene = memory.scene
        image = scene.detail.grid.shrink(picture)
        pose = scene.view.locate(image[0])
        found = scene.explain(picture, image, pose or STILL, self.sensitivity)
        if rate != 0:
            memory.watch(pose, found.cells, seconds)
            # OpenCV's mixture takes an object in when it has a tenth of the weight.
            hold = self.hold if rate is None else min(self.hold, seconds * (1 + 0.1 / rate))
            memory.learn(picture, found, seconds, rate or seconds / MEMORY, hold)
        return found
