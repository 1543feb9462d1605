"""Arrays and .npy files, and through them what every kind of source shares."""

import os
import tracemalloc

import numpy as np
import pytest
from helpers import read_frames

from bgsub.errors import InputError
from bgsub.io.sources import is_video, open_source

CLIP = np.random.default_rng(0).integers(0, 120, (20, 12, 18, 3), np.uint8)


@pytest.mark.parametrize("dtype", ["u1", "i1", "u2", ">u2", "i2", "u4", "i8", "f2", ">f4", "f8"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_every_type_keeps_its_values(tmp_path, dtype, order):
    clip = np.asarray(CLIP.astype(dtype) - (0 if "u" in dtype else 60), dtype, order)
    np.save(tmp_path / "clip.npy", clip)
    for what in (clip, tmp_path / "clip.npy", np.load(tmp_path / "clip.npy", mmap_mode="r")):
        plane = next(open_source(what).frames()).picture.planes[0]
        assert plane.dtype == clip.dtype.newbyteorder("=")
        assert type(plane) is np.ndarray
        assert plane.flags.c_contiguous
        np.testing.assert_array_equal(read_frames(what), clip)
    halved = clip.astype(float).reshape(20, 6, 2, 9, 2, 3).mean((2, 4)) @ [0.299, 0.587, 0.114]
    np.testing.assert_allclose(read_frames(clip, gray=True, scale=0.5), halved, atol=1.01)


def test_alpha_bool_lists_and_single_pixels():
    np.testing.assert_array_equal(read_frames(np.concatenate([CLIP, CLIP[..., :1]], 3)), CLIP)
    np.testing.assert_array_equal(read_frames(CLIP[..., :1] > 60), (CLIP[..., 0] > 60) * 255)
    np.testing.assert_array_equal(read_frames(list(CLIP)), CLIP)
    assert read_frames(CLIP[:, :1], scale=0.06).shape == (20, 1, 1, 3)


def test_an_array_is_not_copied_whole():
    huge = np.broadcast_to(np.float32(1), (10**6, 100, 100))
    tracemalloc.start()
    indices = [frame.index for frame in open_source(huge).frames(400_000)]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert indices == [0, 400_000, 800_000]
    assert peak < 5e6


def test_holes_look_like_the_first_frame_and_the_input_is_unchanged():
    clip = CLIP[..., 0].astype(np.float32)
    clip[:, 0, 0], clip[5, 3, 3], clip[7] = np.nan, np.inf, np.nan
    before, footage = clip.copy(), open_source(clip)
    frames = {frame.index: frame.picture.array() for frame in footage.frames()}
    assert np.isfinite(list(frames.values())).all()
    assert frames[5][3, 3] == clip[0, 3, 3]
    assert len({image[0, 0] for image in frames.values()}) == 1
    assert 7 not in frames
    assert "frame 7 holds only NaN" in footage.damage
    np.testing.assert_array_equal(clip, before)


@pytest.mark.parametrize(("start", "end"), [(5, 12), ("0.2s", "00:00.48"), (0.17, "12")])
def test_a_span_keeps_its_place(start, end):
    footage = open_source(CLIP, start=start, end=end)
    frames = list(footage.frames())
    assert [(f.index, f.time) for f in frames] == [(i, i / 25) for i in range(5, 12)]
    assert [frame.index for frame in footage.frames(3)] == [5, 8, 11]
    assert (footage.info.expected_frames, footage.damage) == (7, None)
    assert footage.duration == pytest.approx(7 / 25)


def test_a_rate_is_assumed_unless_it_is_given():
    assert open_source(CLIP).info.fps_assumed
    footage = open_source(CLIP, fps=2, start="2.5s", end="00:06")
    assert [(f.index, f.time) for f in footage.frames()] == [(i, i / 2) for i in range(5, 12)]
    info = footage.info
    assert (info.fps, info.fps_assumed, info.expected_frames, footage.duration) == (2, 0, 7, 3.5)


@pytest.mark.parametrize("name", ["a.seq", "a.ND2", "a.czi", "a.h5"])
def test_a_format_that_is_not_read_is_not_called_damaged(tmp_path, name):
    (tmp_path / name).write_bytes(b"\xed\xfe\0\0" + bytes(2000))
    with pytest.raises(InputError, match="a format that bgsub does not read"):
        open_source(tmp_path / name)
    assert is_video(name) == (name != "a.h5")  # Trackers keep their tables in HDF5.


@pytest.mark.parametrize(
    ("what", "options", "cause"),
    [
        (CLIP, {"start": 20}, "past the end"),
        (CLIP, {"start": 19}, "only one frame"),
        (CLIP, {"start": 9, "end": 4}, "no frames from 9 to 4"),
        (CLIP, {"end": 0}, "no frames"),
        (CLIP, {"scale": 0}, "scale"),
        (CLIP, {"scale": 1000}, "8K"),
        (CLIP, {"scale": 1e308}, r"at a scale of 1e\+308"),
        (CLIP, {"scale": 1e-9}, "one pixel"),
        (CLIP, {"scale": np.nan}, "scale"),
        (CLIP, {"fps": 0}, "not a frame rate"),
        (CLIP, {"fps": np.inf}, "not a frame rate"),
        (CLIP[:1], {}, "only one frame"),
        (CLIP[:0], {}, "no frames"),
        (CLIP[0, :, :, 0], {}, "shape"),
        (CLIP.transpose(0, 3, 1, 2), {}, "shape"),
        (np.zeros((48, 64, 3)), {}, "one colour image"),
        (CLIP * 1j, {}, "complex"),
        (CLIP * np.nan, {}, "only NaN"),
        (np.broadcast_to(0, (2, 9000, 9000)), {}, "8K"),
        ([], {}, "empty"),
        ("", {}, "empty"),
        (np.array(1), {}, "shape"),
    ],
)
def test_bad_requests_name_their_cause(what, options, cause):
    with pytest.raises(InputError, match=cause):
        open_source(what, **options)


def test_a_cut_npy_gives_its_whole_frames(tmp_path):
    path = tmp_path / "clip.npy"
    np.save(path, CLIP)
    path.write_bytes(path.read_bytes()[: -CLIP[0].nbytes * 7 // 2])
    footage = open_source(path)
    np.testing.assert_array_equal([f.picture.array() for f in footage.frames()], CLIP[:16])
    assert footage.damage == f"{path}: the file ends early; 16 of 20 frames (0.6 s) could be read"


def test_a_npy_is_never_unpickled(tmp_path):
    np.save(tmp_path / "objects.npy", CLIP.astype(object))
    with pytest.raises(InputError, match="holds object"):
        open_source(tmp_path / "objects.npy")


@pytest.mark.parametrize("suffix", [".mp4", ".npy", ".tif", ".png", ".txt"])
@pytest.mark.parametrize("content", [None, "", "Notes of the meeting.\n" * 300], ids=range(3))
def test_what_is_no_footage_gets_one_line(tmp_path, capfd, suffix, content):
    path = tmp_path / f"clip{suffix}"
    if content is not None:
        path.write_text(content)
    cause = {None: "no such file", "": "is empty"}.get(content, "not a|cannot be decoded")
    with pytest.raises(InputError, match=cause) as error:
        open_source(path)
    assert str(error.value).startswith(str(path))
    assert "\n" not in str(error.value)
    assert not capfd.readouterr().err


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_refused_without_waiting(tmp_path):
    os.mkfifo(tmp_path / "pipe.mp4")
    with pytest.raises(InputError, match="not a regular file"):
        open_source(tmp_path / "pipe.mp4")


def test_a_forbidden_file_says_so(tmp_path, monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    np.save(tmp_path / "clip.npy", CLIP)
    monkeypatch.setattr("pathlib.Path.open", refuse)  # File modes do not stop a root user.
    with pytest.raises(InputError, match="Permission denied"):
        open_source(tmp_path / "clip.npy")


@pytest.mark.parametrize("scale", [0.1, 0.25, 0.3])
def test_shrinking_averages_noise_and_keeps_things_in_place(scale):
    ramp = np.arange(200, dtype=np.float32) + 0.5
    noise = np.random.default_rng(0).normal(0, 1, (2, 200, 200)).astype(np.float32)
    centres = (np.arange(round(200 * scale)) + 0.5) / scale
    assert np.std(read_frames(ramp + noise, scale=scale) - centres) < 1.4 * scale
