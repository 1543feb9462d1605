"""Online Robust PCA: the offline engine's scene, learnt from past frames alone."""

from dataclasses import dataclass, field
from typing import Self

import cv2
import numpy as np
from numpy.typing import NDArray

from bgsub.engine.scene import Explanation, Scene
from bgsub.frames import Floats, Frame, Mask, Picture, Separation
from bgsub.jit import kernel
from bgsub.lowrank.subspace import Subspace
from bgsub.vision.align import STILL, Pose, View
from bgsub.vision.detail import Detail
from bgsub.vision.grid import Grid, grown
from bgsub.vision.light import TILE
from bgsub.vision.noise import Noise, spread_clutter, tile_peaks
from bgsub.vision.outlines import ghosts
from bgsub.vision.shadows import BINS, darkest_shadow, shadow_evidence

# The working grid, 240×135. It is a quarter of the offline one, which keeps ahead of a camera.
MAX_CELLS = 33_000
# Seconds over which the background and its noise are averaged. Shorter follows a changing scene
# sooner, and lets more of a faint object in.
MEMORY, NOISE_MEMORY = 2.0, 10.0
# The noise assumed before any is measured, in levels. Lower finds objects in the first frames,
# and takes more of a moving background for one.
FIRST_NOISE = 10.0
# A cell whose label flips in this share of the frames is moving background, and its noise is
# measured under the mask too.
BLINKING = 0.15
# Seconds after which a view that is lost, or has moved and settled, is learnt anew.
LOST, SETTLED = 0.4, 3.0
# The slower chores take turns, one in each frame, so that no frame takes long.
_TURNS = 4
_STRIPES = 16
_VIEW_AGE = 64


@dataclass(eq=False)
class Memory:
    """All that a stream has learnt. The per-cell arrays are in the scene's coordinates."""

    scene: Scene
    history: Floats  # Per cell: seconds masked, share of flips, last label, last luma, change.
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
        history[3] = image[0]
        return cls(scene, history, tile_peaks(noise.clutter, TILE))


class Stream:
    """Separates pictures as they come. A stopped object stays in front for `hold` seconds."""

    def __init__(self, *, hold: float = 60.0, sensitivity: float = 1.0) -> None:
        self.hold, self.sensitivity = hold, sensitivity
        self.memory: Memory | None = None
        self._time = 0.0

    def restart(self) -> None:
        """Forget the scene: the next picture becomes the background."""
        self.memory = None

    def separate(self, frame: Frame) -> Separation:
        """Split a frame of a camera, whose pictures all have one size and form."""
        elapsed, self._time = frame.time - self._time, frame.time
        found, pose = self.advance(frame.picture, min(max(elapsed, 1e-3), 1))
        assert self.memory is not None
        dtype = frame.picture.planes[0].dtype
        # Rendered now, because the next frame changes the plate.
        background = self.memory.scene.detail.render(found.background, pose, dtype)
        return Separation(frame.index, frame.time, found.mask, frame.picture, lambda: background)

    def advance(
        self, picture: Picture, seconds: float, rate: float | None = None
    ) -> tuple[Explanation, Pose]:
        """Explain a picture that came `seconds` after the last, then learn from it.

        `rate` is its weight in the background, from 0 up; None suits that to `MEMORY`.
        """
        memory = self.memory
        if memory is None or (memory.astray >= 1 and rate != 0):
            self.memory = Memory.of(picture)
            image = self.memory.scene.subspace.mean.copy()
            cells, mask = np.zeros(image.shape[1:], np.uint8), np.zeros(picture.shape, np.uint8)
            return Explanation(np.zeros(4, np.float32), image, image, cells, mask), STILL
        scene = memory.scene
        if not cv2.hasNonZero(
            scene.detail.image[0]
        ):  # Black frames gave no clue to the input's units.
            grid = Grid.suited_to([picture], MAX_CELLS)
            scene.detail = Detail(grid, scene.detail.plate, scene.detail.image)
        image = scene.detail.grid.shrink(picture)
        pose = scene.view.locate(image[0])
        found = scene.explain(picture, image, pose or STILL, self.sensitivity)
        if rate != 0:
            _watch_view(memory, pose, found.cells, seconds)
            # OpenCV's mixture takes an object in when it has a tenth of the weight.
            hold = self.hold if rate is None else min(self.hold, seconds * (1 + 0.1 / rate))
            _learn(memory, picture, found, pose or STILL, seconds, rate or seconds / MEMORY, hold)
        return found, pose or STILL


def _watch_view(memory: Memory, pose: Pose | None, cells: Mask, seconds: float) -> None:
    """Count the time for which the camera has shown another view."""
    if pose is None:
        covered = cv2.countNonZero(cells) > 0.3 * cells.size
        memory.astray = memory.astray + seconds / LOST if covered else 0
    elif pose is STILL:
        memory.astray = 0
    else:
        before, memory.shifts = memory.shifts, pose.shifts(cells.shape)
        far = np.abs(memory.shifts).mean() / max(cells.shape)
        settled = far > 0.01 and np.abs(memory.shifts - before).mean() < 0.3
        memory.astray = 1 if far > 0.1 else memory.astray + seconds / SETTLED if settled else 0


def _learn(
    memory: Memory,
    picture: Picture,
    found: Explanation,
    pose: Pose,
    seconds: float,
    rate: float,
    hold: float,
) -> None:
    scene = memory.scene
    memory.frames += 1
    image, background = found.image, found.background
    cells = pose.to_reference(found.cells, outside=255)
    clear = ~grown(cells, 3)
    # At first every frame counts equally, which is the fastest way to a good average.
    rate, noise_rate = (max(each, 1 / memory.frames) for each in (rate, seconds / NOISE_MEMORY))
    scene.subspace.track(image, background, found.coefficients, clear, min(rate, 1))
    variance = scene.noise.variance
    _remember(
        image, background, cells, clear, seconds, noise_rate, BLINKING, memory.history, variance
    )

    stripe = -(-len(clear) // _STRIPES)
    rows = slice(memory.frames % _STRIPES * stripe, (memory.frames % _STRIPES + 1) * stripe)
    if pose is STILL:
        scene.blend_plate(picture, image, pose, clear, rows, min(0.5, _STRIPES * rate))

    masked_for, _, _, _, change = memory.history
    turn = memory.frames % _TURNS
    if turn == 0 and cv2.hasNonZero(cells):
        stale = ghosts(cells, change, image, background) | (masked_for > hold) * np.uint8(255)
        if cv2.hasNonZero(stale):
            stale = grown(stale, 3) & pose.covered(cells.shape)
            np.add(
                scene.subspace.mean, image - background, out=scene.subspace.mean, where=stale > 0
            )
            masked_for[stale > 0] = 0
            _, top, _, height = cv2.boundingRect(stale)
            scene.blend_plate(picture, image, pose, stale, slice(top, top + height), 1)
    elif turn == 1:
        memory.shadows *= 1 - _TURNS * seconds / (3 * NOISE_MEMORY)
        memory.shadows += shadow_evidence(image, background, cells)
        scene.noise = Noise(variance, scene.noise.clutter, darkest_shadow(memory.shadows))
    elif turn == 2:
        above = tile_peaks(change, TILE) > memory.peaks
        memory.peaks = (memory.peaks + 0.1) * np.where(above, np.float32(1.24), np.float32(0.93))
        scene.set_clutter(spread_clutter(memory.peaks, cells.shape))
    elif memory.frames % _VIEW_AGE == _TURNS - 1:
        scene.view = View(scene.subspace.mean[0].copy())


@kernel
def _remember(
    image: Floats,
    background: Floats,
    cells: Mask,
    clear: Mask,
    seconds: float,
    noise_rate: float,
    blinking: float,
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
            history[0, y, x] = max(history[0, y, x] + step, zero)
            flips = history[1, y, x]
            history[1, y, x] = flips + np.float32(0.02) * (abs(label - history[2, y, x]) - flips)
            history[2, y, x] = label
        for x in range(columns):
            history[4, y, x] = abs(image[0, y, x] - history[3, y, x])
            history[3, y, x] = image[0, y, x]
        for x in range(columns):
            measured = (clear[y, x] > 0) | (history[1, y, x] > np.float32(blinking))
            weight = np.float32(noise_rate) if measured else zero
            luma = image[0, y, x] - background[0, y, x]
            u, v = image[1, y, x] - background[1, y, x], image[2, y, x] - background[2, y, x]
            # A shadow or a change of light is no noise, so one frame can add only so much.
            most = np.float32(4) * (variance[0, y, x] + np.float32(1))
            variance[0, y, x] += weight * (min(luma * luma, most) - variance[0, y, x])
            variance[1, y, x] += weight * (half * (u * u + v * v) - variance[1, y, x])
