"""A garden pond from above: koi and ducks, over rippling water, from a camera that shakes."""

from collections.abc import Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

from synthetic.paint import (
    FPS,
    FRAMES,
    HEIGHT,
    WIDTH,
    Canvas,
    Cutout,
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

# Each swims round an ellipse: its radii, radians a second, starting angle; then skin and patches.
KOI = [
    ((128, 58), 0.36, 0.3, (244, 238, 226), (232, 72, 30)),
    ((92, 44), -0.45, 2.4, (248, 140, 32), (250, 186, 70)),
    ((150, 70), 0.3, 3.3, (226, 96, 40), (40, 44, 46)),
]
CENTRE = np.array((240, 138))


def pond(rng: np.random.Generator) -> Iterator[Shot]:
    bed, bank = _bed(rng), _bank(rng)
    open_water = 1 - bank.alpha
    bed *= (1 - 0.55 * blur(moved(bank.alpha, 5, 7), 3.5))[..., None]
    angles, lengths = rng.uniform(0, 2 * np.pi, 12), rng.uniform(20, 60, 12)
    waves = np.float32(
        [
            (X * np.cos(a) + Y * np.sin(a)) * 2 * np.pi / n
            for a, n in zip(angles, lengths, strict=True)
        ]
    )
    waves += [grain(rng, {70: 1.2}) for _ in waves]
    rates = np.float32(22 / np.sqrt(lengths))[:, None, None]
    shake = cv2.GaussianBlur(rng.normal(0, 1.5, (FRAMES, 2)), (1, 0), 0, sigmaY=1.5)

    for time, offset in zip(np.arange(FRAMES) / FPS, shake.tolist(), strict=True):
        surface = np.sin(waves - rates * float(time)).sum(axis=0) / np.float32(np.sqrt(6))
        down, right = np.gradient(surface)
        caustics = np.exp(-((surface / 0.3) ** 2))[..., None]
        sky = np.clip(right + down - 0.15, 0, 1)[..., None] * np.float32((70, 80, 92))
        water = cv2.remap(
            bed, X + 5 * right, Y + 5 * down, cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT
        )
        water = water * (0.96 + 0.2 * caustics) + sky

        below, above = _animals(time)
        fish, birds = below.cutout(), above.cutout()
        shadow = blur(moved(np.maximum(fish.alpha, birds.alpha), 7, 10), 2.8)
        scene = birds.over(fish.over(water * (1 - 0.42 * shadow[..., None])))
        cover = np.maximum(fish.alpha, birds.alpha)
        scene *= 1 + cover[..., None] * (relief(blur(cover, 2.5) * 4) - 1)
        lens = vignette(0.25)
        yield Shot(
            image=lens * moved(bank.over(scene), *offset),
            background=lens * moved(bank.over(water), *offset),
            cover=moved(cover * open_water, *offset),
            shadow=moved(shadow * open_water, *offset),
        )


def _animals(time: float) -> tuple[Canvas, Canvas]:
    """The fish under the surface, and a duck with her young on it."""
    below, above = Canvas(), Canvas()
    back = np.arange(30)
    for radii, rate, start, skin, patches in KOI:
        angle = start + rate * time
        turns = angle - np.sign(rate) * back * 1.9 / np.hypot(*(radii * rotate((0, 1), angle)))
        spine = CENTRE + radii * np.column_stack([np.cos(turns), np.sin(turns)])
        sway = (back / 30) ** 2 * 4.5 * np.sin(back / 5 - 6 * time + start)
        _koi(below, spine + np.outer(sway, rotate((1, 0), angle)), skin, patches)
    for behind, size in (0, 1), (46, 0.48), (73, 0.45), (101, 0.47):
        x = 150 + 31 * time - behind
        place = (x, 128 + 26 * np.sin(x / 75 + 1) + behind / 30 * np.sin(2 * time + behind))
        _duck(above, np.array(place), np.arctan(0.35 * np.cos(x / 75 + 1)), size)
    return below, above


def _koi(canvas: Canvas, spine: NDArray, skin: tuple, patches: tuple) -> None:
    forward = spine[:-1] - spine[1:]
    heading = np.arctan2(forward[:, 1], forward[:, 0])
    fins = 0.6 * np.array(skin) + (50, 70, 66)
    for side in -1, 1:
        for joint, reach, radii, splay in (5, 8.5, (6, 2.8), 0.9), (28, 2.6, (7, 2.4), 0.45):
            centre = spine[joint] + rotate((-2, side * reach), heading[joint])
            canvas.polygon(ellipse(centre, radii, heading[joint] - side * splay), fins)
    radii = np.interp(range(27), [0, 2, 7, 13, 26], [3.6, 5.4, 6.8, 6, 1.6])
    for centre, radius in zip(spine, radii, strict=False):
        canvas.disc(centre, radius, skin)
    for joint, side in (1, 0), (7, 1), (9, -1), (10, 0.5), (16, -1), (18, 0.5), (22, 0):
        centre = spine[joint] + rotate((0, side * 0.3 * radii[joint]), heading[joint])
        canvas.disc(centre, 0.68 * radii[joint], patches)


def _duck(canvas: Canvas, place: NDArray, heading: float, size: float) -> None:
    body, wings = ((168, 132, 92), (112, 82, 56)) if size == 1 else ((238, 208, 96), (190, 152, 66))
    for centre, radii, turn, colour in [
        ((-17, 0), (9, 5), 0, (226, 214, 190)),
        ((0, 0), (20, 12), 0, body),
        ((-5, -5.5), (14, 4.8), -0.18, wings),
        ((-5, 5.5), (14, 4.8), 0.18, wings),
        ((-8, -6), (3.5, 1.6), -0.2, (70, 90, 180) if size == 1 else wings),
        ((-8, 6), (3.5, 1.6), 0.2, (70, 90, 180) if size == 1 else wings),
        ((26, 0), (5.5, 2.7), 0, (240, 160, 44)),
        ((17, 0), (7.4, 6), 0, np.multiply(body, 1.1)),
        ((16, 0), (5.5, 2.6), 0, wings),
    ]:
        outline = ellipse(centre, radii, turn) * size
        canvas.polygon(place + rotate(outline, heading), colour)


def _stones(canvas: Canvas, rng: np.random.Generator, centres: NDArray, size: float) -> None:
    for centre in centres:
        radii, angle = size * rng.uniform((0.8, 0.6), (1.4, 1)), rng.uniform(0, np.pi)
        colour = rng.uniform(115, 190) * (1 + rng.uniform(-0.02, 0.1) * np.array((1, 0.2, -1)))
        canvas.polygon(ellipse(centre + 0.12 * size, radii * 1.05, angle), colour * 0.35)
        for rise in np.linspace(0, 1, 7):
            ring = ellipse(centre - 0.22 * size * rise, radii * (1 - 0.62 * rise**1.6), angle)
            canvas.polygon(ring, colour * (0.68 + 0.42 * rise))


def _bed(rng: np.random.Generator) -> Image:
    """Pebbles, fading into green where the water is deep."""
    pebbles = Canvas()
    _stones(pebbles, rng, rng.uniform(0, (WIDTH, HEIGHT), (2200, 2)), 5.5)
    bed = blur(pebbles.cutout().over(np.float32(70)), 0.7) * np.float32((0.62, 0.9, 0.8))
    middle = np.exp(-(((X - 240) / 220) ** 2) - ((Y - 138) / 130) ** 2)
    depth = np.clip(0.25 + 0.55 * middle + grain(rng, {60: 0.05}), 0, 1)[..., None]
    return bed * (1 - depth) + depth * np.float32((20, 88, 98))


def _bank(rng: np.random.Generator) -> Cutout:
    """Everything above the water: grass, rocks and water lilies."""
    canvas = Canvas()
    pads = [(92, 62), (122, 48), (74, 92), (116, 78), (386, 204), (356, 222), (408, 176), (372, 52)]
    for pad in np.array(pads):
        rim = ellipse(pad, rng.uniform(13, 17), rng.uniform(0, 2 * np.pi))[1:-1]
        green = rng.uniform((76, 138, 52), (112, 166, 72))
        canvas.polygon([pad, *rim], green)
        canvas.stroke(rim, 0.8, green * 1.2)
        for tip in rim[1::3]:
            canvas.stroke([pad, tip], 0.5, green * 1.15)
    for flower in np.array([(102, 68), (380, 208)]):
        for reach, colour in (6.5, (232, 136, 176)), (3.8, (252, 206, 224)):
            for angle in np.arange(9) * 0.7 + reach:
                petal = ellipse(flower + rotate((reach, 0), angle), (4.4, 1.9), angle)
                canvas.polygon(petal, colour)
        canvas.disc(flower, 2.4, (250, 206, 60))

    turn = np.linspace(0, 2 * np.pi, 62)
    shore = np.column_stack([np.cos(turn), np.sin(turn)]) * (238, 142)
    shore *= (1 + 0.05 * np.sin(3 * turn + 1) - 0.05 * np.cos(4 * turn))[:, None]
    canvas.polygon(CENTRE + np.vstack([shore, 3 * shore[::-1]]), (50, 78, 36))
    for root in CENTRE + shore[rng.integers(0, 62, 9000)] * rng.uniform(1.04, 1.5, (9000, 1)):
        root += rng.normal(0, 5, 2)
        blade = [root, root + rng.normal((1, -3), 2.5)]
        canvas.stroke(blade, 0.8, rng.uniform(0.6, 1.3) * np.array((98, 140, 56)))
    _stones(canvas, rng, rng.permutation(CENTRE + shore + rng.normal(0, 3, shore.shape)), 14)
    bank = canvas.cutout()
    return Cutout(bank.colour * (1 + grain(rng, {1.4: 0.035, 6: 0.03}))[..., None], bank.alpha)
