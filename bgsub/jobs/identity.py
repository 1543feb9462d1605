"""What a result was made from, to tell whether an earlier one is still the answer."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from bgsub.io.sources import Footage, Position, open_source
from bgsub.io.sources.files import StrPath
from bgsub.jobs.options import BLUR, Options, Region, parse_pixel_size

HEAD_BYTES = 1 << 16  # Of the first file, to tell apart files that share a name, size and date.


def fingerprint(footage: Footage) -> str:
    """Changes whenever the footage does, but not when its folder is moved."""
    if footage.paths:
        return _of_files(footage.paths)
    digest = hashlib.sha256()
    for frame in footage.frames():
        (image,) = frame.picture.planes
        digest.update(f"{image.shape} {image.dtype}".encode())
        digest.update(image.data)
    return digest.hexdigest()[:32]


def describe(options: Options) -> dict[str, Any]:
    """The options as summary.json holds them: equal exactly when they mean the same."""
    shared = {name: value for name, value in vars(options).items() if name != "backdrop"}
    return shared | {
        "start": str(Position.parse(options.start or 0)),
        "end": None if options.end is None else str(Position.parse(options.end)),
        "regions": [_describe_region(region) for region in options.regions],
        "exclude": [_describe_region(region) for region in options.exclude],
        "reference": None if options.reference is None else _describe_file(options.reference),
        "zones": {name: _describe_region(zone) for name, zone in options.zones.items()},
        "pixel_size": options.pixel_size and list(parse_pixel_size(options.pixel_size)),
    }


def describe_outputs(options: Options) -> dict[str, Any]:
    """As `describe`, for the options that only one output depends on, under its name."""
    backdrop = options.backdrop or BLUR
    described = backdrop if isinstance(backdrop, str) else _describe_file(backdrop)
    return {"replaced": {"backdrop": described}}


def truth_fingerprint(indices: Iterable[int], paths: Sequence[Path]) -> str:
    """Changes whenever the labels do, or the frames that they belong to."""
    return hashlib.sha256(f"{list(indices)} {_of_files(paths)}".encode()).hexdigest()[:32]


def _describe_region(region: Region) -> object:
    return _describe_file(region) if isinstance(region, str | os.PathLike) else list(region)


def _describe_file(path: StrPath) -> dict[str, str]:
    footage = open_source(path, still_ok=True)
    return {"name": Path(footage.info.name).name, "fingerprint": fingerprint(footage)}


def _of_files(paths: Sequence[Path]) -> str:
    """Sizes and dates stand for the contents, which may take minutes to read."""
    with paths[0].open("rb") as first:
        digest = hashlib.sha256(first.read(HEAD_BYTES))
    for path in paths:
        status = path.stat()
        digest.update(os.fsencode(f"{path.name}/{status.st_size}/{status.st_mtime_ns}/"))
    return digest.hexdigest()[:32]
