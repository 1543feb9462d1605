"""How a TIFF's pages make frames and when they were taken, from ImageJ, OME or ScanImage."""

import json
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import median
from xml.etree import ElementTree

from tifffile import TiffFile, TiffPage

from bgsub.errors import InputError
from bgsub.io.sources.reader import as_damage

# Time units as people type them into ImageJ, without a plural's s.
_UNITS = {
    "ns nsec nanosecond": 1e-9, "us usec microsecond": 1e-6, "ms msec millisecond": 1e-3,
    "s sec second": 1, "m min minute": 60, "h hr hour": 3600, "d day": 86400, "wk week": 604800,
}  # fmt: skip
_SECONDS_IN = {name: seconds for names, seconds in _UNITS.items() for name in names.split()}


@dataclass
class Layout:
    """The axes that the pages run through, slowest first, and the seconds between frames.

    `times` are those of each frame, if the file lists them. An unknown interval is 0 or NaN.
    """

    axes: list[tuple[str, int]]
    interval: float = 0
    times: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        """Count the times from 0. Those that do not rise, as from a coarse clock, give a mean."""
        gaps = [later - earlier for earlier, later in pairwise(self.times)]
        if gaps and all(0 < gap < math.inf for gap in gaps):
            self.interval, self.times = median(gaps), [time - self.times[0] for time in self.times]
        else:
            self.interval, self.times = self.interval or sum(gaps) / max(1, len(gaps)), []

    @property
    def pages(self) -> int:
        """How many pages the file says that it has."""
        return math.prod(size for _, size in self.axes)

    @property
    def fps(self) -> float | None:
        """The usual rate, if the file states one."""
        return 1 / self.interval if 0 < self.interval < math.inf else None

    def channels(self, name: str) -> tuple[int, bool]:
        """How many pages make a frame, and whether each channel's pages all come together."""
        axes = [(axis, size) for axis, size in self.axes if size > 1]
        if len(axes) < 2:
            return 1, False  # Writers often label the only axis as slices or channels.
        channels = dict(axes).get("channels", 0)
        if len(axes) == 2 and 2 <= channels <= 3:
            return channels, axes[0][0] == "channels"
        held = " by ".join(f"{size} {axis}" for axis, size in axes)
        raise InputError(
            f"{name}: is a hyperstack of {held}; export one slice, in up to 3 channels"
        )


def declared_layout(tiff: TiffFile, name: str) -> Layout:
    """What the file's description says. `name` names it in errors."""
    first = tiff.pages.first
    with as_damage("has a description that cannot be understood"):
        if tiff.imagej_metadata:
            return _imagej(tiff)
        if tiff.is_ome:
            return _ome(first, name)
        if re.search(r"^(SI|scanimage|state\.acq)\.", _scanimage_header(first), re.MULTILINE):
            return _scanimage(tiff)
        axes: list[tuple[str, int]] = []
        if (first.shaped_description or "").startswith("{"):
            described = json.loads(first.description)
            shape, pages = described["shape"], math.prod(described["shape"]) // first.size
            for letter, size in zip(described.get("axes", "Q" * len(shape)), shape, strict=True):
                if math.prod(n for _, n in axes) < pages:
                    axes.append(("channels" if letter == "C" else "planes", size))
        return Layout(axes)


def _seconds(value: str | float, unit: str) -> float:
    """NaN if the unit is not known. Micro comes in three spellings."""
    unit = re.sub(r"µ|μ|\\u00b5", "u", str(unit).lower()).strip(". ")
    return float(value) * _SECONDS_IN.get(unit, _SECONDS_IN.get(unit.removesuffix("s"), math.nan))


def _imagej(tiff: TiffFile) -> Layout:
    imagej = tiff.imagej_metadata or {}
    axes = [(axis, int(imagej.get(axis, 1))) for axis in ("frames", "slices", "channels")]
    if tiff.pages.first.samplesperpixel > 1 or Layout(axes).pages != imagej.get("images"):
        axes = [("frames", int(imagej.get("images", 1)))]
    if interval := imagej.get("finterval"):
        return Layout(axes, _seconds(interval, imagej.get("tunit", "s")))
    return Layout(axes, 1 / imagej["fps"] if imagej.get("fps") else 0)


def _ome(first: TiffPage, name: str) -> Layout:
    images = ElementTree.fromstring(first.description).findall(".//{*}Pixels")
    if len({uuid.text for image in images for uuid in image.findall(".//{*}UUID")}) > 1:
        if any(int(image.get("SizeC", 1)) * int(image.get("SizeZ", 1)) > 1 for image in images):
            raise InputError(f"{name}: is part of a hyperstack in several files; export one stack")
        images = []  # The sizes are those of all the files together.
    if len(images) > 1:
        raise InputError(f"{name}: holds {len(images)} separate series; export one of them")
    if not images:
        return Layout([])
    pixels, names = images[0].attrib, {"T": "frames", "Z": "slices", "C": "channels"}
    sizes = {letter: int(pixels[f"Size{letter}"]) for letter in names}
    sizes["C"] = max(1, sizes["C"] // first.samplesperpixel)
    planes = sorted(
        (int(p["TheT"]), int(p["TheZ"]), _seconds(p["DeltaT"], p.get("DeltaTUnit", "s")))
        for p in (plane.attrib for plane in images[0].findall("{*}Plane[@DeltaT][@TheC='0']"))
    )
    return Layout(
        [(names[letter], sizes[letter]) for letter in pixels["DimensionOrder"][:1:-1]],
        _seconds(pixels.get("TimeIncrement", 0), pixels.get("TimeIncrementUnit", "s")),
        [time for _, _, time in planes],
    )


def _scanimage_header(page: TiffPage) -> str:
    """Lines of `name = value`. Versions before 2016 keep them in the description."""
    return f"{page.software}\n{page.description}".replace("\r", "\n")


def _scanimage(tiff: TiffFile) -> Layout:
    def setting(*names: str, page: int = 0) -> list[float]:
        """The numbers of the first of these settings that is there. Versions name them apart."""
        header = _scanimage_header(tiff.pages.get(page).aspage())
        lines = (re.search(rf"\b{name} ?=(.*)", header) for name in names)
        value = next((line[1] for line in lines if line), "")
        return [float(number) for number in re.findall(r"\d+\.?\d*(?:e-?\d+)?", value)]

    (channels,) = setting("numberOfChannelsSave") or [len(setting("channels?Save")) or 1]
    (slices,) = setting("actualNumSlices", "numSlices", "stackNumSlices", "numberOfZSlices") or [1]
    if "hStackManager.enable = false" in tiff.pages.first.software:
        slices = 1
    frames = len(tiff.pages) // int(channels * slices)
    (rate,) = setting("scanFrameRate", "frameRate") or [math.inf]
    (averaged,) = setting("logAverageFactor", "loggingAverageFactor", "numAvgFramesSave") or [1]

    def stamps(numbers: Iterable[int]) -> list[float]:
        pages = (number * int(channels) for number in numbers)
        return [time for page in pages for time in setting("frameTimestamps_sec", page=page)]

    # Reading every page's time is slow, so it is done only if the last one shows a pause.
    interval, ends = averaged / rate, stamps([0, frames - 1])
    paused = len(ends) == 2 and ends[1] - ends[0] > frames * interval
    axes = [("frames", frames), ("slices", int(slices)), ("channels", int(channels))]
    return Layout(axes, interval, stamps(range(frames)) if paused else [])
