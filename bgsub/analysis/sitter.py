"""Notice a large subject that only shifts in place, and so is taken for background.

The outline of a thing that passes by is in the frame. Where a sitter has shifted, half of the
mask's outline is in the background instead, and it lies along the same lines again and again.
"""

import math

import cv2
import numpy as np

from bgsub.frames import Floats, Picture, Pixels, Separation
from bgsub.imaging.pictures import resize
from bgsub.imaging.sampling import Sampler

SAMPLES = 20  # More see a stiller sitter, and take longer.
SIDE = 140  # The root of the area in which they are compared.
# An outline belongs to the image whose edge there is this many times as strong. Higher values are
# surer of it, and find less of it in a busy room.
STRONGER = 2
# A line recurs if it is an outline in over this share of the samples. Fewer take more for chance.
RECURRING = 0.15
# The length of those lines, in sides, times the background's share of all outlines. Lower notices
# smaller and stiller sitters, and more visitors who stay for long.
EVIDENCE = 0.2
# The camera is fixed if the backgrounds' edges correlate this well. Lower allows more shake.
STEADY = 0.8

NEVER_SEEN = (
    "something large seems to stay in view throughout, so the room behind it was never seen and "
    "it counts as background; give a picture or clip of the empty room with --reference"
)


class Sitter:
    """Keeps small copies of a few separations from all along a clip."""

    def __init__(self, expected_frames: int | None = None) -> None:
        self._step = max(1, (expected_frames or 0) // (2 * SAMPLES))
        self._samples = Sampler[list[Picture]](SAMPLES)

    def add(self, separation: Separation) -> None:
        """Take in the next frame."""
        if separation.index % self._step == 0 and self._samples.wants(separation.index):
            mask, pictures = separation.mask, []
            if separation.camera_motion is None and cv2.hasNonZero(mask):
                pictures = [
                    separation.frame_picture,
                    separation.background_picture,
                    Picture((mask,)),
                ]
            height, width = (math.ceil(side * SIDE / math.sqrt(mask.size)) for side in mask.shape)
            self._samples.offer(separation.index, [resize(p, width, height) for p in pictures])

    def is_there(self) -> bool:
        """Whether the clip so far has one."""
        samples = [[picture.array() for picture in each] for each in self._samples.items if each]
        if len(samples) <= RECURRING * SAMPLES:
            return False
        seen, known, outlines = np.array(
            [[_edges(frame), _edges(back), _edges(mask > 127)] for frame, back, mask in samples]
        ).swapaxes(0, 1)
        faint = known.mean() / 4
        in_background = (outlines > 0) & (known > STRONGER * seen + faint)
        in_frame = (outlines > 0) & (seen > STRONGER * known + faint)
        length = np.count_nonzero(in_background.sum(axis=0) > RECURRING * SAMPLES) / SIDE
        if length * in_background.sum() <= EVIDENCE * (in_background | in_frame).sum():
            return False
        usual = np.median(known, axis=0)
        likeness = [cv2.matchTemplate(each, usual, cv2.TM_CCOEFF_NORMED).item() for each in known]
        return bool(np.median(likeness) > STEADY)


def _edges(image: Pixels) -> Floats:
    steps = cv2.morphologyEx(image.astype(np.float32), cv2.MORPH_GRADIENT, np.ones((3, 3)))
    return np.asarray(np.atleast_3d(steps).mean(axis=2), np.float32)
