"""A finished track's path: its gaps bridged, and its distance and time in zones added up."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from bgsub.analysis.blobs import Measures
from bgsub.frames import Mask

# A move adds distance only once it is this share of the thing's size. A higher value ignores more
# jitter, and cuts more corners.
LEAST_MOVE = 0.15


class Instant(NamedTuple):
    """A frame's place in the input, its time and its length in seconds."""

    frame: int
    time: float
    length: float


class Point(NamedTuple):
    """Where a thing is in one frame, and whether it was seen there or is only thought to be."""

    instant: Instant
    measures: Measures
    seen: bool


def bridge(
    instants: Iterable[Instant], sightings: Iterable[tuple[int, Measures]]
) -> Iterator[Point]:
    """A point for each instant, from one or more sightings by their frames, in order.

    Between two sightings the path is straight. Before the first and after the last it is at rest.
    """
    coming = iter(sightings)
    before = after = next(coming)
    for instant in instants:
        if instant.frame > after[0]:
            before, after = after, next(coming, after)
        if instant.frame == after[0] or before is after:
            yield Point(instant, after[1], seen=instant.frame == after[0])
        else:
            share = (instant.frame - before[0]) / (after[0] - before[0])
            x, y, *whole = (a + share * (b - a) for a, b in zip(before[1], after[1], strict=True))
            yield Point(instant, Measures(round(x, 2), round(y, 2), *map(round, whole)), seen=False)


class Totals:
    """What the path of a thing of some `size` adds up to, in pixels and seconds."""

    def __init__(self, first: Point, size: float, zones: Mapping[str, Mask]) -> None:
        self.first = self.last = first.instant
        self.duration = self.seconds_seen = self.distance = 0.0
        self.seconds_in, self.entries = dict.fromkeys(zones, 0.0), dict.fromkeys(zones, 0)
        self.place = complex(first.measures.x, first.measures.y)  # It stays put through jitter.
        self._zones, self._least_move = zones, LEAST_MOVE * size
        self._outside = set(zones)

    def add(self, point: Point) -> None:
        """Take in the next point. Only a real move leaves a zone, so jitter makes no entries."""
        (_, _, length), (x, y, *_) = point.instant, point.measures
        self.last = point.instant
        self.duration += length
        self.seconds_seen += length * point.seen
        move = abs(complex(x, y) - self.place)
        if moved := move >= self._least_move:
            self.distance += move
            self.place = complex(x, y)
        for name, zone in self._zones.items():
            if zone[min(round(y), zone.shape[0] - 1), min(round(x), zone.shape[1] - 1)]:
                self.seconds_in[name] += length
                self.entries[name] += name in self._outside
                self._outside.discard(name)
            elif moved:
                self._outside.add(name)
