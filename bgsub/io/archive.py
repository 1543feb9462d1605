"""Named arrays in a versioned .npz file, with no pickle inside."""

import os
import tempfile
import zipfile
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bgsub.errors import InputError
from bgsub.frames import Pixels


def save_arrays(path: Path, version: int, arrays: Mapping[str, Any]) -> None:
    """Write exactly `path`. An earlier file is replaced only once the new one is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent, prefix=f".{path.name}.") as folder:
        draft = Path(folder, "draft")
        with draft.open("wb") as file:
            np.savez(file, format=version, **arrays)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)


def load_arrays(path: Path, version: int) -> dict[str, Pixels]:
    """Read a file of this version or an earlier one."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        found = int(arrays["format"])
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except (KeyError, TypeError, ValueError, EOFError, zipfile.BadZipFile, zlib.error):
        raise InputError(f"{path}: not a model saved by bgsub, or damaged") from None
    if found > version:
        raise InputError(f"{path}: saved by a newer bgsub (format {found}); upgrade to open it")
    return arrays
