"""Tables of blobs and of events, in the input's own pixels."""

import csv
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime
from pathlib import Path

from bgsub.analysis.blobs import Measures, find_blobs
from bgsub.analysis.events import Event
from bgsub.frames import Separation
from bgsub.io.outputs import Output
from bgsub.io.tables import write_table


class Objects(Output):
    """A row for each blob of each frame. The input is `zoom` times as wide and as high."""

    def __init__(self, path: Path, zoom: tuple[float, float]) -> None:
        self._zoom = zoom
        self._file = path.open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file)
        self._table.writerow(["frame", "time", *Measures._fields])

    def write(self, separation: Separation) -> None:
        self._table.writerows(
            [separation.index, round(separation.time, 6), *blob.measures(*self._zoom)]
            for blob in find_blobs(separation.mask)
        )

    def finish(self, end: float) -> None:
        self._file.close()

    def close(self) -> None:
        with suppress(OSError):  # The fault that stopped the writing is already on its way.
            self._file.close()


def write_events(
    path: Path, events: Iterable[Event], time_of_day: Callable[[int, float], datetime | None]
) -> None:
    """Save a row for each event. `time_of_day` takes a frame's index and time."""

    def row(event: Event) -> list[object]:
        clock = time_of_day(event.first_frame, event.start)
        return [
            *(round(event.start, 6), round(event.end, 6), event.first_frame, event.last_frame),
            round(event.peak_area),
            *(event.box.left, event.box.top, *event.box.shape[::-1]),
            clock.isoformat(timespec="seconds") if clock else "",
        ]

    columns = ["start", "end", "first_frame", "last_frame", "peak_area"]
    write_table(path, [*columns, "left", "top", "width", "height", "time_of_day"], map(row, events))
