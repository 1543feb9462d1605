"""What each kind of source provides, for `Footage` to cut, scale and check."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path

from bgsub.errors import InputError
from bgsub.frames import Picture, Pixels
from bgsub.io.sources.pixels import plain
from bgsub.io.sources.position import Position

DEFAULT_FPS = 25.0
MAX_SIDE = 8192
MAX_PIXELS = 8192 * 4320

ENDS_EARLY = "the file ends early"


class Damaged(Exception):
    """Part of the footage is lost. The message is the cause, without the source's name."""


@dataclass(frozen=True)
class Entry:
    """A frame that may not have been read yet. `load` raises Damaged if it cannot be.

    One that the reader has `chosen` is given even if it falls between the steps.
    """

    index: int
    time: float
    length: float
    load: Callable[[], Picture]
    chosen: bool = False


Entries = Generator[Entry, None, None]


class Reader(ABC):
    """Footage as it is stored.

    `timed` says whether the footage states its rate, and `count` is an estimate. `stretch`
    multiplies width and height to make the pixels square. `white` is as in `VideoInfo`.
    `advice` is the way out if there are too few frames.
    """

    name: str
    paths: tuple[Path, ...] = ()
    fps: float = DEFAULT_FPS
    timed = False
    count: int | None = None
    white: int | None = None
    stretch: tuple[float, float] = (1, 1)
    advice = "give a video, or a folder of two or more images"

    @abstractmethod
    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        """List the frames in order, adding to `faults` whatever is found wrong on the way.

        Those before `start` may be left out. With a `step`, `start` is a frame number, and all
        but every `step`-th frame from it may be left out too. The start of later passes is
        never before that of the first.
        """

    def skim(self, start: Position, step: int, longest: int, faults: list[str]) -> Entries:
        """As `entries`, but one may stand in for up to `longest` in which the view holds."""
        return self.entries(start, step, faults)

    def label(self, index: int) -> str:
        """What a message calls this frame."""
        return f"frame {index}"

    def time_of_day(self, index: int, time: float) -> datetime | None:
        """When the frame of this index and time was taken, if the footage says."""
        return None

    def steady(
        self, read: Callable[[int], Pixels], count: int, start: Position, step: int
    ) -> Entries:
        """The entries of footage that has a steady rate and can be read in any order."""

        def load(index: int) -> Picture:
            return Picture((plain(read(index)),))

        for index in range(start.frame_at(self.fps), count, step):
            yield Entry(index, index / self.fps, 1 / self.fps, partial(load, index))


@contextmanager
def as_damage(cause: str = "cannot be decoded") -> Generator[None, None, None]:
    """Image libraries answer bad data with errors of every type. Make them all Damaged."""
    try:
        yield
    except (InputError, Damaged, MemoryError):
        raise
    except Exception as error:
        raise Damaged(cause) from error


def check_size(name: object, width: int, height: int) -> None:
    """Refuse frames above 8K."""
    if not _fits(width, height):
        raise too_large(name, f"frames of {width}x{height}")


def scaled_size(name: object, size: tuple[float, float], scale: float) -> tuple[int, int]:
    """A width and height times `scale`. Refuses a scale that leaves no pixel, or goes above 8K."""
    # The limit on `scale` alone keeps infinity and NaN from being rounded.
    if 0 < scale <= MAX_SIDE and max(size) * scale >= 1:
        width, height = (max(1, round(side * scale)) for side in size)
        if _fits(width, height):
            return width, height
    raise InputError(
        f"{name}: frames of {size[0]:.0f}x{size[1]:.0f} at a scale of {scale:g} are not between "
        "one pixel and 8K; give a scale such as 0.5, for half the width"
    )


def _fits(width: int, height: int) -> bool:
    return max(width, height) <= MAX_SIDE and width * height <= MAX_PIXELS


def too_large(name: object, frames: str = "its frames") -> InputError:
    """The error for frames above 8K."""
    return InputError(
        f"{name}: {frames} are above the limit of 8K "
        f"({MAX_SIDE} a side, {MAX_PIXELS / 1e6:.0f} megapixels); crop or shrink them"
    )
