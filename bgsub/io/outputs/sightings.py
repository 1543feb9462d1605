"""Keep every sighting of a run in a temporary database, so that memory stays flat with length."""

import math
import sqlite3
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import contextmanager

from bgsub.analysis.blobs import Measures
from bgsub.analysis.counting import Span, chains
from bgsub.analysis.paths import Instant, Point, bridge

# Animals are made of only so many of the longest tracks, since memory grows with their square.
MAX_TRACKS = 2000

_MEASURES = ", ".join(f'"{name}"' for name in Measures._fields)
_PLACES = ", ".join("?" * len(Measures._fields))
_TABLES = f"""
    CREATE TABLE instants (frame INTEGER PRIMARY KEY, time, length);
    CREATE TABLE sightings (number, frame, id, {_MEASURES}, PRIMARY KEY (number, frame));
    CREATE TABLE points (frame, id, seen, {_MEASURES}, PRIMARY KEY (frame, id));
"""
_SPANS = """
    SELECT number, min(frame), max(frame), min(time), max(time + length), sum(length), avg(area),
        max(id)
    FROM sightings JOIN instants USING (frame) GROUP BY number HAVING count(*) > 1
"""


@contextmanager
def open_sightings() -> Generator["Sightings", None, None]:
    """An empty store, which is deleted afterwards. A full disk is an OSError, as for any file."""
    database = sqlite3.connect("")  # With no name, it is a temporary file.
    try:
        database.executescript(_TABLES)
        yield Sightings(database)
    except sqlite3.OperationalError as error:
        raise OSError(f"{error}, in the folder for temporary files") from error
    finally:
        database.close()


class Sightings:
    """Takes in sightings frame by frame, and gives them back as whole paths."""

    def __init__(self, database: sqlite3.Connection) -> None:
        self._run = database.execute

    def add(self, instant: Instant, seen: Iterable[tuple[int, int | None, Measures]]) -> None:
        """Note a frame and each thing in it, by its number and, if it has travelled, its id."""
        self._run("INSERT INTO instants VALUES (?, ?, ?)", instant)
        for number, id_, measures in seen:
            row = number, instant.frame, id_, *measures
            self._run(f"INSERT INTO sightings VALUES (?, ?, ?, {_PLACES})", row)

    def paths(
        self, count: int | None, diagonal: float
    ) -> Iterator[tuple[int, float, Iterator[Point]]]:
        """The id, size and points of each thing that travelled, or else of `count` animals.

        An animal has a point in every frame. The points are kept for `by_frame` as they are read.
        """
        if count is None:
            travellers = self._run(f"{_SPANS} AND max(id) ORDER BY max(id)")
            for number, first, last, *_, area, id_ in travellers:
                yield id_, math.sqrt(area), self._path(id_, [number], first, last)
            return
        numbers, spans = [], []
        longest = self._run(f"{_SPANS} ORDER BY count(*) DESC, number LIMIT {MAX_TRACKS}")
        for number, first, last, start, end, seconds, area, id_ in longest:
            ends = self._place(number, first), self._place(number, last)
            numbers.append(number)
            spans.append(Span(start, end, *ends, seconds, math.sqrt(area), id_ is not None))
        for id_, chain in enumerate(chains(spans, count, diagonal), 1):
            size = max((spans[link] for link in chain), key=lambda span: span.seconds).size
            yield id_, size, self._path(id_, [numbers[link] for link in chain], 0, math.inf)

    def instants(self, first: float = 0, last: float = math.inf) -> Iterator[Instant]:
        """The frames from one to another, in order."""
        query = "SELECT * FROM instants WHERE frame BETWEEN ? AND ? ORDER BY frame"
        return map(Instant._make, self._run(query, (first, last)))

    def by_frame(self) -> Iterator[tuple[Instant, dict[int, Point]]]:
        """Each frame, with the points of the paths in it by their ids."""
        query = f"SELECT id, seen, {_MEASURES} FROM points WHERE frame = ? ORDER BY id"
        for instant in self.instants():
            rows = self._run(query, [instant.frame])
            yield instant, {id_: Point(instant, Measures(*rest), seen) for id_, seen, *rest in rows}

    def _path(self, id_: int, numbers: Sequence[int], first: float, last: float) -> Iterator[Point]:
        for point in bridge(self.instants(first, last), self._sightings(numbers)):
            row = point.instant.frame, id_, point.seen, *point.measures
            self._run(f"INSERT INTO points VALUES (?, ?, ?, {_PLACES})", row)
            yield point

    def _sightings(self, numbers: Sequence[int]) -> Iterator[tuple[int, Measures]]:
        """Those of each thing in turn, from where the one before it ended."""
        query = f"SELECT frame, {_MEASURES} FROM sightings WHERE number = ? AND frame > ?"
        latest = -1
        for number in numbers:
            for frame, *measures in self._run(f"{query} ORDER BY frame", (number, latest)):
                yield (latest := frame), Measures(*measures)

    def _place(self, number: int, frame: int) -> complex:
        query = "SELECT x, y FROM sightings WHERE number = ? AND frame = ?"
        return complex(*self._run(query, (number, frame)).fetchone())
