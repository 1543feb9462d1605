"""Things at known places on a textured ground, with exact masks, as the analysis gets them."""

import cv2
import numpy as np

from bgsub.analysis.motion import Motion
from bgsub.frames import Picture, Separation

WIDTH, HEIGHT, FPS = 240, 160, 10


def texture(seed, shape=(HEIGHT, WIDTH), low=40, high=120):
    return cv2.GaussianBlur(np.random.default_rng(seed).uniform(low, high, shape), (0, 0), 0.8)


GROUND = texture(0)


def draw(things, ground=GROUND):
    """The picture and the mask of rectangles (left, top, width, height)."""
    image, mask = ground.copy(), np.zeros((HEIGHT, WIDTH), np.uint8)
    for left, top, width, height in things:
        move = np.float32([[1, 0, left], [0, 1, top]])
        coat = texture(1, (height, width), 120, 255)
        coat, cover = (cv2.warpAffine(x, move, (WIDTH, HEIGHT)) for x in (coat, coat * 0 + 1))
        image = image * (1 - cover) + coat
        mask[cover > 0.5] = 255
    return image, mask


def film(things, count):
    """An array of 8-bit frames, in which frame i shows `things(i)`."""
    frames = np.stack([draw(things(index))[0] for index in range(count)])
    return (frames + np.random.default_rng(2).normal(0, 1, frames.shape)).astype(np.uint8)


def follow(shots, times=None, watched=None, camera=None):
    """The `Motion` of pictures with their masks, and the centres of each id by frame."""
    shots = list(shots)
    times = np.arange(len(shots) + 1) / FPS if times is None else times
    motion, paths = Motion((HEIGHT, WIDTH), watched), {}
    for index, (image, mask) in enumerate(shots):
        ground = Picture((np.broadcast_to(GROUND.T, image.T.shape).T.astype(image.dtype, "C"),))
        moved, picture = camera and camera[index], Picture((image,))
        motion.add(Separation(index, times[index], mask, picture, lambda p=ground: p, moved))
        for thing, blob in motion.seen:
            paths.setdefault(thing, {})[index] = blob.centre
    motion.finish(times[-1])
    return motion, {thing.id: path for thing, path in paths.items() if thing.id}
