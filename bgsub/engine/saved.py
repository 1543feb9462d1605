"""The online state as named arrays, and back: the content of a saved subtractor."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from bgsub.engine.online import State
from bgsub.frames import Picture, Pixels
from bgsub.imaging.grid import Grid
from bgsub.masking.parameters import MaskParameters
from bgsub.methods.moving.neighbours import Tracked, Window

FORMAT = 2


def to_arrays(state: State) -> dict[str, Any]:
    """Everything that the next mask depends on. The arrays are the state's own, not copies."""
    background, measured = state.background, state.measured
    model, noise = background.model, measured.noise
    assert model.registrar is not None
    return {
        "factor": model.plate.grid.factor,
        "black": model.plate.grid.black,
        "unit": model.plate.grid.unit,
        "frames": background.frames,
        "measured_frames": measured.frames,
        "staleness": background.staleness,
        "shadow": noise.shadow,
        "plate": model.plate.picture.planes[0],
        "plate_image": model.plate.image,
        "vectors": model.subspace.vectors,
        "view": model.registrar.luma,
        "masked_for": background.masked_for,
        "luma": background.previous,
        "shifts": background.shifts,
        "residual": measured.previous,
        "variance": noise.variance,
        "grain": noise.grain,
        "clutter": noise.clutter,
        "gusts": noise.gusts,
        **{f"meter_{name}": sums for name, sums in vars(measured.meter).items()},
        **(_window_arrays(state.recent) if state.recent else {}),
    }


def from_arrays(saved: Mapping[str, Pixels]) -> State:
    """The inverse of `to_arrays`. Raises KeyError or ValueError if they are not what it wrote."""
    height, width, *colour = saved["plate"].shape
    grid = Grid(height, width, int(saved["factor"]), float(saved["black"]), float(saved["unit"]))
    if not (0 < grid.factor <= max(height, width) and grid.unit > 0 and colour in ([], [3])):
        raise ValueError("the grid is impossible")
    state = State.of(Picture((np.zeros(saved["plate"].shape, np.float32),)), grid)
    blank, is_current = to_arrays(state), saved["format"] == FORMAT
    arrays = saved if is_current else blank | _from_format_1(saved)
    for name, ours in blank.items():
        # The kernels check no bounds, so nothing of another shape may reach them.
        if np.shape(arrays[name]) != np.shape(ours) or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name} has the wrong shape or values")
        if isinstance(ours, np.ndarray):
            np.copyto(ours, arrays[name])
    background, measured = state.background, state.measured
    background.frames = max(1, int(arrays["frames"]))
    measured.frames = max(1, int(arrays["measured_frames"]))
    background.staleness = float(arrays["staleness"])
    if not is_current:
        measured.noise = measured.meter.noise(background.model.subspace.mean[0], MaskParameters())
    measured.noise = replace(measured.noise, shadow=float(arrays["shadow"]))
    state.recent = _window_from(saved, grid) if "recent_places" in saved else None
    return state


def _window_arrays(window: Window) -> dict[str, Any]:
    frames = window.frames.values()
    return {
        "recent_places": list(window.frames),
        "recent_poses": list(window.poses.values()),
        "recent_pictures": [each.picture.planes[0] for each in frames],
        "recent_cells": [each.cells for each in frames],
        "recent_scales": [each.scale for each in frames],
    }


def _window_from(saved: Mapping[str, Pixels], grid: Grid) -> Window:
    window, names = Window(grid), ("places", "poses", "pictures", "cells", "scales")
    columns = (saved[f"recent_{name}"] for name in names)
    for place, pose, plane, cells, scale in zip(*columns, strict=True):
        picture = Picture((plane.reshape(saved["plate"].shape),))
        cells = cells.astype(np.uint8).reshape(*grid.shape, 4)
        window.frames[int(place)] = Tracked(picture, cells, float(scale))
        window.poses[int(place)] = pose.astype(np.float64).reshape(3, 3)
    return window


def _from_format_1(saved: Mapping[str, Pixels]) -> dict[str, Pixels]:
    """Its arrays under today's names. The noise that it measured counts as a few frames'."""
    masked_for, _, _, luma, _ = saved["history"]
    return {
        **saved,
        "masked_for": masked_for,
        "luma": luma,
        "measured_frames": saved["frames"],
        "staleness": saved["astray"],
        "meter_cells": 8 * np.concatenate([saved["variance"], [np.ones_like(luma)]]),
        "meter_shadows": saved["shadows"],
    }
