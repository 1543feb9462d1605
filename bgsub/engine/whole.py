"""The methods that decompose the whole gray pixels-by-frames matrix at once: pcp and pca."""

import math
from bisect import bisect
from collections.abc import Generator
from contextlib import closing
from functools import partial
from typing import cast

import numpy as np
import psutil

from bgsub.engine.fit import MAX_RANK
from bgsub.engine.judge import Judge
from bgsub.engine.observer import Observer
from bgsub.engine.settings import Settings
from bgsub.errors import InputError
from bgsub.frames import Floats, Frame, Picture, Pixels, Separation, Source, VideoInfo
from bgsub.imaging.grid import LUMA
from bgsub.lowrank.pca import pca
from bgsub.lowrank.pcp import pcp, peak_bytes
from bgsub.methods.rpca.detail import in_type
from bgsub.methods.rpca.plate import median
from bgsub.threads import budget, ordered_map

# The share of the free memory that a matrix and its solver may take.
MEMORY_SHARE = 0.85
_COLOUR_SAMPLES = 15


def separate_whole(
    source: Source, settings: Settings, observer: Observer
) -> Generator[Separation, None, None]:
    """Decompose the luma of all frames. A colour background gets the clip's median colours."""
    frames, typical = _read(source, settings, observer)
    matrix = frames.reshape(len(frames), -1).T
    if settings.method == "pcp":
        low_rank = pcp(matrix, progress=lambda n, _: observer.progress("solving", n, None)).low_rank
    else:
        low_rank = pca(matrix, pca_rank(matrix.shape)).low_rank
    backgrounds = low_rank.T.reshape(frames.shape)
    judge = Judge.measure(frames, backgrounds)

    def separate(numbered: tuple[int, Frame]) -> Separation:
        i, frame = numbered
        mask = judge.mask(frames[i], backgrounds[i], settings)
        render = partial(_coloured, backgrounds[i], typical)
        return Separation(frame.index, frame.time, mask, frame.picture, render)

    with closing(source.frames()) as again:
        numbered = zip(range(len(frames)), again, strict=False)
        yield from ordered_map(separate, numbered, workers=budget(), ahead=budget() + 1)
        next(again, None)  # A source knows its length and damage once it has been read to the end.


def pca_rank(shape: tuple[int, ...]) -> int:
    """The rank at which PCA is the baseline for a pixels-by-frames matrix: at most `rpca`'s.

    The knee of a video's singular values lies far higher, where L holds the objects too.
    """
    return max(1, min(MAX_RANK, min(shape) // 10))


def _read(source: Source, settings: Settings, observer: Observer) -> tuple[Pixels, Picture]:
    """All frames' luma as (frames, H, W), and their median picture."""
    info, available = source.info, MEMORY_SHARE * psutil.virtual_memory().available
    expected = info.expected_frames or 0
    lumas: list[Pixels] = []
    samples: list[Picture] = []
    step, start = 1, 0
    with closing(source.frames()) as frames:
        for frame in frames:
            lumas.append(_luma(frame.picture))
            start = frame.index if len(lumas) == 1 else start
            _check_memory(info, settings, lumas[0], start, max(expected, len(lumas)), available)
            if len(lumas) % step == 0:
                samples.append(frame.picture)
            if len(samples) > 2 * _COLOUR_SAMPLES:
                samples, step = samples[1::2], 2 * step
            observer.progress("reading", len(lumas), info.expected_frames)
    planes = zip(*(sample.planes for sample in samples), strict=True)
    typical = Picture(tuple(median(np.array(each)) for each in planes), samples[0].yuv)
    return np.array(lumas), typical


def _check_memory(
    info: VideoInfo, settings: Settings, luma: Pixels, start: int, count: int, available: float
) -> None:
    """Refuse `count` frames like `luma` if they are too many, and name what would fit."""

    def needed(frames: int, scale: float = 1) -> float:
        pixels = math.ceil(luma.size * scale**2)
        # Reading holds the frames twice for a moment, which is less than the solver then takes.
        return frames * pixels * luma.itemsize + peak_bytes((pixels, frames), luma.dtype)

    if needed(count) > available:
        room = 0.9 * available  # Other programs' memory comes and goes.
        percent = bisect(range(1, 100), room, key=lambda each: needed(count, each / 100))
        frames = bisect(range(1, count), room, key=needed)
        raise InputError(
            f"{info.name}: --method {settings.method} would need {needed(count) / 1e9:.3g} GB for "
            f"{count} frames of {info.width}×{info.height}, and {available / 1e9:.3g} GB is free; "
            f"use --scale {info.scale * max(percent, 1) / 100:.2g} or --end {start + frames}, "
            "or --method rpca"
        )


def _luma(picture: Picture) -> Pixels:
    """A copy of the picture's luma, in its own units and, if that is 16 bits or less, its type."""
    plane = picture.planes[0]
    luma = plane if plane.ndim == 2 else plane @ LUMA
    narrow = plane.dtype in (np.uint8, np.uint16)
    return in_type(luma, plane.dtype if narrow else np.dtype(np.float32)).copy()


def _coloured(luma: Pixels, typical: Picture) -> Picture:
    first, *chroma = typical.planes
    if first.ndim == 3:
        luma = first + cast("Floats", luma - first @ LUMA)[..., None]
    return Picture((in_type(np.ascontiguousarray(luma), first.dtype), *chroma), typical.yuv)
