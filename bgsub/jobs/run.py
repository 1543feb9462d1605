"""One input, from its file to a folder of results."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from bgsub.engine.observer import Observer
from bgsub.engine.settings import Method
from bgsub.errors import BgsubError
from bgsub.io.results import Result, ResultFolder, Summary
from bgsub.jobs.identity import describe, fingerprint
from bgsub.jobs.inputs import home, result_name
from bgsub.jobs.options import DEFAULT_OUTPUTS, OUTPUTS, Choices, Options, StrPath, parse_outputs
from bgsub.jobs.production import Offline
from bgsub.jobs.separate import Input, open_footage, watched_area


def run(
    source: Input,
    output: StrPath = "results",
    *,
    method: Method = "rpca",
    write: str | Iterable[str] = DEFAULT_OUTPUTS,
    overwrite: bool = False,
    observer: Observer | None = None,
    **choices: Unpack[Choices],
) -> Result:
    """Do what `bgsub run` does for one input: write its results to `output/<its name>/`.

    Raises `BgsubError` where the command would fail. Footage that is damaged part-way gives a
    result whose `summary["complete"]` is false.
    """
    folder, options = Path(output) / result_name(source), Options(method, **choices)
    return run_into(source, folder, options, parse_outputs(write), overwrite, observer)


def run_into(
    source: Input,
    path: Path,
    options: Options,
    write: Sequence[str],
    overwrite: bool = False,
    observer: Observer | None = None,
) -> Result:
    """Write the outputs that the folder at `path` still lacks, or with `overwrite` all of them."""
    began = time.perf_counter()
    footage = open_footage(source, options)
    watched = watched_area(footage, options)
    if watched is not None and "regions" not in write:
        write = [*write, "regions"]
    if len(footage.paths) > 1 and footage.paths[0].parent.resolve() == path.resolve():
        raise BgsubError(f"{path} is the input itself; choose another folder with -o")
    origin = {"fingerprint": fingerprint(footage), "settings": describe(options)}

    folder = ResultFolder(path)
    earlier, missing = _plan(folder, origin, write, overwrite)
    if earlier and not missing:
        return Result(path, earlier, up_to_date=True)
    with folder.claim() as drafts:
        earlier, missing = _plan(folder, origin, write, overwrite)  # Now that no other run can act.
        if earlier and not missing:
            return Result(path, earlier, up_to_date=True)
        folder.check_room(
            [file for name in missing for file in OUTPUTS[name]],
            overwrite=overwrite or earlier is not None,
            inputs=() if earlier else [*footage.paths, *options.files],
        )
        findings = Offline(source, footage, options, watched, drafts).write(
            missing, observer or Observer()
        )
        seconds = time.perf_counter() - began
        facts = {
            "path": str(home(source) or ""),
            **findings,
            **origin,
            "timings": {
                "seconds": round(seconds, 3),
                "frames_per_second": round(findings["frames"] / seconds, 1),
            },
        }
        return Result(path, folder.publish(facts, keep=earlier["files"] if earlier else {}))


def _plan(
    folder: ResultFolder, origin: Summary, write: Sequence[str], overwrite: bool
) -> tuple[Summary | None, Sequence[str]]:
    """The earlier result to add to, if it has the same origin, and the outputs still to write."""
    earlier = None if overwrite else folder.summary()
    if earlier is None:
        return None, write
    if any(earlier.get(key) != value for key, value in origin.items()):
        raise BgsubError(
            f"{folder.path} holds an earlier result {_difference(earlier, origin)}; "
            "replace it with --overwrite, or choose another folder with -o"
        )
    missing = []
    for name in write:
        sizes = {f: size for f, size in earlier["files"].items() if f.startswith(OUTPUTS[name])}
        found = {file: folder.size(file) for file in sizes}
        if changed := [file for file in sizes if found[file] not in (None, sizes[file])]:
            raise BgsubError(
                f"{folder.path / changed[0]} has changed since bgsub wrote it; "
                "move it, or replace the result with --overwrite"
            )
        if not sizes or found != sizes:
            missing.append(name)
    return earlier, missing


def _difference(earlier: Summary, origin: Summary) -> str:
    if earlier.get("fingerprint") != origin["fingerprint"]:
        return f"from other footage ({earlier.get('input')}, as it was then)"
    before = earlier.get("settings", {})
    changed = [name for name, value in origin["settings"].items() if before.get(name) != value]
    return f"with other settings ({', '.join(changed)})"
