"""The online engine behind the interface of OpenCV's background subtractors."""

import math
from os import PathLike
from pathlib import Path
from typing import Self

import cv2
import numpy as np

from bgsub.engine.online import OnlineSeparator
from bgsub.engine.saved import FORMAT, from_arrays, to_arrays
from bgsub.errors import BgsubError, InputError
from bgsub.frames import Floats, Frame, Mask, Picture, Pixels
from bgsub.imaging.grid import computable
from bgsub.imaging.registration import Pose
from bgsub.io.archive import load_arrays, save_arrays
from bgsub.io.sources.reader import check_size


class Subtractor:
    """Causal background subtraction, where `cv2.createBackgroundSubtractorMOG2()` stood.

    One subtractor serves one camera, from one thread at a time.

    Parameters
    ----------
    fps : float
        The rate at which frames are given, which turns seconds into frames.
    hold : float
        Seconds for which an object that stops stays in the mask. It may be `math.inf`.
    sensitivity : float
        Divides the margin between the noise and the threshold: 2 finds fainter things.

    Each is also an attribute, and can be changed between frames.
    """

    def __init__(self, *, fps: float = 30, hold: float = 60, sensitivity: float = 1) -> None:
        self.fps, self.hold, self.sensitivity = fps, hold, sensitivity
        self._check_settings()
        self._separator = OnlineSeparator()
        self._last: tuple[Floats, Pose, np.dtype[np.generic]] | None = None

    def apply(self, frame: Pixels, fgmask: Mask | None = None, learningRate: float = -1) -> Mask:
        """Mask a frame, and learn from it.

        Parameters
        ----------
        frame : (H, W), (H, W, 3) or (H, W, 4) ndarray
            Gray, BGR or BGRA, of any real type.
        fgmask : (H, W) uint8 ndarray, optional
            Filled and returned.
        learningRate : float
            The frame's weight in the background: 0 learns nothing, 1 starts again from this
            frame, and a negative one is chosen for you.

        Returns
        -------
        (H, W) uint8 ndarray
            255 on the foreground and 0 elsewhere.
        """
        self._check_settings()
        if math.isnan(learningRate):
            raise InputError("learningRate must be a number, not NaN")
        plane = _plane(frame)
        if learningRate >= 1:
            self._separator.restart()
        elif self._last is not None and self._separator.state is not None:
            known = (
                self._separator.state.background.model.plate.picture.planes[0].shape,
                self._last[2],
            )
            if (plane.shape, frame.dtype) != known:
                raise InputError(
                    f"this frame is {_describe(plane.shape, frame.dtype)}, and the earlier ones "
                    f"were {_describe(*known)}; pass learningRate=1 to start again"
                )
        self._separator.hold, self._separator.sensitivity = self.hold, self.sensitivity
        rate = None if learningRate < 0 else learningRate
        mask, estimate = self._separator.advance(Frame(0, 0, Picture((plane,))), 1 / self.fps, rate)
        self._last = estimate.background, estimate.pose, frame.dtype
        if fgmask is not None and fgmask.shape == mask.shape and fgmask.dtype == np.uint8:
            np.copyto(fgmask, mask)
            return fgmask
        return mask

    def getBackgroundImage(self) -> Pixels:
        """The last frame without what moves: in its type, light and position, and without alpha."""
        if self._last is None or self._separator.state is None:
            raise BgsubError("there is no background yet; give apply() a frame first")
        return self._separator.state.background.model.plate.render(*self._last).array()

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and all that has been learnt to an .npz file."""
        arrays = {"settings": np.array([self.fps, self.hold, self.sensitivity], np.float64)}
        if self._last is not None and self._separator.state is not None:
            background, pose, dtype = self._last
            arrays |= to_arrays(self._separator.state)
            arrays |= {"background": background, "type": np.empty(0, dtype)}
            arrays |= {} if pose.matrix is None else {"pose": pose.matrix}
        save_arrays(Path(path), FORMAT, arrays)

    @classmethod
    def load(cls, path: str | PathLike[str]) -> Self:
        """A subtractor that goes on exactly as the saved one would have."""
        arrays = load_arrays(Path(path), FORMAT)
        try:
            fps, hold, sensitivity = arrays["settings"].tolist()
            loaded = cls(fps=fps, hold=hold, sensitivity=sensitivity)
            if arrays.keys() - {"format", "settings"}:
                state = loaded._separator.state = from_arrays(arrays)
                background, pose = arrays["background"], arrays.get("pose")
                if background.shape != state.background.model.plate.image.shape:
                    raise ValueError("the background has the wrong shape")
                matrix = None if pose is None else pose.astype(np.float64).reshape(2, 3)
                loaded._last = background.astype(np.float32), Pose(matrix), arrays["type"].dtype
        except (KeyError, OverflowError, TypeError, ValueError):
            raise InputError(f"{path}: not a model saved by bgsub, or damaged") from None
        return loaded

    def _check_settings(self) -> None:
        if not (0 < self.fps < math.inf and self.hold >= 0 and 0 < self.sensitivity < math.inf):
            raise InputError(
                "fps and sensitivity must be above 0, and hold 0 or more; "
                f"they are {self.fps}, {self.sensitivity} and {self.hold}"
            )


def _plane(frame: Pixels) -> Pixels:
    """Check a frame, and give it as a contiguous (H, W) or (H, W, 3) array."""
    if frame is None:
        raise InputError("the frame is None: the camera or file has probably ended")
    if not isinstance(frame, np.ndarray) or frame.dtype.kind not in "buif":
        raise InputError(
            f"a frame must be an array of numbers, not {getattr(frame, 'dtype', type(frame))}"
        )
    if frame.ndim < 2 or frame.shape[2:] not in ((), (1,), (3,), (4,)) or not frame.size:
        raise InputError(f"a frame must be gray, BGR or BGRA, not of shape {frame.shape}")
    check_size("Subtractor", frame.shape[1], frame.shape[0])
    plane = np.ascontiguousarray(computable(frame))
    if plane.dtype.kind == "f" and not math.isfinite(sum(cv2.sumElems(plane))):
        raise InputError("the frame holds NaN or infinity")
    if plane.shape[2:] == (4,):
        return cv2.cvtColor(plane, cv2.COLOR_BGRA2BGR)
    return plane[..., 0] if plane.shape[2:] == (1,) else plane


def _describe(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> str:
    return f"{shape[1]}×{shape[0]} {'gray' if len(shape) == 2 else 'colour'} {dtype}"
