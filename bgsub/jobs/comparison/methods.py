"""Each method's backgrounds for a clip, and what it tells of its own workings."""

import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import cv2
import numpy as np

from bgsub.engine.fit import fit_scene
from bgsub.engine.observer import Observer
from bgsub.engine.offline import separate_source
from bgsub.engine.settings import Settings
from bgsub.engine.shots import stretches
from bgsub.engine.whole import pca_rank
from bgsub.frames import Pixels
from bgsub.jobs.comparison.clip import Clip
from bgsub.jobs.notebook import Notebook
from bgsub.lowrank.pca import PCAResult, pca
from bgsub.lowrank.pcp import pcp
from bgsub.methods.rpca.detail import in_type
from bgsub.methods.rpca.plate import median
from bgsub.render.display import Display


@dataclass(frozen=True, eq=False)
class Fit:
    """`backgrounds` have the clip's shape and type, so that all are rounded alike.

    `rank` leaves out the mean picture, where a method has one. `details` go into the report.
    `own_masks` are those that a method makes by its own rule.
    """

    backgrounds: Pixels
    seconds: float
    rank: int | None = None
    details: dict[str, Any] = field(default_factory=dict)
    components: PCAResult | None = None
    own_masks: Pixels | None = None


def fit_rpca(clip: Clip, observer: Observer) -> Fit:
    """The default method of `bgsub run`."""
    settings, rank, notes = Settings(), 0, Notebook(observer)
    # The rank is read from a fit of its own, which also keeps compiling out of the time.
    for stretch in stretches(clip, Observer()):
        scene = fit_scene([sample.picture for sample in stretch.samples], settings.sensitivity)
        scene.separate(stretch.samples[0], settings).render_background()
        rank = max(rank, len(scene.subspace.vectors) - 1)
    began = time.perf_counter()
    backgrounds, masks = np.empty_like(clip.images), np.empty(clip.images.shape, bool)
    with closing(separate_source(clip, settings, notes)) as separations:
        for place, separation in enumerate(separations):
            backgrounds[place], masks[place] = separation.background, separation.mask
            observer.progress("rpca", place + 1, len(backgrounds))
    seconds = time.perf_counter() - began
    return Fit(backgrounds, seconds, rank, {"notices": notes.notices}, own_masks=masks)


def fit_pcp(clip: Clip, observer: Observer) -> Fit:
    """The convex program."""
    pcp(clip.images[:2, :8, :8].reshape(2, -1).T)  # Keeps compiling out of the time.
    began = time.perf_counter()
    found = pcp(clip.matrix, progress=lambda n, _: observer.progress("pcp", n, None))
    backgrounds = _as_images(found.low_rank, clip.images)
    seconds = time.perf_counter() - began
    details = {
        "iterations": int(found.n_iter),
        "converged": bool(found.converged),
        "residuals": found.residuals.tolist(),
        "objectives": found.objectives.tolist(),
        "nonzero_share": np.count_nonzero(found.sparse) / found.sparse.size,
    }
    return Fit(backgrounds, seconds, int(found.rank), details)


def fit_pca(clip: Clip, observer: Observer) -> Fit:
    """The centred truncated SVD, at the rank of `bgsub run --method pca`."""
    observer.progress("pca", 0, 1)
    began = time.perf_counter()
    found = pca(clip.matrix, pca_rank(clip.matrix.shape))
    backgrounds = pca_backgrounds(found, found.rank, clip.images)
    details = {
        "knee": found.knee,
        "singular_values": found.singular_values.tolist(),
        "explained_variance": found.explained.tolist(),
    }
    return Fit(backgrounds, time.perf_counter() - began, int(found.rank), details, found)


def pca_backgrounds(
    components: PCAResult, rank: int, images: Pixels, places: list[int] | slice = slice(None)
) -> Pixels:
    """The mean plus the first `rank` components, for some of the `images`."""
    low_rank = components.coefficients[:rank, places].T @ components.directions[:, :rank].T
    low_rank += components.mean
    return _as_images(low_rank.T, images)


def fit_median(clip: Clip, observer: Observer) -> Fit:
    """Each pixel's median over time."""
    observer.progress("median", 0, 1)
    began = time.perf_counter()
    plate = np.array([median(clip.images[:, row]) for row in range(clip.info.height)])
    backgrounds = np.broadcast_to(plate, clip.images.shape).copy()
    return Fit(backgrounds, time.perf_counter() - began, 1)


def fit_mog2(clip: Clip, observer: Observer) -> Fit:
    """OpenCV's mixture of Gaussians at its defaults, which takes 8-bit frames."""
    display = Display.fit(clip)
    unit = (display.white - display.black) / 255
    backgrounds, masks = np.empty_like(clip.images), np.empty(clip.images.shape, bool)
    began = time.perf_counter()
    subtractor = cv2.createBackgroundSubtractorMOG2()
    for place, image in enumerate(clip.images):
        masks[place] = subtractor.apply(display.levels(image)) == 255  # 127 is a shadow.
        background = subtractor.getBackgroundImage().astype(np.float32) * unit + display.black
        backgrounds[place] = in_type(background, image.dtype)
        observer.progress("mog2", place + 1, len(backgrounds))
    return Fit(backgrounds, time.perf_counter() - began, own_masks=masks)


FITS: dict[str, Callable[[Clip, Observer], Fit]] = {
    "rpca": fit_rpca,
    "pcp": fit_pcp,
    "pca": fit_pca,
    "median": fit_median,
    "mog2": fit_mog2,
}


def _as_images(matrix: Pixels, like: Pixels) -> Pixels:
    """A pixels-by-frames matrix as images, converted one by one to spare memory."""
    images = np.empty((matrix.shape[1], *like.shape[1:]), like.dtype)
    for image, column in zip(images, matrix.T, strict=True):
        image[:] = in_type(column, like.dtype).reshape(image.shape)
    return images
