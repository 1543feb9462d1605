"""Save footage, run the command, and read what it wrote."""

import csv
import json
import os
import subprocess
import sys
import time
from fractions import Fraction

import av
import cv2
import numpy as np
import pytest

from bgsub.io.sources import open_source

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals and limits")


def save_video(path, frames, times=None, *, beep_at=None, delay=0):
    """H.264 at 10 frames a second or at `times`, with a 0.1 s beep in silence if asked."""
    times = np.arange(len(frames)) / 10 if times is None else times
    with av.open(f"file:{path}", "w") as file:
        video = file.add_stream("libx264", 10, {"qp": "8", "preset": "ultrafast"})
        video.codec_context.height, video.codec_context.width = frames.shape[1:3]
        video.codec_context.time_base = Fraction(1, 1000)
        audio = (
            file.add_stream("aac", 16000, {"aac_coder": "fast"}, layout="mono") if beep_at else None
        )
        for image, when in zip(frames, times, strict=True):
            frame = av.VideoFrame.from_ndarray(image, "rgb24")
            frame.pts, frame.time_base = round((when + delay) * 1000), Fraction(1, 1000)
            file.mux(video.encode(frame))
        file.mux(video.encode())
        if audio:
            clock = np.arange(round(times[-1] * 16000)) / 16000
            wave = np.sin(4000 * clock) * ((beep_at <= clock) & (clock < beep_at + 0.1)) / 2
            sound = av.AudioFrame.from_ndarray(wave[None].astype(np.float32), "fltp", "mono")
            sound.sample_rate, sound.time_base, sound.pts = 16000, Fraction(1, 16000), delay * 16000
            file.mux([*audio.encode(sound), *audio.encode()])
    return path


def save_truth(folder, masks, indices=None):
    folder.mkdir(parents=True)
    for index in range(len(masks)) if indices is None else indices:
        cv2.imwrite(str(folder / f"gt{index + 1:06}.png"), masks[index] * np.uint8(255))
    return folder


def read_video(path, pixels="rgb24"):
    """The frames as one array, their times, and the duration."""
    with av.open(f"file:{path}") as file:
        stream = file.streams.video[0]
        frames = list(file.decode(stream))
        images = np.stack([frame.to_ndarray(format=pixels) for frame in frames]).astype(int)
        return images, [frame.time for frame in frames], float(stream.duration * stream.time_base)


def read_frames(what, **options):
    """The frames of undamaged footage as bgsub reads them, in one array."""
    footage = open_source(what, **options)
    frames = np.stack([frame.picture.array() for frame in footage.frames()])
    assert footage.damage is None
    return frames


def read_table(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def read_summary(folder):
    return json.loads((folder / "summary.json").read_text())


def contents(folder):
    """Every file under a folder, hidden ones too, by its relative name."""
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def iou(found, truth):
    return (found & truth).sum() / (found | truth).sum()


def start_bgsub(*arguments, **options):
    command = [sys.executable, "-m", "bgsub", *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options)


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (value := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.005)
    return value
