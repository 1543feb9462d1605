"""Small seeded scenes whose right answer is known."""

import cv2
import numpy as np

HEIGHT, WIDTH = 120, 160
RED, DARK, WHITE = (200, 50, 40), (25, 25, 30), (240, 240, 235)


def texture(seed=0, shape=(HEIGHT, WIDTH), contrast=18):
    """A colour background with detail at several scales, as float32."""
    rng = np.random.default_rng(seed)
    image = np.full((*shape, 3), (115, 120, 105), np.float32)
    for blur, channels, weight in ((1.2, 1, 0.6), (4, 1, 0.8), (8, 3, 0.4)):
        field = rng.normal(size=(*shape, channels)).astype(np.float32)
        field = cv2.GaussianBlur(field, (0, 0), blur).reshape(*shape, channels)
        image += contrast * weight * field / field.std()
    return image.clip(10, 245)


def crossing(count, size=(30, 16), top=50, shape=(HEIGHT, WIDTH)):
    """Masks of a box that crosses the frame from left to right."""
    return boxes(np.linspace(2, shape[1] - size[1] - 2, count), size, top, shape)


def boxes(lefts, size=(30, 16), top=50, shape=(HEIGHT, WIDTH)):
    """Masks of a box at each of the given columns, and empty where that is None."""
    masks = np.zeros((len(lefts), *shape), bool)
    for mask, left in zip(masks, lefts, strict=True):
        if left is not None:
            mask[top : top + size[0], int(left) : int(left) + size[1]] = True
    return masks


def paint(background, masks, colour=RED):
    """Float frames of a background, still or not, with the masks painted in."""
    return np.where(masks[..., None], np.float32(colour), background)


def film(frames, noise=2.0, seed=1):
    """What a camera makes of float frames: sensor noise and 8 bits."""
    grain = np.random.default_rng(seed).standard_normal(frames.shape, np.float32)
    return (frames + noise * grain).round().clip(0, 255).astype(np.uint8)


def f_measure(found, truth):
    """F over all frames, of 0/255 masks against boolean ones."""
    found = np.asarray(found) > 0
    return 2 * (found & truth).sum() / (found.sum() + truth.sum())


def lights(count):
    """Gains of shape (count, HEIGHT or 1, WIDTH or 1, 1 or 3), by the name of the change."""
    time = np.linspace(0, 1, count, dtype=np.float32)[:, None, None, None]
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)[:, None, :, :, None]
    on = time > 0.5
    lamp = np.exp(-((x - 60) ** 2 + (y - 50) ** 2) / 2500) * np.float32([0.7, 0.6, 0.4])
    return {
        "fade": 1 - 0.6 * time,
        "lamp": 0.8 + on * lamp,
        "sun over half": 1 + 0.45 * (on & (x < WIDTH / 2)),
        "moving cloud": 1 - 0.4 / (1 + np.exp((x - 260 * time + 50) / 12)),
        "exposure": 1 + 0.4 * np.sin(9 * time),
        "flicker": 1 + 0.15 * np.random.default_rng(2).uniform(-1, 1, time.shape),
        "night": 1 - np.float32([0.88, 0.86, 0.8]) * np.clip(1.6 * time - 0.3, 0, 1),
    }


def waves(count, seed=3):
    """A background whose lower half ripples."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32)
    frames = np.repeat(texture()[None], count, axis=0)
    for kx, ky, speed, phase in rng.uniform((-0.4, 0.3, 0.2, 0), (0.4, 1, 0.9, 6), (8, 4)):
        for i, frame in enumerate(frames):
            frame += (9 * np.sin(kx * x + ky * y + speed * i + phase) * (y > 55))[..., None]
    return frames


def shaken(frames, masks, reach=4, seed=4):
    """Frames and their masks, each moved by its own small shift and turn."""
    rng = np.random.default_rng(seed)
    moved, truth = np.empty_like(frames), np.empty_like(masks)
    size = frames.shape[2], frames.shape[1]
    for i in range(len(frames)):
        matrix = cv2.getRotationMatrix2D((size[0] / 2, size[1] / 2), rng.uniform(-0.5, 0.5), 1)
        matrix[:, 2] += rng.uniform(-reach, reach, 2)
        moved[i] = cv2.warpAffine(frames[i], matrix, size, borderMode=cv2.BORDER_REFLECT)
        truth[i] = cv2.warpAffine(masks[i].astype(np.float32), matrix, size) > 0.5
    return moved, truth
