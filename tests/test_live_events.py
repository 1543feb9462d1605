"""Events that are decided as they happen, against those found with hindsight."""

import numpy as np
import pytest
from staged import FPS, GROUND, HEIGHT, WIDTH, draw, follow

from bgsub.analysis import live_events
from bgsub.analysis.live_events import LiveEvents
from bgsub.analysis.motion import Motion
from bgsub.frames import Picture, Separation


def watch(things, count, min_length=0.2):
    """Each change as (frame at which it was told, kind, first frame, last frame); the motion."""
    motion, told = Motion((HEIGHT, WIDTH)), []
    events = LiveEvents(motion, min_length=min_length, merge_gap=2)
    for index in range(count + 1):
        if index < count:
            image, mask = draw(things(index))
            pictures = Picture((image,)), lambda: Picture((GROUND,))
            motion.add(Separation(index, index / FPS, mask, *pictures))
        else:
            motion.finish(count / FPS)
        changes = events.changes(final=index == count)
        told += [(index, kind, event.first_frame, event.last_frame) for kind, event in changes]
    return told, motion


def walker(index, first):
    return [(10 + 7 * (index - first), 20, 14, 30)] if first <= index < first + 30 else []


def visitor(index, sway):
    left = np.interp(index, (0, 20, 130, 150), (0, 100, 100, 200)) + sway * np.sin(index / 4)
    return [(left, 110, 36, 24)] if index <= 150 else []


@pytest.mark.parametrize(
    "things",
    [
        lambda i: walker(i, 10) + walker(i, 55) + walker(i, 110) + walker(i, 200),
        lambda i: visitor(i, sway=1),
        lambda i: visitor(i, sway=0) + walker(i, 60),
    ],
    ids=["walkers", "someone who stands", "a car that parks"],
)
def test_they_are_the_events_of_run(things):
    told, motion = watch(things, 220)
    timeline = follow(draw(things(index)) for index in range(220))[0].timeline
    expected = timeline.events(min_length=0.2, merge_gap=2, zoom=(1, 1))
    assert [x[2:] for x in told[1::2]] == [(e.first_frame, e.last_frame) for e in expected]
    assert [x[1:3] for x in told[::2]] == [("start", e.first_frame) for e in expected]
    assert motion.timeline.frames == timeline.frames
    assert all(when - first <= 15 for when, _, first, _ in told[::2])


def test_the_end_is_told_five_seconds_after_it():
    told, _ = watch(lambda index: walker(index, 10), 100)
    assert told[1] == (90, "end", 10, 39)


def test_motion_that_is_proven_late_never_moves_what_was_told():
    told, _ = watch(lambda index: [(0.12 * index, 110, 20, 20), *walker(index, 10)], 170)
    assert [x[1:3] for x in told] == [("start", 10), ("end", 10), ("start", 90), ("end", 90)]


@pytest.mark.parametrize(("min_length", "period"), [(0.2, 90), (0.2, 35), (1000, 60)])
def test_nothing_piles_up(min_length, period, monkeypatch):
    monkeypatch.setattr(live_events, "LONGEST", 8)
    monkeypatch.setattr(live_events, "LINGER", 8)
    told, motion = watch(lambda index: walker(index % period, 0), 6 * period, min_length)
    assert all(last - first < 12 * FPS for *_, first, last in told)
    assert motion.timeline.frames > 6 * 25
    assert len(motion.timeline.groups(0)) <= 1
