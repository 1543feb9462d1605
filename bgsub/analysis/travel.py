"""Decide when a track's thing moves: in steps that the picture confirms, and that get somewhere.

Steps count only once they add up to a leg, which is far enough not to be swaying. So motion is
known some time after it began, however slow it is, and is then dated back.
"""

import math
from collections import deque
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median

from bgsub.analysis.blobs import Blob, Box
from bgsub.analysis.events import Moment, Stretch
from bgsub.analysis.patches import Patch
from bgsub.analysis.tracks import Track
from bgsub.frames import Pixels

# A leg is this many of the thing's sizes long, within these shares of the frame's diagonal.
# Shorter legs notice shorter trips, and more branches in the wind.
LEG, LEG_LIMITS = 3.0, (0.025, 0.06)
# A step is this share of a leg. Shorter ones time motion better, and follow more of the noise.
STEP = 0.2
# A step must change the detail that it leaves by this much, of about 1 for all new detail. A lower
# value notices smaller moves, and more changes of focus.
REPLACED = 0.3
# What takes more than this many steps without making a leg must go farther, up to twice as far.
# Fewer ignore more flags and screens, and more people who turn about in one place.
RESTLESS = 10
# In its first seconds, a thing smaller than the shortest leg must go this many legs. Higher values
# ignore more leaves in the wind, and more small things that show only briefly.
DRIFT_SECONDS, DRIFT_LEGS = 2.0, 3
# One step counts for at most this share of a leg, so that a jump between two blobs makes none.
LONGEST_STEP = 0.4
# A step that takes this many seconds, and this many times as long as is usual, held a pause.
PAUSE, PAUSE_IN_STEPS = 1.0, 3
# A pause is no pause if the thing stirs for most of it and it is shorter than this.
# More keeps longer visits whole, and lets a parked car that seems to stir hide more events.
LINGER = 60.0
# A thing stirs if its detail changes by this much more in so many seconds than in one frame.
# Less keeps stiller visitors in their event, and more parked cars.
STIR, STIR_SECONDS = 0.03, 1.5
# Since shake varies, it must change by this many times the square of that frame's change as well.
# More ignores rougher shake, and more visitors at low frame rates.
SHAKE = 2.0
_MOST_KEPT = 64  # Of a track's steps, and of a step's stretches, so that memory stays flat.


@dataclass(slots=True)
class _Step:
    """`way` is the sum of the steps so far. `seen` covers the frames since the step before."""

    moment: Moment
    place: complex
    way: complex
    seen: list[Stretch] = field(default_factory=list)
    box: Box | None = None


class Journey:
    """The motion of one track against the scene. It `has_travelled` once it has made a leg.

    Each has a `number`, and those that travel where it is watched are given an `id` from 1.
    """

    def __init__(self, track: Track, number: int, moment: Moment, diagonal: float) -> None:
        self.id: int | None = None
        self.number, self._track = number, track
        self._limits = [share * diagonal for share in LEG_LIMITS]
        self.has_travelled, self._born = False, moment.start
        self._steps = deque([_Step(moment, track.place, 0)], _MOST_KEPT)
        self._seen: list[Stretch] = []
        self._foothold, self._latest = track.place, (moment.tick, track.place)
        self._patch: Patch | None = None  # Of the foothold, from which the next step is measured.
        self._pace = 0.0  # Seconds that a step took in the latest leg.
        self._stay = _Stay(-math.inf)

    def advance(self, blob: Blob, box: Box | None, moment: Moment, plane: Pixels) -> list[Stretch]:
        """Take in a sighting, of which `box` is watched. Returns the motion that is now proven."""
        track, (shortest, longest) = self._track, self._limits
        if box:
            _extend(self._seen, moment, box)
        self._stay.add(track, blob, box, moment, plane)
        leg, place = min(max(LEG * track.size, shortest), longest), track.place - track.carried
        moved = []
        if shift := self._take_step(place, moment, plane, leg):
            last = self._steps[-1]
            if last.moment.start == self._stay.since and self._is_pause(moment.start):
                self._steps = deque([last], _MOST_KEPT)  # After a rest it must travel anew.
            way = last.way + shift * min(1, LONGEST_STEP * leg / abs(shift))
            self._steps.append(_Step(moment, place, way, self._seen, box))
            self._seen = []
            moved = self._end_leg(leg)
        if not self._patch and track.sightings > 1 and self._is_pause(moment.start):
            self._patch = Patch(track, blob, plane)
        return moved

    def finish(self) -> list[Stretch]:
        """The motion after the last leg, now that the track has ended."""
        end = self._track.last_seen
        return self._stay.motion(end) if self._is_pause(end) else self._stay.seen

    def _take_step(self, place: complex, moment: Moment, plane: Pixels, leg: float) -> complex:
        """The step that ends here, or 0. While legs follow each other there is no patch to ask.

        A blob that turns up elsewhere after a gap has made no step, unless it is a known traveller.
        """
        (tick, before), self._latest = self._latest, (moment.tick, place)
        jumped = moment.tick > tick + 2 and abs(place - before) > STEP * leg
        reappeared, shift = jumped and not self.has_travelled, place - self._foothold
        if abs(shift) < STEP * leg and not reappeared:
            return 0
        patch, self._patch, self._foothold = self._patch, None, place
        return 0 if reappeared or (patch and patch.change(plane) < REPLACED) else shift

    def _end_leg(self, leg: float) -> list[Stretch]:
        """If the last step is a leg away from an earlier one, the motion between the two."""
        steps, last = list(self._steps), self._steps[-1]
        leg *= min(max(1, len(steps) / RESTLESS), 2)
        age = last.moment.start - self._born
        if not self.has_travelled and age < DRIFT_SECONDS and self._track.size < self._limits[0]:
            leg *= DRIFT_LEGS
        way, place = last.way, last.place
        far = [
            number
            for number, step in enumerate(steps)
            if abs(way - step.way) >= leg and abs(place - step.place) >= leg
        ]
        # A branch swings out and back past its rest, and so ends near where it began.
        has_left = self.has_travelled or abs(place - steps[0].place) >= leg / 2
        if not (far and has_left and self._track.is_proven):
            return []
        self._steps = deque(steps[far[-1] + 1 :], _MOST_KEPT)
        if self.has_travelled:  # The first leg also takes in the steps that led up to it.
            steps = steps[far[-1] :]
        self.has_travelled = True
        durations = [b.moment.start - a.moment.start for a, b in pairwise(steps)]
        self._pace = median(durations)
        moved = self._stay.motion(last.moment.start)
        for step, duration in zip(steps[1:], durations, strict=True):
            if duration <= self._longest_step:
                moved += step.seen
            elif step.box:
                moved.append(Stretch.at(step.moment, step.box))
            step.seen, step.box = [], None
        self._stay = _Stay(last.moment.start)
        return moved

    @property
    def _longest_step(self) -> float:
        return max(PAUSE, PAUSE_IN_STEPS * self._pace)

    def _is_pause(self, now: float) -> bool:
        return now - self._stay.since > self._longest_step


class _Stay:
    """The time `since` a thing's latest leg. Someone who stands stirs, and a parked car doesn't.

    Noise, rain and shake change a thing as much in one frame as in a second, and stirring does not.
    """

    def __init__(self, since: float) -> None:
        self.since = since
        self.seen: list[Stretch] = []
        self._due, self._votes = since + PAUSE / 2, 0
        self._patch: Patch | None = None
        self._jitter: float | None = None  # The change of the patch in its first frame.

    def add(self, track: Track, blob: Blob, box: Box | None, moment: Moment, plane: Pixels) -> None:
        if moment.start - self.since >= LINGER:
            return
        if box:
            _extend(self.seen, moment, box)
        if moment.start >= self._due:
            if self._patch:
                jitter = self._jitter or 0
                least = STIR + jitter + SHAKE * jitter**2
                self._votes += 1 if self._patch.change(plane) > least else -1
            self._due, self._jitter = moment.start + STIR_SECONDS, None
            self._patch = Patch(track, blob, plane)
        elif self._patch and self._jitter is None:
            self._jitter = self._patch.change(plane)

    def motion(self, end: float) -> list[Stretch]:
        """All of a short stay in which the thing kept stirring, and otherwise nothing."""
        return self.seen if self._votes > 0 and end - self.since < LINGER else []


def _extend(stretches: list[Stretch], moment: Moment, box: Box) -> None:
    if stretches and stretches[-1].last.tick + 1 == moment.tick:
        stretches[-1].extend(moment, box)
    else:
        stretches.append(Stretch.at(moment, box))
        del stretches[:-_MOST_KEPT]
