"""The default method finds planted objects, and nothing else, in every kind of scene."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from planted import (
    DARK,
    HEIGHT,
    RED,
    WHITE,
    WIDTH,
    boxes,
    crossing,
    f_measure,
    film,
    lights,
    paint,
    shaken,
    texture,
    waves,
)

import bgsub
from bgsub.frames import Picture
from bgsub.imaging.grid import Grid
from bgsub.masking.model import MaskModel
from bgsub.masking.online import OnlineNoise
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.rpca.outlines import by_outlines

N = 60
BACKGROUNDS = {"textured": texture(), "plain": texture(contrast=0)}
any_background = pytest.mark.parametrize("background", BACKGROUNDS.values(), ids=BACKGROUNDS)
any_light = pytest.mark.parametrize("light", lights(N).values(), ids=lights(N))


def masks_of(clip, **options):
    return np.array([each.mask for each in bgsub.separate(clip, **options)])


@any_background
@pytest.mark.parametrize("colour", [RED, DARK, WHITE])
def test_outlines_are_exact(background, colour):
    truth = crossing(N)
    assert f_measure(masks_of(film(paint(background, truth, colour))), truth) > 0.98


@any_background
@any_light
def test_an_empty_scene_stays_empty_as_the_light_changes(background, light):
    assert masks_of(film(background * light)).mean() / 255 < 1e-4


@any_light
@pytest.mark.parametrize("colour", [RED, DARK])
def test_someone_crossing_is_found_as_the_light_changes(light, colour):
    truth = crossing(N)
    assert f_measure(masks_of(film(paint(texture(), truth, colour) * light)), truth) > 0.93


RESTS = {
    "from the start": [20] * 48 + list(range(30, 138, 9)),
    "to the end": list(range(129, 21, -9)) + [20] * 48,
    "in two places": [20] * 48 + [100] * 12,
    "in the middle": [None] * 6 + [70] * 48 + [None] * 6,
}


@any_background
@pytest.mark.parametrize("lefts", RESTS.values(), ids=RESTS)
@pytest.mark.parametrize("light", ["fade", "flicker"])
def test_an_object_at_rest_stays_in_front_and_leaves_no_ghost(background, lefts, light):
    truth, gain = boxes(lefts), lights(N)[light]
    results = list(bgsub.separate(film(paint(background, truth, DARK) * gain)))
    assert f_measure([each.mask for each in results], truth) > 0.95
    error = np.abs([each.background for each in results] - background * gain)
    assert error[:, truth.any(axis=0)].mean() < 2.5


def test_an_object_at_rest_is_found_on_gravel():
    gravel = np.random.default_rng(0).uniform(40, 200, (HEIGHT, WIDTH, 3))
    truth = boxes(RESTS["from the start"])
    assert f_measure(masks_of(film(paint(gravel, truth, DARK))), truth) > 0.97


def test_someone_who_keeps_coming_back_to_one_place_leaves_no_ghost():
    truth = boxes(([None] * 4 + [70] * 5 + [None]) * 2 + [70, 76] * 20)
    results = list(bgsub.separate(film(paint(texture(), truth, DARK))))
    assert np.abs(results[-1].background - texture())[truth[-1]].mean() < 2


@pytest.mark.parametrize("form", ["colour", "gray", "16-bit"])
def test_a_reference_reveals_what_never_moves(tmp_path, form):
    truth = boxes([70] * 20)
    empty = film(0.9 * texture())[..., ::-1]
    saved = {
        "colour": empty,
        "gray": cv2.cvtColor(empty, cv2.COLOR_BGR2GRAY),
        "16-bit": empty.astype(np.uint16) * 257,
    }
    cv2.imwrite(str(tmp_path / "empty.png"), saved[form])
    found = masks_of(film(paint(texture(), truth, DARK)), reference=tmp_path / "empty.png")
    assert f_measure(found, truth) > 0.9


def test_a_reference_of_another_size_is_refused(tmp_path):
    cv2.imwrite(str(tmp_path / "small.png"), film(texture(shape=(60, 80))))
    with pytest.raises(bgsub.BgsubError, match=r"small\.png.*80×60.*160×120"):
        masks_of(film(paint(texture(), crossing(9))), reference=tmp_path / "small.png")


def escalator():
    steps = 45 * np.sign(np.sin((np.arange(HEIGHT)[:, None] + 1.7 * np.arange(N)) / 2)).T
    frames = np.repeat(texture()[None], N, axis=0)
    frames[:, :, 50:110] += steps[:, :, None, None]
    return frames


def leaves():
    rng = np.random.default_rng(5)
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    bush = texture(contrast=40)
    frames = []
    for _ in range(N):
        sway = cv2.resize(rng.normal(0, 1.5, (6, 8, 2)).astype(np.float32), (WIDTH, HEIGHT))
        sway *= (x > 70)[..., None]
        frames.append(cv2.remap(bush, x + sway[..., 0], y + sway[..., 1], 1, None, 2))
    return np.array(frames)


def rain():
    rng = np.random.default_rng(6)
    frames = np.repeat(texture()[None], N, axis=0)
    for frame in frames:
        for x, y, width in rng.integers((0, 0, 1), (WIDTH, HEIGHT, 3), (40, 3)):
            frame[y : y + 9, x : x + width] += 55
    return frames


@pytest.mark.parametrize("moving", [lambda: waves(N), escalator, leaves, rain])
def test_a_moving_background_is_background(moving):
    truth = crossing(N)
    assert f_measure(masks_of(film(paint(moving(), truth))), truth) > 0.9


def test_shake_is_corrected_and_results_stay_in_each_frames_place():
    truth = crossing(N)
    frames, moved = shaken(paint(texture(), truth), truth)
    empty, _ = shaken(paint(texture(), truth & False), truth)
    results = list(bgsub.separate(film(frames)))
    assert f_measure([each.mask for each in results], moved) > 0.93
    assert np.abs([each.background for each in results] - empty)[:, 8:-8, 8:-8].mean() < 2.5


def test_a_tremor_too_slight_to_align_marks_no_edge():
    scene = texture()
    scene[40:70, :50], scene[70:90, :50] = 5, 240
    frames = np.repeat(cv2.GaussianBlur(scene, (0, 0), 0.8)[None], 300, axis=0)
    turn = cv2.getRotationMatrix2D((100, 60), 0.3, 1)
    frames[-1] = cv2.warpAffine(frames[-1], turn, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)
    assert not masks_of(film(frames)).any()


@pytest.mark.parametrize("pattern", ["gravel", "tiles"])
def test_shake_over_fine_or_repeating_texture(pattern):
    y, x = np.mgrid[:HEIGHT, :WIDTH]
    gravel = np.random.default_rng(0).uniform(60, 160, x.shape)
    floor = gravel if pattern == "gravel" else 90.0 + 50 * ((x // 10 + y // 10) % 2)
    frames, truth = shaken(paint(np.dstack([floor] * 3), crossing(N)), crossing(N), reach=3)
    assert f_measure(masks_of(film(frames)), truth) > 0.9


@pytest.mark.parametrize(("darkness", "softness"), [(0.5, 0.1), (0.65, 1), (0.75, 4)])
def test_a_cast_shadow_is_no_object(darkness, softness):
    truth, cast = crossing(N, top=30), crossing(N, (22, 30), top=60).astype(np.float32)
    shade = np.array([cv2.GaussianBlur(each, (0, 0), softness) for each in cast])
    lit = texture() * (1 - (1 - darkness) * shade[..., None])
    assert f_measure(masks_of(film(paint(lit, truth))), truth) > 0.9


@pytest.mark.parametrize("contrast", [-25, -14, 14])
@pytest.mark.parametrize("grain", [0, 2.5])
def test_a_faint_object_comes_out_whole(contrast, grain):
    truth = crossing(N, (36, 24))
    surface = np.float32([115, 120, 105]) + contrast
    assert f_measure(masks_of(film(paint(texture(contrast=grain), truth, surface))), truth) > 0.9


@pytest.mark.parametrize(("gray", "least"), [(95, 0.85), (140, 0.75)])
def test_a_plain_object_is_found_by_the_texture_that_it_hides(gray, least):
    truth = crossing(N, (50, 36))
    assert f_measure(masks_of(film(paint(texture(), truth, [gray] * 3))[..., 1]), truth) > least


def test_a_camouflaged_patch_is_filled_and_a_wide_opening_is_not():
    whole = boxes(range(2, 122, 2), (40, 36), 40)
    patch, opening = boxes(range(14, 134, 2), (12, 12), 52), boxes(range(8, 128, 2), (28, 24), 46)
    assert masks_of(film(paint(texture(), whole & ~patch)))[patch].all()
    assert masks_of(film(paint(texture(), whole & ~opening)))[opening].mean() < 10


def test_a_gray_object_on_a_plain_floor_is_no_shadow():
    truth = crossing(N, (36, 24))
    clip = film(paint(texture(contrast=3), truth, (62, 65, 57)))[..., 1]
    assert f_measure(masks_of(clip), truth) > 0.97


@pytest.mark.parametrize(
    ("shape", "pace"), [((1080, 1920), 1), ((1080, 1920), 37), ((120, 160), 3)]
)
def test_four_pixels_survive(shape, pace):
    truth = boxes(range(21, 21 + 12 * pace, pace), (2, 2), 71, shape)
    background = cv2.resize(texture()[..., 1], shape[::-1])
    found = masks_of(film(np.where(truth, background + 80, background)))
    assert f_measure(found, truth) > 0.9


def compressed(clip):
    coded = [cv2.imencode(".jpg", frame, [cv2.IMWRITE_JPEG_QUALITY, 12])[1] for frame in clip]
    return np.array([cv2.imdecode(each, cv2.IMREAD_COLOR) for each in coded])


POOR = {
    "gray": lambda frames: film(frames)[..., 1],
    "dark": lambda frames: film(frames * 0.12, noise=1),
    "noisy": lambda frames: film(frames, noise=22),
    "gray and noisy": lambda frames: film(frames, noise=18)[..., 1],
    "compressed": lambda frames: compressed(film(frames, noise=4)),
    "noiseless": lambda frames: film(frames, noise=0),
}


@pytest.mark.parametrize("kind", POOR)
def test_poor_footage(kind):
    truth = crossing(N)
    least = 0.8 if kind == "compressed" else 0.9  # JPEG smears the object over its blocks.
    assert f_measure(masks_of(POOR[kind](paint(texture(), truth, DARK))), truth) > least


@pytest.mark.parametrize(("pace", "least"), [(14, 0.98), (5, 0.98), (3, 0.85)])
def test_ten_frames_are_enough(pace, least):
    truth = boxes(range(5, 5 + 10 * pace, pace))
    assert f_measure(masks_of(film(paint(texture(), truth))), truth) > least


def test_sensitivity_moves_the_threshold():
    truth = crossing(N, (36, 24))
    clip = film(paint(texture(contrast=0), truth, (121, 126, 111)), noise=1)
    assert not masks_of(clip, sensitivity=0.5).any()
    assert f_measure(masks_of(clip, sensitivity=3), truth) > 0.9


def test_min_area_drops_only_smaller_blobs():
    large, small = crossing(N), crossing(N, (6, 6), top=10)
    clip = film(paint(texture(), large | small))
    assert f_measure(masks_of(clip, min_area=30), large | small) > 0.98
    assert not masks_of(clip, min_area=60)[small].any()


def test_a_gray_shirt_on_dark_legs_is_no_shadow():
    legs, shirt, cast = (boxes([60], (30, 24), top)[0] for top in (50, 20, 80))
    floor = texture(contrast=12)
    lit = paint(floor * np.where(cast, 0.55, 1)[..., None], shirt, (66, 69, 60))
    grid = Grid(HEIGHT, WIDTH, 1, 0, 1)
    images = (
        grid.shrink(Picture((np.float32(x),))) for x in (paint(lit, legs, (20, 30, 120)), floor)
    )
    noise = replace(OnlineNoise.of(grid.shape).noise, shadow=0.4)
    mask = MaskModel(MaskParameters(), noise).cells(*images).mask > 0
    assert mask[shirt].mean() > 0.95
    assert mask[cast].mean() < 0.2


def test_the_median_replaces_a_hull_that_the_first_plate_took_from_water():
    water = np.random.default_rng(0).normal(120, 45, (56, 3, HEIGHT, WIDTH)).astype(np.float32)
    hull = boxes([30], (24, 90))[0]
    water[16:36, :, hull] = 20
    typical = np.median(water, axis=0)
    first, tolerance = np.where(hull, np.float32(20), typical), np.full_like(typical, 13)
    plate = by_outlines(first, water, typical, tolerance, proven=False)
    assert plate[:, hull].mean() > 70
    assert by_outlines(first, water, first, tolerance, proven=False)[:, hull].mean() < 25
