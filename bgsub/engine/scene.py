"""What is known of one view of a scene, and how that separates a frame."""

from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from bgsub.engine.settings import Settings
from bgsub.frames import Floats, Frame, Mask, Picture, Separation
from bgsub.imaging.registration import STILL, Pose, View
from bgsub.lowrank.subspace import Subspace
from bgsub.masking.cleanup import drop_small, segment
from bgsub.masking.noise import Noise, when_resampled
from bgsub.masking.pixels import pixel_mask, sharpest_plane, speck_contrast
from bgsub.methods.rpca.detail import Detail

# The variance taken where a moved camera shows what the model has never seen: only a strong
# difference from the nearest known cell counts there.
UNSEEN = 45.0**2


class Explanation(NamedTuple):
    """A frame as the model sees it.

    `image` and `background` are on the grid, in the scene's coordinates. The masks, of cells and
    of pixels, are in the frame's own.
    """

    coefficients: Floats
    image: Floats
    background: Floats
    pose: Pose
    cells: Mask
    mask: Mask


@dataclass(eq=False)
class Scene:
    """The low-rank model, its noise, and the plate that gives it full resolution."""

    subspace: Subspace
    noise: Noise
    detail: Detail
    view: View

    def __post_init__(self) -> None:
        self._sharp_plate = sharpest_plane(self.detail.plate)
        self.set_clutter(self.noise.clutter)

    def separate(self, frame: Frame, settings: Settings) -> Separation:
        """Split one frame. Threads may share a scene."""
        image = self.detail.grid.shrink(frame.picture)
        pose = self.view.locate(image[0]) or STILL
        found = self.explain(frame.picture, image, pose, settings.sensitivity)
        mask = drop_small(found.mask, settings.min_area)
        render = partial(self.detail.render, found.background, pose, frame.picture.planes[0].dtype)
        return Separation(frame.index, frame.time, mask, frame.picture, render)

    def explain(
        self, picture: Picture, image: Floats, pose: Pose, sensitivity: float
    ) -> Explanation:
        """Project a picture, whose `image` is on the grid, onto the model, and mask the rest."""
        grid = self.detail.grid
        aligned = pose.image_to_reference(image)
        coefficients = self.subspace.coefficients(aligned, self.noise.variance[0])
        background = self.subspace.synthesise(coefficients)
        moved = pose.image_to_frame(background)
        variance = self.noise.variance
        if pose.matrix is not None:
            variance = pose.image_to_frame(when_resampled(variance, background), outside=UNSEEN)
        noise = Noise(variance, self.noise.clutter, self.noise.shadow)
        cells = segment(image, moved, noise, sensitivity)
        mask = pixel_mask(
            grid,
            cells,
            sharpest_plane(picture),
            pose.to_frame(self._sharp_plate, zoom=grid.factor),
            (image[0], moved[0], pose.to_frame(self.detail.image[0])),
            np.divide(pose.to_frame(self.specks, outside=1e6), sensitivity, dtype=np.float32),
        )
        return Explanation(coefficients, aligned, background, pose, cells, mask)

    def set_clutter(self, clutter: Floats) -> None:
        """Take a newer measure of the clutter, and what follows from it."""
        self.noise = replace(self.noise, clutter=clutter)
        self.specks = speck_contrast(self.detail.grid, self.noise)

    def blend_plate(
        self, picture: Picture, image: Floats, pose: Pose, cells: Mask, rows: slice, weight: float
    ) -> None:
        """Move some rows of the plate toward a picture, in the marked cells. See `Detail.blend`."""
        lines = self.detail.blend(picture, image, pose, cells, rows, weight)
        if (plate := self.detail.plate.planes[0]).ndim == 3:
            self._sharp_plate[lines] = plate[lines, :, 1]
