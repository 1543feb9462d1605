"""Follow the things in a stream of separations, and note in which frames something moves."""

import math
from collections import deque
from dataclasses import dataclass
from itertools import count
from statistics import median_low

import cv2
import numpy as np

from bgsub.analysis.blobs import Blob, Box, find_blobs
from bgsub.analysis.contrast import mass
from bgsub.analysis.events import Moment, Stretch, Timeline
from bgsub.analysis.linking import Linker
from bgsub.analysis.tracks import Track
from bgsub.analysis.travel import Journey
from bgsub.analysis.weather import Weather
from bgsub.frames import Mask, Picture, Separation

# A recorder has paused if the next frame comes after this many seconds, and this many times as
# late as usual. Lower values take more of a variable rate's slow frames for pauses.
PAUSE, PAUSE_IN_FRAMES = 2.0, 10
# Blobs are weighed against a background of up to so many frames ago. Fewer follow the light
# better, and take longer to render.
REFRESH = 25


@dataclass(eq=False, slots=True)
class Thing:
    """What a track follows. Each has a `number`, and those that travel get an `id` from 1."""

    number: int
    journey: Journey
    id: int | None = None


class Motion:
    """Things are followed over the whole frame of `shape`, and count where it is `watched`.

    So a thing that crosses a narrow region is still seen to travel.
    """

    def __init__(self, shape: tuple[int, int], watched: Mask | None = None) -> None:
        self.timeline = Timeline()
        self.frames = self.frames_with_foreground = 0
        self.seen: list[tuple[Thing, Blob]] = []
        self.first = self.latest = Moment(0, 0, 0, 0, 0)
        self._watched, self._frame = watched, Box(0, 0, shape[1], shape[0])
        self._diagonal = math.hypot(*shape)
        self._linker, self._weather = Linker(shape), Weather(self._diagonal)
        self._things: dict[Track, Thing] = {}
        self._numbers, self._ids = count(), count(1)
        self._background, self._refresh_at = Picture(()), 0
        self._gaps: deque[float] = deque(maxlen=5)

    def add(self, separation: Separation) -> None:
        """Take in a frame with its whole mask. `seen` then has each thing's watched part."""
        blobs = find_blobs(separation.mask)
        area = sum(blob.area for blob in blobs)
        counted = None  # The foreground that is watched, if that isn't all of it.
        if area and self._watched is not None:
            area = cv2.countNonZero(counted := separation.mask & self._watched)
        moment = self._begin_frame(separation.index, separation.time, area)
        picture = separation.frame_picture
        if blobs and moment.tick >= self._refresh_at:
            self._background = separation.background_picture
            self._refresh_at = moment.tick + REFRESH
        self._linker.update(blobs, moment.start, lambda blob: mass(blob, picture, self._background))
        self._end_journeys()
        self._weather.update(self._linker.tracks, moment.start)
        self.seen = []
        for track in self._linker.tracks:
            if not track.blob:
                continue
            if track not in self._things:
                journey = Journey(track, track.blob, moment, self._diagonal)
                self._things[track] = Thing(next(self._numbers), journey)
            thing = self._things[track]
            part = self._counted(track.blob, counted)
            # A share of a crowd is only a guess, on which an event in a region must not depend.
            shown = self._counted(track.crowd, counted) if track.crowd else part
            box = shown.box if shown else None
            self._note(track, thing.journey.advance(track.blob, box, moment, picture))
            if part:
                if thing.journey.has_travelled and not thing.id:
                    thing.id = next(self._ids)
                self.seen.append((thing, part))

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

    def _counted(self, blob: Blob, counted: Mask | None) -> Blob | None:
        """The part of a blob that counts. An outline that was moved may even leave the frame."""
        if counted is not None:
            return blob.within(counted)
        if blob.box.union(self._frame) == self._frame:
            return blob
        return blob.within(np.broadcast_to(np.uint8(1), self._frame.shape))

    def _end_journeys(self) -> None:
        going_on = set(self._linker.tracks)
        for track in [track for track in self._things if track not in going_on]:
            self._note(track, self._things[track].journey.finish())
            del self._things[track]

    def _note(self, track: Track, stretches: list[Stretch]) -> None:
        if not self._weather.explains(track):
            for stretch in stretches:
                self.timeline.add(stretch)
