"""What a user may choose about a separation."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from bgsub.errors import InputError

Method = Literal["rpca", "pcp", "pca"]
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True)
class Settings:
    """The method, and how its residual becomes a mask.

    `sensitivity` divides the threshold that the measured noise sets: 2 finds fainter things.
    Blobs of fewer than `min_area` pixels are dropped; 0 leaves that to the clean-up.
    """

    method: Method = "rpca"
    sensitivity: float = 1.0
    min_area: float = 0

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        if not 0 < self.sensitivity < math.inf:
            raise InputError(f"sensitivity must be above 0, not {self.sensitivity}")
        if not 0 <= self.min_area < math.inf:
            raise InputError(f"min_area must be 0 or more, not {self.min_area}")
