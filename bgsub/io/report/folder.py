"""A comparison's files, which share a folder with those of `bgsub run` and leave them alone."""

from collections.abc import Iterable
from pathlib import Path

from bgsub.io.results import SUMMARY, ResultFolder, Summary, _read_summary

RECORD = "comparison.json"


class ComparisonFolder(ResultFolder):
    """A `ResultFolder` whose summary is published as comparison.json."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._drafts = path / ".unfinished-comparison"
        self._lock = path / ".unfinished-comparison.lock"

    def summary(self) -> Summary | None:
        return _read_summary(self.path / RECORD)

    def _refuse_foreign(self, names: Iterable[str], ours: set[str]) -> None:
        renamed = [RECORD if name == SUMMARY else name for name in names]
        super()._refuse_foreign(renamed, ours | {RECORD} if ours else ours)

    def _settle(self) -> None:
        draft, retired = self._drafts / SUMMARY, self._drafts / f"{RECORD}.old"
        if new := _read_summary(draft):
            if self.summary():
                (self.path / RECORD).rename(retired)
            if old := _read_summary(retired):
                self._remove({n: size for n, size in old["files"].items() if n not in new["files"]})
            for name in new["files"]:
                if name.endswith("/"):
                    (self.path / name).mkdir(exist_ok=True)
                elif (self._drafts / name).exists():
                    (self._drafts / name).replace(self.path / name)
            draft.replace(self.path / RECORD)
        super()._settle()  # With no summary among the drafts, this drops them.
