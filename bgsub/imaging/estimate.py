"""What a method hands to the mask model: a frame beside its estimated background."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from bgsub.frames import Floats, Frame, Picture
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import Pose


@dataclass(frozen=True, eq=False)
class Estimate:
    """A picture, its `image` on the grid, and its `background` there.

    `aligned` is the image moved onto the background, whose coordinates are the model's. `plate`
    has the background's fine detail, and `render` makes the full-size background from it.
    """

    picture: Picture
    image: Floats
    aligned: Floats
    background: Floats
    pose: Pose
    plate: Plate
    render: Callable[[], Picture]
    uncertainty: Floats | None  # The variance of the background's own error, if that is known.

    @property
    def residual(self) -> Floats:
        """The aligned luma less the background's."""
        luma: Floats = self.aligned[0] - self.background[0]
        return luma


class Background(Protocol):
    """A method's model of some frames."""

    def estimate(self, frame: Frame) -> Estimate:
        """One frame's background. Threads may call this side by side."""

    @property
    def rank(self) -> int | None:
        """Its rank, if it is linear. A method that has a mean image does not count that."""
