"""What happens to real cameras: their own settings, weather, swarms, bursts and long shots."""

import cv2
import numpy as np
import pytest
from planted import DARK, HEIGHT, WIDTH, boxes, crossing, f_measure, film, paint, texture

import bgsub
from bgsub.engine import shots

Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


def room():
    """A texture with a plain, coloured wall and a bright patch, where no edge shows the light."""
    scene = texture()
    scene[:35], scene[90:, 100:140] = (90, 150, 200), (235, 230, 220)
    return scene


def gray(frames):
    return np.repeat(frames.mean(axis=-1, keepdims=True), 3, axis=-1)


SETTINGS = {
    "night mode": gray,
    "infrared": lambda f: (
        (gray(f) * 0.7 + (f[..., 1:2] - f[..., 2:]).clip(0))
        * (0.5 + 0.7 * np.exp(-((X - 80) ** 2 + (Y - 70) ** 2) / 6000))[..., None]
    ),
    "white balance": lambda f: f * np.float32([1.25, 0.95, 0.7]),
    "tone curve": lambda f: 255 * (f / 255) ** 0.6,
    "lost focus": lambda f: np.array([cv2.GaussianBlur(each, (0, 0), 1.5) for each in f]),
    "lights off": lambda f: f * (0.25 + X / 500)[..., None] * np.float32([0.8, 0.9, 1.2]),
}


def offline(clip, **options):
    return np.array([each.mask for each in bgsub.separate(clip, **options)])


def online(clip, **settings):
    return np.array(list(map(bgsub.Subtractor(**settings).apply, clip)))


@pytest.mark.parametrize("change", SETTINGS.values(), ids=SETTINGS)
@pytest.mark.parametrize("undone", [False, True])
def test_a_change_of_the_cameras_settings_is_no_foreground(change, undone):
    truth = np.concatenate([boxes([None] * 30), crossing(30)])
    frames = paint(room(), truth, DARK)
    part = slice(None, 20) if undone else slice(20, None)
    frames[part] = change(frames[part])
    clip = film(frames)
    assert f_measure(offline(clip), truth) > 0.85
    assert f_measure(online(clip, fps=10)[30:], truth[30:]) > 0.85  # From a second after it.


def test_a_flash_that_hides_white_things_does_not_take_them_out_of_the_background():
    scene = np.full((HEIGHT, WIDTH), 150, np.float32)
    scene[40:80, 60:100][(Y[:40, :40] % 8 < 4) & (X[:40, :40] % 8 < 4)] = 250
    frames = np.repeat(scene[None], 40, axis=0)
    frames[0] = np.minimum(1.8 * scene, 255)
    results = list(bgsub.separate(film(frames)))
    assert np.abs(results[20].background - scene).max() < 15
    assert not results[20].mask.any()


def test_a_lamp_on_a_plain_floor_leaves_no_mark_in_the_mask():
    floor = np.full((50, HEIGHT, WIDTH), 55, np.float32)
    floor[:, -14:, -4:] = 125
    floor[12:] *= 0.6 + np.exp(-((X - 80) ** 2 + (Y - 70) ** 2) / 5000)
    assert not offline(film(floor)).any()


@pytest.mark.parametrize("count", [60, 120])
def test_a_swarm_is_found_and_stays_out_of_the_background(count):
    rng = np.random.default_rng(0)
    places = rng.uniform(0, 160, (count, 2)) + rng.normal(0, 1.5, (40, count, 2)).cumsum(axis=0)
    truth = np.zeros((40, HEIGHT, WIDTH), np.uint8)
    for mask, larvae in zip(truth, places.astype(int) % (WIDTH, HEIGHT), strict=True):
        for place in larvae:
            cv2.circle(mask, place, 2, 1, -1)
    results = list(bgsub.separate(film(200.0 - 160 * truth)))
    assert (np.array([each.mask for each in results])[truth > 0] > 0).mean() > 0.65
    assert np.abs(results[20].background - 200.0).mean() < 1.5


def test_colour_noise_in_a_gray_room_is_no_end_of_night_mode():
    truth = boxes([None] * 40 + [70] * 60)
    masks = online(film(gray(paint(texture(), truth, DARK)), noise=4))
    assert f_measure(masks[-1], truth[-1]) > 0.9


def test_rain_is_no_swarm_when_its_first_frame_is_repeated():
    drops = np.random.default_rng(0).random((40, HEIGHT // 2, WIDTH // 2)) < 0.02
    clip = film(100.0 + 60 * drops.repeat(2, axis=1).repeat(2, axis=2))
    clip[1] = clip[0]
    assert offline(clip).mean() / 255 < 0.001


def test_a_burst_of_three_pictures_keeps_its_walker():
    truth = boxes([20, 70, 120])
    assert min(map(f_measure, offline(film(paint(texture(), truth, DARK))), truth)) > 0.95


def test_an_animal_that_creeps_stays_out_of_the_background():
    places = 60 + 0.4 * np.arange(100, dtype=np.float32)[:, None, None]
    cover = (11 - 11 * np.hypot((X - places) / 12, (Y - 60) / 11)).clip(0, 1)[..., None]
    coat = np.float32([45, 35, 25]) * (1 + 0.2 * np.sin((X - places) / 2))[..., None]
    results = list(bgsub.separate(film(texture() + cover * (coat - texture()))))
    assert f_measure([each.mask for each in results], cover[..., 0] > 0.5) > 0.9
    assert np.abs(results[50].background - texture()).max() < 25


def test_cuts_a_second_apart_are_all_found():
    views = film(np.array([texture(seed)[:60, :80] for seed in range(3)]))
    assert not offline(views[np.arange(800) // 26 % 3]).any()


def test_water_alone_is_one_shot():
    rng, truth = np.random.default_rng(0), crossing(30)
    water = [cv2.GaussianBlur(rng.normal(110, 40, Y.shape), (0, 0), 1.5) for _ in truth]
    assert f_measure(offline(film(np.where(truth, 230, water))), truth) > 0.9


def test_what_is_parked_from_the_start_is_no_foreground_until_it_leaves(monkeypatch):
    monkeypatch.setattr(shots, "WINDOW", 60)
    van = boxes([20] * 85 + [*range(30, 140, 10)] + [None] * 24)
    results = list(bgsub.separate(film(paint(texture(), van, DARK))))
    masks = np.array([each.mask for each in results])
    assert not masks[:85].any()
    assert f_measure(masks[87:], van[87:]) > 0.95
    assert results[80].background[van[0]].mean() < 35
    assert np.abs(results[-1].background - texture())[van[0]].mean() < 3


def test_someone_who_stands_still_stays_whole_until_the_hold_ends():
    truth = boxes([None] * 20 + [*range(10, 70, 6)] + [70] * 110, (50, 30), 40)
    frames = paint(texture(contrast=8), truth, DARK)
    frames[30:, 55:65, 78:92] = texture(contrast=8)[55:65, 78:92] + 4  # A shirt like the wall.
    masks = online(film(frames), fps=2, hold=45)
    assert f_measure(masks[110], truth[110]) > 0.95
    assert not masks[-1].any()
