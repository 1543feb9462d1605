"""Turn every method's backgrounds into masks by one rule, and measure them."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import cv2
import numpy as np

from bgsub import threads
from bgsub.analysis.scores import Counts, count
from bgsub.engine.judge import Judge
from bgsub.engine.observer import Observer
from bgsub.engine.settings import Settings
from bgsub.frames import Mask, Pixels
from bgsub.jobs.comparison.clip import Clip
from bgsub.jobs.comparison.methods import Fit, pca_backgrounds
from bgsub.lowrank.pca import PCAResult
from bgsub.render.comparison import SPARSE_LEVELS, Outcome
from bgsub.render.display import Display

T = TypeVar("T")
U = TypeVar("U")

# The points of a precision-recall curve, and the ranks that PCA is tried at.
SENSITIVITIES = 0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 6.0, 10.0, 16.0
RANKS = 0, 1, 2, 3, 4, 6, 10, 16, 32
# Scored frames that each of those is measured on: more are steadier, and slower.
SWEEP_FRAMES = 32


@dataclass(frozen=True, eq=False)
class Trial:
    """A clip, and the labels of its scored frames by their place in it."""

    clip: Clip
    labels: dict[int, Mask]
    display: Display
    observer: Observer

    @property
    def sweep(self) -> list[int]:
        """The places of the frames that curves are measured on."""
        return _spread(list(self.labels), SWEEP_FRAMES)

    def measure(self, name: str, fit: Fit) -> tuple[Outcome, dict[str, Any]]:
        """A method's pictures, and its entry in comparison.json."""
        images, backgrounds = self.clip.images, fit.backgrounds
        began = time.perf_counter()
        judge = Judge.measure(images, backgrounds)
        masks = np.empty(images.shape, np.uint8)

        def judge_frame(place: int) -> None:
            masks[place] = judge.mask(images[place], backgrounds[place], Settings())

        self._each(f"{name} masks", judge_frame, range(len(images)))
        mask_seconds = time.perf_counter() - began
        shares = [cv2.countNonZero(mask) / mask.size for mask in masks]
        facts: dict[str, Any] = {
            "seconds": round(fit.seconds, 3),
            "mask_seconds": round(mask_seconds, 3),
            "rank": fit.rank,
            **self._describe_split(backgrounds),
            "foreground_share": float(np.mean(shares)),
        }
        if self.labels:
            facts |= self._score(masks) | {"curve": self._curve(name, judge, backgrounds)}
            facts["peak_f_measure"] = max(point["f_measure"] for point in facts["curve"])
            if fit.own_masks is not None:
                facts["own_masks"] = self._score(fit.own_masks)
        facts |= fit.details | {"foreground_share_by_frame": [round(s, 6) for s in shares]}
        return Outcome(backgrounds, masks), facts

    def search_ranks(self, components: PCAResult, chosen: int) -> dict[int, float]:
        """PCA's F-measure on the sweep's frames, at `chosen` and each of `RANKS` that it has."""
        images, sweep = self.clip.images, self.sweep
        sample = _spread(range(len(images)), SWEEP_FRAMES)
        sampled = images[sample]

        def f_measure(rank: int) -> float:
            judge = Judge.measure(sampled, pca_backgrounds(components, rank, images, sample))
            backgrounds = pca_backgrounds(components, rank, images, sweep)
            return self._count_sweep(judge, backgrounds, Settings()).f_measure

        ranks = sorted({chosen, *(rank for rank in RANKS if rank <= components.rank)})
        return dict(zip(ranks, self._each("pca ranks", f_measure, ranks), strict=True))

    def _describe_split(self, backgrounds: Pixels) -> dict[str, float]:
        """How sparse S is and how much L varies, in 8-bit levels, on a lattice of the pixels."""
        unit = (self.display.white - self.display.black) / 255
        low_rank = backgrounds[:, ::4, ::4].astype(np.float32)
        sparse = self.clip.images[:, ::4, ::4] - low_rank
        return {
            "sparsity": float(np.mean(np.abs(sparse) <= SPARSE_LEVELS * unit)),
            "background_variation": float(np.sqrt((low_rank - low_rank[0]).var(0).mean()) / unit),
        }

    def _score(self, masks: Pixels) -> dict[str, Any]:
        counts = (count(masks[place], labels) for place, labels in self.labels.items())
        total = sum(counts, Counts())
        return total.ratios() | asdict(total)

    def _curve(self, name: str, judge: Judge, backgrounds: Pixels) -> list[dict[str, float]]:
        swept = backgrounds[self.sweep]

        def point(sensitivity: float) -> dict[str, float]:
            counts = self._count_sweep(judge, swept, Settings(sensitivity=sensitivity))
            return {"sensitivity": sensitivity, **counts.ratios()}

        return self._each(f"{name} curve", point, SENSITIVITIES)

    def _count_sweep(self, judge: Judge, backgrounds: Pixels, settings: Settings) -> Counts:
        counts = (
            count(judge.mask(self.clip.images[place], background, settings), self.labels[place])
            for place, background in zip(self.sweep, backgrounds, strict=True)
        )
        return sum(counts, Counts())

    def _each(self, stage: str, function: Callable[[T], U], items: Sequence[T]) -> list[U]:
        results: list[U] = []
        for result in threads.ordered_map(function, items, workers=threads.budget(), ahead=8):
            results.append(result)
            self.observer.progress(stage, len(results), len(items))
        return results


def overlap(masks: Iterable[Mask], others: Iterable[Mask]) -> float | None:
    """The intersection over union of two methods' masks, or None if both are empty."""
    total = sum(map(count, masks, others), Counts())
    marked = total.true_positives + total.false_positives + total.false_negatives
    return total.iou if marked else None


def _spread(places: Sequence[int], most: int) -> list[int]:
    return [places[i] for i in np.linspace(0, len(places) - 1, min(len(places), most)).astype(int)]
