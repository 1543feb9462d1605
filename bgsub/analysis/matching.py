"""Choose for each track the blob that continues it.

A link is worth the log of how much likelier the blob is to be that thing than a new one. So where
new blobs of its size are common, as in rain, a link must fit better and a track is proven later.
"""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import NDArray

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
_OCTAVES = 16

Table = NDArray[np.float64]


class Matcher:
    """Knows how common new blobs are, in frames of so many pixels."""

    def __init__(self, pixels: int) -> None:
        self._pixels = pixels
        self._births = np.zeros(_OCTAVES)  # New blobs in a frame, for each octave of size.

    def match(self, tracks: Sequence[Track], masses: Mapping[Blob, float]) -> dict[Blob, Track]:
        """Link blobs, which come with their masses, to tracks. Each link adds to its score."""
        blobs, worth, owners = list(masses), self._worth(tracks, masses), {}
        for row, column in _assign(worth):
            owners[blobs[column]] = tracks[row]
            tracks[row].score += float(worth[row, column])
        return owners

    def count_births(self, new: Iterable[Blob]) -> None:
        """Take in the blobs of a frame that continued no track."""
        self._births *= 1 - 1 / BIRTH_MEMORY
        for blob in new:
            self._births[_octave(blob)] += 1 / BIRTH_MEMORY

    def _worth(self, tracks: Sequence[Track], blobs: Mapping[Blob, float]) -> Table:
        """The log likelihood ratio of each track, by row, for each blob; 0 rules a link out."""
        facts = [(t.spread, t.area, t.mass, t.is_proven, t.missed) for t in tracks]
        spread, area, mass, proven, missed = np.array(facts).T[..., None]
        growth = np.array([blob.area for blob in blobs]) / area
        variance = spread**2 * np.minimum(np.maximum(growth, 1), DWARFING)
        places = np.array([track.place for track in tracks])[:, None]
        error = np.abs(np.array([blob.centre for blob in blobs]) - places) ** 2 / variance
        # Student's t with four degrees of freedom, since things often turn more than is normal.
        density = 1 / (2 * np.pi * variance * (1 + error / 4) ** 3 * missed)
        births = np.convolve(self._births, (0.5, 1, 0.5), "same")[[*map(_octave, blobs)]]
        clutter = (QUIET_BIRTHS + births) / self._pixels
        worth = np.log(density / clutter) + SENIORITY * proven - AREA_LOSS * np.abs(np.log(growth))
        masses = np.array(list(blobs.values()))
        worth -= MASS_LOSS * np.abs(np.log(masses / np.where(mass, mass, masses)))
        unlike = (proven > 0) & ((growth > DWARFING) | (growth < DWARFING**-2))
        return np.where((worth > 0) & (error < GATE**2) & ~unlike, worth, 0)


def _assign(worth: Table) -> list[tuple[int, int]]:
    """The pairs of a row and a column, none used twice, that are worth the most in all."""
    rows = np.flatnonzero(worth.any(axis=1))
    columns = worth[rows].argmax(axis=1)
    if len(set(columns.tolist())) < len(columns):
        from scipy.optimize import linear_sum_assignment  # Slow to import, and often not needed.

        rows, columns = linear_sum_assignment(worth, maximize=True)
    return [pair for pair in zip(rows.tolist(), columns.tolist(), strict=True) if worth[pair]]


def _octave(blob: Blob) -> int:
    return blob.area.bit_length() // 2
