"""A small scene with a square at a known place."""

import cv2
import numpy as np

WIDTH, HEIGHT, SIDE, TOP = 128, 96, 20, 40


def left_edge(index):
    return 10 + 4 * index % (WIDTH - SIDE - 20)


def backdrop():
    coarse = np.random.default_rng(0).uniform(60, 130, (12, 16, 3))
    return cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)


def scene(count=30, present=None):
    """RGB frames and their true masks. The square shows in the frames listed, or in all."""
    frames = backdrop() + np.random.default_rng(1).normal(0, 1.5, (count, HEIGHT, WIDTH, 3))
    truth = np.zeros((count, HEIGHT, WIDTH), bool)
    for index in range(count) if present is None else present:
        truth[index, TOP : TOP + SIDE, left_edge(index) : left_edge(index) + SIDE] = True
    frames[truth] = 240, 220, 40
    return frames.round().astype(np.uint8), truth
