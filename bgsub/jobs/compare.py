"""Run several methods on the same frames, and write a report on how they differ."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path

from bgsub.engine.matrix import read_matrix
from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.settings import Settings, check_tuning
from bgsub.io.report.comparison import FILES, write_report
from bgsub.io.report.verdict import verdict
from bgsub.io.results import Result, ResultFolder, Summary
from bgsub.io.sources import Footage
from bgsub.io.sources.files import StrPath
from bgsub.io.truth import Truth
from bgsub.jobs.comparison.clip import Clip, read_clip
from bgsub.jobs.comparison.labels import check_truth, read_labels
from bgsub.jobs.comparison.trial import Trial, overlap
from bgsub.jobs.identity import describe, truth_fingerprint
from bgsub.jobs.inputs import result_name, title
from bgsub.jobs.options import DEFAULT_METHODS, Options, parse_methods
from bgsub.jobs.separate import Input, open_footage, repeatable
from bgsub.jobs.update import update
from bgsub.render.comparison import Gallery

SUMMARY = "comparison.json"


def compare(
    source: Input,
    output: StrPath = "results",
    *,
    truth: StrPath | None = None,
    methods: str | Iterable[str] = DEFAULT_METHODS,
    rank: int | None = None,
    lam: float | None = None,
    gray: bool = False,
    scale: float | None = None,
    fps: float | None = None,
    start: str | float | None = None,
    end: str | float | None = None,
    overwrite: bool = False,
    observer: Observer | None = None,
) -> Result:
    """Do what `bgsub compare` does: run several methods on one clip, and write a report.

    Parameters
    ----------
    source : path, list of paths, or (frames, H, W[, 3]) ndarray
        A video, an image folder or stack, a list of images, or an array.
    output : path
        report.html and its files go to `output/<the input's name>/`.
    truth : path, optional
        A scene's folder or its groundtruth/. It adds scores, curves and error maps.
    methods : str or list of str
        Any of "rpca", "pcp", "pca", "median" and "mog2".
    rank, lam : optional
        As in `separate`, for each of the methods that takes it.
    gray : bool
        Whether "rpca" gets gray frames, as the others always do.
    scale : float, optional
        Resize first. By default the frames are as large as the methods allow.
    fps, start, end, overwrite, observer
        As in `run`.

    Returns
    -------
    Result
        Its `summary` is comparison.json, whose `"complete"` is false for damaged footage.

    Raises
    ------
    BgsubError
        Where the command would fail.
    """
    began, source, names = time.perf_counter(), repeatable(source), parse_methods(methods)
    check_tuning(names, rank=rank, lam=lam)
    rank, lam = None if rank is None else int(rank), lam and float(lam)
    options, log = Options.among(locals() | {"rank": None, "lam": None}), NoticeLog(observer)
    footage = open_footage(source, options)
    known = None if truth is None else Truth(truth)
    if known:
        check_truth(known, footage)

    def make(drafts: Path, _: Sequence[str]) -> Summary:
        scored = list(known or ())
        clip = read_clip(
            source, footage, options, log, pcp="pcp" in names, scale=scale, scored=scored
        )
        labels = read_labels(known, clip, to_the_end=end is None) if known else {}
        # The memory that is asked for goes by the length, which a container may overstate.
        counted = replace(clip, info=replace(clip.info, expected_frames=len(clip.held)))
        matrix = read_matrix(counted, "pcp" if "pcp" in names else names[-1], Observer())
        trial = Trial(clip, matrix, labels, log)
        for name in names:
            trial.run(Settings(name, rank=rank, lam=lam))
        splits, facts = trial.splits, _describe_input(source, footage, clip)
        facts["truth"] = known and {
            "frames": len(known),
            "scored_frames": len(labels),
            "curve_frames": len(trial.sweep),
        }
        facts["overlap"] = {
            f"{a}/{b}": overlap(splits[a].masks, splits[b].masks) for a, b in combinations(names, 2)
        }
        facts |= {"methods": trial.entries, "settings": settings}
        facts = {"verdict": verdict(facts), **facts}
        gallery = Gallery(matrix.images, splits, labels, trial.display)
        write_report(drafts, facts, gallery, clip.held, trial.components, log.progress)
        return facts | {"timings": {"seconds": round(time.perf_counter() - began, 3)}}

    described = describe(options) | {"rank": rank, "lam": lam, "scale": scale and options.scale}
    settings = {
        "methods": list(names),
        **{key: described[key] for key in ("rank", "lam", "gray", "scale", "fps", "start", "end")},
        "truth": known and truth_fingerprint(known, known.paths),
    }
    folder = ResultFolder(Path(output) / result_name(source), SUMMARY)
    return update(
        folder,
        {"report": FILES},
        make,
        footage=footage,
        settings=settings,
        overwrite=overwrite,
        other_inputs=known.paths if known else (),
    )


def _describe_input(source: Input, footage: Footage, clip: Clip) -> Summary:
    info = clip.info
    return {
        "input": title(source),
        "input_width": footage.full_size[0],
        "input_height": footage.full_size[1],
        "width": info.width,
        "height": info.height,
        "scale": info.scale,
        "gray": clip.held[0].picture.array().ndim == 2,
        "frames": len(clip.held),
        "first_frame": clip.held[0].index,
        "last_frame": clip.held[-1].index,
        "fps": info.fps,
        "fps_assumed": info.fps_assumed,
        "shrunk": clip.shrunk,
        "shortened": clip.shortened,
        "complete": clip.damage is None,
        "damage": clip.damage and clip.damage.removeprefix(f"{info.name}: "),
    }
