"""Open any kind of source, and give the chosen span of it at the chosen size."""

import os
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Frame, Picture, Pixels, VideoInfo
from bgsub.imaging.pictures import resize, to_gray
from bgsub.io import sources
from bgsub.io.sources.arrays import ArrayReader, NpyReader
from bgsub.io.sources.files import (
    TIFF_SIGNATURES,
    UNREAD_SUFFIXES,
    StrPath,
    check_file,
    images_in,
    is_image,
    natural_key,
)
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import ENDS_EARLY, Damaged, Entries, Entry, Reader, scaled_size


def open_source(
    what: StrPath | Iterable[StrPath] | Pixels,
    *,
    gray: bool = False,
    scale: float = 1.0,
    start: Position | str | float | None = None,
    end: Position | str | float | None = None,
    fps: float | None = None,
    still_ok: bool = False,
) -> "Footage":
    """Open a video, stack or image folder, a list of images, or a (frames, H, W[, 3]) array.

    `start` is inclusive and `end` exclusive; an int is a frame number and a float is seconds.
    With `fps`, frame n is at n / `fps` seconds, whatever times the footage states.
    Fewer than two frames are an error, unless `still_ok`. Raises InputError.
    """
    if fps is not None and not 1e-9 <= fps <= 1e9:
        raise InputError(f"{fps:g} is not a frame rate; give frames a second, such as 30 or 0.1")
    span = (
        Position.parse(0 if start is None else start),
        None if end is None else Position.parse(end),
    )
    return Footage(_reader(what, gray), gray, scale, *span, fps, still_ok)


def _reader(what: StrPath | Iterable[StrPath] | Pixels, gray: bool) -> Reader:
    if isinstance(what, str | os.PathLike):
        if not os.fspath(what):  # Path would take it for the current folder.
            raise InputError("the input's name is empty; give the path of a video or a folder")
        return _path_reader(Path(what), gray)
    if isinstance(what, Iterator):  # As from Path.glob.
        what = list(what)
    if isinstance(what, np.ndarray) or not all(isinstance(p, str | os.PathLike) for p in what):
        return ArrayReader(what)
    paths = sorted(map(Path, what), key=natural_key)
    if not paths:
        raise InputError("the list of images is empty; check the pattern that made it")
    if len(paths) == 1:
        return _path_reader(paths[0], gray)
    for path in paths:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises where access is denied)
            check_file(path)
        if not is_image(path):
            raise InputError(f"{path}: not an image, so no part of a sequence; give it on its own")
    name = paths[0].parent / f"{paths[0].name} to {paths[-1].name}"
    return sources.stills.StillsReader(str(name), paths)


def _path_reader(path: Path, gray: bool) -> Reader:
    if os.path.isdir(path):  # noqa: PTH112 (as above)
        return sources.stills.StillsReader(str(path), images_in(path))
    head = check_file(path)
    if head.startswith(b"\x93NUMPY"):
        return NpyReader(path)
    if head.startswith(TIFF_SIGNATURES):
        return sources.tiff.TiffReader(path)
    if path.suffix.lower() in UNREAD_SUFFIXES:  # FFmpeg would find stray pictures in some.
        raise InputError(
            f"{path}: {path.suffix} is a format that bgsub does not read; "
            "export it as a video, a TIFF stack or images"
        )
    if is_image(path):
        animated = sources.stills.animation_format(path)
        if animated is None:
            return sources.stills.StillsReader(str(path), [path])
        if animated not in ("PNG", "GIF"):
            return sources.stills.AnimationReader(path)
    return sources.video.VideoReader(path, gray)


class Footage:
    """A source of frames, made by `open_source`. Any number of passes may be open at once.

    `full_size` is the width and height as displayed, before scaling, and `paths` are the files
    that it reads. A complete pass with a step of 1 sets `duration`, the seconds covered, and
    `damage`, a line on what could not be read. A lost frame leaves a gap in the indices.
    """

    def __init__(
        self,
        reader: Reader,
        gray: bool,
        scale: float,
        start: Position,
        end: Position | None,
        fps: float | None,
        still_ok: bool,
    ) -> None:
        self._reader, self._gray, self._end = reader, gray, end
        self._given_fps, self._fps = fps, fps or reader.fps
        self.paths = reader.paths
        self.duration: float | None = None
        self.damage: str | None = None

        self._first_index, first = self._find_first(start, 1 if still_ok else 2)
        self._shape, self._dtype = first.planes[0].shape, first.planes[0].dtype
        self._filler = _filler(first.planes[0]) if self._dtype.kind == "f" else None

        height, width = first.shape
        across, down = reader.stretch
        self.full_size = max(1, round(width * across)), max(1, round(height * down))
        self.info = VideoInfo(
            reader.name,
            *scaled_size(reader.name, self.full_size, scale),
            self._fps,
            self._expected_frames(),
            scale,
            fps_assumed=not (fps or reader.timed),
            white=reader.white,
        )

    def frames(self, step: int = 1, skim: int = 0) -> Generator[Frame, None, None]:
        """See `Source.frames`."""
        faults: list[str] = []
        count, began, ended = 0, 0.0, 0.0
        with closing(self._entries(Position(self._first_index), step, faults, skim)) as entries:
            for entry in entries:
                if self._is_past_end(entry):
                    ended, faults = entry.time, [fault for fault in faults if fault != ENDS_EARLY]
                    break
                place = entry.index - self._first_index
                if place < 0 or (place % step and not entry.chosen):
                    continue
                if picture := self._load(entry, faults):
                    began, ended = began if count else entry.time, entry.time + entry.length
                    count += 1
                    picture = self._finish(picture, entry.index)
                    yield Frame(entry.index, entry.time, picture, bool(faults))
        if step == 1:
            self.duration = ended - began
            self.damage = self._describe(self._opening_faults + faults, count)

    def time_of_day(self, index: int, time: float) -> datetime | None:
        """When the frame of this index and time was taken, if the footage says."""
        return self._reader.time_of_day(index, time)

    def _entries(self, start: Position, step: int, faults: list[str], skim: int = 0) -> Entries:
        """The reader's entries, timed by the user's rate if there is one."""
        fps = self._given_fps
        start = Position(start.frame_at(fps)) if fps else start
        with closing(self._reader.skim(start, step, skim, faults)) as entries:
            for entry in entries:
                yield replace(entry, time=entry.index / fps, length=1 / fps) if fps else entry

    def _find_first(self, start: Position, needed: int) -> tuple[int, Picture]:
        """The index and picture of the span's first frame, having seen that there are enough."""
        name, faults = self._reader.name, list[str]()
        found: list[tuple[int, Picture]] = []
        self._opening_faults: list[str] = []  # Of the frames lost before the first.
        cut_short = False
        with closing(self._entries(start, 1, faults)) as entries:
            for entry in entries:
                if cut_short := self._is_past_end(entry):
                    break
                if not start.reached(entry.index, entry.time):
                    continue
                if picture := self._load(entry, faults if found else self._opening_faults):
                    found.append((entry.index, picture))
                    if len(found) == needed:
                        return found[0]

        faults = self._opening_faults + faults
        held = "only one frame" if found else "no frames"
        if faults:
            raise InputError(f"{name}: {faults[0]}, which leaves {held}; look for a whole copy")
        if cut_short:
            raise InputError(f"{name}: {held} from {start} to {self._end}; choose a later end")
        if not start.value:
            raise InputError(f"{name}: {held}; {self._reader.advice}")
        problem = "leaves only one frame" if found else "is past the end"
        count, fps = self._reader.count, self._fps
        length = f" (about {count} frames at {fps:.4g} a second)" if count else ""
        raise InputError(f"{name}: the start, {start}, {problem}{length}; choose an earlier one")

    def _is_past_end(self, entry: Entry) -> bool:
        return self._end is not None and self._end.reached(entry.index, entry.time)

    def _load(self, entry: Entry, faults: list[str]) -> Picture | None:
        try:
            picture = entry.load()
            image = picture.planes[0]
            if image.dtype.kind == "f" and not (
                np.isfinite(image.flat[0]) or np.isfinite(image).any()
            ):
                raise Damaged("holds only NaN or infinite values")
        except Damaged as cause:
            faults.append(f"{self._reader.label(entry.index)} {cause}")
            return None
        return picture

    def _finish(self, picture: Picture, index: int) -> Picture:
        image = picture.planes[0]
        if image.shape != self._shape or image.dtype != self._dtype:
            raise self._mismatch(image, index)
        if self._filler is not None and not (finite := np.isfinite(image)).all():
            picture = Picture((np.where(finite, image, self._filler),))
        return resize(
            to_gray(picture) if self._gray else picture, self.info.width, self.info.height
        )

    def _mismatch(self, image: Pixels, index: int) -> InputError:
        if image.shape[:2] != self._shape[:2]:
            before, after = (f"{shape[1]}x{shape[0]}" for shape in (self._shape, image.shape))
            change = f"size changes from {before} to {after}"
        elif image.dtype != self._dtype:
            change = f"type changes from {self._dtype} to {image.dtype}"
        else:
            change = "changes between gray and colour"
        return InputError(
            f"{self._reader.name}: the frame {change} at {self._reader.label(index)}; "
            f"make all frames alike, or stop before it with --end {index}"
        )

    def _expected_frames(self) -> int | None:
        ends = [self._reader.count, self._end and self._end.frame_at(self._fps)]
        known = [end for end in ends if end]
        return max(1, min(known) - self._first_index) if known else None

    def _describe(self, faults: list[str], count: int) -> str | None:
        if not faults:
            return None
        others = len(set(faults)) - 1
        more = f" (and {others} more {'fault' if others == 1 else 'faults'})" if others else ""
        expected = (self.info.expected_frames or 0) + len(self._opening_faults)
        share = f"{count} of {expected}" if expected > count else count
        read = f"{share} frames ({self.duration:.1f} s) could be read"
        return f"{self._reader.name}: {faults[0]}{more}; {read}"


def _filler(first: Pixels) -> Pixels:
    """What stands in for NaN and infinity: the first frame, so that a hole looks like no change."""
    finite = np.isfinite(first)
    return first if finite.all() else np.where(finite, first, np.median(first[finite]))
