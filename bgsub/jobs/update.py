"""Bring a result folder up to date, by making only what it lacks."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

from bgsub.errors import BgsubError
from bgsub.io.results import Result, ResultFolder, Summary
from bgsub.io.sources import Footage
from bgsub.jobs.identity import fingerprint

Outputs = Mapping[str, tuple[str, ...]]  # The files and folders of each output, by its name.


def update(
    folder: ResultFolder,
    outputs: Outputs,
    make: Callable[[Path, Sequence[str]], Summary],
    *,
    footage: Footage,
    settings: Summary,
    overwrite: bool,
    other_inputs: Sequence[Path] = (),
) -> Result:
    """Have `make(drafts, names)` write the missing outputs, or with `overwrite` all of them.

    It returns the facts for the summary. An earlier result of other footage or settings is
    refused without `overwrite`.
    """
    if len(footage.paths) > 1 and footage.paths[0].parent.resolve() == folder.path.resolve():
        raise BgsubError(f"{folder.path} is the input itself; choose another folder with -o")
    origin = {"fingerprint": fingerprint(footage), "settings": settings}

    def plan() -> tuple[Summary | None, list[str]]:
        if overwrite or (earlier := folder.summary()) is None:
            return None, list(outputs)
        _check_origin(folder, earlier, origin)
        return earlier, [name for name in outputs if not _is_whole(folder, earlier, outputs[name])]

    earlier, missing = plan()
    if earlier and not missing:  # Unclaimed, since the folder may be read-only.
        return Result(folder.path, earlier, up_to_date=True)
    with folder.claim() as drafts:
        earlier, missing = plan()  # Again, now that no other run can act.
        if earlier and not missing:
            return Result(folder.path, earlier, up_to_date=True)
        files = [file for name in missing for file in outputs[name]]
        folder.check_room(files, inputs=() if earlier else [*footage.paths, *other_inputs])
        facts = make(drafts, missing) | origin
        return Result(folder.path, folder.publish(facts, keep=earlier["files"] if earlier else {}))


def _check_origin(folder: ResultFolder, earlier: Summary, origin: Summary) -> None:
    before = earlier.get("settings", {})
    if earlier.get("fingerprint") != origin["fingerprint"]:
        difference = f"from other footage ({earlier.get('input')}, as it was then)"
    elif before != origin["settings"]:
        changed = [name for name, value in origin["settings"].items() if before.get(name) != value]
        difference = f"with other settings ({', '.join(changed)})"
    else:
        return
    raise BgsubError(
        f"{folder.path} holds an earlier result {difference}; "
        "replace it with --overwrite, or choose another folder with -o"
    )


def _is_whole(folder: ResultFolder, earlier: Summary, output: tuple[str, ...]) -> bool:
    """Whether all files of an output are there. One that was edited is refused."""
    sizes = {file: size for file, size in earlier["files"].items() if file.startswith(output)}
    found = {file: folder.size(file) for file in sizes}
    if changed := [file for file in sizes if found[file] not in (None, sizes[file])]:
        raise BgsubError(
            f"{folder.path / changed[0]} has changed since bgsub wrote it; "
            "move it, or replace the result with --overwrite"
        )
    return bool(sizes) and found == sizes
