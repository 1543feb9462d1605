"""Join the stretches in which things move into events."""

from bisect import bisect_left
from dataclasses import dataclass

from bgsub.analysis.blobs import Box

_ROUNDING = 1e-6  # Seconds: five frames at 25 a second must count as 0.2.
_NOWHERE = Box(0, 0, 0, 0)


@dataclass(eq=False, slots=True)
class Moment:
    """A frame: its place in the input, when it starts and ends, and its area of foreground.

    `tick` goes up by one from each frame to the next, and by more across a recorder's pause.
    """

    tick: int
    index: int
    start: float
    end: float
    area: float


@dataclass(slots=True)
class Stretch:
    """Frames with motion. `box` is around all of it, and `marks` around each thing at the peak."""

    first: Moment
    last: Moment
    peak: Moment
    box: Box
    marks: tuple[Box, ...]

    @classmethod
    def at(cls, moment: Moment, box: Box) -> "Stretch":
        """One thing in one frame."""
        return cls(moment, moment, moment, box, (box,))

    def extend(self, moment: Moment, box: Box) -> None:
        """Grow to cover one thing in a later frame."""
        self.last, self.box = moment, self.box.union(box)
        if moment.area > self.peak.area:
            self.peak, self.marks = moment, (box,)

    def absorb(self, other: "Stretch") -> None:
        """Grow to cover another stretch too."""
        if other.first.tick < self.first.tick:
            self.first = other.first
        if other.last.tick > self.last.tick:
            self.last = other.last
        self.box = self.box.union(other.box)
        if other.peak is self.peak:
            self.marks = tuple(dict.fromkeys(self.marks + other.marks))
        elif (other.peak.area, self.peak.tick) > (self.peak.area, other.peak.tick):
            self.peak, self.marks = other.peak, other.marks


@dataclass(frozen=True)
class Event:
    """From the start of the first frame with motion to the end of the last, in seconds.

    `box` and `marks` are as in a `Stretch`.
    """

    start: float
    end: float
    first_frame: int
    last_frame: int
    peak_area: float
    peak_frame: int
    box: Box = _NOWHERE
    marks: tuple[Box, ...] = ()
    peak_time: float = 0


class Timeline:
    """The frames with motion, as unbroken stretches in order. They may be added in any order."""

    def __init__(self) -> None:
        self._stretches: list[Stretch] = []
        self._since, self._forgotten = Moment(0, 0, 0, 0, 0), 0

    def add(self, new: Stretch) -> None:
        """Take over a stretch, and join it to those that it touches."""
        stretches, since = self._stretches, self._since
        if new.last.tick < since.tick:
            return
        if new.first.tick < since.tick:
            new.first = since
        if new.peak.tick < since.tick:
            new.peak, new.marks = since, (new.box,)
        at = bisect_left(stretches, new.first.tick - 1, key=lambda each: each.last.tick)
        while at < len(stretches) and stretches[at].first.tick <= new.last.tick + 1:
            new.absorb(stretches.pop(at))
        stretches.insert(at, new)

    def forget(self, before: Moment) -> None:
        """Drop all but the count of the frames before a moment, and take in no more of them."""
        frames, stretches = self.frames, self._stretches
        self._stretches, self._since = [], before
        for each in stretches:
            self.add(each)
        self._forgotten += frames - self.frames

    @property
    def frames(self) -> int:
        """How many frames have motion."""
        return self._forgotten + sum(s.last.tick - s.first.tick + 1 for s in self._stretches)

    def groups(self, merge_gap: float) -> list[list[Stretch]]:
        """The stretches, parted at each pause of `merge_gap` seconds or more."""
        groups: list[list[Stretch]] = []
        for each in self._stretches:
            if not groups or each.first.start - groups[-1][-1].last.end >= merge_gap - _ROUNDING:
                groups.append([])
            groups[-1].append(each)
        return groups

    def events(
        self, *, min_length: float, merge_gap: float, zoom: tuple[float, float]
    ) -> list[Event]:
        """Join motion across gaps under `merge_gap`, and keep what lasts `min_length` in all.

        The events are measured in a frame that is `zoom` times as wide and as high.
        """
        return [event_of(g, zoom) for g in self.groups(merge_gap) if lasts(g, min_length)]


def lasts(group: list[Stretch], seconds: float) -> bool:
    """Whether the stretches add up to so long."""
    return sum(each.last.end - each.first.start for each in group) >= seconds - _ROUNDING


def event_of(group: list[Stretch], zoom: tuple[float, float] = (1, 1)) -> Event:
    """The event that the stretches make."""
    whole = Stretch.at(group[0].peak, group[0].marks[0])
    for each in group:
        whole.absorb(each)
    first, last, peak, box = whole.first, whole.last, whole.peak, whole.box.scaled(*zoom)
    area, marks = peak.area * zoom[0] * zoom[1], tuple(mark.scaled(*zoom) for mark in whole.marks)
    return Event(
        first.start, last.end, first.index, last.index, area, peak.index, box, marks, peak.start
    )
