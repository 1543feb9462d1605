"""Write CSV files."""

import codecs
import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from bgsub.io.atomic import atomic_write

# What a spreadsheet would run as a formula, or turn into a number or a date.
_EVALUATED = re.compile(r"\s*[=+@-]|\d[\d\s.,:/eE%-]*$")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Save rows under a header. Text in them stays text in a spreadsheet."""
    with atomic_write(path) as file:
        table = csv.writer(codecs.getwriter("utf-8")(file, "backslashreplace"))
        table.writerow(columns)
        table.writerows(map(_inert, row) for row in rows)


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _EVALUATED.match(cell) else cell
