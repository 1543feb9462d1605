"""Outputs that are one picture per frame."""

from collections.abc import Callable

from bgsub.frames import Picture, Separation
from bgsub.io.outputs import Output
from bgsub.io.video import VideoWriter


class Video(Output):
    """A video of some view of each frame."""

    def __init__(self, writer: VideoWriter, view: Callable[[Separation], Picture]) -> None:
        self._writer, self._view = writer, view

    def write(self, separation: Separation) -> None:
        self._writer.write(self._view(separation), separation.time)

    def finish(self, end: float) -> None:
        self._writer.finish(end)

    def close(self) -> None:
        self._writer.close()
