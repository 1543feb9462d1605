"""Join footage, the engine and the regions into one stream of separations."""

import warnings
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Protocol

import numpy as np

from bgsub.analysis.regions import combine, draw_shape
from bgsub.analysis.sitter import NEVER_SEEN, Sitter
from bgsub.engine.observer import Observer
from bgsub.engine.settings import Method
from bgsub.errors import InputError
from bgsub.frames import Mask, Picture, Pixels, Separation, Source, VideoInfo
from bgsub.io.sources import Footage, open_source
from bgsub.io.sources.files import StrPath
from bgsub.jobs.options import BLUR, Options, Region, parse_region

Input = StrPath | Iterable[StrPath] | Pixels

_REFERENCE_FRAMES = 12


class Filmed(Protocol):
    """Footage or a camera. `duration` and `damage` are known once its frames have been read."""

    info: VideoInfo
    full_size: tuple[int, int]
    duration: float | None
    damage: str | None

    def time_of_day(self, index: int, time: float) -> datetime | None:
        """When the frame of this index and time was taken, if that is known."""


def separate(
    source: Input,
    method: Method = "rpca",
    *,
    rank: int | None = None,
    lam: float | None = None,
    gray: bool = False,
    scale: float = 1.0,
    fps: float | None = None,
    start: str | float | None = None,
    end: str | float | None = None,
    sensitivity: float = 1.0,
    min_area: float = 0,
    regions: Sequence[Region] = (),
    exclude: Sequence[Region] = (),
    reference: StrPath | None = None,
    min_event: float = 0.2,
    merge_gap: float = 2.0,
    observer: Observer | None = None,
) -> Generator[Separation, None, None]:
    """Split footage into background and foreground, one frame at a time.

    Parameters
    ----------
    source : path, list of paths, or (frames, H, W[, 3]) ndarray
        A video, an image folder or stack, a list of images, or an array.
    method : {"rpca", "pcp", "pca", "median", "mog2"}
        How backgrounds are estimated. All but "rpca" hold the whole clip in memory.
    rank : int, optional
        The directions beyond the mean that "pca" keeps, and the most that "rpca" may.
    lam : float, optional
        The λ of "pcp": more leaves less in the foreground. By default 1/√max(pixels, frames).
    gray : bool
        Whether to ignore colour.
    scale : float
        Resize first: 0.5 is half the width.
    fps : float, optional
        Frames a second, in place of the rate that the footage states or that is assumed.
    start, end : int, float or str, optional
        The span to read, without its end: a frame from 0, seconds, or a time such as "01:30".
    sensitivity : float
        Divides the margin between the noise and the threshold: 2 finds fainter things.
    min_area : float
        Blobs of fewer of the input's pixels are dropped.
    regions, exclude : list
        Where foreground counts, and where it does not: each a rectangle (x, y, w, h), a list of
        corners, "circle:x,y,r", or the path of a mask image.
    reference : path, optional
        A picture or clip of the empty scene.
    min_event, merge_gap : float
        The seconds of motion that make an event, and of pause that end one. Only `run` uses them.
    observer : Observer, optional
        Hears of progress, and of notices such as a cut.

    Yields
    ------
    Separation
        Each frame's, in order. If the footage turns out to be damaged, a `RuntimeWarning` follows
        the last.

    Raises
    ------
    BgsubError
        If the footage or an option cannot be used.

    Examples
    --------
    >>> masks = [s.mask for s in bgsub.separate("lobby.mp4", end=2.0)]  # doctest: +SKIP
    """
    options = Options.among(locals())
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
        source,
        gray=options.gray,
        scale=options.scale,
        fps=options.fps,
        start=options.start,
        end=options.end,
    )


def open_backdrop(options: Options) -> Footage | None:
    """The backdrop as footage, in which a colour is one flat frame. None stands for the blur."""
    if isinstance(options.backdrop, Path):
        return open_source(options.backdrop, still_ok=True)
    if options.backdrop in (None, BLUR):
        return None
    colour = list(bytes.fromhex(str(options.backdrop)[1:]))
    return open_source(np.full((1, 2, 2, 3), colour, np.uint8), still_ok=True)


def watched_area(footage: Filmed, options: Options) -> Mask | None:
    """Where foreground counts, at the size of the masks; None if that is everywhere."""
    if not options.regions and not options.exclude:
        return None
    try:
        return combine(
            [_region_mask(region, footage.full_size) for region in options.regions],
            [_region_mask(region, footage.full_size) for region in options.exclude],
            (footage.info.width, footage.info.height),
        )
    except InputError as error:
        raise InputError(f"{footage.info.name}: {error}") from None


def zone_masks(footage: Filmed, options: Options) -> dict[str, Mask]:
    """Each zone by its name, at the input's size."""
    masks = {}
    for name, zone in options.zones.items():
        try:
            masks[name] = _region_mask(zone, footage.full_size)
        except InputError as error:
            raise InputError(f"{footage.info.name}, zone {name}: {error}") from None
    return masks


def separations(
    source: Source,
    options: Options,
    watched: Mask | None,
    observer: Observer,
    *,
    busy: bool = False,
) -> Generator[Separation, None, None]:
    """Run the engine on footage that was opened with `options`."""
    from bgsub.engine.offline import separate_source  # A result that is up to date needs no numba.

    reference, sitter = options.reference, Sitter(source.info.expected_frames)
    empty = [] if reference is None else empty_pictures(reference, options, source.info)
    stream = separate_source(source, options.settings, observer, reference=empty, busy=busy)
    with closing(stream):
        for each in stream:
            sitter.add(each)
            yield within(watched, each)
    if options.method == "rpca" and not empty and sitter.is_there():
        observer.notice(NEVER_SEEN)


def within(watched: Mask | None, separation: Separation) -> Separation:
    """A separation without the foreground that isn't watched."""
    return separation if watched is None else replace(separation, mask=separation.mask & watched)


def empty_pictures(path: StrPath, options: Options, ours: VideoInfo) -> list[Picture]:
    """A few pictures from across a reference, which must have our size."""
    reference = open_source(path, gray=options.gray, scale=options.scale, still_ok=True)
    theirs = reference.info
    if (theirs.width, theirs.height) != (ours.width, ours.height):
        raise InputError(
            f"{theirs.name}: the reference is {theirs.width}×{theirs.height}, "
            f"but {ours.name} is {ours.width}×{ours.height}"
        )
    step = max(1, (theirs.expected_frames or 0) // _REFERENCE_FRAMES)
    with closing(reference.frames(step)) as frames:
        return [frame.picture for frame in islice(frames, _REFERENCE_FRAMES)]


def _warn_of_damage(
    stream: Generator[Separation, None, None], footage: Footage
) -> Generator[Separation, None, None]:
    yield from stream
    if footage.damage:
        warnings.warn(footage.damage, RuntimeWarning, stacklevel=2)


def _region_mask(region: Region, size: tuple[int, int]) -> Mask:
    shape = parse_region(region)
    if not isinstance(shape, Path):
        return draw_shape(shape, size)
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
