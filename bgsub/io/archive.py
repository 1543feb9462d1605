"""Named arrays in a versioned .npz file, with no pickle inside."""

import io
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Pixels
from bgsub.io.atomic import atomic_write
from bgsub.io.sources.files import reading


def save_arrays(path: Path, version: int, arrays: Mapping[str, Any]) -> None:
    """Write exactly `path`. An earlier file is replaced only once the new one is whole."""
    with atomic_write(path) as file:
        np.savez(file, format=version, **arrays)


def load_arrays(path: Path, version: int) -> dict[str, Pixels]:
    """Read a file of this version or an earlier one."""
    with reading(path):
        data = io.BytesIO(path.read_bytes())
    try:
        with np.lib.npyio.NpzFile(data, allow_pickle=False) as archive:
            # NumPy gives bytes for a member that is no array, and may stop short of its checksum.
            if archive.zip is None or archive.zip.testzip():
                raise ValueError("wrong checksum")
            arrays = {name: archive[name].view(np.ndarray) for name in archive}
        found = int(arrays["format"])
    except Exception:  # zipfile, its decompressors and NumPy raise a dozen types between them.
        raise InputError(f"{path}: not a model saved by bgsub, or damaged") from None
    if found > version:
        raise InputError(f"{path}: saved by a newer bgsub (format {found}); upgrade to open it")
    return arrays
