"""The threshold and clean-up of `rpca`, for backgrounds that come from any other method."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bgsub.engine.fit import MAX_CELLS
from bgsub.engine.settings import Settings
from bgsub.engine.shots import SAMPLES
from bgsub.frames import Floats, Mask, Picture, Pixels
from bgsub.imaging.grid import Grid, computable, grown
from bgsub.masking.cleanup import drop_small, segment
from bgsub.masking.noise import Noise, first_noise, measure_variance
from bgsub.masking.pixels import pixel_mask, speck_contrast
from bgsub.masking.shadows import darkest_shadow, shadow_evidence
from bgsub.methods.rpca.plate import under_one_light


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
        noise = first_noise(under_one_light(images, models[len(models) // 2])[0])
        for _ in range(2):
            masks = [segment(*pair, noise, 1) for pair in zip(images, models, strict=True)]
            clear = [~grown(mask, 5) for mask in masks]
            noise = Noise(measure_variance(images, models, clear), noise.clutter)
        evidence = np.sum(list(map(shadow_evidence, images, models, masks)), axis=0)
        noise = replace(noise, shadow=darkest_shadow(evidence))
        return cls(grid, noise, speck_contrast(grid, noise))

    def mask(self, frame: Pixels, background: Pixels, settings: Settings) -> Mask:
        """The foreground of an (H, W) frame. Threads may share a judge."""
        plane, plate = computable(frame), _floats(background)
        image, model = (self.grid.shrink(Picture((each,))) for each in (plane, plate))
        cells = segment(image, model, self.noise, settings.sensitivity)
        lumas = image[0], model[0], model[0]
        mask = pixel_mask(
            self.grid, cells, plane, plate, lumas, self.specks / np.float32(settings.sensitivity)
        )
        return drop_small(mask, settings.min_area)


def _floats(plane: Pixels) -> Floats:
    return np.ascontiguousarray(plane, np.float32)
