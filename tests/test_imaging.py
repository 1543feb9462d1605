"""The kernels of the working grid, against NumPy and OpenCV."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bgsub.frames import Picture, Yuv
from bgsub.imaging.grid import Grid
from bgsub.imaging.morphology import blocks, square
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL, Pose


@pytest.mark.parametrize("factor", [1, 3, 6])
@pytest.mark.parametrize("shape", [(1, 1), (7, 5), (36, 48), (41, 67)])
def test_each_cell_has_the_mean_of_its_own_pixels(shape, factor):
    """On a slope, that is the level at the cell's centre, to within what half a pixel adds."""
    halved = [(side + 1) // 2 for side in shape]
    y, x = np.mgrid[: shape[0], : shape[1]]
    v, u = 2 * np.mgrid[: halved[0], : halved[1]]
    planes = tuple(plane.astype(np.uint8) for plane in (2 * x + y + 16, 128 + u, 128 - v))
    grid = Grid(*shape, factor, 16, 1)
    down, across = (
        np.minimum(np.arange(cells * factor), side - 1).reshape(cells, -1).mean(axis=1)
        for cells, side in zip(grid.shape, shape, strict=True)
    )
    luma, blue, red = grid.shrink(Picture(planes, Yuv()))
    assert_allclose(luma, 2 * across + down[:, None], atol=0.01)
    assert_allclose(blue, np.broadcast_to(across - 0.5, grid.shape), atol=0.7)
    assert_allclose(red, np.broadcast_to(0.5 - down[:, None], grid.shape), atol=0.7)


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (9, 1), (2, 2), (30, 71)])
def test_blocks_are_an_opening(shape):
    for plane in np.random.default_rng(0).integers(0, 4, (20, *shape), np.uint8):
        corners = cv2.erode((plane > 0) * np.uint8(255), square(2), anchor=(0, 0), borderValue=0)
        assert_array_equal(blocks(plane, 1), cv2.dilate(corners, square(2), anchor=(1, 1)))


def test_a_plate_in_a_pose_shows_what_it_has_learnt_since():
    grid, pose = Grid(8, 8, 2, 0, 1), Pose(np.array([[1.0, 0, 1], [0, 1, 0]]))
    dark, bright = (Picture((np.full((8, 8), level, np.float32),)) for level in (10, 90))
    plate = Plate(grid, dark, grid.shrink(dark))
    assert [each.mean() for each in plate.lumas(pose)] == [10, 10]
    plate.blend(bright, grid.shrink(bright), STILL, np.full((4, 4), 255, np.uint8), slice(0, 4), 1)
    assert [each.mean() for each in plate.lumas(pose)] == [90, 90]
