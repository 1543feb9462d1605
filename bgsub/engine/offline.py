"""Separate footage that can be read more than once: fit on a first pass, and apply on a second."""

from collections.abc import Generator, Sequence
from contextlib import closing
from itertools import groupby

from bgsub.engine.moves import Move
from bgsub.engine.observer import Observer
from bgsub.engine.separator import Separator
from bgsub.engine.settings import Settings
from bgsub.engine.shots import stretches
from bgsub.errors import InputError
from bgsub.frames import Frame, Picture, Separation, Source
from bgsub.methods.rpca.fit import fit_rpca
from bgsub.threads import Peekable, budget, ordered_map, prefetch


def separate_source(
    source: Source,
    settings: Settings,
    observer: Observer,
    *,
    reference: Sequence[Picture] = (),
    busy: bool = False,
) -> Generator[Separation, None, None]:
    """Yield every frame's separation, in order. `reference` pictures show the empty scene.

    A `busy` caller has work for two cores, such as encoding. There, more threads would lose more to
    the GIL than a fixed camera's frames take.
    """
    with closing(with_separators(source, settings, observer, reference)) as pairs:
        for moves, some in groupby(pairs, lambda pair: pair[0].camera_motion is not None):
            if busy and budget() <= 2 and not moves:
                yield from map(_separate, some)
            else:
                yield from ordered_map(_separate, some, workers=budget(), ahead=budget() + 1)


def _separate(pair: tuple[Separator, Frame]) -> Separation:
    return pair[0].separate(pair[1])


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
    with (
        closing(stretches(source, observer)) as plan,
        closing(prefetch(source.frames(), ahead=3)) as frames,
    ):
        ahead, earlier, told = Peekable(frames), None, False
        for stretch in plan:
            if not ahead.peek(1):
                continue
            if isinstance(stretch, Move):
                from bgsub.engine.moving import by_neighbours, by_panorama

                if reference and not told and stretch.last > ahead.peek(1)[0].index:
                    told = True
                    observer.notice("--reference is not used while the camera moves")
                if stretch.sweep:
                    moving = ahead.take_while(stretch.holds)
                    yield from by_panorama(moving, stretch.sweep, settings, observer)
                else:
                    yield from by_neighbours(ahead, stretch, settings, observer)
                continue
            samples = stretch.samples
            fit = fit_rpca(
                [sample.picture for sample in samples],
                settings.rpca,
                settings.mask,
                reference=reference,
                earlier=earlier if stretch.continues else None,
            )
            separator = Separator.of_fit(fit, ahead.peek(2), settings)
            earlier = None if stretch.reaches else fit.model.estimate(samples[-1]).render()
            samples.clear()  # These two are most of the memory.
            del fit
            yield from ((separator, frame) for frame in ahead.take_while(stretch.holds))


def _all_at_once(
    source: Source, settings: Settings, observer: Observer
) -> Generator[tuple[Separator, Frame], None, None]:
    # These load the solvers, which the default method does not wait for.
    from bgsub.engine.matrix import decompose, read_matrix

    matrix = read_matrix(source, settings.method, observer)
    found = decompose(matrix, source.info.name, settings, observer)
    separator = Separator.fit(found, matrix.frames, settings)
    with closing(source.frames()) as frames:
        yield from ((separator, frame) for frame in frames if frame.index in matrix.places)
