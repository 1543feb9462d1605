"""The offline engine over whole clips: cuts, long runs, types, threads and odd shapes."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest
from planted import DARK, HEIGHT, WIDTH, boxes, crossing, f_measure, film, lights, paint, texture
from threadpoolctl import threadpool_info, threadpool_limits

import bgsub
from bgsub.engine import shots
from bgsub.engine.observer import Observer
from bgsub.engine.separator import Separator
from bgsub.engine.settings import METHODS, Settings
from bgsub.frames import Frame, Picture, Yuv
from bgsub.imaging.pictures import median
from bgsub.methods.rpca.fit import fit_rpca


def run(clip, **options):
    notices, observer = [], Observer()
    observer.notice = notices.append
    results = list(bgsub.separate(clip, observer=observer, **options))
    return np.array([each.mask for each in results]), notices


@pytest.mark.parametrize(("count", "cuts"), [(60, [23]), (400, [202]), (90, [30, 61]), (40, [36])])
def test_each_shot_is_learnt_anew_from_its_first_frame(count, cuts):
    shots = np.searchsorted(cuts, np.arange(count), side="right")
    truth = boxes([10 + 17 * i % 130 for i in range(count)])
    views = np.array([texture(0), texture(1), texture(0)])
    masks, notices = run(film(paint(views[shots], truth)))
    assert min(map(f_measure, masks, truth)) > 0.9
    assert len(notices) == len(cuts)
    assert all("a cut" in each for each in notices)


def test_a_cut_after_the_last_check_gives_no_motion():
    assert not run(film(np.repeat([texture(0), texture(1)], (395, 3), axis=0)))[0].any()


def test_a_picture_that_changes_after_damage_is_not_blamed_on_the_camera():
    clip = film(np.repeat([texture(0), texture(1)], 20, axis=0)).astype(np.float32)
    clip[19] = np.nan
    with pytest.warns(RuntimeWarning, match="NaN"):
        (notice,) = run(clip)[1]
    assert "damage" in notice
    assert "camera" not in notice


@pytest.mark.parametrize("shift", [2, 8, 30])
def test_a_bumped_camera_gives_no_false_motion(shift):
    wide, truth = texture(shape=(HEIGHT, WIDTH + 40)), crossing(60)
    views = np.array([wide[:, :WIDTH]] * 35 + [wide[:, shift : shift + WIDTH]] * 25)
    masks, notices = run(film(paint(views, truth)))
    assert f_measure(masks, truth) > 0.95
    assert all("moved camera" in each for each in notices)


def test_what_fills_half_the_view_is_no_camera_motion():
    sheet = texture(3, (HEIGHT, 3 * WIDTH), 30) * np.float32([0.5, 1.1, 0.4])
    slats = np.broadcast_to(np.arange(3 * WIDTH) % 80 < 40, (HEIGHT, 3 * WIDTH))
    truth, front = (
        np.array([each[:, 5 * i :][:, :WIDTH] for i in range(60)]) for each in (slats, sheet)
    )
    masks, notices = run(film(np.where(truth[..., None], front, texture())))
    assert notices == []
    assert f_measure(masks, truth) > 0.9


@pytest.mark.parametrize("light", lights(60).values(), ids=lights(60))
@pytest.mark.parametrize("contrast", [0, 18])
def test_light_and_large_objects_are_no_camera_motion(light, contrast):
    truth = crossing(60, (90, 70), top=15)
    notices = run(film(paint(texture(contrast=contrast), truth, DARK) * light))[1]
    assert not any(each.startswith("the view") for each in notices)


def test_nothing_flashes_where_fits_meet(monkeypatch):
    monkeypatch.setattr(shots, "WINDOW", 50)
    truth = boxes([None] * 20 + [70] * 185) | crossing(205, top=5)
    fade = np.linspace(1.2, 0.6, 205, dtype=np.float32)[:, None, None, None]
    results = list(bgsub.separate(film(paint(texture(), truth, DARK) * fade)))
    assert min(map(f_measure, [each.mask for each in results], truth)) > 0.95
    backgrounds = np.array([each.background for each in results], np.float32)
    assert np.abs(np.diff(backgrounds, axis=0)).mean(axis=(1, 2, 3)).max() < 1.5


def test_the_background_has_low_rank_at_full_size():
    shape = 300, 400  # More pixels than the grid has cells.
    clean = texture(shape=shape) * lights(60)["night"]
    clip = film(paint(clean, crossing(60, shape=shape))).astype(np.float32)
    backgrounds = np.array([each.background for each in bgsub.separate(clip)])
    values = np.linalg.svd(backgrounds.reshape(60, -1).T, compute_uv=False)
    assert values[16] < 1e-5 * values[0]
    assert np.abs(backgrounds - clean).mean() < 1


def test_video_blacker_than_black_renders_without_specks():
    luma = film(np.repeat(texture()[None, ..., 1], 20, axis=0))
    luma[:, :40] = np.random.default_rng(0).integers(0, 16, (20, 40, WIDTH))
    chroma = np.full((HEIGHT // 2, WIDTH // 2), 128, np.uint8)
    frames = [Frame(i, i, Picture((y, chroma, chroma), Yuv())) for i, y in enumerate(luma)]
    settings = Settings()
    model = fit_rpca([frame.picture for frame in frames], settings.rpca, settings.mask)
    result = Separator.of_fit(model, frames[:2], settings).separate(frames[5])
    assert not result.mask.any()
    assert result.background[:38].max() < 4


CONVERSIONS = {
    "uint16": lambda clip: clip.astype(np.uint16) * 257,
    "float32": lambda clip: clip.astype(np.float32) / 255,
    "float64": lambda clip: clip.astype(np.float64),
    "int32": lambda clip: clip.astype(np.int32),
    "BGR": lambda clip: clip[..., ::-1],
}


@pytest.mark.parametrize("convert", CONVERSIONS.values(), ids=CONVERSIONS)
def test_type_and_channel_order_do_not_matter(convert):
    clip = film(paint(texture(), crossing(24)))
    results = list(bgsub.separate(convert(clip)))
    np.testing.assert_array_equal([each.mask for each in results], run(clip)[0])
    expected = convert(film(texture(), noise=0))
    assert results[3].background.dtype == expected.dtype
    assert np.abs(results[3].background - expected.astype(float)).mean() < 0.01 * expected.max()


@pytest.mark.parametrize(
    ("scale", "offset", "dtype"), [(16, 0, "u2"), (3, 30_000, "u2"), (1e-6, -1e-4, "f4")]
)
def test_deep_footage_keeps_its_units(scale, offset, dtype):
    truth, background = crossing(24), texture()[..., 1]
    noise = np.random.default_rng(0).normal(0, 2, truth.shape)
    clip = ((np.where(truth, 220, background) + noise) * scale + offset).astype(dtype)
    results = list(bgsub.separate(clip))
    assert f_measure([each.mask for each in results], truth) > 0.97
    assert np.abs(results[9].background - (background * scale + offset)).mean() < 0.6 * scale


@pytest.mark.parametrize("method", METHODS)
def test_masks_do_not_depend_on_the_threads(monkeypatch, method):
    clip = film(paint(texture(), crossing(30)) * lights(30)["lamp"])
    outcomes = []
    for threads in "1", "3":
        monkeypatch.setenv("BGSUB_THREADS", threads)
        outcomes.append(run(clip, method=method)[0])
    np.testing.assert_array_equal(*outcomes)


def test_pcp_beats_pca_and_both_keep_the_frames_form():
    truth = crossing(40)
    clip = film(paint(texture(), truth, DARK) * lights(40)["fade"])
    scores = {}
    for method in "pcp", "pca":
        results = list(bgsub.separate(clip, method))
        scores[method] = f_measure([each.mask for each in results], truth)
        np.testing.assert_array_equal(results[5].frame, clip[5])
        assert (results[5].background.shape, results[5].background.dtype) == (clip[5].shape, "u1")
    assert scores["pcp"] > max(0.95, scores["pca"])


def test_pcp_names_the_settings_that_would_fit_in_memory(monkeypatch):
    clip = film(paint(texture(), crossing(400)))[..., 1]
    little = psutil.virtual_memory()._replace(available=50_000_000)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: little)
    with pytest.raises(bgsub.BgsubError, match=r"--scale \S+ or --end \d+") as refusal:
        run(clip, method="pcp")
    words = str(refusal.value).replace(",", "").split()
    scale, end = float(words[words.index("--scale") + 1]), int(words[words.index("--end") + 1])
    assert len(run(clip, method="pca", scale=scale)[0]) == 400
    assert len(run(clip, method="pca", end=end)[0]) == end


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "shape", [(2, 1, 1), (3, 1, 50, 3), (2, 41, 33), (5, 7, 2, 3), (4, 40, 40)]
)
@pytest.mark.parametrize("value", [0, 90])
def test_a_frozen_clip_of_any_shape_is_all_background(method, shape, value):
    clip = np.full(shape, value, np.uint8)
    results = list(bgsub.separate(clip, method))
    assert not any(each.mask.any() for each in results)
    np.testing.assert_allclose([each.background for each in results], clip, atol=1)


def test_concurrent_fits_leave_blas_its_threads():
    clip = film(paint(texture(), crossing(12)))
    with threadpool_limits(2, "blas"), ThreadPoolExecutor(3) as pool:
        before = threadpool_info()
        list(pool.map(lambda _: run(clip), range(3)))
        assert threadpool_info()[: len(before)] == before


@pytest.mark.parametrize("dtype", ["u1", "u2", "i4", "f4", "f8"])
def test_the_median_is_numpys(dtype):
    planes = np.random.default_rng(0).integers(0, 255, (9, 100, 90)).astype(dtype)
    np.testing.assert_array_equal(median(planes), np.median(planes, axis=0))


def test_stopping_early_leaves_no_thread():
    before = threading.active_count()
    results = bgsub.separate(film(paint(texture(), crossing(30))))
    next(results)
    results.close()
    assert threading.active_count() == before
