"""Many inputs, each a job of its own on an executor, and the tables and page that span them."""

import os
from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, wait
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Literal

from bgsub.errors import BgsubError
from bgsub.io.events import EventRow, read_events
from bgsub.io.report.review import BATCH_MARK, Reviewed, write_review
from bgsub.io.results import Result, ResultFolder, writing_to
from bgsub.io.tables import write_table
from bgsub.jobs.inputs import BATCH_FILES, Paths, file_id, file_ids, label, result_folders, title
from bgsub.jobs.options import OUTPUTS, Options

COLUMNS = "input", "outcome", "frames", "events", "seconds", "folder", "message"
EVENT_COLUMNS = "input", "folder", "event", *EventRow._fields
TABLE, EVENTS, PAGE = BATCH_FILES
# What a batch's own files have near their start. Others of those names are never touched, nor is
# a table of events to which the user has added a column.
_MARKS = {TABLE: ",".join(COLUMNS), EVENTS: ",".join(EVENT_COLUMNS) + "\r", PAGE: BATCH_MARK}


@dataclass(frozen=True)
class Outcome:
    """What became of one input: a result, or a message on why there is none."""

    source: Paths
    result: Result | None
    message: str = ""
    events: Sequence[EventRow] = ()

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
    """Yield each input's outcome as it comes, and then save the files that span them all."""
    files = [TABLE] + [EVENTS] * ("events" in write) + [PAGE] * ("review" in write)
    _check_room(output, files)
    if options.reference is not None:  # Workers may have another working directory.
        options = replace(options, reference=Path(options.reference).absolute())
    input_ids = file_ids(inputs)
    waiting = zip(inputs, result_folders(inputs, output), strict=True)
    running: dict[Future[Outcome], tuple[Paths, Path]] = {}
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
        _save(output, files, [outcomes[source] for source in inputs])
        for name in _MARKS.keys() - files if overwrite else ():  # What they list may be gone.
            if _is_ours(output / name):
                (output / name).unlink()


def _save(output: Path, files: Sequence[str], outcomes: Sequence[Outcome]) -> None:
    write_table(output / TABLE, COLUMNS, (each.row() for each in outcomes))
    if EVENTS in files:
        rows = (
            (label(each.source), str(each.result.folder), number, *event)
            for each in outcomes
            if each.result
            for number, event in enumerate(each.events, 1)
        )
        write_table(output / EVENTS, EVENT_COLUMNS, rows)
    if PAGE in files:
        names = [label(each.source) for each in outcomes]
        around = (f"{parent}{os.sep}" for parent in Path(names[0]).parents)
        shared = next((each for each in around if all(n.startswith(each) for n in names)), "")
        reviewed = [
            Reviewed(
                name.removeprefix(shared),
                each.result.summary if each.result else None,
                each.events,
                each.message,
                each.result.folder.name if each.result else "",
            )
            for name, each in zip(names, outcomes, strict=True)
        ]
        write_review(output, title(shared), reviewed, EVENTS, batch=True)


def _run_one(
    source: Paths,
    folder: Path,
    options: Options,
    write: Sequence[str],
    overwrite: bool,
    spared: Sequence[Path],
) -> Outcome:
    from bgsub.jobs.run import run_into  # Only workers need the numerical libraries.

    result = run_into(source, folder, options, write, overwrite, other_inputs=spared)
    events = read_events(folder / OUTPUTS["events"][0]) if "events" in write else []
    # The list of files can name a million masks, so it is not sent back.
    slim = replace(result, summary={**result.summary, "files": {}})
    return Outcome(source, slim, result.summary["damage"] or "", events)


def _outcome(source: Paths, folder: Path, future: Future[Outcome]) -> Outcome:
    """What a job gave or raised, with its paths as the user typed them."""
    try:
        found = future.result()
    except BgsubError as error:
        found = Outcome(source, None, str(error))
    except (Exception, SystemExit) as error:  # Whatever went wrong with one, the rest go on.
        return Outcome(source, None, " ".join(f"{type(error).__name__}: {error}".split()))
    message = found.message.removeprefix(f"{label(_absolute(source))}: ")
    message = message.replace(str(folder.absolute()), str(folder))
    result = found.result and replace(found.result, folder=folder)
    return Outcome(source, result, message, found.events)


def _absolute(source: Paths) -> Paths:
    return source.absolute() if isinstance(source, Path) else tuple(map(Path.absolute, source))


def _check_room(output: Path, files: Sequence[str]) -> None:
    """Fail before the work, not after it, if the batch's files can't go there."""
    with writing_to(output):
        output.mkdir(parents=True, exist_ok=True)
        for path in (output / name for name in files):
            if os.path.lexists(path) and not _is_ours(path):
                raise BgsubError(
                    f"{path} is not bgsub's, or not a batch's; "
                    "move it, or choose another folder with -o"
                )


def _is_ours(path: Path) -> bool:
    return path.is_file() and _MARKS[path.name].encode() in path.read_bytes()[:200]
