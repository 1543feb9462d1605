"""One input, from its file to a folder of results."""

import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.settings import Method
from bgsub.io.results import Result, ResultFolder, Summary
from bgsub.io.sources.files import StrPath
from bgsub.jobs.identity import describe, describe_outputs
from bgsub.jobs.inputs import location, result_name
from bgsub.jobs.options import DEFAULT_OUTPUTS, OUTPUTS, Options, Region, parse_outputs
from bgsub.jobs.separate import (
    Input,
    open_footage,
    repeatable,
    separations,
    watched_area,
    zone_masks,
)
from bgsub.jobs.update import update


def run(
    source: Input,
    output: StrPath = "results",
    *,
    method: Method = "rpca",
    write: str | Iterable[str] = DEFAULT_OUTPUTS,
    overwrite: bool = False,
    rank: int | None = None,
    lam: float | None = None,
    gray: bool = False,
    scale: float = 1.0,
    fps: float | None = None,
    start: str | float | None = None,
    end: str | float | None = None,
    sensitivity: float = 1.0,
    min_area: float = 0,
    regions: Sequence[Region] = (),
    exclude: Sequence[Region] = (),
    reference: StrPath | None = None,
    min_event: float = 0.2,
    merge_gap: float = 2.0,
    count: int | None = None,
    zones: Mapping[str, Region] | None = None,
    pixel_size: str | None = None,
    backdrop: StrPath | None = None,
    observer: Observer | None = None,
) -> Result:
    """Do what `bgsub run` does for one input.

    Parameters
    ----------
    source : path, list of paths, or (frames, H, W[, 3]) ndarray
        A video, an image folder or stack, a list of images, or an array.
    output : path
        The results go to `output/<the input's name>/`.
    write : str or list of str
        The outputs to write, named as for `--write`.
    overwrite : bool
        Whether to replace an earlier result. Otherwise only what it lacks is written.
    method, rank, lam, gray, scale, fps, start, end, sensitivity, min_area, regions, exclude, \
    reference, min_event, merge_gap, observer
        As in `separate`.
    count : int, optional
        How many animals there are. It gives that many tracks, each with a row in every frame.
    zones : dict, optional
        Regions by their names. Each track's time in them and its entries are added up.
    pixel_size : str, optional
        For distances and speeds in real units: "0.8mm", or "40cm/500" if 500 pixels are 40 cm.
    backdrop : str or path, optional
        What replaced.mp4 has behind the subjects: "blur", a colour, an image or a video.

    Returns
    -------
    Result
        Its `folder`, its `summary`, and whether it was `up_to_date`. Footage that is damaged
        part-way gives a result whose `summary["complete"]` is false.

    Raises
    ------
    BgsubError
        Where the command would fail.
    """
    options, source = Options.among(locals()), repeatable(source)
    folder = Path(output) / result_name(source)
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
    watched, zones = watched_area(footage, options), zone_masks(footage, options)
    write = [*write, *options.implied_outputs]

    def make(drafts: Path, names: Sequence[str]) -> Summary:
        from bgsub.jobs.outputs import OutputWriter  # A result that is up to date needs no numba.
        from bgsub.jobs.plate import write_full_size_plate

        paired = "tracks", "overlay"  # The overlay shows the tracks' ids, so both are made anew.
        if set(paired) <= set(write) and set(paired) & set(names):
            names = list(dict.fromkeys([*names, *paired]))
        writer = OutputWriter(source, footage, options, watched, drafts, zones)
        log = NoticeLog(observer)
        if footage.info.fps_assumed:
            log.notice(
                f"no frame rate is stated, so times assume {footage.info.fps:g} a second, "
                "as do speeds; see --fps"
            )
        findings = writer.write(separations(footage, options, None, log, busy=True), names, log)
        if "plate" in names and options.scale != 1:
            write_full_size_plate(writer, findings["frames"], log)
        seconds = time.perf_counter() - began
        rate = findings["frames"] / seconds
        timings = {"seconds": round(seconds, 3), "frames_per_second": round(rate, 1)}
        return {"path": str(location(source) or ""), **findings, "timings": timings}

    folder, outputs = ResultFolder(path), {name: OUTPUTS[name] for name in write}
    if "plate" in write and path / "plate.tif" in folder.own_files("plate.tif"):
        outputs["plate"] += ("plate.tif",)  # Only signed and float footage has one.
    return update(
        folder,
        outputs,
        make,
        footage=footage,
        settings=describe(options),
        output_settings=describe_outputs(options),
        overwrite=overwrite,
        other_inputs=[*options.files, *other_inputs],
    )
