"""The settings with each stage of the default method switched off."""

from math import inf

from bgsub.engine.settings import Settings
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.rpca.parameters import RpcaParameters

_FIT = {
    "the learnt basis": {"max_rank": 0},
    "the second round of the fit": {"rounds": 1},
    "registration": {"register": False},
    "the mosaic": {"mosaic": False},
    "the choice of plate by outlines": {"outlines": False},
    "learning what drifts": {"drift": False},
}
_MASK = {
    "the noise of blocks": {"broad_noise": 0},
    "sway": {"sway": 0},
    "the floor set by contrast": {"contrast_floor": 0},
    "local light": {"local_light": False},
    "edges that only light has changed": {"relit": inf},
    "hard shadows": {"darkest_shadow": 1},
    "soft shadows": {"soft_shadow": inf},
    "the second threshold": {"strong": 0, "above_gusts": 0},
    "gusts": {"above_gusts": 0},
    "outlines set by contrast": {"outline": 0},
    "closing gaps": {"closing": 1},
    "filling holes": {"hole": 0},
}
WITHOUT = {stage: Settings(rpca=RpcaParameters(**each)) for stage, each in _FIT.items()}
WITHOUT |= {stage: Settings(mask=MaskParameters(**each)) for stage, each in _MASK.items()}
