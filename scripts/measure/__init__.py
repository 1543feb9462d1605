"""The sections of scripts/benchmark.py. Each takes a `Setup` and prints markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

SAMPLES = Path(__file__).resolve().parents[2] / "sample_videos"


@dataclass(frozen=True)
class Setup:
    """Where the footage is, where files may be written, and how much to measure."""

    footage: Path
    scratch: Path
    only: Sequence[str] = ()
    frames: int | None = None
    repeats: int = 3

    def chosen(self, paths: Iterable[Path]) -> list[Path]:
        kept = (path for path in paths if not self.only or path.stem in self.only)
        return sorted(kept, key=lambda path: path.name.casefold())

    @property
    def scenes(self) -> list[Path]:
        return self.scenes_in("scenes")

    def scenes_in(self, folder: str) -> list[Path]:
        return self.chosen(path.parent for path in self.footage.glob(f"{folder}/*/groundtruth"))

    @property
    def samples(self) -> list[Path]:
        return self.chosen(SAMPLES.glob("*.mp4"))


def print_table(caption: str, columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print each row as soon as it is measured, with floats to three decimals."""
    print(f"{caption}\n\n| {' | '.join(columns)} |\n|---|{'--:|' * (len(columns) - 1)}")
    for row in rows:
        cells = (f"{cell:.3f}" if isinstance(cell, float) else str(cell) for cell in row)
        print(f"| {' | '.join(cells)} |", flush=True)
    print()
