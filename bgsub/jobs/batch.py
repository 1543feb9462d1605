"""Many inputs, each a job of its own on an executor, and a table of how they went."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from bgsub.errors import BgsubError
from bgsub.io.results import Result, ResultFolder, writing_to
from bgsub.io.tables import write_table
from bgsub.jobs.inputs import BATCH_TABLE, Paths, file_id, file_ids, label, result_folders
from bgsub.jobs.options import Options

COLUMNS = "input", "outcome", "frames", "events", "seconds", "folder", "message"


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a result, or a message on why there is none."""

    source: Paths
    result: Result | None
    message: str = ""

    @property
    def status(self) -> Literal["done", "up to date", "damaged", "failed"]:
        if self.result is None:
            return "failed"
        if not self.result.summary["complete"]:
            return "damaged"
        return "up to date" if self.result.up_to_date else "done"

    def row(self) -> tuple[object, ...]:
        """The values of `COLUMNS`."""
        if self.result is None:
            return label(self.source), self.status, "", "", "", "", self.message
        summary = self.result.summary
        figures = summary["frames"], summary["events"], summary["timings"]["seconds"]
        return label(self.source), self.status, *figures, str(self.result.folder), self.message


def run_batch(
    inputs: Sequence[Paths],
    output: Path,
    options: Options,
    write: Sequence[str],
    *,
    overwrite: bool,
    executor: Executor,
    at_once: int | None = None,
) -> Generator[Outcome, None, None]:
    """Yield each input's outcome as it comes, and then save the table in the inputs' order."""
    _check_table(output / BATCH_TABLE)
    if options.reference is not None:  # Workers may have another working directory.
        options = replace(options, reference=Path(options.reference).absolute())
    input_ids = file_ids(inputs)
    waiting = zip(inputs, result_folders(inputs, output), strict=True)
    running: dict[Future[Result], tuple[Paths, Path]] = {}
    outcomes = {}
    while True:
        for source, folder in islice(waiting, at_once and at_once - len(running)):
            # The job is told which files in its folder are inputs of this batch.
            own = ResultFolder(folder.absolute()).own_files()
            spared = [path for path in own if file_id(path) in input_ids]
            job = _absolute(source), folder.absolute(), options, write, overwrite, spared
            running[executor.submit(_run_one, *job)] = source, folder
        if not running:
            break
        for future in wait(running, return_when=FIRST_COMPLETED).done:
            source, folder = running.pop(future)
            outcomes[source] = _outcome(source, folder, future)
            yield outcomes[source]
    with writing_to(output):
        write_table(output / BATCH_TABLE, COLUMNS, (outcomes[source].row() for source in inputs))


def _run_one(
    source: Paths,
    folder: Path,
    options: Options,
    write: Sequence[str],
    overwrite: bool,
    spared: Sequence[Path],
) -> Result:
    from bgsub.jobs.run import run_into  # Only workers need the numerical libraries.

    result = run_into(source, folder, options, write, overwrite, other_inputs=spared)
    # The list of files can name a million masks, so it is not sent back.
    return replace(result, summary={**result.summary, "files": {}})


def _outcome(source: Paths, folder: Path, future: Future[Result]) -> Outcome:
    def as_typed(message: str) -> str:
        named = label(_absolute(source)) + ": "
        return message.removeprefix(named).replace(str(folder.absolute()), str(folder))

    try:
        result = future.result()
    except BgsubError as error:
        return Outcome(source, None, as_typed(str(error)))
    except (Exception, SystemExit) as error:  # Whatever went wrong with one, the rest go on.
        return Outcome(source, None, " ".join(f"{type(error).__name__}: {error}".split()))
    return Outcome(source, replace(result, folder=folder), as_typed(result.summary["damage"] or ""))


def _absolute(source: Paths) -> Paths:
    return source.absolute() if isinstance(source, Path) else tuple(map(Path.absolute, source))


def _check_table(path: Path) -> None:
    """Fail before the work, not after it, if the table can't go there."""
    with writing_to(path.parent):
        path.parent.mkdir(parents=True, exist_ok=True)
        if os.path.lexists(path) and ",".join(COLUMNS).encode() not in path.read_bytes()[:99]:
            raise BgsubError(f"{path} is not bgsub's; move it, or choose another folder with -o")
