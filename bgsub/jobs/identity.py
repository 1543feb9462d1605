"""What a result was made from, to tell whether an earlier one is still the answer."""

import hashlib
import os
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bgsub.io.sources import Footage, Position, open_source
from bgsub.jobs.options import Options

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

    def plain(value: object) -> object:
        if isinstance(value, str | os.PathLike):
            files = open_source(value, still_ok=True).paths
            return {"name": Path(value).name, "fingerprint": _of_files(files)}
        return list(value) if isinstance(value, tuple) else value

    settings = asdict(options)
    numbers = "scale", "sensitivity", "min_area", "min_event", "merge_gap"
    return settings | {
        **{name: float(settings[name]) for name in numbers},
        "start": str(Position.parse(options.start or 0)),
        "end": None if options.end is None else str(Position.parse(options.end)),
        "regions": [plain(region) for region in options.regions],
        "exclude": [plain(region) for region in options.exclude],
        "reference": plain(options.reference),
    }


def _of_files(paths: Sequence[Path]) -> str:
    """Sizes and dates stand for the contents, which may take minutes to read."""
    with paths[0].open("rb") as first:
        digest = hashlib.sha256(first.read(HEAD_BYTES))
    for path in paths:
        status = path.stat()
        digest.update(os.fsencode(f"{path.name}/{status.st_size}/{status.st_mtime_ns}/"))
    return digest.hexdigest()[:32]
