"""How each stage of the default method is switched off: names inside bgsub, and their stand-ins."""

import numpy as np

from bgsub.imaging.registration import STILL
from bgsub.masking.light import TILE


def _even_light(luma, *_):
    return np.ones([-(-side // TILE) for side in luma.shape], np.float32)


WITHOUT: dict[str, dict[str, object]] = {
    "the learnt basis (gain and offset stay)": {"engine.fit.MAX_RANK": 0},
    "the second round of the fit": {"engine.fit.DOUBTS": (1.0,)},
    "alignment": {"imaging.registration.View.locate": lambda *_: STILL},
    "the choice of plate by outlines": {
        "engine.fit.clean_plate": lambda _, __, start, **___: start
    },
    "learning what drifts": {"engine.fit.drifting_cells": lambda calm, _: np.zeros_like(calm)},
    "local light": {"masking.evidence.local_gain": _even_light},
    "hard shadows": {"engine.fit.darkest_shadow": lambda _: 1.0},
    "soft shadows": {"masking.evidence.SOFT_SHADOW": np.inf},
    "outlines set by contrast": {"masking.cleanup.OUTLINE": 0.0},
    "the second threshold": {"masking.cleanup.STRONG": 2.0},
    "filling holes": {"masking.cleanup.HOLE": 0.0},
    "closing gaps": {"masking.cleanup.CLOSING": 1},
}
