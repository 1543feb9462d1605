"""Everything that a separation depends on, besides the frames."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import Literal, get_args

from bgsub.errors import InputError
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.rpca.parameters import RpcaParameters

Method = Literal["rpca", "pcp", "pca", "median", "mog2"]
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True)
class Settings:
    """The method, and the parameters of the mask model and of the default method.

    `rank` is that of pca, and the most that rpca may have. `lam` is the λ of pcp.
    """

    method: Method = "rpca"
    mask: MaskParameters = field(default_factory=MaskParameters)
    rpca: RpcaParameters = field(default_factory=RpcaParameters)
    rank: int | None = None
    lam: float | None = None

    def __post_init__(self) -> None:
        if self.rank is not None:
            object.__setattr__(self, "rpca", replace(self.rpca, max_rank=self.rank))


def check_tuning(methods: Collection[Method], *, rank: int | None, lam: float | None) -> None:
    """Refuse a rank or a λ that is out of range, or that none of these methods would use."""
    if rank is not None and not (isinstance(rank, Integral) and rank >= 0):
        raise InputError(f"rank must be a whole number, 0 or more, not {rank!r}")
    if lam is not None and not (isinstance(lam, Real) and 0 < lam < math.inf):
        raise InputError(f"lam must be a number above 0, not {lam!r}")
    for option, value, users in ("--rank", rank, ["pca", "rpca"]), ("--lam", lam, ["pcp"]):
        if value is not None and not set(users).intersection(methods):
            raise InputError(
                f"{option} is for the method {' or '.join(users)}, not {', '.join(methods)}; "
                "choose that method, or leave the option out"
            )
