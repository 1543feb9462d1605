"""How right the masks and the backgrounds are."""

import csv
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from statistics import mean

import cv2
import make_samples
import numpy as np
from synthetic.cameras import CAMERAS, Camera, seen_by

import bgsub
from bgsub.analysis.scores import FOREGROUND, Counts, count
from bgsub.engine.offline import with_separators
from bgsub.engine.settings import Settings
from bgsub.frames import Frame, Mask, Pixels, Source
from bgsub.imaging.sampling import spread
from bgsub.io.sources import open_source
from bgsub.io.sources.files import images_in
from bgsub.io.sources.stills import read_still
from bgsub.io.truth import Truth
from bgsub.jobs.score import tally
from measure import Setup, print_table
from measure.clips import encode
from measure.stages import WITHOUT

Masks = Iterator[tuple[int, Mask]]

ABLATED = 60


def quality(setup: Setup) -> None:
    peers = {}
    for path in setup.footage.glob("peer_scores*.csv"):
        with path.open(encoding="utf-8-sig", newline="") as file:
            peers |= {Path(row.pop("scene")).name: row for row in csv.DictReader(file)}

    def measured(scene: Path) -> list[float]:
        truth, footage = Truth(scene), scene / "input"
        online = enumerate(map(bgsub.Subtractor().apply, _images(footage)))
        scores = [_f(masks, truth) for masks in (_masks(footage), online, _mog2_masks(footage))]
        return [*scores, max(map(float, filter(None, peers[scene.name].values())))]

    for folder in "scenes", "hard", "moving":
        print_table(
            f"F-measure at the defaults on {folder}/. The best peer is that of peer_scores*.csv.",
            ["scene", "bgsub", "Subtractor", "MOG2", "best peer"],
            _with_mean((scene.name, measured(scene)) for scene in setup.scenes_in(folder)),
        )


def robustness(setup: Setup) -> None:
    def measured(scene: Path) -> list[float]:
        truth, paths = Truth(scene), images_in(scene / "input")
        flipped = _masks(_Altered(paths, lambda image, _: cv2.flip(image, 1)))
        backwards = _masks(_Altered(paths[::-1], lambda image, _: image))
        doubled = _masks(_Altered(paths, lambda image, _: cv2.resize(image, None, fx=2, fy=2)))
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


def cameras(setup: Setup) -> None:
    def measured(scene: Path, camera: Camera) -> float:
        truth, paths = Truth(scene), images_in(scene / "input")
        filmed = _Altered(paths, lambda image, index: seen_by(camera, index, image))
        counts = (
            count(mask, seen_by(camera, index, truth[index], cv2.INTER_NEAREST))
            for index, mask in _masks(filmed)
            if index in truth
        )
        return sum(counts, Counts()).f_measure

    print_table(
        "F-measure on the fixed scenes, filmed by made-up cameras that see three quarters of them.",
        ["scene", *CAMERAS],
        _with_mean((s.name, [measured(s, c) for c in CAMERAS.values()]) for s in setup.scenes),
    )


def ablation(setup: Setup) -> None:
    sets = {
        name: [(s / "input", s) for s in setup.scenes_in(name)] for name in ("scenes", "hard")
    } | {"samples": [(clip, clip.with_suffix("")) for clip in setup.samples]}
    scores: dict[str, dict[str, float]] = {stage: {} for stage in ("", *WITHOUT)}
    for clip, folder in chain(*sets.values()):
        held, truth = _Held(open_source(clip), Truth(folder)), Truth(folder)
        for stage, settings in {"": Settings(), **WITHOUT}.items():
            scores[stage][folder.name] = tally(held.masks(settings), truth).f_measure

    def row(stage: str) -> list[str]:
        changes = {name: f - scores[""][name] for name, f in scores[stage].items()}
        means = (
            mean([changes[folder.name] for _, folder in clips] or [0]) for clips in sets.values()
        )
        worst = min(changes, key=changes.get)
        return [stage, *(f"{each:+.3f}" for each in means), f"{worst} {changes[worst]:+.3f}"]

    print_table(
        f"The change in mean F-measure with one stage switched off, on {ABLATED} frames a scene.",
        ["without", *sets, "largest loss"],
        map(row, WITHOUT),
    )


def spans(setup: Setup) -> None:
    """A pixel is wrong if it is 30 levels from the empty scene, and from a frame that shows it."""
    rng = np.random.default_rng(1)

    def measured(scene: Path) -> list[object]:
        truth, paths = Truth(scene), images_in(scene / "input")
        scored = list(truth)
        seen = [np.where(truth[i], np.nan, _gray(read_still(paths[i]))) for i in spread(scored, 90)]
        empty, errors = np.nanmedian(seen, axis=0), []
        for gray in [False, True] * 4:
            length = int(np.exp(rng.uniform(np.log(30), np.log(min(600, len(scored))))))
            span = scored[rng.integers(len(scored) - length + 1) :][:length]
            results = list(bgsub.separate([paths[i] for i in span], gray=gray))
            median = np.median([_gray(each.frame) for each in spread(results, 100)], axis=0)
            for each in spread(results, 6):
                frame, hidden = _gray(each.frame).astype(float), truth[span[each.index]] > 0
                backgrounds = np.stack([_gray(each.background), median])
                wrong = (abs(backgrounds - empty) > 30) & (hidden | (abs(backgrounds - frame) > 30))
                errors.append(wrong.mean(axis=(1, 2)) * 320 * 240)
        ours, theirs = np.transpose(errors)
        worst = (ours - theirs).reshape(8, 6).max(axis=1)
        return [
            scene.name,
            round(ours.mean()),
            round(theirs.mean()),
            (worst > 50).sum(),
            round(worst.max()),
        ]

    print_table(
        "Wrong pixels in a background, per 320×240, on eight random spans of each scene.",
        ["scene", "bgsub", "median", "spans with over 50 more", "largest excess"],
        map(measured, setup.scenes),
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


class _Held:
    """A source whose frames are in memory, and of which only some with truth are masked."""

    def __init__(self, source: Source, truth: Truth) -> None:
        self.info, self._frames = source.info, list(source.frames())
        self._chosen = set(spread(list(truth), ABLATED))

    def frames(self, step: int = 1, skim: int = 0) -> Iterator[Frame]:
        yield from self._frames[::step]

    def masks(self, settings: Settings) -> Masks:
        for separator, frame in with_separators(self, settings, bgsub.Observer()):
            if frame.index in self._chosen:
                yield frame.index, separator.separate(frame).mask


@dataclass(frozen=True)
class _Altered(Sequence):
    """Frames that are read and changed on demand, since a doubled scene takes gigabytes."""

    paths: list[Path]
    change: Callable[[Pixels, int], Pixels]

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> Pixels:
        return self.change(read_still(self.paths[index]), index)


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
