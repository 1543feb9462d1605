"""Give a live background the room without the person who is always in it."""

import math
from dataclasses import replace
from pathlib import Path

import cv2

from bgsub.engine.observer import Observer
from bgsub.engine.online import OnlineSeparator, State
from bgsub.frames import Frame, Picture, Pixels, Separation
from bgsub.imaging.pictures import median_picture, resize
from bgsub.io.camera.camera import Camera
from bgsub.io.images import write_image
from bgsub.io.sources import open_source
from bgsub.jobs.options import Options
from bgsub.jobs.separate import empty_pictures
from bgsub.render.display import Display

HOLD = 60.0
# Seconds for which the room is watched after a countdown. More give a cleaner picture of it.
LEARNING = 2.0


def read_reference(path: Path, camera: Camera, scale: float) -> Pixels:
    """The empty room in 8-bit RGB, from footage at the camera's own size or at the scaled one."""
    footage = open_source(path, still_ok=True)
    options = Options(scale=1 if footage.full_size == camera.full_size else scale)
    image = median_picture(empty_pictures(path, options, camera.info)).array()
    image = Display.fit(footage).levels(image)
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


class Room:
    """Separates frames against a background that a reference or a countdown may show empty.

    While the room is known empty, whoever sits in it stays foreground, unless `hold` is given.
    `step_out` is the seconds left of a countdown. It is negative while the room is being learnt,
    and None otherwise. The room that is learnt is written to `saved`.
    """

    def __init__(
        self, separator: OnlineSeparator, hold: float | None, reference: Pixels | None, saved: Path
    ) -> None:
        self._separator, self._hold = separator, hold
        self._reference, self._saved = reference, saved
        self.step_out: float | None = None
        self._empty_at = -math.inf
        self._empty: State | None = None

    @property
    def is_known(self) -> bool:
        """Whether the background comes from a view of the empty room."""
        return self._empty is not None

    def relearn(self, time: float, countdown: float, observer: Observer) -> None:
        """Start again from the frame at `time`, or from the room `countdown` seconds later."""
        self._separator.restart()
        self._empty, self._empty_at, self.step_out = None, time + countdown, countdown or None
        if countdown:
            observer.notice(f"step out of view: the empty room is learnt in {countdown:g} s")

    def separate(self, frame: Frame, observer: Observer) -> Separation:
        """Split the next frame."""
        separator = self._separator
        if self._reference is not None and (yuv := frame.picture.yuv):
            planes = cv2.split(cv2.transform(self._reference, yuv.from_rgb))
            picture = resize(Picture(tuple(planes), yuv), *frame.picture.shape[::-1])
            separator.separate(replace(frame, picture=picture))
            self._reference, self._empty = None, separator.state
        if frame.time < self._empty_at:  # Stepping out makes no mask, and so no event.
            separator.restart()
        separator.hold = self._hold or (math.inf if self.is_known else HOLD)
        separation = separator.separate(frame)
        if self.step_out is not None:
            self.step_out = self._empty_at - frame.time
            if self.step_out <= -LEARNING:
                self.step_out, self._empty = None, separator.state
                write_image(self._saved, separation.background)
                observer.notice(f"come back; next time, give --reference {self._saved}")
        elif self.is_known and separator.state is not self._empty:
            self._empty = None
            observer.notice(
                f"at {frame.time:.1f} s the view no longer fits the empty room, and is learnt "
                "anew; show the room again with E in the window, or with --countdown"
            )
        return separation
