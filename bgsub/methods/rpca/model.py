"""The low-rank background of one view, and how a frame is projected onto it."""

from dataclasses import dataclass
from functools import partial

from bgsub.frames import Floats, Frame
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL, Pose, Registrar
from bgsub.lowrank.subspace import Subspace
from bgsub.methods.rpca.parked import Parked

# Under camera settings that it has not seen, the model only guesses at clipping, tone and lamps.
# This share of the change may be wrong. More masks less of that, and misses more objects meanwhile.
GUESSING = 0.3


def uncertainty_of(
    subspace: Subspace, coefficients: Floats, familiar: Floats | None
) -> Floats | None:
    """The variance of the error in a background with these coefficients."""
    novelty = subspace.novelty(coefficients, familiar)
    return None if novelty is None else GUESSING**2 * novelty


@dataclass(frozen=True, eq=False)
class Projection(Estimate):
    """An estimate, its coefficients, and whether the frame shows another view altogether."""

    coefficients: Floats
    lost: bool


@dataclass(eq=False)
class Rpca:
    """The subspace on the grid, and the plate that gives it full resolution.

    Cells count in a projection by the inverse of their luma's `variance`. `familiar` are the
    low and high ends of the coefficients of the samples that it was fitted to.
    """

    subspace: Subspace
    variance: Floats
    plate: Plate
    registrar: Registrar | None
    familiar: Floats | None = None
    parked: Parked | None = None

    @property
    def rank(self) -> int:
        """The number of learnt directions."""
        return len(self.subspace.vectors) - 1

    def estimate(self, frame: Frame, guess: Pose = STILL) -> Projection:
        """Register a frame, and find the background in the subspace that fits most of it."""
        picture = frame.picture
        image = self.plate.grid.shrink(picture)
        found = self.registrar.locate(image[0], guess) if self.registrar else STILL
        pose = found or STILL
        aligned = pose.image_to_reference(image)
        coefficients = self.subspace.coefficients(aligned, self.variance)
        background, plate = self.subspace.synthesise(coefficients), self.plate
        if self.parked:
            background, plate = self.parked.restore(aligned, background)
        uncertainty = uncertainty_of(self.subspace, coefficients, self.familiar)
        render = partial(plate.render, background, pose, picture.planes[0].dtype, picture)
        return Projection(
            picture,
            image,
            aligned,
            background,
            pose,
            plate,
            render,
            uncertainty,
            coefficients,
            not found,
        )
