"""Video files, written here with PyAV."""

import gc
import io
import struct
import threading
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from helpers import read_frames

import bgsub
from bgsub.engine.observer import NoticeLog
from bgsub.errors import InputError
from bgsub.frames import Yuv
from bgsub.io.sources import open_source

N, H, W = 48, 48, 80
X264 = {"crf": "10", "g": "12", "x264-params": "scenecut=0:b-adapt=0"}
X265 = {"preset": "ultrafast", "x265-params": "keyint=12:crf=8:log-level=none:pools=none"}
VP9 = {"crf": "8", "b": "0", "g": "12", "deadline": "realtime", "cpu-used": "8"}
FINE = {"qmax": "2", "g": "12"}


def scene():
    """Red and green corners, and a noisy field that a square crosses."""
    clip = np.random.default_rng(0).integers(95, 105, (N, H, W, 1), np.uint8).repeat(3, -1)
    clip[:, :16, :16], clip[:, :16, -16:] = (200, 30, 30), (30, 180, 30)
    for index in range(N):
        clip[index, 24:40, index : index + 16] = 240
    return clip


CLIP = scene()


def write(
    path, codec="libx264", layout="yuv420p", options=X264, *,
    frames=CLIP, stamps=None, tags=None, convert=None, sound=0, muxer=None,
):  # fmt: skip
    with av.open(f"file:{path}", "w", options=dict(muxer or {})) as file:
        audio = file.add_stream("aac", rate=8000, layout="mono") if sound else None
        video = file.add_stream(codec, 25, dict(options))
        form = {"height": frames.shape[1], "width": frames.shape[2], "pix_fmt": layout}
        for name, value in (form | {"thread_count": 1} | (tags or {})).items():
            setattr(video.codec_context, name, value)
        source = {(3, 2): "gray16le", (4, 1): "rgb24", (4, 2): "yuv444p16le"}
        for pixels, stamp in zip(frames, stamps or range(len(frames)), strict=True):
            frame = av.VideoFrame.from_ndarray(
                np.ascontiguousarray(pixels),
                source[frames.ndim, frames.itemsize],
                channel_last=True,
            ).reformat(format=layout, **(convert or {}))
            frame.pts, frame.time_base, frame.pict_type = stamp, Fraction(1, 25), 0
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000 * sound), "f4"), "fltp", "mono")
            silence.sample_rate, silence.pts = 8000, 0
            file.mux(audio.encode(silence) + audio.encode())
    return path


def listing(frames):
    return [(f.index, round(f.time, 6), f.picture.array().tobytes()) for f in frames]


def assert_alike(frames, expected, within=3):
    assert frames.shape == expected.shape
    assert np.abs(frames - expected.astype(float)).mean() < within


KINDS = {
    "h264.mp4": {},
    "h264.mkv": {},
    "late.ts": {"stamps": range(90000, 90000 + N)},
    "raw.h264": {},
    "open gop.mp4": {"options": X264 | {"x264-params": "scenecut=0:b-adapt=0:open-gop=1"}},
    "intra refresh.mp4": {"options": X264 | {"x264-params": "intra-refresh=1"}},
    "hevc.mp4": {"codec": "libx265", "options": X265},
    "layered hevc.mp4": {
        "codec": "libx265",
        "options": X265 | {"x265-params": X265["x265-params"] + ":temporal-layers=3"},
    },
    "fragments.mp4": {"muxer": {"movflags": "frag_keyframe+empty_moov"}},
    "vp9.webm": {"codec": "libvpx-vp9", "options": VP9},
    "mpeg4.avi": {"codec": "mpeg4", "options": FINE | {"bf": "2"}},
    "mjpeg.avi": {"codec": "mjpeg", "layout": "yuvj422p", "options": FINE},
    "raw.avi": {"codec": "rawvideo", "layout": "bgr24", "options": {}},
    "long sound.mkv": {"sound": 5},
    "long sound.mp4": {"sound": 5},
    "long sound.flv": {"sound": 5},
    "cam1:12:30 100%d 動画.MP4": {},
}


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("name", KINDS)
def test_every_pass_and_span_agrees(tmp_path, monkeypatch, name, threads):
    monkeypatch.setenv("BGSUB_THREADS", threads)
    path = write(tmp_path / name, **KINDS[name])
    assert_alike(read_frames(path), CLIP)
    footage = open_source(path)
    whole = listing(footage.frames())
    assert [frame[:2] for frame in whole] == [(i, round(i / 25, 6)) for i in range(N)]
    assert (footage.info.fps, footage.full_size) == (25, (W, H))
    assert footage.duration == pytest.approx(N / 25)
    assert listing(footage.frames(5)) == whole[::5]
    for start in (11, 24, 26, 1.04):
        first = 26 if start == 1.04 else start
        part = open_source(path, start=start, end=40)
        assert listing(part.frames(3)) == whole[first:40:3]
        assert listing(part.frames()) == whole[first:40]
        assert part.damage is None
    with pytest.raises(InputError, match="past the end"):
        open_source(path, start="00:02")


def test_two_passes_at_once_start_no_threads(tmp_path):
    footage, before = open_source(write(tmp_path / "a.mp4")), threading.active_count()
    pairs = list(zip(footage.frames(), footage.frames(), strict=True))
    assert threading.active_count() == before
    del footage
    gc.collect()  # The pictures are views of the decoder's memory, and must outlive it.
    assert listing(a for a, _ in pairs) == listing(b for _, b in pairs)


@pytest.mark.parametrize("full_range", [False, True])
@pytest.mark.parametrize(("matrix", "code"), [("bt601", 6), ("bt709", 1)])
def test_ordinary_video_stays_yuv(tmp_path, matrix, code, full_range):
    convert = {"dst_colorspace": "itu" + matrix[2:], "dst_color_range": 1 + full_range}
    tags = {"colorspace": code, "color_range": 1 + full_range}
    path = write(tmp_path / "a.mp4", frames=CLIP[:3], tags=tags, convert=convert)
    assert next(open_source(path).frames()).picture.yuv == Yuv(matrix, full_range)
    np.testing.assert_allclose(read_frames(path)[:, 4, [4, -4]], CLIP[:3, 4, [4, -4]], atol=4)
    np.testing.assert_allclose(read_frames(path, gray=True)[:, 32, 8], 240, atol=3)


def test_odd_sizes_are_scaled_on_the_planes(tmp_path):
    path = write(tmp_path / "a.webm", "libvpx-vp9", options=VP9, frames=CLIP[:3, :-1, :-1])
    assert_alike(read_frames(path), CLIP[:3, :-1, :-1])
    planes = next(open_source(path, scale=0.32).frames()).picture.planes
    assert [plane.shape for plane in planes] == [(15, 25), (8, 13), (8, 13)]


@pytest.mark.parametrize(
    ("matrix", "store"),
    [
        ((0, 1, -1, 0), lambda clip: np.rot90(clip, 1, (1, 2))),
        ((-1, 0, 0, -1), lambda clip: np.rot90(clip, 2, (1, 2))),
        ((0, -1, 1, 0), lambda clip: np.rot90(clip, 3, (1, 2))),
        ((-1, 0, 0, 1), lambda clip: clip[:, :, ::-1]),
        ((1, 0, 0, -1), lambda clip: clip[:, ::-1]),
        ((0, 1, 1, 0), lambda clip: clip.swapaxes(1, 2)),
    ],
)
def test_phone_clips_come_upright(tmp_path, matrix, store):
    path = write(tmp_path / "a.mp4", frames=store(CLIP[:3]))
    data, (a, b, c, d) = bytearray(path.read_bytes()), (value << 16 for value in matrix)
    struct.pack_into(">5i", data, data.index(b"tkhd") + 44, a, b, 0, c, d)
    path.write_bytes(data)
    assert_alike(read_frames(path), CLIP[:3])


def test_wide_pixels_are_made_square(tmp_path):
    path = write(
        tmp_path / "a.mp4", frames=CLIP[:3, :, ::2], tags={"sample_aspect_ratio": Fraction(2)}
    )
    assert open_source(path, scale=0.5).full_size == (W, H)
    assert_alike(read_frames(path), CLIP[:3], within=6)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_variable_rate_keeps_its_times(tmp_path, name):
    stamps = [i if i < 24 else 3 * i - 48 for i in range(N)]
    footage = open_source(write(tmp_path / name, stamps=stamps))
    assert [frame.time * 25 for frame in footage.frames()] == pytest.approx(stamps)
    assert (footage.duration * 25, footage.damage) == (pytest.approx(stamps[-1] + 3), None)


def test_a_clock_that_restarts_goes_on(tmp_path):
    path = write(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() * 2)
    footage = open_source(path)
    assert [frame.time * 25 for frame in footage.frames()] == pytest.approx(range(2 * N))
    assert footage.damage is None


WRAP = 2**33 // 3600  # The frame at which MPEG's clock returns to 0.
UNFLAGGED = {"omit_video_pes_length": "0"}  # FFmpeg then keeps quiet about a join.


@pytest.mark.parametrize(
    ("first", "second", "muxer"),
    [
        (0, N, {}),
        (0, 90000, {}),
        (0, 90000, UNFLAGGED),
        (0, N, {"mpegts_m2ts_mode": "1"}),
        (90000, 0, {}),
        (90000, 0, UNFLAGGED),
        (0, 90000, {"mpegts_flags": "initial_discontinuity"}),
        (0, 90000, {"mpegts_flags": "initial_discontinuity", "mpegts_m2ts_mode": "1"}),
    ],
)
def test_joined_recordings_follow_on_whatever_their_clocks(tmp_path, first, second, muxer):
    path = tmp_path / "a.ts"
    parts = (write(path, stamps=range(s + 5, s + 5 + N), muxer=muxer) for s in (first, second))
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    footage = open_source(path)
    assert [frame.time * 25 for frame in footage.frames()] == pytest.approx(range(2 * N))
    assert footage.damage is None


@pytest.mark.parametrize(
    ("name", "start", "seconds"),
    [
        ("a.ts", 0, 30),
        ("a.ts", 0, 15 * 3600),
        ("a.ts", WRAP - 20, 0),
        ("a.ts", WRAP - 5000, 600),
        ("a.mkv", 0, 7 * 3600),
        ("a.mp4", 0, 7 * 3600),
    ],
)
def test_a_pause_stays_in_the_timeline(tmp_path, name, start, seconds):
    stamps = [i + 25 * seconds * (i >= 24) for i in range(N)]
    footage = open_source(write(tmp_path / name, stamps=[start + stamp for stamp in stamps]))
    assert [frame.time * 25 for frame in footage.frames()] == pytest.approx(stamps)
    assert (footage.damage, footage.info.expected_frames) == (None, N)


@pytest.mark.parametrize("byte", [9, 10, 14, 15])  # In its pts, and in its dts.
def test_a_garbled_timestamp_is_no_pause(tmp_path, byte):
    path = write(tmp_path / "a.ts", stamps=range(90000, 90000 + N))
    with av.open(path) as file:
        start = [packet.pos for packet in file.demux()][20]
    data = bytearray(path.read_bytes())
    data[data.index(b"\0\0\1\xe0", start) + byte] ^= 4
    path.write_bytes(data)
    assert [frame.time * 25 for frame in open_source(path).frames()] == pytest.approx(range(N))


@pytest.mark.parametrize("frame", [12, 13, 22, 23, N - 1])
def test_packets_lost_from_a_transport_stream_are_damage(tmp_path, frame):
    noisy = np.random.default_rng(0).integers(0, 255, CLIP.shape, np.uint8)
    options = X265 | {"x265-params": X265["x265-params"] + ":bframes=0:scenecut=0"}
    path = write(tmp_path / "a.ts", "libx265", options=options, frames=noisy)
    with av.open(path) as file:
        lost = [packet.pos for packet in file.demux()][frame] + 4 * 188
    data = path.read_bytes()
    path.write_bytes(data[:lost] + data[lost + 2 * 188 :])
    footage = open_source(path)
    assert len(list(footage.frames())) >= N - 1
    assert "could be read" in footage.damage


@pytest.mark.parametrize(
    ("name", "form", "assumed"),
    [
        ("a.mjpeg", KINDS["mjpeg.avi"], True),
        ("a.hevc", {"codec": "libx265", "options": {"x265-params": "vui-timing-info=0"}}, True),
        ("a.h264", {}, False),
        ("a.y4m", {"codec": "rawvideo", "options": {}}, False),
        ("a.mp4", {}, False),
    ],
)
def test_a_given_rate_times_any_video(tmp_path, name, form, assumed):
    path = write(tmp_path / name, **form)
    assert open_source(path).info.fps_assumed == assumed
    footage = open_source(path, fps=10, start="3s")
    assert [(f.index, f.time) for f in footage.frames()] == [(i, i / 10) for i in range(30, N)]
    assert (footage.info.fps, footage.info.fps_assumed) == (10, False)


def test_an_edit_list_hides_frames(tmp_path):
    path = write(tmp_path / "a.mp4", stamps=range(-5, N - 5))
    assert_alike(read_frames(path), CLIP[5:])
    assert_alike(read_frames(path, start=20), CLIP[25:])


def test_depth_is_kept(tmp_path):
    gray = CLIP[:3, ..., 0] * np.uint16(16) + np.uint16(3)
    path = write(tmp_path / "gray.mkv", "ffv1", "gray16le", {}, frames=gray)
    np.testing.assert_array_equal(read_frames(path), gray, strict=True)
    frames = read_frames(write(tmp_path / "ten.mkv", "ffv1", "yuv420p10le", {}, frames=CLIP[:3]))
    assert frames.dtype == np.uint16
    assert_alike(frames / 257, CLIP[:3])


def encode_hdr(clip, transfer):
    """Place standard video in bt2020 with its white at 203 cd/m², as ITU-R BT.2408 does."""
    to_2020 = [[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]]
    light = (clip / 255) ** 2.4 @ np.transpose(to_2020)
    if transfer == "pq":
        power = (light * 203 / 10000) ** 0.1593017578125
        return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375
    if transfer == "hlg":
        light = light * 0.203
        light *= (light @ [0.2627, 0.678, 0.0593])[..., None] ** (-0.2 / 1.2)
        upper = 0.17883277 * np.log((12 * light - 0.28466892).clip(1e-9)) + 0.55991073
        return np.where(light <= 1 / 12, np.sqrt(3 * light), upper)
    return light ** (1 / 2.4)


@pytest.mark.parametrize(("transfer", "code"), [("pq", 16), ("hlg", 18), ("gamma", 14)])
def test_hdr_is_not_washed_out(tmp_path, transfer, code):
    signal = encode_hdr(CLIP[:2], transfer)
    luma = signal @ [0.2627, 0.678, 0.0593]
    blue, red = (signal[..., 2] - luma) / 1.8814, (signal[..., 0] - luma) / 1.4746
    frames = np.stack([64 + 876 * luma, 512 + 896 * blue, 512 + 896 * red], -1).round()
    tags = {"colorspace": 9, "color_primaries": 9, "color_trc": code}
    path = write(
        tmp_path / "a.mp4", layout="yuv444p10le", options={"qp": "0"}, tags=tags,
        frames=(frames * 64).astype(np.uint16),
    )  # fmt: skip
    shown = read_frames(path)[0] / 257
    np.testing.assert_allclose(shown[4, [4, 40, -4]], CLIP[0, 4, [4, 40, -4]], atol=10)
    assert 215 < shown[32, 8].mean() < 245


def test_interlaced_video_loses_its_combs(tmp_path):
    woven = CLIP[:4].copy()
    woven[:, 1::2] = CLIP[8:12, 1::2]
    path = write(tmp_path / "a.mp4", options=X264 | {"flags": "+ildct+ilme"}, frames=woven)
    np.testing.assert_allclose(read_frames(path)[:, 26:38], CLIP[:4, 26:38], atol=20)


DAMAGED = {name: KINDS[name] for name in ("h264.mkv", "vp9.webm", "mpeg4.avi", "mjpeg.avi")} | {
    "h264.mp4": {"muxer": {"movflags": "faststart"}},
    "h264.flv": {"stamps": range(0, 2 * N, 2)},
}


@pytest.mark.parametrize("name", DAMAGED)
def test_a_cut_file_gives_what_it_has(tmp_path, name):
    path = write(tmp_path / name, **DAMAGED[name])
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    footage = open_source(path)
    count = len(list(footage.frames()))
    assert 18 < count < 34
    assert footage.damage.startswith(str(path))
    assert f"; {count} " in footage.damage
    assert_alike(read_frames(path, end=15), CLIP[:15])


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("name", [*DAMAGED, "late.ts"])
def test_reading_goes_on_after_a_damaged_stretch(tmp_path, monkeypatch, name, threads):
    monkeypatch.setenv("BGSUB_THREADS", threads)
    path = write(tmp_path / name, **(KINDS | DAMAGED)[name])
    last, data = read_frames(path)[-1], bytearray(path.read_bytes())
    data[len(data) * 30 // 100 : len(data) * 40 // 100] = bytes(
        len(data) * 40 // 100 - len(data) * 30 // 100
    )
    path.write_bytes(data)
    footage = open_source(path)
    frames = list(footage.frames())
    assert "could be read" in footage.damage
    np.testing.assert_array_equal(frames[-1].picture.array(), last)
    times = {frame.index: frame.time for frame in frames}
    assert all(times[frame.index] == frame.time for frame in footage.frames(4))


def test_a_change_of_size_is_named(tmp_path):
    small = write(tmp_path / "b.ts", frames=CLIP[:, ::2, ::2], stamps=range(N, 2 * N))
    path = write(tmp_path / "a.ts")
    path.write_bytes(path.read_bytes() + small.read_bytes())
    with pytest.raises(InputError, match="size changes from 80x48 to 40x24 at frame 48"):
        read_frames(path)


def test_bad_files_name_their_cause(tmp_path):
    whole = write(tmp_path / "a.mp4").read_bytes()
    sound = io.BytesIO()
    with wave.open(sound, "wb") as file:
        file.setparams((1, 2, 8000, 0, "NONE", ""))
        file.writeframes(bytes(8000))
    files = {
        "incomplete": whole[: len(whole) // 2],
        "only one frame": write(tmp_path / "b.mp4", frames=CLIP[:1]).read_bytes(),
        "no video stream": sound.getvalue(),
        "16000x9000 are above the limit": b"YUV4MPEG2 W16000 H9000 F25:1 C420\nFRAME\n",
        "8448x16 are above the limit": write(
            tmp_path / "c.mp4", frames=np.zeros((2, 16, 8448, 3), np.uint8)
        ).read_bytes(),
    }
    for cause, data in files.items():
        (tmp_path / "bad.mp4").write_bytes(data)
        with pytest.raises(InputError, match=cause):
            open_source(tmp_path / "bad.mp4")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.mp4", "ffconcat version 1.0\nfile a.ts\n"),
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.ts\n#EXT-X-ENDLIST\n"),
    ],
)
def test_a_playlist_opens_nothing_else(tmp_path, name, text):
    write(tmp_path / "a.ts")
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="a playlist"):
        open_source(tmp_path / name)


def test_a_latin1_title_is_no_obstacle(tmp_path):
    path = write(tmp_path / "a.avi", **KINDS["mjpeg.avi"])
    assert b"Lavf" in path.read_bytes()
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert_alike(read_frames(path), CLIP)


def quiet_recording(count):
    """A fine texture that a dot crosses, and another such view."""
    views = np.random.default_rng(0).integers(40, 200, (2, H, W, 1), np.uint8).repeat(3, -1)
    clip = views[:1].repeat(count, axis=0)
    for index in range(count):
        clip[index, 20:23, index % 70 : index % 70 + 3] = 255
    return clip, views[1]


@pytest.mark.parametrize("threads", ["1", "3"])
@pytest.mark.parametrize("name", ["h264.mp4", "open gop.mp4", "hevc.mp4", "vp9.webm", "late.ts"])
def test_skimming_gives_true_frames_and_passes_over_no_change_of_view(
    tmp_path, monkeypatch, name, threads
):
    monkeypatch.setenv("BGSUB_THREADS", threads)
    clip, other = quiet_recording(120)
    clip[38:45] = other  # Both cuts are within one group of pictures.
    for index in range(75, 120):  # So slow a turn takes few bytes.
        clip[index] = np.roll(clip[index], min(index - 74, 6) // 2, axis=1)
    kind = {key: value for key, value in KINDS[name].items() if key != "stamps"}
    footage = open_source(write(tmp_path / name, frames=clip, **kind))
    whole, skimmed = listing(footage.frames()), listing(footage.frames(5, 12))
    indices = [index for index, *_ in skimmed]
    assert skimmed == [whole[index] for index in sorted(set(indices))]
    assert {40, 75, 80} <= set(indices)
    assert max(np.diff(indices)) <= 12 + 5
    assert listing(footage.frames(5, 11)) == whole[::5]
    if name == "h264.mp4":
        assert indices[:6] == [0, 12, 24, 40, 45, 48]


def test_a_short_cutaway_in_a_long_quiet_recording_is_found(tmp_path):
    clip, other = quiet_recording(2400)
    clip[1210:1240] = other
    options = {"crf": "18", "g": "50", "preset": "veryfast", "sc_threshold": "0"}
    log = NoticeLog(None)
    found = bgsub.separate(write(tmp_path / "long.mp4", frames=clip, options=options), observer=log)
    assert max(np.count_nonzero(each.mask) for each in found) < 100
    assert len(log.notices) == 2
