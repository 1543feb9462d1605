"""What a user may choose about a job. Nothing numerical is imported here, so --help is quick."""

import math
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self, TypeVar, cast

from bgsub.engine.settings import METHODS, Method, Settings, check_tuning
from bgsub.errors import InputError
from bgsub.io.camera.address import mistaken_address
from bgsub.io.sources.files import StrPath
from bgsub.io.sources.position import Position
from bgsub.masking.parameters import MaskParameters

Name = TypeVar("Name", bound=str)
Region = StrPath | Sequence[float] | Sequence[Sequence[float]]

# What each --write name puts in the result folder.
OUTPUTS = {
    "background": ("background.mp4",),
    "mask": ("mask.mp4",),
    "side-by-side": ("side_by_side.mp4",),
    "foreground": ("foreground.mp4",),
    "overlay": ("overlay.mp4",),
    "masks": ("masks/",),
    "plate": ("plate.png",),
    "stacks": ("background.tif", "foreground.tif"),
    "cutout": ("cutout.mov",),
    "erased": ("erased.mp4",),
    "replaced": ("replaced.mp4",),
    "objects": ("objects.csv",),
    "tracks": ("tracks.csv", "track_totals.csv", "tracks.png"),
    "events": ("events.csv",),
    "clips": ("clips/",),
    "review": ("review.html",),
    "regions": ("regions.png",),
}
DEFAULT_OUTPUTS = ("background", "mask", "side-by-side")
DEFAULT_METHODS = METHODS[:3]  # Those that `compare` runs.
BLUR = "blur"  # The default backdrop: the scene itself, out of focus.


class Circle(NamedTuple):
    """A region that was given as circle:x,y,r. Three bare numbers are more likely a slip."""

    x: float
    y: float
    radius: float


@dataclass(frozen=True)
class Options:
    """Everything that a result depends on, besides the footage. docs/commands.md explains each."""

    method: Method = "rpca"
    rank: int | None = None
    lam: float | None = None
    gray: bool = False
    scale: float = 1.0
    fps: float | None = None
    start: str | float | None = None
    end: str | float | None = None
    sensitivity: float = 1.0
    min_area: float = 0
    regions: Sequence[Region] = ()
    exclude: Sequence[Region] = ()
    reference: StrPath | None = None
    min_event: float = 0.2
    merge_gap: float = 2.0
    count: int | None = None
    zones: Mapping[str, Region] = field(default_factory=dict)
    pixel_size: str | None = None
    backdrop: StrPath | None = None

    @classmethod
    def among(cls, values: Mapping[str, Any]) -> Self:
        """The options among a call's or a command line's arguments. None leaves the default."""
        given = (each.name for each in fields(cls) if values.get(each.name) is not None)
        return cls(**{name: values[name] for name in given})

    def __post_init__(self) -> None:
        if self.method not in METHODS:
            raise InputError(f"unknown method {self.method!r}; choose from {', '.join(METHODS)}")
        check_tuning([self.method], rank=self.rank, lam=self.lam)
        if not 0 < self.sensitivity < math.inf:
            raise InputError(f"sensitivity must be above 0, not {self.sensitivity}")
        for name in ("min_area", "min_event", "merge_gap"):
            if not 0 <= getattr(self, name) < math.inf:
                raise InputError(f"{name} must be 0 or more, not {getattr(self, name)}")
        if self.count is not None and not (isinstance(self.count, Integral) and self.count > 0):
            raise InputError(f"count must be a whole number above 0, not {self.count!r}")
        parse_pixel_size(self.pixel_size)
        # Each value gets one plain form, which JSON can hold and which tells equal settings.
        forms: dict[Callable[[Any], object], tuple[str, ...]] = {
            float: ("lam", "scale", "fps", "sensitivity", "min_area", "min_event", "merge_gap"),
            int: ("rank", "count"),
            bool: ("gray",),
            lambda place: Position.parse(place).value: ("start", "end"),
            _parse_regions: ("regions", "exclude"),
            parse_zones: ("zones",),
            parse_backdrop: ("backdrop",),
        }
        for convert, names in forms.items():
            for name in names:
                if (value := getattr(self, name)) is not None:
                    object.__setattr__(self, name, convert(value))

    @property
    def implied_outputs(self) -> list[str]:
        """What is written unasked, since these options would otherwise go unchecked or unused."""
        implied = {
            "regions": self.regions or self.exclude or self.zones,
            "tracks": self.count or self.zones or self.pixel_size,
            "replaced": self.backdrop,
        }
        return [name for name, reason in implied.items() if reason]

    @property
    def settings(self) -> Settings:
        """What the engine needs of these, with areas in the pixels that it is given."""
        mask = MaskParameters(self.sensitivity, self.min_area * self.scale**2)
        return Settings(self.method, mask, rank=self.rank, lam=self.lam)

    @property
    def files(self) -> list[Path]:
        """The reference, the mask images and the backdrop."""
        named = (self.reference, *self.regions, *self.exclude, *self.zones.values())
        files = [Path(name) for name in named if isinstance(name, str | PathLike)]
        return [*files, self.backdrop] if isinstance(self.backdrop, Path) else files


def parse_outputs(names: str | Iterable[str]) -> tuple[str, ...]:
    """The names that --write was given, and those that the review page links to."""
    chosen = parse_names(names, OUTPUTS, "output")
    return tuple(dict.fromkeys((*chosen, "events", "clips"))) if "review" in chosen else chosen


def parse_methods(names: str | Iterable[str]) -> tuple[Method, ...]:
    """The names that --methods was given."""
    if chosen := parse_names(names, METHODS, "method"):
        return chosen
    raise InputError(f"no method is named; choose from {', '.join(METHODS)}")


def parse_names(names: str | Iterable[str], known: Collection[Name], kind: str) -> tuple[Name, ...]:
    """The known names in a text with commas, or in several such texts, each once."""
    given = map(str.strip, (names if isinstance(names, str) else ",".join(names)).split(","))
    chosen = tuple(dict.fromkeys(name.lower().replace("_", "-") for name in given if name))
    for name in chosen:
        if name not in known:
            raise InputError(f"unknown {kind} {name!r}; choose from {', '.join(known)}")
    return cast("tuple[Name, ...]", chosen)


def parse_region(region: Region) -> tuple[float, ...] | Path:
    """`x, y, w, h`; a polygon's `x1, y1, x2, y2, ...`; a circle; or a mask image's whole path."""
    if isinstance(region, Circle):
        return region
    if isinstance(region, str) and region.lower().startswith("circle:"):
        match _numbers(region.partition(":")[2]):
            case x, y, radius if radius >= 1:
                return Circle(x, y, radius)
        raise InputError(f"a circle is circle:x,y,r with a radius of 1 or more, not {region!r}")
    if isinstance(region, PathLike) or (isinstance(region, str) and _names_a_file(region)):
        return Path(region).absolute()
    numbers = _numbers(region)
    if len(numbers) < 4 or len(numbers) % 2:
        raise InputError(
            "a region is x,y,w,h, a polygon x1,y1,x2,y2,x3,y3,..., circle:x,y,r or a mask image, "
            f"not {region!r}"
        )
    if len(numbers) == 4 and min(numbers[2:]) < 1:
        raise InputError(f"the region {region!r} is empty: its width and height must be 1 or more")
    return numbers


def parse_zones(zones: Mapping[str, Region] | Iterable[str] | str) -> dict[str, Region]:
    """Regions by their names, from a mapping or from texts of the form NAME=REGION."""
    if isinstance(zones, Mapping):
        named = list(zones.items())
    else:
        texts = [zones] if isinstance(zones, str) else zones
        named = [str(text).partition("=")[::2] for text in texts]
    parsed: dict[str, Region] = {}
    for given, region in named:
        name = str(given).strip()
        if not (name and name.isprintable()) or (isinstance(region, str) and not region):
            raise InputError(f"a zone is NAME=REGION, as in nest=10,20,80,60, not {given!r}")
        if name in parsed:
            raise InputError(f"two zones are named {name!r}; give each a name of its own")
        parsed[name] = parse_region(region)
    return parsed


def parse_pixel_size(text: str | None) -> tuple[float, str]:
    """A pixel's length and its unit, from 0.8mm or from a length over its pixels, 40cm/500."""
    if text is None:
        return 1, "px"
    found = re.fullmatch(
        r"\s*([\d.]+(?:e-?\d+)?)\s*([^\W\d]+)\s*(?:/\s*([\d.]+)(?:px)?)?", str(text)
    )
    match found and (found[2], *_numbers(f"{found[1]} {found[3] or 1}")):
        case str(unit), float(length), float(pixels) if length > 0 and pixels > 0:
            return length / pixels, unit
    raise InputError(
        f"a pixel's size is a length with its unit, as in 0.8mm, or 40cm/500 if 500 pixels are "
        f"40 cm; not {text!r}"
    )


def parse_backdrop(backdrop: StrPath) -> str | Path:
    """`blur`, a colour as `#rrggbb`, or the whole path of a picture or footage."""
    from PIL import ImageColor

    if isinstance(backdrop, str):
        if backdrop.lower() == BLUR:
            return BLUR
        with suppress(ValueError):
            return "#" + bytes(ImageColor.getrgb(backdrop)[:3]).hex()
    name = str(backdrop)
    if not os.path.exists(name):  # noqa: PTH110 (Path.exists raises where access is denied)
        raise InputError(
            f"the backdrop {mistaken_address(Path(name)) or name!r} is no file or colour; "
            'give blur, a colour such as green or "#00b140", or the path of an image or a video'
        )
    return Path(name).absolute()


def _parse_regions(given: Any) -> tuple[Region, ...]:
    """A list of regions, or one region on its own."""
    is_one = isinstance(given, str | PathLike) or any(isinstance(x, Real) for x in given)
    return tuple(map(parse_region, [given] if is_one else given))


def _numbers(region: str | Sequence[float] | Sequence[Sequence[float]]) -> tuple[float, ...]:
    """The numbers in a text or a list; none unless all are finite."""
    try:
        if isinstance(region, str):
            numbers = tuple(map(float, re.findall(r"[^\s,;:()\[\]]+", region)))
        else:
            numbers = tuple(float(number) for part in region for number in _coordinates(part))
    except (TypeError, ValueError):
        return ()
    return numbers if all(map(math.isfinite, numbers)) else ()


def _names_a_file(text: str) -> bool:
    """It has a letter, and is not a list of numbers with a slip in it."""
    return bool(re.search(r"[^\W\d]", text)) and not re.fullmatch(r"\w+(, ?\w+)+", text)


def _coordinates(part: float | Iterable[float]) -> tuple[float, ...]:
    if isinstance(part, Iterable):
        x, y = part
        return x, y
    return (part,)
