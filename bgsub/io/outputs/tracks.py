"""The tracks: a table of their points, a table of their totals, and pictures of them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from bgsub.analysis.blobs import Measures
from bgsub.analysis.contrast import body_centre
from bgsub.analysis.motion import Motion
from bgsub.analysis.paths import Instant, Totals
from bgsub.frames import Mask, Pixels, Separation
from bgsub.io.images import write_image
from bgsub.io.outputs import Output
from bgsub.io.outputs.sightings import Sightings
from bgsub.io.sources import open_source
from bgsub.io.tables import write_table
from bgsub.io.video import VideoWriter
from bgsub.render import marks

_POINT_COLUMNS = "x", "y", "left", "top", "width", "height", "area"


class Tracks(Output):
    """Notes what `motion` sees. The paths are made afterwards, with hindsight.

    `zoom` is how many times as wide and as high as the masks the input is.
    """

    def __init__(self, motion: Motion, store: Sightings, zoom: tuple[float, float]) -> None:
        self._motion, self._store, self._zoom = motion, store, zoom
        self._moment = motion.latest
        self._seen: list[tuple[int, int | None, Measures]] | None = None
        self.count = 0

    def write(self, separation: Separation) -> None:
        self.finish(separation.time)  # Only now is the length of the frame before known.
        self._moment = self._motion.latest
        self._seen = []
        for thing, blob in self._motion.seen:
            centre = body_centre(blob, separation.frame_picture, separation.background_picture)
            measures = replace(blob, centre=centre).measures(*self._zoom)
            self._seen.append((thing.number, thing.id, measures))

    def finish(self, end: float) -> None:
        moment = self._moment
        if self._seen is not None:
            length = moment.end - moment.start
            self._store.add(Instant(moment.index, moment.start, length), self._seen)

    def save(
        self,
        files: Sequence[Path],
        plate: Pixels,
        *,
        count: int | None,
        zones: Mapping[str, Mask],
        pixel_size: tuple[float, str],
    ) -> None:
        """Write the points, the totals and the paths on `plate`, which is RGB and full size."""
        points, totals, picture = files
        length, unit = pixel_size
        columns = ["id", "first_frame", "last_frame", "duration", "seen", "distance", "speed"]
        columns += ["unit", *(f"{key}_{z}" for z in zones for key in ("seconds_in", "entries_to"))]
        rows = (
            [
                id_,
                each.first.frame,
                each.last.frame,
                round(each.duration, 6),
                round(each.seconds_seen, 6),
                float(f"{each.distance * length:.6g}"),
                float(f"{each.distance * length / each.duration:.6g}"),
                unit,
                *chain(*((round(each.seconds_in[z], 6), each.entries[z]) for z in zones)),
            ]
            for id_, each in self._walk(plate, count, zones)
        )
        write_table(totals, columns, rows)
        marks.outline_zones(plate, zones)
        write_image(picture, plate)
        write_table(points, ["frame", "time", "id", *_POINT_COLUMNS, "seen"], self._rows())

    def label(self, video: Path, fps: float, end: float) -> None:
        """Draw the saved tracks' ids into a video of the same frames."""
        plain = video.replace(video.with_stem(f"plain_{video.stem}"))
        across, down = (1 / zoom for zoom in self._zoom)
        with (
            closing(open_source(plain, still_ok=True).frames()) as frames,
            closing(VideoWriter(video, fps)) as writer,
        ):
            for frame, (instant, points) in zip(frames, self._store.by_frame(), strict=True):
                boxes = {id_: p.measures.box.scaled(across, down) for id_, p in points.items()}
                writer.write(marks.label(frame.picture, boxes), instant.time)
            writer.finish(end)
        plain.unlink()

    def _walk(
        self, canvas: Pixels, count: int | None, zones: Mapping[str, Mask]
    ) -> Iterator[tuple[int, Totals]]:
        """Add up each path, and draw it on the way."""
        for id_, size, path in self._store.paths(count, math.hypot(*canvas.shape[:2])):
            first = next(path)
            totals = Totals(first, size, zones)
            for point in chain([first], path):
                before = totals.place
                totals.add(point)
                if totals.place != before:
                    marks.draw_move(canvas, id_, before, totals.place)
            marks.draw_id(canvas, id_, totals.place)
            self.count += 1
            yield id_, totals

    def _rows(self) -> Iterator[list[object]]:
        for instant, points in self._store.by_frame():
            for id_, point in points.items():
                place = (getattr(point.measures, name) for name in _POINT_COLUMNS)
                yield [instant.frame, round(instant.time, 6), id_, *place, int(point.seen)]
