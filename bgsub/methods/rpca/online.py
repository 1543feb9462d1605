"""Online Robust PCA: the offline method's model, learnt from one frame at a time."""

from dataclasses import dataclass, field, replace
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.frames import Floats, Frame, Mask, Picture
from bgsub.imaging.flow import Flow, as_bytes, distance
from bgsub.imaging.grid import GRAY, Grid, colourfulness
from bgsub.imaging.morphology import grown
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL, Pose, Registrar
from bgsub.jit import kernel
from bgsub.lowrank.subspace import Subspace
from bgsub.methods.rpca.model import Projection, Rpca
from bgsub.methods.rpca.outlines import ghosts

# The working grid, 240×135. It is a third of the offline one, which keeps well ahead of a camera.
MAX_CELLS = 33_000
# Seconds after which a view that is lost, or has moved and settled, is learnt anew.
LOST, SETTLED = 0.4, 3.0
# Shares of the frame's width by which the view has moved, for SETTLED to apply and to be left.
NUDGED, TURNED = 0.01, 0.06
# It is the camera that turns if this share of the frame moves as one. Flowing water reaches 0.4.
RIGID = 0.62
_STRIPES = 16  # The full-size plate is renewed one stripe at a time.
_CHECKS = 4  # Frames between checks for ghosts. Those for the end of night mode are half as many.
_REGISTRAR_AGE = 64  # Frames after which the camera is located against a newer background.


@dataclass(eq=False)
class OnlineRpca:
    """A model that follows a stream. The per-cell arrays are in the model's coordinates."""

    model: Rpca
    masked_for: Floats  # Seconds.
    previous: Floats  # The last frame's luma.
    shifts: NDArray[np.float64] = field(default_factory=lambda: np.zeros((4, 2)))
    frames: int = 1
    staleness: float = 0.0  # Rises while the camera shows another view. At 1 the model is outdated.

    @classmethod
    def of(cls, picture: Picture, grid: Grid) -> Self:
        """The model that takes a picture for the background."""
        image = grid.shrink(picture)
        # The directions start as light from one side and from above, and turn toward what occurs.
        down, across = (np.linspace(-0.02, 0.02, side, dtype=np.float32) for side in grid.shape)
        subspace = Subspace(np.stack([image, image * across, image * down[:, None]]))
        planes = Picture(tuple(plane.astype(np.float32) for plane in picture.planes), picture.yuv)
        variance, luma = np.ones(grid.shape, np.float32), image[0].copy()
        model = Rpca(subspace, variance, Plate(grid, planes, image), Registrar(luma.copy()))
        return cls(model, np.zeros_like(luma), luma)

    @property
    def outdated(self) -> bool:
        """Whether the view has changed for good, and must be learnt anew."""
        return self.staleness >= 1

    def estimate(self, frame: Frame, variance: Floats) -> Projection:
        """A frame's background. If all that came before were black, it also sets the units."""
        # The longer a cell has been hidden, the less it says of the light.
        plate = self.model.plate
        self.model.variance = variance + np.square(10 * self.masked_for)
        if not cv2.hasNonZero(plate.image[0]):
            self.model.plate = replace(plate, grid=Grid.suited_to([frame.picture], MAX_CELLS))
        return self.model.estimate(frame, Pose.of_shifts(self.shifts, variance.shape))

    def has_turned(self, found: Projection) -> bool:
        """Whether the camera has left this view for one that overlaps it, unlike after a cut."""
        shape = self.previous.shape
        if not found.lost and (
            found.pose is STILL or np.abs(found.pose.shifts(shape)).max() < TURNED * max(shape)
        ):
            return False
        flow = Flow.between(as_bytes(found.aligned[0]), as_bytes(self.previous))
        return flow.found > RIGID and (
            not found.lost or distance(flow.homography, np.eye(3), shape) > 2
        )

    def update(
        self, found: Projection, cells: Mask, seconds: float, rate: float, hold: float
    ) -> None:
        """Give a frame the weight `rate` outside its masked `cells`, and absorb what has stayed."""
        model, image = self.model, found.aligned
        self.frames += 1
        self._watch_camera(found, seconds)
        if found.lost and self.staleness:  # Another view must not be blended into this one.
            return
        # At first every frame counts equally, which is the fastest way to a good average.
        rate = min(1, max(rate, 1 / self.frames))
        # A slow average loses nothing by taking every other frame at twice the weight.
        every = 2 if rate < 0.05 else 1
        if self.frames % every == 0:
            self._average(found, ~grown(cells, 3), every * rate, self.frames // every)

        _age(self.masked_for, cells, seconds)
        if self.frames % _CHECKS == 0 and cv2.hasNonZero(cells):
            self._absorb(found, cells, hold)
        if self.frames % _REGISTRAR_AGE == 3:
            model.registrar = Registrar(model.subspace.mean[0].copy())
        self.previous = image[0]

    def _average(self, found: Projection, clear: Mask, rate: float, turn: int) -> None:
        """Move the subspace, and the stripe of the plate whose turn it is, toward a frame."""
        model, image = self.model, found.aligned
        model.subspace.track(image, found.background, found.coefficients, clear, rate)
        if found.pose is STILL:
            height, stripe = -(-len(clear) // _STRIPES), turn % _STRIPES
            rows = slice(stripe * height, (stripe + 1) * height)
            model.plate.blend(found.picture, image, STILL, clear, rows, min(0.5, _STRIPES * rate))

    def _watch_camera(self, found: Projection, seconds: float) -> None:
        """Count the time for which the camera has shown another view."""
        if self.frames % (2 * _CHECKS) == 2 and (
            colourfulness(self.model.subspace.mean) < GRAY * colourfulness(found.aligned)
        ):
            self.staleness = 1  # Night mode has ended, and nothing is known of the colours.
        elif found.lost:  # Water cannot be registered either, but its residuals stay small.
            covered = np.mean(found.residual**2 > 4 * self.model.variance) > 0.3
            self.staleness = self.staleness + seconds / LOST if covered else 0
        elif found.pose is STILL:
            self.staleness = 0
        else:
            before, self.shifts = self.shifts, found.pose.shifts(self.previous.shape)
            far = np.abs(self.shifts).mean() / max(self.previous.shape)
            settled = far > NUDGED and np.abs(self.shifts - before).mean() < 0.3
            self.staleness = self.staleness + seconds / SETTLED if settled else 0

    def _absorb(self, found: Projection, cells: Mask, hold: float) -> None:
        """Make ghosts, and what has been masked for longer than `hold`, background at once."""
        image, mean = found.aligned, self.model.subspace.mean
        stale = ghosts(cells, image[0] - self.previous, image, found.background)
        stale |= (self.masked_for > hold) * np.uint8(255)
        if cv2.hasNonZero(stale):
            stale = grown(stale, 3) & found.pose.covered(cells.shape)
            np.add(mean, image - found.background, out=mean, where=stale > 0)
            self.masked_for[stale > 0] = 0
            _, top, _, height = cv2.boundingRect(stale)
            rows = slice(top, top + height)
            self.model.plate.blend(found.picture, image, found.pose, stale, rows, 1)


@kernel
def _age(masked_for: Floats, cells: Mask, seconds: float) -> None:
    """Add a frame's time. An object that drops out of the mask for a moment keeps most of it."""
    for y in range(len(cells)):
        for x in range(cells.shape[1]):
            change = np.float32(cells[y, x]) * np.float32(11 / 255) - np.float32(10)
            masked_for[y, x] = max(masked_for[y, x] + change * np.float32(seconds), np.float32(0))
