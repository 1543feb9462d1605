"""A folder of results, which appear whole or not at all.

Files are made in a hidden folder inside it and moved out when all are done, the summary last.
The summary lists them, which is how bgsub later tells its own files from the user's.
"""

import json
import os
import shutil
import zlib
from collections.abc import Generator, Iterable, Mapping, Sequence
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


def edited(path: Path) -> BgsubError:
    """The error for a file of a result that is no longer as it was written."""
    return BgsubError(
        f"{path} has changed since bgsub wrote it; move it, or replace the result with --overwrite"
    )


def write_summary(
    path: Path, facts: Mapping[str, Any], files: Mapping[str, int] | None = None
) -> Summary:
    """Save a summary, whole or not at all. It lists `files`, or else all that is beside it."""
    files = _list_files(path.parent) if files is None else files
    summary = {"format": FORMAT, "bgsub": __version__, **facts, "files": files}
    summary["checksum"] = checksum(summary)
    with atomic_write(path) as file:
        file.write(json.dumps(summary, indent=2).encode() + b"\n")
    return summary


def checksum(summary: Summary) -> str:
    """Of every other key and value, to tell whether a summary is still as it was written."""
    text = json.dumps({key: value for key, value in summary.items() if key != "checksum"})
    return f"{zlib.crc32(text.encode()):08x}"


class ResultFolder:
    """The results of one job. Jobs whose summaries have other names can share the folder.

    with folder.claim() as drafts:
        folder.check_room(["mask.mp4"])
        ...  # write drafts / "mask.mp4"
        folder.publish({"frames": 100})
    """

    def __init__(self, path: Path, summary_name: str = SUMMARY) -> None:
        self.path, self.summary_name = path, summary_name
        hidden = ".unfinished" if summary_name == SUMMARY else f".unfinished-{summary_name}"
        self._drafts, self._lock = path / hidden, path / f"{hidden}.lock"
        self._earlier = self._drafts / ".earlier"

    def summary(self) -> Summary | None:
        """The summary of the finished result that bgsub left here, if there is one."""
        return _read_summary(self.path / self.summary_name)

    def size(self, name: str) -> int | None:
        """The bytes in a file, as the summary lists them: 0 for a folder, None if it is missing."""
        path = self.path / name
        return None if not path.exists() else 0 if name.endswith("/") else path.stat().st_size

    def own_files(self, beginning: str | tuple[str, ...] = "") -> list[Path]:
        """What a run may delete: unfinished files, and the listed ones whose names begin so."""
        listed = summary["files"] if (summary := self.summary()) else {}
        named = (self.path / name for name in listed if name.startswith(beginning))
        return [*named, *self._drafts.rglob("*")]

    def check_room(self, names: Iterable[str]) -> None:
        """Refuse if one of these names is taken by something that bgsub did not write."""
        ours = {*earlier["files"], self.summary_name} if (earlier := self.summary()) else set()
        for name in (*names, self.summary_name):
            path = self.path / name
            usable = name.endswith("/") and path.is_dir() and not any(path.iterdir())
            if name not in ours and os.path.lexists(path) and not usable:
                raise BgsubError(
                    f"{path} is in the way, and bgsub replaces only its own files; "
                    "move it, or choose another folder with -o"
                )

    @contextmanager
    def claim(self) -> Generator[Path, None, None]:
        """Keep other runs out, and give an empty folder to write in. Unpublished files vanish."""
        from filelock import FileLock, Timeout  # Slow to import, and not needed for reading.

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
        self.check_room(name for name in written if not name.endswith("/"))
        if earlier := self.summary():
            # A file that is no longer asked for goes too, unless the user has edited it.
            unwanted = (
                name
                for name, size in earlier["files"].items()
                if name in written or (name not in keep and self.size(name) == size)
            )
            self._set_aside(unwanted)
        summary = write_summary(self._drafts / self.summary_name, facts, {**keep, **written})
        self._settle()
        return summary

    def _set_aside(self, names: Iterable[str]) -> None:
        """Move the earlier files out before any new one moves in, so that this can be undone."""
        self._earlier.mkdir()
        try:
            _move([self.summary_name, *names], self.path, self._earlier)
        except PermissionError as error:  # Windows does not move a file that is open.
            raise BgsubError(
                f"{error.filename} cannot be replaced, so the earlier result stays; "
                "close the program that has it open, or check its permissions"
            ) from None

    def _settle(self) -> None:
        """Move the drafts into place if they are whole, or else put the earlier files back.

        Every step can be done again, so the next run completes a move that a kill cut short.
        """
        for source in self._drafts, self._earlier:
            summary = _read_summary(source / self.summary_name)
            if summary and not (self.path / self.summary_name).exists():
                _move([*summary["files"], self.summary_name], source, self.path)
        if self._drafts.exists():
            shutil.rmtree(self._drafts)


def _move(names: Sequence[str], source: Path, target: Path) -> None:
    """Move those of the files that are in `source`, and remove the folders that this empties."""
    for name in names:
        if name.endswith("/"):
            (target / name).mkdir(exist_ok=True)
        elif (source / name).is_file():
            (target / name).parent.mkdir(exist_ok=True)
            (source / name).replace(target / name)
    for name in reversed(names):
        if name.endswith("/"):
            _remove_if_possible(source / name)


def _remove_if_possible(path: Path) -> None:
    """Delete a file or an empty folder, unless the system refuses."""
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
    """None unless bgsub wrote it. The listed files may get deleted, so none may lie outside."""
    try:
        summary: Summary = json.loads(path.read_bytes())
        names = [PurePosixPath(name.replace("\\", "/")) for name in summary["files"].keys()]  # noqa: SIM118
        inside = not any(n.is_absolute() or ".." in n.parts or ":" in str(n) for n in names)
        return summary if inside and summary["format"] == FORMAT and "bgsub" in summary else None
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError):
        return None
