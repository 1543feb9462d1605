"""Choose a few items from all along a sequence, or along a stream of unknown length."""

from collections.abc import Sequence
from typing import Generic, TypeVar

import numpy as np

from bgsub.frames import Picture

T = TypeVar("T")

# Frames that one fit serves. Longer waits longer for the first result, and samples more thinly.
WINDOW = 12_000
# Samples per fit: more see more of the light and of what lies behind objects, and take longer.
# Very large frames get fewer, to stay near this many bytes.
SAMPLES, FEWEST_SAMPLES, SAMPLE_BYTES = 56, 24, 300_000_000


def samples_of(picture: Picture) -> int:
    """How many pictures like this one a fit is given."""
    return min(SAMPLES, max(FEWEST_SAMPLES, SAMPLE_BYTES // picture.nbytes))


class Sampler(Generic[T]):
    """Holds up to `capacity` of the items offered, spread evenly over their places."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.places: list[int] = []
        self.items: list[T] = []

    def wants(self, place: int) -> bool:
        """Whether an item at this place is far enough from the last one to be kept."""
        places = self.places
        return not places or place - places[-1] >= (place - places[0]) / (1.5 * self.capacity)

    def offer(self, place: int, item: T) -> None:
        """Take the next item if it is wanted. When there are too many, the most crowded goes."""
        if self.wants(place):
            self.places.append(place)
            self.items.append(item)
        if len(self.items) > self.capacity:
            crowded = 1 + int(np.argmin(np.subtract(self.places[2:], self.places[:-2])))
            del self.places[crowded], self.items[crowded]

    def drop(self, count: int) -> None:
        """Forget the oldest items."""
        del self.places[:count], self.items[:count]


def spread(items: Sequence[T], most: int) -> list[T]:
    """Up to so many evenly spaced items of a sequence, with its first and last."""
    return [items[i] for i in np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]
