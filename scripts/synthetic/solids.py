"""Cars, people and trees in perspective. Metres: x along the road, y across it, z up."""

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from synthetic.paint import HEIGHT, WIDTH, Canvas, ellipse, rotate

EYE, TARGET, FOCAL = np.array([-13.0, -23, 16]), np.array([0, 1.9, 0.6]), 610
SUN = np.array([0.58, -0.36, 0.73])

_ahead = (TARGET - EYE) / np.linalg.norm(TARGET - EYE)
_right = np.cross(_ahead, [0, 0, 1]) / np.hypot(*_ahead[:2])
_AXES = np.column_stack([_right, np.cross(_ahead, _right), _ahead])


def project(points: ArrayLike) -> NDArray[np.float64]:
    seen = (points - EYE) @ _AXES
    return FOCAL * seen[..., :2] / seen[..., 2:] + (WIDTH / 2, HEIGHT / 2)


def pixels_per_metre(points: ArrayLike) -> float:
    return float(np.mean(FOCAL / ((points - EYE) @ _ahead)))


def on_ground(points: ArrayLike) -> NDArray[np.float64]:
    """Where the shadows of points fall."""
    return points - np.asarray(points)[..., 2:] * SUN / SUN[2]


class Stage:
    """Things painted from back to front, and the shadows that they cast on the ground."""

    def __init__(self) -> None:
        self.things, self.shadows = Canvas(), Canvas()

    def decal(self, corners: ArrayLike, colour: ArrayLike) -> None:
        self.things.polygon(project(corners), colour)

    def rod(self, points: ArrayLike, width: float, colour: ArrayLike) -> None:
        width *= pixels_per_metre(points)
        self.things.stroke(project(points), width, np.multiply(colour, 0.72))
        self.things.stroke(project(points) + width * np.array([0.15, -0.1]), width * 0.62, colour)
        self.shadows.stroke(project(on_ground(points)), width * 0.8)

    def solid(self, bottom: ArrayLike, top: ArrayLike, colour: ArrayLike) -> None:
        """A convex body between two rings of points, each anticlockwise from above."""
        bottom, top = np.asarray(bottom, float), np.asarray(top, float)
        sides = np.stack([bottom, np.roll(bottom, -1, 0), np.roll(top, -1, 0), top], axis=1)
        for face in [*sides, top]:
            normal = np.cross(face[1] - face[0], face[2] - face[1])
            if normal @ (EYE - face[0]) > 0:
                light = 0.66 + 0.46 * max(0, normal @ SUN / np.linalg.norm(normal))
                self.decal(face, np.multiply(colour, light))
        outline = project(on_ground(np.vstack([bottom, top]))).astype(np.float32)
        self.shadows.polygon(cv2.convexHull(outline)[:, 0])

    def box(self, low: ArrayLike, high: ArrayLike, colour: ArrayLike) -> None:
        (x0, y0, z0), (x1, y1, z1) = low, high
        plan = [(x0, y0), (x1, y0), (x1, y1), (x0, y1)]
        self.solid([(*p, z0) for p in plan], [(*p, z1) for p in plan], colour)


def car(stage: Stage, x: float, y: float, heading: int, colour: ArrayLike, van: bool) -> None:
    """A car that drives toward +x (`heading` 1) or −x (−1)."""

    def ring(back: float, front: float, half: float, z: float) -> NDArray[np.float64]:
        left, right = sorted((x + back * heading, x + front * heading))
        corners = [(right - 0.3, y - half + 0.3), (right - 0.3, y + half - 0.3)]
        corners += [(left + 0.3, y + half - 0.3), (left + 0.3, y - half + 0.3)]
        arcs = [(c, (k - 1 + f) * np.pi / 2) for k, c in enumerate(corners) for f in (0, 0.5, 1)]
        return np.array([(*(rotate((0.3, 0), angle) + c), z) for c, angle in arcs])

    back, roof = (-2.0, 1.75) if van else (-1.65, 1.42)
    stage.solid(ring(-2.1, 2.1, 0.86, 0.18), ring(-2.15, 2.15, 0.88, 0.34), (44, 46, 52))
    stage.solid(ring(-2.15, 2.15, 0.88, 0.34), ring(-2.15, 2.15, 0.88, 0.74), colour)
    stage.solid(ring(-2.15, 2.15, 0.88, 0.74), ring(-2.05, 1.95, 0.8, 0.93), colour)
    top = back + (0.15 if van else 0.5)
    stage.solid(ring(back, 1.15, 0.78, 0.93), ring(top, 0.45, 0.66, roof), (58, 80, 104))
    stage.solid(ring(top, 0.45, 0.66, roof), ring(top + 0.1, 0.33, 0.58, roof + 0.06), colour)
    for foot, head in (back + 0.2, top + 0.2), (-0.4, -0.4), (0.92, 0.25):
        pillar = [(x + foot * heading, y - 0.78, 0.93), (x + head * heading, y - 0.66, roof)]
        stage.rod(pillar, 0.09, colour)
    for axle in x - 1.3, x + 1.3:
        for radius, shade in (0.36, 26), (0.2, 176), (0.07, 80):
            stage.decal(np.insert(ellipse((axle, 0.34), radius), 1, y - 0.9, axis=1), shade)
    for side in y - 0.58, y + 0.58:
        lamp = np.insert(ellipse((side, 0.66), (0.2, 0.09)), 0, x - 2.16, axis=1)
        stage.decal(lamp, (190, 30, 30) if heading > 0 else (255, 248, 215))
    plate = np.insert(ellipse((y, 0.46), (0.26, 0.07)), 0, x - 2.16, axis=1)
    stage.decal(plate, 215)


def person(
    stage: Stage, x: float, y: float, swing: float, coat: ArrayLike, trousers: ArrayLike
) -> None:
    """Someone who walks along x, with their feet `swing` metres before and behind them."""
    skin = (222, 170, 136)

    def limbs(side: int) -> None:
        step, leg, arm = side * swing, y + side * 0.1, y + side * 0.24
        stage.rod(
            [(x, leg, 0.9), (x + 0.65 * step, leg, 0.5), (x + step, leg, 0.06)], 0.2, trousers
        )
        stage.rod([(x - step * 0.6, arm, 0.95), (x - step * 0.7, arm, 0.86)], 0.11, skin)
        stage.rod([(x, arm, 1.42), (x - step * 0.6, arm, 1.0)], 0.14, coat)

    limbs(1)
    limbs(-1)
    stage.rod([(x, y, 1.0), (x, y, 1.36)], 0.42, coat)
    stage.rod([(x, y, 1.68), (x, y, 1.74)], 0.25, skin)
    stage.rod([(x - 0.01, y, 1.81), (x + 0.01, y, 1.81)], 0.22, (70, 48, 36))


def foliage(
    stage: Stage, rng: np.random.Generator, centre: ArrayLike, radius: float, colour: ArrayLike
) -> None:
    """A crown of leaves, in clumps that are each brighter on the side of the sun."""
    directions = rng.standard_normal((2, 3200, 3))
    directions /= np.linalg.norm(directions, axis=2, keepdims=True)
    clumps, outward = directions[0, rng.integers(0, 36, 3200)], directions[1]
    leaves = centre + radius * (0.72 * clumps + 0.32 * outward)
    light = 0.78 + (0.26 * clumps + 0.3 * outward) @ SUN + rng.normal(0, 0.08, 3200)
    size = 0.075 * pixels_per_metre(centre)
    for i in np.argsort(leaves @ -_ahead):
        stage.things.disc(project(leaves[i]), size, light[i] ** np.array([1.3, 1, 0.7]) * colour)
        stage.shadows.disc(project(on_ground(leaves[i])), size * 0.7)
