"""What flows through bgsub: a Source gives Frames, and an engine turns each into a Separation."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[Any]
Floats = NDArray[np.float32]
Mask = NDArray[np.uint8]

_RED_AND_BLUE_IN_LUMA = {"bt601": (0.299, 0.114), "bt709": (0.2126, 0.0722)}


@dataclass(frozen=True)
class Yuv:
    """How 8-bit Y, U and V stand for colours.

    `primaries` and `transfer` are codes of ITU-T H.273, where 1 is bt709. They only tag videos.
    """

    matrix: Literal["bt601", "bt709"] = "bt601"
    full_range: bool = False
    primaries: int = 1
    transfer: int = 1

    @cached_property
    def from_rgb(self) -> NDArray[np.float64]:
        """The 3×4 affine map from 8-bit R, G, B to Y, U, V."""
        red, blue = _RED_AND_BLUE_IN_LUMA[self.matrix]
        y = np.array([red, 1 - red - blue, blue])
        u, v = ((0, 0, 1) - y) / (2 - 2 * blue), ((1, 0, 0) - y) / (2 - 2 * red)
        black, luma, chroma = (0, 1, 1) if self.full_range else (16, 219 / 255, 224 / 255)
        return np.column_stack([[y * luma, u * chroma, v * chroma], [black, 128, 128]])

    @cached_property
    def to_rgb(self) -> NDArray[np.float64]:
        """The 3×4 affine map from Y, U, V to 8-bit R, G, B."""
        return np.linalg.inv(np.vstack([self.from_rgb, [0, 0, 0, 1]]))[:3]


@dataclass(frozen=True, eq=False)
class Picture:
    """An upright image in the form it was decoded to, so that no colour is converted needlessly.

    `planes` are C-contiguous, finite, and never written to. They are one of:

    - with `yuv`: uint8 Y of shape (H, W), and U and V of shape (⌈H/2⌉, ⌈W/2⌉);
    - without: a single (H, W) or (H, W, 3) array in the input's own type and units.
    """

    planes: tuple[Pixels, ...]
    yuv: Yuv | None = None

    @property
    def shape(self) -> tuple[int, int]:
        """Height and width."""
        return self.planes[0].shape[0], self.planes[0].shape[1]

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return sum(plane.nbytes for plane in self.planes)

    def array(self) -> Pixels:
        """The image as one (H, W) or (H, W, 3) array; YUV becomes uint8 RGB."""
        if self.yuv is None:
            return self.planes[0]
        height, width = self.shape
        luma, *chroma = self.planes
        # Times 257, a byte becomes two of itself: many times as fast as OpenCV's resizing.
        wide = (np.multiply(plane, 257, dtype=np.uint16).view(np.uint8) for plane in chroma)
        doubled = [plane.repeat(2, axis=0)[:height, :width] for plane in wide]
        return cv2.transform(cv2.merge([luma, *doubled]), self.yuv.to_rgb)


@dataclass(frozen=True, eq=False)
class Frame:
    """A picture, its place in the input (from 0) and its time (seconds from the first frame).

    `after_damage` says that something before it could not be read, which may still show in it.
    """

    index: int
    time: float
    picture: Picture
    after_damage: bool = False


@dataclass(frozen=True)
class VideoInfo:
    """What is known of a source before it is read through.

    `width` and `height` are those of its pictures, which are `scale` times the input's.
    `expected_frames` is an estimate, since containers lie, and None with nothing to go by.
    `fps_assumed` is true when neither the footage nor the user gave a rate. `white` is the value
    that a player shows as white in deep colour video, and None where the values are measurements.
    """

    name: str
    width: int
    height: int
    fps: float
    expected_frames: int | None
    scale: float = 1.0
    fps_assumed: bool = False
    white: int | None = None


class Source(Protocol):
    """Footage that can be read any number of times."""

    @property
    def info(self) -> VideoInfo:
        """Its name, size and rate."""

    def frames(self, step: int = 1, skim: int = 0) -> Generator[Frame, None, None]:
        """Read from the start, giving the first frame and every `step`-th after it.

        With a step, one frame may stand in for up to `skim` in which the view does not change.
        """


@dataclass(frozen=True, eq=False)
class Separation:
    """One frame, split into its background and what moves.

    `frame` and `background` have the channel order, type and units of the input, and files are
    read as RGB. `mask` is (H, W) uint8: 255 on the foreground and 0 elsewhere. The images
    other than the mask are made when first asked for. `camera_motion` is the 3×3 homography that
    takes the scene from the frame before into this one, in pixels; None if the camera holds still.
    Then `background_cells` may be the background on the working grid, to compare it cheaply.
    """

    index: int
    time: float
    mask: Mask = field(repr=False)
    frame_picture: Picture = field(repr=False)
    render_background: Callable[[], Picture] = field(repr=False)
    camera_motion: NDArray[np.float64] | None = field(default=None, repr=False)
    background_cells: Floats | None = field(default=None, repr=False)

    def has_background_of(self, other: "Separation | None", levels: float) -> bool:
        """Whether the two backgrounds are known to be within so many levels of each other."""
        ours, theirs = self.background_cells, other.background_cells if other else None
        if ours is None or theirs is None or ours.shape != theirs.shape:
            return False
        return cv2.norm(ours.ravel(), theirs.ravel(), cv2.NORM_INF) <= levels

    @cached_property
    def background_picture(self) -> Picture:
        """The background, in the same form as `frame_picture`."""
        return self.render_background()

    @cached_property
    def frame(self) -> Pixels:
        """The input image."""
        return self.frame_picture.array()

    @cached_property
    def background(self) -> Pixels:
        """The scene without what moves in it: this frame's column of L."""
        return self.background_picture.array()

    @cached_property
    def foreground(self) -> Floats:
        """`frame - background` in float32: this frame's column of S."""
        return np.subtract(self.frame, self.background, dtype=np.float32)
