"""Fit a scene to sample frames, by alternating between its low-rank and its sparse part."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

import numpy as np
from threadpoolctl import threadpool_limits

from bgsub.engine.scene import Scene
from bgsub.frames import Floats, Mask, Picture
from bgsub.imaging.grid import Grid, grown, resized
from bgsub.imaging.registration import STILL, Pose, View
from bgsub.lowrank.subspace import Subspace, fill_in
from bgsub.masking.cleanup import segment
from bgsub.masking.noise import Noise, first_noise, measure_variance, with_tremor
from bgsub.masking.shadows import BINS, darkest_shadow, shadow_evidence
from bgsub.methods.rpca.clear import clear_cells, gains_behind
from bgsub.methods.rpca.detail import Detail
from bgsub.methods.rpca.drift import drifting_cells, never_abrupt
from bgsub.methods.rpca.plate import clean_plate, median, under_one_light
from bgsub.threads import budget, ordered_map

T = TypeVar("T")

# The size of the working grid, 360×288: finer sees smaller and fainter objects, and is slower.
MAX_CELLS = 104_000
# Directions beyond gain and offset. More follow more kinds of light, and hide more objects.
MAX_RANK = 5
# A direction must change the frame by this many levels (RMS). Fainter ones are no light, but traces
# of objects.
FAINTEST = 0.8
# How much corrections for light are doubted in each round of the fit: at first none is learnt.
DOUBTS = (2.0, 1.0)
# Something masked in more than this share of the samples is background after all.
ALWAYS = 0.9


class _Samples(NamedTuple):
    images: Floats  # (n, 3, rows, columns), aligned.
    visible: list[Mask]  # The cells that each one shows.
    calm: Mask  # The cells that no object comes to or leaves.
    proven: bool  # Whether the empty scene is known from elsewhere.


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
    grid = Grid.suited_to(pictures, MAX_CELLS)
    empty = reference or ([earlier] if earlier else [])
    everything = [*pictures, *(grid.conform(picture, pictures[0]) for picture in empty)]
    images = np.empty((len(everything), 3, *grid.shape), np.float32)
    _for_each(lambda i: np.copyto(images[i], grid.shrink(everything[i])), images)
    poses, visible = _align(images, len(pictures))

    plate, noise, calm = _first_guess(images, len(pictures), sensitivity, trusted=bool(reference))
    samples, subspace = _Samples(images, visible, calm, proven=bool(empty)), Subspace(plate[None])
    # One BLAS thread sums in one order, so the masks do not depend on the number of cores.
    with threadpool_limits(1, "blas"):
        for doubt in DOUBTS:
            subspace, noise, clear = _refit(samples, subspace, noise, sensitivity, doubt)
    detail = Detail.average(grid, everything, poses, clear, subspace.mean)
    return Scene(subspace, with_tremor(noise, subspace.mean[0]), detail, View(subspace.mean[0]))


def _refit(
    samples: _Samples, subspace: Subspace, noise: Noise, sensitivity: float, doubt: float
) -> tuple[Subspace, Noise, list[Mask]]:
    """One round: mask the objects, paint them over, and fit the rest. Also gives what was clear."""
    images, visible, calm, proven = samples
    backgrounds = np.empty_like(images)
    evidence = np.empty((len(images), 2, BINS))

    def find_objects(i: int) -> Mask:
        backgrounds[i] = subspace.synthesise(subspace.coefficients(images[i], noise.variance[0]))
        return segment(images[i], backgrounds[i], replace(noise, shadow=1), sensitivity, doubt)

    def find_clear(i: int) -> Mask:
        evidence[i] = shadow_evidence(images[i], backgrounds[i], masks[i])
        backgrounds[i] *= resized(gains[i], calm.shape)
        clear = clear_cells(images[i], backgrounds[i], masks[i], calm, noise)
        return visible[i] & (clear | drifting & calm)

    masks = _for_each(find_objects, images)
    if not proven:  # What nearly every sample disagrees with is an error in the plate.
        always = np.count_nonzero(masks, axis=0) > ALWAYS * len(masks)
        calm = calm | grown(always * np.uint8(255), 5)
    drifting = drifting_cells(calm, masks)
    masks = [mask & ~drifting for mask in masks]
    gains = gains_behind(images, backgrounds, masks)
    clear = _for_each(find_clear, images)
    fill_in(images, np.array(clear), backgrounds)
    fitted, coefficients = Subspace.fit(backgrounds, min(MAX_RANK, len(images) // 3), FAINTEST)
    variance = measure_variance(images, map(fitted.synthesise, coefficients), clear)
    return fitted, Noise(variance, noise.clutter, darkest_shadow(evidence.sum(axis=0))), clear


def _align(images: Floats, count: int) -> tuple[list[Pose], list[Mask]]:
    """Move the images, in place, onto the one of the first `count` whose pose is most central.

    Returns their poses, and the cells that each shows. The others are taken from that central one.
    """

    def poses_from(key: int) -> list[Pose]:
        view = View(images[key, 0].copy())
        return _for_each(lambda i: view.locate(images[i, 0]) or STILL, images)

    # Start from the image with the most contrast: a clip may begin in the dark.
    key = int(images[:count, 0, ::4, ::4].std(axis=(1, 2)).argmax())
    poses = poses_from(key)
    shifts = np.array([pose.shifts(images.shape[2:]) for pose in poses[:count]])
    if (centre := np.median(shifts, axis=0)).any():
        key = int(np.abs(shifts - centre).sum(axis=(1, 2)).argmin())
        poses = poses_from(key)
    visible = [pose.covered(images.shape[2:]) for pose in poses]
    for image, pose, seen in zip(images, poses, visible, strict=True):
        if pose is not STILL:
            gain = image[0].mean() / max(images[key, 0].mean(), 1)
            image[:] = np.where(seen, pose.image_to_reference(image), gain * images[key])
    return poses, visible


def _first_guess(
    images: Floats, count: int, sensitivity: float, *, trusted: bool
) -> tuple[Floats, Noise, Mask]:
    """A plate, its noise and its calm cells. Images after the first `count` show it empty."""
    typical = median(images[: count : 1 + count // 16])
    levelled, gains = under_one_light(images[:count], typical, sensitivity)
    noise = first_noise(levelled)
    if len(images) == count:
        return (
            clean_plate(levelled, noise.variance, typical),
            noise,
            never_abrupt(levelled, gains, noise.clutter, sensitivity),
        )
    empty = median(under_one_light(images[count:], typical)[0])
    if np.abs(empty[1:]).max() < 1:  # A gray reference says nothing about colour.
        empty[1:] = typical[1:]
    if trusted:
        return empty, noise, np.zeros(empty.shape[1:], np.uint8)
    plate = clean_plate(levelled, noise.variance, empty, proven=True)
    levelled[0] = empty  # So that what has rested since before these images did once arrive.
    return plate, noise, never_abrupt(levelled, gains, noise.clutter, sensitivity)


def _for_each(work: Callable[[int], T], images: Floats) -> list[T]:
    return list(ordered_map(work, range(len(images)), workers=budget(), ahead=len(images)))
