"""Join footage, the engine and the regions into one stream of separations."""

import warnings
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np

from bgsub.analysis import regions
from bgsub.engine.observer import Observer
from bgsub.engine.settings import Method, Settings
from bgsub.errors import InputError
from bgsub.frames import Mask, Pixels, Separation, Source
from bgsub.io.sources import Footage, open_source
from bgsub.io.sources.files import StrPath
from bgsub.jobs.options import Choices, Options, Region, parse_region

Input = StrPath | Iterable[StrPath] | Pixels


def separate(
    source: Input,
    method: Method = "rpca",
    *,
    observer: Observer | None = None,
    **choices: Unpack[Choices],
) -> Generator[Separation, None, None]:
    """Split footage into background and foreground, one frame at a time.

    `source` is a video, an image folder or stack, a list of images, or an array of shape
    (frames, H, W) or (frames, H, W, 3). The keywords are the options of `bgsub run`.
    Footage that can't be used raises `BgsubError`. If it turns out to be damaged part-way,
    the frames that can be read are followed by a `RuntimeWarning`.
    """
    options = Options(method, **choices)
    footage = open_footage(source, options)
    watched = watched_area(footage, options)
    observer = Observer() if observer is None else observer
    return _warn_of_damage(separations(footage, options, watched, observer), footage)


def repeatable(source: Input) -> Input:
    """An input that can be opened again, which what `Path.glob` gives cannot."""
    return list(source) if isinstance(source, Iterator) else source


def open_footage(source: Input, options: Options) -> Footage:
    """The part of an input that the options select, in their colour and at their scale."""
    return open_source(
        source, gray=options.gray, scale=options.scale, start=options.start, end=options.end
    )


def watched_area(footage: Footage, options: Options) -> Mask | None:
    """Where foreground counts, at the size of the masks; None if that is everywhere."""
    if not options.regions and not options.exclude:
        return None
    try:
        return regions.combine(
            [_region_mask(region, footage.full_size) for region in options.regions],
            [_region_mask(region, footage.full_size) for region in options.exclude],
            (footage.info.width, footage.info.height),
        )
    except InputError as error:
        raise InputError(f"{footage.info.name}: {error}") from None


def separations(
    source: Source, options: Options, watched: Mask | None, observer: Observer
) -> Generator[Separation, None, None]:
    """Run the engine on footage that was opened with `options`."""
    from bgsub.engine.offline import separate_source  # A result that is up to date needs no numba.

    settings = Settings(options.method, options.sensitivity, options.min_area * options.scale**2)
    reference = None
    if options.reference is not None:
        reference = open_source(
            options.reference, gray=options.gray, scale=options.scale, still_ok=True
        )
    with closing(separate_source(source, settings, observer, reference=reference)) as stream:
        for each in stream:
            yield (each if watched is None else replace(each, mask=each.mask & watched))


def _warn_of_damage(
    stream: Generator[Separation, None, None], footage: Footage
) -> Generator[Separation, None, None]:
    yield from stream
    if footage.damage:
        warnings.warn(footage.damage, RuntimeWarning, stacklevel=2)


def _region_mask(region: Region, size: tuple[int, int]) -> Mask:
    shape = parse_region(region)
    if not isinstance(shape, Path):
        return regions.draw_shape(shape, size)
    drawing = open_source(shape, gray=True, still_ok=True)
    if drawing.full_size != size:
        raise InputError(
            "the mask {} is {}×{}, but the frame is {}×{}".format(shape, *drawing.full_size, *size)
        )
    with closing(drawing.frames()) as frames:
        image = next(frames).picture.array()
    if not image.any():
        raise InputError(f"the mask {shape} is all black; paint the region white")
    if (white := image > image.max() / 2).all():  # As white paint on a clear layer may be saved.
        raise InputError(f"the mask {shape} is all white; paint the rest black, not transparent")
    return np.where(white, np.uint8(255), np.uint8(0))
