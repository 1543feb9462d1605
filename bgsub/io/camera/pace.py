"""When each frame of a connection was taken, and when to pass it on."""

# Frames that come in a burst, as each HLS segment does, are passed on this many times as fast as
# they were taken. Faster gets back to the present sooner, and drops more on a slow machine.
CATCHING_UP = 1.25
_JITTER = 0.1  # Seconds of lateness that are made up for at once.


class Pace:
    """Footage plays at its own speed, and a `live` source as soon as a burst allows.

    If a live source's timestamps jump by more than `longest_gap`, its clock has been reset.
    """

    def __init__(self, longest_gap: float) -> None:
        self._longest_gap = longest_gap
        self._stamp: float | None = None
        self._time = self._due = 0.0

    def place(
        self, stamp: float | None, arrival: float, now: float, *, live: bool
    ) -> tuple[float, float]:
        """A frame's time in the recording, and the clock's time at which it is due.

        `arrival` is the time to give it if its stamp can't tell, and `now` is the clock's time.
        """
        before, self._stamp = self._stamp, stamp
        if stamp is None or before is None or (live and stamp - before > self._longest_gap):
            self._time, self._due = arrival, now
        else:
            gap = stamp - before
            self._time += gap
            self._due = (
                max(self._due + gap / CATCHING_UP, now - _JITTER) if live else self._due + gap
            )
        return self._time, self._due
