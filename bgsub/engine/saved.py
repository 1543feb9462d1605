"""A stream's memory as named arrays, and back: the content of a saved model."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bgsub.engine.memory import Memory
from bgsub.engine.scene import Scene
from bgsub.frames import Picture, Pixels
from bgsub.imaging.grid import Grid
from bgsub.imaging.registration import View
from bgsub.lowrank.subspace import Subspace
from bgsub.masking.light import TILE
from bgsub.masking.noise import Noise
from bgsub.masking.shadows import BINS
from bgsub.methods.rpca.detail import Detail


def to_arrays(memory: Memory) -> dict[str, Any]:
    """Everything that the next mask depends on."""
    scene = memory.scene
    grid = scene.detail.grid
    return {
        "factor": grid.factor,
        "black": grid.black,
        "unit": grid.unit,
        "vectors": scene.subspace.vectors,
        "variance": scene.noise.variance,
        "clutter": scene.noise.clutter,
        "shadow": scene.noise.shadow,
        "specks": scene.specks,
        "plate": scene.detail.plate.planes[0],
        "plate_image": scene.detail.image,
        "view": scene.view.luma,
        "history": memory.history,
        "peaks": memory.peaks,
        "shadows": memory.shadows,
        "shifts": memory.shifts,
        "frames": memory.frames,
        "astray": memory.astray,
    }


def from_arrays(arrays: Mapping[str, Pixels]) -> Memory:
    """The inverse of `to_arrays`. Raises KeyError or ValueError if they are not what it wrote."""

    def take(name: str, *shape: int, dtype: type = np.float32) -> Pixels:
        # The kernels check no bounds, so nothing of another shape may reach them.
        if arrays[name].shape != shape or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} has the wrong shape or values")
        return np.ascontiguousarray(arrays[name], dtype)

    height, width, *colour = arrays["plate"].shape
    grid = Grid(height, width, int(arrays["factor"]), float(arrays["black"]), float(arrays["unit"]))
    if not 0 < grid.factor <= max(height, width) or not grid.unit > 0:
        raise ValueError("the grid is impossible")
    cells = grid.shape
    plate = Picture((take("plate", height, width, *([3] if colour else [])),))
    scene = Scene(
        Subspace(take("vectors", max(1, len(arrays["vectors"])), 3, *cells)),
        Noise(take("variance", 2, *cells), take("clutter", *cells), float(arrays["shadow"])),
        Detail(grid, plate, take("plate_image", 3, *cells)),
        View(take("view", *cells)),
    )
    scene.specks = take("specks", *cells)
    return Memory(
        scene,
        take("history", 5, *cells),
        take("peaks", *(-(-side // TILE) for side in cells)),
        take("shadows", 2, BINS, dtype=np.float64),
        take("shifts", 4, 2, dtype=np.float64),
        int(arrays["frames"]),
        float(arrays["astray"]),
    )
