"""A file, or any other footage that `run` reads, standing in for a camera."""

from contextlib import closing
from functools import partial

from bgsub.io.camera.link import LazyFrame, LazyFrames, Link, Lost
from bgsub.io.sources import open_source
from bgsub.render.display import Display


class Playback(Link):
    """Plays footage once."""

    live = retry = False

    def __init__(self, path: str) -> None:
        self._footage = open_source(path)
        self.fps, self.display = self._footage.info.fps, Display.fit(self._footage)

    def frames(self) -> LazyFrames:
        footage = self._footage
        with closing(footage.frames()) as frames:
            for frame in frames:
                yield LazyFrame(frame.time, partial(getattr, frame, "picture"))
        if footage.damage:
            raise Lost(footage.damage.removeprefix(f"{footage.info.name}: "))
