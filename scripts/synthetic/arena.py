"""A lab arena from above, in gray: three mice that run and rest, under a flickering lamp.

No frame is empty, and one mouse is at rest for most of the clip.
"""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy.interpolate import CubicSpline, PchipInterpolator

from synthetic.paint import (
    FPS,
    FRAMES,
    Canvas,
    Image,
    Shot,
    X,
    Y,
    blur,
    ellipse,
    grain,
    moved,
    relief,
    rotate,
    vignette,
)

# The shade of its coat, its route, and the share of that route covered at each of some times.
MICE = [
    (
        48,
        [(70, 200), (170, 218), (290, 205), (385, 205), (410, 140), (330, 125), (235, 150)],
        {0: 0.1, 2.4: 0.5, 3.6: 0.5, 5.8: 0.85, 6.5: 0.85, 8: 1},
    ),
    (
        84,
        [(60, 110), (85, 66), (140, 54), (215, 66), (270, 55)],
        {0: 0.36, 5.2: 0.36, 8: 1},
    ),
    (
        232,
        [(420, 56), (330, 52), (265, 100), (205, 120), (165, 180), (85, 190), (66, 140)],
        {0: 0.12, 1.8: 0.42, 4: 0.42, 8: 1},
    ),
]


def arena(rng: np.random.Generator) -> Iterator[Shot]:
    floor = _floor(rng)
    fur = 1 + grain(rng, {1.5: 0.04})[..., None]
    for time in np.arange(FRAMES, dtype=np.float32) / FPS:
        canvas = Canvas()
        for shade, route, schedule in MICE:
            _mouse(canvas, shade, *_spine(route, schedule, time), time)
        mice = canvas.cutout()
        shadow = blur(moved(mice.alpha, 3, 4), 2.6)
        bodies = mice.colour * (relief(blur(mice.alpha, 3.5) * 9) * fur - 1)
        flicker = 0.035 * np.sin(time * 19) + 0.02 * np.sin(time * 7.3) + rng.normal(0, 0.008)
        light = vignette(0.4) * (1 + np.float32(flicker) * (1.5 - X / X.max()))[..., None]
        image = mice.over(floor * (1 - 0.4 * shadow[..., None])) + bodies
        yield Shot(image * light, floor * light, mice.alpha, shadow)


def _spine(route: list, schedule: dict, time: float) -> tuple[NDArray, float]:
    """Points 2 pixels apart from the nose back along the route, and the distance covered."""
    lengths = np.r_[0, np.cumsum(np.hypot(*np.diff(route, axis=0).T))]
    covered = lengths[-1] * PchipInterpolator(list(schedule), list(schedule.values()))(time)
    return CubicSpline(lengths, route, bc_type="natural")(covered - 2 * np.arange(42)), covered


def _mouse(canvas: Canvas, shade: float, spine: NDArray, covered: float, time: float) -> None:
    along = np.arange(len(spine))
    forward = spine[:-1] - spine[1:]
    heading = np.arctan2(forward[:, 1], forward[:, 0])
    sniffing = np.clip(1 - along / 9, 0, 1) ** 2 * 2.2 * np.sin(3.1 * time + shade)
    lashing = np.clip(along / 20 - 1, 0, 1) * 4 * np.sin(along / 5 - covered / 14)
    spine = spine + np.outer(sniffing + lashing, rotate((0, 1), heading[10]))
    skin = 0.5 * shade + 70
    canvas.stroke(spine[20:32], 2.6, skin)
    canvas.stroke(spine[31:], 1.7, skin)
    for joint, reach, phase in (9, 8, 0), (18, 10.5, np.pi):
        for side in -1, 1:
            step = (3 * side * np.sin(covered / 4 + phase), side * reach)
            canvas.disc(spine[joint] + rotate(step, heading[joint]), 1.9, skin)
    radii = np.interp(along[:20], [0, 3, 6, 8, 12, 16, 19], [1.4, 4.2, 6.2, 6.4, 9, 10.4, 8])
    for centre, radius in zip(spine, radii, strict=False):
        canvas.disc(centre, radius, shade)
    for side in -1, 1:
        ear = spine[6] + rotate((0, 6.4 * side), heading[6])
        canvas.disc(ear, 3.5, shade * 0.85)
        canvas.disc(ear, 2.2, skin)
        canvas.disc(spine[3] + rotate((0, 2.7 * side), heading[3]), 0.9, 12)


def _floor(rng: np.random.Generator) -> Image:
    """Wood shavings in a tray, with a dish of pellets and a block to explore."""
    shavings = Canvas()
    for centre in rng.uniform(0, (480, 270), (14000, 2)):
        chip = ellipse(centre, rng.uniform((1.5, 0.7), (4.5, 1.5)), rng.uniform(0, np.pi))
        shavings.polygon(chip, rng.normal(178, 11))
    image = shavings.cutout().over(np.float32(150)) * (1 + grain(rng, {45: 0.025}))[..., None]

    things = Canvas()
    for radius, shade in (24, 205), (20, 128), (17, 150):
        things.disc((362, 88), radius, shade)
    for offset in rng.uniform(-10, 10, (16, 2)):
        pellet = ellipse(np.add(offset, (362, 88)), (4.5, 2.4), rng.uniform(0, np.pi))
        things.polygon(pellet, rng.normal(88, 16))
    square = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)])
    for half, shade in (19, 96), (15, 124):
        things.polygon(rotate(square * half, 0.4) + np.array((128, 128)), shade)
    for stud in rotate(square * 7.5, 0.4) + np.array((128, 128)):
        things.disc(stud, 4, 156)
    props = things.cutout()
    image = props.over(image * (1 - 0.45 * blur(moved(props.alpha, 4, 5), 3))[..., None])
    image *= relief(blur(props.alpha, 1.5) * 3)

    corner = np.maximum([abs(X - 240) - 190, abs(Y - 135) - 88], 0)
    outside = np.hypot(*corner) - 26  # Distance beyond the foot of the wall.
    wall = np.interp(outside, [0, 11, 12, 16, 17, 22], [112, 150, 222, 210, 34, 62])
    wall = np.float32(wall)[..., None] * relief(np.clip(outside, 0, 12) * 0.6)
    image *= (1 - 0.4 * np.exp(np.minimum(outside, 0) / 7))[..., None]
    inside = np.clip(0.5 - outside, 0, 1)[..., None]
    return inside * image + (1 - inside) * wall * (1 + grain(rng, {1.5: 0.02}))[..., None]
