"""Every choice in making a mask. Lengths are in cells, and levels are an 8-bit camera's."""

from dataclasses import dataclass


@dataclass(frozen=True)
class MaskParameters:
    """The first two are the user's. An ablation replaces one of the others."""

    # Divides the margin between the noise and each threshold: 2 finds fainter things.
    sensitivity: float = 1.0
    # Blobs of fewer pixels are dropped.
    min_area: float = 0

    # How many times the variance of small blocks counts, beside that of cells, and how many times
    # the swaying of a pattern does. More suits water and leaves, and misses objects among them.
    broad_noise: float = 7.0
    sway: float = 20.0
    # Noise is never taken as less than these levels, plus this share of the contrast of the scene's
    # edges. Lower finds fainter objects, and more of a codec's errors.
    floor: float = 1.0
    contrast_floor: float = 0.06

    # Whether to allow for local light that the background lacks, and the share of that correction
    # which may itself be wrong.
    local_light: bool = True
    light_error: float = 0.25
    # Changed cells are light, and no object, if their edges correlate this well with the
    # background's. Lower follows stranger changes, and loses objects that are faint on a pattern.
    relit: float = 0.7
    # Darkening to no less than this ratio could be a soft shadow in any clip.
    soft_shadow: float = 0.65
    # A clip's hard shadows are never darker than this, since those look like black paint.
    darkest_shadow: float = 0.3

    # In standard deviations: a cell above `weak` is foreground if it joins a patch above `strong`.
    weak: float = 1.7
    strong: float = 2.4
    # A patch must also be this many times what those around it commonly reach.
    above_gusts: float = 2.5
    # An outline lies at this share of the contrast nearby, however much blur spreads that.
    outline: float = 0.3
    # Narrower gaps are closed.
    closing: int = 5
    # Holes up to this share of their blob are camouflaged parts of it. More also fills real gaps.
    hole: float = 0.15
