"""Link each frame's blobs to the things that earlier frames showed, without looking ahead."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from statistics import median

import numpy as np

from bgsub.analysis.blobs import Blob, Box, join
from bgsub.analysis.matching import DWARFING, Matcher, Table
from bgsub.analysis.merges import part_abreast, split
from bgsub.analysis.tracks import Track

# Only so many of a frame's largest blobs are linked, since the time grows with their square.
MAX_BLOBS = 1000
# The most things that are told apart in one blob, for the same reason.
MAX_SHARERS = 12
# A blob this many times as large as its things together has outgrown their outlines, and goes to
# the largest. A lower value renews outlines sooner, and loses more ids in crowds.
OUTGROWN = 2.0
# A proven thing this many times as small as one that it touches is taken for a piece of it. More
# keeps a walker apart from a lorry, and a shoe from its walker.
SPECK = 20.0
# A blob is a piece of a thing if this share of its box lies in the thing's box, and it is within so
# many sizes of the outline. Laxer values mend more broken masks, and join more neighbours.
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

Weigh = Callable[[Blob], float]


class Linker:
    """Holds the `tracks` that are going on in frames of a shape (height, width)."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.tracks: list[Track] = []
        self._frame = Box(0, 0, shape[1], shape[0])
        self._matcher = Matcher(self._frame.area)

    def update(self, blobs: list[Blob], time: float, weigh: Weigh) -> None:
        """Take in the next frame's blobs, largest first. `weigh` gives a blob's mass."""
        for track in self.tracks:
            track.predict()
        new = blobs[:MAX_BLOBS]
        if new and self.tracks:
            new = self._link(new, time, weigh)
        self._matcher.count_births(new)
        self.tracks = [t for t in self.tracks if not (t.is_lost(time) or self._has_left(t))]
        self.tracks += [Track.born(blob, time) for blob in new]

    def _has_left(self, track: Track) -> bool:
        x, y = track.place.real, track.place.imag
        return not (track.blob or (0 <= x < self._frame.right and 0 <= y < self._frame.bottom))

    def _link(self, found: list[Blob], time: float, weigh: Weigh) -> list[Blob]:
        """Show each track its blob, its pieces or its share, and return the blobs that are new."""
        masses = {part: weigh(part) for blob in found for part in part_abreast(blob)}
        blobs, owners = list(masses), self._matcher.match(self.tracks, masses)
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
                track.mass = masses[blob]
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
        whole = join([blob, *pieces]) if pieces else blob
        if pieces and whole.area > WHOLE * track.area and len(part_abreast(whole)) > 1:
            track.see(blob, time)
            track.area = blob.area
            return pieces[:1]
        at_edge = any(edge == limit for edge, limit in zip(whole.box, self._frame, strict=True))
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
    if unlinked := [track for track in tracks if track.is_proven and track not in linked]:
        overlaps = _overlaps([t.expected.box for t in unlinked], [blob.box for blob in blobs])
        for track, row in zip(unlinked, overlaps, strict=True):
            if row.max() >= MERGE_OVERLAP:
                found[blobs[row.argmax()]].append(track)
    holders = {}
    for blob, each in found.items():
        each.sort(key=lambda track: -track.area)
        growth = blob.area / sum(track.area for track in each)
        if growth < DWARFING:
            sharers = each[: MAX_SHARERS if growth < OUTGROWN else 1]
            holders[blob] = [track for track in sharers if SPECK * track.area > each[0].area]
    return holders


def _hosts(blobs: Sequence[Blob], holders: dict[Blob, list[Track]]) -> dict[Blob, Blob]:
    """For each blob that is a piece of a proven thing, that thing's main blob."""
    hosts: dict[Blob, Blob] = {}
    things = [(blob, track) for blob, tracks in holders.items() for track in tracks]
    if len(blobs) < 2 or not things:
        return hosts
    shapes = [(track.expected, round(PIECE_MARGIN * track.size)) for _, track in things]
    overlaps = _overlaps([blob.box for blob in blobs], [s.box.grown(m) for s, m in shapes])
    for row, column in np.argwhere(overlaps >= PIECE_OVERLAP).tolist():
        blob, (main, track), (shape, margin) = blobs[row], things[column], shapes[column]
        independent = any(SPECK * own.area > track.area for own in holders.get(blob, ()))
        if blob is main or blob in hosts or main in hosts or independent:
            continue
        if shape.seen_through(blob.box.grown(margin)).any():
            hosts[blob] = main
    return hosts


def _see_together(tracks: Sequence[Track], blob: Blob, time: float) -> None:
    shares = split(blob, [track.expected for track in tracks], [track.area for track in tracks])
    fading = FADING if blob.area < PARTIAL * sum(track.area for track in tracks) else 1
    for track, share in zip(tracks, shares, strict=True):
        if share:
            area = track.area  # It must not follow the shares, or one thing could eat the other.
            track.see(share.blob, time, fresh=share.fresh)
            track.area, track.crowd = area * fading, blob


def _around(part: Blob, whole: Blob) -> Blob:
    """A shape, moved as little as it takes for its box to hold the part that shows."""
    left, top, right, bottom = (a - b for a, b in zip(part.box, whole.box, strict=True))
    return whole.moved(complex(median([0, left, right]), median([0, top, bottom])))


def _overlaps(boxes: Sequence[Box], others: Sequence[Box]) -> Table:
    """The share of each box, by row, that lies in each of the others."""
    ours, theirs = np.array(boxes)[:, None], np.array(others)
    sides = np.minimum(ours[..., 2:], theirs[:, 2:]) - np.maximum(ours[..., :2], theirs[:, :2])
    width, height = np.maximum(sides, 0).transpose(2, 0, 1)
    return np.asarray(width * height / [[box.area] for box in boxes], np.float64)
