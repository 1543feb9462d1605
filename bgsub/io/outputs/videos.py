"""Outputs that are one picture per frame."""

from collections.abc import Callable

from bgsub.frames import Picture, Separation
from bgsub.io.outputs import Output
from bgsub.io.video import VideoWriter
from bgsub.render.layers import Layer
from bgsub.render.steady import Steadier

View = Callable[[Separation], Picture | Layer]


class Video(Output):
    """A video of some view of each frame."""

    def __init__(self, writer: VideoWriter, view: View) -> None:
        self._writer, self._view = writer, view

    def write(self, separation: Separation) -> None:
        self._writer.write(self._view(separation), separation.time)

    def finish(self, end: float) -> None:
        self._writer.finish(end)

    def close(self) -> None:
        self._writer.close()


class SteadyVideo(Video):
    """A video whose view gets masks that the neighbouring frames have voted on."""

    def __init__(self, writer: VideoWriter, view: View, steadier: Steadier) -> None:
        super().__init__(writer, view)
        self._steadier = steadier

    def write(self, separation: Separation) -> None:
        for steady in self._steadier.add(separation):
            super().write(steady)

    def finish(self, end: float) -> None:
        for steady in self._steadier.rest():
            super().write(steady)
        super().finish(end)
