"""What splits one frame: a method's background model, joined to a mask model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from bgsub.engine.settings import Settings
from bgsub.frames import Frame, Separation
from bgsub.imaging.estimate import Background
from bgsub.imaging.flow import Homography, rescaled
from bgsub.imaging.registration import STILL
from bgsub.imaging.sampling import SAMPLES, spread
from bgsub.masking.model import MaskModel
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.moving.neighbours import Neighbours
from bgsub.methods.rpca.fit import Fit
from bgsub.threads import map_all


@dataclass(frozen=True, eq=False)
class Separator:
    """A background model, and the mask model that suits its residuals.

    A camera that moves has one for each frame, with the `camera_motion` that led there.
    """

    background: Background
    masks: MaskModel
    camera_motion: Homography | None = None

    @classmethod
    def fit(cls, background: Background, frames: Sequence[Frame], settings: Settings) -> Self:
        """Fit the mask model to a method's backgrounds of some of a clip's frames."""
        samples = map_all(background.estimate, spread(frames, SAMPLES))
        images, backgrounds = [s.aligned for s in samples], [s.background for s in samples]
        pair = map_all(background.estimate, frames[:2])
        return cls(background, MaskModel.fit(images, backgrounds, pair, settings.mask))

    @classmethod
    def of_fit(cls, fit: Fit, successive: Sequence[Frame], settings: Settings) -> Self:
        """The same for the default method, whose fit has the backgrounds at hand."""
        pair = [fit.model.estimate(frame) for frame in successive]
        return cls(fit.model, MaskModel.fit(fit.images, fit.backgrounds, pair, settings.mask))

    @classmethod
    def of_neighbours(cls, neighbours: Neighbours, parameters: MaskParameters) -> Self:
        """The separator of the frame that these are the neighbours of."""
        motion, factor = neighbours.own.motion, neighbours.grid.factor
        motion = None if motion is None else rescaled(motion, factor)
        return cls(neighbours, MaskModel(parameters, neighbours.noise), motion)

    def separate(self, frame: Frame) -> Separation:
        """Split one frame. Threads may share a separator."""
        estimate = self.background.estimate(frame)
        mask, _ = self.masks.mask(estimate)
        still = self.camera_motion is None and estimate.pose is STILL
        found = estimate.render, self.camera_motion, estimate.background if still else None
        return Separation(frame.index, frame.time, mask, frame.picture, *found)
