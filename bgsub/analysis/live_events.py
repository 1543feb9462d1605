"""Decide when events start and end while they happen, and never take that back."""

import math
from collections.abc import Iterator
from typing import Literal

from bgsub.analysis.events import Event, event_of, lasts
from bgsub.analysis.motion import Motion
from bgsub.analysis.travel import LINGER

# Motion is proven some time after it began, so an end waits this many seconds beyond the merge
# gap. Fewer tell of the end sooner, and split more visits that `run` would keep whole.
DOUBT = 3.0
# Seconds after which the next event takes over, since an open clip's index grows in memory.
LONGEST = 600.0

Change = tuple[Literal["start", "end"], Event]


class LiveEvents:
    """Takes the events out of `motion`'s timeline, which therefore stays short."""

    def __init__(self, motion: Motion, *, min_length: float, merge_gap: float) -> None:
        self._motion, self._min_length, self._merge_gap = motion, min_length, merge_gap
        self._started = False
        self._traveller_seen = -math.inf

    def changes(self, *, final: bool = False) -> Iterator[Change]:
        """What the latest frame has settled, or with `final`, all that is left."""
        timeline, now = self._motion.timeline, self._motion.latest
        if any(thing.id for thing, _ in self._motion.seen):
            self._traveller_seen = now.start
        later = timeline.groups(self._merge_gap)
        while later:
            group = later.pop(0)
            first, last = group[0].first, group[-1].last
            if not self._started and lasts(group, self._min_length):
                self._started = True
                timeline.forget(before=first)  # No later proof may move the start.
                yield "start", event_of(group)
            # Something that has stopped may turn out to have been stirring all along.
            doubt = LINGER if now.start - self._traveller_seen <= DOUBT else DOUBT
            is_quiet = now.start - last.end >= self._merge_gap + doubt
            is_full = self._started and last.end - first.start >= LONGEST and last is not now
            if not (final or is_quiet or is_full or any(lasts(g, self._min_length) for g in later)):
                return
            if self._started:
                self._started = False
                yield "end", event_of(group)
            timeline.forget(before=later[0][0].first if later else now)
