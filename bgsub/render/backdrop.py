"""What the subjects are laid over: their own scene out of focus, or other footage."""

from dataclasses import replace

import cv2

from bgsub.frames import Frame, Mask, Picture, Source, Yuv
from bgsub.imaging.grid import resized
from bgsub.imaging.morphology import grown
from bgsub.imaging.pictures import resize
from bgsub.imaging.yuv import pad_to_even
from bgsub.render.display import Display
from bgsub.render.layers import halved, miniature, reduced, small_size

SIDE = 120  # A blur is made in cells, of which a square picture has this many each way.
SIGMA = 2.0  # Its standard deviation in cells: enough that no writing can be read.
EARLY = 1e-3  # Seconds by which a frame may be shown early, since timestamps are rounded.


def blurred(frame: Picture, background: Picture, mask: Mask) -> Picture:
    """A YUV frame out of focus. What is masked is taken out first, or it would leave a halo."""
    size = small_size(frame.shape, SIDE)
    masked = grown(reduced(mask, size), 3)
    scene = cv2.copyTo(miniature(background, size), masked, miniature(frame, size))
    small = cv2.split(cv2.GaussianBlur(scene, (0, 0), SIGMA))
    planes = (resized(cells, like.shape) for cells, like in zip(small, frame.planes, strict=True))
    return Picture(tuple(planes), frame.yuv)


class Backdrop:
    """Footage that plays at its own rate, over and over. It may be a single picture."""

    def __init__(self, source: Source) -> None:
        self._source, self._display = source, Display.fit(source)
        self._start: float | None = None
        self._length = float("inf")  # Until its end has been seen.
        self._fitted: tuple[Frame, Picture] | None = None
        self._rewind()

    def picture(self, time: float, like: Picture) -> Picture:
        """What shows at a time, cut to fill an even picture. The first time asked is its start."""
        self._start = time if self._start is None else self._start
        frame = self._frame_at(time - self._start + EARLY)
        if self._fitted is None or self._fitted[0] is not frame:
            picture = _fill(pad_to_even(self._display.show(frame.picture)), *like.shape)
            # The subjects are changed to the backdrop's levels, and keep their own tags.
            levels, tags = picture.yuv or Yuv(), like.yuv or Yuv()
            yuv = replace(tags, matrix=levels.matrix, full_range=levels.full_range)
            self._fitted = frame, replace(picture, yuv=yuv)
        return self._fitted[1]

    def close(self) -> None:
        """Let go of the file."""
        self._frames.close()

    def _rewind(self) -> None:
        self._frames = self._source.frames()
        self._shown, self._next = next(self._frames), next(self._frames, None)
        self._first = self._shown.time

    def _frame_at(self, elapsed: float) -> Frame:
        if elapsed % self._length < self._shown.time - self._first:
            self.close()
            self._rewind()
        while self._next and self._next.time - self._first <= elapsed % self._length:
            self._shown, self._next = self._next, next(self._frames, None)
        if self._next is None and self._length == float("inf"):
            self._length = self._shown.time - self._first + 1 / self._source.info.fps
            return self._frame_at(elapsed)
        return self._shown


def _fill(picture: Picture, height: int, width: int) -> Picture:
    """The largest middle part of an even YUV picture that has this shape, at this size."""
    zoom = min(picture.shape[0] / height, picture.shape[1] / width)
    spare = (
        int(has - max(2, zoom * wants)) // 4 * 2
        for has, wants in zip(picture.shape, (height, width), strict=True)
    )
    rows, columns = (slice(cut, side - cut) for cut, side in zip(spare, picture.shape, strict=True))
    luma, *chroma = picture.planes
    planes = luma[rows, columns], *(plane[halved((rows, columns))] for plane in chroma)
    return resize(Picture(planes, picture.yuv), width, height)
