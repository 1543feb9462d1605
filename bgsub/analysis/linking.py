"""Link each frame's blobs to the things that earlier frames showed, without looking ahead."""

from bisect import bisect
from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from operator import attrgetter, eq

from bgsub.analysis.blobs import Blob, Box, join
from bgsub.analysis.matching import DWARFING, Matcher, Weigh
from bgsub.analysis.merges import part_abreast, split
from bgsub.analysis.tracks import Track
from bgsub.frames import Pixels

# Only so many of a frame's largest blobs are linked, since the time grows with their square.
MAX_BLOBS = 1000
# The most things that are told apart in one blob, for the same reason.
MAX_SHARERS = 12
# A blob under so many pixels is a crumb of an outline, if the frame has one so many times as large.
# Dropping more is faster, and loses more tiny things while a large one shows.
CRUMB, CRUMB_RATIO = 4, 100
# A proven thing this many times as small as one that it touches is taken for a piece of it. More
# keeps a walker apart from a lorry, and a shoe from its walker.
SPECK = 20.0
# A blob is a piece of a thing if this share of its box lies within so many sizes of the thing's
# box. Laxer values mend more broken masks, and join more neighbours.
PIECE_OVERLAP, PIECE_MARGIN = 0.8, 0.3
# Pieces that add up to less than this share of their thing were cut by something in front of it,
# and are never two things. A higher value heals thinner cuts, and parts fewer pairs.
WHOLE = 0.8
# A thing without a blob of its own has merged into one that covers this share of its box.
MERGE_OVERLAP = 0.4
# A blob under this share of a thing's area shows only part of it, unless it is at the frame's
# edge. The area then fades by this factor a frame: faster accepts real shrinking sooner, and
# forgets a half-hidden thing sooner.
PARTIAL, FADING = 0.75, 0.98
_X = attrgetter("centre.real")


class Linker:
    """Holds the `tracks` that are going on in frames of a shape (height, width)."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.tracks: list[Track] = []
        self._frame = Box(0, 0, shape[1], shape[0])
        self._matcher = Matcher(self._frame.area)

    def update(self, blobs: list[Blob], time: float, weigh: Weigh, camera: Pixels | None) -> None:
        """Take in the next frame's blobs, largest first, and its `camera_motion`."""
        for track in self.tracks:
            track.predict(camera)
        least = min(CRUMB, blobs[0].area / CRUMB_RATIO) if blobs else 0
        new = [blob for blob in blobs[:MAX_BLOBS] if blob.area >= least]
        if new and self.tracks:
            new = self._link(new, time, cache(weigh))
        self._matcher.count_births(new)
        self.tracks = [t for t in self.tracks if not (t.is_lost(time) or self._has_left(t))]
        self.tracks += [Track.born(blob, time) for blob in new]

    def _has_left(self, track: Track) -> bool:
        x, y = track.place.real, track.place.imag
        return not (track.blob or (0 <= x < self._frame.right and 0 <= y < self._frame.bottom))

    def _link(self, found: list[Blob], time: float, weigh: Weigh) -> list[Blob]:
        """Show each track its blob, its pieces or its share, and return the blobs that are new."""
        blobs = [part for blob in found for part in part_abreast(blob)]
        blobs.sort(key=_X)
        owners = self._matcher.match(self.tracks, blobs, weigh)
        holders = _holders(blobs, owners, self.tracks)
        hosts, unparted = _hosts(blobs, holders), set(found)
        pieces = defaultdict(list)
        for piece, host in hosts.items():
            pieces[host].append(piece)
        loose = [blob for blob in blobs if blob not in hosts and blob not in holders]
        for blob, (track, *others) in holders.items():
            if blob in hosts:
                continue
            if others:
                _see_together([track, *others], blob, time)
            else:
                loose += self._see_alone(track, blob, pieces[blob], time, blob in unparted)
                track.mass = weigh(blob)
        for blob in loose:
            if blob in owners:
                owners[blob].see(blob, time)
        return [blob for blob in loose if blob not in owners]

    def _see_alone(
        self, track: Track, blob: Blob, pieces: list[Blob], time: float, unparted: bool
    ) -> list[Blob]:
        """Show a proven track its blob and its pieces. Returns those that are another thing.

        Pieces never widen the track's shape, or two things that part would stay one.
        """
        whole = join([blob, *pieces])
        if pieces and whole.area > WHOLE * track.area and len(part_abreast(whole)) > 1:
            track.see(blob, time)
            track.area = blob.area
            return pieces[:1]
        at_edge = any(map(eq, whole.box, self._frame))
        if whole.area < PARTIAL * track.area and unparted and not at_edge:
            track.see(_around(whole, track.expected), time, fresh=False)
            track.area *= FADING
        elif not pieces or whole.box.area <= track.shape.box.area:
            track.see(whole, time)
        elif WHOLE * blob.area > track.area:  # The main blob has grown by itself.
            track.see(blob, time)
        else:
            track.see(whole, time, fresh=False)
        return []


def _holders(
    blobs: Sequence[Blob], owners: dict[Blob, Track], tracks: Sequence[Track]
) -> dict[Blob, list[Track]]:
    """The proven tracks in each blob that has any, largest first: its own and any that merged."""
    found = defaultdict(list, {blob: [track] for blob, track in owners.items() if track.is_proven})
    linked = set(owners.values())
    for track in tracks:
        if track.is_proven and track not in linked:
            box = track.box
            overlaps = [box.overlap(blob.box) for blob in blobs]
            if (most := max(overlaps)) / box.area >= MERGE_OVERLAP:
                found[blobs[overlaps.index(most)]].append(track)
    holders = {}
    for blob, each in found.items():
        each.sort(key=lambda track: -track.area)
        if blob.area < DWARFING * sum(track.area for track in each):
            holders[blob] = [t for t in each[:MAX_SHARERS] if SPECK * t.area > each[0].area]
    return holders


def _hosts(blobs: Sequence[Blob], holders: dict[Blob, list[Track]]) -> dict[Blob, Blob]:
    """For each blob that is a piece of a proven thing, that thing's main blob."""
    hosts: dict[Blob, Blob] = {}
    for main, tracks in sorted(holders.items(), key=lambda item: -item[1][0].area):
        for track in [] if main in hosts else tracks:
            box = track.box.grown(round(PIECE_MARGIN * track.size))
            start, stop = bisect(blobs, box.left, key=_X), bisect(blobs, box.right, key=_X)
            for blob in blobs[start:stop]:
                taken = blob in holders and SPECK * holders[blob][0].area > track.area
                if not taken and box.overlap(blob.box) >= PIECE_OVERLAP * blob.box.area:
                    hosts.setdefault(blob, main)
    return hosts


def _see_together(tracks: Sequence[Track], blob: Blob, time: float) -> None:
    split(blob, tracks, time)
    if blob.area < PARTIAL * sum(track.area for track in tracks):
        for track in tracks:
            track.area *= FADING if track.blob else 1


def _around(part: Blob, whole: Blob) -> Blob:
    """A shape, moved as little as it takes for its box to hold the part that shows."""
    left, top, right, bottom = (a - b for a, b in zip(part.box, whole.box, strict=True))
    return whole.moved(complex(sorted([0, left, right])[1], sorted([0, top, bottom])[1]))
