"""Online Robust PCA: the offline engine's scene, learnt from one frame at a time."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.engine.scene import Explanation, Scene
from bgsub.frames import Floats, Mask, Picture
from bgsub.imaging.grid import Grid, grown
from bgsub.imaging.registration import STILL, Pose, View
from bgsub.jit import kernel
from bgsub.lowrank.subspace import Subspace
from bgsub.masking.light import TILE
from bgsub.masking.noise import Noise, spread_clutter, tile_peaks
from bgsub.masking.shadows import BINS, darkest_shadow, shadow_evidence
from bgsub.methods.rpca.detail import Detail
from bgsub.methods.rpca.outlines import ghosts

# The working grid, 240×135. It is a third of the offline one, which keeps well ahead of a camera.
MAX_CELLS = 33_000
# Seconds over which the noise and the shadows are averaged.
NOISE_MEMORY, SHADOW_MEMORY = 10.0, 30.0
# The noise assumed before any is measured, in levels. Lower finds objects in the first frames,
# and takes more of a moving background for one.
FIRST_NOISE = 10.0
# A cell whose label flips in this share of the frames is moving background, and its noise is
# measured under the mask too.
BLINKING = 0.15
# Seconds after which a view that is lost, or has moved and settled, is learnt anew.
LOST, SETTLED = 0.4, 3.0
# Shares of the frame's width by which the view has moved, for SETTLED to apply and to be lost.
BUMPED, TURNED = 0.01, 0.1
# The slower chores take turns, one in each frame, so that no frame takes long.
_TURNS = 4
_STRIPES = 16  # The full-size plate is renewed one stripe a frame.
_VIEW_AGE = 64  # Frames after which the camera is located against a newer background.
# The planes of the history: seconds, a running share, the last label and luma, and its change.
_MASKED_FOR, _FLIPS, _LABEL, _LUMA, _CHANGE = range(5)


@dataclass(eq=False)
class Memory:
    """All that a stream has learnt. The per-cell arrays are in the scene's coordinates."""

    scene: Scene
    history: Floats
    peaks: Floats  # Per tile: the running upper quartile of the largest change.
    shadows: NDArray[np.float64] = field(default_factory=lambda: np.zeros((2, BINS)))
    shifts: NDArray[np.float64] = field(default_factory=lambda: np.zeros((4, 2)))
    frames: int = 1
    astray: float = 0.0  # How far the view has come toward being learnt anew, up to 1.

    @classmethod
    def of(cls, picture: Picture) -> Self:
        """What one picture tells."""
        grid = Grid.suited_to([picture], MAX_CELLS)
        image = grid.shrink(picture)
        # The directions start as light from one side and from above, and turn toward what occurs.
        down, across = (np.linspace(-0.02, 0.02, side, dtype=np.float32) for side in grid.shape)
        subspace = Subspace(np.stack([image, image * across, image * down[:, None]]))
        variance = np.full((2, *grid.shape), FIRST_NOISE**2, np.float32)
        variance[1] /= 4
        noise = Noise(variance, np.full(grid.shape, 2 * FIRST_NOISE, np.float32))
        plate = Picture(tuple(plane.astype(np.float32) for plane in picture.planes), picture.yuv)
        scene = Scene(subspace, noise, Detail(grid, plate, image), View(image[0].copy()))
        history = np.zeros((5, *grid.shape), np.float32)
        history[_LUMA] = image[0]
        return cls(scene, history, tile_peaks(noise.clutter, TILE))

    def settle_units(self, picture: Picture) -> None:
        """Take the input's units from this picture, if all that came before were black."""
        detail = self.scene.detail
        if not cv2.hasNonZero(detail.image[0]):
            grid = Grid.suited_to([picture], MAX_CELLS)
            self.scene.detail = Detail(grid, detail.plate, detail.image)

    def watch(self, pose: Pose | None, cells: Mask, seconds: float) -> None:
        """Count the time for which the camera has shown another view."""
        if pose is None:
            covered = cv2.countNonZero(cells) > 0.3 * cells.size
            self.astray = self.astray + seconds / LOST if covered else 0
        elif pose is STILL:
            self.astray = 0
        else:
            before, self.shifts = self.shifts, pose.shifts(cells.shape)
            far = np.abs(self.shifts).mean() / max(cells.shape)
            settled = far > BUMPED and np.abs(self.shifts - before).mean() < 0.3
            self.astray = 1 if far > TURNED else self.astray + seconds / SETTLED if settled else 0

    def learn(
        self, picture: Picture, found: Explanation, seconds: float, rate: float, hold: float
    ) -> None:
        """Give an explained picture the weight `rate`, and take in what has stayed for `hold`."""
        scene, (coefficients, image, background, pose, cells, _) = self.scene, found
        self.frames += 1
        cells = pose.to_reference(cells, outside=255)
        clear = ~grown(cells, 3)
        # At first every frame counts equally, which is the fastest way to a good average.
        rate, noise_rate = (max(each, 1 / self.frames) for each in (rate, seconds / NOISE_MEMORY))
        scene.subspace.track(image, background, coefficients, clear, min(rate, 1))
        variance = scene.noise.variance
        _remember(image, background, cells, clear, seconds, noise_rate, self.history, variance)
        if pose is STILL:
            height, stripe = -(-len(clear) // _STRIPES), self.frames % _STRIPES
            rows = slice(stripe * height, (stripe + 1) * height)
            scene.blend_plate(picture, image, pose, clear, rows, min(0.5, _STRIPES * rate))

        turn = self.frames % _TURNS
        if turn == 0 and cv2.hasNonZero(cells):
            self._take_in_stale(picture, found, cells, hold)
        elif turn == 1:
            self.shadows *= max(0, 1 - _TURNS * seconds / SHADOW_MEMORY)
            self.shadows += shadow_evidence(image, background, cells)
            scene.noise = Noise(variance, scene.noise.clutter, darkest_shadow(self.shadows))
        elif turn == 2:
            # Steps up and down in this ratio come to rest at the upper quartile.
            above = tile_peaks(self.history[_CHANGE], TILE) > self.peaks
            self.peaks = (self.peaks + 0.1) * np.where(above, np.float32(1.24), np.float32(0.93))
            scene.set_clutter(spread_clutter(self.peaks, cells.shape))
        elif self.frames % _VIEW_AGE == _TURNS - 1:
            scene.view = View(scene.subspace.mean[0].copy())

    def _take_in_stale(
        self, picture: Picture, found: Explanation, cells: Mask, hold: float
    ) -> None:
        """Make ghosts, and what has been masked for longer than `hold`, background at once."""
        masked_for, mean = self.history[_MASKED_FOR], self.scene.subspace.mean
        stale = ghosts(cells, self.history[_CHANGE], found.image, found.background)
        stale |= (masked_for > hold) * np.uint8(255)
        if cv2.hasNonZero(stale):
            stale = grown(stale, 3) & found.pose.covered(cells.shape)
            np.add(mean, found.image - found.background, out=mean, where=stale > 0)
            masked_for[stale > 0] = 0
            _, top, _, height = cv2.boundingRect(stale)
            rows = slice(top, top + height)
            self.scene.blend_plate(picture, found.image, found.pose, stale, rows, 1)


@kernel
def _remember(
    image: Floats,
    background: Floats,
    cells: Mask,
    clear: Mask,
    seconds: float,
    noise_rate: float,
    history: Floats,
    variance: Floats,
) -> None:
    """Update each cell's history, and its noise where it is clear or keeps blinking."""
    rows, columns = cells.shape
    zero, half = np.float32(0), np.float32(0.5)
    for y in range(rows):
        for x in range(columns):
            label = np.float32(cells[y, x] > 127)
            # An object that drops out of the mask for a moment keeps most of its age.
            step = np.float32(seconds) * (np.float32(11) * label - np.float32(10))
            history[_MASKED_FOR, y, x] = max(history[_MASKED_FOR, y, x] + step, zero)
            flipped = abs(label - history[_LABEL, y, x])
            history[_FLIPS, y, x] += np.float32(0.02) * (flipped - history[_FLIPS, y, x])
            history[_LABEL, y, x] = label
        for x in range(columns):
            history[_CHANGE, y, x] = abs(image[0, y, x] - history[_LUMA, y, x])
            history[_LUMA, y, x] = image[0, y, x]
        for x in range(columns):
            measured = (clear[y, x] > 0) | (history[_FLIPS, y, x] > np.float32(BLINKING))
            weight = np.float32(noise_rate) if measured else zero
            luma = image[0, y, x] - background[0, y, x]
            u, v = image[1, y, x] - background[1, y, x], image[2, y, x] - background[2, y, x]
            # A shadow or a change of light is no noise, so one frame can add only so much.
            most = np.float32(4) * (variance[0, y, x] + np.float32(1))
            variance[0, y, x] += weight * (min(luma * luma, most) - variance[0, y, x])
            variance[1, y, x] += weight * (half * (u * u + v * v) - variance[1, y, x])
