"""The time of calls from Python, with the frames already in memory."""

import time
from collections import deque
from collections.abc import Callable, Iterator
from itertools import cycle, islice
from pathlib import Path

import cv2
import numpy as np
import psutil

import bgsub
from bgsub.frames import Pixels
from bgsub.io.sources import open_source
from measure import Setup, print_table

FRAMES, LONG_RUN = 300, 100_000
# Clips and the sizes they are timed at; None is their own. car-detection's camera drifts.
CLIPS = [
    ("vtest.avi", (320, 240)),
    ("vtest.avi", None),
    ("vtest.avi", (1920, 1080)),
    ("mouse_video.mp4", None),
    ("car-detection.mp4", None),
    ("traffic_camera.mp4", None),
    ("spider_video.mp4", None),
]


def subtractor(setup: Setup) -> None:
    def row(name: str, frames: Pixels) -> list[str]:
        makers = bgsub.Subtractor, cv2.createBackgroundSubtractorMOG2
        _milliseconds(bgsub.Subtractor().apply, frames[:40])  # Compile.
        rounds = [
            [_milliseconds(make().apply, frames) for make in makers] for _ in range(setup.repeats)
        ]
        ours, mog2 = np.concatenate(rounds, axis=1)
        times = ours.mean(), mog2.mean(), np.percentile(ours, 99), np.median(mog2)
        cells = [f"{each:.2f}" for each in times]
        return [name, *cells[:2], f"{mog2.mean() / ours.mean():.2f}×", *cells[2:]]

    def memory() -> Iterator[list[str]]:
        for _, frames in islice(_clips(setup), 1):
            model, stream, count = bgsub.Subtractor(), cycle(frames), setup.frames or LONG_RUN
            for tenth in range(1, 11):
                deque(map(model.apply, islice(stream, count // 10)), 0)
                if tenth in (1, 10):
                    megabytes = psutil.Process().memory_info().rss / 1e6
                    yield [f"{count * tenth // 10:,}", f"{megabytes:.1f}"]

    print_table(
        f"Milliseconds for `apply` on up to {FRAMES} BGR frames, both at their default threads.",
        ["clip", "bgsub", "MOG2", "speed-up", "bgsub, 99th percentile", "MOG2, median"],
        (row(*each) for each in _clips(setup)),
    )
    print_table("The process's memory at 320×240.", ["after frames", "MB"], memory())


def entry_points(setup: Setup) -> None:
    def per_frame(work: Callable[[], object], count: int) -> str:
        began = time.perf_counter()
        work()
        return f"{(time.perf_counter() - began) * 1e3 / count:.2f}"

    def row(name: str, frames: Pixels) -> list[str]:
        def reading(attribute: str, clip: Pixels = frames) -> Callable[[], object]:
            return lambda: deque((getattr(each, attribute) for each in bgsub.separate(clip)), 0)

        reading("background", frames[:20])()  # Compile.
        mog2 = cv2.createBackgroundSubtractorMOG2()
        works = (
            *map(reading, ("mask", "background", "foreground")),
            lambda: deque(map(mog2.apply, frames), 0),
        )
        return [name, *(per_frame(work, len(frames)) for work in works)]

    print_table(
        "Milliseconds a frame for `bgsub.separate` on an RGB array, fitting included, "
        "by what is read from each result.",
        ["clip", "mask", "background", "foreground", "MOG2's mask"],
        (row(*each) for each in _clips(setup)),
    )


def _clips(setup: Setup) -> Iterator[tuple[str, Pixels]]:
    for name, size in CLIPS:
        for path in setup.chosen([setup.footage / "clips" / name]):
            frames = _load(path, size, min(FRAMES, setup.frames or FRAMES))
            yield f"{name} at {frames.shape[2]}×{frames.shape[1]}", frames


def _load(path: Path, size: tuple[int, int] | None, count: int) -> Pixels:
    images = (frame.picture.array() for frame in open_source(path, end=count).frames())
    coloured = (cv2.cvtColor(image, cv2.COLOR_RGB2BGR) for image in images)
    return np.array([cv2.resize(image, size) if size else image for image in coloured])


def _milliseconds(apply: Callable[[Pixels], object], frames: Pixels) -> Pixels:
    stamps = [time.perf_counter()]
    for frame in frames:
        apply(frame)
        stamps.append(time.perf_counter())
    return np.diff(stamps) * 1e3
