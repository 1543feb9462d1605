"""What is known of one view of a scene, and how that separates a frame."""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

from bgsub.engine.settings import Settings
from bgsub.frames import Floats, Frame, Mask, Picture, Separation
from bgsub.lowrank.subspace import Subspace
from bgsub.vision.align import STILL, Pose, View
from bgsub.vision.detail import Detail
from bgsub.vision.masks import drop_small, segment
from bgsub.vision.noise import Noise
from bgsub.vision.pixels import pixel_mask, sharpest_plane, speck_contrast

# The variance taken where a moved camera shows what the model has never seen: only a strong
# difference from the nearest known cell counts there.
UNSEEN = 15.0**2


class Explanation(NamedTuple):
    """A frame's background on the grid, in the scene's coordinates, and its mask, in its own."""

    coefficients: Floats
    background: Floats
    cells: Mask
    mask: Mask


@dataclass(eq=False)
class Scene:
    """The low-rank model, its noise, and the plate that gives it full resolution."""

    subspace: Subspace
    noise: Noise
    detail: Detail
    view: View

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
        variance = pose.image_to_frame(self.noise.variance, outside=UNSEEN)
        noise = Noise(variance, self.noise.clutter, self.noise.shadow)
        cells = segment(image, moved, noise, sensitivity)
        mask = pixel_mask(
            grid,
            cells,
            sharpest_plane(picture),
            pose.to_frame(self.sharp_plate, zoom=grid.factor),
            (image[0], moved[0], pose.to_frame(self.detail.image[0])),
            pose.to_frame(self.specks, outside=1e6) / sensitivity,
        )
        return Explanation(coefficients, background, cells, mask)

    @cached_property
    def sharp_plate(self) -> Floats:
        """The plane of the plate that frames are compared with pixel by pixel."""
        return sharpest_plane(self.detail.plate)

    @cached_property
    def specks(self) -> Floats:
        """The contrast that makes a few pixels an object, in each cell."""
        return speck_contrast(self.detail.grid, self.noise, self.detail.image[0])
