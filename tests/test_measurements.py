"""Blobs and regions."""

import cv2
import numpy as np
import pytest

from bgsub.analysis import regions
from bgsub.analysis.blobs import Box, find_blobs
from bgsub.analysis.contrast import mass
from bgsub.errors import InputError
from bgsub.jobs.options import Options, parse_region


def test_blobs_measure_the_same_at_any_scale():
    mask = np.zeros((60, 80), np.uint8)
    mask[10:14, 20:26] = mask[30:50, 40:80] = 255
    expected = [(59.5, 39.5, 800, 40, 30, 40, 20), (22.5, 11.5, 24, 20, 10, 6, 4)]
    assert [blob.measures() for blob in find_blobs(mask)] == expected
    assert [blob.measures(2, 2) for blob in find_blobs(mask[::2, ::2].copy())] == expected
    assert find_blobs(np.zeros_like(mask)) == []


def speckled(share, shape=(60, 80)):
    return (np.random.default_rng(0).random(shape) < share) * np.uint8(255)


@pytest.mark.parametrize("share", [0.01, 0.4, 0.9])
@pytest.mark.parametrize("shape", [(60, 83), (1, 200), (200, 1)])
def test_blobs_are_those_of_labelling_every_pixel(share, shape):
    mask = speckled(share, shape)
    _, _, stats, centres = cv2.connectedComponentsWithStats(mask)
    found = sorted((*m[3:], m.area, m.x, m.y) for m in (b.measures() for b in find_blobs(mask)))
    expected = sorted(np.hstack([stats, centres])[1:].tolist())
    assert np.array(found) == pytest.approx(np.array(expected), abs=0.006)


@pytest.mark.parametrize("step", [1, 3])
@pytest.mark.parametrize("window", [Box(-7, -4, 90, 70), Box(11, 13, 40, 30), Box(-9, 0, -2, 9)])
def test_a_blob_shows_the_same_pixels_in_any_window(window, step):
    _, labels, stats, _ = cv2.connectedComponentsWithStats(mask := speckled(0.5))
    largest = np.pad(labels == 1 + stats[1:, 4].argmax(), 10)
    expected = largest[window.moved(10, 10).slices][::step, ::step]
    assert np.array_equal(find_blobs(mask)[0].pixels(window, step), expected)


@pytest.mark.parametrize("shape", [(20, 30), (20, 30, 3)])
def test_a_blob_s_mass_is_the_sum_of_its_differences(shape):
    frame, background = np.random.default_rng(0).integers(0, 256, (2, *shape), np.uint8)
    mask = np.tri(20, 30, dtype=np.uint8)
    expected = cv2.absdiff(frame, background)[mask > 0].sum()
    assert mass(find_blobs(mask)[0].runs, frame, background) == pytest.approx(expected)


def test_a_circle_has_its_area_and_may_reach_outside():
    whole, half = (regions.draw_shape(parse_region(f"circle:{x},24,20"), (64, 48)) for x in (30, 0))
    assert np.count_nonzero(whole) == pytest.approx(np.pi * 400, rel=0.01)
    assert np.array_equal(half[:, :30], whole[:, 30:60])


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
