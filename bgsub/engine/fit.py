"""Fit a scene to sample frames, by alternating between its low-rank and its sparse part."""

from collections.abc import Iterable, Sequence
from typing import cast

import cv2
import numpy as np

from bgsub.engine.scene import Scene
from bgsub.frames import Floats, Mask, Picture
from bgsub.jit import kernel
from bgsub.lowrank.subspace import Subspace
from bgsub.vision.align import STILL, Pose, View
from bgsub.vision.detail import Detail
from bgsub.vision.grid import Grid, resized
from bgsub.vision.light import PEDESTAL, TILE, interpolate, relit
from bgsub.vision.masks import Noise, segment, square
from bgsub.vision.pixels import peak_errors, sharpest_plane, speck_contrast
from bgsub.vision.plate import clean_plate, first_variance, median, under_one_light
from bgsub.vision.shadows import darkest_shadow, shadow_evidence

# The size of the working grid, 480×270: finer sees smaller and fainter objects, and is slower.
MAX_CELLS = 132_000
# Directions beyond gain and offset. More follow more kinds of light, and hide more objects.
MAX_RANK = 5
# How much the light is doubted in each round of the fit: the first has learnt none of it.
DOUBTS = (2.0, 2.0, 1.0)
# Cells this close to a mask are not learnt from either.
MARGIN = 5
_SPECK_SAMPLES = 16


def fit_scene(
    pictures: Sequence[Picture],
    sensitivity: float,
    *,
    reference: Sequence[Picture] = (),
    earlier: Picture | None = None,
) -> Scene:
    """Learn a scene from pictures of one view, in order of time.

    `reference` pictures are known to be empty. `earlier` is the background that the fit before
    this one ended with, which keeps an object that rests through all the pictures in front.
    """
    known = [*reference] or ([earlier] if earlier else [])
    everything = [*pictures, *known]
    grid = Grid.suited_to(pictures, MAX_CELLS)
    images = np.empty((len(everything), 3, *grid.shape), np.float32)
    for image, picture in zip(images, everything, strict=True):
        image[:] = grid.shrink(picture)
    poses = _align(images, len(pictures))
    whole = np.full(grid.shape, 255, np.uint8)
    visible = [cv2.inRange(pose.to_reference(whole, outside=0), (255,), (255,)) for pose in poses]

    plate, variance = _first_guess(images, len(pictures), trusted=bool(reference))
    subspace, noise = Subspace(plate[None]), Noise(variance)
    filled = np.empty_like(images)
    for doubt in DOUBTS:
        clear, evidence = [], []
        for image, seen, out in zip(images, visible, filled, strict=True):
            background = subspace.synthesise(subspace.coefficients(image, noise.variance[0]))
            mask = segment(image, background, noise, sensitivity, doubt=doubt)
            evidence.append(shadow_evidence(image, background, mask))
            clear.append(seen & ~cv2.dilate(mask, square(MARGIN)))
            _light_like(image, background, clear[-1], out)
        _fill_in(images, np.array(clear), filled)
        subspace, coefficients = Subspace.fit(filled, min(MAX_RANK, len(images) // 3))
        noise = Noise(measure_variance(images, map(subspace.synthesise, coefficients), clear))
    noise = Noise(noise.variance, darkest_shadow(np.sum(evidence, axis=0)))
    del filled

    detail = Detail.average(grid, everything, poses, clear, subspace.mean)
    sharp, peaks = sharpest_plane(detail.plate), []
    for i in range(0, len(pictures), 1 + len(pictures) // _SPECK_SAMPLES):
        plane = poses[i].to_reference(sharpest_plane(pictures[i]), zoom=grid.factor)
        luma = subspace.synthesise(coefficients[i])[0]
        peaks.append(peak_errors(grid, plane, sharp, luma, subspace.mean[0]) * (clear[i] > 0))
    specks = speck_contrast(peaks, subspace.mean[0])
    return Scene(subspace, noise, detail, specks, View(subspace.mean[0]))


def measure_variance(
    images: Iterable[Floats], backgrounds: Iterable[Floats], clear: Sequence[Mask]
) -> Floats:
    """Luma and chroma noise of each cell, from its residuals where it is `clear` of objects."""
    sums = np.zeros((3, *clear[0].shape), np.float32)
    for image, background, cells in zip(images, backgrounds, clear, strict=True):
        _add_squares(image, background, cells, sums)
    # Few samples can make a cell look calmer than it is, so its neighbours set a floor.
    pooled = np.stack([cv2.GaussianBlur(plane, (0, 0), 2) for plane in sums])
    own, around = sums[:2] / (sums[2] + 1), pooled[:2] / (pooled[2] + 0.01)
    return cast("Floats", 1.1 * np.maximum(own, around))  # The fit itself absorbed some noise.


def _align(images: Floats, count: int) -> list[Pose]:
    """Move the images, in place, onto the one of the first `count` whose pose is most central."""
    shape = images.shape[2:]

    def poses_from(key: int) -> list[Pose]:
        view = View(images[key, 0].copy())
        return [view.locate(image[0]) or STILL for image in images]

    # Start from the image with the most contrast: a clip may begin in the dark.
    poses = poses_from(int(images[:count, 0, ::4, ::4].std(axis=(1, 2)).argmax()))
    shifts = np.array([pose.shifts(shape) for pose in poses[:count]])
    if (centre := np.median(shifts, axis=0)).any():
        poses = poses_from(int(np.abs(shifts - centre).sum(axis=(1, 2)).argmin()))
    for image, pose in zip(images, poses, strict=True):
        if pose is not STILL:
            image[:] = pose.image_to_reference(image)
    return poses


def _first_guess(images: Floats, count: int, *, trusted: bool) -> tuple[Floats, Floats]:
    """A plate and its noise. Images after the first `count` show the empty scene."""
    typical = median(images[: count : 1 + count // 16])
    levelled = under_one_light(images[:count], typical)
    variance = first_variance(levelled)
    known = median(images[count:]) if len(images) > count else None
    if known is not None and trusted:
        return relit(known, typical), variance
    return clean_plate(levelled, variance, known), variance


def _light_like(image: Floats, background: Floats, clear: Mask, out: Floats) -> None:
    """Write the background, lit as the clear tiles of the image are."""
    tiles = tuple(max(1, side // TILE) for side in clear.shape)
    seen, known, share = (
        resized(plane, tiles, cv2.INTER_AREA) for plane in (image[0], background[0], clear)
    )
    ratio = (np.maximum(seen, 0) + PEDESTAL) / (np.maximum(known, 0) + PEDESTAL)
    gain = interpolate(ratio, (share == 255).astype(np.float32))
    np.multiply(background, resized(gain, clear.shape), out=out)


@kernel
def _fill_in(images: Floats, clear: Mask, filled: Floats) -> None:
    """Turn backgrounds into images without objects.

    A clear cell takes the image's value. A hidden one keeps its background, corrected by the mean
    error where that cell is clear: so a cell that is mostly hidden converges in one round too.
    """
    count, channels, rows, columns = images.shape
    errors, seen = np.empty((2, columns), np.float32)
    for channel in range(channels):
        for y in range(rows):
            for x in range(columns):
                errors[x], seen[x] = 0, 0.01
            for i in range(count):
                for x in range(columns):
                    weight = np.float32(clear[i, y, x] > 0)
                    errors[x] += weight * (images[i, channel, y, x] - filled[i, channel, y, x])
                    seen[x] += weight
            for i in range(count):
                for x in range(columns):
                    shown, guess = images[i, channel, y, x], filled[i, channel, y, x]
                    filled[i, channel, y, x] = (
                        shown if clear[i, y, x] else guess + errors[x] / seen[x]
                    )


@kernel
def _add_squares(image: Floats, background: Floats, clear: Mask, sums: Floats) -> None:
    for y in range(clear.shape[0]):
        for x in range(clear.shape[1]):
            weight = np.float32(clear[y, x] > 0)
            luma = image[0, y, x] - background[0, y, x]
            u, v = image[1, y, x] - background[1, y, x], image[2, y, x] - background[2, y, x]
            sums[0, y, x] += weight * luma * luma
            sums[1, y, x] += weight * (u * u + v * v) * np.float32(0.5)
            sums[2, y, x] += weight
