"""Where values and ticks lie along a chart's axis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

_SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_MOST_STEPS = 5


@dataclass(frozen=True)
class Axis:
    """A range of values, and the label of each tick in it."""

    title: str
    low: float
    high: float
    ticks: dict[float, str]
    log: bool = False

    @classmethod
    def linear(
        cls,
        title: str,
        values: Sequence[float],
        label: Callable[[float], str] = "{:g}".format,
        *,
        tight: bool = False,
        finest: float = 0,
    ) -> Self:
        """Round ticks, at least `finest` apart. It ends on ticks, or if `tight` on the values."""
        low, high = min(values), max(values)
        high = high if high > low else low + 1
        rough = max((high - low) / _MOST_STEPS, finest)
        steps = (size * 10 ** math.floor(math.log10(rough)) for size in (1, 2, 5, 10))
        step = next(step for step in steps if step >= rough * (1 - 1e-9))
        ticks = [i * step for i in range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)]
        if not tight:
            low, high = ticks[0], ticks[-1]
        return cls(title, low, high, {tick: label(tick) for tick in ticks if low <= tick <= high})

    @classmethod
    def powers(cls, title: str, values: Sequence[float]) -> Self:
        """Whole decades around the values that are above zero."""
        exponents = [math.log10(value) for value in values if value > 0] or [0]
        first = math.floor(min(exponents))
        last = max(first + 1, math.ceil(max(exponents)))
        shown = range(last, first - 1, -math.ceil((last - first) / (_MOST_STEPS + 1)))
        ticks = {10.0**power: "10" + str(power).translate(_SUPERSCRIPTS) for power in shown}
        return cls(title, 10.0**first, 10.0**last, ticks, log=True)

    @classmethod
    def seconds(cls, low: float, high: float, label: Callable[[float], str]) -> Self:
        """A span of time, with ticks on round seconds, minutes, hours or days."""
        unit = next((unit for unit in (86400, 3600, 60) if high - low > 2 * unit), 1)
        units = cls.linear("", [low / unit, high / unit], tight=True, finest=1)
        ticks = {tick * unit: label(tick * unit) for tick in units.ticks}
        return cls("", units.low * unit, units.high * unit, ticks)

    @classmethod
    def counting(cls, title: str, most: int) -> Self:
        """From 1 up, with the most room for the first few."""
        marks = (size * 10**power for power in range(5) for size in (1, 2, 5))
        ticks = {float(mark): str(mark) for mark in marks if mark <= most}
        return cls(title, 1, max(2, most), ticks, log=True)

    def share(self, value: float) -> float:
        """How far along a value lies, from 0 to 1."""
        value = min(max(value, self.low), self.high)
        if self.log:
            return math.log(value / self.low) / math.log(self.high / self.low)
        return (value - self.low) / (self.high - self.low)
