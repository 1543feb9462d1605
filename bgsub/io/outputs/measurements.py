"""Outputs that are numbers, all in the input's own pixels."""

import csv
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import cv2

from bgsub.analysis.blobs import Blob, find_blobs
from bgsub.analysis.events import Event, EventFinder
from bgsub.frames import Separation
from bgsub.io.outputs import Output
from bgsub.io.tables import write_table


class Objects(Output):
    """A row for each blob of each frame."""

    def __init__(self, path: Path, size: tuple[int, int]) -> None:
        self._size = size
        self._file = path.open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file)
        self._table.writerow(["frame", "time", *Blob._fields])

    def write(self, separation: Separation) -> None:
        self._table.writerows(
            [separation.index, round(separation.time, 6), round(x, 2), round(y, 2), *rest]
            for x, y, *rest in find_blobs(separation.mask, self._size)
        )

    def finish(self, end: float) -> None:
        self._file.close()

    def close(self) -> None:
        with suppress(OSError):  # The fault that stopped the writing is already on its way.
            self._file.close()


class Motion(Output):
    """Counts frames and finds events. It writes no file: the summary and the clips draw on it."""

    def __init__(self, finder: EventFinder, size: tuple[int, int]) -> None:
        self._finder, self._pixels = finder, size[0] * size[1]
        self.frames = self.frames_with_motion = 0
        self.first_frame, self.start = 0, 0.0
        self.events: list[Event] = []

    def write(self, separation: Separation) -> None:
        if self.frames == 0:
            self.first_frame, self.start = separation.index, separation.time
        area = cv2.countNonZero(separation.mask) * self._pixels / separation.mask.size
        self._finder.add(separation.index, separation.time, area)
        self.frames += 1
        self.frames_with_motion += area > 0

    def finish(self, end: float) -> None:
        self.events = self._finder.finish(end)


def write_events(path: Path, events: Iterable[Event]) -> None:
    """Save a row for each event."""
    rows = (
        [round(e.start, 6), round(e.end, 6), e.first_frame, e.last_frame, round(e.peak_area)]
        for e in events
    )
    write_table(path, ["start", "end", "first_frame", "last_frame", "peak_area"], rows)
