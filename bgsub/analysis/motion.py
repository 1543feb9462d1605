"""Follow the things in a stream of separations, and note in which frames something moves."""

import math
from collections import deque
from itertools import count
from statistics import median_low

import cv2

from bgsub.analysis.blobs import Blob, Box, find_blobs
from bgsub.analysis.contrast import mass
from bgsub.analysis.events import Moment, Stretch, Timeline
from bgsub.analysis.linking import Linker
from bgsub.analysis.tracks import Track
from bgsub.analysis.travel import Journey
from bgsub.analysis.weather import Weather
from bgsub.frames import Mask, Pixels, Separation
from bgsub.imaging.grid import computable

# A recorder has paused if the next frame comes after this many seconds, and this many times as
# late as usual. Lower values take more of a variable rate's slow frames for pauses.
PAUSE, PAUSE_IN_FRAMES = 2.0, 10
# Blobs are weighed against a background of up to so many frames ago, or within these levels. Less
# follows the light better, and takes longer to render.
REFRESH, SLIGHT = 25, 4


class Motion:
    """Things are followed over the whole frame of `shape`, and count where it is `watched`.

    So a thing that crosses a narrow region is still seen to travel.
    """

    def __init__(self, shape: tuple[int, int], watched: Mask | None = None) -> None:
        self.timeline = Timeline()
        self.frames = self.frames_with_foreground = 0
        self.seen: list[tuple[Journey, Blob]] = []
        self.first = self.latest = Moment(0, 0, 0, 0, 0)
        self._watched, self._shape = watched, shape
        self._diagonal = math.hypot(*shape)
        self._linker, self._weather = Linker(shape), Weather(self._diagonal)
        self._journeys: dict[Track, Journey] = {}
        self._numbers, self._ids = count(), count(1)
        self._background: Pixels
        self._drawn: Separation | None = None
        self._refresh_at = 0
        self._gaps: deque[float] = deque(maxlen=5)

    def add(self, separation: Separation) -> None:
        """Take in a frame with its whole mask. `seen` then has each thing's watched part."""
        blobs = find_blobs(separation.mask)
        area = sum(blob.area for blob in blobs)
        if area and self._watched is not None:
            area = cv2.countNonZero(separation.mask & self._watched)
        moment = self._begin_frame(separation.index, separation.time, area)
        self.seen = []
        if not (blobs or self._journeys):
            return
        if blobs and moment.tick >= self._refresh_at:
            if not separation.has_background_of(self._drawn, SLIGHT):
                self._drawn = separation
                self._background = computable(separation.background_picture.planes[0])
            self._refresh_at = moment.tick + REFRESH
        plane, camera = computable(separation.frame_picture.planes[0]), separation.camera_motion
        self._linker.update(
            blobs, moment.start, lambda blob: mass(blob.runs, plane, self._background), camera
        )
        self._end_journeys()
        self._weather.update(self._linker.tracks, moment.start)
        for track in self._linker.tracks:
            if not track.blob:
                continue
            if track not in self._journeys:
                self._journeys[track] = Journey(track, next(self._numbers), moment, self._diagonal)
            journey, part = self._journeys[track], self._counted(track.blob)
            # A share of a crowd is only a guess, on which an event in a region must not depend.
            shown = self._counted(track.crowd) if track.crowd else part
            if moved := journey.advance(track.blob, shown.box if shown else None, moment, plane):
                self._note(track, moved)
            if part:
                if journey.has_travelled and not journey.id:
                    journey.id = next(self._ids)
                self.seen.append((journey, part))

    def finish(self, end: float) -> None:
        """The last frame lasts until `end`, in seconds."""
        self.latest.end = end
        self._linker.tracks = []
        self._end_journeys()

    def _begin_frame(self, index: int, time: float, area: int) -> Moment:
        """At a variable rate, only the next frame tells how long the last one lasted."""
        before = self.latest
        self.latest = Moment(before.tick + 1, index, time, time, area)
        if self.frames:
            gap = time - before.start
            usual, before.end = median_low(self._gaps or [gap]), time
            self._gaps.append(gap)
            if gap > max(PAUSE, PAUSE_IN_FRAMES * usual):
                before.end, self._linker.tracks = before.start + usual, []
                self.latest.tick += 1
        else:
            self.first = self.latest
        self.frames += 1
        self.frames_with_foreground += area > 0
        return self.latest

    def _counted(self, blob: Blob) -> Blob | None:
        """The part of a blob that counts. An outline that was moved may even leave the frame."""
        (left, top, right, bottom), (height, width) = blob.box, self._shape
        if self._watched is None and left >= 0 and top >= 0 and right <= width and bottom <= height:
            return blob
        window = Box(max(left, 0), max(top, 0), min(right, width), min(bottom, height))
        if min(window.shape) <= 0:
            return None
        return blob.part(window, 1 if self._watched is None else self._watched[window.slices])

    def _end_journeys(self) -> None:
        going_on = set(self._linker.tracks)
        for track in [track for track in self._journeys if track not in going_on]:
            self._note(track, self._journeys.pop(track).finish())

    def _note(self, track: Track, stretches: list[Stretch]) -> None:
        if not self._weather.explains(track):
            for stretch in stretches:
                self.timeline.add(stretch)
