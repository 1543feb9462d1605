"""Separate a camera's frames as they come, and record them in a folder of their own."""

import time
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import count
from pathlib import Path

import numpy as np

from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.online import OnlineSeparator
from bgsub.frames import Frame, Separation, Yuv
from bgsub.imaging.yuv import from_luma
from bgsub.io.camera.camera import MOST_LISTED, Camera
from bgsub.io.events import read_events
from bgsub.io.images import write_image
from bgsub.io.results import SUMMARY, Result, Summary, write_summary, writing_to
from bgsub.jobs.empty_room import HOLD, Room, read_reference
from bgsub.jobs.event_log import EventLog, Listener
from bgsub.jobs.identity import describe
from bgsub.jobs.options import Options
from bgsub.jobs.outputs import RAW, OutputWriter
from bgsub.jobs.separate import watched_area, within, zone_masks
from bgsub.masking.cleanup import drop_small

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

    While `record` runs, another thread may read `latest`, `rate` and `room`, and call the controls.
    """

    def __init__(
        self, camera: Camera, output: Path, label: str, options: Options, hold: float | None
    ) -> None:
        """All of the options' pixels are those of the camera as it is scaled."""
        reference = None
        if options.reference is not None:
            reference = read_reference(Path(options.reference), camera, options.scale)
        watched, zones = watched_area(camera, options), zone_masks(camera, options)
        self._settings = describe(options) | {"hold": hold or (None if options.reference else HOLD)}
        self.folder = folder = new_folder(output, label)  # Only once the options are known to fit.
        self.camera, self.sensitivity = camera, options.sensitivity
        self.latest: Separation | None = None
        self.rate = 0.0
        self._options = replace(options, scale=1)
        self._writer = OutputWriter(folder / RAW, camera, self._options, watched, folder, zones)
        self._separator = OnlineSeparator(sensitivity=options.sensitivity)
        self.room = Room(self._separator, hold, reference, folder / "empty.png")
        self._countdown: float | None = None
        self._adjustments: deque[Summary] = deque(maxlen=MOST_LISTED)
        self._snapshots = 0

    def record(
        self, write: Sequence[str], before: float, observer: Observer, listener: Listener
    ) -> Result:
        """Go on until the camera ends or is stopped, then complete the files.

        `before` and `listener` are as in `EventLog`.
        """
        camera, began, started = self.camera, time.perf_counter(), time.strftime(_ISO_8601)
        log = NoticeLog(observer)
        wanted = dict.fromkeys([*write, *self._options.implied_outputs])
        names = [each for each in wanted if each not in ("events", "clips", "review")]
        with writing_to(self.folder):
            events = EventLog(self._writer, before if "clips" in write else None, listener)
            found = self._writer.write(self._separations(log), names, log, also=[events])
            heard = max(found["duration"] - camera.silence, 1 / camera.info.fps)
            facts = found | {
                "events": events.count,
                "fps": round((found["frames"] + camera.dropped) / heard, 3),  # Not as declared.
                "started": started,
                "dropped": camera.dropped,
                "outages": [asdict(outage) for outage in camera.outages],
                "settings": self._settings,
                "adjustments": list(self._adjustments),
                "timings": {
                    "seconds": round(time.perf_counter() - began, 3),
                    "frames_per_second": round(found["frames"] / heard, 1),
                },
            }
            if "review" in write:
                self._writer.review(facts, read_events(self._writer.path("events")))
            return Result(self.folder, write_summary(self.folder / SUMMARY, facts))

    def relearn(self, countdown: float = 0) -> None:
        """Take the next frame for the background, or the empty room after so many seconds."""
        self._countdown = countdown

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
                if not resizes:
                    observer.notice(
                        f"the picture changed size at {frame.time:.1f} s; "
                        "it is scaled to the first size, and the background is learnt anew"
                    )
                resizes = camera.resizes
                self.relearn()
            if not warned and camera.dropped > max(_MANY_DROPS, _LARGE_SHARE * frame.index):
                warned = True
                observer.notice("falling behind, so frames are dropped; a smaller --scale helps")
            self._adjust(frame.time, observer)
            times.append(frame.time)
            self.rate = (len(times) - 1) / (times[-1] - times[0] or 1)
            whole = self.room.separate(frame, observer)
            whole = replace(whole, mask=drop_small(whole.mask, self._options.min_area))
            self.latest = within(self._writer.watched, whole)
            yield whole

    def _adjust(self, time: float, observer: Observer) -> None:
        """Carry out what the controls asked for, between frames."""
        if (countdown := self._countdown) is not None:
            self._countdown = None
            self.room.relearn(time, countdown, observer)
            self._adjustments.append({"time": round(time + countdown, 3), "relearn": True})
        if (sensitivity := self.sensitivity) != self._separator.sensitivity:
            self._separator.sensitivity = sensitivity
            self._adjustments.append({"time": round(time, 3), "sensitivity": round(sensitivity, 4)})
