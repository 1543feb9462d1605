"""Bring HDR and wide-gamut video to the standard colours that screens and our outputs assume."""

from functools import cache

import numpy as np

from bgsub.frames import Floats, Pixels
from bgsub.io.sources.colour import HDR, HLG, PQ
from bgsub.jit import kernel

# ITU-R BT.2408 puts a white surface at 203 cd/m², and HLG is graded for a peak of 1000.
_WHITE, _HLG_PEAK = 203.0, 1000.0
# Light up to this share of white is kept as it is. Higher is brighter but flattens highlights.
_KNEE = 0.5
_DISPLAY_GAMMA = 2.4
# Linear light in the wide gamuts, by their codes in ITU-T H.273, as linear light in bt709.
_FROM_P3 = [[1.2249, -0.2249, 0], [-0.0421, 1.0421, 0], [-0.0196, -0.0786, 1.0983]]
_TO_BT709 = {
    9: [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]],
    11: _FROM_P3,
    12: _FROM_P3,
}
# The tables are small enough to stay in cache, and finer than the 12 bits that HDR video has.
_SHIFT = 3
_TOP = (1 << 16 - _SHIFT) - 1


def to_standard(image: Pixels, transfer: int, primaries: int) -> Pixels:
    """Tone-map (H, W, 3) uint16 R'G'B' to bt709 primaries and gamma, keeping the type."""
    result = np.empty(image.shape, np.uint16)
    matrix = np.array(_TO_BT709.get(primaries, np.eye(3)), np.float32)
    knee = np.float32(_KNEE if transfer in HDR else 1)
    _tone_map(np.ascontiguousarray(image), *_tables(transfer), matrix, knee, result)
    return result


@cache
def _tables(transfer: int) -> tuple[Floats, Floats, Pixels]:
    """Signal to light (BT.2100); √luminance to the display's gain; √light to signal."""
    x = np.linspace(0, 1, _TOP + 1)
    if transfer == PQ:
        root = x ** (1 / 78.84375)
        light = ((root - 0.8359375).clip(0) / (18.8515625 - 18.6875 * root)) ** (16384 / 2610)
        gain = np.full_like(x, 10000 / _WHITE)
    elif transfer == HLG:
        upper = (np.exp((x - 0.55991073) / 0.17883277) + 0.28466892) / 12
        light = np.where(x <= 0.5, x**2 / 3, upper)
        gain = (x**2) ** 0.2 * _HLG_PEAK / _WHITE
    else:
        light, gain = x**_DISPLAY_GAMMA, np.ones_like(x)
    signal = (65535 * (x**2) ** (1 / _DISPLAY_GAMMA)).round()
    return light.astype(np.float32), gain.astype(np.float32), signal.astype(np.uint16)


@kernel
def _step(value: np.float32) -> np.uint32:
    """Where a value from 0 to 1 is in a table over square roots, which is finest in the dark."""
    clipped = min(max(value, np.float32(0)), np.float32(1))
    return np.uint32(np.sqrt(clipped) * np.float32(_TOP) + np.float32(0.5))


@kernel
def _tone_map(
    image: Pixels,
    light: Floats,
    gain: Floats,
    signal: Pixels,
    matrix: Floats,
    knee: np.float32,
    result: Pixels,
) -> None:
    height, width, _ = image.shape
    room = np.float32(1) - knee
    # Look-ups and arithmetic are in separate loops over a row, so that the latter vectorises.
    red, green, blue, gains = np.empty((4, width), np.float32)
    steps = np.empty((3, width), np.uint32)
    for y in range(height):
        row, out = image[y], result[y]
        for x in range(width):
            r, g, b = (
                light[row[x, 0] >> _SHIFT],
                light[row[x, 1] >> _SHIFT],
                light[row[x, 2] >> _SHIFT],
            )
            red[x], green[x], blue[x] = r, g, b
            luminance = np.float32(0.2627) * r + np.float32(0.678) * g + np.float32(0.0593) * b
            gains[x] = gain[_step(luminance)]
        for x in range(width):
            r, g, b = red[x] * gains[x], green[x] * gains[x], blue[x] * gains[x]
            r, g, b = (
                matrix[0, 0] * r + matrix[0, 1] * g + matrix[0, 2] * b,
                matrix[1, 0] * r + matrix[1, 1] * g + matrix[1, 2] * b,
                matrix[2, 0] * r + matrix[2, 1] * g + matrix[2, 2] * b,
            )
            # Compressing by the brightest channel keeps the hue.
            peak = max(r, g, b)
            excess = peak - knee
            shrink = (
                (knee + room * excess / (room + excess)) / peak if excess > 0 else np.float32(1)
            )
            steps[0, x], steps[1, x] = _step(r * shrink), _step(g * shrink)
            steps[2, x] = _step(b * shrink)
        for x in range(width):
            for channel in range(3):
                out[x, channel] = signal[steps[channel, x]]
