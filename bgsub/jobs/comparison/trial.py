"""Run each method on a clip as `bgsub run` does, and measure its backgrounds and masks."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import cv2
import numpy as np

from bgsub.analysis.scores import Counts, count
from bgsub.engine.matrix import decompose
from bgsub.engine.observer import NoticeLog, Observer
from bgsub.engine.offline import separate_source, with_separators
from bgsub.engine.separator import Separator
from bgsub.engine.settings import Settings
from bgsub.frames import Mask, Pixels
from bgsub.imaging.estimate import Estimate
from bgsub.imaging.pictures import to_gray
from bgsub.imaging.sampling import spread
from bgsub.io.results import Summary
from bgsub.jobs.comparison.clip import Clip
from bgsub.lowrank.pca import PCAResult
from bgsub.lowrank.pcp import PCPResult
from bgsub.methods.matrix import Decomposition, Matrix, cut_pca
from bgsub.render.comparison import SPARSE_LEVELS, Split
from bgsub.render.display import Display
from bgsub.threads import map_all

# The points of a precision-recall curve, and the ranks that PCA is tried at.
SENSITIVITIES = 0.25, 0.5, 0.7, 1.0, 1.4, 2.0, 2.8, 4.0, 6.0, 10.0, 16.0
RANKS = 0, 1, 2, 3, 4, 6, 10, 16, 32
# Scored frames that each of those is measured on: more are steadier, and slower.
SWEEP_FRAMES = 32
_BATCH = 32  # Frames whose backgrounds, and then whose masks, are made and timed together.


@dataclass(eq=False)
class Trial:
    """A clip, its gray matrix, the labels of its scored frames by place, and what was tried."""

    clip: Clip
    matrix: Matrix
    labels: dict[int, Mask]
    observer: Observer

    def __post_init__(self) -> None:
        self.display = Display.fit(self.clip)
        self.sweep = spread(list(self.labels), SWEEP_FRAMES)  # The places that curves are made of.
        self.splits: dict[str, Split] = {}
        self.entries: dict[str, Summary] = {}  # As in comparison.json.
        self.components: PCAResult | None = None

    def run(self, settings: Settings) -> None:
        """Add a method's split and entry; for PCA with truth, also those of its best rank."""
        clip, method, log = self.clip, settings.method, NoticeLog(self.observer)
        opening = replace(clip, held=clip.held[:2], info=replace(clip.info, expected_frames=2))
        list(separate_source(opening, Settings(method), Observer()))  # So no compiling is timed.
        began, found = time.perf_counter(), None
        if method == "rpca":
            separators = [separator for separator, _ in with_separators(clip, settings, log)]
        else:
            components = max(RANKS) if self.labels else 1
            model = decompose(self.matrix, clip.info.name, settings, log, components)
            separators, found = self._separators(model), model.result
        entry = self._measure(method, separators, time.perf_counter() - began)
        entry["notices"] = log.notices
        if isinstance(found, PCPResult):
            entry["default_lam"] = self.matrix.default_lam
            entry["lam"] = float(settings.lam or self.matrix.default_lam)
            entry["iterations"], entry["converged"] = int(found.n_iter), bool(found.converged)
            entry["residuals"] = found.residuals.tolist()
            entry["objectives"] = found.objectives.tolist()
            entry["nonzero_share"] = np.count_nonzero(found.sparse) / found.sparse.size
        elif isinstance(found, PCAResult):
            self.components = replace(found, directions=found.directions[:, : model.rank])
            entry["knee"], entry["singular_values"] = found.knee, found.singular_values.tolist()
            entry["explained_variance"] = found.explained.tolist()
            if self.labels:
                self._try_ranks(found, entry)
        elif found is not None and self.labels:
            entry["own_masks"] = self._score(found)

    def _separators(self, model: Decomposition) -> list[Separator]:
        """The separator of each place, which for a matrix is always the same one."""
        frames = self.clip.held
        return [Separator.fit(model, frames, Settings())] * len(frames)

    def _measure(self, name: str, separators: Sequence[Separator], seconds: float) -> Summary:
        """Record what the separator of each place makes of it. Fitting them took `seconds`."""
        images = self.matrix.images
        backgrounds, masks = np.empty_like(images), np.empty(images.shape, np.uint8)
        mask_seconds = 0.0

        def estimate(place: int) -> Estimate:
            found = separators[place].background.estimate(self.clip.held[place])
            backgrounds[place] = to_gray(found.render()).planes[0]
            return found

        for start in range(0, len(images), _BATCH):
            began, places = time.perf_counter(), range(start, min(start + _BATCH, len(images)))
            estimates = map_all(estimate, places)
            estimated = time.perf_counter()
            masks[places] = map_all(lambda p, e: separators[p].masks.mask(e)[0], places, estimates)
            seconds += estimated - began
            mask_seconds += time.perf_counter() - estimated
            self.observer.progress(name, places.stop, len(images))

        shares = [cv2.countNonZero(mask) / mask.size for mask in masks]
        ranks: set[Any] = {separator.background.rank for separator in separators}  # MOG2's is None.
        entry: Summary = {
            "seconds": round(seconds, 3),
            "mask_seconds": round(mask_seconds, 3),
            "rank": max(ranks),
            **self._describe_split(backgrounds),
            "foreground_share": float(np.mean(shares)),
            "foreground_share_by_frame": [round(share, 6) for share in shares],
        }
        if self.labels:
            entry |= self._score(masks)
            self._try_sensitivities(separators, entry)
        self.splits[name], self.entries[name] = Split(backgrounds, masks), entry
        return entry

    def _counts(
        self, separators: Sequence[Separator], places: Iterable[int], *sensitivities: float
    ) -> list[Counts]:
        """The counts of some scored frames, with the thresholds moved to each sensitivity."""

        def of_frame(place: int) -> list[Counts]:
            model = separators[place].masks
            estimate = separators[place].background.estimate(self.clip.held[place])
            moved = (replace(model.parameters, sensitivity=each) for each in sensitivities)
            masks = (replace(model, parameters=each).mask(estimate)[0] for each in moved)
            return [count(mask, self.labels[place]) for mask in masks]

        return [sum(each, Counts()) for each in zip(*map_all(of_frame, places), strict=True)]

    def _try_sensitivities(self, separators: Sequence[Separator], entry: Summary) -> None:
        """Add the curve, and its peak. That is scored on all frames, to compare with F."""
        swept = self._counts(separators, self.sweep, *SENSITIVITIES)
        curve = dict(zip(SENSITIVITIES, swept, strict=True))
        entry["curve"] = [{"sensitivity": s, **counts.ratios()} for s, counts in curve.items()]
        best, peak = max(curve, key=lambda s: (curve[s].f_measure, s == 1)), entry["f_measure"]
        if best != 1:
            rest = self._counts(separators, self.labels.keys() - self.sweep, best)
            peak = max(peak, sum(rest, curve[best]).f_measure)
        entry["peak_f_measure"] = peak

    def _try_ranks(self, found: PCAResult, entry: Summary) -> None:
        """Add PCA at the rank that scores best, if that beats the chosen one."""
        chosen = entry["best_rank"] = best = entry["rank"]
        by_rank = {chosen: entry["curve"][SENSITIVITIES.index(1)]["f_measure"]}
        others = [rank for rank in RANKS if rank <= found.rank and rank != chosen]
        for done, rank in enumerate(others, 1):
            separators = self._separators(cut_pca(self.matrix, found, rank))
            by_rank[rank] = self._counts(separators, self.sweep, 1)[0].f_measure
            if by_rank[rank] > by_rank[best]:
                best, winners = rank, separators
            self.observer.progress("pca ranks", done, len(others))
        entry["f_measure_by_rank"] = sorted(map(list, by_rank.items()))
        if best != chosen:
            rival = self._measure("pca_best", winners, 0)
            if rival["f_measure"] > entry["f_measure"]:
                entry["best_rank"], rival["seconds"] = best, entry["seconds"]
            else:  # The search saw only some of the scored frames.
                del self.entries["pca_best"], self.splits["pca_best"]

    def _describe_split(self, backgrounds: Pixels) -> dict[str, float]:
        """How sparse S is and how much L varies, in 8-bit levels, on a lattice of the pixels."""
        unit = (self.display.white - self.display.black) / 255
        low_rank = backgrounds[:, ::4, ::4].astype(np.float32)
        sparse = self.matrix.images[:, ::4, ::4] - low_rank
        return {
            "sparsity": float(np.mean(np.abs(sparse) <= SPARSE_LEVELS * unit)),
            "background_variation": float(np.sqrt((low_rank - low_rank[0]).var(0).mean()) / unit),
        }

    def _score(self, masks: Pixels) -> Summary:
        counts = (count(masks[place], labels) for place, labels in self.labels.items())
        total = sum(counts, Counts())
        return total.ratios() | asdict(total)


def overlap(masks: Iterable[Mask], others: Iterable[Mask]) -> float | None:
    """The intersection over union of two methods' masks, or None if both are empty."""
    total = sum(map(count, masks, others), Counts())
    marked = total.true_positives + total.false_positives + total.false_negatives
    return total.iou if marked else None
