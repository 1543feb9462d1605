"""The choices in fitting the low-rank model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RpcaParameters:
    """An ablation replaces one of these."""

    # Directions beyond gain and offset. More follow more kinds of light, and hide more objects.
    max_rank: int = 5
    # How many times objects are masked and the model is fitted to the rest.
    rounds: int = 2
    # Whether to follow a shaking camera.
    register: bool = True
    # Whether the first plate is a mosaic, and not the temporal median.
    mosaic: bool = True
    # Whether outlines may overrule the first plate.
    outlines: bool = True
    # Whether to learn what changes slowly, however far it strays.
    drift: bool = True
