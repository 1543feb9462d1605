"""A shopping street: cars, walkers of whom one lingers, hard sunlight and a passing cloud."""

from collections.abc import Iterator

import cv2
import numpy as np

from synthetic.paint import FPS, FRAMES, HEIGHT, WIDTH, Image, Shot, X, Y, blur, grain, vignette
from synthetic.solids import Stage, car, foliage, person, project

SHADE = np.float32([0.48, 0.44, 0.33])  # What each colour loses out of the sun.
FRONT = 7.6  # The line of the shop fronts.

# x at the start, lane, speed, colour, whether it is a van.
CARS = [
    (8, 1.75, -6.5, (246, 190, 44), False),
    (33, 1.75, -6.5, (236, 238, 240), True),
    (52, 1.75, -6.5, (112, 120, 130), False),
    (-16, -1.75, 6, (40, 112, 196), True),
    (-29, -1.75, 6, (214, 48, 44), False),
    (-50, -1.75, 6, (40, 140, 120), False),
]
# y, the times at which they are at each x, those x, coat, trousers.
WALKERS = [
    (5.9, (0, 2, 6, 8), (-2.2, 0.4, 0.4, 3), (226, 84, 40), (44, 52, 76)),
    (5.1, (0, 8), (16, 5.5), (60, 96, 180), (60, 56, 54)),
    (-4.6, (0, 8), (-10.5, 0), (240, 236, 226), (52, 76, 120)),
    (-5.5, (0, 8), (4, -7), (150, 52, 130), (40, 40, 46)),
]


def street(rng: np.random.Generator) -> Iterator[Shot]:
    ground, fixed, near = _ground(rng), Stage(), Stage()
    _shops(fixed, rng)
    _furniture(fixed, near, rng)
    behind, before = fixed.things.cutout(), near.things.cutout()
    sunlit = blur((1 - fixed.shadows.cutout().alpha) * (1 - near.shadows.cutout().alpha), 0.8)
    lens = vignette(0.16) * (1 + grain(rng, {1.3: 0.014, 9: 0.008}))[..., None]
    cloud_edge = X + 0.6 * Y + grain(rng, {110: 30})

    def lit(sun: Image, moving_shadow: Image | float) -> Image:
        dimmed = 1 - (1 - sun[..., None]) * SHADE
        floor = ground * (1 - (1 - sun * sunlit * (1 - moving_shadow))[..., None] * SHADE)
        return behind.over(floor / dimmed)

    for time in np.arange(FRAMES, dtype=np.float32) / FPS:
        stage = _traffic(time)
        movers, shadow = stage.things.cutout(), blur(stage.shadows.cutout().alpha, 0.9)
        sun = 1 - 0.7 * np.exp(-(((cloud_edge + 380 - 175 * time) / 210) ** 2))
        light = lens * (1 - (1 - sun[..., None]) * SHADE)
        yield Shot(
            image=light * before.over(movers.over(lit(sun, shadow))),
            background=light * before.over(lit(sun, 0)),
            cover=movers.alpha * (1 - before.alpha),
            shadow=shadow * sunlit * (1 - behind.alpha) * (1 - before.alpha),
        )


def _traffic(time: float) -> Stage:
    stage = Stage()

    def walk(y: float, times: tuple, places: tuple, coat: tuple, trousers: tuple) -> None:
        x, soon = np.interp([time, time + 0.2], times, places)
        stride = min(1, abs(soon - x) / 0.2) if time < times[-1] - 0.2 else 1
        person(stage, x, y, 0.08 + 0.3 * stride * np.sin(4.6 * x), coat, trousers)

    for walker in WALKERS[:2]:
        walk(*walker)
    for start, lane, speed, colour, van in CARS:
        if -18 < (x := start + speed * time) < 26:
            car(stage, x, lane, np.sign(speed), colour, van)
    for walker in WALKERS[2:]:
        walk(*walker)
    return stage


def _ground(rng: np.random.Generator) -> Image:
    """Paint the ground as a map, and then look at it through the camera."""
    y, x = np.mgrid[-12 : 12 : 1 / 40, -20 : 30 : 1 / 40].astype(np.float32)
    wear = grain(rng, {2: 0.035, 7: 0.02, 40: 0.018, 150: 0.025}, x.shape)
    plan = np.full((*x.shape, 3), (112, 113, 119), np.float32)
    plan *= (1 - 0.045 * np.cos(y * 2 * np.pi / 1.75))[..., None]  # Tyres polish their tracks.
    plan[(abs(x + 4) < 1.3) & (abs(y - 2.3) < 0.6)] *= 0.87
    plan[np.hypot(x + 3, y + 2.2) < 0.42] *= 0.7
    dashes = (abs(y) < 0.07) & (x % 3.5 < 1.8) & (abs(x - 5.5) > 3)
    zebra = (abs(x - 5.5) < 1.5) & (abs(y) < 3.1) & ((y + 0.25) % 0.95 < 0.5)
    plan[dashes | zebra] = (226, 225, 218)
    plan[(abs(abs(y) - 3.25) < 0.05) & (abs(x - 5.5) > 2)] = (216, 186, 92)

    row = (y // 0.6).astype(int)
    along = x + row % 2 * 0.45
    slabs = rng.normal(1, 0.035, (64, 64))[row, (along // 0.9).astype(int)]
    slabs[(y % 0.6 < 0.04) | (along % 0.9 < 0.04)] = 0.8
    plan[abs(y) > 3.5] = slabs[abs(y) > 3.5, None] * (204, 192, 174)
    plan[abs(abs(y) - 3.62) < 0.12] = (214, 212, 206)
    plan[abs(y - 3.47) < 0.08] = (84, 84, 90)
    plan[y < -6.3] = (1 + 2.5 * wear[y < -6.3, None]) * (108, 146, 64)
    plan *= (1 + wear - 0.3 * np.exp(-abs(y - FRONT) / 0.3))[..., None]

    corners = np.array([(-20, -12, 0), (30, -12, 0), (30, 12, 0), (-20, 12, 0)])
    on_plan = np.float32((corners[:, :2] - (-20, -12)) * 40)
    view = cv2.getPerspectiveTransform(on_plan, np.float32(project(corners) * 2))
    large = cv2.warpPerspective(plan, view, (2 * WIDTH, 2 * HEIGHT), borderMode=cv2.BORDER_REFLECT)
    return cv2.resize(large, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)


def _shops(stage: Stage, rng: np.random.Generator) -> None:
    def panel(x: float, z: float, width: float, height: float, colour: object) -> None:
        right, top = x + width, z + height
        stage.decal(
            [(x, FRONT, z), (right, FRONT, z), (right, FRONT, top), (x, FRONT, top)], colour
        )

    def window(x: float, z: float, width: float, height: float, frame: tuple) -> None:
        panel(x - 0.1, z - 0.1, width + 0.2, height + 0.2, frame)
        for low in np.linspace(0, 0.9, 10):  # The sky shows more toward the top.
            panel(x, z + low * height, width, height / 10, np.add((40, 50, 62), low * 70))
        panel(x + width / 2 - 0.03, z, 0.06, height, frame)

    walls = [(176, 98, 74), (232, 214, 176), (140, 168, 176), (200, 130, 92), (226, 200, 190)]
    trims = [(40, 104, 84), (188, 56, 52), (44, 66, 112), (226, 168, 56), (70, 70, 78)]
    for number, left in reversed(list(enumerate(range(-15, 33, 6)))):
        wall, trim = np.array(walls[number % 5]), trims[number % 5]
        panel(left, 0, 6, 9, wall * 0.88)
        for course, z in enumerate(np.arange(0, 9, 0.2)):
            for x in np.arange(left + course % 2 * 0.25, left + 5.6, 0.5):
                panel(x, z, 0.45, 0.15, wall * rng.normal(1, 0.045))
        panel(left, 0, 6, 0.35, (132, 126, 120))
        panel(left, 0, 0.1, 9, wall * 0.6)
        panel(left, 3.3, 6, 0.16, (236, 230, 218))
        window(left + 0.6, 0.7, 3.3, 1.8, trim)
        for x in left + 0.85, left + 1.5, left + 2.5, left + 3.2:
            panel(x, 0.72, 0.42, rng.uniform(0.3, 0.7), rng.uniform(90, 220, 3))
        panel(left + 4.4, 0, 1.1, 2.4, trim)
        window(left + 4.65, 1.1, 0.6, 1.05, trim)
        for x in left + 0.7, left + 2.5, left + 4.3:
            window(x, 4.1, 1, 1.5, (240, 236, 228))
            window(x, 6.7, 1, 1.5, (240, 236, 228))
        for stripe, x in enumerate(np.arange(left + 0.4, left + 4, 0.38)):
            colour, out = (np.array((244, 240, 230)), np.array(trim))[stripe % 2], FRONT - 0.9
            edge = [(x + 0.38, out, 2.55), (x, out, 2.55)]
            stage.decal([(x, FRONT, 3.1), (x + 0.38, FRONT, 3.1), *edge], colour)
            stage.decal([(x, out, 2.35), (x + 0.38, out, 2.35), *edge], colour * 0.8)


def _furniture(far: Stage, near: Stage, rng: np.random.Generator) -> None:
    """What stands behind everything that moves, and what stands in front of it."""
    for x in 14.9, 8.9, 2.9, -3.1:
        far.box((x - 0.35, 6.8, 0), (x + 0.35, 7.4, 0.5), (168, 104, 76))
        foliage(far, rng, np.array((x, 7.1, 0.95)), 0.5, (92, 142, 62))
    far.rod([(-6.2, 4.4, 0), (-6.2, 4.4, 2.6)], 0.26, (104, 78, 58))
    foliage(far, rng, np.array((-6.2, 4.4, 3.7)), 1.75, (112, 160, 62))
    for x in 2.2, -7.5:
        near.rod([(x, -3.9, 0), (x, -3.9, 0.7)], 0.18, (52, 60, 62))
        near.rod([(x, -3.9, 0), (x, -3.9, 3.5)], 0.1, (52, 60, 62))
        near.rod([(x, -3.9, 3.55), (x, -3.9, 3.62)], 0.36, (250, 244, 220))
    for x in np.arange(3.5, -5, -1.1):
        foliage(near, rng, np.array((x, -7.1, 0.4)), 0.62, (84, 134, 58))
    near.rod([(5.2, -7.4, 0), (5.2, -7.4, 2.2)], 0.26, (104, 78, 58))
    foliage(near, rng, np.array((5.2, -7.4, 3.2)), 1.8, (136, 168, 58))
