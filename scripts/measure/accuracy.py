"""How right the masks and the backgrounds are."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import cv2
import make_samples
import numpy as np

import bgsub
from bgsub.analysis.scores import FOREGROUND
from bgsub.frames import Mask, Pixels
from bgsub.io.sources import open_source
from bgsub.io.sources.files import images_in
from bgsub.io.sources.stills import read_still
from bgsub.io.truth import Truth
from bgsub.jobs.score import tally
from measure import Setup, print_table
from measure.clips import encode
from measure.stages import WITHOUT

Masks = Iterator[tuple[int, Mask]]


def quality(setup: Setup) -> None:
    with (setup.footage / "peer_scores.csv").open(encoding="utf-8-sig", newline="") as file:
        table = csv.DictReader(file)
        peers = {row.pop("scene"): list(map(float, row.values())) for row in table}

    def measured(scene: Path) -> list[float]:
        truth, footage = Truth(scene), scene / "input"
        ours, mog2 = _f(_masks(footage), truth), _f(_mog2_masks(footage), truth)
        return [ours, ours - max(peers[scene.name]), mog2, *peers[scene.name]]

    rows = _with_mean((scene.name, measured(scene)) for scene in setup.scenes)
    print_table(
        "F-measure at the defaults. The margin is to each scene's best peer. "
        "The columns after the live MOG2 are those of peer_scores.csv.",
        ["scene", "bgsub", "margin", "MOG2, live", *table.fieldnames[1:]],
        ([name, ours, f"{margin:+.3f}", *others] for name, ours, margin, *others in rows),
    )


def robustness(setup: Setup) -> None:
    def measured(scene: Path) -> list[float]:
        truth, paths = Truth(scene), images_in(scene / "input")
        flipped = _masks(_Altered(paths, lambda image: cv2.flip(image, 1)))
        backwards = _masks(_Altered(paths[::-1], np.asarray))
        doubled = _masks(_Altered(paths, lambda image: cv2.resize(image, None, fx=2, fy=2)))
        return [
            _f(_masks(scene / "input"), truth),
            _f(((index, cv2.flip(mask, 1)) for index, mask in flipped), truth),
            _f(((len(paths) - 1 - index, mask) for index, mask in backwards), truth),
            _f(doubled, truth),
            _f(_masks(encode(_images(scene / "input"), setup.scratch / "scene.mp4")), truth),
        ]

    def rows() -> Iterator[list[object]]:
        row = []
        for row in _with_mean((scene.name, measured(scene)) for scene in setup.scenes):
            yield row
        if row:
            yield ["change", "", *(f"{value - row[1]:+.3f}" for value in row[2:])]

    print_table(
        "F-measure on altered scenes. H.264 is x264 at its defaults (crf 23).",
        ["scene", "as it is", "flipped", "backwards", "doubled", "H.264"],
        rows(),
    )


def ablation(setup: Setup) -> None:
    clips = [(scene / "input", scene) for scene in setup.scenes]
    clips += [(clip, clip.with_suffix("")) for clip in setup.samples]
    scenes = len(setup.scenes)

    def scores(replacements: dict[str, object]) -> Pixels:
        with ExitStack() as patches:
            for name, value in replacements.items():
                patches.enter_context(patch(f"bgsub.{name}", value))
            return np.array([_f(_masks(clip), Truth(folder)) for clip, folder in clips])

    def rows() -> Iterator[list[object]]:
        whole = scores({})
        for stage, replacements in WITHOUT.items():
            changes = scores(replacements) - whole
            means = (
                f"{part.mean():+.3f}" if part.size else "" for part in np.split(changes, [scenes])
            )
            yield [stage, *means, f"{clips[changes.argmin()][1].name} {changes.min():+.3f}"]

    print_table(
        "The change in mean F-measure with one stage switched off.",
        ["without", "scenes", "samples", "largest loss"],
        rows(),
    )


def causal(setup: Setup) -> None:
    def measured(scene: Path) -> list[float]:
        masks = map(bgsub.Subtractor().apply, _images(scene / "input"))
        return [_f(enumerate(masks), Truth(scene))]

    print_table(
        "F-measure of `Subtractor.apply` at the defaults, in one pass.",
        ["scene", "Subtractor"],
        _with_mean((scene.name, measured(scene)) for scene in setup.scenes),
    )


def methods(setup: Setup) -> None:
    clips = [(clip, clip.with_suffix("")) for clip in setup.samples]
    clips += [(scene / "input", scene) for scene in setup.scenes if scene.name == "highway"]
    choices = {
        "rpca": {},
        "rpca, gray": {"gray": True},
        "pcp": {"method": "pcp"},
        "pca": {"method": "pca"},
    }
    print_table(
        "F-measure of each method on the whole clip.",
        ["clip", *choices],
        (
            [scene.name, *(_f(_masks(clip, **each), Truth(scene)) for each in choices.values())]
            for clip, scene in clips
        ),
    )


def background(setup: Setup) -> None:
    def measured(clip: Path) -> list[str]:
        clean = np.stack([_gray(image) for image in make_samples.backgrounds(clip.stem)])
        hidden = np.stack(list(Truth(clip.with_suffix("")).values())) == FOREGROUND

        def error(estimates: Iterable[Pixels]) -> str:
            wrong = cv2.absdiff(np.vstack([_gray(each) for each in estimates]), np.vstack(clean))
            return f"{wrong.mean():.2f} / {wrong[np.vstack(hidden)].mean():.2f}"

        median = np.median([_gray(image) for image in _images(clip)], axis=0).round()
        return [
            error(each.background for each in bgsub.separate(clip)),
            error([median.astype(np.uint8)] * len(clean)),
            error(each.background for each in bgsub.separate(clip, method="pca")),
            error(model.getBackgroundImage() for _, model in _mog2(clip)),
        ]

    print_table(
        "Mean absolute error of the background, in gray levels of 255: "
        "everywhere / behind the objects, where ghosts show.",
        ["sample", "bgsub", "temporal median", "PCA", "MOG2"],
        ([clip.stem, *measured(clip)] for clip in setup.samples),
    )


@dataclass(frozen=True)
class _Altered(Sequence):
    """Frames that are read and changed on demand, since a doubled scene takes gigabytes."""

    paths: list[Path]
    change: Callable[[Pixels], Pixels]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Pixels:
        return self.change(read_still(self.paths[index]))


def _with_mean(rows: Iterable[tuple[str, list[float]]]) -> Iterator[list]:
    seen = []
    for name, values in rows:
        seen.append(values)
        yield [name, *values]
    if seen:
        yield ["mean", *map(mean, zip(*seen, strict=True))]


def _f(masks: Masks, truth: Truth) -> float:
    found = tally(masks, truth)
    if found.frames != len(truth):
        raise RuntimeError(f"{truth.folder}: only {found.frames} of {len(truth)} frames had a mask")
    return found.f_measure


def _masks(source: Path | _Altered, **choices: object) -> Masks:
    return ((each.index, each.mask) for each in bgsub.separate(source, **choices))


def _images(footage: Path) -> Iterator[Pixels]:
    return (frame.picture.array() for frame in open_source(footage).frames())


def _mog2(footage: Path) -> Iterator[tuple[Mask, cv2.BackgroundSubtractorMOG2]]:
    model = cv2.createBackgroundSubtractorMOG2()
    return ((model.apply(image), model) for image in _images(footage))


def _mog2_masks(footage: Path) -> Masks:
    return enumerate((marks == 255).view(np.uint8) for marks, _ in _mog2(footage))


def _gray(image: Pixels) -> Pixels:
    return image if image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
