"""A camera that is plugged in, through OpenCV, which knows each system's way to one."""

import os
import sys
import time
from functools import partial
from pathlib import Path

import cv2

from bgsub.frames import Picture, Pixels
from bgsub.io.camera.link import LazyFrame, LazyFrames, Link, Lost
from bgsub.io.sources import natural_key

DEVICES = Path("/dev")
USUAL_FPS = 30.0
# Seconds that are skipped after opening, while the exposure settles: they would be learnt as the
# background.
SETTLING = 0.5


class Device(Link):
    """An index, or the path of a Video4Linux device. Make it on the main thread.

    macOS asks for the user's permission only there.
    """

    def __init__(self, target: str) -> None:
        self._index = int(target) if target.isdecimal() else None
        self._node: Path | None = Path(target)
        if self._index is not None:
            self._node = DEVICES / f"video{self._index}" if sys.platform == "linux" else None
        self._opened: cv2.VideoCapture | None = self._open()

    def frames(self) -> LazyFrames:
        capture, self._opened = self._opened or self._open(), None
        try:
            declared = capture.get(cv2.CAP_PROP_FPS)
            self.fps = declared if 1 <= declared < 1000 else USUAL_FPS
            ok, image = capture.read()
            if not ok:
                raise self._why_unusable()
            settled = time.monotonic() + SETTLING
            while ok:
                if time.monotonic() >= settled:
                    yield LazyFrame(None, partial(_as_picture, image))
                ok, image = capture.read()
        finally:
            capture.release()
        raise Lost("was unplugged, or has stopped sending frames", "check its cable")

    def _open(self) -> cv2.VideoCapture:
        if self._node:
            capture = cv2.VideoCapture(str(self._node), cv2.CAP_V4L2)
        else:
            capture = cv2.VideoCapture(self._index or 0)
        if not capture.isOpened():
            raise self._why_unusable()
        return capture

    def _why_unusable(self) -> Lost:
        """OpenCV gives no reason. Only on Linux does the device's file tell more."""
        if self._node is None:
            return Lost(
                "no such camera, or it is busy",
                "plug it in, close other programs that use it, "
                "and let this terminal use the camera in the system's privacy settings",
            )
        if not self._node.exists():
            if others := sorted(map(str, DEVICES.glob("video[0-9]*")), key=natural_key):
                return Lost("no such camera", f"try one of {', '.join(others)}")
            return Lost("no camera is connected", "plug one in, or give a stream's URL or a video")
        if not os.access(self._node, os.R_OK | os.W_OK):
            return Lost("permission denied", "add yourself to the group video, and log in again")
        return Lost(
            "is busy, or gives no video", "close other programs that use it, or try another index"
        )


def _as_picture(image: Pixels) -> Picture:
    return Picture((image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB),))
