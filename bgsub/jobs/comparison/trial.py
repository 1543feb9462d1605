"""Run each method on a clip as `bgsub run` does, and measure its backgrounds and masks."""

import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

import cv2
import numpy as np

from bgsub.analysis.scores import Counts, count
from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.offline import Separator, separate_source, with_separators
from bgsub.engine.settings import Method, Settings
from bgsub.frames import Frame, Mask, Pixels
from bgsub.imaging.estimate import Background, Estimate
from bgsub.imaging.pictures import to_gray
from bgsub.imaging.sampling import spread
from bgsub.jobs.comparison.clip import Clip
from bgsub.lowrank.pca import PCAResult
from bgsub.lowrank.pcp import PCPResult
from bgsub.methods.matrix import Decomposition, cut_pca
from bgsub.render.comparison import SPARSE_LEVELS, Outcome
from bgsub.render.display import Display
from bgsub.threads import map_all

Facts = dict[str, Any]

# The points of a precision-recall curve, and the ranks that PCA is tried at.
SENSITIVITIES = 0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 6.0, 10.0, 16.0
RANKS = 0, 1, 2, 3, 4, 6, 10, 16, 32
# Scored frames that each of those is measured on: more are steadier, and slower.
SWEEP_FRAMES = 32
_BATCH = 32  # Frames whose backgrounds, and then whose masks, are made and timed together.


@dataclass(eq=False)
class Trial:
    """A clip, the labels of its scored frames by their place in it, and what has been tried."""

    clip: Clip
    labels: dict[int, Mask]
    display: Display
    observer: Observer

    def __post_init__(self) -> None:
        self.outcomes: dict[str, Outcome] = {}
        self.entries: dict[str, Facts] = {}  # As in comparison.json.
        self.components: PCAResult | None = None

    @cached_property
    def sweep(self) -> list[int]:
        """The places of the frames that curves are measured on."""
        return spread(list(self.labels), SWEEP_FRAMES)

    def run(self, method: Method) -> None:
        """Add a method's outcome and entry; for PCA with truth, also those of its best rank."""
        settings, log = Settings(method), NoticeLog(self.observer)
        clip = self.clip
        if method != "rpca":  # The others ask for memory by the length, which may be overstated.
            clip = replace(clip, info=replace(clip.info, expected_frames=len(clip.held)))
        opening = replace(clip, held=clip.held[:2])
        list(separate_source(opening, settings, Observer()))  # Keeps compiling out of the time.
        with closing(with_separators(clip, settings, log)) as pairs:
            model = self._measure(method, pairs)
        entry = self.entries[method]
        if not isinstance(model, Decomposition):
            entry["notices"] = log.notices
        elif isinstance(found := model.result, PCPResult):
            entry["iterations"], entry["converged"] = int(found.n_iter), bool(found.converged)
            entry["residuals"] = found.residuals.tolist()
            entry["objectives"] = found.objectives.tolist()
            entry["nonzero_share"] = np.count_nonzero(found.sparse) / found.sparse.size
        elif isinstance(found, PCAResult):
            self.components = replace(found, directions=found.directions[:, : model.rank])
            entry["knee"], entry["singular_values"] = found.knee, found.singular_values.tolist()
            entry["explained_variance"] = found.explained.tolist()
            if self.labels:
                self._try_ranks(model, found, entry)
        elif found is not None and self.labels:
            entry["own_masks"] = self._score(found)

    def _measure(self, name: str, pairs: Iterator[tuple[Separator, Frame]]) -> Background:
        """Record what separators make of the clip's frames. Returns the last one's model."""
        images = self.clip.images
        backgrounds, masks = np.empty_like(images), np.empty(images.shape, np.uint8)
        curve: list[list[Counts]] = []
        ranks, seconds, mask_seconds = set(), 0.0, 0.0

        def estimate(place: int, separator: Separator, frame: Frame) -> Estimate:
            found = separator.background.estimate(frame)
            backgrounds[place] = to_gray(found.render()).planes[0]
            return found

        for start in range(0, len(images), _BATCH):
            began, places = time.perf_counter(), range(start, min(start + _BATCH, len(images)))
            separators, frames = zip(*islice(pairs, _BATCH), strict=True)
            estimates = map_all(estimate, places, separators, frames)
            estimated = time.perf_counter()
            masks[places] = map_all(lambda s, e: s.masks.mask(e)[0], separators, estimates)
            seconds += estimated - began
            mask_seconds += time.perf_counter() - estimated
            curve += filter(None, map_all(self._curve_counts, places, separators, estimates))
            ranks |= {separator.background.rank for separator in separators}
            self.observer.progress(name, places.stop, len(images))

        shares = [cv2.countNonZero(mask) / mask.size for mask in masks]
        entry: Facts = {
            "seconds": round(seconds, 3),
            "mask_seconds": round(mask_seconds, 3),
            "rank": max(ranks),
            **self._describe_split(backgrounds),
            "foreground_share": float(np.mean(shares)),
            "foreground_share_by_frame": [round(share, 6) for share in shares],
        }
        if self.labels:
            points = zip(SENSITIVITIES, *curve, strict=True)
            entry["curve"] = [{"sensitivity": s, **sum(c, Counts()).ratios()} for s, *c in points]
            entry["peak_f_measure"] = max(point["f_measure"] for point in entry["curve"])
            entry |= self._score(masks)
        self.outcomes[name], self.entries[name] = Outcome(backgrounds, masks), entry
        model: Background = separators[-1].background
        return model

    def _curve_counts(self, place: int, separator: Separator, estimate: Estimate) -> list[Counts]:
        """A frame's counts at each of `SENSITIVITIES`, if it is one of the sweep's."""
        model = separator.masks
        others = (replace(model.parameters, sensitivity=each) for each in SENSITIVITIES)
        masks = (replace(model, parameters=each).mask(estimate)[0] for each in others)
        return [count(mask, self.labels[place]) for mask in masks] if place in self.sweep else []

    def _try_ranks(self, chosen: Decomposition, found: PCAResult, entry: Facts) -> None:
        """Add PCA at the rank that scores best, if that beats the chosen one."""
        frames, separators, by_rank = chosen.matrix.frames, {}, {}
        ranks = sorted({entry["rank"], *(rank for rank in RANKS if rank <= found.rank)})
        for rank in ranks:
            separators[rank] = Separator.fit(
                cut_pca(chosen.matrix, found, rank), frames, frames[:2], Settings()
            )
            swept = map_all(separators[rank].separate, (frames[place] for place in self.sweep))
            counts = (count(s.mask, self.labels[p]) for s, p in zip(swept, self.sweep, strict=True))
            by_rank[rank] = sum(counts, Counts()).f_measure
            self.observer.progress("pca ranks", len(by_rank), len(ranks))
        entry |= {"f_measure_by_rank": list(map(list, by_rank.items())), "best_rank": chosen.rank}
        best = max(by_rank, key=lambda rank: (by_rank[rank], rank == chosen.rank))
        if best != chosen.rank:
            self._measure("pca_best", ((separators[best], frame) for frame in frames))
            self.entries["pca_best"]["seconds"] = entry["seconds"]
            if self.entries["pca_best"]["f_measure"] > entry["f_measure"]:
                entry["best_rank"] = best
            else:  # The search saw only some of the scored frames.
                del self.entries["pca_best"], self.outcomes["pca_best"]

    def _describe_split(self, backgrounds: Pixels) -> dict[str, float]:
        """How sparse S is and how much L varies, in 8-bit levels, on a lattice of the pixels."""
        unit = (self.display.white - self.display.black) / 255
        low_rank = backgrounds[:, ::4, ::4].astype(np.float32)
        sparse = self.clip.images[:, ::4, ::4] - low_rank
        return {
            "sparsity": float(np.mean(np.abs(sparse) <= SPARSE_LEVELS * unit)),
            "background_variation": float(np.sqrt((low_rank - low_rank[0]).var(0).mean()) / unit),
        }

    def _score(self, masks: Pixels) -> Facts:
        counts = (count(masks[place], labels) for place, labels in self.labels.items())
        total = sum(counts, Counts())
        return total.ratios() | asdict(total)


def overlap(masks: Iterable[Mask], others: Iterable[Mask]) -> float | None:
    """The intersection over union of two methods' masks, or None if both are empty."""
    total = sum(map(count, masks, others), Counts())
    marked = total.true_positives + total.false_positives + total.false_negatives
    return total.iou if marked else None
