"""The table of blobs, in the input's own pixels."""

import csv
from contextlib import suppress
from pathlib import Path

from bgsub.analysis.blobs import Measures, find_blobs
from bgsub.frames import Separation
from bgsub.io.outputs import Output


class Objects(Output):
    """A row for each blob of each frame. The input is `zoom` times as wide and as high."""

    def __init__(self, path: Path, zoom: tuple[float, float]) -> None:
        self._zoom = zoom
        self._file = path.open("w", newline="", encoding="utf-8")
        self._table = csv.writer(self._file)
        self._table.writerow(["frame", "time", *Measures._fields])

    def write(self, separation: Separation) -> None:
        self._table.writerows(
            [separation.index, round(separation.time, 6), *blob.measures(*self._zoom)]
            for blob in find_blobs(separation.mask)
        )

    def finish(self, end: float) -> None:
        self._file.close()

    def close(self) -> None:
        with suppress(OSError):  # The fault that stopped the writing is already on its way.
            self._file.close()
