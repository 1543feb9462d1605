"""Events, blobs and regions."""

import numpy as np
import pytest

from bgsub.analysis import regions
from bgsub.analysis.blobs import find_blobs
from bgsub.analysis.events import EventFinder
from bgsub.errors import InputError
from bgsub.jobs.options import Options, parse_region


def find_events(moving, times=None, merge_gap=2):
    times = np.arange(301) / 25 if times is None else times
    finder = EventFinder(min_length=0.2, merge_gap=merge_gap)
    for index, time in enumerate(times[:-1]):
        finder.add(index, time, index + 1 if index in moving else 0)
    return finder.finish(times[-1])


@pytest.mark.parametrize(
    ("moving", "spans"),
    [
        ([], []),
        (range(10, 14), []),
        (range(10, 15), [(10, 14)]),
        ([10, 50], []),
        ([*range(10, 20), *range(69, 80)], [(10, 79)]),
        ([*range(10, 20), *range(70, 80)], [(10, 19), (70, 79)]),
        (range(300), [(0, 299)]),
    ],
)
def test_events_are_long_enough_and_merged_across_short_gaps(moving, spans):
    assert [(e.first_frame, e.last_frame) for e in find_events(moving)] == spans


def test_an_event_lasts_until_its_last_frame_ends():
    (event,) = find_events([1, 2], times=[0, 5, 9, 9.5, 20])
    assert (event.start, event.end, event.peak_area, event.peak_frame) == (5, 9.5, 3, 2)


def test_with_no_merging_unbroken_motion_is_still_one_event():
    assert len(find_events([*range(10), *range(11, 20)], merge_gap=0)) == 2


def test_blobs_measure_the_same_at_any_scale():
    mask = np.zeros((60, 80), np.uint8)
    mask[10:14, 20:26] = mask[30:50, 40:80] = 255
    expected = [(59.5, 39.5, 800, 40, 30, 40, 20), (22.5, 11.5, 24, 20, 10, 6, 4)]
    assert find_blobs(mask) == expected
    assert find_blobs(mask[::2, ::2].copy(), (80, 60)) == expected
    assert find_blobs(np.zeros_like(mask)) == []


def test_a_rectangle_covers_exactly_its_pixels_however_it_is_typed():
    rng = np.random.default_rng(0)
    for _ in range(200):
        x, y = rng.integers(0, 30, 2)
        w, h = rng.integers(1, [65 - x, 49 - y])
        typed = rng.choice([",", ", ", " ", ";"]).join(map(str, (x, y, w, h)))
        mask = regions.draw_shape(parse_region(typed), (64, 48))
        assert mask[y : y + h, x : x + w].all()
        assert np.count_nonzero(mask) == w * h


def test_a_polygon_is_the_same_in_every_form():
    forms = "0,0,40,0,0,40", "0,0 40,0 0,40", "(0, 0), (40, 0), (0, 40)", [(0, 0), (40, 0), (0, 40)]
    (numbers,) = {parse_region(form) for form in forms}
    mask = regions.draw_shape(numbers, (64, 48))
    assert (mask[10, 10], mask[30, 30]) == (255, 0)


def test_any_text_is_a_region_or_a_clear_error():
    rng = np.random.default_rng(0)
    shapes = 0
    for _ in range(3000):
        try:
            numbers = parse_region("".join(rng.choice(list("0123459,,, .-"), rng.integers(16))))
            shapes += regions.draw_shape(numbers, (640, 480)).any()
        except InputError:
            pass
    assert shapes > 0


@pytest.mark.parametrize("wrong", ["1,2,3", "1,2,0,4", "1,2,3,x", "1,2,3,4,5", np.ones((6, 8))])
def test_what_is_no_region_is_refused(wrong):
    with pytest.raises(InputError, match="region"):
        parse_region(wrong)


def test_one_region_needs_no_list_around_it():
    assert Options(regions=(1, 2, 3, 4)) == Options(regions="1,2,3,4")
    assert Options(regions="1,2,3,4").regions == ((1, 2, 3, 4),)
