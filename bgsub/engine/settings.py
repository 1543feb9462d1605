"""Everything that a separation depends on, besides the frames."""

from dataclasses import dataclass, field
from typing import Literal, get_args

from bgsub.masking.parameters import MaskParameters
from bgsub.methods.rpca.parameters import RpcaParameters

Method = Literal["rpca", "pcp", "pca", "median", "mog2"]
METHODS: tuple[Method, ...] = get_args(Method)


@dataclass(frozen=True)
class Settings:
    """The method, and the parameters of the mask model and of the default method."""

    method: Method = "rpca"
    mask: MaskParameters = field(default_factory=MaskParameters)
    rpca: RpcaParameters = field(default_factory=RpcaParameters)
