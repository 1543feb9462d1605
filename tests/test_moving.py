"""A camera that moves: pans, zooms, a hand, parallax and cuts, offline and online."""

import cv2
import numpy as np
import pytest
from planted import DARK, HEIGHT, WIDTH, boxes, crossing, f_measure, film, paint, texture

import bgsub
from bgsub.engine.observer import NoticeLog
from bgsub.render import stitching

WALL = texture(shape=(HEIGHT + 60, 5 * WIDTH), contrast=25)


def seen(scene, left, zoom=1.0, roll=0.0):
    """The view whose left edge, before zooming and rolling, is at this column of a scene."""
    matrix = cv2.getRotationMatrix2D((left + WIDTH / 2, 30 + HEIGHT / 2), roll, zoom)
    matrix[:, 2] -= left, 30
    return cv2.warpAffine(np.float32(scene), matrix, (WIDTH, HEIGHT), borderMode=cv2.BORDER_REFLECT)


def views(path, scene=WALL):
    return np.array([seen(scene, *place) for place in path])


def run(clip):
    log = NoticeLog(None)
    return list(bgsub.separate(clip, observer=log)), log.notices


PATHS = {
    "slow pan": [(20 + 0.5 * i,) for i in range(60)],
    "fast pan": [(20 + 6 * i,) for i in range(60)],
    "zoom": [(20, 2 ** (i / 60)) for i in range(60)],
    "hand": [(40 + 14 * np.sin(i / 7), 1, 4 * np.sin(i / 5)) for i in range(60)],
    "long pan": [(20 + i,) for i in range(130)],
}


@pytest.mark.parametrize("path", PATHS.values(), ids=PATHS)
def test_the_scene_is_background_and_the_object_is_not(path):
    clean, truth = views(path), crossing(len(path))
    exposure = np.linspace(1.15, 0.85, len(path), dtype=np.float32)[:, None, None, None]
    results, notices = run(film(paint(clean, truth) * exposure, noise=1))
    assert notices == []
    assert f_measure([each.mask for each in results], truth) > 0.9
    error = np.abs([each.background for each in results] - clean * exposure)
    assert error[~truth].mean() < 1.2
    assert error[truth].mean() < 7


def test_someone_who_stands_through_a_pan_stays_in_front():
    lefts = np.interp(np.arange(200), (0, 40, 150, 199), (30, 110, 110, 190))
    standing = boxes(lefts, top=70, shape=WALL.shape[:2])
    path = [(30 + 0.25 * i,) for i in range(200)]
    clip = np.array([seen(paint(WALL, m), *place) for m, place in zip(standing, path, strict=True)])
    truth = np.array([seen(m, *place) > 0.5 for m, place in zip(standing, path, strict=True)])
    assert f_measure([each.mask for each in run(film(clip))[0]][80:110], truth[80:110]) > 0.9


def test_a_camera_may_rest_then_pan_then_rest():
    lefts = np.interp(np.arange(290), (120, 160), (20, 180))
    truth = boxes([10 + 3 * i % 130 for i in range(290)])
    results, notices = run(film(paint(views(zip(lefts)), truth)))
    assert notices == []
    assert min(f_measure(each.mask, mask) for each, mask in zip(results, truth, strict=True)) > 0.6
    assert results[50].camera_motion is results[250].camera_motion is None
    np.testing.assert_allclose(results[140].camera_motion[:2, 2], (-4, 0), atol=0.3)


def test_a_nearer_wall_is_no_object():
    far = views([(20 + 3 * i,) for i in range(50)])
    far[:, 90:] = views([(20 + 3.4 * i,) for i in range(50)])[:, 90:]
    truth = boxes([70] * 50, top=30)  # The camera follows it.
    assert f_measure([each.mask for each in run(film(paint(far, truth)))[0]], truth) > 0.85


def test_a_cut_between_pans_is_named_and_gives_no_motion():
    other = texture(5, WALL.shape[:2], 25)
    path = PATHS["fast pan"][:30]
    results, notices = run(film(np.concatenate([views(path), views(path, other)])))
    assert not any(each.mask.any() for each in results)
    assert len(notices) == 1
    assert "1.2 s (a cut)" in notices[0]


def test_driving_forward_is_named_with_its_time():
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32) - np.float32([[[59.5]], [[79.5]]])
    depth, round_ = 3000 / (np.hypot(x, y) + 8), 28 * (np.arctan2(y, x) + np.pi)
    tunnel = [cv2.remap(WALL, depth + 4 * max(0, i - 110), round_, 1) for i in range(150)]
    (notice,) = run(film(np.array(tunnel)))[1]
    assert "cannot be registered from about 4." in notice


@pytest.mark.parametrize("form", [lambda c: c[..., 1], lambda c: c.astype(np.uint16) * 9 + 9000])
def test_gray_and_deep_footage_keep_their_form(form):
    clean, truth = views(PATHS["fast pan"][:30]), boxes([70] * 30)
    clip = form(film(paint(clean, truth, DARK)))[:, :119, :159]
    results = run(clip)[0]
    assert f_measure([each.mask for each in results], truth[:, :119, :159]) > 0.9
    assert (results[9].background.shape, results[9].background.dtype) == (clip[9].shape, clip.dtype)


def test_a_pan_is_no_event_and_its_plate_is_the_panorama(tmp_path):
    result = bgsub.run(film(views(PATHS["fast pan"]), noise=1), tmp_path, write="plate")
    assert result.summary["events"] == 0
    plate = cv2.imread(str(result.folder / "plate.png"))[..., ::-1]
    assert abs(plate.shape[1] - (WIDTH + 6 * 59)) < 6
    middle = np.ascontiguousarray(plate[20:100, 200:300], np.float32)
    assert cv2.matchTemplate(WALL, middle, cv2.TM_CCOEFF_NORMED).max() > 0.95


def test_a_panorama_keeps_to_its_largest_size(tmp_path, monkeypatch):
    monkeypatch.setattr(stitching, "MAX_PIXELS", 10_000)
    monkeypatch.setattr(stitching, "MAX_BYTES", 200_000)
    result = bgsub.run(film(views(PATHS["fast pan"])), tmp_path, write="plate")
    height, width, _ = cv2.imread(str(result.folder / "plate.png")).shape
    assert 9_000 < height * width <= 10_000


@pytest.mark.parametrize("name", ["slow pan", "fast pan", "zoom"])
def test_a_subtractor_follows_the_camera(name):
    truth = crossing(60)[::-1]
    masks = list(map(bgsub.Subtractor().apply, film(paint(views(PATHS[name]), truth))))
    assert f_measure(masks[30:], truth[30:]) > 0.85


def test_a_subtractor_saved_during_a_pan_goes_on_the_same(tmp_path):
    clip = film(paint(views(PATHS["fast pan"][:24]), boxes([70] * 24)))
    first = bgsub.Subtractor()
    list(map(first.apply, clip[:16]))
    first.save(tmp_path / "model.npz")
    second = bgsub.Subtractor.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(first.getBackgroundImage(), second.getBackgroundImage())
    for frame in clip[16:]:
        np.testing.assert_array_equal(mask := first.apply(frame), second.apply(frame))
    assert mask.any()


def test_a_subtractor_keeps_what_stands_once_the_camera_rests():
    lefts = np.minimum(20 + 5 * np.arange(220), 170)
    truth = boxes(np.minimum(2 + np.arange(220), 130))
    masks = list(map(bgsub.Subtractor().apply, film(paint(views(zip(lefts)), truth))))
    assert f_measure(masks[-10:], truth[-10:]) > 0.9


@pytest.mark.parametrize("shape", [(8, 160), (33, 700), (120, 33)])
def test_a_narrow_pan_gives_every_frame(shape):
    wall = texture(shape=(shape[0], shape[1] + 400), contrast=25)
    clip = film(np.array([wall[:, 20 * i :][:, : shape[1]] for i in range(20)]))
    assert len(run(clip)[0]) == len(list(map(bgsub.Subtractor().apply, clip))) == 20


def half_sky(clip):
    clip[:, :70] = 200
    return clip


def with_bars(clip):
    clip[:, :, :24] = clip[:, :, -24:] = 0
    return clip


def with_logo(clip):
    clip[:, 6:18, 110:150] = 250
    return clip


@pytest.mark.parametrize("name", ["fast pan", "long pan"])
@pytest.mark.parametrize("alter", [half_sky, with_bars, with_logo, lambda clip: clip // 4])
def test_an_empty_pan_has_no_foreground_whatever_else_the_frame_holds(alter, name):
    results, notices = run(alter(film(views(PATHS[name]), noise=1)))
    assert notices == []
    assert results[30].camera_motion is not None
    assert np.mean([each.mask > 0 for each in results]) < 0.002


def test_short_fixed_shots_that_are_cut_against_a_pan_get_their_own_fits():
    fixed = np.repeat(texture(3)[None], 45, axis=0)
    results = run(film(np.concatenate([fixed, views(PATHS["fast pan"][:40]), fixed])))[0]
    moves = [each.camera_motion is not None for each in results]
    assert np.flatnonzero(moves).tolist() == list(range(46, 85))
    assert not any(each.mask.any() for each in results)


def test_a_subtractor_that_stops_learning_still_follows_a_pan():
    truth, subtractor = boxes([70] * 40), bgsub.Subtractor()
    clip = film(paint(views(PATHS["fast pan"][:40]), truth))
    masks = [subtractor.apply(frame, None, 0 if i > 20 else -1) for i, frame in enumerate(clip)]
    assert f_measure(masks[25:], truth[25:]) > 0.85
