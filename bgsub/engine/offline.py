"""Separate footage that can be read more than once: fit on a first pass, and apply on a second."""

import math
from collections import deque
from collections.abc import Generator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from typing import Self

from bgsub.engine.observer import Observer
from bgsub.engine.settings import Settings
from bgsub.engine.shots import SAMPLES, stretches
from bgsub.errors import InputError
from bgsub.frames import Frame, Picture, Separation, Source
from bgsub.imaging.estimate import Background
from bgsub.imaging.sampling import spread
from bgsub.masking.model import MaskModel
from bgsub.methods.rpca.fit import fit_rpca
from bgsub.threads import budget, map_all, ordered_map


@dataclass(frozen=True, eq=False)
class Separator:
    """A method's background model, and the mask model that was fitted to its residuals."""

    background: Background
    masks: MaskModel

    @classmethod
    def fit(
        cls,
        background: Background,
        frames: Sequence[Frame],
        neighbours: Sequence[Frame],
        settings: Settings,
    ) -> Self:
        """Fit the mask model on a sample of the frames, and on two successive ones."""
        samples = map_all(background.estimate, spread(frames, SAMPLES))
        pair = map_all(background.estimate, neighbours)
        return cls(background, MaskModel.fit(samples, pair, settings.mask))

    def separate(self, frame: Frame) -> Separation:
        """Split one frame. Threads may share a separator."""
        estimate = self.background.estimate(frame)
        mask, _ = self.masks.mask(estimate)
        return Separation(frame.index, frame.time, mask, frame.picture, estimate.render)


def separate_source(
    source: Source, settings: Settings, observer: Observer, *, reference: Sequence[Picture] = ()
) -> Generator[Separation, None, None]:
    """Yield every frame's separation, in order. `reference` pictures show the empty scene."""
    with closing(with_separators(source, settings, observer, reference)) as pairs:
        yield from ordered_map(
            lambda pair: pair[0].separate(pair[1]), pairs, workers=budget(), ahead=budget() + 1
        )


def with_separators(
    source: Source, settings: Settings, observer: Observer, reference: Sequence[Picture] = ()
) -> Generator[tuple[Separator, Frame], None, None]:
    """Pair each frame with the separator that was fitted for it."""
    if settings.method == "rpca":
        return _by_stretch(source, settings, observer, reference)
    if reference:
        raise InputError(f"--reference works with --method rpca, not {settings.method}")
    return _all_at_once(source, settings, observer)


def _by_stretch(
    source: Source, settings: Settings, observer: Observer, reference: Sequence[Picture]
) -> Generator[tuple[Separator, Frame], None, None]:
    with closing(stretches(source, observer)) as plan, closing(source.frames()) as frames:
        ahead, earlier = deque(islice(frames, 2)), None
        for stretch in plan:
            samples = stretch.samples
            rpca = fit_rpca(
                [sample.picture for sample in samples],
                settings.rpca,
                settings.mask,
                reference=reference,
                earlier=earlier if stretch.continues else None,
            )
            separator = Separator.fit(rpca, samples, ahead or samples[:2], settings)
            goes_on = stretch.last < math.inf and stretch.following is None
            earlier = rpca.estimate(samples[-1]).render() if goes_on else None
            samples.clear()  # Most of the memory.
            while ahead and stretch.holds(ahead[0]):
                yield separator, ahead.popleft()
                ahead.extend(islice(frames, 1))


def _all_at_once(
    source: Source, settings: Settings, observer: Observer
) -> Generator[tuple[Separator, Frame], None, None]:
    # These load the solvers, which the default method does not wait for.
    from bgsub.engine.matrix import decompose, read_matrix

    matrix = read_matrix(source, settings.method, observer)
    found = decompose(matrix, source.info.name, settings, observer)
    separator = Separator.fit(found, matrix.frames, matrix.frames[:2], settings)
    with closing(source.frames()) as frames:
        yield from ((separator, frame) for frame in frames if frame.index in matrix.places)
