"""Anyone's masks, as numbered images or as a video, matched to the frames of the truth."""

from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Mask, Pixels
from bgsub.io.labels import as_gray, gain_to_8_bits, is_jpeg, numbered_images, read_gray, to_8_bits
from bgsub.io.sources import open_source
from bgsub.io.truth import Truth

# OpenCV's subtractors mark shadows 127, which compression spreads to both sides of mid-gray.
_SHADOW_RANGE = 103, 151
_MID_GRAY, _ABOVE_SHADOW = 127, 191


@dataclass(frozen=True)
class Run:
    """What a bgsub result says of its masks: the frames they cover, and their width and height."""

    frames: range
    size: tuple[int, int]
    whole: bool


@dataclass
class Masks:
    """The masks at `path`. `notes` gathers what a reader of the score should know about them."""

    path: Path
    truth: Truth
    run: Run | None = None
    notes: list[str] = field(default_factory=list)

    def paired(self) -> Generator[tuple[int, Mask], None, None]:
        """The index and the 0/255 mask of each scored frame. Raises InputError in case of doubt."""
        if self.path.is_dir():
            files = self._files()
            lossy = any(map(is_jpeg, files.values()))

            def read() -> Generator[tuple[int, Pixels], None, None]:
                return ((index, self._fit(read_gray(f), f)) for index, f in files.items())
        else:
            lossy, read = True, self._video

        gain, cut = 1.0, _MID_GRAY
        if self.run is None:
            gain = gain_to_8_bits(image for _, image in read())
            if lossy and any(_has_shadow(to_8_bits(image, gain)) for _, image in read()):
                cut = _ABOVE_SHADOW
                self.notes.append("mid-gray in the masks was taken for shadow, which is background")
        for index, image in read():
            if index in self.truth:
                yield index, (to_8_bits(image, gain) > cut) * np.uint8(255)

    def _files(self) -> dict[int, Path]:
        files, truth = numbered_images(self.path), self.truth
        first, *_ = files
        if first == 0:
            if not truth.settled and len(files) != truth.numbers[max(truth)]:
                raise truth.doubt()
            by_index = files
        elif self.run or (first == 1 and truth.numbers[-1] not in files):
            by_index = {number - 1: path for number, path in files.items()}
        else:  # They share the truth's numbers, wherever those start.
            self._check_length(len(files), exact=False)
            by_index = {i: files[n] for i in truth if (n := truth.numbers[i]) in files}
        if self.run is None or self.run.whole:
            self._check_length(max(by_index, default=0) + 1, exact=False)
        self._check_cover(by_index, f"{files[first].name} to {files[max(files)].name}")
        return {index: path for index, path in by_index.items() if index in truth}

    def _video(self) -> Generator[tuple[int, Pixels], None, None]:
        video = open_source(self.path, gray=self.run is not None, still_ok=True)
        start, length = self.run.frames.start if self.run else 0, 0
        with closing(video.frames()) as frames:
            for length, frame in enumerate(frames, 1):
                yield start + length - 1, self._fit(as_gray(frame.picture.array()), self.path)
        if video.damage:
            raise InputError(f"{video.damage}, so its frames cannot be paired with the truth")
        if self.run is None or self.run.whole:
            self._check_length(length, exact=True)
        if start + length != self.truth.numbers[max(self.truth)]:
            self.truth.require_numbering()
        self._check_cover(range(start, start + length), f"{length} frames")

    def _fit(self, image: Pixels, path: Path) -> Pixels:
        """Check the size, and drop the row or column that made a video's sides even."""
        width, height = self.run.size if self.run else self.truth.size
        padded = (height + height % 2, width + width % 2) if path == self.path else None
        if image.shape not in ((height, width), padded):
            raise InputError(
                f"{path}: is {image.shape[1]}×{image.shape[0]} where {width}×{height} is expected; "
                "check that it belongs to this truth, and resize it if so"
            )
        return image[:height, :width]

    def _check_length(self, length: int, *, exact: bool) -> None:
        expected = self.truth.length
        if expected and (length > expected or (exact and length < expected)):
            raise InputError(
                f"{self.path}: has masks for {length} frames, but the scene's input has "
                f"{expected}, so they cannot be paired; give one mask for each input frame"
            )

    def _check_cover(self, indices: Iterable[int], held: str) -> None:
        """Leaving frames out would change the score, so only a run's own record may do that."""
        truth, run = self.truth, self.run
        wanted = [i for i in truth if run is None or run.whole or i in run.frames]
        if not wanted:
            raise InputError(f"{self.path}: the run covers no frame that has truth; run it on more")
        if missing := sorted(set(wanted).difference(indices)):
            raise InputError(
                f"{self.path}: holds {held}, which leaves {len(missing)} of {len(wanted)} scored "
                f"frames without a mask, first {truth.files[missing[0]].name}; give masks numbered "
                "from the start of the footage, or narrow the scene's temporalROI.txt"
            )
        if len(wanted) < len(truth):
            self.notes.append(f"the run covers {len(wanted)} of the {len(truth)} frames with truth")


def _has_shadow(image: Mask) -> bool:
    """Whether mid-gray fills an area, rather than only lining an edge."""
    low, high = _SHADOW_RANGE
    gray = ((image >= low) & (image <= high)).view(np.uint8)
    return bool(cv2.erode(gray, np.ones((3, 3), np.uint8), borderValue=(0,)).any())
