"""Write and read events.csv. Nothing numerical is imported here, since a batch reads it too."""

import csv
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from bgsub.io.results import edited
from bgsub.io.tables import write_table

if TYPE_CHECKING:
    from bgsub.analysis.events import Event


class EventRow(NamedTuple):
    """A row of events.csv, in seconds and in the input's own pixels."""

    start: float
    end: float
    first_frame: int
    last_frame: int
    peak_area: int
    left: int
    top: int
    width: int
    height: int
    time_of_day: str

    @classmethod
    def of(cls, event: "Event", time_of_day: datetime | None) -> "EventRow":
        """An event's row. `time_of_day` is that of its start, if it is known."""
        times, box = (round(event.start, 6), round(event.end, 6)), event.box
        frames, (height, width) = (event.first_frame, event.last_frame), box.shape
        clock = time_of_day.isoformat(timespec="seconds") if time_of_day else ""
        return cls(*times, *frames, round(event.peak_area), box.left, box.top, width, height, clock)


def write_events(path: Path, rows: Iterable[EventRow]) -> None:
    """Save the table."""
    write_table(path, EventRow._fields, rows)


def read_events(path: Path) -> list[EventRow]:
    """The rows that `write_events` saved."""
    kinds = EventRow.__annotations__.values()
    try:
        _, *rows = csv.reader(path.read_text(encoding="utf-8").splitlines())
        return [EventRow(*(k(cell) for k, cell in zip(kinds, row, strict=True))) for row in rows]
    except (ValueError, csv.Error):
        raise edited(path) from None
