"""The sound of clips, from recordings whose clocks start late, pause and restart."""

import gc
from fractions import Fraction

import av
import numpy as np
import pytest

from bgsub.analysis.events import Event
from bgsub.io.outputs.clips import write_clips
from bgsub.io.sources import open_source
from bgsub.render.display import Display


def record(path, *, flashes=(6,), start=0, pause=0, rate=16000, layout="mono"):
    """Eight seconds in which a beep begins with each white frame. `pause` comes after four."""
    with av.open(f"file:{path}", "w") as file:
        video = file.add_stream("libx264", 10, {"x264-params": "keyint=30:scenecut=0"})
        video.codec_context.height = video.codec_context.width = 32
        audio = file.add_stream("aac", rate, {"aac_coder": "fast"}, layout=layout)
        for index in range(80):
            lit, stamp = index / 10 in flashes, index + 10 * (start + pause * (index >= 40))
            frame = av.VideoFrame.from_ndarray(np.full((32, 32, 3), 255 * lit, np.uint8))
            frame.pts, frame.time_base = stamp, Fraction(1, 10)
            wave = np.sin(np.arange(rate // 10, dtype=np.float32) / 8) * lit / 2
            channels = np.tile(wave, (audio.codec_context.layout.nb_channels, 1))
            sound = av.AudioFrame.from_ndarray(channels, "fltp", layout)
            sound.sample_rate, sound.time_base = rate, Fraction(1, rate)
            sound.pts = stamp * rate // 10
            file.mux(video.encode(frame) + audio.encode(sound))
        file.mux(video.encode() + audio.encode())
    return path


def clip_flashes(path, *, before=0):
    """Cut a clip of each flash, which begins as many seconds earlier, and give their paths."""
    footage = open_source(path)
    lit = [frame for frame in footage.frames() if frame.picture.planes[0].mean() > 128]
    events = [Event(f.time - before, f.time + 0.1, f.index, f.index, 1, f.index) for f in lit]
    folder = path.parent / "clips"
    write_clips(folder, events, footage.frames(), fps=10, display=Display(), sound=path)
    return sorted(folder.glob("*.mp4"))


def assert_in_step(clips, count):
    assert len(clips) == count
    for clip in clips:
        with av.open(clip) as file:
            flashes = [
                frame.time for frame in file.decode(video=0) if frame.to_ndarray()[0, 0] > 128
            ]
        with av.open(clip) as file:
            sound = [(frame.time, frame.to_ndarray()[0]) for frame in file.decode(audio=0)]
        loud = np.concatenate([t + np.flatnonzero(abs(wave) > 0.2) / 48000 for t, wave in sound])
        assert loud[np.diff(loud, prepend=-1) > 0.1] == pytest.approx(flashes, abs=0.04)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_clips_that_overlap_each_have_all_their_sound(tmp_path, name):
    assert_in_step(clip_flashes(record(tmp_path / name, flashes=(0.5, 4, 4.5, 5, 7.5))), 5)


def test_a_recording_that_begins_between_keyframes(tmp_path):
    path = record(tmp_path / "a.ts")
    with av.open(path) as file:
        cut = [packet.pos for packet in file.demux(video=0)][8]
    path.write_bytes(path.read_bytes()[: 3 * 188] + path.read_bytes()[cut:])
    assert_in_step(clip_flashes(path), 1)


@pytest.mark.parametrize(
    "other", [{}, {"start": 3600}, {"start": 1000}, {"rate": 44100, "layout": "stereo"}]
)
def test_joined_recordings(tmp_path, other):
    path = tmp_path / "a.ts"
    parts = (record(path, flashes=(0.3, 7.5), **form) for form in ({"start": 1000}, other, {}))
    path.write_bytes(b"".join(part.read_bytes() for part in parts))
    assert_in_step(clip_flashes(path), 6)


def test_a_garbled_timestamp_does_not_silence_later_clips(tmp_path):
    data = bytearray(record(tmp_path / "a.ts").read_bytes())
    data[data.index(b"\0\0\1\xc0", len(data) // 3) + 9] ^= 2
    (tmp_path / "a.ts").write_bytes(data)
    assert_in_step(clip_flashes(tmp_path / "a.ts"), 1)


@pytest.mark.parametrize(("name", "pause"), [("a.ts", 30), ("a.ts", 600), ("a.mkv", 7 * 3600)])
def test_a_clip_that_spans_a_pause(tmp_path, name, pause):
    assert_in_step(clip_flashes(record(tmp_path / name, pause=pause), before=pause + 2), 1)


def test_a_pause_too_long_for_the_sound_of_an_mp4_ends_it(tmp_path):
    (clip,) = clip_flashes(record(tmp_path / "a.mkv", pause=86400), before=86402)
    with av.open(clip) as file:
        assert file.duration / av.time_base == pytest.approx(86404.1, abs=0.01)


def test_filter_graphs_do_not_pile_up(tmp_path):
    path = record(tmp_path / "a.mp4", flashes=range(8))
    gc.collect()
    clip_flashes(path)
    assert sum(type(each) is av.filter.Graph for each in gc.get_objects()) <= 2
