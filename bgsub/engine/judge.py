"""The threshold and clean-up of `rpca`, for backgrounds that come from any other method."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import cv2
import numpy as np

from bgsub.engine.fit import MARGIN, MAX_CELLS, measure_variance
from bgsub.engine.scout import SAMPLES
from bgsub.engine.settings import Settings
from bgsub.frames import Floats, Mask, Picture, Pixels
from bgsub.vision.grid import Grid, computable
from bgsub.vision.masks import Noise, drop_small, segment, square
from bgsub.vision.pixels import peak_errors, pixel_mask, speck_contrast
from bgsub.vision.plate import first_variance
from bgsub.vision.shadows import darkest_shadow, shadow_evidence


@dataclass(frozen=True, eq=False)
class Judge:
    """The noise of one method's residual on one gray clip."""

    grid: Grid
    noise: Noise
    specks: Floats

    @classmethod
    def measure(
        cls, frames: Sequence[Pixels] | Pixels, backgrounds: Sequence[Pixels] | Pixels
    ) -> Self:
        """Measure the noise on some of the (H, W) frames, against backgrounds in the same units."""
        chosen = np.linspace(0, len(frames) - 1, min(len(frames), SAMPLES)).astype(int)
        planes = [(computable(frames[i]), _floats(backgrounds[i])) for i in chosen]
        grid = Grid.suited_to([Picture((frame,)) for frame, _ in planes], MAX_CELLS)
        images, models = (
            np.array([grid.shrink(Picture((plane,))) for plane in side])
            for side in zip(*planes, strict=True)
        )
        noise = Noise(first_variance(images - models))
        for _ in range(2):
            masks = [segment(*pair, noise, 1) for pair in zip(images, models, strict=True)]
            clear = [~cv2.dilate(mask, square(MARGIN)) for mask in masks]
            noise = Noise(measure_variance(images, models, clear))
        evidence = np.sum(list(map(shadow_evidence, images, models, masks)), axis=0)
        peaks = [
            peak_errors(grid, *pair, model[0], model[0]) * (cells > 0)
            for pair, model, cells in zip(planes, models, clear, strict=True)
        ]
        specks = speck_contrast(peaks, models[len(models) // 2, 0])
        return cls(grid, Noise(noise.variance, darkest_shadow(evidence)), specks)

    def mask(self, frame: Pixels, background: Pixels, settings: Settings) -> Mask:
        """The foreground of an (H, W) frame. Threads may share a judge."""
        plane, plate = computable(frame), _floats(background)
        image, model = (self.grid.shrink(Picture((each,))) for each in (plane, plate))
        cells = segment(image, model, self.noise, settings.sensitivity)
        lumas = image[0], model[0], model[0]
        mask = pixel_mask(self.grid, cells, plane, plate, lumas, self.specks / settings.sensitivity)
        return drop_small(mask, settings.min_area)


def _floats(plane: Pixels) -> Floats:
    return np.ascontiguousarray(plane, np.float32)
