"""Read a link on a thread of its own, and hand out its newest frames with their true times."""

import math
import threading
from collections import deque
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from time import monotonic

from bgsub.errors import InputError
from bgsub.frames import Frame, Picture, VideoInfo
from bgsub.imaging.pictures import resize
from bgsub.io.camera.address import Address
from bgsub.io.camera.device import Device
from bgsub.io.camera.link import Link, Lost, stalled
from bgsub.io.camera.network import Network
from bgsub.io.camera.pace import Pace
from bgsub.io.camera.playback import Playback
from bgsub.io.sources.reader import scaled_size

# Seconds by which a waiting frame may trail the newest. A higher value drops fewer frames in a
# short delay, but makes the picture lag more on a machine that can't keep up.
STALE = 0.4
MAX_WAITING = 64  # The most frames that may wait, whatever their times.
RETRY_PAUSES = (0.2, 0.5, 1.0, 2.0)  # Seconds before each new try; the last is repeated.
MOST_LISTED = 1000  # Only so many of the latest outages are kept, for a recording of weeks.
_POLL = 0.05
_LAST_WAIT = 1.0  # Seconds that the reader gets to disconnect.


@dataclass
class Outage:
    """A time without frames, in the recording's seconds. `end` is None if none came after it."""

    start: float
    end: float | None
    cause: str


def connect(address: Address, timeout: float) -> Link:
    """The link for an address."""
    try:
        if address.kind == "device":
            return Device(address.target)
        return Playback(address.target) if address.kind == "file" else Network(address, timeout)
    except Lost as lost:
        raise InputError(f"{address.name}: {lost}") from None


class Camera:
    """Gives up to `seconds` of a link as 8-bit YUV pictures of one size. Close it afterwards.

    Making one waits for the first frame, but time starts only with `frames`. `warn` hears of each
    outage, from any thread. `resizes` goes up whenever the source changes its size.
    """

    def __init__(
        self,
        link: Link,
        name: str,
        *,
        seconds: float = math.inf,
        scale: float = 1.0,
        timeout: float = 5.0,
        warn: Callable[[str], None],
    ) -> None:
        self._link, self._name, self._warn = link, name, warn
        self._seconds, self._timeout = seconds, timeout
        self.dropped = self.resizes = 0
        self.outages: deque[Outage] = deque(maxlen=MOST_LISTED)
        self.silence = 0.0  # The seconds of all the outages that have ended.
        self.duration: float | None = None
        self.damage: str | None = None

        self._changed = threading.Condition()
        self._waiting: deque[tuple[float, Callable[[], Picture]]] = deque()
        self._newest = -math.inf  # The recording's time of the last frame; negative before any.
        self._zero = self._heard = monotonic()  # The clock at the first and at the last frame.
        self._started, self._closed = threading.Event(), threading.Event()
        self._stopped = self._over = self._time_is_up = False
        self._error: Exception | None = None
        # A read that hangs can't be interrupted, and must not keep the program from ending.
        self._reader = threading.Thread(target=self._read, name="bgsub-camera", daemon=True)
        self._reader.start()
        try:
            self._shape = height, width = self._first_picture().shape
            across, down = link.stretch
            size = scaled_size(name, (width * across, height * down), scale)
        except BaseException:
            self.close()
            raise
        self.full_size = size
        self.info = VideoInfo(name, *size, link.fps, None)

    @property
    def outage(self) -> Outage | None:
        """The outage that is going on."""
        return self.outages[-1] if self.outages and self.outages[-1].end is None else None

    def frames(self) -> Generator[Frame, None, None]:
        """The frames that were not dropped, numbered from 0. Sets `duration` and `damage`."""
        self._heard, self._began = monotonic(), datetime.now(UTC)
        self._started.set()
        index, time = 0, 0.0
        while waiting := self._next():
            time, load = waiting
            yield Frame(index, time, self._conform(load()))
            index += 1
        self.close()
        end = self._seconds if self._time_is_up else time + 1 / self.info.fps
        self.duration = min(end, self._seconds)
        if isinstance(self._error, InputError):
            self.damage = str(self._error)
        elif self._error:
            raise self._error
        elif outage := self.outage:
            self.damage = f"{self._name}: {outage.cause}; no frame came after {outage.start:.1f} s"

    def time_of_day(self, index: int, time: float) -> datetime:
        """When the frame of this index and time came, by this machine's clock."""
        return (self._began + timedelta(seconds=time)).astimezone()

    def stop(self) -> None:
        """End `frames` after those that have come. A signal handler may call this."""
        self._stopped = True

    def close(self) -> None:
        """Disconnect, without waiting long for a read that hangs."""
        with self._changed:
            if self._closed.is_set():
                return
            self._closed.set()
        self._started.set()
        self._reader.join(_LAST_WAIT)

    def _first_picture(self) -> Picture:
        with self._changed:
            while not (self._waiting or self._over):
                self._changed.wait(_POLL)
            if self._waiting:
                return self._waiting[0][1]()
        raise self._error or InputError(f"{self._name}: gives no frames")

    def _next(self) -> tuple[float, Callable[[], Picture]] | None:
        with self._changed:
            while not self._waiting:
                if self._over or self._stopped:
                    return None
                now = monotonic()
                silence = now - self._heard if self._link.live else 0
                if silence > self._timeout:
                    self._begin_outage(stalled(self._timeout))
                if self.outage and now - self._zero > self._seconds:
                    return None
                self._changed.wait(_POLL)
            return self._waiting.popleft()

    def _conform(self, picture: Picture) -> Picture:
        self.resizes += picture.shape != self._shape
        self._shape = height, width = picture.shape
        shown = self._link.display.show(picture)
        luma, *chroma = shown.planes
        return resize(Picture((luma[:height, :width], *chroma), shown.yuv), *self.full_size)

    def _read(self) -> None:
        """The thread: one connection after another."""
        failures = 0
        try:
            while not self._closed.is_set():
                before = self._newest
                try:
                    return self._read_connection()
                except Lost as lost:
                    if not self._link.retry or self._newest < 0:
                        raise
                    self._started.wait()
                    self._begin_outage(lost)
                failures = 0 if self._newest > before else min(failures + 1, len(RETRY_PAUSES) - 1)
                self._closed.wait(RETRY_PAUSES[failures])
        except Lost as lost:
            self._error = InputError(f"{self._name}: {lost}")
        except Exception as error:
            self._error = error
        finally:
            with self._changed:
                self._over = True
                self._changed.notify()

    def _read_connection(self) -> None:
        pace = Pace(longest_gap=self._timeout)
        with closing(self._link.frames()) as frames:
            for stamp, load in frames:
                if self._closed.is_set() or (self._stopped and self._newest >= 0):
                    return
                if load is None:
                    with self._changed:
                        self.dropped += 1
                elif self._newest < 0 or not self._started.is_set():
                    self._begin(load, wait=stamp is not None)
                    pace.place(stamp, 0, monotonic(), live=self._link.live)
                else:
                    now = monotonic()
                    arrival = max(now - self._zero, self._newest + 1e-3)
                    time, due = pace.place(stamp, arrival, now, live=self._link.live)
                    if time >= self._seconds - 1e-6:
                        self._time_is_up = not self.outage
                        return
                    if not self._closed.wait(max(0, due - now)):
                        self._put(time, load)

    def _begin(self, load: Callable[[], Picture], *, wait: bool) -> None:
        """Keep a first frame until `frames` is called.

        With `wait`, reading pauses until then. Otherwise each new frame replaces the one kept.
        """
        with self._changed:
            if self._newest < 0 or not self._started.is_set():
                self._waiting.clear()
                self._put(0.0, load)
        if wait:
            self._started.wait()
        self._zero = monotonic()

    def _put(self, time: float, load: Callable[[], Picture]) -> None:
        with self._changed:
            if self._closed.is_set():
                return
            waiting = self._waiting
            waiting.append((time, load))
            # The frame at time zero stays, since the videos' times count from it.
            oldest = 1 if waiting[0][0] == 0 and len(waiting) > 1 else 0
            while time - waiting[oldest][0] > STALE or len(waiting) > MAX_WAITING:
                del waiting[oldest]
                self.dropped += 1
            if outage := self.outage:
                outage.end = round(time, 3)
                self.silence += time - outage.start
                self._warn(f"{self._name}: is back after {monotonic() - self._heard:.1f} s")
            self._newest, self._heard = time, monotonic()
            # Over weeks, a camera's clock drifts away from ours.
            self._began = datetime.now(UTC) - timedelta(seconds=time)
            self._changed.notify()

    def _begin_outage(self, lost: Lost) -> None:
        with self._changed:
            if not (self.outage or self._closed.is_set()):
                self.outages.append(Outage(round(self._newest, 3), None, lost.cause))
                action = "trying again" if self._link.retry else "waiting"
                self._warn(f"{self._name}: {lost.cause}; {action} until the recording is ended")
