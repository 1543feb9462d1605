"""Separate a camera's frames as they come, and record them in a folder of their own."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import asdict
from itertools import count
from pathlib import Path

import numpy as np

from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.online import OnlineSeparator
from bgsub.frames import Frame, Separation, Yuv
from bgsub.imaging.yuv import from_luma
from bgsub.io.camera.camera import Camera
from bgsub.io.images import write_image
from bgsub.io.results import SUMMARY, Result, Summary, write_summary, writing_to
from bgsub.jobs.options import Options
from bgsub.jobs.outputs import RAW, OutputWriter

SENSITIVITY_STEP = 1.25
SENSITIVITY_LIMITS = (0.1, 10.0)
# The user is told once, when this many frames, and this share of all, have been dropped.
_MANY_DROPS, _LARGE_SHARE = 25, 0.1
_ISO_8601 = "%Y-%m-%dT%H:%M:%S%z"
_RATE_FRAMES = 30  # The rate that is shown is the mean over this many.


def warm_up(width: int = 160, height: int = 120) -> None:
    """Load or compile the engine's kernels, some of which depend on the size, on a moving bar."""
    scene = np.random.default_rng(0).integers(60, 100, (height, width), np.uint8)
    separator = OnlineSeparator()
    for index in range(8):
        luma = scene.copy()
        luma[height // 4 : height // 2, : index * width // 16] = 230
        separator.separate(Frame(index, index / 25, from_luma(luma, Yuv())))


def new_folder(output: Path, label: str) -> Path:
    """Make a folder that is named for the source and the local time, and that nobody else has."""
    stem = f"{label[:60]}_{time.strftime('%Y-%m-%d_%H-%M-%S')}"
    names = (stem if number == 1 else f"{stem}_{number}" for number in count(1))
    with writing_to(output):
        output.mkdir(parents=True, exist_ok=True)
        while True:
            folder = output / next(names)
            with suppress(FileExistsError):
                folder.mkdir()
                return folder


class Recording:
    """What `run` writes and the raw clip, made in place so that a kill leaves them.

    While `record` runs, another thread may read `latest` and `rate`, and call the controls.
    """

    def __init__(self, camera: Camera, folder: Path, *, sensitivity: float, hold: float) -> None:
        self.camera, self.folder, self.sensitivity = camera, folder, sensitivity
        self.latest: Separation | None = None
        self.rate = 0.0
        self._separator = OnlineSeparator(hold=hold, sensitivity=sensitivity)
        self._relearn = False
        self._adjustments: list[Summary] = []
        self._snapshots = 0

    def record(self, write: Sequence[str], observer: Observer) -> Result:
        """Go on until the camera ends or is stopped, then complete the files."""
        camera, began, started = self.camera, time.perf_counter(), time.strftime(_ISO_8601)
        options, log = Options(sensitivity=self.sensitivity), NoticeLog(observer)
        writer = OutputWriter(self.folder / RAW, camera, options, None, self.folder)
        with writing_to(self.folder):
            found = writer.write(self._separations(log), [RAW, *write], log)
            silent = sum(outage.end - outage.start for outage in camera.outages if outage.end)
            heard = max(found["duration"] - silent, 1 / camera.info.fps)
            facts = found | {
                "fps": round((found["frames"] + camera.dropped) / heard, 3),  # Not as declared.
                "started": started,
                "dropped": camera.dropped,
                "outages": [asdict(outage) for outage in camera.outages],
                "settings": {"sensitivity": options.sensitivity, "hold": self._separator.hold},
                "adjustments": self._adjustments,
                "timings": {
                    "seconds": round(time.perf_counter() - began, 3),
                    "frames_per_second": round(found["frames"] / heard, 1),
                },
            }
            return Result(self.folder, write_summary(self.folder / SUMMARY, facts))

    def relearn(self) -> None:
        """Take the next frame for the background."""
        self._relearn = True

    def change_sensitivity(self, steps: int) -> None:
        """Find fainter things, or with negative `steps` only clearer ones."""
        lowest, highest = SENSITIVITY_LIMITS
        wanted = self.sensitivity * SENSITIVITY_STEP**steps
        if wanted <= highest if steps > 0 else wanted >= lowest:
            self.sensitivity = wanted

    def snapshot(self, shown: Separation) -> str:
        """Save a frame, its background and its mask as PNGs. Returns their names as a pattern."""
        self._snapshots += 1
        stem = f"snapshots/{self._snapshots:03}"
        images = {"input": shown.frame, "background": shown.background, "mask": shown.mask}
        with writing_to(self.folder):
            (self.folder / "snapshots").mkdir(exist_ok=True)
            for name, image in images.items():
                write_image(self.folder / f"{stem}_{name}.png", image)
        return f"{stem}_*.png"

    def _separations(self, observer: Observer) -> Generator[Separation, None, None]:
        camera, resizes, warned = self.camera, 0, False
        times: deque[float] = deque(maxlen=_RATE_FRAMES)
        for frame in camera.frames():
            if camera.resizes != resizes:
                resizes, self._relearn = camera.resizes, True
                observer.notice(
                    f"the picture changed size at {frame.time:.1f} s; "
                    "it is scaled to the first size, and the background is learnt anew"
                )
            if not warned and camera.dropped > max(_MANY_DROPS, _LARGE_SHARE * frame.index):
                warned = True
                observer.notice("falling behind, so frames are dropped; a smaller --scale helps")
            self._adjust(frame.time)
            times.append(frame.time)
            self.rate = (len(times) - 1) / (times[-1] - times[0] or 1)
            self.latest = self._separator.separate(frame)
            yield self.latest

    def _adjust(self, time: float) -> None:
        """Carry out what the controls asked for, between frames."""
        if self._relearn:
            self._relearn = False
            self._separator.restart()
            self._adjustments.append({"time": round(time, 3), "relearn": True})
        if (sensitivity := self.sensitivity) != self._separator.sensitivity:
            self._separator.sensitivity = sensitivity
            self._adjustments.append({"time": round(time, 3), "sensitivity": round(sensitivity, 4)})
