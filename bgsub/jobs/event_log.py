"""Tell of a recording's events as they start and end, and keep their table and clips."""

import csv
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import Any

from bgsub.analysis.events import Event
from bgsub.analysis.live_events import LiveEvents
from bgsub.frames import Separation
from bgsub.io.events import EventRow
from bgsub.io.outputs import Output
from bgsub.io.outputs.clips import clip_path
from bgsub.io.outputs.live_clips import LiveClips
from bgsub.jobs.outputs import OutputWriter

# Seconds that motion may take to be proven, and still be whole in its clip. More suits slower
# things, and holds more video in memory.
PROOF_SECONDS = 15.0

Listener = Callable[[dict[str, Any]], None]


class EventLog(Output):
    """Nothing is held of an event once it has ended. `listener` hears when its files are whole.

    With `before`, each event gets a clip that begins so many seconds earlier, or a little more.
    """

    def __init__(self, writer: OutputWriter, before: float | None, listener: Listener) -> None:
        options, fps = writer.options, writer.footage.info.fps
        self._writer, self._before, self._listener = writer, before or 0, listener
        self._events = LiveEvents(
            writer.motion, min_length=options.min_event, merge_gap=options.merge_gap
        )
        self.count = 0
        self._time_of_day: datetime | None = None
        self._append(EventRow._fields)
        self._clips = None
        if before is not None:
            writer.path("clips").mkdir()
            self._clips = LiveClips(fps, before + options.min_event + PROOF_SECONDS)

    def write(self, separation: Separation) -> None:
        for change in self._events.changes():  # First, or a clip would span an outage.
            self._note(*change)
        if self._clips:
            self._clips.write(separation)

    def finish(self, end: float) -> None:
        for change in self._events.changes(final=True):
            self._note(*change)

    def close(self) -> None:
        if self._clips:
            self._clips.close()

    def _note(self, kind: str, event: Event) -> None:
        if kind == "start":
            self.count += 1
            self._time_of_day = self._writer.footage.time_of_day(event.first_frame, event.start)
        row = EventRow.of(event, self._time_of_day)
        facts, clip = row._asdict(), clip_path(self._writer.path("clips"), self.count)
        if kind == "start":
            facts = {name: facts[name] for name in ("start", "first_frame", "time_of_day")}
            if self._clips:
                self._clips.begin(clip, event.start - self._before)
        else:
            if self._clips:
                self._clips.end(clip, event)
            self._append(row)
        path = str(clip) if self._clips else None
        self._listener({"event": kind, "number": self.count, **facts, "clip": path})

    def _append(self, row: Sequence[object]) -> None:
        with self._writer.path("events").open("a", newline="", encoding="utf-8") as file:
            csv.writer(file).writerow(row)
