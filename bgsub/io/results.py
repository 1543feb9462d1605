"""A folder of results, which appear whole or not at all.

Files are made in a hidden folder inside it and moved out when all are done, the summary last.
The summary lists them, which is how bgsub later tells its own files from the user's.
"""

import json
import os
import shutil
from collections.abc import Generator, Iterable, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from bgsub import __version__
from bgsub.errors import BgsubError
from bgsub.io.atomic import atomic_write

FORMAT = 1
SUMMARY = "summary.json"
Summary = dict[str, Any]


@dataclass(frozen=True)
class Result:
    """Where the files are, what their summary says, and whether they were there already."""

    folder: Path
    summary: Summary
    up_to_date: bool = False


@contextmanager
def writing_to(folder: Path) -> Generator[None, None, None]:
    """Turn a full disk, a lack of permission and the like into an error for the user."""
    try:
        yield
    except OSError as error:
        cause = (error.strerror or str(error)).lower()
        raise BgsubError(
            f"{folder}: cannot write the results ({cause}); fix that, or choose another -o"
        ) from error


def write_summary(
    path: Path, facts: Mapping[str, Any], files: Mapping[str, int] | None = None
) -> Summary:
    """Save a summary, whole or not at all. It lists `files`, or else all that is beside it."""
    files = _list_files(path.parent) if files is None else files
    summary = {"format": FORMAT, "bgsub": __version__, **facts, "files": files}
    with atomic_write(path) as file:
        file.write(json.dumps(summary, indent=2).encode() + b"\n")
    return summary


class ResultFolder:
    """The results of one job. Jobs whose summaries have other names can share the folder.

    with folder.claim() as drafts:
        folder.check_room(["mask.mp4"])
        ...  # write drafts / "mask.mp4"
        folder.publish({"frames": 100})
    """

    def __init__(self, path: Path, summary_name: str = SUMMARY) -> None:
        self.path, self._summary_name = path, summary_name
        hidden = ".unfinished" if summary_name == SUMMARY else f".unfinished-{summary_name}"
        self._drafts, self._lock = path / hidden, path / f"{hidden}.lock"

    def summary(self) -> Summary | None:
        """The summary of the finished result that bgsub left here, if there is one."""
        return _read_summary(self.path / self._summary_name)

    def size(self, name: str) -> int | None:
        """The bytes in a file, as the summary lists them: 0 for a folder, None if it is missing."""
        path = self.path / name
        return None if not path.exists() else 0 if name.endswith("/") else path.stat().st_size

    def check_room(self, names: Iterable[str], inputs: Iterable[Path] = ()) -> None:
        """Refuse, before any work is done, if files or folders of these names can't be written."""
        earlier = self.summary()
        ours = earlier["files"] if earlier else {}
        self._refuse_foreign(names, earlier)
        home = self.path.resolve()
        for path in inputs if ours else ():
            real = path.resolve()
            if real.is_relative_to(home) and any(
                real.relative_to(home).as_posix() + end in ours for end in ("", "/")
            ):
                raise BgsubError(
                    f"{path} is an input, and part of the result that would be replaced; "
                    "choose another folder with -o"
                )

    @contextmanager
    def claim(self) -> Generator[Path, None, None]:
        """Keep other runs out, and give an empty folder to write in. Unpublished files vanish."""
        from filelock import FileLock, Timeout  # Slow to import, and only reading is often enough.

        is_new = not os.path.lexists(self.path)
        with writing_to(self.path), ExitStack() as cleanup:
            self.path.mkdir(parents=True, exist_ok=True)
            if is_new:
                cleanup.callback(_remove_if_possible, self.path)
            try:
                cleanup.enter_context(FileLock(self._lock, timeout=0))
            except Timeout:
                raise BgsubError(f"{self.path}: another bgsub is writing there right now") from None
            cleanup.callback(_remove_if_possible, self._lock)
            self._settle()
            cleanup.callback(self._settle)
            self._drafts.mkdir()
            yield self._drafts

    def publish(self, facts: Mapping[str, Any], *, keep: Mapping[str, int] = {}) -> Summary:
        """Put the written files in place of the earlier result, but for its files in `keep`."""
        written = _list_files(self._drafts)
        self._refuse_foreign((name for name in written if not name.endswith("/")), self.summary())
        summary = write_summary(self._drafts / self._summary_name, facts, {**keep, **written})
        self._settle()
        return summary

    def _settle(self) -> None:
        """Move the drafts into place if their summary says they are whole, or else drop them.

        Every step can be done again, so the next run completes a move that a kill cut short.
        """
        if new := _read_summary(self._drafts / self._summary_name):
            retired = self._drafts / "summary.old"
            if self.summary():
                (self.path / self._summary_name).rename(retired)
            if old := _read_summary(retired):
                self._remove({n: size for n, size in old["files"].items() if n not in new["files"]})
            for name in (*new["files"], self._summary_name):
                if name.endswith("/"):
                    (self.path / name).mkdir(exist_ok=True)
                elif (self._drafts / name).exists():
                    (self._drafts / name).replace(self.path / name)
        if self._drafts.exists():
            shutil.rmtree(self._drafts)

    def _remove(self, files: Mapping[str, int]) -> None:
        """Delete what is still as bgsub wrote it: a file that was edited since is the user's."""
        for name in sorted(files, reverse=True):
            if name.endswith("/"):
                _remove_if_possible(self.path / name)
            elif self.size(name) == files[name]:
                (self.path / name).unlink()

    def _refuse_foreign(self, names: Iterable[str], earlier: Summary | None) -> None:
        ours = {*earlier["files"], self._summary_name} if earlier else set()
        for name in (*names, self._summary_name):
            path = self.path / name
            usable = name.endswith("/") and path.is_dir() and not any(path.iterdir())
            if name not in ours and os.path.lexists(path) and not usable:
                raise BgsubError(
                    f"{path} is in the way, and bgsub replaces only its own files; "
                    "move it, or choose another folder with -o"
                )


def _remove_if_possible(path: Path) -> None:
    """A folder that holds anything stays, and on Windows so does an open file."""
    with suppress(OSError):
        (path.rmdir if path.is_dir() else path.unlink)()


def _list_files(folder: Path) -> dict[str, int]:
    """The size of each file by its name. Folders end in a slash, and precede what they hold."""
    files = {}
    for path in sorted(folder.rglob("*")):
        name = path.relative_to(folder).as_posix()
        files.update({f"{name}/": 0} if path.is_dir() else {name: path.stat().st_size})
    return files


def _read_summary(path: Path) -> Summary | None:
    """None unless bgsub wrote it. Its list says what may be deleted, so it must stay inside."""
    try:
        summary: Summary = json.loads(path.read_bytes())
        names = [PurePosixPath(name.replace("\\", "/")) for name in summary["files"].keys()]  # noqa: SIM118
        inside = not any(n.is_absolute() or ".." in n.parts or ":" in str(n) for n in names)
        return summary if inside and summary["format"] == FORMAT and "bgsub" in summary else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return None
