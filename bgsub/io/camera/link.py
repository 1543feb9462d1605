"""What each kind of live source provides, for `Camera` to time, queue and reconnect."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator
from typing import NamedTuple

from bgsub.frames import Picture
from bgsub.io.sources.reader import DEFAULT_FPS
from bgsub.render.display import Display

SELF_SIGNED = "if the certificate is self-signed, name its file in SSL_CERT_FILE"


class Lost(Exception):
    """A connection failed or ended too soon. Neither text holds the source's name or address."""

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause}; {advice}" if advice else cause)
        self.cause = cause


class LazyFrame(NamedTuple):
    """A frame that is converted only if it is used.

    `time` is in seconds from the connection's first frame, or None if only its arrival tells.
    `load` is None for a frame that was not decoded.
    """

    time: float | None
    load: Callable[[], Picture] | None


LazyFrames = Generator[LazyFrame, None, None]


class Link(ABC):
    """A way to connect to a source. Its attributes are known once the first frame has come.

    `live` is false for footage that is only played, and `retry` for what can be opened only once.
    `stretch` multiplies width and height to make the pixels square.
    """

    fps: float = DEFAULT_FPS
    stretch: tuple[float, float] = (1, 1)
    display: Display = Display()
    live: bool = True
    retry: bool = True

    @abstractmethod
    def frames(self) -> LazyFrames:
        """Connect, and give frames until the source is over. Raises Lost."""


def unreachable(cause: str | None) -> Lost:
    """The error for a source that takes no connection."""
    return Lost(f"cannot connect ({cause})", "check the address, and that it is on")


def stalled(seconds: float) -> Lost:
    """The error for a source that has gone silent."""
    return Lost(f"stalled (no frame for {seconds:g} s)", "check that it sends, or raise --timeout")
