"""Count a mask's hits and misses by the rule of CDnet (Goyette et al., 2012)."""

from dataclasses import dataclass

import cv2
import numpy as np

from bgsub.frames import Mask

BACKGROUND, SHADOW, OUTSIDE, UNKNOWN, FOREGROUND = LABELS = 0, 50, 85, 170, 255


@dataclass(frozen=True)
class Counts:
    """Pixels by outcome. Those of several frames add up, and a ratio of nothing is 0."""

    true_positives: int = 0
    false_positives: int = 0
    false_negatives: int = 0
    true_negatives: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.true_positives + other.true_positives,
            self.false_positives + other.false_positives,
            self.false_negatives + other.false_negatives,
            self.true_negatives + other.true_negatives,
        )

    @property
    def precision(self) -> float:
        """The share of the mask that is foreground in the truth."""
        return _share(self.true_positives, self.false_positives)

    @property
    def recall(self) -> float:
        """The share of the true foreground that the mask holds."""
        return _share(self.true_positives, self.false_negatives)

    @property
    def f_measure(self) -> float:
        """The harmonic mean of precision and recall."""
        return _share(2 * self.true_positives, self.false_positives + self.false_negatives)

    @property
    def iou(self) -> float:
        """The intersection of mask and true foreground, over their union."""
        return _share(self.true_positives, self.false_positives + self.false_negatives)

    def ratios(self) -> dict[str, float]:
        """All four, by name."""
        return {name: getattr(self, name) for name in ("precision", "recall", "f_measure", "iou")}


def count(mask: Mask, labels: Mask) -> Counts:
    """Compare a mask, in which foreground is not 0, with a frame of `LABELS`.

    Shadow is background; outside and unknown are not scored. A mask of another size is
    stretched to that of the labels.
    """
    if mask.shape != labels.shape:
        mask = np.asarray(
            cv2.resize(mask, labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT), np.uint8
        )
    found, foreground, background = mask != 0, labels == FOREGROUND, labels <= SHADOW
    hits, false_alarms, positives, negatives = (
        int(np.count_nonzero(pixels))
        for pixels in (found & foreground, found & background, foreground, background)
    )
    return Counts(hits, false_alarms, positives - hits, negatives - false_alarms)


def _share(part: int, rest: int) -> float:
    return part / (part + rest) if part else 0.0
