"""Write the page that shows the events of one input, or of a batch."""

import math
import os
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from bgsub.io.events import EventRow
from bgsub.io.report import write_page
from bgsub.io.report.axes import Axis
from bgsub.io.results import Summary

PAGE = "review.html"
BATCH_MARK = '<html lang="en" data-batch>'  # How a batch knows the page that it may replace.
_LOWEST_BAR = 20  # Per cent of the timeline's height, so that the smallest event still shows.


class Reviewed(NamedTuple):
    """An input, and its result in a `folder` beside the page. One that failed has no summary."""

    name: str
    summary: Summary | None
    events: Sequence[EventRow]
    trouble: str | None  # Why it failed, or how it is damaged.
    folder: str = "."


def write_review(
    folder: Path, title: str, inputs: Sequence[Reviewed], table: str, *, batch: bool = False
) -> None:
    """Write `PAGE`. It links to each input's clips/, and to the `table` of events beside it."""
    events = [
        {
            "input": place,
            "stem": f"{number:03}",
            "start": event.start,
            "length": round(event.end - event.start, 3),
            "size": round(_size(event, summary), 4),
            "at": _clock(event.start),
            "lasts": _length(event.end - event.start),
            "time_of_day": event.time_of_day,
        }
        for place, (_, summary, rows, *_) in enumerate(inputs)
        if summary
        for number, event in enumerate(rows, 1)
    ]
    seconds = sum(each.summary["duration"] for each in inputs if each.summary)
    verdict = f"{_found(len(events), seconds).capitalize()} of footage"
    if events:
        busy = sum(event.end - event.start for each in inputs for event in each.events)
        verdict += f", lasting {_length(busy)} in all"
    # A name may be any bytes, and may hold the # or ? that would end a link.
    links = [{"name": i.name, "clips": f"{quote(os.fsencode(i.folder))}/clips/"} for i in inputs]
    write_page(
        folder / PAGE,
        title=title,
        verdict=f"{verdict}." if seconds else "No footage could be read.",
        inputs=[each._asdict() | _timeline(each.summary, each.events) for each in inputs],
        data={"inputs": links, "events": events},
        table=table,
        batch=batch,
    )


def _timeline(summary: Summary | None, events: Sequence[EventRow]) -> dict[str, object]:
    """An input's axis of time, and an SVG path with a bar for each event, in per cent."""
    if not summary:
        return {"outcome": "failed", "axis": None}
    start, seconds = summary["first_frame"] / summary["fps"], summary["duration"]
    if events:  # At a variable rate that start is a guess, and the events must fit.
        start = min(max(start, events[-1].end - seconds), events[0].start)
    axis = Axis.seconds(start, start + seconds, _clock)
    largest = max((_size(event, summary) for event in events), default=0) or 1

    def bar(event: EventRow) -> str:
        top = (100 - _LOWEST_BAR) * (1 - _size(event, summary) / largest)
        left, right = (100 * axis.share(time) for time in (event.start, event.end))
        return f"M{left:.2f} 100V{top:.0f}H{right:.2f}V100"

    rate = f", assuming {summary['fps']:g} frames a second" if summary["fps_assumed"] else ""
    outcome = _found(len(events), seconds) + rate
    return {"outcome": outcome, "axis": axis, "bars": "".join(map(bar, events))}


def _size(event: EventRow, summary: Summary) -> float:
    """The root of the share of the picture that it covers, in which small things still differ."""
    return math.sqrt(event.peak_area / (summary["input_width"] * summary["input_height"]))


def _found(events: int, seconds: float) -> str:
    return f"{f'{events:,}' if events else 'no'} event{'s' * (events != 1)} in {_length(seconds)}"


def _clock(seconds: float) -> str:
    """A time in the footage, as a player shows it and as --start takes it."""
    minutes, second = divmod(int(seconds), 60)
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}" if hours else f"{minute}:{second:02}"


def _length(seconds: float) -> str:
    if seconds < 59.5:
        return f"{seconds:.2g} s"
    minutes, second = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes} min {second} s".removesuffix(" 0 s")
    return f"{minutes // 60} h {minutes % 60} min".removesuffix(" 0 min")
