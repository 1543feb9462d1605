"""Run several methods on the same frames, and write a report on how they differ."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import combinations
from pathlib import Path
from typing import Any

from bgsub.engine.observer import Observer
from bgsub.errors import BgsubError
from bgsub.io.report import FILES, write_report
from bgsub.io.report.folder import ComparisonFolder
from bgsub.io.report.verdict import verdict
from bgsub.io.results import Result
from bgsub.io.sources import Footage, open_source
from bgsub.io.truth import Truth
from bgsub.jobs.comparison import DEFAULT_METHODS, parse_methods
from bgsub.jobs.comparison.clip import Clip, read_clip
from bgsub.jobs.comparison.labels import check_truth, read_labels
from bgsub.jobs.comparison.methods import FITS, Fit, pca_backgrounds
from bgsub.jobs.comparison.trial import RANKS, Trial, overlap
from bgsub.jobs.inputs import home, result_name
from bgsub.jobs.options import StrPath
from bgsub.jobs.separate import Input
from bgsub.lowrank.pca import PCAResult, pca
from bgsub.vision.comparison import Gallery, Outcome
from bgsub.vision.display import Display

Facts = dict[str, Any]


def compare(
    source: Input,
    output: StrPath = "results",
    *,
    truth: StrPath | None = None,
    methods: str | Iterable[str] = DEFAULT_METHODS,
    scale: float | None = None,
    start: str | float | None = None,
    end: str | float | None = None,
    overwrite: bool = False,
    observer: Observer | None = None,
) -> Result:
    """Do what `bgsub compare` does: write report.html and its files to `output/<input's name>/`.

    The result's `summary` is comparison.json. Raises `BgsubError` where the command would fail.
    Footage that is damaged part-way gives a result whose `summary["complete"]` is false.
    """
    began, names, observer = time.perf_counter(), parse_methods(methods), observer or Observer()
    footage = open_source(
        source, gray=True, scale=1 if scale is None else scale, start=start, end=end
    )
    known = None if truth is None else Truth(truth)
    if known:
        check_truth(known, footage)
    folder = ComparisonFolder(Path(output) / result_name(source))
    if len(footage.paths) > 1 and footage.paths[0].parent.resolve() == folder.path.resolve():
        raise BgsubError(f"{folder.path} is the input itself; choose another folder with -o")

    with folder.claim() as drafts:
        folder.check_room(FILES, overwrite=overwrite, inputs=footage.paths)
        scored = list(known or ())
        clip = read_clip(
            source, footage, observer, pcp="pcp" in names, scale=scale, end=end, scored=scored
        )
        labels = read_labels(known, clip, to_the_end=end is None) if known else {}
        trial = Trial(clip, labels, Display.fit(clip), observer)
        outcomes, entries, components = _try_methods(trial, names)
        facts = _describe_input(source, footage, clip)
        facts["truth"] = known and {
            "frames": len(known),
            "scored_frames": len(labels),
            "curve_frames": len(trial.sweep),
        }
        facts["overlap"] = {
            f"{a}/{b}": overlap(outcomes[a].masks, outcomes[b].masks)
            for a, b in combinations(names, 2)
        }
        facts["methods"] = entries
        facts = {"verdict": verdict(facts), **facts}
        gallery = Gallery(clip.images, outcomes, labels, trial.display)
        write_report(
            drafts, facts, gallery, clip.indices, clip.times, components, observer.progress
        )
        facts["timings"] = {"seconds": round(time.perf_counter() - began, 3)}
        return Result(folder.path, folder.publish(facts))


def _try_methods(
    trial: Trial, names: Sequence[str]
) -> tuple[dict[str, Outcome], dict[str, Facts], PCAResult | None]:
    """Each method's pictures and figures, and the leading components if PCA is among them."""
    outcomes, entries, components = {}, {}, None
    for name in names:
        fit = FITS[name](trial.clip, trial.observer)
        outcomes[name], entries[name] = trial.measure(name, fit)
        if fit.components is None:
            continue
        components, chosen = fit.components, fit.components.rank
        # Centring leaves one direction fewer than there are frames, and those fit every frame.
        if (most := min(RANKS[-1], min(trial.clip.matrix.shape) - 2)) > chosen:
            components = pca(trial.clip.matrix, most)
        if trial.labels:
            by_rank = trial.search_ranks(components, chosen)
            entries[name] |= {"f_measure_by_rank": list(map(list, by_rank.items()))}
            entries[name]["best_rank"] = chosen
            rank = max(by_rank, key=lambda rank: (by_rank[rank], rank == chosen))
            if rank != chosen:
                outcome, entry = trial.measure(name, _at_rank(fit, components, rank, trial.clip))
                if entry["f_measure"] > entries[name]["f_measure"]:  # On all scored frames too.
                    outcomes["pca_best"], entries["pca_best"] = outcome, entry
                    entries[name]["best_rank"] = rank
    return outcomes, entries, components


def _at_rank(fit: Fit, components: PCAResult, rank: int, clip: Clip) -> Fit:
    backgrounds = pca_backgrounds(components, rank, clip.images)
    return replace(fit, backgrounds=backgrounds, rank=rank, details={})


def _describe_input(source: Input, footage: Footage, clip: Clip) -> Facts:
    path, info = home(source), clip.info
    return {
        "input": path.name if path else info.name,  # The report is for sharing, so no full path.
        "input_width": footage.full_size[0],
        "input_height": footage.full_size[1],
        "width": info.width,
        "height": info.height,
        "scale": info.scale,
        "frames": len(clip.images),
        "first_frame": clip.indices[0],
        "last_frame": clip.indices[-1],
        "fps": info.fps,
        "shrunk": clip.shrunk,
        "shortened": clip.shortened,
        "complete": clip.damage is None,
        "damage": clip.damage and clip.damage.removeprefix(f"{info.name}: "),
    }
