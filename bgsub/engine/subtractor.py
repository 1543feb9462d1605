"""The online engine behind the interface of OpenCV's background subtractors."""

import math
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any, Never, Self

import cv2
import numpy as np

from bgsub.engine.mog2_settings import HOLD, Mog2Settings, no_such
from bgsub.engine.online import OnlineSeparator
from bgsub.engine.saved import FORMAT, from_arrays, to_arrays
from bgsub.errors import BgsubError, InputError
from bgsub.frames import Floats, Frame, Mask, Picture, Pixels
from bgsub.imaging.grid import computable
from bgsub.imaging.registration import Pose
from bgsub.io.archive import load_arrays, save_arrays
from bgsub.io.sources.reader import check_size
from bgsub.masking.model import MaskModel
from bgsub.masking.parameters import MaskParameters

# With these, no change is put down to a shadow or to a patch of light.
_NO_SHADOWS = MaskParameters(soft_shadow=1, local_light=False, relit=math.inf)


class Subtractor(Mog2Settings):
    """Causal background subtraction, where `cv2.createBackgroundSubtractorMOG2()` stood.

    One subtractor serves one camera, from one thread at a time.

    Parameters
    ----------
    history, varThreshold : float, optional
        MOG2's, in place of `hold` and `sensitivity`. Its defaults, 500 and 16, stand for ours.
    detectShadows : bool
        Whether shadows are left out of the mask.
    fps : float
        The rate at which frames are given, which turns seconds into frames.
    hold : float
        Seconds for which an object that stops stays in the mask: 60, or up to `math.inf`.
    sensitivity : float
        Divides the margin between the noise and the threshold: 2 finds fainter things.

    The first three have MOG2's setters, and the others are attributes. All can be changed
    between frames.
    """

    def __init__(
        self,
        history: float | None = None,
        varThreshold: float | None = None,
        detectShadows: bool = True,
        *,
        fps: float = 30,
        hold: float | None = None,
        sensitivity: float | None = None,
        **unknown: Never,
    ) -> None:
        if unknown:
            raise TypeError(no_such(min(unknown)))
        if (history and hold is not None) or (varThreshold and sensitivity is not None):
            raise InputError("history sets hold, and varThreshold sensitivity; give one of a pair")
        self.fps, self.hold = fps, HOLD if hold is None else hold
        self.sensitivity = 1 if sensitivity is None else sensitivity
        if history:  # In OpenCV too, 0 means the default.
            self.setHistory(history)
        if varThreshold:
            self.setVarThreshold(varThreshold)
        self.setDetectShadows(detectShadows)
        self._check_settings()
        self._separator = OnlineSeparator()
        self._last: tuple[Floats, Pose, np.dtype[np.generic]] | None = None

    def apply(
        self,
        image: Pixels | cv2.UMat | None = None,
        fgmask: Mask | cv2.UMat | None = None,
        learningRate: float = -1,
        *,
        frame: Pixels | None = None,
        **unknown: Never,
    ) -> Any:
        """Mask a frame, and learn from it.

        Parameters
        ----------
        image : (H, W), (H, W, 3) or (H, W, 4) ndarray or UMat
            Gray, BGR or BGRA, of any real type. `frame` is another name for it.
        fgmask : (H, W) uint8 ndarray or UMat, optional
            Filled and returned.
        learningRate : float
            The frame's weight in the background: 0 learns nothing, 1 starts again from this
            frame, and a negative one is chosen for you.

        Returns
        -------
        (H, W) uint8 ndarray, or UMat for a UMat
            255 on the foreground and 0 elsewhere.
        """
        if unknown:
            raise TypeError(no_such(min(unknown)))
        if isinstance(image, cv2.UMat):
            fgmask = fgmask if isinstance(fgmask, cv2.UMat) else cv2.UMat()
            return self.apply(image.get(), fgmask, learningRate)
        self._check_settings()
        if math.isnan(learningRate):
            raise InputError("learningRate must be a number, not NaN")
        plane, dtype = _plane(frame if image is None else image)
        separator = self._separator
        if learningRate >= 1:
            separator.restart()
        elif self._last is not None and separator.state is not None:
            known = separator.state.background.model.plate.picture.planes[0].shape, self._last[2]
            if (plane.shape, dtype) != known:
                raise InputError(
                    f"this frame is {_describe(plane.shape, dtype)}, and the earlier ones "
                    f"were {_describe(*known)}; pass learningRate=1 to start again"
                )
        separator.hold, separator.sensitivity = self.hold, self.sensitivity
        rate = None if learningRate < 0 else learningRate
        mask, estimate = separator.advance(Frame(0, 0, Picture((plane,))), 1 / self.fps, rate)
        self._last = estimate.background, estimate.pose, dtype
        if shadow := self._shadow_value if self._detect_shadows else 255:
            assert separator.state is not None
            parameters = replace(_NO_SHADOWS, sensitivity=self.sensitivity)
            model = MaskModel(parameters, replace(separator.state.measured.noise, shadow=1))
            mask |= model.mask(estimate)[0] & shadow
        return mask if fgmask is None else _fill(fgmask, mask)

    def getBackgroundImage(self, backgroundImage: Pixels | cv2.UMat | None = None) -> Any:
        """The last frame without what moves: in its type, light and position, and without alpha."""
        if self._last is None or self._separator.state is None:
            raise BgsubError("there is no background yet; give apply() a frame first")
        plate = self._separator.state.background.model.plate
        return _fill(backgroundImage, plate.render(*self._last).array())

    def save(self, path: str | PathLike[str]) -> None:
        """Write the settings and all that has been learnt to an .npz file."""
        arrays = {
            "settings": np.array([self.fps, self.hold, self.sensitivity], np.float64),
            "shadow_settings": np.array([self._detect_shadows, self._shadow_value]),
        }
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
            detect_shadows, shadow_value = arrays.get("shadow_settings", (True, 0))
            loaded = cls(None, None, detect_shadows, fps=fps, hold=hold, sensitivity=sensitivity)
            loaded.setShadowValue(shadow_value)
            if arrays.keys() - {"format", "settings", "shadow_settings"}:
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


def _plane(frame: Pixels | None) -> tuple[Pixels, np.dtype[np.generic]]:
    """Check a frame, and give it as a contiguous (H, W) or (H, W, 3) array, with its own type."""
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
        plane = cv2.cvtColor(plane, cv2.COLOR_BGRA2BGR)
    return plane[..., 0] if plane.shape[2:] == (1,) else plane, frame.dtype


def _fill(out: Any, image: Pixels) -> Any:
    """As OpenCV does with an output argument: fill a UMat or an array that fits, or ignore it."""
    if isinstance(out, cv2.UMat):
        return cv2.copyTo(image, None, out)  # type: ignore[call-overload]
    if isinstance(out, np.ndarray) and (out.shape, out.dtype) == (image.shape, image.dtype):
        np.copyto(out, image)
        return out
    return image


def _describe(shape: tuple[int, ...], dtype: np.dtype[np.generic]) -> str:
    return f"{shape[1]}×{shape[0]} {'gray' if len(shape) == 2 else 'colour'} {dtype}"
