"""With hindsight, join tracks into a known number of animals, and leave out the rest."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

# What a second of a thing that never travels is worth, against 1 for one that does. More finds
# animals that rest throughout, and more curtains.
RESTING_WORTH = 0.3
# Seconds of sightings that it takes to make up for each stride of a jump, if no time passes in it.
# More holds on to an animal better, and is slower to find a lost one again.
JUMP_LOSS = 1.0
# A stride is the animal's size and this share of the frame's diagonal, since tiny ones dart far.
STRIDE = 0.02
# Seconds that it takes to make up for two tracks' sizes differing by a factor of e.
SIZE_LOSS = 1.0
# So many of the longest tracks for each animal decide what size the animals are. More suits broken
# masks, and gives specks more say.
VOTERS = 10


class Span(NamedTuple):
    """A track in brief: when and where it begins and ends, and the seconds that it was seen."""

    start: float
    end: float
    origin: complex
    destination: complex
    seconds: float
    size: float
    travelled: bool


def chains(spans: Sequence[Span], count: int, diagonal: float) -> list[list[int]]:
    """The `count` chains of spans that are worth the most, as their indices in order of time.

    A span is worth its seconds, and less if its size is unlike that of the typical animal:
    the traveller most like the longest spans, with a slight lean toward large ones.
    Each jump to the next span costs something.

    This flow problem is solved as an assignment: each span's end is matched to the start of the
    next, to a chain's end, or, if the span is left out, to its own start. With fewer spans than
    `count`, there are fewer chains.
    """
    from scipy.optimize import linear_sum_assignment  # Slow to import.

    if not spans:
        return []
    start, end, origin, destination, seconds, size, travelled = map(
        np.array, zip(*spans, strict=True)
    )
    worth = seconds * np.where(travelled, 1, RESTING_WORTH)
    likeness = np.minimum(size / size[:, None], size[:, None] / size)
    longest = np.argsort(-seconds)[: VOTERS * count]
    votes = likeness[:, longest] @ worth[longest] * size**0.25
    typical = np.lexsort((votes, travelled))[-1]
    worth *= np.sqrt(likeness[typical])

    stride = size[typical] + STRIDE * diagonal
    gap = start - end[:, None]
    unused = np.clip(-gap / (end - start), 0, 1)  # The share that the earlier span overlaps.
    strides = np.abs(origin - destination[:, None]) / stride / np.sqrt(1 + np.abs(gap))
    jump = JUMP_LOSS * (np.hypot(1, strides) - 1)  # A short jump is nearly free.
    change = SIZE_LOSS * np.log(size / size[:, None]) ** 2
    follows = (start > start[:, None]) & (end > end[:, None])

    n, count = len(spans), min(count, len(spans))
    links = np.full((n + count, n + count), -np.inf)
    links[:n, :n] = np.where(follows, worth * (1 - unused) - jump - change, -np.inf)
    links[n:, :n], links[:n, n:] = worth, 0
    np.fill_diagonal(links[:n, :n], 0)
    _, following = linear_sum_assignment(links, maximize=True)

    found: list[list[int]] = []
    for row in range(n, n + count):
        found.append([])
        while (row := int(following[row])) < n:
            found[-1].append(row)
    return sorted(found, key=lambda chain: (spans[chain[0]].start, spans[chain[0]].origin.real))
