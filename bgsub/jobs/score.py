"""Score masks against ground truth."""

import os
from collections.abc import Iterable
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path

from bgsub import threads
from bgsub.analysis.scores import Counts, count
from bgsub.errors import InputError
from bgsub.frames import Mask
from bgsub.io.masks import Masks, Run
from bgsub.io.results import ResultFolder
from bgsub.io.sources.files import StrPath
from bgsub.io.truth import Truth

_MASK_NAMES = "masks", "mask.mp4"
# What scoring reads from a summary. Every version of bgsub has written these.
_SUMMARY_TYPES = {
    **dict.fromkeys(
        ["input_width", "input_height", "width", "height", "first_frame", "frames"], int
    ),
    "complete": bool,
    "settings": dict,
}


@dataclass(frozen=True)
class Score(Counts):
    """Pixel counts summed over the scored `frames`, and their precision, recall, F and IoU."""

    frames: int = 0
    notes: tuple[str, ...] = ()


def score(masks: StrPath, truth: StrPath) -> Score:
    """Do what `bgsub score` does: score masks by the CDnet rule.

    `masks` is a folder of numbered images, a video or a bgsub result, and `truth` is a scene's
    folder or its groundtruth/. Raises `BgsubError` where they cannot be paired beyond doubt.
    """
    found = _find_masks(Path(masks), Truth(truth))
    with closing(found.paired()) as pairs:
        total = tally(pairs, found.truth)
    if not total.true_positives + total.false_negatives:
        found.notes.append("the truth has no foreground, so only the false positives mean anything")
    return replace(total, notes=tuple(found.notes))


def tally(masks: Iterable[tuple[int, Mask]], truth: Truth) -> Score:
    """Score masks that come with their frame's index, passing over frames without truth."""
    scored = (pair for pair in masks if pair[0] in truth)
    counts = list(
        threads.ordered_map(
            lambda pair: count(pair[1], truth[pair[0]]), scored, workers=threads.budget(), ahead=8
        )
    )
    return Score(**asdict(sum(counts, Counts())), frames=len(counts))


def _find_masks(path: Path, truth: Truth) -> Masks:
    inside = [path / name for name in _MASK_NAMES if os.path.exists(path / name)]  # noqa: PTH110
    if inside:
        path = inside[0]
    elif ResultFolder(path).summary():
        raise InputError(f"{path}: this result has no masks; run again with --write masks")
    whole = path.resolve()
    summary = ResultFolder(whole.parent).summary() if whole.name in _MASK_NAMES else None
    if summary is None or not {whole.name, f"{whole.name}/"} & summary["files"].keys():
        return Masks(path, truth)

    for key, kind in _SUMMARY_TYPES.items():
        if not isinstance(summary.get(key), kind):
            raise InputError(
                f"{path}: {key!r} is missing or wrong in the summary.json beside it; "
                "make the result again with --overwrite"
            )
    truth.require_size(path, (summary["input_width"], summary["input_height"]))
    if not summary["complete"] and path.is_file():
        raise InputError(
            f"{path}: comes from damaged footage, so frames may be missing anywhere; "
            "run again with --write masks, which are numbered"
        )
    if summary.get("dropped"):
        raise InputError(
            f"{path}: frames were dropped while recording, so it cannot be paired with the truth; "
            "use `bgsub run` on the footage"
        )
    first = summary["first_frame"]
    run = Run(
        frames=range(first, first + summary["frames"]),
        size=(summary["width"], summary["height"]),
        whole=first == 0 and summary["settings"].get("end") is None,
    )
    notes = []
    if run.size != truth.size:
        notes.append(f"the masks were resized from {run.size[0]}×{run.size[1]} to fit the truth")
    return Masks(path, truth, run, notes)
