"""Fit the model to sample frames, by alternating between its low-rank and its sparse part."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import cv2
import numpy as np

from bgsub.frames import Floats, Mask, Picture
from bgsub.imaging.grid import GRAY, Grid, colourfulness, resized
from bgsub.imaging.morphology import grown
from bgsub.imaging.pictures import median
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL, Pose, Registrar
from bgsub.lowrank.blocks import serial_blas
from bgsub.lowrank.subspace import Subspace, fill_in
from bgsub.masking.first_noise import first_noise
from bgsub.masking.light import relit, under_one_light
from bgsub.masking.model import MaskModel
from bgsub.masking.noise import Noise
from bgsub.masking.parameters import MaskParameters
from bgsub.masking.shadows import clear_of
from bgsub.methods.rpca.drift import drifting_cells, gradual_cells
from bgsub.methods.rpca.model import Rpca, uncertainty_of
from bgsub.methods.rpca.mosaic import mosaic
from bgsub.methods.rpca.outlines import by_outlines, ghosts
from bgsub.methods.rpca.parameters import RpcaParameters
from bgsub.methods.rpca.parked import Parked
from bgsub.threads import map_all

# A direction must change the frame by this many levels (RMS). Fainter ones are no light, but traces
# of objects.
FAINTEST = 0.8
# Two samples agree within these levels of luma, plus two standard deviations of noise. The latter
# stops at NOISIEST, since a crowd looks like noise at first.
AGREEMENT, NOISIEST = 6, 10


class Fit(NamedTuple):
    """A model, the aligned images that it was fitted to, and their backgrounds."""

    model: Rpca
    images: Floats
    backgrounds: Floats


class _Guess(NamedTuple):
    plate: Floats
    noise: Noise
    gradual: Mask  # The cells that no object comes to or leaves.
    parked: Floats  # What the plate lacks of the empty scene that was given.


def fit_rpca(
    pictures: Sequence[Picture],
    parameters: RpcaParameters,
    masking: MaskParameters,
    *,
    reference: Sequence[Picture] = (),
    earlier: Picture | None = None,
) -> Fit:
    """Learn the background from pictures of one view, in order of time.

    `reference` pictures are known to be empty. `earlier` is the background that the fit before
    this one ended with, which keeps an object that rests through all the pictures in front.
    """
    grid, count = Grid.suited_to(pictures), len(pictures)
    empty = reference or ([earlier] if earlier else [])
    everything = [*pictures, *(grid.conform(picture, pictures[0]) for picture in empty)]
    images = _stacked(grid.shrink, everything, grid.shape)
    poses = _align(images, count) if parameters.register else [STILL] * len(images)
    visible = np.array([pose.covered(grid.shape) for pose in poses])

    with serial_blas():  # One thread sums in one order, whatever the number of cores.
        first, noise, gradual, parked = _first_guess(
            images, count, parameters, masking, trusted=bool(reference)
        )
        subspace, backgrounds = Subspace(first[None]), np.empty_like(images)
        for turn in range(parameters.rounds):
            coefficients = _project(subspace, noise, images, backgrounds)
            noise = first_noise(images, backgrounds, masking) if turn else noise
            # In the first round no light has been learnt, so every change of it is a guess.
            wary = masking if turn else replace(masking, light_error=2 * masking.light_error)
            guesses = (None if turn else uncertainty_of(subspace, c, None) for c in coefficients)
            models = [MaskModel(wary, noise.widened(each)) for each in guesses]
            clear = visible & _clear_cells(images, backgrounds, subspace.mean, models, gradual)
            fill_in(images, clear, backgrounds)
            subspace = Subspace.fit(backgrounds, min(parameters.max_rank, count // 3), FAINTEST)
    coefficients = _project(subspace, noise, images, backgrounds)
    # Settings that only a sample or two show, such as a flash, have not been learnt.
    familiar = np.quantile(coefficients, (0.05, 0.95), axis=0).astype(np.float32)
    plate = Plate.average(grid, everything, poses, list(clear), subspace.mean)
    registrar = Registrar(subspace.mean[0]) if parameters.register else None
    kept = Parked(plate, parked, (everything[-1], poses[-1])) if parked.any() else None
    rpca = Rpca(subspace, noise.variance[0], plate, registrar, familiar, kept)
    return Fit(rpca, images[:count], backgrounds[:count])


def _stacked(
    make: Callable[[Any], Floats], items: Sequence[Any] | Floats, shape: tuple[int, ...]
) -> Floats:
    """An image for each item, in one array. A list of them first would double the memory."""
    images = np.empty((len(items), 3, *shape), np.float32)
    map_all(lambda item, out: np.copyto(out, make(item)), items, images)
    return images


def _project(subspace: Subspace, noise: Noise, images: Floats, out: Floats) -> Floats:
    """The images' coefficients. Their backgrounds are written to `out`."""

    def project(image: Floats, background: Floats) -> Floats:
        coefficients = subspace.coefficients(image, noise.variance[0])
        background[:] = subspace.synthesise(coefficients)
        return coefficients

    return np.array(map_all(project, images, out))


def _clear_cells(
    images: Floats, backgrounds: Floats, mean: Floats, models: list[MaskModel], gradual: Mask
) -> Mask:
    """The cells of each image that may be learnt: all but objects and their shadows."""

    def find(i: int) -> tuple[Mask, Mask]:
        image, background, model = images[i], backgrounds[i], models[i]
        mask = model.cells(image, background).mask
        # Left masked, an error of the model would never be learnt, and so would confirm itself.
        # It has no outline of its own, but that of the background or none.
        change = image[0] - background[0] - (images[i - 1, 0] - backgrounds[i - 1, 0])
        around, least = grown(mask, 5), model.parameters.relit + 0.1
        errors = mask & relit(image[0], background[0], around, least)
        # To fit an uneven light that it has not learnt, the model may flatten the mean's edges.
        errors |= mask & relit(image[0], mean[0], around, least)
        errors |= ghosts(mask & ~errors, change, image, background)
        return mask & ~errors, errors

    masks, errors = np.array(map_all(find, range(len(images)))).swapaxes(0, 1)
    drifting = drifting_cells(gradual, masks)
    clear = map_all(clear_of, masks & ~drifting, images, backgrounds, (m.noise for m in models))
    return cast("Mask", np.array(clear) | drifting | errors)


def _align(images: Floats, count: int) -> list[Pose]:
    """Move the images, in place, onto the one of the first `count` whose pose is most central.

    Returns their poses. The cells that an image does not show are taken from the central one.
    """

    def poses_from(key: int) -> list[Pose]:
        registrar = Registrar(images[key, 0].copy())
        return map_all(lambda image: registrar.locate(image[0]) or STILL, images)

    # Start from the image with the most contrast: a clip may begin in the dark.
    key = int(images[:count, 0, ::4, ::4].std(axis=(1, 2)).argmax())
    poses = poses_from(key)
    shifts = np.array([pose.shifts(images.shape[2:]) for pose in poses[:count]])
    if (centre := np.median(shifts, axis=0)).any():
        key = int(np.abs(shifts - centre).sum(axis=(1, 2)).argmin())
        poses = poses_from(key)
    for image, pose in zip(images, poses, strict=True):
        if pose is not STILL:
            seen = pose.covered(images.shape[2:])
            gain = image[0].mean() / max(images[key, 0].mean(), 1)
            image[:] = np.where(seen, pose.image_to_reference(image), gain * images[key])
    return poses


def _with_colour(images: Floats) -> Floats:
    """The images, with the others' colours for those that have none, such as a gray reference."""
    colour = np.array([colourfulness(image) for image in images])
    gray = colour < GRAY * colour.max()
    if gray.any():
        images = images.copy()
        images[gray, 1:] = median(images[~gray, 1:])
    return images


def _first_guess(
    images: Floats,
    count: int,
    parameters: RpcaParameters,
    masking: MaskParameters,
    *,
    trusted: bool,
) -> _Guess:
    """Start from a mosaic, or from the images after the first `count`, which show no objects."""
    images = _with_colour(images)
    typical = median(images[: count : 1 + count // 16])
    level = partial(under_one_light, like=typical, sensitivity=masking.sensitivity)
    levelled = _stacked(level, images, images.shape[2:])
    samples, empty = levelled[:count], levelled[count:]
    noise = first_noise(samples, [typical] * count, masking)
    tolerance = np.minimum(2 * np.sqrt(noise.variance[[0, 1, 1]]), NOISIEST) + AGREEMENT / 2
    tolerance[0] += AGREEMENT / 2
    if len(empty):
        start = median(empty)
    else:
        start = mosaic(samples, typical, tolerance) if parameters.mosaic else typical
    plate = start
    if parameters.outlines and not trusted:
        plate = by_outlines(plate, samples, typical, tolerance, proven=len(empty) > 0)
    # With the empty scene first, what has rested since before the samples did once arrive.
    gradual = gradual_cells(
        np.roll(levelled[..., ::2, ::2], len(empty), axis=0), masking.sensitivity
    )
    gradual = resized(gradual, images.shape[2:], cv2.INTER_NEAREST)
    learns_drift = parameters.drift and not trusted
    return _Guess(plate, noise, gradual * learns_drift, (start - plate) * (len(empty) > 0))
