"""Textures, anti-aliased drawing and compositing. Images are float32 RGB from 0 to 255."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

Image = NDArray[np.float32]

WIDTH, HEIGHT = 480, 270
FPS, FRAMES = 20, 160
FINE = 4  # Shapes are drawn this many times too large and averaged down.
Y, X = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)


@dataclass(frozen=True)
class Shot:
    """A frame before the sensor, and the same frame without the moving objects or their shadows.

    `cover` and `shadow` say, from 0 to 1, how much of each pixel those two take up.
    """

    image: Image
    background: Image
    cover: Image
    shadow: Image


@dataclass(frozen=True)
class Cutout:
    """Colour, premultiplied by its alpha."""

    colour: Image
    alpha: Image

    def over(self, image: Image) -> Image:
        return self.colour + image * (1 - self.alpha[..., None])


class Canvas:
    """A transparent sheet the size of a frame. Coordinates are in the frame's pixels."""

    def __init__(self) -> None:
        self.sheet = np.zeros((HEIGHT * FINE, WIDTH * FINE, 4), np.uint8)

    def polygon(self, points: ArrayLike, colour: ArrayLike = 255) -> None:
        cv2.fillPoly(self.sheet, [_fine(points)], _opaque(colour))

    def stroke(self, points: ArrayLike, width: float, colour: ArrayLike = 255) -> None:
        cv2.polylines(self.sheet, [_fine(points)], False, _opaque(colour), int(width * FINE) or 1)

    def disc(self, centre: ArrayLike, radius: float, colour: ArrayLike = 255) -> None:
        cv2.circle(self.sheet, _fine(centre).tolist(), round(radius * FINE), _opaque(colour), -1)

    def cutout(self) -> Cutout:
        small = cv2.resize(self.sheet, (WIDTH, HEIGHT), interpolation=cv2.INTER_AREA)
        return Cutout(small[..., :3].astype(np.float32), small[..., 3] / np.float32(255))


def _fine(points: ArrayLike) -> NDArray[np.int32]:
    return np.rint(np.multiply(points, FINE)).astype(np.int32)


def _opaque(colour: ArrayLike) -> list[float]:
    return [*np.broadcast_to(np.clip(colour, 0, 255), 3).tolist(), 255]


def blur(image: Image, sigma: float) -> Image:
    return cv2.GaussianBlur(image, (0, 0), sigma)


def grain(
    rng: np.random.Generator, weights: dict[float, float], shape: tuple[int, int] = (HEIGHT, WIDTH)
) -> Image:
    """Zero-mean texture: for each feature size in pixels, noise of the given strength."""
    total = np.zeros(shape, np.float32)
    for size, weight in weights.items():
        coarse = rng.standard_normal([int(side / size) + 2 for side in shape], np.float32)
        total += weight * cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)
    return total


def ellipse(centre: ArrayLike, radii: ArrayLike, angle: float = 0) -> NDArray[np.float64]:
    """The outline of an ellipse, turned by `angle` radians."""
    turn = np.linspace(0, 2 * np.pi, 28)
    return rotate(np.column_stack([np.cos(turn), np.sin(turn)]) * radii, angle) + centre


def rotate(points: ArrayLike, angle: float) -> NDArray[np.float64]:
    cos, sin = np.cos(angle), np.sin(angle)
    return np.asarray(points) @ [[cos, sin], [-sin, cos]]


def relief(height: Image) -> Image:
    """How much brighter a surface of this height, seen from above, is in light from top left."""
    down, right = np.gradient(height)
    return (1 + np.tanh(0.6 * right + 0.8 * down) * 0.5)[..., None]


def moved(image: Image, right: float, down: float) -> Image:
    return cv2.remap(image, X - right, Y - down, cv2.INTER_CUBIC, borderMode=cv2.BORDER_REFLECT)


def vignette(strength: float) -> Image:
    return (1 - strength * ((X / WIDTH - 0.5) ** 2 + (Y / HEIGHT - 0.5) ** 2) * 2)[..., None]
