"""The methods that take the gray pixels-by-frames matrix whole: pcp, pca, median and mog2."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from bgsub.frames import Frame, Picture, Pixels
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.grid import Grid
from bgsub.imaging.pictures import in_type, median, to_gray
from bgsub.imaging.plate import Plate
from bgsub.imaging.registration import STILL
from bgsub.lowrank.pca import PCAResult, pca
from bgsub.lowrank.pcp import PCPResult, pcp
from bgsub.methods.rpca.parameters import RpcaParameters


@dataclass(frozen=True, eq=False)
class Matrix:
    """Gray frames as (frames, H, W), each one's place there by its index, and their colours."""

    images: Pixels
    places: dict[int, int]
    grid: Grid
    typical: Picture

    @property
    def columns(self) -> Pixels:
        """M, with one column per frame."""
        return self.images.reshape(len(self.images), -1).T

    @property
    def default_lam(self) -> float:
        """The λ that `pcp` takes for M unless it is given one."""
        return float(max(self.columns.shape) ** -0.5)

    @property
    def frames(self) -> list[Frame]:
        """The gray frames, without their times."""
        return [Frame(index, 0, Picture((self.images[i],))) for index, i in self.places.items()]

    def coloured(self, gray: Pixels) -> Picture:
        """A gray background in the form of the frames, with their typical colours."""
        (first, *chroma), yuv = self.typical.planes, self.typical.yuv
        if yuv:
            gray = gray * np.float32(yuv.from_rgb[0, :3].sum()) + np.float32(yuv.from_rgb[0, 3])
        elif first.ndim == 3:
            gray = self._tints + gray[..., None]
        return Picture((in_type(gray, first.dtype), *chroma), yuv)

    @cached_property
    def _tints(self) -> Pixels:
        gray = to_gray(self.typical).planes[0][..., None]
        return np.subtract(self.typical.planes[0], gray, dtype=np.float32)


@dataclass(frozen=True, eq=False)
class Decomposition:
    """A matrix, the background of each of its places, and the solver's own result."""

    matrix: Matrix
    background: Callable[[int], Pixels]
    rank: int | None
    result: PCPResult | PCAResult | Pixels | None = None

    def estimate(self, frame: Frame) -> Estimate:
        """The background of one of the matrix's frames."""
        matrix, grid, place = self.matrix, self.matrix.grid, self.matrix.places[frame.index]
        gray = np.ascontiguousarray(self.background(place), np.float32)
        gray = gray.reshape(matrix.images.shape[1:])
        picture, low_rank = Picture((matrix.images[place],)), Picture((gray,))
        image, background = grid.shrink(picture), grid.shrink(low_rank)
        plate = Plate(grid, low_rank, background)
        return Estimate(
            picture, image, image, background, STILL, plate, lambda: matrix.coloured(gray), None
        )


def fit_pcp(matrix: Matrix, lam: float | None, progress: Callable[[int], None]) -> Decomposition:
    """The convex program."""
    found = pcp(matrix.columns, lam=lam, progress=lambda iteration, _: progress(iteration))
    return Decomposition(matrix, found.low_rank.T.__getitem__, found.rank, found)


def fit_pca(matrix: Matrix, rank: int | None, components: int = 1) -> Decomposition:
    """The centred truncated SVD. More `components` than `rank` let `cut_pca` try other ranks.

    By default it has a direction for every ten frames, and no more than rpca's. The knee of a
    video's singular values lies far higher, where L holds the objects too.
    """
    shorter = min(matrix.columns.shape)
    rank = max(1, min(RpcaParameters.max_rank, shorter // 10)) if rank is None else rank
    # Centring leaves one direction fewer than there are frames, and those fit every frame.
    return cut_pca(matrix, pca(matrix.columns, max(1, rank, min(components, shorter - 2))), rank)


def cut_pca(matrix: Matrix, found: PCAResult, rank: int) -> Decomposition:
    """The mean plus the first `rank` components."""
    directions = np.ascontiguousarray(found.directions[:, :rank].T)

    def background(place: int) -> Pixels:
        varying: Pixels = np.einsum("k,ki->i", found.coefficients[:rank, place], directions)
        varying += found.mean
        return varying

    return Decomposition(matrix, background, rank, found)


def fit_median(matrix: Matrix) -> Decomposition:
    """Each pixel's median over time."""
    plate = median(matrix.images)
    return Decomposition(matrix, lambda _: plate, 1)


def fit_mog2(matrix: Matrix, progress: Callable[[int], None]) -> Decomposition:
    """The background image of OpenCV's mixture of Gaussians. Its own masks are the result."""
    images, subtractor = matrix.images, cv2.createBackgroundSubtractorMOG2()
    black, white = (0, 255) if images.dtype == np.uint8 else (images.min(), images.max())
    unit = np.float32((white - black) / 255 or 1)
    levels, masks = np.empty(images.shape, np.uint8), np.empty(images.shape, bool)
    for place, image in enumerate(images):
        masks[place] = subtractor.apply(in_type((image - black) / unit, levels.dtype)) == 255
        levels[place] = subtractor.getBackgroundImage()
        progress(place + 1)
    return Decomposition(matrix, lambda place: levels[place] * unit + black, None, masks)
