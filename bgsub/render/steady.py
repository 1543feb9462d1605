"""Let the frames before and after vote on each mask, to close its holes and calm its edges."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import cast

import cv2
import numpy as np

from bgsub.frames import Mask, Pixels, Separation
from bgsub.imaging.grid import resized
from bgsub.imaging.morphology import grown
from bgsub.render.display import SLIGHT, Display
from bgsub.render.layers import Window, miniature, reduced, small_size, window_around

NEIGHBOURS = 3  # Frames that vote on each side. More close longer gaps, and are followed less well.
SIDE = 192  # Votes are cast in cells, of which a square picture has this many each way.
MISMATCH = 48  # Levels by which a neighbour's Y, U and V differ in all when its vote is worthless.
NOISE = 6  # A masked cell that differs less from the background is no fast thing, and may go.
MAJORITY = 0.4  # The share of the votes that makes foreground: a hole shows more than a crumb.
DETAIL = 0.2  # The say that a frame's own pixels have within a cell. More leaves more flicker.
REACH = 8  # Cells by which the votes may add to the masks' box.


@dataclass(eq=False)
class _Voter:
    """A frame in cells: its Y, U, V and mask, and the flow to the frame before (-1) and after."""

    cells: Pixels
    flows: dict[int, Pixels]


class Steadier:
    """Takes a clip's separations in order, and gives them back `NEIGHBOURS` frames later."""

    def __init__(self, display: Display, watched: Mask | None = None) -> None:
        self._display, self._watched = display, watched
        self._waiting: deque[Separation] = deque()
        self._voters: deque[_Voter] = deque()
        self._drawn: Separation | None = None  # The last whose background was rendered.
        self._behind: Pixels
        self._flow = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_ULTRAFAST)

    def add(self, separation: Separation) -> Iterator[Separation]:
        """Take in the next one, and give the one that now has all its neighbours, if any."""
        size = small_size(separation.mask.shape, SIDE)
        colour = miniature(self._display.show(separation.frame_picture), size)
        self._voters.append(_Voter(cv2.merge([colour, reduced(separation.mask, size)]), {}))
        self._waiting.append(separation)
        if len(self._waiting) > NEIGHBOURS:
            yield self._next()

    def rest(self) -> Iterator[Separation]:
        """Those that still wait when the clip ends."""
        while self._waiting:
            yield self._next()

    def _next(self) -> Separation:
        place = len(self._voters) - len(self._waiting)
        steady = separation = self._waiting.popleft()
        masks = np.maximum.reduce([voter.cells[..., 3] for voter in self._voters])
        if masks.any():
            window = window_around(masks, REACH)
            if not separation.has_background_of(self._drawn, SLIGHT):
                self._drawn, size = separation, small_size(separation.mask.shape, SIDE)
                self._behind = miniature(self._display.show(separation.background_picture), size)
            drawn = self._drawn or separation
            mask = self._count(self._votes(place, window), window, separation.mask)
            steady = replace(steady, mask=mask, render_background=lambda: drawn.background_picture)
        if place == NEIGHBOURS:
            self._voters.popleft()
        return steady

    def _votes(self, place: int, window: Window) -> Pixels:
        """Each cell's share of foreground by all votes, less what its own pixels will add."""
        cells = self._voters[place].cells
        own, size = cells[window], (cells.shape[1], cells.shape[0])
        # Where the flow has lost a fast thing, the neighbour shows the background. So a vote
        # against a masked cell counts only if it matches better than the background does.
        contrast = _distance(own, cv2.cvtColor(self._behind[window], cv2.COLOR_RGB2RGBA))
        distinct = (own[..., 3] > 0) & (contrast > NOISE)
        worthless = np.where(distinct, contrast.clip(max=MISMATCH), MISMATCH)
        votes, weights = own[..., 3].astype(np.float32), np.ones_like(contrast)
        for step in -1, 1:
            places = _places(size)[window]
            for at in range(place, 0 if step < 0 else len(self._voters) - 1, step):
                places = places + _follow(self._flow_from(at, step), places)
                theirs = _follow(self._voters[at + step].cells, places)
                weight = np.maximum(1 - _distance(own, theirs) / worthless, 0)
                votes, weights = votes + weight * theirs[..., 3], weights + weight
        shares: Pixels = cv2.blur(votes / weights - np.float32(DETAIL) * own[..., 3], (3, 3))
        # What is too thin to fill a cell could never win, so its own pixels decide.
        thin = (own[..., 3] > 0) & (grown(own[..., 3], 5) < 255)
        floor = 255 * (MAJORITY - DETAIL / 2)
        np.maximum(shares, floor, out=shares, where=grown(thin.view(np.uint8), 3) > 0)
        return shares

    def _flow_from(self, place: int, step: int) -> Pixels:
        voter = self._voters[place]
        if step not in voter.flows:
            own, other = (
                cv2.extractChannel(self._voters[at].cells, 0) for at in (place, place + step)
            )
            voter.flows[step] = self._flow.calc(own, other, cast("Pixels", None))
        return voter.flows[step]

    def _count(self, votes: Pixels, window: Window, own: Mask) -> Mask:
        """The full-size mask, from the cells' votes and the detail of the frame's `own`."""
        sides = zip(window, own.shape, self._voters[0].cells.shape[:2], strict=True)
        rows, columns = (
            slice(part.start * pixels // cells, -(-part.stop * pixels // cells))
            for part, pixels, cells in sides
        )
        mask = np.zeros_like(own)
        part = own[rows, columns]
        # In 8 bits and at half the scale, with a majority at 128.
        lean = cv2.convertScaleAbs(votes, alpha=0.5, beta=128 - 255 * MAJORITY / 2)
        total = cv2.addWeighted(resized(lean, part.shape), 1, part, DETAIL / 2, 0)
        mask[rows, columns] = cv2.threshold(total, 128, 255, cv2.THRESH_BINARY)[1]
        return mask if self._watched is None else mask & self._watched


@cache
def _places(size: tuple[int, int]) -> Pixels:
    """Each cell's own x and y."""
    return np.dstack(np.meshgrid(*map(np.arange, size))).astype(np.float32)


def _follow(image: Pixels, places: Pixels) -> Pixels:
    return cv2.remap(image, places, None, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)


def _distance(one: Pixels, other: Pixels) -> Pixels:
    """How far the colours around each cell differ."""
    total = cv2.transform(cv2.absdiff(one, other), np.array([[1.0, 1, 1, 0]]))
    return cv2.blur(total, (5, 5)).astype(np.float32)
