"""Panoramic Robust PCA (Moore, Gao and Nadakuditi, 2017), for a camera that only turns and zooms.

The samples are moved onto one canvas, where the fixed camera's model is fitted to them. So it
remembers as long as that does, and sees behind what rests for a while.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import cv2
import numpy as np

from bgsub.frames import Floats, Frame, Mask, Picture, Pixels
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.flow import (
    SAME_SCENE,
    Homography,
    area,
    as_bytes,
    footprint,
    inverse,
    locate,
    rescaled,
    shifted,
    warp,
)
from bgsub.imaging.grid import PEDESTAL, Grid, computable, resized
from bgsub.imaging.overlays import in_picture, overlaid
from bgsub.imaging.sampling import spread
from bgsub.masking.noise import UNSEEN, Noise, resampling_variance
from bgsub.methods.moving.patch import Box, Donor, estimate_with, hidden_cells, patched
from bgsub.methods.moving.sweep import DOUBT, Sweep
from bgsub.methods.rpca.model import Rpca, uncertainty_of
from bgsub.threads import map_all

# The canvas is known where this many samples see it. Fewer may all show the same object.
WITNESSES = 3
# The canvas has no more pixels than this, which bounds the samples' memory.
MAX_PIXELS = 2_500_000
_THUMBNAIL = 120, 160


@dataclass(frozen=True, eq=False)
class Canvas:
    """A sweep's samples as whole pictures of one plane, and how many truly see each pixel.

    `onto` takes the sweep's mosaic onto that plane, in pixels.
    """

    frames: list[Frame]
    witnesses: Mask
    onto: Homography

    @classmethod
    def of(cls, sweep: Sweep) -> Self:
        """Where a sample does not see the canvas, the others stand in for it, in its light."""
        frames, in_cells = zip(*sweep.samples.items, strict=True)
        poses = [rescaled(pose, sweep.grid.factor) for pose in in_cells]
        onto, shape = _plane_for(poses, frames[0].picture.shape)
        views = [inverse(onto @ pose) for pose in poses]
        pictures = map_all(lambda f, view: _moved(f.picture, view, shape), frames, views)
        lit = 255 * in_picture(sweep.grid.shrink(frames[0].picture)[0])
        whole = resized(lit, frames[0].picture.shape, cv2.INTER_NEAREST)
        seen = map_all(lambda view: (warp(whole, view, shape) == 255).view(np.uint8), views)
        grid = Grid.suited_to([frame.picture for frame in frames])
        small = [resized(each, _THUMBNAIL, cv2.INTER_NEAREST) > 0 for each in seen]
        lumas = [
            resized(replace(grid, height=shape[0], width=shape[1]).shrink(p)[0], _THUMBNAIL)
            for p in pictures
        ]

        def completed(i: int) -> Frame:
            planes = pictures[i].planes  # What each sees itself is only read, so threads may share.
            missing, luma, known = 1 - seen[i], lumas[i].copy(), small[i].copy()
            for j in np.random.default_rng(i).permutation(len(frames)):
                both, new = known & small[j], ~known & small[j]
                if not (both.any() and new.any()):
                    continue
                gain = float(np.median((luma[both] + PEDESTAL) / (lumas[j][both] + PEDESTAL)))
                luma[new], known = gain * lumas[j][new], known | new
                _fill(planes, pictures[j].planes, missing & seen[j], gain, grid)
                missing &= 1 - seen[j]
            return Frame(frames[i].index, frames[i].time, pictures[i])

        return cls(
            map_all(completed, range(len(frames))), np.sum(seen, axis=0, dtype=np.uint8), onto
        )


def _fill(
    ours: Sequence[Pixels], theirs: Sequence[Pixels], where: Pixels, gain: float, grid: Grid
) -> None:
    """Copy the marked pixels of one picture's planes, times a gain, into another's."""
    for k, (out, plane) in enumerate(zip(ours, theirs, strict=True)):
        marked = np.ascontiguousarray(where[::2, ::2]) if k else where
        left, top, width, height = cv2.boundingRect(marked)
        if width:
            box = np.s_[top : top + height, left : left + width]
            lit = cv2.addWeighted(plane[box], gain, plane[box], 0, (1 - gain) * grid.zero(k))
            cv2.copyTo(lit, marked[box], out[box])


def _plane_for(
    poses: Sequence[Homography], shape: tuple[int, int]
) -> tuple[Homography, tuple[int, int]]:
    """The map onto the plane of the middle frame, at the scale of the widest, and its shape."""
    centres = np.array([footprint(pose, shape).mean(axis=0) for pose in poses])
    middle = (centres.min(axis=0) + centres.max(axis=0)) / 2
    onto = inverse(poses[int(np.abs(centres - middle).sum(axis=1).argmin())])
    corners = np.vstack([footprint(onto @ pose, shape) for pose in poses])
    size, widest = np.ptp(corners, axis=0), max(area(onto @ pose, shape) for pose in poses)
    scale = max(widest, size.prod() / MAX_PIXELS) ** -0.5
    width, height = (2 * int(np.ceil(side * scale / 2)) for side in size)
    return np.diag([scale, scale, 1]) @ shifted(*-corners.min(axis=0)) @ onto, (height, width)


def _moved(picture: Picture, view: Homography, shape: tuple[int, int]) -> Picture:
    planes = (
        warp(
            computable(plane),
            rescaled(view, 1 / step),
            (shape[0] // step, shape[1] // step),
            edge=True,
        )
        for plane, step in zip(picture.planes, (1, 2, 2), strict=False)
    )
    return replace(picture, planes=tuple(planes))


@dataclass(frozen=True, eq=False)
class Panorama:
    """The model of a canvas, and its noise."""

    sweep: Sweep
    onto: Homography
    unknown: Pixels  # The variance that is added where too few samples saw the canvas.
    rpca: Rpca
    noise: Noise
    lumas: list[Floats]  # Of a few samples, in their own cells, to find overlays by.
    doubtful: float = 0  # A frame of which less is found may have been matched to objects.

    @classmethod
    def of(cls, sweep: Sweep, canvas: Canvas, rpca: Rpca, noise: Noise) -> Self:
        """Join a canvas and what was fitted to its frames."""
        few = (canvas.witnesses < WITNESSES).astype(np.float32)
        probes = [frame for frame, _ in spread(sweep.samples.items, 7)]
        height, width = probes[0].picture.shape
        grid = replace(rpca.plate.grid, height=height, width=width)
        lumas = [grid.shrink(frame.picture)[0] for frame in probes[::2]]
        unknown = UNSEEN**2 * resized(few, rpca.plate.grid.shape)
        panorama = cls(sweep, canvas.onto, unknown, rpca, noise, lumas)
        found = [panorama.view(frame).found for frame in probes]
        return replace(panorama, doubtful=max(SAME_SCENE, DOUBT * float(np.median(found))))

    def view(self, frame: Frame, near: Homography | None = None) -> "View":
        """Find a frame on the canvas: `near` a pose, or else where the sweep passed."""
        height, width = frame.picture.shape
        grid = replace(self.rpca.plate.grid, height=height, width=width)
        in_pixels = rescaled(self.sweep.guesses(frame.index)[0], self.sweep.grid.factor)
        guess = rescaled(self.onto @ in_pixels, 1 / grid.factor) if near is None else near
        flow = locate(self._scene, as_bytes(grid.shrink(frame.picture)[0]), [guess])
        return View(
            self, grid, flow.homography if flow.found >= self.doubtful else guess, flow.found
        )

    @cached_property
    def _scene(self) -> Mask:
        luma = np.maximum(as_bytes(self.rpca.subspace.mean[0]), 1)
        return np.where(self.unknown < UNSEEN**2, luma, np.uint8(0))


@dataclass(frozen=True, eq=False)
class View:
    """The part of a panorama that one frame sees. `pose` takes its cells to the canvas's.

    `found` is the share of its points that lie there.
    """

    panorama: Panorama
    grid: Grid
    pose: Homography
    found: float

    @property
    def rank(self) -> int:
        """That of the panorama's model."""
        return self.panorama.rpca.rank

    @cached_property
    def noise(self) -> Noise:
        """The panorama's noise, in the frame's cells."""
        noise = self.panorama.noise
        unknown = UNSEEN**2 - warp(UNSEEN**2 - self.panorama.unknown, self.pose, self.grid.shape)
        unknown[:] = unknown if self.found >= SAME_SCENE else (3 * UNSEEN) ** 2
        variance: Pixels = np.stack([self._in_frame(plane) + unknown for plane in noise.variance])
        clutter, gusts = self._in_frame(noise.clutter), self._in_frame(noise.gusts)
        return Noise(variance, variance[0], clutter, gusts, noise.shadow)

    def estimate(self, frame: Frame) -> Estimate:
        """Fit the model to the part of the canvas that the frame shows."""
        picture, grid, rpca = frame.picture, self.grid, self.panorama.rpca
        image, back = grid.shrink(picture), inverse(self.pose)
        if (zoom := area(back, grid.shape) ** 0.5) > 1.2:  # The canvas lacks its finest detail.
            image = np.stack([cv2.GaussianBlur(plane, (0, 0), zoom / 3) for plane in image])
        shape = rpca.plate.grid.shape
        aligned = np.stack([warp(plane, back, shape) for plane in image])
        shown = warp(np.full(grid.shape, 255, np.uint8), back, shape) == 255
        variance = np.where(shown, rpca.variance + self.panorama.unknown, np.float32(1e12))
        coefficients = rpca.subspace.coefficients(aligned, variance)
        background = np.stack([self._in_frame(p) for p in rpca.subspace.synthesise(coefficients)])
        np.copyto(background, image, where=overlaid(image[0], self.panorama.lumas) > 0)
        uncertainty = resampling_variance(background[0])
        if (guessed := uncertainty_of(rpca.subspace, coefficients, rpca.familiar)) is not None:
            uncertainty += self._in_frame(guessed)

        hidden = hidden_cells(image, background, self.noise.variance[0] + uncertainty[0] + 4)
        gain = 1 + float(coefficients[1])
        trust = (self._in_frame(self.panorama.unknown) < UNSEEN**2) * np.uint8(255)
        donor = Donor(
            rpca.plate.picture, self.pose, gain, trust, partial(self._plate, gain), np.inf
        )
        scene = patched(picture, grid, image, hidden, [donor])
        return estimate_with(scene, picture, grid, (image, background), uncertainty)

    def _plate(self, gain: float, box: Box) -> Floats:
        planes = self.panorama.rpca.plate.image
        return np.dstack([np.float32(gain) * self._in_frame(plane)[box] for plane in planes])

    def _in_frame(self, plane: Pixels) -> Pixels:
        return warp(plane, self.pose, self.grid.shape, edge=True)
