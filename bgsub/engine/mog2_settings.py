"""The settings of OpenCV's MOG2, in terms of ours."""

import math
import re
from typing import TYPE_CHECKING

from bgsub.errors import InputError

# MOG2's defaults stand for ours, so that a call which spells them out loses nothing.
HISTORY, VAR_THRESHOLD, HOLD = 500, 16, 60.0

# What to do without those that have no counterpart, KNN's too, by patterns of their names.
_INSTEAD = {
    "BackgroundRatio": "set hold, the seconds for which a stopped object stays in the mask",
    "ShadowThreshold": "shadows are measured, and setDetectShadows(False) keeps them in the mask",
    "Mixtures|Samples|Complexity": "leave it out, since the model is low-rank and not a mixture",
    "Threshold|Var(Init|Min|Max)": "the noise is measured, and sensitivity=2 finds fainter things",
    "knownForeground": "apply(image, learningRate=0) learns nothing from a frame",
    "^clear$": "apply(image, learningRate=1) starts again",
    "^(read|write)$": "use save(path) and Subtractor.load(path)",
}


def no_such(name: str) -> str:
    """The message for a keyword or an attribute that a subtractor lacks."""
    advice = (text for pattern, text in _INSTEAD.items() if re.search(pattern, name, re.IGNORECASE))
    return f"Subtractor has no {name}; {next(advice, 'see help(bgsub.Subtractor)')}"


class Mog2Settings:
    """MOG2's getters and setters, for `Subtractor` to inherit."""

    hold: float
    sensitivity: float
    _detect_shadows, _shadow_value = True, 0

    def setHistory(self, history: float) -> None:
        """Set `hold` in proportion: 500 is 60 seconds."""
        self.hold = HOLD * _positive("history", history) / HISTORY

    def getHistory(self) -> int:
        """The history that stands for `hold`."""
        return round(min(HISTORY * self.hold / HOLD, 2**31 - 1))

    def setVarThreshold(self, varThreshold: float) -> None:
        """Set `sensitivity`. The threshold is a squared distance, so 16 is 1 and 4 is 2."""
        self.sensitivity = math.sqrt(VAR_THRESHOLD / _positive("varThreshold", varThreshold))

    def getVarThreshold(self) -> float:
        """The threshold that stands for `sensitivity`."""
        return round(VAR_THRESHOLD / self.sensitivity**2, 9)

    def setDetectShadows(self, detectShadows: bool) -> None:
        """Whether to tell shadows from objects. If not, they are 255 too."""
        self._detect_shadows = bool(detectShadows)

    def getDetectShadows(self) -> bool:
        """Whether shadows are told from objects."""
        return self._detect_shadows

    def setShadowValue(self, value: int) -> None:
        """What shadows are in the mask. It is 0 at first, where MOG2's is 127."""
        if value not in range(256):
            raise InputError(f"the shadow value must be a whole number up to 255, not {value!r}")
        self._shadow_value = int(value)

    def getShadowValue(self) -> int:
        """What shadows are in the mask, if they are detected."""
        return self._shadow_value

    if not TYPE_CHECKING:  # A type checker would let every misspelt attribute pass.

        def __getattr__(self, name):
            raise AttributeError(no_such(name))


def _positive(name: str, value: float) -> float:
    if not 0 < value < math.inf:
        raise InputError(f"{name} must be above 0, not {value}")
    return value
