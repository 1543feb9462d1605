import shutil

import av
import numpy as np
import pytest
from helpers import read_video

from bgsub.errors import BgsubError
from bgsub.frames import Picture, Yuv
from bgsub.imaging.yuv import from_luma, to_yuv
from bgsub.io.video import BINARY, Encoding, VideoWriter

GRAY = to_yuv(np.full((32, 48), 90, np.uint8))


def write(path, pictures, times, *, fps=25, end=None, **options):
    writer = VideoWriter(path, fps, **options)
    try:
        for picture, time in zip(pictures, times, strict=True):
            writer.write(picture, time)
        writer.finish(end)
    finally:
        writer.close()
    return path


def test_a_variable_rate_is_kept_and_counted_from_the_first_picture(tmp_path):
    times = np.array([0, 0.04, 0.05, 0.9, 0.94, 3.0])
    _, found, duration = read_video(write(tmp_path / "a.mp4", [GRAY] * 6, times + 7, end=10.5))
    assert found == pytest.approx(times, abs=1e-4)
    assert duration == pytest.approx(3.5, abs=1e-4)


@pytest.mark.parametrize("fps", [24000 / 1001, 1 / 60, 12.5, 200_000, 1 / 86400, 1 / 2_592_000])
def test_a_steady_rate_is_exact(tmp_path, fps):
    times = np.arange(9) / fps
    _, found, duration = read_video(write(tmp_path / "a.mp4", [GRAY] * 9, times, fps=fps))
    assert [*found, duration] == pytest.approx([*times, 9 / fps], rel=1e-9)


@pytest.mark.parametrize("survive_kill", [False, True])
@pytest.mark.parametrize("hours", [7, 24 * 20])
def test_a_long_pause_is_kept(tmp_path, hours, survive_kill):
    times = np.arange(90) * 1.001 / 30 + 3600 * hours * (np.arange(90) // 40)
    path = write(tmp_path / "a.mp4", [GRAY] * 90, times, fps=30 / 1.001, survive_kill=survive_kill)
    assert read_video(path)[1] == pytest.approx(times, abs=1e-3)
    assert list(tmp_path.iterdir()) == [path]


def test_a_clock_that_jumps_by_decades_loses_no_frame(tmp_path):
    times = np.arange(9) / 25 + 2e9 * (np.arange(9) > 4)
    found = read_video(write(tmp_path / "a.mp4", [GRAY] * 9, times))[1]
    assert np.delete(np.diff(found), 4) == pytest.approx([1 / 25] * 7)


def test_browsers_can_play_it_before_it_has_loaded(tmp_path):
    path = write(tmp_path / "100%d: é.mp4", [GRAY] * 3, [0, 1, 2])
    data = path.read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    with av.open(f"file:{path}") as file:
        codec = file.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt) == ("h264", "yuv420p")
        assert codec.profile in ("Constrained Baseline", "Main", "High")


@pytest.mark.parametrize("matrix", ["bt601", "bt709"])
@pytest.mark.parametrize("full_range", [False, True])
def test_colours_are_tagged_as_they_are_stored(tmp_path, matrix, full_range):
    yuv, green = Yuv(matrix, full_range), (20, 180, 40)
    levels = zip((32, 16, 16), (yuv.from_rgb @ (*green, 1)).round(), strict=True)
    picture = Picture(tuple(np.full((side, side), v, np.uint8) for side, v in levels), yuv)
    images, _, _ = read_video(write(tmp_path / "a.mp4", [picture] * 2, [0, 1]))
    assert images[0, 16, 16] == pytest.approx(green, abs=3)


@pytest.mark.parametrize("shape", [(1, 1), (33, 47), (64, 80)])
def test_any_mask_is_right_after_a_threshold(tmp_path, shape):
    rng = np.random.default_rng(0)
    masks = [rng.random(shape) < share for share in (0, 0.001, 0.01, 0.5, 0.5, 0.99, 0.999, 1)]
    for _ in range(20):  # One pixel that changes is what an encoder would most like to skip.
        masks.append(masks[-1].copy() if len(masks) > 8 else masks[3].copy())
        masks[-1].flat[rng.integers(masks[0].size)] ^= True
    pictures = [from_luma(mask * np.uint8(255), Yuv()) for mask in masks]
    path = write(tmp_path / "a.mp4", pictures, range(len(masks)), encoding=BINARY)
    images, _, _ = read_video(path, "gray")
    assert images.shape[1:] == tuple(side + side % 2 for side in shape)
    assert np.array_equal(images[:, : shape[0], : shape[1]] > 127, masks)


def test_a_recording_can_be_read_without_having_been_finished(tmp_path):
    writer = VideoWriter(tmp_path / "a.mp4", 10, survive_kill=True)
    for index in range(60):
        writer.write(GRAY, index / 10)
    shutil.copy(tmp_path / "a.mp4", tmp_path / "killed.mp4")
    writer.close()
    assert len(read_video(tmp_path / "killed.mp4")[0]) >= 40
    assert (tmp_path / "a.mp4").exists()


def test_an_encoder_that_fails_is_reported_and_leaves_no_file(tmp_path):
    with pytest.raises(BgsubError, match=r"a\.mp4: the encoder failed"):
        write(tmp_path / "a.mp4", [GRAY] * 9, range(9), encoding=Encoding({"preset": "none"}))
    assert not list(tmp_path.iterdir())
