"""Ground truth laid out as in CDnet, read by frame index."""

import os
import re
import sys
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import cv2
import numpy as np

from bgsub.analysis.scores import LABELS, OUTSIDE
from bgsub.errors import InputError
from bgsub.frames import Mask, Pixels
from bgsub.io.camera.address import mistaken_address
from bgsub.io.labels import gain_to_8_bits, is_jpeg, numbered_images, read_gray, to_8_bits
from bgsub.io.sources.files import StrPath, reading

_NEAREST_LABEL = np.array([min(LABELS, key=lambda v: abs(v - i)) for i in range(256)], np.uint8)
_TRUTH_FOLDERS = ("groundtruth", "ground_truth", "gt")
# Other values may line an object, where it was drawn softly or resized, but not fill a square.
_SOFT_EDGE = np.ones((5, 5), np.uint8)


class Truth(Mapping[int, Mask]):
    """The labels of each scored frame, by its index in the footage, from 0.

    `path` is a scene's folder or its groundtruth/. Frames outside temporalROI.txt are left out,
    and pixels outside ROI.bmp are labelled `OUTSIDE`. Images are read when asked for.

    `numbers` holds the file number of every frame of the footage. Where nothing settles whether
    those start at 0 or at 1, they start at 1 and `settled` is False. `length` is how many frames
    the scene's input/ has, if there is one, `size` is the width and height, and `paths` are the
    images that it reads.
    """

    def __init__(self, path: StrPath) -> None:
        self.folder, scene = _locate(Path(path))
        files = numbered_images(self.folder)
        beside = _contents(scene) | _contents(self.folder)
        span = _read_span(beside["temporalroi.txt"]) if "temporalroi.txt" in beside else None
        inputs = _input_numbers(beside.get("input"))
        self.length = len(inputs) or None
        self.numbers, self.settled = _numbering(list(files), inputs, span)

        if span:  # It counts from 1 even where the files count from 0, unless it starts at 0.
            shift = int(span[0] > 0) - int(self.numbers[0] > 0)
            files = {n: file for n, file in files.items() if span[0] <= n + shift <= span[1]}
            if not files:
                raise InputError(
                    f"{beside['temporalroi.txt']}: no truth image lies in frames "
                    f"{span[0]} to {span[1]}; correct those numbers"
                )
        self.files = {bisect_left(self.numbers, n): file for n, file in files.items()}
        self._first = next(iter(files.values()))
        height, width = read_gray(self._first).shape
        self.size = width, height
        self._gain = gain_to_8_bits(map(read_gray, files.values()))
        region = beside.get("roi.bmp")
        self._outside = self._read_outside(region) if region else None
        self.paths = [*files.values(), *([region] if region else [])]

    def require_size(self, name: object, size: tuple[int, int]) -> None:
        """Refuse footage of another width and height. `name` names it in the error."""
        if size != self.size:
            sizes = "the footage is {}×{}, but the truth is {}×{}".format(*size, *self.size)
            raise InputError(f"{name}: {sizes}; check that they belong together")

    def require_numbering(self) -> None:
        """Refuse unless it is known which frame of a video each file belongs to."""
        if not (self.settled or re.fullmatch(r"gt\d{6}|\D*0*1", self._first.stem)):
            raise self.doubt()

    def doubt(self) -> InputError:
        """The error for truth whose numbers could count from 0 or from 1."""
        numbers = [self.numbers[index] for index in self]
        return InputError(
            f"{self.folder}: cannot tell whether its numbers count frames from 0 or from 1; "
            f'add a temporalROI.txt that holds "{numbers[0]} {numbers[-1]}" if from 1, '
            f'or "{numbers[0] + 1} {numbers[-1] + 1}" if from 0'
        )

    def __getitem__(self, index: int) -> Mask:
        path = self.files[index]
        stored = to_8_bits(self._read(path), self._gain)
        labels = np.asarray(cv2.LUT(stored, _NEAREST_LABEL), np.uint8)
        if (other := labels != stored).any() and not is_jpeg(path):
            areas = cv2.erode(other.view(np.uint8), _SOFT_EDGE, borderValue=(0,))
            if areas.any():
                raise InputError(
                    f"{path}: the value {stored[areas > 0][0]} has no meaning in ground truth; use "
                    "255 for objects, 0 for background, 50 for shadow and 170 for what is unknown"
                )
        if self._outside is not None:
            labels[self._outside] = OUTSIDE
        return labels

    def __contains__(self, index: object) -> bool:
        return index in self.files

    def __iter__(self) -> Iterator[int]:
        return iter(self.files)

    def __len__(self) -> int:
        return len(self.files)

    def _read(self, path: Path) -> Pixels:
        image = read_gray(path)
        if image.shape[::-1] != self.size:
            raise InputError(
                f"{path}: is {image.shape[1]}×{image.shape[0]}, but {self._first.name} is "
                f"{self.size[0]}×{self.size[1]}; make them the same size"
            )
        return image

    def _read_outside(self, path: Path) -> Pixels:
        region = self._read(path)
        if not region.any():
            raise InputError(f"{path}: is all black; paint the region to score white")
        outside: Pixels = region <= region.max() / 2
        return outside


def _locate(path: Path) -> tuple[Path, Path]:
    """The folder of the images, and that of the scene."""
    if not os.path.isdir(path):  # noqa: PTH112 (Path.is_dir raises where access is denied)
        name = mistaken_address(path) or path
        raise InputError(f"{name}: no such folder; give a scene's folder or its groundtruth/")
    inside = _contents(path)
    for name in _TRUTH_FOLDERS:
        if name in inside:
            return inside[name], path
    for whole in path.absolute(), path.resolve():
        if whole.name.casefold() in _TRUTH_FOLDERS:
            return path, whole.parent
    return path, path


def _contents(folder: Path) -> dict[str, Path]:
    with reading(folder):
        return {path.name.casefold(): path for path in folder.iterdir()}


def _read_span(path: Path) -> tuple[int, int]:
    """The first and the last scored frame."""
    with reading(path), path.open(encoding="utf-8-sig", errors="replace") as file:
        text = file.read(1000)
    numbers = re.fullmatch(r"\s*(\d+)[\s,;]+(\d+)\s*", text)
    if not numbers or int(numbers[1]) > int(numbers[2]):
        raise InputError(
            f"{path}: must be UTF-8 text that holds only the first and the last scored frame, "
            f'as in "470 1700", not {text[:40]!r}'
        )
    return int(numbers[1]), int(numbers[2])


def _input_numbers(folder: Path | None) -> list[int]:
    try:
        return list(numbered_images(folder)) if folder else []
    except InputError:  # It may hold a video, which says nothing about numbering.
        return []


def _numbering(
    truth: list[int], inputs: list[int], span: tuple[int, int] | None
) -> tuple[Sequence[int], bool]:
    """The file number of each frame, and whether there is evidence for it."""
    from_0, from_1 = range(sys.maxsize), range(1, sys.maxsize)
    if span == (truth[0] + 1, truth[-1] + 1):
        return from_0, True
    if set(truth) <= set(inputs):
        return inputs, True
    if truth[0] == 0 or (span and span[0] == 0):
        return from_0, True
    return from_1, bool(span or inputs)
