"""What every command shows, and how it exits."""

import os
import re
import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from bgsub.engine.observer import Observer

DONE, FAILED, DAMAGED, INTERRUPTED = 0, 1, 3, 130  # argparse exits with 2 for wrong usage.


def say(line: str) -> None:
    """Print a line of the report."""
    try:
        print(_printable(line), flush=True)
    except BrokenPipeError:  # As after `| head`. The exit status must still be that of the work.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def warn(message: str) -> None:
    """Print an error or a warning, on one line."""
    print(f"bgsub: {_printable(message)}", file=sys.stderr)


def say_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print rows in columns under a header."""
    lines = [[_printable(str(cell)) for cell in row] for row in (columns, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())


def say_motion(summary: Mapping[str, Any]) -> None:
    """Print how much of a result has motion in it."""
    if moving := summary["frames_with_motion"]:
        events = plural(summary["events"], "event")
        say(f"Motion in {plural(moving, 'frame')} ({moving / summary['frames']:.0%}), {events}")
    elif showing := summary.get("frames_with_foreground"):
        say(f"Nothing moves from its place; there is foreground in {plural(showing, 'frame')}")
    else:
        say("Nothing moves")


def exit_status(summary: Mapping[str, Any], prefix: str = "") -> int:
    """How a command with this result exits. Says what was lost, if anything, after `prefix`."""
    if summary["complete"]:
        return DONE
    warn(prefix + summary["damage"])
    return DAMAGED


def file_names(summary: Mapping[str, Any]) -> str:
    """A result's files and folders, without what is in the folders."""
    return ", ".join(name for name in summary["files"] if "/" not in name[:-1])


def plural(number: int, noun: str) -> str:
    """A number with its noun, as in 1 event or 2 events."""
    return f"{number} {noun}{'s' * (number != 1)}"


class Progress(Observer):
    """A bar for each stage, with its rate and time left, where stderr is a terminal."""

    def __init__(self, *, quiet: bool, unit: str = "") -> None:
        self._quiet, self._unit = quiet, unit
        self._stage = ""
        self._bar: Any = None

    def progress(self, stage: str, done: int, total: int | None) -> None:
        if self._quiet or not sys.stderr.isatty():
            return
        if stage != self._stage:
            from tqdm import tqdm

            self.close()
            tqdm.monitor_interval = 0  # No thread of its own.
            self._stage = stage
            self._bar = tqdm(
                desc=stage, total=total, initial=done, unit=self._unit, leave=False, miniters=1,
                dynamic_ncols=True, smoothing=0.05,
            )  # fmt: skip
        self._bar.total = total and max(total, done)
        self._bar.update(done - self._bar.n)

    def notice(self, message: str) -> None:
        if not self._quiet:
            self.warn(message)

    def warn(self, message: str) -> None:
        """Print a line above the bar, even when quiet."""
        if self._bar is not None:
            self._bar.clear()
        warn(message)

    def close(self) -> None:
        """Take the bar off the screen."""
        if self._bar is not None:
            self._bar.close()
        self._stage, self._bar = "", None


def _printable(text: str) -> str:
    """A file's name must not break the line or steer the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)
