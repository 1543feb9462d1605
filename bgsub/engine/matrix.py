"""Read footage into one gray matrix, if there is memory for it, and fit a method to that."""

import math
from bisect import bisect
from contextlib import closing

import numpy as np

from bgsub.engine.observer import Observer
from bgsub.engine.settings import Settings
from bgsub.errors import InputError
from bgsub.frames import Picture, Pixels, Source, VideoInfo
from bgsub.imaging.grid import Grid, computable
from bgsub.imaging.pictures import median_picture, to_gray
from bgsub.imaging.sampling import Sampler
from bgsub.lowrank.pcp import peak_bytes
from bgsub.machine import available_memory
from bgsub.methods.matrix import Decomposition, Matrix, fit_median, fit_mog2, fit_pca, fit_pcp

# The share of the free memory that a matrix and its solver may take.
MEMORY_SHARE = 0.85
_COLOUR_SAMPLES = 21
# A λ this many times the usual one, or this many times less, is more likely a slip than a choice.
_FAR_LAM = 20


def read_matrix(source: Source, method: str, observer: Observer) -> Matrix:
    """All the frames of a source, in gray."""
    info, available = source.info, MEMORY_SHARE * available_memory()
    images: list[Pixels] = []
    places: dict[int, int] = {}
    samples = Sampler[Picture](_COLOUR_SAMPLES)
    with closing(source.frames()) as frames:
        for frame in frames:
            places[frame.index] = len(images)
            images.append(computable(to_gray(frame.picture).planes[0]))
            count = max(info.expected_frames or 0, len(images))
            _check_memory(info, method, images[0], next(iter(places)), count, available)
            samples.offer(frame.index, frame.picture)
            observer.progress("reading", len(images), info.expected_frames)
    grid = Grid.suited_to([to_gray(picture) for picture in samples.items])
    return Matrix(np.array(images), places, grid, median_picture(samples.items))


def decompose(
    matrix: Matrix, name: str, settings: Settings, observer: Observer, components: int = 1
) -> Decomposition:
    """Fit a method other than rpca to the footage of this `name`. See `fit_pca` on `components`."""

    def progress(done: int) -> None:
        observer.progress("solving", done, None)

    count, usual = len(matrix.images), matrix.default_lam
    match settings.method:
        case "median":
            return fit_median(matrix)
        case "mog2":
            return fit_mog2(matrix, progress)
        case "pca":
            if (settings.rank or 0) > (most := min(matrix.images[0].size, count - 1)):
                raise InputError(
                    f"{name}: PCA finds at most {most} directions in these {count} frames, "
                    f"not {settings.rank}; lower --rank"
                )
            return fit_pca(matrix, settings.rank, components)
    if settings.lam and not 1 / _FAR_LAM < settings.lam / usual < _FAR_LAM:
        observer.notice(
            f"--lam {settings.lam:g} is far from the usual {usual:.2g} for these frames, "
            f"so nearly everything may go into {'L' if settings.lam > usual else 'S'}"
        )
    return fit_pcp(matrix, settings.lam, progress)


def _check_memory(
    info: VideoInfo, method: str, image: Pixels, start: int, count: int, available: float
) -> None:
    """Refuse `count` frames like `image` if they are too many, and name what would fit."""

    def needed(frames: int, scale: float = 1) -> float:
        pixels = math.ceil(image.size * scale**2)
        # Reading holds the frames twice for a moment, and no method takes more than pcp does.
        return frames * pixels * image.itemsize + peak_bytes((pixels, frames), image.dtype)

    if needed(count) > available:
        room = 0.9 * available  # Other programs' memory comes and goes.
        percent = bisect(range(1, 100), room, key=lambda each: needed(count, each / 100))
        frames = bisect(range(1, count), room, key=needed)
        raise InputError(
            f"{info.name}: --method {method} would need {needed(count) / 1e9:.3g} GB for "
            f"{count} frames of {info.width}×{info.height}, and {available / 1e9:.3g} GB is free; "
            f"use --scale {info.scale * max(percent, 1) / 100:.2g} or --end {start + frames}"
            + (", or --method rpca" if method != "rpca" else "")
        )
