"""Previews, panels and mattes."""

import cv2
import numpy as np
import pytest

from bgsub.imaging.yuv import to_yuv
from bgsub.io.sources import open_source
from bgsub.render import matte, panels
from bgsub.render.display import Display

RAMP = np.tile(np.linspace(0, 1, 64), (48, 1))


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [
        ("uint16", 0, 65535),
        ("uint16", 100, 4095),
        ("uint16", 29_000, 29_400),
        ("int16", -2000, 500),
        ("float32", 0, 1),
        ("float32", -3e-6, 1e-6),
        ("float64", 280, 310),
    ],
)
def test_footage_in_any_units_fills_the_display_though_it_starts_dark(dtype, low, high):
    brightness = np.repeat([0.02, 1], 50)[:, None, None]
    frames = (low + (high - low) * RAMP * brightness).astype(dtype)
    display = Display.fit(open_source(frames))
    first, last = display.levels(frames[0]), display.levels(frames[-1])
    assert first.max() < 20
    assert last[0] == pytest.approx(255 * RAMP[0], abs=8)


def test_a_hot_pixel_does_not_darken_the_preview():
    frames = np.tile((RAMP * 4000).astype(np.uint16), (3, 1, 2))
    frames[:, 5, 5] = 65535
    assert Display.fit(open_source(frames)).white == pytest.approx(4000, abs=50)


@pytest.mark.parametrize("level", [0, 700, -5])
def test_flat_footage_has_a_range(level):
    display = Display.fit(open_source(np.full((3, 4, 4), level, np.float32)))
    assert display.black <= level <= display.white
    assert display.black < display.white


@pytest.mark.parametrize(
    ("shape", "expected"),
    [
        ((240, 320), (240, 960)),
        ((1080, 1920), (720, 3840)),
        ((48, 48), (128, 384)),
        ((121, 161), (122, 486)),
    ],
)
def test_panels_keep_their_order_and_fit_players(shape, expected):
    colours = {"Red": (200, 0, 0), "Green": (0, 200, 0), "Blue": (0, 0, 200)}
    pictures = {name: to_yuv(np.full((*shape, 3), rgb, np.uint8)) for name, rgb in colours.items()}
    whole = panels.compose(pictures).array().astype(int)
    assert whole.shape[:2] == expected
    for panel, rgb in zip(np.hsplit(whole, 3), colours.values(), strict=True):
        assert panel[-1, -1] == pytest.approx(rgb, abs=3)
        assert panel[: len(panel) // 5, :100].min(axis=2).max() > 150  # The label's white.


def test_a_matte_recovers_a_planted_soft_edge_without_a_fringe():
    y, x = np.mgrid[:80, :80]
    alpha = np.clip((20 - np.hypot(x - 40, y - 40)) / 3 + 0.5, 0, 1)[..., None]
    colour = np.array([50_000, 10_000, 10_000])
    behind = cv2.resize(np.random.default_rng(0).uniform(2e4, 4e4, (8, 8, 3)), (80, 80))
    frame = alpha * colour + (1 - alpha) * behind
    mask = (alpha[..., 0] > 0.5) * np.uint8(255)

    found, opacity = matte.solve(np.float32(frame / 257), np.float32(behind / 257), mask, 2)

    assert np.abs(opacity[..., None] / 255 - alpha).max() < 0.1
    edge = (alpha[..., 0] > 0.2) & (alpha[..., 0] < 0.8)
    assert np.abs(257 * found[edge] - colour).max() < 2500
