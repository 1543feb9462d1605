"""The causal subtractor: OpenCV's interface, what it finds, and saving it."""

import math
import subprocess
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from planted import DARK, boxes, crossing, f_measure, film, lights, paint, shaken, texture, waves

import bgsub

WARM = 30


def walk(count=60):
    """A second of empty scene, then someone crossing."""
    return np.concatenate([boxes([None] * WARM), crossing(count)])


def apply_all(clip, subtractor=None, **options):
    subtractor = subtractor or bgsub.Subtractor()
    return np.array([subtractor.apply(frame, **options) for frame in clip])


@pytest.fixture(scope="module")
def clip():
    return film(paint(texture(), walk()))


def test_the_first_mask_is_empty_and_later_ones_are_right(clip):
    masks = apply_all(clip)
    assert masks.dtype == np.uint8
    assert set(np.unique(masks)) == {0, 255}
    assert not masks[:WARM].any()
    assert f_measure(masks, walk()) > 0.98


def test_later_frames_never_change_an_earlier_mask(clip):
    other = np.concatenate([clip[:50], 255 - clip[50:]])
    subtractor = bgsub.Subtractor()
    kept = [subtractor.apply(frame) for frame in other]
    np.testing.assert_array_equal(kept[:50], apply_all(clip)[:50])


def test_a_reused_frame_buffer_is_not_held(clip):
    subtractor, buffer, masks = bgsub.Subtractor(), np.empty(clip.shape[1:], np.float32), []
    for frame in clip:
        buffer[:] = frame
        masks.append(subtractor.apply(buffer))
    np.testing.assert_array_equal(masks, apply_all(clip))


FORMS = {
    "uint16": lambda clip: clip.astype(np.uint16) * 257,
    "float32": lambda clip: clip.astype(np.float32) / 255,
    "float64": lambda clip: clip / 255,
    "BGRA": lambda clip: np.pad(clip, [(0, 0)] * 3 + [(0, 1)], constant_values=255),
    "strided": np.asfortranarray,
}


@pytest.mark.parametrize("convert", FORMS.values(), ids=FORMS)
@pytest.mark.parametrize("black_start", [0, 3])
def test_the_form_of_the_frames_does_not_matter(clip, convert, black_start):
    clip = clip.copy()
    clip[:black_start] = 0
    np.testing.assert_array_equal(apply_all(convert(clip)), apply_all(clip))


@pytest.mark.parametrize("shape", [(120, 160), (721, 1283)])
def test_gray_frames_of_any_size(shape):
    truth = boxes([None] * 12 + [*range(5, 140, 15)], shape=shape)
    background = texture(shape=shape)[..., 1]
    subtractor = bgsub.Subtractor()
    masks = apply_all(film(np.where(truth, 230, background)), subtractor)
    assert f_measure(masks, truth) > 0.95
    assert np.abs(subtractor.getBackgroundImage() - background).mean() < 2


def test_fgmask_is_filled_when_it_fits(clip):
    subtractor, out = bgsub.Subtractor(), np.ones(clip.shape[1:3], np.uint8)
    apply_all(clip[:60], subtractor)
    assert subtractor.apply(clip[60], out) is out
    assert f_measure(out, walk()[60]) > 0.95
    assert subtractor.apply(clip[61], np.zeros((3, 3), np.uint8)).shape == out.shape


def test_the_calls_of_mog2_give_the_same_masks_as_ours(clip):
    expected = apply_all(clip[:45], ours := bgsub.Subtractor())
    by_place = bgsub.Subtractor(500, 16, True)
    np.testing.assert_array_equal([by_place.apply(frame=f) for f in clip[:45]], expected)
    by_name = bgsub.Subtractor(history=500, varThreshold=16, detectShadows=True)
    masks = [by_name.apply(image=cv2.UMat(frame)).get() for frame in clip[:45]]
    np.testing.assert_array_equal(masks, expected)
    by_name.getBackgroundImage(background := cv2.UMat(clip[0]))
    np.testing.assert_array_equal(background.get(), ours.getBackgroundImage())


def test_mog2s_setters_change_our_settings_between_frames():
    faint = film(paint(texture(), walk(20), texture(1)))
    subtractor = bgsub.Subtractor(varThreshold=400)
    assert not apply_all(faint, bgsub.Subtractor(varThreshold=400)).any()
    apply_all(faint[:WARM], subtractor)
    subtractor.setVarThreshold(4)
    subtractor.setHistory(250)
    assert (subtractor.sensitivity, subtractor.hold) == (2, 30)
    assert (subtractor.getVarThreshold(), subtractor.getHistory()) == (4, 250)
    assert f_measure(apply_all(faint[WARM:], subtractor), walk(20)[WARM:]) > 0.7


@pytest.mark.parametrize(
    ("detect", "value", "shown"), [(True, 0, 0), (True, 127, 127), (False, 0, 255)]
)
def test_shadows_are_left_out_marked_or_kept(tmp_path, detect, value, shown):
    body = walk(20)
    shadow = np.roll(body, 30, axis=1)
    shade = 1 - 0.25 * np.array([cv2.blur(each * 1.0, (5, 5)) for each in shadow])
    made = bgsub.Subtractor(detectShadows=detect)
    made.setShadowValue(value)
    made.save(tmp_path / "model")
    clip = film(paint(texture() * shade[..., None], body))
    masks = apply_all(clip, bgsub.Subtractor.load(tmp_path / "model"))
    assert (masks[body] == 255).mean() > 0.95
    assert (masks[shadow] == shown).mean() > 0.7
    assert (masks[~(body | shadow)] == 0).mean() > 0.99


def test_every_method_of_mog2_and_knn_works_or_names_what_to_use():
    theirs = dir(cv2.createBackgroundSubtractorMOG2()) + dir(cv2.createBackgroundSubtractorKNN())
    lacking = set(theirs) - set(dir(bgsub.Subtractor)) - {"empty", "getDefaultName"}
    assert "setNMixtures" in lacking
    for name in lacking:
        with pytest.raises(AttributeError, match=f"no {name}; (?!see help)"):
            getattr(bgsub.Subtractor(), name)
    with pytest.raises(TypeError, match="sensitivity=2"):
        bgsub.Subtractor(dist2Threshold=400)


@pytest.mark.parametrize("options", [{"history": -1}, {"history": 9, "hold": 9}, {"fps": 0}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(bgsub.BgsubError, match=min(options)):
        bgsub.Subtractor(**options)


def test_a_learning_rate_of_zero_freezes_the_model(clip):
    frozen, untouched = bgsub.Subtractor(hold=0.5), bgsub.Subtractor(hold=0.5)
    for subtractor in frozen, untouched:
        apply_all(clip[:WARM], subtractor)
    assert apply_all([clip[50]] * 40, frozen, learningRate=0)[-1].any()
    np.testing.assert_array_equal(apply_all(clip[WARM:], frozen), apply_all(clip[WARM:], untouched))


def test_a_learning_rate_of_one_restarts_even_at_another_size(clip):
    subtractor = bgsub.Subtractor()
    apply_all(clip[:40], subtractor)
    assert not subtractor.apply(clip[60, :80], learningRate=1).any()
    np.testing.assert_array_equal(subtractor.getBackgroundImage(), clip[60, :80])


@pytest.mark.parametrize(
    ("options", "rate", "frames"),
    [
        ({"hold": 1}, -1, 30),
        ({"hold": 2, "fps": 10}, -1, 20),
        ({"history": 10}, -1, 36),
        ({}, 0.005, 21),
    ],
)
def test_a_stopped_object_is_held_for_the_set_time(options, rate, frames):
    truth = boxes([None] * WARM + [70] * 50)
    subtractor = bgsub.Subtractor(**options)
    masks = apply_all(film(paint(texture(), truth)), subtractor, learningRate=rate)
    assert frames <= masks.any(axis=(1, 2)).sum() <= frames + 6
    assert np.abs(subtractor.getBackgroundImage() - paint(texture(), truth[-1])).mean() < 2


def test_an_object_can_be_held_for_ever():
    truth = boxes([None] * WARM + [70] * 100)
    masks = apply_all(film(paint(texture(), truth)), bgsub.Subtractor(fps=4, hold=math.inf))
    assert f_measure(masks[-1], truth[-1]) > 0.95


def test_a_ghost_clears_within_half_a_second():
    truth = boxes([20] * WARM + [*range(40, 140, 4)])
    subtractor = bgsub.Subtractor()
    masks = apply_all(film(paint(texture(), truth, DARK)), subtractor)
    assert f_measure(masks[WARM + 15 :], truth[WARM + 15 :]) > 0.97
    assert np.abs(subtractor.getBackgroundImage() - texture())[truth[0]].mean() < 4


@pytest.mark.parametrize("light", lights(90).values(), ids=lights(90))
def test_it_follows_the_light(light):
    assert f_measure(apply_all(film(paint(texture(), walk()) * light)), walk()) > 0.9


def test_it_follows_shake():
    frames, truth = shaken(paint(texture(), walk()), walk())
    assert f_measure(apply_all(film(frames)), truth) > 0.9


def test_it_learns_water():
    assert f_measure(apply_all(film(paint(waves(90), walk())))[WARM:], walk()[WARM:]) > 0.9


def test_another_view_is_learnt_within_a_second(clip):
    masks = apply_all(np.concatenate([film(paint(texture(7), walk()[:WARM])), clip]))
    assert f_measure(masks[2 * WARM :], walk()[WARM:]) > 0.95


@pytest.mark.parametrize(
    ("frame", "cause"),
    [
        (None, "None"),
        (np.zeros((60, 80, 3), np.uint8), "80×60 colour uint8.*160×120"),
        (np.zeros((120, 160), np.uint8), "gray"),
        (np.zeros((120, 160, 2), np.uint8), "shape"),
        (np.full((120, 160, 3), np.nan, np.float32), "NaN"),
        (np.broadcast_to(np.uint8(0), (9000, 9000)), "8K"),
        ("frame.png", "array"),
    ],
)
def test_a_bad_frame_is_refused_and_changes_nothing(clip, frame, cause):
    subtractor = bgsub.Subtractor()
    apply_all(clip[:40], subtractor)
    with pytest.raises(ValueError, match=cause):
        subtractor.apply(frame)
    np.testing.assert_array_equal(apply_all(clip[40:50], subtractor), apply_all(clip[:50])[40:])


@pytest.mark.parametrize("shape", [(1, 1), (2, 50, 3), (35, 33, 1)])
def test_tiny_frames(shape):
    assert not apply_all(np.full((20, *shape), 7, np.uint8)).any()


@pytest.mark.parametrize("saved_at", [0, 1, 45, 66])
def test_a_loaded_subtractor_goes_on_identically(tmp_path, saved_at):
    frames, _ = shaken(paint(waves(90), walk()), walk(), reach=2)
    clip = film(np.concatenate([paint(waves(90), walk())[:60], frames[60:]]))
    original = bgsub.Subtractor(fps=25, hold=0.3, sensitivity=1.2)
    apply_all(clip[:saved_at], original)
    original.save(tmp_path / "model")
    loaded = bgsub.Subtractor.load(tmp_path / "model")
    if saved_at:
        np.testing.assert_array_equal(loaded.getBackgroundImage(), original.getBackgroundImage())
    rest = clip[saved_at:]
    np.testing.assert_array_equal(apply_all(rest, loaded), apply_all(rest, original))
    assert [path.name for path in tmp_path.iterdir()] == ["model"]


@pytest.mark.parametrize("version", [1, 2])
def test_a_model_of_each_format_still_opens(version):
    # Saved after 30 frames of film(texture(shape=(24, 32))). Never write these files again.
    path = Path(__file__).parent / "data" / f"subtractor_format_{version}.npz"
    subtractor, empty = bgsub.Subtractor.load(path), texture(shape=(24, 32))
    assert np.abs(subtractor.getBackgroundImage() - empty).mean() < 1
    truth = boxes([None] * 20 + [10], (8, 8), 8, (24, 32))
    assert f_measure(apply_all(film(paint(empty, truth)), subtractor), truth) > 0.9


@pytest.mark.parametrize("spoilt", [None, np.float32("nan"), np.zeros((5, 1, 1)), np.array("text")])
def test_a_saved_model_with_any_array_spoilt_is_refused(tmp_path, spoilt):
    arrays = dict(np.load(Path(__file__).parent / "data" / "subtractor_format_2.npz"))
    for name in arrays.keys() - {"type"}:
        changed = {key: spoilt if key == name else value for key, value in arrays.items()}
        np.savez(tmp_path / "model.npz", **{k: v for k, v in changed.items() if v is not None})
        with pytest.raises(bgsub.BgsubError, match="damaged"):
            bgsub.Subtractor.load(tmp_path / "model.npz")


def test_what_is_no_saved_model_is_refused(tmp_path, clip):
    subtractor, path = bgsub.Subtractor(), tmp_path / "model.npz"
    subtractor.apply(clip[0])
    subtractor.save(path)
    whole, arrays = path.read_bytes(), dict(np.load(path))
    spoilers = [
        ("damaged", lambda: path.write_bytes(whole[: len(whole) // 2])),
        ("damaged", lambda: np.savez(path, **arrays | {"variance": np.ones((2, 3, 3))})),
        ("damaged", lambda: np.savez(path, **arrays | {"settings": np.array([{}], object)})),
        ("newer", lambda: np.savez(path, **arrays | {"format": 3})),
        ("no such file", path.unlink),
    ]
    for cause, spoil in spoilers:
        spoil()
        with pytest.raises(bgsub.BgsubError, match=cause):
            bgsub.Subtractor.load(path)


def test_it_does_not_import_pyav():
    code = "import bgsub, sys; bgsub.Subtractor(); sys.exit('av' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_what_a_sitter_hides_is_not_drawn_toward_them():
    room = texture(shape=(48, 64))
    sitter = boxes([16] * 50, (40, 30), 8, (48, 64))
    frames = film(paint(room, sitter, room[8:9, 8:9] * (0.5, 0.6, 0.9)), noise=4)
    subtractor = bgsub.Subtractor(fps=4, hold=math.inf)
    for frame in [*film(np.repeat(room[None], 20, axis=0), noise=4), *40 * list(frames)]:
        subtractor.apply(frame)
    assert np.abs(subtractor.getBackgroundImage() - room)[sitter[0]].mean() < 5
