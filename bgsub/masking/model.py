"""The one way from a frame and its background to a mask, for every method and every job."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import cv2
import numpy as np

from bgsub.frames import Floats, Mask
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.sampling import spread
from bgsub.masking import cleanup
from bgsub.masking.first_noise import Images, first_noise
from bgsub.masking.light import light_bounds, relit
from bgsub.masking.meter import NoiseMeter
from bgsub.masking.noise import Noise
from bgsub.masking.parameters import MaskParameters
from bgsub.masking.pixels import pixel_mask
from bgsub.masking.score import score_cells
from bgsub.threads import map_all


class Cells(NamedTuple):
    """A frame's mask on the grid, the changed cells that it was chosen from, and patch scores."""

    mask: Mask
    changed: Mask
    patches: Mask


@dataclass(frozen=True, eq=False)
class MaskModel:
    """Masks what the `noise` of a method's backgrounds does not explain. Threads may share one."""

    parameters: MaskParameters
    noise: Noise

    @classmethod
    def fit(
        cls,
        images: Images,
        backgrounds: Images,
        neighbours: Sequence[Estimate],
        parameters: MaskParameters,
    ) -> Self:
        """Measure the noise of aligned images in order of time, and of two successive frames."""
        first, samples = (
            first_noise(images, backgrounds, parameters),
            list(zip(images, backgrounds, strict=True)),
        )
        before, after = (each.residual for each in (neighbours[0], neighbours[-1]))
        model, blank = cls(parameters, first), NoiseMeter.empty(before.shape)
        blank.add_neighbours(before, after, first)

        def measure(some: Sequence[tuple[Floats, Floats]]) -> NoiseMeter:
            meter = NoiseMeter.empty(before.shape)
            for pair in some:
                meter.add(*pair, *model.cells(*pair), first)
            return meter

        # A rough round is enough to tell which cells the exact one may measure.
        for some in spread(samples, 16), samples:
            meter = sum(map_all(measure, (some[i::4] for i in range(4))), blank)
            model = cls(parameters, meter.noise(backgrounds[len(images) // 2][0], parameters))
        return model

    def mask(self, estimate: Estimate) -> tuple[Mask, Cells]:
        """A frame's foreground, in pixels and in cells."""
        noise = self.noise.widened(estimate.uncertainty).moved(estimate.pose, estimate.background)
        background = estimate.pose.image_to_frame(estimate.background)
        cells = MaskModel(self.parameters, noise).cells(estimate.image, background)
        pixels = pixel_mask(
            estimate, background, cells.mask, noise.clutter, self.parameters.sensitivity
        )
        return cleanup.drop_small(pixels, self.parameters.min_area), cells

    def cells(self, image: Floats, background: Floats) -> Cells:
        """Mark with 255 the cells of an image that neither noise, light nor shadow explains."""
        parameters, noise = self.parameters, self.noise
        light = light_bounds(image[0], background[0], parameters)
        score, kind = score_cells(image, background, light, noise, parameters)
        patches = cleanup.patch_scores(score)
        seeds, small = cleanup.seeds(patches, kind, noise.gusts, parameters)
        if not cv2.hasNonZero(seeds | small):
            return Cells(seeds, seeds, patches)
        mask, changed = np.zeros((2, *score.shape), np.uint8)
        window = cleanup.busy_window(patches, small, parameters)
        planes = image[0], background[0], score, kind, noise.gusts, seeds, small
        mask[window], changed[window] = self._objects(
            *(np.ascontiguousarray(plane[window]) for plane in planes)
        )
        return Cells(mask, changed, patches)

    def _objects(
        self,
        luma: Floats,
        background: Floats,
        score: Mask,
        kind: Mask,
        gusts: Mask,
        seeds: Mask,
        small: Mask,
    ) -> tuple[Mask, Mask]:
        """The objects that grow from the seeds, and the changed cells that they are chosen from."""
        changed, solid = cleanup.changed_cells(score, kind, gusts, self.parameters)
        opaque = ~relit(luma, background, changed, self.parameters.relit)
        objects = cleanup.without_shadows(changed & opaque, solid, kind)
        blobs = cleanup.hysteresis(seeds, solid, small & opaque, objects)
        return cleanup.close_gaps(blobs, self.parameters), changed
