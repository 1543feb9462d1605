"""One input, from its file to a folder of results."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Unpack

from bgsub.engine.observer import Observer
from bgsub.engine.settings import Method
from bgsub.io.results import Result, ResultFolder, Summary
from bgsub.io.sources.files import StrPath
from bgsub.jobs.identity import describe
from bgsub.jobs.inputs import location, result_name
from bgsub.jobs.options import DEFAULT_OUTPUTS, OUTPUTS, Choices, Options, parse_outputs
from bgsub.jobs.production import Offline
from bgsub.jobs.separate import Input, open_footage, repeatable, watched_area
from bgsub.jobs.update import update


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
    source = repeatable(source)
    folder, options = Path(output) / result_name(source), Options(method, **choices)
    return run_into(source, folder, options, parse_outputs(write), overwrite, observer)


def run_into(
    source: Input,
    path: Path,
    options: Options,
    write: Sequence[str],
    overwrite: bool = False,
    observer: Observer | None = None,
    other_inputs: Sequence[Path] = (),
) -> Result:
    """Write the outputs that the folder at `path` still lacks, or with `overwrite` all of them."""
    began = time.perf_counter()
    footage = open_footage(source, options)
    watched = watched_area(footage, options)
    if watched is not None and "regions" not in write:
        write = [*write, "regions"]

    def make(drafts: Path, names: Sequence[str]) -> Summary:
        production = Offline(source, footage, options, watched, drafts)
        findings = production.write(names, Observer() if observer is None else observer)
        seconds = time.perf_counter() - began
        rate = findings["frames"] / seconds
        timings = {"seconds": round(seconds, 3), "frames_per_second": round(rate, 1)}
        return {"path": str(location(source) or ""), **findings, "timings": timings}

    return update(
        ResultFolder(path),
        {name: OUTPUTS[name] for name in write},
        make,
        footage=footage,
        settings=describe(options),
        overwrite=overwrite,
        other_inputs=[*options.files, *other_inputs],
    )
