"""Choose for each track the blob that continues it.

A link is worth the log of how much likelier the blob is to be that thing than a new one. So where
new blobs of its size are common, as in rain, a link must fit better and a track is proven later.
"""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from bgsub.analysis.blobs import Blob
from bgsub.analysis.tracks import Track

# No link is longer than this many of the track's spreads. More finds things again after sharper
# turns, and hands more ids on to strangers.
GATE = 5.0
# What a link loses for each factor of e by which the areas differ, and the masses. Higher
# values tell a thing from its shadow better, and lose more things that turn or are half hidden.
AREA_LOSS, MASS_LOSS = 2.0, 1.0
# What a proven track's links gain, so that a thing that reappears is not taken for a new one.
# More finds things again after longer hidings, and hands more ids on to strangers.
SENIORITY = 3.0
# A blob this many times as large as a proven thing is another thing, which hides it. So is one
# that is smaller by the square of this. A lower value keeps tracks off heads and raindrops better,
# and loses more things that come out from behind something.
DWARFING = 4.0
# New blobs in each frame of the quietest scene, and the frames over which their rate is measured.
QUIET_BIRTHS, BIRTH_MEMORY = 0.05, 10
# The links chosen may each be worth this much less than the best. Less takes longer over ties.
LEAST_BID = 0.01
_OCTAVES = 16

Weigh = Callable[[Blob], float]  # Gives the mass of a blob.


class Matcher:
    """Knows how common new blobs are, in frames of so many pixels."""

    def __init__(self, pixels: int) -> None:
        self._pixels = pixels
        # New blobs in a frame, around each octave of size. The last takes what spills over an end.
        self._births = [0.0] * (_OCTAVES + 1)

    def match(self, tracks: Sequence[Track], blobs: list[Blob], weigh: Weigh) -> dict[Blob, Track]:
        """Link blobs, sorted from left to right, to tracks. A link adds to its track's score."""
        xs, links = [blob.centre.real for blob in blobs], {}
        for row, track in enumerate(tracks):
            place, spread = track.place, track.spread
            reach = GATE * spread
            for column in range(bisect(xs, place.real - reach), bisect(xs, place.real + reach)):
                near = abs(blobs[column].centre - place) < reach
                if near and (worth := self._worth(track, spread, blobs[column], weigh)) > 0:
                    links[row, column] = worth
        owners = {}
        for row, column in assign(links):
            owners[blobs[column]] = tracks[row]
            tracks[row].score += links[row, column]
        return owners

    def count_births(self, new: Iterable[Blob]) -> None:
        """Take in the blobs of a frame that continued no track."""
        self._births = [births * (1 - 1 / BIRTH_MEMORY) for births in self._births]
        for octave in map(_octave, new):
            for offset, share in (-1, 0.5), (0, 1), (1, 0.5):
                self._births[octave + offset] += share / BIRTH_MEMORY

    def _worth(self, track: Track, spread: float, blob: Blob, weigh: Weigh) -> float:
        """The log likelihood ratio of a link; 0 or less rules it out."""
        growth, proven = blob.area / track.area, track.is_proven
        if proven and not DWARFING**-2 <= growth <= DWARFING:
            return 0
        error = abs(blob.centre - track.place) / spread
        # Student's t with four degrees of freedom, since things often turn more than is normal.
        density = 1 / (math.tau * spread**2 * (1 + error**2 / 4) ** 3 * track.missed)
        clutter = (QUIET_BIRTHS + self._births[_octave(blob)]) / self._pixels
        worth = math.log(density / clutter) + SENIORITY * proven - AREA_LOSS * abs(math.log(growth))
        if worth > 0 and track.mass:
            worth -= MASS_LOSS * abs(math.log(weigh(blob) / track.mass))
        return worth


def assign(links: dict[tuple[int, int], float]) -> list[tuple[int, int]]:
    """The links of a row and a column, none used twice, that are worth the most in all.

    The rows bid for the columns, as in Bertsekas's auction. SciPy's solver would take longer to
    import than this takes on most clips.
    """
    wanted, prices, owners = defaultdict(list), defaultdict[int, float](float), dict[int, int]()
    for (row, column), worth in links.items():
        wanted[row].append((worth, column))
    bidders = list(wanted)
    while bidders:
        row = bidders.pop()
        gains = [(worth - prices[column], column) for worth, column in wanted[row]]
        *_, (second, _), (best, column) = sorted([(0, 0), (0, 0), *gains])
        if best > 0:
            prices[column] += best - second + LEAST_BID
            bidders += [owners[column]] if column in owners else []
            owners[column] = row
    return [(row, column) for column, row in owners.items()]


def _octave(blob: Blob) -> int:
    return blob.area.bit_length() // 2
