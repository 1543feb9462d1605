"""Write CSV files."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

# What a spreadsheet would run as a formula, or turn into a number or a date.
_EVALUATED = re.compile(r"\s*[=+@-]|\d[\d\s.,:/eE%-]*$")


def write_table(path: Path, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Save rows under a header. Text in them stays text in a spreadsheet."""
    with path.open("w", newline="", encoding="utf-8", errors="backslashreplace") as file:
        csv.writer(file).writerows([columns, *([_inert(cell) for cell in row] for row in rows)])


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _EVALUATED.match(cell) else cell
