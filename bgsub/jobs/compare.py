"""Run several methods on the same frames, and write a report on how they differ."""

import time
from collections.abc import Iterable, Sequence
from itertools import combinations
from pathlib import Path
from typing import Any

from bgsub.engine.observer import Observer
from bgsub.io.report import FILES, write_report
from bgsub.io.report.verdict import verdict
from bgsub.io.results import Result, ResultFolder
from bgsub.io.sources import Footage, open_source
from bgsub.io.sources.files import StrPath
from bgsub.io.truth import Truth
from bgsub.jobs.comparison import DEFAULT_METHODS, parse_methods
from bgsub.jobs.comparison.clip import Clip, read_clip
from bgsub.jobs.comparison.labels import check_truth, read_labels
from bgsub.jobs.comparison.methods import FITS, Fit, pca_backgrounds
from bgsub.jobs.comparison.trial import RANKS, Trial, overlap
from bgsub.jobs.identity import describe_span, truth_fingerprint
from bgsub.jobs.inputs import location, result_name
from bgsub.jobs.separate import Input, repeatable
from bgsub.jobs.update import update
from bgsub.lowrank.pca import PCAResult, pca
from bgsub.render.comparison import Gallery, Outcome
from bgsub.render.display import Display

SUMMARY = "comparison.json"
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
    began, source, names = time.perf_counter(), repeatable(source), parse_methods(methods)
    observer = Observer() if observer is None else observer
    footage = open_source(
        source, gray=True, scale=1 if scale is None else scale, start=start, end=end
    )
    known = None if truth is None else Truth(truth)
    if known:
        check_truth(known, footage)

    def make(drafts: Path, _: Sequence[str]) -> Facts:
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
        return facts | {"timings": {"seconds": round(time.perf_counter() - began, 3)}}

    settings = {
        "methods": list(names),
        "scale": scale and float(scale),
        **describe_span(start, end),
        "truth": known and truth_fingerprint(known),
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
        components = fit.components
        if trial.labels and (best := _best_rank(trial, fit, components, entries[name])):
            outcomes["pca_best"], entries["pca_best"] = best
    return outcomes, entries, components


def _best_rank(
    trial: Trial, fit: Fit, components: PCAResult, entry: Facts
) -> tuple[Outcome, Facts] | None:
    """PCA at the rank that scores best, if that beats the chosen one. Adds to PCA's `entry`."""
    matrix, chosen = trial.clip.matrix, components.rank
    # Centring leaves one direction fewer than there are frames, and those fit every frame.
    if (most := min(RANKS[-1], min(matrix.shape) - 2)) > chosen:
        components = pca(matrix, most)
    by_rank = trial.search_ranks(components, chosen)
    entry |= {"f_measure_by_rank": list(map(list, by_rank.items())), "best_rank": chosen}
    rank = max(by_rank, key=lambda rank: (by_rank[rank], rank == chosen))
    if rank == chosen:
        return None
    backgrounds = pca_backgrounds(components, rank, trial.clip.images)
    outcome, rival = trial.measure("pca", Fit(backgrounds, fit.seconds, rank))
    if rival["f_measure"] <= entry["f_measure"]:  # The search saw only some of the scored frames.
        return None
    entry["best_rank"] = rank
    return outcome, rival


def _describe_input(source: Input, footage: Footage, clip: Clip) -> Facts:
    path, info = location(source), clip.info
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
