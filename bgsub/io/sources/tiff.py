"""TIFF stacks, read page by page."""

import json
import logging
import struct
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
from tifffile import COMPRESSION, PHOTOMETRIC, TiffFile, TiffPage

from bgsub.errors import InputError
from bgsub.frames import Pixels
from bgsub.io.sources.arrays import read_raw
from bgsub.io.sources.hyperstack import declared_layout
from bgsub.io.sources.pixels import Orientation, plain
from bgsub.io.sources.position import Position
from bgsub.io.sources.reader import ENDS_EARLY, Damaged, Entries, Reader, as_damage, check_size

# Damage is reported once, in our own words, unless the caller has set up logging.
logging.getLogger("tifffile").addHandler(logging.NullHandler())


class TiffReader(Reader):
    """The pages of a TIFF along time. Two or three channels become red, green and blue."""

    def __init__(self, path: Path) -> None:
        self.name, self.paths = str(path), (path,)
        try:
            with _open(path) as tiff, as_damage():
                self._survey(tiff)
        except Damaged as cause:
            raise InputError(f"{path}: {cause}; look for a whole copy") from None

    def _survey(self, tiff: TiffFile) -> None:
        first, listed = tiff.pages.first, len(tiff.pages)
        _check_page(self.name, first)
        layout = declared_layout(tiff, self.name)
        declared, self._times = layout.pages, layout.times
        self._channels, self._channels_first = layout.channels(self.name)
        if layout.fps:
            self.fps, self.timed = layout.fps, True

        # Past 4 GB ImageJ writes only the first header, and a cut file has often lost the rest.
        stored = listed
        self._headless = listed < declared and first.is_final and not tiff.is_ome
        if self._headless and listed > 1:
            self._headless = tiff.pages[1].offset >= first.dataoffsets[0] + 2 * first.nbytes
        if self._headless:
            stored = min(declared, (tiff.filehandle.size - first.dataoffsets[0]) // first.nbytes)
        self._cut = stored < declared or (not self._headless and _has_lost_pages(tiff))
        self._pages = stored
        self.count = max(stored, declared) // self._channels
        if first.axes.startswith("S"):  # As tifffile stores three or four gray frames by default.
            self.advice = 'if its colour planes are frames, save it with photometric="minisblack"'
        self._packed = _packed_shape(first) if listed == 1 else None
        if self._packed:
            self._pages = self.count = self._packed[0]

    def entries(self, start: Position, step: int, faults: list[str]) -> Entries:
        with _open(self.paths[0]) as tiff:
            whole = self._pages // self._channels
            paged = not (self._headless or self._packed) and self._channels == 1
            times = self._times if len(self._times) >= whole else []
            if times and start.in_seconds:  # Uneven times give no way to compute where that is.
                start = Position(0)
            for entry in self.steady(partial(self._read, tiff), whole, start, step):
                if not paged or not _is_thumbnail(tiff, entry.index):
                    yield replace(entry, time=times[entry.index]) if times else entry
        if self._cut:
            faults.append(ENDS_EARLY)

    def _read(self, tiff: TiffFile, index: int) -> Pixels:
        if self._channels == 1:
            return self._read_page(tiff, index)
        if self._channels_first:
            numbers = [index + c * (self.count or 0) for c in range(self._channels)]
        else:
            numbers = [index * self._channels + c for c in range(self._channels)]
        planes = [self._read_page(tiff, number) for number in numbers]
        return np.dstack(planes + [np.zeros_like(planes[0])] * (3 - len(planes)))

    def _read_page(self, tiff: TiffFile, number: int) -> Pixels:
        first = tiff.pages.first
        if self._headless:
            dtype = np.dtype(first.dtype).newbyteorder(tiff.byteorder)
            stored = read_raw(self.paths[0], first.dataoffsets[0], first.shape, dtype, number)
            return _as_shown(stored, first)
        with as_damage():
            if self._packed:
                return plain(first.asarray(maxworkers=1).reshape(self._packed)[number])
            return _decode(self.name, tiff.pages.get(number).aspage())


def read_tiff_still(path: Path) -> Pixels:
    """The image in a TIFF that is one frame of a sequence."""
    with _open(path) as tiff, as_damage():
        pages = sum(not page.aspage().is_reduced for page in tiff.pages)
        if max(pages, (tiff.imagej_metadata or {}).get("images", 1)) > 1:
            raise InputError(f"{path}: is a stack, not one frame of a sequence; give it on its own")
        return _decode(str(path), tiff.pages.first)


def _open(path: Path) -> TiffFile:
    with as_damage("has lost its header"):
        # These two would have tifffile list pages that it has guessed rather than read.
        tiff = TiffFile(path, is_scanimage=False, is_lsm=False)
        if not tiff.pages:
            tiff.close()
            raise EOFError
        return tiff


def _packed_shape(page: TiffPage) -> list[int] | None:
    """The shape of a stack of single pixels, which tifffile stores as the rows of one page."""
    if page.imagewidth > 1 or not (page.shaped_description or "").startswith("{"):
        return None
    shape: list[int] = json.loads(page.description)["shape"]
    return shape if shape == [page.size, 1, 1] else None


def _has_lost_pages(tiff: TiffFile) -> bool:
    """Whether the last page that can be found points on to another."""
    try:
        tiff.filehandle.seek(tiff.pages.next_page_offset or 0)
        pointer = tiff.filehandle.read(tiff.tiff.offsetsize)
        return bool(struct.unpack(tiff.tiff.offsetformat, pointer)[0])
    except struct.error:
        return True


def _is_thumbnail(tiff: TiffFile, number: int) -> bool:
    try:
        with as_damage():
            page = tiff.pages.get(number).aspage()
            return page.is_reduced and page.shape != tiff.pages.first.shape
    except Damaged:
        return False


def _check_page(name: str, page: TiffPage) -> None:
    check_size(name, page.imagewidth, page.imagelength)
    if page.dtype is None or page.dtype.kind not in "buif" or not page.size:
        raise InputError(f"{name}: its samples are not integers or floats; save it as one of those")
    if page.imagedepth > 1 or page.samplesperpixel > 5:
        raise InputError(f"{name}: its pages have shape {page.shape}; save it with a frame a page")
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if page.photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.YCBCR) and not is_jpeg:
        raise InputError(f"{name}: its colours are Lab or YCbCr; save it as RGB or gray")


def _decode(name: str, page: TiffPage) -> Pixels:
    _check_page(name, page)
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
    if max(ends) > page.parent.filehandle.size:
        raise Damaged("is cut off")
    return _as_shown(page.asarray(maxworkers=1), page)


def _as_shown(stored: Pixels, page: TiffPage) -> Pixels:
    """A page's samples as upright gray or RGB."""
    image = np.moveaxis(stored, 0, -1) if page.axes.startswith("S") else stored
    # In ImageJ, a palette or an inverted scale is only a way to view the measured values.
    photometric = None if page.parent.is_imagej else page.photometric
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        palette = page.colormap.T >> (8 if page.colormap.max() > 255 else 0)
        palette = palette[:, 0] if (palette == palette[:, :1]).all() else palette
        image = palette.astype(np.uint8).take(image, axis=0)
    elif photometric == PHOTOMETRIC.MINISWHITE and image.dtype.kind in "bu":
        image = ~image if image.dtype == bool else 2**page.bitspersample - 1 - image
    elif photometric == PHOTOMETRIC.SEPARATED and image.dtype.kind == "u":
        white = np.iinfo(image.dtype).max
        inks, black = image[..., :3], image[..., 3:4]
        image = ((white - inks) * (1 - black / white)).round().astype(image.dtype)
    return Orientation.from_exif(page.tags.valueof("Orientation")).apply(plain(image))
