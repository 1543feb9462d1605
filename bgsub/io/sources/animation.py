"""Animated WebP and AVIF images, which FFmpeg reads as a single frame or not at all."""

from functools import partial
from pathlib import Path
from typing import Any

import imageio.v3 as iio

from bgsub.frames import Picture
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import DEFAULT_FPS, Damaged, Entries, Entry, Reader, as_damage


class AnimationReader(Reader):
    """Each frame is drawn over the one before, so all are decoded."""

    timed = True

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        if first := next(self.entries(Position(0), 1, []), None):
            self.fps = 1 / first.length

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        time = 0.0
        try:
            with (
                as_damage(),
                self.paths[0].open("rb") as file,
                iio.imopen(file, "r", plugin="pillow") as plugin,
            ):
                image: Any = plugin  # Its options are missing from the declared type.
                self.count = image.properties(index=...).n_images or 0
                for index in range(self.count):
                    pixels = image.read(index=index, mode="RGB", rotate=True)
                    length = image.metadata(index=index)["duration"] / 1000 or 1 / DEFAULT_FPS
                    yield Entry(index, time, length, partial(Picture, (pixels,)))
                    time += length
        except Damaged:
            faults.append("the file cannot be read to its end")
