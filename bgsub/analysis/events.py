"""Turn how much moves in each frame into stretches of time."""

from dataclasses import dataclass

_ROUNDING = 1e-6  # Seconds: five frames at 25 a second must count as 0.2.


@dataclass
class Event:
    """From the start of the first frame with motion to the end of the last, in seconds."""

    start: float
    end: float
    first_frame: int
    last_frame: int
    peak_area: float
    peak_frame: int
    seconds_moving: float = 0


class EventFinder:
    """Joins motion across gaps under `merge_gap`, and keeps what moves for `min_length` in all."""

    def __init__(self, *, min_length: float, merge_gap: float) -> None:
        self._min_length, self._merge_gap = min_length, merge_gap
        self._events: list[Event] = []
        self._moving = False

    def add(self, index: int, time: float, area: float) -> None:
        """Take in the next frame, of which `area` is foreground."""
        was_moving = self._moving
        self._end_frame(time)
        if area == 0:
            return
        gap = time - self._events[-1].end if self._events else float("inf")
        if not was_moving and gap >= self._merge_gap - _ROUNDING:
            self._events.append(Event(time, time, index, index, area, index))
        event = self._events[-1]
        event.end, event.last_frame = time, index
        if area > event.peak_area:
            event.peak_area, event.peak_frame = area, index
        self._moving = True

    def finish(self, end: float) -> list[Event]:
        """The events of footage whose last frame lasts until `end`."""
        self._end_frame(end)
        return [e for e in self._events if e.seconds_moving >= self._min_length - _ROUNDING]

    def _end_frame(self, time: float) -> None:
        """At a variable rate, only the next frame tells how long the last one lasted."""
        if self._moving:
            event = self._events[-1]
            event.seconds_moving += time - event.end
            event.end = time
        self._moving = False
