"""A place in footage, as people type it."""

import math
import re
from dataclasses import dataclass
from numbers import Integral, Real

from bgsub.errors import InputError

_FRAME = re.compile(r"\d{1,18}")
_SECONDS = re.compile(r"(\d+(?:\.\d*)?|\.\d+) ?s?", re.IGNORECASE)
_CLOCK = re.compile(r"(?:(\d+):(?=[0-5]?\d:))?(\d+):([0-5]?\d(?:\.\d*)?)")

# Absorbs rounding in timestamps, and is far shorter than any camera's frame interval.
_TIME_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Position:
    """A frame number from 0 (an int), or seconds from the first frame (a float)."""

    value: int | float
    in_seconds: bool = False

    @classmethod
    def parse(cls, typed: "Position | str | float") -> "Position":
        """Read a frame (90, `"90"`) or a time (12.5, `"12.5s"`, `"01:30"`, `"01:02:03.5"`)."""
        if isinstance(typed, Position):
            return typed
        value = _number_in(typed.strip()) if isinstance(typed, str) else typed
        if (
            isinstance(value, int | float | Real)
            and not isinstance(value, bool)
            and 0 <= value < 1e18
        ):
            return cls(int(value)) if isinstance(value, Integral) else cls(float(value), True)
        raise InputError(
            f"{typed!r} is not a place in a video; "
            "give a frame number (90), seconds (12.5s) or a time (01:30, 01:02:03.5)"
        )

    def reached(self, index: int, time: float) -> bool:
        """Whether the frame with this index and time is here or later."""
        return time >= self.value - _TIME_TOLERANCE if self.in_seconds else index >= self.value

    def frame_at(self, fps: float) -> int:
        """The first frame that is here or later, at a steady rate."""
        return math.ceil((self.value - _TIME_TOLERANCE) * fps if self.in_seconds else self.value)

    def __str__(self) -> str:
        """A form that `parse` reads back."""
        if self.in_seconds:
            return f"{self.value:.9f}".rstrip("0").rstrip(".") + "s"
        return str(self.value)


def _number_in(text: str) -> float | None:
    if _FRAME.fullmatch(text):
        return int(text)
    if not text.isdecimal() and (seconds := _SECONDS.fullmatch(text)):
        return float(seconds[1])
    if clock := _CLOCK.fullmatch(text):
        return float(clock[1] or 0) * 3600 + float(clock[2]) * 60 + float(clock[3])
    return None
