"""Tell snow and rain, which do travel, from things that make an event."""

import math
from collections.abc import Sequence

from bgsub.analysis.tracks import Track

# A flake is smaller than this share of the frame's diagonal. More ignores nearer flakes, and more
# distant people while it snows.
FLAKE = 0.03
# A thing falls if it goes down by at least this much for each pixel to the side.
STEEPNESS = 0.5
# It snows for so many seconds after this many flakes, and most small things, fell in one frame.
# Fewer flakes catch lighter snow, and more distant traffic that comes down the picture.
SPELL, FLAKES, MOST = 10.0, 5, 0.75
# In snow, a small thing must have been seen in this many frames. Fewer notice a distant walker
# sooner, and more chains of flakes.
CHANCE = 30


class Weather:
    """Whether many small things are falling, in frames with this diagonal."""

    def __init__(self, diagonal: float) -> None:
        self._largest = FLAKE * diagonal
        self._until, self._now = -math.inf, 0.0

    def update(self, tracks: Sequence[Track], time: float) -> None:
        """Take in the tracks of the next frame."""
        self._now = time
        small = [t for t in tracks if t.blob and t.sightings > 2 and t.size < self._largest]
        if sum(map(_falls, small)) >= max(FLAKES, MOST * len(small)):
            self._until = time + SPELL

    def explains(self, track: Track) -> bool:
        """Whether this is one of the things that fall, or may be several, linked by chance."""
        snowing = self._now < self._until
        return (
            snowing and track.size < self._largest and (_falls(track) or track.sightings < CHANCE)
        )


def _falls(track: Track) -> bool:
    return track.velocity.imag > STEEPNESS * abs(track.velocity.real)
