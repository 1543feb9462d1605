"""erased.mp4, replaced.mp4 and cutout.mov, from shots whose empty scene is known."""

from contextlib import closing

import av
import cv2
import numpy as np
import pytest
import square
from helpers import read_video, save_video

import bgsub
from bgsub.cli import main
from bgsub.frames import Separation, Yuv
from bgsub.imaging.yuv import from_luma, to_yuv
from bgsub.io.sources import open_source
from bgsub.render.backdrop import Backdrop
from bgsub.render.display import Display
from bgsub.render.erase import Eraser
from bgsub.render.steady import Steadier

FRAMES, TRUTH = square.scene(30, present=range(8, 24))
SQUARE = 15, square.TOP + 10, square.left_edge(15) + 10  # A frame, and the square's middle there.
ALL = "erased,replaced,cutout"
FILES = "erased.mp4", "replaced.mp4", "cutout.mov"


def texture(shape, low, high, grain=8, seed=0):
    coarse = np.random.default_rng(seed).uniform(low, high, [side // grain for side in shape])
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def gray(image):
    return from_luma(image.round().clip(0, 255).astype(np.uint8), Yuv())


def block(rows, columns, shape=(120, 160)):
    mask = np.zeros(shape, np.uint8)
    mask[slice(*rows), slice(*columns)] = 255
    return mask


def erase(frame, background, mask, eraser=None):
    eraser = eraser or Eraser(mask.shape)
    return eraser.erase(gray(frame), gray(background), mask).planes[0]


GROUND = texture((120, 160), 120, 160).round()


@pytest.mark.parametrize("darkness", [0.5, 0.94])
def test_a_shadow_goes_with_its_thing_and_a_flag_stays(darkness):
    thing, flag = block((40, 70), (90, 110)), block((10, 20), (20, 40)) > 0
    shadows = block((60, 72), (30, 90)) > 0
    shadows[100:110, 130:] = darkness == 0.5  # Of something out of view.
    scene = np.where(flag, 40, GROUND)
    frame = np.where(thing, 20, np.where(shadows, darkness * GROUND, scene))
    erased = erase(frame, GROUND, thing)
    assert np.abs(erased - scene).max() <= 1
    assert np.array_equal(erased[:30], scene[:30])


def test_a_patch_takes_on_light_that_the_background_lacks():
    thing, scene = block((40, 70), (70, 90)), GROUND + 9
    assert np.abs(erase(np.where(thing, 20, scene), GROUND, thing) - scene).max() <= 1


def test_nothing_is_erased_outside_the_regions():
    watched, thing = block((0, 120), (80, 160)), block((40, 70), (20, 110))
    frame = np.where(thing, 20, GROUND)
    erased = erase(frame, GROUND, thing & watched, Eraser(thing.shape, watched))
    assert np.array_equal(erased[:, :70], frame[:, :70])
    assert erased[:, 80:].min() > 100


def test_water_ripples_in_a_patch_until_the_camera_turns():
    eraser, boat, patches = Eraser((120, 160)), block((50, 80), (50, 110)), []
    for index in range(36):
        water = (GROUND + texture((120, 160), -25, 25, 2, seed=index)).round()
        mask = boat * (index >= 16)
        erased = erase(np.where(mask, 20, water), GROUND, mask, eraser)
        assert np.array_equal(erased[:20], water[:20])
        patches.append((erased - GROUND)[boat > 0])
    for ripples in patches, np.diff(patches, axis=0):
        assert np.std(ripples[16:]) == pytest.approx(np.std(ripples[:15]), rel=0.1)
    wall = GROUND - 60
    assert np.abs(erase(np.where(boat, 20, wall), wall, boat, eraser) - wall).max() <= 1


def steadied(frames, masks, background, watched=None):
    steadier, given = Steadier(Display(), watched), []
    for index, (frame, mask) in enumerate(zip(frames, masks, strict=True)):
        given += steadier.add(Separation(index, index, mask, gray(frame), lambda: gray(background)))
        assert len(given) == max(0, index - 2)
    given += steadier.rest()
    assert [separation.index for separation in given] == list(range(len(masks)))
    return np.stack([separation.mask for separation in given])


def walk():
    """A patterned block that moves three pixels a frame, and its true masks."""
    coat = texture((120, 160), 20, 100, seed=1)
    truth = np.stack([block((30, 90), (20 + 3 * n, 70 + 3 * n)) for n in range(12)])
    return [np.where(m, np.roll(coat, 3 * n, 1), GROUND) for n, m in enumerate(truth)], truth


def test_neighbours_close_a_hole_and_calm_an_edge():
    frames, truth = walk()
    masks = truth.copy()
    masks[4:7, 45:65, 45:60] = 0
    masks[8, 24:30, 55:80] = 255
    masks[2, 84:90, 40:60] = 0
    found = steadied(frames, masks, GROUND)
    for mask, right in zip(found, truth, strict=True):
        outline = cv2.morphologyEx(right, cv2.MORPH_GRADIENT, np.ones((5, 5)))
        assert not (mask != right)[outline == 0].any()


def test_neighbours_add_nothing_outside_the_regions():
    (frames, truth), watched = walk(), block((0, 120), (0, 80))
    assert not steadied(frames, truth & watched, GROUND, watched)[..., 80:].any()


@pytest.mark.parametrize(("side", "speed", "contrast"), [(3, 0, 80), (3, 1, 80), (24, 110, 20)])
def test_neighbours_do_not_outvote_a_small_or_a_fast_faint_thing(side, speed, contrast):
    ground = texture((720, 960), 120, 160)
    lefts = 50 + speed * np.arange(7)
    masks = np.stack([block((99, 99 + side), (x, x + side), ground.shape) for x in lefts])
    found = steadied([ground + contrast * (mask > 0) for mask in masks], masks, ground)
    assert (found != masks).sum() <= 0.1 * (masks > 0).sum()


@pytest.mark.parametrize(("fps", "shown"), [(5, [0, 0, 1, 1, 2, 2, 0, 0]), (20, [0, 2, 1, 0])])
def test_a_backdrop_plays_at_its_own_rate_and_loops(fps, shown):
    levels = np.uint8([0, 100, 200])
    source = open_source(np.tile(levels[:, None, None], (1, 8, 8)), fps=fps)
    like = gray(GROUND)
    with closing(Backdrop(source)) as backdrop:
        times = [*(7 + np.arange(len(shown)) / 10), 7 + 6e7 + 1 / fps]
        found = [backdrop.picture(time, like).array().mean() for time in times]
    assert found == pytest.approx(levels[[*shown, 1]], abs=2)


@pytest.mark.parametrize("shape", [(61, 401), (901, 300)])
def test_a_backdrop_is_cut_to_fill_the_frame_without_stretching(shape):
    image = np.full((*shape, 3), 60, np.uint8)
    radius = min(shape[0] / 120, shape[1] / 160) * 40
    cv2.circle(image, (shape[1] // 2, shape[0] // 2), round(radius), (250, 250, 250), -1)
    with closing(Backdrop(open_source(image[None], still_ok=True))) as backdrop:
        shown = backdrop.picture(0, to_yuv(np.uint8(GROUND))).array()[..., 0]
    assert cv2.boundingRect(np.uint8(shown > 150)) == pytest.approx((40, 20, 80, 80), abs=4)
    assert shown.min() > 50


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    return save_video(tmp_path_factory.mktemp("clip") / "clip.mp4", FRAMES, beep_at=1.5)


def test_a_span_keeps_its_sound_and_its_colours(clip, tmp_path):
    folder = bgsub.run(clip, tmp_path, write=ALL, backdrop="#0050c8", start=5, end=2.5).folder
    erased, replaced = (read_video(folder / name)[0] for name in FILES[:2])
    assert np.abs(erased - square.backdrop()).max() < 16
    assert replaced[10][SQUARE[1:]] == pytest.approx(FRAMES[SQUARE], abs=6)
    assert np.abs(replaced[:, :20] - (0, 80, 200)).max() <= 3
    assert read_video(folder / "cutout.mov", "rgba")[0][10, ..., 3].mean() == pytest.approx(
        255 * TRUTH[15].mean(), rel=0.2
    )
    for name, tag in zip(FILES, ("avc1", "avc1", "ap4h"), strict=True):
        with av.open(folder / name) as file:
            assert file.streams.video[0].codec_context.codec_tag == tag
            sound = np.concatenate([frame.to_ndarray()[0] for frame in file.decode(audio=0)])
        assert np.argmax(np.abs(sound) > 0.2) / 48_000 == pytest.approx(1, abs=0.02)
        assert len(sound) / 48_000 == pytest.approx(2, abs=0.05)


def test_another_rate_has_no_sound(clip, tmp_path):
    with av.open(bgsub.run(clip, tmp_path, write="erased", fps=50).folder / "erased.mp4") as file:
        assert [stream.type for stream in file.streams] == ["video"]


@pytest.mark.parametrize("channels", [0, slice(None)])
def test_deep_footage_of_an_odd_size_over_its_own_blur(tmp_path, channels):
    folder = bgsub.run(FRAMES[:, :95, :127, channels] * np.uint16(257), tmp_path, write=ALL).folder
    erased, replaced, cutout = (read_video(folder / name)[0][..., 0] for name in FILES)
    assert erased.shape == replaced.shape == cutout.shape == (30, 96, 128)
    assert erased.max() < 160
    assert [replaced[SQUARE], cutout[SQUARE]] == pytest.approx([240, 240], abs=6)
    sharp, soft = (np.abs(np.diff(video[:, :30], 2)).mean() for video in (erased, replaced))
    assert soft < sharp
    assert np.abs(replaced - erased)[:, :30].mean() < 6


def test_another_backdrop_costs_only_its_own_file(clip, tmp_path):
    picture, kept = tmp_path / "beach.png", tmp_path / "kept.mp4"
    cv2.imwrite(picture, np.full((9, 9, 3), (200, 80, 0), np.uint8))
    folder = bgsub.run(clip, tmp_path, write="events").folder
    bgsub.run(clip, tmp_path, write=[], backdrop="red")
    bgsub.run(clip, tmp_path, write="objects")
    assert bgsub.run(clip, tmp_path, write=[], backdrop="#F00").up_to_date
    for other in None, picture:
        with pytest.raises(bgsub.BgsubError, match=r"replaced\.mp4 was made with another backdrop"):
            bgsub.run(clip, tmp_path, write="replaced", backdrop=other)
    (folder / "replaced.mp4").rename(kept)
    result = bgsub.run(clip, tmp_path, write=[], backdrop=picture)
    assert set(result.summary["files"]) == {"events.csv", "objects.csv", "replaced.mp4"}
    assert read_video(folder / "replaced.mp4")[0][0, 0, 0] == pytest.approx((0, 80, 200), abs=3)
    with pytest.raises(bgsub.BgsubError, match="is an input"):
        bgsub.run(clip, tmp_path, backdrop=folder / "replaced.mp4", overwrite=True)


@pytest.mark.parametrize("backdrop", ["gren", "absent.png", "", "rgb(300,0,0)"])
def test_a_backdrop_that_is_no_colour_or_file_is_wrong_usage(clip, tmp_path, capsys, backdrop):
    with pytest.raises(SystemExit, match="2"):
        main(["run", str(clip), "-o", str(tmp_path), "--backdrop", backdrop])
    assert f"the backdrop {backdrop!r} is no file or colour" in capsys.readouterr().err
