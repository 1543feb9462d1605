"""What makes an event, and what doesn't, whatever the mask shows."""

import cv2
import numpy as np
import pytest
from staged import GROUND, HEIGHT, WIDTH, draw, follow, texture

from bgsub.analysis.blobs import Box
from bgsub.analysis.events import Moment, Stretch, Timeline


def events(shots, merge_gap=2, **options):
    timeline = follow(shots, **options)[0].timeline
    return timeline.events(min_length=0.2, merge_gap=merge_gap, zoom=(1, 1))


def spans(things, count, **options):
    found = events((draw(things(index)) for index in range(count)), **options)
    return [(event.first_frame, event.last_frame) for event in found]


def walker(index, first=20):
    return [(10 + 7 * (index - first), 20, 14, 30)] if first <= index < first + 30 else []


@pytest.mark.parametrize(
    ("moving", "merge_gap", "expected"),
    [
        ([], 2, []),
        (range(10, 14), 2, []),
        (range(10, 15), 2, [(10, 14)]),
        ([10, 50], 2, []),
        ([*range(10, 20), *range(69, 80)], 2, [(10, 79)]),
        ([*range(10, 20), *range(70, 80)], 2, [(10, 19), (70, 79)]),
        ([*range(10), *range(11, 20)], 0, [(0, 9), (11, 19)]),
        ([*range(3), *range(3)], 2, []),
    ],
)
def test_events_are_long_enough_and_merged_across_short_gaps(moving, merge_gap, expected):
    timeline = Timeline()
    for n in np.random.default_rng(0).permutation(moving):
        timeline.add(Stretch.at(Moment(n, n, n / 25, (n + 1) / 25, 1), Box(0, 0, 1, 1)))
    found = timeline.events(min_length=0.2, merge_gap=merge_gap, zoom=(1, 1))
    assert [(event.first_frame, event.last_frame) for event in found] == expected
    assert timeline.frames == len(set(moving))


def test_an_event_says_when_and_where_and_marks_only_what_moves():
    (event,) = events(draw([*walker(index), (100, 120, 20, 20)]) for index in range(60))
    assert (event.start, event.end, event.peak_area) == (2, 5, 14 * 30 + 400)
    assert event.box == (10, 20, 227, 50)
    assert (event.peak_frame, event.marks) == (20, ((10, 20, 24, 50),))


@pytest.mark.parametrize(
    ("sway", "expected"), [(0, [(0, 20), (60, 89), (130, 150)]), (1, [(0, 150)])]
)
def test_a_stay_ends_the_event_unless_the_thing_keeps_stirring(sway, expected):
    def things(index):
        left = np.interp(index, (0, 20, 130, 150), (0, 100, 100, 200)) + sway * np.sin(index / 4)
        return [(left, 110, 36, 24), *walker(index, 60)]

    assert spans(things, 151) == pytest.approx(np.array(expected), abs=1)


@pytest.mark.parametrize(("speed", "side"), [(0.1, 20), (0.5, 3), (30, 16)])
def test_what_is_slow_or_small_or_fast_is_one_event(speed, side):
    count = min(300, round(200 / speed))
    assert spans(lambda index: [(speed * index, 50, side, side)], count) == [(0, count - 1)]


def rain(index):
    places = np.random.default_rng(index).uniform(0, (WIDTH, HEIGHT), (30, 2))
    return [(x, y, 2, 6) for x, y in places]


def snow(index):
    places = np.random.default_rng(0).uniform(0, (WIDTH, HEIGHT), (12, 2))
    return [(x, (y + 4 * index) % HEIGHT, 3, 3) for x, y in places]


def clock(index):
    return [(100 + 9 * (index // 10 % 2), 140, 7, 8 + index // 10 % 3)]


def branch(index):
    return [(100 + 6 * np.sin(index / 2), 100, 20, 12)]


@pytest.mark.parametrize("nuisance", [rain, snow, clock, branch])
def test_what_falls_or_changes_in_place_is_no_event_and_hides_none(nuisance):
    found = spans(lambda index: [*nuisance(index), *walker(index, 30)], 90)
    assert found == pytest.approx(np.array([(30, 59)]), abs=2)


@pytest.mark.parametrize(("dtype", "unit"), [("f2", 1), ("f8", 1e-20), ("f4", 1e20), ("i4", 1e5)])
def test_events_do_not_depend_on_the_type_or_the_units(dtype, unit):
    shots = (draw(walker(index)) for index in range(60))
    (event,) = events((np.dstack([image * unit] * 3).astype(dtype), mask) for image, mask in shots)
    assert (event.first_frame, event.last_frame) == (20, 49)


def test_an_event_begins_when_a_large_thing_first_shows_at_the_edge():
    assert spans(lambda index: [(0.25 * index**2 - 119, 20, 120, 100)], 25) == [(0, 24)]


def test_a_light_that_sweeps_the_ground_is_no_event_though_it_is_masked():
    rows, columns = np.ogrid[:HEIGHT, :WIDTH]
    beams = (np.exp(-((columns - 6 * i) ** 2 + (rows - 80) ** 2) / 800) for i in range(40))
    assert not events((GROUND * (1 + beam), (beam > 0.3) * np.uint8(255)) for beam in beams)


def test_crossing_a_narrow_region_is_an_event_for_as_long_as_it_takes():
    watched = np.zeros((HEIGHT, WIDTH), np.uint8)
    watched[:, 100:104] = 255
    assert spans(walker, 60, watched=watched) == [(31, 33)]


@pytest.mark.parametrize(("gap", "end"), [(0.4, 5.3), (3600, 5.0)])
def test_the_last_frame_lasts_until_the_next_unless_the_recorder_pauses(gap, end):
    times = np.arange(61) / 10 + (gap - 0.1) * (np.arange(61) >= 50)
    (event,) = events((draw(walker(index)) for index in range(60)), times=times)
    assert (event.start, event.end) == pytest.approx((2, end))


def pan(things, lefts):
    """What a camera sees whose view starts at each of `lefts` in a wide scene, and how it moves."""
    scene, shots, moves = texture(3, (HEIGHT, 4 * WIDTH)), [], []
    for index, (left, shift) in enumerate(
        zip(lefts, np.diff(lefts, prepend=lefts[0]), strict=True)
    ):
        view = cv2.warpAffine(scene, np.array([[1.0, 0, -left], [0, 1, 0]]), (WIDTH, HEIGHT))
        shots.append(draw([(x - left, *rest) for x, *rest in things(index)], view))
        moves.append(2 * np.array([[1, 0, -shift], [0, 1, 0], [0, 0, 1]]))  # At any scale.
    return shots, moves


SMOOTH = 100 + 3.3 * np.arange(60)
JERKY = SMOOTH + np.random.default_rng(0).uniform(-15, 15, 60)


@pytest.mark.parametrize("lefts", [SMOOTH, JERKY])
def test_what_is_fixed_to_the_scene_is_no_event_when_the_camera_pans(lefts):
    shots, moves = pan(lambda index: [(x, 50, 30, 20) for x in (150, 300, 420)], lefts)
    assert not events(shots, camera=moves)
    assert events(shots)


@pytest.mark.parametrize("lefts", [SMOOTH, JERKY])
def test_a_subject_that_the_camera_follows_travels_under_one_id(lefts):
    shots, moves = pan(lambda index: [(SMOOTH[index] + 100, 50, 14, 30)], lefts)
    (event,) = events(shots, camera=moves)
    assert (event.first_frame, event.last_frame) == (0, 59)
    (path,) = follow(shots, camera=moves)[1].values()
    assert list(path.values()) == pytest.approx(SMOOTH - lefts + 106.5 + 64.5j, abs=1)


@pytest.mark.parametrize(("shake", "noise"), [(1, 0), (0, 20)])
def test_a_parked_thing_does_not_stir_in_shake_or_noise(shake, noise):
    rng = np.random.default_rng(0)
    lefts = 100 + rng.normal(0, shake, 200)
    shots, _ = pan(lambda index: [(100 + 5 * min(index, 20), 50, 36, 24)], lefts)
    (event,) = events((image + rng.normal(0, noise, image.shape), mask) for image, mask in shots)
    assert event.last_frame < 30


def test_a_thing_that_parks_before_a_drifting_camera_ends_its_event():
    shots, moves = pan(lambda i: [(100 + 5 * min(i, 20), 50, 36, 24)], 100 + 0.23 * np.arange(120))
    (event,) = events(shots, camera=moves)
    assert event.last_frame == pytest.approx(20, abs=1)


def test_a_branch_that_swings_out_and_back_past_its_rest_is_no_event():
    def branch(index):
        return [(np.interp(index, (0, 12, 24), (100, 84, 108)), 50, 16, 16)]

    assert spans(branch, 40) == []
