"""Bring a result folder up to date, by making only what it lacks."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import Path

from bgsub import __version__
from bgsub.errors import BgsubError
from bgsub.io.results import Result, ResultFolder, Summary, checksum, edited
from bgsub.io.sources import Footage, natural_key
from bgsub.jobs.identity import fingerprint
from bgsub.jobs.inputs import FileId, file_id, file_ids

Outputs = Mapping[str, tuple[str, ...]]  # The files and folders of each output, by its name.


def update(
    folder: ResultFolder,
    outputs: Outputs,
    make: Callable[[Path, Sequence[str]], Summary],
    *,
    footage: Footage,
    settings: Summary,
    overwrite: bool,
    output_settings: Mapping[str, Summary] = {},
    other_inputs: Sequence[Path] = (),
) -> Result:
    """Have `make(drafts, names)` write the missing outputs, or with `overwrite` all of them.

    It returns the facts for the summary. An earlier result of other footage or settings is
    refused without `overwrite`. No file of the footage or of `other_inputs` is ever replaced.
    `output_settings` are those that only one output depends on, under its name.
    """
    if len(footage.paths) > 1 and footage.paths[0].parent.resolve() == folder.path.resolve():
        raise BgsubError(f"{folder.path} is the input itself; choose another folder with -o")
    origin = {"fingerprint": fingerprint(footage), "settings": settings}
    inputs = file_ids([footage.paths, *other_inputs])

    def plan() -> tuple[Summary | None, list[str]]:
        """The earlier result that stays, and the outputs that it lacks."""
        if overwrite or (earlier := folder.summary()) is None:
            _check_inputs(folder.own_files(), inputs)
            return None, list(outputs)
        _check_origin(folder, earlier, origin)
        missing = [name for name in outputs if not _is_whole(folder, earlier, outputs[name])]
        for name, before in earlier.get("output_settings", {}).items():
            if name in outputs and name not in missing and before != output_settings[name]:
                raise BgsubError(
                    f"{folder.path / outputs[name][0]} was made with another {', '.join(before)}; "
                    "rename or delete that file, or replace the whole result with --overwrite"
                )
        _check_inputs(folder.own_files(files_of(missing)) if missing else [], inputs)
        return earlier, missing

    def files_of(names: Sequence[str]) -> tuple[str, ...]:
        return tuple(file for name in names for file in outputs[name])

    earlier, missing = plan()
    if earlier and not missing:  # No lock is taken for this, since the folder may be read-only.
        return Result(folder.path, earlier, up_to_date=True)
    with folder.claim() as drafts:
        earlier, missing = plan()  # Another run may have finished before the lock was taken.
        if earlier and not missing:
            return Result(folder.path, earlier, up_to_date=True)
        folder.check_room(files_of(missing))
        facts = make(drafts, missing) | origin
        made = {name: output_settings[name] for name in missing if name in output_settings}
        if chosen := (earlier or {}).get("output_settings", {}) | made:
            facts["output_settings"] = chosen
        return Result(folder.path, folder.publish(facts, keep=earlier["files"] if earlier else {}))


def _check_inputs(replaced: Iterable[Path], inputs: Collection[FileId]) -> None:
    for path in replaced:
        if file_id(path) in inputs:
            raise BgsubError(
                f"{path} is an input, and part of the result that would be replaced; "
                "choose another folder with -o"
            )


def _check_origin(folder: ResultFolder, earlier: Summary, origin: Summary) -> None:
    """Refuse an earlier result unless this version made it, from this footage and settings."""
    if (version := str(earlier["bgsub"])) != __version__:
        age = "a later" if natural_key(version) > natural_key(__version__) else "an earlier"
        difference = f"a result that {age} version of bgsub made ({version})"
    elif earlier.get("checksum") != checksum(earlier):
        difference = f"a result whose {folder.summary_name} was edited or damaged"
    elif earlier.get("fingerprint") != origin["fingerprint"]:
        difference = f"an earlier result from other footage ({earlier['input']}, as it was then)"
    elif (before := earlier["settings"]) != origin["settings"]:
        changed = [name for name, value in origin["settings"].items() if before.get(name) != value]
        difference = f"an earlier result with other settings ({', '.join(changed)})"
    else:
        return
    raise BgsubError(
        f"{folder.path} holds {difference}; "
        "replace it with --overwrite, or choose another folder with -o"
    )


def _is_whole(folder: ResultFolder, earlier: Summary, output: tuple[str, ...]) -> bool:
    """Whether all files of an output are there. One that was edited is refused."""
    sizes = {file: size for file, size in earlier["files"].items() if file.startswith(output)}
    found = {file: folder.size(file) for file in sizes}
    if changed := [file for file in sizes if found[file] not in (None, sizes[file])]:
        raise edited(folder.path / changed[0])
    return bool(sizes) and found == sizes
